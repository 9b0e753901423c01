"""Commands of the multicell simulator."""

from pathlib import Path
from typing import Annotated

import typer

from beamsmith.cli.blocks import RunBlock, ScenarioBlock
from beamsmith.cli.common import AsJson, show
from beamsmith.cli.file_options import with_option_groups

app = typer.Typer()

LEARNED = (
    "adaptive, nn-round, nn-ceil, federated, knn, dqn, adaptive-sleep, steered-beams, steered-beams-sleep, "
    "learned-beams or learned-beams-sleep"
)
_POLICIES = (
    f"Give it once for each policy: a file from `train`, or first-feasible, covering, exhaustive, always-on, {LEARNED}."
)

ScenarioName = Annotated[str, typer.Argument(help="A TOML file, or paper-5prb, paper-15prb or dense-urban.")]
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
    policy: Annotated[
        list[str] | None,
        typer.Option(
            help=f"{_POLICIES} always-on is always run.  [default: first-feasible, adaptive, learned-beams-sleep]"
        ),
    ] = None,
    traffic: Annotated[
        Path | None, typer.Option(help="A CSV or Excel file of time and load.  [default: a built-in day]")
    ] = None,
    drops: Drops = 100,
    as_json: AsJson = False,
) -> None:
    """Give each policy's kWh a day and blocking, on the same traffic."""
    from beamsmith.workflows.energy import DEFAULT_POLICIES, daily_energy

    run = daily_energy(
        scenario, policy or DEFAULT_POLICIES, traffic, drops, **setting.arguments(), **running.arguments()
    )
    show(run.to_json(), run.text(), as_json)
