"""From a scenario and its traffic to policies that are ready to run."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.codebook import Codebook
from beamsmith.core.arrays import Bools, Floats
from beamsmith.core.checkpoints import Checkpoint, fingerprint
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.executors import run_tasks
from beamsmith.core.progress import progress
from beamsmith.core.source import SOURCE_AT_START
from beamsmith.network.coverage.sweeps import full_sweep, widened_sweep
from beamsmith.network.day.air import LEVEL_DB
from beamsmith.network.day.cover import Cover
from beamsmith.network.day.demand import Demand
from beamsmith.network.day.estimate import Estimate
from beamsmith.network.day.frame import Frame
from beamsmith.network.day.links import surveyed_links
from beamsmith.network.day.network import network_of
from beamsmith.network.day.policy import DayPolicy, Sweep, leak_of
from beamsmith.network.day.recipes import Recipe
from beamsmith.network.day.schedules import Schedules
from beamsmith.network.day.search import Search
from beamsmith.network.day.sweeps import Learning, SectorBeams, learned_beams, short_sweep
from beamsmith.network.day.threshold import Thresholds
from beamsmith.network.day.tuning import Family, Rehearsal, Tuned
from beamsmith.network.links.survey import survey_of
from beamsmith.network.power.radio import radio_power
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.scenario.places import places_of

_MAX_PLACES = 200_000  # 12 kB each

_log = logging.getLogger("beamsmith")


def surveyed(scenario: Scenario, seed: int, workers: int | None, scheduler: str | None) -> Learning:
    """Trace or draw the scenario's links, and work out today's sweep. Its users are given their best serving beam."""
    radio_power(scenario, *Frame(scenario).idle_and_full_load(len(full_sweep(scenario, 0))))  # refuses before tracing
    check_range("the number of places at this layout.step_m", len(places_of(scenario)), 1, _MAX_PLACES)
    survey = survey_of(scenario, seed=seed, workers=workers, scheduler=scheduler)
    (links, usual), beams = surveyed_links(survey), len(full_sweep(scenario, 0))
    snr_db = LEVEL_DB[usual.as_ssb[:, :, :beams].max(axis=2)].astype(np.float32)
    best = usual.as_data[:, :, 0].argmax(axis=-1).astype(np.int16)
    leak = leak_of(usual.as_data, snr_db, best, links.sectors, survey.places.weight)
    sweep = Sweep(np.full(survey.layout.sectors, beams), usual.as_data, snr_db, best, 0, leak)
    network = network_of(scenario, survey.places, links, sweep)
    if not (network.known.weight.any() and network.unseen.weight.any()):
        raise InputError(
            "too little of the map is covered to put users on; check the sites, the EIRP and layout.step_m"
        )
    return Learning(network, survey, usual, seed, workers, scheduler)


@dataclass(frozen=True, eq=False)
class Plan:
    """A recipe's policy for the judged day, each sector's beams, and the family and settings that it came from."""

    recipe: Recipe
    policy: DayPolicy
    codebooks: list[Codebook]
    family: Family | None = None
    tuned: Tuned | None = None

    def settings(self) -> dict[str, float]:
        """Return what tuning chose, by name."""
        if self.tuned is None:
            return {}
        own = {"sleep_below_load": Thresholds.threshold(self.tuned.boldness)} if self.recipe.by_threshold else {}
        return own | {"boldness": self.tuned.boldness, "wake_load": self.tuned.wake_load, "thrift": self.policy.thrift}


@dataclass(eq=False)
class Planner:
    """Sees the map and the earlier days. What it learns and tunes is stored in `checkpoint`, for the same code."""

    learning: Learning
    demand: Demand
    checkpoint: Checkpoint
    _sweeps: dict[str, tuple[Sweep, list[Codebook], Bools]] = field(default_factory=dict)

    def plans(self, recipes: Sequence[Recipe]) -> dict[str, Plan]:
        judged, plans = self.demand.judged, {}
        families = {recipe: self._family(recipe) for recipe in recipes if recipe.is_tuned}
        settings = self._tuned(families)
        for recipe in recipes:
            sweep, codebooks, _ = self._sweep(recipe)
            if (tuned := settings.get(recipe)) is None:
                policy = replace(DayPolicy.standard(sweep, len(judged)), micro_sleep=recipe.micro_sleep)
            elif tuned.power < 1:
                policy = families[recipe].policy(tuned.boldness, tuned.wake_load, judged)
            else:
                _log.warning("%s: no saving kept the service on the earlier days, so it runs as standard", recipe.name)
                network = self.learning.network
                codebooks = [full_sweep(network.scenario, sector) for sector in range(network.sectors)]
                policy, tuned = DayPolicy.standard(network.full_sweep, len(judged)), None
            plans[recipe.name] = Plan(recipe, policy, codebooks, families.get(recipe), tuned)
        return plans

    def _family(self, recipe: Recipe) -> Family:
        if recipe.by_threshold:
            return Thresholds(self.learning.network)
        sweep, _, anchors = self._sweep(recipe)
        return Schedules(self.learning.network, sweep, recipe, anchors, self.demand.forecast)

    def _tuned(self, families: dict[Recipe, Family]) -> dict[Recipe, Tuned]:
        learning, network = self.learning, self.learning.network
        parts = {
            (recipe, load): f"tuned-{fingerprint([recipe.key, load, SOURCE_AT_START])}"
            for recipe in families
            for load in families[recipe].wake_loads
        }
        found = {
            case: Tuned(*stored["tuned"].tolist())
            for case, part in parts.items()
            if (stored := self.checkpoint.load(part))
        }
        if cases := [case for case in parts if case not in found]:
            rehearsal, spread = (
                Rehearsal(network, self.demand.earlier, learning.seed),
                (learning.workers, learning.scheduler),
            )
            reference = DayPolicy.standard(network.full_sweep, len(self.demand.forecast))
            with progress("Tuning on the earlier days", len(cases) + 1) as advance:
                drops = dict(
                    run_tasks(partial(rehearsal.run, reference), range(network.scenario.plan.tuning_drops), *spread)
                )
                work = partial(rehearsal.tune, np.array([drops[drop] for drop in range(len(drops))]))
                advance(1)
                for index, tuned in run_tasks(work, [(families[recipe], load) for recipe, load in cases], *spread):
                    found[cases[index]] = tuned
                    self.checkpoint.save(parts[cases[index]], {"tuned": np.array(tuned)})
                    advance(1)
        return {
            recipe: min((found[recipe, load] for load in family.wake_loads), key=lambda tuned: tuned.power)
            for recipe, family in families.items()
        }

    def _sweep(self, recipe: Recipe) -> tuple[Sweep, list[Codebook], Bools]:
        """Return the recipe's sweep, its codebooks, and the anchors that cover the map with it."""
        learning, network, scenario = self.learning, self.learning.network, self.learning.network.scenario
        if (key := fingerprint([recipe.beams_key, recipe.anchors])) in self._sweeps:
            return self._sweeps[key]
        if recipe.beams_key == "full":
            codebooks = [full_sweep(scenario, sector) for sector in range(network.sectors)]
            self._sweeps[key] = network.full_sweep, codebooks, self._anchors(network.full_sweep.snr_db, recipe)
        else:
            self._sweeps[key] = short_sweep(
                learning, self._users, self._beams(recipe), partial(self._anchors, recipe=recipe)
            )
        return self._sweeps[key]

    def _beams(self, recipe: Recipe) -> list[SectorBeams]:
        scenario, sectors = self.learning.network.scenario, range(self.learning.network.sectors)
        if recipe.beams_key != "learned":
            widened = (widened_sweep(scenario, sector, scenario.plan.swept_beams).weights for sector in sectors)
            return [
                SectorBeams(swept, swept[:0]) for swept in (widened if isinstance(recipe.beams, str) else recipe.beams)
            ]
        if (stored := self.checkpoint.load(part := f"learned-beams-{SOURCE_AT_START}")) is None:
            learned = enumerate(learned_beams(self.learning, self._users))
            stored = {
                f"{name}-{sector}": weights for sector, beams in learned for name, weights in beams._asdict().items()
            }
            self.checkpoint.save(part, stored)
        return [SectorBeams(*(stored[f"{name}-{sector}"] for name in SectorBeams._fields)) for sector in sectors]

    def _anchors(self, snr_db: Floats, recipe: Recipe) -> Bools:
        """Return the fewest sectors that cover the map, with the recipe's own, and of those the most useful."""
        network = self.learning.network
        cost = 1 - self._usefulness / (2 * network.sectors) ** 0.5
        own = np.zeros(network.sectors, bool) if recipe.anchors is None else recipe.anchors
        return own | Cover(network, snr_db, network.scenario.plan.coverage_margin_db, 0.0).anchors(cost * ~own)

    @cached_property
    def _usefulness(self) -> Floats:
        """From 0 for the first sector that the mean traffic could spare, to 1 for the last."""
        network, ones = self.learning.network, np.ones(self.learning.network.sectors)
        estimate, saved = Estimate(network, network.full_sweep, ones > 0), ones * network.power.active
        choices = Search(estimate, estimate.spread(self.demand.forecast.mean(axis=0)), ones < 0, saved).thinnings()
        return np.asarray(np.mean([choice.awake for choice in choices], axis=0))

    @cached_property
    def _users(self) -> list[Covariances]:
        return [self.learning.users(sector) for sector in range(self.learning.network.sectors)]
