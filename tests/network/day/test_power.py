"""A sector's power, against sums worked by hand and against measured stations."""

from dataclasses import replace

import numpy as np
import pytest

from beamsmith.core.errors import InputError
from beamsmith.network.day.air import FILE, to_levels
from beamsmith.network.day.days import simulate_steps
from beamsmith.network.day.handover import Handover
from beamsmith.network.day.links import Links
from beamsmith.network.day.network import Network
from beamsmith.network.day.policy import DayPolicy, Guard, Shift, Sweep
from beamsmith.network.day.reports import reports_at
from beamsmith.network.day.simulation import simulate_step
from beamsmith.network.day.tally import mean_mbps, mean_power, served_share
from beamsmith.network.day.users import Ground, Period, Visitors
from beamsmith.network.day.waking import Watch
from beamsmith.network.scenario.loading import load_scenario
from beamsmith.network.scenario.watts import fit_watts

SYMBOLS = 8000 * 14  # in a second
WATTS = {"power.idle_w": 350, "power.full_load_w": 600, "power.asleep_w": 175}
ON, OFF = np.ones(2, bool), np.zeros(2, bool)


def two_sectors(snr_db=((40, -40), (-40, 40)), beams=64, **changes):
    """Two places, of which each is the home of one sector."""
    snr_db = np.array(snr_db, float)
    levels = to_levels(10 ** (np.stack([snr_db, snr_db - 6], axis=2)[..., None] / 10))
    sweep = Sweep(np.full(2, beams), levels, snr_db, np.zeros((2, 2), np.int16), 0, 10 ** (snr_db / 10))
    links = Links(np.array([[0, 1], [0, 1]], np.int16), np.array([1, 0.5]))
    ground = Ground(np.arange(2), np.arange(2), np.ones(2), np.full((2, 1), -1), 5.0)
    return Network(load_scenario("city", changes), links, sweep, ground, ground)


class OneUser:
    """Stands at the first place, and asks for files at these slots of every second."""

    def __init__(self, *slots):
        self.files = np.zeros(len(slots), FILE)
        self.files["arrived"], self.files["ended"], self.files["bits"], self.files["bits_left"] = (
            slots,
            np.nan,
            4e6,
            4e6,
        )

    def sample(self, _, slots):
        return Period(np.zeros(1, int), np.zeros(1, int), self.files[self.files["arrived"] < slots])

    lead_in = sample

    def past(self, *_):
        return []


def step(network, visitors, awake=ON, standby=OFF, guards=(), **parts):
    shift = Shift(np.array(awake), np.array(standby), guards)
    return simulate_step(network, DayPolicy(network.full_sweep, (shift,), **parts), shift, visitors, 3600)


def signalling(beams, users):
    """In a second: 50 SSBs of 4 symbols and 20 PRBs a beam; 6.25 SIB1s on 48; random access; 12.5 measurements."""
    ssb, common, access = 200 * beams, 25 * beams, 25 * beams
    return (
        114 * (ssb * (0.4 + 0.6 * 20 / 264) + common * (0.4 + 0.6 * 48 / 264)) + 42 * access
    ) / SYMBOLS + 114 * 12.5 * users / SYMBOLS


def test_a_second_with_one_file_draws_the_power_worked_by_hand():
    """The file needs 170.5 symbols of 256QAM. Three DDDSU cycles carry 132 in 156 symbols, and a fourth the rest in 47.

    The other sector has no user, so it dozes through the 14.3 ms between its sweeps, which costs 90 to enter.
    """
    tally = step(two_sectors(), OneUser(4080))
    last_fill = (4e6 / (3168 * 7.40625) - 168) / 3
    data = (114 * (0.4 * 203 + 0.6 * (198 + 5 * last_fill)) + 42 * 4) / SYMBOLS
    dozing = (13 * (20 - 44 * 0.125 - 32 / 112) - 90) / 20
    assert tally["power"] == pytest.approx([76 - dozing, 0, signalling(64, 1) + signalling(64, 0), data, 0])
    assert mean_mbps(tally) == pytest.approx(4 / ((18 + 5 / 14) * 125e-6))


def test_half_of_the_array_at_half_the_density_draws_the_stated_share():
    whole, thrifty = (step(two_sectors(((36, -40), (-40, 40))), OneUser(4080), thrift=thrift) for thrift in (0, 0.1))
    assert thrifty["power"][3] / whole["power"][3] == pytest.approx(0.5 * (0.4 + 0.6 * 0.5), abs=0.01)
    assert mean_mbps(thrifty) == mean_mbps(whole)


@pytest.mark.parametrize(("category", "asleep", "transition"), [(1, 1, 1.0), (2, 1, 17.0)])
def test_a_night_asleep_costs_its_power_and_one_transition(category, asleep, transition):
    network = two_sectors(**{"power.category": category})
    policy = DayPolicy(network.full_sweep, (Shift(np.array([True, False]), OFF), Shift(ON, OFF)))
    ((night, day),) = simulate_steps(network, [policy], np.zeros((2, 2)), slice(None), 0, 0)
    assert (night["power"][1], night["power"][4], day["power"][1]) == (asleep, 0, 0)
    assert day["power"][4] * 12 * 3600 == pytest.approx(transition)


def test_standby_costs_a_transition_every_160_ms_until_a_user_calls():
    network = two_sectors(beams=8)
    unused = step(network, OneUser(), awake=[True, False], standby=[False, True])
    assert unused["power"][1] == pytest.approx(1 + 1000 / 160, rel=0.2)
    called = step(network, OneUser(4080), awake=[False, True], standby=[True, False])
    assert (served_share(called), called["awake"].tolist()) == (1, [1, 1])
    assert served_share(step(network, OneUser(4080), awake=[False, True])) == 0


