"""What the simulator asks of whatever admits users."""

from abc import ABC, abstractmethod

import numpy as np

from beamsmith.network.power.models import objective_of
from beamsmith.network.snapshot.drop_channels import DropChannels
from beamsmith.network.snapshot.grid import empty_grid


class Scheduler(ABC):
    """Holds one drop's allocations of PRBs.

    `elements` and `chains` (sectors,) are what each sector powers while it is awake, averaged over time.
    """

    def __init__(self, channels: DropChannels) -> None:
        self.channels = channels
        self.scenario = channels.drop.scenario
        self.objective = objective_of(self.scenario)
        self.grid = empty_grid(self.scenario)
        self.radiated_w = 0.0
        self.tried = 0
        self.elements = np.zeros(channels.drop.layout.sectors)
        self.chains = np.full(channels.drop.layout.sectors, self.scenario.power.ssb_time_share)

    @abstractmethod
    def offer(self, user: int, sector: int, ceiling: float) -> int:
        """Serve the user from this sector if that is feasible, and adds at most about `ceiling` to the objective.

        Return a verdict from `power_control`.
        """

    @abstractmethod
    def ssb_gain(self, user: int, sector: int) -> float:
        """Return the SNR per watt, averaged over the band, of the best beam on which the sector sends SSBs."""
