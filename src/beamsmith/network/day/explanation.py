"""Variants of a plan that show where its saving comes from, and what more or less of it would cost."""

from dataclasses import replace

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.network.day.network import Network
from beamsmith.network.day.planning import Plan
from beamsmith.network.day.policy import DayPolicy, Shift

_CURVE = (0.5, 0.8, 1.0, 1.2)  # times the tuned boldness


def measure_by_measure(network: Network, policy: DayPolicy) -> dict[str, DayPolicy]:
    """Return `standard`, and then the policy's measures added one at a time, each set as it is there."""
    built = DayPolicy.standard(network.full_sweep, len(policy.shifts))
    no_standby = tuple(
        Shift(shift.awake | shift.standby, shift.standby & False, shift.guards) for shift in policy.shifts
    )
    measures = {
        "Short sweep and predicted beams": {"sweep": policy.sweep},
        "Handover by load": {"balancing": policy.balancing, "power_weight": policy.power_weight * policy.balancing},
        "Part of the array, and less power": {"thrift": policy.thrift},
        "Sectors asleep": {"shifts": no_standby},
        "Sectors on standby": {"shifts": policy.shifts, "power_weight": policy.power_weight},
    }
    steps = {"standard": built}
    for measure, change in measures.items():
        if (added := replace(built, **change)).key != built.key:  # type: ignore[arg-type]
            steps[measure] = built = added
    return steps


def by_boldness(plan: Plan, traffic: Floats) -> list[DayPolicy]:
    """Return the plan among more and less careful members of its family."""
    if plan.family is None or plan.tuned is None:
        return [plan.policy]
    boldnesses = np.minimum(plan.tuned.boldness * np.array(_CURVE), 1).tolist()
    return [plan.family.policy(boldness, plan.tuned.wake_load, traffic) for boldness in boldnesses]
