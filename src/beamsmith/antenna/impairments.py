"""What makes real hardware differ from its drawing."""

from dataclasses import dataclass

import numpy as np

from beamsmith.antenna.hardware import Hardware
from beamsmith.core.errors import check_range

_STREAM = 38104  # keeps the faults independent of a learner that is given the same seed


@dataclass(frozen=True)
class Impairments:
    """How large the faults are. Phases are uniform in ±`phase_deg`; gains and positions are Gaussian."""

    phase_deg: float = 0.0
    gain_std_db: float = 0.0
    position_std_wavelengths: float = 0.0
    dead_share: float = 0.0

    def __post_init__(self) -> None:
        check_range("the phase error in degrees", self.phase_deg, 0, 180)
        check_range("the gain error in dB", self.gain_std_db, 0, 20)
        check_range("the position error in wavelengths", self.position_std_wavelengths, 0, 1)
        check_range("the share of dead elements", self.dead_share, 0, 0.9)

    def draw(self, elements: int, rng: np.random.Generator) -> Hardware:
        """Draw one array's faults."""
        phases = np.radians(self.phase_deg) * rng.uniform(-1, 1, elements)
        factors = 10 ** (self.gain_std_db * rng.standard_normal(elements) / 20) * np.exp(1j * phases)
        factors[rng.permutation(elements)[: min(round(self.dead_share * elements), elements - 1)]] = 0
        return Hardware(factors, self.position_std_wavelengths * rng.standard_normal((elements, 3)))


@dataclass(frozen=True)
class SimulatedFaults:
    """The faults that a codebook was learned with, so that it can be judged on the same faulty array."""

    sizes: Impairments
    seed: int

    def __post_init__(self) -> None:
        check_range("the seed of the simulated faults", self.seed, 0, np.inf)

    def draw(self, elements: int) -> Hardware:
        return self.sizes.draw(elements, np.random.default_rng([_STREAM, self.seed]))


UNCALIBRATED = Impairments(phase_deg=180)
