"""The reports of `evaluate` and `fit` on a codebook with a predictor."""

from collections.abc import Sequence
from statistics import fmean

from matplotlib.figure import Figure

from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.evaluate.origin import Origin
from beamsmith.codebook.evaluate.verdict import percent
from beamsmith.learn.prediction.assessment import LABELS, Assessment
from beamsmith.learn.prediction.on_site import PredictionEvaluation
from beamsmith.learn.prediction.sizing import Sizing
from beamsmith.learn.probing.estimation import Estimate
from beamsmith.learn.probing.forecast import doubt_sentences
from beamsmith.report.beam_figures import loss_figure
from beamsmith.report.codebook_page import beams_section, map_sections, origin_section
from beamsmith.report.fit_page import evidence_section
from beamsmith.report.page import Block, Notice, Page, PageTable, Picture, Section
from beamsmith.report.site_figure import ServedUsers
from beamsmith.report.style import COLOURS, MUTED, new_figure

_FEWEST_IN_BAND = 10


def prediction_evaluation_page(result: PredictionEvaluation, users: ServedUsers | None, title: str) -> Page:
    """Lay out an evaluation on true channels."""
    found, codebook = result.assessment, result.codebook
    lead: list[Block] = [result.verdict_sentence(), result.loss_sentence(), found.swept_sentence()]
    sections = [
        *_sections(found, "held-out users", "These designs know the other users' exact channels."),
        *map_sections(
            codebook, users, result.floor, "These are the swept beams; each user is then served on a narrow one."
        ),
        beams_section(codebook, result.origin, result.floor),
        origin_section(codebook, result.origin),
    ]
    return Page(title, [*lead, *map(Notice, result.notes)], sections)


def prediction_fit_page(
    codebook: Codebook, found: Assessment | None, doubts: Sequence[str], users: ServedUsers | None, estimate: Estimate
) -> Page:
    """Lay out a fit to a log. `found` is None if the log cannot judge the design."""
    origin = Origin.of(codebook)
    floor, sections = origin.floor(codebook.hardware), list[Section]()
    lead: list[Block] = [*map(Notice, doubt_sentences(doubts))]
    if found is None:
        lead.append("This log cannot say how well the prediction will do.")
    else:
        lead.append("Estimated from held-back reports: " + found.verdict.sentence(found.subject, found.rival_name))
        lead += [found.swept_sentence(), "A log holds no true channels, so every figure here is an estimate."]
        sections = _sections(found, "held-back users, as estimated from their reports", "")
    sections += map_sections(codebook, users, floor, "Each user's strongest swept beam is predicted from its reports.")
    sections += [evidence_section(estimate), beams_section(codebook, origin, floor), origin_section(codebook, origin)]
    return Page("Beam prediction fitted to a log", lead, sections)


def _sections(found: Assessment, users: str, on_sizes: str) -> list[Section]:
    rows = [
        [
            LABELS[key],
            f"{search.accuracy.sweep:g}",
            f"{search.quality.mean_loss_db:.2f}".replace(" ", "\n", 1),
            f"{search.quality.p95_loss_db.mean:.1f}",
            percent(search.accuracy.top1_accuracy).replace(" ", "\N{NO-BREAK SPACE}"),
            percent(search.accuracy.within_1db_accuracy),
            f"{search.accuracy.rsrp_difference_db:.2f}",
        ]
        for key, search in found.searches.items()
    ]
    header = [
        "Search",
        "Beams measured",
        "Mean loss (dB)",
        "95th percentile (dB)",
        "Top-1",
        "Within 1 dB",
        "RSRP difference (dB)",
    ]
    caption = (
        f"For {len(found.quality.loss_db):,} {users}, with 95 % intervals in brackets. Loss is to a perfect beam for "
        "each user. The last three columns, from 3GPP's TR 38.843, compare with the best beam that each search could "
        "have found: how often it is chosen (Top-1), how often the choice is within 1 dB of it, and their mean "
        f"difference. For prediction, that is the best of {found.serving} serving beams."
    )
    # Follow-ups when in doubt end on nearly the same beams as all follow-ups, so that curve would be hidden.
    drawn = {key: search for key, search in found.searches.items() if key != "when_in_doubt"}
    curves = loss_figure({LABELS[key]: search.quality.loss_db for key, search in drawn.items()})
    sections = [
        Section(
            "Against the other ways to find a beam",
            [
                f"Each user measures the {found.swept} swept beams and reports on them. The predictor then names its "
                "narrow beam, or a few follow-ups: narrow beams that are worth measuring first. For "
                f"{percent(found.top4_accuracy)} of users, the very best beam is among the first four that it names.",
                PageTable(header, rows, caption, highlight=0),
                Picture(curves, "Loss of the beam that each user ends on. Further left is better."),
            ],
        )
    ]
    if found.sizing is not None:
        hollow = " Hollow points miss the coverage floor." * any(not size.floor_met for size in found.sizing.sizes)
        caption = (
            "Each point is a rough design for that number of beams. Every 20 ms, each swept beam takes four symbols, "
            f"each of a user's follow-ups takes one, and so does their report.{hollow} {on_sizes}"
        )
        blocks: list[Block] = [found.sizing.sentence(found.refine), Picture(_sizing_figure(found.sizing), caption)]
        sections.append(Section("How many beams to sweep", blocks))
    given, right, counts = zip(*found.reliability, strict=True)
    trust = (
        "Each choice comes with the probability that it is the user's very best beam. On average that was "
        f"{percent(fmean(given, counts))}, and {percent(fmean(right, counts))} of the choices were right."
    )
    if found.novel_share:
        trust += f" {percent(found.novel_share).capitalize()} of these users look like nobody in the log."
    caption = "True probabilities lie on the dotted line. A larger point stands for more users."
    picture = Picture(_reliability_figure(found), caption)
    return [*sections, Section("Are the probabilities true?", [trust, picture])]


def _sizing_figure(sizing: Sizing) -> Figure:
    with new_figure(size_in=(7.2, 3.4)) as (figure, (axes,)):
        for colour, refine in zip(COLOURS, sorted({size.refine for size in sizing.sizes}, reverse=True), strict=False):
            sizes = [size for size in sizing.sizes if size.refine == refine]
            beams, net = [size.beams for size in sizes], [size.net_bps_hz for size in sizes]
            axes.plot(beams, net, color=colour, label=f"Predicted, {refine or 'no'} follow-up{'s' * (refine > 1)}")
            axes.scatter(beams, net, c=[colour if size.floor_met else "white" for size in sizes], ec=colour, zorder=3)
        full = sizing.full_sweep
        axes.axhline(full.net_bps_hz, color=MUTED, ls="--", label=f"All {full.beams} DFT beams")
        axes.set(xlabel="Swept beams", ylabel="Net throughput (bit/s/Hz)", xticks=beams)
        axes.legend()
    return figure


def _reliability_figure(found: Assessment) -> Figure:
    bands = [band for band in found.reliability if band[2] >= _FEWEST_IN_BAND] or found.reliability
    given, right, users = zip(*bands, strict=True)
    with new_figure(size_in=(7.2, 3.2)) as (figure, (axes,)):
        axes.plot([0, 100], [0, 100], color=MUTED, ls=":")
        sizes = [250 * count / max(users) for count in users]
        axes.scatter([100 * share for share in given], [100 * share for share in right], sizes, zorder=3)
        axes.set(xlabel="Probability given (%)", ylabel="Users for whom it was the best (%)")
    return figure
