"""The one place where a scenario becomes a `LinkSource`."""

from functools import lru_cache

import numpy as np

from beamsmith.channel.raytrace.tracer import Propagation
from beamsmith.channel.source import LinkSource
from beamsmith.channel.sources import check_masts, statistical_source
from beamsmith.channel.traced.source import Losses, TracedSource
from beamsmith.core.arrays import to_db
from beamsmith.network.scenario.city import city_of
from beamsmith.network.scenario.layout import layout_of
from beamsmith.network.scenario.loading import Scenario
from beamsmith.network.scenario.settings import ChannelSettings, LayoutSettings


def link_source(scenario: Scenario) -> LinkSource:
    """Return the traced city if the scenario has a map, and TR 38.901 if it has none."""
    layout, channel, traffic = layout_of(scenario), scenario.channel, scenario.traffic
    if scenario.layout.map is not None:
        masts = tuple(zip(layout.mast_names, map(tuple, layout.masts_m.tolist()), strict=True))
        unranked = channel.model_copy(update={"faded_links": None, "weak_links": "mean", "sector_offsets_db": ()})
        frequency_hz, loss_db = scenario.radio.frequency_hz, _greatest_loss_db(scenario)
        return _traced(scenario.layout, unranked, masts, frequency_hz, loss_db, traffic.user_height_m)
    return statistical_source(
        channel.model,
        scenario.radio.frequency_hz,
        channel.all_los,
        layout.mast_names,
        layout.masts_m,
        layout.shifts_m,
        channel.interference_radius_m,
        traffic.user_height_m,
        traffic.indoor_share,
    )


def _greatest_loss_db(scenario: Scenario) -> float:
    """Return the loss at which the narrowest beam is 15 dB under the noise, in steps so that like radios share rays."""
    budget_db = to_db(scenario.eirp_w / (scenario.radio.prbs * scenario.radio.noise_w))
    return float(5 * np.ceil((budget_db + 15) / 5))


@lru_cache(maxsize=4)  # scenarios that differ only in their traffic or radio share their rays
def _traced(
    layout: LayoutSettings,
    channel: ChannelSettings,
    masts: tuple[tuple[str, tuple[float, ...]], ...],
    frequency_hz: float,
    greatest_loss_db: float,
    user_height_m: float,
) -> TracedSource:
    city, (names, places_m) = city_of(layout), zip(*masts, strict=True)
    assert city is not None
    check_masts(city, names, np.array(places_m))
    propagation = Propagation(
        frequency_hz, channel.depth, channel.diffraction, channel.material, max_path_loss_db=greatest_loss_db
    )
    losses, reach_m = Losses(frequency_hz, channel.margin_db, channel.wall_loss_db), channel.interference_radius_m
    return TracedSource(city, np.array(places_m), reach_m, layout.grid_step_m, user_height_m, propagation, losses)
