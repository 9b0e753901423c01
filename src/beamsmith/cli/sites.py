"""Commands that make a site's channels from a map."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from beamsmith.antenna.options import ArrayOptions
from beamsmith.cli.common import AsJson, Seed, show
from beamsmith.cli.file_options import with_option_groups
from beamsmith.cli.help import Heading
from beamsmith.core.errors import InputError

app = typer.Typer()


def parse_site(text: str) -> tuple[float, float]:
    """Read LAT,LON."""
    try:
        latitude, longitude = map(float, text.replace("−", "-").split(","))
    except ValueError:
        raise InputError(f"--site is LAT,LON in decimal degrees, such as 51.50375,-0.01843, not {text!r}") from None
    return latitude, longitude


@app.command()
@with_option_groups
def trace(
    array_options: ArrayOptions,
    site: Annotated[str, Option(metavar="LAT,LON", help="The mast's place, in decimal degrees.")],
    output: Annotated[Path, Option("--output", "-o", help="The channels file to write (.npz).")],
    map_file: Annotated[
        Path | None, Argument(metavar="MAP", help=".osm, .osm.pbf or GeoJSON. Without one, the area is downloaded.")
    ] = None,
    height: Annotated[float, Option(help="The array's height above the ground, in metres.")] = 10,
    bearing: Annotated[
        float | None, Option(help="Where it faces, in degrees clockwise from north. [default: the most open way]")
    ] = None,
    tilt: Annotated[float, Option(help="Mechanical downtilt, in degrees.")] = 0,
    array: Annotated[
        str, Heading.ARRAY.option(help="ROWSxCOLS, ROWSxCOLSx2 (dual-polarised), or a file of positions.")
    ] = "1x32",
    element: Annotated[
        str, Heading.ARRAY.option(help="back-baffled, tr38901, bowtie, isotropic, or a pattern file.")
    ] = "back-baffled",
    user_array: Annotated[str, Heading.USERS.option(help="Each user's array.")] = "1x1",
    users: Annotated[int | None, Heading.USERS.option(help="How many users to place. [default: 2000]")] = None,
    kind: Annotated[
        Literal["outdoor", "los", "nlos", "moving"],
        Heading.USERS.option(help="Anywhere outdoors, in or out of sight of the mast, or moving along the streets."),
    ] = "outdoor",
    positions: Annotated[Path | None, Heading.USERS.option(help="A table of users, in place of placing them.")] = None,
    sheet: Annotated[str | None, Heading.TABLES.option(help="The sheet of that table, in a workbook.")] = None,
    sector: Annotated[float, Heading.USERS.option(help="The width of the users' sector, in degrees.")] = 120,
    radius: Annotated[float, Heading.USERS.option(help="The farthest user, in metres.")] = 200,
    user_height: Annotated[float, Heading.USERS.option(help="In metres.")] = 1.5,
    speed: Annotated[
        float | None, Heading.USERS.option(help="Of moving users, in m/s. [default: 1.4 on foot, 8.3 by road]")
    ] = None,
    reached_only: Annotated[
        bool, Heading.USERS.option("--reached-only", help="Replace users whom no ray reaches.")
    ] = False,
    frequency_hz: Annotated[
        float, Heading.PROPAGATION.option("--frequency", help="The carrier, in hertz.", show_default="28e9")
    ] = 28e9,
    depth: Annotated[int, Heading.PROPAGATION.option(help="The most reflections and diffractions on one ray.")] = 3,
    diffraction: Annotated[bool, Heading.PROPAGATION.option(help="Bend rays at corners and roof edges.")] = True,
    material: Annotated[
        str, Heading.PROPAGATION.option(help="Of the walls: concrete, brick, glass, metal, ...")
    ] = "concrete",
    ground_material: Annotated[str, Heading.PROPAGATION.option(help="Of the ground.")] = "concrete",
    dynamic_range: Annotated[
        float, Heading.PROPAGATION.option(help="Drop rays this many dB below a user's strongest.")
    ] = 40,
    max_path_loss: Annotated[
        float, Heading.PROPAGATION.option(help="A user whose best ray loses more dB has no path.")
    ] = 160,
    default_height: Annotated[
        float, Heading.PROPAGATION.option(help="Of buildings for which the map gives none, in metres.")
    ] = 15,
    overpass_url: Annotated[
        str | None,
        Heading.DOWNLOAD.option(
            help="The server to download from. [default: $BEAMSMITH_OVERPASS_URL, or overpass-api.de]"
        ),
    ] = None,
    cache: Annotated[
        Path | None, Heading.DOWNLOAD.option(help="The folder for downloaded maps. [default: the user's cache]")
    ] = None,
    refresh: Annotated[
        bool, Heading.DOWNLOAD.option("--refresh", help="Download the map even if it is in the cache.")
    ] = False,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Trace a city map into the channels of one sector."""
    site_deg = parse_site(site)
    if map_file is not None and (overpass_url or cache or refresh):
        raise InputError("with a map file nothing is downloaded, so leave out --overpass-url, --cache and --refresh")
    if positions is not None and (users, kind, sector, speed, reached_only) != (None, "outdoor", 120, None, False):
        raise InputError("--positions lists the users, so leave out --users, --kind, --sector, --speed, --reached-only")

    from beamsmith.channel.raytrace.mast import Mast
    from beamsmith.channel.raytrace.tracer import Propagation
    from beamsmith.channel.raytrace.users import Placement
    from beamsmith.workflows import trace as workflow

    count = Placement.count if users is None else users
    traced = workflow.trace(
        workflow.Overpass(overpass_url, cache, refresh) if map_file is None else map_file,
        site_deg,
        Mast(height, bearing, tilt),
        Placement(count, kind, sector, radius, user_height, speed, reached_only),
        positions=positions,
        sheet=sheet,
        array=array_options,
        user_array=user_array,
        propagation=Propagation(
            frequency_hz, depth, diffraction, material, ground_material, dynamic_range, max_path_loss
        ),
        default_height_m=default_height,
        seed=seed,
        output=output,
    )
    show(traced.to_json(), f"{traced.text()}\nWrote {output}", as_json)
