"""The columns that name base stations and their sectors, in tables of sites and of traffic alike."""

import numpy as np

from beamsmith.core.arrays import Ints
from beamsmith.io.columns import Table

_ID = "(id|code|number|no|index)"
_STATION = "base_station|station|bs|bts|[eg]_nb|[eg]?_node_b|mast(?=.)"
_CELL = "(nr|lte|eutran|local)?_cell"
STATION = (
    "site",
    f"site_{_ID}",
    "(parent)?_site_name",
    f"parent_site_{_ID}?",
    f"({_STATION})_{_ID}?",
    f"({_STATION})_name",
)
SECTOR = ("sector", "sector_name", f"{_CELL}_name", f"sector_{_ID}", f"{_CELL}_{_ID}?", "nci|eci|n?cgi")
_LOCAL_LENGTH = 3  # such as 1, B or 255


def ids_of(table: Table, names: tuple[str, ...], optional: bool = False) -> list[str] | None:
    """Return each row's id from the first such column with no gap, spelt as it first appears in any letter case."""
    columns = [column for name in names for column in table.matching(name)]
    columns = [column for column in columns if column in table.account.named_by_option] or columns
    for column in columns:
        if not table.is_empty(column).any():
            return table.texts(column, fold_case=True)
    if columns and not optional:
        table.refuse(table.is_empty(columns[0]), columns[0], "does not name a site")
    return None


def full_sector_ids(stations: list[str], sectors: list[str]) -> list[str]:
    """Write an id that is local to its station as STATION/ID."""
    pairs = set(zip(stations, sectors, strict=True))
    if len(pairs) == len(set(sectors)) and any(len(sector) > _LOCAL_LENGTH for _, sector in pairs):
        return sectors
    return [f"{station}/{sector}" for station, sector in zip(stations, sectors, strict=True)]


def numbered(ids: list[str]) -> tuple[Ints, tuple[str, ...]]:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in ids]), tuple(numbers)
