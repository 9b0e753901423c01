"""Recipes by name, or from a policy that was trained for the snapshot engine."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from os import fspath
from pathlib import Path
from typing import TypeAlias

import numpy as np

from beamsmith.core.errors import InputError
from beamsmith.network.coverage.sweeps import on_whole_array
from beamsmith.network.day.recipes import RECIPES, Recipe
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.snapshot.policies.protocol import Controller
from beamsmith.network.snapshot.registry import POLICIES, PolicyLike
from beamsmith.network.snapshot.training import read_policy

RecipeLike: TypeAlias = Recipe | PolicyLike

_log = logging.getLogger("beamsmith")


def resolve_recipes(wanted: Sequence[RecipeLike], scenario: Scenario) -> list[Recipe]:
    """Return the recipes in order. The first is the reference, so `standard` is put before one that is alone.

    A policy from a file keeps the name that it was trained under, or takes the file's if that name is in use.
    """
    distinct, recipes = list(dict.fromkeys([wanted] if isinstance(wanted, str) else wanted)), dict[str, Recipe]()
    for item in distinct if len(distinct) > 1 else dict.fromkeys(["standard", *distinct]):
        recipe = _recipe(item, scenario)
        if not isinstance(item, Recipe | Controller) and recipe.name != item and recipe.name in (*recipes, *distinct):
            recipe = replace(recipe, name=fspath(item))
        if recipes.setdefault(recipe.name, recipe) is not recipe:
            raise InputError(f"two policies are named {recipe.name!r}")
    return list(recipes.values())


def _recipe(item: RecipeLike, scenario: Scenario) -> Recipe:
    if isinstance(item, Recipe):
        return item
    if isinstance(item, Controller):
        return _of_controller(item, scenario)
    if item in RECIPES:
        return RECIPES[str(item)]
    if item in POLICIES:
        return _like_adaptive(str(item))
    if Path(item).exists() or Path(item).suffix:
        return _of_controller(read_policy(item, scenario), scenario)
    nearest = get_close_matches(fspath(item), RECIPES, n=1, cutoff=0)[0]
    raise InputError(f"unknown policy {item!r}; did you mean {nearest}? The policies are {', '.join(RECIPES)}")


def _of_controller(policy: Controller, scenario: Scenario) -> Recipe:
    """Its own beams become the sweep, and its anchors never sleep."""
    if policy.codebooks is None:
        recipe = _like_adaptive(policy.name)
    else:
        beams = np.array([on_whole_array(scenario, own) for own in policy.codebooks.weights])
        recipe = Recipe(policy.name, beams, thrifty=True)
    return replace(recipe, sleeps=policy.anchors is not None, anchors=policy.anchors)


def _like_adaptive(name: str) -> Recipe:
    if name not in RECIPES:
        _log.warning("%s chooses from the paper's catalogue, which a day does not use, so it runs as adaptive", name)
    return replace(RECIPES["adaptive"], name=name)
