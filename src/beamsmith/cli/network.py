"""Commands of the multicell simulator."""

import typer

app = typer.Typer()
