"""One entrant's run at one site, and all such runs."""

import time
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from beamsmith.antenna.hardware import AS_DRAWN
from beamsmith.channel.covariance import covariances_of
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.evaluate.metrics import MAX_LOSS_DB
from beamsmith.codebook.rivals import fair_rivals
from beamsmith.core.arrays import Complexes, Floats, Ints, to_db
from beamsmith.core.blas import one_blas_thread
from beamsmith.core.checkpoints import Arrays, Checkpoint, fingerprint
from beamsmith.core.errors import BeamsmithError, InputError
from beamsmith.core.progress import progress
from beamsmith.core.source import SOURCE_AT_START
from beamsmith.learn.prediction.classical import aimed_dft, classical_two_level
from beamsmith.learn.prediction.trial import SweepAccuracy, below_best_db
from beamsmith.learn.registry import Learner, channels_digest, train_learner
from beamsmith.learn.runs import Run
from beamsmith.radio.protocol import Budget, BudgetSpentError, Radio
from beamsmith.radio.simulated import SimulatedRadio
from beamsmith.studies.benchmark.entrants import Entrant, describe_failure, entered_code
from beamsmith.studies.benchmark.rules import EntrantsRadio, Rules, loadable
from beamsmith.studies.benchmark.searches import CodebookChooser, beams_of, our_predictor, search
from beamsmith.studies.benchmark.sites import Site
from beamsmith.studies.stored_runs import FAILURE, stored_runs

_HELD_OUT_STREAM = 38843  # keeps the held-out users' noise apart from all that an entrant draws
_FAILURES: dict[type, str] = {BudgetSpentError: "overspent", InputError: "was refused"}


@dataclass(frozen=True, eq=False)
class Job:
    """The `budget` is of beam transmissions in training."""

    entrant: Entrant
    site: Site
    rules: Rules
    budget: int
    seed: int


def run_jobs(jobs: Sequence[Job], folder: Path, workers: int | None, scheduler: str | None) -> dict[Job, Arrays]:
    """Return what `run_job` gives for each, from the folder where it is there.

    Built-in runs are kept for the next benchmark. The user's are kept only until this one ends, because its code may
    read files that change unseen. Each of the user's entrants has workers of its own, so a crash names it.
    """
    sites = {
        site: [channels_digest(site.training), channels_digest(site.held_out.channels)]
        for site in {job.site for job in jobs}
    }

    def part(job: Job) -> str:
        entrant, budget = job.entrant, None if job.entrant.role == "fair rival" else job.budget
        who = [entrant.task, entrant.name, entrant.code, SOURCE_AT_START]
        return fingerprint([who, sites[job.site], asdict(job.rules), budget, job.seed])

    parts = {job: part(job) for job in jobs}
    groups: dict[Entrant | None, dict[str, Job]] = {}
    for job in jobs:
        groups.setdefault(job.entrant if job.entrant.role == "yours" else None, {})[parts[job]] = job
    found: dict[str, Arrays] = {}
    with (
        Checkpoint(folder / "unfinished-runs", {}) as yours,
        Checkpoint(folder / "built-in-runs", {}) as built_in,
        progress("Runs", len(set(parts.values()))) as advance,
    ):
        for entrant, group in groups.items():
            store, isolated = (yours, workers != 1) if entrant else (built_in, False)
            try:
                for name, result in stored_runs(store, run_job, group, workers, scheduler, isolated):
                    found[name] = result
                    advance(1)
            except BeamsmithError as error:
                if not (entrant and isinstance(error.__cause__, BrokenExecutor)):
                    raise
                died = {FAILURE: np.array("crashed: its process died, perhaps for lack of memory")}
                found = dict.fromkeys(group, died) | found
        yours.discard()
    return {job: found[parts[job]] for job in jobs}


@one_blas_thread()
def run_job(job: Job) -> Arrays:
    """Return each held-out user's `loss_db` and what was spent, or else why the entrant failed."""
    started, is_rival = time.process_time(), job.entrant.role == "fair rival"
    rng = np.random.default_rng([job.seed, job.budget])
    try:
        if is_rival:
            found = _fixed_beams(job) if job.entrant.task == "codebook" else _classical_search(job)
        else:
            with entered_code(job.entrant.source, job.entrant.script) as code:
                found = (_learn if job.entrant.task == "codebook" else _predict)(job, code, rng)
    except (Exception, SystemExit) as error:
        kind = _FAILURES.get(type(error), "crashed")
        return {FAILURE: np.array(f"{kind}: {describe_failure(error)}")}
    spent = {"transmissions": 0, "reports": 0, "cpu_s": time.process_time() - started}
    return {name: np.asarray(value) for name, value in (spent | found).items()}


