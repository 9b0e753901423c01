"""`two-level`: wide SSB beams for a codebook of narrow ones, and what sweeping in two steps costs."""

import logging
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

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
from beamsmith.codebook.evaluate.metrics import MAX_LOSS_DB, loss_db
from beamsmith.codebook.evaluate.verdict import block_interval, percent
from beamsmith.codebook.formats.imports import read_beams
from beamsmith.codebook.formats.options import BeamFileOptions
from beamsmith.codebook.formats.storage import write_codebook
from beamsmith.codebook.optimise.two_level import TwoLevelCodebook, fit_two_level, sweep_split
from beamsmith.core.arrays import Floats, Ints, to_db
from beamsmith.core.blas import one_blas_thread
from beamsmith.core.errors import InputError
from beamsmith.core.files import PathLike, check_writable
from beamsmith.core.intervals import Interval
from beamsmith.io.tables import WORKBOOK_SUFFIXES
from beamsmith.learn.adaptation.relearning import probes_for
from beamsmith.learn.probing.estimation import Estimate, estimate_users
from beamsmith.radio.log_options import LogOptions
from beamsmith.radio.logs import read_reports
from beamsmith.radio.receiver import Receiver
from beamsmith.radio.reports import Reports
from beamsmith.radio.simulated import SimulatedRadio

_log = logging.getLogger("beamsmith")
_SIMULATED_PROBES = 64
_MAX_USERS = 5000
_DEFAULT_FLOOR = CoverageFloor()


@dataclass(frozen=True)
class SweepAccuracy:
    """How well a sweep finds each user's truly best narrow beam, by the measures of TR 38.843."""

    sweep: int
    top1_accuracy: float
    within_1db_accuracy: float
    rsrp_difference_db: float

    @classmethod
    def of(cls, sweep: int, below_best_db: Floats) -> Self:
        top1, within_1db = (float(np.mean(below_best_db <= margin_db)) for margin_db in (0, 1))
        return cls(sweep, top1, within_1db, float(below_best_db.mean()))


