"""The page of `beamsmith energy`."""

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from beamsmith.core.arrays import Floats
from beamsmith.network.coverage.results import Layer
from beamsmith.network.day import tally
from beamsmith.network.day.demand import HOURS
from beamsmith.network.day.outcome import Outcome
from beamsmith.network.scenario.layout import layout_of
from beamsmith.network.scenario.places import places_of
from beamsmith.report.city_map import city_map
from beamsmith.report.network_page import table_of
from beamsmith.report.page import Block, Notice, Page, Picture, Section
from beamsmith.report.style import COLOURS, FAINT, INK, MUTED, new_figure

_STATES = {"Asleep": FAINT, "Standby until needed": COLOURS[5], "Awake": INK, "Awake while needed": COLOURS[0]}
_PARTS = ("Awake, at rest", "Asleep or on standby", "SSBs and measurements", "Data", "Waking")
_MOST_SECTORS_NAMED = 60


def energy_page(outcome: Outcome) -> Page:
    """Return the saving in words, its price in service, where it comes from, and the schedule on the map."""
    name = outcome.featured
    lead: list[Block] = [*outcome.sentences(), *map(Notice, outcome.warnings())]
    lead.append(table_of(outcome.table(), f"Means over {outcome.drops} draws of users, ± half the 95 % interval."))
    schedule = (
        f"The schedule of {name}. The file schedule.csv names who covers each sleeping sector, and what wakes it."
    )
    sections = [
        Section("The schedule", [_map(outcome), Picture(schedule_figure(outcome), schedule)]),
        Section("Through the day", [Picture(day_figure(outcome), "The traffic, and each policy's power and service.")]),
    ]
    if outcome.curves:
        caption = (
            "Each point is a version of a policy that saves more or less boldly, and the large one is the version that "
            "was chosen. Dashed lines mark the least throughput that is allowed."
        )
        sections.append(Section("Saving against throughput", [Picture(curve_figure(outcome), caption)]))
    blocks: list[Block] = [Picture(parts_figure(outcome), "What each policy's power is spent on.")]
    if len(outcome.measures) > 1:
        caption = f"The measures of {name}, added one at a time to standard. Each row includes those above it."
        blocks.insert(0, table_of(outcome.measures_table(), caption))
    return Page(
        "Electricity over a day", lead, [*sections, Section("What each measure saves", blocks), _terms(outcome)]
    )


def _terms(outcome: Outcome) -> Section:
    day, plan = outcome.network.scenario.day, outcome.network.scenario.plan
    return Section(
        "Terms",
        [
            f"Each user asks for {day.files_per_s:g} files of {day.file_bytes / 1e6:g} MB a second. A file's "
            "throughput is its size over the time that it takes, and latency is that time for a small packet. "
            f"Policies were tuned to keep {100 - 100 * plan.mean_throughput_loss:g} % of standard's mean throughput "
            f"and {100 - 100 * plan.edge_throughput_loss:g} % of its 5th percentile.",
            "A sector announces itself every 20 ms with beams that carry its synchronisation signal block (SSB). "
            "One that is asleep sends nothing. One on standby sweeps every 160 ms, and sleeps in between. Where there "
            "is standby, the schedule gives the state that is expected, and each second a sector wakes or stands by as "
            "its users are worth its power. Ground is covered where a user hears either kind of sweep.",
        ],
    )


def _map(outcome: Outcome) -> Block:
    network, day = outcome.network, outcome.days[outcome.featured]
    sweep, sectors, rows = day.policy.sweep, network.links.sectors, np.arange(len(network.links.sectors))
    every = len(day.policy.shifts) // HOURS
    heard, servers, levels, loads = network.heard(sweep), list[Floats](), list[Floats](), list[Floats]()
    for shift, step in zip(day.policy.shifts[::every], day.by_step[::every], strict=True):
        awake = heard & shift.awake[sectors]
        snr_db = np.where(
            np.where(awake.any(axis=1, keepdims=True), awake, heard & shift.standby[sectors]), sweep.snr_db, -np.inf
        )
        server, covered = sectors[rows, snr_db.argmax(axis=1)], np.isfinite(snr_db.max(axis=1))
        for layer, values in (servers, server), (levels, snr_db.max(axis=1)), (loads, 100 * step["load"][server]):
            layer.append(np.where(covered, values, np.nan))
    layers = [
        Layer("Strongest sector that is awake", np.array(servers), "sector"),
        Layer("Its load (% of PRBs)", np.array(loads), span=(0, 100)),
        Layer("Its SSB over the noise (dB)", np.array(levels)),
    ]
    awake_by_hour = np.array([shift.awake for shift in day.policy.shifts[::every]])
    caption = f"Move the slider to follow {outcome.featured} through the day. A white wedge is asleep or on standby."
    return city_map(
        network.scenario, places_of(network.scenario), layers, caption, awake_by_hour, outcome.times[::every]
    )


