"""Best server, RSRP, SINR and throughput at every place, for any beams and any sleeping sectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from beamsmith.core.arrays import Bools, Complexes, Floats, Ints, to_db
from beamsmith.core.errors import check_range
from beamsmith.core.progress import progress
from beamsmith.link.mcs import spectral_efficiency
from beamsmith.network.coverage.sweeps import at_full_power, full_sweep, is_covered, noise_dbm, ssb_snr_per_gain
from beamsmith.network.links.survey import Survey
from beamsmith.network.scenario.loading import Scenario

DEFAULT_LOAD = 0.3  # the top of TR 38.864's light load
LOWEST_SINR_DB = -40.0  # stands for no signal in percentiles and differences
# TS 38.306 §4.1.2: 14 symbols a slot, less 18 % for control and reference signals in FR2
_SYMBOLS_PER_SUBCARRIER_HZ, _OVERHEAD = 14 / 15, 0.18
_SPECIAL_SLOT_DOWNLINK = 10 / 14  # of its symbols


@dataclass(frozen=True, eq=False)
class NetworkState:
    """Sector s sends sweeps[s][k], radiated weights (elements,), as its k-th SSB, if it is `awake`."""

    sweeps: Sequence[Complexes]
    awake: Bools


@dataclass(frozen=True, eq=False)
class CoverageMap:
    """What a user at each place gets from its strongest SSB. With no signal, `server` is −1 and the levels are NaN.

    `throughput_mbps` is that of a user who has its sector to itself. `coverable` marks the places that a full sweep
    of every sector would cover, so it is the same in all states.
    """

    server: Ints
    beam: Ints
    rsrp_dbm: Floats
    sinr_db: Floats
    throughput_mbps: Floats
    covered: Bools
    coverable: Bools

    @property
    def floored_sinr_db(self) -> Floats:
        return np.fmax(self.sinr_db, LOWEST_SINR_DB)

    def sinr_percentile_db(self, percent: float) -> float | None:
        """Return a percentile over the coverable places, where one that this state leaves dark counts as the worst."""
        values = self.floored_sinr_db[self.coverable]
        return float(np.percentile(values, percent)) if len(values) else None

    def summary(self) -> dict[str, Any]:
        return {
            "covered_share": float(self.covered.mean()),
            "coverable_share": float(self.coverable.mean()),
            "sinr_p5_db": self.sinr_percentile_db(5),
            "sinr_median_db": self.sinr_percentile_db(50),
            "rsrp_median_dbm": float(np.median(self.rsrp_dbm[self.covered])) if self.covered.any() else None,
            "throughput_mean_mbps": float(self.throughput_mbps.mean()),
        }


class _Sums:
    """One state's running totals over the sectors. Powers are relative to the noise."""

    def __init__(self, places: int, slots: int) -> None:
        self.server, self.beam = np.full((2, places), -1, np.int32)
        self.best, self.data, self.own_spill, self.spill = np.zeros((4, places))
        self.in_slot = np.zeros((places, slots), np.float32)

    def add(self, sector: int, places: Ints, ssb: Floats, data: Floats, spill: Floats) -> None:
        """Take a sector's SSBs (places, beams), its best data beam, and the mean of those it sends to its own users."""
        self.in_slot[places, : ssb.shape[1]] += ssb
        self.spill[places] += spill
        beam = ssb.argmax(axis=1)
        best = np.take_along_axis(ssb, beam[:, None], axis=1)[:, 0]
        won = best > self.best[places]
        for totals, values in (self.best, best), (self.beam, beam), (self.data, data), (self.own_spill, spill):
            totals[places[won]] = values[won]
        self.server[places[won]] = sector

    def finish(self, scenario: Scenario, load: float, coverable: Bools) -> CoverageMap:
        """Throughput is the MCS table's bits at SINR = data / (1 + load × others' spill), times the data elements."""
        heard, covered = self.server >= 0, is_covered(scenario, self.best)
        others = (np.take_along_axis(self.in_slot, self.beam[:, None], axis=1)[:, 0] - self.best).clip(0)
        data_sinr = self.data / (1 + load * (self.spill - self.own_spill).clip(0))
        elements_per_s = scenario.radio.prbs * scenario.radio.prb_width_hz * _SYMBOLS_PER_SUBCARRIER_HZ
        pattern = scenario.day.tdd_pattern
        for_data = (1 - _OVERHEAD) * (pattern.count("D") + _SPECIAL_SLOT_DOWNLINK * pattern.count("S")) / len(pattern)
        mbps = spectral_efficiency(to_db(data_sinr), scenario.day.mcs_table) * elements_per_s * for_data / 1e6
        return CoverageMap(
            server=self.server,
            beam=self.beam,
            rsrp_dbm=np.where(heard, to_db(self.best) + noise_dbm(scenario), np.nan),
            sinr_db=np.where(heard, to_db(self.best / (1 + others)), np.nan),
            throughput_mbps=mbps * covered,
            covered=covered,
            coverable=coverable,
        )


def coverage_maps(survey: Survey, states: Sequence[NetworkState], load: float = DEFAULT_LOAD) -> list[CoverageMap]:
    """Map each state, in one pass over the sectors.

    All sectors send their k-th SSB at the same time, so SINR = p(s, k) / (noise + Σ_{s′ ≠ s} p(s′, k)) for the
    strongest SSB. Data goes out on the best beam of `full_sweep`. Each other sector interferes for the share `load` of
    the time, on the beams that its own users need.
    """
    check_range("the load", load, 0, 1)
    scenario, layout, count = survey.scenario, survey.layout, len(survey.places)
    sums = [_Sums(count, max(map(len, state.sweeps))) for state in states]
    coverable = np.zeros(count, bool)
    with progress("Mapping sectors", layout.sectors) as advance:
        for sector in np.argsort(layout.mast, kind="stable").tolist():
            narrow = full_sweep(scenario, sector).weights
            sweeps = {index: state.sweeps[sector] for index, state in enumerate(states) if state.awake[sector]}
            distinct = {id(weights): weights for weights in (narrow, *sweeps.values())}
            weights = at_full_power(scenario, np.concatenate(list(distinct.values())))
            places, snr = survey.reached_gains(sector, weights * ssb_snr_per_gain(scenario) ** 0.5)
            parts = np.split(snr, np.cumsum([len(beams) for beams in distinct.values()])[:-1], axis=1)
            snr_of = dict(zip(distinct, parts, strict=True))

            data = parts[0].max(axis=1)
            coverable[places] |= is_covered(scenario, data)
            spill = parts[0] @ _beam_use(survey, sector, places, parts[0], data)
            for index, sweep in sweeps.items():
                sums[index].add(sector, places, snr_of[id(sweep)], data, spill)
            advance(1)
    return [totals.finish(scenario, load, coverable) for totals in sums]


def _beam_use(survey: Survey, sector: int, places: Ints, snr: Floats, best: Floats) -> Floats:
    """Return the share of a sector's traffic on each beam, from the places nearest to it that it covers."""
    own = (survey.places.site_row[places] == survey.layout.site_row[sector]) & is_covered(survey.scenario, best)
    use = np.bincount(snr[own].argmax(axis=1), survey.places.weight[places[own]], snr.shape[1]) + 1e-9
    return np.asarray(use / use.sum(), np.float32)
