"""From one user's reports to a posterior over the example users, compiled."""

import numpy as np

from beamsmith.codebook.prediction.tables import (
    CENSORED,
    LEVEL_WEIGHT,
    MODEL_ERROR,
    NOISE,
    REPORT_ERROR,
    SAMPLES,
    Tables,
)
from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.compiled import inner_kernel

_DRAWS = 96  # examples that stand for the posterior
_NEAR = np.float32(0.55)  # a report whose amplitude is further below another is not truly the stronger
_ZERO, _ONE = np.float32(0), np.float32(1)


@inner_kernel
def read_reports(
    levels_db: Floats, swept: Ints, settings: Floats, measured: Floats, precision: Floats
) -> tuple[int, np.float32, np.float32, np.float32]:
    """Fill each beam's amplitude above the noise, and 1 / its variance (zero if unreported), in a unit for this user.

    Return the number of reports, that unit, and the second strongest and the weakest swept amplitudes.
    """
    noise, reports, top = settings[NOISE], 0, _ZERO
    for beam in range(len(levels_db)):
        measured[beam] = precision[beam] = 0
        if levels_db[beam] == levels_db[beam]:
            power = np.exp(np.float32(np.log(10) / 10) * min(max(levels_db[beam], np.float32(-150)), np.float32(150)))
            measured[beam] = np.sqrt(max(power - noise, np.float32(0.1) * noise))
            reports, top = reports + 1, max(top, measured[beam])
    strongest, second, weakest = _ZERO, _ZERO, np.float32(np.inf)
    for beam in swept:
        if measured[beam]:
            second = max(second, min(strongest, measured[beam]))
            strongest, weakest = max(strongest, measured[beam]), min(weakest, measured[beam])
    unit = strongest if strongest else top / np.float32(2)
    noise /= unit * unit
    for beam in range(len(levels_db)):
        if measured[beam]:
            amplitude = measured[beam] = measured[beam] / unit
            # The mean of K samples of |s + n|² has a variance of (2 |s|² σ² + σ⁴) / K.
            thermal = noise * (np.float32(0.5) + noise / (np.float32(12) * amplitude * amplitude)) / settings[SAMPLES]
            precision[beam] = _ONE / ((settings[REPORT_ERROR] * amplitude) ** 2 + settings[MODEL_ERROR] ** 2 + thermal)
    return reports, unit, second / unit, weakest / unit if settings[CENSORED] else np.float32(np.inf)


@inner_kernel
def match_groups(
    tables: Tables,
    measured: Floats,
    precision: Floats,
    unit: np.float32,
    second: np.float32,
    weakest: np.float32,
    settings: Floats,
    work: Floats,
    drawn: Ints,
) -> tuple[np.int64, np.float32]:
    """Match each run of groups that may hold the user. Return the number of their examples, and the least misfit.

    `measured` and `precision` (B,) are those of `read_reports`. The examples' numbers go into `drawn`, and their
    scales, misfits and priors into the rows of `work` (3, M).
    """
    slack = np.float32(4) * np.sqrt(settings[NOISE] / settings[SAMPLES]) / unit + settings[MODEL_ERROR]
    visited = np.int64(0)
    while not visited:  # the groups whose two strongest beams can explain the reports, or else all
        first = last = tables.starts[0]
        for group in range(len(tables.pairs) + 1):
            near = group < len(tables.pairs)
            for place in range(2 * near):
                beam = tables.pairs[group, place]
                needed = _NEAR * (second if place else _ONE) - slack
                near &= (measured[beam] if precision[beam] else weakest) >= needed
            if near:
                last = tables.starts[group + 1]
            else:
                if last > first:
                    _match(tables, first, last, measured, precision, unit, weakest, settings, work, drawn, visited)
                visited += last - first
                first = last = tables.starts[min(group + 1, len(tables.pairs))]
        slack = np.float32(np.inf)
    bits = work[1, :visited].view(np.int32)  # floats above zero order as their bits do, which vectorises
    lowest = bits[0]
    for index in range(visited):
        lowest = min(lowest, bits[index])
    return visited, np.int32(lowest).view(np.float32)


