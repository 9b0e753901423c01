from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.impairments import UNCALIBRATED, Impairments, SimulatedFaults
from beamsmith.channel.channel_set import ChannelSet, subcarrier_offsets_hz
from beamsmith.channel.covariance import Covariances, covariances_of
from beamsmith.channel.faults import with_faults
from beamsmith.channel.geometric import geometric_site
from beamsmith.channel.paths import Paths
from beamsmith.channel.split import held_out_users, neighbour_blocks, split
from beamsmith.core.arrays import complex_normal
from beamsmith.core.errors import InputError

LINE = AntennaArray.parse("1x8")


def matrices(rng, users=6, subcarriers=3, user_antennas=1, array=LINE):
    source = complex_normal(rng, (users, subcarriers, user_antennas, array.polarisations, array.elements))
    offsets_hz = subcarrier_offsets_hz(subcarriers)
    return ChannelSet(source, array, offsets_hz=offsets_hz, user_array=AntennaArray.planar(1, user_antennas))


def one_ray_then_none():
    values = [100e-9, 50.0, np.pi / 2, np.radians(30), np.pi / 2, 0.0]
    return Paths(np.array([0, 1, 1]), 0.5j * np.eye(2)[None], *np.array(values)[:, None])


def test_one_ray_gives_the_closed_form_and_no_ray_gives_no_signal():
    channels = ChannelSet(one_ray_then_none(), LINE, offsets_hz=np.array([0, 2.5e6]), time_s=0.01)
    expected = -0.5j * np.outer([1, -1j], 1j ** np.arange(8))
    assert np.allclose(channels.response()[0, :, 0, 0], expected, atol=1e-5)
    assert covariances_of(channels).bound == pytest.approx([0.25 * 8, 0], rel=1e-5)


def test_paths_subset_and_concatenate(rng):
    site = geometric_site(LINE, 9, rng, subcarriers=2)
    order = np.array([4, 4, 0, 8])
    joined = Paths.concatenate([site.source.subset(order[:1]), site.source.subset(order[1:])])
    assert np.allclose(replace(site.subset(order), source=joined).response(), site.response()[order], atol=1e-10)
    assert np.array_equal(site.subset(order).positions_m, site.positions_m[order])


def test_wrong_shapes_are_refused(rng):
    with pytest.raises(InputError, match="delay_s"):
        replace(one_ray_then_none(), delay_s=np.zeros(2))
    with pytest.raises(InputError, match="starts"):
        replace(one_ray_then_none(), starts=np.array([0, 2, 1]))
    with pytest.raises(InputError, match="elements"):
        replace(matrices(rng), array=AntennaArray.parse("1x4"))
    with pytest.raises(InputError, match="held_out"):
        replace(matrices(rng), held_out=np.zeros(2, bool))


@pytest.mark.parametrize("subcarriers", [1, 3, 20])
@pytest.mark.parametrize("name", ["1x8", "2x4x2"])
@pytest.mark.parametrize("user_antennas", [1, 2])
def test_covariances_give_the_power_of_the_full_matrices(subcarriers, name, user_antennas, rng):
    channels = matrices(rng, 6, subcarriers, user_antennas, AntennaArray.parse(name))
    weights = complex_normal(rng, (5, 8))
    users = covariances_of(channels)
    for user, matrix in enumerate(channels.source):
        strongest = np.linalg.svd(matrix.swapaxes(0, 1).reshape(user_antennas, -1))[0][:, 0]
        combined = np.einsum("r,srpn->spn", strongest.conj(), matrix)
        power = (abs(combined @ weights.T) ** 2).sum(axis=1).mean(axis=0)
        assert users.subset(np.array([user])).power(weights)[0] == pytest.approx(power, rel=1e-3)
        assert users.bound[user] == pytest.approx((abs(combined).sum(axis=2) ** 2).sum(axis=1).mean() / 8, rel=1e-5)


def test_held_out_users_are_far_from_the_training_users(rng):
    channels = replace(matrices(rng, 4000, 1), positions_m=rng.uniform(0, 100, (4000, 3)) * [1, 1, 0])
    training, held_out = split(channels)
    assert training.users + held_out.users == 4000
    assert held_out.users == pytest.approx(1200, rel=0.2)
    apart_m = KDTree(training.positions_m).query(held_out.positions_m)[0]
    neighbours_m = KDTree(channels.positions_m).query(channels.positions_m, 2)[0][:, 1]
    assert np.median(apart_m) > 2.5 * np.median(neighbours_m)


@pytest.mark.parametrize("positions_m", [None, np.ones((1000, 3))])
def test_without_distinct_positions_blocks_are_consecutive_runs(positions_m):
    assert neighbour_blocks(1000, positions_m).tolist() == np.arange(100).repeat(10).tolist()


def test_a_stored_split_wins_and_must_leave_both_sides(rng):
    stored = np.arange(6) == 2
    assert held_out_users(replace(matrices(rng), held_out=stored)).tolist() == stored.tolist()
    with pytest.raises(InputError, match="held out"):
        split(replace(matrices(rng), held_out=np.ones(6, bool)))


def test_recorded_faults_are_the_same_every_time(rng):
    channels = matrices(rng)
    first, again, other = (
        with_faults(channels, SimulatedFaults(UNCALIBRATED, seed)).response() / channels.source for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)
    assert np.allclose(first, first[0, 0])
    assert np.allclose(abs(first), 1)
    assert with_faults(channels, SimulatedFaults(Impairments(), 1)) is channels


@pytest.mark.parametrize(("components", "elements", "rank"), [(127, 32, 5), (6, 256, 6), (40, 4, 4), (3, 1, 1)])
def test_covariances_keep_the_power_and_the_singular_values_at_any_scale(rng, components, elements, rank):
    left, right = (rng.normal(size=(4, *shape, 2)) @ [1, 1j] for shape in ((components, rank), (rank, elements)))
    channels = left @ right * np.array([1, 1e-12, 0, 1e6])[:, None, None]
    users, weights = Covariances.from_components(channels), np.exp(2j * np.pi * rng.random((7, elements)))
    assert np.diff(users.starts).tolist() == [rank, rank, 1, rank]
    np.testing.assert_allclose(users.power(weights), (abs(channels @ weights.T) ** 2).sum(axis=1), rtol=1e-4)
    singular = np.linalg.svd(channels[0], compute_uv=False)[:rank]
    np.testing.assert_allclose(np.linalg.norm(users.vectors[:rank], axis=1), singular, rtol=1e-4)
