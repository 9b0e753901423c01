"""Named arrays from NumPy (.npy, .npz) and MATLAB (.mat, up to v7.3) files, and the meaning of their axes."""

import math
import warnings
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from beamsmith.core.errors import InputError, check_range

MATRIX_SUFFIXES = (".npy", ".npz", ".mat")
MAX_VALUES = 1 << 30
_CELLS = "{}"
_MAX_BYTES = 16 * MAX_VALUES


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """Return a file's arrays by name. Call inside `reading`.

    A MATLAB struct's fields are named `struct.field`. A cell array `name{}` has its cells along the first axis.
    """
    suffix = path.suffix.lower()
    if suffix == ".mat":
        return dict(_flatten(read_matlab(path)))
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
            check_range("the unpacked size in bytes", sum(member.file_size for member in members), 0, _MAX_BYTES)
            arrays = {}
            for member in members:
                name = member.filename.removesuffix(".npy")
                with archive.open(member) as stream:
                    arrays[name] = _read_npy(stream, member.file_size, f"`{name}`")
            return arrays
    with path.open("rb") as stream:
        if stream.peek().startswith(np.lib.format.MAGIC_PREFIX):
            return {"matrix": _read_npy(stream, path.stat().st_size, "the matrix")}
    raise InputError("is not a complete NumPy file (.npy or .npz), nor named as a MATLAB file (.mat)")


def read_matlab(path: Path) -> dict[str, Any]:
    """Return a MATLAB file's variables, with structs as dictionaries. Top-level matrices keep every axis."""
    from pymatreader import read_mat

    with warnings.catch_warnings(action="ignore"):  # about MATLAB objects, which are not used
        try:
            shapes = _shapes(path)
            check_range("the number of values", sum(map(math.prod, shapes.values())), 0, MAX_VALUES)
            content = {name: value for name, value in read_mat(path, list(shapes)).items() if name in shapes}
        except (InputError, PermissionError):
            raise
        except Exception as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"is cut short, damaged or not a MATLAB file ({cause})") from error
    for name, value in content.items():
        if _is_numeric(value) and np.size(value) == math.prod(shapes[name]) > 1:
            content[name] = np.reshape(value, shapes[name])
    return content


def _shapes(path: Path) -> dict[str, tuple[int, ...]]:
    """SciPy cannot list a file that holds an object, such as a string, so such a file is listed piece by piece."""
    import pymatreader
    from scipy.io import matlab

    with suppress(TypeError):
        return {name: shape for name, shape, _ in pymatreader.whosmat(path)}
    with path.open("rb") as stream:
        pieces = [piece for name, piece in matlab.varmats_from_mat(stream) if name != "None"]
    return {name: shape for piece in pieces for name, shape, _ in matlab.whosmat(piece) if name[:2] != "__"}


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray | int | float | complex) and np.asarray(value).dtype.kind in "biufc"


