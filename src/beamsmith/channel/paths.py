"""`Paths`, the one description of propagation."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from beamsmith.core.arrays import Complexes, Floats, Ints, starts_of, take_runs
from beamsmith.core.errors import InputError


@dataclass(frozen=True, eq=False)
class Paths:
    """The rays from one base station to many users. User u owns rays starts[u]:starts[u + 1], which may be none.

    `gain` is (rays, 2, 2). It maps the field's (θ, φ) components at departure (last axis) to those at arrival, between
    isotropic antennas, and includes the carrier phase exp(−j2πf_cτ). The other fields are (rays,).
    Angles are in the site's frame, and arrival angles point from the user back along the ray, as in TR 38.901.
    """

    starts: Ints
    gain: Complexes
    delay_s: Floats
    doppler_hz: Floats
    departure_zenith_rad: Floats
    departure_azimuth_rad: Floats
    arrival_zenith_rad: Floats
    arrival_azimuth_rad: Floats

    def __post_init__(self) -> None:
        if self.starts.ndim != 1 or self.starts[:1].tolist() != [0] or (np.diff(self.starts) < 0).any():
            raise InputError("the rays' `starts` must rise from 0")
        for name, values in self.per_ray().items():
            shape = (int(self.starts[-1]), 2, 2) if name == "gain" else (int(self.starts[-1]),)
            if values.shape != shape:
                raise InputError(f"the rays' `{name}` must have shape {shape}, not {values.shape}")

    def per_ray(self) -> dict[str, NDArray[Any]]:
        """Return every field but `starts`, by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)[1:]}

    @property
    def users(self) -> int:
        return len(self.starts) - 1

    @property
    def user_of_ray(self) -> Ints:
        return np.repeat(np.arange(self.users), np.diff(self.starts))

    def subset(self, users: Ints) -> Self:
        """Return the rays of these users, in this order."""
        starts, rays = take_runs(self.starts, users)
        return type(self)(starts, **{name: values[rays] for name, values in self.per_ray().items()})

    def amplified(self, gain_db: Floats) -> Self:
        """Return the rays with each user's (users,) made stronger."""
        factors = np.repeat(10 ** (gain_db / 20), np.diff(self.starts)).astype(self.gain.real.dtype)
        return replace(self, gain=self.gain * factors[:, None, None])

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Return the users of all the parts, in order."""
        rays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in parts[0].per_ray()}
        return cls(starts_of(np.concatenate([np.diff(part.starts) for part in parts])), **rays)