@inner_kernel
def _match(
    tables: Tables,
    first: int,
    last: int,
    measured: Floats,
    precision: Floats,
    unit: np.float32,
    weakest: np.float32,
    settings: Floats,
    work: Floats,
    drawn: Ints,
    filled: np.int64,
) -> None:
    """Scale examples `first` to `last` to the reports by least squares. Append their scales, misfits and priors."""
    size = last - first
    scales, misfits, numbers = work[0, filled:], work[1, filled:], drawn[filled:]
    strengths = tables.strengths[first:last]
    for index in range(size):
        scales[index], misfits[index], numbers[index] = 0, 1e-3, first + index
    total = _ZERO
    for beam in range(len(measured)):
        if precision[beam]:
            column = tables.amplitudes[beam, first:last]
            weight, pull = precision[beam], precision[beam] * measured[beam]
            total += pull * measured[beam]
            for index in range(size):
                amplitude = np.float32(column[index])
                scales[index] += pull * amplitude
                misfits[index] += weight * amplitude * amplitude
    for index in range(size):
        scale = scales[index] / misfits[index]
        scales[index], misfits[index] = scale, max(total - scale * scales[index], _ZERO)
    if weakest < np.inf:
        thermal = settings[NOISE] / (settings[SAMPLES] * unit * unit)
        weight = _ONE / ((settings[REPORT_ERROR] * weakest) ** 2 + settings[MODEL_ERROR] ** 2 + thermal)
        for beam in tables.swept:
            if not precision[beam]:
                column = tables.amplitudes[beam, first:last]
                for index in range(size):
                    excess = max(scales[index] * np.float32(column[index]) - weakest, _ZERO)
                    misfits[index] += weight * excess * excess
    level_weight = np.float32(4) * settings[LEVEL_WEIGHT]
    priors, sharpnesses = work[2, filled:], tables.sharpnesses[first:last]
    for index in range(size):
        level, sharpness = scales[index] * unit, sharpnesses[index]
        apart = (level - strengths[index]) / (level + strengths[index])  # ln(ratio) / 2, but bounded
        misfits[index] = misfits[index] * sharpness * sharpness + level_weight * apart * apart
        priors[index] = sharpness * sharpness * sharpness


@inner_kernel
def draw_posterior(
    work: Floats,
    size: np.int64,
    least: np.float32,
    reports: int,
    freedom: np.float32,
    luck: Floats,
    drawn: Ints,
    weights: Floats,
) -> tuple[int, np.float32]:
    """Keep the likely examples in `drawn`, and a random share of the rest, with weights that sum to one.

    Return their number, and the mean level in dB of their best beams.
    """
    scales, misfits, likelihoods = work[0, :size], work[1, :size], work[2, :size]
    power = min(int(freedom + np.float32(0.5)) + reports, 31)
    odd, second, fourth, eighth, sixteenth = power & 1, power & 2, power & 4, power & 8, power & 16
    lowest = np.float32(1e-12) ** np.float32(1 / power)  # subnormal numbers are very slow
    total = _ZERO
    for index in range(size):  # by squarings, since a call to pow would not vectorise
        x1 = max(np.sqrt((freedom + least) / (freedom + misfits[index])), lowest)
        x2 = x1 * x1
        x4 = x2 * x2
        x8 = x4 * x4
        low = (x1 if odd else _ONE) * (x2 if second else _ONE) * (x4 if fourth else _ONE)
        likelihoods[index] *= low * (x8 if eighth else _ONE) * (x8 if sixteenth else _ONE) * (x8 if sixteenth else _ONE)
        total += likelihoods[index]
    step, draws, kept = total / np.float32(_DRAWS), 0, misfits.view(np.uint32)
    for index in range(size):  # with no branch, which would be mispredicted
        kept[np.uint64(draws)] = index
        draws += likelihoods[index] >= step * luck[index]
    total = scale = _ZERO
    for draw in range(draws):
        drawn[draw], weights[draw] = drawn[kept[draw]], max(likelihoods[kept[draw]], step)
        total += weights[draw]
        scale += weights[draw] * np.sqrt(scales[kept[draw]])
    for draw in range(draws):
        weights[draw] /= total
    return draws, np.float32(20) * np.log10(np.float32(255) * (scale / total) ** 2 + np.float32(1e-20))
