"""Which neighbours watch over a sleeping sector, and at what load they wake it."""

import numpy as np

from beamsmith.core.arrays import Bools, Floats
from beamsmith.network.day.estimate import Estimate
from beamsmith.network.day.policy import Guard

WAKE_LOADS = (0.8, 0.95)  # tuning tries each
_FULL = 0.9
_LEAST_SHARE = 0.2  # of a sleeper's traffic, for a neighbour to guard it
_SURPRISE = 0.15  # of a sector's PRBs, above its expected load


def guards_of(estimate: Estimate, demand_mbps: Floats, awake: Bools, wake_load: float) -> tuple[Guard, ...]:
    """Have each sleeper watched by the neighbours that carry its traffic, those that it would relieve most first.

    A neighbour wakes it at `wake_load`, or well above its own expected load if that is higher.
    """
    if awake.all():
        return ()
    service = estimate.service(estimate.spread(demand_mbps + 1e-6), awake)
    relief = estimate.relief(service)
    share = relief / relief.sum(axis=1, keepdims=True).clip(1e-30)
    watched = (share >= np.minimum(share.max(axis=1, keepdims=True), _LEAST_SHARE)) | (relief == relief.max(axis=0))
    sleepers, neighbours = np.nonzero(watched & (relief > 0))
    loads = (service.load + _SURPRISE).clip(wake_load, max(wake_load, _FULL)).round(2)
    pairs = sorted(zip(sleepers.tolist(), neighbours.tolist(), strict=True), key=lambda pair: -relief[pair])
    return tuple(Guard(*pair, float(loads[pair[1]])) for pair in pairs)
