"""Algorithm 1 of the codebook paper."""

import numpy as np

from beamsmith.core.arrays import Bools, Floats


def reward_and_threshold(power: Floats, ack: Bools, previous: Floats, threshold: Floats) -> tuple[Floats, Floats]:
    """Return the rewards and the new thresholds. Powers are linear, because no RSRP in dBm exceeds a first Th of 0.

    | RSRP                                  | ACK | NACK |
    | above the threshold                   |  2  |  −1  |
    | not above it, but above the last RSRP |  1  |  −2  |
    | above neither                         |  0  |  −2  |

    Only a reward of 2 raises the threshold, to this RSRP.
    """
    record = power > threshold
    rewards = np.select([record & ack, (power > previous) & ack, ack, record], [2.0, 1.0, 0.0, -1.0], -2.0)
    return rewards, np.where(record & ack, power, threshold)
