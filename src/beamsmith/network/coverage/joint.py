"""Beams learned together for a simulated network or from a log, and how they compare on places that were held out."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from beamsmith.channel.split import BLOCK_M, hold_out_blocks, neighbour_blocks, square_blocks
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.coverage import CoverageFloor
from beamsmith.core.arrays import Bools, Floats, Ints, from_db
from beamsmith.core.errors import InputError
from beamsmith.core.intervals import Interval, block_bootstrap, p5_interval
from beamsmith.core.progress import progress
from beamsmith.learn.joint.learner import NetworkLearner, estimated_sinr
from beamsmith.learn.joint.spectra import CellReports, Spectra, estimate_spectra
from beamsmith.learn.probing.estimation import estimate_users
from beamsmith.learn.probing.goal import Goal
from beamsmith.network.coverage.maps import NetworkState, coverage_maps
from beamsmith.network.coverage.reports import simulated_reports
from beamsmith.network.coverage.sweeps import full_sweep, noise_dbm, swept_directions
from beamsmith.network.links.survey import Survey
from beamsmith.radio.reports import Reports

RIVAL = "separate"
_CALIBRATING_USERS = 400
_PLAUSIBLE_SNR_DB = (0.0, 80.0)  # of the median user's strongest probe
_FOUND_SNR_DB = -6.0

_log = logging.getLogger("beamsmith")


@dataclass(frozen=True, eq=False)
class Trial:
    """Each sweep's SINR and coverage at the held-out users, who lie in `blocks`, after learning on the others.

    SINR counts where `counted`: at the users that a full sweep covers. It is `estimated` if it comes from a log.
    """

    beams: dict[str, int]
    sinr_db: dict[str, Floats]
    covered: dict[str, Bools]
    counted: Bools
    blocks: Ints
    estimated: bool

    def p5_db(self, name: str, less: str | None = None) -> Interval:
        other = None if less is None else self.sinr_db[less][self.counted]
        return p5_interval(self.sinr_db[name][self.counted], self.blocks[self.counted], less=other)

    def covered_share(self, name: str, less: str | None = None) -> Interval:
        values = self.covered[name].astype(float) - (0 if less is None else self.covered[less])
        return block_bootstrap(values, self.blocks, np.random.default_rng(0))

    def to_json(self) -> dict[str, Any]:
        sweeps = {
            name: {
                "beams": beams,
                "sinr_p5_db": vars(self.p5_db(name)),
                "sinr_median_db": float(np.median(self.sinr_db[name][self.counted])),
                "covered_share": vars(self.covered_share(name)),
            }
            for name, beams in self.beams.items()
        }
        gain = {
            "sinr_p5_db": vars(self.p5_db("joint", RIVAL)),
            "covered_share": vars(self.covered_share("joint", RIVAL)),
        }
        counts = {"users": len(self.blocks), "blocks": len(np.unique(self.blocks)), "estimated": self.estimated}
        return counts | {"sweeps": sweeps, "joint_over_separate": gain}


def network_learner(survey: Survey, beams: int, rng: np.random.Generator, among: Bools | None = None) -> NetworkLearner:
    """Let users at random places, or at some `among` these, report on every sector's full sweep."""
    scenario, sectors = survey.scenario, range(survey.layout.sectors)
    allowed = np.arange(len(survey.places)) if among is None else np.flatnonzero(among)
    places = np.sort(rng.permutation(allowed)[: scenario.beams.users_per_sector * len(sectors)])
    goals = [
        Goal(beams, scenario.beams.bits, floor=CoverageFloor(), sector=swept_directions(scenario, s)) for s in sectors
    ]
    spectra = estimate_spectra(simulated_reports(survey, places, rng), noise_dbm(scenario))
    return NetworkLearner(spectra, goals, noise_dbm(scenario), rng)


def _contenders(learner: NetworkLearner) -> dict[str, list[Codebook]]:
    widened, separate = learner.widened(), learner.separate()
    return {
        "widened": widened,
        "widened-ordered": learner.ordered(widened),
        RIVAL: separate,
        "separate-ordered": learner.ordered(separate),
        "joint": learner.together(),
    }


