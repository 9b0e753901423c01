"""What each sector's beams give at every place of a network."""

import numpy as np

from beamsmith.channel.beam_power import RSRP_BANDWIDTH_HZ, band_covariances
from beamsmith.channel.covariance import Covariances
from beamsmith.channel.paths import Paths
from beamsmith.channel.source import LinkSource
from beamsmith.core.arrays import Complexes, Floats, Ints, from_db
from beamsmith.core.compiled import chunks, map_threads
from beamsmith.network.links.sources import link_source
from beamsmith.network.scenario.layout import Layout, layout_of
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.scenario.places import Places, places_of

_PLACES_PER_TASK = 1024  # their components stay in the processor's cache
_FAINTEST_SNR = 0.01  # a link that even the whole array leaves 20 dB under the noise moves no SINR by 0.05 dB


class Survey:
    """The links from a scenario's masts to its places. `seed` draws them where the channel model is statistical.

    Gains are watts received at one vertical isotropic antenna for each watt radiated, averaged over a band, which by
    default is that of an SSB. Sectors are best taken in order, because only the latest mast's rays are kept.
    """

    def __init__(self, scenario: Scenario, seed: int = 0) -> None:
        self.scenario, self.seed = scenario, seed
        self.layout: Layout = layout_of(scenario)
        self.source: LinkSource = link_source(scenario)
        self.places: Places = places_of(scenario)
        self._latest: tuple[int, Ints, Paths] | None = None  # a mast, the places that it reaches, and its rays

    def __getstate__(self) -> tuple[Scenario, int]:
        return self.scenario, self.seed

    def __setstate__(self, state: tuple[Scenario, int]) -> None:
        Survey.__init__(self, *state)

    def paths(self, sector: int) -> tuple[Ints, Paths]:
        """Return the places that this sector's mast reaches, in rising order, and its rays to them."""
        mast, latest = int(self.layout.mast[sector]), self._latest
        if latest is None or latest[0] != mast:
            self._latest = None
            latest = self._latest = mast, *self._links_of(mast)
        (_, places, paths), offset_db = latest, self.layout.offset_db[sector]
        return places, paths.amplified(np.full(paths.users, offset_db)) if offset_db else paths

    def users(self, sector: int, among: Ints) -> tuple[Ints, Covariances]:
        """Return the places `among` these that this sector reaches, and their covariances."""
        places, paths = self.paths(sector)
        chosen = np.flatnonzero(np.isin(places, among))
        parts = chunks(len(chosen), _PLACES_PER_TASK) or [slice(0)]
        users = [self._covariances(sector, paths.subset(chosen[part])) for part in parts]
        return places[chosen], Covariances.concatenate(users)

    def reached_gains(self, sector: int, weights: Complexes, bandwidth_hz: float | None = None) -> tuple[Ints, Floats]:
        """Return the places that this sector reaches, and the gains (those places, beams) of weights (beams, N)."""
        places, paths = self.paths(sector)
        gains = np.empty((len(places), len(weights)), np.float32)

        def fill(part: slice) -> None:
            users = self._covariances(sector, paths.subset(np.arange(part.start, part.stop)), bandwidth_hz)
            gains[part] = users.power(weights)

        map_threads(fill, chunks(len(places), _PLACES_PER_TASK))
        return places, gains

    def _covariances(self, sector: int, paths: Paths, bandwidth_hz: float | None = None) -> Covariances:
        facing, carrier_hz = self.layout.orientation(sector), self.scenario.radio.frequency_hz
        return band_covariances(paths, self.scenario.array, facing, bandwidth_hz or RSRP_BANDWIDTH_HZ, carrier_hz)

    def _links_of(self, mast: int) -> tuple[Ints, Paths]:
        scenario, radio, grid = self.scenario, self.scenario.radio, self.places.grid
        feet_m = self.layout.masts_m[mast, :2] + self.layout.shifts_m
        found = grid.tree.query_ball_point(feet_m, scenario.channel.interference_radius_m)
        near = np.unique(np.concatenate([np.array(places, np.int64) for places in found]))
        links = self.source.links(grid.ground_m[near], np.random.default_rng(self.seed), mast)
        eirp_w = scenario.eirp_w * from_db(self.layout.offset_db[self.layout.mast == mast].max())
        audible = np.flatnonzero(links.gain[:, 0] * eirp_w >= _FAINTEST_SNR * radio.noise_w * radio.prbs)
        return near[audible], links.paths(audible, np.zeros_like(audible))


def survey_of(
    scenario: Scenario,
    step_m: float | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Survey:
    """Survey a scenario, on its own grid unless `step_m` is given. Masts that need tracing are spread over workers."""
    survey = Survey(scenario if step_m is None else scenario.changed({"layout.step_m": step_m}), seed)
    survey.source.prepare(workers, scheduler)
    return survey