def schedule_figure(outcome: Outcome) -> Figure:
    """Draw each sector's state against the hour."""
    names, shifts = layout_of(outcome.network.scenario).names, outcome.days[outcome.featured].policy.shifts
    states = np.array([2 * shift.awake + shift.standby for shift in shifts]).T
    with new_figure(size_in=(7.2, 1.2 + 0.14 * min(len(names), _MOST_SECTORS_NAMED))) as (figure, (axes,)):
        colours, extent = ListedColormap(list(_STATES.values())), (0, HOURS, len(names) - 0.5, -0.5)
        axes.imshow(states, cmap=colours, vmin=0, vmax=3, extent=extent, aspect="auto", interpolation="none")
        if len(names) <= _MOST_SECTORS_NAMED:
            axes.set_yticks(range(len(names)), [name[:24] for name in names], fontsize=7)
            axes.hlines(np.arange(len(names)) + 0.5, 0, HOURS, color="white", lw=1)
        axes.set(xlabel="Hour", xticks=range(0, HOURS + 1, 3))
        axes.grid(False)
        shown = [list(_STATES)[state] for state in np.unique(states)]
        handles = [Patch(color=_STATES[label], label=label) for label in shown]
        figure.legend(handles=handles[::-1], loc="outside upper center", ncols=4)
    return figure


def day_figure(outcome: Outcome) -> Figure:
    """Draw the traffic, the power and the throughput against the hour."""
    demand, in_watts = outcome.demand, outcome.network.power.in_watts
    edges_h = np.linspace(0, HOURS, len(demand.judged) + 1)
    with new_figure(3, 1, (7.2, 6.4), sharex=True, height_ratios=(2, 3, 3)) as (figure, (traffic, power, rate)):
        traffic.stairs(demand.judged.sum(axis=1) / 1000, edges_h, color=MUTED, fill=True, alpha=0.3)
        traffic.stairs(demand.forecast.sum(axis=1) / 1000, np.arange(HOURS + 1), baseline=None, color=MUTED, ls=":")
        traffic.set_title("Traffic (Gbit/s); dotted, what plans expected")
        for (name, values), day in zip(outcome.powers().items(), outcome.days.values(), strict=True):
            power.stairs(values / 1000 if in_watts else 100 * values, edges_h, baseline=None, label=name, lw=1.7)
            rate.stairs(np.nan_to_num(tally.mean_mbps(day.by_step)), edges_h, baseline=None, lw=1.7)
        power.set(title="Power (kW)" if in_watts else f"Power (% of the peak of {outcome.reference})", ylim=0)
        rate.set(title="Mean user throughput (Mbit/s)", xlabel="Hour", ylim=0, xlim=(0, HOURS), xticks=range(0, 25, 3))
        figure.legend(loc="outside upper center", ncols=4)
    return figure


def curve_figure(outcome: Outcome) -> Figure:
    """Draw the saving against the mean and against the 5th percentile of throughput."""
    plan = outcome.network.scenario.plan
    kinds = ("mean", "Mean", plan.mean_throughput_loss), ("p5", "5th percentile of", plan.edge_throughput_loss)
    with new_figure(1, 2, (7.2, 3.6), sharey=True) as (figure, panels):
        for axes, (kind, title, loss) in zip(panels, kinds, strict=True):
            for name, days in outcome.curves.items():
                figures = [*map(outcome.against_reference, days)]
                x, y = (
                    np.array([100 * found.mean if (found := own[key]) else np.nan for own in figures])
                    for key in (f"{kind}_throughput_share", "saving")
                )
                colour = COLOURS[list(outcome.days).index(name) % len(COLOURS)]
                tuned = [day.policy.key == outcome.days[name].policy.key for day in days]
                axes.plot(x, y, "o-", color=colour, label=name if kind == "mean" else None)
                axes.plot(x[tuned], y[tuned], "o", color=colour, markersize=10)
            axes.axvline(100 - 100 * loss, color=MUTED, ls="--", lw=1)
            axes.set_xlabel(f"{title} throughput (% of {outcome.reference})")
        panels[0].set_ylabel("Saving (%)")
        figure.legend(loc="outside upper center", ncols=4)
    return figure


def parts_figure(outcome: Outcome) -> Figure:
    """Draw each policy's mean power as a bar of its parts."""
    parts = np.array([day.by_drop["power"].mean(axis=0) for day in outcome.days.values()])
    in_watts = outcome.network.power.in_watts
    parts /= 1000 if in_watts else parts[0].sum() / 100
    with new_figure(size_in=(7.2, 1.5 + 0.4 * len(parts))) as (figure, (axes,)):
        for label, widths, ends in zip(_PARTS, parts.T, parts.cumsum(axis=1).T, strict=True):
            axes.barh(list(outcome.days), widths, left=ends - widths, label=label)
        axes.set_xlabel(f"Mean power ({'kW' if in_watts else f'% of {outcome.reference}'})")
        axes.invert_yaxis()
        axes.grid(False, axis="y")
        figure.legend(loc="outside upper center", ncols=3)
    return figure
