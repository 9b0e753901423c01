"""The one self-contained HTML page. Every string on it is shown as text, never read as markup."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from beamsmith.core.files import PathLike, write_text
from beamsmith.report.style import figure_bytes


@dataclass(frozen=True)
class PageTable:
    """Cells are shown with `str`, so format numbers first. A cell's second line is set small, for an interval.

    Row number `highlight` is set in bold.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""
    highlight: int | None = None


@dataclass(frozen=True)
class Picture:
    """A figure from `style.new_figure`. The caption also serves readers who cannot see it."""

    figure: Figure
    caption: str

    @property
    def data_uri(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(figure_bytes(self.figure, "svg")).decode()


@dataclass(frozen=True)
class Notice:
    """A paragraph that the reader must not miss."""

    text: str


@dataclass(frozen=True)
class Interactive:
    """A Bokeh plot as its JSON `item`, with the `scripts` that draw it. The page then holds those scripts too."""

    item: Mapping[str, Any]
    scripts: Sequence[str]
    caption: str


Block: TypeAlias = str | Notice | PageTable | Picture | Interactive


@dataclass(frozen=True)
class Section:
    """A heading, followed by paragraphs (plain strings), notices, tables and pictures."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    """`lead` comes straight after the title, and should give the result in plain words."""

    title: str
    lead: Sequence[Block]
    sections: Sequence[Section] = ()

    def html(self) -> str:
        templates = Environment(
            loader=PackageLoader("beamsmith.report", "."),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.policies["json.dumps_kwargs"] = {}  # Bokeh needs its keys unsorted
        blocks = [*self.lead, *(block for section in self.sections for block in section.blocks)]
        scripts = next((block.scripts for block in blocks if isinstance(block, Interactive)), ())
        return templates.get_template("page.html").render(
            page=self, scripts=scripts, kind=lambda block: type(block).__name__
        )


def write_page(page: Page, path: PathLike) -> None:
    """Write the page as one file that loads nothing else, atomically."""
    write_text(path, page.html())
