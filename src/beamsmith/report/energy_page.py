"""The HTML report of `beamsmith energy`."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from beamsmith.network.power.models import USAGE, power_model
from beamsmith.network.snapshot.energy import Day, day_heading, energy_table, powers_by_step, savings_table
from beamsmith.report.network_page import blocking_notice, settings_section, table_of
from beamsmith.report.page import Block, Page, Picture, Section
from beamsmith.report.style import MUTED, new_figure

_PARTS = ("Amplifiers", "Elements", "RF chains", "Sectors awake", "Sectors asleep")
_MAX_STEPS_DRAWN = 1500


def energy_page(days: Mapping[str, Day], seed: int) -> Page:
    """Report each policy's energy over the day."""
    day = days["always-on"]
    lead: list[Block] = [
        f"{day_heading(days)} Every policy is offered the same users, of seed {seed}.",
        table_of(energy_table(days), "Means over the drops, ± half the 95 % interval."),
        *blocking_notice({name: own.share_of_offered(own.blocked).mean() for name, own in days.items()}),
    ]
    parts = "The parts of the mean power" + (", without always-on." if len(days) > 1 else ".")
    constants = "Saving against always-on under other constants, with the policies' decisions unchanged."
    return Page(
        "Energy over a day",
        lead,
        [
            Section("Through the day", [Picture(day_figure(days), "The load, and each policy's consumed power.")]),
            Section("Where it goes", [Picture(parts_figure(days), parts)]),
            Section("Other power models", [table_of(savings_table(days), constants)]),
            settings_section(day.results.scenario),
        ],
    )


def day_figure(days: Mapping[str, Day]) -> Figure:
    """Draw the load and the consumed power against the hour."""
    day = days["always-on"]
    steps = slice(None, None, -(-len(day.profile.load) // _MAX_STEPS_DRAWN))
    edges_h = np.append(day.profile.start_h[steps], day.profile.start_h[-1] + day.profile.duration_h[-1])
    with new_figure(2, 1, (7.2, 5.4), sharex=True, height_ratios=(1, 3)) as (figure, (load, power)):
        load.stairs(day.profile.users(day.scenario_users)[steps], edges_h, color=MUTED, fill=True, alpha=0.4)
        load.set_ylabel("Users")
        for name, values in powers_by_step(days).items():
            power.stairs(values[steps], edges_h, baseline=None, label=name, lw=1.7)
        unit = "W" if power_model(day.results.scenario).in_watts else "share of always-on's peak"
        power.set(xlabel="Hour", ylabel=f"Consumed power ({unit})", ylim=0, xlim=edges_h[[0, -1]])
        figure.legend(loc="outside upper center", ncols=4)
    return figure


def parts_figure(days: Mapping[str, Day]) -> Figure:
    """Draw each policy's mean power as a bar of its parts. `always-on` would dwarf the rest, so it is left out."""
    model = power_model(days["always-on"].results.scenario)
    shown = {name: day for name, day in days.items() if name != "always-on"} or days
    parts = np.array([model.consumed(np.diag([day.mean(use).mean() for use in USAGE])) for day in shown.values()])
    parts /= 1 if model.in_watts else days["always-on"].mean_power(model).mean()
    with new_figure(size_in=(7.2, 1.3 + 0.4 * len(shown))) as (figure, (axes,)):
        for label, widths, ends in zip(_PARTS, parts.T, parts.cumsum(axis=1).T, strict=True):
            axes.barh(list(shown), widths, left=ends - widths, label=label)
        axes.set_xlabel(f"Mean consumed power ({'W' if model.in_watts else 'share of always-on'})")
        axes.invert_yaxis()
        axes.grid(False, axis="y")
        figure.legend(loc="outside upper center", ncols=5)
    return figure
