"""Choosing the anchors: the sectors that stay awake so that the rest can sleep until they are needed."""

from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import TypeVar

import numpy as np

from beamsmith.codebook.selection import best_subset
from beamsmith.core.arrays import Bools, Floats, from_db
from beamsmith.core.progress import progress
from beamsmith.network.links.beams import SectorCodebooks, beam_table
from beamsmith.network.power.models import power_model
from beamsmith.network.scenario.daily import BUILT_IN_PROFILE
from beamsmith.network.scenario.layout import layout_of
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.snapshot.energy import Day, at_peak, stops_up_to
from beamsmith.network.snapshot.policies.own_beams import AdaptiveSleep, OwnBeams, sites_of
from beamsmith.network.snapshot.policies.protocol import Controller
from beamsmith.network.snapshot.policies.rules import FirstFeasible
from beamsmith.network.snapshot.runs import run_drops
from beamsmith.network.snapshot.simulation import least_ssb_gain
from beamsmith.network.snapshot.training.codebooks import (
    USERS_PER_COHORT,
    learned_beams,
    steered_beams,
    training_cohorts,
)
from beamsmith.network.snapshot.training.surveys import train_adaptive

Sleeper = TypeVar("Sleeper", OwnBeams, AdaptiveSleep)

OWN_BEAM_POLICIES = ("steered-beams", "steered-beams-sleep", "learned-beams", "learned-beams-sleep")
_ANCHOR_SHARES = (0.2, 0.3, 0.4, 0.55, 0.75, 1.0)
_PLACING_COHORTS = 12
_SSB_MARGIN_DB = 3.0  # for the spread of a link's gain about its mean
_HOPELESS_DB = 10.0  # a user this far short of its strongest sector's best beam cannot be served, awake or not
_LEAST_FORWARD = 0.25  # toward an array's side and back, a mean gain comes from rare clusters and promises nothing


def plan_adaptive_sleep(scenario: Scenario, seed: int) -> AdaptiveSleep:
    """Return `adaptive` with anchors."""
    return _with_anchors(AdaptiveSleep(train_adaptive(scenario, seed), sites_of(scenario)), scenario, seed)


@lru_cache(maxsize=4)
def plan_own_beams(name: str, scenario: Scenario, seed: int) -> OwnBeams:
    """Return one of `OWN_BEAM_POLICIES`. Anchors are chosen with steered beams, and checked with learned ones."""
    if name.startswith("steered"):
        policy = OwnBeams(name, steered_beams(scenario), scenario.beams.bits, sites_of(scenario))
        return _with_anchors(policy, scenario, seed) if name.endswith("sleep") else policy
    steered = plan_own_beams(name.replace("learned", "steered"), scenario, seed)
    policy = replace(steered, name=name, phase_indices=learned_beams(scenario, seed, steered.anchors))
    if policy.anchors is None:
        return policy
    return replace(policy, anchors=leave_nobody_out(policy.anchors, finders(scenario, seed, policy.codebooks)))


def finders(scenario: Scenario, seed: int, codebooks: SectorCodebooks | None) -> Bools:
    """Mark, for many training users who could be served, the sectors that each could find, (users, sectors).

    Those are its strongest sector, and any whose SSBs reach it with a margin.
    """
    radio, beams = scenario.radio, beam_table(scenario, codebooks)
    ssb_beams = slice(1) if codebooks is None else slice(len(scenario.catalogue) + 1, None)
    ssb_gain, best_gain = beams.mean_gain[:, ssb_beams].max(axis=1), beams.mean_gain.max(axis=1)
    needed_gain = scenario.traffic.prbs_per_user * radio.sinr / radio.max_user_power_w
    marks = []
    for cohort in islice(training_cohorts(scenario, seed), -(-scenario.sleep.checked_users // USERS_PER_COHORT)):
        entries = beams.first_entry + cohort.mean_entries()
        gain = 2 * cohort.path_gain / radio.noise_w  # at two antennas
        found = gain * ssb_gain[entries] * (cohort.local[0] > _LEAST_FORWARD) >= least_ssb_gain(scenario) * from_db(
            _SSB_MARGIN_DB
        )
        strongest = np.arange(len(gain)), cohort.coupling.argmax(axis=1)
        found[strongest] = True
        marks.append(found[gain[strongest] * best_gain[entries[strongest]] * from_db(_HOPELESS_DB) >= needed_gain])
    return np.concatenate(marks)


def leave_nobody_out(anchors: Bools, found: Bools) -> Bools:
    """Add anchors, each time the one that most of the remaining users could find, until every user finds one."""
    anchors = anchors.copy()
    while len(found := found[~found[:, anchors].any(axis=1)]):
        anchors[found.sum(axis=0).argmax()] = True
    return anchors


def _with_anchors(policy: Sleeper, scenario: Scenario, seed: int) -> Sleeper:
    """Try ever more anchors on training drops. Keep the thriftiest set that blocks no more than `first-feasible`."""
    peak, sectors = at_peak(scenario, seed), layout_of(scenario).sectors
    found, welcome = finders(scenario, seed, policy.codebooks), _welcome(scenario, seed)

    def judge(controller: Controller) -> tuple[float, float]:
        stops, drops = stops_up_to(peak.max_arrivals), scenario.sleep.planning_drops
        (results,) = run_drops(peak, [controller], drops, seed, workers=1, stops=stops, training=True).values()
        day = Day(results, BUILT_IN_PROFILE, peak.max_arrivals, stops)
        return float(day.blocked.mean()), float(day.mean_power(power_model(scenario)).mean())

    allowed, _ = judge(FirstFeasible())
    best, least = policy, (np.inf, np.inf)
    with progress("Choosing the sectors that stay awake", len(_ANCHOR_SHARES)) as advance:
        for share in _ANCHOR_SHARES:
            chosen = np.isin(np.arange(sectors), best_subset(welcome, max(round(share * sectors), 1)))
            candidate = replace(policy, anchors=leave_nobody_out(chosen, found))
            blocked, power = judge(candidate)
            if (score := (max(blocked - allowed, 0), power)) < least:
                best, least = candidate, score
            elif least[0] == 0:
                break
            advance(1)
    return best


def _welcome(scenario: Scenario, seed: int) -> Floats:
    """Return exp(−cost) of serving training users from each sector, so that the greatest mean log is the least cost.

    Power and elements trade against each other, so their least sum grows as the root of what one element needs.
    """
    coupling = np.concatenate(
        [cohort.coupling for cohort in islice(training_cohorts(scenario, seed), _PLACING_COHORTS)]
    )
    radio = scenario.radio
    limits = scenario.traffic.prbs_per_user * radio.sinr * radio.noise_w / radio.max_user_power_w
    return np.asarray(np.exp(-np.sqrt(limits / np.maximum(coupling, limits / 50))))
