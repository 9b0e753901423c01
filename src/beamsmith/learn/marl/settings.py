"""The two presets: the paper's settings as written, and the tuned default."""

from dataclasses import dataclass, field, replace
from typing import Self

from beamsmith.core.errors import InputError, check_range
from beamsmith.learn.wolpertinger.settings import AgentSettings


@dataclass(frozen=True)
class EnvironmentSettings:
    """In one step each agent serves one user in each of its `lanes`, in slots that hold `on_air` beams.

    With `sessions`, a lane keeps its user for the episode, sounds it once, starts every trial from the beam in
    service, and starts Algorithm 1 from that user's RSRP in the sweep. Without, each step brings a new user, the
    phases carry over, and Algorithm 1 starts from zero. `reward_per_db` adds to Algorithm 1's reward for each dB
    by which a trial exceeds the user's RSRP in the sweep.
    """

    on_air: int = 4
    lanes: int = 32
    episode_steps: int = 8
    sessions: bool = True
    fingerprint: bool = True
    reward_per_db: float = 1.0

    def __post_init__(self) -> None:
        check_range("on_air", self.on_air, 1, 16)
        check_range("lanes", self.lanes, 1, 1024)
        check_range("episode_steps", self.episode_steps, 1, 100_000)
        check_range("reward_per_db", self.reward_per_db, 0, 100)


@dataclass(frozen=True)
class MarlSettings:
    """With `takeovers`, an agent whose beam is worth little may take a beam that another agent tried.

    `leakage_weight` is what a dB of leakage between beams counts, against a dB of RSRP, when beams go into service.
    `srs_spacing_hz` is for whoever builds the simulated radio.
    """

    environment: EnvironmentSettings = field(default_factory=EnvironmentSettings)
    agents: AgentSettings = field(default_factory=AgentSettings)
    takeovers: bool = True
    leakage_weight: float = 0.3
    srs_spacing_hz: float = 120e3

    def __post_init__(self) -> None:
        check_range("leakage_weight", self.leakage_weight, 0, 10)

    def without_updates(self) -> Self:
        """Return the control: the same agents, noise and choice of beams, with no gradient step."""
        return replace(self, agents=replace(self.agents, samples_per_update=0))


PRESETS = {
    "tuned": MarlSettings(),
    # Sections 3.3 and 3.4 and Table 2. The paper gives no episode length, discount or noise schedule.
    "published": MarlSettings(
        EnvironmentSettings(lanes=1, episode_steps=100, sessions=False, reward_per_db=0),
        AgentSettings(
            networks="dense",
            actor_width=560,
            critic_width=1680,
            actor_rate=(0.01, 0.01),
            critic_rate=(0.01, 0.01),
            discount=0.5,
            target_rate=0.95,
            replay_samples=12_288,
            batch_samples=1024,
            samples_per_update=100,
            neighbours=1,
            noise_rad=(1.5, 0.1),
            noise_reversion=0.15,
        ),
        takeovers=False,
        leakage_weight=0,
        srs_spacing_hz=15e3,
    ),
}


def preset_settings(name: str) -> MarlSettings:
    if name not in PRESETS:
        raise InputError(f"unknown preset {name!r}; choose from {', '.join(PRESETS)}")
    return PRESETS[name]
