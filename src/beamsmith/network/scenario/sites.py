"""A planner's table of sites."""

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike
from beamsmith.io.columns import NO_VALUE, Table
from beamsmith.io.places import LATITUDE, LENGTH_UNIT, PLACE, ground_m, lengths_m
from beamsmith.io.tables import open_table
from beamsmith.network.scenario.ids import SECTOR, STATION, full_sector_ids, ids_of
from beamsmith.network.scenario.settings import MAX_SECTORS, Site

_FURTHEST_M = 200_000.0
_ONE_MAST_M = 15.0  # a station's antennas may be surveyed one by one, at the corners of a roof
_HEIGHTS_M, _TILTS_DEG = (5, 150), (-30, 60)
_ANTENNA, _DEGREES = "(ant|antenna|sector|cell)?", "(angle)?_(deg|degrees)?"
_HEIGHT = (
    "height_m",
    f"((ant|antenna)_(height|ht)|rad_cent(er|re)|hba)_(agl)?_{LENGTH_UNIT}",
    f"height_(agl|above_ground)?_{LENGTH_UNIT}|agl_{LENGTH_UNIT}",
    f"(mast|tower)_height_(agl)?_{LENGTH_UNIT}",
)
_BEARING = (
    "bearing_deg",
    *(f"{_ANTENNA}_({name})_{_DEGREES}" for name in ("bearing|azimuth|heading", "azi?|direction")),
)
_TOTAL_TILT, _TILT, _MECHANICAL, _ELECTRICAL = (
    f"{_ANTENNA}_(({kind})_(down)?_tilt{short})_{_DEGREES}"
    for kind, short in (("total", ""), ("", ""), ("mechanical|mech|m", "|mdt"), ("electrical|elec|el|e", "|edt|ret"))
)
_SHARE = ("traffic_share", "(traffic(share)?|share(oftraffic)?)(percent)?")
_OWN_NAME = (*SECTOR, "name")
_NAMES = (*PLACE, *STATION, *_OWN_NAME, *_HEIGHT, *_BEARING, _TOTAL_TILT, _TILT, _MECHANICAL, _ELECTRICAL, *_SHARE)


def read_sites(
    path: PathLike, origin_deg: tuple[float, float] | None = None
) -> tuple[tuple[Site, ...], tuple[float, float] | None]:
    """Read one row per array, or one per base station where there is no bearing.

    Positions are x_m and y_m, or latitude and longitude. Rows with the same `site`, or else the same position, are one
    base station. An empty height or tilt takes the layout's.
    Return the sites, and for a table in degrees the origin of their metres: `origin_deg`, or else the first site.
    """
    with open_table(path, "a table of sites", ("site", "x_m", "y_m", *_NAMES)) as table:
        check_range("the number of rows", len(table), 1, MAX_SECTORS)
        ground, origin_deg = ground_m(table, origin_deg)
        if origin_deg is not None:
            astray = np.hypot(*(ground - np.median(ground, axis=0)).T) > _FURTHEST_M
            table.refuse(
                astray, table.require(*LATITUDE), f"puts a site over {_FURTHEST_M / 1000:g} km from the others"
            )
        elif 0 < np.hypot(*np.ptp(ground, axis=0)) < 1:
            raise InputError("all its sites are within 1 m; give x and y in metres, or `latitude` and `longitude`")
        values = {"x_m": ground[:, 0], "y_m": ground[:, 1]} | _optional_columns(table)
        stations, sectors = _ids(table, ground)
        sites = tuple(
            Site(cell=station, sector=sector, **{name: v[row] for name, v in values.items() if not np.isnan(v[row])})
            for row, (station, sector) in enumerate(zip(stations, sectors, strict=True))
        )
        seen: dict[object, int] = {}
        for row, site in zip(table.row_numbers, sites, strict=True):
            if (first := seen.setdefault((site.x_m, site.y_m, site.height_m, site.bearing_deg), row)) != row:
                raise InputError(
                    f"rows {first} and {row} have the same position, height and bearing; keep one carrier's rows"
                )
        absent = [name for name in ("height_m", "bearing_deg", "tilt_deg") if name not in values]
        table.describe(
            f"{len(set(stations)):,} base stations in {len(sites):,} rows, in {'degrees' if origin_deg else 'metres'}"
            + (f", with no {' or '.join(absent)}" if absent else "")
        )
    return sites, origin_deg


def _optional_columns(table: Table) -> dict[str, Floats]:
    values = {}
    if (column := table.find(*_HEIGHT)) is not None:
        values["height_m"] = lengths_m(table, column, NO_VALUE, _HEIGHTS_M)
    if (column := table.find(*_BEARING)) is not None:
        values["bearing_deg"] = table.numbers(column, NO_VALUE, (-360, 360))
    if (column := table.find(*_SHARE)) is not None:
        values["traffic_share"] = table.shares(column)  # no default suits a gap, since the weights have any scale
    total, plain, mechanical, electrical = map(table.find, (_TOTAL_TILT, _TILT, _MECHANICAL, _ELECTRICAL))
    if total is None and plain is not None and (plain in table.account.named_by_option or mechanical is not None):
        total = plain
    # Beside an electrical tilt alone, a plain one is the mechanical part.
    parts = [total] if total is not None else [plain if mechanical is None else mechanical, electrical]
    if columns := [column for column in parts if column is not None]:
        tilts = np.array([table.numbers(column, NO_VALUE, _TILTS_DEG) for column in columns])
        values["tilt_deg"] = np.where(np.isnan(tilts).all(axis=0), np.nan, np.nansum(tilts, axis=0))
        table.refuse(values["tilt_deg"] > _TILTS_DEG[1], columns[-1], f"makes a total tilt of over {_TILTS_DEG[1]}°")
    return values


def _ids(table: Table, ground: Floats) -> tuple[list[str], list[str] | list[None]]:
    """Return each row's base station, and its own id if a column tells the rows of a station apart."""
    stations, sectors = ids_of(table, STATION), ids_of(table, _OWN_NAME, optional=True)
    if stations is None:
        nearby = np.hypot(*(ground[:, None] - ground).T) <= _ONE_MAST_M
        places = [f"{x:.1f}, {y:.1f}" for x, y in ground[nearby.argmax(axis=1)]]
        # With no other id, a `cell` names the station if it repeats at one place, or each row has a place of its own.
        pairs = len(set(zip(places, sectors or places, strict=True)))
        if sectors and (pairs < len(places) or len(set(places)) == len(places)):
            return sectors, [None] * len(table)
        if not sectors or len(set(sectors)) == len(table):
            return places, sectors or [None] * len(table)
        stations = places
    full = full_sector_ids(stations, sectors) if sectors else []
    return stations, full if len(set(full)) == len(table) else [None] * len(table)
