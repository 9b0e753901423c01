"""Wireless InSite's propagation paths, NAME.paths.tNNN_NN.rNNN.p2m, for one transmitter and one set of receivers."""

import logging
from pathlib import Path

import numpy as np

from beamsmith.channel.imports.rays import Rays, paths_of, polar_gain
from beamsmith.core.arrays import Floats
from beamsmith.core.errors import InputError
from beamsmith.io.tables import read_text

_log = logging.getLogger("beamsmith")


def read_insite(file: Path) -> Rays:
    """Read the paths. The file does not hold the power sent, so InSite's default of 0 dBm is taken. Call in `reading`.

    After the number of receivers, each has its number of paths and, if it has any, a line of totals. A path has its
    number, interactions, dBm, phase, delay, arrival θ and φ and departure θ and φ; then its route, and its points.
    """
    lines = ((at, line) for at, line in enumerate(read_text(file).splitlines(), 1) if line.strip()[:1] not in "#")

    def take(what: str, width: int | None = None) -> list[float]:
        """Return the next line's numbers; with no `width`, pass over it."""
        number, line = next(lines, (0, ""))
        if not number:
            raise InputError(f"is cut short, where {what} should follow")
        try:
            if width is None or len(values := list(map(float, line.split()))) == width:
                return [] if width is None else values
        except ValueError:
            pass
        raise InputError(
            f"line {number}: needs {what}, as in Wireless InSite's .paths files, not {line.strip()[:60]!r}"
        )

    users = int(take("the number of receivers", 1)[0])
    rays, places, mast_m = [], {}, None
    for user in range(users):
        if count := int(take("a receiver and its number of paths", 2)[1]):
            take("the receiver's totals")
        for path in range(count):
            rays.append([user, *take("a path's nine numbers, with its phase", 9)])
            take("the path's route")
            points = [take("a point's x, y and z", None if path else 3) for _ in range(max(int(rays[-1][2]), 0) + 2)]
            if not path:
                mast_m, places[user] = np.array(points[0]), points[-1]
    if not rays:
        raise InputError(f"none of its {users:,} receivers has a path")
    owner, _, interactions, power_dbm, phase_deg, delay_s, *angles_deg = np.array(rays).T
    angles_rad = list(np.radians([*angles_deg[2:], *angles_deg[:2]]))
    paths = paths_of(users, owner.astype(int), polar_gain(power_dbm, phase_deg), delay_s, 0 * delay_s, angles_rad)
    # A receiver with no path has no position either, and takes one between its neighbours in the set.
    positions_m: Floats = np.column_stack(
        [np.interp(range(users), [*places], axis) for axis in zip(*places.values(), strict=True)]
    )
    _log.info("%s: %s paths to %s receivers, read as if 0 dBm was sent", file, f"{len(rays):,}", f"{users:,}")
    return Rays(paths, None, positions_m, mast_m, np.bincount(owner.astype(int), interactions == 0, users) > 0)
