"""How prediction does on users who took no part in it, beside the searches that an engineer would run without it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from beamsmith.antenna.hardware import Hardware
from beamsmith.channel.covariance import Covariances
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.evaluate.metrics import MAX_LOSS_DB, loss_db
from beamsmith.codebook.evaluate.quality import Quality
from beamsmith.codebook.evaluate.verdict import Verdict, compare_levels, counted, percent
from beamsmith.codebook.prediction.tables import NOVEL
from beamsmith.codebook.rivals import aimed_widened
from beamsmith.core.arrays import Bools, Floats, Ints, to_db
from beamsmith.learn.prediction.classical import aimed_dft, classical_two_level
from beamsmith.learn.prediction.sizing import Sizing
from beamsmith.learn.prediction.trial import SweepAccuracy, below_best_db, measured_dbm, searched, served

LABELS = {
    "predicted": "Predicted",
    "unrefined": "Predicted, no follow-up",
    "when_in_doubt": "Predicted, follow-ups when in doubt",
    "installed": "Installed codebook",
    "steering_all": "All DFT beams",
    "two_level": "Wide beams, then children",
}
_CHANCE_EDGES = np.array([0, 0.2, 0.4, 0.6, 0.75, 0.85, 0.95, 1.001])


@dataclass(frozen=True, eq=False)
class Search:
    """One way to find users' beams. `verdict` is the gain of prediction over it, if it is a rival."""

    quality: Quality
    accuracy: SweepAccuracy
    verdict: Verdict | None = None

    def to_json(self) -> dict[str, Any]:
        return self.quality.to_json() | asdict(self.accuracy) | (self.verdict.to_json() if self.verdict else {})


@dataclass(frozen=True, eq=False)
class Assessment:
    """`searches` is keyed as `LABELS` is. Losses are to a perfect beam, and accuracies to each search's own best beam.

    `rival_name` says what the verdict is against.
    `top4_accuracy` is how often the best beam is among the four that are asked for next. `swept_gain_db` is the swept
    beams' mean level over widened beams'. `reliability` holds (mean probability, share right, users) for each band.
    """

    searches: Mapping[str, Search]
    rival_name: str
    swept: int
    refine: int
    serving: int
    top4_accuracy: float
    swept_gain_db: float
    reliability: tuple[tuple[float, float, int], ...]
    novel_share: float
    sizing: Sizing | None = None

    @property
    def quality(self) -> Quality:
        return self.searches["predicted"].quality

    @property
    def against(self) -> str:
        return "installed" if "installed" in self.searches else "steering_all"

    @property
    def verdict(self) -> Verdict:
        verdict = self.searches[self.against].verdict
        assert verdict is not None
        return verdict

    @property
    def subject(self) -> str:
        follow_ups = f" and {counted(self.refine, 'follow-up')}" if self.refine else ""
        return f"prediction from {self.swept} swept beams{follow_ups}"

    def findings(self, basis: str) -> list[str]:
        """Return the lines that a command prints, the verdict first. `basis` says whom it was judged on."""
        verdict = self.verdict.sentence(self.subject, self.rival_name)
        return [f"{basis} {verdict}", "", self.table(), "", self.swept_sentence()]

    def swept_sentence(self) -> str:
        side = "stronger" if self.swept_gain_db >= 0 else "weaker"
        return f"The swept beams are {abs(self.swept_gain_db):.1f} dB {side} than as many widened beams, on average."

    def table(self) -> str:
        width = max(len(LABELS[key]) for key in self.searches)
        lines = [f"{'':{width}}  Measured  {'Mean loss, dB (95 % interval)':29}  95th percentile    Top-1  Within 1 dB"]
        for key, search in self.searches.items():
            quality, accuracy = search.quality, search.accuracy
            lines.append(
                f"{LABELS[key]:{width}}  {accuracy.sweep:8.4g}  {f'{quality.mean_loss_db:.2f}':29}  "
                f"{quality.p95_loss_db.mean:12.2f} dB  {percent(accuracy.top1_accuracy):>7}  "
                f"{percent(accuracy.within_1db_accuracy):>11}"
            )
        return "\n".join(
            [*lines, "Top-1 and within 1 dB compare with the best beam that each search could have found."]
        )

    def to_json(self) -> dict[str, Any]:
        own = self.searches["predicted"].accuracy
        return {
            **asdict(own),
            "top4_accuracy": self.top4_accuracy,
            "overhead_reduction": 1 - own.sweep / self.serving,
            "swept_beams": self.swept,
            "refine": self.refine,
            "serving_beams": self.serving,
            "swept_gain_over_widened_db": self.swept_gain_db,
            "novel_share": self.novel_share,
            "reliability": [dict(zip(("probability", "right", "users"), row, strict=True)) for row in self.reliability],
            "searches": {key: search.to_json() for key, search in self.searches.items()},
            "sizing": self.sizing and self.sizing.to_json(),
        }


