"""Commands that bring other tools' files in and send codebooks out."""

import typer

app = typer.Typer()
