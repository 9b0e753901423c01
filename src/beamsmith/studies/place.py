"""Where the codebook paper's studies run: a map, a file of channels, or the generated district."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.covariance import Covariances, covariances_of
from beamsmith.channel.maps.reader import read_map
from beamsmith.channel.raytrace.mast import Mast
from beamsmith.channel.raytrace.site import district_channels, trace_site
from beamsmith.channel.raytrace.users import Placement, UserKind
from beamsmith.channel.split import held_out_users
from beamsmith.channel.storage import read_channels
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike

PAPER_SITE_DEG = (51.50375, -0.01843)
USER_ARRAY = AntennaArray.parse("1x4")  # the paper's Table 1
PAPER_BEARING_DEG = 200.0  # the paper gives none; its site is open only to the south and west
_USERS, _QUICK_USERS = 1500, 400
FEWEST_USERS = 20  # in each half of a split
_KINDS: dict[str, UserKind] = {"LOS": "los", "NLOS": "nlos"}


@dataclass(frozen=True, eq=False)
class Population:
    """The users of one condition, such as LOS. Learners meet `training`, and are judged on `held_out`."""

    name: str
    training: ChannelSet
    held_out: ChannelSet

    @cached_property
    def judges(self) -> Covariances:
        return covariances_of(self.held_out)


@dataclass(frozen=True)
class Place:
    """A map is traced from `site_deg`, by default the paper's mast at Canary Wharf.

    `users` is how many to trace for each of LOS and NLOS, or the most to take from a file.
    """

    map_file: PathLike | None = None
    channels: PathLike | None = None
    site_deg: tuple[float, float] | None = None
    bearing_deg: float | None = None
    height_m: float | None = None
    users: int | None = None

    def __post_init__(self) -> None:
        if self.map_file is not None and self.channels is not None:
            raise InputError("give `map_file=` or `channels=`, not both")
        if self.map_file is None and (self.site_deg, self.bearing_deg, self.height_m) != (None, None, None):
            raise InputError(
                "`site_deg=`, `bearing_deg=` and `height_m=` place the mast on a map, so they need `map_file=`"
            )
        if self.users is not None:
            check_range("the number of users", self.users, 5 * FEWEST_USERS, 100_000)

    def populations(self, quick: bool, usual_users: int = _USERS) -> tuple[list[Population], str]:
        """Return the conditions, and a sentence on where they come from. The users are the same for every seed."""
        users = self.users or (usual_users * _QUICK_USERS // _USERS if quick else usual_users)
        if self.channels is not None:
            sets, origin = _from_file(self.channels), f"The channels are those of {Path(self.channels).name}."
        elif self.map_file is not None:
            sets, origin = self._from_map(self.map_file, users)
        else:
            sets = {name: district_channels(users, kind=kind) for name, kind in _KINDS.items()}
            origin = "No map or channels were given, so this is the generated district, not the paper's site."
        populations, counts = [], []
        for name, channels in zip(sets, map(_with_user_arrays, sets.values()), strict=True):
            chosen = np.sort(np.random.default_rng(0).permutation(channels.users)[:users])
            held_out, heard = held_out_users(channels)[chosen], covariances_of(channels.subset(chosen)).bound > 0
            learning, judging = chosen[heard & ~held_out], chosen[heard & held_out]
            counts.append(f"{name}: {len(learning):,} users to learn from and {len(judging):,} held out")
            counts[-1] += f", besides {np.sum(~heard):,} with no signal" if not heard.all() else ""
            if min(len(learning), len(judging)) < FEWEST_USERS:
                counts[-1] += f", which is too few (each needs {FEWEST_USERS})"
            else:
                populations.append(Population(name, channels.subset(learning), channels.subset(judging)))
        if not populations:
            raise InputError(f"{self.channels or self.map_file}: {'; '.join(counts)}")
        first = populations[0].training
        return (
            populations,
            f"{origin} The array is {first.array}, and a user's {first.user_array}. {'. '.join(counts)}.",
        )

    def _from_map(self, map_file: PathLike, users: int) -> tuple[dict[str, ChannelSet], str]:
        site_deg = self.site_deg or PAPER_SITE_DEG
        bearing_deg = PAPER_BEARING_DEG if self.site_deg is None and self.bearing_deg is None else self.bearing_deg
        mast = Mast(Mast.height_m if self.height_m is None else self.height_m, bearing_deg)
        city, sets = read_map(map_file, site_deg), {}
        for name, kind in _KINDS.items():
            site = trace_site(city, mast, Placement(users, kind, reached_only=True), np.random.default_rng(0))
            sets[name], mast = site.channels, site.mast
        where = f"{site_deg[0]}, {site_deg[1]}, {mast.height_m:g} m up, facing {mast.bearing_deg:g}°"
        credit = f" ({city.credit})" if city.credit else ""
        return sets, f"The map {Path(map_file).name}{credit} was traced from {where}."


def _from_file(path: PathLike) -> dict[str, ChannelSet]:
    """Part the users by line of sight where the file knows it. Each keeps its place in the file's split."""
    channels = read_channels(path)
    channels = replace(channels, held_out=held_out_users(channels))
    if channels.los is None:
        return {"All users": channels}
    return {name: channels.subset(who) for name, who in (("LOS", channels.los), ("NLOS", ~channels.los)) if who.any()}


def _with_user_arrays(channels: ChannelSet) -> ChannelSet:
    """Give users the paper's four antennas, if there are rays to compute them from and they have only one."""
    rays = not isinstance(channels.source, np.ndarray)
    return replace(channels, user_array=USER_ARRAY) if rays and channels.user_shape[1] == 1 else channels
