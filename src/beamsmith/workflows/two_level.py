"""`two-level`: wide SSB beams for a codebook of narrow ones, and what sweeping in two steps costs."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.covariance import Covariances
from beamsmith.channel.options import ChannelOptions
from beamsmith.channel.split import hold_out_blocks, neighbour_blocks, split
from beamsmith.channel.storage import read_channels
from beamsmith.codebook.codebook import Codebook, Purpose
from beamsmith.codebook.coverage import CoverageFloor
from beamsmith.codebook.evaluate.held_out import HeldOutUsers
from beamsmith.codebook.evaluate.matching import suited_to, through_hardware
from beamsmith.codebook.evaluate.verdict import percent
from beamsmith.codebook.formats.imports import read_beams
from beamsmith.codebook.formats.options import BeamFileOptions
from beamsmith.codebook.formats.storage import write_codebook
from beamsmith.codebook.two_level import fit_two_level, sweep_split
from beamsmith.core.arrays import Ints
from beamsmith.core.blas import one_blas_thread
from beamsmith.core.errors import InputError
from beamsmith.core.files import PathLike, check_writable
from beamsmith.core.guard import guarding_inputs
from beamsmith.io.tables import WORKBOOK_SUFFIXES
from beamsmith.learn.adaptation.relearning import probes_for
from beamsmith.learn.prediction.two_level import TwoLevelResult as TwoLevelResult
from beamsmith.learn.prediction.two_level import judge_two_level
from beamsmith.learn.probing.estimation import Estimate, estimate_users
from beamsmith.radio.log_options import LogOptions
from beamsmith.radio.logs import read_reports
from beamsmith.radio.receiver import Receiver
from beamsmith.radio.reports import Reports
from beamsmith.radio.simulated import SimulatedRadio

_log = logging.getLogger("beamsmith")
_SIMULATED_PROBES = 64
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
    name = "the narrow codebook" if isinstance(narrow, Codebook) else str(narrow)
    fine, swept = _narrow_and_probes(narrow, probes, layout, beam_file)
    wide, children = sweep_split(len(fine), wide, children)
    if (bits := fine.bits if bits is None else bits) is None:
        raise InputError(f"{name}: has complex weights, so give the wide beams' phase bits with `bits=`")
    rng, receiver = np.random.default_rng(seed), Receiver(snr_db)
    if swept is None:
        estimate, unseen, blocks = _from_channels(source, replace(fine, bits=bits), name, layout, receiver, rng)
    else:
        estimate, unseen, blocks = _from_log(source, swept, fine, name, log, rng)
    if not estimate.trusted:
        raise InputError("the reports on the probes fit no model of the array; check it and the beam numbers")

    doubt = (fine if probes is None and any(fine.hardware.ramp_doubt) else estimate).hardware.ramp_doubt
    kept = (floor or _DEFAULT_FLOOR).on(replace(estimate.hardware, ramp_doubt=doubt))
    fitted = fit_two_level(estimate.users, fine, bits, rng, wide, children, floor and kept)
    record = kept.record(fine.array, fitted.wide.weights)
    share = None if estimate.hardware.source == "unknown" else record["share"]
    if floor and share is not None and not record["met"]:
        _log.warning("%d wide beams reach the coverage floor in only %s of the sector", wide, percent(share))
    purpose = Purpose("mean-loss", floor.gain_db if floor else None, (floor or _DEFAULT_FLOOR).sector, two_level=True)
    beams = replace(
        fitted.wide.for_hardware_of(fine),
        hardware=estimate.hardware,
        purpose=purpose,
        simulated_faults=fine.simulated_faults,
    ).noting(
        method="two-level", narrow_beams=len(fine), children=fitted.children.tolist(), coverage_floor=floor and record
    )
    result = judge_two_level(replace(fitted, wide=beams), unseen, blocks, snr_db, share, probes is not None, rng)
    if output is not None:
        write_codebook(beams, output)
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


def _most_users(narrow: Codebook) -> int:
    """Return how many users to estimate. Each costs more on a large array, and a few wide beams need few."""
    return int(np.clip((1 << 18) // narrow.array.elements, 600, 5000))


def _from_channels(
    source: ChannelSet | Reports | PathLike,
    narrow: Codebook,
    name: str,
    layout: ChannelOptions | None,
    receiver: Receiver,
    rng: np.random.Generator,
) -> tuple[Estimate, Covariances, Ints]:
    if isinstance(source, Reports) or str(source).lower().endswith((".csv", *WORKBOOK_SUFFIXES)):
        raise InputError("a log needs `probes=`, the beams that it was measured on")
    site = source if isinstance(source, ChannelSet) else read_channels(source, options=layout)
    notes: list[str] = []
    suited_to(site, "the site" if site is source else str(source), narrow, name, notes)
    site = through_hardware(site, narrow, notes)
    for note in notes:
        _log.warning("%s", note)
    training, unseen = split(site)[0], HeldOutUsers.of(site)
    probes = probes_for(narrow, _SIMULATED_PROBES, None, rng)
    radio = SimulatedRadio(training.subset(rng.permutation(training.users)[: _most_users(narrow)]), rng, receiver)
    return estimate_users(radio.measure(probes.weights), probes, rng), unseen.users, unseen.blocks


def _from_log(
    source: ChannelSet | Reports | PathLike,
    swept: Codebook,
    narrow: Codebook,
    name: str,
    options: LogOptions | None,
    rng: np.random.Generator,
) -> tuple[Estimate, Covariances, Ints]:
    if isinstance(source, ChannelSet):
        raise InputError("probes go with a log, not with channels")
    if swept.array.elements != narrow.array.elements or swept.device != narrow.device:
        raise InputError(f"{name}: is not for the array and device that the probes are for")
    reports = source if isinstance(source, Reports) else read_reports(source, swept, options)
    reports = reports.subset(np.sort(rng.permutation(reports.users)[: _most_users(narrow)]))
    estimate = estimate_users(reports, swept, rng)
    blocks, heard = neighbour_blocks(reports.users, reports.positions_m), estimate.users.bound > 0
    held_back = hold_out_blocks(blocks) & heard
    if not held_back.any():
        raise InputError(f"the log's {heard.sum()} users with a signal are too few to hold any back")
    return (
        replace(estimate, users=estimate.users.subset(~held_back)),
        estimate.users.subset(held_back),
        blocks[held_back],
    )
