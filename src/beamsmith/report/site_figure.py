"""Users on the map, coloured by the beam that serves them or by their gain."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from beamsmith.antenna.directions import resolvable_beams
from beamsmith.antenna.geometry import Orientation, unit_vectors
from beamsmith.antenna.hardware import AS_DRAWN, Hardware
from beamsmith.channel.channel_set import ChannelSet, SiteMap
from beamsmith.channel.covariance import Covariances, covariances_of
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.evaluate.verdict import percent
from beamsmith.codebook.judging import thinned
from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.compiled import chunks
from beamsmith.report.beam_figures import beam_colours, beam_gains
from beamsmith.report.style import COLOURS, INK, MUTED, new_figure

MAX_DRAWN_USERS = 20_000
NO_SIGNAL = -1
_GROUND, _ROOF, _WALL, _SHADOW, _SILENT = "#f7f6f2", "#e2e0da", "#b9b6ad", "#cfccc4", "#a9adb5"
_WIDTH_IN = 7.2


@dataclass(frozen=True, eq=False)
class ServedUsers:
    """Where users are (users, 2 or 3), and each one's best beam, or `NO_SIGNAL`."""

    positions_m: Floats
    beam: Ints
    site_map: SiteMap | None = None
    orientation: Orientation | None = None

    @classmethod
    def of(cls, users: Covariances, codebook: Codebook, positions_m: Floats | None) -> Self | None:
        """Serve users who are seen from the codebook's ports. Without positions there is no map."""
        if positions_m is None:
            return None
        driven = codebook.hardware.driven(codebook.weights)
        best = [users.subset(part).power(driven).argmax(axis=1) for part in chunks(users.users, 1024)]
        return cls(positions_m, np.where(users.bound > 0, np.concatenate(best), NO_SIGNAL))

    @classmethod
    def on_site(cls, site: ChannelSet, codebook: Codebook) -> Self | None:
        """Serve as many of a site's users as a map can show."""
        if site.positions_m is None:
            return None
        drawn = site.subset(np.random.default_rng(0).permutation(site.users)[:MAX_DRAWN_USERS])
        served = cls.of(covariances_of(thinned(drawn)), codebook, drawn.positions_m)
        return served and replace(served, site_map=site.site_map, orientation=site.orientation)


