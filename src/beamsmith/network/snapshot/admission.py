"""Admission to sectors that use one configuration for the whole time, and what a policy sees of it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from beamsmith.core.arrays import Bools, Floats, Ints
from beamsmith.core.errors import InputError
from beamsmith.network.links.fading import fill_gains
from beamsmith.network.power.models import PowerModel, power_model
from beamsmith.network.snapshot.drop_channels import DropChannels
from beamsmith.network.snapshot.power_control import CELL_POWER, FEASIBLE, NO_PRBS, USER_POWER
from beamsmith.network.snapshot.records import by_reference
from beamsmith.network.snapshot.scheduler import Scheduler
from beamsmith.network.snapshot.trials import Allocation, admit, begin, search_all, try_in_order

ANGLE_BINS = 180


class Trials(NamedTuple):
    """What a sector learns from trying configurations. Powers are (configurations, users), with the newcomer last.

    `power_w` and `cost_w`, the sector's share of the scenario's objective, are infinite where not `feasible`.
    `alone_w` is what each user would need with no interference, so it measures the channel.
    """

    feasible: Bools
    cost_w: Floats
    power_w: Floats
    alone_w: Floats


class Outcome(NamedTuple):
    """A decision, and the sector as it will leave it. `configuration` is None if the user is rejected."""

    configuration: int | None
    tried: int
    power_w: Floats
    radiated_w: float
    consumed_w: float
    served: int


class SectorState:
    """All that a base station knows when a user asks to join a sector. It holds only during that admission."""

    def __init__(self, scheduler: "SubArrayScheduler", sector: int) -> None:
        self._scheduler = scheduler
        self.scenario, self.catalogue, self.sector = scheduler.scenario, scheduler.catalogue, sector
        self.configuration = int(scheduler.allocation.configuration[sector])
        self.users: Ints = scheduler.allocation.members[sector, : scheduler.allocation.size[sector] + 1]

    @property
    def cell(self) -> int:
        return int(self._scheduler.channels.drop.layout.cell[self.sector])

    @property
    def rate_bps(self) -> float:
        return self.scenario.rate_bps

    @property
    def azimuth_deg(self) -> Floats:
        """Each user's direction in the array's frame, with the newcomer last."""
        return np.asarray(self._scheduler.channels.azimuth_deg[self.users, self.sector])

    @property
    def elevation_deg(self) -> Floats:
        return np.asarray(self._scheduler.channels.elevation_deg[self.users, self.sector])

    @property
    def memory(self) -> dict[str, Any]:
        """A place for the policy's notes on this sector, which lasts until the drop ends."""
        return self._scheduler.memories[self.sector]

    @property
    def objective(self) -> PowerModel:
        return self._scheduler.objective

    @property
    def served_w(self) -> Floats:
        """The power now sent to each user but the newcomer."""
        return np.asarray(self._scheduler.grid.user_w[self.users[:-1]])

    @property
    def power_w(self) -> Floats:
        """`served_w`, then the newcomer's need under the present configuration. Asking counts as trying that."""
        trial = self.try_out([self.configuration])
        return np.append(self.served_w, (trial.power_w if trial.feasible[0] else trial.alone_w)[0, -1])

    def se_vector(self) -> Floats:
        """Return Σ rate / bandwidth in bit/s/Hz, by degree of azimuth from −90° (the paper's eq. 6)."""
        return self._by_azimuth(np.full(len(self.users), self.rate_bps / self.scenario.radio.bandwidth_hz))

    def ee_vector(self) -> Floats:
        """Return Σ rate / power in Mbit/s/W, by degree of azimuth from −90° (the paper's eq. 7)."""
        return self._by_azimuth(self.rate_bps / 1e6 / self.power_w)

    def try_out(self, configurations: Sequence[int] | Ints) -> Trials:
        """Measure the users under these configurations. Each counts as tried, once in an admission."""
        scheduler, allocation, users = self._scheduler, self._scheduler.allocation, len(self.users)
        order = scheduler.checked(configurations)
        try_in_order(scheduler.record, self.sector, order, True)
        feasible = allocation.verdict[order] == FEASIBLE
        power_w = np.where(feasible[:, None], allocation.power_w[order, :users], np.inf)
        cost_w = scheduler.objective.per_radiated_w * power_w.sum(axis=1) + scheduler.fixed_cost[order]
        return Trials(feasible, cost_w, power_w, allocation.alone_w[order, :users])

    def best_for_network(self) -> list[int]:
        """Try the whole catalogue, and return the configuration that is best for the whole network, if any is feasible.

        This uses other cells' powers, which no base station knows: it is for reference policies.
        """
        scheduler = self._scheduler
        fixed = scheduler.fixed_cost[: len(self.catalogue)]
        best = search_all(scheduler.record, self.sector, scheduler.objective.per_radiated_w, fixed)
        return [best] if best >= 0 else []

    def _by_azimuth(self, values: Floats) -> Floats:
        """Users behind the array go to the end bins."""
        bins = np.minimum(np.maximum(self.azimuth_deg + ANGLE_BINS / 2, 0), ANGLE_BINS - 1).astype(np.int64)
        return np.bincount(bins, values, ANGLE_BINS).astype(float, copy=False)


