"""`two-level`: wide SSB beams for a codebook of narrow ones, and what sweeping in two steps costs."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.options import ChannelOptions
from beamsmith.channel.storage import read_channels
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.coverage import CoverageFloor
from beamsmith.codebook.evaluate.matching import suited_to, through_hardware
from beamsmith.codebook.evaluate.verdict import percent
from beamsmith.codebook.formats.imports import read_beams
from beamsmith.codebook.formats.options import BeamFileOptions
from beamsmith.codebook.formats.storage import write_codebook
from beamsmith.codebook.two_level import sweep_split
from beamsmith.core.blas import one_blas_thread
from beamsmith.core.errors import InputError, name_of
from beamsmith.core.files import PathLike, check_writable
from beamsmith.core.guard import guarding_inputs
from beamsmith.io.tables import WORKBOOK_SUFFIXES
from beamsmith.learn.prediction.two_level import TwoLevelResult as TwoLevelResult
from beamsmith.learn.wide_beams import SplitUsers, learn_wide_beams
from beamsmith.radio.log_options import LogOptions
from beamsmith.radio.logs import read_reports
from beamsmith.radio.reports import Reports

_log = logging.getLogger("beamsmith")
_DEFAULT_FLOOR = CoverageFloor()


@guarding_inputs()
@one_blas_thread()
def two_level(
    narrow: Codebook | PathLike,
    source: ChannelSet | Reports | PathLike,
    *,
    probes: Codebook | PathLike | None = None,
    wide: int | None = None,
    children: int | None = None,
    bits: int | None = None,
    floor: CoverageFloor | None = _DEFAULT_FLOOR,
    snr_db: float = 20.0,
    layout: ChannelOptions | None = None,
    log: LogOptions | None = None,
    beam_file: BeamFileOptions | None = None,
    seed: int = 0,
    output: PathLike | None = None,
) -> TwoLevelResult:
    """Fit wide beams, with children among `narrow`, and judge the pair on users who took no part.

    `source` is a log of sweeps of `probes`, or with no `probes` a site's channels, whose training users are then
    probed through a simulated radio. `output` is a codebook of the wide beams, whose provenance lists the children.
    A bare table of `narrow` beams is taken to be for the hardware of `probes`, or else for the array in `layout`.
    """
    check_writable(output)
    name = name_of(narrow, "the narrow codebook")
    fine, swept = _narrow_and_probes(narrow, probes, layout, beam_file)
    if fine.prediction:
        raise InputError(f"{name}: holds swept beams and a predictor; make narrow beams without `predict=True`")
    sizes = sweep_split(len(fine), wide, children)
    if (bits := fine.bits if bits is None else bits) is None:
        raise InputError(f"{name}: has complex weights, so give the wide beams' phase bits with `bits=`")
    rng = np.random.default_rng(seed)
    if swept is None:
        users = SplitUsers.on_site(_site(source, fine, name, layout), replace(fine, bits=bits), snr_db, rng)
    else:
        users = SplitUsers.of_log(_reports(source, swept, fine, name, log), swept, fine, rng)
    result = learn_wide_beams(users, fine, sizes, bits, floor, snr_db, rng)
    if floor and (share := result.coverage_share) is not None and share < floor.least_share:
        _log.warning("%d wide beams reach the coverage floor in only %s of the sector", sizes[0], percent(share))
    if output is not None:
        write_codebook(result.codebook.wide, output)
    return result


def _narrow_and_probes(
    narrow: Codebook | PathLike,
    probes: Codebook | PathLike | None,
    layout: ChannelOptions | None,
    beam_file: BeamFileOptions | None,
) -> tuple[Codebook, Codebook | None]:
    """Read first the one that is in our own format, as it describes the hardware for the other."""

    def read(given: Codebook | PathLike, like: Codebook | None) -> Codebook:
        if isinstance(given, Codebook):
            return given.require_shared("a two-level codebook")
        # A channel file's options are not for beams that come with their own array.
        return read(read_beams(given, like, None if is_own(given) else layout, options=beam_file), like)

    def is_own(given: Codebook | PathLike) -> bool:
        return isinstance(given, Codebook) or Path(given).suffix.lower() == ".json"

    if probes is None or is_own(narrow):
        fine = read(narrow, None)
        return fine, None if probes is None else read(probes, fine)
    swept = read(probes, None)
    return read(narrow, swept), swept


def _site(
    source: ChannelSet | Reports | PathLike, narrow: Codebook, name: str, layout: ChannelOptions | None
) -> ChannelSet:
    if isinstance(source, Reports) or str(source).lower().endswith((".csv", *WORKBOOK_SUFFIXES)):
        raise InputError("a log needs `probes=`, the beams that it was measured on")
    site = source if isinstance(source, ChannelSet) else read_channels(source, options=layout)
    notes: list[str] = []
    suited_to(site, name_of(source, "the site"), narrow, name, notes)
    site = through_hardware(site, narrow, notes)
    for note in notes:
        _log.warning("%s", note)
    return site


def _reports(
    source: ChannelSet | Reports | PathLike, swept: Codebook, narrow: Codebook, name: str, options: LogOptions | None
) -> Reports:
    if isinstance(source, ChannelSet):
        raise InputError("probes go with a log, not with channels")
    if swept.array.elements != narrow.array.elements or swept.device != narrow.device:
        raise InputError(f"{name}: is not for the array and device that the probes are for")
    return source if isinstance(source, Reports) else read_reports(source, swept, options)
