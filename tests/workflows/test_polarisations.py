"""Separate weights for each polarisation, against a plain simulation in which the two have unrelated offsets."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

import beamsmith
from beamsmith import AntennaArray, ChannelSet, Codebook, DeviceOptions, Goal, InputError, Reports
from beamsmith.codebook.formats.folders import read_sector_codebooks

PORTS, USERS, ARRAY = 16, 300, AntennaArray.parse("1x16x2")
GOAL = Goal(8, floor=None)


def channels_of(offsets, rng):
    """(users, 2, ports): a main path and an echo 12 dB down, whose phases differ between the polarisations."""
    main = np.exp(1j * np.pi * np.linspace(-0.7, 0.7, USERS)[:, None, None] * np.arange(PORTS))
    echo = 0.25 * np.exp(2j * np.pi * rng.random((USERS, 2, 1))) * main.conj()
    return (main + echo) * offsets


def power(channels, indices):
    halves = indices[:, :PORTS], indices[:, -PORTS:]
    return sum(abs(channels[:, p] @ np.exp(2j * np.pi * half / 8).T) ** 2 for p, half in enumerate(halves)) / PORTS


def level_db(channels, codebook):
    return np.mean(10 * np.log10(power(channels, codebook.phase_indices).max(axis=1)))


def logged(channels, probes, rng):
    heard = power(channels, probes.phase_indices) + 0.04
    return Reports((10 * np.log10(heard) + rng.normal(-85, 0.5, heard.shape)).round())


@pytest.fixture(scope="module")
def probes():
    return beamsmith.make_probes(ARRAY, separate_polarisations=True)


@pytest.fixture(scope="module")
def fitted(probes):
    """New users' channels, the shared codebook, and the separate one that was judged against it."""
    rng = np.random.default_rng(0)
    offsets = np.exp(2j * np.pi * rng.random((2, PORTS)))
    channels, plain = channels_of(offsets, rng), beamsmith.make_probes(ARRAY)
    shared = beamsmith.fit_codebook(logged(channels, plain, rng), plain, GOAL).codebook
    separate = beamsmith.fit_codebook(logged(channels, probes, rng), probes, GOAL, against=shared).codebook
    return channels_of(offsets, rng), shared, separate


def test_separate_weights_win_back_the_second_polarisation_and_say_so_truly(fitted):
    channels, shared, separate = fitted
    gain_db, claim = level_db(channels, separate) - level_db(channels, shared), separate.provenance["estimate"]
    assert (shared.phase_indices.shape, separate.phase_indices.shape) == ((8, PORTS), (8, 2 * PORTS))
    steering = np.rint(-4 * np.linspace(-0.7, 0.7, 17)[1::2, None] * np.arange(PORTS)).astype(int) % 8
    on_perfect_array_db = level_db(channels_of(1, np.random.default_rng(3)), Codebook.from_indices(steering, 3, ARRAY))
    assert level_db(channels, separate) > on_perfect_array_db - 0.3 > level_db(channels, shared) + 0.5
    assert claim["gain_db"]["ci95"][0] - 0.15 < gain_db < claim["gain_db"]["ci95"][1] + 0.15


def test_it_finds_which_polarisation_is_which(fitted, probes):
    """Shared probes give the same reports when the polarisations trade places."""
    channels, _, separate = fitted
    traded = channels[:, ::-1]
    again = beamsmith.fit_codebook(logged(traded, probes, np.random.default_rng(1)), probes, GOAL, against=separate)
    assert level_db(traded, again.codebook) > level_db(channels, separate) - 0.4
    assert level_db(traded, again.codebook) > level_db(traded, separate) + 3
    assert again.codebook.provenance["estimate"]["verdict"] == "better"


def test_polarisations_that_are_alike_keep_one_set_of_weights(probes):
    rng = np.random.default_rng(2)
    result = beamsmith.fit_codebook(logged(channels_of(1, rng), probes, rng), probes, GOAL)
    assert not result.codebook.is_separate
    assert "Both polarisations take the same weights, because" in result.text()


def test_evaluate_uses_both_sets_and_calibrates_the_rivals_alike(fitted):
    channels, shared, separate = fitted
    held_out = np.arange(USERS) // 10 % 2 == 0
    site = ChannelSet(channels[:, None, None], ARRAY, offsets_hz=np.zeros(1), held_out=held_out)
    result = beamsmith.evaluate(separate, site, against=shared)
    unseen = channels[held_out]
    bound_db = np.mean(10 * np.log10((abs(unseen).sum(axis=2) ** 2).sum(axis=1) / PORTS))
    assert result.mean_loss_db == pytest.approx(bound_db - level_db(unseen, separate), abs=0.01)
    losses_db = {key: rival.quality.mean_loss_db.mean for key, rival in result.rivals.items()}
    assert losses_db["installed"] == pytest.approx(bound_db - level_db(unseen, shared), abs=0.01)
    assert losses_db["steering_best"] < result.mean_loss_db + 1
    assert "of the sector's directions" in result.text()


