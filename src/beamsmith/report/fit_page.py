"""The report of `fit`, which has no true channels and so shows the evidence for its estimates."""

from collections.abc import Sequence

import numpy as np

from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.evaluate.evaluation import THIS
from beamsmith.codebook.evaluate.origin import Origin
from beamsmith.codebook.evaluate.quality import Quality
from beamsmith.codebook.evaluate.verdict import MARKED_CHANGE_DB, counted
from beamsmith.core.arrays import Floats
from beamsmith.learn.probing.estimation import Estimate
from beamsmith.learn.probing.forecast import Forecast, doubt_sentences
from beamsmith.report.beam_figures import gain_figure, loss_figure
from beamsmith.report.codebook_page import beams_section, map_sections, origin_section, quality_table
from beamsmith.report.evidence_figures import LOWEST_GAIN_DB, offsets_figure, prediction_figure
from beamsmith.report.page import Block, Notice, Page, Picture, Section
from beamsmith.report.site_figure import ServedUsers, change_figure


def fit_page(codebook: Codebook, estimate: Estimate, expected: Forecast, positions_m: Floats | None) -> Page:
    """Lay out a fit to a log, whose users are at `positions_m` if it says."""
    origin, heard = Origin.of(codebook), estimate.users.bound > 0
    floor = origin.floor(codebook.hardware)
    lead: list[Block] = [*map(Notice, doubt_sentences(expected.doubts)), *expected.sentences()]
    if not heard.all():
        lead.append(f"Left out, because no beam can help them: {counted(int((~heard).sum()), 'user')} with no signal.")
    lead.append(
        "A log holds no true channels, so it can only predict a gain. To measure it, log the same route "
        "with both codebooks and run beamsmith compare."
    )
    users = ServedUsers.of(estimate.users, codebook, positions_m)
    sections = [
        *_estimates(len(codebook), expected, positions_m),
        evidence_section(estimate),
        *map_sections(codebook, users, floor, "Each user's best beam is predicted from its reports."),
        beams_section(codebook, origin, floor),
        origin_section(codebook, origin),
    ]
    return Page("Codebook fitted to a log", lead, sections)


def _estimates(beams: int, expected: Forecast, positions_m: Floats | None) -> Sequence[Section]:
    if not expected.verdicts:
        return []
    rng = np.random.default_rng(0)
    labels = {key: expected.name_of(key).removeprefix("the ") for key in expected.verdicts}
    qualities = {THIS: Quality.of(expected.loss_db, beams, expected.blocks, rng)} | {
        label: Quality.of(expected.rival_loss_db[key], len(expected.rivals[key]), expected.blocks, rng)
        for key, label in labels.items()
    }
    caption = (
        f"Losses are estimates for the log's {len(expected.users):,} users. In brackets, 95 % intervals from "
        "resampling blocks of neighbours. The gains are for new users: they allow for beams having been fitted to "
        "these ones, and for the error of the estimates."
    )
    first = next(iter(labels))
    gain_db = expected.rival_loss_db[first] - expected.loss_db
    curves = loss_figure({label: quality.loss_db for label, quality in qualities.items()}, "Estimated loss (dB)")
    blocks: list[Block] = [
        quality_table(qualities, {labels[key]: verdict for key, verdict in expected.verdicts.items()}, caption),
        Picture(curves, "Estimated loss to a perfect beam for each user. Further left is better."),
        Picture(
            gain_figure(gain_db, expected.name_of(first), MARKED_CHANGE_DB),
            "Who is predicted to gain, and who to lose.",
        ),
    ]
    if positions_m is not None:
        where = change_figure(positions_m[expected.users], gain_db, MARKED_CHANGE_DB)
        blocks.append(Picture(where, f"Where users are predicted to gain and lose against {expected.name_of(first)}."))
    return [Section("Estimated loss", blocks)]


def evidence_section(estimate: Estimate) -> Section:
    """Return how well the estimate predicted hidden probes, and what it found of the array."""
    blocks: list[Block] = [*estimate.sentences()]
    if (evidence := estimate.evidence) is not None:
        caption = "The hidden probes' measured levels, against the model's. A perfect model would lie on the line."
        blocks.append(Picture(prediction_figure(evidence.measured_dbm, evidence.predicted_dbm), caption))
    if estimate.hardware.factors.size > 1:
        dead = any(np.abs(estimate.hardware.factors) ** 2 <= 10 ** (LOWEST_GAIN_DB / 10))
        caption = "Each element's offset." + " A dead element lies at the foot of the lower plot, with no phase." * dead
        ramp = " The phases are known only up to a ramp across the array." * any(estimate.hardware.ramp_doubt)
        blocks.append(Picture(offsets_figure(estimate.hardware), caption + ramp))
    return Section("Evidence", blocks)
