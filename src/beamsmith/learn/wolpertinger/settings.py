"""The agents' sizes and hyperparameters."""

from dataclasses import dataclass
from typing import Literal

from beamsmith.core.errors import InputError, check_range

MAX_NEIGHBOURS = 16


@dataclass(frozen=True)
class AgentSettings:
    """The defaults are DRL's. A sample is one transition of every agent.

    `networks` is "dense" (plain perceptrons, a pair for each agent, of these widths) or "periodic" (see `periodic.py`).
    A rate or a noise level given as a pair falls linearly from the first value to the second over the run.
    """

    networks: Literal["periodic", "dense"] = "periodic"
    actor_width: int = 16
    critic_width: int = 32
    components: int = 12  # of the channel, which a periodic critic learns
    actor_rate: tuple[float, float] = (0.05, 0.005)
    critic_rate: tuple[float, float] = (0.04, 0.01)
    output_penalty: float = 0.0  # on the mean square of what a dense actor passes to its tanh
    discount: float = 0.0
    target_rate: float = 0.1  # τ in θ′ ← τ θ + (1 − τ) θ′
    replay_samples: int = 256
    batch_samples: int = 64
    samples_per_update: int = 16  # 0 switches the gradient updates off
    neighbours: int = 4
    noise_rad: tuple[float, float] = (0.5, 0.3)
    noise_reversion: float = 0.8

    def __post_init__(self) -> None:
        if self.networks not in ("periodic", "dense"):
            raise InputError(f"the networks must be periodic or dense, not {self.networks!r}")
        for name in ("actor_width", "critic_width", "components"):
            check_range(name, getattr(self, name), 1, 8192)
        for name in ("actor_rate", "critic_rate", "noise_rad"):
            for value in getattr(self, name):
                check_range(name, value, 0, 10)
        for name in ("discount", "target_rate", "noise_reversion"):
            check_range(name, getattr(self, name), 0, 1)
        check_range("output_penalty", self.output_penalty, 0, 1e6)
        check_range("replay_samples", self.replay_samples, 1, 1_000_000)
        check_range("batch_samples", self.batch_samples, 1, self.replay_samples)
        check_range("samples_per_update", self.samples_per_update, 0, 1_000_000)
        check_range("neighbours", self.neighbours, 1, MAX_NEIGHBOURS)


def scheduled(ends: tuple[float, float], done: float) -> float:
    """Return a setting's value when the share `done` of the run has passed.

    >>> scheduled((1.0, 0.5), 0.5)
    0.75
    """
    return ends[0] + done * (ends[1] - ends[0])
