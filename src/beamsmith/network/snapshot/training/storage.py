"""A trained policy as JSON, with the catalogue and the scenario that it was trained for."""

import json
import logging
from typing import Any

from beamsmith.antenna.catalogue import Catalogue
from beamsmith.core.checkpoints import Checkpoint, fingerprint, first_difference
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike, check_format, reading, to_json, write_text
from beamsmith.io.tables import read_text
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.scenario.stored import comparable, with_stored_sites
from beamsmith.network.snapshot.policies.learned import Learned
from beamsmith.network.snapshot.training.recipes import RECIPES, STORED_ONLY, Trained, train_policy

FORMAT = "beamsmith-policy"
VERSION = 2
_MAX_BYTES = 1 << 25
_KINDS = {name: recipe.kind for name, recipe in RECIPES.items()} | STORED_ONLY

_log = logging.getLogger("beamsmith")


def write_policy(trained: Trained, scenario: Scenario, seed: int, path: PathLike) -> None:
    """Write the policy atomically."""
    content = {
        "format": FORMAT,
        "version": VERSION,
        "policy": trained.policy.name,
        "seed": seed,
        "training": trained.summary,
        "scenario": scenario.to_json(),
        "catalogue": scenario.catalogue.to_json(),
        "parameters": trained.policy.to_json(),
    }
    write_text(path, to_json(content) + "\n")


def read_policy(path: PathLike, scenario: Scenario) -> Learned:
    """Read a policy to run on `scenario`, whose catalogue must be the one that it was trained with."""
    with reading(path, "a trained policy") as file:
        check_range("the size in bytes", file.stat().st_size, 1, _MAX_BYTES)
        content = json.loads(read_text(file))
        if not isinstance(content, dict):
            raise InputError("is not a trained policy; `beamsmith train` makes one")
        check_format(content, FORMAT, VERSION)
        try:
            if (name := content["policy"]) not in _KINDS:
                raise InputError(f"its policy must be one of {', '.join(_KINDS)}, not {str(name)[:40]!r}")
            _check_catalogue(Catalogue.from_entries(content["catalogue"]), scenario.catalogue)
            scenario = with_stored_sites(scenario, content["scenario"])
            policy = _KINDS[name].from_json(name, content["parameters"], scenario)
            change = first_difference(content["scenario"], comparable(scenario, content["scenario"]), "scenario")
        except KeyError as error:
            raise InputError(f"has no {error}") from error
    if change:
        _log.info("%s was trained on another scenario: %s", path, change.removeprefix("scenario."))
    return policy


def policy_named(name: str, scenario: Scenario, seed: int, run: Checkpoint | None = None, **options: Any) -> Learned:
    """Train a policy on the fly. A `run` of this scenario and seed keeps it, so that resuming trains nothing."""
    part = f"policy-{name}-{fingerprint(options)}"
    if run is not None and (stored := run.load(part)) is not None:
        return _KINDS[name].from_json(name, json.loads(stored["parameters"].item()), scenario)
    _log.info("Training %s on other drops than it is tested on", name)
    policy = train_policy(name, scenario, seed, **options).policy
    if run is not None:
        run.save(part, {"parameters": to_json(policy.to_json()).encode()})
    return policy


def _check_catalogue(trained: Catalogue, given: Catalogue) -> None:
    if len(trained) != len(given):
        difference = f"it had {len(trained)} configurations, not {len(given)}"
    elif trained.to_json() != given.to_json():
        first = [before == now for before, now in zip(trained.to_json(), given.to_json(), strict=True)].index(False)
        difference = f"configuration {first} was {trained.label(first)}, not {given.label(first)}"
    else:
        return
    raise InputError(f"was trained with another catalogue ({difference}); train it again on this scenario")
