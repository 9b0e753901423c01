"""A network as the day's engine sees it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from beamsmith.core.arrays import Bools, Floats, Ints
from beamsmith.network.day.frame import SWEEP_PERIOD_S, Frame
from beamsmith.network.day.links import Links
from beamsmith.network.day.policy import Sweep
from beamsmith.network.day.users import Ground
from beamsmith.network.power.radio import RadioPower, radio_power
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.scenario.places import Places


class Idling(NamedTuple):
    """For each sector: a lone user's rate for each bit in a resource element, and three powers.

    It draws `resting`, sweeps included, while its users ask for nothing. With no users it draws `unused` between its
    sweeps, as it may then doze under any policy. The third is on `standby`.
    """

    mbps_per_bit: Floats
    resting: Floats
    unused: Floats
    standby: Floats


@dataclass(frozen=True, eq=False)
class Network:
    """Places are split like a chessboard. Beams and schedules are fitted to `known` ones; the engine's users stand on
    the others, `unseen`, so that neither tuning nor judging rewards a fit to single places.
    """

    scenario: Scenario
    links: Links
    full_sweep: Sweep
    known: Ground
    unseen: Ground
    _idling: dict[bytes, Idling] = field(default_factory=dict)

    @cached_property
    def frame(self) -> Frame:
        return Frame(self.scenario)

    @cached_property
    def power(self) -> RadioPower:
        return radio_power(self.scenario, *self.frame.idle_and_full_load(int(self.full_sweep.beams.max())))

    @property
    def sectors(self) -> int:
        return len(self.full_sweep.beams)

    @property
    def power_per_load(self) -> float:
        """What a sector draws at full load, above micro sleep."""
        return float((self.power.active - self.power.micro_sleep) * self.frame.downlink.sum() / self.frame.symbols)

    def under(self, scenario: Scenario) -> "Network":
        """Return the same links with another radio, day or plan."""
        return replace(self, scenario=scenario, _idling={})

    def idling(self, sweep: Sweep) -> Idling:
        """Return what follows from the length of each sector's sweep."""
        if (key := sweep.beams.tobytes()) not in self._idling:
            frame, power = self.frame, self.power
            _, symbols = frame.grantable(frame.signalling(sweep.beams, np.zeros(self.sectors)))
            quiet_s = frame.quiet_s(sweep.beams)
            dozed = power.doze.saving(power.micro_sleep, quiet_s) if power.doze else 0 * quiet_s
            self._idling[key] = Idling(
                mbps_per_bit=symbols.clip(1) * 12e-6 * self.scenario.radio.prbs / SWEEP_PERIOD_S,
                resting=power.micro_sleep + power.dynamic(frame.activity(sweep.beams, np.zeros(self.sectors))),
                unused=power.micro_sleep - dozed / SWEEP_PERIOD_S,
                standby=frame.standby_power(power, sweep.beams),
            )
        return self._idling[key]

    def heard(self, sweep: Sweep, places: Ints | slice = slice(None)) -> Bools:
        """Mark the links (places, links) on which a user finds the sector's SSBs."""
        return sweep.snr_db[places] >= self.scenario.sleep.ssb_snr_db

    def covered_share(self, sweep: Sweep, sweeping: Bools) -> float:
        """Return the share of the places at which a user finds one of these sectors."""
        return float((self.heard(sweep) & sweeping[self.links.sectors]).any(axis=1).mean())


def network_of(scenario: Scenario, places: Places, links: Links, full_sweep: Sweep) -> Network:
    """Put users where today's network can serve them. A place's home is its strongest sector under the full sweep."""
    strongest = full_sweep.snr_db.argmax(axis=1)
    home = links.sectors[np.arange(len(places)), strongest].astype(np.int64)
    weight = places.weight * (full_sweep.snr_db.max(axis=1) >= scenario.sleep.ssb_snr_db)
    is_known = places.grid.cells.sum(axis=1) % 2 == 0

    def ground(chosen: Bools) -> Ground:
        own, rows = np.flatnonzero(chosen), np.append(np.where(chosen, chosen.cumsum() - 1, -1), -1)
        diagonal = rows[places.neighbours[own, 1::2]]
        return Ground(own, home[own], weight[own], diagonal, np.sqrt(2) * places.step_m)

    return Network(scenario, links, full_sweep, ground(is_known), ground(~is_known))
