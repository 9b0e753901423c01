"""The result of judging a codebook on held-out users."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.coverage import COVERED_SHARE, CoverageFloor
from beamsmith.codebook.evaluate.origin import Origin
from beamsmith.codebook.evaluate.quality import Quality
from beamsmith.codebook.evaluate.verdict import Verdict, counted, percent

THIS = "This codebook"
DEFAULT_PROBES = 64  # for direction matching, when the judged codebook records no number of its own
FAIR_RIVALS = ("widened", "steering_best")
LABELS = {
    "installed": "Installed codebook",
    "widened": "Widened beams",
    "steering_best": "Best steering subset",
    "steering": "Evenly spaced steering",
    "direction_matching": "Direction matching",
    "full_channel": "Fit to exact channels",
    "full_channel_with_floor": "Fit to exact channels, same floor",
    "steering_all": "All DFT beams",
}


class Supplement(Protocol):
    """Further results, such as link quality, that join the printed text and the JSON."""

    def text(self) -> str: ...

    def to_json(self) -> dict[str, Any]: ...


@dataclass(frozen=True, eq=False)
class Rival:
    """Another codebook's quality, and the judged codebook's gain over it on the same users."""

    codebook: Codebook
    quality: Quality
    verdict: Verdict


def coverage_sentence(floor: CoverageFloor, codebook: Codebook) -> str:
    """Say how much of the sector reaches the floor."""
    if floor.hardware.source == "unknown":
        return "The array's patterns are unknown, and so is how much of the sector these beams cover."
    low, high = floor.sector.azimuth_deg
    level = f"{floor.gain_db:+g} dB over one element's gain" if floor.gain_db else "one element's gain"
    share = floor.share(codebook.array, codebook.weights)
    return (
        f"{percent(share)} of the sector's directions ({low:+g}° to {high:+g}°) "
        f"get at least {level}; the coverage floor asks for {100 * COVERED_SHARE:g} %."
    )


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`rivals` is keyed as `LABELS` is. `mean_gain_db` is the mean gain of the best beam over one element.

    `loss_by_beams` gives each baseline's mean loss for several numbers of beams. `notes` qualify the result.
    """

    codebook: Codebook
    origin: Origin
    quality: Quality
    mean_gain_db: float
    rivals: Mapping[str, Rival]
    floor: CoverageFloor
    users: int
    held_out_users: int
    users_without_signal: int
    held_out_without_signal: int
    notes: tuple[str, ...] = ()
    loss_by_beams: Mapping[str, Mapping[int, float]] = field(default_factory=dict)
    supplements: Mapping[str, Supplement] = field(default_factory=dict)

    @property
    def mean_loss_db(self) -> float:
        return self.quality.mean_loss_db.mean

    @property
    def p95_loss_db(self) -> float:
        return self.quality.p95_loss_db.mean

    @property
    def against(self) -> str:
        """The rival that the verdict is about: the installed codebook, or else the fair rival that loses less."""
        fair = (key for key in FAIR_RIVALS if key in self.rivals)
        stronger = min(fair, key=lambda key: self.rivals[key].quality.mean_loss_db.mean)
        return "installed" if "installed" in self.rivals else stronger

    @property
    def verdict(self) -> Verdict:
        return self.rivals[self.against].verdict

    @property
    def _knows_patterns(self) -> bool:
        return self.floor.hardware.source != "unknown"

    def _name(self, key: str) -> str:
        beams = len(self.codebook)
        if key == "widened":
            return f"{counted(beams, 'beam')} widened to tile the sector"
        if key == "installed":
            return "the installed codebook" + " without its predictor" * bool(self.rivals[key].codebook.prediction)
        return f"the site's best {counted(beams, 'steering beam')}"

    def verdict_sentence(self) -> str:
        return self.verdict.sentence(THIS, self._name(self.against))

    def rival_sentences(self) -> list[str]:
        """Compare the tails, and say how the codebook does against the fair rivals that the verdict is not about."""
        rival = self.rivals[self.against]
        ours_db, theirs_db = self.p95_loss_db, rival.quality.p95_loss_db.mean
        sentences = [f"At the 95th percentile it loses {ours_db:.2f} dB, against {theirs_db:.2f} dB."]
        if self.against == "steering_best" and self.codebook.purpose.floor_db is not None and self._knows_patterns:
            share = self.floor.share(self.codebook.array, rival.codebook.weights)
            sentences.append(f"Those steering beams reach the coverage floor in {percent(share)} of the sector.")
        others = (key for key in FAIR_RIVALS if key in self.rivals and key != self.against)
        return sentences + [self.rivals[key].verdict.finding("It", self._name(key)) for key in others]

    def loss_sentence(self) -> str:
        silent = (
            f" {self.held_out_without_signal:,} more held-out users have no signal from any beam and are left out "
            f"({self.users_without_signal:,} of all {self.users:,} users have none)."
        )
        return (
            f"On {len(self.quality.loss_db):,} held-out users, the mean loss to a perfect beam for each user is "
            f"{self.mean_loss_db:.2f} dB, and 95 % lose at most {self.p95_loss_db:.2f} dB."
            + (silent if self.users_without_signal else "")
        )

    def text(self) -> str:
        """Return what the command prints."""
        rows = {THIS: self.quality} | {LABELS[key]: self.rivals[key].quality for key in LABELS if key in self.rivals}
        width = max(map(len, rows))
        lines = [self.verdict_sentence(), " ".join(self.rival_sentences()), self.loss_sentence(), *self.notes, ""]
        lines.append(f"{'':{width}}  Beams  {'Mean loss, dB (95 % interval)':29}  95th percentile, dB")
        for label, row in rows.items():
            lines.append(f"{label:{width}}  {row.beams:5}  {f'{row.mean_loss_db:.2f}':29}  {row.p95_loss_db.mean:.2f}")
        lines += ["", coverage_sentence(self.floor, self.codebook)]
        return "\n".join(lines + [f"\n{supplement.text()}" for supplement in self.supplements.values()])

    def to_json(self) -> dict[str, Any]:
        rivals = {key: rival.quality.to_json() | rival.verdict.to_json() for key, rival in self.rivals.items()}
        share = self.floor.share(self.codebook.array, self.codebook.weights) if self._knows_patterns else None
        return {
            **self.quality.to_json(),
            "mean_gain_db": self.mean_gain_db,
            "users": self.users,
            "held_out_users": self.held_out_users,
            "users_without_signal": self.users_without_signal,
            "held_out_without_signal": self.held_out_without_signal,
            "verdict": self.verdict.outcome,
            "against": {"name": self.against, **rivals[self.against]},
            "baselines": {key: figures for key, figures in rivals.items() if key != "installed"},
            "mean_loss_db_by_beams": self.loss_by_beams,
            "coverage": {
                "share": share,
                **self.origin.model_dump(include={"coverage_floor", "unvisited_azimuths_deg"}),
            },
            "measurements": self.origin.measurements.model_dump(),
            "notes": self.notes,
            **{key: supplement.to_json() for key, supplement in self.supplements.items()},
        }
