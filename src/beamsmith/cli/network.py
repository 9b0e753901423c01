"""Commands of the multicell simulator."""

from pathlib import Path
from typing import Annotated

import typer

from beamsmith.cli.blocks import Changes, RunBlock, ScenarioBlock
from beamsmith.cli.common import AsJson, show
from beamsmith.cli.file_options import with_option_groups

app = typer.Typer()

LEARNED = "adaptive, nn-round, nn-ceil, federated, knn or dqn"
_POLICIES = (
    f"Give it once for each policy: a file from `train`, or first-feasible, covering, exhaustive, always-on, {LEARNED}."
)
_DAY_POLICIES = (
    "Give it once for each policy; savings are on the first. A file from `train`, or standard, threshold-sleep, "
    "planned, always-on, or adaptive, steered-beams or learned-beams with or without -sleep.  "
    "[default: standard, threshold-sleep, planned]"
)

ScenarioName = Annotated[str, typer.Argument(help="A TOML file, or a built-in scenario, such as city or dense-urban.")]
Drops = Annotated[int, typer.Option(help="Independent drops of users, shared by all the policies.")]


@app.command()
@with_option_groups
def network(
    scenario: ScenarioName,
    setting: ScenarioBlock,
    running: RunBlock,
    policy: Annotated[list[str] | None, typer.Option(help=f"{_POLICIES}  [default: adaptive]")] = None,
    drops: Drops = 100,
    as_json: AsJson = False,
) -> None:
    """Simulate a multicell network under sub-array policies."""
    from beamsmith.workflows.network import simulate_network

    run = simulate_network(scenario, policy or ["adaptive"], drops, **setting.arguments(), **running.arguments())
    show(run.to_json(), run.text(), as_json)


@app.command()
@with_option_groups
def energy(
    scenario: ScenarioName,
    setting: ScenarioBlock,
    running: RunBlock,
    policy: Annotated[list[str] | None, typer.Option(help=_DAY_POLICIES)] = None,
    traffic: Annotated[
        Path | None,
        typer.Option(help="A table whose last day is judged.  [default: the scenario's, or a built-in day]"),
    ] = None,
    drops: Drops = 12,
    as_json: AsJson = False,
) -> None:
    """Plan which sectors sleep, and give the electricity saved beside what users pay for it."""
    from beamsmith.network.day.recipes import DEFAULT_POLICIES
    from beamsmith.workflows.energy import daily_energy

    run = daily_energy(
        scenario, policy or DEFAULT_POLICIES, traffic, drops, **setting.arguments(), **running.arguments()
    )
    folder = running.output
    where = (
        f"Open {folder / 'energy.html'}." if folder else "Give -o FOLDER to keep the schedule, the beams and a page."
    )
    show(run.to_json(), f"{run.text()}\n\n{where}", as_json)


@app.command()
def scenario(scenario: ScenarioName, changes: Changes = None, as_json: AsJson = False) -> None:
    """Check a scenario, and list every setting with its value and its meaning."""
    from beamsmith.network.scenario.loading import parse_change
    from beamsmith.workflows.scenario import describe_scenario

    listing = describe_scenario(scenario, dict(map(parse_change, changes or ())))
    show(listing.to_json(), listing.text(), as_json)
