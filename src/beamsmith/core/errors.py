"""The errors that users see.

A message or a warning names an option as a keyword argument in backticks: `axes=`, `first_beam=1`, `repeats='split'`.
The command prints the flag in its place.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager


class BeamsmithError(Exception):
    """A failure that the user can act on. The command prints it as one line, with no traceback."""


class InputError(BeamsmithError, ValueError):
    """A file or an argument is wrong. The message names the file, the place and the cause."""


def check_range(name: str, value: float, low: float, high: float) -> None:
    """Refuse a value outside [low, high], or NaN. Call this before allocating anything of that size."""
    if not low <= value <= high:
        raise InputError(f"{name} must be between {low:,} and {high:,}, not {value:,}")


def name_of(given: object, otherwise: str) -> str:
    """Return what a message calls an input: its path if it is a file, and `otherwise` if it was given in memory."""
    return str(given) if isinstance(given, str | os.PathLike) else otherwise


@contextmanager
def naming(subject: str) -> Iterator[None]:
    """Put `subject` in front of any `InputError`, which says what is wrong but not with which input."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from error
