"""Commands that make a site's channels from a map."""

import typer

app = typer.Typer()
