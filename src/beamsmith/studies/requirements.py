"""The codebook paper's Table 3: what each method needs to know, tested by taking that knowledge away."""

from pathlib import Path

import numpy as np

from beamsmith.antenna.impairments import UNCALIBRATED
from beamsmith.core.arrays import Floats, squared_magnitude, to_db
from beamsmith.core.intervals import mean_interval
from beamsmith.link.precoding import Precoding, combine
from beamsmith.link.sparse_channels import SparseChannels
from beamsmith.report.style import new_figure
from beamsmith.studies import precoders
from beamsmith.studies.findings import Findings, Plot, ResultTable
from beamsmith.studies.place import Place
from beamsmith.studies.trials import Effort, band, chosen_learners, trials_in

_SNR_DB = 10.0
_POOR_BELIEF_SNR_DB = 0.0
_CLAIMS = (
    *("no_perfect_csi", "no_csi_feedback", "no_array_response", "avoids_rf_interference"),
    *("no_directions", "online", "not_iterative"),
)
# The paper's ticks, in the order of the claims, and what our implementation of the method is given.
_METHODS = {
    "MO": ("0001000", "channel matrices"),
    "SOMP": ("0001000", "channel matrices, and the array's response to each path"),
    "TS-HB": ("0000100", "a sweep of steering beams"),
    "CNN-MIMO": ("1001101", "noisy channel matrices; for training, exact ones and their paths"),
    "MARL": ("1111111", "RSRP, ACKs and uplink sounding; steering directions as a first guess"),
    "DRL": ("1110111", "RSRP"),
}


def requirements(
    *,
    quick: bool = False,
    place: Place | None = None,
    bits: int = 3,
    seed: int = 0,
    seeds: int | None = None,
    budget: int | None = None,
    folder: Path | None = None,
) -> Findings:
    """Serve draws of four of a site's held-out users, with full knowledge, with poor channels, and uncalibrated."""
    effort = Effort.of(quick, seed, seeds, budget, bits, usual_seeds=5)
    chosen_learners(precoders.LEARNED)
    populations, origin = (place or Place()).populations(quick)
    population, rng = populations[-1], np.random.default_rng(seed)
    training, held_out = population.training, population.held_out
    truth = precoders.site_draws(held_out, precoders.DRAWS_PER_SEED * len(effort.seeds), rng)
    offsets = [UNCALIBRATED.draw(truth.array.elements, rng).factors for _ in truth.matrices]
    faulty = truth.uncalibrated(np.array(offsets)[:, None, None])
    with trials_in(folder, effort.budget) as trials:
        learned, relearned = (precoders.learn_each_draw(trials, users, effort) for users in (truth, faulty))
    cnn = precoders.train_cnn(precoders.site_draws(training, precoders.TRAINING_DRAWS, rng), bits, quick, rng)

    exact = precoders.design(truth, bits, cnn, learned, rng)
    cases = {
        "full_knowledge": (truth, exact),
        "poor_channels": (truth, precoders.design(truth.noisy(_POOR_BELIEF_SNR_DB, rng), bits, cnn, learned, rng)),
        "uncalibrated": (faulty, precoders.design(faulty, bits, cnn, relearned, rng)),
    }
    rates = {
        case: np.array([designs[method].rates(users.matrices, _SNR_DB)[0].sum(axis=-1) for method in _METHODS])
        for case, (users, designs) in cases.items()
    }
    measured = [
        {"method": method, "is_given": given}
        | {case: mean_interval(values[row]) for case, values in rates.items()}
        | {"rf_leakage_db": mean_interval(_leakage_db(truth, exact[method]))}
        for row, (method, (_, given)) in enumerate(_METHODS.items())
    ]
    claimed = [
        {"method": method} | {claim: "yes" if tick == "1" else "no" for claim, tick in zip(_CLAIMS, ticks, strict=True)}
        for method, (ticks, _) in _METHODS.items()
    ]
    with new_figure() as (figure, (axes,)):
        for index, (case, values) in enumerate(rates.items()):
            mean, _, high = band(values)
            places = np.arange(len(mean)) + 0.27 * (index - 1)
            axes.bar(places, mean, 0.27, yerr=high - mean, label=case.replace("_", " ").capitalize())
        axes.set_xticks(range(len(_METHODS)), list(_METHODS))
        axes.set(ylabel="Sum rate (bit/s/Hz)")
        figure.legend(loc="outside lower center", ncols=3)
    notes = [
        f"{origin} Every method designs four beams of {bits} bits for each of {len(truth.matrices)} draws of four "
        f"static held-out users ({population.name}). "
        f"MARL and DRL may spend {min(effort.budget, precoders.DRAW_TRANSMISSIONS):,} beam transmissions on a draw. "
        "The intervals are over the draws.",
        f"{precoders.METHOD} It is {_SNR_DB:g} dB here. Poor channels are as noisy as they are strong. An uncalibrated "
        "array has a random phase offset on every element, which the channels contain and the array responses do not. "
        "RF leakage is what a user hears of the other three analog beams, against its strongest, before zero-forcing.",
    ]
    tables = [
        ResultTable("measured", "Sum rate in bit/s/Hz when knowledge is taken away.", measured),
        ResultTable("claimed", "The paper's table.", claimed),
    ]
    plots = [Plot("requirements", "Sum rate when knowledge is taken away, with 95 % intervals.", figure)]
    return Findings("What each method needs to know (Table 3)", notes, tables, plots)


def _leakage_db(users: SparseChannels, design: Precoding) -> Floats:
    power = squared_magnitude(combine(users.matrices, design.combiners) @ design.analog.mT)
    return np.asarray(to_db((power.sum(axis=-1) / power.max(axis=-1) - 1).clip(1e-6)).mean(axis=-1))
