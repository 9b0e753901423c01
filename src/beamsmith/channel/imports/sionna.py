"""Sionna's paths and impulse responses, as arrays saved under their own names."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beamsmith.antenna.array import AntennaArray
from beamsmith.channel.imports.rays import Rays, carrier_factor, choose, paths_of
from beamsmith.channel.imports.sionna_objects import ANGLES
from beamsmith.channel.matrices import per_user_values, single_precision
from beamsmith.core.arrays import Complexes, Floats
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.phasors import phasors
from beamsmith.io.matrices import MAX_VALUES, check_finite, real_values, single_value

_AXES = ("receiver", "receive antenna", "transmit antenna", "path")


def is_sionna(arrays: Mapping[str, NDArray[Any]]) -> bool:
    return "a" in arrays and "tau" in arrays


class SionnaLinks:
    """One transmitter's gains (users, receive antennas, transmit antennas, paths), carrier phase included."""

    def __init__(
        self,
        arrays: Mapping[str, NDArray[Any]],
        base_station: str | None,
        carrier_phase: str | None,
        frequency_hz: float | None,
    ) -> None:
        self._arrays = arrays
        self.frequency_hz = single_value(arrays, "frequency_hz") if "frequency_hz" in arrays else frequency_hz
        gains, stated = arrays["a"], None
        is_pair = not np.iscomplexobj(gains)
        if is_pair and gains.shape[:1] == (2,):
            gains = gains[0] + 1j * gains[1]
        if not np.iscomplexobj(gains) or gains.ndim not in (5, 6, 7):
            raise InputError(
                f"`a` has shape {arrays['a'].shape}; save it as Sionna gives it, complex or as a (real, imaginary) "
                "pair, with the axes [batch,] receiver, antenna, transmitter, antenna, path [, time]"
            )
        # `paths.a` is the pair with no time axis. A batch axis with angles is Sionna 0.x, where it could be either.
        if gains.ndim == 6 or (gains.ndim == 7 and not self.has_angles):
            stated = "included"
        elif gains.ndim == 5 and is_pair:
            stated = "missing"
        gains = gains if gains.ndim == 5 else gains[..., 0]
        self._leading = gains.shape[:-4]
        self._shape = (int(np.prod(self._leading)), *gains.shape[-4:])
        stations = {str(index): index for index in range(self._shape[2])}
        self._station = choose(stations, base_station, "transmitter", "`base_station=`")
        self.gains = gains.reshape(self._shape)[:, :, self._station]
        delay_s = self._per_path("tau")
        for name, values in (("`a`", self.gains), ("`tau`", delay_s)):
            check_finite(values, name, _AXES)
        if delay_s.max(initial=0) > 1:
            raise InputError(f"`tau` reaches {delay_s.max():g}, so the delays cannot be in seconds")
        self.delay_s = delay_s.clip(0)  # unused slots have a delay of −1
        factor = carrier_factor(self.delay_s, carrier_phase or stated, self.frequency_hz)
        self.gains = single_precision(np.where(delay_s >= 0, self.gains * factor, 0))

    @property
    def has_angles(self) -> bool:
        return all(name in self._arrays for name in ANGLES)

    def _per_path(self, name: str) -> Floats:
        """Return (users, 1 or receive antennas, 1 or transmit antennas, paths), for the chosen transmitter."""
        values = real_values(self._arrays, name)
        users, _, transmitters, _, paths = self._shape
        if values.shape == (*self._leading, transmitters, paths):
            return values.reshape(users, 1, transmitters, 1, paths)[:, :, self._station]
        if values.shape == (*self._leading, *self._shape[1:]):
            return values.reshape(self._shape)[:, :, self._station]
        raise InputError(f"`{name}` has shape {values.shape}, which does not fit `a`, {self._arrays['a'].shape}")

    def rays(self, polarimetric: bool) -> Rays:
        """Return rays for any array, from paths between single isotropic antennas (V, or VH if `polarimetric`)."""
        ports = (2, 2) if polarimetric else (1, 1)
        if not self.has_angles or self.gains.shape[1:3] != ports:
            raise InputError(
                f"rays need {', '.join(ANGLES)}, and {ports[0]} antenna port(s) at each end; "
                f"`a` has {self.gains.shape[1]} at the receiver and {self.gains.shape[2]} at the transmitter"
            )
        valid = self.gains.any(axis=(1, 2))
        gain = np.moveaxis(self.gains, 3, 1)[valid] if polarimetric else self.gains[:, 0, 0][valid]
        delay_s = self.delay_s[:, 0, 0][valid]
        doppler_hz = self._per_path("doppler")[:, 0, 0][valid] if "doppler" in self._arrays else 0 * delay_s
        angles_rad = [self._per_path(name)[:, 0, 0][valid] for name in ANGLES]
        paths = paths_of(len(self.gains), np.nonzero(valid)[0], gain, delay_s, doppler_hz, angles_rad)
        return Rays(paths, self.frequency_hz, per_user_values(self._arrays).get("positions_m"))

    def matrices(self, array: AntennaArray, offsets_hz: Floats) -> Complexes:
        """Return Σ_paths a exp(−j2π Δf τ), (users, subcarriers, user antennas, polarisations, elements).

        Sionna numbers a panel's elements down each column from the top, one polarisation after the other.
        """
        users, receiving, sending, _ = self.gains.shape
        if sending != array.elements * array.polarisations:
            raise InputError(
                f"has {sending} transmit antennas, which is not the array {array}; give the array that Sionna used, "
                f"or save paths between single antennas, with {', '.join(ANGLES)}, to choose any array"
            )
        check_range("the number of channel values", users * len(offsets_hz) * receiving * sending, 1, MAX_VALUES)
        channels = np.empty((users, len(offsets_hz), receiving, sending), np.complex64)
        for out, gains, delay_s in zip(channels, self.gains, self.delay_s, strict=True):
            turns = phasors(-offsets_hz[:, None, None, None] * delay_s)
            shared = delay_s.shape[:2] == (1, 1)
            out[:] = np.tensordot(turns[:, 0, 0], gains, (1, 2)) if shared else (turns * gains).sum(axis=-1)
        channels = channels.reshape(users, len(offsets_hz), receiving, array.polarisations, array.elements)
        if array.grid_shape is None:
            return channels
        rows, columns = array.grid_shape
        return channels.take(np.arange(array.elements).reshape(columns, rows).T[::-1].ravel(), axis=-1)
