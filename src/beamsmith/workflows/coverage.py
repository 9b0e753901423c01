"""`beamsmith coverage`: maps of a whole network."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from beamsmith.core.checkpoints import held
from beamsmith.core.errors import check_range
from beamsmith.core.executors import check_workers
from beamsmith.core.files import PathLike, check_writable, write_json
from beamsmith.core.guard import guarding_inputs
from beamsmith.io.gis import MAX_PIXELS, Raster, write_geojson, write_geotiff
from beamsmith.io.tables import write_csv
from beamsmith.network.coverage.drive_test import fit_drive_test
from beamsmith.network.coverage.maps import DEFAULT_LOAD, coverage_maps
from beamsmith.network.coverage.results import CHANGES, Coverage, MappedState
from beamsmith.network.coverage.states import Beams, check_beams, state_of, title_of
from beamsmith.network.links.survey import Survey
from beamsmith.network.scenario.loading import Scenario, load_scenario
from beamsmith.network.scenario.named_files import CORRECTION_FORMAT, CORRECTION_VERSION
from beamsmith.network.scenario.settings import MAX_SSB_BEAMS
from beamsmith.radio.logs import LogOptions
from beamsmith.radio.reports import Reports
from beamsmith.workflows.coverage_inputs import driven_sectors, scheduled_sleepers, sectors_named

FORMAT, VERSION = "beamsmith-coverage", 1
_NOWHERE_DEG = (0.0, 0.0)

_log = logging.getLogger("beamsmith")


@guarding_inputs()
def map_coverage(
    scenario: Scenario | PathLike,
    output: PathLike | None = None,
    *,
    step_m: float | None = None,
    beams: Beams = "standard",
    beam_count: int = 8,
    asleep: Sequence[str] = (),
    hour: float | None = None,
    against: Beams | None = None,
    against_asleep: Sequence[str] = (),
    load: float = DEFAULT_LOAD,
    drive_test: PathLike | Mapping[str, Reports] | None = None,
    driven_beams: Beams = "standard",
    cell_names: PathLike | Mapping[str, str] | None = None,
    log: LogOptions | None = None,
    seed: int = 0,
    changes: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Coverage:
    """Map the best server and beam, SSB RSRP and SINR, and throughput, on a grid of `step_m`.

    `beams` is "standard" (a full sweep); "widened", "separate" or "joint", with `beam_count` beams; a codebook; a
    folder or list with one for each sector; or a policy of `network`. `asleep` names sectors or whole sites. With
    a folder from `energy` as the beams, `hour` adds those that its schedule then lets sleep; one on standby still
    sweeps. With `against` or `against_asleep`, the difference from that state is mapped too.

    A `drive_test`, logged on `driven_beams`, first corrects the model. `cell_names` gives the sector of each of its
    cells, where their names differ.

    The folder `output` receives these files, beside the page:

    - `server.tif`, `beam.tif`, `rsrp_dbm.tif` (in one subcarrier), `sinr_db.tif` and `throughput_mbps.tif`, and their
      changes from a second state. They are azimuthal equidistant about `layout.origin`, or else about 0° N, 0° E.
    - `servers.geojson`, with the ground that each sector serves.
    - `sectors.geojson` and `sectors.csv`, with each sector's figures and its `number` in `server.tif`.
    - `coverage.json` with the result, and after a drive test `correction.json`.
    """
    check_range("the number of beams", beam_count, 1, MAX_SSB_BEAMS)
    check_range("the load", load, 0, 1)
    for given in beams, against, driven_beams:
        check_beams(given)
    survey = Survey(
        load_scenario(scenario, {**(changes or {}), **({} if step_m is None else {"layout.step_m": step_m})}), seed
    )
    raster = Raster(survey.places.grid.cells, survey.places.step_m)
    check_range("the number of pixels that span the sites at this step", int(np.prod(raster.shape)), 1, MAX_PIXELS)
    scheduled = [] if hour is None else scheduled_sleepers(survey.layout, beams, hour)
    wanted = [(beams, sectors_named(survey.layout, asleep) + scheduled)]
    if against is not None or against_asleep:
        wanted.append((beams if against is None else against, sectors_named(survey.layout, against_asleep)))
    logged = None if drive_test is None else driven_sectors(survey.layout, drive_test, cell_names, log)
    for name in ["sectors.csv"] + ["correction.json"] * (logged is not None):
        check_writable(None if output is None else Path(output, name))
    check_workers(workers, scheduler)

    with held(output):
        correction = None
        if logged is not None:
            sweeps = state_of(survey, driven_beams, beam_count, ()).sweeps
            correction = fit_drive_test(survey.scenario, logged, sweeps, workers, scheduler)
            survey = Survey(survey.scenario.changed(correction.changes()), seed)
        survey.source.prepare(workers, scheduler)
        states = [state_of(survey, given, beam_count, sleepers) for given, sleepers in wanted]
        state, *others = (
            MappedState(title_of(given, beam_count), state.awake, found)
            for (given, _), state, found in zip(wanted, states, coverage_maps(survey, states, load), strict=True)
        )
        result = Coverage(survey, state, others[0] if others else None, load, correction)
        if output is not None:
            _write(result, raster, Path(output))
    return result


def _write(result: Coverage, raster: Raster, folder: Path) -> None:
    from beamsmith.report.coverage_page import coverage_page
    from beamsmith.report.page import write_page

    layout, origin_deg, layers = result.survey.layout, result.survey.scenario.layout.origin, result.layers()
    if origin_deg is None:
        _log.info("The scenario has no latitude and longitude, so the GIS files put its origin at 0° N, 0° E")
    origin_deg = origin_deg or _NOWHERE_DEG
    for name, layer in layers.items():
        write_geotiff(folder / f"{name}.tif", raster, layer.values, origin_deg, name)
    for name in set(CHANGES) - layers.keys():  # left by an earlier comparison, they would no longer be true
        (folder / f"{name}.tif").unlink(missing_ok=True)
    rows = result.sectors()
    write_csv(folder / "sectors.csv", list(rows[0]), (row.values() for row in rows))
    masts = shapely.points(layout.masts_m[layout.mast, :2])
    write_geojson(folder / "sectors.geojson", zip(masts, rows, strict=True), origin_deg)
    areas = ((raster.outline(places), row) for places, row in zip(result.served(), rows, strict=True) if len(places))
    write_geojson(folder / "servers.geojson", areas, origin_deg)
    if result.correction is not None:
        write_json(folder / "correction.json", CORRECTION_FORMAT, CORRECTION_VERSION, result.correction.to_json())
    write_page(coverage_page(result), folder / "coverage.html")
    content = result.to_json() | {"scenario": result.survey.scenario.to_json()}
    write_json(folder / "coverage.json", FORMAT, VERSION, content)
