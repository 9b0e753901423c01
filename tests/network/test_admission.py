"""The simulator's kernels against channels and SINRs that are worked out again from the rays, with none of them."""

from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.catalogue import sector_wide_weights
from beamsmith.antenna.elements import element_pattern
from beamsmith.antenna.geometry import Orientation
from beamsmith.channel.response import frequency_response
from beamsmith.core.errors import InputError
from beamsmith.network.links.fading import FIRST_SKETCH, fill_gains, received
from beamsmith.network.scenario.loading import load_scenario
from beamsmith.network.snapshot.drop import Drop
from beamsmith.network.snapshot.drop_channels import USER_ARRAY
from beamsmith.network.snapshot.policies.own_beams import OwnBeams
from beamsmith.network.snapshot.policies.protocol import Policy
from beamsmith.network.snapshot.policies.rules import AlwaysOn, Covering, Exhaustive, FirstFeasible
from beamsmith.network.snapshot.power_control import FEASIBLE
from beamsmith.network.snapshot.simulation import simulate

SINR = 2 * 10**0.96
NOISE_W = 10 ** ((-174 + 7 - 30) / 10) * 720e3
# Three base stations close together on few PRBs, so that interference and every limit come into play
CROWDED = {
    "layout.sites": [{"cell": str(i), "x_m": x, "y_m": y} for i, (x, y) in enumerate([(0, 0), (300, 170), (0, 345)])],
    "layout.cell_radius_m": 200,
    "radio.shared_by_sectors": True,
    "radio.max_element_power_w": "none",
    "traffic.hot_spot_share": 1 / 3,
    "radio.prbs": 12,
    "radio.max_cell_power_w": 0.7,
    "radio.max_user_power_w": 0.4,
    "traffic.prbs_per_user": 2,
    "traffic.offered_users": 20,
    "channel.faded_links": 9,
}


def crowded(**changes):
    return load_scenario("paper-5prb", CROWDED | {key.replace("__", "."): value for key, value in changes.items()})


def random_beams(scenario):
    rng = np.random.default_rng(0)
    return OwnBeams("random", [rng.integers(8, size=(9, 6, 3, 2)), rng.integers(8, size=(9, 2, 1, 1))], 3, "")


class Oracle:
    def __init__(self, drop, policy):
        self.drop, self.policy, self.known = drop, policy, {}

    def weights(self, sector, beam):
        catalogue = self.drop.scenario.catalogue
        if beam == len(catalogue):
            return sector_wide_weights(21, 21, 60, self.drop.layout.downtilt_deg.mean())
        if beam > len(catalogue):
            return self.policy.codebooks.weights[sector][beam - len(catalogue) - 1]
        return catalogue.weights(beam)

    def channel(self, user, sector, beam):
        """(PRBs, user antennas)."""
        if (user, sector, beam) not in self.known:
            layout, prbs, weights = self.drop.layout, self.drop.scenario.radio.prbs, self.weights(sector, beam)
            array = AntennaArray.planar(*weights.shape, element=element_pattern("bowtie"), slants_deg=(45, -45))
            facing = Orientation(layout.azimuth_deg[sector], layout.downtilt_deg[sector])
            paths = self.drop.cohort().paths(np.array([user]), np.array([sector]))
            matrices = frequency_response(paths, array, facing, USER_ARRAY, (np.arange(prbs) - (prbs - 1) / 2) * 720e3)
            self.known[user, sector, beam] = (matrices[0] @ weights.ravel()).sum(axis=2).astype(complex) / np.sqrt(2)
        return self.known[user, sector, beam]

    def check(self, scheduler, served):
        scenario, grid, cell_of = self.drop.scenario, scheduler.grid, self.drop.layout.cell
        user_w, cell_w, units, beams = defaultdict(float), defaultdict(float), defaultdict(int), defaultdict(set)
        for prb in np.flatnonzero(grid.links):
            fields = grid.user, grid.sector, grid.beam, grid.power_w
            links = list(zip(*(field[prb, : grid.links[prb]] for field in fields), strict=True))
            assert len({cell_of[sector] for _, sector, _, _ in links}) == len(links), "a PRB is used twice in a cell"
            for user, sector, beam, power_w in links:
                own = self.channel(user, sector, beam)[prb]
                levels = [p * abs(own.conj() @ self.channel(user, s, b)[prb]) ** 2 for _, s, b, p in links]
                signal = levels.pop([link[0] for link in links].index(user))
                # Meeting the target exactly on every link shows that these are the least powers that do.
                assert signal / (sum(levels) + NOISE_W * np.vdot(own, own).real) == pytest.approx(SINR, rel=5e-3)
                user_w[user] += power_w
                cell_w[cell_of[sector]] += power_w
                units[user] += 1
                beams[sector].add(beam)
        assert max(user_w.values(), default=0) <= scenario.radio.max_user_power_w * (1 + 1e-9)
        assert max(cell_w.values(), default=0) <= scenario.radio.max_cell_power_w * (1 + 1e-9)
        assert units == dict.fromkeys(served, scenario.traffic.prbs_per_user)
        assert scheduler.radiated_w == pytest.approx(sum(cell_w.values()))
        for sector, sent in beams.items():
            assert scheduler.chains[sector] >= len(sent)
            assert scheduler.elements[sector] >= sum(self.weights(sector, beam).size for beam in sent)


