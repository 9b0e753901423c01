"""Whether reshaped beams really carry more than those that they would replace."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from beamsmith.antenna.array import VERTICAL
from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.optimise.optimiser import unit_weights
from beamsmith.core.arrays import Complexes, Floats, Ints
from beamsmith.link.cell import Cell, Hybrid

_MEMBERS = 32_000
_STANDARD_ERRORS = 2.0


def fading(users: Covariances, rng: np.random.Generator) -> Complexes:
    """Return factors (rows, 1). A user's channel at one point of the band is the sum of its rows times these."""
    return unit_weights(2 * np.pi * rng.random((len(users.vectors), 1), np.float32))


def group_count(users: int, members: int) -> int:
    """Return how many random groups it takes to judge a sum rate."""
    return 1 if users <= members else min(_MEMBERS // members, 20 * users)


def best_served(
    judges: Covariances,
    sampled: int,
    start: Codebook,
    found: Sequence[Complexes],
    members: int,
    snr_db: float,
    rng: np.random.Generator,
) -> tuple[Complexes, float]:
    """Return the best weights, and their gain over `start` in bit/s/Hz, when served as `evaluate` serves them.

    `start` stays unless others gain two standard errors with zero-forcing, and lose nothing without it. Judge i is a
    copy of user i mod `sampled`, where those are a sample of the site. With 0, the judges are all the users there are.
    """
    samples = judges.sum_rows(fading(judges, rng) * judges.vectors)[:, None, None, None]
    ports = replace(start.array, slants_deg=VERTICAL)  # the users' rows hold both polarisations already
    cell = Cell(ChannelSet(samples, ports, offsets_hz=np.zeros(1)), Hybrid(members, members))
    groups = cell.draw_groups(group_count(judges.users, members), rng)

    def rates(weights: Complexes) -> Floats:
        choices = cell.sweep(start.hardware.driven(weights))
        return np.array([cell.serve(choices, groups, snr_db, forced).rates[0].sum(axis=1) for forced in (True, False)])

    before, best, most = rates(start.weights), start.weights, 0.0
    for weights in found:
        forced, plain = rates(weights) - before
        error = standard_error(forced, groups % sampled) if sampled else forced.std() / np.sqrt(len(forced))
        if forced.mean() > max(most, _STANDARD_ERRORS * error) and plain.mean() >= 0:
            best, most = weights, float(forced.mean())
    return best, most


def standard_error(values: Floats, groups: Ints) -> float:
    """Return the error of the mean of `values` (groups,), where `groups` (groups, members) share a sample of users.

    More groups of the same n users add little. The error is members × s / √n, where s is the spread of the means over
    each user's groups: the variance of a U-statistic (Hoeffding, 1948).
    """
    members, (_, users) = groups.shape[1], np.unique(groups.ravel(), return_inverse=True)
    means = np.bincount(users, values.repeat(members)) / np.bincount(users)
    return float(members * means.std() / np.sqrt(len(means)))
