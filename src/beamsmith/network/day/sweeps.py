"""Each sector's sweep: the full one, or a short one with a predictor, lengthened where the map would lose coverage."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from beamsmith.antenna.hardware import AS_DRAWN
from beamsmith.channel.channel_set import RSRP_SUBCARRIERS
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.codebook import Codebook, Prediction
from beamsmith.codebook.coverage import users_toward
from beamsmith.codebook.prediction.predictor import Predictor
from beamsmith.core.arrays import Bools, Complexes, Floats, from_db
from beamsmith.core.blas import one_blas_thread
from beamsmith.core.compiled import map_threads
from beamsmith.core.executors import run_tasks
from beamsmith.core.progress import progress
from beamsmith.learn.prediction.design import Predicting, design_prediction, predictor_for
from beamsmith.learn.prediction.examples import Variety, examples_of
from beamsmith.learn.prediction.serving import fit_serving
from beamsmith.learn.prediction.trial import as_reported, gathered_reports, measured_dbm
from beamsmith.learn.probing.goal import Goal
from beamsmith.network.coverage.sweeps import at_full_power, noise_dbm, ssb_snr_per_gain, swept_directions
from beamsmith.network.day.air import LEVEL_DB, LEVEL_SNR, Levels
from beamsmith.network.day.cover import needed_db
from beamsmith.network.day.links import BeamLevels, levels_of, serving_beams
from beamsmith.network.day.network import Network
from beamsmith.network.day.policy import Sweep, leak_of
from beamsmith.network.links.survey import Survey
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.scenario.settings import MAX_SSB_BEAMS

_SERVING_BEAMS, _SERVING_PASSES = 128, 4  # the usual beams and the sector's own, together
_LIKELY_SERVERS = 4  # a sector learns from the places where it is among so many strongest
_MOST_USERS, _FEWEST_USERS = 1000, 64
_EFFORT = 0.1
_NEAR_USERS = Variety(0.1, 0.1, 0.0, 0.4, 0.05)  # the usual beams already serve every other direction
_NARROW_GAIN_DB, _SEARCH_ROUNDS = 3.0, 6  # half a second, of the eight that a walker spends near one place


@dataclass(frozen=True, eq=False)
class Learning:
    """What beams are learned from. `usual` holds the levels of the `serving_beams`, which every policy has."""

    network: Network
    survey: Survey
    usual: BeamLevels
    seed: int
    workers: int | None
    scheduler: str | None

    def users(self, sector: int) -> Covariances:
        """Return the known places that the sector may have to serve, in √mW. Too few are joined by all directions."""
        network, scenario, places = self.network, self.network.scenario, self.network.known.places
        likely = (network.links.sectors[places] == sector) & network.heard(network.full_sweep, places)
        among = np.random.default_rng([self.seed, sector]).permutation(places[likely[:, :_LIKELY_SERVERS].any(axis=1)])
        parts, to_mw = [], ssb_snr_per_gain(scenario) * from_db(noise_dbm(scenario))
        if len(among):
            parts.append(_scaled(self.survey.users(sector, among=among[:_MOST_USERS])[1], to_mw))
        if len(among) < _FEWEST_USERS:
            directions = swept_directions(scenario, sector).directions(scenario.array).reshape(-1, 3)
            spread = directions[np.linspace(0, len(directions) - 1, _FEWEST_USERS).astype(int)]
            parts.append(_scaled(users_toward(scenario.array, spread), from_db(noise_dbm(scenario))))
        return Covariances.concatenate(parts)


def _scaled(users: Covariances, gain: Floats) -> Covariances:
    return Covariances(users.vectors * np.float32(np.sqrt(gain)), users.starts, users.bound * gain)


class SectorBeams(NamedTuple):
    """The weights that a sector sweeps, and any narrow ones that it serves on besides the `serving_beams`."""

    swept: Complexes
    own_serving: Complexes


def learned_beams(learning: Learning, users: Sequence[Covariances]) -> list[SectorBeams]:
    """Fit narrow beams to each sector's users, and shape its swept beams so that their reports tell those apart."""
    beams: dict[int, SectorBeams] = {}
    work = partial(_design, learning.network.scenario, learning.seed)
    with progress("Learning each sector's beams", len(users)) as advance:
        for sector, found in run_tasks(work, list(enumerate(users)), learning.workers, learning.scheduler):
            beams[sector] = found
            advance(1)
    return [beams[sector] for sector in range(len(users))]


def _sample_noise_mw(scenario: Scenario) -> float:
    """A report is the mean of 8 samples, and a device forms each from an eighth of the signal's subcarriers."""
    return float(from_db(noise_dbm(scenario)) * 8 / RSRP_SUBCARRIERS)


def _predicting(scenario: Scenario) -> Predicting:
    return Predicting(refine=scenario.plan.follow_ups, effort=_EFFORT)


def _design(scenario: Scenario, seed: int, task: tuple[int, Covariances]) -> SectorBeams:
    (sector, users), array, bits = task, scenario.array, scenario.beams.bits
    rng, usual, predicting = (
        np.random.default_rng([seed, sector]),
        serving_beams(scenario, sector),
        _predicting(scenario),
    )
    with one_blas_thread():
        examples = examples_of(users.subset(users.bound > 0), array, AS_DRAWN, predicting.examples, _NEAR_USERS, rng)
        own = fit_serving(examples, array, _SERVING_BEAMS - len(usual), bits, AS_DRAWN, _SERVING_PASSES).weights
    goal = Goal(scenario.plan.swept_beams, bits, sector=swept_directions(scenario, sector))
    serving = Codebook(np.concatenate([usual.weights, own]), array, bits)
    swept = design_prediction(users, array, goal, rng, predicting, noise_mw=_sample_noise_mw(scenario), serving=serving)
    return SectorBeams(swept.weights, own)


