"""Element patterns from two cuts, and cuts from a table."""

import logging
import re
from typing import TypeAlias

import numpy as np

from beamsmith.core.arrays import Bools, Floats
from beamsmith.core.errors import InputError
from beamsmith.io.columns import Table, first_appearance, name_key

Cut: TypeAlias = tuple[Floats, Floats]  # angles in degrees, and a level in dB at each

DIPOLE_DBI = 2.15
ZENITH_DEG, AZIMUTH_DEG = np.meshgrid(np.arange(181.0), np.arange(-180.0, 181.0), indexing="ij")
_DEG = "(angle)?_(deg|degrees)?"
AZIMUTH, ELEVATION, THETA, PHI = (f"({name})_{_DEG}" for name in ("az|azimuth", "el|elevation", "theta|zenith", "phi"))
GAIN = r"(?!.*(cross|xpol|cx|gain_(theta|phi)(?!\d))).*(gain|dbi|dbd|directivity|amplitude|magnitude).*"
GAINS = ("gain_dbi", f"(?=.*realized){GAIN}", f"(?=.*gain){GAIN}", GAIN)
_ANGLE, _PLANE, _FREQUENCY = f"angle_{_DEG}|deg(rees)?", "plane|cut", "freq(uency)?_([kmg]?hz)?"
_HORIZONTAL = r"(.*(horizontal|azimuth|h_plane|phi_0(?!\d)).*|h|az)"
_VERTICAL = "(.*(vertical|elevation|e_plane|v_plane|phi_90).*|v|e|el)"
COLUMNS = ("angle_deg", "gain_dbi", _ANGLE, AZIMUTH, ELEVATION, THETA, PHI, GAIN, _PLANE, _HORIZONTAL, _VERTICAL)
_OFF_BORESIGHT_DB = 1.0
_UNMEASURED_DB = 30.0  # below the peak, as at the back of TR 38.901's element
_log = logging.getLogger("beamsmith")


def joined_cuts(horizontal: Cut, vertical: Cut) -> Floats:
    """Return gains on the 1° grid from a cut H in azimuth a, and a cut V in e, the angle below the horizon.

    G(a, e) = G₀ + H(a) − H₀ + (1 − b) (V(e) − V₀) + b (V(180° − e) − V₀ − H(a₀ + 180°) + H₀), where H₀ and V₀ are
    the cuts' peaks, G₀ is the higher, and the beam points at a₀. So a cut that misses the peak does not raise the
    pattern. b is 0 within 90° of a₀, and rises to 1 behind, where the vertical cut's rear half is given back.
    """

    def at(cut: Cut, angles_deg: Floats | float) -> Floats:
        return np.asarray(np.interp(angles_deg, *cut, period=360))

    below, peak = ZENITH_DEG - 90, horizontal[1].max()
    aim_deg = float(horizontal[0][horizontal[1].argmax()]) if peak - at(horizontal, 0) > _OFF_BORESIGHT_DB else 0.0
    front, rear = at(vertical, below), at(vertical, 180 - below)
    behind = (np.abs((AZIMUTH_DEG - aim_deg + 180) % 360 - 180) / 90 - 1).clip(0)
    rear = rear - at(horizontal, aim_deg + 180) + peak
    shape_db = at(horizontal, AZIMUTH_DEG) - peak + (1 - behind) * front + behind * rear - front.max()
    return np.asarray(max(peak, front.max()) + shape_db.clip(max=0))


def at_frequency(table: Table, frequency_hz: float | None) -> Table:
    """Return the rows of the nearest frequency."""
    if (column := table.find(_FREQUENCY)) is None or len(set(listed := table.numbers(column))) == 1:
        return table
    if frequency_hz is None:
        raise InputError(f"holds {len(set(listed))} frequencies; choose one with `frequency_hz=`")
    apart = np.abs(np.log(listed.clip(1e-9) * 1000.0 ** np.arange(4)[:, None] / frequency_hz)).min(axis=0)  # any unit
    return table.subset(apart == apart.min())


def gains_dbi(table: Table, column: int) -> Floats:
    key, gains = name_key(table.names[column]), table.numbers(column, within=(-400, 70))
    if "db" not in key and gains.min() >= 0:
        raise InputError(f"column `{table.names[column]}` could be in dB or linear; call it `gain_dbi` if it is in dB")
    if "dbi" not in key and "dbd" not in key and abs(gains.max()) < 0.01:
        _log.warning("column `%s` peaks at 0 dB, so the element is given a gain of 0 dBi", table.names[column])
    return gains + DIPOLE_DBI * ("dbd" in key)


