"""Only the command knows a flag's name."""

import re
from pathlib import Path

import pytest
import typer

import beamsmith
from beamsmith.cli import app
from beamsmith.cli.flags import ARGUMENT, flag_of

PACKAGE = Path(beamsmith.__file__).parent
LIBRARY = {file: file.read_text(encoding="utf-8") for file in PACKAGE.rglob("*.py") if file.parent.name != "cli"}


def test_the_library_names_no_flag():
    found = {file: re.findall(r"(?<![-\w])--[a-z][-a-z]+", text) for file, text in LIBRARY.items()}
    assert {file: flags for file, flags in found.items() if flags} == {}


def test_every_argument_that_a_message_names_has_a_flag():
    commands = typer.main.get_command(app).commands.values()
    flags = {flag for command in commands for parameter in command.params for flag in parameter.opts}
    code = "".join(re.sub(r'""".*?"""', "", text, flags=re.DOTALL) for text in LIBRARY.values())
    assert {flag_of(name) for name, _ in ARGUMENT.findall(code)} - flags == set()


def test_one_refusal_names_the_argument_in_python_and_the_flag_in_the_command(command):
    with pytest.raises(beamsmith.InputError, match=r"^`azimuth_deg=` and `bearing_deg=` both"):
        beamsmith.SourceOptions(bearing_deg=1, azimuth_deg=2)
    result = command("channels", "tr38901-uma", "--bearing", 1, "--azimuth", 2, "-o", "site.npz")
    assert result.stderr.startswith("error: --azimuth and --bearing both")
