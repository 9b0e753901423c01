"""Commands that prepare a codebook for service and keep it up to date."""

import typer

app = typer.Typer()
