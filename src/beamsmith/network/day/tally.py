"""What a stretch of time consumed and delivered, as rates that can be averaged over steps and drops."""

from functools import cache

import numpy as np

from beamsmith.core.arrays import Floats
from beamsmith.network.day.air import Records

POWER_PARTS = ("awake", "asleep", "signalling", "data", "transitions")
_COUNTS = ("wakes", "handovers", "users", "covered_awake", "offered_bits", "lost_bits")
_SUMS = ("files", "file_mbps", "packets", "packet_delay_s")
_BIN_EDGES_MBPS = np.append(0, np.geomspace(0.1, 20_000, 400))


@cache
def tally_type(sectors: int) -> np.dtype[np.void]:
    """Return the record of one step: mean powers by part, counts and sums per second, and each sector's state."""
    sizes = {"power": len(POWER_PARTS), "load": sectors, "awake": sectors, "by_mbps": len(_BIN_EDGES_MBPS)}
    arrays = [(name, float, (size,)) for name, size in sizes.items()]
    return np.dtype([*arrays, *((name, float) for name in _COUNTS + _SUMS)])


def weighted_sum(tallies: Records, weights: Floats) -> Records:
    """Sum tallies (..., n) over their last axis."""
    values = np.ascontiguousarray(tallies).view(float).reshape(*tallies.shape, -1)
    return np.asarray((weights @ values).view(tallies.dtype)[..., 0])


def averaged(tallies: Records) -> Records:
    """Return the mean of tallies (..., n) over their last axis."""
    return weighted_sum(tallies, np.full(tallies.shape[-1], 1 / tallies.shape[-1]))


def count_files(tally: Records, files: Records, file_bits: float, slot_s: float, duration_s: float) -> None:
    """Record files and packets that ended. A file's throughput is its size over its delay, or zero if it was lost."""
    delay_s, delivered = (files["ended"] - files["arrived"]) * slot_s, files["bits_left"] == 0
    ended, is_file = ~np.isnan(delay_s), files["bits"] == file_bits
    mbps = np.divide(file_bits / 1e6, delay_s, out=np.zeros(len(files)), where=delivered)[ended & is_file]
    packet_delay_s = delay_s[delivered & ~is_file]
    sums = len(mbps), mbps.sum(), len(packet_delay_s), packet_delay_s.sum()
    for name, total in zip(_SUMS, sums, strict=True):
        tally[name] = total / duration_s
    tally["offered_bits"] = files["bits"][ended].sum() / duration_s
    tally["lost_bits"] = files["bits"][ended & ~delivered].sum() / duration_s
    bins = np.searchsorted(_BIN_EDGES_MBPS, mbps, side="right") - 1
    tally["by_mbps"] = np.bincount(bins, minlength=len(_BIN_EDGES_MBPS)) / duration_s


def ratio(above: Floats, below: Floats) -> Floats:
    """Return the ratio, or NaN where there was nothing to measure."""
    return np.asarray(np.divide(above, below, out=np.full(np.shape(above), np.nan), where=below > 0))


def mean_mbps(tally: Records) -> Floats:
    return ratio(tally["file_mbps"], tally["files"])


def edge_mbps(tally: Records) -> Floats:
    """Return the 5th percentile of the files' throughput, interpolated within its bin of 3 %."""

    def percentile(counts: Floats) -> float:
        below = np.append(0, counts[:-1].cumsum())
        return float(np.interp(0.05 * counts.sum(), below, _BIN_EDGES_MBPS)) if counts.any() else np.nan

    return np.apply_along_axis(percentile, -1, tally["by_mbps"])


def latency_ms(tally: Records) -> Floats:
    return 1000 * ratio(tally["packet_delay_s"], tally["packets"])


def served_share(tally: Records) -> Floats:
    return np.asarray(1 - np.nan_to_num(ratio(tally["lost_bits"], tally["offered_bits"])))


def mean_power(tally: Records) -> Floats:
    return np.asarray(tally["power"].sum(axis=-1))
