"""Learn a codebook with one agent for each beam."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.steering import steering_codebook
from beamsmith.core.errors import check_range
from beamsmith.learn.marl.environment import BeamEnvironment
from beamsmith.learn.marl.episodes import AUDITIONED
from beamsmith.learn.marl.published import PublishedTrainer
from beamsmith.learn.marl.settings import MarlSettings, TeamSettings
from beamsmith.learn.marl.team import TeamTrainer
from beamsmith.learn.runs import Predecessor, Run
from beamsmith.learn.wolpertinger.agents import MAX_AGENTS
from beamsmith.radio.abilities import FullRadio


def learn_by_marl(
    radio: FullRadio,
    beams: int,
    bits: int,
    rng: np.random.Generator,
    run: Run | None = None,
    settings: MarlSettings | None = None,
    move: Callable[[], object] | None = None,
) -> Codebook:
    """Start from evenly spaced steering beams, and return the beams in service when the budget of `run` is spent.

    Each of them was transmitted, and won its place on the users' reports. `move` is called before each episode.
    """
    check_range("the number of beams", beams, 1, MAX_AGENTS)
    run, settings = run or Run(), settings or MarlSettings()
    environment = BeamEnvironment(radio, steering_codebook(radio.array, beams, bits), settings.environment, move)
    trainer = (
        TeamTrainer(environment, settings.listeners, settings.agents, rng)
        if isinstance(settings.agents, TeamSettings)
        else PublishedTrainer(environment, settings.listeners, settings.agents, rng)
    )
    cost = environment.episode_transmissions + AUDITIONED * beams
    before = Predecessor(partial(_first_release_cost, settings, beams, radio.user_beams), "service", trainer.start_from)
    identity = {"bits": bits, **asdict(settings)}
    for done in run.rounds("MARL", radio, rng, trainer, trainer.beams, cost, identity, before):
        trainer.play_episode(done)
    return environment.service.noting(method="marl")


def _first_release_cost(settings: MarlSettings, beams: int, user_beams: int, stored: Mapping[str, Any]) -> int | None:
    """Return an episode's cost in a run of the same preset that the first release stored, or None for any other."""
    networks = "periodic" if isinstance(settings.agents, TeamSettings) else settings.agents.networks
    if "leakage_weight" not in stored or stored["agents"]["networks"] != networks:
        return None
    episode = stored["environment"]
    soundings = episode["fingerprint"] * (1 if episode["sessions"] else episode["episode_steps"] + 1)
    return int(beams * (user_beams + episode["lanes"] * (episode["episode_steps"] + soundings) + AUDITIONED))
