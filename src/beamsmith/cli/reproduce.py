"""The command that reruns the papers' experiments."""

import typer

app = typer.Typer()
