"""The positions in a table, given in metres or in degrees."""

import re
from dataclasses import replace

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.io.columns import ANY, NO_VALUE, Cells, Table, name_key
from beamsmith.io.numbers import parse_number
from beamsmith.io.projection import to_metres

_METRES_PER_UNIT = {"ft": 0.3048, "feet": 0.3048, "km": 1e3, "cm": 1e-2, "mm": 1e-3}
LENGTH_UNIT = f"(m|metres|meters|{'|'.join(_METRES_PER_UNIT)})?"
X, Y = (
    (f"{axis}_m", f"(pos|position|utm)?_({axis}|{word}(ing)?)_{LENGTH_UNIT}")
    for axis, word in (("x", "east"), ("y", "north"))
)
LATITUDE, LONGITUDE = (
    (name, f"(gps|gnss|site|cell|antenna|ue|wgs84)?_({name}|{short})_(wgs84)?_(deg|degrees|dd|decimal)?")
    for name, short in (("latitude", "lat"), ("longitude", "lon|long|lng"))
)
PLACE = (*LATITUDE, *LONGITUDE, *X, *Y)
_SEXAGESIMAL = re.compile(r"([NSEW-]?) ?([\d.,]+)[°º]? ?(?:([\d.,]+)['′] ?(?:([\d.,]+)(?:\"|″|'')?)?)? ?([NSEW]?)")
_DEGREES_SPAN = 0.2  # positions that spread less than this are more likely degrees (20 km) than metres


def lengths_m(table: Table, column: int, missing: tuple[str, ...] = (), within_m: tuple[float, float] = ANY) -> Floats:
    """Return a column of lengths, in the unit that ends its name or else in metres."""
    key = name_key(table.names[column])
    scale = next((metres for unit, metres in _METRES_PER_UNIT.items() if key.endswith(unit)), 1.0)
    return scale * table.numbers(column, missing, (within_m[0] / scale, within_m[1] / scale))


def ground_m(
    table: Table, origin_deg: tuple[float, float] | None = None, optional: bool = False
) -> tuple[Floats, tuple[float, float] | None]:
    """Return each row's (east, north), and the origin if they were degrees: `origin_deg`, or else the first place.

    A table that has both is read in degrees if there is an origin. `optional` positions are NaN where unknown.
    """
    missing = NO_VALUE if optional else ()
    has_metres, has_degrees = (
        (all if optional else any)(table.find(*names) is not None for names in pair)
        for pair in ((X, Y), (LATITUDE, LONGITUDE))
    )
    if has_degrees and (origin_deg is not None or not has_metres):
        longitude, latitude = _degrees(table, LONGITUDE, missing, 360), _degrees(table, LATITUDE, missing, 90)
        if optional:
            latitude[~(np.hypot(latitude, longitude) > 0)] = np.nan  # receivers write (0, 0) until they have a fix
        first = np.isfinite(latitude).argmax()
        origin_deg = origin_deg or (float(np.nan_to_num(latitude[first])), float(np.nan_to_num(longitude[first])))
        # A long table repeats each place for every beam.
        moves = np.append(True, (np.diff(longitude) != 0) | (np.diff(latitude) != 0))
        return to_metres(np.column_stack([longitude[moves], latitude[moves]]), origin_deg)[
            moves.cumsum() - 1
        ], origin_deg
    if optional and not has_metres:
        return np.broadcast_to(np.nan, (len(table), 2)), None
    east, north = table.require(*X), table.require(*Y)
    points = np.column_stack([lengths_m(table, column, missing, (-1e8, 1e8)) for column in (east, north)])
    if east not in table.account.named_by_option and _look_like_degrees(points, origin_deg):
        x, y = name_key(table.names[east]), name_key(table.names[north])
        advice = f"give `columns='longitude={x}'` and `columns='latitude={y}'`, or `columns='x_m={x}'` if it is metres"
        table.refuse(np.isfinite(points[:, 0]), east, f"looks like degrees, and not like metres; {advice}")
    return points, None


def _look_like_degrees(points: Floats, origin_deg: tuple[float, float] | None) -> bool:
    points = points[np.isfinite(points).all(axis=1) & points.any(axis=1)]
    if not len(points) or np.abs(points).max() > 180 or np.allclose(points, points.round(2), 0, 1e-9):
        return False
    if origin_deg is not None:
        return bool(np.abs(np.sort(points[0]) - np.sort(origin_deg)).max() < _DEGREES_SPAN)
    return bool(0 < np.ptp(points, axis=0).max() < _DEGREES_SPAN and np.abs(points).max() > 1)


def _degrees(table: Table, names: tuple[str, ...], missing: tuple[str, ...], limit: float) -> Floats:
    """Read decimal degrees, or such as 51°30'12"N and 0.0184 W."""

    def decimal(text: str) -> str:
        if not np.isnan(parse_number(text)) or not (parts := _SEXAGESIMAL.fullmatch(text[:80].upper())):
            return text
        size = sum(parse_number(part or "0") / 60**at for at, part in enumerate(parts.groups()[1:4]))
        return f"{-size if set('SW-') & {parts[1], parts[5]} else size:.9f}"

    def source(column: int) -> Cells:
        texts, codes = table.peek(column)
        return list(map(decimal, texts)), codes

    return replace(table, source=source).numbers(table.require(*names), missing, (-limit, limit))
