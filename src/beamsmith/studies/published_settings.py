"""The codebook paper's own agents under each reading of what it leaves open, against the same agents never updated."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from beamsmith.channel.covariance import covariances_of
from beamsmith.codebook.optimise.fitting import fit_beams
from beamsmith.core.arrays import Floats
from beamsmith.core.intervals import mean_interval
from beamsmith.learn.marl.settings import PRESETS, MarlSettings
from beamsmith.learn.registry import find_learner, marl_learner, mean_loss_db
from beamsmith.report.style import COLOURS, MUTED, new_figure
from beamsmith.studies.findings import Findings, Plot, ResultTable
from beamsmith.studies.place import Place
from beamsmith.studies.trials import Effort, trials_in

_NARROW = {"actor_width": 56, "critic_width": 168}  # a tenth of the width, so that a sweep takes minutes
_PRESET = "The preset"
# At the paper's rate of 0.01 the actors soon stick at ±π, which changes no beam. MADDPG's own code has a small penalty
# against that. This one is the best of 0.001, 1 and 30 on the generated district.
_PENALTY: dict[str, Any] = {"output_penalty": 30.0}
# These change how the agents act, so each needs a control of its own.
_ACTING: dict[str, dict[str, Any]] = {
    "Penalty; noise 1.5 to 0.1 rad": _PENALTY | {"noise_rad": (1.5, 0.1), "noise_reversion": 0.15},
    "Penalty; noise 0.2 rad": _PENALTY | {"noise_rad": (0.2, 0.2)},
    "Penalty; phases carry over": _PENALTY | {"sessions": False, "episode_steps": 20},
}
READINGS: dict[str, dict[str, Any]] = {
    _PRESET: {},
    "Penalty on the outputs": _PENALTY,
    "Penalty; discount 0.95": _PENALTY | {"discount": 0.95},
    "Penalty; τ is the share kept": _PENALTY | {"target_rate": 0.05},
    **_ACTING,
}


def published_settings(
    *,
    quick: bool = False,
    place: Place | None = None,
    beams: int = 4,
    bits: int = 3,
    seed: int = 0,
    seeds: int | None = None,
    budget: int | None = None,
    folder: Path | None = None,
) -> Findings:
    """Try each reading of the `published` preset on narrow networks, and run the best at the paper's width."""
    effort = Effort.of(quick, seed, seeds, budget, bits, usual_seeds=3)
    find_learner("marl-published")
    populations, origin = (place or Place()).populations(quick)
    training, judges, preset = populations[-1].training, populations[-1].judges, PRESETS["published"]
    exact = fit_beams(covariances_of(training), training.array, beams, bits, np.random.default_rng(seed))
    with trials_in(folder, effort.budget) as trials:

        def gaps_db(settings: MarlSettings, label: str) -> Floats:
            learned = (trials.beams(marl_learner(settings, label), training, beams, bits, n) for n in effort.seeds)
            return np.array([mean_loss_db(judges, each) - mean_loss_db(judges, exact.weights) for each in learned])

        gaps = {}  # the agents' and their control's, each (seeds,)
        for name, changes in list(READINGS.items())[: 2 if quick else None]:
            settings = preset.changed(**_NARROW, **changes)
            control = f"{name if name in _ACTING else _PRESET}, never updated"
            gaps[name] = gaps_db(settings, name), gaps_db(settings.without_updates(), control)
        best = min(gaps, key=lambda name: gaps[name][0].mean())
        wide = f"{best}, at the paper's width"
        gaps[wide] = gaps_db(preset.changed(**READINGS[best]), wide), gaps[best][1]
    rows = [
        {
            "reading": name,
            "gap_db": mean_interval(own),
            "control_gap_db": mean_interval(control),
            "learned_db": mean_interval(control - own),
        }
        for name, (own, control) in gaps.items()
    ]
    notes = [
        f"{origin} {beams} agents learn beams of {bits} bits for the {populations[-1].name} users. {effort}",
        "The networks are a tenth of the paper's width, except in the last row, which repeats the best reading. A "
        "control has the same noise and the same choice of beams by reports, so it is a random search. What is learned "
        "is its gap less that of the agents, seed by seed.",
    ]
    return Findings(
        "The published agents, under each reading",
        notes,
        [ResultTable("readings", "Mean loss of held-out users, less that of beams fitted to exact channels.", rows)],
        [Plot("readings", "Each reading beside its control. Bars are means, and dots are seeds.", _plot(gaps))],
    )


def _plot(gaps: dict[str, tuple[Floats, Floats]]) -> Figure:
    with new_figure() as (figure, (axes,)):
        for side, (label, colour) in enumerate((("Learning", COLOURS[0]), ("Never updated", MUTED))):
            values, places = np.array([pair[side] for pair in gaps.values()]), np.arange(len(gaps)) + 0.4 * side - 0.2
            axes.barh(places, values.mean(axis=1), 0.4, color=colour, alpha=0.5, label=label)
            axes.plot(values, places, "o", color=colour)
        axes.set_yticks(range(len(gaps)), [name.replace(", ", ",\n") for name in gaps])
        axes.set(xlabel="Gap to the exact fit (dB)", ylim=(len(gaps) - 0.5, -0.5))
        axes.grid(axis="y", visible=False)
        figure.legend(loc="outside lower center", ncols=2)
    return figure
