"""Bayes' rule over a table of example users, compiled. `Predictor` gives the equations."""

from typing import NamedTuple

import numpy as np

from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.compiled import kernel

LOSS_STEP_DB = 0.1
WORST_LOSS_DB = 20.0  # a decision gains nothing from telling deep nulls apart
# The entries of `settings`, and the last axes of `scores` and `fit`.
REPORT_ERROR, MODEL_ERROR, FREEDOM, LEVEL_WEIGHT, NOISE, SAMPLES, STRANGE_MISFIT, TEMPER, TRUST = range(9)
CENSORED, PRICE_DB, BUDGET = range(9, 12)
PROBABILITY, EXPECTED_LOSS_DB = range(2)
NOVELTY, MISFIT, WANTED = range(3)
NOVEL, WIDER_SEARCH = 0.5, 4  # a user of this novelty may measure so many times the usual budget

_DRAWS = 96  # examples that stand for the posterior; 256 gain under 0.01 dB
_NEAR_BEST = np.float32(0.45)  # a swept beam whose amplitude is further below the strongest is not the true strongest
_ZERO, _ONE = np.float32(0), np.float32(1)


class Tables(NamedTuple):
    """M examples, sorted by their strongest swept beam, on B beams. Group k spans `starts[k]:starts[k + 1]`.

    B scouts follow the examples in `losses` and `best`: one user in the middle of each beam, for users like no example.
    """

    amplitudes: Ints  # (B, M), 255 on the example's best beam
    losses: Ints  # (M + B, B), in steps of LOSS_STEP_DB below its best beam
    best: Ints  # (M + B,)
    strengths: Floats  # (M,), the factor that takes `amplitudes` to the unit of the reports
    unvisited: Floats  # (M,), 1 for an example that was turned far from its user
    luck: Floats  # (M,), uniform on 0 to 1
    starts: Ints  # (K + 1,)
    swept: Ints  # (K,)


@kernel
def infer(
    levels_db: Floats, tables: Tables, settings: Floats, beams: Ints, scores: Floats, fit: Floats, shares: Floats
) -> None:
    """For reports (users, B), fill `beams` (users, 1 + follow-ups), `scores` (the same, 2) and `fit` (users, 3).

    The first of `beams` is the one to serve on. Row u % len(shares) of `shares` gets each beam's chance to be best.
    """
    count, examples = tables.amplitudes.shape
    measured, precision = np.empty(count, np.float32), np.empty(count, np.float32)
    work = np.empty((3, examples), np.float32)  # each example's scale, misfit and weight
    drawn, weights = np.empty(examples + count + 1, np.uint32), np.empty(examples + count + 1, np.float32)
    expected_db = np.empty(count, np.float32)
    for user in range(len(levels_db)):
        reports, unit, strongest, weakest = _read(levels_db[user], tables.swept, settings, measured, precision)
        needed, visited = (
            _NEAR_BEST * strongest - np.float32(4) * np.sqrt(settings[NOISE] / settings[SAMPLES]) / unit,
            np.int64(0),
        )
        while not visited:  # the groups that can explain the strongest report, or else all
            for group, beam in enumerate(tables.swept):
                if (measured[beam] if precision[beam] else weakest) >= needed:
                    first, last = tables.starts[group], tables.starts[group + 1]
                    _match(tables, first, last, measured, precision, unit, weakest, settings, work, drawn, visited)
                    visited += last - first
            needed = _ZERO
        bits = work[1, :visited].view(np.int32)  # floats above zero order as their bits do, which vectorises
        lowest = bits[0]
        for index in range(visited):
            lowest = min(lowest, bits[index])
        least = np.int32(lowest).view(np.float32)

        misfit = least / np.float32(max(reports - 1, 1))
        odds = min(misfit / settings[STRANGE_MISFIT], np.float32(100)) ** 4
        stranger = odds / (_ONE + odds)
        draws, level_db = _draw(work, visited, least, reports, settings[FREEDOM], tables.luck, drawn, weights)
        unvisited = _ZERO
        for draw in range(draws):
            unvisited += weights[draw] * tables.unvisited[drawn[draw]]
        fit[user, NOVELTY], fit[user, MISFIT] = stranger + (_ONE - stranger) * unvisited, misfit
        if stranger > 0.05:
            for draw in range(draws):
                weights[draw] *= _ONE - stranger
            for beam in range(count):
                drawn[draws + beam], weights[draws + beam] = examples + beam, stranger / np.float32(count)
            draws += count

        chances = shares[user % len(shares)]
        _chances(tables.best, drawn[:draws], weights, settings, fit[user, NOVELTY], chances)
        _expected_losses(tables.losses, drawn[:draws], weights, expected_db)
        # A beam's own report counts beside the examples, the more so the worse they fit.
        doubt = (settings[FREEDOM] + least) / (settings[FREEDOM] + np.float32(reports))
        served, served_loss_db = 0, np.float32(np.inf)
        for beam in range(count):
            loss_db = expected_db[beam]
            if precision[beam]:
                noisy = settings[NOISE] / (measured[beam] * unit) ** 2
                variance_db = _ONE + np.float32(75) * noisy * (np.float32(2) + noisy) / settings[SAMPLES]
                own = max(doubt / (doubt + variance_db), stranger) if variance_db < 30 else _ZERO
                loss_db += own * (level_db - np.float32(20) * np.log10(measured[beam]) - loss_db)
            if loss_db < served_loss_db:
                served, served_loss_db = beam, loss_db
        beams[user, 0], scores[user, 0, PROBABILITY] = served, chances[served]
        scores[user, 0, EXPECTED_LOSS_DB] = expected_db[served]
        fit[user, WANTED] = 0
        if beams.shape[1] > 1:
            budget = settings[BUDGET] * (WIDER_SEARCH if fit[user, NOVELTY] > NOVEL else 1) - reports
            for beam in tables.swept:
                budget += precision[beam] > 0
                precision[beam] = 1
            follow_up(tables, drawn[:draws], weights, precision, expected_db, beams[user], scores[user])
            cheapest_db = scores[user, 0, EXPECTED_LOSS_DB]
            for rank in range(1, beams.shape[1]):
                scores[user, rank, PROBABILITY] = chances[beams[user, rank]]
                cost_db = scores[user, rank, EXPECTED_LOSS_DB] + settings[PRICE_DB] * np.float32(rank)
                if rank <= budget and cost_db < cheapest_db:
                    cheapest_db, fit[user, WANTED] = cost_db, rank


