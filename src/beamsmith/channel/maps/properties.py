"""The names that GIS layers give to heights and floors, turned into OpenStreetMap's tags."""

import logging
import re
from collections import Counter
from dataclasses import replace
from functools import lru_cache
from statistics import median

from beamsmith.channel.maps.tags import Feature, Tags, first_number, is_built, stated_height_m
from beamsmith.core.errors import InputError
from beamsmith.io.columns import name_key, some
from beamsmith.io.options import current_options, note_found

_OWNER, _UNIT = "(building|bldg|bld|b)?", "(m|metres|meters|ft|feet)?"
_FLOORS = "(floors?|stor(e?y|ey|ie)s?|levels)"
# Shapefiles cut a name to ten letters, so building:levels becomes building_l.
_SPELLINGS = {
    "height": f"({_OWNER}(height|hgt)(agl)?|(measured|render|est|mean)height|relh2|hauteur|h(oe|ö)he|altura|altezza|"
    f"hoogte){_UNIT}|buildingh",
    "building:levels": f"{_OWNER}(num|no|n|nr|numberof)?{_FLOORS}(count|aboveground|ag)?|buildingl|geschosse|etagen",
    "min_height": f"(building|render)?minheight{_UNIT}",
    "building:min_level": "buildingminlevel|minfloor",
    "building:part": "buildingpart",
    "roof:height": "roofheight",
    "roof:levels": "rooflevels",
}
_LIKE_A_HEIGHT = re.compile(r"(?!addr|roof:|source|max).*(height|hgt|floor|stor(e?y|ie)|levels)|h$|z$")
_HIGHEST_FLOOR_M, _FEWEST_FOR_A_UNIT = 7.5, 5  # a floor is about 3 m, or 10 ft
_log = logging.getLogger("beamsmith")


@lru_cache(maxsize=4096)
def _tag_of(name: str) -> str | None:
    return next((tag for tag, spelling in _SPELLINGS.items() if re.fullmatch(spelling, name_key(name))), None)


def with_usual_tags(features: list[Feature]) -> list[Feature]:
    """Give buildings the tags that their properties stand for, and name the properties that may be missed heights."""
    renamed = {name_key(own): name for name, own in current_options().columns if _tag_of(name)}

    def usual(tags: Tags) -> Tags:
        chosen = {renamed[name_key(key)]: text for key, text in tags.items() if renamed and name_key(key) in renamed}
        note_found(chosen)
        added = [
            {
                tag: f"{text} ft" if re.search("(ft|feet)$", name) else text
                for name, text in part
                if (tag := _tag_of(name))
            }
            for part in (reversed(list(tags.items())), chosen.items())
        ]
        return {**added[0], **tags, **added[1]}

    tagged = [replace(feature, tags=usual(feature.tags)) for feature in features]
    built = [feature.tags for feature in tagged if is_built(feature.tags)]
    if not renamed:
        _check_unit(built)
    lacking = [tags for tags in built if stated_height_m(tags) is None]
    unread = Counter(key for tags in lacking for key in tags if _LIKE_A_HEIGHT.match(key) and first_number(tags, key))
    if names := [key for key, count in unread.items() if 2 * count > len(lacking) and not _tag_of(key)]:
        _log.warning(
            "%d buildings have no height that is understood; if %s holds it, give `columns='building_height=%s'`, "
            "or the same with building_height_ft or floors",
            len(lacking),
            some(names),
            names[0],
        )
    return tagged


def _check_unit(buildings: list[Tags]) -> None:
    pairs = [(first_number(tags, "height"), first_number(tags, "building:levels")) for tags in buildings]
    floors_m = [height_m / levels for height_m, levels in pairs if height_m and levels]
    if len(floors_m) >= _FEWEST_FOR_A_UNIT and median(floors_m) > _HIGHEST_FLOOR_M:
        raise InputError(
            f"its floors would be {median(floors_m):.0f} m high, so the heights may be in feet; give "
            "`columns='building_height_ft=NAME'` with the property's name, or building_height if they are in metres"
        )
