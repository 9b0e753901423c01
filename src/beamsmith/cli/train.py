"""The command that trains a sub-array policy."""

from pathlib import Path
from typing import Annotated

import typer

from beamsmith.cli.blocks import ScenarioBlock
from beamsmith.cli.common import AsJson, show
from beamsmith.cli.file_options import with_option_groups
from beamsmith.cli.network import LEARNED, ScenarioName

app = typer.Typer()


@app.command()
@with_option_groups
def train(
    scenario: ScenarioName,
    setting: ScenarioBlock,
    policy: Annotated[str, typer.Option(help=f"One of {LEARNED}.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The policy file to write (JSON).")],
    samples: Annotated[
        int | None, typer.Option(help="Admissions to learn from.  [default: 3000; adaptive 5000]")
    ] = None,
    layers: Annotated[int | None, typer.Option(help="Hidden layers of each network.  [default: 5]")] = None,
    neurons: Annotated[int | None, typer.Option(help="Neurons in each layer.  [default: 5]")] = None,
    search: Annotated[bool, typer.Option("--search", help="Keep the best of nine shapes of network.")] = False,
    neighbours: Annotated[int | None, typer.Option(help="Samples that vote in knn.  [default: 5]")] = None,
    rounds: Annotated[int | None, typer.Option(help="Rounds of training.  [default: federated 100, dqn 30]")] = None,
    labels: Annotated[
        str | None,
        typer.Option(help="The rule that the networks imitate: first-feasible (the default), covering or least-power."),
    ] = None,
    present_first: Annotated[
        bool, typer.Option("--present-first", help="Ask the networks only when the present configuration fails.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Train a network policy, and store it with its catalogue and scenario."""
    from beamsmith.workflows import train as workflow

    result = workflow.train(
        scenario,
        policy,
        output,
        **setting.arguments(),
        samples=samples,
        layers=layers,
        neurons=neurons,
        search=search,
        neighbours=neighbours,
        rounds=rounds,
        labels=labels,
        present_first=present_first,
    )
    show(result.to_json(), result.text(), as_json)
