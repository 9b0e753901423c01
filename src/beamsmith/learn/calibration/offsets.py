"""Find the elements' unknown offsets from reports alone.

Every user's channel is c ⊙ h, with one factor cₙ per element that all users share, and an h made of few paths.
Power cannot reveal a common phase of c, nor a phase ramp across the array, which only shifts every direction.
"""

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.directions import direction_grid
from beamsmith.core.arrays import Complexes, Floats, complex_normal, squared_magnitude
from beamsmith.core.compiled import map_threads
from beamsmith.learn.probing.direction_matching import match, templates_of
from beamsmith.learn.probing.observations import Observations

_RETRIEVALS = 256
_RETRIEVAL_STEPS = 100
_KEPT = 20
_MAX_SEARCH_ROUNDS = 8
_JURY = 48
_CLEAR_MARGIN = 0.22  # in mean ln(misfit); arrays with random offsets stay below it


def _single_path_misfit(observations: Observations, probes: Complexes, responses: Complexes) -> float:
    """Return the mean over users of ln(misfit) when each is one path with one of these `responses` (directions, N)."""
    return float(np.log(match(observations, templates_of(responses, probes))[0].min(axis=1) + 0.05).mean())


def update(
    observations: Observations,
    probes: Complexes,
    factors: Complexes,
    components: Complexes,
    diffuse_power: Floats,
    steps: int,
) -> Complexes:
    """Improve `factors` (N,) for users whose channels on the drawn array are `components` (users, components, N).

    Each step keeps the predicted phases, takes the measured amplitudes, and solves the least-squares problem
    whose matrix is (WᴴW) ⊙ Σ conj(h) hᵀ (Gerchberg and Saxton, 1972).
    """
    rows = components.reshape(-1, components.shape[-1])
    normal = (probes.conj().T @ probes) * (rows.conj().T @ rows)
    inverse = np.linalg.inv(
        normal + (1e-2 * normal.diagonal().real.mean() + 1e-12) * np.eye(len(normal), dtype=np.float32)
    )
    for _ in range(steps):
        fields = (rows @ (probes * factors).T).reshape(*components.shape[:2], -1)
        expected = np.sqrt(squared_magnitude(fields).sum(axis=1) + diffuse_power[:, None] + 1e-12)
        errors = fields * (observations.nearest(expected) / expected - 1)[:, None]
        pull = ((errors.reshape(len(rows), -1) @ probes.conj()) * rows.conj()).sum(axis=0)
        factors = factors + 1.6 * (inverse @ pull)
    return np.asarray(factors / np.sqrt(squared_magnitude(factors).mean()))


def _alternate(
    observations: Observations, probes: Complexes, responses: Complexes, factors: Complexes, rounds: int
) -> Complexes:
    """Match each user to one direction and update the factors' phases, in turn."""
    for _ in range(rounds):
        misfits, amplitudes = match(observations, templates_of(responses, probes * factors))
        best = misfits.argmin(axis=1, keepdims=True)
        amplitude = np.take_along_axis(amplitudes, best, axis=1)
        components, diffuse_power = amplitude[:, :, None] * responses[best], 0.05 * amplitude[:, 0] ** 2
        factors = np.sign(update(observations, probes, factors, components, diffuse_power, steps=2))
    return factors


def likeness(factors: Complexes, others: Complexes, responses: Complexes) -> float:
    """Return the squared correlation of two sets of factors, at the ramp that suits them best."""
    best = squared_magnitude(responses @ (factors * others.conj())).max()
    return float(best / (squared_magnitude(factors).sum() * squared_magnitude(others).sum()))


