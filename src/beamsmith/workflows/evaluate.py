"""`evaluate`: judge a codebook on held-out users."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from beamsmith.channel.channel_set import ChannelSet
from beamsmith.channel.options import ChannelOptions
from beamsmith.channel.storage import read_channels
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.evaluate.evaluation import LABELS, THIS, Evaluation
from beamsmith.codebook.evaluate.held_out import HeldOutUsers
from beamsmith.codebook.evaluate.matching import suited_to, through_hardware
from beamsmith.codebook.formats.imports import read_beams
from beamsmith.codebook.formats.options import BeamFileOptions
from beamsmith.codebook.judging import TrainingUsers, judge
from beamsmith.core.blas import one_blas_thread
from beamsmith.core.errors import InputError, name_of, naming
from beamsmith.core.files import PathLike, check_writable
from beamsmith.core.guard import guarding_inputs

if TYPE_CHECKING:
    from beamsmith.link.cell import Hybrid
    from beamsmith.link.results import LinkResults

_MAX_SWEPT_BEAMS = 256  # a longer sweep of all DFT beams is no rival on a link


@guarding_inputs()
@one_blas_thread()
def evaluate(
    codebook: Codebook | PathLike,
    channels: ChannelSet | PathLike,
    *,
    against: Codebook | PathLike | None = None,
    report: PathLike | None = None,
    map_picture: PathLike | None = None,
    baselines: bool = False,
    link: bool | None = None,
    hybrid: "Hybrid | None" = None,
    snr_db: float = 20.0,
    active_users: int = 10,
    layout: ChannelOptions | None = None,
    beam_file: BeamFileOptions | None = None,
    seed: int = 0,
) -> Evaluation:
    """Judge a codebook on the held-out users, against the installed one or else the stronger fair rival.

    The fair rivals are as many widened beams, and the best steering beams for the other users.
    `baselines` adds further codebooks that are fitted to those. `report` is an HTML page, which always has them.
    `map_picture` is the page's map as an SVG, PDF or PNG file.
    `link` adds sum rate, block errors and leakage for `hybrid` at `snr_db`; by default only a report has them.
    `layout` and `beam_file` describe `channels` and `against` where those are bare matrices or tables.
    A codebook with a predictor is judged by the beams that users end on, with noisy reports at `snr_db`, against a
    sweep of all installed or DFT beams. Its report charges the air time of `active_users`.
    If the codebook was learned through simulated faults, everything is judged through the same faults. So it is with
    measured offsets, unless the channels are matrices, which are taken to include them. A codebook whose beams exceed
    unit power is scaled down as a whole.
    """
    check_writable(report)
    check_writable(map_picture, report)
    name, site_name = name_of(codebook, "the codebook"), name_of(channels, "the site")
    judged = codebook if isinstance(codebook, Codebook) else read_beams(codebook)
    drawn = channels if isinstance(channels, ChannelSet) else read_channels(channels, options=layout)
    if map_picture is not None:
        _check_map(map_picture, drawn, site_name)

    notes: list[str] = []
    judged = suited_to(drawn, site_name, judged, name, notes)
    installed = None
    if against is not None:
        installed = against if isinstance(against, Codebook) else read_beams(against, judged, options=beam_file)
        installed = suited_to(drawn, site_name, installed, name_of(against, "the installed codebook"), notes)
    extras = {
        "`report=`": report,
        "a map": map_picture,
        "`baselines=True`": baselines,
        "`link=True`": link,
        "a predictor": judged.prediction,
    }
    for job in filter(extras.get, extras):
        for beams in filter(None, [judged, installed]):
            beams.require_shared(job)
    if link and judged.prediction:
        raise InputError(f"{name}: has a predictor, and `link=True` judges only a codebook that is swept whole")
    with naming(f"{name} on {site_name}"):
        site = through_hardware(drawn, judged, notes)
        unseen = HeldOutUsers.of(site)
        seen = TrainingUsers.of(site, judged, seed)
        result = judge(judged, installed, site, seen, unseen, notes, seed)
    title = f"Evaluation of {Path(name).name} on {Path(site_name).name}"
    if judged.prediction is not None:
        from beamsmith.learn.prediction.on_site import PredictionEvaluation, assess_on_site

        assessment = assess_on_site(judged, site, unseen, snr_db, seed, installed, active_users if report else None)
        result = PredictionEvaluation(**vars(result), assessment=assessment)
    elif baselines or report is not None:
        from beamsmith.learn.rivals.baselines import with_baselines

        result = with_baselines(result, seen, unseen, report is not None, seed)
    links = None
    if link or (link is None and report is not None and judged.prediction is None):
        try:
            links = _links(result, unseen, hybrid, snr_db, seed)
            result = replace(result, supplements={"link": links})
        except InputError as error:
            if link:
                raise
            result = replace(result, notes=(*result.notes, f"Link quality is left out: {error}."))
    if report is not None or map_picture is not None:
        _draw(result, site, links, title, report, map_picture)
    return result


def _check_map(picture: PathLike, site: ChannelSet, site_name: str) -> None:
    from beamsmith.report.style import figure_format

    figure_format(picture)
    if site.positions_m is None:
        raise InputError(f"{site_name}: has no `positions_m`, so no map can be drawn")


def _links(
    result: Evaluation, unseen: HeldOutUsers, hybrid: "Hybrid | None", snr_db: float, seed: int
) -> "LinkResults":
    from beamsmith.link.quality import link_quality

    keys = [result.against, "widened", *["steering_all"] * (result.codebook.array.elements <= _MAX_SWEPT_BEAMS)]
    rivals = {LABELS[key]: result.rivals[key].codebook for key in keys if key in result.rivals}
    rng = np.random.default_rng(seed)
    return link_quality({THIS: result.codebook} | rivals, unseen.channels, rng, hybrid=hybrid, snr_db=snr_db)


def _draw(
    result: Evaluation,
    site: ChannelSet,
    links: "LinkResults | None",
    title: str,
    report: PathLike | None,
    picture: PathLike | None,
) -> None:
    from beamsmith.learn.prediction.on_site import PredictionEvaluation
    from beamsmith.report.codebook_page import evaluation_page
    from beamsmith.report.link_sections import link_sections
    from beamsmith.report.page import write_page
    from beamsmith.report.prediction_page import prediction_evaluation_page
    from beamsmith.report.site_figure import ServedUsers, site_figure
    from beamsmith.report.style import save_figure

    served = ServedUsers.on_site(site, result.codebook)
    if served and picture is not None:
        save_figure(site_figure(result.codebook, served, result.floor.hardware), picture)
    if report is not None and isinstance(result, PredictionEvaluation):
        write_page(prediction_evaluation_page(result, served, title), report)
    elif report is not None:
        write_page(evaluation_page(result, served, title, link_sections(links) if links else ()), report)
