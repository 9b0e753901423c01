"""Named tuples of arrays, handed to kernels by reference.

Numba unpacks a tuple of thirty arrays at every call, which would cost more than most admissions do.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numpy as np
from numba import types
from numba.experimental import structref
from numba.extending import intrinsic, overload

from beamsmith.core.compiled import kernel

Fields = TypeVar("Fields", bound=tuple[Any, ...])

_RecordType: Any = type("_RecordType", (types.StructRef,), {"__module__": __name__})
structref.define_boxing(structref.register(_RecordType), structref.StructRefProxy)


def by_reference(fields: Fields) -> Fields:
    """Return a stand-in for `fields` that only kernels can read. It shares the arrays, so Python sees their changes."""
    return cast(Fields, _pack(fields, _names_as_type(cast(Any, fields)._fields)))


def rebind(record: Fields, fields: Fields) -> None:
    """Make a stand-in refer to other arrays of the same types. Every record that holds it sees the change."""
    _refill(record, fields)


@cache
def _names_as_type(names: tuple[str, ...]) -> Any:
    """Numba's disk cache knows a named tuple by its class alone, and would miss a renamed field."""
    return np.empty(0, [(name, np.uint8) for name in names])


@kernel
def _pack(fields: Any, _: Any) -> Any:
    return _new_record(fields)


@kernel
def _refill(record: Any, fields: Any) -> None:
    _fill(record, fields)


def _new_record(fields: Any) -> Any:
    """Exists only inside kernels."""


def _compile_new_record(fields: Any) -> Callable[[Any], Any]:
    record_type = _RecordType(list(zip(fields.fields, fields.types, strict=True)))

    def new_record(fields: Any) -> Any:
        record = structref.new(record_type)
        _fill(record, fields)
        return record

    return new_record


def _compile_fill(_: Any, record: Any, fields: Any) -> tuple[Any, Callable[..., Any]]:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        for index, (name, kind) in enumerate(zip(fields.fields, fields.types, strict=True)):
            setter = context.get_setattr(name, types.none(record, kind))
            setter(builder, (arguments[0], builder.extract_value(arguments[1], index)))
        return context.get_dummy_value()

    return types.none(record, fields), generate


_fill = intrinsic(_compile_fill)
overload(_new_record)(_compile_new_record)