@pytest.fixture
def two_ways():
    """The first polarisation points straight ahead, and the second 30° to the side."""
    indices = np.r_[np.zeros(PORTS, int), -2 * np.arange(PORTS) % 8][None]
    return Codebook.from_indices(np.r_[indices, indices[:, ::-1]], 3, ARRAY)


def test_exports_list_one_polarisation_after_the_other(two_ways, tmp_path):
    exported = beamsmith.export(two_ways, tmp_path / "beams.txt", format="ns3")
    assert exported.shapes[0].peak_gain_dbi == pytest.approx(10 * np.log10(PORTS / 2), abs=0.02)
    assert exported.shapes[0].worst_sidelobe_db == pytest.approx(0, abs=0.02)
    line = (tmp_path / "beams.txt").read_text().splitlines()[8]
    weights = [complex(float(real), float(imaginary)) for real, imaginary in re.findall(r"\((.*?),(.*?)\)", line)]
    assert weights == pytest.approx(np.r_[np.ones(PORTS), (-1j) ** np.arange(PORTS)] / (2 * PORTS) ** 0.5, abs=1e-6)
    beamsmith.export(two_ways, tmp_path / "beams.csv", device=DeviceOptions(element_order="reversed"))
    row = np.loadtxt(tmp_path / "beams.csv", int, delimiter=",", skiprows=1, encoding="utf-8-sig")[0, 1:]
    assert row.tolist() == [0] * PORTS + two_ways.phase_indices[0, PORTS:][::-1].tolist()


@pytest.mark.parametrize("name", ["beams.json", "beams.csv", "beams.mat", "beams.npy"])
def test_both_sets_are_read_back(fitted, tmp_path, name):
    separate = fitted[2]
    beamsmith.export(separate, tmp_path / name)
    assert np.array_equal(beamsmith.read_beams(tmp_path / name).phase_indices, separate.phase_indices)


def test_a_device_s_order_applies_to_each_polarisation(command, tmp_path):
    for name, order in (("plain.json", "row-major"), ("reversed.json", "reversed")):
        done = command(
            "probes", "--array", "1x16x2", "--separate-polarisations", "--element-order", order, "-o", tmp_path / name
        )
        assert "then the second's" in done.stdout
    plain, written = (
        json.loads((tmp_path / name).read_text())["phase_indices"] for name in ("plain.json", "reversed.json")
    )
    assert np.array_equal(np.reshape(written, (64, 2, PORTS))[..., ::-1], np.reshape(plain, (64, 2, PORTS)))
    assert beamsmith.read_codebook(tmp_path / "reversed.json").phase_indices.tolist() == plain


def test_whatever_cannot_use_both_sets_refuses(two_ways, probes, tmp_path):
    log, file = Reports(np.zeros((100, 64))), tmp_path / "beams.json"
    beamsmith.write_codebook(two_ways, file)
    site = ChannelSet(np.ones((20, 1, 1, 2, PORTS), complex), ARRAY, offsets_hz=np.zeros(1))
    single = replace(site, source=site.source[:, :, :, :1], array=AntennaArray.parse("1x16"))
    for attempt in (
        lambda: beamsmith.fit_codebook(log, probes, predict=beamsmith.Predicting()),
        lambda: beamsmith.fit_codebook(log, probes, Goal(keep=(0,)), against=two_ways),
        lambda: beamsmith.fit_codebook(log, probes, report=tmp_path / "page.html"),
        lambda: beamsmith.fit_codebook(log, two_ways),
        lambda: beamsmith.fit_codebook(log, beamsmith.make_probes(ARRAY), against=two_ways),
        lambda: beamsmith.evaluate(two_ways, site, link=True),
        lambda: beamsmith.evaluate(two_ways, single),
        lambda: beamsmith.learn_codebook(site, Goal(keep=(0,)), against=two_ways),
        lambda: beamsmith.export(two_ways, tmp_path / "table.csv", format="tmytek"),
        lambda: beamsmith.fit_network({"a": log, "b": log}, probes),
        lambda: beamsmith.adapt(tmp_path / "state", codebook=file),
        lambda: read_sector_codebooks(file, ["north"]),
        lambda: two_ways.radiated_weights,
    ):
        with pytest.raises(InputError, match="separate weights"):
            attempt()
    for array, reported in (("1x16", None), (ARRAY, 4)):
        with pytest.raises(InputError, match="separate_polarisations"):
            beamsmith.make_probes(array, reported=reported, separate_polarisations=True)
