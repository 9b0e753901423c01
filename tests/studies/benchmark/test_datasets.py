"""Labelled data sets."""

import numpy as np
import pytest

import beamsmith
from beamsmith import InputError, Tracks, make_dataset, read_dataset


@pytest.fixture
def site(rng):
    return beamsmith.geometric_site(beamsmith.AntennaArray.parse("1x16"), 400, rng, subcarriers=3)


def test_levels_and_labels_follow_from_the_channels_and_the_split_is_the_sites(site, tmp_path):
    make_dataset(("mine", site), tmp_path / "set.npz", beams=6, snr_db=100)
    data = read_dataset(tmp_path / "set.npz")
    swept_db, serving_db = (
        10 * np.log10((abs(site.response() @ weights.T) ** 2).mean(axis=(1, 2, 3)))
        for weights in (data.swept_weights, data.serving_weights)
    )
    assert (data.best_beam == serving_db.argmax(axis=1)).all()
    offset_db = np.median(data.serving_true_dbm - serving_db)
    assert abs(data.swept_rsrp_dbm - swept_db - offset_db).max() < 0.6
    assert (np.isfinite(data.swept_reported_dbm).sum(axis=1) == 4).all()
    assert (data.bound_dbm >= data.serving_true_dbm.max(axis=1) - 1e-3).all()
    assert np.array_equal(data.part("test").positions_m, beamsmith.split(site)[1].positions_m)
    blocks = [set(data.part(name).block) for name in ("train", "validation", "test")]
    assert all(blocks)
    assert sum(map(len, blocks)) == len(set(data.block))


def test_a_newer_file_is_refused(site, tmp_path):
    make_dataset(("mine", site), tmp_path / "set.npz")
    with np.load(tmp_path / "set.npz") as stored:
        assert (stored["format"], stored["version"]) == ("beamsmith-dataset", 1)
        np.savez(tmp_path / "newer.npz", **{**stored, "version": 2})
    with pytest.raises(InputError, match="format version 2"):
        read_dataset(tmp_path / "newer.npz")


def test_tracks_move_at_their_speed_and_stay_whole_on_one_side():
    data = make_dataset("district-v1", tracks=Tracks(40, steps=5, interval_ms=100, speed_m_s=10))
    assert (data.track.reshape(40, 5) == np.arange(40)[:, None]).all()
    assert data.time_s[:6] == pytest.approx([0, 0.1, 0.2, 0.3, 0.4, 0])
    assert np.linalg.norm(np.diff(data.positions_m.reshape(40, 5, 3), axis=1), axis=2) == pytest.approx(1)
    assert (data.split.reshape(40, 5) == data.split[::5, None]).all()
    best = data.best_beam.reshape(40, 5)
    assert 0.5 < np.mean(best[:, 1:] == best[:, :-1]) < 1


def test_tracks_need_streets(site):
    with pytest.raises(InputError, match="needs streets"):
        make_dataset(("mine", site), tracks=Tracks(10))
