"""ACO: recover each user's channel from power, one element at a time, with no calibration.

After Palacios et al., "Adaptive Codebook Optimization for Beam Training on Off-the-Shelf IEEE 802.11ad Devices".
Elements cannot be switched off here, so each is turned against the rest of a reference beam.
"""

import numpy as np

from beamsmith.antenna.phases import MAX_BITS, weights_of
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.optimise.fitting import fit_beams
from beamsmith.core.arrays import Complexes, Floats, Ints, from_db, squared_magnitude
from beamsmith.core.errors import check_range
from beamsmith.learn.runs import Run
from beamsmith.radio.protocol import Radio

MAX_REFERENCES = 16  # more add little, and every one adds a row to every user


def aco_probes(reference: Ints, bits: int) -> Ints:
    """Return the reference beam, then for each element its three quarter turns: (3 N + 1, N) phase indices."""
    check_range("the number of phase bits for ACO", bits, 2, MAX_BITS)
    turns = np.kron(np.eye(len(reference), dtype=np.int64), [[1], [2], [3]]) << (bits - 2)
    return np.vstack([reference, (reference + turns) % (1 << bits)])


def recover_channels(power: Floats, reference_weights: Complexes) -> Complexes:
    """Return channels (users, N), each up to a common phase, from the powers (users, 3 N + 1) of `aco_probes`.

    With x = hₙwₙ and r the sum of the other elements, the four powers are Pₖ = |r + x jᵏ|². Their mean is
    |r|² + |x|², and c = mean(Pₖ j⁻ᵏ) = x r*. So |x|² is a root of z² − mean(P) z + |c|² = 0, taken to be the
    smaller one, and x (r + x)* = c + |x|² is x against the whole reference beam, whose power is P₀.
    """
    reference = power[:, :1]
    quarter, half, three_quarters = np.moveaxis(power[:, 1:].reshape(len(power), -1, 3), 2, 0)
    mean = (reference + quarter + half + three_quarters) / 4
    cross = (reference - half + 1j * (three_quarters - quarter)) / 4
    own = (mean - np.sqrt((mean**2 - 4 * squared_magnitude(cross)).clip(0))) / 2
    return np.asarray((cross + own) / np.sqrt(np.where(reference > 0, reference, np.inf)) / reference_weights)


def learn_by_aco(radio: Radio, beams: int, bits: int, rng: np.random.Generator, run: Run | None = None) -> Codebook:
    """Recover the users against as many random reference beams as the budget allows, and fit beams to the result."""
    run, elements = run or Run(), radio.array.elements
    cost = 3 * elements + 1
    run.require("ACO", radio.budget.transmissions + cost)
    components = []
    for _ in range(min((run.transmissions - radio.budget.transmissions) // cost, MAX_REFERENCES)):
        probes = weights_of(aco_probes(rng.integers(1 << bits, size=elements), bits), bits)
        power = from_db(radio.measure(probes).rsrp_dbm)
        # A beam that a user left out of its report is taken to be unchanged from the reference.
        power = np.nan_to_num(np.where(np.isnan(power), power[:, :1], power))
        components.append(recover_channels(power, probes[0]))
    channels = np.stack(components, axis=1)
    users = Covariances.from_components(channels / max(np.abs(channels).max(), 1e-300))
    return fit_beams(users, radio.array, beams, bits, rng).noting(method="aco")
