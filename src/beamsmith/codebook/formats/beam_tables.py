"""The layouts in which a table can hold beams."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.errors import InputError
from beamsmith.io.columns import Table, name_key

_BEAM = "(beam|codeword|probe)_(id|index|number)?"
_ELEMENT = "(element|antenna|ant|port)_(id|index|number)?"
_KINDS = {
    "indices": r"(phase)?_(index|idx|code)(\dbit)?",
    "degrees": "(phase)?_(deg|degrees)",
    "radians": "(phase)?_(rad|radians)",
    "real": "(weight)?_re(al)?",
    "imaginary": "(weight)?_im(ag|aginary)?",
    "": "(phase|weight|value)",
}
_ANY_KIND = "|".join(_KINDS.values())
_NUMBERED = rf"({_ELEMENT}|el|elem|e|w|p|a)?_({_ANY_KIND})?_\d+_({_ANY_KIND})?"
_BEAM_NUMBERED = rf"({_BEAM}|b)_\d+_({_ANY_KIND})?"
_AMPLITUDE = r".*(amplitude|magnitude|gain|taper|atten).*|amp\d*|mag\d*"
_ATTENUATION = r"element_\d+_attenuation_db"
COLUMNS = (_ATTENUATION, "beam", "element", _BEAM, _ELEMENT, _ANY_KIND, _NUMBERED, _BEAM_NUMBERED)


@dataclass(frozen=True)
class Stated:
    """What a file says about its own numbers."""

    values: str | None = None
    bits: int | None = None
    beams_first: bool = False
    attenuation_db: Floats | None = None


def shared_if_equal(weights: NDArray[Any], elements: int) -> NDArray[Any]:
    """Of beams that list one polarisation after the other, return the first half if the second is the same."""
    return weights[:, :elements] if np.allclose(weights[:, :elements], weights[:, -elements:], atol=1e-5) else weights


def table_beams(table: Table) -> tuple[NDArray[Any], Stated]:
    """Read bare numbers, a column per element, a column per beam, or a row per (beam, element)."""
    if not table.has_header:
        filled = [at for at in range(len(table.names)) if not table.is_empty(at).all()]
        values = np.stack([table.complexes(at) for at in filled], axis=1)
        if _counts_upward(values[0]):
            raise InputError("its first row counts upward, so it may be a header; give it one such as `e0,e1,...`")
        if _counts_upward(values[:, 0]):
            raise InputError(
                "its first column counts upward, so it may number the rows; "
                "give it a header such as `beam,e0,e1,...` or `element,beam_0,beam_1,...`"
            )
        return (values if values.imag.any() else values.real), Stated()
    beam, element = table.find(_BEAM), table.find(_ELEMENT)
    if beam is not None and element is not None:
        values, kind, bits = _values(table, table.matching(_ANY_KIND))
        if (column := table.find("amplitude", "magnitude")) is not None and kind in ("degrees", "radians"):
            phases = values * (np.pi / 180 if kind == "degrees" else 1)
            values, kind = (table.numbers(column) * np.exp(1j * phases)).astype(complex), "complex"
        else:
            _refuse_amplitudes(table)
        rows, columns = _positions(table, beam), _positions(table, element)
        shape = rows.max() + 1, columns.max() + 1
        if not len(table) == shape[0] * shape[1] == len(np.unique(rows * shape[1] + columns)):
            raise InputError(f"needs one row for each of {shape[0]} beams × {shape[1]} elements, and has {len(table)}")
        return values[np.lexsort((columns, rows))].reshape(shape), Stated(kind, bits, True)

    by_beam = table.matching(_BEAM_NUMBERED)
    numbered: dict[int, list[int]] = {}
    for column in by_beam or table.matching(_NUMBERED):
        numbered.setdefault(int(re.findall(r"\d+", name_key(table.names[column]))[0][:9]), []).append(column)
    if not numbered:
        raise InputError(
            "needs a column per element, such as `element0_deg`, or columns `beam`, `element`, `phase_deg`"
        )
    if min(numbered) > 1 or max(numbered) - min(numbered) >= len(numbered):
        raise InputError(f"its {len(numbered)} numbered columns run from {min(numbered)} to {max(numbered)}, with gaps")
    attenuators = [table.find(f"element_{number}_attenuation_db") for number in sorted(numbered)]
    attenuation_db = None
    if None not in attenuators and not by_beam:
        attenuation_db = np.stack([table.numbers(at, within=(0, 300)) for at in attenuators if at is not None], axis=1)
    elif by_beam or table.matching(rf"(?=.*\d)({_AMPLITUDE})"):
        _refuse_amplitudes(table)
    parts, kinds, depths = zip(*(_values(table, numbered[number]) for number in sorted(numbered)), strict=True)
    if len(set(zip(kinds, depths, strict=True))) > 1:
        raise InputError("its columns hold different kinds of number")
    values = np.stack(parts, axis=1)
    if (label := element if by_beam else beam) is not None:
        order = _positions(table, label)
        table.refuse(np.bincount(order)[order] > 1, label, "is listed twice")
        values = values[np.argsort(order)]
        attenuation_db = None if attenuation_db is None else attenuation_db[np.argsort(order)]
    is_plain = all(table.names[columns[0]].isdecimal() for columns in numbered.values())
    return (values.T if by_beam else values), Stated(
        kinds[0], depths[0], not is_plain or beam is not None, attenuation_db
    )


def _counts_upward(line: NDArray[Any]) -> bool:
    return bool(len(line) > 3 and line[0] in (0, 1) and (np.diff(line) == 1).all())


def _refuse_amplitudes(table: Table) -> None:
    for column in table.matching(_AMPLITUDE):
        raise InputError(f"column `{table.names[column]}` would be lost; give the weights as real and imaginary parts")


def _positions(table: Table, column: int) -> Ints:
    """Return each row's place: by number if the column holds numbers, which must have no gaps, else by appearance."""
    order, labels = table.labels(column)
    table.refuse(table.is_empty(column), column, "needs a number or a name")
    if not any(label[0].isdigit() for label in labels):
        return order.astype(np.int64)
    numbers = table.integers(column).astype(np.int64)
    numbers -= numbers.min() == 1
    table.refuse((numbers < 0) | (numbers >= len(np.unique(numbers))), column, "leaves a gap; number from 0 or 1")
    return numbers