@dataclass(frozen=True, eq=False)
class TwoLevelResult:
    """`loss_db` is against a sweep of all narrow beams with the same noise. Figures from a log are `estimated`."""

    codebook: TwoLevelCodebook
    two_level: SweepAccuracy
    exhaustive: SweepAccuracy
    loss_db: Interval
    wide_loss_db: float
    coverage_share: float
    users: int
    estimated: bool

    def to_json(self) -> dict[str, Any]:
        return {
            **asdict(self.two_level),
            "overhead_reduction": 1 - self.two_level.sweep / self.exhaustive.sweep,
            "loss_db": asdict(self.loss_db),
            "exhaustive": asdict(self.exhaustive),
            "wide_mean_loss_db": self.wide_loss_db,
            "coverage_share": self.coverage_share,
            "held_out_users": self.users,
            "estimated": self.estimated,
            "children": self.codebook.children,
        }

    def text(self) -> str:
        wide, children = self.codebook.children.shape
        users = "held-back users, as estimated from their reports" if self.estimated else "held-out users"
        lines = [
            f"{wide} wide beams with {children} children each: a user measures {self.two_level.sweep} beams, "
            f"not {self.exhaustive.sweep}.",
            f"On {self.users:,} {users}, that loses {self.loss_db:.2f} dB.",
            f"The wide beams alone lose {self.wide_loss_db:.2f} dB to a perfect beam, and reach the coverage floor in "
            f"{percent(self.coverage_share)} of the sector.",
            "",
            "            Sweep    Top-1  Within 1 dB  Below the best beam",
        ]
        for label, row in ("Two levels", self.two_level), ("All narrow", self.exhaustive):
            shares = f"{percent(row.top1_accuracy):>7}  {percent(row.within_1db_accuracy):>11}"
            lines.append(f"{label}  {row.sweep:5}  {shares}  {row.rsrp_difference_db:16.2f} dB")
        return "\n".join(lines)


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
    given = [item for item in (narrow, source, probes) if not isinstance(item, Codebook | ChannelSet | Reports)]
    check_writable(output, *given)
    name = "the narrow codebook" if isinstance(narrow, Codebook) else str(narrow)
    fine, swept = _narrow_and_probes(narrow, probes, layout, beam_file)
    wide, children = sweep_split(len(fine), wide, children)
    if (bits := fine.bits if bits is None else bits) is None:
        raise InputError(f"{name}: has complex weights, so give the wide beams' phase bits with `bits=`")
    rng, receiver = np.random.default_rng(seed), Receiver(snr_db)
    if swept is None:
        estimate, jurors, blocks = _from_channels(source, replace(fine, bits=bits), name, layout, receiver, rng)
    else:
        estimate, jurors, blocks = _from_log(source, swept, fine, name, log, rng)
    if not estimate.trusted:
        raise InputError("the reports on the probes fit no model of the array; check it and the beam numbers")

    doubt = (fine if probes is None and any(fine.hardware.ramp_doubt) else estimate).hardware.ramp_doubt
    kept = (floor or _DEFAULT_FLOOR).on(replace(estimate.hardware, ramp_doubt=doubt))
    fitted = fit_two_level(estimate.users, fine, bits, rng, wide, children, floor and kept)
    share = kept.share(fine.array, fitted.wide.weights)
    if floor and share < kept.least_share:
        _log.warning("%d wide beams reach the coverage floor in only %s of the sector", wide, percent(share))
    record = floor and {"gain_db": floor.gain_db, **vars(floor.sector), "share": share}
    purpose = Purpose("mean-loss", floor.gain_db if floor else None, (floor or _DEFAULT_FLOOR).sector, two_level=True)
    beams = replace(
        fitted.wide.for_hardware_of(fine),
        hardware=estimate.hardware,
        purpose=purpose,
        simulated_faults=fine.simulated_faults,
    ).noting(method="two-level", narrow_beams=len(fine), children=fitted.children.tolist(), coverage_floor=record)
    result = _judge(replace(fitted, wide=beams), jurors, blocks, receiver, share, probes is not None, rng)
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
            return given
        # A channel file's options are not for beams that come with their own array.
        return read_beams(given, like, None if is_own(given) else layout, options=beam_file)

    def is_own(given: Codebook | PathLike) -> bool:
        return isinstance(given, Codebook) or Path(given).suffix.lower() == ".json"

    if probes is None or is_own(narrow):
        fine = read(narrow, None)
        return fine, None if probes is None else read(probes, fine)
    swept = read(probes, None)
    return read(narrow, swept), swept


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
    radio = SimulatedRadio(training.subset(rng.permutation(training.users)[:_MAX_USERS]), rng, receiver)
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
    reports = reports.subset(np.sort(rng.permutation(reports.users)[:_MAX_USERS]))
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


def _judge(
    codebook: TwoLevelCodebook,
    users: Covariances,
    blocks: Ints,
    receiver: Receiver,
    coverage_share: float,
    estimated: bool,
    rng: np.random.Generator,
) -> TwoLevelResult:
    """Let each user pick from noisy reports in whole dB, and score the true level of the beam that it ends on."""
    sample = rng.permutation(users.users)[: 4 * _MAX_USERS]
    users, blocks = users.subset(sample), blocks[sample]
    unit = np.median(users.element_power)
    wide, narrow = (users.power(beams.weights) / unit for beams in (codebook.wide, codebook.narrow))
    below_db = np.minimum(-to_db(narrow / narrow.max(axis=1, keepdims=True).clip(1e-30)), MAX_LOSS_DB)
    reported = receiver.rsrp_dbm(narrow, rng)
    picks = codebook.choose(receiver.rsrp_dbm(wide, rng), reported), reported.argmax(axis=1)
    two_db, flat_db = (below_db[np.arange(users.users), pick] for pick in picks)
    two, flat = SweepAccuracy.of(codebook.sweep, two_db), SweepAccuracy.of(len(codebook.narrow), flat_db)
    loss = block_interval(two_db - flat_db, blocks, rng)
    wide_loss_db = float(loss_db(users, codebook.wide.weights).mean())
    return TwoLevelResult(codebook, two, flat, loss, wide_loss_db, coverage_share, users.users, estimated)
