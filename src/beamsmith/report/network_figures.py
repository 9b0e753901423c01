"""Figures of a multicell network: a drop, the distributions of its KPIs, and the catalogue's patterns."""

from collections.abc import Mapping, Sequence

import numpy as np
import shapely
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle, RegularPolygon
from matplotlib.ticker import LogLocator

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.geometry import unit_vectors
from beamsmith.core.arrays import Floats, squared_magnitude, to_db
from beamsmith.network.links.beams import base_element
from beamsmith.network.scenario.city import city_of
from beamsmith.network.scenario.layout import toward
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.scenario.traffic import traffic_of
from beamsmith.network.snapshot.drop import Drop
from beamsmith.network.snapshot.kpis import LABELS, Results
from beamsmith.network.snapshot.simulation import DropResult
from beamsmith.report.style import COLOURS, FAINT, INK, MUTED, new_figure

_CURVE_POINTS = 400
_MAX_USERS_DRAWN = 3000
_MAX_SITES_NAMED = 30


def drop_figure(drop: Drop, result: DropResult) -> Figure:
    """Draw the arrays, the hot spots and the users, each joined to the array that serves it."""
    scenario, layout, traffic = drop.scenario, drop.layout, traffic_of(drop.scenario)
    radius_m, sector_of = scenario.layout.cell_radius_m, result.sector_of[:_MAX_USERS_DRAWN]
    users_m, served = drop.positions_m(len(sector_of))[:, :2], sector_of >= 0
    servers_m = layout.nearest_masts_m(users_m)[served, layout.mast[sector_of[served]], :2]
    width_m, height_m = np.ptp(traffic.centres_m, axis=0) + 2 * radius_m
    with new_figure(size_in=(7.2, 1 + 6.4 * min(max(height_m / width_m, 0.4), 1))) as (figure, (axes,)):
        if (city := city_of(scenario.layout)) is not None:
            outlines = [shapely.get_coordinates(building.outline.exterior) for building in city.buildings]
            axes.add_collection(PolyCollection(outlines, facecolors="#dcdfe5"), autolim=False)
            figure.supxlabel(city.credit, fontsize=7, color=MUTED)
        for x, y in traffic.centres_m[np.isnan(traffic.azimuth_deg) & (city is None)]:
            axes.add_patch(RegularPolygon((x, y), 6, radius=radius_m, orientation=np.pi / 6, fc="none", ec="#c5cad3"))
        for index, (x, y) in enumerate(traffic.hot_spots_m if scenario.traffic.hot_spot_share else ()):
            label = "Hot spot" if index == 0 else None
            axes.add_patch(Circle((x, y), scenario.traffic.hot_spot_radius_m, fc=COLOURS[4], alpha=0.3, label=label))
        axes.add_collection(LineCollection(list(np.stack([users_m[served], servers_m], axis=1)), colors=FAINT, lw=0.6))
        axes.scatter(
            users_m[served, 0], users_m[served, 1], s=7, color=COLOURS[0], label=f"Served ({served.sum():,})", zorder=3
        )
        axes.scatter(
            users_m[~served, 0],
            users_m[~served, 1],
            s=14,
            marker="x",
            lw=0.9,
            color=COLOURS[1],
            label=f"Blocked ({(~served).sum():,})",
            zorder=3,
        )
        for chosen, colour, label in (result.awake, INK, "Array"), (~result.awake, "#b8bfcc", "Array asleep"):
            if chosen.any():
                places_m, arrows_m = (
                    layout.masts_m[layout.mast[chosen], :2],
                    0.25 * radius_m * toward(layout.azimuth_deg[chosen]),
                )
                axes.quiver(
                    *places_m.T,
                    *arrows_m.T,
                    color=colour,
                    angles="xy",
                    scale_units="xy",
                    scale=1,
                    width=0.004,
                    zorder=4,
                )
                axes.scatter(places_m[:, 0], places_m[:, 1], s=14, marker="s", color=colour, label=label, zorder=4)
        places = {site.cell: (site.x_m, site.y_m) for site in scenario.layout.sites or ()}
        for name, place_m in places.items() if len(places) <= _MAX_SITES_NAMED else ():
            axes.annotate(
                name[:24], place_m, (5, 5), textcoords="offset points", fontsize=8, parse_math=False, zorder=5
            )
        axes.set(xlabel="East (m)", ylabel="North (m)", aspect="equal")
        axes.grid(False)
        axes.autoscale_view()
        figure.legend(loc="outside upper center", ncols=5)
    return figure


