"""One drop: the users who will arrive, in order, and their channels. Every policy is run on the same ones."""

from beamsmith.core.arrays import Bools
from beamsmith.network.links.beams import SectorCodebooks
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.snapshot.arrivals import Arrivals
from beamsmith.network.snapshot.drop_channels import DropChannels


class Drop(Arrivals):
    """Policies that send the same beams share the channels."""

    def __init__(self, scenario: Scenario, seed: int, index: int, training: bool = False) -> None:
        super().__init__(scenario, seed, index, training)
        self._views: dict[tuple[SectorCodebooks | None, bytes | None], DropChannels] = {}

    def channels(self, codebooks: SectorCodebooks | None = None, anchors: Bools | None = None) -> DropChannels:
        """Return the channels for a policy with these codebooks, and these sectors that never sleep."""
        key = codebooks, None if anchors is None else anchors.tobytes()
        if key not in self._views:
            self._views[key] = DropChannels(self, codebooks, anchors)
        return self._views[key]

    def forget_channels(self) -> None:
        """Free the channels at once. They refer back to the drop, so they would otherwise wait to be collected."""
        self._views.clear()
