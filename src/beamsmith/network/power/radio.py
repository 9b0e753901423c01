"""One sector's consumption, after TR 38.864 clause 5.1."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.core.errors import InputError
from beamsmith.network.scenario.energy_settings import PowerSettings
from beamsmith.network.scenario.loading import Scenario

ANTENNA_SHARE = 0.4  # of the dynamic power, which active TxRUs draw however little they radiate


class Sleep(NamedTuple):
    """Falling asleep and waking take `transition_s` together, and `transition_energy` on top of `power`."""

    power: float
    transition_s: float
    transition_energy: float

    def saving(self, awake_power: float, gap_s: Floats) -> Floats:
        """Return the energy saved by sleeping through each gap, or zero where that does not fit or does not pay."""
        saved = (awake_power - self.power) * gap_s - self.transition_energy
        return np.where(gap_s > self.transition_s, saved.clip(0), 0.0)


class Activity(NamedTuple):
    """Shares of the time: Σ s_a, Σ s_a s_f s_p over the symbols sent, and the symbols received."""

    antennas: Floats
    radiated: Floats
    listening: Floats


@dataclass(frozen=True)
class RadioPower:
    """P = P_micro + s_a (P_antennas + P_radiated s_f s_p) while it sends, and P_micro + P_listening while it receives.

    s_a, s_f and s_p are the shares of TxRUs, PRBs and power density. A sector that is switched off is in `off`, and one
    without users may `doze` between its sweeps. Unless `in_watts`, only ratios of powers mean anything.
    """

    micro_sleep: float
    antennas: float
    radiated: float
    listening: float
    off: Sleep
    doze: Sleep | None = None
    in_watts: bool = False

    @property
    def active(self) -> float:
        """The power while all TxRUs send on all PRBs."""
        return self.micro_sleep + self.antennas + self.radiated

    def dynamic(self, activity: Activity) -> Floats:
        """Return the mean power that the activity adds to micro sleep."""
        sending = self.antennas * activity.antennas + self.radiated * activity.radiated
        return np.asarray(sending + self.listening * activity.listening)


def _category(micro: float, downlink: float, uplink: float, deep: Sleep, light: Sleep) -> RadioPower:
    dynamic = downlink - micro
    return RadioPower(micro, ANTENNA_SHARE * dynamic, (1 - ANTENNA_SHARE) * dynamic, uplink - micro, deep, light)


# Reference set 3 (FR2), in relative units and seconds. The figures are second-hand, from transcriptions that agree.
CATEGORIES = {
    1: _category(38, 152, 80, deep=Sleep(1, 0.05, 1.0), light=Sleep(25, 0.006, 0.09)),
    2: _category(3, 17.6, 4.2, deep=Sleep(1, 10, 17.0), light=Sleep(2.1, 0.64, 1.088)),
}


def category_of(power: PowerSettings) -> RadioPower:
    """Return TR 38.864's radio, which is switched off into the sleep that the settings name."""
    radio = CATEGORIES[power.category]
    return replace(radio, off=radio.doze) if radio.doze and power.sleep_depth == "light" else radio


def radio_power(scenario: Scenario, idle: Activity, full_load: Activity) -> RadioPower:
    """Return the scenario's radio. `idle` and `full_load` are its activity as it runs today, with a full sweep.

    Measured watts include that sweep and the TDD pattern, so the model is scaled to draw exactly them in those two
    states. Such a radio never dozes, and draws its idle power for as long as its category takes to sleep and wake.
    """
    power, category = scenario.power, category_of(scenario.power)
    if power.model == "component":
        antennas = power.txrus * power.chain_w + scenario.antenna.rows * scenario.antenna.columns * power.element_w
        radiated = scenario.radio.max_cell_power_w / power.amplifier_efficiency
        asleep = _measured_sleep(power.component_asleep_w, power.awake_w, power.category)
        return RadioPower(power.awake_w, antennas, radiated, antennas, asleep, in_watts=True)
    if power.idle_w is None or power.full_load_w is None:
        return category

    at_idle, at_full_load = category.dynamic(idle).item(), category.dynamic(full_load).item()
    scale = (power.full_load_w - power.idle_w) / (at_full_load - at_idle)
    micro_sleep = power.idle_w - scale * at_idle
    asleep_w = micro_sleep * category.off.power / category.micro_sleep if power.asleep_w is None else power.asleep_w
    if micro_sleep < max(asleep_w, 0):
        raise InputError(
            f"power.idle_w ({power.idle_w:g}) is too low: with this full_load_w the sweep alone takes "
            f"{scale * at_idle:.3g} W, which leaves less than a sleeping sector draws"
        )
    antennas, radiated, listening = scale * category.antennas, scale * category.radiated, scale * category.listening
    asleep = _measured_sleep(asleep_w, power.idle_w, power.category)
    return RadioPower(micro_sleep, antennas, radiated, listening, asleep, in_watts=True)


def _measured_sleep(asleep_w: float, idle_w: float, category: int) -> Sleep:
    transition_s = CATEGORIES[category].off.transition_s
    return Sleep(asleep_w, transition_s, (idle_w - asleep_w) * transition_s)
