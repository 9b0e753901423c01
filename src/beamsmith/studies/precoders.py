"""Every hybrid precoder of the codebook paper's comparison, designed from the same belief about the same users."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from beamsmith.channel.channel_set import ChannelSet
from beamsmith.codebook.steering import steering_grid
from beamsmith.core.arrays import Complexes, squared_magnitude
from beamsmith.learn.registry import find_learner
from beamsmith.link.baselines import manifold_optimisation, matching_pursuit, two_stage
from beamsmith.link.combiners import user_codebook
from beamsmith.link.precoding import Precoding
from beamsmith.link.scheduling import draw_groups
from beamsmith.link.sparse_channels import SparseChannels
from beamsmith.studies.trials import Effort, Trials

if TYPE_CHECKING:
    from beamsmith.learn.rivals.cnn_mimo import CnnMimo

USERS, PATHS = 4, 5
BELIEF_SNR_DB = 20.0
TRAINING_DRAWS = 3000
DRAWS_PER_SEED = 4
DRAW_TRANSMISSIONS = 50_000  # at most, because four static users need far fewer than a site
LEARNED = ("marl", "drl")
METHOD = (
    "Every method ends with zero-forcing on the effective channel that it believes, unquantised, so only the analog "
    "beams differ. The SNR is that of one element sending all the power."
)


def train_cnn(training: SparseChannels, bits: int, quick: bool, rng: np.random.Generator) -> "CnnMimo":
    from beamsmith.learn.rivals.cnn_mimo import train_cnn_mimo

    return train_cnn_mimo(training, bits, rng, steps=500 if quick else 3000)


def learn_each_draw(trials: Trials, truth: SparseChannels, effort: Effort) -> dict[str, Complexes]:
    """Learn one beam per user for each draw of static users. Return weights (draws, users, N) by learner."""
    populations = [truth.channel_set(draw) for draw in range(len(truth.matrices))]
    trials = trials.capped(DRAW_TRANSMISSIONS)
    return {
        learner.label: np.array(
            [trials.beams(learner, population, USERS, effort.bits, effort.seeds[0]) for population in populations]
        )
        for learner in map(find_learner, LEARNED)
    }


def design(
    known: SparseChannels, bits: int, cnn: "CnnMimo", learned: Mapping[str, Complexes], rng: np.random.Generator
) -> dict[str, Precoding]:
    """`learned` holds codebooks (beams, N), or one for each draw. Users sweep them, as in TS-HB."""
    user_beams = user_codebook(known.user_array, bits)

    def sweep(channels: Complexes, weights: Complexes) -> Precoding:
        if weights.ndim == 2:
            return two_stage(channels, weights, user_beams, None, rng)
        each = [sweep(draw[None], beams) for draw, beams in zip(channels, weights, strict=True)]
        return Precoding(*map(np.concatenate, zip(*each, strict=True)))

    return {
        "MO": manifold_optimisation(known.matrices, bits),
        "SOMP": matching_pursuit(known.matrices, known.responses, known.user_responses, bits),
        "TS-HB": sweep(known.matrices, steering_grid(known.array, bits).weights),
        "CNN-MIMO": cnn.precode(known.matrices),
        **{label: sweep(known.matrices, weights) for label, weights in learned.items()},
    }


def site_draws(channels: ChannelSet, draws: int, rng: np.random.Generator) -> SparseChannels:
    """Draw groups of a site's users, at the carrier, scaled so that the median user has unit power per element.

    A user's paths are the five steering directions that matching pursuit finds in its channel.
    """
    matrices = channels.response(np.zeros(1))[:, 0].sum(axis=2)
    matrices = matrices / np.sqrt(np.median(squared_magnitude(matrices).mean(axis=(1, 2))))
    grid, residual, paths = steering_grid(channels.array, None).weights, matrices.astype(complex), []
    for _ in range(PATHS):
        beams = grid[squared_magnitude(residual @ grid.T).sum(axis=1).argmax(axis=1)]
        residual = residual - (residual @ beams[..., None]) * beams.conj()[:, None]
        paths.append(beams.conj() * channels.array.elements**0.5)
    groups = draw_groups(channels.users, USERS, draws, rng)
    looks = user_codebook(channels.user_array, None).conj()
    user_responses = np.broadcast_to(looks, (*groups.shape, *looks.shape))
    responses = np.stack(paths, axis=1)[groups]
    return SparseChannels(matrices[groups], responses, user_responses, channels.array, channels.user_array)
