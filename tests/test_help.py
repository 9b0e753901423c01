"""`--help` is easy to scan."""

import re

import pytest
import typer
from typer.testing import CliRunner

from beamsmith.cli import app

COMMANDS = typer.main.get_command(app).commands


def sections(name):
    printed = CliRunner().invoke(app, [name, "--help"]).output
    blocks = re.findall(r"^(\S.*):\n((?:  .*\n)+)", printed, re.MULTILINE)
    return {heading: re.findall(r"^  (?:-\w, )?(--[\w-]+)", block, re.MULTILINE) for heading, block in blocks}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_is_shown_once_in_a_short_section(name):
    shown = sections(name)
    flags = [flag for flags in shown.values() for flag in flags]
    assert len(set(flags)) == len(flags) == 1 + sum(each.param_type_name == "option" for each in COMMANDS[name].params)
    assert max(map(len, shown.values())) <= 20


def test_the_first_help_lists_every_command_once_and_in_full():
    printed = CliRunner().invoke(app, ["--help"]).output
    assert sorted(re.findall(r"^  ([a-z-]{3,})  +[A-Z]", printed.split("Make beams:")[1], re.MULTILINE)) == sorted(
        COMMANDS
    )
    assert "..." not in printed.split("\n", 1)[1]
    assert re.fullmatch(r"beamsmith \d\S+\n", CliRunner().invoke(app, ["--version"]).output)


def test_fit_leads_with_what_every_run_needs():
    shown = sections("fit")
    assert list(shown)[:2] == ["Arguments", "Options"]
    assert {"--probes", "--beams", "--output"} <= set(shown["Options"])
    assert "--first-beam" in shown["Reading the log"]