def site_figure(codebook: Codebook, users: ServedUsers, hardware: Hardware = AS_DRAWN) -> Figure:
    """Draw the users, north up. With a site map, add the buildings, and the mast with its beams' lobes."""
    ground, site_map = users.positions_m[:, :2], users.site_map
    low, high = _view(ground if site_map is None else np.vstack([ground, site_map.mast_m[:2]]))
    colours = np.array([*beam_colours(len(codebook)), _SILENT])
    with _map(low, high, legend_in=0.22 * -(-min(len(codebook), len(COLOURS)) // 4) + 0.25) as (figure, axes):
        drawn = np.arange(0, len(ground), -(-len(ground) // MAX_DRAWN_USERS))
        area = np.clip(28_000 / len(drawn), 3, 18) * np.where(users.beam[drawn] == NO_SIGNAL, 0.4, 1)
        east, north = ground[drawn].T
        axes.scatter(east, north, s=area, c=colours[users.beam[drawn]], lw=0, alpha=0.9, zorder=3, rasterized=True)
        if site_map is not None:
            _draw_buildings(axes, site_map, low, high)
            if users.orientation is not None and len(codebook) <= 4 * len(COLOURS):
                _draw_lobes(axes, codebook, hardware, users.orientation, site_map.mast_m, 0.2 * max(high - low))
            axes.plot(*site_map.mast_m[:2], "^", ms=11, color=INK, mec="white", mew=1.3, zorder=6)
            _label(axes, 0.99, 0.012, site_map.credit, ha="right", size=7.5, color=MUTED)
        figure.legend(handles=_legend(users.beam, len(codebook)), loc="outside lower center", ncols=4, handletextpad=0)
    return figure


def change_figure(positions_m: Floats, gain_db: Floats, marked_db: float) -> Figure:
    """Draw the users coloured by their gain, north up. Those who lose are on top, and larger beyond `marked_db`."""
    drawn = np.arange(0, len(gain_db), -(-len(gain_db) // MAX_DRAWN_USERS))
    drawn = drawn[np.argsort(-gain_db[drawn])]
    area = np.clip(28_000 / len(drawn), 3, 18) * np.where(gain_db[drawn] < -marked_db, 2, 1)
    with _map(*_view(positions_m[:, :2]), legend_in=0.7) as (figure, axes):
        colours: dict[str, Any] = {"c": gain_db[drawn], "cmap": "RdBu", "vmin": -2 * marked_db, "vmax": 2 * marked_db}
        east, north = positions_m[drawn, :2].T
        dots = axes.scatter(east, north, s=area, ec=_WALL, lw=0.2, rasterized=True, **colours)
        figure.colorbar(
            dots, location="bottom", shrink=0.5, aspect=30, extend="both", label="Gain (dB); red users lose"
        )
    return figure


@contextmanager
def _map(low: Floats, high: Floats, legend_in: float) -> Iterator[tuple[Figure, Axes]]:
    width_m, height_m = high - low
    with new_figure(size_in=(_WIDTH_IN, _WIDTH_IN * height_m / width_m + legend_in)) as (figure, (axes,)):
        axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), xticks=[], yticks=[], aspect=1, facecolor=_GROUND)
        axes.spines[:].set_visible(False)
        yield figure, axes
        _draw_scale(axes, width_m)


def _view(points_m: Floats) -> tuple[Floats, Floats]:
    """The corners of a view that holds the points, and is neither taller than wide nor a thin strip."""
    centre, size = (points_m.max(axis=0) + points_m.min(axis=0)) / 2, np.ptp(points_m, axis=0)
    size = size + 0.14 * max(size.max(), 1.0)
    size = np.maximum(size, size[::-1] * [1.25, 0.45])
    return centre - size / 2, centre + size / 2


def _draw_buildings(axes: Axes, site_map: SiteMap, low: Floats, high: Floats) -> None:
    seen = [o for o in site_map.outlines_m if len(o) and (o.max(axis=0) > low).all() and (o.min(axis=0) < high).all()]
    shift = 0.004 * (high - low).max() * np.array([1, -1])
    axes.add_collection(PolyCollection([outline + shift for outline in seen], fc=_SHADOW, lw=0, zorder=1))
    # Roofs go over the walls, so that overlapping parts and the slits that lead to courtyards leave no line.
    axes.add_collection(PolyCollection(seen, fc="none", ec=_WALL, lw=1.1, zorder=1.5))
    axes.add_collection(PolyCollection(seen, fc=_ROOF, lw=0, antialiased=False, zorder=2))


def _draw_lobes(
    axes: Axes, codebook: Codebook, hardware: Hardware, facing: Orientation, mast_m: Floats, reach_m: float
) -> None:
    """Each lobe's length is the field strength at that azimuth, at the best elevation below the horizon."""
    azimuths = np.radians(facing.azimuth_deg + np.linspace(-90, 90, 721))
    below_deg = np.arange(0, 61, 3) if resolvable_beams(codebook.array)[1] > 1 else np.zeros(1)
    directions = unit_vectors(np.radians(90 + below_deg[:, None]), azimuths) @ facing.rotation
    strength = np.sqrt(beam_gains(codebook, hardware, directions).max(axis=0))
    headings = np.column_stack([np.cos(azimuths), np.sin(azimuths)])
    rims = reach_m * (strength.T / strength.max())[:, :, None] * headings
    outlines, colours = list(mast_m[:2] + np.pad(rims, ((0, 0), (1, 0), (0, 0)))), beam_colours(len(codebook))
    axes.add_collection(PolyCollection(outlines, fc=(_GROUND, 0.9), lw=0, zorder=4))
    axes.add_collection(PolyCollection(outlines, fc=[(each, 0.45) for each in colours], ec=colours, lw=0.8, zorder=5))


def _label(axes: Axes, x: float, y: float, text: str, *, ha: str, size: float = 9, color: str = INK) -> None:
    backing = {"fc": _GROUND, "alpha": 0.8, "lw": 0, "pad": 1.5}
    axes.text(x, y, text, transform=axes.transAxes, ha=ha, size=size, color=color, bbox=backing, zorder=7)


def _draw_scale(axes: Axes, width_m: float) -> None:
    decade = 10 ** np.floor(np.log10(width_m / 6))
    length_m = max(step * decade for step in (1, 2, 5) if step * decade <= width_m / 6)
    axes.plot([0.03, 0.03 + length_m / width_m], [0.035] * 2, color=INK, lw=2, transform=axes.transAxes, zorder=7)
    _label(axes, 0.03, 0.05, f"{length_m:g} m", ha="left")
    _label(axes, 0.975, 0.94, "↑ N", ha="right")


def _legend(beam: Ints, beams: int) -> list[Line2D]:
    entries = [(f"Beam {index}", COLOURS[index], index) for index in range(beams if beams <= len(COLOURS) else 0)]
    entries += [("No signal", _SILENT, NO_SIGNAL)] if (beam == NO_SIGNAL).any() else []
    return [
        Line2D([], [], marker="o", ms=7, lw=0, color=colour, label=f"{name}: {percent(np.mean(beam == index))}")
        for name, colour, index in entries
    ] or [Line2D([], [], lw=0, label=f"{beams} beams share {len(COLOURS)} colours")]
