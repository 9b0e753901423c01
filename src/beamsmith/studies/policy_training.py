"""How the multicell paper's networks train, centrally and federated, and how the learned policies then do."""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from beamsmith.core.errors import check_range
from beamsmith.core.executors import check_workers
from beamsmith.core.intervals import mean_interval
from beamsmith.core.progress import progress
from beamsmith.network.scenario.loading import Scenario, load_scenario
from beamsmith.network.scenario.stored import as_started, stored_settings
from beamsmith.network.snapshot.kpis import paired_ratio
from beamsmith.network.snapshot.policies.rules import Exhaustive, FirstFeasible
from beamsmith.network.snapshot.runs import MAX_DROPS, open_checkpoint, run_drops
from beamsmith.network.snapshot.training import policy_named
from beamsmith.network.snapshot.training.regression import (
    FEDERATED_ROUNDS,
    PAPER_MSE_LIMIT,
    PAPER_SHAPE,
    Fit,
    configuration_mse,
    constant_mse,
    fit_centrally,
    fit_federated,
    search_shapes,
)
from beamsmith.network.snapshot.training.samples import PAPER_SAMPLES, VECTORS, Samples, collect_samples
from beamsmith.report.style import COLOURS, MUTED, new_figure
from beamsmith.studies.findings import Findings, Plot, ResultTable

_QUICK_SAMPLES = 300
_FRESH_DROPS_FROM = 1_000_000
_BUSIEST_OVER_QUIETEST = 20.0
_MSE_LABEL = "Mean squared error (catalogue steps²)"