def assess(
    codebook: Codebook,
    users: Covariances,
    blocks: Ints,
    training: Covariances,
    hardware: Hardware,
    noise_mw: float,
    rng: np.random.Generator,
    installed: Codebook | None = None,
) -> Assessment:
    """Let `users`, in √mW at the ports of `hardware`, search with noisy reports, and score the beams that they end on.

    The rivals know the hardware. The two-level rival chooses its split and its children on the `training` users.
    An `installed` codebook is swept whole, or searched by its own predictor if it has one.
    """
    predictor, array, sector = codebook.predictor, codebook.array, codebook.purpose.sector
    swept, refine = len(codebook), predictor.refine

    def listen(beams: Codebook) -> tuple[Floats, Floats]:
        power = users.power(hardware.driven(beams.weights))
        return power, measured_dbm(power, noise_mw, rng)

    def search(power: Floats, chosen: Ints, measured: float) -> Search:
        losses_db = np.minimum(-to_db(power[np.arange(len(power)), chosen] / users.bound), MAX_LOSS_DB)
        accuracy = SweepAccuracy.of(measured, below_best_db(power, chosen))
        return Search(Quality.of(losses_db, round(measured), blocks, rng), accuracy)

    def without_us(beams: Codebook) -> Search:
        if beams.prediction is None:
            power, levels_dbm = listen(beams)
            return search(power, np.rint(levels_dbm).argmax(axis=1), len(beams))
        (power, levels_dbm), own = listen(beams.swept_and_serving), beams.predictor
        levels_dbm += own.reference_dbm - predictor.reference_dbm  # its log may have had another scale
        return search(power, served(own, levels_dbm, own.refine)[0], len(beams) + own.refine)

    power, levels_dbm = listen(codebook.swept_and_serving)
    chosen, choices = served(predictor, levels_dbm, refine)
    searches = {"predicted": search(power, chosen, swept + refine)}
    if refine:
        searches["unrefined"] = search(power, served(predictor, levels_dbm, 0)[0], swept)
    patient, follow_ups, offered = searched(predictor, levels_dbm)
    searches["when_in_doubt"] = search(power, patient, round(swept + float(follow_ups.mean()), 1))
    best = power.argmax(axis=1)

    dft = aimed_dft(training, array, codebook.bits, hardware)
    rivals = {key: without_us(beams) for key, beams in (("installed", installed), ("steering_all", dft)) if beams}
    levels = classical_two_level(training, array, swept + refine, codebook.bits, sector, hardware)
    power, levels_dbm = listen(levels.narrow)
    rivals["two_level"] = search(power, levels.choose(listen(levels.wide)[1], np.rint(levels_dbm)), levels.sweep)
    for key, rival in rivals.items():
        verdict = compare_levels(-searches["predicted"].quality.loss_db, -rival.quality.loss_db, blocks, rng)
        searches[key] = replace(rival, verdict=verdict)

    widened = aimed_widened(training, array, swept, codebook.bits, sector, hardware)
    gain_db = loss_db(users, hardware.driven(widened.weights)) - loss_db(users, hardware.driven(codebook.weights))
    swept_whole = f"a sweep of all {len(installed or dft)} {'installed' if installed else 'DFT'} beams"
    return Assessment(
        searches,
        "the installed prediction" if installed and installed.prediction else swept_whole,
        swept,
        refine,
        predictor.beams - swept,
        float((offered == best[:, None]).any(axis=1).mean()),
        float(gain_db.mean()),
        reliability(choices.probability[:, 0], chosen == best),
        float(np.mean(choices.novelty > NOVEL)),
    )


def reliability(probability: Floats, right: Bools) -> tuple[tuple[float, float, int], ...]:
    """Return the mean probability, the share that was right, and the users, in each band of probability."""
    bands = np.digitize(probability, _CHANCE_EDGES)
    members = [bands == band for band in np.unique(bands)]
    return tuple((float(probability[own].mean()), float(right[own].mean()), int(own.sum())) for own in members)
