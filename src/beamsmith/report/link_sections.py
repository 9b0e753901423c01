"""The report's sections on serving several users at once."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from beamsmith.core.arrays import Floats
from beamsmith.link.results import LinkResults
from beamsmith.report.page import Block, PageTable, Picture, Section
from beamsmith.report.style import COLOURS, FAINT, new_figure

_LOWEST_DB = -30
_LOWEST_ERROR_RATE = 1e-3
_MATRICES_SHOWN = 2


def link_sections(results: LinkResults) -> list[Section]:
    """Return the sections on sum rate, on leakage and on air time."""
    rates: list[Block] = [
        f"Random groups of the {results.users:,} held-out users want data at the same time: {results.setting}. "
        "The SNR is the median user's from one element. Each user picks its best beam, and users who pick the same "
        "one take turns, unless zero-forcing separates them better. Rates are Shannon's, with no pilots deducted.",
        _rate_table(results),
        Picture(
            _curves(results),
            f"Sum rate, and the share of {results.hybrid.slot.modulation.upper()} blocks at code rate 1/3 that fail. "
            "Solid lines are with zero-forcing and dashed lines without.",
        ),
    ]
    sections = [Section("Serving several users at once", rates)]
    matrices = {
        label: link.leakage_matrix_db
        for label, link in list(results.codebooks.items())[:_MATRICES_SHOWN]
        if link.leakage_matrix_db is not None
    }
    if matrices:
        caption = (
            "How loudly the users of each beam (row) hear every other beam (column), below their own, as a mean in dB. "
            "Bright pairs should not be on air together without zero-forcing. A grey row is a beam that nobody picked."
        )
        sections.append(Section("Leakage between beams", [Picture(_matrices(matrices), caption)]))
    return [*sections, Section("Air time of a sweep", [_air_table(results)])]


def _rate_table(results: LinkResults) -> PageTable:
    rows = [
        (
            f"{label}, {name}",
            f"{mode.sum_rate_bps_hz:.1f}".replace(" ", "\n", 1),
            "" if mode.judged_gain_bps_hz is None else f"{mode.judged_gain_bps_hz:+.1f}".replace(" ", "\n", 1),
            f"{mode.p5_user_rate_bps_hz:.2f}",
            f"{100 * mode.block_error_rate:.1f} %",
            "none" if mode.leakage_db is None else f"{mode.leakage_db:.1f} dB",
        )
        for label, link in results.codebooks.items()
        for name, mode in link.modes.items()
    ]
    caption = (
        "Rates in bit/s/Hz, with 95 % intervals. Leakage is a user's interference over its signal, "
        "as a mean in dB over the users who are on air with others."
    )
    header = ("Codebook", "Sum rate", "First codebook's lead", "5th percentile user", "Block errors", "Leakage")
    return PageTable(header, rows, caption, highlight=0)


def _air_table(results: LinkResults) -> PageTable:
    rows = [
        (
            label,
            link.beams,
            f"{link.air_time.sweep_s * 1e3:.2f} ms",
            f"{100 * link.air_time.share:.1f} %",
            f"{link.air_time.access_s * 1e3:.0f} ms",
        )
        for label, link in results.codebooks.items()
    ]
    caption = "Each beam is one SSB of four symbols, and a burst of at most 64 is sent every 20 ms."
    return PageTable(("Codebook", "Beams", "One sweep", "Share of all time", "Trying every user beam"), rows, caption)


def _curves(results: LinkResults) -> Figure:
    with new_figure(1, 2, (7.2, 3.4)) as (figure, (rates, errors)):
        for (label, link), colour in zip(results.codebooks.items(), COLOURS, strict=False):
            for mode, style in ((link.zero_forcing, "-"), (link.analog_only, "--")):
                named = label if style == "-" else None
                rates.plot(results.curve_snrs_db, mode.sum_rate_curve_bps_hz, style, color=colour, label=named)
                errors.semilogy(results.curve_snrs_db, mode.block_error_curve.clip(1e-9), style, color=colour)
        rates.set(xlabel="SNR (dB)", ylabel="Sum rate (bit/s/Hz)", ylim=(0, None))
        errors.set(xlabel="SNR (dB)", ylabel="Block error rate", ylim=(_LOWEST_ERROR_RATE, 1.2))
        rates.legend()
    return figure


def _matrices(matrices: dict[str, Floats]) -> Figure:
    with new_figure(1, len(matrices), (7.2, 3.4)) as (figure, all_axes):
        for axes, (label, matrix) in zip(all_axes, matrices.items(), strict=True):
            image = axes.imshow(np.ma.masked_invalid(matrix), vmin=_LOWEST_DB, vmax=0, interpolation="nearest")
            axes.set(title=label, xlabel="Beam heard", ylabel="User's own beam", facecolor=FAINT)
            axes.grid(False)
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
        figure.colorbar(image, ax=all_axes, label="Level (dB)", extend="min", shrink=0.85)
    return figure