@pytest.mark.parametrize("kind", [FirstFeasible, Exhaustive, Covering, AlwaysOn, OwnBeams])
@settings(max_examples=3)
@given(seed=st.integers(0, 1000), all_los=st.booleans(), choice=st.sampled_from(["gain", "sinr"]))
def test_every_limit_holds_after_every_admission(kind, seed, all_los, choice):
    scenario = crowded(channel__all_los=all_los, radio__prb_choice=choice)
    policy, drop = random_beams(scenario) if kind is OwnBeams else kind(), Drop(scenario, seed, 0)
    channels, oracle, served = drop.channels(policy.codebooks), Oracle(drop, policy), []
    scheduler = policy.scheduler(channels, None)
    for user in range(scenario.max_arrivals):
        if scheduler.offer(user, channels.reach(user)[0], np.inf) == FEASIBLE:
            served.append(user)
        oracle.check(scheduler, served)
    assert len(served) >= 4
    assert scheduler.grid.links.max() >= 2, "no PRB was shared, so interference went untested"


def test_a_lone_user_takes_its_best_prbs_at_the_closed_form_power():
    drop = Drop(crowded(traffic__offered_users=1, radio__max_user_power_w=100, radio__max_cell_power_w=100), 3, 0)
    result = simulate(drop, FirstFeasible())
    gains = (abs(Oracle(drop, None).channel(0, result.sector_of[0], 0)) ** 2).sum(axis=1)
    assert set(np.flatnonzero(result.scheduler.grid.links)) == set(np.argsort(gains)[-2:])
    assert result.final("radiated_w") == pytest.approx((SINR * NOISE_W / np.sort(gains)[-2:]).sum(), rel=1e-3)


def test_the_exhaustive_bound_never_hides_the_best_configuration():
    class Checked(Policy):
        name, decisions = "checked", 0

        def propose(self, state):
            best = state.best_for_network()
            allocation = state._scheduler.allocation
            allocation.verdict[:] = 0
            feasible = state.try_out(range(51)).feasible
            cost = np.where(feasible, allocation.network_change_w[:51] / 0.15 + 0.1 * state.catalogue.elements, np.inf)
            assert best == ([cost.argmin()] if feasible.any() else [])
            self.decisions += bool(best)
            return best

    policy = Checked()
    simulate(Drop(load_scenario("paper-5prb", {"layout.tiers": 1, "traffic.offered_users": 80}), 0, 0), policy)
    assert policy.decisions > 40


