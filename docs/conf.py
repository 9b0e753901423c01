"""Build the manual as a site: `make docs`.

The pages are plain Markdown. What only a site needs is added here: the navigation, from the lists in `index.md`, and
the reference, from the code.
"""

import inspect
import re
from itertools import groupby

import typer

import beamsmith
from beamsmith.cli import app

project = html_title = "beamsmith"
extensions = ["myst_parser", "sphinx.ext.autodoc"]
html_theme = "furo"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_show_copyright = html_copy_source = False
myst_heading_anchors = 3
smartquotes = False  # it would turn --flag into a dash
default_role = "literal"
add_module_names = False
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
python_use_unqualified_type_names = True
maximum_signature_line_length = 90
toc_object_entries_show_parents = "hide"

PYTHON_SECTIONS = {
    "workflows": "The commands' functions and results",
    "antenna": "Arrays",
    "channel": "Channels",
    "codebook": "Codebooks",
    "radio": "Radios and logs",
    "learn": "Learners",
    "link": "The link",
    "network": "Networks",
    "studies": "Studies",
    "io": "Tables",
    "core": "Errors",
}


def navigation(index):
    """Make a hidden table of contents from each of the index's lists."""
    for heading, links in re.findall(r"^## (.*)\n\n((?:- .*\n)+)", index, re.MULTILINE):
        entries = re.sub(r"- \[(.*)\]\((.*)\.md\)", r"\1 <\2>", links)
        yield f"```{{toctree}}\n:hidden:\n:caption: {heading}\n\n{entries}```"


def commands(_):
    """Give each command's `--help`, exactly as it prints."""
    group = typer.main.get_command(app)
    parent = typer.Context(group, info_name="beamsmith", terminal_width=88)
    for name, command in sorted(group.commands.items()):
        yield f"## beamsmith {name}\n\n```text\n{command.get_help(typer.Context(command, parent, name))}\n```"


def public_names(_):
    """Give every public name's signature and docstring, by the package that it comes from."""
    by_package = {package: [] for package in PYTHON_SECTIONS}
    for name in sorted(beamsmith.__all__, key=str.lower):
        by_package[inspect.unwrap(getattr(beamsmith, name)).__module__.split(".")[1]].append(name)
    for package, names in by_package.items():
        yield f"## {PYTHON_SECTIONS[package]}" if names else ""
        for name in names:
            found = getattr(beamsmith, name)
            if inspect.isclass(found):
                directive = f"autoclass:: beamsmith.{name}\n   :members:"
            else:
                directive = f"autofunction:: beamsmith.{name}" if callable(found) else f"py:data:: beamsmith.{name}"
            yield f"```{{eval-rst}}\n.. {directive}\n```"


def scenario_settings(_):
    """Give every setting of a scenario, in a table for each section."""
    listing = beamsmith.describe_scenario("paper-5prb")
    for section, settings in groupby(listing.settings(), lambda setting: setting.key.rpartition(".")[0]):
        heading = f"## `[{section}]`\n\n{getattr(listing.scenario, section).__doc__}" if section else "## At the top"
        rows = (f"| `{key.rpartition('.')[2]}` | `{value}` | {meaning} |" for key, value, meaning in settings)
        yield "\n".join([heading, "", "| Setting | Default | Meaning |", "|---|---|---|", *rows])


GENERATED = {
    "index": navigation,
    "reference/commands": commands,
    "reference/python": public_names,
    "reference/scenarios": scenario_settings,
}


def add_generated_parts(_, page, source):
    if page in GENERATED:
        source[0] = "\n\n".join([source[0], *GENERATED[page](source[0])])


def setup(sphinx):
    sphinx.connect("source-read", add_generated_parts)
