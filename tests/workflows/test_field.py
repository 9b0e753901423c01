import json
from itertools import combinations

import numpy as np
import pytest

from beamsmith.core.arrays import to_db
from beamsmith.core.errors import InputError
from beamsmith.io.tables import write_csv
from beamsmith.radio.logs import write_reports
from beamsmith.radio.reports import Reports
from beamsmith.workflows.compare import compare
from beamsmith.workflows.select import select


def sweeps_toward(directions, beams, rng):
    return (
        -70
        - np.minimum((directions[:, None] - np.arange(beams)) ** 2, 25)
        + rng.normal(0, 0.3, (len(directions), beams))
    )


def test_select_finds_the_best_subset(rng, tmp_path):
    levels = sweeps_toward(rng.choice([1, 2, 7.4, 8, 11], 300) + rng.normal(0, 0.5, 300), 14, rng)
    best = max(combinations(range(14), 3), key=lambda beams: levels[:, beams].max(axis=1).mean())
    result = select(Reports(levels), 3, tmp_path / "keep.json")
    assert json.loads((tmp_path / "keep.json").read_text())["beams"] == list(best)
    assert result.against_even.outcome == "better"
    assert sum(result.served_shares) == pytest.approx(1)


def test_select_never_judges_a_pass_on_beams_that_it_chose(rng):
    passes = np.arange(5).repeat(40)
    levels = np.where(np.arange(5) == passes[:, None], -70.0, -90.0)
    order = rng.permutation(200)
    assert select(Reports(levels[order], passes=passes[order]), 1).to_json()["mean_loss_db"] == 20
    assert select(Reports(levels[order]), 1).to_json()["mean_loss_db"] < 19
    with pytest.raises(InputError, match="cannot choose 6 beams: only 5"):
        select(Reports(levels), 6)


def test_select_from_the_strongest_beams_only(rng, command, tmp_path):
    levels = sweeps_toward(rng.choice([3, 12, 20], 200, p=[0.5, 0.4, 0.1]), 24, rng)
    rows = [(user, beam + 101, row[beam]) for user, row in enumerate(levels) for beam in np.argsort(-row)[:4]]
    write_csv(tmp_path / "log.csv", ["user", "beam", "rsrp_dbm"], rows)
    found = json.loads(command("select", "log.csv", "--beams", 2, "-o", "keep.csv", "--json").stdout)
    assert found["beams"] == [104, 113]
    assert found["curve"][1]["selected"]["unmeasured_share"] == pytest.approx((levels.argmax(axis=1) == 20).mean())
    assert (tmp_path / "keep.csv").read_text().splitlines()[1].startswith("104,")


def test_select_beats_even_spacing_on_measured_sweeps(shared_data):
    power, passes = (np.load(next((shared_data / "sweeps").glob(f"scenario1_{key}*"))) for key in ("unit1", "seq"))
    result = select(Reports(to_db(power), passes=passes.ravel()), 4)
    assert (result.held_out_by, result.against_even.outcome) == ("whole passes", "better")


def drive(along_m, gain_db=0.0, named=True, placed=False):
    level = -85 + 10 * np.sin(along_m / 40) + gain_db
    positions = np.column_stack([along_m, 0 * along_m, 0 * along_m]) if placed else None
    names = np.array([f"{x:g}" for x in along_m], "T") if named else None
    return Reports(np.column_stack([level - 9, level]), positions, names=names)


ROUTE = np.arange(800.0)


@pytest.mark.parametrize(("gain_db", "verdict", "status"), [(2, "better", 0), (-2, "worse", 3), (0, "inconclusive", 4)])
def test_the_verdict_is_the_exit_status(gain_db, verdict, status, command, tmp_path):
    write_reports(drive(ROUTE), tmp_path / "old.csv")
    write_reports(drive(ROUTE[::-1], gain_db + np.tile([-3.5, 3.5, 0, 0], 200)), tmp_path / "new.csv")
    done = command("compare", "old.csv", "new.csv", "--json")
    found = json.loads(done.stdout)
    assert (done.returncode, found["verdict"]) == (status, verdict)
    assert found["gain_db"]["mean"] == pytest.approx(gain_db)
    assert found["worse_share"] == (0 if gain_db > 0 else 0.25)


def test_a_wait_at_the_lights_counts_once(rng):
    along = np.concatenate([np.arange(0, 800, 1.3), 63 + rng.normal(0, 0.2, 2000)])
    new = drive(along, np.where(np.abs(along - 63) < 2, 10, -1), named=False, placed=True)
    result = compare(drive(ROUTE, placed=True), new)
    assert (result.outcome, result.places.matched_by) == ("worse", "position")
    assert result.verdict.gain_db.mean == pytest.approx(-0.95, abs=0.05)