def _values(table: Table, columns: list[int]) -> tuple[NDArray[Any], str | None, int | None]:
    """Read the one or two columns that make a weight. Also return their kind and bits, if their names say."""
    keys = {column: name_key(table.names[column]) for column in columns}
    kinds: dict[str, list[int]] = {}
    for column, key in keys.items():
        found = (kind for kind, name in _KINDS.items() if re.search(rf"(^|\d)({name.replace('_', '')})(\d|$)", key))
        kinds.setdefault(next(found, ""), []).append(column)
    if len(columns) == 2 and kinds.keys() == {"real", "imaginary"}:
        return table.numbers(kinds["real"][0]) + 1j * table.numbers(kinds["imaginary"][0]), "complex", None
    if len(columns) != 1 or kinds.keys() & {"real", "imaginary"}:
        names = ", ".join(f"`{table.names[column][:30]}`" for column in columns[:4]) or "none"
        raise InputError(f"a weight needs one column of phases, or a real and an imaginary one, but has {names}")
    bits = re.search(r"(\d)bit$", keys[columns[0]])
    if "" not in kinds:
        return table.numbers(columns[0]), next(iter(kinds)), int(bits[1]) if bits else None
    values = table.complexes(columns[0])
    is_complex = values.imag.any() or all(text.endswith(("i", "j")) for text in table.peek(columns[0])[0])
    return (values if is_complex else values.real), None, None