def test_measured_watts_are_drawn_when_idle_at_full_load_and_asleep():
    network = two_sectors(**WATTS)
    assert mean_power(step(network, OneUser(), awake=[False, True])) == pytest.approx(175 + 350)
    busy = step(network, OneUser(*range(0, 8000, 10)), awake=[True, False])
    assert mean_power(busy) == pytest.approx(600 + 175, rel=0.005)


def watched(network, shift, crowds, **parts):
    """Return whether the second sector is awake, in seconds with these numbers of users at its place."""
    watch, awake = Watch(network, DayPolicy(network.full_sweep, (shift,), **parts), shift), []
    for users in crowds:
        watch.follow(reports_at(network, network.full_sweep, np.ones(users, int)))
        awake.append(bool(watch.awake[1]))
    return awake, watch.memory


@pytest.mark.parametrize(("category", "delay"), [(1, 0), (2, 10)])
def test_a_full_neighbour_wakes_a_sleeper_after_its_transition(category, delay):
    network = two_sectors(((40, -40), (10, 40)), **{"power.category": category})
    shift = Shift(np.array([True, False]), OFF, (Guard(1, 0, 0.8),))
    awake, memory = watched(network, shift, [5] * 3 + [40] * 15 + [5] * 12)
    assert (np.flatnonzero(awake).tolist(), memory) == (list(range(3 + delay, 18 + delay)), 2 * delay)
    guarded, alone = (
        step(
            network,
            Visitors(network.unseen, np.array([100.0, 800]), network.scenario.day, 125e-6, [0]),
            [True, False],
            guards=guards,
        )
        for guards in (shift.guards, ())
    )
    assert served_share(guarded) == 1 > 0.9 > served_share(alone)


@pytest.mark.parametrize("expected", [False, True])
def test_a_sector_on_standby_is_awake_while_its_users_are_worth_its_power(expected):
    """It trebles each user's rate, which is worth about 20 × (0.7 + 2 ln 3) = 60. Its power costs 4 × 31."""
    network, shift = (
        two_sectors(((40, -40), (10, 40)), beams=8),
        Shift(np.array([True, expected]), np.array([False, True])),
    )
    assert watched(network, shift, [0, 1, 4, 1], power_weight=4)[0] == [False, False, True, False]


def test_balancing_moves_users_from_a_full_sector_to_a_weaker_one():
    network = two_sectors(((40, 35), (-40, 40)))
    network.full_sweep.leak[:] = 0
    policy, crowd = (
        DayPolicy.standard(network.full_sweep, 1),
        reports_at(network, network.full_sweep, np.zeros(40, int)),
    )
    assert np.bincount(Handover(network, policy).afresh(crowd, ON).rank).tolist() == [40]
    assert np.bincount(Handover(network, replace(policy, balancing=True)).afresh(crowd, ON).rank).tolist() == [20, 20]


def test_a_table_of_measurements_gives_the_watts(tmp_path, rng):
    load, asleep = rng.random(200), rng.random(200) * (rng.random(200) < 0.3)
    load *= 1 - asleep
    kwh = (350 - 175 * asleep + 250 * load + rng.normal(0, 3, 200)) / 1000
    rows = "".join(f"{100 * a:.1f},{b:.3f},{c:.4f}\n" for a, b, c in zip(load, asleep, kwh, strict=True))
    (tmp_path / "meter.csv").write_text("DL PRB use (%),asleep,Energy (kWh)\n5,0,\n" + rows)
    power = load_scenario("city", {"power.table": str(tmp_path / "meter.csv")}).power
    assert (power.idle_w, power.full_load_w, power.asleep_w) == pytest.approx((350, 600, 175), abs=3)
    for text, message in (
        ("load,power_w\n0.3,400\n0.32,410\n", "differ by"),
        ("load,power_w\n5,400\n50,500\n", "per cent"),
    ):
        (tmp_path / "meter.csv").write_text(text)
        with pytest.raises(InputError, match=message):
            load_scenario("city", {"power.table": str(tmp_path / "meter.csv")})


def test_the_fit_foretells_later_days_of_real_stations(shared_data):
    """Each station with one cell is fitted on four days, and judged on the rest, against its own mean."""
    data = dict(np.load(shared_data / "measured" / "itu_5g_energy.npz"))
    single, errors = (data["cells_at_station"] == 1) & np.isfinite(data["station_energy"]), []
    refused = 0
    for station in np.unique(data["station"][single]):
        rows = np.flatnonzero(single & (data["station"] == station))
        load, energy = data["load"][rows].astype(float), data["station_energy"][rows].astype(float)
        asleep, early = data["saving_modes"][rows, :2].max(axis=1).astype(float), data["hour"][rows] < 96
        if early.sum() > 48 and (~early).sum() > 24 and np.ptp(load[early]) >= 0.1:
            try:
                fitted = fit_watts(load[early], energy[early], asleep[early]).power_w(load, asleep)
            except InputError:
                refused += 1
                continue
            errors.append(
                [
                    np.abs(guess - energy)[~early].sum() / energy[~early].sum()
                    for guess in (fitted, energy[early].mean())
                ]
            )
    ours, constant = np.mean(errors, axis=0)
    assert len(errors) > max(500, 50 * refused)
    assert ours < 0.08
    assert ours < 0.6 * constant
