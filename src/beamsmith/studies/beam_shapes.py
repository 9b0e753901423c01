"""The codebook paper's Figure 6, beam patterns by phase bits, and Figures 7 and 8, gain by number of beams."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from beamsmith.antenna.geometry import unit_vectors
from beamsmith.channel.covariance import covariances_of
from beamsmith.codebook.optimise.fitting import fit_beams
from beamsmith.codebook.steering import best_steering_subset
from beamsmith.codebook.widened import widened_codebook
from beamsmith.core.arrays import Floats, squared_magnitude
from beamsmith.core.intervals import mean_interval
from beamsmith.learn.registry import Learner, find_learner, mean_loss_db
from beamsmith.report.style import COLOURS, INK, MUTED, new_figure
from beamsmith.studies.findings import Findings, Plot, ResultTable
from beamsmith.studies.place import Place
from beamsmith.studies.scores import (
    BEST_STEERING,
    CLASSICAL_BEAMS,
    EXACT,
    MEASURES,
    WIDENED,
    classical_score,
    score_all,
)
from beamsmith.studies.trials import Effort, band, chosen_learners, trials_in

_BITS, _QUICK_BITS = (1, 2, 3, 4), (1, 3)
_SIZES, _QUICK_SIZES = (4, 6, 8, 12, 16, 32), (4, 8)
_AZIMUTHS_DEG = np.linspace(-90, 90, 721)


def beam_patterns(
    *,
    quick: bool = False,
    place: Place | None = None,
    beams: int = 9,
    seed: int = 0,
    seeds: int | None = None,
    budget: int | None = None,
    folder: Path | None = None,
) -> Findings:
    """Learn a codebook by MARL for each resolution of the phase shifters, and draw it."""
    effort, marl = Effort.of(quick, seed, seeds, budget, 1, usual_seeds=1), find_learner("marl")
    populations, origin = (place or Place()).populations(quick)
    array, resolutions = populations[0].training.array, _QUICK_BITS if quick else _BITS
    responses = array.response(unit_vectors(np.pi / 2, np.radians(_AZIMUTHS_DEG)))
    losses, gains = [], {}
    with trials_in(folder, effort.budget) as trials:
        for population, bits in product(populations, resolutions):
            learned = [trials.beams(marl, population.training, beams, bits, each) for each in effort.seeds]
            users = covariances_of(population.training)
            widened, steering = widened_codebook(array, beams, bits), best_steering_subset(users, array, beams, bits)
            exact = fit_beams(users, array, beams, bits, np.random.default_rng(seed))
            gains[population.name, bits] = squared_magnitude(responses @ learned[0].T)
            losses.append(
                {
                    "users": population.name,
                    "bits": bits,
                    "marl_loss_db": mean_interval([mean_loss_db(population.judges, weights) for weights in learned]),
                    "widened_loss_db": mean_loss_db(population.judges, widened.weights),
                    "best_steering_loss_db": mean_loss_db(population.judges, steering.weights),
                    "exact_fit_loss_db": mean_loss_db(population.judges, exact.weights),
                }
            )
    size_in = (8.0, 0.5 + 1.6 * len(resolutions))
    with new_figure(len(resolutions), len(populations), size_in, sharex=True, sharey=True) as (figure, panels):
        for axes, (bits, population) in zip(panels, product(resolutions, populations), strict=True):
            axes.plot(_AZIMUTHS_DEG, gains[population.name, bits], linewidth=1)
            axes.set(title=f"{population.name}, {bits} bit{'s' * (bits > 1)}", xlabel="Azimuth (°)", ylabel="Gain")
            axes.set(xlim=(-90, 90), xticks=range(-90, 91, 30), ylim=(0, array.elements))
            axes.label_outer()
    points = [
        {"users": name, "bits": bits, "beam": beam, "azimuth_deg": _AZIMUTHS_DEG[step], "gain": value}
        for (name, bits), gain in gains.items()
        for (beam, step), value in np.ndenumerate(gain.T)
    ]
    return Findings(
        "Learned beam patterns by phase bits (Figure 6)",
        [f"{origin} MARL learns {beams} beams. {effort}"],
        [
            ResultTable("losses", "Mean loss of the held-out users.", losses),
            ResultTable("patterns", "The first seed's patterns.", points, shown=False),
        ],
        [Plot("patterns", "Linear array gain in the horizontal plane, for the first seed.", figure)],
    )


def gain_by_beams(
    *,
    quick: bool = False,
    place: Place | None = None,
    learners: Sequence[Learner | str] = ("marl", "drl", "probe"),
    bits: int = 3,
    seed: int = 0,
    seeds: int | None = None,
    budget: int | None = None,
    folder: Path | None = None,
) -> Findings:
    """Find how many learned beams match 32 steered ones, in the paper's measure and in ours."""
    effort, entrants = Effort.of(quick, seed, seeds, budget, bits, usual_seeds=1), chosen_learners(learners)
    populations, origin = (place or Place()).populations(quick)
    sizes = [size for size in (_QUICK_SIZES if quick else _SIZES) if size <= min(c.training.users for c in populations)]
    points, needed, plots = [], [], []
    with trials_in(folder, effort.budget) as trials:
        for population in populations:
            scores: dict[str, Floats] = {}  # (measure, size, seed)
            for (row, size), (column, each) in product(enumerate(sizes), enumerate(effort.seeds)):
                for label, (share, loss_db) in score_all(trials, entrants, population, size, bits, each).items():
                    scores.setdefault(label, np.zeros((2, len(sizes), len(effort.seeds))))
                    scores[label][:, row, column] = share, loss_db
                    names = {"users": population.name, "codebook": label, "beams": size, "seed": each}
                    points.append(names | {"percent_of_egc": share, "loss_db": loss_db})
            classical = classical_score(population, bits)
            needed += [
                _beams_needed(population.name, label, sizes, values, classical) for label, values in scores.items()
            ]
            caption = (
                f"{population.name}, held-out users. {CLASSICAL_BEAMS} steered beams (dotted) reach "
                f"{classical[0]:.1f} % of EGC and lose {classical[1]:.2f} dB."
            )
            plots.append(Plot(population.name.lower().replace(" ", "-"), caption, _plot(sizes, scores, classical)))
    notes = [
        f"{origin} Phases have {bits} bits. {effort}",
        MEASURES,
    ]
    caption = f"The fewest beams, of {', '.join(map(str, sizes))}, that match {CLASSICAL_BEAMS} steered beams."
    tables = [ResultTable("needed", caption, needed), ResultTable("gains", "Every codebook.", points, shown=False)]
    return Findings("Gain against the number of beams (Figures 7 and 8)", notes, tables, plots)


