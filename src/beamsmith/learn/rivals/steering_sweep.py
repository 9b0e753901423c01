"""What an engineer with a calibrated array would measure: a sweep of steering beams, of which the best few are kept."""

import numpy as np

from beamsmith.antenna.directions import Sector
from beamsmith.codebook.codebook import MAX_BEAMS, Codebook
from beamsmith.codebook.selection import best_subset
from beamsmith.codebook.steering import steering_codebook
from beamsmith.core.arrays import from_db
from beamsmith.learn.runs import Run
from beamsmith.radio.protocol import Radio

_WHOLE_FRONT = Sector((-90.0, 90.0))  # reflections reach a sector's users from outside it too


def learn_by_steering_sweep(radio: Radio, beams: int, bits: int, rng: np.random.Generator, run: Run) -> Codebook:
    """Spend the budget on one sweep of evenly spaced beams, and keep those with the highest mean RSRP in dB."""
    run.require("A steering sweep", beams)
    swept = steering_codebook(radio.array, min(run.transmissions, MAX_BEAMS), bits, _WHOLE_FRONT)
    kept = best_subset(np.nan_to_num(from_db(radio.measure(swept.weights).rsrp_dbm)), beams)
    return Codebook.from_indices(swept.phase_indices[kept], bits, radio.array, method="steering-sweep")