def _learn(job: Job, code: Any, rng: np.random.Generator) -> dict[str, Any]:
    learner = code if isinstance(code, Learner) else Learner(job.entrant.name, code)
    site, rules = job.site, job.rules

    def learn(radio: Radio, beams: int, bits: int, rng: np.random.Generator, run: Run) -> Codebook:
        if job.entrant.role == "yours" and learner.link is None:
            radio = EntrantsRadio(radio, bits, site.training.users)
        codebook: object = learner.learn(radio, beams, bits, rng, run)
        if not isinstance(codebook, Codebook):
            raise InputError(f"a learner must return a Codebook, not {type(codebook).__name__}")
        return codebook

    codebook = train_learner(
        replace(learner, learn=learn), site.training, rules.beams, rules.bits, rng, Run(job.budget), rules.receiver
    )
    power = site.held_out.users.power(loadable(codebook.weights, rules.bits, site.training.array.elements))
    spent = {name: codebook.provenance["measurements"][name] for name in ("transmissions", "reports")}
    return spent | {"loss_db": _loss_db(site, power.max(axis=1)), "measured": rules.beams}


def _fixed_beams(job: Job) -> dict[str, Any]:
    training, rules = job.site.training, job.rules
    hardware = training.errors or AS_DRAWN
    rivals = fair_rivals(covariances_of(training), training.array, rules.beams, rules.bits, None, hardware)
    if job.entrant.source not in rivals:
        raise InputError("there are more beams than users or directions")
    return {"loss_db": job.site.held_out.loss_db(rivals[str(job.entrant.source)]), "measured": rules.beams}


def _predict(job: Job, code: Any, rng: np.random.Generator) -> dict[str, Any]:
    training, rules, budget = job.site.training, job.rules, Budget(max_transmissions=job.budget)
    radio = EntrantsRadio(SimulatedRadio(training, rng, rules.receiver, budget), rules.bits, training.users)
    if job.entrant.role == "ours":
        chooser = our_predictor(radio, rules, job.budget, rng)
    else:
        chooser = code(radio, rules.beams, rules.bits, rng, Run(job.budget))
    search_with: Any = CodebookChooser.of(chooser) if isinstance(chooser, Codebook) else chooser
    power, levels_dbm = _listen(job, beams_of(search_with, rules, training.array.elements))
    # A file's users often lie in the order of their places, which no report would reveal.
    order = np.random.default_rng([_HELD_OUT_STREAM, job.seed, 1]).permutation(len(power))
    chosen, measured = search(search_with, levels_dbm[order], len(search_with.swept), rules)
    spent = {"transmissions": budget.transmissions, "reports": budget.reports}
    return spent | _searched(job.site, power, chosen[np.argsort(order)], measured)


def _classical_search(job: Job) -> dict[str, Any]:
    """A report names its strongest beam, so these choose on levels that are not rounded."""
    training, rules = job.site.training, job.rules
    users, hardware = covariances_of(training), training.errors or AS_DRAWN
    if job.entrant.source == "steering_all":
        power, levels_dbm = _listen(job, aimed_dft(users, training.array, rules.bits, hardware).weights)
        return _searched(job.site, power, levels_dbm.argmax(axis=1), power.shape[1])
    measured = rules.beams + rules.refine
    levels = classical_two_level(users, training.array, measured, rules.bits, rules.goal.served, hardware)
    power, levels_dbm = _listen(job, np.concatenate([levels.wide.weights, levels.narrow.weights]))
    wide = len(levels.wide)
    return _searched(job.site, power, wide + levels.choose(*np.hsplit(levels_dbm, [wide])), levels.sweep)


def _listen(job: Job, weights: Complexes) -> tuple[Floats, Floats]:
    """Return the held-out users' true power (users, beams), and the noisy levels that they would measure."""
    power, rng = job.site.held_out.users.power(weights), np.random.default_rng([_HELD_OUT_STREAM, job.seed])
    return power, replace(job.rules.receiver, step_db=0).rsrp_dbm(power / job.site.unit_power, rng)


def _searched(site: Site, power: Floats, chosen: Ints, measured: int) -> dict[str, Any]:
    accuracy = SweepAccuracy.of(measured, below_best_db(power, chosen))
    return {
        "loss_db": _loss_db(site, power[np.arange(len(power)), chosen]),
        "measured": measured,
        "top1_accuracy": accuracy.top1_accuracy,
        "within_1db_accuracy": accuracy.within_1db_accuracy,
    }


def _loss_db(site: Site, power: Floats) -> Floats:
    return np.asarray(np.minimum(-to_db(power / site.held_out.users.bound), MAX_LOSS_DB))
