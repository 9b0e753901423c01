"""Two moves that gradients cannot make: a takeover by an idle agent, and the split of a common kind of user."""

import equinox as eqx
import numpy as np

from beamsmith.antenna.phases import weights_of
from beamsmith.core.arrays import Floats, Ints, squared_magnitude
from beamsmith.learn.marl.critic import CentralCritic
from beamsmith.learn.wolpertinger.angles import indices_of

_RARE = 0.15  # of an even share
_MOST_SPLITS = 4
_SPLIT_SPREAD = 0.3  # against parts of 0.7, so the two halves start alike
_LEAST_NEPERS = 0.01  # keeps every agent and every kind in the draw


def draw_takeover(critic: CentralCritic, shares: Floats, beams: Ints, bits: int, rng: np.random.Generator) -> Ints:
    """Return `beams` (agents, elements), of which one is now matched to a kind of user.

    The less an agent would be missed, and the more that a kind's beam would add, the likelier they are to be drawn.
    """
    real, imaginary = np.split(np.asarray(critic.vectors).T, 2, axis=1)
    vectors = real + 1j * imaginary
    matched = indices_of(-np.angle(vectors), bits)
    power = squared_magnitude(weights_of(np.concatenate([beams, matched]), bits) @ vectors.T)
    served, offered = np.split(np.log(power + np.exp(np.asarray(critic.log_floors))), [len(beams)])
    ranked = np.sort(served, axis=0)
    missed = (served - ranked[max(len(beams) - 2, 0)]).clip(0) @ shares
    added = (offered - ranked[-1]).clip(0) @ shares
    changed = beams.copy()
    changed[_draw((missed + _LEAST_NEPERS) ** -2, rng)] = matched[_draw((added + _LEAST_NEPERS) ** 4, rng)]
    return changed


def split_common_kinds(critic: CentralCritic, shares: Floats, rng: np.random.Generator) -> tuple[CentralCritic, Floats]:
    """Replace a few kinds that hardly any user is of with disturbed copies of common ones."""
    vectors, log_floors, shares = np.array(critic.vectors), np.array(critic.log_floors), np.array(shares)
    for rare in np.flatnonzero(shares < _RARE / len(shares))[:_MOST_SPLITS]:
        common = _draw(shares**2, rng)
        vectors[:, rare] = vectors[:, common] + _SPLIT_SPREAD * rng.standard_normal(len(vectors))
        log_floors[rare] = log_floors[common]
        shares[[rare, common]] = shares[common] / 2
    return eqx.tree_at(lambda each: (each.vectors, each.log_floors), critic, (vectors, log_floors)), shares


def _draw(odds: Floats, rng: np.random.Generator) -> int:
    return int(rng.choice(len(odds), p=odds.astype(float) / odds.sum(dtype=float)))
