"""How many beams to sweep: more of them find better beams, but leave less time for data."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.hardware import Hardware
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.evaluate.verdict import counted
from beamsmith.core.arrays import Floats, Ints, to_db
from beamsmith.core.compiled import map_threads
from beamsmith.learn.prediction.classical import aimed_dft
from beamsmith.learn.prediction.design import Predicting, design_prediction
from beamsmith.learn.prediction.trial import measured_dbm, served
from beamsmith.learn.probing.goal import Goal
from beamsmith.link.air_time import sweep_air_time
from beamsmith.link.mcs import spectral_efficiency

_COUNTS = 2, 3, 4, 6, 8, 12, 16
_EFFORT, _MOST_USERS = 0.12, 1500
_SYMBOL_SHARE = sweep_air_time(1).share / 4  # of one symbol in every 20 ms


@dataclass(frozen=True)
class Size:
    """A sweep of `beams`, with `refine` follow-ups for each user. `air_share` of the time goes to them."""

    beams: int
    refine: int
    air_share: float
    net_bps_hz: float
    floor_met: bool = True


@dataclass(frozen=True)
class Sizing:
    """Net throughput for several `sizes`, and for a `full_sweep` of the DFT beams, with so many `active_users`."""

    sizes: tuple[Size, ...]
    full_sweep: Size
    active_users: int

    def best(self, refine: int) -> Size:
        """Return the size with the most throughput among those that keep the coverage floor, or else the largest."""
        sizes = [size for size in self.sizes if size.refine == refine]
        return max([size for size in sizes if size.floor_met] or sizes[-1:], key=lambda size: size.net_bps_hz)

    def sentence(self, refine: int) -> str:
        best, unrefined = self.best(refine), self.best(0)
        sentence = (
            f"With {counted(self.active_users, 'active user')} and {counted(refine, 'follow-up')} each, the best "
            f"number of swept beams is {best.beams}. After the time spent on measuring, that carries "
            f"{best.net_bps_hz:.2f} bit/s/Hz, against {self.full_sweep.net_bps_hz:.2f} for a sweep of all "
            f"{self.full_sweep.beams} DFT beams."
        )
        if unrefined.net_bps_hz > best.net_bps_hz:
            sentence += f" With no follow-up, {unrefined.beams} swept beams carry more: {unrefined.net_bps_hz:.2f}."
        return sentence

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def air_share(beams: int, refine: int, active_users: int) -> float:
    """Return the share of time that the search takes, when it is repeated every 20 ms.

    An SSB takes four symbols. Each user's follow-up takes one, as does its report on them. Every beam is charged in
    each period, even beyond the 64 that one burst holds.

    >>> round(air_share(8, 4, 10), 4)
    0.0366
    """
    return min((4 * beams + active_users * (refine + bool(refine))) * _SYMBOL_SHARE, 1.0)


def size_sweep(
    training: Covariances,
    users: Covariances,
    array: AntennaArray,
    goal: Goal,
    predicting: Predicting,
    hardware: Hardware,
    noise_mw: float,
    rng: np.random.Generator,
) -> Sizing:
    """Make a quick design of each size from `training`, and find what it gives `users`.

    Net throughput is the mean of NR's highest MCS at each user's SNR, times the share of time that is left.
    """
    active, users = predicting.active_users, users.subset(rng.permutation(users.users)[:_MOST_USERS])
    quick = replace(predicting, effort=_EFFORT * predicting.effort**0.5)
    serving = design_prediction(training, array, replace(goal, beams=2), rng, quick, hardware, noise_mw).serving

    def size(power: Floats, chosen: Ints, beams: int, refine: int, floor_met: bool = True) -> Size:
        share = air_share(beams, refine, active)
        bits = spectral_efficiency(to_db(power[np.arange(len(power)), chosen] / max(noise_mw, 1e-30))).mean()
        return Size(beams, refine, share, float((1 - share) * bits), floor_met)

    def sizes_of(job: tuple[int, np.random.Generator]) -> list[Size]:
        beams, rng = job
        design = design_prediction(training, array, replace(goal, beams=beams), rng, quick, hardware, noise_mw, serving)
        power = users.power(hardware.driven(design.swept_and_serving.weights))
        levels_dbm, floor = measured_dbm(power, noise_mw, rng), goal.floor and goal.floor.on(hardware)
        met = floor is None or floor.share(array, design.weights) >= floor.least_share
        refines = sorted({0, predicting.refine})
        return [size(power, served(design.predictor, levels_dbm, refine)[0], beams, refine, met) for refine in refines]

    counts = [count for count in _COUNTS if count <= max(min(array.elements, training.users), 2)]
    sizes = map_threads(sizes_of, zip(counts, rng.spawn(len(counts)), strict=True))
    power = users.power(hardware.driven(aimed_dft(training, array, goal.phase_bits, hardware).weights))
    full = size(power, measured_dbm(power, noise_mw, rng).argmax(axis=1), power.shape[1], 0)
    return Sizing(tuple(size for group in sizes for size in group), full, active)
