"""From rays and two arrays to channel matrices."""

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.geometry import Orientation, unit_vectors
from beamsmith.channel.paths import Paths
from beamsmith.core.arrays import Complexes, Floats


def frequency_response(
    paths: Paths,
    array: AntennaArray,
    orientation: Orientation,
    user_array: AntennaArray,
    offsets_hz: Floats,
    time_s: float = 0.0,
) -> Complexes:
    """Return channels (users, subcarriers, user antennas, polarisations, elements), complex64.

    h = Σ_rays F_userᵀ G F_base · exp(j2π r_user·u_arrival) · exp(j2π r_base·u_departure) · exp(j2π (νt − Δf τ)),
    with positions r in wavelengths and Δf the subcarrier's offset from the carrier (TR 38.901 eq. 7.5-22).
    Users' arrays face east. A user's antenna index is polarisation × elements + element.
    """
    departure = paths.departure_zenith_rad, paths.departure_azimuth_rad
    arrival = paths.arrival_zenith_rad, paths.arrival_azimuth_rad
    coupling = user_array.field(*arrival, Orientation()) @ paths.gain @ array.field(*departure, orientation).mT
    coupling = coupling[:, :, None, :] * user_array.response(unit_vectors(*arrival))[:, None, :, None]
    steering = array.response(unit_vectors(*departure) @ orientation.rotation)
    spatial = (coupling[..., None] * steering[:, None, None, None, :]).astype(np.complex64)
    turns = paths.doppler_hz * time_s - np.outer(offsets_hz, paths.delay_s)
    spectral = np.exp(2j * np.pi * turns).astype(np.complex64)

    shape = (len(offsets_hz), user_array.polarisations * user_array.elements, array.polarisations, array.elements)
    channels = np.empty((paths.users, *shape), np.complex64)
    for user, rays in enumerate(map(slice, paths.starts[:-1], paths.starts[1:])):
        channels[user] = np.tensordot(spectral[:, rays], spatial[rays], axes=1).reshape(shape)
    return channels
