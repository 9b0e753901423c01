"""Training `adaptive`: sweep the whole catalogue once for each of a few thousand training users."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import count

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.core.compiled import kernel
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.progress import progress
from beamsmith.network.links.fading import Channels, fill_gains, release, response_place
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.snapshot.drop import Drop, DropChannels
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


def _reached_users(scenario: Scenario, seed: int) -> Iterator[tuple[DropChannels, int, int]]:
    """Yield the training users that any sector reaches, each with its strongest."""
    for index in count():
        drop = Drop(scenario, seed, index, training=True)
        channels = drop.channels()
        drop.forget_channels()
        reached = False
        for user in range(_USERS_PER_DROP):
            for sector in channels.reach(user)[:1]:
                reached = True
                yield channels, user, sector
        if not reached:
            raise InputError(f"no sector reaches any of {_USERS_PER_DROP} users, so there is nothing to learn from")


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
    penalties, gains = np.empty((compared, choices, choices), np.float32), np.empty((choices, free), np.float32)
    users = _reached_users(survey, seed)
    with progress("Surveying training users", samples) as advance:
        for sample in range(samples):
            channels, user, sector = next(users)
            _sweep(channels.record, user, sector, gains)
            needs = scenario.radio.sinr / np.maximum(gains, 1e-20)
            ordered = np.partition(needs, per_user - 1, axis=1)[:, :per_user]
            log_w[sample] = np.log(ordered.sum(axis=1))
            direction_deg[sample] = channels.azimuth_deg[user, sector], channels.elevation_deg[user, sector]
            if sample < compared:
                penalties[sample] = np.log((needs <= ordered[:, -1:]) @ needs.T) - log_w[sample]
            advance(1)
    kinds = kinds_of(log_w[:compared])
    groups = [penalties[kinds == kind] for kind in np.unique(kinds)]
    mean, variance = (np.array([reduce(group, axis=0) for group in groups], float) for reduce in (np.mean, np.var))
    return Adaptive(direction_deg.round(1), log_w.round(2), mean.round(3), variance.round(3))
