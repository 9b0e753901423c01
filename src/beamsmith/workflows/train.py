"""`beamsmith train`: train a policy for a scenario, and store it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from beamsmith.core.files import PathLike, check_writable
from beamsmith.core.guard import guarding_inputs
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.snapshot.policies.learned import Learned
from beamsmith.network.snapshot.training.recipes import train_policy
from beamsmith.network.snapshot.training.storage import write_policy
from beamsmith.workflows.network import changed_scenario


@dataclass(frozen=True, eq=False)
class PolicyTraining:
    """A trained policy, how its training went, and the file that holds it."""

    policy: Learned
    summary: dict[str, Any]
    file: Path | None

    def to_json(self) -> dict[str, Any]:
        return {"policy": self.policy.name, **self.summary, "file": self.file}

    def text(self) -> str:
        summary = self.summary
        lines = [
            f"Trained {self.policy.name}" + (f" on {summary['samples']:,} samples." if "samples" in summary else ".")
        ]
        for vector, fit in summary.get("networks", {}).items():
            lines.append(
                f"{vector.upper()} network, {fit['layers']} × {fit['neurons']}: validation MSE "
                f"{fit['validation_mse']:.3g}, {'within' if fit['within_limit'] else 'above'} the paper's limit of "
                f"{summary['mse_limit']}. A constant gives {summary['constant_mse']:.3g}."
            )
        if rewards := summary.get("mean_reward_by_round"):
            lines.append(
                f"Mean reward an admission: {rewards[0]:.3f} in the first round, {rewards[-1]:.3f} in the last."
            )
        return "\n".join(lines + [f"Wrote {self.file}"] * (self.file is not None))


@guarding_inputs()
def train(
    scenario: Scenario | PathLike,
    policy: str,
    output: PathLike | None = None,
    *,
    seed: int = 0,
    all_los: bool = False,
    changes: Mapping[str, Any] | None = None,
    samples: int | None = None,
    layers: int | None = None,
    neurons: int | None = None,
    search: bool = False,
    neighbours: int | None = None,
    rounds: int | None = None,
    labels: str | None = None,
    present_first: bool = False,
) -> PolicyTraining:
    """Train `policy` on drops that no test uses, and write it to `output` if that is given.

    None leaves an option at the policy's default. An option that does not apply to the policy is refused.

    The file is JSON, with `format` "beamsmith-policy", `version`, `policy`, `seed`, `training`, `scenario`, `catalogue`
    and `parameters`. Using it in another scenario gives a warning, and with another catalogue it is refused.
    """
    check_writable(output)
    loaded = changed_scenario(scenario, all_los, changes)
    options = {"samples": samples, "layers": layers, "neurons": neurons, "neighbours": neighbours, "rounds": rounds}
    choices = {"search": search or None, "labels": labels, "present_first": present_first or None}
    given = {name: value for name, value in (options | choices).items() if value is not None}
    trained = train_policy(policy, loaded, seed, **given)
    if output is not None:
        write_policy(trained, loaded, seed, output)
    return PolicyTraining(trained.policy, trained.summary, None if output is None else Path(output))
