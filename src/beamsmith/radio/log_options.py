"""What a log cannot say about itself."""

from dataclasses import dataclass

from beamsmith.core.errors import InputError, check_range

UNITS = ("dbm", "mw", "w", "linear", "code")
REPEATS = ("average", "split")


@dataclass(frozen=True)
class LogOptions:
    """Each of these is needed only when the reader asks for it.

    `first_beam` is the number that the log gives to the first beam. `unit` is that of the levels; `linear` is power
    on any scale, and `code` is NR's reported value from 0 to 127. `cell` and `carrier` keep the rows of one. `repeats`
    says what a user's repeated beams are: measurements at one
    place to `average`, or a journey to `split` into sweeps. `missing` is the log's mark for no measurement.
    The `_column` options name columns that the reader does not recognise.
    """

    first_beam: int | None = None
    unit: str | None = None
    cell: str | None = None
    repeats: str | None = None
    missing: str | None = None
    sheet: str | None = None
    user_column: str | None = None
    pass_column: str | None = None
    beam_column: str | None = None
    level_column: str | None = None
    carrier: str | None = None

    def __post_init__(self) -> None:
        check_range("`first_beam=`", self.first_beam or 0, 0, 1_000_000)
        for name, choices in (("unit", UNITS), ("repeats", REPEATS)):
            if (value := getattr(self, name)) is not None:
                if value.lower() not in choices:
                    raise InputError(f"`{name}=` must be one of {', '.join(choices)}, not {value!r}")
                object.__setattr__(self, name, value.lower())
