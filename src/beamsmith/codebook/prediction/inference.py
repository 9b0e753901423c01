"""From the posterior over example users to a decision, compiled. `Predictor` gives the equations."""

import numpy as np

from beamsmith.codebook.prediction.matching import draw_posterior, match_groups, read_reports
from beamsmith.codebook.prediction.tables import (
    BUDGET,
    EXPECTED_LOSS_DB,
    FAVOUR,
    FREEDOM,
    LOSS_STEP_DB,
    LOST_DB,
    MISFIT,
    NOISE,
    NOVEL,
    NOVELTY,
    PRICE_DB,
    PROBABILITY,
    SAMPLES,
    STRANGE_MISFIT,
    TEMPER,
    TRUST,
    WANTED,
    WIDER_SEARCH,
    Tables,
)
from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.compiled import inner_kernel, kernel

_ZERO, _ONE = np.float32(0), np.float32(1)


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
        reports, unit, second, weakest = read_reports(levels_db[user], tables.swept, settings, measured, precision)
        visited, least = match_groups(tables, measured, precision, unit, second, weakest, settings, work, drawn)
        misfit = least / np.float32(max(reports - 1, 1))
        odds = min(misfit / settings[STRANGE_MISFIT], np.float32(100)) ** 4
        stranger = odds / (_ONE + odds)
        draws, level_db = draw_posterior(work, visited, least, reports, settings[FREEDOM], tables.luck, drawn, weights)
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
                # (10 / ln 10)² × 4 is 75: the noise counts fourfold, since the strongest of several reports flatters.
                variance_db = _ONE + np.float32(75) * noisy * (np.float32(2) + noisy) / settings[SAMPLES]
                own = max(doubt / (doubt + variance_db), stranger) if variance_db < 30 else _ZERO
                loss_db += own * (level_db - np.float32(20) * np.log10(measured[beam]) - loss_db)
            if loss_db < served_loss_db:
                served, served_loss_db = beam, loss_db
        follow_ups = reports
        for beam in tables.swept:
            follow_ups -= precision[beam] > 0
            precision[beam] = 1
        if follow_ups:
            favour = settings[FAVOUR] ** (_ONE - fit[user, NOVELTY])
            total = _ONE + (favour - _ONE) * chances[served]
            for beam in range(count):
                chances[beam] *= (favour if beam == served else _ONE) / total
        beams[user, 0], scores[user, 0, PROBABILITY] = served, chances[served]
        scores[user, 0, EXPECTED_LOSS_DB] = expected_db[served]
        fit[user, WANTED] = 0
        if beams.shape[1] > 1:
            lost = fit[user, NOVELTY] > NOVEL or expected_db[served] > LOST_DB
            budget = settings[BUDGET] * (WIDER_SEARCH if lost else 1) - follow_ups
            follow_up(tables, drawn[:draws], weights, precision, expected_db, beams[user], scores[user])
            cheapest_db = scores[user, 0, EXPECTED_LOSS_DB]
            # The examples understate a novel user's loss, so its follow-ups come cheaper.
            price_db = settings[PRICE_DB] * (_ONE - fit[user, NOVELTY]) ** 2
            for rank in range(1, beams.shape[1]):
                scores[user, rank, PROBABILITY] = chances[beams[user, rank]]
                cost_db = scores[user, rank, EXPECTED_LOSS_DB] + price_db * np.float32(rank)
                if rank <= budget and cost_db < cheapest_db:
                    cheapest_db, fit[user, WANTED] = cost_db, rank


@inner_kernel
def _chances(best: Ints, drawn: Ints, weights: Floats, settings: Floats, novelty: np.float32, chances: Floats) -> None:
    """Fill `chances` (B,) with t s^temper / Σ s^temper + (1 − t) / B, where t = trust × (1 − novelty / 2).

    A beam's share s is the sum of the `weights` of the `drawn` examples whose `best` it is.
    """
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


@inner_kernel
def _expected_losses(losses: Ints, drawn: Ints, weights: Floats, expected_db: Floats) -> None:
    """Fill `expected_db` (B,) with the mean of the `drawn` rows of `losses` (rows, B), under their `weights`."""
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
    """Fill `beams` (ranks,) and `scores` (ranks, 2) from rank 1 on, for the `drawn` examples and their `weights`.

    Beams are chosen one by one, each to lower most the expected loss of the best beam measured.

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
