"""The codebook paper's Figures 9 and 10: four users' sum rate against SNR, with exact and with noisy channels."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from beamsmith.channel.covariance import covariances_of
from beamsmith.codebook.steering import best_steering_subset
from beamsmith.codebook.widened import widened_codebook
from beamsmith.core.arrays import Complexes, Floats
from beamsmith.core.errors import check_range
from beamsmith.core.intervals import mean_interval
from beamsmith.learn.registry import find_learner
from beamsmith.link.baselines import fully_digital_rates
from beamsmith.link.sparse_channels import SparseChannels
from beamsmith.report.style import new_figure
from beamsmith.studies import precoders
from beamsmith.studies.findings import Findings, Plot, ResultTable
from beamsmith.studies.place import USER_ARRAY, Place, Population
from beamsmith.studies.scores import BEST_STEERING, WIDENED
from beamsmith.studies.trials import Effort, Trials, chosen_learners, trials_in

if TYPE_CHECKING:
    from beamsmith.learn.rivals.cnn_mimo import CnnMimo

_SNRS_DB = np.arange(-20.0, 21.0, 5.0)
_SITE_GROUPS = 200
_BELIEFS = ("exact", "noisy")

_Rates = dict[str, Floats]  # by method: (beliefs, SNRs, samples)


def sum_rate(
    *,
    quick: bool = False,
    place: Place | None = None,
    beams: int = 8,
    bits: int = 3,
    seed: int = 0,
    seeds: int | None = None,
    budget: int | None = None,
    folder: Path | None = None,
) -> Findings:
    """Run both readings of the figures: four beams learned for each draw of four users, and `beams` for the site."""
    effort = Effort.of(quick, seed, seeds, budget, bits, usual_seeds=5)
    check_range("the number of beams", beams, precoders.USERS, np.inf)
    chosen_learners(precoders.LEARNED)
    populations, origin = (place or Place()).populations(quick)
    rng, draws = np.random.default_rng(seed), precoders.DRAWS_PER_SEED * len(effort.seeds)
    arrays = populations[0].training.array, USER_ARRAY
    truth = SparseChannels.draw(*arrays, draws, rng)
    with trials_in(folder, effort.budget) as trials:
        learned = precoders.learn_each_draw(trials, truth, effort)
        cnn = precoders.train_cnn(SparseChannels.draw(*arrays, precoders.TRAINING_DRAWS, rng), bits, quick, rng)
        readings = {"Five random paths": _rates(truth, bits, cnn, learned, rng)}
        readings |= {
            f"Site, {population.name}": _at_site(trials, population, beams, effort, quick, rng)
            for population in populations
        }
    summary = [
        {"users": reading, "method": method}
        | {f"{belief}_at_20_db": mean_interval(values[row, -1]) for row, belief in enumerate(_BELIEFS)}
        | {
            f"{belief}_percent_of_mo": mean_interval(100 * values[row, -1] / rates["MO"][row, -1])
            for row, belief in enumerate(_BELIEFS)
        }
        for reading, rates in readings.items()
        for method, values in rates.items()
    ]
    points = [
        {"users": reading, "method": method, "channels": _BELIEFS[row], "snr_db": _SNRS_DB[step], "sample": sample}
        | {"sum_rate_bps_hz": rate}
        for reading, rates in readings.items()
        for method, values in rates.items()
        for (row, step, sample), rate in np.ndenumerate(values)
    ]
    notes = [
        f"{origin} Phases have {bits} bits. {effort}",
        f"With five random paths, MARL and DRL learn four beams for each of {draws} draws of four static users, from "
        f"at most {precoders.DRAW_TRANSMISSIONS:,} transmissions, and the intervals are over the draws. At the site "
        f"they learn one codebook of {beams} beams for each seed, which serves {_SITE_GROUPS} groups of four held-out "
        "users, as do the widened and the best steering beams. The other methods design new beams for every group.",
        f"{precoders.METHOD} Noisy channels and array responses have noise {precoders.BELIEF_SNR_DB:g} dB down.",
    ]
    return Findings(
        "Sum rate against SNR (Figures 9 and 10)",
        notes,
        [
            ResultTable("summary", "Sum rate in bit/s/Hz.", summary),
            ResultTable("rates", "Every sample.", points, shown=False),
        ],
        [Plot("sum-rate", "Four users' mean sum rate, with exact (left) and noisy (right) channels.", _plot(readings))],
    )


def _rates(
    truth: SparseChannels, bits: int, cnn: "CnnMimo", learned: Mapping[str, Complexes], rng: np.random.Generator
) -> _Rates:
    by_belief = []
    for known in (truth, truth.noisy(precoders.BELIEF_SNR_DB, rng)):
        designs = precoders.design(known, bits, cnn, learned, rng)
        by_belief.append(
            {"Fully digital": fully_digital_rates(truth.matrices, _SNRS_DB, known.matrices)}
            | {method: each.rates(truth.matrices, _SNRS_DB) for method, each in designs.items()}
        )
    return {method: np.array([rates[method].sum(axis=-1) for rates in by_belief]) for method in by_belief[0]}


def _at_site(
    trials: Trials, population: Population, beams: int, effort: Effort, quick: bool, rng: np.random.Generator
) -> _Rates:
    training, held_out = population.training, population.held_out
    cnn = precoders.train_cnn(precoders.site_draws(training, precoders.TRAINING_DRAWS, rng), effort.bits, quick, rng)
    by_seed, array = [], training.array
    rivals = {
        WIDENED: widened_codebook(array, beams, effort.bits).weights,
        BEST_STEERING: best_steering_subset(covariances_of(training), array, beams, effort.bits).weights,
    }
    for seed in effort.seeds:
        learned = {
            learner.label: trials.beams(learner, training, beams, effort.bits, seed)
            for learner in map(find_learner, precoders.LEARNED)
        } | rivals
        by_seed.append(_rates(precoders.site_draws(held_out, _SITE_GROUPS, rng), effort.bits, cnn, learned, rng))
    return {method: np.stack([rates[method].mean(axis=-1) for rates in by_seed], axis=-1) for method in by_seed[0]}


def _plot(readings: dict[str, _Rates]) -> Figure:
    with new_figure(len(readings), 2, (8.0, 0.8 + 2.7 * len(readings)), sharex=True, sharey="row") as (figure, panels):
        for index, axes in enumerate(panels):
            reading, belief = list(readings)[index // 2], index % 2
            for method, values in readings[reading].items():
                axes.plot(_SNRS_DB, values[belief].mean(axis=1), label=method, marker="o" * (method == "MARL"))
            axes.set(title=f"{reading}; {_BELIEFS[belief]} channels", xlabel="SNR (dB)", ylabel="Sum rate (bit/s/Hz)")
            axes.label_outer()
        figure.legend(*panels[-1].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
