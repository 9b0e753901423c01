"""Commands that work on measured sweeps of deployed beams."""

import typer

app = typer.Typer()
