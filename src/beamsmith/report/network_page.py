"""The HTML report of `beamsmith network`."""

from collections.abc import Mapping

from beamsmith.network.scenario.layout import layout_of
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.snapshot.drop import Drop
from beamsmith.network.snapshot.kpis import (
    HEADLINE,
    LABELS,
    Results,
    comparison_sentences,
    kpi_table,
    paired_ratio,
    plus_minus,
)
from beamsmith.network.snapshot.policies.protocol import Controller
from beamsmith.network.snapshot.simulation import simulate
from beamsmith.report.network_figures import catalogue_figure, drop_figure, kpi_figure
from beamsmith.report.page import Block, Notice, Page, PageTable, Picture, Section

_HEAVY_BLOCKING = 0.05


def network_page(scenario: Scenario, seed: int, policies: Mapping[str, Results], drawn: Controller) -> Page:
    """Report the policies' KPIs, with the first drop as the policy `drawn` serves it."""
    layout, drop, first = layout_of(scenario), Drop(scenario, seed, 0), next(iter(policies))
    offered = scenario.traffic.offered_users
    ending = f"offers {offered:,} users" if offered else "ends when a base station runs out of PRBs or power"
    lead: list[Block] = [
        " ".join(comparison_sentences(policies)),
        f"The network has {layout.cells} base stations with {layout.sectors} arrays. Every policy meets the same "
        f"{len(policies[first].counts):,} drops (random draws of users) from seed {seed}. A drop {ending}.",
        table_of(kpi_table(policies), "Means over the drops, ± half the 95 % interval."),
        *blocking_notice({name: results.kpis["blocking_probability"].mean() for name, results in policies.items()}),
    ]
    sections = [
        Section("Layout", [Picture(drop_figure(drop, simulate(drop, drawn)), f"The first drop, under {first}.")]),
        Section("Distributions", [Picture(kpi_figure(policies, HEADLINE), "Each measure, over the drops.")]),
        *([Section(f"Against {first}", [_ratios(policies)])] if len(policies) > 1 else []),
        Section("Other figures", [table_of(kpi_table(policies, [name for name in LABELS if name not in HEADLINE]))]),
        Section("Catalogue", [Picture(catalogue_figure(scenario), f"The {len(scenario.catalogue)} configurations.")]),
        settings_section(scenario),
    ]
    return Page("Multicell network", lead, sections)


def blocking_notice(blocking: Mapping[str, float]) -> list[Notice]:
    """Name the policies that look thrifty partly because they turn users away."""
    heavy = ", ".join(f"{name} {100 * share:.0f} %" for name, share in blocking.items() if share > _HEAVY_BLOCKING)
    warning = "A blocked user costs no power, so compare power only between policies that block alike."
    return [Notice(f"Many users are blocked: {heavy}. {warning}")] if heavy else []


def table_of(rows: list[list[str]], caption: str = "") -> PageTable:
    return PageTable(rows[0], rows[1:], caption)


def settings_section(scenario: Scenario) -> Section:
    """List every setting. Tables such as sites are only counted."""

    def shown(value: object) -> str:
        if isinstance(value, list) and (len(value) > 4 or any(isinstance(item, dict) for item in value)):
            return f"{len(value)} entries"
        return "default" if value is None else f"{value:g}" if isinstance(value, float) else str(value)

    rows = [
        [name, ", ".join(f"{key} = {shown(value)}" for key, value in part.items()) if isinstance(part, dict) else part]
        for name, part in scenario.to_json().items()
    ]
    return Section("Scenario", [f"{name}: {text}" for name, text in rows])


def _ratios(policies: Mapping[str, Results]) -> PageTable:
    reference, *others = (results.kpis for results in policies.values())
    rows = [
        [LABELS[kpi].partition(" (")[0], *(plus_minus(paired_ratio(other[kpi], reference[kpi])) for other in others)]
        for kpi in HEADLINE
        if kpi in reference
    ]
    return PageTable(["", *list(policies)[1:]], rows, "Ratios of means, paired drop by drop, ± half the 95 % interval.")
