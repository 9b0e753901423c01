"""Random numbers that depend only on a link's seed, so that links can be drawn in any order and any company."""

import numpy as np

from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.compiled import kernel

# Each use of a seed takes its own range of counters.
LARGE_SCALE, CLUSTER_DELAYS, CLUSTER_NORMALS, CLUSTER_SIGNS, RAY_COUPLING, RAY_GAINS, SKETCH_GAINS = (
    n << 32 for n in range(7)
)


@kernel
def random_bits(seed: np.uint64, counter: int) -> np.uint64:
    """Return word `counter` of SplitMix64 (Steele, Lea and Flood, OOPSLA 2014)."""
    bits = seed + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def _fill_uniforms(seeds: Ints, first_counter: int, out: Floats) -> None:
    """Fill `out` (2, pairs, seeds) from the top and the bottom 23 bits of each word, which a float32 holds exactly."""
    for pair in range(out.shape[1]):
        first, second = out[0, pair], out[1, pair]
        for item in range(len(seeds)):
            bits = random_bits(seeds[item], first_counter + pair)
            first[item] = (np.float32(np.int32(bits >> np.uint64(41))) + np.float32(0.5)) * np.float32(2**-23)
            second[item] = (np.float32(np.int32(bits & np.uint64(2**23 - 1))) + np.float32(0.5)) * np.float32(2**-23)


def uniforms(seeds: Ints, stream: int, count: int) -> Floats:
    """Return (count, seeds) float32 numbers, uniform on the open interval (0, 1). `count` is even."""
    out = np.empty((2, count // 2, len(seeds)), np.float32)
    _fill_uniforms(np.ascontiguousarray(seeds), stream, out)
    return out.reshape(count, len(seeds))


def normals(seeds: Ints, stream: int, count: int) -> Floats:
    """Return (count, seeds) standard normal float32 numbers (Box and Muller, 1958). `count` is even."""
    out = uniforms(seeds, stream, count)
    first, second = out[: count // 2], out[count // 2 :]
    radius, angle = np.sqrt(-2 * np.log(first)), 2 * np.pi * second
    np.multiply(radius, np.cos(angle), out=first)
    np.multiply(radius, np.sin(angle), out=second)
    return out