def _samples(scenario: Scenario, seed: int, quick: bool) -> tuple[Samples, Samples, Samples]:
    """Return the paper's training and validation samples, and a third as many from other drops."""
    count = _QUICK_SAMPLES if quick else PAPER_SAMPLES
    training, validation = collect_samples(scenario, seed, count).split(np.random.default_rng(seed))
    return training, validation, collect_samples(scenario, seed, count // 3, _FRESH_DROPS_FROM)


def _shape_row(vector: str, fit: Fit, fresh: Samples) -> dict[str, Any]:
    return {
        "network": vector.upper(),
        "layers": fit.shape[0],
        "neurons": fit.shape[1],
        "weights": len(fit.network.flat()),
        "best_epoch": fit.best,
        "training_mse": fit.training_mse[fit.best],
        "validation_mse": fit.validation_mse[fit.best],
        "other_drops_mse": configuration_mse(fit.network, fresh, vector),
    }


def training_curves(*, quick: bool = False, scenario: str | None = None, seed: int = 0) -> Findings:
    """Figures 6 and 7, and the search over shapes: for one scenario, or for the paper's two, as stated and all LOS."""
    if scenario is None:
        variants = product(("paper-15prb", "paper-5prb"), (False, True))
        cases = {name + ", all LOS" * los: load_scenario(name, {"channel.all_los": los}) for name, los in variants}
    else:
        cases = {Path(scenario).name: load_scenario(scenario)}
    summary, searched, curves = [], [], []
    with new_figure(len(cases), 2, (7.6, 0.6 + 2.2 * len(cases))) as (figure, panels):
        for index, (case, loaded) in enumerate(cases.items()):
            training, validation, fresh = _samples(loaded, seed, quick)
            constants = [constant_mse(training, samples) for samples in (validation, fresh)]
            for vector, axes in zip(VECTORS, panels[2 * index :], strict=False):
                fit = fit_centrally(training, validation, vector, seed)
                row = _shape_row(vector, fit, fresh)
                summary.append(
                    {"scenario": case, **{key: row[key] for key in row if key not in ("layers", "neurons", "weights")}}
                    | {"constant_on_validation": constants[0], "constant_on_other_drops": constants[1]}
                )
                if index == 0:  # the paper shows its search for 15 PRBs
                    searched += [
                        _shape_row(vector, f, fresh) for f in search_shapes(training, validation, vector, seed)
                    ]
                for epoch, errors in enumerate(zip(fit.training_mse, fit.validation_mse, strict=True)):
                    curves.append({"scenario": case, "network": vector.upper(), "epoch": epoch})
                    curves[-1].update(zip(("training_mse", "validation_mse"), errors, strict=True))
                axes.semilogy(fit.training_mse, label="Training")
                axes.plot(fit.validation_mse, "o-", markevery=[fit.best], label="Validation (dot: kept)")
                axes.axhline(constants[0], color=MUTED, linestyle="--", linewidth=1, label="A constant")
                axes.axhline(PAPER_MSE_LIMIT, color=COLOURS[2], linestyle=":", label="The paper's limit")
                axes.set(title=f"{vector.upper()} network, {case}", xlabel="Epoch")
                axes.locator_params("x", integer=True)
        figure.supylabel(_MSE_LABEL, fontsize=10)
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    within = sum(row["validation_mse"] <= PAPER_MSE_LIMIT for row in summary)
    notes = [
        f"Each network has {PAPER_SHAPE[0]} hidden layers of {PAPER_SHAPE[1]} neurons, and learns which configuration "
        f"first-feasible chose from {len(training):,} samples, with {len(validation):,} kept for validation. "
        f"{within} of {len(summary)} networks meet the paper's limit of {PAPER_MSE_LIMIT} on the validation error.",
        "The paper's random split puts successive states of one sector on both sides, so the error on other drops is "
        "given too. A constant is the mean of the training samples: a network that does no better has learned nothing.",
    ]
    tables = [
        ResultTable("errors", "Errors at the epoch that is kept", summary),
        ResultTable("shapes", f"The search over shapes, on {next(iter(cases))}", searched),
        ResultTable("curves", "Errors by epoch", curves, shown=False),
    ]
    plot = Plot("training-curves", "Levenberg-Marquardt training (the paper's Figures 6 and 7).", figure)
    return Findings("Training the two networks", notes, tables, [plot])


def federated_training(
    *, quick: bool = False, scenario: str = "paper-5prb", seed: int = 0, seeds: int | None = None
) -> Findings:
    """Federated against central training over rounds, with the scenario's traffic and with unlike traffic per cell."""
    seeds, rounds = (1 if quick else 5) if seeds is None else seeds, FEDERATED_ROUNDS // (5 if quick else 1)
    check_range("the number of seeds", seeds, 1, 1000)
    given = load_scenario(scenario)
    shares = np.geomspace(1, _BUSIEST_OVER_QUIETEST, given.layout.cells).tolist()
    cases = {"as given": given, "unlike": given.changed({"traffic.cell_shares": shares})}
    rows, curves = [], []
    with new_figure(2, 2, (7.6, 5.4)) as (figure, panels), progress("Training", 4 * seeds) as advance:
        for axes, ((case, loaded), vector) in zip(panels, product(cases.items(), VECTORS), strict=True):
            fresh_mse, by_round, references = [], [], []
            for run in range(seed, seed + seeds):
                training, validation, fresh = _samples(loaded, run, quick)
                central = fit_centrally(training, validation, vector, run)
                federated = fit_federated(training, validation, vector, run, rounds=rounds)
                errors = [configuration_mse(fit.network, fresh, vector) for fit in (central, federated)]
                fresh_mse.append([*errors, errors[1] - errors[0], constant_mse(training, fresh)])
                by_round.append(federated.validation_mse)
                references.append([central.validation_mse.min(), constant_mse(training, validation)])
                advance(1)
            names, label = (
                ("central", "federated", "difference", "constant"),
                {"traffic": case, "network": vector.upper()},
            )
            rows.append(label | dict(zip(names, map(mean_interval, np.transpose(fresh_mse)), strict=True)))
            mean, (central_mse, constant) = np.mean(by_round, axis=0), np.mean(references, axis=0)
            curves += [label | {"round": index, "validation_mse": value} for index, value in enumerate(mean)]
            axes.plot(range(1, rounds + 1), mean[1:], label="Federated")
            axes.axhline(central_mse, color=COLOURS[1], label="Central, at its best epoch")
            axes.axhline(constant, color=MUTED, linestyle="--", linewidth=1, label="A constant")
            axes.set(title=f"{vector.upper()} network, traffic {case}", xlabel="Round")
        figure.supylabel(_MSE_LABEL, fontsize=10)
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    notes = [
        f"On {Path(scenario).name}, each base station takes one damped step a round on its own samples, and the "
        f"weights are averaged. With unlike traffic, the busiest cell gets {_BUSIEST_OVER_QUIETEST:g} times the "
        f"users of the quietest. Seeds: {seeds}. With several, their means carry 95 % intervals."
    ]
    tables = [
        ResultTable("errors", "Mean squared error on other drops", rows),
        ResultTable("curves", "Federated validation error by round", curves, shown=False),
    ]
    caption = "Validation error after each round. The paper's random split flatters it; the table uses other drops."
    plot = Plot("federated-training", caption, figure)
    return Findings("Federated against central training", notes, tables, [plot])


def learned_policies(
    *,
    folder: Path,
    quick: bool = False,
    scenario: str = "paper-5prb",
    drops: int | None = None,
    seed: int = 0,
    scheduler: str | None = None,
) -> Findings:
    """Every learned sub-array policy against `first-feasible` and `exhaustive`, on equal traffic."""
    drops, loaded = (4 if quick else 200) if drops is None else drops, load_scenario(scenario)
    if loaded.traffic.offered_users is None:
        capacity = loaded.layout.cells * (loaded.radio.prbs // loaded.traffic.prbs_per_user)
        loaded = loaded.changed({"traffic.offered_users": max(capacity // 2, 1)})
    check_range("the number of drops", drops, 1, MAX_DROPS)
    check_workers(None, scheduler)
    loaded = as_started(loaded, stored_settings(folder / "drops"))
    run = open_checkpoint(folder / "drops", loaded, seed)
    effort = {"samples": _QUICK_SAMPLES} if quick else {}
    learned = [policy_named(name, loaded, seed, run, **effort) for name in ("knn", "nn-round", "nn-ceil", "federated")]
    learned.append(policy_named("dqn", loaded, seed, run, **({"rounds": 3} if quick else {})))
    policies = [FirstFeasible(), *learned, Exhaustive()]
    results = run_drops(loaded, policies, drops, seed, scheduler=scheduler, folder=folder / "drops")
    baseline, rows = results[FirstFeasible.name].kpis, []
    for name, result in results.items():
        kpis, intervals = result.kpis, result.intervals()
        rows.append({"policy": name, "blocking": intervals["blocking_probability"]})
        for key in ("radiated_mbps_per_w", "consumed_mbps_per_w"):
            ratio = paired_ratio(kpis[key], baseline[key]) if key in kpis else None
            rows[-1][f"{key.partition('_')[0]}_efficiency"] = ratio
        rows[-1] |= {key: intervals[key].mean for key in ("active_elements", "configurations_tried")}
    notes = [
        f"{drops} unseen drops of {Path(scenario).name}, each with {loaded.traffic.offered_users} offered users, the "
        "same for every policy. Efficiencies are paired ratios to first-feasible's, with 95 % intervals. Read them "
        "beside the blocking: a policy that rejects weak users saves their power."
    ]
    return Findings("The learned policies", notes, [ResultTable("policies", "On equal traffic", rows)])
