"""`learn`: learn a codebook on a simulated radio."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from beamsmith.antenna.impairments import Impairments, SimulatedFaults
from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.covariance import Covariances, covariances_of
from beamsmith.channel.faults import with_faults
from beamsmith.channel.options import ChannelOptions
from beamsmith.channel.paths import Paths
from beamsmith.channel.split import split
from beamsmith.channel.storage import read_channels
from beamsmith.codebook.codebook import MAX_BEAMS, Codebook
from beamsmith.codebook.evaluate.matching import suited_to
from beamsmith.codebook.evaluate.metrics import loss_db
from beamsmith.codebook.evaluate.verdict import percent
from beamsmith.codebook.formats.imports import read_beams
from beamsmith.codebook.formats.options import BeamFileOptions
from beamsmith.codebook.steering import steering_codebook
from beamsmith.core.blas import one_blas_thread
from beamsmith.core.errors import InputError, check_range, name_of, naming
from beamsmith.core.files import PathLike, check_writable
from beamsmith.core.guard import guarding_inputs
from beamsmith.learn.calibration.findings import hardware_sentences
from beamsmith.learn.prediction.design import Predicting
from beamsmith.learn.probing.goal import Goal
from beamsmith.learn.registry import Learner, Reference, find_method, train_learner
from beamsmith.learn.runs import Run
from beamsmith.radio.receiver import Receiver
from beamsmith.workflows.learned import Learned, deliver
from beamsmith.workflows.learning_curve import check_curve_file, write_learning_curve
from beamsmith.workflows.with_prediction import check_predicting, learn_prediction


@dataclass(frozen=True)
class Training:
    """Settings of the trial-and-error methods: a `budget` of beam transmissions, MARL's `preset`, a `checkpoint` file
    to resume from, and a file for the learning `curve`."""

    budget: int | None = None
    preset: str | None = None
    checkpoint: PathLike | None = None
    curve: PathLike | None = None


@guarding_inputs()
@one_blas_thread()
def learn_codebook(
    channels: ChannelSet | PathLike,
    goal: Goal | None = None,
    *,
    method: str = "probe",
    predict: Predicting | None = None,
    against: Codebook | PathLike | None = None,
    probes: int = 64,
    receiver: Receiver | None = None,
    impairments: Impairments | None = None,
    training: Training | None = None,
    layout: ChannelOptions | None = None,
    beam_file: BeamFileOptions | None = None,
    seed: int = 0,
    output: PathLike | None = None,
) -> Learned:
    """Learn from the users who are not held out, and measure the result on those who are.

    Only `probe` and `full-channel` follow the goal's objective and keep its floor. `receiver` is the measurement
    model. `impairments` gives the array faults that the learner is not told of; the codebook records them.
    With `predict`, those two methods design swept beams, serving beams and a predictor.
    `against` is the installed codebook, for a goal that keeps its beams or does it no harm; `beam_file` describes it.
    """
    goal, receiver, training = goal or Goal(), receiver or Receiver(), training or Training()
    found = check_request(method, goal, training)
    if predict is not None:
        check_predicting(method, goal)
    check_writable(output)
    check_writable(training.checkpoint, output)
    check_curve_file(training.curve, output, training.checkpoint)
    site = channels if isinstance(channels, ChannelSet) else read_channels(channels, options=layout)
    if against is not None:
        if not (goal.keep or goal.no_harm):
            raise InputError("`against=` serves `keep=` and `no_harm=` here; to compare codebooks, use `evaluate`")
        like = steering_codebook(site.array, 1, goal.phase_bits)
        installed = against if isinstance(against, Codebook) else read_beams(against, like, options=beam_file)
        goal = goal.beside(
            suited_to(site, "the site", installed.require_shared("`learn`"), "the installed codebook", [])
        )
        found = check_request(method, goal, training)
    goal.kept_weights()
    faults = SimulatedFaults(impairments, seed) if impairments and impairments != Impairments() else None
    with naming(name_of(channels, "the site")):
        site, rng = with_faults(site, faults), np.random.default_rng(seed)
        seen, unseen = split(site)
        if predict is None:
            judges = covariances_of(unseen).with_signal()
            result = _tested(_learn(seen, goal, found, probes, receiver, training, rng, judges), judges, goal)
        else:
            result = learn_prediction(site, goal, predict, probes if method == "probe" else None, receiver, seed)
    settings = {name: None if value == np.inf else value for name, value in asdict(receiver).items()}
    codebook = result.codebook.noting(seed=seed, receiver=settings, users_without_signal=_count_silent(site))
    return deliver(replace(result, codebook=replace(codebook, simulated_faults=faults)), output)


def _tested(codebook: Codebook, judges: Covariances, goal: Goal) -> Learned:
    """Say how the codebook does on the held-out users who have a signal, and what was found of the array."""
    findings = ["No held-out user has a signal, so the codebook could not be tested."]
    held_out: dict[str, float] = {"users": judges.users}
    if judges.users:
        losses_db = loss_db(judges, codebook.weights)
        held_out |= {"mean_loss_db": float(losses_db.mean()), "p95_loss_db": float(np.percentile(losses_db, 95))}
        findings = [
            "On {users:,} held-out users, these beams lose {mean_loss_db:.2f} dB to a perfect beam on average, and "
            "{p95_loss_db:.2f} dB at the 95th percentile.".format(**held_out)
        ]
        if goal.no_harm and goal.installed:
            limit_db = goal.no_harm.loss_db
            harmed = float(np.mean(losses_db - loss_db(judges, goal.installed.weights) > limit_db))
            held_out["harmed_share"] = harmed
            findings.append(f"Of them, {percent(harmed)} lose over {limit_db:g} dB to the installed beams.")
    if "probes_chosen" in codebook.provenance:
        findings.append(
            "The reports fit no model of the array, so these are the best of the probes; try more `probes=`."
        )
    else:
        findings += hardware_sentences(codebook.hardware)
    return Learned(codebook.noting(held_out=held_out), tuple(findings))


def _count_silent(channels: ChannelSet) -> int:
    """Count the users with no signal. Rays that reach a user reach it on any subcarrier, so one is enough."""
    narrow = replace(channels, offsets_hz=np.zeros(1)) if isinstance(channels.source, Paths) else channels
    return int((covariances_of(narrow).bound == 0).sum())


def check_request(method: str, goal: Goal, training: Training) -> Learner | Reference:
    """Return the method, or refuse an unknown one, and settings that it cannot follow."""
    found = find_method(method, goal, training.preset)
    if (isinstance(found, Reference) or found.follows_goal) and training != Training():
        raise InputError(f"the method {method} has no budget, checkpoint or learning curve; `probes=` sets its cost")
    return found


def _learn(
    seen: ChannelSet,
    goal: Goal,
    method: Learner | Reference,
    probes: int,
    receiver: Receiver,
    training: Training,
    rng: np.random.Generator,
    judges: Covariances,
) -> Codebook:
    if isinstance(method, Reference):
        return method.make(seen, goal, rng)
    check_range("the number of probes", probes, 1, MAX_BEAMS)
    budget = method.usual_budget(seen.array.elements, probes) if training.budget is None else training.budget
    run = Run(budget, training.checkpoint)
    codebook = train_learner(method, method.users_from(seen, rng), goal.beams, goal.phase_bits, rng, run, receiver)
    if training.curve is not None:
        write_learning_curve(run.milestones, goal.phase_bits, judges, training.curve)
    return codebook
