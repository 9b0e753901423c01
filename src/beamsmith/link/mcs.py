"""NR's modulation and coding schemes (MCS), and the SINR that each needs."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from beamsmith.core.arrays import Floats, Ints, to_db
from beamsmith.core.errors import InputError

# TS 38.214 tables 5.1.3.1-1 to -3. For each number of bits a symbol, the code rates times 1024, in order of index.
_CODE_RATES: dict[int, dict[int, tuple[float, ...]]] = {
    1: {
        2: (120, 157, 193, 251, 308, 379, 449, 526, 602, 679),
        4: (340, 378, 434, 490, 553, 616, 658),
        6: (438, 466, 517, 567, 616, 666, 719, 772, 822, 873, 910, 948),
    },
    2: {
        2: (120, 193, 308, 449, 602),
        4: (378, 434, 490, 553, 616, 658),
        6: (466, 517, 567, 616, 666, 719, 772, 822, 873),
        8: (682.5, 711, 754, 797, 841, 885, 916.5, 948),
    },
    3: {
        2: (30, 40, 50, 64, 78, 99, 120, 157, 193, 251, 308, 379, 449, 526, 602),
        4: (340, 378, 434, 490, 553, 616),
        6: (438, 466, 517, 567, 616, 666, 719, 772),
    },
}
# A straight line through the distance of NR's LDPC codes from Shannon's bound, in Sionna 2.2's simulated error rates
_GAP_DB, _GAP_DB_PER_BIT = 1.3, 0.18
WATERFALL_DB = 0.15  # the odds of losing a block fall by e for each such step of SINR
TARGET_BLER = 0.1


@cache
def efficiencies(table: int) -> Floats:
    """Return the information bits in a resource element, for each MCS index of table 1, 2 or 3.

    >>> efficiencies(2)[[0, 27]].round(4).tolist()
    [0.2344, 7.4062]
    """
    if table not in _CODE_RATES:
        raise InputError(f"the MCS table must be 1 (64QAM), 2 (256QAM) or 3 (low rates), not {table}")
    return np.array([bits * rate / 1024 for bits, rates in _CODE_RATES[table].items() for rate in rates])


def needed_sinr_db(table: int, bler: float = TARGET_BLER) -> Floats:
    """Return the SINR at which each MCS loses this share of its blocks.

    SINR = 10 log10(2^η − 1) + gap(η) + w ln((1 − BLER) / BLER), for efficiency η and the waterfall's width w.
    """
    bits = efficiencies(table)
    return np.asarray(to_db(2**bits - 1) + _GAP_DB + _GAP_DB_PER_BIT * bits + WATERFALL_DB * np.log(1 / bler - 1))


def highest_mcs(sinr_db: ArrayLike, table: int) -> Ints:
    """Return the highest MCS index that meets the target error rate, or −1 where none does."""
    from_here_up = np.minimum.accumulate(needed_sinr_db(table)[::-1])[::-1]  # table 1's MCS 17 is below its 16
    return np.asarray(np.searchsorted(from_here_up, np.asarray(sinr_db, float), side="right") - 1)


def spectral_efficiency(sinr_db: ArrayLike, table: int = 2) -> Floats:
    """Return the bits in a resource element at `highest_mcs`, or zero.

    >>> spectral_efficiency([-10, 10, 30]).round(2).tolist()
    [0.0, 2.73, 7.41]
    """
    return np.asarray(np.append(efficiencies(table), 0.0)[highest_mcs(sinr_db, table)])
