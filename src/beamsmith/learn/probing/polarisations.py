"""Estimate through probes that drive the polarisations differently.

Probes with shared weights give two sets of offsets, but not which polarisation has which, and may even mix them up from
port to port. Half of the other probes settle that. The rest stay hidden, and test the result.
"""

from dataclasses import dataclass, replace

import numpy as np

from beamsmith.antenna.hardware import Hardware
from beamsmith.antenna.response_grid import ResponseGrid
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.polarisations import PolarisedUsers, Trim
from beamsmith.core.arrays import Bools, Floats, squared_magnitude
from beamsmith.core.errors import InputError
from beamsmith.learn.calibration.refinement import Part, refined
from beamsmith.learn.probing.estimation import LEAST_ORDERED_SHARE, PAIRED_USERS, Estimate, estimate_users
from beamsmith.learn.probing.evidence import Evidence
from beamsmith.learn.probing.sweeps import whole_sweeps
from beamsmith.learn.recovery.observations import Observations, has_signal
from beamsmith.learn.recovery.pursuit import MAIN
from beamsmith.learn.recovery.site_model import FoundPaths, SiteModel, predicted_amplitudes
from beamsmith.learn.recovery.users import users_from_paths
from beamsmith.radio.reports import Reports

_CLEAR_LEAD = 0.04  # in the share of pairs that are put in their measured order
_TRIAL_USERS, _STILL_GAINING, _MOST_ROUNDS = 320, 0.998, 16
_TOO_LITTLE = "the log could not tell them apart. If their offsets differ, log more probes, or average repeated sweeps"
_FAINT_POWER = 0.05  # keeps the inverse of a dead port's offset finite


def shared_probes(probes: Codebook) -> tuple[Bools, Codebook]:
    """Mark the probes that drive both polarisations alike, and return them."""
    first, second = probes.polarisation(0), probes.polarisation(1)
    alike = (first.weights == second.weights).all(axis=1)
    if not len(probes) <= 2 * alike.sum() < 2 * len(probes):
        raise InputError(
            "of probes with separate weights, most but not all must drive both polarisations alike; "
            "make them with `separate_polarisations=True`"
        )
    return alike, replace(first, weights=first.weights[alike], hardware=probes.hardware)


def estimate_polarisations(
    reports: Reports, probes: Codebook, bits: int, rng: np.random.Generator, installed: Codebook | None
) -> Estimate:
    """Return an estimate with a trim of so many `bits`, or else one for shared weights that says why it has none."""
    if reports.beams != len(probes):
        raise InputError(f"the reports are of {reports.beams} beams, but there are {len(probes)} probes")
    alike, shared = shared_probes(probes)
    known = installed and replace(installed.polarisation(0), hardware=installed.hardware)
    plain = estimate_users(replace(reports, rsrp_dbm=reports.rsrp_dbm[:, alike]), shared, rng, known)
    if not plain.trusted or plain.evidence is None or not plain.sees_weak_paths or plain.hardware.source == "unknown":
        return _sharing(plain, _TOO_LITTLE)

    heard = has_signal(reports)
    order, luck = rng.permutation(int(heard.sum()))[:PAIRED_USERS], int(rng.integers(1 << 62))
    hidden = ~alike & (np.arange(len(probes)) % 2 == 1)
    grid = ResponseGrid.of(probes.array, 4)
    hardware = _without_state_errors(plain.hardware, probes.array.elements)
    if hardware.second_factors is None:
        hardware = replace(hardware, second_factors=np.ones(probes.array.elements, complex))
    starts = []
    for way in whole_sweeps(reports.subset(heard), probes.probing):
        trial = _Trial(way.observations.subset(order), probes, alike, grid, luck)
        starts += [(trial.tested(each, ~alike)[0], way, trial, each) for each in (hardware, _swapped(hardware))]
    _, way, trial, hardware = max(starts, key=lambda start: start[0])
    hardware = trial.refined(hardware, ~hidden)
    (share, evidence), (other_share, _) = (trial.tested(each, hidden) for each in (hardware, _swapped(hardware)))
    if evidence is None or share < LEAST_ORDERED_SHARE:
        return _sharing(plain, _TOO_LITTLE)
    if share < other_share + _CLEAR_LEAD:
        return _sharing(plain, "the log shows no clear difference between their offsets")

    model = trial.model(hardware, np.ones(len(probes), bool))
    model = model.with_pairs_of(model.find_paths(trial.sample, rng))
    users = _halves(users_from_paths(way.observations, model, rng, sees_weak_paths=True), heard)
    assert model.hardware.second_factors is not None
    trim = Trim.against(model.hardware.second_factors, bits)
    note = (
        "Each polarisation has its own weights. With the two swapped, the model would be right only "
        f"{100 * other_share:.0f} % of the time."
    )
    return Estimate(
        trim.users(users),
        trim.hardware(model.hardware),
        trusted=True,
        readings=(replace(plain.readings[0], evidence=evidence),),
        sees_weak_paths=True,
        notes=(*filter(None, [way.note]), note),
        trim=trim,
        polarised_users=users,
    )


