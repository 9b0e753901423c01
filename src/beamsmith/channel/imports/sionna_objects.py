"""Sionna's objects as plain arrays. This needs only NumPy, so that it also runs in Sionna's own environment."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

ANGLES = ("theta_t", "phi_t", "theta_r", "phi_r")


def sionna_arrays(source: Any) -> dict[str, NDArray[Any]]:
    """Return the arrays of a `sionna.rt.Paths`, or of the pair (a, tau) that `cir()` and Sionna's models return."""
    if isinstance(source, tuple):
        return dict(zip(("a", "tau"), (np.asarray(part).copy() for part in source), strict=True))
    gains, delays = source.cir(normalize_delays=False, out_type="numpy")
    arrays = {name: np.array(getattr(source, name)) for name in (*ANGLES, "doppler")}
    if source.synthetic_array:
        arrays["positions_m"] = np.array(source.targets).T
    return arrays | {"a": gains, "tau": delays}
