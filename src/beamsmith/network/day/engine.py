"""The time-domain engine: queues, a proportional-fair scheduler and link adaptation, on plain arrays of gains.

A sector has one analog beam, so it serves its users in turn, each on the whole band for some symbols of a slot. A
block meets the interference of the beams that other sectors send in those same symbols. Slots in which nothing waits
are skipped, which changes no result.
"""

import numpy as np
from numpy.typing import NDArray

from beamsmith.core.arrays import Floats, Ints
from beamsmith.core.compiled import inner_kernel, kernel
from beamsmith.link.adaptation import next_back_off_db, rung_at
from beamsmith.network.day.air import (
    GRANT_SYMBOLS,
    LEVEL_DB,
    LEVEL_SNR,
    LUCK_PERIOD,
    SYMBOLS_PER_SLOT,
    USE,
    Air,
    Levels,
    Records,
)

_GRANTS_PER_SLOT = 4
_PAST_KEPT = 0.98  # of a user's mean rate, each slot
_PAST_KEPT_AFTER = _PAST_KEPT ** np.arange(1024)
_BEGUN_PATIENCE = 8  # TR 36.814 gives up on a 0.5 MB file after 8 s
_SECTOR = np.dtype([(name, np.int64) for name in ("files", "first_user", "first_grant", "grants", "listened_cycle")])
_GRANT = np.dtype(
    [(name, np.int32) for name in ("user", "part", "beam", "start", "stop")]
    + [(name, np.float64) for name in ("bits", "density", "density_db")]
)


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
    gears: Records,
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
            sector = sector_of[user["place"], user["link"]]
            sectors[sector]["files"] += 1
            if user["first_file"] < 0:
                if sectors[sector]["first_user"] < 0:
                    busy[busy_count] = sector
                    busy_count += 1
                user["next_user"], sectors[sector]["first_user"] = sectors[sector]["first_user"], number
                user["first_file"], user["rung"] = admitted, -1
            else:
                files[user["last_file"]]["next_file"] = admitted
            user["last_file"], files[admitted]["next_file"] = admitted, -1
            user["queued_bits"] += files[admitted]["bits_left"]
            admitted += 1
        if busy_count == 0 and skip_idle:
            slot = int(np.ceil(files[admitted]["ready"])) if admitted < len(files) else stop
            continue

        phase, cycle, luck, granted = slot % len(downlink), slot // cycle_slots, slot % LUCK_PERIOD, 0
        for index in range(busy_count if downlink[phase] else 0):
            state, used, symbol = sectors[busy[index]], use[busy[index]], signalling[busy[index], phase]
            state["first_grant"] = granted
            while downlink[phase] - symbol > GRANT_SYMBOLS and state["grants"] < _GRANTS_PER_SLOT:
                best, best_score, number = -1, -1.0, state["first_user"]
                while number >= 0:  # proportional fairness, among those who have no grant in this slot
                    user = users[number]
                    if user["rung"] < 0:
                        _adapt(user, levels, ladder, gears, state["files"])
                    score = ladder[user["rung"]]["bits"] / (1 + _mean_bits(user, slot))
                    if score > best_score and user["granted_slot"] != slot:
                        best, best_score = number, score
                    number = user["next_user"]
                if best < 0:
                    break
                user, grant = users[best], grants[granted]
                gear, bits_per_symbol = gears[user["gear"]], subcarriers * ladder[user["rung"]]["bits"]
                filled = min(user["queued_bits"] / bits_per_symbol, downlink[phase] - symbol - GRANT_SYMBOLS)
                symbols = int(np.ceil(filled)) + GRANT_SYMBOLS
                grant["user"], grant["part"], grant["beam"] = best, gear["part"], user["beam"]
                grant["start"], grant["stop"], grant["bits"] = symbol, symbol + symbols, filled * bits_per_symbol
                grant["density"], grant["density_db"] = gear["density"], gear["density_db"]
                user["mean_bits"], user["granted_slot"] = _mean_bits(user, slot), slot
                used["busy"] += symbols
                used["antennas"] += symbols * gear["antennas"]
                used["radiated"] += symbols * gear["antennas"] * gear["density"] * filled / np.ceil(filled)
                symbol, granted = symbol + symbols, granted + 1
                state["grants"] += 1
            if state["grants"] and state["listened_cycle"] != cycle:  # for the acknowledgements
                state["listened_cycle"] = cycle
                used["listening"] += 1

        for index in range(granted):
            grant = grants[index]
            user = users[grant["user"]]
            place, rung, interference = user["place"], ladder[user["rung"]], 0.0
            for link in range(sector_of.shape[1] if busy_count > 1 else 0):
                other = sectors[sector_of[place, link]]
                if other["grants"] and link != user["link"]:
                    for number in range(other["first_grant"], other["first_grant"] + other["grants"]):
                        sent = grants[number]
                        shared = max(min(sent["stop"], grant["stop"]) - max(sent["start"], grant["start"]), 0)
                        snr = sent["density"] * LEVEL_SNR[levels[place, link, sent["part"], sent["beam"]]]
                        interference += shared * snr
            user["noise_rise_db"] = 10 * np.log10(np.float32(1 + interference / (grant["stop"] - grant["start"])))
            snr_db = LEVEL_DB[levels[place, user["link"], grant["part"], grant["beam"]]] + grant["density_db"]
            needed_db = rung["even_odds_db"] + luck_db[(luck + 509 * grant["user"]) % LUCK_PERIOD]
            received = snr_db - user["noise_rise_db"] > needed_db
            user["back_off_db"] = next_back_off_db(user["back_off_db"], received, rung["lowest"], rung["highest"])
            if received or rung["lowest"]:  # a user whom no MCS reaches must not be owed every slot
                user["mean_bits"] += (1 - _PAST_KEPT) * grant["bits"]
            user["rung"] = -1
            ended = _deliver(user, files, grant["bits"] * received, slot + grant["stop"] / SYMBOLS_PER_SLOT, patience)
            sectors[sector_of[place, user["link"]]]["files"] -= ended

        for index in range(busy_count - 1, -1, -1):
            state = sectors[busy[index]]
            if state["grants"]:
                state["grants"], state["first_user"] = 0, _still_waiting(users, state["first_user"])
                if state["first_user"] < 0:
                    busy_count -= 1
                    busy[index] = busy[busy_count]
        slot += 1


