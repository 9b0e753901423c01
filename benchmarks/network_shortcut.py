"""How far the simulator's shortcuts for weak interferers move its results from those with rays on every link.

Both models run the same drops to their end. Two runs part ways at their first different decision, so one pair is noisy,
and drawing the rays is much of its cost. Each drop's users are therefore offered in several orders, each as likely as
the first. Intervals are over the drops, which are independent. Most of the noise comes from when each run happens to
end, so blocking is also compared up to the earlier of the two ends.

`--levels` is sharper but indirect. It compares the interference that the two models deliver, and measures how far one
decibel of interference moves blocking. It would miss an error that leaves the distribution of levels as it is.
"""

import argparse

import numpy as np

from beamsmith.core.arrays import to_db
from beamsmith.core.checkpoints import Checkpoint
from beamsmith.core.compiled import kernel
from beamsmith.core.intervals import mean_interval
from beamsmith.network.links.fading import received_once
from beamsmith.network.scenario.loading import load_scenario
from beamsmith.network.snapshot.drop import Drop
from beamsmith.network.snapshot.kpis import paired_ratio, plus_minus
from beamsmith.network.snapshot.policies.rules import FirstFeasible
from beamsmith.network.snapshot.power_control import FEASIBLE, USER_POWER
from beamsmith.network.snapshot.runs import run_drops
from beamsmith.studies.stored_runs import stored_runs

SHORTCUTS = {"default": {}, "mean": {"channel.weak_links": "mean"}}
EVERY_RAY = {"channel.faded_links": 57}
MEASURES = "Users served", "Radiated power", "Active elements"
PERCENTILES, LISTENERS, READS_PER_LINK, STEP_DB = (50, 90, 99), 400, 4, 1.5


def offer_in_order(channels, order):
    """Return whether each user was blocked until the first outage, with NaN for the rest, and `MEASURES` then."""
    scheduler, blocked = FirstFeasible().scheduler(channels, None), np.full(len(order), np.nan, np.float16)
    for arrival, user in enumerate(order):
        if (verdict := scheduler.offer(user, channels.reach(user)[0], np.inf)) > USER_POWER:
            break
        blocked[arrival] = verdict != FEASIBLE
    return blocked, (np.sum(blocked == 0), scheduler.radiated_w, scheduler.elements.sum())


def run_drop(job):
    """The first order is the drop's own. The others shuffle its first cohort, which holds nearly all who arrive."""
    scenario, index, orders = job
    drop, rng = Drop(scenario, 0, index), np.random.default_rng(index)
    order, results = np.arange(scenario.max_arrivals), []
    for _ in range(orders):
        results.append(offer_in_order(drop.channels(), order.tolist()))
        rng.shuffle(order[: drop.cohort_size])
    drop.forget_channels()
    return dict(zip(("blocked", "measures"), map(np.array, zip(*results, strict=True)), strict=True))


@kernel
def interference_over_signal(channels, reads):
    """Each row of `reads` is a user, its sector, another sector, that one's beam, and a PRB."""
    ratios = np.empty(len(reads))
    for row in range(len(reads)):
        user, own, other, beam, prb = reads[row]
        (a, b), (c, d) = received_once(channels, user, own, 0, prb), received_once(channels, user, other, beam, prb)
        ratios[row] = abs(a.conjugate() * c + b.conjugate() * d) ** 2 / (abs(a) ** 2 + abs(b) ** 2) ** 2
    return ratios


def listen(job):
    """Return `PERCENTILES` of the interference from every sector of the other cells, on random beams and PRBs."""
    scenario, index, _ = job
    drop, rng = Drop(scenario.changed({"traffic.offered_users": LISTENERS}), 0, index), np.random.default_rng(index)
    channels, cell = drop.channels(), drop.layout.cell
    own = np.array([channels.reach(user)[0] for user in range(LISTENERS)])
    user, other = np.repeat(np.nonzero(cell[own, None] != cell), READS_PER_LINK, axis=1)
    beam, prb = (rng.integers(count, size=len(user)) for count in (len(scenario.catalogue), scenario.radio.prbs))
    ratios = interference_over_signal(channels.record, np.column_stack([user, own[user], other, beam, prb]))
    drop.forget_channels()
    return {"levels_db": to_db(np.percentile(ratios, PERCENTILES))}


def both_models(work, scenario, given):
    """Yield the shortcut's results and then every ray's, each stacked over the drops."""
    for name, changes in (given.shortcut, SHORTCUTS[given.shortcut]), ("rays", EVERY_RAY):
        model, stem = scenario.changed(changes), f"{work.__name__}-{name}-{given.orders}"
        jobs = {f"{stem}-{index}": (model, index, given.orders) for index in range(given.drops)}
        with Checkpoint(given.folder, {"scenario": given.scenario, "all_los": given.all_los}) as store:
            found = dict(stored_runs(store, work, jobs, given.workers))
        yield {key: np.array([found[job][key] for job in jobs], float) for key in found[f"{stem}-0"]}


def whole_drops(scenario, given):
    shortcut, rays = both_models(run_drop, scenario, given)
    blocking = {
        "Blocking, in points": np.nanmean(shortcut["blocked"], axis=2) - np.nanmean(rays["blocked"], axis=2),
        "The same, up to the earlier end": np.nanmean(shortcut["blocked"] - rays["blocked"], axis=2),
    }
    for label, gaps in blocking.items():
        yield label, plus_minus(mean_interval(gaps.mean(axis=1)), 100)
    found, reference = (model["measures"].mean(axis=1).T for model in (shortcut, rays))
    for label, gap, whole in zip(MEASURES, found - reference, reference, strict=True):
        yield label, plus_minus(paired_ratio(gap, whole), 100, " %")


def levels(scenario, given):
    def blocking(more_db):
        """Asking more SINR of a receiver with as much less noise is the same as raising all interference."""
        radio = scenario.radio
        changes = {"radio.eb_n0_db": radio.eb_n0_db + more_db, "radio.noise_figure_db": radio.noise_figure_db - more_db}
        (results,) = run_drops(
            scenario.changed(changes), [FirstFeasible()], given.drops, workers=given.workers
        ).values()
        return results.kpis["blocking_probability"]

    shortcut, rays = both_models(listen, scenario, given)
    for percentile, gaps_db in zip(PERCENTILES, (shortcut["levels_db"] - rays["levels_db"]).T, strict=True):
        yield f"Interference at percentile {percentile}", plus_minus(mean_interval(gaps_db), unit=" dB")
    slopes = (blocking(STEP_DB) - blocking(-STEP_DB)) / (2 * STEP_DB)
    yield "Points of blocking for each decibel", plus_minus(mean_interval(slopes), 100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", nargs="?", default="paper-5prb")
    parser.add_argument("--all-los", action="store_true")
    parser.add_argument("--shortcut", choices=SHORTCUTS, default="default")
    parser.add_argument("--levels", action="store_true")
    parser.add_argument("--drops", type=int, default=200)
    parser.add_argument("--orders", type=int, default=8)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--folder", help="keep the drops here, to resume or to add more")
    given = parser.parse_args()
    measure = levels if given.levels else whole_drops
    lines = list(measure(load_scenario(given.scenario, {"channel.all_los": given.all_los}), given))
    print(f"The shortcut less every ray, over {given.drops} drops:", *map(": ".join, lines), sep="\n")
