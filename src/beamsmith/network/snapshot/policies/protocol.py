"""What a policy is: sector state in, configurations to try out."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from beamsmith.core.arrays import Bools, Ints
from beamsmith.core.checkpoints import fingerprint
from beamsmith.core.code_digest import code_digest, is_ours
from beamsmith.network.links.beams import SectorCodebooks
from beamsmith.network.snapshot.admission import Observer, Outcome, SectorState, SubArrayScheduler, Trials
from beamsmith.network.snapshot.drop_channels import DropChannels
from beamsmith.network.snapshot.scheduler import Scheduler

__all__ = ["Controller", "Outcome", "Policy", "SectorState", "Trials"]


class Controller(ABC):
    """Anything that can run a network. To choose among sub-arrays, subclass `Policy` instead.

    It is sent to worker processes, and must keep nothing from one drop to the next. With `anchors` (sectors,), only
    those sectors start awake.
    """

    name: str
    codebooks: SectorCodebooks | None = None
    anchors: Bools | None = None

    @abstractmethod
    def scheduler(self, channels: DropChannels, observer: Observer | None) -> Scheduler:
        """Return what admits the users of one drop."""

    def identity(self) -> dict[str, Any]:
        """Return, for JSON, what the results depend on besides the name and the code. It keeps stored results apart.

        If your class does not define it, all the policy's attributes count.
        """
        return {}

    @property
    def key(self) -> str:
        """A name for its stored drops, which changes with its identity and with its code, whether yours or ours."""
        classes = [base for base in type(self).__mro__ if issubclass(base, Controller)]
        yours, built_in = [base for base in classes if not is_ours(base)], next(filter(is_ours, classes))
        says_identity = not yours or any("identity" in vars(base) for base in yours)
        code = code_digest(built_in, {}), code_digest(type(self), {} if says_identity else vars(self))
        return fingerprint([self.name, self.identity(), *code])


class Policy(Controller):
    """Chooses a sector's configuration at each admission."""

    @abstractmethod
    def propose(self, state: SectorState) -> Sequence[int] | Ints:
        """Return the catalogue's configurations to try, in order. The first feasible one is kept.

        If none is, the user is rejected and the sector stays as it was. `state.try_out` measures some beforehand.
        """

    def scheduler(self, channels: DropChannels, observer: Observer | None) -> Scheduler:
        return SubArrayScheduler(channels, self.propose, observer=observer)
