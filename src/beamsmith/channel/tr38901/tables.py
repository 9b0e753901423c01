"""Fast-fading parameters of TR 38.901 V16.1.0 §7.5. Angles are in degrees and frequencies in GHz, as printed there."""

from dataclasses import dataclass
from math import log10

import numpy as np

from beamsmith.core.arrays import Floats

LOS, NLOS, INDOOR = range(3)
# The order in which step 4 correlates the large-scale parameters.
PARAMETERS = ("SF", "K", "DS", "ASD", "ASA", "ZSD", "ZSA")
MAX_CLUSTERS = 20
RAYS_PER_CLUSTER = 20

# Table 7.5-3: each ray's offset from its cluster, for a spread of 1.
RAY_OFFSETS = np.outer(
    [0.0447, 0.1413, 0.2492, 0.3715, 0.5129, 0.6797, 0.8844, 1.1481, 1.5195, 2.1551], [1, -1]
).ravel()
# Table 7.5-5: the two strongest clusters split in three. The rays of each part, from 0, and its delay over c_DS.
SUBCLUSTER_RAYS = ((0, 1, 2, 3, 4, 5, 6, 7, 18, 19), (8, 9, 10, 11, 16, 17), (12, 13, 14, 15))
SUBCLUSTER_DELAYS = (0.0, 1.28, 2.56)
# Tables 7.5-2 and 7.5-4: C_φ and C_θ, by the number of clusters.
AZIMUTH_SCALING = {12: 1.146, 19: 1.273, 20: 1.289}
ZENITH_SCALING = {12: 1.104, 19: 1.184, 20: 1.178}


@dataclass(frozen=True)
class Column:
    """One column of Table 7.5-6 Part 1.

    `normals` holds (mean, standard deviation): of dB for SF and K, else of log10(seconds) or log10(degrees).
    ZSD depends on the geometry, so it is left to Tables 7.5-7 and 7.5-8. Pairs that `correlations` omits have none.
    """

    normals: dict[str, tuple[float, float]]
    correlations: dict[str, float]
    correlation_distances_m: dict[str, float]
    clusters: int
    delay_scaling: float
    cluster_shadowing_db: float
    xpr_db: tuple[float, float]
    cluster_delay_spread_ns: float
    cluster_asd_deg: float
    cluster_asa_deg: float
    cluster_zsa_deg: float

    @property
    def correlation_matrix(self) -> Floats:
        """(7, 7), in the order of `PARAMETERS`."""
        matrix = np.eye(len(PARAMETERS))
        for pair, value in self.correlations.items():
            first, second = map(PARAMETERS.index, pair.split("-"))
            matrix[first, second] = matrix[second, first] = value
        return matrix


# fmt: off
_INDOOR = Column(
    normals={"SF": (0, 7), "DS": (-6.62, 0.32), "ASD": (1.25, 0.42), "ASA": (1.76, 0.16), "ZSA": (1.01, 0.43)},
    correlations={"ASD-DS": 0.4, "ASA-DS": 0.4, "ASD-SF": 0.2, "DS-SF": -0.5, "ZSD-DS": -0.6, "ZSA-DS": -0.2,
                  "ZSD-ASD": -0.2, "ZSA-ASA": 0.5, "ZSD-ZSA": 0.5},
    correlation_distances_m={"SF": 7, "DS": 10, "ASD": 11, "ASA": 17, "ZSD": 25, "ZSA": 25},
    clusters=12, delay_scaling=2.2, cluster_shadowing_db=4, xpr_db=(9, 5),
    cluster_delay_spread_ns=11, cluster_asd_deg=5, cluster_asa_deg=8, cluster_zsa_deg=3,
)


