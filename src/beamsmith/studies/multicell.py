"""The multicell paper's Figures 8 to 12, with its published means beside ours."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from beamsmith.core.checkpoints import Checkpoint, fingerprint
from beamsmith.core.intervals import mean_interval
from beamsmith.network.scenario.loading import Scenario, load_scenario
from beamsmith.network.snapshot.drop import Drop
from beamsmith.network.snapshot.kpis import LABELS, Results, paired_ratio
from beamsmith.network.snapshot.policies.protocol import Controller
from beamsmith.network.snapshot.policies.rules import FirstFeasible
from beamsmith.network.snapshot.registry import resolve_policies
from beamsmith.network.snapshot.runs import open_checkpoint, run_drops
from beamsmith.network.snapshot.simulation import simulate
from beamsmith.report.network_figures import catalogue_figure, distribution_figure, drop_figure
from beamsmith.studies.findings import Findings, Plot, ResultTable

PAPER_SCENARIOS = {5: "paper-5prb", 15: "paper-15prb"}
PAPER_POLICIES = ("first-feasible", "nn-round", "nn-ceil")
OTHER_POLICIES = ("covering", "exhaustive", "adaptive", "always-on")
FIGURES = {
    9: "spectral_efficiency_bps_hz",
    10: "radiated_mbps_per_w",
    11: "blocking_with_last_user",
    12: "active_elements",
}
# Section 5's means, for non-ML, (R,R) and (C,C)
PUBLISHED = {
    5: {9: (16.5, 16.5, 16.5), 10: (0.6, 5.0, 2.1), 11: (0.005, 0.011, 0.0129), 12: (910, 805, 750)},
    15: {9: (13.3, 13.3, 13.3), 10: (0.9, 5.3, 2.5), 11: (0.017, 0.026, 0.0436), 12: (620, 750, 575)},
}
_DROPS, _QUICK_DROPS, _MOST_OTHER_DROPS = 2000, 10, 200


def study_run(scenario: Scenario, seed: int, folder: Path) -> Checkpoint:
    """Open the part of a study's folder that keeps this scenario's drops and trained policies."""
    return open_checkpoint(folder / "parts" / fingerprint([scenario.to_json(), seed]), scenario, seed)


def stored_run(
    scenario: Scenario, policies: Mapping[str, Controller], drops: int, seed: int, folder: Path, scheduler: str | None
) -> dict[str, Results]:
    """Run drops, keeping them in the study's folder so that it resumes, and so that other studies there reuse them."""
    parts = study_run(scenario, seed, folder).folder
    return run_drops(scenario, policies, drops, seed, scheduler=scheduler, folder=parts)


def network_drop(*, quick: bool = False, seed: int = 0) -> Findings:
    """Figure 8. It is quick as it is."""
    plots, rows = [], []
    for prbs, name in PAPER_SCENARIOS.items():
        drop = Drop(load_scenario(name), seed, 0)
        result = simulate(drop, FirstFeasible())
        plots.append(Plot(f"drop-{prbs}prb", f"One drop, {prbs} PRBs a user (Figure 8).", drop_figure(drop, result)))
        places = zip(drop.positions_m(len(result.sector_of)), result.sector_of, strict=True)
        rows += [{"prbs": prbs, "x_m": x, "y_m": y, "sector": None if s < 0 else s} for (x, y, _), s in places]
    plots.append(Plot("catalogue", "The 51 configurations (after Figure 4).", catalogue_figure(drop.scenario)))
    note = "Users arrive until a base station has no PRBs or power left. They are served by first-feasible."
    return Findings(
        "A drop of the multicell network", [note], [ResultTable("users", "Every user.", rows, shown=False)], plots
    )


def network_kpis(
    *, quick: bool = False, drops: int | None = None, seed: int = 0, scheduler: str | None = None, folder: Path
) -> Findings:
    """Figures 9 to 12 in the paper's stated model, TR 38.901 UMa."""
    return _kpis("UMa", {}, drops or (_QUICK_DROPS if quick else _DROPS), seed, scheduler, folder)


def network_kpis_los(
    *, quick: bool = False, drops: int | None = None, seed: int = 0, scheduler: str | None = None, folder: Path
) -> Findings:
    """The same with a line of sight on every link."""
    changes = {"channel.all_los": True}
    return _kpis("all LOS", changes, drops or (_QUICK_DROPS if quick else _DROPS), seed, scheduler, folder)


