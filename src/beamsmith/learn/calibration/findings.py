"""What was found of an array, in words."""

import numpy as np

from beamsmith.antenna.hardware import Hardware
from beamsmith.core.arrays import squared_magnitude

DEAD_SHARE = 0.1  # of the median port's power
_MOST_LISTED = 12


def hardware_sentences(hardware: Hardware) -> list[str]:
    """Say what the reports showed of the array, if it is not as drawn."""
    if hardware.source == "unknown":
        return [
            "The array does not behave as its element positions say, so each user's channel was recovered without "
            "them. Where its beams point is unknown, and so no coverage floor or limit by direction can be promised."
        ]
    if hardware.source != "estimated":
        return []
    parts = {
        "coupling": hardware.coupling,
        "errors of each phase state": hardware.state_errors,
        "second polarisation's offsets": hardware.second_factors,
    }
    *first, last = ["offsets", *(name for name, values in parts.items() if values is not None)]
    found = f"{', '.join(first)} and {last}" if first else last
    sentences = [f"The array's {found} were estimated from reports, and the beams make up for them."]
    power = squared_magnitude(hardware.factors)
    if len(dead := np.flatnonzero(power < DEAD_SHARE * np.median(power))):
        sentences.append(f"These elements appear to be dead: {_listed(dead.tolist())}.")
    if hardware.wiring is not None:
        sentences.append(
            f"The array is not wired as declared: its settings drive elements {_listed(hardware.wiring.tolist())}. "
            "Load the codebook exactly as the probes were loaded."
        )
    return sentences


def _listed(numbers: list[int]) -> str:
    return ", ".join(map(str, numbers[:_MOST_LISTED])) + " and so on" * (len(numbers) > _MOST_LISTED)