Observer: TypeAlias = Callable[[SectorState, Outcome], None]


class SubArrayScheduler(Scheduler):
    """One RF chain and the whole time. `propose` names the configurations to try, and the first feasible one is kept.

    SSBs go out on the starting configuration whatever the data use, so no later choice hides the sector from a user.
    """

    def __init__(
        self,
        channels: DropChannels,
        propose: Callable[[SectorState], Sequence[int] | Ints],
        start: int = 0,
        observer: Observer | None = None,
    ) -> None:
        super().__init__(channels)
        scenario, sectors = self.scenario, channels.drop.layout.sectors
        self.catalogue = scenario.catalogue
        self.memories: dict[int, dict[str, Any]] = defaultdict(dict)
        self._propose, self._start, self._observer = propose, start, observer
        self._elements_of = channels.beams.elements[0, : len(self.catalogue) + 1]
        self.elements[:] = scenario.power.ssb_time_share * self._elements_of[start]
        prices = self.objective
        self.fixed_cost = prices.per_element * self._elements_of + prices.per_chain + prices.per_awake
        prbs, per_user, choices = scenario.radio.prbs, scenario.traffic.prbs_per_user, len(self._elements_of)
        most = prbs // per_user + 1
        self.allocation = Allocation(
            channels=channels.record,
            grid=by_reference(self.grid),
            configuration=np.full(sectors, start),
            members=np.zeros((sectors, most), np.int64),
            size=np.zeros(sectors, np.int64),
            prbs_of=np.empty((scenario.max_arrivals, per_user), np.int64),
            max_radiated_w=self._elements_of * (scenario.radio.max_element_power_w or np.inf),
            verdict=np.zeros(choices, np.int64),
            picked=np.zeros((choices, per_user), np.int64),
            alone_w=np.zeros((choices, most)),
            power_w=np.zeros((choices, most)),
            network_change_w=np.zeros(choices),
            tried=np.zeros(1, np.int64),
            worth=np.empty(prbs, np.float32),
            gains=np.empty(prbs, np.float32),
        )
        self.record = by_reference(self.allocation)

    def checked(self, configurations: Sequence[int] | Ints) -> Ints:
        """Refuse what is not a configuration. The index after the catalogue's last is the sector-wide beam."""
        order = np.array(configurations, np.int64)
        listed = order.tolist()
        if order.ndim != 1 or (listed and not 0 <= min(listed) <= max(listed) < len(self._elements_of)):
            raise InputError(f"a policy must list configurations from 0 to {len(self.catalogue) - 1}, not {listed}")
        return order

    def offer(self, user: int, sector: int, ceiling: float) -> int:
        if not begin(self.record, user, sector):
            return NO_PRBS
        state = SectorState(self, sector)
        chosen = try_in_order(self.record, sector, self.checked(self._propose(state)), False)
        self.tried += int(self.allocation.tried[0])
        verdict = (
            FEASIBLE if chosen >= 0 else CELL_POWER if CELL_POWER in self.allocation.verdict.tolist() else USER_POWER
        )
        if chosen >= 0 and ceiling < np.inf and self._added_cost(sector, chosen) > ceiling:
            chosen, verdict = -1, USER_POWER
        if self._observer is not None:
            self._observer(state, self._outcome(state, chosen))
        if chosen >= 0:
            self.radiated_w += admit(self.record, sector, chosen)
            self.elements[sector], self.chains[sector] = self._elements_of[chosen], 1
        return verdict

    def ssb_gain(self, user: int, sector: int) -> float:
        fill_gains(self.channels.record, user, sector, self._start, self.allocation.gains)
        share = min(self.allocation.max_radiated_w[self._start] / self.scenario.radio.max_cell_power_w, 1)
        return float(self.allocation.gains.mean() * share)

    def _added_cost(self, sector: int, chosen: int) -> float:
        more = self._elements_of[chosen] - self.elements[sector], 1 - self.chains[sector]
        return float(self.objective.consumed(np.array([self.allocation.network_change_w[chosen], *more, 0, 0])))

    def _outcome(self, state: SectorState, chosen: int) -> Outcome:
        if chosen >= 0:
            power_w, powered = (
                self.allocation.power_w[chosen, : len(state.users)].copy(),
                (self._elements_of[chosen], 1),
            )
        else:
            power_w, powered = state.served_w, (self.elements[state.sector], self.chains[state.sector])
        radiated_w = float(power_w.sum())
        consumed_w = float(power_model(self.scenario).consumed(np.array([radiated_w, *powered, 1, 0])))
        configuration = chosen if chosen >= 0 else None
        return Outcome(configuration, int(self.allocation.tried[0]), power_w, radiated_w, consumed_w, len(power_w))