def network_kpis_isolated(
    *, quick: bool = False, drops: int | None = None, seed: int = 0, scheduler: str | None = None, folder: Path
) -> Findings:
    """The same with no interference between cells either."""
    changes = {"channel.all_los": True, "channel.interference": False}
    drops = drops or (_QUICK_DROPS if quick else _MOST_OTHER_DROPS)
    return _kpis("all LOS, no interference", changes, drops, seed, scheduler, folder)


def _kpis(
    variant: str, changes: Mapping[str, Any], drops: int, seed: int, scheduler: str | None, folder: Path
) -> Findings:
    few = min(drops, _MOST_OTHER_DROPS)
    runs: dict[int, dict[str, Results]] = {}
    for prbs, name in PAPER_SCENARIOS.items():
        scenario = load_scenario(name, changes)
        policies = resolve_policies(PAPER_POLICIES + OTHER_POLICIES, scenario, seed, study_run(scenario, seed, folder))
        runs[prbs] = stored_run(scenario, policies, few, seed, folder, scheduler)
        runs[prbs] |= stored_run(scenario, {n: policies[n] for n in PAPER_POLICIES}, drops, seed, folder, scheduler)
    kpis = {prbs: {name: results.kpis for name, results in run.items()} for prbs, run in runs.items()}
    plots = []
    for number, kpi in FIGURES.items():
        panels = [
            (f"{LABELS[kpi]}\n{prbs} PRBs", {name: own[kpi] for name, own in run.items()}) for prbs, run in kpis.items()
        ]
        plots.append(
            Plot(f"figure-{number}", f"{LABELS[kpi]}, {variant} (Figure {number}).", distribution_figure(panels))
        )
    every_drop = [
        {"prbs": prbs, "policy": name, "drop": drop} | dict(zip(own, values, strict=True))
        for prbs, run in kpis.items()
        for name, own in run.items()
        for drop, values in enumerate(zip(*own.values(), strict=True))
    ]
    note = (
        f"{drops:,} drops for the paper's policies and the first {few} of them for the rest, none seen in training. "
        "Values are means ± half the 95 % interval, and ratios are paired. Blocking counts the user who ends a drop, "
        "as the paper's figures appear to. The paper's efficiencies are below the 7.2 Mbit/s/W that its limit of 1 W "
        "a user guarantees, so only their ratios can be compared."
    )
    tables = [
        ResultTable("beside-the-paper", "The paper's means and ours.", beside_the_paper(kpis)),
        ResultTable("policies", "Every policy. Efficiencies are ratios to first-feasible's.", _all_policies(kpis)),
        ResultTable("drops", "Every drop.", every_drop, shown=False),
    ]
    return Findings(f"The multicell paper's KPIs: {variant}", [note], tables, plots)


def beside_the_paper(kpis: Mapping[int, Mapping[str, Mapping[str, Any]]]) -> Sequence[dict[str, Any]]:
    """Return a row for each published mean, given the KPIs of each drop by PRBs and policy."""
    return [
        {
            "prbs": prbs,
            "kpi": LABELS[kpi],
            "policy": name,
            "paper": published,
            "ours": mean_interval(run[name][kpi]),
            "paper_ratio": published / PUBLISHED[prbs][number][0],
            "our_ratio": paired_ratio(run[name][kpi], run["first-feasible"][kpi]),
        }
        for prbs, run in kpis.items()
        for number, kpi in FIGURES.items()
        for name, published in zip(PAPER_POLICIES, PUBLISHED[prbs][number], strict=True)
    ]


def _all_policies(kpis: Mapping[int, Mapping[str, Mapping[str, Any]]]) -> Sequence[dict[str, Any]]:
    rows = []
    for prbs, run in kpis.items():
        for name, own in run.items():
            row = {"prbs": prbs, "policy": name, "drops": (drops := len(own["served_users"]))}
            for column, kpi in ("radiated", "radiated_mbps_per_w"), ("consumed", "consumed_mbps_per_w"):
                row[f"{column}_efficiency"] = paired_ratio(own[kpi], run["first-feasible"][kpi][:drops])
            row["blocking_percent"] = mean_interval(100 * own["blocking_probability"])
            rows.append(row | {kpi: own[kpi].mean() for kpi in ("active_elements", "configurations_tried")})
    return rows
