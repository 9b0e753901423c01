"""The fair rivals of a codebook: the strongest beams that an engineer would install without it."""

from dataclasses import replace

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import Sector
from beamsmith.antenna.hardware import AS_DRAWN, Hardware
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.evaluate.metrics import loss_db
from beamsmith.codebook.steering import best_steering_subset, grid_size
from beamsmith.codebook.widened import widened_codebook

_MOST_READINGS, _AIMING_USERS = 300, 200
_MAX_CHOSEN_BEAMS = 256


def fair_rivals(
    users: Covariances,
    array: AntennaArray,
    beams: int,
    bits: int | None,
    sector: Sector | None = None,
    hardware: Hardware = AS_DRAWN,
) -> dict[str, Codebook]:
    """Return the `widened` beams and the best steering beams, `steering_best`, with the stronger on `users` first.

    Judge them on other users, as these flatter the steering beams. Those are left out if there are more beams than
    users or directions.
    """
    users = users.with_signal()
    if beams > min(users.users, grid_size(array), _MAX_CHOSEN_BEAMS):
        return {"widened": aimed_widened(users, array, beams, bits, sector, hardware)}
    # Meanwhile, a fit on another thread may have cached the widened beams.
    steering = best_steering_subset(users, array, beams, bits, hardware)
    rivals = {"widened": aimed_widened(users, array, beams, bits, sector, hardware), "steering_best": steering}
    return dict(sorted(rivals.items(), key=lambda item: loss_db(users, hardware.driven(item[1].weights)).mean()))


def aimed_widened(
    users: Covariances, array: AntennaArray, beams: int, bits: int | None, sector: Sector | None, hardware: Hardware
) -> Codebook:
    """Return widened beams. If directions are in doubt, aim them at the users, as one who knew the sector would."""
    if not any(hardware.ramp_doubt) or not users.users:
        return widened_codebook(array, beams, bits, sector, hardware)
    shifts = hardware.ramp_shifts(array)
    shifts = shifts[np.sort(np.append(0, np.random.default_rng(0).permutation(len(shifts))[:_MOST_READINGS]))]
    sample = users.at_most(_AIMING_USERS)
    weights = widened_codebook(array, beams, None, sector, hardware).weights
    positions = array.positions_wavelengths[slice(None) if hardware.wiring is None else hardware.wiring, 1:]
    losses_db = [loss_db(sample, weights * np.exp(-2j * np.pi * positions @ shift)).mean() for shift in shifts]
    aimed = hardware.shifted(array, shifts[np.argmin(losses_db)])
    return replace(widened_codebook(array, beams, bits, sector, aimed), hardware=hardware)
