"""The two presets: the paper's settings as written, and the tuned default."""

from dataclasses import dataclass, field, replace
from typing import Self

from beamsmith.core.errors import InputError, check_range
from beamsmith.learn.wolpertinger.settings import MAX_NEIGHBOURS, AgentSettings


@dataclass(frozen=True)
class EnvironmentSettings:
    """In one step each agent serves one user in each of its `lanes`, in slots that hold `on_air` beams.

    With `sessions`, a lane keeps its user for the episode, sounds it once, starts every trial from the beam in
    service, and starts Algorithm 1 from that user's RSRP in the sweep. Without, each step brings a new user, the
    phases carry over, and Algorithm 1 starts from zero. `reward_per_db` adds to Algorithm 1's reward for each dB
    by which a trial exceeds the user's RSRP in the sweep. With `precoding`, blocks pass through zero-forcing on the
    users' fed-back channels, which doubles a step's transmissions. With `realign`, users turn their own beams toward
    the beams in service in each sweep. Without, they stay on their strongest paths, so they can hear a better beam.
    """

    on_air: int = 4
    lanes: int = 32
    episode_steps: int = 8
    sessions: bool = True
    fingerprint: bool = True
    reward_per_db: float = 1.0
    precoding: bool = False
    realign: bool = True

    def __post_init__(self) -> None:
        check_range("on_air", self.on_air, 1, 16)
        check_range("lanes", self.lanes, 1, 1024)
        check_range("episode_steps", self.episode_steps, 1, 100_000)
        check_range("reward_per_db", self.reward_per_db, 0, 100)


@dataclass(frozen=True)
class TeamSettings:
    """The default agents. Updates are counted per episode, and a pair falls from one value to the other over the run.

    The critic learns `kinds` of user, or three for each beam if that is more. With `takeovers`, the actors also try
    a team in which a few of them start anew from kinds that are badly served. `noise_rad` is for 32 elements.
    """

    kinds: int = 96
    actor_width: int = 32
    critic_width: int = 8
    actor_rate: float = 0.004
    critic_rate: tuple[float, float] = (0.1, 0.02)
    actor_updates: int = 60
    critic_updates: int = 24
    batch_sessions: int = 128
    replay_samples: int = 2048  # sessions of each agent
    neighbours: int = 4
    noise_rad: tuple[float, float] = (1.0, 0.8)
    noise_reversion: float = 0.8
    takeovers: bool = True

    def __post_init__(self) -> None:
        for name in ("kinds", "actor_width", "critic_width", "batch_sessions"):
            check_range(name, getattr(self, name), 1, 4096)
        for name in ("actor_updates", "critic_updates"):
            check_range(name, getattr(self, name), 0, 1000)
        for value in (self.actor_rate, *self.critic_rate, *self.noise_rad):
            check_range("a learning rate or a noise level", value, 0, 10)
        check_range("replay_samples", self.replay_samples, 1, 1_000_000)
        check_range("neighbours", self.neighbours, 1, MAX_NEIGHBOURS)
        check_range("noise_reversion", self.noise_reversion, 0, 1)


@dataclass(frozen=True)
class MarlSettings:
    """`agents` are the default team, or with `AgentSettings` the paper's actor and critic for each beam.

    An episode sweeps a new sample of `listeners` users. `srs_spacing_hz` is for whoever builds the simulated radio.
    """

    environment: EnvironmentSettings = field(default_factory=lambda: EnvironmentSettings(precoding=True, realign=False))
    agents: TeamSettings | AgentSettings = field(default_factory=TeamSettings)
    listeners: int = 256
    srs_spacing_hz: float = 120e3

    def __post_init__(self) -> None:
        check_range("listeners", self.listeners, 1, 1_000_000)
        if isinstance(self.agents, TeamSettings) and not self.environment.sessions:
            raise InputError("the default agents learn from sessions, in which a lane keeps its user")

    def changed(self, **changes: object) -> Self:
        """Return these settings with some fields of `environment` or `agents` replaced."""
        outer = {name: changes.pop(name) for name in list(changes) if hasattr(self.environment, name)}
        environment, agents = replace(self.environment, **outer), replace(self.agents, **changes)  # type: ignore[arg-type]
        return replace(self, environment=environment, agents=agents)

    def without_updates(self) -> Self:
        """Return the control: the same noise and choice of beams, from networks whose outputs stay at zero."""
        if isinstance(self.agents, TeamSettings):
            return self.changed(actor_updates=0, critic_updates=0)
        return self.changed(samples_per_update=0)


PRESETS = {
    "tuned": MarlSettings(),
    # Sections 3.3 and 3.4 and Table 2. The study `published-settings` sweeps what they leave open.
    "published": MarlSettings(
        EnvironmentSettings(lanes=25, episode_steps=4, reward_per_db=0, precoding=True, realign=False),
        AgentSettings(
            networks="dense",
            actor_width=560,
            critic_width=1680,
            actor_rate=(0.01, 0.01),
            critic_rate=(0.01, 0.01),
            discount=0.0,
            target_rate=0.95,
            replay_samples=12_288,
            batch_samples=1024,
            samples_per_update=100,
            neighbours=1,
            noise_rad=(0.4, 0.3),
            noise_reversion=0.8,
        ),
        srs_spacing_hz=15e3,
    ),
}


def preset_settings(name: str) -> MarlSettings:
    if name not in PRESETS:
        raise InputError(f"unknown preset {name!r}; choose from {', '.join(PRESETS)}")
    return PRESETS[name]
