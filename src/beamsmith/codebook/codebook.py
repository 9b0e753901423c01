"""A set of beams."""

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import Sector
from beamsmith.antenna.hardware import AS_DRAWN, Hardware
from beamsmith.antenna.impairments import SimulatedFaults
from beamsmith.antenna.settings import Settings
from beamsmith.codebook.device import Device
from beamsmith.codebook.limits import Limits
from beamsmith.codebook.prediction.predictor import Predictor
from beamsmith.core.arrays import Complexes, Ints
from beamsmith.core.errors import InputError, check_range

MAX_BEAMS = 8192


@dataclass(frozen=True)
class Probing:
    """Probes go out in `groups` equal runs, and users report the `reported` strongest of each, or else all."""

    reported: int | None = None
    groups: int = 1


@dataclass(frozen=True)
class Purpose:
    """What beams were fitted for, which a later refit keeps to. `floor_db` is None without a coverage floor.

    The beams that `kept` numbers were installed before, and must stay as they are.
    """

    objective: str = "mean-loss"
    floor_db: float | None = None
    sector: Sector = field(default_factory=Sector)
    two_level: bool = False
    limits: Limits = field(default_factory=Limits)
    kept: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Prediction:
    """The `predictor` that takes reports on the weights `swept` to one of the narrow weights `serving`."""

    swept: Complexes
    serving: Complexes
    predictor: Predictor

    def __post_init__(self) -> None:
        beams = np.arange(len(self.swept) + len(self.serving))
        numbered = np.array_equal(self.predictor.numbers, beams)
        if not (numbered and np.array_equal(self.predictor.swept, beams[: len(self.swept)])):
            raise InputError(f"the predictor is not for {len(self.swept)} swept and {len(self.serving)} serving beams")


