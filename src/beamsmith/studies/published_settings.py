"""The codebook paper's own agents under each reading of what it leaves open, against the same agents never updated."""

from pathlib import Path
from typing import Any

import numpy as np

from beamsmith.channel.covariance import covariances_of
from beamsmith.codebook.optimise.fitting import fit_beams
from beamsmith.learn.marl.settings import PRESETS, MarlSettings
from beamsmith.learn.registry import find_learner, marl_learner, mean_loss_db
from beamsmith.report.style import new_figure
from beamsmith.studies.findings import Findings, Plot, ResultTable
from beamsmith.studies.place import Place
from beamsmith.studies.trials import Effort, band, spread, trials_in

_NARROW = {"actor_width": 56, "critic_width": 168}  # a tenth of the width, so that a sweep takes minutes
_SLOW = {"actor_rate": (1e-4, 1e-4), "critic_rate": (1e-3, 1e-3)}  # DDPG's own (Lillicrap et al., 2016)
READINGS: dict[str, dict[str, Any]] = {
    "The preset": {},
    "Noise 1.5 to 0.1 rad": {"noise_rad": (1.5, 0.1), "noise_reversion": 0.15},
    "Noise 0.2 rad": {"noise_rad": (0.2, 0.2)},
    "Discount 0.9": {"discount": 0.9},
    "Discount 0.9, τ the share kept": {"discount": 0.9, "target_rate": 0.05},
    "Phases carry over, 20 steps": {"sessions": False, "episode_steps": 20},
    "Not the paper's: DDPG's learning rates": _SLOW,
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
    """Change the `published` preset in one way at a time, for the site's NLOS users if it has any."""
    effort = Effort.of(quick, seed, seeds, budget, bits, usual_seeds=3)
    find_learner("marl-published")
    populations, origin = (place or Place()).populations(quick)
    training, judges = populations[-1].training, populations[-1].judges
    exact = fit_beams(covariances_of(training), training.array, beams, bits, np.random.default_rng(seed))
    gaps = {}  # (learning or control, seeds)
    with trials_in(folder, effort.budget) as trials:

        def gaps_db(settings: MarlSettings, label: str) -> list[float]:
            learned = (trials.beams(marl_learner(settings, label), training, beams, bits, n) for n in effort.seeds)
            return [mean_loss_db(judges, weights) - mean_loss_db(judges, exact.weights) for weights in learned]

        for name, changes in list(READINGS.items())[: 2 if quick else None]:
            settings = PRESETS["published"].changed(**_NARROW, **changes)
            # Readings that differ only in how they learn share a control.
            control = f"Control, {settings.environment}, {changes.get('noise_rad')}"
            gaps[name] = np.array([gaps_db(settings, name), gaps_db(settings.without_updates(), control)])
    rows = [
        {"reading": name, "gap_db": spread(own), "control_gap_db": spread(control), "learned_db": spread(control - own)}
        for name, (own, control) in gaps.items()
    ]
    with new_figure() as (figure, (axes,)):
        for side, label in enumerate(("Learning", "Never updated")):
            mean, _, high = band(np.array([pair[side] for pair in gaps.values()]))
            axes.barh(np.arange(len(gaps)) + 0.4 * side - 0.2, mean, 0.4, xerr=high - mean, label=label)
        axes.set_yticks(range(len(gaps)), list(gaps))
        axes.set(xlabel="Gap to the exact fit (dB)", ylim=(len(gaps) - 0.5, -0.5))
        figure.legend(loc="outside lower center", ncols=2)
    notes = [
        f"{origin} {beams} agents learn beams of {bits} bits for the {populations[-1].name} users. {effort}",
        "The networks are a tenth of the paper's width. For the full width, give the study `measurements` the learners "
        "marl-published and marl-published-no-updates. A control has the same noise and the same choice of beams by "
        "reports, so it is a random search. What is learned is its gap less that of the agents, seed by seed.",
    ]
    return Findings(
        "The published agents, under each reading",
        notes,
        [ResultTable("readings", "Mean loss of held-out users, less that of beams fitted to exact channels.", rows)],
        [Plot("readings", "Each reading beside its control, with 95 % intervals.", figure)],
    )
