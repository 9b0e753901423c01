"""From users' channels, estimated or exact, to the codebook that was asked for."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, TypeAlias, get_args

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import Sector, direction_grid, from_cosines, resolvable_beams
from beamsmith.antenna.hardware import AS_DRAWN, Hardware
from beamsmith.antenna.phases import phase_levels
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.codebook import Codebook, Purpose
from beamsmith.codebook.coverage import CoverageFloor, users_toward
from beamsmith.codebook.evaluate.metrics import loss_db
from beamsmith.codebook.optimise.fitting import MAX_FITTED_BEAMS, MAX_FITTED_USERS, check_support, fit_beams, keep_floor
from beamsmith.codebook.optimise.objectives import Objective
from beamsmith.core.arrays import Complexes, squared_magnitude
from beamsmith.core.errors import InputError, check_range
from beamsmith.link.sum_rate import MAX_TOGETHER, refine_for_sum_rate

Aim: TypeAlias = Literal["mean-loss", "coverage", "linear-gain", "sum-rate"]

DEFAULT_BITS = 3
_SMOOTHED_USERS = 2000
_SMALL_ARRAY_BEAMS = 8  # the beams of a smaller array are far wider than the angle to a user's neighbours


@dataclass(frozen=True)
class Goal:
    """The codebook to make: its size, its objective, and its coverage `floor` (None for no floor).

    Without `bits`, beams that are fitted to a log get those of its probes, and others get 3.
    `smoothing_beamwidths` is the spread of the random turn given to each user, which stands for the neighbouring
    places that the log missed; 0 suits users who never move.
    The sum-rate objective serves `together` users at once, at `snr_db`.
    `sector` is where users may be, with or without a floor; it replaces the floor's own.
    """

    beams: int = 8
    bits: int | None = None
    objective: Aim = "mean-loss"
    floor: CoverageFloor | None = field(default_factory=CoverageFloor)
    smoothing_beamwidths: float | None = None
    together: int = 4
    snr_db: float = 20.0
    sector: Sector | None = None

    def __post_init__(self) -> None:
        if self.floor is not None and self.sector is not None:
            object.__setattr__(self, "floor", replace(self.floor, sector=self.sector))
        check_range("the number of beams", self.beams, 1, MAX_FITTED_BEAMS)
        check_range("the smoothing in beamwidths", self.smoothing_beamwidths or 0, 0, 2)
        check_range("the number of simultaneous users", self.together, 1, MAX_TOGETHER)
        if self.objective == "sum-rate":
            check_range("the SNR in dB for the sum-rate objective", self.snr_db, -50, 100)
        phase_levels(self.phase_bits)
        if self.objective not in get_args(Aim):
            raise InputError(f"unknown objective {self.objective!r}; choose from {', '.join(get_args(Aim))}")

    @property
    def phase_bits(self) -> int:
        return DEFAULT_BITS if self.bits is None else self.bits

    @property
    def served(self) -> Sector:
        return (self.sector or Sector()) if self.floor is None else self.floor.sector

    def for_probes(self, probes: Codebook) -> Self:
        """Take the probes' bits, if none were asked for."""
        if self.bits is None and probes.bits is None:
            raise InputError("the probes have continuous phases or tapers, so give the phase shifters' `bits=`")
        return replace(self, bits=self.bits or probes.bits)