def _flatten(content: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    for name, value in content.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        elif _is_numeric(value) or isinstance(value, str):
            yield prefix + name, np.asarray(value)
        elif isinstance(value, list):
            try:
                yield prefix + name + _CELLS, np.array(value)
            except ValueError:  # its cells differ in size
                yield prefix + name + _CELLS, np.array("")


def _read_npy(stream: IO[bytes], stored_bytes: int, name: str) -> NDArray[Any]:
    formats = np.lib.format
    is_first_version = formats.read_magic(stream) == (1, 0)
    shape, _, dtype = (formats.read_array_header_1_0 if is_first_version else formats.read_array_header_2_0)(stream)
    check_range(f"the number of values in {name}", math.prod(shape), 0, MAX_VALUES)
    if dtype.hasobject:
        raise InputError(f"{name} holds pickled Python objects, which are never loaded; save plain arrays")
    if math.prod(shape) * dtype.itemsize > stored_bytes:
        raise InputError(f"{name} is cut short: its header promises shape {shape}")
    stream.seek(0)
    return np.asarray(formats.read_array(stream, allow_pickle=False))


def choose_array(
    arrays: Mapping[str, NDArray[Any]],
    variable: str | None,
    usual: Sequence[str],
    others: Sequence[str] = (),
    option: str = "`variable=`",
) -> str:
    """Return `variable`, else a `usual` name, else the name of the only matrix apart from `others`."""
    matrices = [name for name, values in arrays.items() if _is_numeric(values) and values.size > 1]
    candidates = [name for name in matrices if name not in others]
    plain = [name for name in candidates if not name.endswith(_CELLS)] or candidates
    wanted = [variable, variable + _CELLS] if variable else usual
    found = [name for name in matrices if name in wanted]
    if len(found) == 1 or (not variable and len(found := plain) == 1):
        return found[0]
    if not candidates:
        cells = [
            f"; the cell array `{name[:-2]}` needs numbers of one size in each cell"
            for name in arrays
            if name.endswith(_CELLS)
        ]
        raise InputError(
            "holds no numeric matrix"
            + "".join(cells[:1] or ["; MATLAB objects, such as tables, are not read"] * (not arrays))
        )
    listed = ", ".join(f"{name} {arrays[name].shape}" for name in candidates[:12])
    cause = f"has no matrix `{variable}`" if variable else "holds several matrices"
    raise InputError(f"{cause}; choose one with {option}: {listed}")


def arrange_axes(values: NDArray[Any], axes: str, order: Sequence[str], sizes: Mapping[str, int]) -> NDArray[Any]:
    """Return `values`, whose axes are named by `axes`, with exactly the axes `order`.

    Two names joined by `+` share one axis, the first changing slowest; `sizes` must know one of them.
    `-` names an axis of length 1. Axes of length 1 may also be left out altogether.

    >>> arrange_axes(np.zeros((6, 5)), "pol+element,user", ["user", "tap", "pol", "element"], {"pol": 2}).shape
    (5, 1, 2, 3)
    """
    groups = [group.split("+") for group in axes.lower().replace(" ", "").replace("-", "_").split(",")]
    names = [name for group in groups for name in group if name != "_"]
    if len(set(names)) < len(names) or not set(names) <= set(order):
        raise InputError(f"`axes={axes!r}` must name each axis once, from: {', '.join(order)}")
    shape = values.shape if len(groups) == values.ndim else values.squeeze().shape
    if len(groups) != len(shape):
        raise InputError(f"`axes=` names {len(groups)} axes, but the matrix has shape {values.shape}")
    lengths: dict[str, int] = {}
    for group, length in zip(groups, shape, strict=True):
        known = math.prod(sizes.get(name, 1) for name in group)
        free = [name for name in group if name not in sizes and name != "_"]
        if len(free) > 1 or length % known or (not free and length != known):
            raise InputError(f"axis `{'+'.join(group)}` has length {length}, where the options call for {known}")
        lengths |= {name: sizes.get(name, length // known) for name in group if name != "_"}
    added = [name for name in order if name not in lengths]
    expanded = values.reshape([*lengths.values(), *(1 for _ in added)])
    return expanded.transpose([[*lengths, *added].index(name) for name in order])


def real_values(arrays: Mapping[str, Any], name: str, least: type = float) -> NDArray[Any]:
    """Return the named array as floats of at `least` this precision. Refuse a missing, complex or non-numeric one."""
    if name not in arrays:
        raise InputError(f"`{name}` is missing")
    values = np.asarray(arrays[name])
    if values.dtype.kind not in "biuf":
        raise InputError(f"`{name}` must hold real numbers, not {values.dtype}")
    return values.astype(np.promote_types(values.dtype, least), copy=False)


def single_value(arrays: Mapping[str, Any], name: str) -> float:
    """Return the named number."""
    values = real_values(arrays, name)
    if values.size != 1 or not np.isfinite(values).all():
        raise InputError(f"`{name}` must be one finite number")
    return float(values.item())


def check_finite(values: NDArray[Any], name: str, axes: Sequence[str] = ()) -> None:
    """Refuse NaN and infinity, and say where the first one is."""
    finite = np.isfinite(values)
    if not finite.all():
        where = np.unravel_index(finite.argmin(), values.shape)
        parts = [f"{axis} {at}" for axis, at, size in zip(axes, where, values.shape, strict=False) if size > 1]
        place = ", ".join(parts) or f"index {list(map(int, where))}"
        raise InputError(f"{name}, {place}: {values[where]} is not a finite number")