def uma_columns(frequency_ghz: float) -> tuple[Column, Column, Column]:
    """Return UMa's columns LOS, NLOS and O2I. Below 6 GHz they keep their values at 6 GHz (note 6)."""
    lg = log10(max(frequency_ghz, 6))
    cluster_delay_spread_ns = max(0.25, 6.5622 - 3.4084 * lg)
    los = Column(
        normals={"SF": (0, 4), "K": (9, 3.5), "DS": (-6.955 - 0.0963 * lg, 0.66), "ASD": (1.06 + 0.1114 * lg, 0.28),
                 "ASA": (1.81, 0.20), "ZSA": (0.95, 0.16)},
        correlations={"ASD-DS": 0.4, "ASA-DS": 0.8, "ASA-SF": -0.5, "ASD-SF": -0.5, "DS-SF": -0.4, "ASA-K": -0.2,
                      "DS-K": -0.4, "ZSA-SF": -0.8, "ZSD-DS": -0.2, "ZSD-ASD": 0.5, "ZSD-ASA": -0.3, "ZSA-ASA": 0.4},
        correlation_distances_m={"SF": 37, "K": 12, "DS": 30, "ASD": 18, "ASA": 15, "ZSD": 15, "ZSA": 15},
        clusters=12, delay_scaling=2.5, cluster_shadowing_db=3, xpr_db=(8, 4),
        cluster_delay_spread_ns=cluster_delay_spread_ns, cluster_asd_deg=5, cluster_asa_deg=11, cluster_zsa_deg=7,
    )
    nlos = Column(
        normals={"SF": (0, 6), "DS": (-6.28 - 0.204 * lg, 0.39), "ASD": (1.5 - 0.1144 * lg, 0.28),
                 "ASA": (2.08 - 0.27 * lg, 0.11), "ZSA": (1.512 - 0.3236 * lg, 0.16)},
        correlations={"ASD-DS": 0.4, "ASA-DS": 0.6, "ASD-SF": -0.6, "DS-SF": -0.4, "ASD-ASA": 0.4, "ZSA-SF": -0.4,
                      "ZSD-DS": -0.5, "ZSD-ASD": 0.5, "ZSA-ASD": -0.1},
        correlation_distances_m={"SF": 50, "DS": 40, "ASD": 50, "ASA": 50, "ZSD": 50, "ZSA": 50},
        clusters=20, delay_scaling=2.3, cluster_shadowing_db=3, xpr_db=(7, 3),
        cluster_delay_spread_ns=cluster_delay_spread_ns, cluster_asd_deg=2, cluster_asa_deg=15, cluster_zsa_deg=7,
    )
    return los, nlos, _INDOOR


def umi_columns(frequency_ghz: float) -> tuple[Column, Column, Column]:
    """Return UMi street canyon's columns LOS, NLOS and O2I. Below 2 GHz they keep their values at 2 GHz (note 7)."""
    lg = log10(1 + max(frequency_ghz, 2))
    los = Column(
        normals={"SF": (0, 4), "K": (9, 5), "DS": (-7.14 - 0.24 * lg, 0.38), "ASD": (1.21 - 0.05 * lg, 0.41),
                 "ASA": (1.73 - 0.08 * lg, 0.28 + 0.014 * lg), "ZSA": (0.73 - 0.1 * lg, 0.34 - 0.04 * lg)},
        correlations={"ASD-DS": 0.5, "ASA-DS": 0.8, "ASA-SF": -0.4, "ASD-SF": -0.5, "DS-SF": -0.4, "ASD-ASA": 0.4,
                      "ASD-K": -0.2, "ASA-K": -0.3, "DS-K": -0.7, "SF-K": 0.5, "ZSA-DS": 0.2, "ZSD-ASD": 0.5,
                      "ZSA-ASD": 0.3},
        correlation_distances_m={"SF": 10, "K": 15, "DS": 7, "ASD": 8, "ASA": 8, "ZSD": 12, "ZSA": 12},
        clusters=12, delay_scaling=3, cluster_shadowing_db=3, xpr_db=(9, 3),
        cluster_delay_spread_ns=5, cluster_asd_deg=3, cluster_asa_deg=17, cluster_zsa_deg=7,
    )
    nlos = Column(
        normals={"SF": (0, 7.82), "DS": (-6.83 - 0.24 * lg, 0.28 + 0.16 * lg),
                 "ASD": (1.53 - 0.23 * lg, 0.33 + 0.11 * lg), "ASA": (1.81 - 0.08 * lg, 0.3 + 0.05 * lg),
                 "ZSA": (0.92 - 0.04 * lg, 0.41 - 0.07 * lg)},
        correlations={"ASA-DS": 0.4, "ASA-SF": -0.4, "DS-SF": -0.7, "ZSD-DS": -0.5, "ZSD-ASD": 0.5, "ZSA-ASD": 0.5,
                      "ZSA-ASA": 0.2},
        correlation_distances_m={"SF": 13, "DS": 10, "ASD": 10, "ASA": 9, "ZSD": 10, "ZSA": 10},
        clusters=19, delay_scaling=2.1, cluster_shadowing_db=3, xpr_db=(8, 3),
        cluster_delay_spread_ns=11, cluster_asd_deg=10, cluster_asa_deg=22, cluster_zsa_deg=7,
    )
    return los, nlos, _INDOOR
# fmt: on
