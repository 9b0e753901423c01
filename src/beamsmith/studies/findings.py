"""What a study returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from matplotlib.figure import Figure


@dataclass(frozen=True)
class ResultTable:
    """Written as NAME.csv. Every row has the same keys, and holds text, numbers, or None for no value.

    A table that is `shown` also appears on the page and in the command's output, so keep it short.
    """

    name: str
    caption: str
    rows: Sequence[Mapping[str, Any]]
    shown: bool = True


@dataclass(frozen=True)
class Plot:
    """Written as NAME.svg and NAME.pdf, and shown on the page."""

    name: str
    caption: str
    figure: Figure


@dataclass(frozen=True)
class Findings:
    """`notes` are paragraphs of plain text: what was run, and what it shows."""

    title: str
    notes: Sequence[str]
    tables: Sequence[ResultTable] = field(default_factory=tuple)
    plots: Sequence[Plot] = field(default_factory=tuple)
