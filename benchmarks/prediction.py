"""Beam prediction beside its rivals, on held-out users. Each part prints a table for docs/results.md."""

import argparse
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np

import beamsmith
from beamsmith import AntennaArray, BeamSearch, Goal, Predicting, Tracker
from beamsmith.antenna.hardware import AS_DRAWN
from beamsmith.channel.covariance import Covariances, covariances_of
from beamsmith.channel.maps.district import generate_district
from beamsmith.channel.raytrace.mast import Mast
from beamsmith.channel.raytrace.site import district_channels, trace_site
from beamsmith.channel.raytrace.users import Users
from beamsmith.channel.split import held_out_users, neighbour_blocks, split
from beamsmith.codebook.evaluate.held_out import HeldOutUsers
from beamsmith.codebook.steering import dft_codebook, steering_grid
from beamsmith.codebook.two_level import Audience, TwoLevelCodebook, fit_two_level
from beamsmith.codebook.widened import widened_codebook
from beamsmith.learn.prediction.from_sweeps import predictor_from_sweeps
from beamsmith.learn.prediction.learner import design_and_check
from beamsmith.learn.prediction.on_site import assess_on_site, learn_on_site
from beamsmith.learn.prediction.trial import as_reported, measured_dbm, searched, served
from beamsmith.learn.probing.estimation import estimate_users

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
UNIT_MW, NOISE_MW = 10**-8.5, 10**-10.5  # the simulated radio's median user, and 20 dB under it
MAPS = {"wharf": ("canarywharf.osm", (51.50375, -0.01843), 200), "ucla": ("ucla.osm", None, None)}
TUNED_ON = "district", "wharf", "street_1x32", "vehicles_1x32", "factory_1x32", "rosslyn_2x16"
FRESH = "ucla", "hot_spots"


@cache
def site_of(name):
    if name.startswith("district"):
        array = AntennaArray.parse(name.partition("_")[2] or "1x32", element="back-baffled")
        return district_channels(array=array)
    if name == "hot_spots":
        return beamsmith.geometric_site(AntennaArray.parse("1x32"), 2000, np.random.default_rng(11), los_share=0.5)
    if name in MAPS:
        file, place, bearing = MAPS[name]
        place = place or (34.0720, -118.4436)
        return beamsmith.trace(DATA / "maps" / file, place, Mast(height_m=10, bearing_deg=bearing)).channels
    return beamsmith.read_channels(DATA / "channels" / f"{name}.npz")


def in_mw(site, unit=None):
    users = covariances_of(site)
    users = users.subset(users.bound > 0)
    scale = UNIT_MW / (unit or np.median(users.element_power))
    return Covariances(users.vectors * np.float32(scale**0.5), users.starts, users.bound * scale)


def learn(seen, seed, **plan):
    return learn_on_site(seen, Goal(), Predicting(**plan), 64, beamsmith.Receiver(), seed).codebook


def loss_db(users, weights, chosen):
    return 10 * np.log10(users.bound / users.power(weights)[np.arange(users.users), chosen].clip(1e-30))


def heard(users, weights, rng):
    return measured_dbm(users.power(weights), NOISE_MW, rng)


def dft_loss_db(users, array, rng):
    dft = dft_codebook(array, 3).weights
    return loss_db(users, dft, heard(users, dft, rng).round().argmax(axis=1))


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def header(*names):
    row(*names)
    print("|---" * len(names) + "|")


def two_level_loss_db(levels, users, rng):
    chosen = levels.choose(heard(users, levels.wide.weights, rng), heard(users, levels.narrow.weights, rng).round())
    return loss_db(users, levels.narrow.weights, chosen).mean()


