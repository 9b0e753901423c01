"""Each learned policy, from a scenario to the trained result."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from beamsmith.core.compiled import map_threads
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.extras import require_extra
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.snapshot.policies.adaptive import Adaptive
from beamsmith.network.snapshot.policies.dqn import Dqn
from beamsmith.network.snapshot.policies.learned import Learned, NearestNeighbours, TwoNetworks
from beamsmith.network.snapshot.policies.own_beams import AdaptiveSleep, OwnBeams
from beamsmith.network.snapshot.training.regression import (
    FEDERATED_ROUNDS,
    MAX_LAYERS,
    MAX_NEURONS,
    MAX_ROUNDS,
    PAPER_MSE_LIMIT,
    PAPER_SHAPE,
    Fit,
    constant_mse,
    fit_centrally,
    fit_federated,
    search_shapes,
)
from beamsmith.network.snapshot.training.samples import PAPER_LABELS, PAPER_SAMPLES, VECTORS, collect_samples
from beamsmith.network.snapshot.training.surveys import SURVEYED_USERS, train_adaptive

DQN_ROUNDS = 30


@dataclass(frozen=True, eq=False)
class Trained:
    """A policy, and for JSON how its training went."""

    policy: Learned
    summary: dict[str, Any]


@dataclass(frozen=True)
class Recipe:
    """`train` takes the scenario, the seed, and any of `options` as keywords. It makes a policy of class `kind`."""

    kind: type[Learned]
    train: Callable[..., Trained]
    options: tuple[str, ...] = ()


def _named_networks(name: str, scenario: Scenario, seed: int, present_first: bool = False, **options: Any) -> Trained:
    if options.get("search") and options.keys() & {"layers", "neurons"}:
        raise InputError("a search chooses the layers and neurons, so leave them out")
    (se_fit, ee_fit), summary = _two_networks(scenario, seed, name == "federated", **options)
    return Trained(TwoNetworks(name, se_fit.network, ee_fit.network, present_first), summary)


@lru_cache(maxsize=8)  # nn-round and nn-ceil share their networks
def _two_networks(
    scenario: Scenario,
    seed: int,
    federated: bool,
    samples: int = PAPER_SAMPLES,
    layers: int = PAPER_SHAPE[0],
    neurons: int = PAPER_SHAPE[1],
    rounds: int = FEDERATED_ROUNDS,
    search: int = False,
    labels: str = PAPER_LABELS,
) -> tuple[list[Fit], dict[str, Any]]:
    check_range("the number of hidden layers", layers, 1, MAX_LAYERS)
    check_range("the number of neurons in a layer", neurons, 1, MAX_NEURONS)
    check_range("the number of rounds", rounds, 1, MAX_ROUNDS)
    collected = collect_samples(scenario, seed, samples, labels=labels)
    parts, shape = collected.split(np.random.default_rng(seed)), (layers, neurons)
    if search:
        searches = [search_shapes(*parts, vector, seed) for vector in VECTORS]
        fits = [min(tried, key=lambda fit: fit.validation_mse.min()) for tried in searches]
    elif federated:
        fits = [fit_federated(*parts, vector, seed, shape, rounds) for vector in VECTORS]
    else:
        fits = map_threads(lambda vector: fit_centrally(*parts, vector, seed, shape), VECTORS)
    networks = {
        vector: {
            "layers": fit.shape[0],
            "neurons": fit.shape[1],
            "training_mse": float(fit.training_mse[fit.best]),
            "validation_mse": float(fit.validation_mse[fit.best]),
            "within_limit": bool(fit.validation_mse[fit.best] <= PAPER_MSE_LIMIT),
        }
        for vector, fit in zip(VECTORS, fits, strict=True)
    }
    return fits, {
        "samples": len(collected),
        "labels": labels,
        "networks": networks,
        "mse_limit": PAPER_MSE_LIMIT,
        "constant_mse": constant_mse(*parts),
    }


def _nearest_neighbours(scenario: Scenario, seed: int, samples: int = PAPER_SAMPLES, neighbours: int = 5) -> Trained:
    collected = collect_samples(scenario, seed, samples)
    check_range("the number of neighbours", neighbours, 1, len(collected))
    policy = NearestNeighbours(collected.se, collected.configuration, neighbours)
    return Trained(policy, {"samples": len(collected), "neighbours": neighbours})


def _dqn(scenario: Scenario, seed: int, rounds: int = DQN_ROUNDS) -> Trained:
    require_extra("neural", "training dqn")
    from beamsmith.network.snapshot.training.reinforcement import train_dqn

    policy, rewards = train_dqn(scenario, seed, rounds)
    return Trained(policy, {"rounds": rounds, "mean_reward_by_round": rewards})


_NETWORK_OPTIONS = ("samples", "layers", "neurons", "labels", "present_first")


def _adaptive(scenario: Scenario, seed: int, samples: int = SURVEYED_USERS) -> Trained:
    return Trained(train_adaptive(scenario, seed, samples), {"samples": samples})


RECIPES = {
    "adaptive": Recipe(Adaptive, _adaptive, ("samples",)),
    "nn-round": Recipe(TwoNetworks, partial(_named_networks, "nn-round"), (*_NETWORK_OPTIONS, "search")),
    "nn-ceil": Recipe(TwoNetworks, partial(_named_networks, "nn-ceil"), (*_NETWORK_OPTIONS, "search")),
    "federated": Recipe(TwoNetworks, partial(_named_networks, "federated"), (*_NETWORK_OPTIONS, "rounds")),
    "knn": Recipe(NearestNeighbours, _nearest_neighbours, ("samples", "neighbours")),
    "dqn": Recipe(Dqn, _dqn, ("rounds",)),
}
LEARNED_POLICIES = tuple(RECIPES)
# The first release trained these. Its files still run, but `energy` now plans beams and sleep for itself.
STORED_ONLY: dict[str, type[Learned]] = {"adaptive-sleep": AdaptiveSleep} | {
    f"{beams}-beams{sleep}": OwnBeams for beams in ("steered", "learned") for sleep in ("", "-sleep")
}


def refuse_stored_only(name: object) -> None:
    if name in STORED_ONLY:
        raise InputError(f"{name} is a policy of `energy`, which plans it for a day of traffic; run that instead")


def train_policy(name: str, scenario: Scenario, seed: int, **options: Any) -> Trained:
    """Train one of `LEARNED_POLICIES`. An option that does not apply to it is refused."""
    refuse_stored_only(name)
    if name not in RECIPES:
        raise InputError(f"{name!r} is not a policy that can be trained; choose from {', '.join(LEARNED_POLICIES)}")
    recipe = RECIPES[name]
    for option in options:
        if option not in recipe.options:
            raise InputError(f"`{option}=` does not apply to {name}, which takes {', '.join(recipe.options) or 'none'}")
    check_range("the seed", seed, 0, 2**63 - 1)
    with threadpool_limits(1):  # so that the weights do not depend on the number of cores
        return recipe.train(scenario, seed, **options)
