"""Users who stand for the places that a log missed, so that beams do not cling to where it happened to go."""

from dataclasses import replace

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import from_cosines, resolvable_beams
from beamsmith.antenna.hardware import AS_DRAWN, Hardware
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.coverage import users_toward
from beamsmith.codebook.optimise.objectives import LOGARITHMIC, MANY_ELEMENTS, SHORTFALL, TARGET, Demand
from beamsmith.core.arrays import Complexes, Floats, from_db, squared_magnitude, to_db

_SMOOTHED_USERS = 2000
_SMALL_ARRAY_BEAMS = 8  # the beams of a smaller array are far wider than the angle to a user's neighbours

# These were set on three splits each of six traced sites. `benchmarks/fair_rivals.py` tries them on other seeds.
_STRANGER_BEAMWIDTHS, _MOST_STRANGER_TURN = 0.7, 0.06
_RIVAL_SHARE, _RIVAL_SLACK_DB = 0.2, 0.5  # the rival's 95th percentile on new users is seldom better than this level
_USER_PRICE, _STRANGER_PRICE, _STRANGER_WEIGHT = 3.0, 7.0, 0.8
_CLOSE_RACE_DB, _CLEAR_LEAD_DB = 2.0, 6.0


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
    copies = users.subset(np.tile(np.arange(users.users), min(max(_enough(array) // users.users, 1), 32)))
    return _turned(copies, array, 2 * beamwidths / resolvable_beams(array), rng, hardware)


def strangers(demand: Demand, array: AntennaArray, rng: np.random.Generator) -> Covariances:
    """Return users spread evenly over the directions that have any, and a little beyond.

    A log shows which directions are used far better than how much: one block of users near the mast spans many beams.
    So users are drawn in inverse proportion to how many others share their direction, and turned at random.
    """
    strongest = demand.users.vectors[demand.users.starts[:-1]]
    strongest = strongest / np.linalg.norm(strongest, axis=1, keepdims=True)
    crowding = squared_magnitude(strongest @ strongest[rng.permutation(len(strongest))[:500]].conj().T).mean(axis=1)
    chances = np.cumsum(1 / (crowding + 1 / 500), dtype=float)
    drawn = np.searchsorted(chances / chances[-1], (np.arange(_enough(array)) + 0.5) / _enough(array))
    spreads = np.minimum(2 * _STRANGER_BEAMWIDTHS / resolvable_beams(array), _MOST_STRANGER_TURN)
    return _turned(demand.users.subset(drawn), array, spreads, rng, demand.hardware)


def _enough(array: AntennaArray) -> int:
    return _SMOOTHED_USERS // (2 if array.elements >= MANY_ELEMENTS else 1)


def _turned(
    users: Covariances, array: AntennaArray, spreads: Floats, rng: np.random.Generator, hardware: Hardware
) -> Covariances:
    turns = rng.standard_normal((2, users.users)) * spreads[:, None]
    ramps = users_toward(array, from_cosines(*turns) * (0, 1, 1)).vectors
    ramps = ramps if hardware.wiring is None else ramps[:, hardware.wiring]
    turned = ramps.repeat(np.diff(users.starts), axis=0)
    turned *= users.vectors
    return replace(users, vectors=turned)


def hedged(demand: Demand, others: Demand | None, fitted: Complexes, rival: Complexes) -> Demand:
    """Return a demand for the least mean loss whose tail is no worse than under the `rival`'s widened beams.

    Users pay for falling below the level that the rival gives 80 % of them, less 0.5 dB. So do the `others`, where the
    rival gives them that much. They also count in the mean, unless the beams `fitted` so far have a clear lead.
    """
    drive = demand.hardware.driven
    rival_gains = demand.gains(drive(rival)).max(axis=0) + 1e-9
    target = np.log(np.quantile(rival_gains, _RIVAL_SHARE) * from_db(-_RIVAL_SLACK_DB))
    lead_db = np.mean(to_db(demand.best_gains(drive(fitted)) / rival_gains + 1e-9))
    guarded = replace(demand, terms=demand.terms.copy())
    guarded.terms[:, SHORTFALL], guarded.terms[:, TARGET] = _USER_PRICE / len(guarded.terms), target
    if others is None:
        return guarded
    terms = others.terms.copy()
    terms[:, LOGARITHMIC] *= np.interp(lead_db, [_CLOSE_RACE_DB, _CLEAR_LEAD_DB], [_STRANGER_WEIGHT, 0])
    terms[:, SHORTFALL] = _STRANGER_PRICE / len(terms)
    terms[:, TARGET] = np.minimum(target, np.log(others.gains(drive(rival)).max(axis=0) + 1e-9))
    return guarded + replace(others, terms=terms)
