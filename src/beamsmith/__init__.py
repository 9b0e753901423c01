"""Shape a millimetre-wave base station's beams to its site.

The public names are listed in `__init__.pyi`. They load on first use, so that the command starts quickly.
"""

from inspect import isfunction
from typing import Any

import lazy_loader

from beamsmith.core.guard import guarding_inputs

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    """Like a command, no workflow may replace a file that it reads."""
    found = _load(name)
    if isfunction(found) and found.__module__.startswith(f"{__name__}.workflows."):
        found = globals()[name] = guarding_inputs()(found)
        found.__module__ = __name__
    return found