def cuts_of(table: Table) -> Floats:
    """Read one cut or two, side by side or one below the other. A lone cut serves for both planes."""
    angles = [column for name in (_ANGLE, THETA, AZIMUTH, ELEVATION, PHI) for column in table.matching(name)]
    if not angles:
        raise table.lacks("column of angles", "`columns='angle_deg=NAME'`")
    cuts: dict[bool, Cut] = {}  # by whether it is the vertical one
    beside = [[at for at in table.matching(plane) if at not in angles[:1]] for plane in (_HORIZONTAL, _VERTICAL)]
    is_beside = all(len(columns) == 1 for columns in beside) and not (beside[1][0] in angles and table.matching(GAIN))
    if is_beside:
        cuts = {
            bool(upright): _cut(table, angles[0], columns[0], bool(upright)) for upright, columns in enumerate(beside)
        }
    else:
        gain = table.require(*GAINS)
        angles.sort(key=lambda column: len(table.cells(column)[0]) < 5)
        if (plane := table.find(_PLANE)) is not None:
            rows = table.where(plane, lambda text: re.fullmatch(_VERTICAL.replace("_", ""), name_key(text)))
            parts = {False: (~rows, angles[0]), True: (rows, angles[0])}
        elif len(angles) > 1 and (phi := table.find(PHI)) == angles[1]:  # θ from boresight, in planes of constant φ
            parts = {bool(deg): (table.numbers(phi or 0) == deg, angles[0]) for deg in (0, 90)}
        elif len(angles) > 1:
            across, up = table.require(AZIMUTH, PHI), table.require(ELEVATION, THETA)
            parts = {False: (_at_mode(table, up), across), True: (_at_mode(table, across), up)}
        else:
            upright = bool({angles[0], gain} & set(table.matching(_VERTICAL)))
            parts = {upright: (np.ones(len(table), bool), angles[0])}
        cuts = {key: _cut(table.subset(rows), at, gain, key) for key, (rows, at) in parts.items() if rows.sum() > 3}
    if not cuts:
        raise InputError("needs at least four angles in a horizontal or a vertical cut")
    summary = "a horizontal and a vertical cut"
    if len(cuts) == 1:
        ((upright, (angles_deg, gains)),) = cuts.items()
        cuts[not upright] = angles_deg - angles_deg[np.lexsort((np.abs(angles_deg), -gains))[0]], gains
        summary = f"a {'vertical' if upright else 'horizontal'} cut, whose shape is taken for the other plane too"
    table.describe(f"{summary}, with a peak of {max(gains.max() for _, gains in cuts.values()):.1f} dBi")
    return joined_cuts(cuts[False], cuts[True])


def _at_mode(table: Table, column: int) -> Bools:
    values, counts = np.unique(angles := table.numbers(column), return_counts=True)
    return np.asarray(angles == values[counts.argmax()])


def _cut(table: Table, angle: int, gain: int, upright: bool) -> Cut:
    """Azimuth runs anticlockwise and elevation upward. A θ from 0° to 180° that peaks near 90° is a zenith."""
    angles, gains = table.numbers(angle, within=(-360, 360)), gains_dbi(table, gain)
    numbers, firsts = first_appearance(angles)
    table.refuse(np.abs(gains - gains[firsts][numbers]) > 1, angle, "is listed twice, with different gains")
    if np.ptp(angles) < 2.1 * np.pi:
        raise InputError(f"column `{table.names[angle]}` spans only {np.ptp(angles):.3g}; give angles in degrees")
    if angles.min() >= 0 and angles.max() <= 180:
        if abs(angles[gains.argmax()] - 90) < 45:
            angles = 90 - angles if angle in table.matching(THETA) else angles - 90
        else:  # one half of a symmetric cut
            angles, gains = np.append(angles, -angles), np.tile(gains, 2)
    angles = (angles + 180) % 360 - 180
    if np.abs(angles).max() < 135:
        angles, gains = np.append(angles, 180), np.append(gains, min(gains.min(), gains.max() - _UNMEASURED_DB))
    return -angles if upright else angles, gains
