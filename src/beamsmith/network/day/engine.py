"""The time-domain engine: queues, a proportional-fair scheduler and link adaptation, on plain arrays of gains.

A sector has one analog beam, so it serves its users in turn, each on the whole band for some symbols of a slot. A
block meets the interference of the beams that other sectors send in those same symbols. Slots in which nothing waits
are skipped, which changes no result.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from beamsmith.core.arrays import Floats, Ints, from_db, to_db
from beamsmith.core.compiled import kernel
from beamsmith.link.adaptation import next_back_off_db, rung_at
from beamsmith.link.mcs import WATERFALL_DB

Records: TypeAlias = NDArray[np.void]
Levels: TypeAlias = NDArray[np.uint8]

SYMBOLS_PER_SLOT = 14
GRANT_SYMBOLS = 2  # one for the control message, and one for the demodulation reference signal
_GRANTS_PER_SLOT = 4
_PAST_KEPT = 0.98  # of a user's mean rate, each slot
_PAST_KEPT_AFTER = _PAST_KEPT ** np.arange(1024)
_BEGUN_PATIENCE = 8  # TR 36.814 gives up on a 0.5 MB file after 8 s
_FLOOR_DB, _LEVEL_DB = -40.0, 0.5
LEVEL_DB = _FLOOR_DB + _LEVEL_DB * np.arange(256)
LEVEL_SNR = np.append(0, from_db(LEVEL_DB[1:]))

# `place`, `link` and `beam` index the table of levels. The engine keeps the fields after those.
USER = np.dtype(
    [(name, np.int32) for name in ("place", "link", "beam", "part", "rung", "first_file", "last_file", "next_user")]
    + [(name, np.float64) for name in ("queued_bits", "noise_rise_db", "back_off_db", "mean_bits")]
    + [("granted_slot", np.int64)]
)
# Times are in slots. A file can be sent from `ready` on, and `ended` is NaN until it is delivered or given up.
FILE = np.dtype(
    [(name, np.float64) for name in ("arrived", "ready", "ended", "bits", "bits_left")]
    + [("user", np.int32), ("next_file", np.int32)]
)
# In symbols: the time on air; that time weighted by the share of TxRUs; that weighted by the share of PRBs; listening.
USE = np.dtype([(name, np.float64) for name in ("busy", "antennas", "radiated", "listening")])
_SECTOR = np.dtype([(name, np.int64) for name in ("first_user", "first_grant", "grants", "listened_cycle")])
_GRANT = np.dtype([(name, np.int32) for name in ("user", "part", "beam", "start", "stop")] + [("bits", np.float64)])


def to_levels(snr: Floats) -> Levels:
    """Store linear SNRs in one byte each, in steps of 0.5 dB. Level 0 is no signal."""
    return np.asarray(np.rint((to_db(snr) - _FLOOR_DB) / _LEVEL_DB).clip(0, 255), np.uint8)


class Air(NamedTuple):
    """What stays fixed while the engine runs.

    A place has links to `sectors` (places, links). `levels` (places, links, parts, beams) holds the SNR of each beam
    from each part of the array, whose shares of the TxRUs are `shares` (parts,), largest first. A smaller part is used
    while it keeps `kept_rate` of the whole array's rate.
    """

    levels: Levels
    sectors: NDArray[np.int16]
    shares: Floats
    kept_rate: float
    downlink: Ints  # (slots of a sweep's period,): the symbols of each that are downlink
    cycle_slots: int  # of the TDD pattern
    subcarriers: int
    ladder: Records  # from `mcs_ladder`
    patience_slots: float  # a file that has not begun by then is given up
    luck_db: Floats  # from `draw_luck`


def draw_luck(rng: np.random.Generator) -> Floats:
    """Draw how far above its SINR of even odds a block must be to be received. Blocks look theirs up by slot."""
    return rng.logistic(0, WATERFALL_DB, 4093)


def serve(air: Air, signalling: Ints, users: Records, files: Records, slots: range, skip_idle: bool = True) -> Records:
    """Send `files`, which are in order of `ready`, during `slots`. Update them and `users`, and return each `USE`.

    `signalling` (sectors, slots of a sweep's period) counts the symbols at the start of each slot that data cannot use.
    """
    use, sectors = np.zeros(len(signalling), USE), np.zeros(len(signalling), _SECTOR)
    sectors["first_user"] = sectors["listened_cycle"] = users["first_file"] = -1
    users["queued_bits"] = 0
    busy, grants = np.empty(len(use), np.int64), np.empty(_GRANTS_PER_SLOT * len(use), _GRANT)
    _run(*air, signalling, users, files, slots.start, slots.stop, skip_idle, use, sectors, busy, grants)
    return use


@kernel
def _run(
    levels: Levels,
    sector_of: NDArray[np.int16],
    shares: Floats,
    kept_rate: float,
    downlink: Ints,
    cycle_slots: int,
    subcarriers: int,
    ladder: Records,
    patience: float,
    luck_db: Floats,
    signalling: Ints,
    users: Records,
    files: Records,
    slot: int,
    stop: int,
    skip_idle: bool,
    use: Records,
    sectors: Records,
    busy: Ints,  # the first `busy_count` are the sectors at which users wait
    grants: Records,  # of the present slot, sector by sector
) -> None:
    busy_count = admitted = 0
    while slot < stop:
        while admitted < len(files) and files[admitted]["ready"] <= slot:
            number = files[admitted]["user"]
            user = users[number]
            if user["first_file"] < 0:
                sector = sector_of[user["place"], user["link"]]
                if sectors[sector]["first_user"] < 0:
                    busy[busy_count] = sector
                    busy_count += 1
                user["next_user"], sectors[sector]["first_user"] = sectors[sector]["first_user"], number
                user["first_file"] = admitted
                _adapt(user, levels, ladder, kept_rate)
            else:
                files[user["last_file"]]["next_file"] = admitted
            user["last_file"], files[admitted]["next_file"] = admitted, -1
            user["queued_bits"] += files[admitted]["bits_left"]
            admitted += 1
        if busy_count == 0 and skip_idle:
            slot = int(np.ceil(files[admitted]["ready"])) if admitted < len(files) else stop
            continue

        phase, granted = slot % len(downlink), 0
        for sector in busy[:busy_count]:
            state, used, symbol = sectors[sector], use[sector], signalling[sector, phase]
            state["first_grant"] = granted
            while downlink[phase] - symbol > GRANT_SYMBOLS and state["grants"] < _GRANTS_PER_SLOT:
                number = _most_deserving(users, ladder, state["first_user"], slot)
                if number < 0:
                    break
                user, grant = users[number], grants[granted]
                bits_per_symbol = subcarriers * ladder[user["rung"]]["bits"]
                filled = min(user["queued_bits"] / bits_per_symbol, downlink[phase] - symbol - GRANT_SYMBOLS)
                symbols = int(np.ceil(filled)) + GRANT_SYMBOLS
                grant["user"], grant["part"], grant["beam"] = number, user["part"], user["beam"]
                grant["start"], grant["stop"], grant["bits"] = symbol, symbol + symbols, filled * bits_per_symbol
                user["mean_bits"], user["granted_slot"] = _mean_bits(user, slot), slot
                used["busy"] += symbols
                used["antennas"] += symbols * shares[user["part"]]
                used["radiated"] += symbols * shares[user["part"]] * filled / np.ceil(filled)
                symbol, granted = symbol + symbols, granted + 1
                state["grants"] += 1
            if state["grants"] and state["listened_cycle"] != slot // cycle_slots:  # for the acknowledgements
                state["listened_cycle"] = slot // cycle_slots
                used["listening"] += 1

        for grant in grants[:granted]:
            user = users[grant["user"]]
            place, rung = user["place"], ladder[user["rung"]]
            interference = 0.0
            for link in range(sector_of.shape[1] if busy_count > 1 else 0):
                other = sectors[sector_of[place, link]]
                if other["grants"] and link != user["link"]:
                    for index in range(other["first_grant"], other["first_grant"] + other["grants"]):
                        sent = grants[index]
                        shared = min(sent["stop"], grant["stop"]) - max(sent["start"], grant["start"])
                        interference += max(shared, 0) * LEVEL_SNR[levels[place, link, sent["part"], sent["beam"]]]
            user["noise_rise_db"] = 10 * np.log10(1 + interference / (grant["stop"] - grant["start"]))
            sinr_db = LEVEL_DB[levels[place, user["link"], grant["part"], grant["beam"]]] - user["noise_rise_db"]
            received = sinr_db > rung["even_odds_db"] + luck_db[(slot + 509 * grant["user"]) % len(luck_db)]
            user["back_off_db"] = next_back_off_db(user["back_off_db"], received, rung["lowest"], rung["highest"])
            if received or rung["lowest"]:  # a user whom no MCS reaches must not be owed every slot
                user["mean_bits"] += (1 - _PAST_KEPT) * grant["bits"]
            _adapt(user, levels, ladder, kept_rate)
            _deliver(user, files, grant["bits"] * received, slot + grant["stop"] / SYMBOLS_PER_SLOT, patience)

        for index in range(busy_count - 1, -1, -1):
            state = sectors[busy[index]]
            if state["grants"]:
                state["grants"], state["first_user"] = 0, _still_waiting(users, state["first_user"])
                if state["first_user"] < 0:
                    busy_count -= 1
                    busy[index] = busy[busy_count]
        slot += 1


@kernel
def _adapt(user: np.void, levels: Levels, ladder: Records, kept_rate: float) -> None:
    """Choose the part of the array and the MCS, from the interference that the user last met."""
    least_bits = 0.0
    for part in range(levels.shape[2]):
        snr_db = LEVEL_DB[levels[user["place"], user["link"], part, user["beam"]]]
        rung = rung_at(snr_db - user["noise_rise_db"] - user["back_off_db"])
        if part == 0:
            least_bits = kept_rate * ladder[rung]["bits"]
        elif ladder[rung]["bits"] < least_bits or ladder[rung]["lowest"]:
            break
        user["part"], user["rung"] = part, rung


@kernel
def _mean_bits(user: np.void, slot: int) -> float:
    return user["mean_bits"] * _PAST_KEPT_AFTER[min(slot - user["granted_slot"], len(_PAST_KEPT_AFTER) - 1)]


@kernel
def _most_deserving(users: Records, ladder: Records, number: int, slot: int) -> int:
    """Return the waiting user of the greatest rate over its own mean rate who has no grant in this slot, or −1."""
    best, best_score = -1, -1.0
    while number >= 0:
        user = users[number]
        score = ladder[user["rung"]]["bits"] / (1 + _mean_bits(user, slot))
        if score > best_score and user["granted_slot"] != slot:
            best, best_score = number, score
        number = user["next_user"]
    return best


@kernel
def _deliver(user: np.void, files: Records, bits: float, now: float, patience: float) -> None:
    """Take received bits off the user's files, oldest first, and give up on those that have waited too long."""
    while user["first_file"] >= 0:
        file = files[user["first_file"]]
        taken = file["bits_left"] if bits > file["bits_left"] - 0.5 else bits  # half a bit absorbs rounding
        bits = max(bits - taken, 0.0)
        file["bits_left"] -= taken
        user["queued_bits"] -= taken
        begun = file["bits_left"] < file["bits"]
        if file["bits_left"] > 0 and now - file["arrived"] < patience * (_BEGUN_PATIENCE if begun else 1):
            break
        user["queued_bits"] -= file["bits_left"]
        file["ended"], user["first_file"] = now, file["next_file"]


@kernel
def _still_waiting(users: Records, number: int) -> int:
    """Unlink the users with nothing left from a sector's list, and return its new first."""
    first = -1
    while number >= 0:
        following = users[number]["next_user"]
        if users[number]["first_file"] >= 0:
            users[number]["next_user"], first = first, number
        number = following
    return first
