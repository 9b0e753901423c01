"""Settle which way the array's beams truly point, from users whose directions are known."""

from dataclasses import replace

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import Sector, resolvable_beams
from beamsmith.antenna.geometry import Orientation, unit_vectors
from beamsmith.antenna.hardware import Hardware
from beamsmith.antenna.response_grid import ResponseGrid
from beamsmith.channel.covariance import Covariances
from beamsmith.core.arrays import Floats, Ints, squared_magnitude
from beamsmith.core.errors import InputError
from beamsmith.io.projection import to_metres
from beamsmith.learn.calibration.options import Landmarks
from beamsmith.learn.calibration.ramp import alignment
from beamsmith.learn.calibration.wiring import mirrors_of
from beamsmith.radio.reports import Reports

_MOST_USERS = 400
_AGREEING_SHARE = 0.4  # the strongest path of a user with no line of sight points elsewhere
_ABOVE_SECTOR_DEG, _ABOVE_SECTOR_SHARE = 3.0, 0.3


def known_directions(reports: Reports, landmarks: Landmarks) -> Floats:
    """Return each user's direction (users, 3) in the array's frame, or NaN where it is not known."""
    directions = np.full((reports.users, 3), np.nan)
    if landmarks.mast is not None and landmarks.bearing_deg is not None:
        if reports.positions_m is None:
            raise InputError("has no positions, so `mast=` cannot give directions; give `known_direction=` instead")
        first, second, height_m = landmarks.mast
        origin = reports.origin_deg
        ground_m = (first, second) if origin is None else to_metres(np.array([[second, first]]), origin)[0]
        frame = Orientation.from_bearing(landmarks.bearing_deg, landmarks.downtilt_deg).rotation
        offsets_m = (reports.positions_m - (*ground_m, height_m)) @ frame
        directions = offsets_m / (np.linalg.norm(offsets_m, axis=1, keepdims=True) + 1e-12)
        directions[directions[:, 0] <= 0] = np.nan
        if np.isnan(directions).all():
            raise InputError("has no user in front of the array; check `mast=` and `bearing_deg=`")
    names = np.array(list(map(str, range(reports.users) if reports.names is None else reports.names)), object)
    for name, (azimuth_deg, elevation_deg) in landmarks.known_direction.items():
        if str(name) not in names:
            raise InputError(f"has no user {str(name)!r}, whom `known_direction=` names")
        directions[names == str(name)] = unit_vectors(np.radians(90 - elevation_deg), np.radians(azimuth_deg))
    return directions


def pointed(
    hardware: Hardware, users: Covariances, array: AntennaArray, directions: Floats, sector: Sector
) -> tuple[Hardware, str | None]:
    """Return the hardware with its ramp and mirror image settled by known `directions` (users, 3), and what was found.

    Without any, it only points out users who appear above the sector.
    """
    known = np.flatnonzero(np.isfinite(directions[:, 0]) & (users.bound > 0))
    if hardware.source == "unknown" or not len(known):
        return hardware, _above_sector(hardware, users, array, sector)
    known = known[:: -(-len(known) // _MOST_USERS)]
    seen = _cosines(hardware, users.subset(known), array)
    votes = [(*_vote(seen - directions[known, 1:] @ matrix.T, array), order) for order, matrix in mirrors_of(array)]
    support, shift, order = max(votes, key=lambda vote: vote[0] if vote is votes[0] else (vote[0] - 2) / 1.5)
    if support < _AGREEING_SHARE * len(known) or (support == 1 and len(known) > 1):
        return hardware, (
            f"Only {support} of the {len(known)} known directions agree with the reports, so they were not used. "
            "They must be those of users with a line of sight."
        )
    mirrored = order is not votes[0][2]
    if hardware.directions_known and not mirrored:
        return hardware, None
    hardware = hardware if hardware.directions_known else hardware.shifted(array, shift)
    hardware = replace(_mirrored(hardware, order) if mirrored else hardware, source="estimated", ramp_doubt=(0.0, 0.0))
    found = f"{support} of {len(known)} known directions agree, which settles where the beams point."
    return hardware, found + mirrored * " They show that the element order is mirrored, or the phase sign reversed."


def _cosines(hardware: Hardware, users: Covariances, array: AntennaArray) -> Floats:
    """Return the direction cosines (users, 2) of each user's strongest path."""
    grid = ResponseGrid.of(array, 8 if array.elements <= 32 else 4)
    return np.asarray(grid.directions[grid.likeliest(users.vectors[users.starts[:-1]], hardware)[0], 1:])


def _vote(shifts: Floats, array: AntennaArray) -> tuple[int, Floats]:
    """Return how many of these shifts (users, 2) agree within half a beamwidth at most, and their centre."""
    centred = array.positions_wavelengths - array.positions_wavelengths.mean(axis=0)
    ramps = np.exp(2j * np.pi * shifts @ centred[:, 1:].T)
    overlaps = ramps @ ramps.conj().T / array.elements
    near = squared_magnitude(overlaps) > 0.4
    leader = near.sum(axis=1).argmax()
    mean_ramp = (near[leader] * np.sign(overlaps[leader])) @ ramps
    return int(near[leader].sum()), alignment(Hardware(mean_ramp.conj()), Hardware(), array)[1]


def _mirrored(hardware: Hardware, order: Ints) -> Hardware:
    back = np.argsort(order)
    coupling = None if hardware.coupling is None else hardware.coupling[np.ix_(back, back)]
    return replace(hardware, wiring=order if hardware.wiring is None else order[hardware.wiring], coupling=coupling)


def _above_sector(hardware: Hardware, users: Covariances, array: AntennaArray, sector: Sector) -> str | None:
    """Flipped rows or a reversed phase sign fit the reports perfectly, but put users on the ground into the sky."""
    if not hardware.directions_known or resolvable_beams(array)[1] < 4:
        return None
    heard = np.flatnonzero(users.bound > 0)
    heights = _cosines(hardware, users.subset(heard[:: -(-len(heard) // _MOST_USERS)]), array)[:, 1]
    above = np.mean(heights > np.sin(np.radians(min(sector.elevation_deg[1] + _ABOVE_SECTOR_DEG, 90))))
    if above < _ABOVE_SECTOR_SHARE:
        return None
    return (
        f"{100 * above:.0f} % of users appear above the sector. If they are, raise `sector_elevation=`. If not, "
        "the rows or the phase sign are reversed and the coverage floor is misplaced, which `mast=` would settle."
    )
