"""The table of narrow beams that users are served on."""

import heapq

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import direction_grid, resolvable_beams
from beamsmith.antenna.hardware import Hardware
from beamsmith.antenna.phases import matched_indices, weights_of
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.coverage import users_toward
from beamsmith.codebook.optimise.optimiser import unit_weights
from beamsmith.core.arrays import Complexes, Floats, Ints, squared_magnitude
from beamsmith.core.compiled import chunks
from beamsmith.learn.prediction.examples import Examples

_USUAL_BEAMS = 128
_GAINS_PER_CHUNK = 1 << 17  # they stay in the processor's cache
_FAINT_GAIN = 0.03  # keeps a user that no beam suits from pulling hardest


def serving_count(array: AntennaArray) -> int:
    """Return the size of the table: 128, one for each element of a larger array, or four for each of a small one."""
    return max(min(_USUAL_BEAMS, 4 * array.elements), array.elements)


def fit_serving(
    examples: Examples, array: AntennaArray, count: int, bits: int, hardware: Hardware, passes: int
) -> Codebook:
    """Return up to `count` beams that give the examples the highest mean level in dB, in order of their direction.

    A greedy choice among beams matched to single examples starts Lloyd's iteration: each example goes to its best
    beam w, which moves to the phases of Σ R w / (wᴴ R w) over its examples. The last passes round the phases.
    """
    strongest = examples.channels[:, 0]
    candidates = unit_weights(-np.angle(strongest[: max(8 * count, 256) if count < 256 else 4 * count]))
    weights = candidates[_greedy(np.log(squared_magnitude(candidates @ strongest[-4000:].T) + 0.01), count)]
    for remaining in range(passes, 0, -1):
        parts = chunks(len(strongest), _GAINS_PER_CHUNK // count)
        chosen = np.concatenate([squared_magnitude(strongest[part] @ weights.T).argmax(axis=1) for part in parts])
        weights = unit_weights(-np.angle(_pulls(examples, weights, chosen)))
        if remaining <= 2:
            weights = weights_of(matched_indices(_pulls(examples, weights, chosen), bits), bits).astype(np.complex64)
    indices = Codebook(weights, array, bits).phase_indices
    indices = np.unique((indices - indices[:, :1]) % 2**bits, axis=0)
    across, up = pointing_beamwidths(weights_of(indices, bits), array, hardware).T
    return Codebook.from_indices(indices[np.lexsort([up, across])], bits, array)


def pointing_beamwidths(weights: Complexes, array: AntennaArray, hardware: Hardware) -> Floats:
    """Return where each beam peaks (beams, 2), across and up, in beamwidths from broadside."""
    directions = direction_grid(array, 16 if array.elements <= 64 else 4)
    peaks = users_toward(array, directions, hardware).power(hardware.driven(weights)).argmax(axis=0)
    return np.asarray(directions[peaks, 1:] * resolvable_beams(array) / 2)


def _greedy(values: Floats, count: int) -> list[int]:
    """Choose rows of `values` (candidates, users) for Σ max. A row's worth only falls, so few are scored again."""
    held, chosen = values.min(axis=0), list[int]()
    queue = sorted((-float(worth), row) for row, worth in enumerate((values - held).sum(axis=1)))
    while queue and len(chosen) < count:
        row = heapq.heappop(queue)[1]
        worth = float(np.maximum(values[row] - held, 0).sum())
        if queue and worth < -0.9 * queue[0][0]:
            heapq.heappush(queue, (-worth, row))
        else:
            chosen.append(row)
            held = np.maximum(held, values[row])
    return chosen


def _pulls(examples: Examples, weights: Complexes, chosen: Ints) -> Complexes:
    """Return Σ conj(z) h / |z|² (beams, elements) over the examples that chose each beam, where z = h @ w."""
    from scipy.sparse import csr_array

    samples = (examples.channels @ weights[chosen, :, None])[..., 0]
    shares = samples.conj() / (squared_magnitude(samples).sum(axis=1, keepdims=True) + np.float32(_FAINT_GAIN))
    cells = chosen.repeat(samples.shape[1]), np.arange(samples.size)
    sums = csr_array((shares.ravel(), cells), (len(weights), samples.size)) @ examples.channels.reshape(
        samples.size, -1
    )
    return np.asarray(sums + np.float32(1e-6) * weights.conj())
