"""Choose the model of the array that best predicts probes which it has not seen."""

from dataclasses import dataclass, replace

import numpy as np

from beamsmith.antenna.hardware import Hardware
from beamsmith.antenna.response_grid import ResponseGrid
from beamsmith.codebook.codebook import Codebook
from beamsmith.core.arrays import Bools, Complexes, Floats, squared_magnitude, to_db
from beamsmith.learn.calibration.refinement import Part, refined
from beamsmith.learn.calibration.search import search_hardware, second_offsets
from beamsmith.learn.probing.evidence import Evidence
from beamsmith.learn.recovery.clusters import standardised, typical_amplitudes
from beamsmith.learn.recovery.observations import Observations
from beamsmith.learn.recovery.pursuit import MAIN
from beamsmith.learn.recovery.retrieval import LearnedPriors
from beamsmith.learn.recovery.site_model import FoundPaths, SiteModel, predicted_amplitudes

# Set on the cases of benchmarks/rough_hardware.py and benchmarks/measured_arrays.py.
_TRIAL_VALUES, _FEWEST_TRIAL_USERS, _MOST_TRIAL_USERS = 8000, 320, 1000
_HIDDEN_SHARE, _MOST_HIDDEN = 1 / 8, 16
_FAR_BETTER, _CLEARLY_BETTER, _BETTER, _AS_GOOD = 0.55, 0.92, 0.98, 1.05  # one model's miss over another's
_STILL_GAINING, _MOST_ROUNDS = 0.975, 6  # one step's misfit over the last's
_WORTH_REFINING = 0.6  # an ordered share; below it the search has failed
_CLOSE_START, _SAME_ARRAY = 0.9, 0.972  # agreements; the second is 0.12 dB, of which the grid explains 0.03
_SAME_ON_FEW = 0.94  # from four reports each, the estimate of a perfect array errs by up to this
_BEYOND_CHANCE = 0.87  # fitting a perfect array to four reports each cut the misfit to 0.9 at most
_NEGLIGIBLE_ERROR, _POOR_GEOMETRY = 0.004, 0.04  # shared errors
_HANDFUL = 20
_MOST_DETAILED_PORTS = 256  # beyond, a log hardly fixes several values for each port, and beams are only rounded
# With no geometry: the reports that a port needs, the ports up to which it is quick, and the probes that test it
_VALUES_PER_PORT, _QUICK_PORTS, _SPARED = 1.5, 64, 3


@dataclass(frozen=True, eq=False)
class Reading:
    """One model of a log, fitted without the hidden probes.

    `miss` is the sum of its errors in their amplitudes, and `misfit` the same for the probes that it saw. Errors are
    absolute, because among orthogonal beams a few large ones are unavoidable. Where users report only a few beams,
    `miss` is one over the correlation instead.
    `components` (users, components, ports) and `diffuse_power` (users,) are its estimate of the trial's users.
    """

    model: SiteModel
    found: FoundPaths
    components: Complexes
    diffuse_power: Floats
    miss: float
    misfit: float
    evidence: Evidence | None

    @property
    def ordered_share(self) -> float:
        return self.evidence.ordered_share if self.evidence else 0.0

    def mean_level_db(self, weights: Complexes) -> float:
        """Return the mean over the trial's users of the best beam's level."""
        driven = self.hardware.driven(weights).astype(np.complex64)
        return float(
            to_db(predicted_amplitudes(self.components, self.diffuse_power, driven).max(axis=1) ** 2 + 1e-9).mean()
        )

    @property
    def hardware(self) -> Hardware:
        return self.model.hardware


