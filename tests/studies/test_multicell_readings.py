import numpy as np
import pytest

from beamsmith import reproduce
from beamsmith.network.scenario.loading import load_scenario
from beamsmith.network.snapshot.policies.rules import FirstFeasible
from beamsmith.network.snapshot.runs import run_drops
from beamsmith.studies.multicell import FIGURES, PAPER_POLICIES, PUBLISHED
from beamsmith.studies.multicell_readings import distance


def published_times(**factors):
    return {
        prbs: {
            name: {kpi: np.array([means[figure][index] * factors.get(kpi, 1)]) for figure, kpi in FIGURES.items()}
            for index, name in enumerate(PAPER_POLICIES)
        }
        for prbs, means in PUBLISHED.items()
    }


def test_the_distance_is_the_mean_factor_missed_and_ignores_the_efficiencys_scale():
    assert distance(published_times(radiated_mbps_per_w=40)) == pytest.approx(1)
    for factor in (2, 0.5):
        assert distance(published_times(active_elements=factor)) == pytest.approx(2 ** (6 / 22))


def test_in_los_cells_only_the_literal_rule_blocks_as_few_as_the_paper():
    def blocking(admission):
        scenario = load_scenario("paper-15prb", {"channel.all_los": True, "radio.admission": admission})
        return run_drops(scenario, [FirstFeasible()], 3, workers=1)["first-feasible"].kpis["blocking_with_last_user"]

    assert blocking("newcomer").mean() < 0.02 < 0.05 < blocking("everyone").mean()


@pytest.mark.slow
def test_every_reading_is_ranked_and_only_the_literal_rule_leaves_users_short(tmp_path):
    readings, _, _, rules = (t.rows for t in reproduce("network-readings", tmp_path, quick=True).findings.tables)
    assert len(readings) == 24
    assert [row["distance"] for row in readings] == sorted(row["distance"] for row in readings)
    for row in rules:
        assert (row["short_percent"].mean > 0) == (row["admission"] == "newcomer")