@inner_kernel
def _adapt(user: np.void, levels: Levels, ladder: Records, gears: Records, waiting: int) -> None:
    """Choose the gear and the MCS, from the interference that the user last met and its sector's `waiting` files."""
    least, lost_db = np.inf, user["noise_rise_db"] + user["back_off_db"]
    for number in range(len(gears)):
        gear = gears[number]
        snr_db = LEVEL_DB[levels[user["place"], user["link"], gear["part"], user["beam"]]] + gear["density_db"]
        rung = rung_at(snr_db - lost_db)
        cost = (waiting + gear["cost"]) / ladder[rung]["bits"]
        if cost < least and (number == 0 or not ladder[rung]["lowest"]):
            least, user["gear"], user["rung"] = cost, number, rung


@inner_kernel
def _mean_bits(user: np.void, slot: int) -> float:
    return float(user["mean_bits"] * _PAST_KEPT_AFTER[min(slot - user["granted_slot"], len(_PAST_KEPT_AFTER) - 1)])


@inner_kernel
def _deliver(user: np.void, files: Records, bits: float, now: float, patience: float) -> int:
    """Take received bits off the user's files, oldest first, and give up on those too old. Count those that end."""
    ended = 0
    while user["first_file"] >= 0:
        file = files[user["first_file"]]
        if now - file["arrived"] < patience * (_BEGUN_PATIENCE if file["bits_left"] < file["bits"] else 1):
            taken = file["bits_left"] if bits > file["bits_left"] - 0.5 else bits  # half a bit absorbs rounding
            bits = max(bits - taken, 0.0)
            file["bits_left"] -= taken
            user["queued_bits"] -= taken
            if file["bits_left"] > 0:
                break
        user["queued_bits"] -= file["bits_left"]
        file["ended"], user["first_file"] = now, file["next_file"]
        ended += 1
    return ended


@inner_kernel
def _still_waiting(users: Records, number: int) -> int:
    """Unlink the users with nothing left from a sector's list, and return its new first."""
    first = -1
    while number >= 0:
        following = users[number]["next_user"]
        if users[number]["first_file"] >= 0:
            users[number]["next_user"], first = first, number
        number = following
    return first
