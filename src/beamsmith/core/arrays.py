"""Names for the NumPy array types, and decibels."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Each name fixes the kind of number and leaves the precision open.
Floats: TypeAlias = NDArray[np.floating[Any]]
Complexes: TypeAlias = NDArray[np.complexfloating[Any, Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

SPEED_OF_LIGHT_M_S = 299_792_458.0


def to_db(power: ArrayLike) -> Floats:
    """Return 10 log10(power). Zero gives −inf."""
    with np.errstate(divide="ignore"):
        return np.asarray(10 * np.log10(power))


def from_db(level_db: ArrayLike) -> Floats:
    """Return 10^(level / 10)."""
    return np.asarray(10 ** (np.asarray(level_db) / 10))


def squared_magnitude(values: Complexes | Floats) -> Floats:
    """Return |values|², without the square root."""
    return np.asarray(values.real**2 + values.imag**2)


def complex_normal(rng: np.random.Generator, shape: tuple[int, ...]) -> Complexes:
    """Draw circular Gaussian samples of unit power."""
    return rng.normal(0, 0.5**0.5, (*shape, 2)).view(complex)[..., 0]


def take_runs(starts: Ints, chosen: Ints) -> tuple[Ints, Ints]:
    """Select from ragged data, where item i owns rows starts[i]:starts[i + 1]. Return the new starts and the rows.

    >>> take_runs(np.array([0, 2, 2, 5]), np.array([2, 0]))
    (array([0, 3, 5]), array([2, 3, 4, 0, 1]))
    """
    counts = starts[chosen + 1] - starts[chosen]
    new_starts = starts_of(counts)
    return new_starts, np.arange(new_starts[-1]) + np.repeat(starts[chosen] - new_starts[:-1], counts)


def starts_of(counts: ArrayLike) -> Ints:
    """Return the row at which each run of ragged data starts, followed by the total."""
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)
