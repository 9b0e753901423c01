"""`beamsmith compare`: a verdict from measured logs of two codebooks on one route."""

import numpy as np

from beamsmith.codebook.evaluate.verdict import MIN_BLOCKS
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike
from beamsmith.core.guard import guarding_inputs
from beamsmith.radio.logs import LogOptions, read_reports
from beamsmith.radio.logs.comparison import Comparison, compare_places
from beamsmith.radio.logs.places import common_places, lowest_level_dbm
from beamsmith.radio.reports import Reports

_ABSENT = ("skip", "no-signal")


@guarding_inputs()
def compare(
    installed: Reports | PathLike,
    new: Reports | PathLike,
    *,
    log: LogOptions | None = None,
    match: str | None = None,
    place_size_m: float | None = None,
    absent: str | None = None,
    blocks: int | None = None,
    seed: int = 0,
) -> Comparison:
    """Compare the best beam's level, place by place, with an interval that allows for correlated fading.

    `match` is position, user or order. `absent` says what a place in only one log means: `skip` or `no-signal`.
    `blocks` resamples that many stretches of route, in place of taking their length from the data.
    """
    check_range("`blocks=`", MIN_BLOCKS if blocks is None else blocks, MIN_BLOCKS, 1000)
    if absent not in (None, *_ABSENT):
        raise InputError(f"`absent=` must be {' or '.join(_ABSENT)}, not {absent!r}")
    logs = [given if isinstance(given, Reports) else read_reports(given, None, log) for given in (installed, new)]
    names = " and ".join("reports" if isinstance(given, Reports) else str(given) for given in (installed, new))
    try:
        places = common_places(logs[0], logs[1], match, place_size_m)
        return compare_places(places, lowest_level_dbm(*logs), absent, blocks, np.random.default_rng(seed))
    except InputError as error:
        raise InputError(f"{names}: {error}") from error
