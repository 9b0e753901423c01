"""The one Matplotlib style, and saving figures. Nothing here touches pyplot or Matplotlib's global settings."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogFormatterMathtext, NullFormatter

from beamsmith.core.errors import InputError
from beamsmith.core.files import PathLike, writing

INK, MUTED, FAINT = "#1c2430", "#667085", "#e4e7ec"
# The first seven are Okabe and Ito's, which readers with colour blindness can tell apart.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#3a3a3a", "#7b4fc9"),
    *("#8c564b", "#9bb81e", "#c2185b", "#00838f", "#f4877c", "#283593", "#7cc9a0", "#b39ddb"),
)
# Without dates, the same figure always gives the same bytes.
_METADATA: dict[str, dict[str, None]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}
_STYLE: dict[str, Any] = {
    "text.parse_math": False,  # users' text stays text, dollar signs included
    "font.size": 10,
    "text.color": INK,
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "lines.linewidth": 1.7,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "savefig.dpi": 180,
    "svg.hashsalt": "beamsmith",
    "pdf.fonttype": 42,
}


@contextmanager
def new_figure(
    rows: int = 1, columns: int = 1, size_in: tuple[float, float] = (7.2, 4.0), **options: Any
) -> Iterator[tuple[Figure, list[Axes]]]:
    """Yield a figure and its axes, row by row. Draw inside the block. `options` go to `Figure.subplots`.

    Labels are never read as TeX, so write symbols in Unicode.

    >>> with new_figure() as (figure, (axes,)):
    ...     _ = axes.plot([1, 2], [3, 4])
    """
    with matplotlib.style.context(["default", _STYLE]):
        figure = Figure(size_in, layout="constrained")
        yield figure, list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def figure_format(path: PathLike) -> str:
    """Return "svg", "pdf" or "png" from the file's name, or refuse it."""
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in _METADATA:
        raise InputError(f"{path}: a figure's name must end in .svg, .pdf or .png")
    return suffix


def figure_bytes(figure: Figure, image_format: str) -> bytes:
    """Return the figure as "svg", "pdf" or "png"."""
    stream = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        _label_log_axes_plainly(figure)
        figure.savefig(stream, format=image_format, metadata=_METADATA[image_format])
    return stream.getvalue()


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write SVG, PDF or PNG, as the name says, atomically."""
    content = figure_bytes(figure, figure_format(path))
    with writing(path) as temporary:
        temporary.write_bytes(content)


def _label_log_axes_plainly(figure: Figure) -> None:
    """Matplotlib writes powers of ten in TeX, which this style does not read."""
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        plain = FuncFormatter(lambda value, _: f"{value:g}".replace("e-0", "e-").replace("e+0", "e"))
        if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
            axis.set_major_formatter(plain)
        if isinstance(axis.get_minor_formatter(), LogFormatterMathtext):
            low, high = sorted(axis.get_view_interval())
            axis.set_minor_formatter(plain if high < 10 * low else NullFormatter())
