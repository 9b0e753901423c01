"""A model of the sum rate of a group of users, with and without zero-forcing, and its gradient."""

from typing import NamedTuple

import numpy as np

from beamsmith.core.arrays import Complexes, Floats, Ints
from beamsmith.core.compiled import kernel

# The share of the other beams' power that zero-forcing leaves: the error of 16 phases and 2 dB steps in the feedback.
RESIDUAL_SHARE = 0.02
_FAINT = 1e-9  # keeps divisions finite; the median user's power from one element is 1
_WIDTHS = 4  # this many widths from a tie, the logistic's slope is down to 7 % of its peak


class Heard(NamedTuple):
    """What the rates depend on, or their slopes with respect to it.

    `power` (users, beams) is the mean over the band, and `samples` (users, beams) the channel at one point of it.
    `overlaps` (beams, beams) is conj(wᵢ)·wⱼ. A change δ in the samples changes the rate by 2 Re(δ × slope).
    """

    power: Floats
    samples: Complexes
    overlaps: Complexes


class _Matrices(NamedTuple):
    """Scratch space, each (members, members): the members' `channels`, their `inverse` F, and G F."""

    channels: Complexes
    inverse: Complexes
    weighted: Complexes


@kernel
def mean_sum_rate(
    heard: Heard, groups: Ints, noise_power: float, forced_share: float, tie_width: float, slopes: Heard
) -> float:
    """Return the mean sum rate in nats of `groups` (groups, members), and add its gradient to `slopes`.

    `forced_share` of it is the rate with zero-forcing, and the rest is the rate without. Each member takes its
    strongest beam. The rate jumps when a member changes beam, so for the slopes it takes its second beam with a
    logistic probability in ln(power ratio) / `tie_width`. That moves users from crowded beams to empty ones.
    """
    power = heard.power
    first, second = _two_strongest(power)
    members = groups.shape[1]
    beams, apart, sharers = np.empty(members, np.int64), np.empty(members, np.int64), np.empty(members)
    square = members, members
    scratch = _Matrices(
        np.empty(square, np.complex128), np.empty(square, np.complex128), np.empty(square, np.complex128)
    )
    plain_scale, forced_scale = (1 - forced_share) / len(groups), forced_share / len(groups)
    total = 0.0
    for group in range(len(groups)):
        users = groups[group]
        for member in range(members):
            beams[member] = first[users[member]]
        rate = _turns_rate(power, users, beams, sharers, 1.0, noise_power, plain_scale, slopes.power)
        total += plain_scale * rate

        separate = members <= power.shape[1]
        if separate and _spread(power, users, beams, apart):
            in_turns = _turns_rate(power, users, beams, sharers, RESIDUAL_SHARE, noise_power, 0.0, slopes.power)
            separate = _forced_rate(heard, users, apart, scratch, noise_power, 0.0, slopes) > in_turns
        if separate:
            total += forced_scale * _forced_rate(heard, users, apart, scratch, noise_power, forced_scale, slopes)
        else:
            total += forced_scale * _turns_rate(
                power, users, beams, sharers, RESIDUAL_SHARE, noise_power, forced_scale, slopes.power
            )

        for member in range(members if tie_width > 0 else 0):
            user = users[member]
            best, next_best = power[user, first[user]] + _FAINT, power[user, second[user]] + _FAINT
            margin = np.log(best / next_best) / tie_width
            if margin < _WIDTHS:
                beams[member] = second[user]
                advantage = rate - _turns_rate(power, users, beams, sharers, 1.0, noise_power, 0.0, slopes.power)
                beams[member] = first[user]
                pull = advantage / (len(groups) * tie_width * (2 + 2 * np.cosh(margin)))
                slopes.power[user, first[user]] += (1 - forced_share) * pull / best
                slopes.power[user, second[user]] -= (1 - forced_share) * pull / next_best
    return total


@kernel
def _two_strongest(power: Floats) -> tuple[Ints, Ints]:
    """Return the strongest and the second beam (users,) of `power` (users, beams)."""
    first, second = np.zeros(len(power), np.int64), np.zeros(len(power), np.int64)
    for user in range(len(power)):
        best = next_best = -1.0
        for beam in range(power.shape[1]):
            if power[user, beam] > best:
                next_best, second[user] = best, first[user]
                best, first[user] = power[user, beam], beam
            elif power[user, beam] > next_best:
                next_best, second[user] = power[user, beam], beam
    return first, second


@kernel
def _spread(power: Floats, users: Ints, beams: Ints, apart: Ints) -> bool:
    """Move each member whose beam an earlier one has to its best unused beam. Say whether any had to move.

    `power` is (users, beams). The members' `users`, their `beams` and the result `apart` are (members,).
    """
    moved = False
    for member in range(len(users)):
        apart[member] = beams[member]
    for member in range(len(users)):
        taken = False
        for earlier in range(member):
            taken |= beams[earlier] == beams[member]
        moved |= taken
        best = -1.0
        for beam in range(power.shape[1] if taken else 0):
            free = power[users[member], beam] > best
            for other in range(len(users) if free else 0):
                free &= apart[other] != beam and beams[other] != beam
            if free:
                best, apart[member] = power[users[member], beam], beam
    return moved


