"""The report of `fit`, which has no true channels and so estimates every figure from reports that it held back."""

from collections.abc import Mapping, Sequence

import numpy as np

from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.evaluate.evaluation import THIS
from beamsmith.codebook.evaluate.origin import Origin
from beamsmith.codebook.evaluate.quality import Quality
from beamsmith.codebook.evaluate.verdict import MARKED_CHANGE_DB, Verdict, compare_levels, counted
from beamsmith.core.arrays import Floats, Ints
from beamsmith.report.beam_figures import gain_figure, loss_figure
from beamsmith.report.codebook_page import beams_section, map_sections, origin_section, quality_table
from beamsmith.report.page import Block, Notice, Page, Picture, Section
from beamsmith.report.site_figure import ServedUsers


def fit_page(
    codebook: Codebook,
    estimated_loss_db: Mapping[str, Floats],
    blocks: Ints,
    verdict: Verdict | None,
    against: str = "the installed codebook",
    doubts: Sequence[str] = (),
    positions_m: Floats | None = None,
    serving_beam: Ints | None = None,
    beam_counts: Mapping[str, int] | None = None,
) -> Page:
    """Lay out a fit to a log.

    `estimated_loss_db` maps labels to the loss of each held-back user: first under `codebook`, then under the rival
    that `verdict` is about, which sentences call `against`. It is empty if nothing could be held back.
    `doubts` say why the log is too thin to trust. `beam_counts` names the rivals whose size is not `codebook`'s.
    """
    origin = Origin.of(codebook)
    floor = origin.floor(codebook.hardware)
    lead: list[Block] = [Notice(" ".join(["This log is too thin to trust.", *doubts]))] if doubts else []
    if verdict is None:
        lead.append("This log cannot say whether this codebook is better.")
    else:
        lead.append("Estimated from held-back reports: " + verdict.sentence("this codebook", against))
    if silent := codebook.provenance.get("users_without_signal"):
        lead.append(f"Left out, because no beam can help them: {counted(silent, 'user')} with no signal.")
    lead.append(
        "A log holds no true channels, so it can only predict a gain. To measure it, log the same route "
        "with both codebooks and run beamsmith compare."
    )
    users = None if positions_m is None or serving_beam is None else ServedUsers(positions_m, serving_beam)
    counts = {label: (beam_counts or {}).get(label, len(codebook)) for label in estimated_loss_db}
    sections = [
        *map_sections(codebook, users, floor, "Each user's best beam is predicted from its reports."),
        *_estimates(estimated_loss_db, counts, blocks, verdict, against),
        beams_section(codebook, origin, floor),
        origin_section(codebook, origin),
    ]
    return Page("Codebook fitted to a log", lead, sections)


def _estimates(
    losses_db: Mapping[str, Floats], beams: Mapping[str, int], blocks: Ints, verdict: Verdict | None, against: str
) -> list[Section]:
    known = np.isfinite(list(losses_db.values())).all(axis=0)
    if not losses_db or not known.any():
        return []
    rng, blocks = np.random.default_rng(0), blocks[known]
    qualities = {
        label if index else THIS: Quality.of(loss_db[known], beams[label], blocks, rng)
        for index, (label, loss_db) in enumerate(losses_db.items())
    }
    own_db, rivals = qualities[THIS].loss_db, list(qualities)[1:]
    verdicts = {label: compare_levels(-own_db, -qualities[label].loss_db, blocks, rng) for label in rivals}
    caption = (
        f"Estimates for {len(own_db):,} held-back users. In brackets, 95 % intervals from resampling blocks of "
        "neighbours; they do not include the error of the estimates themselves."
    )
    curves = loss_figure({label: quality.loss_db for label, quality in qualities.items()}, "Estimated loss (dB)")
    pictures = [Picture(curves, "Estimated loss to a perfect beam for each user. Further left is better.")]
    if verdict is not None and rivals:
        verdicts[rivals[0]] = verdict
        histogram = gain_figure(qualities[rivals[0]].loss_db - own_db, against, MARKED_CHANGE_DB)
        pictures.append(Picture(histogram, "Who is predicted to gain, and who to lose."))
    return [Section("Estimated loss", [quality_table(qualities, verdicts, caption), *pictures])]
