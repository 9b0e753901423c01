"""How far the simulator's shortcuts for weak interferers move its results from those with rays on every link.

Both models run the same drops to their end. Two runs part ways at their first different decision, so one pair is noisy,
and drawing the rays is most of its cost. Each drop's users are therefore offered in several orders, each as likely as
the first. Intervals are over the drops, which are independent. Much of the noise comes from when each run happens to
end, so blocking is also compared up to the earlier of the two ends.
"""

import argparse

import numpy as np

from beamsmith.core.checkpoints import Checkpoint
from beamsmith.core.intervals import mean_interval
from beamsmith.network.scenario.loading import load_scenario
from beamsmith.network.snapshot.drop import Drop
from beamsmith.network.snapshot.kpis import paired_ratio, plus_minus
from beamsmith.network.snapshot.policies.rules import FirstFeasible
from beamsmith.network.snapshot.power_control import FEASIBLE, USER_POWER
from beamsmith.studies.stored_runs import stored_runs

SHORTCUTS = {"default": {}, "mean": {"channel.weak_links": "mean"}}
EVERY_RAY = {"channel.faded_links": 57}
MEASURES = "Users served", "Radiated power", "Active elements"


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


def run_model(scenario, name, given):
    """Return who was blocked (drops, orders, arrivals), and the measures (drops, orders, measures)."""
    jobs = {f"{name}-{index}-{given.orders}": (scenario, index, given.orders) for index in range(given.drops)}
    with Checkpoint(given.folder, {"scenario": given.scenario, "all_los": given.all_los}) as store:
        found = dict(stored_runs(store, run_drop, jobs, given.workers))
    return (np.array([found[job][key] for job in jobs], float) for key in ("blocked", "measures"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", nargs="?", default="paper-5prb")
    parser.add_argument("--all-los", action="store_true")
    parser.add_argument("--shortcut", choices=SHORTCUTS, default="default")
    parser.add_argument("--drops", type=int, default=200)
    parser.add_argument("--orders", type=int, default=8)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--folder", help="keep the drops here, to resume or to add more")
    given = parser.parse_args()
    scenario = load_scenario(given.scenario, {"channel.all_los": given.all_los})
    blocked, found = run_model(scenario.changed(SHORTCUTS[given.shortcut]), given.shortcut, given)
    blocked_with_rays, with_rays = run_model(scenario.changed(EVERY_RAY), "rays", given)
    lines = {
        "Blocking, in points": np.nanmean(blocked, axis=2) - np.nanmean(blocked_with_rays, axis=2),
        "The same, among the users offered to both": np.nanmean(blocked - blocked_with_rays, axis=2),
    }
    print(f"The shortcut less every ray, over {given.drops} drops in {given.orders} orders each:")
    for label, gaps in lines.items():
        print(f"{label}: {plus_minus(mean_interval(gaps.mean(axis=1)), 100)}")
    for label, values, reference in zip(MEASURES, found.mean(axis=1).T, with_rays.mean(axis=1).T, strict=True):
        print(f"{label}: {plus_minus(paired_ratio(values - reference, reference), 100, ' %')}")
