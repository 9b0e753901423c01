"""The users who will arrive in a drop, in order, with their links to every sector."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from beamsmith.channel.paths import Paths
from beamsmith.channel.source import LinkSet
from beamsmith.core.arrays import Complexes, Floats, Ints, complex_normal, from_db
from beamsmith.network.links.beams import base_element, mean_entries
from beamsmith.network.links.fading import SCATTER_SAMPLES
from beamsmith.network.links.sources import link_source
from beamsmith.network.scenario.layout import Layout, layout_of
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.scenario.traffic import traffic_of

_PAIRS_PER_COHORT = 1_500_000  # users × sectors; each takes about 100 bytes while it is drawn


@dataclass(frozen=True, eq=False)
class Cohort:
    """Users whose links are drawn together, so that their shadowing is correlated. The arrays are (users, sectors).

    `path_gain` is zero where there is no link. `coupling` is that times the element's gain in the link's main
    direction, which in each array's frame is `local` (3, users, sectors).
    """

    links: LinkSet
    layout: Layout
    path_gain: Floats
    coupling: Floats
    local: Floats

    def paths(self, users: Ints, sectors: Ints) -> Paths:
        """Return these links' rays, which are the same whenever they are asked for."""
        paths = self.links.paths(users, self.layout.mast[sectors])
        return paths.amplified(self.layout.offset_db[sectors]) if self.layout.offset_db.any() else paths

    def mean_entries(self, users: slice = slice(None)) -> Ints:
        """Return the class of each link, for `BeamTable.mean_gain`."""
        links, mast = self.links, self.layout.mast
        return mean_entries(links.kind[users][:, mast], links.azimuth_rad[users][:, mast], self.layout.azimuth_deg)


class Arrivals:
    """The users of drop number `index` of a seed. Drops for `training` never coincide with the others."""

    def __init__(self, scenario: Scenario, seed: int, index: int, training: bool = False) -> None:
        self.scenario = scenario
        self.layout = layout_of(scenario)
        self._key = seed, int(training), index
        self._cohorts: dict[int, Cohort] = {}

    @cached_property
    def cohort_size(self) -> int:
        """Enough users for nearly every drop, so that shadowing is correlated among all of them."""
        likely = self.scenario.traffic.offered_users or self.scenario.max_arrivals // 4
        return max(min(likely, _PAIRS_PER_COHORT // self.layout.sectors), 1)

    @cached_property
    def scatter(self) -> Complexes:
        """The fading of the links that have no rays."""
        rng = np.random.default_rng(np.random.SeedSequence(self._key).spawn(1)[0])
        return complex_normal(rng, (SCATTER_SAMPLES, 2)).astype(np.complex64)

    def cohort(self, number: int = 0) -> Cohort:
        """Return the users who arrive from `number` × `cohort_size` on."""
        if number not in self._cohorts:
            self._cohorts[number] = self._draw_cohort(np.random.default_rng([*self._key, number]))
        return self._cohorts[number]

    def positions_m(self, users: int) -> Floats:
        """Return where the first `users` arrivals stand, (users, 3)."""
        cohorts = map(self.cohort, range(users // self.cohort_size + 1))
        return np.concatenate([cohort.links.positions_m for cohort in cohorts])[:users]

    def _draw_cohort(self, rng: np.random.Generator) -> Cohort:
        scenario, layout = self.scenario, self.layout
        links = link_source(scenario).links(traffic_of(scenario).draw(self.cohort_size, rng), rng)
        path_gain = links.gain[:, layout.mast] * from_db(layout.offset_db).astype(np.float32)
        rotations = np.moveaxis(layout.rotations, 0, -1)[:, :, None].astype(np.float32)
        angles = links.zenith_rad[:, layout.mast], links.azimuth_rad[:, layout.mast]
        field, local = base_element(scenario).look(*angles, rotations)
        return Cohort(links, layout, path_gain, path_gain * (field[0, 0] ** 2 + field[0, 1] ** 2), local)
