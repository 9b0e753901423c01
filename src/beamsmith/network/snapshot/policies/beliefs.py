"""What a sector believes each user would need under each configuration, and which one is most worth trying next.

A user's log power needs, with its direction, are a Gaussian vector whose mean and covariance come from training users
in about the same direction. There are a few such Gaussians, for weak to strong users. Each measurement conditions them
and reweighs them. The next try maximises the expected improvement (Jones, Schonlau and Welch, 1998).
"""

import math
from typing import NamedTuple

import numpy as np

from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.compiled import kernel

_AZIMUTH_BINS, _ELEVATION_BINS, _KINDS = 14, 8, 3
_NEIGHBOURS = 360
# Variances in nepers². The first lets a user's level lie outside what training saw; the second is what the same
# configuration gives on another set of free PRBs.
_LEVEL_VARIANCE, _REPEAT_VARIANCE = 0.5, 0.01


class Prior(NamedTuple):
    """`mean` is (azimuth bins, elevation bins, kinds, values): log watts by configuration, then azimuth and elevation.

    A served user keeps the PRBs that suited configuration a, so under b it needs `penalty[kind, a, b]` more.
    """

    azimuth_edges: Floats
    elevation_edges: Floats
    mean: Floats
    covariance: Floats
    penalty: Floats
    penalty_variance: Floats


class Notes(NamedTuple):
    """What a sector has measured, by user in order of arrival. Log watts are (users, configurations), NaN if untried.

    `arriving` was measured on the best free PRBs, and `served` on those kept since admission under `admitted_under`.
    `interference` is the log of the factor by which other cells raise a user's need.
    """

    direction_deg: Floats
    arriving: Floats
    served: Floats
    admitted_under: Ints
    interference: Floats


def fit_prior(direction_deg: Floats, log_w: Floats, penalty: Floats, penalty_variance: Floats) -> Prior:
    """Summarise training users, given their directions (users, 2) and log power needs (users, configurations)."""
    edges = [
        np.quantile(values, np.linspace(0.002, 0.998, bins + 1))
        for values, bins in zip(direction_deg.T, (_AZIMUTH_BINS, _ELEVATION_BINS), strict=True)
    ]
    place = np.column_stack([np.interp(v, e, np.arange(len(e))) for v, e in zip(direction_deg.T, edges, strict=True)])
    values = np.column_stack([log_w, direction_deg])
    size, level = values.shape[1], np.arange(values.shape[1]) < log_w.shape[1]
    mean = np.empty((_AZIMUTH_BINS, _ELEVATION_BINS, _KINDS, size), np.float32)
    covariance = np.empty((*mean.shape, size), np.float32)
    for cell in np.ndindex(_AZIMUTH_BINS, _ELEVATION_BINS):
        near = np.argsort(((place - 0.5 - cell) ** 2).sum(axis=1), kind="stable")[:_NEIGHBOURS]
        for kind, users in enumerate(np.array_split(near[np.argsort(log_w[near, 0], kind="stable")], _KINDS)):
            mean[cell][kind] = values[users].mean(axis=0)
            covariance[cell][kind] = np.cov(values[users].T) + _LEVEL_VARIANCE * np.outer(level, level)
    return Prior(edges[0], edges[1], mean, covariance, penalty.astype(np.float32), penalty_variance.astype(np.float32))


