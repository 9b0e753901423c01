"""Training `adaptive`: sweep the whole catalogue once for each of a few thousand training users."""

from functools import lru_cache, partial
from itertools import chain, count, islice

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.core.compiled import kernel, map_threads, thread_count
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.progress import progress
from beamsmith.network.links.beams import beam_table
from beamsmith.network.links.fading import Channels, fill_gains, release, response_place
from beamsmith.network.links.sources import link_source
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.snapshot.drop import Drop
from beamsmith.network.snapshot.policies.adaptive import MIN_TRAINING_USERS, Adaptive
from beamsmith.network.snapshot.policies.beliefs import kinds_of

SURVEYED_USERS = 5000
_MAX_SURVEYED_USERS = 50_000
_USERS_PER_DROP = 250
_USERS_FOR_PENALTIES = 1500
_VALUES_FOR_PENALTIES = 20_000_000
_FREE_SHARE = 0.6  # of a cell's PRBs, at a typical admission


@kernel
def _sweep(channels: Channels, user: int, sector: int, gains: Floats) -> None:
    for configuration in range(len(gains)):
        fill_gains(channels, user, sector, configuration, gains[configuration])
        release(channels, response_place(channels, user, sector, configuration))


def _survey_drop(scenario: Scenario, seed: int, free: int, index: int) -> list[tuple[tuple[float, float], Floats]]:
    """Return the direction and the gains (configurations, free PRBs) of each user at its strongest sector, if any."""
    drop, users = Drop(scenario, seed, index, training=True), []
    channels = drop.channels()
    drop.forget_channels()
    for user in range(_USERS_PER_DROP):
        for sector in channels.reach(user)[:1]:
            _sweep(channels.record, user, sector, gains := np.empty((len(scenario.catalogue), free), np.float32))
            users.append(((channels.azimuth_deg[user, sector], channels.elevation_deg[user, sector]), gains))
    if not users:
        raise InputError(f"no sector reaches any of {_USERS_PER_DROP} users, so there is nothing to learn from")
    return users


@lru_cache(maxsize=4)
def train_adaptive(scenario: Scenario, seed: int, samples: int = SURVEYED_USERS) -> Adaptive:
    """Measure what each user needs on its best PRBs, and what keeping those PRBs costs under other configurations."""
    check_range("the number of samples", samples, MIN_TRAINING_USERS, _MAX_SURVEYED_USERS)
    serving_link_only = {"channel.faded_links": 1, "channel.weak_links": "mean"}
    survey = scenario.changed({"traffic.offered_users": _USERS_PER_DROP} | serving_link_only)
    choices, prbs, per_user = len(scenario.catalogue), scenario.radio.prbs, scenario.traffic.prbs_per_user
    free = max(round(_FREE_SHARE * prbs), per_user)
    direction_deg, log_w = np.empty((samples, 2)), np.empty((samples, choices))
    compared = min(samples, _USERS_FOR_PENALTIES, _VALUES_FOR_PENALTIES // choices**2)
    penalties = np.empty((compared, choices, choices), np.float32)
    # What the threads share is made once, before they start.
    link_source(survey).prepare(workers=1)
    beam_table(survey, None)
    at_once, work = min(thread_count(), -(-samples // _USERS_PER_DROP)), partial(_survey_drop, survey, seed, free)
    drops = (drop for first in count(step=at_once) for drop in map_threads(work, range(first, first + at_once)))
    with progress("Surveying training users", samples) as advance:
        for sample, (direction, gains) in enumerate(islice(chain.from_iterable(drops), samples)):
            needs = scenario.radio.sinr / np.maximum(gains, 1e-20)
            ordered = np.partition(needs, per_user - 1, axis=1)[:, :per_user]
            log_w[sample] = np.log(ordered.sum(axis=1))
            direction_deg[sample] = direction
            if sample < compared:
                penalties[sample] = np.log((needs <= ordered[:, -1:]) @ needs.T) - log_w[sample]
            advance(1)
    kinds = kinds_of(log_w[:compared])
    groups = [penalties[kinds == kind] for kind in np.unique(kinds)]
    mean, variance = (np.array([reduce(group, axis=0) for group in groups], float) for reduce in (np.mean, np.var))
    return Adaptive(direction_deg.round(1), log_w.round(2), mean.round(3), variance.round(3))
