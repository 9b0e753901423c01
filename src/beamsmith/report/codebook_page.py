"""The report of `evaluate`, and the sections that it shares with the report of `fit`."""

from collections.abc import Mapping, Sequence

from beamsmith.antenna.directions import resolvable_beams
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.coverage import CoverageFloor
from beamsmith.codebook.evaluate.evaluation import DEFAULT_PROBES, LABELS, THIS, Evaluation, coverage_sentence
from beamsmith.codebook.evaluate.origin import Origin
from beamsmith.codebook.evaluate.quality import Quality
from beamsmith.codebook.evaluate.verdict import MARKED_CHANGE_DB, Verdict, percent
from beamsmith.core.intervals import Interval
from beamsmith.report.beam_figures import beams_figure, gain_figure, line_colours, loss_figure, pattern_figure
from beamsmith.report.page import Block, Notice, Page, PageTable, Picture, Section
from beamsmith.report.site_figure import ServedUsers, site_figure


def evaluation_page(result: Evaluation, users: ServedUsers | None, title: str, more: Sequence[Section] = ()) -> Page:
    """Lay out an evaluation. `more` sections follow the comparisons."""
    lead: list[Block] = [result.verdict_sentence(), " ".join(result.rival_sentences()), result.loss_sentence()]
    lead += map(Notice, result.notes)
    sections = [
        *map_sections(result.codebook, users, result.floor, "All users are drawn, held out or not."),
        _comparison(result),
        *_beam_counts(result),
        *more,
        beams_section(result.codebook, result.origin, result.floor),
        origin_section(result.codebook, result.origin),
    ]
    return Page(title, lead, sections)


def map_sections(codebook: Codebook, users: ServedUsers | None, floor: CoverageFloor, remark: str) -> list[Section]:
    """Return the map's section, if the users have positions."""
    if users is None:
        return []
    lobes = " The triangle is the mast, and the lobes show each beam's field strength." if users.site_map else ""
    caption = f"Users coloured by their best beam. {remark}{lobes}"
    return [Section("Who each beam serves", [Picture(site_figure(codebook, users, floor.hardware), caption)])]


def _cell(figure: Interval, spec: str) -> str:
    return format(figure, spec).replace(" ", "\n", 1)


def quality_table(qualities: Mapping[str, Quality], verdicts: Mapping[str, Verdict], caption: str) -> PageTable:
    """Tabulate codebooks, the judged one first. `verdicts` holds its gain over the others."""
    rows = []
    for label, quality in qualities.items():
        verdict = verdicts.get(label)
        versus = [_cell(verdict.gain_db, "+.2f"), percent(verdict.worse_share)] if verdict else ["", ""]
        rows.append(
            [label, quality.beams, _cell(quality.mean_loss_db, ".2f"), _cell(quality.p95_loss_db, ".1f"), *versus]
        )
    worse = f"Users it makes over {MARKED_CHANGE_DB:g} dB worse"
    header = ["Codebook", "Beams", "Mean loss (dB)", "95th percentile (dB)", "This codebook's gain (dB)", worse]
    return PageTable(header, rows, caption, highlight=0)


def _comparison(result: Evaluation) -> Section:
    qualities = {THIS: result.quality} | {LABELS[key]: rival.quality for key, rival in result.rivals.items()}
    verdicts = {LABELS[key]: rival.verdict for key, rival in result.rivals.items()}
    table = quality_table(
        qualities,
        verdicts,
        f"In brackets, 95 % intervals from resampling {result.verdict.blocks} blocks of neighbouring held-out users. "
        "The widened beams need no measurement, and the rest learn from the other users. The best steering subset "
        "and the fits know those users' exact channels, which no base station does; direction matching gets "
        "only simulated reports, on "
        f"{result.origin.measurements.probes or DEFAULT_PROBES} probes. "
        "Baselines keep no coverage floor unless they say so.",
    )
    bound = ["Equal-gain bound", "–", "0", "0", f"{-result.mean_loss_db:+.2f}", ""]
    gain_db = result.rivals[result.against].quality.loss_db - result.quality.loss_db
    return Section(
        "Loss against the alternatives",
        [
            "A user's loss is how far its best beam falls short of equal-gain transmission, where every element's "
            f"phase is matched to that user alone. This codebook gives {result.mean_gain_db:.1f} dB more than one "
            "element on average.",
            PageTable(table.header, [*table.rows, bound], table.caption, table.highlight),
            Picture(
                loss_figure({label: quality.loss_db for label, quality in qualities.items()}),
                "Loss of the held-out users. Further left is better; the dotted line is the 95th percentile.",
            ),
            Picture(
                gain_figure(gain_db, LABELS[result.against].lower(), MARKED_CHANGE_DB),
                f"Who gains and who loses. Coloured bars are changes of over {MARKED_CHANGE_DB:g} dB.",
            ),
        ],
    )


def _beam_counts(result: Evaluation) -> list[Section]:
    if not result.loss_by_beams:
        return []
    points = {THIS: (result.quality.beams, result.mean_loss_db)}
    if installed := result.rivals.get("installed"):
        points[LABELS["installed"]] = installed.quality.beams, installed.quality.mean_loss_db.mean
    curves = {LABELS[key]: curve for key, curve in result.loss_by_beams.items()}
    figure = beams_figure(curves, points, line_colours([THIS, *(LABELS[key] for key in result.rivals)]))
    caption = "Mean loss of the held-out users. The fit to exact channels shows what more or fewer beams could give."
    return [Section("How many beams the site needs", [Picture(figure, caption)])]


def beams_section(codebook: Codebook, origin: Origin, floor: CoverageFloor) -> Section:
    """Return the beam patterns, the coverage floor, its cost and the unvisited directions."""
    caption = "Beam patterns, without the element's own pattern. Azimuth is positive to the left of the array's normal."
    if resolvable_beams(codebook.array)[1] > 1:
        caption += " The white box is the sector."
    if not floor.hardware.is_drawn:
        caption += " They include the offsets between the elements."
    elif origin.calibration == "estimated":
        caption += " They are drawn for a calibrated array. The real one is not, so its patterns and coverage differ."
    figure = pattern_figure(codebook, floor, origin.unvisited_azimuths_deg or ())
    summary = " ".join([coverage_sentence(floor, codebook), *origin.floor_sentences()])
    return Section("Beams and coverage", [summary, Picture(figure, caption)])


def origin_section(codebook: Codebook, origin: Origin) -> Section:
    """Return how the codebook was made, and the measurements that it took."""
    facts = {
        "Array": str(codebook.array),
        "Swept beams" if codebook.prediction else "Beams": len(codebook),
        "Serving beams": len(codebook.serving) if codebook.prediction else None,
        "Phase shifters": f"{codebook.bits}-bit" if codebook.bits else "complex weights",
        "Method": origin.method,
        "Calibration": origin.calibration,
        "Objective": None if codebook.prediction else origin.objective,
    }
    known = {name: fact for name, fact in facts.items() if fact is not None}
    return Section("How it was made", [origin.spending_sentence(), PageTable(list(known), [list(known.values())])])
