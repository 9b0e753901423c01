"""`--help`, with commands and options under headings. Typer groups them only through Rich, which is slow to load."""

from enum import StrEnum
from typing import Any

from typer import Option
from typer.core import TyperCommand, TyperGroup

COMMANDS = {
    "Make beams": ("demo", "probes", "fit", "learn", "select", "two-level"),
    "Use and judge them": ("export", "predict", "evaluate", "compare", "adapt"),
    "Get channels": ("trace", "channels"),
    "Plan a network": ("scenario", "coverage", "joint", "energy"),
    "Do research": ("benchmark", "dataset", "reproduce", "network", "train"),
}


class Heading(StrEnum):
    """The headings, in the order in which they are shown."""

    ARGUMENTS = "Arguments"
    OPTIONS = "Options"
    GOAL = "What the beams are shaped for"
    PREDICTION = "Predicting each user's narrow beam"
    CONDITIONS = "Conditions on the beams"
    SIMULATED_RADIO = "The simulated radio"
    TRIAL_AND_ERROR = "Learners that work by trial and error"
    LINK = "Serving several users at once"
    SITE = "The site"
    NETWORK_STUDIES = "Network studies"
    USERS = "The users"
    PROPAGATION = "Propagation"
    DOWNLOAD = "Downloading the map"
    DRIVE_TEST = "Correcting the model with a drive test"
    SOURCE = "The source of channels"
    ARRAY = "The array"
    DEVICE = "The device"
    LANDMARKS = "Where an uncalibrated array's beams point"
    MATRIX = "Reading a bare matrix of channels"
    BEAM_FILE = "Reading a bare table of beams"
    LOG = "Reading the log"
    TABLES = "Reading any table"
    WORKERS = "Sharing out the work"

    def option(self, *flags: str, **details: Any) -> Any:
        """Declare an option that stands under this heading."""
        return Option(*flags, rich_help_panel=self, **details)


class GroupedCommands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for heading, names in COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(9), self.commands[name].get_short_help_str(200)) for name in names])


class GroupedCommand(TyperCommand):
    def sections(self, ctx: Any) -> dict[Heading, list[tuple[str, str]]]:
        """Return each heading's parameters, as their names and their help."""
        sections: dict[Heading, list[tuple[str, str]]] = {heading: [] for heading in Heading}
        for parameter in self.get_params(ctx):
            usual = Heading.ARGUMENTS if parameter.param_type_name == "argument" else Heading.OPTIONS
            if record := parameter.get_help_record(ctx):
                sections[getattr(parameter, "rich_help_panel", None) or usual].append(record)
        return {heading: records for heading, records in sections.items() if records}

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for heading, records in self.sections(ctx).items():
            with formatter.section(heading):
                formatter.write_dl(records)
