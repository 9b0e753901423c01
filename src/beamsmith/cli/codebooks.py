"""Commands that learn and judge codebooks."""

import typer

app = typer.Typer()
