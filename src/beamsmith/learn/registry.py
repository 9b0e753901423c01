"""Every way to make a codebook for a simulated site, by name. `learn` and the studies both run them from here."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from beamsmith.antenna.hardware import AS_DRAWN
from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.covariance import Covariances, covariances_of
from beamsmith.channel.paths import Paths
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.evaluate.metrics import loss_db
from beamsmith.codebook.steering import best_steering_subset, steering_codebook
from beamsmith.codebook.widened import widened_codebook
from beamsmith.core.arrays import Complexes
from beamsmith.core.blas import one_blas_thread
from beamsmith.core.errors import InputError
from beamsmith.core.extras import require_extra
from beamsmith.core.files import to_json
from beamsmith.learn.marl.settings import PRESETS, MarlSettings, preset_settings
from beamsmith.learn.probing.goal import Goal
from beamsmith.learn.probing.learner import learn_by_probing
from beamsmith.learn.probing.probes import design_probes
from beamsmith.learn.probing.shaping import shape
from beamsmith.learn.rivals.aco import learn_by_aco
from beamsmith.learn.rivals.direction_matching import fit_by_direction_matching
from beamsmith.learn.rivals.local_search import learn_by_local_search
from beamsmith.learn.rivals.steering_sweep import learn_by_steering_sweep
from beamsmith.learn.runs import DEFAULT_TRANSMISSIONS, Milestone, Run
from beamsmith.radio.link_radio import LinkRadio, LinkSettings
from beamsmith.radio.protocol import Budget, Radio
from beamsmith.radio.receiver import Receiver
from beamsmith.radio.simulated import SimulatedRadio

Learn: TypeAlias = Callable[[Radio, int, int, np.random.Generator, Run], Codebook]

PROBE_BUDGETS = (4, 8, 12, 16, 24, 32, 48, 64, 128)
_MAX_TRAINED_USERS = 4000  # trial-and-error learners sweep every user again and again


@dataclass(frozen=True)
class Learner:
    """`learn(radio, beams, bits, rng, run)` may spend `run.transmissions`, and the radio refuses to send more.

    A learner that fills `run.milestones` is run once for a learning curve. Any other is run anew at each of `budgets`,
    which with `per_element` count rounds of 3 N + 1 probes. With `link`, its radio has every ability and moving users.
    One that `follows_goal` also takes the keyword `goal`, whose objective and floor it keeps.
    """

    label: str
    learn: Learn
    budgets: tuple[int, ...] = ()
    per_element: bool = False
    link: LinkSettings | None = None
    neural: bool = False
    follows_goal: bool = False

    def usual_budget(self, elements: int, probes: int) -> int:
        """Return the beam transmissions that it gets unless the user says otherwise."""
        return 3 * elements + 1 if self.per_element else probes if self.budgets else DEFAULT_TRANSMISSIONS

    def users_from(self, site: ChannelSet, rng: np.random.Generator) -> ChannelSet:
        """Return the site, or a sample of it if it is large and this learner works by trial and error."""
        if self.budgets or site.users <= _MAX_TRAINED_USERS:
            return site
        return site.subset(np.sort(rng.choice(site.users, _MAX_TRAINED_USERS, replace=False)))


@dataclass(frozen=True)
class Reference:
    """A codebook that needs no radio, because it is fixed or reads the true channels."""

    make: Callable[[ChannelSet, Goal, np.random.Generator], Codebook]
    follows_goal: bool = False


def _steering(site: ChannelSet, goal: Goal, rng: np.random.Generator) -> Codebook:
    return steering_codebook(site.array, goal.beams, goal.phase_bits, goal.served)


def _widened(site: ChannelSet, goal: Goal, rng: np.random.Generator) -> Codebook:
    return widened_codebook(site.array, goal.beams, goal.phase_bits, goal.served)


def _best_steering(site: ChannelSet, goal: Goal, rng: np.random.Generator) -> Codebook:
    return best_steering_subset(covariances_of(site), site.array, goal.beams, goal.phase_bits)


def _full_channel(site: ChannelSet, goal: Goal, rng: np.random.Generator) -> Codebook:
    exact = replace(goal, smoothing_beamwidths=0)
    return shape(covariances_of(site), site.array, exact, rng, site.errors or AS_DRAWN).noting(method="full-channel")


def _probe(
    radio: Radio, beams: int, bits: int, rng: np.random.Generator, run: Run, goal: Goal | None = None
) -> Codebook:
    goal = goal or Goal(beams, bits, floor=None)
    return learn_by_probing(radio, goal, rng, run.transmissions, radio.reported, or_best_probes=True)


def _direction_matching(radio: Radio, beams: int, bits: int, rng: np.random.Generator, run: Run) -> Codebook:
    probes = design_probes(radio.array, bits, run.transmissions, rng)
    return fit_by_direction_matching(radio.measure(probes.weights), probes, beams, bits, rng)


def _drl(in_db: bool, radio: Radio, beams: int, bits: int, rng: np.random.Generator, run: Run) -> Codebook:
    from beamsmith.learn.rivals.drl import DrlSettings, learn_by_drl

    return learn_by_drl(radio, beams, bits, rng, run, DrlSettings(in_db=in_db))


def _marl(settings: MarlSettings, radio: Radio, beams: int, bits: int, rng: np.random.Generator, run: Run) -> Codebook:
    from beamsmith.learn.marl.training import learn_by_marl

    if not isinstance(radio, LinkRadio):
        raise InputError("this MARL learner moves the users of a simulated `LinkRadio`")
    return learn_by_marl(radio, beams, bits, rng, run, settings, radio.move)


def marl_learner(settings: MarlSettings | str = "tuned", label: str = "MARL") -> Learner:
    """Return MARL with a preset, by name, or with settings of your own."""
    settings = preset_settings(settings) if isinstance(settings, str) else settings
    link = LinkSettings(srs_spacing_hz=settings.srs_spacing_hz)
    return Learner(label, partial(_marl, settings), link=link, neural=True)


_TUNED = PRESETS["tuned"]
METHODS: dict[str, Learner | Reference] = {
    "probe": Learner("Probing (default)", _probe, PROBE_BUDGETS, follows_goal=True),
    "full-channel": Reference(_full_channel, follows_goal=True),
    "widened": Reference(_widened),
    "steering": Reference(_steering),
    "best-steering": Reference(_best_steering),
    "steering-sweep": Learner("Best of a steering sweep", learn_by_steering_sweep, PROBE_BUDGETS),
    "direction-matching": Learner("Direction matching", _direction_matching, PROBE_BUDGETS),
    "aco": Learner("ACO", learn_by_aco, (1, 2, 4), per_element=True),
    "marl": marl_learner(),
    "drl": Learner("DRL", partial(_drl, True), neural=True),
    "drl-linear": Learner("DRL, linear gain", partial(_drl, False), neural=True),
    "local-search": Learner("Random local search", learn_by_local_search),
    "local-search-sampled": Learner("Local search, sampled users", partial(learn_by_local_search, listeners=256)),
    "marl-no-updates": marl_learner(_TUNED.without_updates(), "MARL, networks at zero"),
    "marl-no-actors": marl_learner(_TUNED.changed(actor_updates=0), "MARL, actors at zero"),
    "marl-algorithm-1": marl_learner(_TUNED.changed(reward_per_db=0), "MARL, Algorithm 1 alone"),
    "marl-no-fingerprint": marl_learner(_TUNED.changed(fingerprint=False), "MARL, no fingerprint"),
    "marl-no-takeovers": marl_learner(_TUNED.changed(takeovers=False), "MARL, no takeovers"),
    "marl-published": marl_learner("published", "MARL, published"),
    "marl-published-no-updates": marl_learner(PRESETS["published"].without_updates(), "MARL, published, no updates"),
}
LEARNERS = {name: method for name, method in METHODS.items() if isinstance(method, Learner)}
SHAPING_METHODS = [name for name, method in METHODS.items() if method.follows_goal]


def find_method(name: str, goal: Goal, preset: str | None = None) -> Learner | Reference:
    """Return a method that is set to this goal, or refuse what it cannot follow."""
    if name not in METHODS:
        raise InputError(f"unknown method {name!r}; choose from {', '.join(METHODS)}")
    if preset is not None and name != "marl":
        raise InputError(f"only the method marl has presets, not {name}")
    method = marl_learner(preset) if preset else METHODS[name]
    if not method.follows_goal and goal.objective != "mean-loss":
        raise InputError(f"only the methods {' and '.join(SHAPING_METHODS)} take an objective, not {name}")
    if not method.follows_goal and goal.has_conditions:
        raise InputError(f"only the methods {' and '.join(SHAPING_METHODS)} keep conditions on the beams, not {name}")
    if isinstance(method, Reference):
        return method
    to_goal = {"goal": goal} if method.follows_goal else {}
    return find_learner(replace(method, learn=partial(method.learn, **to_goal)))


def find_learner(learner: Learner | str) -> Learner:
    """Look up a name, and say at once if the learner needs an extra that is missing."""
    if isinstance(learner, str):
        if learner not in LEARNERS:
            raise InputError(f"unknown learner {learner!r}; choose from {', '.join(LEARNERS)}")
        learner = LEARNERS[learner]
    if learner.neural:
        require_extra("neural", learner.label)
    return learner


def channels_digest(channels: ChannelSet) -> str:
    """Return a name that changes with the users' channels, or with the array and its faults."""
    source, errors = channels.source, channels.errors
    arrays = [*vars(source).values()] if isinstance(source, Paths) else [source]
    arrays += [channels.offsets_hz, *([] if errors is None else [errors.factors, errors.displacements_wavelengths])]
    layout = [channels.array.to_json(), channels.user_array.to_json(), asdict(channels.orientation)]
    digest = hashlib.sha256(to_json(layout).encode())
    for values in arrays:
        digest.update(np.ascontiguousarray(values).data)
    return digest.hexdigest()[:16]


