"""The errors that users see.

A message or a warning names an option as a keyword argument in backticks: `axes=`, `first_beam=1`, `repeats='split'`.
The command prints the flag in its place.
"""


class BeamsmithError(Exception):
    """A failure that the user can act on. The command prints it as one line, with no traceback."""


class InputError(BeamsmithError, ValueError):
    """A file or an argument is wrong. The message names the file, the place and the cause."""


def check_range(name: str, value: float, low: float, high: float) -> None:
    """Refuse a value outside [low, high], or NaN. Call this before allocating anything of that size."""
    if not low <= value <= high:
        raise InputError(f"{name} must be between {low:,} and {high:,}, not {value:,}")
