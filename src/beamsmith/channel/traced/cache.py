"""One mast's rays, traced once and kept on disk under a name made from all that they depend on."""

import hashlib
import logging
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import shapely
from numpy.typing import NDArray

from beamsmith.channel import raytrace
from beamsmith.channel.maps.city import Building
from beamsmith.channel.raytrace.scene import build_scene
from beamsmith.channel.raytrace.tracer import Propagation, Tracer
from beamsmith.core.arrays import Floats
from beamsmith.core.compiled import chunks
from beamsmith.core.errors import BeamsmithError
from beamsmith.core.files import CACHE_VARIABLE, user_cache, writing

MAX_CACHE_BYTES = 8 << 30
ANGLES = ("departure_zenith_rad", "departure_azimuth_rad", "arrival_zenith_rad", "arrival_azimuth_rad")
# `point` indexes the job's points, and rises. `walls` counts reflections off walls. The rest are as in `Paths`.
RAY = np.dtype(
    [("point", "i4"), ("walls", "i4"), ("gain", "c8", (2, 2)), ("delay_s", "f4"), *((name, "f4") for name in ANGLES)]
)
_POINTS_PER_CALL = 20_000  # bounds the tracer's own memory

StoredRays: TypeAlias = NDArray[Any]

_log = logging.getLogger("beamsmith")


@dataclass(frozen=True, eq=False)
class MastJob:
    """All that a worker needs to trace one mast to the points `ground_m` (points, 2)."""

    buildings: tuple[Building, ...]
    mast_m: Floats
    ground_m: Floats
    user_height_m: float
    propagation: Propagation

    @cached_property
    def path(self) -> Path:
        digest = hashlib.sha256(f"{_tracer_digest()}{self.propagation}{self.user_height_m}{RAY}".encode())
        for building in self.buildings:
            digest.update(shapely.to_wkb(building.outline) + f"{building.base_m} {building.height_m}".encode())
        digest.update(self.mast_m.tobytes() + self.ground_m.tobytes())
        return user_cache("rays") / f"{digest.hexdigest()[:32]}.npy"

    def trace(self) -> StoredRays:
        """Return the rays between isotropic antennas, so that they serve every sector of the mast."""
        if not len(self.ground_m):
            return np.empty(0, RAY)
        tracer = Tracer(build_scene(self.buildings), self.mast_m, self.user_height_m, self.propagation)
        positions_m = np.column_stack([self.ground_m, np.full(len(self.ground_m), self.user_height_m)])
        parts = []
        for points in chunks(len(positions_m), _POINTS_PER_CALL):
            found = tracer.rays(positions_m[points])
            paths, rays = found.paths, np.empty(len(found.walls), RAY)
            rays["point"], rays["walls"] = points.start + paths.user_of_ray, found.walls
            for name in ("gain", "delay_s", *ANGLES):
                rays[name] = getattr(paths, name)
            parts.append(rays)
        return np.concatenate(parts)

    def stored(self) -> StoredRays | None:
        """Return the rays, mapped from disk, or None if they are absent or damaged."""
        try:
            rays: StoredRays = np.load(self.path, mmap_mode="r", allow_pickle=False)
        except (OSError, ValueError, EOFError):
            return None
        with suppress(OSError):
            self.path.touch()
        return rays if rays.dtype == RAY else None

    def store(self, rays: StoredRays) -> bool:
        """Keep the rays, and say whether that was possible."""
        try:
            with writing(self.path) as temporary:
                np.save(temporary, rays, allow_pickle=False)
        except BeamsmithError as error:
            _warn_once(str(error.__cause__ and getattr(error.__cause__, "strerror", None)), self.path.parent)
            return False
        return True


def trim_cache(in_use: set[Path]) -> None:
    """Delete the traces that were used longest ago, until the rest fit in `MAX_CACHE_BYTES`."""
    with suppress(OSError):  # another run may be trimming too
        files = {file: file.stat() for file in next(iter(in_use)).parent.glob("?" * 32 + ".npy")}
        size = sum(status.st_size for status in files.values())
        for file in sorted(files.keys() - in_use, key=lambda file: files[file].st_mtime):
            if size <= MAX_CACHE_BYTES:
                break
            file.unlink()
            size -= files[file].st_size


@cache
def _warn_once(cause: str, folder: Path) -> None:
    _log.warning("Traces cannot be kept in %s (%s); set %s to a folder with room", folder, cause, CACHE_VARIABLE)


@cache
def _tracer_digest() -> str:
    files = sorted(Path(raytrace.__file__).parent.glob("*.py"))
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()
