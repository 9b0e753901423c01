"""DeepMIMO scenario folders of versions 1 and 2, whose files each hold one long vector."""

import re
from pathlib import Path

import numpy as np

from beamsmith.channel.imports.rays import Rays, choose, paths_of, polar_gain
from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.errors import InputError
from beamsmith.core.files import reading
from beamsmith.io.matrices import check_finite, choose_array, read_arrays, real_values, single_value

V2_FILE = re.compile(r"(.+)\.(\d+)\.CIR\.mat")


def read_version_2(folder: Path, files: list[re.Match[str]], base_station: str | None) -> Rays:
    """A vector holds the number of users; then each one's id and number of rays; then four numbers for each ray.

    They are its id and, in CIR, phase, delay and dBm; in DoD and DoA, azimuth, zenith and dBm.
    """
    stations = {match[2]: match for match in sorted(files, key=lambda match: int(match[2]))}
    scenario, station = choose(stations, base_station, "base station", "`base_station=`").groups()

    def has(part: str) -> bool:
        return (folder / f"{scenario}.{part}.mat").is_file()

    def load(part: str) -> Floats:
        with reading(folder / f"{scenario}.{part}.mat", "part of a DeepMIMO v2 scenario") as file:
            arrays = read_arrays(file)
            return np.atleast_2d(real_values(arrays, choose_array(arrays, None, [])))

    with reading(folder / f"{scenario}.params.mat", "DeepMIMO parameters") as file:
        params = read_arrays(file)
        frequency_hz, sent_dbm = (single_value(params, key) for key in ("carrier_freq", "transmit_power"))
    response = load(f"{station}.CIR").ravel()
    counts, fields = _ray_fields(response)
    # The first release of the data has no arrival angles, which matter only to users with several antennas.
    leaving = load(f"{station}.DoD").ravel()
    arriving = load(f"{station}.DoA").ravel() if has(f"{station}.DoA") else leaving
    places = load("Loc")
    if not len(response) == len(leaving) == len(arriving) or places.shape[1] < 4 or len(places) < len(counts):
        raise InputError("its CIR, DoD, DoA and Loc files do not list the same users and rays")
    check_finite(places[:, 1:4], "`Loc`", ["user", "coordinate"])
    angles_rad = [np.radians(vector[fields + at]) for vector in (leaving, arriving) for at in (2, 1)]
    if arriving is leaving:
        angles_rad[2:] = np.pi - angles_rad[0], angles_rad[1] + np.pi
    gain = polar_gain(response[fields + 3] - sent_dbm, response[fields + 1])
    owner = np.repeat(np.arange(len(counts)), counts)
    return Rays(
        paths_of(len(counts), owner, gain, response[fields + 2], np.zeros(len(owner)), angles_rad),
        frequency_hz,
        places[: len(counts), 1:4],
        load("TX_Loc")[int(station) - 1, 1:4] if has("TX_Loc") else None,
        load(f"{station}.LoS").ravel()[1:] == 1 if has(f"{station}.LoS") else None,
    )


def _ray_fields(vector: Floats) -> tuple[Ints, Ints]:
    """Return each user's number of rays, and where each ray's four numbers start."""
    counts, at = [], 1
    while at + 1 < len(vector) and vector[at + 1] >= 0:
        counts.append(int(vector[at + 1]))
        at += 2 + 4 * counts[-1]
    if at != len(vector) or len(counts) != vector[0]:
        raise InputError(f"its CIR file promises {vector[0]:,.0f} users, but is cut short or damaged")
    owner = np.repeat(np.arange(len(counts)), counts)
    return np.array(counts), 3 + 2 * owner + 4 * np.arange(len(owner))
