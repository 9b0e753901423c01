"""How far a real user's reports may lie from an example's."""

from dataclasses import dataclass

from beamsmith.core.errors import check_range


@dataclass(frozen=True)
class Likelihood:
    """How reports differ from those of the nearest examples. The defaults suit NR's reports from estimated users.

    An amplitude errs by `report_error` of itself (steps of 2 dB make that 0.07), by `model_error` of the strongest
    swept one, and by the noise, of which a report averages `samples`. `freedom` is Student's ν, and `level_weight` is
    1 / the variance of ln(amplitude) between a user and its example. A misfit of `strange_misfit` for each report makes
    it even odds that the user is like no example. Chances are raised to the power `temper`, and only `trust` of them is
    given out. After follow-ups the served beam rests on its own report too, which multiplies its odds by `favour`.
    The fields are in the order of `tables`' settings.
    """

    report_error: float = 0.07
    model_error: float = 0.025
    freedom: float = 12.0
    level_weight: float = 1.5
    noise_dbm: float = -200.0
    samples: float = 8.0
    strange_misfit: float = 12.0
    temper: float = 0.9
    trust: float = 0.98
    favour: float = 1.0

    def __post_init__(self) -> None:
        ranges = {"model_error": (1e-4, 10), "freedom": (1, 24), "noise_dbm": (-400, 400), "trust": (0, 1)}
        for name, value in vars(self).items():
            low, high = ranges.get(
                name, (1e-3 if name in ("samples", "strange_misfit", "temper", "favour") else 0, 1e6)
            )
            check_range(f"the predictor's `{name}`", value, low, high)