@kernel
def _read(
    levels_db: Floats, swept: Ints, settings: Floats, measured: Floats, precision: Floats
) -> tuple[int, np.float32, np.float32, np.float32]:
    """Fill each beam's amplitude above the noise, and 1 / its variance (zero if unreported), in a unit for this user.

    Return the number of reports, that unit, and the strongest and weakest swept amplitudes.
    """
    noise, reports, top = settings[NOISE], 0, _ZERO
    for beam in range(len(levels_db)):
        measured[beam] = precision[beam] = 0
        if levels_db[beam] == levels_db[beam]:
            power = np.exp(np.float32(np.log(10) / 10) * min(max(levels_db[beam], np.float32(-150)), np.float32(150)))
            measured[beam] = np.sqrt(max(power - noise, np.float32(0.1) * noise))
            reports, top = reports + 1, max(top, measured[beam])
    strongest, weakest = _ZERO, np.float32(np.inf)
    for beam in swept:
        if measured[beam]:
            strongest, weakest = max(strongest, measured[beam]), min(weakest, measured[beam])
    unit = strongest if strongest else top / np.float32(2)
    noise /= unit * unit
    for beam in range(len(levels_db)):
        if measured[beam]:
            amplitude = measured[beam] = measured[beam] / unit
            # The mean of K samples of |s + n|² has a variance of (2 |s|² σ² + σ⁴) / K.
            thermal = noise * (np.float32(0.5) + noise / (np.float32(12) * amplitude * amplitude)) / settings[SAMPLES]
            precision[beam] = _ONE / ((settings[REPORT_ERROR] * amplitude) ** 2 + settings[MODEL_ERROR] ** 2 + thermal)
    return reports, unit, strongest / unit, weakest / unit if settings[CENSORED] else np.float32(np.inf)