def shape(
    users: Covariances,
    array: AntennaArray,
    goal: Goal,
    rng: np.random.Generator,
    hardware: Hardware = AS_DRAWN,
    candidates: Complexes | None = None,
) -> Codebook:
    """Fit the beams, raise them to the floor, and note what the floor cost and where no user has been."""
    users = users.subset(rng.permutation(np.flatnonzero(users.bound > 0))[:MAX_FITTED_USERS])
    check_support(goal.beams, users.users)
    crowd = smoothed(users, array, goal.smoothing_beamwidths, rng, hardware)
    objective: Objective = "mean-loss" if goal.objective == "sum-rate" else goal.objective
    free = codebook = fit_beams(
        crowd, array, goal.beams, goal.phase_bits, rng, objective, None, None, candidates, hardware
    )

    floor, directions_known = goal.floor and goal.floor.on(hardware), hardware.directions_known
    if floor is not None:
        codebook = keep_floor(free, crowd, floor, rng, objective)
    cost_db = float(np.mean(loss_db(users, codebook.weights) - loss_db(users, free.weights)))
    if goal.objective == "sum-rate":
        codebook = refine_for_sum_rate(crowd, codebook, rng, floor=floor, together=goal.together, snr_db=goal.snr_db)

    record: dict[str, Any] | None = None
    if floor is not None:
        share = floor.share(array, codebook.weights)
        record = {"gain_db": floor.gain_db, **vars(goal.served), "share": share, "met": share >= floor.least_share}
        record |= {"cost_db": cost_db, "directions_known": directions_known}
    tells_azimuth = directions_known and resolvable_beams(array)[0] > 1
    unvisited = unvisited_azimuths_deg(users, array, goal.served, hardware) if tells_azimuth else None
    purpose = Purpose(goal.objective, floor.gain_db if floor else None, goal.served)
    return replace(codebook, hardware=hardware, purpose=purpose).noting(
        coverage_floor=record, unvisited_azimuths_deg=unvisited
    )


def smoothed(
    users: Covariances,
    array: AntennaArray,
    beamwidths: float | None,
    rng: np.random.Generator,
    hardware: Hardware = AS_DRAWN,
) -> Covariances:
    """Turn copies of each user by small random angles: a smoothed bootstrap (Silverman and Young, 1987).

    The spread defaults to 0.1 beamwidths, and grows to 0.2 for few users, as a kernel's width does: with n^(−1/3).
    On a small array it is no wider in angle than on one of eight columns.
    """
    if beamwidths is None:
        beamwidths = float(np.clip((1.5 / users.users) ** (1 / 3), 0.1, 0.2))
        beamwidths *= min(resolvable_beams(array).max() / _SMALL_ARRAY_BEAMS, 1)
    if not beamwidths:
        return users
    copies = users.subset(np.tile(np.arange(users.users), min(max(_SMOOTHED_USERS // users.users, 1), 32)))
    turns = rng.standard_normal((2, copies.users)) * (2 * beamwidths / resolvable_beams(array))[:, None]
    ramps = array.response(from_cosines(*turns) * (0, 1, 1)).astype(np.complex64)
    ramps = ramps if hardware.wiring is None else ramps[:, hardware.wiring]
    return replace(copies, vectors=copies.vectors * ramps.repeat(np.diff(copies.starts), axis=0))


def unvisited_azimuths_deg(
    users: Covariances, array: AntennaArray, sector: Sector, hardware: Hardware
) -> list[tuple[float, float]]:
    """Return the spans of the sector that lie over half a beamwidth from the strongest direction of every user.

    Up to one user in 500 may lie in a span, because that many are misplaced by noise.
    """
    directions = direction_grid(array, 4 if array.elements <= 256 else 2)
    toward = users_toward(array, directions, hardware)
    strongest = users.vectors[users.starts[:-1]][:4000]
    seen = directions[toward.sum_rows(squared_magnitude(toward.vectors @ strongest.conj().T)).argmax(axis=0)]
    sines = np.sort(np.sin(np.arctan2(seen[:, 1], seen[:, 0])))
    azimuths = sector.cuts_deg(array)[0]
    reach = 1 / resolvable_beams(array)[0]
    low, high = np.searchsorted(sines, np.sin(np.radians(azimuths)) + np.array([[-reach], [reach]]))
    edges = np.flatnonzero(np.diff(high - low <= len(sines) // 500, prepend=False, append=False)).reshape(-1, 2)
    spans = [(round(float(azimuths[first]), 1), round(float(azimuths[last - 1]), 1)) for first, last in edges]
    return [(first, last) for first, last in spans if last - first >= 1]
