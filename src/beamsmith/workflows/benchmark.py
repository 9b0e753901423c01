"""`beamsmith benchmark`: score learners and predictors against ours and the fair rivals."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby, product
from pathlib import Path
from typing import Any

from beamsmith.core.checkpoints import Arrays, held
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.executors import check_workers
from beamsmith.core.files import PathLike, check_writable, write_text
from beamsmith.core.guard import guarding_inputs
from beamsmith.learn.prediction.design import check_goal
from beamsmith.report.latex import tabular
from beamsmith.studies.benchmark.entrants import Entry, chosen_entrants
from beamsmith.studies.benchmark.figures import plots_of
from beamsmith.studies.benchmark.rules import Rules
from beamsmith.studies.benchmark.runs import Job, run_jobs
from beamsmith.studies.benchmark.scores import MEASURES, Score, scores_of
from beamsmith.studies.benchmark.sites import SiteSource, chosen_sites
from beamsmith.studies.findings import Findings, ResultTable
from beamsmith.studies.stored_runs import FAILURE
from beamsmith.studies.trials import Effort
from beamsmith.workflows.printing import aligned
from beamsmith.workflows.reproduce import PAGE, write_findings

_HEADER = (
    "Entrant",
    "Beams measured",
    "Mean loss, dB",
    "95th percentile, dB",
    "Gain over rival, dB",
    "Gain over ours, dB",
)
_MOST_RUNS = 100_000


@dataclass(frozen=True)
class Benchmark:
    """`scores` are the rows of scores.csv. `failures` has a row for each run that crashed or broke a rule."""

    scores: Sequence[Mapping[str, Any]]
    failures: Sequence[Mapping[str, Any]]
    settings: Mapping[str, Any]
    files: Sequence[Path]
    summary: str

    def to_json(self) -> dict[str, Any]:
        return {"settings": self.settings, "scores": self.scores, "failures": self.failures, "files": self.files}

    def text(self) -> str:
        return f"{self.summary}\n\nWrote {self.files[-1]}, with {len(self.files) - 1} files beside it."


@guarding_inputs()
def run_benchmark(
    folder: PathLike,
    *,
    learners: Sequence[Entry] = (),
    predictors: Sequence[Entry] = (),
    sites: Sequence[SiteSource] = (),
    budgets: Sequence[int] = (64,),
    seeds: int = 5,
    seed: int = 0,
    beams: int = 8,
    bits: int = 3,
    refine: int = 4,
    reported: int | None = 4,
    snr_db: float = 20.0,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Benchmark:
    """Run every entrant at every site, budget and seed, and write the tables, the figures and a page to `folder`.

    An entrant is "FILE.py:NAME", "MODULE:NAME", a built-in learner's name, or a function or class that takes
    (radio, beams, bits, rng, run). A learner returns a `Codebook`, and a predictor a `BeamChooser`. A site is a frozen
    site's name, a file, or a pair (name, `ChannelSet`); with none, the frozen ones are used. The same call resumes.
    """
    for name, given in (("learners", learners), ("predictors", predictors), ("sites", sites), ("budgets", budgets)):
        if not isinstance(given, list | tuple | range):
            raise InputError(f"{name} must be a list")
    check_range("the number of budgets", len(budgets), 1, 100)
    rules = Rules(beams, bits, refine, reported, snr_db)
    efforts = [Effort.of(False, seed, seeds, budget, bits, seeds) for budget in sorted(set(budgets))]
    check_writable(Path(folder, PAGE))
    entrants = chosen_entrants(learners, predictors)
    tasks = sorted({entrant.task for entrant in entrants})
    if "prediction" in tasks:
        check_goal(rules.goal)
    check_workers(workers, scheduler)
    places = chosen_sites(sites)
    check_range("the number of runs", len(places) * len(entrants) * len(efforts) * seeds, 1, _MOST_RUNS)
    jobs = [
        Job(entrant, site, rules, effort.budget, number)
        for site, entrant, effort in product(places, entrants, efforts)
        for number in effort.seeds
    ]
    settings = asdict(rules) | {"sites": [site.name for site in places], "seeds": list(efforts[0].seeds)}
    with held(folder):
        results = run_jobs(jobs, Path(folder), workers, scheduler)
        return _write(results, tasks, settings, _conditions(rules, efforts[0].seeds, tasks), Path(folder))


def _write(
    results: Mapping[Job, Arrays], tasks: Sequence[str], settings: Mapping[str, Any], conditions: str, folder: Path
) -> Benchmark:
    scores, runs = scores_of(results), [_run_row(job, result) for job, result in results.items()]
    failures = [run for run in runs if run["failure"]]
    tables, plots, files, printed, verdicts = [], [], [], [], []
    for task in tasks:
        own = [score for score in scores if score.entrant.task == task]
        groups = [
            (f"{site}, budget {budget:,}", [_cells(score) for score in members])
            for (site, budget), members in groupby(own, lambda score: (score.site, score.budget))
        ]
        files.append(folder / f"{task}.tex")
        write_text(files[-1], f"% {conditions}\n{tabular(_HEADER, groups)}")
        # The first site's place is that of the mean over all, where there are several.
        for title, rows in (group for group in groups if group[0].startswith(f"{own[0].site}, ")):
            printed.append(f"{task.capitalize()}: {title}\n{aligned([_HEADER, *rows])}")
        verdicts += [_verdict(score) for score in own if score.site == own[0].site and _is_judged(score)]
        for title, rows in groups:
            stacked = [[name, *(cell.replace(" ", "\n", 1) for cell in cells)] for name, *cells in rows]
            shown = [dict(zip(_HEADER, row, strict=True)) for row in stacked]
            tables.append(ResultTable(f"{task}: {title}", f"The {task} task: {title}.", shown, written=False))
        plots += plots_of(task, own)
    score_rows, lead = [score.row() for score in scores], [*_failure_notes(failures, runs), *verdicts]
    tables += [ResultTable("scores", "", score_rows, shown=False), ResultTable("runs", "", runs, shown=False)]
    files += write_findings(Findings("Benchmark", [*lead, conditions], tables, plots), folder).files
    return Benchmark(score_rows, failures, settings, files, "\n\n".join([*lead, *printed, conditions]))


def _is_judged(score: Score) -> bool:
    return score.entrant.role in ("yours", "built in") and "gain_over_rival" in score.measures


def _verdict(score: Score) -> str:
    """Say how an entrant did against the fair rival and against ours."""
    parts = []
    for measure, other in (
        ("gain_over_rival", "the stronger fair rival"),
        ("gain_over_ours", "beamsmith's own method"),
    ):
        if gain := score.interval(measure):
            clear = gain.ci95 is not None and gain.ci95[0] * gain.ci95[1] > 0
            amount = f"{abs(gain.mean):.2f} dB {'better' if gain.mean > 0 else 'worse'}"
            parts.append(f"{amount if clear else 'not clearly better or worse'} than {other}")
    return f"With a budget of {score.budget:,} beams, {score.entrant.name} is {', and '.join(parts)}."


def _cells(score: Score) -> list[str]:
    if not score.measures:
        return [score.entrant.name, "", "failed", "", "", ""]
    cells = [score.entrant.name, f"{score.averages['measured']:.3g}"]
    for measure in MEASURES:
        found = score.interval(measure)
        is_itself = found is None or (measure.startswith("gain") and not score.measures[measure].by_seed.any())
        cells.append("" if is_itself else f"{found:.{1 if measure == 'p95_loss' else 2}f}".replace("-", "−"))
    return cells


def _run_row(job: Job, result: Arrays) -> dict[str, Any]:
    failed = FAILURE in result
    return {
        "task": job.entrant.task,
        "site": job.site.name,
        "budget": job.budget,
        "entrant": job.entrant.name,
        "seed": job.seed,
        "mean_loss_db": None if failed else float(result["loss_db"].mean()),
        **{name: None if failed else result[name].item() for name in ("transmissions", "reports", "cpu_s")},
        "failure": str(result[FAILURE]) if failed else None,
    }


def _failure_notes(failures: Sequence[Mapping[str, Any]], runs: Sequence[Mapping[str, Any]]) -> list[str]:
    notes = []
    for who in dict.fromkeys((run["task"], run["entrant"]) for run in failures):
        failed, tried = ([run for run in rows if (run["task"], run["entrant"]) == who] for rows in (failures, runs))
        notes.append(
            "{entrant} failed {} of its {} runs in the {task} task, and has no score where it did. "
            "At {site}, with budget {budget:,} and seed {seed}, it {failure}".format(
                len(failed), len(tried), **failed[0]
            )
        )
    return notes


def _conditions(rules: Rules, seeds: range, tasks: Sequence[str]) -> str:
    search = f" Users report {rules.reported or 'all'} swept beams, and then {rules.refine} follow-ups."
    spread = f" and over seeds {seeds[0]} to {seeds[-1]}" if len(seeds) > 1 else f", for seed {seeds[0]} alone"
    return (
        f"{rules.beams} beams of {rules.bits} bits, at an SNR of {rules.snr_db:g} dB."
        f"{search if 'prediction' in tasks else ''} "
        f"Brackets hold 95 % intervals over blocks of held-out users{spread}. "
        "The rival is the stronger fair rival at each site."
    )
