"""The search for the sets of awake sectors that give the best service for their power."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from beamsmith.core.arrays import Bools, Floats, Ints
from beamsmith.network.day.estimate import Estimate, Service
from beamsmith.network.day.reports import worths

_SECTORS_PER_MOVE = 40  # a larger network puts several sectors to sleep between estimates
_TRIALS_PER_PRICE = 200
_MOST_CALLERS = 1.0  # with more, a sector would be awake most of the time anyway
_SWAP_SHARE = 0.15  # of a sleeper's traffic, for a swap with the neighbour that carries it to be worth a trial


class Choice(NamedTuple):
    """A set of awake sectors, with its estimated power less that of all at rest, and the worth of its service."""

    awake: Bools
    power: float
    worth: float

    def cost(self, price: float) -> float:
        return self.power - price * self.worth


def handovers(service: Service) -> tuple[Ints, Ints, Ints]:
    """Return the pairs of a sector and one that would take places from it, and the pair that each place belongs to."""
    count = len(service.load) + 1
    pairs, pair = np.unique(service.sector[0] * count + service.sector[1], return_inverse=True)
    return pairs // count, pairs % count, pair


@dataclass(frozen=True, eq=False)
class Search:
    """One hour's traffic `mbps`, from `Estimate.spread`. Sectors that are `kept` never sleep.

    `saved` (sectors,) is each one's power at rest less that asleep. One on standby saves it only while nobody calls,
    which for n callers on average is e^−n of the time.
    """

    estimate: Estimate
    mbps: Floats
    kept: Bools
    saved: Floats

    def choices(self, prices: Sequence[float]) -> list[Choice]:
        """Return the `thinnings`, and the best of all at each of the falling `prices`, improved by flips and swaps."""
        choices = self.thinnings()
        for price in prices if not self.kept.all() else ():
            choices += self._improvements(min(choices, key=lambda choice: choice.cost(price)), price)
        return choices

    def thinnings(self) -> list[Choice]:
        """From all awake, put to sleep again and again the sector that gives up least worth for the power it saves."""
        count = len(self.kept)
        awake, choices = np.ones(count, bool), list[Choice]()
        service = self.estimate.service(self.mbps, awake)
        while (choice := self._judged(awake, service)) is not None:
            choices.append(choice)
            giver, taker, cost = self._costs_of_sleeping(service)
            awake, untouched = awake.copy(), np.ones(count + 1, bool)
            for _ in range(-(-count // _SECTORS_PER_MOVE)):
                if not (free := awake & ~self.kept & untouched[:-1] & np.isfinite(cost)).any():
                    break
                sleeper = np.where(free, cost, np.inf).argmin()
                awake[sleeper] = untouched[sleeper] = False
                untouched[taker[giver == sleeper]] = untouched[giver[taker == sleeper]] = False
            if untouched.all():
                break
            service = self.estimate.service(self.mbps, awake, service.load, 2)
        return choices

    def _sums(self, service: Service, which: int, groups: Ints, count: int) -> Floats:
        share = service.rate_mbps[which] / self.estimate.peak_mbps
        terms = self.mbps, self.mbps / service.rate_mbps[which], self.mbps * share, self.mbps * np.log(share)
        return np.column_stack([np.bincount(groups, term, count) for term in terms]).astype(float)

    def _callers(self, service: Service, which: int, groups: Ints) -> Floats:
        calling = np.flatnonzero(service.sector[which] == len(self.kept))
        mbps = np.bincount(groups[calling], self.mbps[calling], len(self.kept) + 1)[:-1]
        return np.asarray(mbps / self.estimate.network.scenario.day.user_mbps)

    def _judged(self, awake: Bools, service: Service) -> Choice | None:
        """Return None where too many would call a sector that is on standby. Callers do not queue behind each other."""
        sums = self._sums(service, 0, service.sector[0], len(awake) + 1)
        callers = self._callers(service, 0, self.estimate.caller) * ~awake
        load, sums[-1, 1] = service.load.clip(max=1).sum() + sums[-1, 1], 0
        power = self.estimate.network.power_per_load * load - (self.saved * np.exp(-callers)) @ ~awake
        return Choice(awake, float(power), float(worths(sums).sum())) if callers.max() <= _MOST_CALLERS else None

    def _costs_of_sleeping(self, service: Service) -> tuple[Ints, Ints, Floats]:
        """Return the `handovers`, and each sector's lost worth over its saved power if the interference stayed."""
        count, (giver, taker, pair) = len(self.kept), handovers(service)
        own, moved = self._sums(service, 0, service.sector[0], count + 1), self._sums(service, 1, pair, len(giver))
        more_load = np.bincount(giver, moved[:, 1], count + 1)[:-1] - service.load
        own[-1, 1] = moved[taker == count, 1] = 0
        worth = worths(own)
        lost = (worth - np.bincount(giver, worths(own[taker] + moved) - worth[taker], count + 1))[:-1]
        callers = self._callers(service, 1, service.sector[0])
        gained = self.saved * np.exp(-callers) - self.estimate.network.power_per_load * more_load
        return giver, taker, np.where(callers < _MOST_CALLERS / 2, lost.clip(1e-9) / gained.clip(1e-9), np.inf)

    def _improvements(self, best: Choice, price: float) -> Iterator[Choice]:
        """Yield ever better choices, by waking or resting one sector or swapping two, until the trials run out."""
        estimate, trials, improved = self.estimate, 0, True
        service = estimate.service(self.mbps, best.awake)
        while improved:
            improved, relief = False, estimate.relief(service)
            swaps = np.argwhere((relief > _SWAP_SHARE * relief.sum(axis=1, keepdims=True)) & ~self.kept)
            for move in [*np.flatnonzero(~self.kept)[:, None], *swaps]:
                if (trials := trials + 1) > _TRIALS_PER_PRICE:
                    return
                awake = best.awake.copy()
                awake[move] ^= True
                tried = estimate.service(self.mbps, awake, service.load, 2)
                if (choice := self._judged(awake, tried)) is not None and choice.cost(price) < best.cost(price):
                    tried = estimate.service(self.mbps, awake, tried.load)
                    if (choice := self._judged(awake, tried)) is not None and choice.cost(price) < best.cost(price):
                        best, service, improved = choice, tried, True
                        yield best