@one_blas_thread()
def train_learner(
    learner: Learner | str,
    training: ChannelSet,
    beams: int,
    bits: int,
    rng: np.random.Generator,
    run: Run,
    receiver: Receiver | None = None,
) -> Codebook:
    """Run a learner on a simulated radio over these users. Afterwards `run.milestones` is its learning curve."""
    learner = find_learner(learner)
    if run.checkpoint is not None:
        run.identity |= {
            "seed": rng.bit_generator.state,
            "channels": channels_digest(training),
            "receiver": repr(receiver or Receiver()),
        }
    # The radio shares the learner's generator, so a checkpoint holds all the randomness there is.
    budget = Budget(max_transmissions=run.transmissions)
    radio = (
        SimulatedRadio(training, rng, receiver, budget)
        if learner.link is None
        else LinkRadio(training, rng, receiver, budget, learner.link)
    )
    codebook = learner.learn(radio, beams, bits, rng, run)
    if codebook.bits != bits or len(codebook) != beams:
        raise InputError(f"{learner.label} was asked for {beams} beams of {bits} bits, but returned others")
    if not run.milestones:
        run.milestones = [Milestone(budget.transmissions, budget.reports, codebook.phase_indices)]
    spent = {"transmissions": budget.transmissions, "reports": budget.reports, "users": training.users}
    return codebook.noting(measurements=codebook.provenance.get("measurements", {}) | spent)


def mean_loss_db(users: Covariances, weights: Complexes) -> float:
    """Return the mean loss of the users who have a signal."""
    return float(loss_db(users, weights)[users.bound > 0].mean())
