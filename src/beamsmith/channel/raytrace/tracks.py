"""Users who move along streets, traced anew at every step."""

from dataclasses import dataclass, replace

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.maps.city import CityMap
from beamsmith.channel.paths import Paths
from beamsmith.channel.raytrace.mast import Mast
from beamsmith.channel.raytrace.scene import build_scene
from beamsmith.channel.raytrace.site import trace_site
from beamsmith.channel.raytrace.users import MAX_USERS, Placement, Users, draw_users
from beamsmith.core.errors import InputError, check_range

_STARTS_PER_BATCH = 128  # a batch follows as many streets, so more starts than this would crowd on them
_MOST_IDLE_BATCHES = 8


@dataclass(frozen=True)
class Tracks:
    """`count` users each go straight on for `steps` places. They walk or drive as their street suits, or at a speed."""

    count: int
    steps: int = 16
    interval_ms: float = 40.0
    speed_m_s: float | None = None

    def __post_init__(self) -> None:
        check_range("the number of tracks", self.count, 10, MAX_USERS)
        check_range("the steps of a track", self.steps, 2, 1000)
        check_range("tracks × steps", self.count * self.steps, 1, MAX_USERS)
        check_range("the time between steps in ms", self.interval_ms, 0.1, 10_000)


def trace_tracks(
    city: CityMap, mast: Mast, array: AntennaArray, tracks: Tracks, rng: np.random.Generator
) -> ChannelSet:
    """Return the channels of every step, track after track. Each track stays outdoors and has a path at every step."""
    if mast.bearing_deg is None:
        mast = trace_site(city, mast, Placement(128), rng, array).mast
    placement = Placement(kind="moving", speed_m_s=tracks.speed_m_s)
    times_s = np.arange(tracks.steps)[:, None] * tracks.interval_ms / 1e3
    batches = draw_users(city, build_scene(city.buildings), mast, placement, rng)
    kept: list[ChannelSet] = []
    missing, idle = tracks.count, 0
    while missing and idle < _MOST_IDLE_BATCHES and (batch := next(batches, None)) is not None:
        starts = batch.subset(rng.permutation(len(batch))[:_STARTS_PER_BATCH])
        places_m = starts.positions_m[:, None] + starts.velocities_m_s[:, None] * times_s
        outdoors = ~city.indoors(places_m.reshape(-1, 3)).reshape(-1, tracks.steps).any(axis=1)
        idle += 1
        if not outdoors.any():
            continue
        users = Users(places_m[outdoors].reshape(-1, 3), starts.velocities_m_s[outdoors].repeat(tracks.steps, axis=0))
        site = trace_site(city, mast, users, rng, array)
        reached = np.flatnonzero(np.diff(site.paths.starts).reshape(-1, tracks.steps).all(axis=1))[:missing]
        if len(reached):
            kept.append(site.channels.subset((reached[:, None] * tracks.steps + np.arange(tracks.steps)).ravel()))
            missing, idle = missing - len(reached), 0
    if missing:
        raise InputError("too few tracks stay outdoors and within reach; try shorter ones, or another bearing")
    paths = Paths.concatenate([part.source for part in kept if isinstance(part.source, Paths)])
    positions_m = np.vstack([part.positions_m for part in kept if part.positions_m is not None])
    return replace(kept[0], source=paths, positions_m=positions_m, los=None)
