"""The sectors that a user's names, schedule or drive test stand for."""

import json
import logging
from collections.abc import Mapping, Sequence
from os import PathLike as OsPath
from pathlib import Path

import numpy as np

from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike, reading
from beamsmith.io.columns import some
from beamsmith.io.dates import times_s
from beamsmith.io.tables import open_table
from beamsmith.network.scenario.layout import Layout
from beamsmith.radio.logs import LogOptions, read_cells
from beamsmith.radio.reports import Reports

_log = logging.getLogger("beamsmith")


def sectors_named(layout: Layout, names: Sequence[str]) -> list[int]:
    """Return the numbers of these sectors, and of all the sectors of these sites."""
    return [sector for name in ([names] if isinstance(names, str) else names) for sector in layout.sectors_named(name)]


def driven_sectors(
    layout: Layout,
    drive_test: PathLike | Mapping[str, Reports],
    cell_names: PathLike | Mapping[str, str] | None,
    options: LogOptions | None,
) -> dict[int, Reports]:
    """Return the log's reports by sector. Cells of other networks, or beyond this scenario, are left out."""
    cells = drive_test if isinstance(drive_test, Mapping) else read_cells(drive_test, None, options)
    renamed = cell_names if cell_names is None or isinstance(cell_names, Mapping) else _read_cell_names(cell_names)
    number_of = {name.casefold(): sector for sector, name in enumerate(layout.names)}
    for cell, name in (renamed or {}).items():
        if len(sectors := layout.sectors_named(name)) > 1:
            raise InputError(f"cell {cell[:40]!r} must be one sector, and {name[:40]!r} is a whole site")
        number_of[cell.casefold()] = sectors[0]
    known = {number_of[cell.casefold()]: reports for cell, reports in cells.items() if cell.casefold() in number_of}
    unknown = [cell for cell in cells if cell.casefold() not in number_of]
    if not known:
        raise InputError(
            f"the log's cells ({some(unknown, 5) or 'it names none'}) are not the scenario's sectors "
            f"({some(layout.names, 5)}); give a table with columns cell and sector as `cell_names=`"
        )
    if len(known) + len(unknown) < len(cells):
        raise InputError("two of the log's cells stand for the same sector")
    if unknown:
        _log.warning("%d of the log's cells are no sector of the scenario: %s", len(unknown), some(unknown))
    return known


def _read_cell_names(path: PathLike) -> dict[str, str]:
    names = ("cell", "(cell|pci)(id)?"), ("sector", "sector(id|name)?")
    with open_table(path, "a table of cells and sectors", (*names[0], *names[1])) as table:
        columns = [table.require(*spellings) for spellings in names]
        cells, sectors = map(table.texts, columns)
        first = {cell: row for row, cell in reversed(list(enumerate(cells)))}
        table.refuse(np.array([first[cell] != row for row, cell in enumerate(cells)]), columns[0], "is listed twice")
    return dict(zip(cells, sectors, strict=True))


def scheduled_sleepers(layout: Layout, folder: object, hour: float) -> list[int]:
    """Return the sectors that sleep at this hour in a folder from `energy`, under the policy whose beams it holds."""
    check_range("the hour", hour, 0, 24)
    if not isinstance(folder, str | OsPath) or not Path(folder, "schedule.csv").is_file():
        raise InputError("`hour=` needs a schedule, so give the folder that `energy` wrote as `beams=`")
    with reading(Path(folder, "results.json"), "the results of `energy`") as file:
        featured = json.loads(file.read_bytes())["featured"]
    if len(Path(folder, "schedule.csv").read_bytes().splitlines()) == 1:  # no sector ever sleeps
        return []
    with open_table(Path(folder, "schedule.csv"), "a schedule", ("policy", "sector", "time", "state")) as table:
        policy, sector, state = (np.array(table.texts(name)) for name in ("policy", "sector", "state"))
        start_s = times_s(table, table.require("time"))
        now_s = start_s[start_s <= max(hour % 24 * 3600, start_s.min())].max()
        table.describe(f"the sectors that sleep under {featured}")
        return sectors_named(layout, sector[(policy == featured) & (start_s == now_s) & (state == "asleep")].tolist())
