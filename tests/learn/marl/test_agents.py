from dataclasses import replace
from itertools import product

import jax
import numpy as np
import pytest

from beamsmith.antenna.array import AntennaArray
from beamsmith.core.arrays import complex_normal
from beamsmith.core.errors import InputError
from beamsmith.learn.marl.critic import CentralCritic, packed
from beamsmith.learn.marl.kinds import clean_kinds
from beamsmith.learn.marl.settings import PRESETS
from beamsmith.learn.wolpertinger.agents import Agents, state_of
from beamsmith.learn.wolpertinger.dense import DenseActors, DenseCritics
from beamsmith.learn.wolpertinger.maddpg import Transitions, choose_actions
from beamsmith.learn.wolpertinger.neighbours import nearest_phases
from beamsmith.learn.wolpertinger.noise import ornstein_uhlenbeck
from beamsmith.learn.wolpertinger.replay import Replay
from beamsmith.learn.wolpertinger.settings import AgentSettings


@pytest.mark.parametrize("count", [1, 6])
def test_nearest_beams_match_an_exhaustive_search(rng, count):
    wanted = rng.uniform(-np.pi, np.pi, (40, 5)).astype(np.float32)
    every_beam = np.pi / 2 * np.array(list(product(range(4), repeat=5)))
    distances = (np.angle(np.exp(1j * (wanted[:, None] - every_beam))) ** 2).sum(axis=-1)
    found = np.asarray(jax.jit(nearest_phases, static_argnums=(1, 2))(wanted, 2, count))
    np.testing.assert_allclose(((found - wanted) ** 2).sum(axis=-1).T, np.sort(distances)[:, :count], atol=1e-4)
    np.testing.assert_allclose(np.sin(2 * found), 0, atol=1e-5)


def test_the_critic_picks_among_the_neighbours():
    state = state_of(np.zeros((1, 1, 0)), np.zeros((1, 1, 3)), np.zeros((1, 1, 0)))
    actors = jax.tree_util.Partial(lambda state: state.phases_rad)
    critics = jax.tree_util.Partial(lambda state, own, others: own[..., 1])
    noise_rad = np.array([[[0.7, 0.6, 0.1]]], np.float32)
    np.testing.assert_allclose(choose_actions(actors, critics, state, noise_rad, 2, 1), [[[0, 0, 0]]])
    np.testing.assert_allclose(choose_actions(actors, critics, state, noise_rad, 2, 3), [[[0, np.pi / 2, 0]]])


def test_noise_has_unit_variance_and_the_stated_memory(rng):
    first = rng.standard_normal(50_000)
    second = ornstein_uhlenbeck(first, 0.15, rng)
    assert second.var() == pytest.approx(1, abs=0.03)
    assert np.corrcoef(first, second)[0, 1] == pytest.approx(0.85, abs=0.01)


def test_replay_keeps_the_latest_samples_together(rng):
    def samples(numbers):
        values = np.array([numbers], float)
        return Transitions((), 2 * values, values, (), values > 0)

    replay = Replay(samples([0]), capacity=5)
    for start in (1, 4, 7):
        replay.add(samples(range(start, start + 3)))
    batch = replay.draw(200, rng)
    assert set(batch.rewards[0]) == {5, 6, 7, 8, 9}
    assert (batch.actions_rad == 2 * batch.rewards).all()


def test_the_published_networks_have_the_papers_sizes(rng):
    settings = PRESETS["published"].agents
    actors = DenseActors(1, 24, 32, settings.actor_width, rng)
    critics = DenseCritics(1, 4, 24, 32, settings.critic_width, rng)
    assert [weights.shape[1:] for weights in actors.layers.weights] == [(56, 560), (560, 560), (560, 32)]
    assert [weights.shape[1:] for weights in critics.layers.weights] == [(352, 1680), (1680, 1680), (1680, 1)]


def test_dense_agents_solve_a_game_whose_values_are_known(rng):
    """An agent earns b − (a − 1)² for its action a and its partner's b. Its best play is 1, for 1 / (1 − γ)."""
    settings = AgentSettings(
        *("dense", 16, 64),
        actor_rate=(0.002, 0.0),
        critic_rate=(0.01, 0.001),
        discount=0.5,
        replay_samples=1024,
        batch_samples=128,
        neighbours=1,
        noise_rad=(0.5, 0.5),
    )
    state = state_of(np.ones((2, 32, 1)), np.zeros((2, 32, 1)), np.repeat([1, 0], 32).reshape(2, 32, 1))
    agents = Agents(state, 8, settings, rng)
    for done in np.linspace(0, 1, 400):
        actions = agents.explore(state, done)
        rewards = (actions[::-1] - (actions - 1) ** 2)[..., 0]
        agents.learn(state, actions, rewards, state, np.ones((2, 32), bool), done)
    np.testing.assert_allclose(agents.exploit(state), 1, atol=0.2)
    value = jax.jit(lambda critics, partner: critics(state, np.ones((2, 32, 1)), partner))
    for partner, wanted in ((1.0, 2.0), (0.5, 1.5)):
        np.testing.assert_allclose(value(agents.networks.critics, np.full((2, 32, 1), partner)), wanted, atol=0.25)


@pytest.mark.slow
@pytest.mark.parametrize(("penalty", "stuck"), [(0.0, True), (30.0, False)])
def test_at_the_papers_rate_the_actors_stick_at_half_a_turn_unless_penalised(rng, penalty, stuck):
    settings = replace(PRESETS["published"].agents, critic_width=32, batch_samples=100, output_penalty=penalty)
    state = state_of(rng.random((1, 100, 24)), rng.uniform(-3, 3, (1, 100, 32)), np.zeros((1, 100, 0)))
    agents = Agents(state, 3, settings, rng)
    for _ in range(60):
        actions = agents.explore(state, 0)
        agents.learn(state, actions, np.cos(actions - 0.3).mean(axis=-1), state, np.ones((1, 100), bool), 0)
    assert ((np.abs(agents.networks.actors(state)) > 3.1).mean() > 0.9) == stuck


def test_cleaning_brings_a_noisy_direction_back_and_leaves_an_uncalibrated_one_alone(rng):
    array = AntennaArray.parse("8x8")
    true = np.array([np.exp(1j * np.pi * np.add.outer(0.3 * np.arange(8), -0.55 * np.arange(8))).ravel()] * 2)
    true[1] *= np.exp(2j * np.pi * rng.random(64))
    critic = CentralCritic(true + complex_normal(rng, true.shape), 1, 1.0, rng)
    wanted, before, after = map(np.asarray, (packed(true), critic.vectors, clean_kinds(critic, array).vectors))
    np.testing.assert_allclose(after[:, 1], before[:, 1], atol=1e-5)
    assert np.sum((after - wanted)[:, 0] ** 2) < 0.6 * np.sum((before - wanted)[:, 0] ** 2)


def test_networks_that_would_not_fit_are_refused(rng):
    state = state_of(np.zeros((64, 1, 24)), np.zeros((64, 1, 32)), np.zeros((64, 1, 3)))
    with pytest.raises(InputError, match="use fewer beams"):
        Agents(state, 3, PRESETS["published"].agents, rng)
