"""Precoders that need channel knowledge: fully digital, MO, SOMP and TS-HB.

Channels are narrowband, (draws, users, user antennas, N), and there is one RF chain per user. `bits` quantises the
phases at both ends; None leaves them continuous.
"""

import numpy as np
from numpy.typing import ArrayLike

from beamsmith.antenna.phases import matched_indices, weights_of
from beamsmith.codebook.steering import steering_grid
from beamsmith.core.arrays import Complexes, Floats, from_db, squared_magnitude
from beamsmith.link.combiners import user_codebook
from beamsmith.link.feedback import quantise_vector
from beamsmith.link.precoding import Precoding, combine, unit_rows, zero_forcing
from beamsmith.link.scheduling import distinct_beams
from beamsmith.link.sparse_channels import SparseChannels

TWO_STAGE_FEEDBACK_BITS = 24  # what four users of a learned codebook spend on their coefficients
_ALTERNATIONS = 30
_CONJUGATE_STEPS = 5


def baseline_sum_rates(
    truth: SparseChannels,
    snr_db: ArrayLike,
    bits: int | None,
    rng: np.random.Generator,
    known: SparseChannels | None = None,
    two_stage_feedback_bits: int | None = TWO_STAGE_FEEDBACK_BITS,
) -> dict[str, Floats]:
    """Design each baseline from `known` (by default the truth), and return its true sum rates (SNRs, draws)."""
    known = known or truth
    designs = {
        "MO": manifold_optimisation(known.matrices, bits),
        "SOMP": matching_pursuit(known.matrices, known.responses, known.user_responses, bits),
        "TS-HB": two_stage(
            known.matrices,
            steering_grid(known.array, bits).weights,
            user_codebook(known.user_array, bits),
            two_stage_feedback_bits,
            rng,
        ),
    }
    rates = {"Fully digital": fully_digital_rates(truth.matrices, snr_db, known.matrices)}
    rates |= {name: design.rates(truth.matrices, snr_db) for name, design in designs.items()}
    return {name: values.sum(axis=-1) for name, values in rates.items()}


def fully_digital_rates(channels: Complexes, snr_db: ArrayLike, known: Complexes | None = None) -> Floats:
    """Return rates (SNRs, draws, users) with each user on its strongest singular pair, and no interference at all."""
    left, _, right = np.linalg.svd(channels if known is None else known, full_matrices=False)
    gain = squared_magnitude(np.vecdot(right[..., 0, :], combine(channels, left[..., 0].conj())))
    return np.asarray(np.log2(1 + np.multiply.outer(np.atleast_1d(from_db(snr_db)), gain) / channels.shape[-3]))


def manifold_optimisation(channels: Complexes, bits: int | None) -> Precoding:
    """Minimise ‖F_opt − F_RF F_BB‖ (Yu, Shen, Zhang and Letaief, IEEE JSTSP 10(3), 2016), then zero-force.

    F_opt holds each user's matched filter after its combiner. Least squares for F_BB alternates with Riemannian
    conjugate gradients for the unit-modulus F_RF, whose phases are rounded at the end.
    """
    combiners = _phases_only(_strongest_combiners(channels), bits)
    combined = combine(channels, combiners)
    wanted = unit_rows(combined).conj()
    analog = np.exp(1j * np.angle(wanted))
    for _ in range(_ALTERNATIONS):
        analog = _conjugate_gradients(analog, wanted @ np.linalg.pinv(analog), wanted)
    return _zero_forced(combined, _phases_only(analog, bits), combiners)


