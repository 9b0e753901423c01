"""Figures of a codebook's beams and losses."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from beamsmith.antenna.directions import resolvable_beams
from beamsmith.antenna.geometry import unit_vectors
from beamsmith.antenna.hardware import Hardware
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.coverage import CoverageFloor, gains_toward
from beamsmith.core.arrays import Floats, Ints, to_db
from beamsmith.report.style import COLOURS, FAINT, INK, MUTED, new_figure

_LOWEST_DB = -10.0
_CURVE_POINTS = 400


def beam_colours(beams: int) -> list[str]:
    """One colour per beam, the same in every figure. Beyond 16 beams they repeat."""
    return [COLOURS[beam % len(COLOURS)] for beam in range(beams)]


def beam_gains(codebook: Codebook, hardware: Hardware, directions: Floats) -> Floats:
    """Return the gain over one element (..., beams) that this hardware gives toward directions (..., 3)."""
    gains = gains_toward(codebook.array, directions.reshape(-1, 3), hardware.driven(codebook.weights), hardware)
    return gains.reshape(*directions.shape[:-1], -1)


def pattern_figure(codebook: Codebook, floor: CoverageFloor, unvisited_deg: Sequence[tuple[float, float]]) -> Figure:
    """Draw an azimuth cut for a single row of elements, and a picture of each beam for anything taller."""
    reach_deg = 90 if max(map(abs, floor.sector.azimuth_deg)) <= 90 else 180
    if resolvable_beams(codebook.array)[1] > 1:
        return _pattern_images(codebook, floor, reach_deg)
    azimuths = np.linspace(-reach_deg, reach_deg, 1441)
    gain_db = to_db(beam_gains(codebook, floor.hardware, unit_vectors(np.pi / 2, np.radians(azimuths))) + 1e-9)
    best, top_db = gain_db.argmax(axis=1), gain_db.max(axis=1)
    colours = beam_colours(len(codebook))
    with new_figure(size_in=(7.2, 3.6)) as (figure, (axes,)):
        for beam in np.unique(best):
            axes.fill_between(azimuths, _LOWEST_DB, top_db, where=best == beam, color=colours[beam], alpha=0.2, lw=0)
            axes.plot(azimuths, np.where(best == beam, top_db, np.nan), color=colours[beam], lw=1.5)
        for beam in range(len(codebook) if len(codebook) <= len(COLOURS) else 0):
            axes.plot(azimuths, gain_db[:, beam], color=colours[beam], lw=0.6, alpha=0.45)
            peak = gain_db[:, beam].argmax()
            axes.text(azimuths[peak], gain_db[peak, beam] + 0.5, str(beam), color=colours[beam], ha="center")
        axes.plot(floor.sector.azimuth_deg, [floor.gain_db] * 2, "--|", color=INK, lw=1, ms=9, label="Coverage floor")
        for index, span in enumerate(unvisited_deg):
            axes.axvspan(*span, color=FAINT, alpha=0.7, lw=0, zorder=0, label=None if index else "No user seen")
        axes.set(xlim=(-reach_deg, reach_deg), ylim=(_LOWEST_DB, max(top_db.max(), floor.gain_db) + 3))
        axes.set(xlabel="Azimuth from the array's normal (°)", ylabel="Gain over one element (dB)")
        axes.set_xticks(np.linspace(-reach_deg, reach_deg, 7))
        figure.legend(loc="outside upper right", ncols=2)
    return figure


def _pattern_images(codebook: Codebook, floor: CoverageFloor, reach_deg: int) -> Figure:
    azimuths, elevations = np.linspace(-reach_deg, reach_deg, 181), np.linspace(-90, 90, 121)
    shown = len(codebook) if len(codebook) <= len(COLOURS) else 0
    rows = unit_vectors(np.radians(90 - elevations[:, None]), np.radians(azimuths))
    gains = (
        beam_gains(codebook, floor.hardware, part) for part in np.array_split(rows, min(-(-len(codebook) // 256), 121))
    )
    images_db = to_db(np.concatenate([np.dstack([part[..., :shown], part.max(axis=-1)]) for part in gains]) + 1e-9)
    columns = int(np.ceil(np.sqrt(shown + 1)))
    lines = -(-(shown + 1) // columns)
    (left, right), (bottom, top) = floor.sector.azimuth_deg, floor.sector.elevation_deg
    with new_figure(lines, columns, (7.2, 0.7 + 5.2 * lines / columns), sharex=True, sharey=True) as (figure, panels):
        for beam, axes in enumerate(panels[: shown + 1]):
            image = axes.imshow(
                images_db[..., beam],
                "magma",
                origin="lower",
                extent=(-reach_deg, reach_deg, -90, 90),
                aspect="auto",
                vmin=_LOWEST_DB / 2,
                vmax=max(images_db.max(), 1),
            )
            axes.add_patch(Rectangle((left, bottom), right - left, top - bottom, fill=False, ec="white", lw=0.6))
            colour = COLOURS[beam] if beam < shown else INK
            axes.set_title(f"Beam {beam}" if beam < shown else "Best beam", color=colour)
            axes.set(xticks=np.array([-2, 0, 2]) * reach_deg / 3, yticks=[-60, 0, 60])
            axes.grid(False)
        for axes in panels[shown + 1 :]:
            axes.set_axis_off()
        figure.colorbar(image, ax=panels, shrink=0.7, aspect=30, label="Gain over one element (dB)")
        figure.supxlabel("Azimuth from the array's normal (°)", fontsize=10)
        figure.supylabel("Elevation (°)", fontsize=10)
    return figure


def _draw_distribution(axes: Axes, values: Floats, **style: Any) -> None:
    shares = np.linspace(0, 1, _CURVE_POINTS)
    axes.plot(np.quantile(values, shares), 100 * shares, **style)


def line_colours(labels: Sequence[str]) -> dict[str, str]:
    """Give each label a colour, so that it keeps it from one figure to the next."""
    return dict(zip(labels, beam_colours(len(labels)), strict=True))


def loss_figure(losses_db: Mapping[str, Floats], axis_label: str = "Loss to a perfect beam (dB)") -> Figure:
    """Draw each codebook's distribution of loss. The first is the one being judged."""
    with new_figure(size_in=(7.2, 3.8)) as (figure, (axes,)):
        for index, (label, colour) in enumerate(line_colours(list(losses_db)).items()):
            width, layer = (1.3, 2) if index else (2.8, 3)
            _draw_distribution(axes, losses_db[label], label=label, color=colour, lw=width, zorder=layer)
        axes.axhline(95, color=MUTED, lw=0.8, ls=":")
        lowest = min(0, *(loss.min() for loss in losses_db.values()))
        highest = max(1, *(np.percentile(loss, 98) for loss in losses_db.values()))
        axes.set(xlim=(lowest, highest), ylim=(0, 100), xlabel=axis_label, ylabel="Users who lose less (%)")
        axes.legend(loc="lower right", frameon=True, edgecolor="none")
    return figure


