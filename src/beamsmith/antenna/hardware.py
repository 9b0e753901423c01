"""From the weights that are loaded to the weights that are radiated.

A port is one phase shifter and its amplifier. A weight passes through the error of its phase state, the port's offset,
the wiring to an element, and the coupling between elements, in that order.
"""

from dataclasses import dataclass, field, replace
from itertools import product
from typing import Literal, Self, TypeAlias, get_args

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import resolvable_beams
from beamsmith.antenna.phases import nearest_indices, phase_levels
from beamsmith.core.arrays import Complexes, Floats, Ints
from beamsmith.core.errors import InputError, check_range

Source: TypeAlias = Literal["as drawn", "measured", "estimated", "unknown"]

ANY_RAMP = 1.0  # at half a wavelength's spacing, shifts of up to ±1 are all that there are
_READINGS_PER_BEAMWIDTH = 4


@dataclass(frozen=True, eq=False)
class Hardware:
    """How an array differs from its drawing: the simulated truth, a measurement, or a learner's estimate.

    `factors` (ports,) are the offsets in gain and phase; zero means dead. A single value holds for every port.
    `displacements_wavelengths` (elements, 3) move the elements; only a simulation knows them.
    `state_errors` (ports, 2^bits) multiply the weight of each phase state.
    Port n feeds element `wiring[n]`, and element m radiates Σₙ `coupling[m, n]` × what element n is fed.
    `second_factors` (ports,) are the offsets of the second polarisation's ports, relative to the first's.

    `source` says where all this came from; "unknown" means that reports confirmed no model of the array.
    Power cannot reveal a phase ramp across the array, which shifts every direction alike. `ramp_doubt` is the most
    by which the direction cosines along y and z may be shifted.
    """

    factors: Complexes = field(default_factory=lambda: np.ones(1, complex))
    displacements_wavelengths: Floats = field(default_factory=lambda: np.zeros((1, 3)))
    state_errors: Complexes | None = None
    wiring: Ints | None = None
    coupling: Complexes | None = None
    second_factors: Complexes | None = None
    source: Source = "measured"
    ramp_doubt: tuple[float, float] = (0.0, 0.0)

    def check(self, elements: int) -> None:
        """Refuse values that are not finite, or not for this many elements."""
        if self.factors.shape not in ((1,), (elements,)) or not np.isfinite(self.factors).all():
            raise InputError(f"the calibration must be {elements} finite factors, one per element")
        states = self.state_errors.shape[-1:] if self.state_errors is not None else ()
        shapes = {"state_errors": (elements, *states), "coupling": (elements, elements), "second_factors": (elements,)}
        for name, shape in shapes.items():
            values = getattr(self, name)
            if values is not None and (values.shape != shape or not np.isfinite(values).all()):
                raise InputError(f"the hardware's `{name}` must be finite and shaped {shape}, not {values.shape}")
        if states and states[0] not in 2 ** np.arange(1, 9):
            raise InputError(f"the hardware's `state_errors` must list 2^bits states, not {states[0]}")
        if self.wiring is not None and sorted(self.wiring.tolist()) != list(range(elements)):
            raise InputError(f"the hardware's `wiring` must list each of {elements} elements once")
        if self.source not in get_args(Source):
            raise InputError(f"the hardware's `source` must be one of {', '.join(get_args(Source))}")
        for doubt in self.ramp_doubt:
            check_range("the hardware's `ramp_doubt`", doubt, 0, ANY_RAMP)

    @property
    def is_drawn(self) -> bool:
        """Whether no difference from the drawing is known."""
        parts = self.state_errors, self.wiring, self.coupling, self.second_factors
        return bool(self.factors.shape == (1,) and self.factors[0] == 1 and all(part is None for part in parts))

    @property
    def directions_known(self) -> bool:
        """Whether a beam's direction on this hardware is its true direction."""
        return self.source != "unknown" and not any(self.ramp_doubt)

    def state_weights(self, bits: int, elements: int) -> Complexes:
        """Return the weight (ports, 2^bits) that each phase index drives its port with."""
        return self.driven(np.tile(phase_levels(bits)[:, None], elements) / np.sqrt(elements)).T

    def driven(self, weights: Complexes) -> Complexes:
        """Return the weights (..., ports) that the phase shifters make when they are asked for `weights`."""
        if self.state_errors is None:
            return weights
        ports, states = self.state_errors.shape
        port = np.arange(weights.shape[-1]) % ports  # separate weights list the ports of each polarisation in turn
        return np.asarray(weights * self.state_errors[port, nearest_indices(weights, states.bit_length() - 1)])

    def radiated(self, weights: Complexes, polarisation: int = 0) -> Complexes:
        """Return the weights (..., elements) that give the same pattern on the drawn array."""
        fed = self.driven(weights) * self._offsets(polarisation)
        fed = fed if self.wiring is None else fed[..., np.argsort(self.wiring)]
        return np.asarray(fed if self.coupling is None else fed @ self.coupling.T)

    def at_ports(self, channels: Complexes, polarisation: int = 0) -> Complexes:
        """Carry channels (..., elements) of the drawn array to the ports.

        `at_ports(channels) @ driven(weights)` equals `channels @ radiated(weights)`.
        """
        seen = channels if self.coupling is None else channels @ self.coupling.astype(channels.dtype)
        seen = seen if self.wiring is None else seen[..., self.wiring]
        return np.asarray(seen * self._offsets(polarisation).astype(np.result_type(channels, np.complex64)))

    def of_polarisation(self, polarisation: int) -> Self:
        """Return the hardware of one polarisation's ports."""
        return replace(self, factors=self._offsets(polarisation), second_factors=None)

    def _offsets(self, polarisation: int) -> Complexes:
        return self.factors * self.second_factors if polarisation and self.second_factors is not None else self.factors

    def ramp_shifts(self, array: AntennaArray) -> Floats:
        """Return the shifts (readings, 2) of the direction cosines along y and z that are possible, none first."""
        beams = resolvable_beams(array)
        counts = np.ceil(np.array(self.ramp_doubt) * beams * (beams > 1) * _READINGS_PER_BEAMWIDTH / 2).astype(int)
        along = [
            np.linspace(-doubt, doubt, 2 * n + 1) * (n > 0) for doubt, n in zip(self.ramp_doubt, counts, strict=True)
        ]
        shifts = np.array(list(product(*along)))
        return np.asarray(shifts[np.argsort(np.hypot(*shifts.T), kind="stable")])

    def shifted(self, array: AntennaArray, shift: Floats) -> Self:
        """Return hardware that gives the same reports from users whose direction cosines are less by `shift` (2,)."""
        ramp = np.exp(2j * np.pi * array.positions_wavelengths[:, 1:] @ shift)
        coupling = None if self.coupling is None else ramp[:, None] * self.coupling * ramp.conj()
        return replace(
            self, factors=self.factors * (ramp if self.wiring is None else ramp[self.wiring]), coupling=coupling
        )


AS_DRAWN = Hardware(source="as drawn")
