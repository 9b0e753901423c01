"""The frozen sites stay as they are."""

from dataclasses import replace

import numpy as np
import pytest

from beamsmith import BeamsmithError
from beamsmith.studies.benchmark import sites
from beamsmith.studies.benchmark.sites import FROZEN_SITES, read_site, signature_of

# Published scores rest on these. If a change moves one, keep that site as it was and add the next version.
RELEASED = {
    "district-v1": (10.9335, 35.4725, 8.8004, -25.348),
    "shadow-v1": (-6.4707, 30.969, 92.8175, -18.3159),
    "scatter-v1": (-1.3336, -14.0227, 24.1924, -47.7107),
    "panel-v1": (50.3921, 74.1888, 49.1823, -20.8177),
    "uncalibrated-v1": (30.979, 64.5879, 46.5851, -36.3274),
}


@pytest.mark.parametrize("name", RELEASED)
def test_a_frozen_site_never_changes(name):
    channels = FROZEN_SITES[name].generate()
    assert signature_of(channels) == pytest.approx(RELEASED[name], abs=2e-3)
    assert FROZEN_SITES[name].signature == RELEASED[name]


def test_the_signature_sees_one_user_change_its_rays_its_place_or_its_side():
    _, site = read_site("scatter-v1")
    first = np.arange(site.users) == 0
    turned = site.source.subset(np.where(first, site.users // 2, np.arange(site.users)))
    changes = {"source": turned, "positions_m": site.positions_m + first[:, None], "held_out": site.held_out ^ first}
    for name, values in changes.items():
        assert abs(signature_of(replace(site, **{name: values})) - signature_of(site)).max() > 2e-3, name


def test_a_site_that_comes_out_differently_is_refused(monkeypatch):
    monkeypatch.setattr(sites, "_COVERAGE_DB", 3.0)
    with pytest.raises(BeamsmithError, match="scatter-v1 comes out differently"):
        read_site("scatter-v1")