@kernel
def _turns_rate(
    power: Floats, users: Ints, beams: Ints, sharers: Floats, leak: float, noise: float, scale: float, slopes: Floats
) -> float:
    """Return Σ ln(1 + S / (`leak` × I + kσ²)) / m, with k beams on air and m members on one's own beam.

    `users` and `beams` are (members,), and so is `sharers`, which is filled with each m.
    `scale` times the gradient is added to `slopes`, which like `power` is (users, beams).
    """
    members, on_air, rate = len(users), 0.0, 0.0
    for member in range(members):
        sharers[member] = 0
        for other in range(members):
            sharers[member] += beams[other] == beams[member]
        on_air += 1 / sharers[member]
    for member in range(members):
        user, disturbance = users[member], on_air * noise
        for other in range(members):
            if beams[other] != beams[member]:
                disturbance += leak * power[user, beams[other]] / sharers[other]
        signal = power[user, beams[member]]
        rate += np.log(1 + signal / disturbance) / sharers[member]
        if scale:
            slope = scale / (sharers[member] * (disturbance + signal))
            slopes[user, beams[member]] += slope
            for other in range(members):
                if beams[other] != beams[member]:
                    slopes[user, beams[other]] -= slope * leak * signal / (disturbance * sharers[other])
    return rate


@kernel
def _forced_rate(
    heard: Heard, users: Ints, beams: Ints, scratch: _Matrices, noise: float, scale: float, slopes: Heard
) -> float:
    """Return Σ ln(1 + 1 / (Mₖₖ (ρI + Kσ²))) for K members on distinct beams, and add `scale` times the slopes.

    M = Fᴴ G F, where F inverts the members' samples and G holds the beams' overlaps, so 1 / Mₖₖ is the power that
    zero-forcing delivers. I is the member's power from all but its strongest beam, which is what feedback quantises.
    """
    members, rate = len(users), 0.0
    channels, inverse, weighted = scratch
    for row in range(members):
        for column in range(members):
            channels[row, column] = heard.samples[users[row], beams[column]]
    _invert(channels, inverse)
    for row in range(members):
        for column in range(members):
            weighted[row, column] = 0
            for k in range(members):
                weighted[row, column] += heard.overlaps[beams[row], beams[k]] * inverse[k, column]
    for member in range(members):
        user, strongest, total, cost = users[member], beams[0], 0.0, _FAINT
        for k in range(members):
            total += heard.power[user, beams[k]]
            strongest = beams[k] if heard.power[user, beams[k]] > heard.power[user, strongest] else strongest
            cost += (inverse[k, member].conjugate() * weighted[k, member]).real
        disturbance = RESIDUAL_SHARE * max(total - heard.power[user, strongest], 0.0) + members * noise
        cost = max(cost, _FAINT)
        sinr = 1 / (cost * disturbance)
        rate += np.log(1 + sinr)
        slope = scale * sinr / (1 + sinr)
        for row in range(members if scale else 0):
            slopes.power[user, beams[row]] -= (beams[row] != strongest) * slope * RESIDUAL_SHARE / disturbance
            entry = 0j
            for k in range(members):
                entry += inverse[k, member].conjugate() * weighted[k, row]
            for column in range(members):
                term = slope / cost * inverse[column, member]
                slopes.samples[users[row], beams[column]] += entry * term
                slopes.overlaps[beams[row], beams[column]] -= inverse[row, member].conjugate() * term
    return rate


@kernel
def _invert(matrix: Complexes, inverse: Complexes) -> None:
    """Fill `inverse` (n, n) by Gauss–Jordan elimination with row pivots, which destroys `matrix` (n, n).

    A singular matrix gives a huge, finite result.
    """
    size = len(matrix)
    for row in range(size):
        for column in range(size):
            inverse[row, column] = row == column
    for step in range(size):
        pivot, largest = step, 0.0
        for row in range(step, size):
            power = matrix[row, step].real ** 2 + matrix[row, step].imag ** 2
            if power > largest:
                pivot, largest = row, power
        reciprocal = matrix[pivot, step].conjugate() * (1 / largest) if largest > _FAINT**2 else 1 / _FAINT + 0j
        for column in range(size):
            matrix[pivot, column], matrix[step, column] = matrix[step, column], matrix[pivot, column]
            inverse[pivot, column], inverse[step, column] = inverse[step, column], inverse[pivot, column]
            matrix[step, column] *= reciprocal
            inverse[step, column] *= reciprocal
        for row in range(size):
            factor = matrix[row, step]
            for column in range(size if row != step else 0):
                matrix[row, column] -= factor * matrix[step, column]
                inverse[row, column] -= factor * inverse[step, column]
