"""The beam tables of OpenAirInterface and of TMYTEK's BBox. Neither fixes an element order or a phase sign."""

import logging

import numpy as np

from beamsmith.codebook.codebook import Codebook
from beamsmith.core.arrays import Complexes
from beamsmith.core.errors import InputError, check_range

_log = logging.getLogger("beamsmith")
_OAI_LINE_BYTES = 16_384
_TMYTEK_BEAMS, _TMYTEK_OLD_STEP_DEG = 64, 5
_TMYTEK_COLUMNS = "Mode,BeamID,BeamType,beam_db,beam_theta,beam_phi,ch,ch_sw,ch_db,ch_deg"


def _full_scale(codebook: Codebook) -> Complexes:
    """Return the weights as the device loads them, where an element at full power has size one."""
    weights = codebook.device.written(codebook.weights) * np.sqrt(codebook.weights.shape[1])
    return np.asarray(weights / np.abs(weights).max(initial=1))


def oai_text(codebook: Codebook) -> str:
    """Return the file that `dbt_file` names: a beam's number, then a complex weight for each transceiver unit.

    OpenAirInterface does not normalise, and allows no brackets, spaces or blank lines.
    """
    weights = np.tile(_full_scale(codebook), 1 if codebook.is_separate else codebook.array.polarisations)
    header = ",".join(["beam", *(f"w{unit}" for unit in range(weights.shape[1]))])
    for digits in (5, 4, 3):  # five fill its 16-bit integers
        cells = ([f"{w.real:z.{digits}f}{w.imag:+z.{digits}f}i" for w in beam] for beam in weights.tolist())
        lines = [header, *(",".join([str(number), *beam]) for number, beam in enumerate(cells))]
        if max(map(len, lines)) + 2 <= _OAI_LINE_BYTES:
            return "\n".join(lines) + "\n"
    raise InputError(
        f"OpenAirInterface reads lines of {_OAI_LINE_BYTES:,} bytes, too few for {weights.shape[1]} weights"
    )


def tmytek_text(codebook: Codebook, max_gain_db: float | None) -> str:
    """Return a beam table with a row for each mode, beam and channel. `max_gain_db` is a channel's highest gain."""
    check_range("the number of beams in a TMYTEK table", len(codebook), 1, _TMYTEK_BEAMS)
    weights = _full_scale(codebook.require_shared("a TMYTEK table"))
    is_off = np.abs(weights) < 1e-6
    below_db = -20 * np.log10(np.where(is_off, 1, np.abs(weights)))
    if max_gain_db is None and below_db.max() > 0.01:
        raise InputError("TMYTEK takes absolute gains, so these tapered beams need the channels' `max_gain_db=`")
    check_range("a channel's highest gain in dB", max_gain_db or 0, -100, 100)
    degrees = np.rint(np.angle(weights, deg=True)).astype(int) % 360
    if (degrees % _TMYTEK_OLD_STEP_DEG).any():
        _log.warning("the phases are rounded to whole degrees, but older BBox firmware takes only steps of 5°")
    lines = [_TMYTEK_COLUMNS]
    for mode in ("TX", "RX"):
        for (beam, channel), phase in np.ndenumerate(degrees):
            gain = "" if max_gain_db is None else f"{round(max_gain_db - below_db[beam, channel], 2):zg}"
            lines.append(f"{mode},{beam + 1},1,,,,{channel + 1},{is_off[beam, channel]:d},{gain},{phase}")
    return "\n".join(lines) + "\n"
