"""One mast's search for routes: what is found once, and the room that the kernels write each group's routes to."""

import numpy as np

from beamsmith.channel.raytrace.diffraction import BEND, bent_routes, find_bends
from beamsmith.channel.raytrace.fields import Medium
from beamsmith.channel.raytrace.lit_edges import find_lit_edges
from beamsmith.channel.raytrace.routes import STOP, reflected_routes, reflection_searches
from beamsmith.channel.raytrace.scene import Scene
from beamsmith.channel.raytrace.surfaces import Records
from beamsmith.core.arrays import Floats

# Room that is never written costs no memory. A search that runs out of it is repeated with more.
_ROOM_PER_USER = 4000


class Reflections:
    """The routes of up to `depth` reflections from a mast to users who are no higher than `highest_user_m`."""

    def __init__(self, scene: Scene, mast_m: Floats, highest_user_m: float, depth: int) -> None:
        self._scene, self._mast_z, self._depth = scene, float(mast_m[2]), depth
        self._searches = reflection_searches(scene, mast_m, highest_user_m, depth)

    def routes(self, positions_m: Floats) -> Records:
        """Return the routes (routes, depth + 2) to `positions_m` (users, 3)."""
        scene, depth = self._scene, self._depth
        count = (_ROOM_PER_USER if depth else 1) * len(positions_m)
        while True:
            routes, count = np.empty((count + 1, depth + 2), STOP), 0  # the last row is scratch
            for beams, bounces in self._searches:
                count = reflected_routes(scene, beams, bounces, self._mast_z, positions_m, depth, routes, count)
            if count < len(routes):
                return routes[:count]


class Diffractions:
    """The same for routes that bend once. `bends` finds what may be there, and `routes` solves the chosen ones."""

    def __init__(self, scene: Scene, mast_m: Floats, highest_user_m: float, depth: int, medium: Medium) -> None:
        self._scene, self._depth, self._medium, self._room = scene, depth, medium, _ROOM_PER_USER
        self._lit = find_lit_edges(scene, mast_m, highest_user_m, depth)

    def bends(self, positions_m: Floats, floors: Floats) -> Records:
        """Return the bends whose power may reach the `floors` (users,) of `positions_m` (users, 3)."""
        while True:
            bends = np.empty((room := self._room) * len(positions_m), BEND)
            count = find_bends(self._scene, self._lit, positions_m, floors, self._depth, self._medium, room, bends)
            if count >= 0:
                return bends[:count]
            self._room = -3 * count

    def routes(self, positions_m: Floats, bends: Records) -> Records:
        """Return the routes (routes, depth + 2) of those of the bends that are real and clear."""
        routes = np.empty((len(bends), self._depth + 2), STOP)
        return routes[: bent_routes(self._scene, self._lit, positions_m, bends, routes)]
