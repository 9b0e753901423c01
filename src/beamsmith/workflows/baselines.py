"""The codebooks that a learned one is measured against, fitted to the training users only."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.covariance import Covariances, covariances_of
from beamsmith.channel.split import held_out_users
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.evaluate.evaluation import DEFAULT_PROBES, LABELS, Evaluation
from beamsmith.codebook.evaluate.held_out import HeldOutUsers
from beamsmith.codebook.optimise.fitting import MAX_FITTED_BEAMS, keep_floor
from beamsmith.codebook.steering import best_steering_subset, dft_codebook, steering_codebook, steering_grid
from beamsmith.core.progress import progress
from beamsmith.learn.probing.direction_matching import fit_by_direction_matching
from beamsmith.learn.probing.observations import has_signal
from beamsmith.learn.probing.probes import design_probes
from beamsmith.learn.probing.shaping import Goal, shape
from beamsmith.radio.receiver import Receiver
from beamsmith.radio.reports import Reports
from beamsmith.radio.simulated import SimulatedRadio

_UNQUANTISED_BITS = 6  # baselines for a codebook with continuous phases; rounding then costs 0.003 dB
_MAX_TRAINING_USERS = 4000
_BEAM_COUNTS = (2, 4, 8, 16, 32)


@dataclass(frozen=True, eq=False)
class _Fitter:
    result: Evaluation
    training: ChannelSet
    seed: int

    @property
    def bits(self) -> int:
        return self.result.codebook.bits or _UNQUANTISED_BITS

    @cached_property
    def users(self) -> Covariances:
        users = covariances_of(self.training)
        return users.subset(users.bound > 0)

    def with_beams(self, beams: int) -> dict[str, Codebook]:
        """Return those baselines with this many beams that the training users can support."""
        array, rng = self.training.array, np.random.default_rng([self.seed, beams])
        codebooks = {"steering": steering_codebook(array, beams, self.result.codebook.bits, self.result.floor.sector)}
        if beams <= min(self.users.users, MAX_FITTED_BEAMS):
            if beams <= len(steering_grid(array, None)):
                codebooks["steering_best"] = best_steering_subset(self.users, array, beams, self.bits)
            codebooks["full_channel"] = shape(
                self.users, array, Goal(beams, self.bits, floor=None), rng, self.result.floor.hardware
            )
        return codebooks

    def _probe(self, rng: np.random.Generator) -> tuple[Reports, Codebook] | None:
        """Measure the training users with as many probes as the codebook took, through the same receiver."""
        origin = self.result.origin
        receiver = Receiver(**origin.receiver.settings())
        count = origin.measurements.probes or DEFAULT_PROBES
        probes = design_probes(self.training.array, self.bits, count, rng, receiver.reported)
        reports = SimulatedRadio(self.training, rng, receiver).measure(probes.weights)
        return (reports, probes) if has_signal(reports).sum() >= len(self.result.codebook) else None

    def further(self, exact: Codebook) -> dict[str, Codebook]:
        """Return the baselines that are made only for the judged codebook's own number of beams."""
        rng, codebooks = np.random.default_rng(self.seed), {}
        if (reports_on_probes := self._probe(rng)) is not None:
            codebooks["direction_matching"] = fit_by_direction_matching(*reports_on_probes, len(exact), self.bits, rng)
        if self.result.origin.coverage_floor is not None:
            codebooks["full_channel_with_floor"] = keep_floor(exact, self.users, self.result.floor, rng)
        return codebooks


def with_baselines(
    result: Evaluation, site: ChannelSet, unseen: HeldOutUsers, other_sizes: bool, seed: int
) -> Evaluation:
    """Add the baselines with as many beams as the codebook, and with `other_sizes` their loss against that number."""
    beams = len(result.codebook)
    codebooks = {"steering_all": dft_codebook(site.array, result.codebook.bits)}
    curves: dict[str, dict[int, float]] = {}
    training = np.random.default_rng(seed).permutation(np.flatnonzero(~held_out_users(site)))[:_MAX_TRAINING_USERS]
    if len(training):
        fitter = _Fitter(result, site.subset(np.sort(training)), seed)
        counts = sorted({beams, *(_BEAM_COUNTS if other_sizes else ())})
        with progress("Fitting baselines", len(counts)) as advance:
            for count in counts:
                fitted = fitter.with_beams(count)
                codebooks |= fitted if count == beams else {}
                for key, codebook in fitted.items() if other_sizes else ():
                    curves.setdefault(key, {})[count] = float(unseen.loss_db(codebook).mean())
                advance(1)
        if "full_channel" in codebooks:
            codebooks |= fitter.further(codebooks["full_channel"])
    rivals = {key: unseen.rival(codebook, result.quality, seed) for key, codebook in codebooks.items()}
    rivals |= result.rivals
    notes = result.notes
    if "full_channel" not in rivals:
        notes += (f"No baseline with {beams} beams could be fitted to {len(training):,} training users.",)
    return replace(
        result,
        rivals={key: rivals[key] for key in LABELS if key in rivals},
        loss_by_beams={key: curve for key, curve in curves.items() if key in rivals},
        notes=notes,
    )
