"""Rasters and shapes for a geographic information system (GIS), from metres east and north of an origin."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from xml.sax.saxutils import escape

import numpy as np
import shapely
from numpy.typing import NDArray

from beamsmith.core.arrays import Ints
from beamsmith.core.files import PathLike, to_json, write_text, writing
from beamsmith.io.projection import to_degrees

MAX_PIXELS = 100_000_000
_DEGREE_DIGITS = 7  # a centimetre
# TIFF tags and keys of OGC GeoTIFF 1.1, and GDAL's two own tags
_PIXEL_SCALE, _TIE_POINT, _KEY_DIRECTORY, _KEY_DOUBLES, _METADATA, _NO_DATA = 33550, 33922, 34735, 34736, 42112, 42113
_OWN_DEFINITION = 32767
_KEYS = (
    (1024, 0, 1, 1),  # projected
    (1025, 0, 1, 1),  # a pixel is an area
    (2048, 0, 1, 4326),  # on WGS 84
    (3072, 0, 1, _OWN_DEFINITION),
    (3074, 0, 1, _OWN_DEFINITION),
    (3075, 0, 1, 12),  # azimuthal equidistant
    (3076, 0, 1, 9001),  # in metres
    (3082, _KEY_DOUBLES, 1, 0),  # false easting
    (3083, _KEY_DOUBLES, 1, 0),  # false northing
    (3088, _KEY_DOUBLES, 1, 1),  # the centre's longitude
    (3089, _KEY_DOUBLES, 1, 2),  # and latitude
)


@dataclass(frozen=True, eq=False)
class Raster:
    """Square pixels of `step_m`. Those at `cells` (points, 2), as (column, row) from the origin, have values."""

    cells: Ints
    step_m: float

    @property
    def shape(self) -> tuple[int, int]:
        columns, rows = (np.ptp(self.cells, axis=0) + 1).tolist()
        return rows, columns

    @property
    def corner_m(self) -> tuple[float, float]:
        """The south-west corner."""
        west, south = ((self.cells.min(axis=0) - 0.5) * self.step_m).tolist()
        return west, south

    def image(self, values: NDArray[Any]) -> NDArray[np.float32]:
        """Return (rows, columns), from the south, with NaN where there is no point."""
        image = np.full(self.shape, np.nan, np.float32)
        column, row = (self.cells - self.cells.min(axis=0)).T
        image[row, column] = values
        return image

    def outline(self, chosen: Ints) -> shapely.Geometry:
        """Return the area of some points, which must be in order of row and then column."""
        column, row = self.cells[chosen].T
        first = np.flatnonzero((np.diff(column, prepend=np.inf) != 1) | (np.diff(row, prepend=np.inf) != 0))
        last = np.append(first[1:], len(column))[: len(first)] - 1
        runs = shapely.box(column[first] - 0.5, row[first] - 0.5, column[last] + 0.5, row[last] + 0.5)
        return shapely.transform(shapely.union_all(runs).simplify(0), lambda corners: corners * self.step_m)


def write_geotiff(
    path: PathLike, raster: Raster, values: NDArray[Any], origin_deg: tuple[float, float], description: str
) -> None:
    """Write one band of 32-bit floats, in the projection of `io.projection`. NaN is no data."""
    from tifffile import imwrite

    west_m, south_m = raster.corner_m
    keys = [1, 1, 0, len(_KEYS), *(number for key in _KEYS for number in key)]
    name = f'<GDALMetadata><Item name="DESCRIPTION" sample="0" role="description">{escape(description)}</Item>'
    tags = [
        (_PIXEL_SCALE, "d", 3, (raster.step_m, raster.step_m, 0), False),
        (_TIE_POINT, "d", 6, (0, 0, 0, west_m, south_m + raster.shape[0] * raster.step_m, 0), False),
        (_KEY_DIRECTORY, "H", len(keys), keys, False),
        (_KEY_DOUBLES, "d", 3, (0, origin_deg[1], origin_deg[0]), False),
        (_METADATA, "s", 0, name + "</GDALMetadata>", False),
        (_NO_DATA, "s", 0, "nan", False),
    ]
    with writing(path) as temporary:
        imwrite(temporary, raster.image(values)[::-1], compression="zlib", metadata=None, extratags=tags)


def write_geojson(
    path: PathLike, features: Iterable[tuple[shapely.Geometry, Mapping[str, Any]]], origin_deg: tuple[float, float]
) -> None:
    """Write shapes, each with its properties, in longitude and latitude (RFC 7946)."""

    def placed(shape: shapely.Geometry) -> Any:
        degrees = shapely.transform(shape, lambda metres: to_degrees(metres, origin_deg).round(_DEGREE_DIGITS))
        return shapely.orient_polygons(degrees).__geo_interface__

    items = [{"type": "Feature", "properties": dict(values), "geometry": placed(shape)} for shape, values in features]
    write_text(path, to_json({"type": "FeatureCollection", "features": items}) + "\n")
