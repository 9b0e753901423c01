"""Serving each user on its own beam: a frame of time slots, in which each RF chain sends one analog beam at a time.

A user who needs n PRBs for the whole frame may instead take n × T / k PRBs in k of its T slots. The limits on its power
and on the base station's hold in every slot, so a shorter turn buys no power. A chain and its sub-array draw power in
the slots that they fill, and in the time that sweeping the SSBs takes.
"""

from typing import NamedTuple

import numpy as np

from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.compiled import kernel
from beamsmith.network.links.fading import Channels, fill_gains
from beamsmith.network.snapshot.drop import DropChannels
from beamsmith.network.snapshot.power_control import (
    FEASIBLE,
    NO_PRBS,
    USER_POWER,
    Grid,
    pick_prbs,
    rate_free_prbs,
    settle,
)
from beamsmith.network.snapshot.records import by_reference
from beamsmith.network.snapshot.scheduler import Scheduler

_MAX_ATTEMPTS = 8
# A plan should leave part of a user's power spare, for the interference that later users will bring. Each watt past
# that share counts many times over.
_COMFORTABLE_SHARE, _CROWDING_COST = 0.5, 10.0
_HOPE = 1.3  # an estimate up to this many times the limit is still worth a trial


class Frame(NamedTuple):
    """`on_air` (sectors, slots, chains) holds each chain's beam in the sector's codebook, or −1 while it rests."""

    channels: Channels
    grid: Grid
    units: int  # PRB-slots per user
    first_beam: int
    opening_w: Floats  # (sectors, beams): what a chain costs in a slot, in radiated watts
    on_air: Ints
    tried: Ints
    # The present admission
    gains: Floats  # (beams, PRBs)
    mean_gain: Floats  # (beams,)
    worth: Floats  # (slots, PRBs), from `rate_free_prbs`
    need: Floats  # (slots, PRBs + 1): the power that the best n free PRBs take, times the beam's mean gain
    plan: Ints  # rows of (slot, chain, beam)
    order: Ints


@kernel
def sweep(frame: Frame, user: int, sector: int) -> int:
    """Measure every beam of the sector's codebook, as its SSBs do, and return the strongest."""
    best = 0
    for beam in range(len(frame.gains)):
        gains, total = frame.gains[beam], 0.0
        fill_gains(frame.channels, user, sector, frame.first_beam + beam, gains)
        for prb in range(len(gains)):
            total += gains[prb]
        frame.mean_gain[beam] = total / len(gains)
        best = beam if frame.mean_gain[beam] > frame.mean_gain[best] else best
    return best


@kernel
def _estimate_needs(frame: Frame, slot: int, strongest: int) -> None:
    """Assume that every beam fades across the band as the strongest does. `order` lists its PRBs, best first."""
    need, gains, worth, count = frame.need[slot], frame.gains[strongest], frame.worth[slot], 0
    scale, clean, free = frame.grid.sinr * frame.mean_gain[strongest], 0.0, 0
    for prb in range(len(worth)):
        clean, free = clean + max(worth[prb], 0.0), free + (worth[prb] >= 0)
    need[0] = 0  # PRBs with far more interference than the rest come last
    for prb in frame.order:
        if worth[prb] >= 0.25 * clean / max(free, 1):
            need[count + 1] = need[count] + scale / (gains[prb] * worth[prb])
            count += 1
    for prb in frame.order:
        if 0 <= worth[prb] < 0.25 * clean / max(free, 1):
            need[count + 1] = need[count] + scale / (gains[prb] * worth[prb])
            count += 1
    for more in range(count + 1, len(need)):
        need[more] = np.inf


@kernel
def _best_chain(frame: Frame, sector: int, slot: int, need: float) -> tuple[float, int, int]:
    """Return (cost, chain, beam): share a beam that is on air, or start one on a resting chain if that costs less."""
    least, chosen_chain, chosen_beam, limit = np.inf, -1, -1, frame.grid.max_user_w
    mean_gain, opening_w = frame.mean_gain, frame.opening_w
    for chain in range(frame.on_air.shape[2] if need < np.inf else 0):
        sent = frame.on_air[sector, slot, chain]
        for beam in range(sent if sent >= 0 else 0, sent + 1 if sent >= 0 else len(mean_gain)):
            power = need / mean_gain[beam]
            cost = power + _CROWDING_COST * max(power - _COMFORTABLE_SHARE * limit, 0.0)
            cost += opening_w[sector, beam] if sent < 0 else 0.0
            if cost < least and power < _HOPE * limit:
                least, chosen_chain, chosen_beam = cost, chain, beam
        if sent < 0:
            break
    return least, chosen_chain, chosen_beam


