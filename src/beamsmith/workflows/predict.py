"""`predict`: name each user's narrow beam from its reports."""

import logging
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.evaluate.verdict import counted, percent
from beamsmith.codebook.formats.storage import read_predictor
from beamsmith.codebook.prediction.predictor import Choices, Predictor
from beamsmith.codebook.prediction.tables import NOVEL
from beamsmith.codebook.prediction.tracking import MAX_AHEAD_S, Tracker
from beamsmith.core.arrays import Floats
from beamsmith.core.errors import InputError, check_range, name_of, naming
from beamsmith.core.files import PathLike, check_writable
from beamsmith.core.guard import guarding_inputs
from beamsmith.io.columns import some
from beamsmith.io.tables import write_csv
from beamsmith.learn.prediction.familiarity import foreignness
from beamsmith.learn.recovery.observations import has_signal
from beamsmith.radio.logs import LogOptions, read_reports
from beamsmith.radio.reports import Reports

_log = logging.getLogger("beamsmith")
_COLUMNS = "user", "rank", "beam", "probability", "expected_loss_db", "novelty", "worth_measuring"


@dataclass(frozen=True, eq=False)
class Predicted:
    """The `choices` of `users`, by their names in the log. `silent_users` had no report, and so have no choice."""

    users: NDArray[Any]
    choices: Choices
    silent_users: list[str]
    ahead_ms: float | None = None

    def to_json(self) -> dict[str, Any]:
        choices = self.choices
        return {
            "users": len(self.users),
            "top": choices.beams.shape[1],
            "ahead_ms": self.ahead_ms,
            "mean_probability": float(choices.probability.sum(axis=1).mean()),
            "mean_expected_loss_db": float(choices.expected_loss_db[:, -1].mean()),
            "novel_users": int((choices.novelty > NOVEL).sum()),
            "users_without_report": self.silent_users,
        }

    def text(self) -> str:
        found = self.to_json()
        what = "the beam to serve on" if found["top"] == 1 else f"the {found['top']} beams to measure next"
        when = "" if self.ahead_ms is None else f", {self.ahead_ms:g} ms after each one's latest report"
        lines = [
            f"{what}, for {counted(len(self.users), 'user')}{when}.",
            f"On average the best beam is {'that one' if found['top'] == 1 else 'among them'} with a probability of "
            f"{percent(found['mean_probability'])}. The expected loss is {found['mean_expected_loss_db']:.2f} dB.",
        ]
        if found["novel_users"]:
            lines.append(f"Users who look like nobody in the log, and need a wider search: {found['novel_users']:,}.")
        return "\n".join(lines)


@guarding_inputs()
def predict(
    beams: Predictor | Codebook | PathLike,
    reports: Reports | PathLike,
    output: PathLike | None = None,
    *,
    top: int = 1,
    ahead_ms: float | None = None,
    unreported: Literal["weaker", "unknown"] = "weaker",
    unfamiliar: Literal["refuse", "accept"] = "refuse",
    log: LogOptions | None = None,
) -> Predicted:
    """Return the beam to serve each user on, or with `top` above 1 the beams that it should measure next.

    With `ahead_ms`, each user's timed reports are followed, and the choice is for that long after its latest.
    A swept beam that is `unreported` counts as weaker than those that are, or as unknown. Reports that as a whole are
    `unfamiliar` are refused, since they are most likely of another codebook. `output` is a CSV file.
    """
    check_writable(output)
    check_range("the time ahead in ms", ahead_ms or 0, 0, 1e3 * MAX_AHEAD_S)
    if unreported not in ("weaker", "unknown") or unfamiliar not in ("refuse", "accept"):
        raise InputError("`unreported=` is weaker or unknown, and `unfamiliar=` is refuse or accept")
    predictor = beams.predictor if isinstance(beams, Codebook) else beams
    predictor = predictor if isinstance(predictor, Predictor) else read_predictor(predictor)
    logged, levels_dbm, shift = _read(reports, predictor, log or LogOptions(), ahead_ms is not None)
    with naming(name_of(reports, "the reports")):
        result = _choose(predictor, logged, levels_dbm, top, ahead_ms, unreported == "weaker")
        if unfamiliar == "refuse" and (doubt := foreignness(predictor, levels_dbm[has_signal(logged)])):
            raise InputError(f"{doubt}; if they really are of these beams, give `unfamiliar='accept'`")
    if result.silent_users:
        _log.warning("no beam is chosen for users with no report: %s", some(result.silent_users))
    result = replace(result, choices=replace(result.choices, beams=result.choices.beams + shift))
    if output is not None:
        _write(result, output)
    return result


def _read(
    reports: Reports | PathLike, predictor: Predictor, log: LogOptions, moving: bool
) -> tuple[Reports, Floats, int]:
    """Return the reports, their levels in the predictor's columns, and what the log adds to its beam numbers.

    As for `select`, column k of reports that are given in memory is the beam k + `first_beam`.
    """
    numbers = predictor.numbers
    if not isinstance(reports, Reports):
        # Beams that `select` chose keep the numbers of its log, so there is no doubt where they start.
        log = log if predictor.has_serving_table else replace(log, first_beam=int(numbers[0]))
        log = replace(log, repeats=log.repeats or "split") if moving else log
        reports = read_reports(reports, int(numbers[-1] - numbers[0]) + 1, log)
    first = 0 if predictor.has_serving_table else log.first_beam or 0
    named = np.flatnonzero(reports.reported.any(axis=0))
    levels_dbm = np.full((reports.users, predictor.beams), np.nan, np.float32)
    levels_dbm[:, predictor.columns(named + first)] = reports.rsrp_dbm[:, named]
    return reports, levels_dbm, (log.first_beam or 0) * predictor.has_serving_table


def _choose(
    predictor: Predictor, reports: Reports, levels_dbm: Floats, top: int, ahead_ms: float | None, censored: bool
) -> Predicted:
    if not (heard := has_signal(reports)).any():
        raise InputError("no user reports any signal")
    if ahead_ms is None:
        names = _sweep_names(reports)
        return Predicted(names[heard], predictor.rank(levels_dbm[heard], top, censored), list(map(str, names[~heard])))
    if reports.time_s is None:
        raise InputError("`ahead_ms=` needs a `time` column, to follow each user")
    phones = next(ids for ids in (reports.phones, reports.names, np.zeros(reports.users, int)) if ids is not None)
    names, users = np.unique(phones[heard], return_inverse=True)
    choices = Tracker(predictor, censored).rank(levels_dbm[heard], reports.time_s[heard], users, ahead_ms / 1e3, top)
    return Predicted(names, choices, sorted(set(map(str, phones)) - set(map(str, names))), ahead_ms)


def _sweep_names(reports: Reports) -> NDArray[Any]:
    """Name each sweep by its user, or in a journey by its phone and its number in the log."""
    if reports.names is not None:
        return reports.names
    numbers = np.arange(reports.users)
    return numbers if reports.phones is None else reports.phones + "/" + numbers.astype("T")


def _write(result: Predicted, path: PathLike) -> None:
    choices = result.choices
    ranks = np.arange(1, choices.beams.shape[1] + 1)
    figures = (
        values.astype(float).round(4)
        for values in (choices.probability, choices.expected_loss_db, choices.novelty[:, None])
    )
    columns = result.users[:, None], ranks, choices.beams, *figures, (ranks <= choices.wanted[:, None]).astype(int)
    cells = (np.broadcast_to(values, choices.beams.shape).ravel().tolist() for values in columns)
    write_csv(path, _COLUMNS, zip(*cells, strict=True))
