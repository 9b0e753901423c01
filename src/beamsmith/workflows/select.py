"""`beamsmith select`: which installed beams to sweep, from a log of sweeps alone."""

from pathlib import Path
from typing import overload

import numpy as np

from beamsmith.codebook.formats.predictors import SELECTION_FORMAT, write_selected_predictor
from beamsmith.core.blas import one_blas_thread
from beamsmith.core.errors import InputError, name_of, naming
from beamsmith.core.files import PathLike, check_writable, to_json, write_text
from beamsmith.core.guard import guarding_inputs
from beamsmith.io.tables import write_csv
from beamsmith.learn.prediction.design import Predicting
from beamsmith.learn.prediction.selection import PredictingSelection, select_for_prediction
from beamsmith.learn.selection import Selection, select_subset
from beamsmith.radio.logs import LogOptions, read_reports
from beamsmith.radio.reports import Reports


@overload
def select(
    reports: Reports | PathLike,
    beams: int = 8,
    output: PathLike | None = None,
    *,
    predict: None = None,
    log: LogOptions | None = None,
    seed: int = 0,
) -> Selection: ...
@overload
def select(
    reports: Reports | PathLike,
    beams: int = 8,
    output: PathLike | None = None,
    *,
    predict: Predicting,
    log: LogOptions | None = None,
    seed: int = 0,
) -> PredictingSelection: ...
@guarding_inputs()
@one_blas_thread()
def select(
    reports: Reports | PathLike,
    beams: int = 8,
    output: PathLike | None = None,
    *,
    predict: Predicting | None = None,
    log: LogOptions | None = None,
    seed: int = 0,
) -> Selection | PredictingSelection:
    """Choose the `beams` whose best has the highest mean level in dB, and write them to `output` (CSV or JSON).

    With `predict`, choose those from which the best of all the beams can be predicted, and write JSON that holds the
    predictor too. Either way, the figures are from sweeps that were held out.
    """
    check_writable(output)
    as_json = output is not None and Path(output).suffix.lower() == ".json"
    if predict is not None and output is not None and not as_json:
        raise InputError(f"{output}: a predictor is written as JSON; end the name in .json")
    logged = reports if isinstance(reports, Reports) else read_reports(reports, None, log)
    first, rng = (log.first_beam or 0) if log else 0, np.random.default_rng(seed)
    with naming(name_of(reports, "the reports")):
        if predict is None:
            result: Selection | PredictingSelection = select_subset(logged, beams, first, rng)
        else:
            result = select_for_prediction(logged, beams, first, predict, rng)
    if output is None:
        return result
    if isinstance(result, PredictingSelection):
        write_selected_predictor(result.predictor, result.to_json(), output)
    elif as_json:
        write_text(output, to_json({"format": SELECTION_FORMAT, "version": 1} | result.to_json(), 2) + "\n")
    else:
        write_csv(output, ["beam", "served_share"], zip(result.beams, np.round(result.served_shares, 4), strict=True))
    return result
