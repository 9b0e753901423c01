"""The quick form of each study shows what its full form is there to show."""

import re
from collections import Counter

import numpy as np
import pytest

from beamsmith import reproduce


@pytest.fixture
def quick(tmp_path):
    """Run a study, and return its tables in order, once it has written each of them and drawn in every figure."""

    def run(study):
        findings = reproduce(study, tmp_path, quick=True).findings
        for table in findings.tables:
            written = (tmp_path / f"{table.name}.csv").read_text(encoding="utf-8")
            assert len(written.splitlines()) == len(table.rows) + 1
            assert not re.search("±|,'", written), "numbers are written as text"
        for plot in findings.plots:
            assert any(axes.has_data() for axes in plot.figure.axes), plot.name
        return [table.flat_rows() for table in findings.tables]

    return run


def column(rows, key, **where):
    chosen = [row[key] for row in rows if where.items() <= row.items()]
    assert chosen, where
    return np.array(chosen, float)


def test_a_drop_ends_when_a_cell_has_given_out_its_132_prbs(quick):
    (users,) = quick("network-drop")
    for prbs in (5, 15):
        per_cell = Counter(row["sector"] // 3 for row in users if row["prbs"] == prbs and row["sector"] is not None)
        assert (len(per_cell), max(per_cell.values())) == (19, 132 // prbs)


@pytest.mark.slow
def test_the_papers_networks_save_elements_by_blocking_users(quick):
    beside, _, drops = quick("network-kpis")
    ours, theirs = ({"prbs": 5, "policy": name} for name in ("first-feasible", "nn-round"))
    elements = column(drops, "active_elements", **ours).mean()
    assert column(beside, "ours", kpi="Active elements", **ours) == pytest.approx(elements, rel=0.01)
    assert column(drops, "active_elements", **theirs).mean() < 0.9 * elements
    assert column(drops, "blocking_probability", **theirs).min() > column(drops, "blocking_probability", **ours).max()


@pytest.mark.slow
def test_adaptive_comes_close_to_the_exhaustive_search_in_few_tries(quick):
    (cases,) = quick("adaptive-policy")
    assert column(cases, "efficiency").min() > 0.95 > column(cases, "first_feasible_efficiency").mean()
    assert column(cases, "tries").max() < 4


@pytest.mark.slow
def test_the_plan_saves_more_than_a_threshold_on_every_radio_and_in_a_crowd(quick):
    cases, parts = quick("energy-parts")
    ours, theirs = (column(cases, "saving_percent", policy=name) for name in ("planned", "threshold-sleep"))
    assert (ours > theirs).all()
    assert column(parts, "adds_points").sum() == pytest.approx(ours[0], abs=0.5)


@pytest.mark.slow
def test_training_lowers_its_error_and_keeps_the_best_epoch(quick):
    errors, _, curves = quick("training-curves")
    for row in errors:
        case = {key: row[key] for key in ("scenario", "network")}
        training, validation = (column(curves, f"{split}_mse", **case) for split in ("training", "validation"))
        assert training[-1] < training[0] / 2
        assert (row["best_epoch"], row["validation_mse"]) == (validation.argmin(), pytest.approx(validation.min()))


@pytest.mark.slow
def test_federated_rounds_lower_the_error(quick):
    errors, curves = quick("federated-training")
    for row in errors:
        by_round = column(curves, "validation_mse", traffic=row["traffic"], network=row["network"])
        assert by_round.min() < 0.7 * by_round[0]


@pytest.mark.slow
def test_the_exhaustive_search_tries_everything_and_is_no_less_efficient(quick):
    (policies,) = quick("learned-policies")
    assert column(policies, "configurations_tried", policy="exhaustive") == 51
    assert column(policies, "consumed_efficiency", policy="exhaustive") > 1
    assert column(policies, "configurations_tried", policy="nn-round") < 5


@pytest.mark.slow
def test_patterns_stay_within_the_arrays_gain_and_a_fit_beats_steering(quick):
    losses, patterns = quick("beam-patterns")
    assert 8 < column(patterns, "gain").max() <= 32.001
    assert (column(losses, "exact_fit_loss_db") < column(losses, "best_steering_loss_db")).all()
