"""The policies that learn nothing."""

import numpy as np

from beamsmith.core.arrays import Ints
from beamsmith.network.snapshot.admission import Observer, SectorState, SubArrayScheduler
from beamsmith.network.snapshot.drop_channels import DropChannels
from beamsmith.network.snapshot.policies.protocol import Policy
from beamsmith.network.snapshot.scheduler import Scheduler


class FirstFeasible(Policy):
    """The paper's baseline (Algorithm 1, step 5): count up from the present configuration, and never shrink."""

    name = "first-feasible"

    def propose(self, state: SectorState) -> Ints:
        return np.arange(state.configuration, len(state.catalogue))


class Covering(Policy):
    """The rule of the paper's Section 3: of the configurations that cover every user, the one that radiates least."""

    name = "covering"

    def propose(self, state: SectorState) -> Ints:
        covering = np.flatnonzero(state.catalogue.covers(state.azimuth_deg))
        return covering[np.argsort(state.try_out(covering).power_w.sum(axis=1), kind="stable")]


class LeastPower(Policy):
    """The rule of the paper's Section 2: the configuration under which the sector radiates least."""

    name = "least-power"

    def propose(self, state: SectorState) -> Ints:
        return np.argsort(state.try_out(np.arange(len(state.catalogue))).power_w.sum(axis=1), kind="stable")


class Exhaustive(Policy):
    """The reference: at each admission, the configuration that leaves the network's objective lowest."""

    name = "exhaustive"

    def propose(self, state: SectorState) -> list[int]:
        return state.best_for_network()


class AlwaysOn(Policy):
    """What operators do: the whole array is powered, and sends one sector-wide beam."""

    name = "always-on"

    def propose(self, state: SectorState) -> list[int]:
        return [state.configuration]

    def scheduler(self, channels: DropChannels, observer: Observer | None) -> Scheduler:
        return SubArrayScheduler(channels, self.propose, len(channels.drop.scenario.catalogue), observer)
