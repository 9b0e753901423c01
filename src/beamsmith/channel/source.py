"""`LinkSource`, from which a network gets its links: cheap gains for all of them, and rays for those asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from beamsmith.channel.paths import Paths
from beamsmith.core.arrays import Complexes, Floats, Ints

# The grid of `LinkSource.spectra`: steps of 1° and 3°, which is finer than the beam of any array that is simulated.
ZENITHS, AZIMUTHS = 180, 120
SKETCH_RAYS = 24  # TR 38.901 has at most 20 clusters and a direct ray, and a processor takes eight values at once


class Sketches(NamedTuple):
    """Links drawn with a few rays that stand for their many, each array (links, SKETCH_RAYS).

    `gain` is the amplitude between vertical antennas. The angles are in the site's frame.
    """

    gain: Complexes
    delay_s: Floats
    departure_zenith_rad: Floats
    departure_azimuth_rad: Floats
    arrival_zenith_rad: Floats
    arrival_azimuth_rad: Floats


@dataclass(frozen=True, eq=False)
class LinkSet:
    """The links from masts to users at `positions_m` (users, 3). The other arrays are (users, masts).

    `gain` is the mean path gain between isotropic antennas. Where it is zero there is no link, and the rest mean
    nothing. The angles are those in which most of the power leaves the mast, and `steady` is the share of the amplitude
    that does not fade. `kind` indexes `LinkSource.spectra`. `paths(users, masts)` gives the rays of those pairs, which
    must be links, and they are the same whenever they are asked for. A source that has `sketches` gives those likewise.
    """

    positions_m: Floats
    gain: Floats
    zenith_rad: Floats
    azimuth_rad: Floats
    steady: Floats
    kind: Ints
    paths: Callable[[Ints, Ints], Paths]
    sketches: Callable[[Ints, Ints], Sketches] | None = None


class LinkSource(Protocol):
    """Propagation from a network's masts to users on the ground."""

    def prepare(self, workers: int | None = None, scheduler: str | None = None) -> None:
        """Do now, on many cores, any long work that `links` would otherwise do when it is first called."""

    def links(self, ground_m: Floats, rng: np.random.Generator, mast: int | None = None) -> LinkSet:
        """Return the links to users at `ground_m` (users, 2): from every mast, or from one."""

    def spectra(self, height_m: float) -> Floats:
        """Return the mean share of power that leaves a mast of this height in each direction, for each kind of link.

        The shape is (kinds, ZENITHS, AZIMUTHS), and azimuth is counted from the link's own.
        """


def nearest_copies_m(masts_m: Floats, shifts_m: Floats, ground_m: Floats) -> Floats:
    """Return (users, masts, 3): the copy of each mast, moved by one of `shifts_m` (copies, 2), nearest to each user."""
    masts = np.broadcast_to(masts_m, (len(ground_m), *masts_m.shape))
    if len(shifts_m) == 1:
        return masts
    # |offset + shift|² less the |offset|² that all copies share
    closeness = 2 * (masts[..., :2] - ground_m[:, None]) @ shifts_m.T + (shifts_m**2).sum(axis=1)
    return np.asarray(masts + np.pad(shifts_m, ((0, 0), (0, 1)))[closeness.argmin(axis=-1)])
