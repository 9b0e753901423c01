"""What `fit` and `learn` do with `predict`."""

from pathlib import Path
from typing import Any

import numpy as np

from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.split import split
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.evaluate.held_out import HeldOutUsers
from beamsmith.core.errors import InputError, naming
from beamsmith.core.files import PathLike
from beamsmith.learn.prediction.design import Predicting, check_goal
from beamsmith.learn.prediction.learner import Designed, predict_from_reports
from beamsmith.learn.prediction.on_site import assess_on_site, learn_on_site
from beamsmith.learn.probing.estimation import Estimate
from beamsmith.learn.probing.forecast import doubt_sentences
from beamsmith.learn.probing.goal import Goal
from beamsmith.radio.receiver import Receiver
from beamsmith.radio.reports import Reports
from beamsmith.workflows.learned import Learned, deliver


def fit_prediction(
    reports: Reports,
    log_name: str,
    probes: Codebook,
    estimate: Estimate,
    installed: Codebook | None,
    goal: Goal,
    predicting: Predicting,
    seed: int,
    output: PathLike | None,
    report: PathLike | None,
) -> Learned:
    """Design from a log, write the result, and say how it should do against a sweep of `installed` or DFT beams."""
    rng = np.random.default_rng(seed)
    with naming(log_name):
        found = predict_from_reports(reports, probes, estimate, goal, predicting, rng, installed, report is not None)
    record: dict[str, Any] = {"too_thin": list(found.doubts), "explained_share": estimate.explained}
    findings = doubt_sentences(found.doubts)
    if (expected := found.assessment) is not None:
        record |= {"against": expected.rival_name, **expected.verdict.to_json(), "prediction": expected.to_json()}
        findings += expected.findings("Estimated from held-back reports:")
    codebook = found.codebook.noting(seed=seed, log=Path(log_name).name, estimate=record)
    result = deliver(Learned(codebook, (*findings, *_sizing(found, predicting), *estimate.sentences())), output)
    if report is not None:
        from beamsmith.report.page import write_page
        from beamsmith.report.prediction_page import prediction_fit_page
        from beamsmith.report.site_figure import ServedUsers

        users = ServedUsers.of(estimate.users, codebook, reports.positions_m)
        write_page(prediction_fit_page(codebook, expected, found.doubts, users, estimate), report)
    return result


def check_predicting(method: str, goal: Goal) -> None:
    """Refuse what `learn` cannot do with a predictor."""
    check_goal(goal)
    if method not in ("probe", "full-channel"):
        raise InputError(f"`predict=True` goes with the methods probe and full-channel, not {method}")


def learn_prediction(
    site: ChannelSet, goal: Goal, predicting: Predicting, probes: int | None, receiver: Receiver, seed: int
) -> Learned:
    """Design from the users who are not held out, and let those who are search with the result."""
    found = learn_on_site(split(site)[0], goal, predicting, probes, receiver, seed)
    judged = assess_on_site(found.codebook, site, HeldOutUsers.of(site), receiver.snr_db, seed)
    users = len(judged.quality.loss_db)
    held_out = {"users": users, **judged.quality.to_json(), **judged.verdict.to_json(), "prediction": judged.to_json()}
    findings = judged.findings(f"On {users:,} held-out users,")
    return Learned(found.codebook.noting(held_out=held_out), (*findings, *_sizing(found, predicting)))


def _sizing(found: Designed, predicting: Predicting) -> list[str]:
    return [found.sizing.sentence(predicting.refine)] if found.sizing else []
