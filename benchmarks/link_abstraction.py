"""How far the SINR-to-error abstraction is from the full chain, on channels that it was not fitted to.

`--fit` instead prints new constants for `beamsmith.link.abstraction`, from random tapped delay lines.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_ndtr, ndtri

from beamsmith.antenna.array import AntennaArray
from beamsmith.channel.geometric import geometric_site
from beamsmith.channel.storage import read_channels
from beamsmith.channel.tr38901.sector import sector_channels
from beamsmith.codebook.steering import steering_codebook
from beamsmith.core.arrays import complex_normal, from_db
from beamsmith.link.abstraction import CALIBRATIONS, Calibration, error_probability, signal_and_interference
from beamsmith.link.cell import Cell
from beamsmith.link.chain import send_slots
from beamsmith.link.slot import BITS_PER_SYMBOL, SlotFormat
from beamsmith.link.taps import Taps

OFFSETS_DB = np.array([-1.5, -0.75, -0.25, 0.25, 0.75])


def sampled(effective, slot):
    return effective[..., np.searchsorted(slot.fft_offsets_hz, slot.sampled_offsets_hz)]


def with_signal(effective, gain_db):
    """Change each user's own stream by `gain_db` (..., users), and leave its interference alone."""
    return effective * from_db(np.eye(effective.shape[-2]) * gain_db[..., None] / 2)[..., None]


def predicted_threshold_db(effective, slot):
    """The change of each user's signal at which the abstraction gives 10 % block errors, in unit noise."""
    signal, interference = signal_and_interference(sampled(effective, slot))
    gain_db = np.zeros(signal.shape[:-1])
    for step_db in 64 / 2.0 ** np.arange(16):
        errors = error_probability(signal * from_db(gain_db)[..., None], interference, 1, CALIBRATIONS[slot.modulation])
        gain_db += np.where(errors > 0.1, step_db, -step_db)
    return gain_db


def delay_lines(slots, streams, slot, rng):
    """Eight Rayleigh taps over 10 to 500 ns, a direct path from −10 to 20 dB, and interference from −20 to 20 dB."""
    shape = (slots, streams, streams)
    delay_s = rng.exponential(size=(*shape, 8)).clip(0, 3) * 10 ** rng.uniform(-8, -6.3, (slots, streams, 1, 1))
    gains = complex_normal(rng, delay_s.shape) / 8**0.5
    gains[..., 0] += from_db(rng.uniform(-10, 20, shape) / 2)
    gains *= from_db(rng.uniform(-20, 20, (slots, streams, 1, 1)) / 2 + rng.uniform(-5, 0, (*shape, 1)))
    gains /= np.sqrt((np.abs(gains) ** 2).sum(axis=-1).mean())
    turns = (delay_s[..., None] * slot.fft_offsets_hz).astype(np.float32) * np.float32(-2 * np.pi)
    return 5 * np.einsum("...t,...ts->...s", gains.astype(np.complex64), np.cos(turns) + 1j * np.sin(turns))


def fit(slot, rng):
    """Maximise the likelihood of the chain's ACKs on channels that lie near the waterfall."""
    signal, interference, nack = [], [], []
    for streams in (1, 2, 4, 4, 4, 4):
        effective = delay_lines(1000, streams, slot, rng)
        gain_db = predicted_threshold_db(effective, slot) + rng.normal(0, 1, effective.shape[:2])
        effective = with_signal(effective, gain_db)
        for store, values in zip(
            (signal, interference), signal_and_interference(sampled(effective, slot)), strict=True
        ):
            store.extend(values.reshape(-1, values.shape[-1]).astype(np.float32))
        nack.extend(~send_slots(effective, 1, slot, rng).ack.ravel())
    signal, interference, nack = map(np.array, (signal, interference, nack))

    def cost(logs):
        errors = error_probability(signal, interference, 1, Calibration(*np.exp(logs).tolist())).clip(1e-5, 1 - 1e-5)
        return -np.log(np.where(nack, errors, 1 - errors)).mean()

    found = minimize(cost, np.log(CALIBRATIONS[slot.modulation]), method="BFGS", jac="3-point", options=_SEARCH)
    return Calibration(*(float(f"{value:.4g}") for value in np.exp(found.x)))


_SEARCH = {"finite_diff_rel_step": 1e-3, "gtol": 1e-4, "maxiter": 50}


def site_channels(site, groups, slot, rng):
    """Four users on distinct steering beams, each 20 dB above the noise before its signal is changed."""
    cell = Cell(site)
    choices = cell.sweep(steering_codebook(site.array, 16, 3).weights)
    users = cell.draw_groups(1000, rng)
    users = users[[len(set(beams)) == 4 for beams in choices.beam[users]]][:groups]
    weights = choices.weights[choices.beam[users]]
    effective = Taps.of(site).effective(cell.kept[users], choices.combiners[users], weights, slot.fft_offsets_hz)
    return (
        10 * effective / np.sqrt(signal_and_interference(effective.astype(complex))[0].mean(axis=-1))[..., None, None]
    )


def gaps_db(effective, slot, blocks, rng):
    """The chain's threshold for 10 % block errors less the abstraction's, per user. The chain's is a probit fit."""
    threshold_db = predicted_threshold_db(effective, slot)
    gaps = []
    for channel, start_db in zip(effective, threshold_db, strict=True):
        tried = with_signal(channel, start_db + OFFSETS_DB[:, None]).astype(np.complex64)
        errors = 1 - send_slots(np.broadcast_to(tried, (blocks, *tried.shape)), 1, slot, rng).ack.mean(axis=0)
        for rates in errors.T:

            def cost(values, rates=rates):
                z = ndtri(0.1) - np.exp(values[1]) * (OFFSETS_DB - values[0])
                return -(rates * log_ndtr(z) + (1 - rates) * log_ndtr(-z)).sum()

            gaps.append(minimize(cost, [0, 0], bounds=[(-5, 5), (-2, 2)]).x[0])
    return np.array(gaps)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--channels", type=Path, action="append", default=[], help="a traced site to add")
    parser.add_argument("--groups", type=int, default=6, help="groups of four users per site")
    parser.add_argument("--blocks", type=int, default=150, help="blocks per user at each of five levels")
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    if options.fit:
        for modulation in BITS_PER_SYMBOL:
            print(f'"{modulation}": {fit(SlotFormat(modulation), rng)},')
        return
    array, user_array = AntennaArray.parse("1x32"), AntennaArray.parse("1x4")
    sites = {
        "Generated site": geometric_site(array, 200, rng, user_array=user_array),
        "TR 38.901 UMa, NLOS": sector_channels(array, 60, rng, los=False, user_array=user_array),
    } | {path.stem: read_channels(path).subset(slice(None, None, 10)) for path in options.channels}
    print("| Channels | Modulation | Users | Mean gap (dB) | RMS gap (dB) | Largest gap (dB) |\n" + "|---" * 6 + "|")
    for name, site in sites.items():
        effective = site_channels(site, options.groups, SlotFormat(), rng)
        for modulation in BITS_PER_SYMBOL:
            gaps = gaps_db(effective, SlotFormat(modulation), options.blocks, rng)
            figures = f"{gaps.mean():+.2f} | {np.sqrt(np.mean(gaps**2)):.2f} | {np.abs(gaps).max():.2f}"
            print(f"| {name} | {modulation} | {len(gaps)} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
