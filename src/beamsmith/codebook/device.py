"""How a device numbers its elements, and which way its phases turn."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.core.arrays import Complexes, Ints
from beamsmith.core.errors import InputError
from beamsmith.core.files import reading
from beamsmith.io.tables import read_text

ORDERS = ("row-major", "column-major", "flip-rows", "flip-columns", "reversed", "serpentine", "matlab")


@dataclass(frozen=True)
class Device:
    """The device's setting i drives the project's element `element_order[i]`; None means the project's own order.

    With `phase_sign` −1, setting k gives the weight exp(−j2πk / 2^bits): a larger number is a longer delay.
    """

    element_order: tuple[int, ...] | None = None
    phase_sign: int = 1

    def __post_init__(self) -> None:
        if self.phase_sign not in (1, -1):
            raise InputError(f"the phase sign must be 1 or -1, not {self.phase_sign!r}")
        if self.element_order is not None:
            order, usual = tuple(self.element_order), tuple(range(len(self.element_order)))
            if absent := set(usual) - set(order):
                raise InputError(f"the element order must list each element once, but lacks element {min(absent)}")
            object.__setattr__(self, "element_order", None if order == usual else tuple(map(int, order)))

    def check(self, elements: int) -> None:
        if self.element_order is not None and len(self.element_order) != elements:
            raise InputError(f"the element order lists {len(self.element_order)} elements, not the array's {elements}")

    def order(self, elements: int) -> Ints:
        """Return the element that each of the device's settings drives. Separate polarisations are ordered alike."""
        if self.element_order is None:
            return np.arange(elements)
        return np.add.outer(np.arange(0, elements, len(self.element_order)), self.element_order).ravel()

    def written(self, weights: Complexes) -> Complexes:
        """Return what to give the device, so that it applies `weights` (..., elements)."""
        ordered = weights.take(self.order(weights.shape[-1]), axis=-1)
        return ordered if self.phase_sign == 1 else ordered.conj()

    def meant(self, written: Complexes) -> Complexes:
        """Return the weights that the device applies when it is given `written`."""
        ordered = written.take(np.argsort(self.order(written.shape[-1])), axis=-1)
        return ordered if self.phase_sign == 1 else ordered.conj()

    def __str__(self) -> str:
        order = ",".join(map(str, self.element_order[:6])) + ",..." if self.element_order else "row-major"
        return f"element order {order}, phase sign {self.phase_sign:+g}"


def parse_element_order(text: str, array: AntennaArray) -> tuple[int, ...]:
    """Read names from `ORDERS` joined by commas, a list of element numbers from 0 or 1, or a file with such a list.

    >>> parse_element_order("column-major,flip-rows", AntennaArray.parse("2x3"))
    (3, 0, 4, 1, 5, 2)
    """
    if Path(text).suffix:
        with reading(text, "an element order") as file:
            return _listed_order(read_text(file), array)
    if any(map(str.isdigit, text)):
        return _listed_order(text, array)
    names = set(text.lower().replace(" ", "").replace("matlab", "column-major,flip-rows").split(","))
    if not names <= set(ORDERS) or {"row-major", "column-major"} <= names:
        raise InputError(f"`element_order=` takes {', '.join(ORDERS)}, a list of numbers or a file; not {text!r}")
    if array.grid_shape is None and not names <= {"row-major", "reversed"}:
        raise InputError(f"`element_order='{text}'` needs an array in rows and columns; list the numbers instead")
    grid = np.arange(array.elements).reshape(array.grid_shape or (1, -1))
    grid = grid[:: -1 if "flip-rows" in names else 1, :: -1 if "flip-columns" in names else 1]
    grid = grid.T if "column-major" in names else grid
    if "serpentine" in names:
        grid[1::2] = grid[1::2, ::-1].copy()
    return tuple(grid.ravel()[:: -1 if "reversed" in names else 1].tolist())


def _listed_order(text: str, array: AntennaArray) -> tuple[int, ...]:
    words = re.findall(r"[^\s,;\[\]]+", text)
    for word in words:
        if not word.isdecimal() or len(word) > 9:
            raise InputError(f"the element order must be a list of whole numbers, but holds {word[:30]!r}")
    if len(words) != array.elements:
        raise InputError(f"the element order lists {len(words)} elements, not the array's {array.elements}")
    first = min(*map(int, words), 1)
    order = tuple(int(word) - first for word in words)
    Device(order)
    return order
