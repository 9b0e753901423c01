"""The docs agree with the code that they describe."""

import importlib
import re
import tomllib
from pathlib import Path

import pytest
import typer

import beamsmith
from beamsmith.cli import app

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_leads_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        file, _, anchor = target.partition("#")
        linked = page.parent / file if file else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(linked), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], target


def test_the_readme_links_to_every_page():
    assert [page for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in prose(PAGES[0])] == []


def test_every_command_and_public_name_is_listed():
    listed = set(re.findall(r"`([\w-]+)", prose(ROOT / "docs" / "python.md")))
    assert {*beamsmith.__all__, *typer.main.get_command(app).commands} - listed == set()


def test_the_architecture_page_has_the_checked_layers_and_real_modules():
    page = prose(ROOT / "docs" / "architecture.md")
    contract, *_ = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["importlinter"][
        "contracts"
    ]
    assert re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE) == contract["layers"]
    for module in re.findall(r"\| `(\w+\.\w+)` \|$", page, re.MULTILINE):
        importlib.import_module(f"beamsmith.{module}")
