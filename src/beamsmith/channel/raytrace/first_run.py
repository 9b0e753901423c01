"""A first run compiles the diffraction kernels on a spare core, while it compiles the reflection kernels itself."""

from contextlib import AbstractContextManager

import numpy as np

from beamsmith.channel.maps.city import Building
from beamsmith.channel.raytrace.diffraction import bent_routes
from beamsmith.channel.raytrace.fields import Medium
from beamsmith.channel.raytrace.scene import build_scene
from beamsmith.channel.raytrace.search import Diffractions
from beamsmith.channel.raytrace.utd import transition_table
from beamsmith.core.compiled import awaits_caching
from beamsmith.core.executors import meanwhile


def compiling_diffraction(wanted: bool) -> AbstractContextManager[None]:
    """Span the tracing. Nothing happens once the kernels are cached."""
    return meanwhile(_bend_around_a_box, wanted and awaits_caching(bent_routes))


def _bend_around_a_box() -> None:
    scene, medium = build_scene([Building.box(10, -5, 20, 5, 20)]), Medium(600.0, 5 + 0j, 5 + 0j, transition_table())
    diffractions, users_m = Diffractions(scene, np.array([0, 0, 10.0]), 1.5, 1, medium), np.array([[20, 7, 1.5]])
    diffractions.routes(users_m, diffractions.bends(users_m, np.zeros(1)))