def patches(network: Network, swept: Levels, as_ssb: Levels, anchors: Bools) -> list[list[int]]:
    """Return the serving beams that each sector must also sweep, for the anchors alone to cover what is covered today.

    Each is the beam that fills the most of the holes that are left. Both levels are (places, links, beams).
    """
    sectors = network.links.sectors
    least_db = needed_db(network, network.scenario.plan.coverage_margin_db)[:, None]
    holes = np.flatnonzero(~((LEVEL_DB[swept.max(axis=2)] >= least_db) & anchors[sectors]).any(axis=1))
    hole, link, beam = np.nonzero((LEVEL_DB[as_ssb[holes]] >= least_db[holes, None]) & anchors[sectors[holes], None])
    fillers = sectors[holes[hole], link].astype(np.int64) * as_ssb.shape[2] + beam
    added: list[list[int]] = [[] for _ in anchors]
    while len(hole):
        best = int(np.bincount(fillers).argmax())
        sector, own = divmod(best, as_ssb.shape[2])
        left = fillers != best
        if swept.shape[2] + len(added[sector]) < MAX_SSB_BEAMS:
            added[sector].append(own)
            left = ~np.isin(hole, hole[~left])
        hole, fillers = hole[left], fillers[left]
    return added


def short_sweep(
    learning: Learning,
    users: Sequence[Covariances],
    beams: Sequence[SectorBeams],
    anchors_for: Callable[[Floats], Bools],
) -> tuple[Sweep, list[Codebook], Bools]:
    """Patch the sweeps, give each sector a predictor, and let a user on every link search for its beam by NR's reports.

    `anchors_for` chooses the sectors that cover the map, from the best SNR (places, links) that any beam could give.
    Return the result, each sector's swept beams with its serving beams and predictor, and the anchors.
    """
    network, scenario, survey = learning.network, learning.network.scenario, learning.survey
    swept = levels_of(survey, network.links, [own.swept for own in beams], False).as_ssb
    as_ssb, as_data = learning.usual.joined(levels_of(survey, network.links, [own.own_serving for own in beams], True))
    anchors = anchors_for(LEVEL_DB[np.maximum(swept.max(axis=2), as_ssb.max(axis=2))])
    added = patches(network, swept, as_ssb, anchors)
    snr_db, chosen = np.full(swept.shape[:2], LEVEL_DB[0], np.float32), np.zeros(swept.shape[:2], np.int16)

    def search(sector: int) -> Codebook:
        rng, noise_mw, more = (
            np.random.default_rng([learning.seed, sector, 1]),
            _sample_noise_mw(scenario),
            added[sector],
        )
        serving = np.concatenate([serving_beams(scenario, sector).weights, beams[sector].own_serving])
        weights = np.concatenate([beams[sector].swept, serving[more]])
        sent = at_full_power(scenario, weights), at_full_power(scenario, serving)
        predictor = predictor_for(*sent, users[sector], scenario.array, rng, _predicting(scenario), noise_mw=noise_mw)
        places, links = np.nonzero(network.links.sectors == sector)
        narrow = as_ssb[places, links, : len(serving)]
        levels = np.column_stack([swept[places, links], narrow[:, more], narrow])
        snr_db[places, links] = LEVEL_DB[levels[:, : len(weights)].max(axis=1)]
        if (heard := snr_db[places, links] >= scenario.sleep.ssb_snr_db).any():
            measured = measured_dbm(LEVEL_SNR[levels[heard]] * from_db(noise_dbm(scenario)), noise_mw, rng)
            at = places[heard], links[heard]
            chosen[at] = (as_data[:, :, 0, : len(serving)][at] * _searched(predictor, measured, more)).argmax(axis=1)
        advance(1)
        bits = scenario.beams.bits if np.abs(weights).all() else None  # a sub-array's beams have elements that are off
        codebook = Codebook(weights, scenario.array, bits, {"method": "energy", "sector": survey.layout.names[sector]})
        return replace(codebook, prediction=Prediction(codebook.weights, serving, predictor))

    with progress("Predicting each place's beam", len(users)) as advance:
        codebooks = map_threads(search, range(len(users)))
    counts = np.array([len(codebook) for codebook in codebooks])
    leak = leak_of(as_data, snr_db, chosen, network.links.sectors, survey.places.weight)
    return Sweep(counts, as_data, snr_db, chosen, scenario.plan.follow_ups, leak), codebooks, anchors


def _searched(predictor: Predictor, measured_dbm: Floats, added: list[int]) -> Bools:
    """Mark the serving beams that each user comes to report. Measured again and again, the best of them is kept.

    Follow-ups are sent in every round. While no narrow beam has clearly beaten the wide ones, the prediction has
    missed, and the next round's go to the next candidates.
    """
    reports, swept = gathered_reports(predictor, measured_dbm, predictor.refine), len(predictor.swept)
    wide_beams, twins = swept - len(added), swept + np.array(added, int)  # an added beam is swept and served on
    reports[:, twins] = np.fmax(reports[:, twins], reports[:, wide_beams:swept])
    expected_dbm = np.nan_to_num(reports[:, :wide_beams], nan=-np.inf).max(axis=1) + _NARROW_GAIN_DB
    for _ in range(_SEARCH_ROUNDS - 1):
        lost = np.flatnonzero(np.nanmax(reports[:, swept:], axis=1) < expected_dbm)[:, None]
        if len(lost):
            asked = predictor.choose(reports[lost[:, 0]], predictor.refine)[1].beams
            reports[lost, asked] = np.fmax(
                as_reported(measured_dbm[lost, asked], predictor.reported), reports[lost, asked]
            )
    return ~np.isnan(reports[:, swept:])