def test_drives_in_degrees_meet_in_one_frame(tmp_path):
    for name, along, gain_db in (("old.csv", ROUTE[::5], 0), ("new.csv", ROUTE[::-5], 1)):
        levels = drive(along, gain_db).rsrp_dbm[:, 1]
        rows = [(user, 0, levels[user], 60 + x / 2e5, 10 + x / 1e5) for user, x in enumerate(along)]
        write_csv(tmp_path / name, ["user", "beam", "rsrp", "lat", "lon"], rows)
    result = compare(tmp_path / "old.csv", tmp_path / "new.csv")
    assert (result.outcome, result.places.matched_by, result.verdict.worse_share) == ("better", "position", 0)


def test_a_coverage_hole_is_not_a_win(rng):
    hole = (ROUTE > 200) & (ROUTE < 360)
    old, new = drive(ROUTE), drive(ROUTE[~hole], 1)
    assert compare(old, new).outcome == "inconclusive"
    assert "`absent=" in compare(old, new).text()
    assert compare(old, new, absent="skip").outcome == "better"
    assert compare(old, new, absent="no-signal").verdict.gain_db.mean < -1
    assert compare(old, drive(ROUTE, np.where(hole, np.nan, 1))).verdict.worse_share == pytest.approx(hole.mean())
    assert compare(old, drive(ROUTE[rng.permutation(~hole)], 1)).outcome == "better"


@pytest.mark.parametrize("length", [20, 200])
def test_slow_fading_does_not_make_a_verdict(rng, length):
    """Sixteen fixed stretches gave a verdict in a third of the trials with the longer fading."""
    fading = (np.convolve(rng.normal(size=799 + length), np.ones(length), "valid") for _ in range(50))
    verdicts = [compare(drive(ROUTE), drive(ROUTE, shadow)).outcome for shadow in fading]
    assert verdicts.count("inconclusive") >= 45


def test_a_drift_that_hides_under_fast_fading_does_not_make_a_verdict(rng):
    """Each offset is twice the standard error that the fast fading alone would give the mean."""
    verdicts = [compare(drive(ROUTE), drive(ROUTE, rng.normal(0.2, 3, 800))).outcome for _ in range(10)]
    assert set(verdicts) == {"inconclusive"}


def test_a_small_gain_is_found_under_fast_fading(rng):
    assert compare(drive(ROUTE), drive(ROUTE, 0.8 + rng.normal(0, 3, 800))).outcome == "better"


def test_logs_that_cannot_be_paired_are_refused():
    old, new = drive(ROUTE), drive(np.arange(0.25, 800, 1.5), 1)
    with pytest.raises(InputError, match="cannot be paired; give `match='order'`"):
        compare(old, new)
    assert compare(old, new, match="order").verdict.gain_db.mean == pytest.approx(1, abs=0.02)
    with pytest.raises(InputError, match="no place in common"):
        compare(drive(ROUTE, placed=True), drive(ROUTE + 5000, placed=True))


def test_sweep_counters_are_not_taken_for_places():
    fast, slow = (drive(np.linspace(0, 800, sweeps)) for sweeps in (500, 800))
    logs = [Reports(log.rsrp_dbm, names=np.arange(log.users).astype("T")) for log in (fast, slow)]
    with pytest.raises(InputError, match="500 and 800 sweeps, whose ids may only count them"):
        compare(*logs)


@pytest.mark.parametrize("first_beam", [0, 1])
def test_even_spacing_on_a_grid_of_beams_covers_both_axes(first_beam, rng):
    rows, columns = np.divmod(np.arange(48), 8)
    aims = rng.uniform(-0.5, (5.5, 7.5), (300, 2))
    levels = -70 - 3 * ((rows - aims[:, :1]) ** 2 + (columns - aims[:, 1:]) ** 2)
    result = select(Reports(np.pad(levels, ((0, 0), (first_beam, 0)), constant_values=np.nan)), 4)
    lattice_db = np.mean(levels.max(axis=1) - levels[:, [10, 14, 34, 38]].max(axis=1))
    assert result.curve[4]["evenly_spaced"].mean_loss_db.mean == pytest.approx(lattice_db)
    assert result.grid_width == 8
    assert select(Reports(-70 - 3 * (np.arange(48) - 8 * aims[:, :1]) ** 2), 4).grid_width is None
