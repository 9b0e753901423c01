"""Our schedules: one price on throughput decides, for every hour, who sleeps and how blocks are sent."""

import numpy as np

from beamsmith.core.arrays import Bools, Floats
from beamsmith.core.compiled import map_threads
from beamsmith.network.day.cover import Cover
from beamsmith.network.day.estimate import Estimate
from beamsmith.network.day.guards import WAKE_LOADS, guards_of
from beamsmith.network.day.network import Network
from beamsmith.network.day.policy import DayPolicy, Shift, Sweep
from beamsmith.network.day.recipes import Recipe
from beamsmith.network.day.reports import TAIL_WEIGHT
from beamsmith.network.day.search import Search

_DEAREST, _PRICE_DECADES = 100.0, 3.5  # in sectors' powers, for the worth of a sector's peak rate
_SEARCHED_BOLDNESS = (0.35, 0.45, 0.55, 0.65)
_USUAL_RATE_SHARE = 0.7  # of the peak rate
_MOST_THRIFT = 8.0
_LIGHT_LOAD = 0.1


class Schedules:
    """The `Family` of a recipe's schedules for a `forecast` (hours, sectors). The bolder, the lower the price.

    `anchors` cover the map by themselves, so they go no further than standby, and stay awake where there is none.
    """

    unserved_share = 5e-4  # a few users at the very edge of coverage, whom no schedule serves

    def __init__(self, network: Network, sweep: Sweep, recipe: Recipe, anchors: Bools, forecast: Floats) -> None:
        self._recipe, self._forecast = recipe, forecast
        power, (_, resting, _, standby_power) = network.power, network.idling(sweep)
        self._may_stand_by = (standby_power < resting) & (recipe.standby and network.scenario.plan.standby)
        self._standby = anchors & self._may_stand_by
        self.wake_loads = WAKE_LOADS if recipe.sleeps and not self._may_stand_by.any() else WAKE_LOADS[:1]
        self._estimate = estimate = Estimate(network, sweep, self._standby if self._standby.any() else None)
        self._cover = Cover(network, sweep.snr_db, network.scenario.plan.coverage_margin_db, 0.0)
        saved = resting - np.where(self._standby, standby_power, power.off.power)
        # A lightly loaded network has little worth to lose, so only a higher price holds its sectors awake.
        scale_mbps = float(np.clip(forecast.mean() / _LIGHT_LOAD, 1e-3, estimate.peak_mbps))
        self._dearest = _DEAREST * max(float(saved.max()), 0.1 * network.power_per_load) / scale_mbps
        kept, prices = anchors & ~self._standby | (not recipe.sleeps), list(map(self._price, _SEARCHED_BOLDNESS))
        self._choices = map_threads(
            lambda mbps: Search(estimate, estimate.spread(mbps), kept, saved).choices(prices), forecast
        )

    def _price(self, boldness: float) -> float:
        return float(self._dearest * 10 ** (-_PRICE_DECADES * boldness))

    def _standing_by(self, awake: Bools) -> Bools:
        """Return those that are awake and may stand by, and the sleeping anchors whose ground no others cover."""
        present = awake | self._standby
        while (spare := self._cover.may_sleep(present) & ~awake).any():
            present[spare.argmax()] = False
        return present & self._may_stand_by

    def policy(self, boldness: float, wake_load: float, traffic: Floats) -> DayPolicy:
        estimate, price, shifts = self._estimate, self._price(boldness), []
        for mbps, choices in zip(self._forecast, self._choices, strict=True):
            awake = min(choices, key=lambda choice: choice.cost(price)).awake
            shift = Shift(awake, self._standing_by(awake), guards_of(estimate, mbps, awake, wake_load))
            shifts += [shift] * (len(traffic) // len(self._forecast))
        # At the same price, a block gives up as much worth for a watt as a sleeping sector does.
        worth_of_rate = price * (_USUAL_RATE_SHARE + TAIL_WEIGHT) * _USUAL_RATE_SHARE * estimate.peak_mbps
        thrift = min(2 ** (round(2 * np.log2(estimate.network.power_per_load / worth_of_rate)) / 2), _MOST_THRIFT)
        thrift *= self._recipe.thrifty
        power_weight = (self._recipe.balancing or self._may_stand_by.any()) / price
        return DayPolicy(estimate.sweep, tuple(shifts), thrift, self._recipe.balancing, float(power_weight))