def kinds_of(log_w: Floats) -> Ints:
    """Label users from the strongest third to the weakest, as `fit_prior` does within each direction."""
    return np.asarray(np.argsort(np.argsort(log_w[:, 0], kind="stable")) * _KINDS // len(log_w))


@kernel
def _locate(edges: Floats, value: float) -> tuple[int, float]:
    index = 0
    while index < len(edges) - 2 and value >= edges[index + 1]:
        index += 1
    return index, min(max(value, edges[0]), edges[-1])


@kernel
def _believe(prior: Prior, notes: Notes, user: int, work: Floats, mean: Floats, variance: Floats) -> None:
    """Write the mean and variance of one user's log power need, with interference, under each configuration."""
    choices, size, held = len(mean), prior.mean.shape[3], notes.admitted_under[user]
    column, azimuth = _locate(prior.azimuth_edges, notes.direction_deg[user, 0])
    row, elevation = _locate(prior.elevation_edges, notes.direction_deg[user, 1])
    arriving, served, covariance = notes.arriving[user], notes.served[user], prior.covariance[column, row]
    centre, spread, total, best = size, size + 1, 0.0, -np.inf
    for choice in range(choices):
        mean[choice] = variance[choice] = 0
    for kind in range(len(covariance)):
        for index in range(size):
            work[centre, index], work[spread, index] = (
                prior.mean[column, row, kind, index],
                covariance[kind, index, index],
            )
        known, likelihood = 0, 0.0
        for seen in range(size - 1, -1, -1):
            if seen >= choices:
                value, noise = azimuth if seen == choices else elevation, 0.1
            elif not math.isnan(arriving[seen]):
                value, noise = arriving[seen], _REPEAT_VARIANCE
            elif not math.isnan(served[seen]):
                value = served[seen] - prior.penalty[kind, held, seen]
                noise = _REPEAT_VARIANCE + prior.penalty_variance[kind, held, seen]
            else:
                continue
            # One more row of the Cholesky factor
            surprise, doubt = value - work[centre, seen], abs(work[spread, seen]) + noise
            likelihood -= 0.5 * (surprise * surprise / doubt + math.log(doubt))
            factor, scale = work[known], 1 / math.sqrt(doubt)
            for index in range(size):
                factor[index] = covariance[kind, seen, index]
            for earlier in range(known):
                weight = work[earlier, seen]
                for index in range(size):
                    factor[index] -= weight * work[earlier, index]
            for index in range(size):
                factor[index] *= scale
                work[centre, index] += factor[index] * surprise * scale
                work[spread, index] -= factor[index] * factor[index]
            known += 1
        # Halving the log likelihood allows for tails that are heavier than Gaussian.
        fade, weight = math.exp(min(best - likelihood, 0) / 2), math.exp(min(likelihood - best, 0) / 2)
        best, total = max(best, likelihood), total * fade + weight
        for choice in range(choices):
            value, doubt = work[centre, choice], abs(work[spread, choice])
            if held >= 0:
                value += prior.penalty[kind, held, choice]
                doubt += prior.penalty_variance[kind, held, choice]
            mean[choice] = mean[choice] * fade + weight * value
            variance[choice] = variance[choice] * fade + weight * (doubt + value * value)
    for choice in range(choices):
        mean[choice] /= total
        variance[choice] = abs(variance[choice] / total - mean[choice] ** 2) + _REPEAT_VARIANCE
        if not math.isnan(served[choice]):
            mean[choice], variance[choice] = served[choice], _REPEAT_VARIANCE
        mean[choice] += notes.interference[user]


@kernel
def _normal_below(z: float) -> float:
    """Φ(z), to 0.01, by a logistic curve whose heavier tails suit the measured errors."""
    return 1 / (1 + math.exp(-1.7 * z))


@kernel
def most_promising(
    prior: Prior, notes: Notes, users: int, fixed: Floats, limit: float, radiable: Floats, best: float
) -> tuple[int, float]:
    """Return the untried configuration that is expected to save most against the cost `best`, and that saving.

    Costs are in radiated watts: fixed[c] plus the users' powers, each of which must stay within `limit`.
    Together they must stay within radiable[c], which is what the configuration's elements can radiate.
    """
    choices, size, log_limit = len(fixed), prior.mean.shape[3], math.log(limit)
    work, sums = np.empty((size + 2, size)), np.zeros((5, choices))
    mean, variance, risk, cost, cost_variance = sums[0], sums[1], sums[2], sums[3], sums[4]
    for user in range(users):
        _believe(prior, notes, user, work, mean, variance)
        for choice in range(choices):
            # A need above the limit costs the admission, not more power.
            power = min(math.exp(mean[choice] + min(variance[choice], 2.0) / 2), 0.7 * limit)
            cost[choice] += power
            cost_variance[choice] += power * power * min(variance[choice], 1.0)
            margin = (log_limit - mean[choice]) / math.sqrt(variance[choice])
            if margin < 4:
                risk[choice] = 1 - (1 - risk[choice]) * _normal_below(margin)
    chosen, most = -1, 0.0
    for choice in range(choices):
        if math.isnan(notes.arriving[users - 1, choice]):
            spread = math.sqrt(cost_variance[choice]) + 1e-12
            if radiable[choice] < math.inf:  # the sum is about log-normal, and interference adds a fifth of doubt
                margin = math.log(radiable[choice] / cost[choice]) / math.hypot(spread / cost[choice], 0.2)
                risk[choice] = 1 - (1 - risk[choice]) * _normal_below(margin)
            z = (best - fixed[choice] - cost[choice]) / spread
            saving = (1 - risk[choice]) * spread * (max(z, 0.0) + math.log1p(math.exp(-1.7 * abs(z))) / 1.7)
            if saving > most:
                chosen, most = choice, saving
    return chosen, most
