"""Optional dependencies."""

import shlex
from importlib.util import find_spec
from typing import Literal

from beamsmith.core.errors import BeamsmithError

_MODULES = {"neural": ("jax", "equinox", "optax", "pettingzoo"), "cluster": ("distributed",)}


def require_extra(extra: Literal["neural", "cluster"], feature: str) -> None:
    """Name the packages of `extra` if `feature` cannot run without them. The user may have no clone to install from."""
    if not all(find_spec(module) for module in _MODULES[extra]):
        from importlib.metadata import requires

        wanted = (
            line.partition(";")[0].strip() for line in requires("beamsmith") or () if extra in line.partition(";")[2]
        )
        raise BeamsmithError(f"{feature} needs the {extra} extra; add it with: pip install {shlex.join(wanted)}")