@kernel
def _plan(frame: Frame, sector: int, fewest: np.int64, ceiling_w: float) -> int:
    """Write the cheapest plan of at least `fewest` slots, and return its length: a divisor of the frame, or zero."""
    slots = len(frame.worth)
    costs, options = np.empty(slots), np.empty((slots, 3), np.int64)
    least, turns = ceiling_w * slots, 0
    for count in range(fewest, slots + 1):
        if slots % count or frame.units // count > frame.grid.prbs:
            continue
        for slot in range(slots):
            cost, chain, beam = _best_chain(frame, sector, slot, frame.need[slot, frame.units // count])
            rank = slot
            while rank > 0 and costs[rank - 1] > cost:
                costs[rank] = costs[rank - 1]
                for column in range(3):
                    options[rank, column] = options[rank - 1, column]
                rank -= 1
            costs[rank], options[rank, 0], options[rank, 1], options[rank, 2] = cost, slot, chain, beam
        total = 0.0
        for rank in range(count):
            total += costs[rank]
        if total < least:
            least, turns = total, count
            for rank in range(count):
                for column in range(3):
                    frame.plan[rank, column] = options[rank, column]
    return turns


@kernel
def _learn_from_refusal(frame: Frame, prbs: int) -> bool:
    """Mark down the PRBs that needed more than was foreseen, or strained another cell's user. Say if any did."""
    grid, learned = frame.grid, False
    for link in range(frame.units):
        slot, prb = grid.wanted_resource[link] // grid.prbs, grid.wanted_resource[link] % grid.prbs
        alone_w = grid.sinr / frame.gains[grid.wanted_beam[link] - frame.first_beam, prb]
        burden_w = max(grid.wanted_w[link], 2 * grid.wanted_strain[link] * grid.max_user_w)
        if burden_w * frame.worth[slot, prb] > 1.5 * alone_w:
            frame.worth[slot, prb], learned = (
                max(alone_w / burden_w, 1e-12),
                learned or burden_w * prbs > grid.max_user_w,
            )
    return learned


@kernel
def place_user(frame: Frame, user: int, sector: int, ceiling_w: float) -> int:
    """Plan from the user's reports of beams and interference, check by power control, and plan again if that fails."""
    channels, grid, plan, room = frame.channels, frame.grid, frame.plan, 0
    strongest = sweep(frame, user, sector)
    for prb in range(grid.prbs):
        frame.worth[0, prb] = 1
    pick_prbs(frame.gains[strongest], frame.worth[0], frame.order)
    for slot in range(len(frame.worth)):
        room += rate_free_prbs(channels, grid, user, grid.cell_of[sector], slot, np.bool_(True), frame.worth[slot])
        _estimate_needs(frame, slot, strongest)

    verdict, fewest = USER_POWER if room >= frame.units else NO_PRBS, np.int64(1)
    for _ in range(_MAX_ATTEMPTS):
        turns = _plan(frame, sector, fewest, ceiling_w)
        if turns == 0:
            break
        prbs = frame.units // turns
        for turn in range(turns):
            slot, beam = plan[turn, 0], plan[turn, 2]
            pick_prbs(frame.gains[beam], frame.worth[slot], grid.wanted_resource[turn * prbs : (turn + 1) * prbs])
            for link in range(turn * prbs, (turn + 1) * prbs):
                grid.wanted_resource[link] += slot * grid.prbs
                grid.wanted_user[link], grid.wanted_beam[link] = user, frame.first_beam + beam
        frame.tried[0] += 1
        verdict = settle(channels, grid, sector, frame.units, np.bool_(False), np.bool_(True))
        if verdict == FEASIBLE:
            settle(channels, grid, sector, frame.units, np.bool_(True), np.bool_(True))
            for turn in range(turns):
                frame.on_air[sector, plan[turn, 0], plan[turn, 1]] = plan[turn, 2]
            break
        if not _learn_from_refusal(frame, prbs):
            fewest = np.int64(turns + 1)
        for turn in range(turns):
            _estimate_needs(frame, plan[turn, 0], strongest)
    return verdict


class TimeSharingScheduler(Scheduler):
    """Serves users on the beams of `channels`' codebooks. Each plan that goes to power control counts as one try."""

    def __init__(self, channels: DropChannels) -> None:
        scenario = channels.drop.scenario
        slots, prbs, first_beam = scenario.beams.slots, scenario.radio.prbs, len(scenario.catalogue) + 1
        super().__init__(channels, slots)
        self._elements_of = channels.beams.elements[:, first_beam:]
        sectors, beams = self._elements_of.shape
        self._sweeping = scenario.power.ssb_time_share * self._elements_of.mean(axis=1)
        self.elements[:] = self._sweeping
        prices = self.objective
        self.frame = Frame(
            channels=channels.record,
            grid=by_reference(self.grid),
            units=slots * scenario.traffic.prbs_per_user,
            first_beam=first_beam,
            opening_w=(prices.per_chain + prices.per_element * self._elements_of) / prices.per_radiated_w,
            on_air=np.full((sectors, slots, scenario.beams.rf_chains), -1),
            gains=np.empty((beams, prbs), np.float32),
            worth=np.empty((slots, prbs), np.float32),
            tried=np.zeros(1, np.int64),
            mean_gain=np.empty(beams),
            need=np.empty((slots, prbs + 1)),
            plan=np.empty((slots, 3), np.int64),
            order=np.empty(prbs, np.int64),
        )
        self._record = by_reference(self.frame)

    def offer(self, user: int, sector: int, ceiling: float) -> int:
        verdict = place_user(self._record, user, sector, ceiling / self.objective.per_radiated_w)
        self.tried = int(self.frame.tried[0])
        if verdict == FEASIBLE:
            self.radiated_w += self.grid.total_change_w[0]
            on_air = self.frame.on_air[sector]
            sent = on_air[on_air >= 0]
            self.elements[sector] = self._sweeping[sector] + self._elements_of[sector, sent].sum() / len(on_air)
            self.chains[sector] = self.scenario.power.ssb_time_share + len(sent) / len(on_air)
        return verdict

    def ssb_gain(self, user: int, sector: int) -> float:
        return float(self.frame.mean_gain[sweep(self._record, user, sector)])