def matching_pursuit(
    channels: Complexes, responses: Complexes, user_responses: Complexes, bits: int | None
) -> Precoding:
    """SOMP (El Ayach et al., IEEE TWC 13(3), 2014): take beams from the paths' `responses`, then zero-force.

    Each step takes the path that correlates most with what the beams so far leave of F_opt. A user's one beam is
    chosen the same way from `user_responses`. Both are (draws, users, paths, antennas).
    """
    user_atoms = _phases_only(user_responses.conj(), bits)
    closest = np.abs(np.vecdot(_strongest_combiners(channels)[..., None, :], user_atoms)).argmax(axis=-1)
    combiners = np.take_along_axis(user_atoms, closest[..., None, None], axis=-2)[..., 0, :]
    combined = combine(channels, combiners)
    atoms = _phases_only(responses.conj(), bits).reshape(len(channels), -1, channels.shape[-1])
    residual = wanted = unit_rows(combined).conj()
    analog = atoms[:, :0]
    for _ in range(channels.shape[1]):
        best = squared_magnitude(atoms.conj() @ residual.mT).sum(axis=-1).argmax(axis=-1)
        analog = np.concatenate([analog, np.take_along_axis(atoms, best[:, None, None], axis=1)], axis=1)
        residual = wanted - wanted @ np.linalg.pinv(analog) @ analog
    return _zero_forced(combined, analog, combiners)


def two_stage(
    channels: Complexes, beams: Complexes, user_beams: Complexes, feedback_bits: int | None, rng: np.random.Generator
) -> Precoding:
    """TS-HB (Alkhateeb, Leus and Heath, IEEE TWC 14(11), 2015), with codebooks (beams, antennas) at both ends.

    Each user takes its best pair of beams, and feeds back its effective channel through a random vector quantiser of
    `feedback_bits` (None is exact). A user whose beam is taken gets its next best, which keeps the channel invertible.
    """
    through = user_beams @ channels
    power = squared_magnitude(through @ beams.T)
    combiners = user_beams[power.max(axis=-1).argmax(axis=-1)]
    combined = combine(channels, combiners)
    analog = beams[distinct_beams(squared_magnitude(combined @ beams.T))]
    effective = combined @ analog.mT
    fed_back = effective if feedback_bits is None else quantise_vector(effective, feedback_bits, rng)
    return Precoding(analog, zero_forcing(fed_back, analog), combiners)


def _zero_forced(combined: Complexes, analog: Complexes, combiners: Complexes) -> Precoding:
    return Precoding(analog, zero_forcing(combined @ analog.mT, analog), combiners)


def _strongest_combiners(channels: Complexes) -> Complexes:
    return np.asarray(np.linalg.svd(channels, full_matrices=False)[0][..., 0].conj())


def _phases_only(weights: Complexes, bits: int | None) -> Complexes:
    """Return the phase shifters' setting that is closest to `weights`, up to a common phase."""
    if bits is None:
        return np.asarray(np.exp(1j * np.angle(weights)) / weights.shape[-1] ** 0.5)
    return weights_of(matched_indices(weights.conj(), bits), bits)


def _conjugate_gradients(analog: Complexes, mix: Complexes, wanted: Complexes) -> Complexes:
    """Lower ‖wanted − mix @ analog‖² along the circles |analog| = 1, with Polak–Ribière directions.

    The step is the minimum along the tangent, and a draw that it does not improve halves its later steps.
    """

    def inner(a: Complexes, b: Complexes) -> Floats:
        return np.asarray(np.vecdot(a, b).real.sum(axis=-1)[:, None, None])

    def tangent(vector: Complexes) -> Complexes:
        return np.asarray(vector - (vector * analog.conj()).real * analog)

    error = mix @ analog - wanted
    gradient = tangent(mix.conj().mT @ error)
    direction, caution = -gradient, np.ones((len(analog), 1, 1))
    for _ in range(_CONJUGATE_STEPS):
        change = mix @ direction
        step = -caution * inner(gradient, direction) / (inner(change, change) + 1e-30)
        moved = analog + step * direction
        moved /= np.abs(moved)
        new_error = mix @ moved - wanted
        better = inner(new_error, new_error) <= inner(error, error)
        analog, error = np.where(better, moved, analog), np.where(better, new_error, error)
        caution = np.where(better, caution, caution / 2)
        previous, gradient = gradient, tangent(mix.conj().mT @ error)
        memory = inner(gradient, gradient - tangent(previous)) / (inner(previous, previous) + 1e-30)
        direction = memory.clip(0) * tangent(direction) - gradient
    return analog
