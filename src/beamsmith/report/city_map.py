"""An interactive map of a network, for any values at its places, and optionally through time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from bokeh import models, palettes
from bokeh.embed import json_item
from bokeh.layouts import column
from bokeh.plotting import figure
from bokeh.resources import Resources

from beamsmith.core.arrays import Bools
from beamsmith.io.gis import Raster
from beamsmith.network.coverage.results import Layer
from beamsmith.network.scenario.city import city_of
from beamsmith.network.scenario.layout import Layout, layout_of
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.scenario.places import Places
from beamsmith.report.page import Interactive
from beamsmith.report.style import COLOURS, INK, MUTED

_MAX_VALUES = 3_000_000  # pixels × layers × frames, which keeps the page under about 15 MB
_MAX_SITES_NAMED = 60
_BUILDING, _WATER, _ASLEEP = "#cfd3da", "#d6e9f5", "#ffffff"
_NO_BOX: dict[str, Any] = {"background_fill_alpha": 0.6, "border_line_alpha": 0, "padding": 3, "margin": 4}
_SHOW_LAYER = """
images.forEach((image, index) => { image.visible = index == choice.value; });
bars.forEach((bar, index) => { if (bar) bar.visible = index == choice.value; });
"""
_HAS_VALUES = "return Object.values(cb_data.row).some(image => !isNaN(image[cb_data.vars.image_index.flat_index]));"
_SHOW_FRAME = """
frame.indices = [slider.value];
slider.title = labels[slider.value];
sectors.data = {...sectors.data, colour: colours[slider.value], state: states[slider.value]};
"""


def city_map(
    scenario: Scenario,
    places: Places,
    layers: Sequence[Layer],
    caption: str,
    awake: Bools | None = None,
    frames: Sequence[str] = ("",),
) -> Interactive:
    """Draw the buildings, the sectors and one layer at a time, with every layer's value under the pointer.

    With several `frames`, such as hours, a slider chooses among them. `awake` is (sectors,) or (frames, sectors).
    """
    layout = layout_of(scenario)
    raster, kept = _thinned(Raster(places.grid.cells, places.step_m), len(layers) * len(frames))
    (west_m, south_m), (height_m, width_m) = raster.corner_m, np.array(raster.shape) * raster.step_m
    plot = _empty_map(west_m, south_m, width_m, height_m)
    images = {
        f"layer{index}": [raster.image(row[kept]) for row in np.broadcast_to(layer.values, (len(frames), len(places)))]
        for index, layer in enumerate(layers)
    }
    source, frame = models.ColumnDataSource(images), models.IndexFilter(indices=[0])
    drawn, bars = list[Any](), []
    for name, layer in zip(images, layers, strict=True):
        colours, first = _colours(layer), not drawn
        box = {"x": west_m, "y": south_m, "dw": width_m, "dh": height_m}
        view = models.CDSView(filter=frame)
        drawn.append(plot.image(name, **box, color_mapper=colours, source=source, view=view, visible=first))
        bars.append(None if layer.kind in ("sector", "number") else _colour_bar(plot, colours, layer.title, first))
    credit = _draw_city(plot, scenario, shapely.box(west_m, south_m, west_m + width_m, south_m + height_m))
    plot.add_tools(_pointer(drawn, layers, layout))

    states = np.broadcast_to(True if awake is None else awake, (len(frames), layout.sectors))
    fills, words = np.where(states, INK, _ASLEEP).tolist(), np.where(states, "awake", "asleep").tolist()
    sectors = _draw_sectors(plot, layout, fills[0], words[0])
    options = [(str(index), layer.title) for index, layer in enumerate(layers)]
    choice = models.Select(value="0", options=options, title="Layer", name="layer")
    choice.js_on_change("value", _script(_SHOW_LAYER, choice=choice, images=drawn, bars=bars))
    controls: list[Any] = [choice]
    if len(frames) > 1:
        slider = models.Slider(start=0, end=len(frames) - 1, value=0, title=frames[0], show_value=False, name="frame")
        slider.sizing_mode = "stretch_width"
        shared = {"frame": frame, "labels": list(frames), "sectors": sectors, "colours": fills, "states": words}
        slider.js_on_change("value", _script(_SHOW_FRAME, slider=slider, **shared))
        controls.append(slider)
    if raster.step_m > places.step_m:
        caption += f" It is drawn every {raster.step_m:g} m."
    whole = column(*controls, plot, sizing_mode="stretch_width")
    scripts = Resources("inline", components=["bokeh", "bokeh-widgets"], log_level="warn").js_raw
    return Interactive(dict(json_item(whole)), scripts, f"{caption} {credit}".strip())


def _script(code: str, **arguments: Any) -> models.CustomJS:
    return models.CustomJS(code=code, args=arguments, module=False)


def _thinned(raster: Raster, images: int) -> tuple[Raster, Bools]:
    """Keep every n-th row and column of a grid that is too large for a page."""
    every = int(np.ceil(np.sqrt(np.prod(raster.shape) * images / _MAX_VALUES)))
    kept = (raster.cells % every == 0).all(axis=1)
    return (Raster(raster.cells[kept] // every, raster.step_m * every), kept) if kept.any() else (raster, ~kept)


def _empty_map(west_m: float, south_m: float, width_m: float, height_m: float) -> figure:
    plot = figure(
        name="map",
        height=int(np.clip(800 * height_m / width_m, 300, 620)) + 90,
        sizing_mode="stretch_width",
        stylesheets=[":host { max-height: max(100vw, 320px); }"],  # on a phone
        match_aspect=True,
        x_range=models.DataRange1d(range_padding=0.06),
        y_range=models.DataRange1d(range_padding=0.06),
        tools="pan,wheel_zoom,zoom_in,zoom_out,reset",
        active_scroll="wheel_zoom",
        toolbar_location="above",
        x_axis_location=None,
        y_axis_location=None,
        outline_line_color=_BUILDING,
    )
    frame = plot.quad(west_m, west_m + width_m, south_m + height_m, south_m, fill_alpha=0, line_alpha=0)
    plot.x_range.renderers = plot.y_range.renderers = [frame]
    plot.grid.visible, plot.toolbar.logo = False, None
    plot.select_one(models.WheelZoomTool).zoom_on_axis = False
    plot.add_layout(models.ScaleBar(range=plot.x_range, unit="m", location="bottom_right", bar_length=0.15, **_NO_BOX))
    return plot


def _colours(layer: Layer) -> models.LinearColorMapper:
    known = layer.values[np.isfinite(layer.values)]
    if layer.kind in ("sector", "number"):
        count = int(known.max(initial=0)) + 1
        palette, low, high = [COLOURS[index * 7 % len(COLOURS)] for index in range(count)], -0.5, count - 0.5
    elif layer.kind == "change":
        high = max(float(np.percentile(np.abs(known), 98)) if len(known) else 0, 1)
        palette, low = list(palettes.interp_palette(palettes.PRGn11, 101)), -high  # no blue, which is the water's
    else:
        palette = list(palettes.Viridis256)
        low, high = layer.span or (np.percentile(known, [1, 99]) if len(known) else (0, 1))
    return models.LinearColorMapper(palette=palette, low=low, high=max(high, low + 1e-3), nan_color="#00000000")


def _colour_bar(plot: figure, colours: models.LinearColorMapper, title: str, visible: bool) -> models.ColorBar:
    bar = models.ColorBar(color_mapper=colours, title=title, height=10, visible=visible, title_text_font_style="normal")
    plot.add_layout(bar, "below")
    return bar


def _pointer(images: list[Any], layers: Sequence[Layer], layout: Layout) -> models.HoverTool:
    formats = {
        "sector": "return isNaN(value) ? 'none' : names[value];",
        "number": "return isNaN(value) ? 'none' : value.toFixed(0);",
    }
    formatters = {
        f"@layer{index}": models.CustomJSHover(
            code=formats.get(layer.kind, "return isNaN(value) ? 'none' : value.toFixed(1);"),
            args={"names": list(layout.names)} if layer.kind == "sector" else {},
        )
        for index, layer in enumerate(layers)
    }
    rows = [(layer.title, f"@layer{index}{{custom}}") for index, layer in enumerate(layers)]
    rows.append(("East, north (m)", "$x{0}, $y{0}"))
    shown = {"@layer0": _script(_HAS_VALUES)}
    return models.HoverTool(
        filters=shown, renderers=images, tooltips=rows, formatters=formatters, attachment="vertical", visible=False
    )


def _draw_city(plot: figure, scenario: Scenario, view: shapely.Polygon) -> str:
    """Draw the water and the buildings that stand on the ground, and return the map's credit."""
    if (city := city_of(scenario.layout)) is None:
        return ""
    built = [building.outline for building in city.buildings if building.base_m <= scenario.traffic.user_height_m]
    for shapes, colour in (city.water, _WATER), (built, _BUILDING):
        polygons = shapely.get_parts(np.array(shapes, dtype=object))
        polygons = polygons[shapely.dwithin(polygons, view, 100) & (shapely.get_type_id(polygons) == 3)]
        rings = [[shapely.get_coordinates(ring).round(1) for ring in shapely.get_rings(shape)] for shape in polygons]
        xs, ys = ([[[ring[:, axis].tolist() for ring in polygon]] for polygon in rings] for axis in (0, 1))
        plot.multi_polygons(xs, ys, fill_color=colour, line_color=MUTED, line_alpha=0.35 * (colour == _BUILDING))
    return city.credit


