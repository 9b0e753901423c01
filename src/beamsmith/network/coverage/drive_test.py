"""A drive test corrects the traced model: an offset for each sector, and a loss at every wall."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from scipy.interpolate import PchipInterpolator

from beamsmith.channel.beam_power import band_covariances
from beamsmith.channel.maps.city import CityMap
from beamsmith.channel.split import neighbour_blocks
from beamsmith.channel.traced.cache import StoredRays
from beamsmith.channel.traced.source import Losses, TracedSource, stored_paths, traced_rays
from beamsmith.core.arrays import Bools, Complexes, Floats, Ints, starts_of, take_runs, to_db
from beamsmith.core.errors import InputError
from beamsmith.core.intervals import Interval, block_bootstrap
from beamsmith.core.progress import progress
from beamsmith.io.projection import to_degrees, to_metres
from beamsmith.network.coverage.sweeps import at_full_power, noise_dbm, ssb_snr_per_gain
from beamsmith.network.links.sources import link_source
from beamsmith.network.scenario.layout import layout_of
from beamsmith.network.scenario.loading import Scenario
from beamsmith.radio.reports import Reports

_MOST_POSITIONS = 3000  # far more than one figure for each sector needs
_FEWEST_LEVELS = 30
# The model is worked out at these losses, and interpolated. Below zero, walls reflect better than the material does.
_WALL_LOSSES_DB = (-4.0, -2.0, 0.0, 2.0, 4.0, 7.0, 10.0, 14.0, 20.0)
_TRIED_LOSSES_DB = np.arange(-40, 201) / 10
_PRIOR_LEVELS = 5  # a sector with this many levels gets half of its own offset, and half of the network's
_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Correction:
    """The fitted settings, and the errors in dB (measured less modelled) of each level, with its street held out.

    `before_db` is that of the scenario as it was given. `unexplained` levels were measured where no ray arrives.
    """

    wall_loss_db: float
    offsets_db: dict[str, float]
    levels: dict[str, int]
    before_db: Floats
    after_db: Floats
    street: Ints
    positions: int
    positions_left_out: int
    unexplained: int

    def changes(self) -> dict[str, Any]:
        """Return the scenario's settings that apply it."""
        return {"channel.wall_loss_db": self.wall_loss_db, "channel.sector_offsets_db": self.offsets_db}

    def errors(self) -> dict[str, dict[str, Any]]:
        """Return the mean, the mean absolute value and the root mean square, with intervals over streets."""

        def summary(errors_db: Floats) -> dict[str, Any]:
            absolute: Interval = block_bootstrap(np.abs(errors_db), self.street, np.random.default_rng(0))
            root = float(np.sqrt(np.mean(errors_db**2)))
            return {"mean_db": float(errors_db.mean()), "absolute_db": vars(absolute), "rms_db": root}

        return {"before": summary(self.before_db), "after": summary(self.after_db)}

    def to_json(self) -> dict[str, Any]:
        counts = {name: getattr(self, name) for name in ("positions", "positions_left_out", "unexplained", "levels")}
        fitted = {"wall_loss_db": self.wall_loss_db, "sector_offsets_db": self.offsets_db}
        return fitted | counts | {"streets": len(np.unique(self.street)), "held_out_error": self.errors()}