def rivals(site, seed, neural):
    """Textbook and fitted two-level searches, and the network. They all know the training users' exact channels."""
    (seen, unseen), array, rng = map(in_mw, split(site)), site.array, np.random.default_rng(seed)
    wide, dft, narrow = widened_codebook(array, 8, 3), dft_codebook(array, 3), steering_grid(array, 3, 4)
    sector = beamsmith.CoverageFloor().users(array)
    children = Audience.of(sector, dft, None).best_children(wide.weights, np.full((8, 4), -1))
    fitted = fit_two_level(seen, narrow, 3, rng, 8, 4, beamsmith.CoverageFloor())
    losses = [two_level_loss_db(levels, unseen, rng) for levels in (TwoLevelCodebook(wide, dft, children), fitted)]
    if not neural:
        return [*losses, np.nan, np.nan]
    from beamsmith.learn.rivals.learned_probing import train_learned_probing

    narrow = steering_grid(
        array, 3, (128 / array.elements) ** (1 if np.ptp(array.positions_wavelengths[:, 2]) == 0 else 0.5)
    )
    network = train_learned_probing(seen, narrow.weights, 8, NOISE_MW, rng)
    ranked, users = network.rank(heard(unseen, network.probes, rng).round(), 4), np.arange(unseen.users)
    refined = ranked[users, heard(unseen, narrow.weights, rng)[users[:, None], ranked].argmax(axis=1)]
    return losses + [loss_db(unseen, narrow.weights, chosen).mean() for chosen in (refined, ranked[:, 0])]


def sites(options):
    header(
        *("Site", "8 + 4", "8 alone", "When in doubt (measured)", "DFT sweep", "95th percentile, 8 + 4 and DFT"),
        *("Textbook two-level", "Fitted two-level", "Network, 8 + 4", "Network, 8 alone", "Swept level"),
    )
    given = right = users = 0
    for name in options.names or (*TUNED_ON, *FRESH):
        site, figures = site_of(name), []
        for seed in options.seeds:
            found = assess_on_site(learn(split(site)[0], seed), site, HeldOutUsers.of(site), 20.0, seed)
            ours, alone, patient, dft = (
                found.searches[key] for key in ("predicted", "unrefined", "when_in_doubt", "steering_all")
            )
            means = [search.quality.mean_loss_db.mean for search in (ours, alone, patient, dft)]
            tails = [search.quality.p95_loss_db.mean for search in (ours, dft)]
            figures.append([*means, patient.accuracy.sweep, *tails, found.swept_gain_db])
            for probability, share, count in found.reliability:
                if 0.85 <= probability < 0.95:
                    given, right, users = given + probability * count, right + share * count, users + count
        ours, alone, patient, dft, measured, tail, dft_tail, level = np.mean(figures, axis=0).tolist()
        others = map(float, rivals(site, options.seeds[0], options.neural))
        row(
            name,
            ours,
            alone,
            f"{patient:.2f} ({measured:.1f})",
            dft,
            f"{tail:.1f}, {dft_tail:.1f}",
            *others,
            f"{level:+.1f}",
        )
    print(f"\n{users:,} choices were given 85 to 95 %, {given / users:.1%} on average; {right / users:.1%} were right.")


def unvisited(options):
    """Cut a fifth of the directions out of the log, and let the users who stand there search."""
    header("Site", "Novel", "Given 85 % or more (right)", "8 alone", "8 + 4", "When in doubt (measured)", "DFT sweep")
    for name in options.names or ("street_1x32", "district", "wharf"):
        site, rng = site_of(name), np.random.default_rng(options.seeds[0])
        everyone, grid = covariances_of(site), steering_grid(site.array, None, 4).weights
        direction = everyone.power(grid).argmax(axis=1)
        low, high = np.quantile(direction[everyone.bound > 0], [0.55, 0.75])
        inside = (low <= direction) & (direction <= high)
        beams = learn(site.subset(~inside), options.seeds[0])
        users = in_mw(site.subset(inside), np.median(everyone.element_power[~inside]))
        weights, predictor = beams.swept_and_serving.weights, beams.predictor
        levels = heard(users, weights, rng)
        (alone, choices), (patient, spent, _) = served(predictor, levels, 0), searched(predictor, levels)
        sure = choices.probability[:, 0] >= 0.85
        right = f" ({np.mean((alone == users.power(weights).argmax(axis=1))[sure]):.0%})" if sure.any() else ""
        losses = [
            float(loss_db(users, weights, chosen).mean())
            for chosen in (alone, served(predictor, levels, 4)[0], patient)
        ]
        cells = f"{np.mean(choices.novelty > 0.5):.0%}", f"{sure.mean():.0%}{right}", *losses[:2]
        row(
            name, *cells, f"{losses[2]:.2f} ({8 + spent.mean():.1f})", float(dft_loss_db(users, site.array, rng).mean())
        )


