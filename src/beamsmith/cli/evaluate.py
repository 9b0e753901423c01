"""The command that judges a codebook on held-out users."""

import typer

app = typer.Typer()