def simulated_trial(survey: Survey, beams: int, rng: np.random.Generator, block_m: float = BLOCK_M) -> Trial:
    """Learn without 30 % of the blocks of ground, and map the true SINR in them."""
    blocks = square_blocks(survey.places.ground_m, max(block_m, 2 * survey.places.step_m))
    held_out, sectors = _held_out(blocks, rng), survey.layout.sectors
    books = {"standard": [full_sweep(survey.scenario, sector) for sector in range(sectors)]}
    books |= _contenders(network_learner(survey, beams, rng, ~held_out))
    states = [NetworkState([book.weights for book in own], np.ones(sectors, bool)) for own in books.values()]
    maps = dict(zip(books, coverage_maps(survey, states), strict=True))
    return _trial(
        books,
        {name: found.floored_sinr_db[held_out] for name, found in maps.items()},
        {name: found.covered[held_out] for name, found in maps.items()},
        maps["standard"].coverable[held_out],
        blocks[held_out],
        estimated=False,
    )


def logged_spectra(
    log: Mapping[str, Reports],
    probes: Sequence[Codebook],
    noise_dbm: float,
    rng: np.random.Generator,
    calibrated: bool = False,
) -> Spectra:
    """Estimate the users of a multi-cell log. Unless the arrays are `calibrated`, estimate their offsets first."""
    best_dbm = np.array([np.fmax.reduce(reports.rsrp_dbm, axis=1) for reports in log.values()])
    strongest_dbm = np.fmax.reduce(best_dbm)
    median_dbm = float(np.median(strongest_dbm[~np.isnan(strongest_dbm)]))
    if not _PLAUSIBLE_SNR_DB[0] <= median_dbm - noise_dbm <= _PLAUSIBLE_SNR_DB[1]:
        raise InputError(
            f"the median user's best level is {median_dbm:.0f}, which does not suit a noise of {noise_dbm:.0f} dBm; "
            "give the noise in one subcarrier, on the log's own scale, as `noise_dbm=`"
        )
    cells, doubtful = [], []
    with progress("Calibrating cells", len(log)) as advance:
        for (name, reports), sent, levels_dbm in zip(log.items(), probes, best_dbm, strict=True):
            users = np.flatnonzero(~np.isnan(levels_dbm))
            if len(users) and not calibrated and sent.hardware.source == "as drawn":
                strongest = np.sort(users[np.argsort(-levels_dbm[users])[:_CALIBRATING_USERS]])
                estimate = estimate_users(reports.subset(strongest), sent, rng)
                sent = replace(sent, hardware=estimate.hardware)
                doubtful += [name] * (not estimate.trusted)
            cells.append(CellReports(users, reports.rsrp_dbm[users], sent))
            advance(1)
    if doubtful:
        _log.warning(
            "The reports do not confirm how the arrays of %d cells (%s) radiate, so their beams are in doubt; log more "
            "users or probes, or give `calibrated=True` if they are calibrated",
            len(doubtful),
            ", ".join(name[:40] for name in doubtful[:8]),
        )
    return estimate_spectra(cells, noise_dbm)


def logged_trial(
    spectra: Spectra, reports: Reports, goal: Goal, noise_dbm: float, rng: np.random.Generator, block_m: float = BLOCK_M
) -> Trial:
    """Learn without 30 % of the log's blocks, and estimate the SINR in them from their own reports."""
    if reports.positions_m is None:
        blocks = neighbour_blocks(reports.users, None)
    else:
        blocks = square_blocks(np.nan_to_num(reports.positions_m[:, :2]), block_m)
    held_out = _held_out(blocks[spectra.user], rng)
    books = _contenders(NetworkLearner(spectra.subset(~held_out), [goal] * spectra.sectors, noise_dbm, rng))
    judges = spectra.subset(held_out)
    found, users = {name: estimated_sinr(judges, own) for name, own in books.items()}, np.unique(judges.user)
    return _trial(
        books,
        {name: strongest.sinr_db for name, strongest in found.items()},
        {name: strongest.snr >= from_db(_FOUND_SNR_DB) for name, strongest in found.items()},
        np.ones(len(users), bool),
        blocks[users],
        estimated=True,
    )


def _held_out(blocks: Ints, rng: np.random.Generator) -> Bools:
    held_out = hold_out_blocks(rng.permutation(int(blocks.max()) + 1)[blocks])
    if held_out.all():
        raise InputError("all users lie in one block, so none can be held out; give a smaller `block_m=`")
    return held_out


def _trial(
    books: Mapping[str, Sequence[Codebook]],
    sinr_db: dict[str, Floats],
    covered: dict[str, Bools],
    counted: Bools,
    blocks: Ints,
    estimated: bool,
) -> Trial:
    if not counted.any():
        raise InputError("even a full sweep covers none of the held-out places, so there is nothing to compare")
    return Trial({name: len(own[0]) for name, own in books.items()}, sinr_db, covered, counted, blocks, estimated)
