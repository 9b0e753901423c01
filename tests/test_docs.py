"""The manual agrees with the code that it describes. `make docs` checks that it builds."""

import importlib
import re
import tomllib
from pathlib import Path

import pytest
import typer

import beamsmith
from beamsmith.cli import app

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
MANUAL = sorted(DOCS.rglob("*.md"))
COMMANDS = typer.main.get_command(app).commands
FLAGS = {
    name: {"--help", *(flag for each in command.params for flag in each.opts + each.secondary_opts)}
    for name, command in COMMANDS.items()
}
FLAG = re.compile(r"(?<![-\w])--[a-z][-a-z]+")
every_page = pytest.mark.parametrize(
    "page", [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL], ids=lambda page: page.relative_to(ROOT).as_posix()
)


def text(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return re.sub(r"^```.*?^```", "", text(page), flags=re.DOTALL | re.MULTILINE)


@every_page
def test_every_link_leads_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        file, _, anchor = target.partition("#")
        linked = page.parent / file if file else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(linked), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], target


@every_page
def test_the_commands_flags_and_names_that_a_page_uses_exist(page):
    shell = "".join(re.findall(r"^```sh\n(.*?)^```", text(page), re.DOTALL | re.MULTILINE))
    for command, arguments in re.findall(r"^beamsmith (\S+)(.*)", shell, re.MULTILINE):
        assert set(FLAG.findall(arguments)) <= FLAGS[command], arguments
    spans = [span for span in re.findall(r"`([^`]+)`", prose(page)) if ".py " not in span]
    assert set(FLAG.findall(" ".join(spans))) <= set().union(*FLAGS.values())
    assert set(re.findall(r"\bbeamsmith\.(\w+)(?:\.\w+)?\(", text(page))) <= set(beamsmith.__all__)
    for script in re.findall(r"`((?:\w+/)?\w+\.(?:py|ipynb))\b", prose(page)):
        assert script.startswith("my_") or (ROOT / script).exists() or (ROOT / "benchmarks" / script).exists(), script


def test_the_index_lists_every_page():
    index = DOCS / "index.md"
    assert {DOCS / link for link in re.findall(r"^- \[.*\]\((.*)\)", text(index), re.MULTILINE)} == {*MANUAL} - {index}


def test_every_command_is_listed_with_its_function():
    rows = re.findall(r"^\| (`.*?) \| (.*?) \|", text(DOCS / "reference" / "commands.md"), re.MULTILINE)
    commands, functions = (set(re.findall(r"`([\w-]+)`", "".join(column))) for column in zip(*rows, strict=True))
    assert commands == set(COMMANDS)
    assert functions <= set(beamsmith.__all__)


def test_every_setting_of_a_scenario_is_explained(command):
    settings = beamsmith.describe_scenario("city").settings()
    assert len(settings) > 80
    assert [key for key, _, meaning in settings if not meaning] == []
    printed = command("scenario", "city", "--set", "radio.bandwidth_hz=2e8").stdout
    assert "radio.prbs = 132\n    The carrier's PRBs." in printed
    assert "layout.sites = (27 rows)" in printed


def test_the_readmes_headline_figures_are_measured_ones():
    table = text(ROOT / "README.md").split("## What it achieves")[1].split("##")[0]
    number = re.compile(r"\d+(?:\.\d+)?")
    measured = number.findall(text(DOCS / "results.md") + text(DOCS / "benchmarks.md"))
    assert set(number.findall(table)) <= set(measured)


def test_the_source_points_to_pages_that_exist():
    files = [file for folder in ("src", "scripts", "benchmarks", "examples") for file in (ROOT / folder).rglob("*.py")]
    named = {name for file in files for name in re.findall(r"\bdocs/[\w/-]+\.md", text(file))}
    assert {name for name in named if not (ROOT / name).exists()} == set()


def test_the_architecture_page_has_the_checked_layers_and_real_modules():
    page = prose(DOCS / "architecture.md")
    contract, *_ = tomllib.loads(text(ROOT / "pyproject.toml"))["tool"]["importlinter"]["contracts"]
    assert re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE) == contract["layers"]
    for module in re.findall(rf"`((?:{'|'.join(contract['layers'])})(?:\.\w+)+)`", page):
        importlib.import_module(f"beamsmith.{module}")
