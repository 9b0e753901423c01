"""Consumed power in a snapshot. Both models are linear in what the network uses, so policies can price a choice."""

from dataclasses import dataclass

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.network.power.radio import ANTENNA_SHARE, category_of
from beamsmith.network.scenario.loading import Scenario

# What a network or a sector uses. Watts, elements and RF chains are averaged over time.
USAGE = ("radiated_w", "elements", "chains", "awake", "asleep")


@dataclass(frozen=True)
class PowerModel:
    """The price of each entry of `USAGE`. Unless `in_watts`, only ratios of its results mean anything."""

    per_radiated_w: float
    per_element: float
    per_chain: float
    per_awake: float
    per_asleep: float
    in_watts: bool = True

    def consumed(self, usage: Floats) -> Floats:
        """Return the power of usage (..., 5)."""
        prices = self.per_radiated_w, self.per_element, self.per_chain, self.per_awake, self.per_asleep
        return np.asarray(usage @ np.array(prices))


def power_model(scenario: Scenario) -> PowerModel:
    """Return the scenario's model.

    By component: P = radiated / efficiency + elements × element_w + chains × chain_w + awake_w or asleep_w.

    TR 38.864: P = P_micro + s_a (P_active − P_micro)(0.4 + 0.6 s_f s_p), where s_a is the share of antennas that
    are on. With s_p the power density per antenna, s_a s_f s_p is the radiated share of the greatest power.
    A measured `idle_w` and `full_load_w` take the places of P_micro and P_active.
    """
    power = scenario.power
    if power.model == "component":
        return PowerModel(
            1 / power.amplifier_efficiency, power.element_w, power.chain_w, power.awake_w, power.component_asleep_w
        )
    radio, asleep_w = category_of(power), power.asleep_w if power.idle_w else None
    idle, full_load = power.idle_w or radio.micro_sleep, power.full_load_w or radio.active
    return PowerModel(
        per_radiated_w=(full_load - idle) * (1 - ANTENNA_SHARE) / scenario.radio.max_cell_power_w,
        per_element=(full_load - idle) * ANTENNA_SHARE / (scenario.antenna.rows * scenario.antenna.columns),
        per_chain=0.0,
        per_awake=idle,
        per_asleep=idle * radio.off.power / radio.micro_sleep if asleep_w is None else asleep_w,
        in_watts=power.idle_w is not None,
    )


def objective_of(scenario: Scenario) -> PowerModel:
    """Return the power that policies try to lower."""
    return power_model(scenario) if scenario.objective == "consumed" else PowerModel(1.0, 0.0, 0.0, 0.0, 0.0)


def full_load_power(scenario: Scenario, sectors: int) -> float:
    """Return what the network would consume with every element on, and every sector at the greatest power."""
    usage = np.array([scenario.radio.max_cell_power_w, scenario.antenna.rows * scenario.antenna.columns, 1, 1, 0])
    return float(sectors * power_model(scenario).consumed(usage))