def _sharing(estimate: Estimate, reason: str) -> Estimate:
    return replace(estimate, notes=(*estimate.notes, f"Both polarisations take the same weights, because {reason}."))


def _without_state_errors(hardware: Hardware, ports: int) -> Hardware:
    """Each polarisation has its own phase shifters, so one table of errors for both holds only while they are alike."""
    mean = np.ones(ports) if hardware.state_errors is None else hardware.state_errors.mean(axis=1)
    return replace(hardware, factors=hardware.factors * mean, state_errors=None)


def _swapped(hardware: Hardware) -> Hardware:
    second = hardware.second_factors
    assert second is not None
    inverse = second.conj() / np.maximum(squared_magnitude(second), _FAINT_POWER)
    return replace(hardware, factors=hardware.factors * second, second_factors=inverse)


@dataclass(frozen=True, eq=False)
class _Trial:
    """Fits and tests hardware on a `sample` of users."""

    sample: Observations
    probes: Codebook
    alike: Bools
    grid: ResponseGrid
    luck: int

    def model(self, hardware: Hardware, shown: Bools) -> SiteModel:
        """Return the site's model over the ports of both polarisations, for the probes that are `shown`."""
        shared = self.probes.polarisation(0).weights[self.alike]
        model = SiteModel.of_main_paths(self.sample.of_probes(self.alike), shared, hardware, self.grid)
        # Separate weights share the power that shared ones give to each polarisation.
        first, second = np.split(model.responses * np.float32(2**0.5), 2)
        weights = self.probes.weights[shown].astype(np.complex64)
        responses = np.block([[first, 0 * first], [0 * second, second]])
        return replace(model, weights=weights, probes=weights, responses=responses)

    def _read(self, hardware: Hardware, shown: Bools) -> tuple[Observations, SiteModel, FoundPaths, Floats]:
        """Find paths from the probes that are `shown`, and return the amplitudes that they give for all probes."""
        users = self.sample.subset(np.flatnonzero(self.sample.low[:, shown].any(axis=1))[:_TRIAL_USERS])
        model = replace(self, sample=users).model(hardware, shown)
        found = model.find_paths(users.of_probes(shown), np.random.default_rng(self.luck))
        every = self.probes.weights.astype(np.complex64)
        return users, model, found, predicted_amplitudes(model.components_of(found), found.diffuse_power, every)

    def tested(self, hardware: Hardware, hidden: Bools) -> tuple[float, Evidence | None]:
        """Predict the `hidden` probes from the others, and return the share of pairs in order with the evidence."""
        users, _, found, expected = self._read(hardware, ~hidden)
        mean_power = (expected**2).mean(axis=1) + 1e-9
        evidence = Evidence.of(users.of_probes(hidden), expected[:, hidden], mean_power, found.directions[:, MAIN])
        return evidence.ordered_share if evidence else 0.0, evidence

    def refined(self, hardware: Hardware, shown: Bools) -> Hardware:
        """Take steps while they still lower the misfit."""
        parts, before = set[Part]([] if hardware.coupling is None else ["coupling"]), np.inf
        for _ in range(_MOST_ROUNDS):
            users, model, found, expected = self._read(hardware, shown)
            hardware = refined(users.of_probes(shown), model, found, self.probes.array, None, parts)
            misfit = np.abs(users.nearest(expected) - expected)[:, shown].sum()
            if misfit > _STILL_GAINING * before:
                break
            before = misfit
        return hardware


def _halves(users: Covariances, heard: Bools) -> PolarisedUsers:
    """Part users over 2N ports into the polarisations, and put those who were not `heard` back in their places."""
    users = users.placed(heard)
    halves = []
    for vectors in np.hsplit(users.vectors / np.float32(2**0.5), 2):
        bound = users.sum_rows(np.abs(vectors).sum(axis=1, dtype=float) ** 2) / vectors.shape[1]
        halves.append(Covariances(np.ascontiguousarray(vectors), users.starts, bound))
    return PolarisedUsers(*halves)