@dataclass(frozen=True, eq=False)
class Codebook:
    """Beams `weights` (beams, elements) for `array`. A user receives `channel @ weights[beam]`.

    `bits` is the phase shifters' resolution, or None for beams with tapers or continuous phases. With `bits`, the
    codebook holds the integer `settings` that are loaded, and `weights` are what they ask for. Weights that are given
    without their settings are rounded to the nearest ones here, once.

    `provenance` says how the beams were made, in values that JSON can hold; it is for readers, and steers nothing.
    `device` says how the radio wants the beams written; in memory they always follow the project's conventions.
    It is `device_fixed` once beams were made for it. `hardware` is how the array is known to differ from its drawing.
    `probing` marks designed probes, and `simulated_faults` a codebook that was learned on a simulated faulty array.
    With a `prediction` these are swept beams. It holds only for them, so a copy with other weights has none.

    Both polarisations take the same weights unless the codebook `is_separate`. It then lists twice as many: the first
    polarisation's, then the second's, which share the power.
    """

    weights: Complexes
    array: AntennaArray
    bits: int | None = None
    provenance: dict[str, Any] = field(default_factory=dict)
    device: Device = field(default_factory=Device)
    _: KW_ONLY
    settings: Settings | None = None
    hardware: Hardware = AS_DRAWN
    device_fixed: bool = False
    purpose: Purpose = field(default_factory=Purpose)
    probing: Probing | None = None
    simulated_faults: SimulatedFaults | None = None
    prediction: Prediction | None = None

    def __post_init__(self) -> None:
        widths = self.array.elements, self.array.elements * self.array.polarisations
        if self.weights.ndim != 2 or self.weights.shape[1] not in widths:
            raise InputError(f"the beams must have shape (beams, {self.array.elements}), not {self.weights.shape}")
        check_range("the number of beams", len(self.weights), 1, MAX_BEAMS)
        usable = np.isfinite(self.weights).all(axis=1) & self.weights.any(axis=1)
        if not usable.all():
            raise InputError(f"beam {usable.argmin()} is all zero, or has a weight that is not finite")
        self.device.check(self.array.elements)
        self.hardware.check(self.array.elements)
        settings = self.settings
        if self.bits is None:
            settings = None
        elif settings is None or settings.bits != self.bits or not np.array_equal(settings.weights, self.weights):
            settings = Settings.nearest(self.weights, self.bits, settings.gain_step_db if settings else 0.0)
            object.__setattr__(self, "weights", settings.weights)
        object.__setattr__(self, "settings", settings)
        if self.prediction is not None and not np.array_equal(self.prediction.swept, self.weights):
            object.__setattr__(self, "prediction", None)

    @classmethod
    def from_settings(cls, settings: Settings, array: AntennaArray, **provenance: Any) -> Self:
        """Make beams from the integers that are loaded."""
        return cls(settings.weights, array, settings.bits, provenance, settings=settings)

    @classmethod
    def from_indices(cls, phase_indices: Ints, bits: int, array: AntennaArray, **provenance: Any) -> Self:
        """Make beams from integer phase settings (beams, elements)."""
        return cls.from_settings(Settings(phase_indices, bits), array, **provenance)

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def is_separate(self) -> bool:
        """Whether each polarisation has its own weights."""
        return bool(self.weights.shape[1] > self.array.elements)

    def polarisation(self, index: int) -> Self:
        """Return one polarisation's beams at full power, on its own hardware."""
        weights = np.hsplit(self.weights, 2)[index] * 2**0.5 if self.is_separate else self.weights
        return replace(self, weights=weights, hardware=self.hardware.of_polarisation(index))

    def require_shared(self, job: str) -> Self:
        """Return these beams, unless they have separate weights, which this job cannot use."""
        if self.is_separate:
            raise InputError(f"{job} cannot use beams with separate weights for each polarisation")
        return self

    @property
    def phase_indices(self) -> Ints:
        """The integer phase settings (beams, elements)."""
        return self._settings.phase_indices

    @property
    def written_settings(self) -> Settings:
        """The settings in the device's element order and phase sign."""
        return self._settings.rewired(self.device.order(self.weights.shape[1]), self.device.phase_sign)

    @property
    def _settings(self) -> Settings:
        if self.settings is None:
            raise InputError("this codebook has complex weights, not phase indices")
        return self.settings

    def predicting(self, serving: Complexes, predictor: Predictor) -> Self:
        """Return these as the swept beams of a `predictor`, which chooses among the weights `serving`."""
        return replace(self, prediction=Prediction(self.weights, serving, predictor))

    @property
    def predictor(self) -> Predictor:
        """What names a user's narrow beam. It numbers these beams from 0, and then the `serving` ones."""
        return self._prediction.predictor

    @property
    def serving(self) -> Self:
        """The narrow beams that the predictor chooses among."""
        return replace(self, weights=self._prediction.serving, prediction=None)

    @property
    def swept_and_serving(self) -> Self:
        """Both tables, in the predictor's order."""
        return replace(self, weights=np.concatenate([self.weights, self._prediction.serving]))

    @property
    def _prediction(self) -> Prediction:
        if self.prediction is None:
            raise InputError("this codebook has no predictor; make one with `predict=True`")
        return self.prediction

    @property
    def is_tapered(self) -> bool:
        """Whether the weights differ in size, so that phases alone cannot describe them."""
        sizes = np.abs(self.weights)
        return bool(np.ptp(sizes) > 1e-3 * sizes.max())

    @property
    def calibration(self) -> Complexes | None:
        """Each port's known offset (elements,), or None if none is known."""
        return None if self.hardware.is_drawn else np.broadcast_to(self.hardware.factors, self.array.elements)

    @property
    def radiated_weights(self) -> Complexes:
        """The weights that give the same patterns on the drawn array."""
        return self.hardware.radiated(self.require_shared("a pattern of one polarisation").weights)

    def for_hardware_of(self, other: "Codebook") -> Self:
        """Return the same beams, with the element order, phase sign and known hardware of `other`.

        Beams that were fitted to reports on `other` are right only when loaded as it was, so that is then fixed.
        """
        return replace(self, device=other.device, hardware=other.hardware, device_fixed=True)

    def noting(self, **provenance: Any) -> Self:
        """Return the same beams with more said about how they were made."""
        return replace(self, provenance=self.provenance | provenance)