def moving(options):
    """Held-out users of the district go straight on, report the swept beams every 40 ms, and are served later."""
    site, rng, city = site_of("district"), np.random.default_rng(options.seeds[0]), generate_district()
    beams, everyone = learn(split(site)[0], options.seeds[0], refine=0), covariances_of(site)
    unit, starts_m = np.median(everyone.element_power), site.positions_m[held_out_users(site)]
    weights, dft, tracker = (
        beams.swept_and_serving.weights,
        dft_codebook(site.array, 3).weights,
        Tracker(beams.predictor),
    )
    past_s, ahead_s = np.arange(-7, 1) * 0.04, np.array([0.02, 0.08, 0.16])
    header("Speed", "Ahead", "Tracked", "Latest report alone", "Latest DFT sweep", "Probability given (right)")
    for speed_km_h in 30, 60:
        turns = rng.uniform(0, 2 * np.pi, len(starts_m))
        steps_m = speed_km_h / 3.6 * np.column_stack([np.cos(turns), np.sin(turns), 0 * turns])
        places_m = starts_m + np.append(past_s, ahead_s)[:, None, None] * steps_m
        places_m = places_m[:, ~city.indoors(places_m.reshape(-1, 3)).reshape(11, -1).any(axis=0)]
        traced = trace_site(city, Mast(bearing_deg=0), Users.standing(places_m.reshape(-1, 3)), rng, site.array)
        users = covariances_of(traced.channels)
        reached = (users.bound.reshape(11, -1) > 0).all(axis=0)
        power, dft_power = (
            users.power(each).reshape(11, len(reached), -1)[:, reached] * (UNIT_MW / unit) for each in (weights, dft)
        )
        bounds, count = users.bound.reshape(11, -1)[:, reached] * UNIT_MW / unit, reached.sum()
        reports = as_reported(measured_dbm(power[:8, :, :8].reshape(-1, 8), NOISE_MW, rng), 4)
        latest = beams.predictor.rank(reports[-count:]).beams[:, 0]
        swept = measured_dbm(dft_power[7], NOISE_MW, rng).argmax(axis=1)
        for step, later_s in enumerate(ahead_s, 8):
            choices = tracker.rank(reports, past_s.repeat(count), np.tile(np.arange(count), 8), later_s)
            cases = (power, choices.beams[:, 0]), (power, latest), (dft_power, swept)
            losses = [10 * np.log10(bounds[step] / table[step, np.arange(count), chosen]) for table, chosen in cases]
            right = np.mean(choices.beams[:, 0] == power[step].argmax(axis=1))
            cells = (float(loss.mean()) for loss in losses)
            row(
                f"{speed_km_h} km/h", f"{1e3 * later_s:g} ms", *cells, f"{choices.probability.mean():.0%} ({right:.0%})"
            )


def measured(options):
    """Learn from the first half of each UCLA run, or from two in three DeepSense passes, and test on the rest."""
    runs = {}
    for file in sorted((DATA / "measured").glob("ucla_*.npz")):
        levels = np.load(file)["rsrp_dbm"].astype(float)
        levels = levels[np.isfinite(levels[:, :64]).any(axis=1) & (np.isfinite(levels[:, 64:100]).sum(axis=1) >= 18)]
        runs[file] = np.array_split(np.nan_to_num(levels, nan=-96), 2)
    passes = []
    for file in sorted((DATA / "sweeps").glob("*_pwr_*.npy")):
        tested = np.load(file.with_name(file.name.replace("unit1_pwr_60ghz", "seq_index"))).ravel() % 3 == 0
        passes.append([10 * np.log10(np.load(file)[side]) - 60 for side in (~tested, tested)])

    def lost_db(later, chosen):
        return later[:, :64].max(axis=1) - later[np.arange(len(later)), chosen]

    header("Radio", "Swept beams", "Mean loss (dB)", "Within 1 dB", "Each run")
    for radio, logs, counts in ("UCLA", runs.values(), (8, 6)), ("DeepSense", passes, (8, 4)):
        for count in counts if not options.names or radio in options.names else ():
            losses = []
            for earlier, later in logs:
                losses.append(lost_db(later, chosen_for(later, earlier, count, options.seeds[0])))
            summarise(radio, count, losses)
    for count in (8, 6) if not options.names or "probes" in options.names else ():
        losses = [
            lost_db(later, from_probes(file, earlier, later, count, options.seeds[0]))
            for file, (earlier, later) in runs.items()
        ]
        summarise("UCLA, from 36 random probes", count, losses)


