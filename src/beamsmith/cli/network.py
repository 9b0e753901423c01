"""Commands of the multicell simulator."""

from pathlib import Path
from typing import Annotated

import typer

from beamsmith.cli.common import AsJson, Scheduler, Seed, Workers, show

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
AllLos = Annotated[bool, typer.Option("--all-los", help="Give every link a line of sight.")]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting of the scenario, such as layout.tiers=1."),
]
Folder = Annotated[
    Path | None, typer.Option("--output", "-o", help="A folder for the results. Run again to resume or to add drops.")
]
Report = Annotated[Path | None, typer.Option(help="Write an HTML report to this file.")]


@app.command()
def network(
    scenario: ScenarioName,
    policy: Annotated[list[str] | None, typer.Option(help=f"{_POLICIES}  [default: adaptive]")] = None,
    drops: Drops = 100,
    seed: Seed = 0,
    all_los: AllLos = False,
    changes: Changes = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    output: Folder = None,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Simulate a multicell network under sub-array policies."""
    from beamsmith.network.scenario.loading import parse_change
    from beamsmith.workflows.network import simulate_network

    run = simulate_network(
        scenario,
        policy or ["adaptive"],
        drops,
        seed,
        all_los=all_los,
        changes=dict(map(parse_change, changes or ())),
        workers=workers,
        scheduler=scheduler,
        output=output,
        report=report,
        autosave=True,
    )
    show(run.to_json(), run.text(), as_json)


@app.command()
def energy(
    scenario: ScenarioName,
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
    seed: Seed = 0,
    all_los: AllLos = False,
    changes: Changes = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    output: Folder = None,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Give each policy's kWh a day and blocking, on the same traffic."""
    from beamsmith.network.scenario.loading import parse_change
    from beamsmith.workflows.energy import DEFAULT_POLICIES, daily_energy

    run = daily_energy(
        scenario,
        policy or DEFAULT_POLICIES,
        traffic,
        drops,
        seed,
        all_los=all_los,
        changes=dict(map(parse_change, changes or ())),
        workers=workers,
        scheduler=scheduler,
        output=output,
        report=report,
        autosave=True,
    )
    show(run.to_json(), run.text(), as_json)