def gain_figure(gain_db: Floats, against: str, marked_db: float) -> Figure:
    """Draw a histogram of each user's gain over another codebook."""
    low, high = np.percentile(gain_db, [0.5, 99.5])
    step_db = 0.5 if high - low < 40 else 1.0
    edges = step_db * np.arange(np.floor(min(low, -2 * marked_db) / step_db), max(high, 2 * marked_db) / step_db + 1)
    shares = 100 * np.histogram(gain_db.clip(edges[0], edges[-1]), edges)[0] / len(gain_db)
    colours = np.select([edges[1:] <= -marked_db, edges[:-1] >= marked_db], [COLOURS[1], COLOURS[0]], "#98a2b3")
    with new_figure(size_in=(7.2, 2.7)) as (figure, (axes,)):
        axes.bar(edges[:-1], shares, 0.9 * step_db, align="edge", color=colours)
        axes.axvline(0, color=INK, lw=0.8)
        axes.set(xlabel=f"Gain over {against} (dB)", ylabel="Users (%)")
    return figure


def beams_figure(
    curves: Mapping[str, Mapping[int, float]], points: Mapping[str, tuple[int, float]], colours: Mapping[str, str]
) -> Figure:
    """Draw mean loss against the number of beams: a curve per baseline, and a point per single codebook."""
    counts: Ints = np.unique([count for curve in curves.values() for count in curve])
    with new_figure(size_in=(7.2, 3.6)) as (figure, (axes,)):
        for label, point in points.items():
            axes.plot(*point, "D", ms=8, mec="white", color=colours[label], label=label, zorder=3)
        for label, curve in curves.items():
            axes.plot(list(curve), list(curve.values()), "o-", color=colours[label], label=label)
        axes.set_xscale("log", base=2)
        axes.set_xticks(counts, list(map(str, counts)))
        axes.minorticks_off()
        axes.set(xlabel="Beams", ylabel="Mean loss (dB)")
        axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))
        axes.legend()
    return figure
