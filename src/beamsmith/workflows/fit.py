"""`probes` and `fit`: learn a codebook from a real log."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.array_files import require_array
from beamsmith.antenna.options import ArrayOptions
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.evaluate.verdict import counted
from beamsmith.codebook.formats.imports import adjusted, read_beams, with_device
from beamsmith.codebook.formats.options import BeamFileOptions, DeviceOptions
from beamsmith.codebook.formats.storage import write_codebook
from beamsmith.codebook.optimise.fitting import check_support
from beamsmith.codebook.steering import steering_codebook
from beamsmith.core.blas import one_blas_thread
from beamsmith.core.errors import InputError
from beamsmith.core.files import PathLike, check_writable
from beamsmith.learn.prediction.design import Predicting, check_goal
from beamsmith.learn.probing.estimation import Estimate, estimate_users
from beamsmith.learn.probing.forecast import Forecast, forecast
from beamsmith.learn.probing.learner import fit_reports
from beamsmith.learn.probing.observations import has_signal
from beamsmith.learn.probing.probes import design_probes
from beamsmith.learn.probing.shaping import Goal
from beamsmith.radio.log_options import LogOptions
from beamsmith.radio.logs import read_reports
from beamsmith.radio.reports import Reports
from beamsmith.workflows.learned import Learned, deliver
from beamsmith.workflows.predicted import fit_prediction


def make_probes(
    array: AntennaArray | ArrayOptions | str,
    *,
    bits: int = 3,
    count: int = 64,
    reported: int | None = None,
    device: DeviceOptions | None = None,
    seed: int = 0,
    output: PathLike | None = None,
) -> Codebook:
    """Design the beams to sweep while logging. Give `reported` if users send only that many strongest beams."""
    device = device or DeviceOptions()
    options = ArrayOptions(array) if isinstance(array, str) else array
    drawn = options if isinstance(options, AntennaArray) else require_array(options)
    check_writable(output, device.calibration, None if isinstance(options, AntennaArray) else options.array)
    hardware = with_device(steering_codebook(drawn, 1, bits), device)
    rng = np.random.default_rng(seed)
    probes = design_probes(drawn, bits, count, rng, reported, hardware.calibration).for_hardware_of(hardware)
    probes = probes.noting(seed=seed)
    if output is not None:
        write_codebook(probes, output)
    return probes


@one_blas_thread()
def fit_codebook(
    reports: Reports | PathLike,
    probes: Codebook | PathLike,
    goal: Goal | None = None,
    *,
    predict: Predicting | None = None,
    against: Codebook | PathLike | None = None,
    log: LogOptions | None = None,
    array: ArrayOptions | None = None,
    device: DeviceOptions | None = None,
    beam_file: BeamFileOptions | None = None,
    seed: int = 0,
    output: PathLike | None = None,
    report: PathLike | None = None,
) -> Learned:
    """Fit a codebook to a log of `probes`, which may be any codebook whose weights are known.

    Its gain is estimated on held-back reports: over `against`, or else over the probes if they are an installed
    codebook, or else over evenly spaced steering beams. `report` is an HTML page.
    With `predict` the beams are swept ones, with serving beams and a predictor, and the last rival is a DFT sweep.
    `log`, `array`, `device` and `beam_file` say what the files cannot say about themselves.
    """
    goal, rng = goal or Goal(), np.random.default_rng(seed)
    files = [given for given in (reports, probes, against) if not isinstance(given, Reports | Codebook)]
    check_writable(output, *files)
    check_writable(report, output, *files)
    sent = probes if isinstance(probes, Codebook) else read_beams(probes, None, array, device, beam_file)
    goal = goal.for_probes(sent)
    if predict is not None:
        check_goal(goal)
    rival_name, rival = _rival(against, sent, goal, beam_file)
    logged = reports if isinstance(reports, Reports) else read_reports(reports, sent, log)
    log_name = "the log" if isinstance(reports, Reports) else str(reports)
    if predict is not None:
        installed = rival if against is not None or sent.probing is None else None
        return fit_prediction(logged, log_name, sent, installed, goal, predict, seed, output, report)
    try:
        check_support(goal.beams, int(has_signal(logged).sum()))
        estimate = estimate_users(logged, sent, rng)
        codebook = fit_reports(logged, sent, goal, rng, estimate)
    except InputError as error:
        raise InputError(f"{log_name}: {error}") from error

    expected = forecast(logged, estimate, sent, rival, goal, rng)
    record = {"against": rival_name, "too_thin": list(expected.doubts), "explained_share": estimate.explained}
    findings = ["This log is too thin to trust. " + " ".join(expected.doubts)] if expected.doubts else []
    if expected.verdict is not None:
        record |= expected.verdict.to_json()
        findings.append("Estimated from held-back reports: " + expected.verdict.sentence("this codebook", rival_name))
    codebook = codebook.noting(seed=seed, log=Path(log_name).name, estimate=record)
    result = deliver(Learned(codebook, tuple(findings)), output)
    if report is not None:
        _write_report(codebook, logged, estimate, expected, rival_name, len(rival), report)
    return result


def _rival(
    against: Codebook | PathLike | None, probes: Codebook, goal: Goal, beam_file: BeamFileOptions | None
) -> tuple[str, Codebook]:
    if against is not None or probes.probing is None:
        installed = probes if against is None else _installed(against, probes, beam_file)
        return f"the {counted(len(installed), 'installed beam')}", installed
    steering = steering_codebook(probes.array, goal.beams, goal.phase_bits, goal.served)
    if probes.calibration is not None:
        steering = replace(steering, weights=steering.weights * np.sign(probes.calibration).conj(), bits=None)
    return counted(goal.beams, "evenly spaced steering beam"), steering


def _installed(against: Codebook | PathLike, probes: Codebook, beam_file: BeamFileOptions | None) -> Codebook:
    """Return the installed beams, for the probes' array and within unit power."""
    if not isinstance(against, Codebook):
        return read_beams(against, probes, options=beam_file)
    try:
        installed = adjusted(against, probes, ArrayOptions(), DeviceOptions())
    except InputError as error:
        raise InputError(f"the installed codebook {error}") from error
    return replace(installed, weights=installed.weights / np.linalg.norm(installed.weights, axis=1).max(initial=1))


def _write_report(
    codebook: Codebook,
    logged: Reports,
    estimate: Estimate,
    expected: Forecast,
    rival_name: str,
    rival_beams: int,
    path: PathLike,
) -> None:
    from beamsmith.report.fit_page import fit_page
    from beamsmith.report.page import write_page
    from beamsmith.report.site_figure import NO_SIGNAL

    label = rival_name.removeprefix("the ")
    losses_db = {} if expected.verdict is None else {"This codebook": expected.loss_db, label: expected.rival_loss_db}
    serving = np.where(estimate.users.bound > 0, estimate.users.power(codebook.weights).argmax(axis=1), NO_SIGNAL)
    page = fit_page(
        codebook,
        losses_db,
        expected.blocks,
        expected.verdict,
        rival_name,
        expected.doubts,
        logged.positions_m if estimate.trusted else None,
        serving,
        {label: rival_beams},
    )
    write_page(page, path)
