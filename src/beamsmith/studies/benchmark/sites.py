"""The benchmark's sites: generated ones, frozen by version, and the user's own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.impairments import Impairments, SimulatedFaults
from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.covariance import covariances_of
from beamsmith.channel.faults import with_faults
from beamsmith.channel.geometric import geometric_site
from beamsmith.channel.raytrace.site import district_channels
from beamsmith.channel.raytrace.users import UserKind
from beamsmith.channel.split import held_out_users, split
from beamsmith.channel.storage import read_channels
from beamsmith.codebook.evaluate.held_out import HeldOutUsers
from beamsmith.core.arrays import Floats, from_db, to_db
from beamsmith.core.errors import BeamsmithError, InputError
from beamsmith.core.files import PathLike

SiteSource: TypeAlias = PathLike | tuple[str, ChannelSet]

ALL_SITES = "all sites"
_USERS = 2000
_COVERAGE_DB = 20.0  # below the median user. Weaker ones hear little but noise, whatever the beam
_MOST_USERS = 4000  # on each side of the split
_FEWEST_USERS = 20
_SIGNATURE_TOLERANCE = 2e-3  # above rounding in single precision, and below the effect of replacing one user


@dataclass(frozen=True)
class FrozenSite:
    """How a site is generated, and the `signature_of` what must come out. Never edit one: add the next version.

    It is traced in the generated district of the number `district`, or with None it is a geometric site.
    """

    seed: int
    district: int | None
    signature: tuple[float, ...]
    kind: UserKind = "outdoor"
    shape: str = "1x32"
    phase_error_deg: float = 0.0

    @property
    def array(self) -> AntennaArray:
        return AntennaArray.parse(self.shape, element="back-baffled")

    def on_its_hardware(self, channels: ChannelSet) -> ChannelSet:
        return with_faults(channels, SimulatedFaults(Impairments(self.phase_error_deg), self.seed))

    def generate(self) -> ChannelSet:
        if self.district is None:
            rng = np.random.default_rng(self.seed)
            channels = geometric_site(self.array, _USERS, rng, los_share=0.1, scatterers=40, scatterer_dbsm=25, rays=16)
        else:
            channels = district_channels(
                _USERS, self.seed, kind=self.kind, array=self.array, district_seed=self.district
            )
        power = covariances_of(channels).element_power
        channels = channels.subset(power >= np.median(power) * from_db(-_COVERAGE_DB))
        return self.on_its_hardware(replace(channels, held_out=held_out_users(channels)))


FROZEN_SITES: Mapping[str, FrozenSite] = {
    "district-v1": FrozenSite(1, 0, (10.9335, 35.4725, 8.8004, -25.348)),
    "shadow-v1": FrozenSite(2, 1, (-6.4707, 30.969, 92.8175, -18.3159), kind="nlos"),
    "scatter-v1": FrozenSite(3, None, (-1.3336, -14.0227, 24.1924, -47.7107)),
    "panel-v1": FrozenSite(4, 2, (50.3921, 74.1888, 49.1823, -20.8177), shape="8x8"),
    "uncalibrated-v1": FrozenSite(5, 3, (30.979, 64.5879, 46.5851, -36.3274), phase_error_deg=180),
}


def signature_of(channels: ChannelSet) -> Floats:
    """Return four random projections of the users' levels in dB on fixed beams, their positions and their split.

    Unlike a hash, they survive the last bits of rounding, which differ between processors.
    """
    elements, places_m = channels.array.elements, channels.positions_m
    beams = np.exp(1j * np.arange(1, 5)[:, None] * np.arange(elements) ** 2)
    users = covariances_of(channels)
    levels_db = to_db(users.power(beams) + users.bound[:, None] + 1e-30)
    values = np.column_stack([levels_db, 100 * held_out_users(channels), *([] if places_m is None else [places_m])])
    mixing = np.cos(np.arange(1, 5)[:, None] * np.arange(values.size) ** 2.0)
    return np.asarray(mixing @ values.ravel() / np.sqrt(values.size))


def read_site(source: SiteSource) -> tuple[str, ChannelSet]:
    """Return the name and channels of a frozen site, of a file, or of a (name, channels) pair."""
    if isinstance(source, tuple):
        return source
    if isinstance(source, ChannelSet):
        raise InputError("give channels of your own with a name, as the pair (name, channels)")
    if (frozen := FROZEN_SITES.get(str(source))) is None:
        if not Path(source).exists():
            raise InputError(f"{source}: is neither a file of channels nor one of {', '.join(FROZEN_SITES)}")
        return Path(source).name, read_channels(source)
    channels = frozen.generate()
    if not np.allclose(signature_of(channels), frozen.signature, rtol=0, atol=_SIGNATURE_TOLERANCE):
        raise BeamsmithError(
            f"{source} comes out differently here (NumPy {np.__version__}), so its scores would not be comparable; "
            "please report this, and meanwhile name sites of your own"
        )
    return str(source), channels


@dataclass(frozen=True, eq=False)
class Site:
    """Entrants learn from the `training` users, and are scored on those who are `held_out`. All have a signal.

    Levels are relative to `unit_power`, the median training user's from one element, as in a `SimulatedRadio`.
    """

    name: str
    training: ChannelSet
    held_out: HeldOutUsers
    unit_power: float

    @classmethod
    def of(cls, name: str, channels: ChannelSet) -> Self:
        held_out, order = held_out_users(channels), np.random.default_rng(0).permutation(channels.users)
        kept = np.concatenate([order[side[order]][:_MOST_USERS] for side in (held_out, ~held_out)])
        channels = replace(channels, held_out=held_out).subset(np.sort(kept))
        power, held_out = covariances_of(channels).element_power, held_out_users(channels)
        learning, judging = (int(np.sum(side & (power > 0))) for side in (~held_out, held_out))
        if min(learning, judging) < _FEWEST_USERS:
            raise InputError(
                f"{name}: has {learning} training and {judging} held-out users with a signal; "
                f"a benchmark needs {_FEWEST_USERS} of each"
            )
        training = split(channels.subset(power > 0))[0]
        return cls(name, training, HeldOutUsers.of(channels), float(np.median(power[~held_out & (power > 0)])))


def chosen_sites(sources: Sequence[SiteSource]) -> list[Site]:
    """Return these sites, or with none the frozen ones."""
    sites = [Site.of(*read_site(source)) for source in sources or list(FROZEN_SITES)]
    names = [ALL_SITES, *(site.name for site in sites)]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"two sites are called {repeated[0]!r}; give each a name of its own")
    return sites
