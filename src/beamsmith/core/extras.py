"""Optional dependencies."""

from importlib.util import find_spec
from typing import Literal

from beamsmith.core.errors import BeamsmithError

_MODULES = {"neural": ("jax", "equinox", "optax", "pettingzoo"), "cluster": ("distributed",)}


def require_extra(extra: Literal["neural", "cluster"], feature: str) -> None:
    """Say how to install `extra` if `feature` cannot run without it."""
    if not all(find_spec(module) for module in _MODULES[extra]):
        raise BeamsmithError(
            f'{feature} needs the {extra} extra: in the beamsmith folder, run pip install ".[{extra}]"'
        )