def _beams_needed(
    population: str, label: str, sizes: list[int], scores: Floats, classical: tuple[float, float]
) -> dict[str, Any]:
    shares, losses_db = scores.mean(axis=2)
    matched = {"by_linear_gain": shares >= classical[0], "by_loss": losses_db <= classical[1]}
    needed = {name: sizes[good.argmax()] if good.any() else None for name, good in matched.items()}
    return {"users": population, "codebook": label, **needed}


def _plot(sizes: list[int], scores: dict[str, Floats], classical: tuple[float, float]) -> Figure:
    plain = {EXACT: (INK, "--"), WIDENED: (MUTED, "-"), BEST_STEERING: (MUTED, "--")}
    with new_figure(1, 2, (8.0, 4.0)) as (figure, panels):
        for measure, (axes, name) in enumerate(zip(panels, ("Mean gain (% of EGC)", "Mean loss (dB)"), strict=True)):
            for index, (label, values) in enumerate(scores.items()):
                colour, line = plain.get(label, (COLOURS[index % len(COLOURS)], "-"))
                mean, low, high = band(values[measure])
                axes.plot(sizes, mean, line, marker="" if label in plain else "o", color=colour, label=label)
                axes.fill_between(sizes, low, high, color=colour, alpha=0.15, linewidth=0)
            axes.axhline(classical[measure], color=MUTED, linestyle=":", label=f"{CLASSICAL_BEAMS} steered beams")
            axes.set(xscale="log", xlabel="Beams", ylabel=name)
            axes.set_xticks(sizes, map(str, sizes))
            axes.minorticks_off()
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
