"""`probes` and `fit`: learn a codebook from a real log."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from beamsmith.antenna.array import AntennaArray
from beamsmith.antenna.array_files import require_array
from beamsmith.antenna.options import ArrayOptions
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.formats.adjusting import as_installed, with_device
from beamsmith.codebook.formats.imports import read_beams
from beamsmith.codebook.formats.options import BeamFileOptions, DeviceOptions
from beamsmith.codebook.formats.storage import write_codebook
from beamsmith.codebook.steering import steering_codebook
from beamsmith.core.blas import one_blas_thread
from beamsmith.core.errors import name_of, naming
from beamsmith.core.files import PathLike, check_writable
from beamsmith.core.guard import guarding_inputs
from beamsmith.learn.calibration.options import Landmarks
from beamsmith.learn.probing.forecast import doubt_sentences, fit_and_forecast
from beamsmith.learn.probing.goal import Goal
from beamsmith.learn.probing.learner import trusted_estimate
from beamsmith.learn.probing.polarisations import shared_probes
from beamsmith.learn.probing.probes import design_probes, with_separate_polarisations
from beamsmith.radio.log_options import LogOptions
from beamsmith.radio.logs import read_reports
from beamsmith.radio.reports import Reports
from beamsmith.workflows.learned import Learned, deliver

if TYPE_CHECKING:
    from beamsmith.learn.prediction.design import Predicting


@guarding_inputs()
def make_probes(
    array: AntennaArray | ArrayOptions | str,
    *,
    bits: int = 3,
    count: int = 64,
    reported: int | None = None,
    groups: int = 1,
    separate_polarisations: bool = False,
    device: DeviceOptions | None = None,
    seed: int = 0,
    output: PathLike | None = None,
) -> Codebook:
    """Design the beams to sweep while logging.

    Give `reported` if users send only that many strongest beams, and `groups` if the probes go out as that many equal
    runs, each with a report of its own. `device.calibration` may name an earlier codebook for the same array.
    With `separate_polarisations`, some probes drive the polarisations differently, so that a fit can set each apart.
    """
    device = device or DeviceOptions()
    options = ArrayOptions(array) if isinstance(array, str) else array
    drawn = options if isinstance(options, AntennaArray) else require_array(options)
    check_writable(output)
    known = with_device(steering_codebook(drawn, 1, bits), device)
    rng = np.random.default_rng(seed)
    probes = design_probes(drawn, bits, count, rng, reported, known.hardware, groups).for_hardware_of(known)
    probes = (with_separate_polarisations(probes) if separate_polarisations else probes).noting(seed=seed)
    if output is not None:
        write_codebook(probes, output)
    return probes


@guarding_inputs()
@one_blas_thread()
def fit_codebook(
    reports: Reports | PathLike,
    probes: Codebook | PathLike,
    goal: Goal | None = None,
    *,
    predict: "Predicting | None" = None,
    against: Codebook | PathLike | None = None,
    landmarks: Landmarks | None = None,
    log: LogOptions | None = None,
    array: ArrayOptions | None = None,
    device: DeviceOptions | None = None,
    beam_file: BeamFileOptions | None = None,
    seed: int = 0,
    output: PathLike | None = None,
    report: PathLike | None = None,
) -> Learned:
    """Fit a codebook to a log of `probes`, which may be any codebook whose weights are known.

    Its gain is estimated over `against`, or over the probes if they are an installed codebook, and over widened beams
    and the site's best steering beams. If the log fits no model of the array, nothing is written, and the error says
    what to measure next.
    `landmarks` settle where an uncalibrated array's beams point. `report` is an HTML page.
    With `predict` the beams are swept ones, with serving beams and a predictor, and the last rival is a DFT sweep.
    Probes with separate weights for each polarisation give such beams too, if the log shows that their offsets differ.
    `log`, `array`, `device` and `beam_file` say what the files cannot say about themselves.
    """
    goal, rng = goal or Goal(), np.random.default_rng(seed)
    check_writable(output)
    check_writable(report, output)
    sent = probes if isinstance(probes, Codebook) else read_beams(probes, None, array, device, beam_file)
    installed = sent if sent.probing is None else None
    if against is not None:
        installed = against if isinstance(against, Codebook) else read_beams(against, sent, options=beam_file)
        with naming(name_of(against, "the installed codebook")):
            installed = as_installed(installed, sent)
    if sent.is_separate:
        jobs = {"`predict=True`": predict, "`keep=`": goal.keep, "`no_harm=`": goal.no_harm, "`report=`": report}
        for job in filter(jobs.get, jobs):
            sent.require_shared(job)
        shared_probes(sent)
    elif installed is not None:
        installed.require_shared("a fit to probes that were made without `separate_polarisations=True`")
    goal = goal.for_probes(sent).beside(installed)
    if predict is not None:
        from beamsmith.learn.prediction.design import check_goal

        check_goal(goal)
    logged = reports if isinstance(reports, Reports) else read_reports(reports, sent.polarisation(0), log)
    log_name, earlier = name_of(reports, "the log"), None if installed is sent else installed
    with naming(log_name):
        estimate = trusted_estimate(logged, sent, goal, rng, earlier, landmarks or Landmarks())
    if predict is not None:
        from beamsmith.workflows.with_prediction import fit_prediction

        return fit_prediction(logged, log_name, sent, estimate, installed, goal, predict, seed, output, report)

    if installed is not None and estimate.trim is None:
        installed.require_shared(f"{log_name}: did not tell the polarisations apart, so `against=`")
    codebook, expected = fit_and_forecast(logged, estimate, sent, installed, goal, rng)
    record = expected.to_json() | {"explained_share": estimate.explained, "notes": list(estimate.notes)}
    codebook = estimate.trim.beams(codebook) if estimate.trim else codebook
    codebook = codebook.noting(seed=seed, log=Path(log_name).name, estimate=record)
    findings = [*doubt_sentences(expected.doubts), *expected.sentences(), *estimate.sentences()]
    if estimate.hardware.second_factors is not None and not sent.is_separate:
        findings.append(
            "Both polarisations take the same weights. For their own, probe with `separate_polarisations=True`."
        )
    result = deliver(Learned(codebook, tuple(findings)), output)
    if report is not None:
        from beamsmith.report.fit_page import fit_page
        from beamsmith.report.page import write_page

        write_page(fit_page(codebook, estimate, expected, logged.positions_m), report)
    return result