def test_first_feasible_counts_up_and_never_shrinks():
    seen = []

    def observe(state, outcome):
        seen.append((state.configuration, outcome.configuration, outcome.tried))

    simulate(Drop(load_scenario("paper-5prb", {"traffic.offered_users": 120}), 0, 0), FirstFeasible(), observe)
    assert all(tried == (50 if after is None else after) - before + 1 for before, after, tried in seen)
    assert any(after is None for _, after, _ in seen)
    assert any(after and after > before for before, after, _ in seen)


def test_covering_keeps_every_user_within_the_beam():
    def observe(state, outcome):
        if (chosen := outcome.configuration) is not None and (columns := state.catalogue.columns[chosen]) > 1:
            offsets.append(abs(state.azimuth_deg - state.catalogue.azimuth_deg[chosen]).max() * columns)

    offsets = []
    simulate(Drop(load_scenario("dense-urban", {"traffic.offered_users": 80}), 0, 0), Covering(), observe)
    assert len(offsets) > 10
    assert max(offsets) <= 90


def test_the_state_vectors_follow_the_papers_equations():
    def observe(state, outcome):
        assert state.se_vector().sum() == pytest.approx(len(state.users) * 7.2 / 100)
        assert state.ee_vector().sum() == pytest.approx((7.2 / state.power_w).sum())
        assert state.se_vector()[int(np.clip(state.azimuth_deg[-1] + 90, 0, 179))] > 0
        sizes.append(len(state.users))

    sizes = []
    simulate(
        Drop(load_scenario("dense-urban", {"layout.tiers": 0, "traffic.offered_users": 12}), 0, 0),
        Exhaustive(),
        observe,
    )
    assert max(sizes) >= 4


def test_a_drop_ends_at_the_first_outage_and_leaves_that_user_out():
    drop = Drop(load_scenario("dense-urban", {"traffic.offered_users": "none", "traffic.prbs_per_user": 15}), 0, 0)
    result = simulate(drop, FirstFeasible())
    per_cell = np.bincount(drop.layout.cell[result.sector_of[result.sector_of >= 0]])
    last_cell = drop.layout.cell[drop.channels().reach(len(result.sector_of))[0]]
    assert (result.final("outages"), result.final("offered")) == (1, len(result.sector_of))
    assert per_cell[last_cell] == per_cell.max() == 132 // 15


def test_a_base_station_out_of_power_also_ends_the_drop():
    scenario = load_scenario("dense-urban", {"traffic.offered_users": "none", "radio.max_cell_power_w": 0.01})
    result = simulate(Drop(scenario, 0, 0), FirstFeasible())
    assert result.final("outages") == 1
    assert result.final("served") < 100


def test_weak_links_have_the_mean_gain_of_links_with_rays():
    drop = Drop(load_scenario("paper-5prb", {"channel.faded_links": 10, "traffic.offered_users": 200}), 0, 0)
    channels, gains = drop.channels(), np.empty(132, np.float32)
    channels.reach(199)
    arrays = channels.arrays
    links = list(zip(*np.nonzero((arrays.link >= 0) & (abs(channels.azimuth_deg) < 70)), strict=True))
    for beam in (0, 5, 20, 35, 51):
        ratios = []
        for user, sector in links:
            fill_gains(channels.record, user, sector, beam, gains)
            mean = 2 * arrays.path_gain[user, sector] * arrays.mean_gain[arrays.mean_entry[user, sector], beam]
            ratios.append(gains.mean() / mean)
        assert np.mean(ratios) == pytest.approx(1, abs=0.1)


def interference_db(scenario, links, beams, prbs):
    """Return (links, beams, PRBs): what each link delivers through one fixed combiner of the user's antennas."""
    channels = Drop(scenario, 0, 0).channels()
    channels.reach(scenario.max_arrivals - 1)
    h = np.array([[[received(channels.record, *link, b, prb) for prb in prbs] for b in beams] for link in links])
    return 10 * np.log10(abs(h.sum(axis=-1)) ** 2 / channels.arrays.path_gain[tuple(links.T)][:, None, None])


