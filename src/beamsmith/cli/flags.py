"""The flag that stands for each argument of the Python functions."""

import re

_UNIT = "_(hz|m|ms|deg|wavelengths|db|dbm)$"
_RENAMED = {
    "changes": "set",
    "columns": "column",
    "floor": "coverage_floor",
    "learners": "learner",
    "map_file": "map",
    "policies": "policy",
}
ARGUMENT = re.compile(r"`([a-z][a-z_]*)=([^`]*)`")


def flag_of(argument: str) -> str:
    """Return an argument's flag, which leaves out the unit.

    >>> flag_of("bearing_deg"), flag_of("first_beam"), flag_of("floor")
    ('--bearing', '--first-beam', '--coverage-floor')
    """
    return "--" + re.sub(_UNIT, "", _RENAMED.get(argument, argument)).replace("_", "-")


def with_flags(message: str) -> str:
    """Turn the keyword arguments that a message of the library names into flags.

    >>> with_flags("give `frequency_hz=28e9` and `repeats='split'`, or `dual_polarised=True` without `axes=`")
    'give --frequency 28e9 and --repeats split, or --dual-polarised without --axes'
    """

    def flag(match: re.Match[str]) -> str:
        value = "" if match[2] == "True" else match[2].strip("'\"")
        return f"{flag_of(match[1])} {value}".rstrip()

    return ARGUMENT.sub(flag, message)
