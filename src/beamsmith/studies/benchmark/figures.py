"""The benchmark's figures."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from beamsmith.report.style import COLOURS, new_figure
from beamsmith.studies.benchmark.scores import Score
from beamsmith.studies.findings import Plot

_COLUMNS = 3
_MOST_NAME_CHARACTERS = 40


def plots_of(task: str, scores: Sequence[Score]) -> list[Plot]:
    """Return the figures of one task's scores."""
    if not (scores := [score for score in scores if score.measures]):
        return []
    names = dict.fromkeys(score.entrant.name for score in scores)
    colours = {name: COLOURS[number % len(COLOURS)] for number, name in enumerate(names)}
    budgets = sorted({score.budget for score in scores})
    last = [score for score in scores if score.budget == budgets[-1]]
    at = f"in the {task} task, at a budget of {budgets[-1]:,}"
    plots = [
        Plot(f"{task}-loss", f"Mean loss {at}, with 95 % intervals.", _means(last, colours)),
        Plot(f"{task}-users", f"The held-out users' losses {at}, over all seeds.", _distributions(last, colours)),
    ]
    if len(budgets) > 1:
        caption = f"Mean loss against the budget in the {task} task, with 95 % intervals."
        plots.append(Plot(f"{task}-budget", caption, _by_budget(scores, budgets, colours)))
    return plots


def _mean_and_margins(score: Score) -> tuple[float, float, float]:
    found = score.measures["mean_loss"].interval
    low, high = found.ci95 or (found.mean, found.mean)
    return found.mean, found.mean - low, high - found.mean


def _legend(figure: Figure, colours: dict[str, str]) -> None:
    handles = [Line2D([], [], color=colour, marker="o") for colour in colours.values()]
    labels = [name[:_MOST_NAME_CHARACTERS] for name in colours]
    figure.legend(handles, labels, loc="outside upper center", ncols=2)


def _means(scores: Sequence[Score], colours: dict[str, str]) -> Figure:
    sites = list(dict.fromkeys(score.site for score in scores))
    with new_figure(size_in=(7.2, 1.6 + len(sites) * (0.15 + 0.11 * len(colours)))) as (figure, (axes,)):
        for score in scores:
            mean, below, above = _mean_and_margins(score)
            name = score.entrant.name
            row = sites.index(score.site) + 0.7 * ((list(colours).index(name) + 0.5) / len(colours) - 0.5)
            axes.errorbar(mean, row, xerr=[[below], [above]], fmt="o", color=colours[name])
        axes.set_yticks(range(len(sites)), [site[:_MOST_NAME_CHARACTERS] for site in sites])
        axes.set(xlabel="Mean loss (dB); less is better", xlim=(0, None), ylim=(len(sites) - 0.5, -0.5))
        axes.grid(False, axis="y")
        for row in range(1, len(sites), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="black", alpha=0.04, linewidth=0)
        _legend(figure, colours)
    return figure


@contextmanager
def _panels(scores: Sequence[Score], colours: dict[str, str]) -> Iterator[tuple[Figure, dict[str, Axes]]]:
    sites = list(dict.fromkeys(score.site for score in scores))
    rows, columns = -(-len(sites) // _COLUMNS), min(len(sites), _COLUMNS)
    with new_figure(rows, columns, (7.2, 1.2 + 2.1 * rows)) as (figure, panels):
        for site, axes in zip(sites, panels, strict=False):
            axes.set_title(site[:_MOST_NAME_CHARACTERS])
        for spare in panels[len(sites) :]:
            spare.remove()
        _legend(figure, colours)
        yield figure, dict(zip(sites, panels, strict=False))


def _distributions(scores: Sequence[Score], colours: dict[str, str]) -> Figure:
    scores, shares = [score for score in scores if len(score.loss_db)], np.linspace(0, 0.99, 100)
    with _panels(scores, colours) as (figure, panels):
        for score in scores:
            panels[score.site].plot(np.quantile(score.loss_db, shares), shares, color=colours[score.entrant.name])
        figure.supxlabel("Loss (dB)", size="medium")
        figure.supylabel("Share of users with less", size="medium")
    return figure


def _by_budget(scores: Sequence[Score], budgets: Sequence[int], colours: dict[str, str]) -> Figure:
    curves: dict[tuple[str, str], list[tuple[float, ...]]] = {}
    for score in scores:
        curves.setdefault((score.site, score.entrant.name), []).append((score.budget, *_mean_and_margins(score)))
    with _panels(scores, colours) as (figure, panels):
        for (site, name), points in curves.items():
            spent, mean, below, above = np.array(points).T
            panels[site].plot(spent, mean, "o-", color=colours[name])
            panels[site].fill_between(spent, mean - below, mean + above, color=colours[name], alpha=0.15, linewidth=0)
        for axes in panels.values():
            axes.set_xscale("log")
            axes.set_xticks(budgets, [f"{budget:,}" for budget in budgets])
            axes.minorticks_off()
        figure.supxlabel("Beam transmissions in training", size="medium")
        figure.supylabel("Mean loss (dB)", size="medium")
    return figure