def distribution_figure(panels: Sequence[tuple[str, Mapping[str, Floats]]]) -> Figure:
    """Draw each panel's cumulative distributions, given its axis label and each policy's values."""
    columns = min(len(panels), 2)
    rows = -(-len(panels) // columns)
    with new_figure(rows, columns, (7.2, 0.6 + 2.5 * rows), sharey=True) as (figure, all_axes):
        for axes, (label, policies) in zip(all_axes, panels, strict=False):
            for name, values in policies.items():
                ranks = np.unique(np.linspace(0, len(values) - 1, _CURVE_POINTS).round().astype(int))
                ordered = np.sort(values)[ranks]
                axes.step(np.r_[ordered[0], ordered], np.r_[0, (ranks + 1) / len(values)], where="post", label=name)
            pooled = np.concatenate(list(policies.values()))
            axes.set(xlabel=label, xscale="log" if pooled.max() > 12 * pooled.min() > 0 else "linear", ylim=(0, 1.02))
            if axes.get_xscale() == "linear":
                axes.locator_params(axis="x", nbins=5)
            elif pooled.max() < 300 * pooled.min():  # decades alone would be too few
                axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
                axes.xaxis.set_major_formatter("{x:g}")
        for axes in all_axes[::columns]:
            axes.set_ylabel("Share of drops")
        for axes in all_axes[len(panels) :]:
            axes.set_visible(False)
        figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def kpi_figure(policies: Mapping[str, Results], kpis: Sequence[str]) -> Figure:
    """Draw the distribution over the drops of each of these KPIs."""
    values = {name: results.kpis for name, results in policies.items()}
    present = [kpi for kpi in kpis if kpi in next(iter(values.values()))]
    return distribution_figure([(LABELS[kpi], {name: own[kpi] for name, own in values.items()}) for kpi in present])


def catalogue_figure(scenario: Scenario) -> Figure:
    """Draw every configuration's gain, element included, in azimuth and in elevation through its own direction."""
    catalogue, element = scenario.catalogue, base_element(scenario).element
    heights = np.unique(catalogue.rows)
    sweep_deg = np.linspace(-90, 90, 361)
    with new_figure(1, 2, (7.2, 3.6), sharey=True) as (figure, (across, up)):
        for index, (rows, columns, azimuth_deg, elevation_deg) in enumerate(catalogue.to_json()):
            colour = COLOURS[int(np.searchsorted(heights, rows)) % len(COLOURS)]
            label = f"{rows} row{'s' * (rows > 1)}" if index == (catalogue.rows == rows).argmax() else None
            for axes, cut in (across, (90 - elevation_deg, sweep_deg)), (up, (90 - sweep_deg, azimuth_deg)):
                zenith, azimuth = np.radians(np.broadcast_arrays(*cut))
                factor = (
                    AntennaArray.planar(rows, columns).response(unit_vectors(zenith, azimuth))
                    @ catalogue.weights(index).ravel()
                )
                gain_dbi = to_db(squared_magnitude(factor) * element.gain(zenith, azimuth))
                # Side lobes of fifty beams would hide everything else.
                main = np.where(gain_dbi > gain_dbi.max() - 9, gain_dbi, np.nan)
                axes.plot(sweep_deg, main, color=colour, lw=0.8, label=label if axes is across else None)
        across.set(xlabel="Azimuth (°)", ylabel="Gain (dBi), down to 9 dB below each peak", xticks=range(-90, 91, 30))
        up.set(xlabel="Elevation (°)", xlim=(-45, 45))
        up.axvline(0, color=MUTED, lw=0.5)
        figure.legend(loc="outside upper center", ncols=6)
    return figure