def find_phases(
    sample: Observations, probes: Complexes, array: AntennaArray, rng: np.random.Generator
) -> tuple[Complexes, bool]:
    """Return unit-modulus factors (N,), and whether they are confirmed.

    The drawn array is confirmed if it explains the reports clearly better than with shuffled probes. Other phases are
    confirmed when two independent searches agree on them.
    """
    responses = array.response(direction_grid(array, 3 if array.elements <= 64 else 2)).astype(np.complex64)
    sample = sample.above_pedestal()
    contrast = -sample.low.sum(axis=1) / (sample.low > 0).sum(axis=1).clip(1)  # high for one strong path
    clearest = np.argsort(-np.argsort(np.argsort(contrast)) - np.argsort(np.argsort(sample.scale)))
    users = sample.subset(rng.permutation(clearest[: max(sample.users // 2, _JURY)]))
    judges = users.subset(slice(-2 * _JURY, None))

    def misfit(factors: Complexes) -> float:
        return _single_path_misfit(judges, probes * factors, responses)

    drawn = np.ones(array.elements, np.complex64)
    shuffled = np.mean([_single_path_misfit(judges, rng.permutation(probes), responses) for _ in range(8)])
    values = users.values_per_user
    # A few reports of overlapping beams fit any array fairly well. A single report can test nothing.
    drawn_holds = bool(values < 2 or array.elements < 3 or shuffled - misfit(drawn) > _CLEAR_MARGIN + 5 / values**2)
    if not users.shows_weak_beams:
        return drawn, drawn_holds
    near = _alternate(users.subset(slice(_JURY)), probes, responses, drawn, 6)
    found = [(misfit(near), near)]
    # With far fewer reports than elements, a search has more unknowns than any one user can fix.
    searchable = values >= 0.75 * array.elements and array.elements > 2
    agreement = min(max(0.55, (np.log(array.elements) + 9) / array.elements), 0.9)
    for _ in range(_MAX_SEARCH_ROUNDS if searchable else 0):
        for guess in map_threads(lambda rng: _search(users, probes, responses, rng), rng.spawn(2)):
            found.append((misfit(guess), guess))
        found.sort(key=lambda entry: entry[0])
        best = found[0][1]
        if drawn_holds and likeness(best, near, responses) > agreement:
            break
        if any(likeness(best, other, responses) > agreement for _, other in found[1:]):
            return best, True
    return (near if drawn_holds else found[0][1]), drawn_holds


def remove_ramp(factors: Complexes, array: AntennaArray, main_responses: Complexes) -> tuple[Complexes, bool]:
    """Settle the ramp that power cannot reveal. Return the factors, and whether true directions are then known.

    Small offsets leave the factors clearly closest to the drawn array at one ramp, which is then the true one.
    Otherwise the users, whose `main_responses` (users, N) are given, are centred in front of the array.
    """
    ramps = array.response(direction_grid(array, 16))
    alignment = ramps.conj() @ factors
    best = np.abs(alignment).argmax()
    by_chance = min((np.log(array.elements) + 9) / array.elements, 0.9)
    if abs(alignment[best]) ** 2 > by_chance * np.abs(factors).sum() ** 2:
        return factors * ramps[best].conj() * np.sign(alignment[best]).conj(), True
    separations = np.linalg.norm(array.positions_wavelengths[:, None] - array.positions_wavelengths, axis=2)
    neighbours = separations <= 1.01 * separations[separations > 0].min(initial=np.inf)
    crowd = (main_responses.T @ main_responses.conj()) * neighbours
    return factors * ramps[((ramps.conj() @ crowd) * ramps).real.sum(axis=1).argmax()], False


def _search(users: Observations, probes: Complexes, responses: Complexes, rng: np.random.Generator) -> Complexes:
    """Find the phases with no guess to start from.

    A user with one dominant path has a channel of constant modulus that equals c up to a ramp. Retrieving it has
    half the usual unknowns, and needs to succeed for only one user: the others vote, and refine the winners.
    """
    jury = users.subset(rng.permutation(users.users)[:_JURY])
    guesses = list(_retrieve(users, probes, rng))
    for kept, rounds in (6, 1), (2, 5), (1, 12):
        guesses = [_alternate(jury, probes, responses, guess, rounds) for guess in guesses]
        guesses = sorted(guesses, key=lambda guess: _single_path_misfit(jury, probes * guess, responses))[:kept]
    return np.asarray(guesses[0])


def _retrieve(observations: Observations, probes: Complexes, rng: np.random.Generator) -> Complexes:
    """Fit unit-modulus channels to single users by relax-reflect-reflect (Elser, 2017). Return the best fits."""
    users = observations.subset(rng.integers(observations.users, size=_RETRIEVALS))
    back = np.linalg.pinv(probes, rtol=0.05).T

    def onto_channels(fields: Complexes) -> tuple[Complexes, Complexes]:
        channels = fields @ back
        modulus = np.abs(channels) + 1e-12
        channels *= modulus.mean(axis=1, keepdims=True) / modulus
        return channels, channels @ probes.T

    def onto_reports(fields: Complexes) -> Complexes:
        amplitudes = np.abs(fields) + 1e-12
        return np.asarray(fields * (users.nearest(amplitudes) / amplitudes))

    state = complex_normal(rng, users.low.shape).astype(np.complex64)
    for _ in range(_RETRIEVAL_STEPS):
        measured = onto_reports(state)
        channels, fields = onto_channels(2 * measured - state)
        state += 0.7 * (fields - measured) + 0.1 * (measured - state)
    for _ in range(10):
        channels, fields = onto_channels(onto_reports(fields))
    misfits: Floats = squared_magnitude(onto_reports(fields) - fields).sum(axis=1)
    return np.asarray(np.sign(channels[np.argsort(misfits)[:_KEPT]]))
