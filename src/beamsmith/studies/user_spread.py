"""Where a few learned beams beat 32 steered ones: the paper's Figures 7 and 8, for users who crowd together."""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from beamsmith.antenna.directions import Sector
from beamsmith.antenna.geometry import unit_vectors
from beamsmith.channel.covariance import covariances_of
from beamsmith.core.arrays import Floats
from beamsmith.core.errors import InputError
from beamsmith.core.intervals import mean_interval
from beamsmith.learn.registry import Learner
from beamsmith.report.style import COLOURS, INK, new_figure
from beamsmith.studies.findings import Findings, Plot, ResultTable
from beamsmith.studies.place import FEWEST_USERS, Place, Population
from beamsmith.studies.scores import CLASSICAL_BEAMS, MEASURES, classical_score, score_all
from beamsmith.studies.trials import Effort, band, chosen_learners, trials_in

_FAN, _PATCH = "fan, degrees wide", "patch, metres across"
_SPREADS = {_FAN: (10, 20, 30, 45, 60, 120), _PATCH: (10, 20, 40, 80, 160)}
_USERS, _MOST_USERS = 6000, 600  # to trace, so that a narrow crowd has enough; and to keep of each half of a crowd
_AZIMUTHS_DEG = np.linspace(-90, 90, 721)
_CLASSICAL = f"{CLASSICAL_BEAMS} steered beams"

_Scores = dict[str, dict[int, list[dict[str, tuple[float, float]]]]]  # users, spread, seed, codebook


def user_spread(
    *,
    quick: bool = False,
    place: Place | None = None,
    learners: Sequence[Learner | str] = ("probe",),
    beams: int = 8,
    bits: int = 3,
    seed: int = 0,
    seeds: int | None = None,
    budget: int | None = None,
    folder: Path | None = None,
) -> Findings:
    """Keep the users within a fan of directions, or in NLOS a patch of ground. Each seed puts it somewhere else."""
    effort, entrants = Effort.of(quick, seed, seeds, budget, bits, usual_seeds=8), chosen_learners(learners)
    populations, origin = (place or Place()).populations(quick, _USERS)
    scores: _Scores = {}
    with trials_in(folder, effort.budget) as trials:
        for population in populations:
            kind = _PATCH if population.name == "NLOS" and population.training.positions_m is not None else _FAN
            for width, each, crowd, sector in _crowds(population, kind, _SPREADS[kind][:: 1 + 2 * quick], effort.seeds):
                found = score_all(trials, entrants, crowd, beams, bits, each, sector)
                found[_CLASSICAL] = classical_score(crowd, bits)
                scores.setdefault(f"{population.name}: {kind}", {}).setdefault(width, []).append(found)
    if not scores:
        raise InputError(f"no crowd has {FEWEST_USERS} users to learn from and as many held out; give more `users=`")
    rows = [
        {"users": name, "spread": width, "codebook": label}
        | {"percent_of_egc": mean_interval(own[:, 0]), "points_ahead": mean_interval(own[:, 0] - rival[:, 0])}
        | {"loss_db": mean_interval(own[:, 1]), "ahead_db": mean_interval(rival[:, 1] - own[:, 1])}
        for name, widths in scores.items()
        for width, runs in widths.items()
        for label in runs[0]
        for own, rival in [[np.array([run[key] for run in runs]) for key in (label, _CLASSICAL)]]
    ]
    notes = [
        f"{origin} Codebooks have {beams} beams of {bits} bits. {effort}",
        f"The {_CLASSICAL} span the whole sector, as in the paper. In a fan, the widened beams tile the fan. "
        f"A spread is left out if no crowd has {FEWEST_USERS} users to learn from and as many held out.",
        MEASURES,
    ]
    return Findings(
        f"Where {beams} beams beat {CLASSICAL_BEAMS}",
        notes,
        [ResultTable("spread", f"Held-out users. A lead is over {_CLASSICAL}, crowd by crowd.", rows)],
        [Plot("spread", "Both measures against the users' spread, with 95 % intervals.", _plot(scores))],
    )


def _crowds(
    population: Population, kind: str, widths: Sequence[int], seeds: range
) -> Iterator[tuple[int, int, Population, Sector | None]]:
    """Centre each crowd on a random held-out user who has enough others near. A fan stays within the users' span."""
    halves = population.training, population.held_out
    if kind == _PATCH:
        places = [np.asarray(half.positions_m)[:, :2] for half in halves]
    else:  # a user's direction is that of its best steering beam
        beams = halves[0].array.response(unit_vectors(np.pi / 2, np.radians(_AZIMUTHS_DEG))).conj()
        places = [_AZIMUTHS_DEG[covariances_of(half).power(beams).argmax(axis=1), None] for half in halves]
    low, high = np.percentile(places[0], [1, 99])
    for width, seed in product(widths, seeds):
        rng, middle = np.random.default_rng(seed), (low + high) / 2
        for centre in rng.permutation(places[1]):
            sector = None
            if kind == _FAN:
                centre = centre.clip(min(low + width / 2, middle), max(high - width / 2, middle))
                sector = Sector((max(centre.item() - width / 2, -90), min(centre.item() + width / 2, 90)))
            inside = [np.flatnonzero(np.linalg.norm(each - centre, axis=1) <= width / 2) for each in places]
            if min(map(len, inside)) >= FEWEST_USERS:
                kept = (
                    half.subset(rng.permutation(own)[:_MOST_USERS]) for half, own in zip(halves, inside, strict=True)
                )
                yield width, seed, Population(population.name, *kept), sector
                break


def _plot(scores: _Scores) -> Figure:
    with new_figure(len(scores), 2, (8.0, 0.9 + 2.9 * len(scores))) as (figure, panels):
        for axes, (name, measure) in zip(panels, product(scores, range(2)), strict=True):
            widths = scores[name]
            for index, label in enumerate(next(iter(widths.values()))[0]):
                values: Floats = np.array([[run[label][measure] for run in runs] for runs in widths.values()])
                mean, low, high = band(values)
                colour, line = (INK, "--") if label == _CLASSICAL else (COLOURS[index % len(COLOURS)], "o-")
                axes.plot(list(widths), mean, line, color=colour, label=label)
                axes.fill_between(list(widths), low, high, color=colour, alpha=0.12, linewidth=0)
            axes.set(xscale="log", xlabel=name, ylabel=("Mean gain (% of EGC)", "Mean loss (dB)")[measure])
            axes.set_xticks(list(widths), map(str, widths))
            axes.minorticks_off()
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
