"""What a study returns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from matplotlib.figure import Figure

from beamsmith.core.intervals import Interval


@dataclass(frozen=True)
class ResultTable:
    """Written as NAME.csv. Every row has the same keys, and holds text, numbers, `Interval`s or None.

    A table that is `shown` also appears on the page and in the command's output, so keep it short. One whose numbers
    are already set as text is not `written`.
    """

    name: str
    caption: str
    rows: Sequence[Mapping[str, Any]]
    shown: bool = True
    written: bool = True

    def flat_rows(self) -> list[dict[str, Any]]:
        """Return the rows with each interval as three numbers: KEY, KEY_low and KEY_high.

        >>> ResultTable("", "", [{"gain": Interval(-2, (-3, -1))}, {"gain": None}]).flat_rows()
        [{'gain': -2, 'gain_low': -3, 'gain_high': -1}, {'gain': None, 'gain_low': None, 'gain_high': None}]
        """
        estimated = {key for row in self.rows for key, value in row.items() if isinstance(value, Interval)}

        def cells(key: str, value: Any) -> Iterable[tuple[str, Any]]:
            if key not in estimated:
                return [(key, value)]
            numbers = (value.mean, *(value.ci95 or (None, None))) if value else (None, None, None)
            return zip((key, f"{key}_low", f"{key}_high"), numbers, strict=True)

        return [dict(cell for item in row.items() for cell in cells(*item)) for row in self.rows]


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
