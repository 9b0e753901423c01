"""A sector's power, against sums worked by hand and against measured stations."""

import numpy as np
import pytest

from beamsmith.core.errors import InputError
from beamsmith.network.day.air import FILE, to_levels
from beamsmith.network.day.days import simulate_steps
from beamsmith.network.day.links import Links
from beamsmith.network.day.network import Network
from beamsmith.network.day.policy import DayPolicy, Guard, Shift, Sweep
from beamsmith.network.day.simulation import simulate_step
from beamsmith.network.day.tally import mean_mbps, mean_power, served_share
from beamsmith.network.day.users import Ground, Period, Visitors
from beamsmith.network.scenario.loading import load_scenario
from beamsmith.network.scenario.watts import fit_watts

SYMBOLS = 8000 * 14  # in a second
WATTS = {"power.idle_w": 350, "power.full_load_w": 600, "power.asleep_w": 175}
ON, OFF = np.ones(2, bool), np.zeros(2, bool)


def two_sectors(snr_db=((40, -40), (-40, 40)), beams=64, **changes):
    """Two places, of which each is the home of one sector."""
    snr_db = np.array(snr_db, float)
    levels = to_levels(10 ** (np.stack([snr_db, snr_db - 6], axis=2)[..., None] / 10))
    sweep = Sweep(np.full(2, beams), levels, snr_db, np.zeros((2, 2), np.int16), 0)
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


def step(network, visitors, awake=ON, standby=OFF, guards=(), duration_s=3600, **parts):
    shift = Shift(np.array(awake), np.array(standby), guards)
    return simulate_step(network, DayPolicy(network.full_sweep, (shift,), **parts), shift, visitors, duration_s)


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
    whole, thrifty = (step(two_sectors(((35, -40), (-40, 40))), OneUser(4080), thrift=thrift) for thrift in (0, 0.1))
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


@pytest.mark.parametrize(("category", "seconds_overloaded"), [(1, 1), (2, 11)])
def test_a_full_neighbour_wakes_a_sleeper_after_its_transition(category, seconds_overloaded):
    network = two_sectors(((40, -40), (10, 40)), **{"power.category": category})

    def crowd():
        return Visitors(network.unseen, np.array([100.0, 800]), network.scenario.day, 125e-6, [0])

    guarded = step(network, crowd(), awake=[True, False], guards=(Guard(1, 0, 1.0, 0.8),), duration_s=100)
    assert guarded["awake"][1] == pytest.approx(1 - seconds_overloaded / 100)
    assert served_share(guarded) > 0.9 > served_share(step(network, crowd(), awake=[True, False]))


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