@kernel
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
    """Scale examples `first` to `last` to the reports by weighted least squares. Append their scales and misfits."""
    size = last - first
    scales, misfits, numbers = work[0, filled:], work[1, filled:], drawn[filled:]
    strengths = tables.strengths[first:last]
    for index in range(size):
        scales[index], misfits[index], numbers[index] = 0, 1e-3, first + index
    total = _ZERO
    for beam in range(len(measured)):
        if precision[beam]:
            column, weight, pull = (
                tables.amplitudes[beam, first:last],
                precision[beam],
                precision[beam] * measured[beam],
            )
            total += pull * measured[beam]
            for index in range(size):
                amplitude = np.float32(column[index])
                scales[index] += pull * amplitude
                misfits[index] += weight * amplitude * amplitude
    level_weight = np.float32(4) * settings[LEVEL_WEIGHT]
    for index in range(size):
        scale = scales[index] / misfits[index]
        apart = (scale * unit - strengths[index]) / (scale * unit + strengths[index])  # ln(ratio) / 2, but bounded
        misfits[index] = max(total - scale * scales[index], _ZERO) + level_weight * apart * apart
        scales[index] = scale
    if weakest < np.inf:
        thermal = settings[NOISE] / (settings[SAMPLES] * unit * unit)
        weight = _ONE / ((settings[REPORT_ERROR] * weakest) ** 2 + settings[MODEL_ERROR] ** 2 + thermal)
        for beam in tables.swept:
            if not precision[beam]:
                column = tables.amplitudes[beam, first:last]
                for index in range(size):
                    excess = max(scales[index] * np.float32(column[index]) - weakest, _ZERO)
                    misfits[index] += weight * excess * excess


@kernel
def _draw(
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
        likelihoods[index] = low * (x8 if eighth else _ONE) * (x8 if sixteenth else _ONE) * (x8 if sixteenth else _ONE)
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


@kernel
def _chances(best: Ints, drawn: Ints, weights: Floats, settings: Floats, novelty: np.float32, chances: Floats) -> None:
    """Fill each beam's calibrated chance of being the best. A novel user's are halved."""
    for beam in range(len(chances)):
        chances[beam] = 0
    for draw in range(len(drawn)):
        chances[best[drawn[draw]]] += weights[draw]
    total = _ZERO
    for beam in range(len(chances)):
        if chances[beam]:
            chances[beam] **= settings[TEMPER]
            total += chances[beam]
    trust = settings[TRUST] * (_ONE - novelty / np.float32(2))
    for beam in range(len(chances)):
        chances[beam] = chances[beam] * (trust / total) + (_ONE - trust) / np.float32(len(chances))


@kernel
def _expected_losses(losses: Ints, drawn: Ints, weights: Floats, expected_db: Floats) -> None:
    for beam in range(len(expected_db)):
        expected_db[beam] = 0
    for draw in range(len(drawn)):
        row, weight = losses[drawn[draw]], weights[draw] * np.float32(LOSS_STEP_DB)
        for beam in range(len(expected_db)):
            expected_db[beam] += weight * np.float32(row[beam])


@kernel
def follow_up(
    tables: Tables, drawn: Ints, weights: Floats, known: Floats, order_db: Floats, beams: Ints, scores: Floats
) -> None:
    """Choose beams one by one, each to lower most the expected loss of the best beam measured.

    Only a beam that is some example's best, or nearly the best guess, is tried. The rest follow in the order of their
    expected losses `order_db`, and those that are `known` come last.
    """
    draws, count, nearly_db = len(drawn), len(known), np.float32(np.inf)
    held, tried = np.empty(draws, np.float32), np.zeros(count, np.bool_)
    for draw in range(draws):
        held[draw], tried[tables.best[drawn[draw]]] = 255, True
    for beam in range(count):
        nearly_db = min(nearly_db, order_db[beam] + _ONE)
        if known[beam]:
            order_db[beam] += 1e3
            for draw in range(draws):
                held[draw] = min(held[draw], np.float32(tables.losses[drawn[draw], beam]))
    losses = np.empty((count, draws), np.float32)
    for beam in range(count):
        tried[beam] = not known[beam] and (tried[beam] or order_db[beam] < nearly_db)
        for draw in range(draws if tried[beam] else 0):
            losses[beam, draw] = tables.losses[drawn[draw], beam]
    for rank in range(1, len(beams)):
        chosen, most = 0, np.float32(-np.inf)
        for beam in range(count):
            merit = np.float32(-1e-3) * order_db[beam]
            for draw in range(draws if tried[beam] else 0):
                merit += weights[draw] * max(held[draw] - losses[beam, draw], _ZERO)
            if merit > most:
                chosen, most = beam, merit
        beams[rank], order_db[chosen], tried[chosen], left = chosen, 1e9, False, _ZERO
        for draw in range(draws):
            held[draw] = min(held[draw], np.float32(tables.losses[drawn[draw], chosen]))
            left += weights[draw] * held[draw]
        scores[rank, EXPECTED_LOSS_DB] = left * np.float32(LOSS_STEP_DB)
