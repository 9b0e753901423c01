"""How much detail each of a user's links gets: every ray, a sketch of its clusters, or only a mean gain."""

from typing import NamedTuple

import numpy as np

from beamsmith.core.arrays import Bools, Ints
from beamsmith.network.scenario.layout import Layout, layout_of
from beamsmith.network.scenario.loading import Scenario

_RAYS_ON_A_MAP = 36  # a traced link has some twenty rays, not four hundred, so nearly all can keep them
# Each pair is for the stated model, then for all LOS, where many more interferers matter.
_RAYS_WITH_MEAN_GAINS = 3, 6
# Faint links count too, because a user at its limit bears no more interference. In the paper's network, 24 and 40
# refused 0.1 and 0.4 % of newcomers more than a sketch on all 56, and 40 in the stated model 0.05 % more.
_SKETCHES = 40, 56


class Detail(NamedTuple):
    """A user's `strongest` links have rays, and the next `sketched` have sketches. At most `most_rays` have rays.

    `anchors` (sectors,) never sleep, and the strongest of them have rays too.
    """

    layout: Layout
    anchors: Bools | None
    strongest: int
    sketched: int
    most_rays: int

    def split(self, order: Ints) -> tuple[Bools, Bools]:
        """Say which links have rays and which sketches, given each user's sectors (users, sectors), strongest first."""
        rank, mast, carrier = np.arange(order.shape[1]), self.layout.mast[order], self.layout.carrier[order]
        rays = np.broadcast_to(rank < self.strongest, order.shape)
        if self.anchors is not None:
            rays = rays | self.anchors[order] & (self.anchors[order].cumsum(axis=1) <= self.strongest)
        if self.sketched:  # an interferer on the serving mast fades together with the wanted signal
            rays = rays | (mast == mast[:, :1]) & (carrier != carrier[:, :1])
        # Sectors that share the serving one's PRBs never interfere, unless sleep hands the user to another cell.
        interferes = (carrier != carrier[:, :1]) | (self.anchors is not None)
        return rays, ~rays & interferes & (rank < self.strongest + self.sketched)


def detail_of(scenario: Scenario, anchors: Bools | None) -> Detail:
    """With sketches, only the serving link needs rays, unless sleep may hand the user to another sector."""
    channel, layout = scenario.channel, layout_of(scenario)
    has_sketches = channel.weak_links == "clusters" and scenario.layout.map is None
    usual = 1 if has_sketches and anchors is None else _RAYS_WITH_MEAN_GAINS[channel.all_los]
    strongest = min(channel.faded_links or (_RAYS_ON_A_MAP if scenario.layout.map else usual), layout.sectors)
    sketched = min(_SKETCHES[channel.all_los], layout.sectors - strongest) * (has_sketches and channel.interference)
    on_a_mast = int(np.bincount(layout.mast).max()) - 1 if sketched else 0
    most_rays = min(strongest * (1 if anchors is None else 2) + on_a_mast, layout.sectors)
    return Detail(layout, anchors, strongest, sketched, most_rays)