class Trial:
    """Compares models on a sample of the stronger users, with whole probes hidden from users and hardware alike.

    Hiding single reports would not do: the hardware would learn them from each user's neighbours.
    """

    def __init__(self, sample: Observations, probes: Codebook, hidden: Bools, rng: np.random.Generator) -> None:
        self.sample, self.probes, self.hidden, self.rng, self._luck = sample, probes, hidden, rng, rng.integers(1 << 62)
        self.grid = ResponseGrid.of(probes.array, 4)
        self.weights = probes.weights.astype(np.complex64)
        wanted = int(np.clip(_TRIAL_VALUES / max(sample.values_per_user, 1), _FEWEST_TRIAL_USERS, _MOST_TRIAL_USERS))
        first = sample.subset(slice(3 * wanted // 2))
        self.users = first.subset(np.argsort(-first.scale)[: max(2 * first.users // 3, min(first.users, 64))])
        peaks = squared_magnitude(self.grid.fields(probes.hardware.radiated(self.weights))).max(axis=1)
        self.steering = (
            np.quantile(peaks / squared_magnitude(self.weights).sum(axis=1), 0.25) > 0.6 * probes.array.elements
        )
        # Among steering beams, nothing could predict a user's strongest one.
        testable = ~hidden[self.users.low.argmax(axis=1)] if self.steering else self.users.low[:, ~hidden].any(axis=1)
        tested = self.users.subset(np.flatnonzero(testable))
        self.shown, self.unseen = tested.of_probes(~hidden), tested.of_probes(hidden)
        self.sees_weak_paths = self.users.shows_weak_beams
        self.known = self.read(probes.hardware)

    def read(self, hardware: Hardware) -> Reading:
        """Estimate the sample's users on this hardware, and predict their hidden probes."""
        model = SiteModel.of_main_paths(self.shown, self.weights[~self.hidden], hardware, self.grid)
        found = self._paths(model, self.shown)
        return self._scored(model, found, model.components_of(found), found.diffuse_power)

    def _paths(self, model: SiteModel, users: Observations) -> FoundPaths:
        rng = np.random.default_rng(self._luck)  # the same for every model, so that chance favours none
        return model.find_paths(users, rng) if self.sees_weak_paths else model.main_paths(users, rng)

    def _scored(self, model: SiteModel, found: FoundPaths, components: Complexes, diffuse: Floats) -> Reading:
        expected = predicted_amplitudes(components, diffuse, model.hardware.driven(self.weights).astype(np.complex64))
        fitted, predicted = expected[:, ~self.hidden], expected[:, self.hidden]
        miss = float(np.abs(self.unseen.nearest(predicted) - predicted).sum())
        if not self.sees_weak_paths and self.unseen.exact.any():  # with mostly bounds, a flat guess would miss least
            present = ~self.unseen.missing
            measured, guessed = (
                standardised(each[present], 0) for each in (typical_amplitudes(self.unseen), predicted)
            )
            miss = 1 / max(float(measured @ guessed), 0.01)
        misfit = float(np.abs(self.shown.nearest(fitted) - fitted).sum())
        evidence = Evidence.of(self.unseen, predicted, (expected**2).mean(axis=1) + 1e-9, found.directions[:, MAIN])
        return Reading(model, found, components, diffuse, miss, misfit, evidence)

    def best_readings(self, hints: list[Hardware]) -> list[Reading]:
        """Return the chosen reading, then the others that predict about as well.

        The hardware that is known stands unless another predicts better, and differs enough to change the beams.
        """
        known, array = self.known, self.probes.array
        if known.evidence is None or array.elements < 3 or self._leaves_nothing(known.evidence):
            return [known]
        sample, shown = self.sample.of_probes(~self.hidden), self.weights[~self.hidden]
        found = search_hardware(sample, shown, array, [known.hardware, *hints], self.rng)
        start = known if self._agreement(known, found) > _CLOSE_START else self.read(found)
        if known.ordered_share > _WORTH_REFINING and known.miss < start.miss and known.misfit < start.misfit:
            start = known  # with far more ports than probes, the search only fits noise
        estimated, parts = self._refined(start, {"factors"}), set[Part]({"factors"})
        for part in self._further_parts() if estimated.ordered_share > _WORTH_REFINING else []:
            richer = self._refined(
                self._with_second(estimated) if part == "second_factors" else estimated, parts | {part}
            )
            if richer.miss < (_CLEARLY_BETTER if part == "second_factors" else _BETTER) * estimated.miss:
                estimated, parts = richer, parts | {part}
        hinted = [self.read(hint) for hint in hints if self._agreement(estimated, hint) < _SAME_ARRAY]
        # A hint owes nothing to these reports, so it wins a near tie if they are few.
        handicap = 1 if self.sees_weak_paths else _CLEARLY_BETTER
        better = [each for each in (estimated, *hinted) if self._beats_known(each, fitted=each is estimated)]
        chosen = min(better, key=lambda each: each.miss * (1 if each is estimated else handicap), default=known)
        others = [
            each for each in (known, estimated, *hinted) if each is not chosen and each.miss < _AS_GOOD * chosen.miss
        ]
        return [chosen, *others]

    def _beats_known(self, reading: Reading, fitted: bool) -> bool:
        known, few = self.known, not self.sees_weak_paths
        if self._agreement(reading, known.hardware) > (_SAME_ON_FEW if few else _SAME_ARRAY):
            return False
        # Through steering beams or from a handful of users, an offset is like a reflection that most users share.
        if fitted and (self.steering or self.users.users < _HANDFUL):
            return reading.miss < _FAR_BETTER * known.miss
        # Few of the hidden probes are reported, so there a far better fit to the others counts too.
        return reading.miss < _BETTER * known.miss or (few and reading.misfit < _BEYOND_CHANCE * known.misfit)

    def _leaves_nothing(self, evidence: Evidence) -> bool:
        return (
            self.sees_weak_paths
            and not self.steering
            and evidence.shared_error < _NEGLIGIBLE_ERROR
            and evidence.ordered_share > 0.9
        )

    def _agreement(self, reading: Reading, other: Hardware) -> float:
        """Return the share of the power of the reading's main paths that single paths on `other` hardware match."""
        directions, counts = np.unique(reading.found.directions[:, MAIN], return_counts=True)
        share = self.grid.likeliest(reading.model.responses[directions], other)[1]
        errors = reading.hardware.state_errors
        if errors is not None and other.state_errors is None:
            share *= squared_magnitude(errors.mean(axis=1)).sum() / squared_magnitude(errors).mean(axis=1).sum()
        return float(np.average(share, weights=counts))

    def _further_parts(self) -> list[Part]:
        array, bits = self.probes.array, self.probes.bits
        per_port = self.sees_weak_paths and array.elements <= _MOST_DETAILED_PORTS
        wanted: dict[Part, bool] = {
            "second_factors": array.polarisations == 2,
            "coupling": per_port,
            "state_errors": per_port and bits is not None and len(self.probes) >= 4 * 2**bits,
        }
        return [part for part, possible in wanted.items() if possible]

    def _with_second(self, reading: Reading) -> Reading:
        model, found = reading.model, reading.found
        expected = predicted_amplitudes(model.components_of(found), found.diffuse_power, model.probes)
        main: Complexes = model.responses[found.directions[:, MAIN]]
        second = second_offsets(self.shown.nearest(expected) - expected, main, model.probes, self.rng)
        return self.read(replace(reading.hardware, second_factors=second))

    def _refined(self, reading: Reading, parts: set[Part]) -> Reading:
        """Take steps while they still lower the misfit markedly."""
        for _ in range(_MOST_ROUNDS):
            before = reading
            reading = self.read(self._step(self.shown, reading.model, reading.found, parts))
            if reading.misfit > (_STILL_GAINING if self.sees_weak_paths else 1) * before.misfit:
                break
        return reading

    def _step(self, users: Observations, model: SiteModel, found: FoundPaths, parts: set[Part]) -> Hardware:
        hardware = refined(users, model, found, self.probes.array, self.probes.bits, parts)
        # A user's strongest few levels lie close together, which free gains would mimic by widening every beam.
        return hardware if self.sees_weak_paths else replace(hardware, factors=np.sign(hardware.factors))

    def without_geometry(self, reading: Reading) -> Reading | None:
        """Return a reading that assumes no geometry, if the array's leaves errors and this predicts clearly better."""
        ports, evidence = self.probes.array.elements, reading.evidence
        wanted = ports * (_VALUES_PER_PORT if ports <= _QUICK_PORTS else 2 * _VALUES_PER_PORT)
        if evidence is None or evidence.shared_error < _POOR_GEOMETRY or self.users.values_per_user < wanted:
            return None
        # It needs every probe that can be spared, so a few are hidden at a time, and others only after a near tie.
        probes, freed_miss, geometric_miss = replace(self.probes, hardware=reading.hardware), 0.0, 0.0
        for turn in range(-(-self.hidden.sum() // _SPARED)):
            trial = Trial(self.sample, probes, self.hidden & ((self.hidden.cumsum() - 1) // _SPARED == turn), self.rng)
            known = trial.known
            priors = LearnedPriors.learn(trial.shown, known.model.probes, known.components[:, 0], self.rng)
            components = priors.retrieve(trial.shown, priors.channels, self.rng)
            freed = trial._scored(known.model, known.found, components, 0 * known.diffuse_power)
            freed_miss, geometric_miss = freed_miss + freed.miss, geometric_miss + known.miss
            if freed_miss < _CLEARLY_BETTER * geometric_miss:
                return freed
            if freed_miss > _AS_GOOD * geometric_miss:
                break
        return None

    def on_all_probes(self, hardware: Hardware) -> Hardware:
        """Let the hidden probes improve the hardware too, now that they have tested it."""
        parts = {part for part in self._further_parts() if getattr(hardware, part) is not None}
        model = SiteModel.of_main_paths(self.users, self.weights, hardware, self.grid)
        return self._step(self.users, model, self._paths(model, self.users), parts)


def probes_to_hide(sample: Observations, rng: np.random.Generator) -> Bools:
    """Choose an eighth of the probes, 16 at most, but never the one that is most often strongest."""
    probes = sample.low.shape[1]
    order = rng.permutation(probes)
    order = order[order != np.bincount(sample.low.argmax(axis=1)).argmax()]
    count = min(int(np.ceil(probes * _HIDDEN_SHARE)), _MOST_HIDDEN) if probes >= 4 else 0
    return np.isin(np.arange(probes), order[:count])
