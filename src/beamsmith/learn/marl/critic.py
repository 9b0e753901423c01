"""The default agents' central critic: it learns kinds of user, and values a whole team of beams for them.

It knows that received power is a squared magnitude. It is given no channel, and needs no calibrated array.
"""

from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from beamsmith.antenna.phases import phase_levels
from beamsmith.core.arrays import Complexes
from beamsmith.learn.wolpertinger.layers import Perceptron, State, phasors_of, power_along
from beamsmith.learn.wolpertinger.maddpg import descend
from beamsmith.radio.abilities import FINGERPRINT_SIZE

_DB_PER_NEPER = 10 / np.log(10)
_EVIDENCE = 12.0  # about half of the reports in a session; 6 to 14 did alike on the generated district
_SHARES_RATE = 0.05  # the shares are a mean over about 2,500 sessions
_REPORT_MISFIT = 0.005  # what rounding RSRP to 1 dB and its noise leave unexplained, as a share of the power


class Sessions(NamedTuple):
    """What the agents' users reported in an episode. The first two axes are (agents, samples), as in `State`.

    `trials` (·, ·, steps, elements) are the phase indices that each user was served on, with its `partners`
    (·, ·, steps, others) and Algorithm 1's `rewards` (·, ·, steps). Each agent has a few `auditioned` beams
    (·, ·, few, elements), its beam in service first, and all users heard them all.
    `amplitudes` (·, ·, steps + few × agents) are the roots of the reported powers, with unit norm and 0 for no report.
    `weights` (·, ·) is the share of the users who picked the agent, and 0 if the agent was silent.
    """

    fingerprints: Array
    trials: Array
    partners: Array
    rewards: Array
    auditioned: Array
    amplitudes: Array
    weights: Array

    @classmethod
    def blank(cls, agents: int, elements: int, steps: int, on_air: int, few: int) -> "Sessions":
        """Return one sample of zeros, in the types that the replay memory keeps."""
        layouts: list[tuple[tuple[int, ...], Any]] = [
            ((FINGERPRINT_SIZE,), np.float32),
            ((steps, elements), np.uint8),
            ((steps, on_air - 1), np.int32),
            ((steps,), np.float32),
            ((few, elements), np.uint8),
            ((steps + few * agents,), np.float32),
            ((), np.float32),
        ]
        parts: list[Any] = [np.zeros((agents, 1, *shape), kind) for shape, kind in layouts]
        return cls(*parts)


def packed(vectors: Complexes) -> Array:
    """Lay out kinds (kinds, elements) as the critic holds them, each scaled to ‖v‖² = elements."""
    parts = np.concatenate([vectors.real, vectors.imag], axis=1).T.astype(np.float32)
    return jnp.asarray(parts / np.sqrt(2 * (parts**2).mean(axis=0)))


class CentralCritic(eqx.Module):
    """A user of kind k receives from beam w a power proportional to pₖ(w) = |vₖ · w|² + εₖ, with ‖vₖ‖² = elements.

    `recogniser` guesses a user's kind from its fingerprint. `rewarder` gives Algorithm 1's reward from three levels in
    nepers: the user's beam against its beam in service, that beam itself, and the other beams on air against it.
    """

    vectors: Array  # (real and imaginary × elements, kinds)
    log_floors: Array  # (kinds,)
    recogniser: Perceptron
    rewarder: Perceptron
    reward_per_db: float = eqx.field(static=True)

    def __init__(self, vectors: Complexes, width: int, reward_per_db: float, rng: np.random.Generator) -> None:
        self.reward_per_db = reward_per_db
        self.vectors = packed(vectors)
        self.log_floors = jnp.asarray(np.zeros(len(vectors), np.float32))
        self.recogniser = Perceptron([FINGERPRINT_SIZE, width, len(vectors)], rng)
        self.rewarder = Perceptron([3, width, 1], rng)

    def power(self, phasors: Array) -> Array:
        """Map cosines and sines (..., 2 × elements) to pₖ (..., kinds)."""
        power = power_along(
            phasors.reshape(-1, len(self.vectors)), self.vectors / jnp.linalg.norm(self.vectors, axis=0)
        )
        return (power + jnp.exp(self.log_floors)).reshape(*phasors.shape[:-1], -1)

    def reward(self, own: Array, in_service: Array, leaked: Array) -> Array:
        """Map three powers of one shape to the reward that Algorithm 1 is expected to give."""
        levels = jnp.log(own / in_service), jnp.log(own), jnp.log(leaked / own + 0.01)
        # Matrix products this narrow are slow, so the layers are sums, with the hidden units on the first axis.
        (inner, outer), (biases, offset) = self.rewarder.weights, self.rewarder.biases
        hidden = biases.T + sum(row[:, None] * level.ravel() for row, level in zip(inner, levels, strict=True))
        return ((outer * jax.nn.relu(hidden)).sum(axis=0) + offset[0]).reshape(own.shape)


