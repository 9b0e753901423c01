"""A network's state, from the names and files by which a user gives its beams and its sleeping sectors."""

import json
from collections.abc import Sequence
from contextlib import suppress
from os import PathLike as OsPath
from os import fspath
from pathlib import Path
from typing import TypeAlias

import numpy as np

from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.formats.folders import BEAMS_FOLDER, read_sector_codebooks
from beamsmith.core.errors import InputError, check_range
from beamsmith.core.files import PathLike
from beamsmith.network.coverage.joint import network_learner
from beamsmith.network.coverage.maps import NetworkState
from beamsmith.network.coverage.sweeps import full_sweep, on_whole_array, widened_sweep
from beamsmith.network.links.beams import sector_wide_beam
from beamsmith.network.links.survey import Survey
from beamsmith.network.scenario.settings import MAX_SSB_BEAMS
from beamsmith.network.snapshot.policies.rules import AlwaysOn
from beamsmith.network.snapshot.registry import POLICIES, resolve_policies
from beamsmith.network.snapshot.training.storage import FORMAT as POLICY_FORMAT

Beams: TypeAlias = PathLike | Codebook | Sequence[Codebook]

SWEEPS = ("standard", "widened", "separate", "joint")


def title_of(beams: Beams, count: int) -> str:
    """Return what to call these beams in a result."""
    if not isinstance(beams, str | OsPath):
        return "given beams"
    if beams in SWEEPS:
        return "a full sweep" if beams == "standard" else f"{count} {beams} beams"
    return f"the beams in '{fspath(beams)}'"


def check_beams(beams: Beams | None) -> None:
    """Refuse a name that means nothing, or two things, before any tracing."""
    if isinstance(beams, str) and beams in SWEEPS and Path(beams, BEAMS_FOLDER).is_dir():
        raise InputError(f"{beams} is both a kind of sweep and a folder of beams; write ./{beams} for the folder")
    if isinstance(beams, str | OsPath) and beams not in (*SWEEPS, *POLICIES) and not Path(beams).exists():
        raise InputError(
            f"{beams}: is not a file, a folder, a policy of `network`, or one of {', '.join(SWEEPS)}; "
            "for a policy of `energy`, give the folder that it wrote"
        )


def state_of(survey: Survey, beams: Beams, count: int, asleep: Sequence[int]) -> NetworkState:
    """Return the sweeps that `beams` names, with these sectors asleep, and any that a policy lets sleep."""
    scenario, sectors = survey.scenario, survey.layout.sectors
    awake = ~np.isin(np.arange(sectors), asleep)
    if isinstance(beams, str | OsPath) and (beams in POLICIES or _is_policy_file(beams)):
        (policy,) = resolve_policies([beams], scenario, survey.seed).values()
        # A policy that has no beams of its own sends its SSBs on the configuration that it starts with.
        start = sector_wide_beam(scenario) if isinstance(policy, AlwaysOn) else scenario.catalogue.weights(0)
        beams_of = [[start]] * sectors if policy.codebooks is None else policy.codebooks.weights
        sweeps = [on_whole_array(scenario, own) for own in beams_of]
        return NetworkState(sweeps, awake if policy.anchors is None else awake & policy.anchors)
    books = _codebooks(survey, beams, count)
    if len(books) != sectors:
        raise InputError(f"there are {len(books)} codebooks for {sectors} sectors")
    for name, book in zip(survey.layout.names, books, strict=True):
        check_range(f"the number of beams that sector {name[:40]!r} sweeps", len(book), 1, MAX_SSB_BEAMS)
        positions = book.array.positions_wavelengths, scenario.array.positions_wavelengths
        if positions[0].shape != positions[1].shape or np.ptp(positions[0] - positions[1], axis=0).max() > 1e-3:
            raise InputError(
                f"the beams of sector {name[:40]!r} are for an array of {book.array}, but the scenario's antenna is "
                f"{scenario.array}, half a wavelength apart"
            )
    return NetworkState([book.weights if book.hardware.is_drawn else book.radiated_weights for book in books], awake)


def _codebooks(survey: Survey, beams: Beams, count: int) -> Sequence[Codebook]:
    scenario, sectors = survey.scenario, range(survey.layout.sectors)
    if isinstance(beams, Codebook):
        return [beams] * len(sectors)
    if not isinstance(beams, str | OsPath):
        return beams
    if beams == "standard":
        return [full_sweep(scenario, sector) for sector in sectors]
    if beams == "widened":
        return [widened_sweep(scenario, sector, count) for sector in sectors]
    if beams in SWEEPS:
        learner = network_learner(survey, count, np.random.default_rng(survey.seed).spawn(2)[1])
        return learner.together() if beams == "joint" else learner.separate()
    return read_sector_codebooks(beams, survey.layout.names)


def _is_policy_file(path: PathLike) -> bool:
    with suppress(OSError, ValueError, AttributeError):  # the codebook's reader names what is wrong with any other
        return bool(json.loads(Path(path).read_bytes()).get("format") == POLICY_FORMAT)
    return False
