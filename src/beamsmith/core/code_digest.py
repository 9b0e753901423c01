"""A name for a piece of code, so that stored results are not taken for those of a changed program."""

import hashlib
import inspect
import pickle
import sys
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_BOOKKEEPING = ("__doc__", "__firstlineno__", "__dataclass_fields__", "__dataclass_params__", "__slotnames__")


def is_ours(definition: type) -> bool:
    """Say whether beamsmith itself defines a class."""
    return _package(definition.__module__) == "beamsmith"


def code_digest(definition: type, values: object) -> str:
    """Return a name that changes with a class's methods, with the functions and constants they name, and with `values`.

    It reads compiled code, so it works in a notebook, and ignores comments and the rest of the file. Libraries other
    than the class's own package count by name alone, as does the rest of beamsmith for a class in one of its
    subpackages. Files that the code reads are not seen.
    """
    module = definition.__module__
    walk = _Walk(module.rpartition(".")[0] if is_ours(definition) else _package(module))
    return hashlib.sha256(b"\0".join(walk.pieces([definition, values]))).hexdigest()[:16]


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]


class _Walk:
    def __init__(self, package: str) -> None:
        self._package = package
        self._seen: dict[int, object] = {}  # holds each value, so that no other takes its id

    def pieces(self, value: Any) -> Iterator[bytes]:
        if isinstance(value, str | bytes | int | float | complex | None):
            yield repr(value).encode()
        elif (parts := self._parts(value)) is None:
            try:
                yield pickle.dumps(value)
            except (pickle.PicklingError, TypeError, AttributeError):
                yield repr(value).encode()
        elif id(value) not in self._seen:
            self._seen[id(value)] = value
            yield b"(%d" % len(parts)
            for part in parts:
                yield from self.pieces(part)
            if isinstance(value, tuple | frozenset | CodeType):  # the compiler shares equal constants as it likes
                del self._seen[id(value)]

    def _is_users(self, module: str | None) -> bool:
        file = getattr(sys.modules.get(module or ""), "__file__", None) or ""
        is_installed = not _LIBRARY_FOLDERS.isdisjoint(Path(file).parts)
        is_library = is_installed or _package(module) in ("beamsmith", *sys.stdlib_module_names)
        return f"{module}.".startswith(f"{self._package}.") or not is_library

    def _parts(self, value: Any) -> list[Any] | None:
        """Return what a value is made of, or None for one that is taken whole."""
        match value:
            case Mapping():
                return [*value.items()]
            case list() | tuple():
                return [*value]
            case set() | frozenset():
                return sorted(value, key=repr)
            case CodeType():
                return [value.co_code, value.co_names, value.co_consts]
            case property():
                return [value.fget]
            case cached_property():
                return [value.func]
            case partial():
                return [value.func, value.args, value.keywords]
            case MethodType():
                return [value.__func__, value.__self__]
            case ModuleType():
                return [value.__name__]
            case type() if self._is_users(value.__module__):
                skipped = (*_BOOKKEEPING, "_abc_impl", "__annotations__", "__dict__", "__weakref__")
                return [value.__bases__, {name: item for name, item in vars(value).items() if name not in skipped}]
            case FunctionType() if self._is_users(value.__module__):
                cells = [cell.cell_contents for cell in value.__closure__ or ()]
                return [value.__code__, value.__defaults__, value.__kwdefaults__, cells, self._named_by(value)]
            case type() | FunctionType():
                return [value.__module__, value.__qualname__]
            # Looked up statically, since some objects answer to any name.
            case _ if inspect.getattr_static(value, "__wrapped__", None) is not None:
                return [value.__wrapped__]
            case _ if self._is_users(type(value).__module__) and hasattr(value, "__dict__"):
                return [type(value), vars(value)]
        return None

    def _named_by(self, function: FunctionType) -> list[object]:
        """Return the globals that a function names, and what it names in the user's other modules."""
        names, scopes, found = sorted(_names_in(function.__code__)), [function.__globals__], []
        for scope in scopes:
            for value in (scope[name] for name in names if name in scope):
                found.append(value)
                is_users_module = isinstance(value, ModuleType) and self._is_users(value.__name__)
                if is_users_module and all(vars(value) is not known for known in scopes):
                    scopes.append(vars(value))
        return found


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)))