@pytest.mark.parametrize("all_los", [False, True])
def test_sketches_vary_as_rays_do_and_mean_gains_do_not(all_los):
    sketched = load_scenario("paper-5prb", {"layout.tiers": 1, "traffic.offered_users": 60, "channel.all_los": all_los})
    channels = Drop(sketched, 0, 0).channels()
    channels.reach(59)
    links = np.argwhere(channels.arrays.link <= FIRST_SKETCH)
    assert len(links) == 60 * 18

    def statistics_db(changes):
        levels = interference_db(sketched.changed(changes), links, (0, 26, 50), (10, 11))
        between_beams, between_prbs = levels[:, 1] - levels[:, 2], levels[..., 0] - levels[..., 1]
        return np.array([*levels.mean(axis=(0, 2)), levels.std(), abs(between_beams).mean(), abs(between_prbs).mean()])

    rays = statistics_db({"channel.faded_links": 21})
    assert abs(statistics_db({}) - rays).max() < 0.6
    assert abs(statistics_db({"channel.weak_links": "mean"}) - rays).max() > 2


def test_an_interferer_on_the_serving_mast_keeps_its_rays():
    changes = {"layout.tiers": 1, "layout.sectors": "mast", "radio.shared_by_sectors": False}
    drop = Drop(load_scenario("dense-urban", changes), 0, 0)
    for user in range(20):
        candidates = drop.channels().reach(user)
        assert sorted(candidates) == np.flatnonzero(drop.layout.mast == drop.layout.mast[candidates[0]]).tolist()


@pytest.mark.parametrize("kind", [FirstFeasible, Exhaustive])
def test_the_literal_rule_powers_only_the_newcomer_and_lets_others_fall_short(kind):
    drop = Drop(crowded(radio__admission="newcomer", radio__max_cell_power_w=5), 1, 0)
    channels, oracle = drop.channels(), Oracle(drop, None)
    scheduler = kind().scheduler(channels, None)
    grid = scheduler.grid

    def shortfall_db(user):
        gaps = []
        for prb in scheduler.allocation.prbs_of[user]:
            users, *links = (f[prb, : grid.links[prb]] for f in (grid.user, grid.sector, grid.beam, grid.power_w))
            paths = np.array([oracle.channel(user, s, b)[prb] for s, b, _ in zip(*links, strict=True)])
            (own,) = paths[users == user]
            levels = links[2] * abs(paths @ own.conj()) ** 2
            noise = NOISE_W * np.vdot(own, own).real
            gaps.append(10 * np.log10(SINR * (levels[users != user].sum() + noise) / levels[users == user][0]))
        return np.mean(gaps)

    served = []
    for user in range(20):
        before_w = grid.user_w[:user].copy()
        if scheduler.offer(user, channels.reach(user)[0], np.inf) == FEASIBLE:
            served.append(user)
            assert shortfall_db(user) == pytest.approx(0, abs=0.03)
        assert np.array_equal(grid.user_w[:user], before_w)
    expected_db = [shortfall_db(user) for user in served]
    assert grid.user_w.max() <= 0.4
    assert max(expected_db) > 1
    assert simulate(drop, kind()).shortfall_db() == pytest.approx(expected_db, abs=0.03)


def test_interferers_beyond_the_radius_are_left_out():
    drop = Drop(load_scenario("paper-5prb", {"channel.interference_radius_m": 900, "traffic.offered_users": 40}), 0, 0)
    simulate(drop, FirstFeasible())
    masts_m = drop.layout.masts_m[drop.layout.mast, :2]
    distance_m = np.linalg.norm(drop.positions_m(40)[:, None, :2] - masts_m, axis=2)
    assert np.array_equal(drop.channels().arrays.path_gain > 0, distance_m <= 900)


def test_a_policy_that_names_no_configuration_of_the_catalogue_is_refused():
    class Wild(Policy):
        name = "wild"

        def propose(self, state):
            return [-1]

    with pytest.raises(InputError, match="configurations from 0 to 50"):
        simulate(Drop(crowded(), 0, 0), Wild())
