"""Learn wide beams for given narrow ones, from a log or on a simulated site, and judge the search in two levels."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.covariance import Covariances
from beamsmith.channel.split import hold_out_blocks, neighbour_blocks, split
from beamsmith.codebook.codebook import Codebook, Purpose
from beamsmith.codebook.coverage import CoverageFloor
from beamsmith.codebook.evaluate.held_out import HeldOutUsers
from beamsmith.codebook.two_level import fit_two_level
from beamsmith.core.arrays import Ints
from beamsmith.core.errors import InputError
from beamsmith.learn.adaptation.relearning import probes_for
from beamsmith.learn.prediction.two_level import TwoLevelResult, judge_two_level
from beamsmith.learn.probing.estimation import Estimate, estimate_users
from beamsmith.radio.receiver import Receiver
from beamsmith.radio.reports import Reports
from beamsmith.radio.simulated import SimulatedRadio

_SIMULATED_PROBES = 64


@dataclass(frozen=True, eq=False)
class SplitUsers:
    """An `estimate` of the users to learn from, and the `unseen` ones to judge on, in their `blocks` of neighbours."""

    estimate: Estimate
    unseen: Covariances
    blocks: Ints
    unseen_are_estimated: bool

    @classmethod
    def on_site(cls, site: ChannelSet, narrow: Codebook, snr_db: float, rng: np.random.Generator) -> Self:
        """Probe the training users through a simulated radio."""
        training, unseen = split(site)[0], HeldOutUsers.of(site)
        probes = probes_for(narrow, _SIMULATED_PROBES, None, rng)
        training = training.subset(rng.permutation(training.users)[: _most_users(narrow)])
        reports = SimulatedRadio(training, rng, Receiver(snr_db)).measure(probes.weights)
        return cls(estimate_users(reports, probes, rng), unseen.users, unseen.blocks, False)

    @classmethod
    def of_log(cls, reports: Reports, probes: Codebook, narrow: Codebook, rng: np.random.Generator) -> Self:
        """Hold back some of the log's blocks. What the narrow beams know of the array carries over."""
        reports = reports.subset(np.sort(rng.permutation(reports.users)[: _most_users(narrow)]))
        estimate = estimate_users(reports, probes, rng, None if narrow.hardware.is_drawn else narrow)
        blocks, heard = neighbour_blocks(reports.users, reports.positions_m), estimate.users.bound > 0
        held_back = hold_out_blocks(blocks) & heard
        if not held_back.any():
            raise InputError(f"the log's {heard.sum()} users with a signal are too few to hold any back")
        seen, unseen = estimate.users.subset(~held_back), estimate.users.subset(held_back)
        return cls(replace(estimate, users=seen), unseen, blocks[held_back], True)


def _most_users(narrow: Codebook) -> int:
    """Return how many users to estimate. Each costs more on a large array, and a few wide beams need few."""
    return int(np.clip((1 << 18) // narrow.array.elements, 600, 5000))


def learn_wide_beams(
    users: SplitUsers,
    narrow: Codebook,
    sizes: tuple[int, int],
    bits: int,
    floor: CoverageFloor | None,
    snr_db: float,
    rng: np.random.Generator,
) -> TwoLevelResult:
    """Fit so many wide beams, with so many children each, as `sizes` says."""
    if not users.estimate.trusted:
        raise InputError("the reports on the probes fit no model of the array; check it and the beam numbers")
    hardware = users.estimate.hardware
    measured = (floor or CoverageFloor()).on(hardware)
    fitted = fit_two_level(users.estimate.users, narrow, bits, rng, *sizes, floor and measured)
    record = measured.record(narrow.array, fitted.wide.weights)
    wide = replace(
        fitted.wide.for_hardware_of(narrow),
        hardware=hardware,
        purpose=Purpose("mean-loss", floor.gain_db if floor else None, measured.sector, two_level=True),
        simulated_faults=narrow.simulated_faults,
    ).noting(method="two-level", narrow_beams=len(narrow), children=fitted.children.tolist())
    fitted = replace(fitted, wide=wide.noting(coverage_floor=floor and record))
    share = None if hardware.source == "unknown" else record["share"]
    return judge_two_level(fitted, users.unseen, users.blocks, snr_db, share, users.unseen_are_estimated, rng)
