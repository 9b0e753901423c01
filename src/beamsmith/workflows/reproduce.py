"""`beamsmith reproduce`: run a study, and write its data, its figures and its page."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, fields
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from beamsmith.core.checkpoints import held
from beamsmith.core.errors import InputError
from beamsmith.core.files import PathLike
from beamsmith.core.guard import guarding_inputs
from beamsmith.core.intervals import Interval
from beamsmith.io.tables import write_csv
from beamsmith.network.snapshot.kpis import plus_minus
from beamsmith.report import page
from beamsmith.report.style import save_figure
from beamsmith.studies.findings import Findings, ResultTable
from beamsmith.studies.registry import STUDIES
from beamsmith.workflows.printing import aligned

PAGE = "index.html"
_SPELLINGS = {word.lower(): word for word in ("dB", "CPU", "CSI", "MARL", "MO", "RF")}


@dataclass(frozen=True)
class Reproduction:
    """A study's findings, and the `files` that hold them."""

    findings: Findings
    files: Sequence[Path]

    def to_json(self) -> dict[str, Any]:
        tables = {
            table.name: [{key: _finite(value) for key, value in row.items()} for row in table.flat_rows()]
            for table in self.findings.tables
            if table.shown
        }
        return {"title": self.findings.title, "notes": self.findings.notes, "tables": tables, "files": self.files}

    def text(self) -> str:
        parts = [self.findings.title, *self.findings.notes]
        for table in map(_formatted, _shown(self.findings)):
            parts.append(f"{table.caption}\n{aligned([table.header, *table.rows])}")
        return "\n\n".join([*parts, f"Wrote {self.files[-1]}, with {len(self.files) - 1} files beside it."])


@guarding_inputs()
def reproduce(study: str, folder: PathLike, *, quick: bool = False, **options: Any) -> Reproduction:
    """Run the study of this name with those of the command's `options` that apply to it. None means not given."""
    if study not in STUDIES:
        raise InputError(f"unknown study {study!r}; choose from {', '.join(STUDIES)}")
    module, _, name = STUDIES[study].function.partition(":")
    function = getattr(import_module(f"beamsmith.studies.{module}"), name)
    accepted = inspect.signature(function).parameters
    given = {key: value for key, value in options.items() if value is not None}
    if "place" in accepted and "place" not in given:
        from beamsmith.studies.place import Place

        given["place"] = Place(**{field.name: given.pop(field.name, None) for field in fields(Place)})
    for key in given:
        if key not in accepted:
            raise InputError(f"`{key}=` does not apply to the study {study}")
    if "folder" in accepted:
        given["folder"] = Path(folder)
    with held(folder):
        return write_findings(function(quick=quick, **given), folder)


def write_findings(findings: Findings, folder: PathLike) -> Reproduction:
    """Write every table as CSV, every plot as SVG and PDF, and the page."""
    files = []
    for table in (table for table in findings.tables if table.written):
        files.append(Path(folder) / f"{table.name}.csv")
        rows = table.flat_rows()
        write_csv(files[-1], list(rows[0]) if rows else [], (row.values() for row in rows))
    for plot in findings.plots:
        for suffix in ("svg", "pdf"):
            files.append(Path(folder) / f"{plot.name}.{suffix}")
            save_figure(plot.figure, files[-1])
    sections = [
        page.Section("Figures", [page.Picture(plot.figure, plot.caption) for plot in findings.plots]),
        page.Section("Tables", [_formatted(table) for table in _shown(findings)]),
        page.Section("Files", [", ".join(file.name for file in files)]),
    ]
    files.append(Path(folder) / PAGE)
    page.write_page(page.Page(findings.title, findings.notes, [each for each in sections if each.blocks]), files[-1])
    return Reproduction(findings, files)


def _shown(findings: Findings) -> list[ResultTable]:
    return [table for table in findings.tables if table.shown and table.rows]


def _finite(value: Any) -> Any:
    return None if isinstance(value, float | np.floating) and not np.isfinite(value) else value


def _formatted(table: ResultTable) -> page.PageTable:
    def cell(value: Any) -> str:
        if _finite(value) is None:
            return "–"
        if isinstance(value, Interval):
            return plus_minus(value)
        if isinstance(value, float | np.floating):
            return f"{value:,.0f}" if abs(float(value)) >= 100 else f"{value:.3g}"
        return f"{value:,}" if isinstance(value, int | np.integer) and not isinstance(value, bool) else str(value)

    header = [" ".join(_SPELLINGS.get(word, word) for word in key.split("_")) for key in table.rows[0]]
    return page.PageTable(header, [[cell(value) for value in row.values()] for row in table.rows], table.caption)