def _log_likelihoods(critic: CentralCritic, batch: Sessions, bits: int) -> tuple[Array, Array, Array]:
    """Return those of each kind (agents, samples, kinds), and its power on the tried beams and the one in service.

    A user's path loss is unknown, so a kind is judged by the angle φ between its amplitudes and the reported ones.
    Its likelihood is (sin²φ + misfit)^−evidence.
    """
    _, samples, steps = batch.rewards.shape
    tried = critic.power(_phasors(batch.trials, bits))  # (agents, samples, steps, kinds)
    auditioned = critic.power(_phasors(batch.auditioned, bits))
    pooled = auditioned.transpose(1, 2, 0, 3).reshape(samples, -1, tried.shape[-1])
    own, shared = jnp.split(batch.amplitudes, [steps], axis=-1)
    along = (own[..., None] * jnp.sqrt(tried)).sum(axis=2) + jnp.einsum("asb,sbk->ask", shared, jnp.sqrt(pooled))
    length = ((own > 0)[..., None] * tried).sum(axis=2) + jnp.einsum("asb,sbk->ask", 1.0 * (shared > 0), pooled)
    return -_EVIDENCE * jnp.log(1 - along**2 / (length + 1e-6) + _REPORT_MISFIT), tried, auditioned[:, :, 0]


@partial(jax.jit, static_argnames="bits")
def newcomers_gains(critic: CentralCritic, newcomers: CentralCritic, batch: Sessions, bits: int) -> Array:
    """Return how much better (kinds,) the sessions would be explained if the critic had each of these other kinds."""
    known, new = (_log_likelihoods(each, batch, bits)[0] for each in (critic, newcomers))
    return (batch.weights[..., None] * jax.nn.relu(new - known.max(axis=-1, keepdims=True))).sum(axis=(0, 1))


def _loss(critic: CentralCritic, batch: Sessions, bits: int) -> tuple[Array, Array]:
    """Return the loss, and the share of the users that is of each kind.

    The loss is the mixture's negative log-likelihood, plus the squared error of Algorithm 1's reward for each user's
    likeliest kind.
    """
    agents, samples, steps = batch.rewards.shape
    log_likelihoods, tried, in_service = _log_likelihoods(critic, batch, bits)
    joint = jax.nn.log_softmax(critic.recogniser(batch.fingerprints)) + log_likelihoods

    tried, in_service = jax.lax.stop_gradient((tried, in_service))
    kind, sample, step = joint.argmax(axis=-1), jnp.arange(samples)[:, None], jnp.arange(steps)
    leaks = tried[batch.partners, sample[..., None], step[:, None], kind[..., None, None]] * (batch.partners >= 0)
    agent = jnp.arange(agents)[:, None, None]
    expected = critic.reward(
        tried[agent, sample, step, kind[..., None]], in_service[agent, sample, kind[..., None]], leaks.sum(axis=-1)
    )
    weights = batch.weights / (batch.weights.sum() + 1e-9)
    losses = ((expected - batch.rewards) ** 2).mean(axis=-1) - jax.nn.logsumexp(joint, axis=-1)
    return (weights * losses).sum(), (weights[..., None] * jax.nn.softmax(joint)).sum(axis=(0, 1))


def _phasors(phase_indices: Array, bits: int) -> Array:
    """Look up what `phasors_of` would compute."""
    levels = phase_levels(bits).astype(np.complex64)
    return jnp.concatenate([jnp.asarray(part)[phase_indices] for part in (levels.real, levels.imag)], axis=-1)


@partial(jax.jit, static_argnames="bits")
def train_critic(
    critic: CentralCritic, moments: Any, shares: Array, batches: Sessions, rate: float, bits: int
) -> tuple[CentralCritic, Any, Array]:
    """Take an Adam step on each of a stack of minibatches. `shares` (kinds,) is a running mean of the kinds' shares."""

    def step(carried: tuple[CentralCritic, Any, Array], batch: Sessions) -> tuple[Any, None]:
        critic, moments, shares = carried
        gradients, seen = jax.grad(_loss, has_aux=True)(critic, batch, bits)
        critic, moments = descend(critic, gradients, moments, rate)
        # Adam's steps would lengthen the vectors, and so slow their turning.
        vectors = critic.vectors / jnp.sqrt(2 * (critic.vectors**2).mean(axis=0))
        critic = eqx.tree_at(lambda each: each.vectors, critic, vectors)
        return (critic, moments, shares + _SHARES_RATE * (seen - shares)), None

    return jax.lax.scan(step, (critic, moments, shares), batches)[0]


def team_value(
    critic: CentralCritic, shares: Array, state: State, own_rad: Array, team_rad: Array, sharpness: Array | float
) -> Array:
    """Return Q (agents, samples) if one agent sends `own_rad` (agents, samples, elements) and the rest `team_rad`.

    `team_rad` is (agents, 1, elements). Each kind counts by its share, and takes a soft maximum of the beams,
    (Σ p^sharpness)^(1 / sharpness). Q is `reward_per_db` times that level, plus Algorithm 1's reward from the kinds
    that pick this agent. The discount is 0, which is exact: no step of a session changes where the next one starts.
    """
    own, team, in_service = (critic.power(phasors_of(each)) for each in (own_rad, team_rad, state.phases_rad[:, :1]))
    agents, strongest = len(team), team.max(axis=0)
    others = partial(jnp.tensordot, 1 - jnp.eye(agents), axes=1)
    claim = (own / strongest) ** sharpness
    claims = claim + others((team / strongest) ** sharpness) + 1e-12
    leaked = others(team) * min(state.partners.shape[2] / max(agents - 1, 1), 1)
    rewards = jax.lax.stop_gradient(claim / claims) * critic.reward(own, in_service, leaked)
    return jnp.dot(critic.reward_per_db * _DB_PER_NEPER / sharpness * jnp.log(claims) + rewards, shares)
