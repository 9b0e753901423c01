"""A predictor's examples and settings, laid out for the compiled code."""

from typing import NamedTuple

import numpy as np

from beamsmith.core.arrays import Bools, Floats, Ints, from_db, to_db

LOSS_STEP_DB = 0.1
WORST_LOSS_DB = 20.0  # a decision gains nothing from telling deep nulls apart
# The entries of `settings`, and the last axes of `scores` and `fit`.
REPORT_ERROR, MODEL_ERROR, FREEDOM, LEVEL_WEIGHT, NOISE, SAMPLES, STRANGE_MISFIT, TEMPER, TRUST = range(9)
FAVOUR, CENSORED, PRICE_DB, BUDGET = range(9, 13)
PROBABILITY, EXPECTED_LOSS_DB = range(2)
NOVELTY, MISFIT, WANTED = range(3)
# A user of this novelty, or who expects this loss, may measure so many times the usual budget.
NOVEL, LOST_DB, WIDER_SEARCH = 0.5, 3.0, 4
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Tables(NamedTuple):
    """M examples, on B beams, in groups that share their two strongest swept beams.

    B scouts follow the examples in `losses` and `best`: one user in the middle of each beam, for users like no example.
    """

    amplitudes: Ints  # (B, M), 255 on the example's best beam
    losses: Ints  # (M + B, B), in steps of LOSS_STEP_DB below its best beam
    best: Ints  # (M + B,)
    strengths: Floats  # (M,), the factor that takes `amplitudes` to the unit of the reports
    unvisited: Floats  # (M,), 1 for an example that was turned far from its user
    luck: Floats  # (M,), uniform on 0 to 1
    sharpnesses: Floats  # (M,), 1 / the example's width
    pairs: Ints  # (groups, 2)
    starts: Ints  # (groups + 1,)
    swept: Ints  # (K,)


def tables_of(
    amplitudes: Ints, strengths: Floats, unvisited: Bools, widths: Floats, swept: Ints, pointing: Floats
) -> Tables:
    """Sort the examples (examples, beams) into their groups, and add the scouts."""
    ranked = np.argsort(~amplitudes[:, swept], axis=1, kind="stable")
    groups = ranked[:, 0] * len(swept) + ranked[:, min(1, len(swept) - 1)]
    order = np.argsort(groups, kind="stable")
    groups, starts = np.unique(groups[order], return_index=True)
    amplitudes = amplitudes[order]
    # Scouts lose 3 dB half a beamwidth from a beam's middle, and never want a swept beam.
    scouts = from_db(-12 * ((pointing[:, None] - pointing) ** 2).sum(axis=2).clip(max=10))
    scouts[:, swept] = 0
    deepest = from_db(-WORST_LOSS_DB)
    gains = (np.arange(256) / 255) ** 2
    steps = np.rint(-to_db((gains + deepest) / (1 + deepest)) / LOSS_STEP_DB).astype(np.uint8)
    losses = steps[np.concatenate([amplitudes, np.rint(255 * np.sqrt(scouts)).astype(np.uint8)])]
    return Tables(
        np.ascontiguousarray(amplitudes.T),
        losses,
        np.concatenate([amplitudes.argmax(axis=1), np.arange(len(pointing))]).astype(np.uint32),
        strengths[order].astype(np.float32),
        unvisited[order].astype(np.float32),
        ((np.arange(len(order)) + 0.5) * _GOLDEN_RATIO % 1).astype(np.float32),
        (1 / widths[order]).astype(np.float32),
        swept[np.column_stack(np.divmod(groups, len(swept)))].astype(np.int64),
        np.append(starts, len(order)).astype(np.int64),
        swept.astype(np.int64),
    )