def _draw_sectors(plot: figure, layout: Layout, fills: list[str], states: list[str]) -> models.ColumnDataSource:
    east_m, north_m, height_m = layout.masts_m[layout.mast].T
    azimuth_rad, half_rad = np.radians(layout.azimuth_deg), np.radians(25)
    source = models.ColumnDataSource(
        {"x": east_m, "y": north_m, "start": azimuth_rad - half_rad, "end": azimuth_rad + half_rad}
        | {"name": list(layout.names), "height": height_m, "bearing": (90 - layout.azimuth_deg) % 360}
        | {"colour": fills, "state": states}
    )
    wedges = plot.wedge(
        "x", "y", 13, "start", "end", radius_units="screen", fill_color="colour", line_color=MUTED, source=source
    )
    rows = [("Sector", "@name, @state"), ("Bearing, height", "@bearing{0}°, @height{0.0} m")]
    plot.add_tools(models.HoverTool(renderers=[wedges], tooltips=rows, attachment="horizontal", visible=False))
    if len(layout.masts_m) <= _MAX_SITES_NAMED and len(layout.masts_m) < layout.sectors:
        style = {"text_font_size": "11px", "background_fill_color": "white", "background_fill_alpha": 0.75}
        names = [name[:24] for name in layout.mast_names]
        plot.text(*layout.masts_m.T[:2], text=names, y_offset=-14, text_align="center", text_color=INK, **style)
    return source