def fit_drive_test(
    scenario: Scenario,
    log: Mapping[int, Reports],
    sweeps: Sequence[Complexes],
    workers: int | None = None,
    scheduler: str | None = None,
) -> Correction:
    """Fit the model to each sector's strongest beam at each logged position, by least absolute error.

    `log` gives the sectors' reports, all of the same positions, on their `sweeps`. How the log numbers the beams does
    not matter. Errors come from five fits, each without a fifth of the streets.
    """
    source, layout = link_source(scenario), layout_of(scenario)
    if not isinstance(source, TracedSource):
        raise InputError("a drive test corrects a traced map, and this scenario has no layout.map")
    ground_m = _logged_ground_m(next(iter(log.values())), scenario)
    usable = _usable(source.city, ground_m, scenario.traffic.user_height_m)
    chosen = np.flatnonzero(usable)[:: -(-int(usable.sum()) // _MOST_POSITIONS)]
    best_dbm = {sector: np.fmax.reduce(reports.rsrp_dbm[chosen], axis=1) for sector, reports in log.items()}
    ground_m, heard = ground_m[chosen], dict[int, Bools]()
    for sector, levels_dbm in best_dbm.items():
        mast = int(layout.mast[sector])
        distance_m = np.linalg.norm(ground_m - layout.masts_m[mast, :2], axis=1)
        heard[mast] = heard.get(mast, False) | ~np.isnan(levels_dbm) & (
            distance_m <= scenario.channel.interference_radius_m
        )
    jobs = [source.job(mast, ground_m[points]) for mast, points in heard.items()]
    rays_of = dict(zip(heard, traced_rays(jobs, workers, scheduler), strict=True))

    parts = []
    with progress("Fitting the drive test", len(log)) as advance:
        for sector, levels_dbm in best_dbm.items():
            points = np.flatnonzero(heard[int(layout.mast[sector])])
            own = np.flatnonzero(~np.isnan(levels_dbm[points]))
            model_dbm = _modelled_dbm(scenario, sector, sweeps[sector], rays_of[int(layout.mast[sector])], own)
            reached = np.isfinite(model_dbm).all(axis=0)
            points = points[own[reached]]
            parts.append((np.full(len(points), sector), points, levels_dbm[points] - model_dbm[:, reached]))
            advance(1)
    sector_of, point_of, residual_db = (np.concatenate(values, axis=-1) for values in zip(*parts, strict=True))
    measured = sum(int((~np.isnan(levels_dbm)).sum()) for levels_dbm in best_dbm.values())
    street = np.unique(_streets(source.city, ground_m)[point_of], return_inverse=True)[1]
    if len(point_of) < _FEWEST_LEVELS or street.max() < 1:
        raise InputError(
            f"the model reaches {len(point_of)} of the log's {measured} levels, on {len(np.unique(street))} streets; "
            f"a fit needs {_FEWEST_LEVELS} levels on two streets, so check the positions and the cells' names"
        )

    at_loss = PchipInterpolator(_WALL_LOSSES_DB, residual_db)
    fold, after_db = np.random.default_rng(0).permutation(street.max() + 1)[street] % _FOLDS, np.empty(len(street))
    for held_out in (fold == number for number in np.unique(fold)):
        loss_db, offsets_db = _fit(at_loss, sector_of, ~held_out, layout.sectors)
        after_db[held_out] = (at_loss(loss_db) - offsets_db[sector_of])[held_out]
    loss_db, offsets_db = _fit(at_loss, sector_of, np.ones(len(street), bool), layout.sectors)
    return Correction(
        wall_loss_db=loss_db,
        offsets_db=dict(zip(layout.names, offsets_db.round(2).tolist(), strict=True)),
        levels=dict(zip(layout.names, np.bincount(sector_of, minlength=layout.sectors).tolist(), strict=True)),
        before_db=at_loss(scenario.channel.wall_loss_db) - layout.offset_db[sector_of],
        after_db=after_db,
        street=street,
        positions=len(chosen),
        positions_left_out=int((~usable).sum()),
        unexplained=measured - len(point_of),
    )


def _logged_ground_m(reports: Reports, scenario: Scenario) -> Floats:
    if reports.positions_m is None:
        raise InputError("a drive test needs positions: give the log columns `latitude` and `longitude`")
    ground_m, origin_deg = reports.positions_m[:, :2], scenario.layout.origin
    if reports.origin_deg is None:
        return ground_m
    if origin_deg is None:
        raise InputError("the log has latitudes and longitudes, and the generated district has none; give x_m and y_m")
    return to_metres(to_degrees(ground_m, reports.origin_deg), origin_deg)


def _usable(city: CityMap, ground_m: Floats, height_m: float) -> Bools:
    """Leave out the positions that are off the map, or that an error of the GPS has put inside a building."""
    usable = np.asarray(shapely.contains_xy(city.extent, ground_m))
    usable[usable] = ~city.indoors(np.column_stack([ground_m[usable], np.full(usable.sum(), height_m)]))
    if not usable.any():
        raise InputError(f"none of the log's {len(usable):,} positions is outdoors on the map; is it of another place?")
    return usable


def _modelled_dbm(scenario: Scenario, sector: int, sweep: Complexes, rays: StoredRays, points: Ints) -> Floats:
    """Return the strongest SSB's RSRP (wall losses, points), with no offset."""
    starts, rows = take_runs(starts_of(np.bincount(rays["point"], minlength=points.max(initial=0) + 1)), points)
    own, facing, weights = rays[rows], layout_of(scenario).orientation(sector), at_full_power(scenario, sweep)
    gains = []
    for loss_db in _WALL_LOSSES_DB:
        paths = stored_paths(starts, own, Losses(scenario.radio.frequency_hz, scenario.channel.margin_db, loss_db))
        gains.append(band_covariances(paths, scenario.array, facing).power(weights).max(axis=1))
    return np.asarray(to_db(np.array(gains, float) * ssb_snr_per_gain(scenario)) + noise_dbm(scenario))


def _streets(city: CityMap, ground_m: Floats) -> Ints:
    """Label each position with its nearest road. On a map that has none, blocks of ground stand in."""
    roads = [street.line for street in city.streets if not street.on_foot] or [street.line for street in city.streets]
    if not roads:
        return neighbour_blocks(len(ground_m), ground_m)
    return np.asarray(shapely.STRtree(roads).nearest(shapely.points(ground_m)))


def _fit(at_loss: PchipInterpolator, sector_of: Ints, used: Bools, sectors: int) -> tuple[float, Floats]:
    """Try each wall loss with each sector's median residual as its offset. A sector with no levels gets the median."""
    residual_db, sector_of = at_loss(_TRIED_LOSSES_DB).astype(np.float32)[:, used], sector_of[used]
    offsets_db = np.median(residual_db, axis=1, keepdims=True).repeat(sectors, axis=1)
    for sector, count in zip(*np.unique(sector_of, return_counts=True), strict=True):
        own_db = np.median(residual_db[:, sector_of == sector], axis=1)
        offsets_db[:, sector] += (own_db - offsets_db[:, sector]) * count / (count + _PRIOR_LEVELS)
    # The small price on the loss leaves it at zero if the log holds no reflected signal.
    best = (np.abs(residual_db - offsets_db[:, sector_of]).mean(axis=1) + 1e-3 * np.abs(_TRIED_LOSSES_DB)).argmin()
    return float(_TRIED_LOSSES_DB[best]), offsets_db[best].astype(float)
