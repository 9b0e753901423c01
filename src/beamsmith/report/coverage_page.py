"""The page of `beamsmith coverage`."""

from beamsmith.network.coverage.results import Coverage
from beamsmith.report.city_map import city_map
from beamsmith.report.page import Page, PageTable, Section

_COLUMNS = {
    "bearing_deg": ("Bearing (°)", ".0f"),
    "area_m2": ("Serves (m²)", ",.0f"),
    "rsrp_median_dbm": ("Median RSRP (dBm)", ".0f"),
    "sinr_p5_db": ("SINR, 5th percentile (dB)", ".1f"),
    "throughput_median_mbps": ("Median Mbit/s", ",.0f"),
}


def coverage_page(coverage: Coverage) -> Page:
    """Return the result in words, the map with all its layers, and a table of sectors."""
    survey, correction = coverage.survey, coverage.correction
    caption = (
        "Point at or tap the map for its values. Drag to move, and scroll or pinch to zoom. Each wedge is a sector, "
        "and a white one sleeps. Open ground that is blank has no signal, or is beyond the cell radius."
    )
    layers = sorted(coverage.layers().values(), key=lambda layer: layer.kind != "change")
    drawn = city_map(survey.scenario, survey.places, layers, caption, coverage.state.awake)
    header, rows = ["Sector", *(title for title, _ in _COLUMNS.values())], []
    for sector in coverage.sectors():
        cells = ["–" if sector[key] is None else format(sector[key], spec) for key, (_, spec) in _COLUMNS.items()]
        if correction is not None:
            cells.append(
                f"{correction.offsets_db[sector['sector']]:+.1f}\n{correction.levels[sector['sector']]} levels"
            )
        rows.append([sector["sector"] + "\nasleep" * (not sector["awake"]), *cells])
    header += ["Offset (dB)"] * (correction is not None)
    terms = (
        "A sector announces itself by sweeping beams that carry its synchronisation signal block (SSB). A user takes "
        "the SSB of the greatest received power (RSRP), and is covered if that is at least "
        f"{survey.scenario.sleep.ssb_snr_db:g} dB over the noise. Its signal to interference and noise ratio (SINR) "
        "counts the SSBs that all other sectors send at the same moment. Throughput is that of a user who has its "
        f"sector to itself, while the others transmit for {100 * coverage.load:.0f} % of the time."
    )
    table = PageTable(header, rows, "Figures are over the covered ground on which the sector is the best server.")
    return Page("Coverage", [*coverage.sentences(), drawn], [Section("Sectors", [table]), Section("Terms", [terms])])