def chosen_for(later, earlier, count, seed, among=None):
    """Do as `select --predict` does, without the twin that it judges."""
    blocks, rng = np.arange(len(earlier)) * 40 // len(earlier), np.random.default_rng(seed)
    beams = np.arange(earlier.shape[1])
    predictor = predictor_from_sweeps(earlier, beams, blocks, count, Predicting(0, None), rng, among)
    return predictor.rank(later[:, predictor.swept]).beams[:, 0]


def summarise(radio, count, losses):
    means = [loss.mean() for loss in losses]
    within = np.mean([np.mean(loss <= 1) for loss in losses])
    row(radio, count, float(np.mean(means)), f"{within:.0%}", ", ".join(f"{mean:.2f}" for mean in means))


@cache
def estimated(file, log):
    """Users as estimated from the random probes alone. Only the weights of the steering beams are known."""
    weights, array = np.exp(1j * np.radians(np.load(file)["phases_deg"])) / 6, AntennaArray.parse("1x36", 0.57)
    levels = np.frombuffer(log).reshape(-1, 36)
    reports = beamsmith.Reports(np.where(levels > -96, levels, np.nan))
    return weights, estimate_users(reports, beamsmith.Codebook(weights[64:100], array), np.random.default_rng(0))


def from_probes(file, earlier, later, count, seed):
    weights, estimate = estimated(file, earlier[:, 64:100].tobytes())
    users = estimate.users.subset(estimate.users.bound > 0)
    # The log's own levels stand for the random beams, and the estimates give the steering beams'.
    modelled = 10 * np.log10(users.power(estimate.hardware.driven(weights[:64])))
    known = earlier[estimate.users.bound > 0, 64:100]
    return chosen_for(later, np.hstack([modelled, known]), count, seed, among=np.arange(64, 100))


def speed(options):
    site, rng = district_channels(2860), np.random.default_rng(0)
    seen, unseen = map(in_mw, split(site))
    blocks = neighbour_blocks(seen.users, None)
    for plan in Predicting(effort=0.02), Predicting():  # the first compiles
        start, cpu = time.perf_counter(), time.process_time()
        beams = design_and_check(seen, blocks, site.array, Goal(), plan, AS_DRAWN, NOISE_MW, rng).codebook
    print(f"Design, {seen.users:,} users: {time.perf_counter() - start:.1f} s, {time.process_time() - cpu:.1f} CPU s")
    with tempfile.TemporaryDirectory() as folder:
        beamsmith.write_codebook(beams, Path(folder, "beams.json"))
        print(f"File: {Path(folder, 'beams.json').stat().st_size / 1e6:.2f} MB")
    reports = as_reported(np.resize(heard(unseen, beams.weights, rng), (100_000, 8)), 4)
    search, times_us = BeamSearch(beams.predictor), []
    for levels in reports[:10_000]:
        report = {beam: level for beam, level in enumerate(levels.tolist()) if level == level}
        start = time.perf_counter()
        search.decide(report)
        times_us.append(1e6 * (time.perf_counter() - start))
    print(
        "One decision, with its follow-ups: median {:.0f} µs, 99th percentile {:.0f} µs".format(
            *np.percentile(times_us, [50, 99])
        )
    )
    for top in 1, 4:
        start, cpu = time.perf_counter(), time.process_time()
        beams.predictor.rank(reports, top)
        rates = (len(reports) / seconds for seconds in (time.perf_counter() - start, time.process_time() - cpu))
        print("Batch, top {}: {:,.0f} users a second, {:,.0f} a CPU second".format(top, *rates))


def main():
    parts = {part.__name__: part for part in (sites, measured, unvisited, moving, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("names", nargs="*", help="sites, or for `measured` UCLA, DeepSense or probes")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--neural", action="store_true", help="train the learned-probing network too")
    options = parser.parse_args()
    parts[options.part](options)


if __name__ == "__main__":
    main()
