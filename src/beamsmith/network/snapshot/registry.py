"""Policies by name or from a file."""

from collections.abc import Sequence
from difflib import get_close_matches
from os import fspath
from pathlib import Path
from typing import TypeAlias

from beamsmith.core.checkpoints import Checkpoint
from beamsmith.core.errors import InputError
from beamsmith.core.files import PathLike
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.snapshot.policies.protocol import Controller
from beamsmith.network.snapshot.policies.rules import AlwaysOn, Covering, Exhaustive, FirstFeasible
from beamsmith.network.snapshot.training import LEARNED_POLICIES, policy_named, read_policy
from beamsmith.network.snapshot.training.recipes import refuse_stored_only

PolicyLike: TypeAlias = Controller | PathLike

RULES: dict[str, Controller] = {rule.name: rule for rule in (FirstFeasible(), Covering(), Exhaustive(), AlwaysOn())}
POLICIES = (*RULES, *LEARNED_POLICIES)


def resolve_policies(
    wanted: Sequence[PolicyLike], scenario: Scenario, seed: int, run: Checkpoint | None = None
) -> dict[str, Controller]:
    """Return each policy under its name, training those that need it once all the others have been checked.

    A policy from a file keeps the name that it was trained under, or takes the file's if that name is in use.
    Those trained here are kept in `run`, and are read from it the next time.
    """
    distinct = list(dict.fromkeys([wanted] if isinstance(wanted, str) else wanted))
    named = {item for item in distinct if isinstance(item, str) and item in POLICIES}
    policies: dict[str, Controller | None] = {}
    for item in distinct:
        if isinstance(item, Controller):
            if item.name in policies or item.name in named:
                raise InputError(f"two policies are named {item.name!r}")
            policies[item.name] = item
        elif isinstance(item, str) and item in named:
            policies[item] = RULES.get(item)
        elif Path(item).exists() or Path(item).suffix:
            policy = read_policy(item, scenario)
            policies[fspath(item) if policy.name in policies or policy.name in named else policy.name] = policy
        else:
            refuse_stored_only(item)
            nearest = get_close_matches(fspath(item), POLICIES, n=1, cutoff=0)[0]
            raise InputError(f"unknown policy {item!r}; did you mean {nearest}? The policies are {', '.join(POLICIES)}")
    return {name: policy or policy_named(name, scenario, seed, run) for name, policy in policies.items()}
