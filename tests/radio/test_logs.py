import numpy as np
import openpyxl
import pytest

from beamsmith.antenna.array import AntennaArray
from beamsmith.codebook.codebook import Codebook
from beamsmith.codebook.steering import steering_codebook
from beamsmith.core.arrays import to_db
from beamsmith.core.errors import InputError
from beamsmith.io.tables import write_csv
from beamsmith.learn.probing.probes import design_probes
from beamsmith.radio.logs import LogOptions, read_cells, read_reports, write_reports
from beamsmith.radio.reports import Reports

LEVELS = np.random.default_rng(0).integers(-220, -140, (12, 8)) / 2
CELLS = [(user, beam, level) for (user, beam), level in np.ndenumerate(LEVELS)]
WIDE = [f"Beam {beam} (dBm)" for beam in range(8)]
RANKED = [[cell for beam in np.argsort(-row) for cell in (beam, row[beam])] for row in LEVELS]
RANKS = [f"{name}_{rank}" for rank in range(1, 9) for name in ("beam", "rsrp")]


@pytest.fixture
def read(tmp_path):
    def read(header, rows, beams=8, **options):
        write_csv(tmp_path / "log.csv", header.split(",") if isinstance(header, str) else header, rows)
        return read_reports(tmp_path / "log.csv", beams, LogOptions(**options))

    return read


SAME = {
    "text ids, in order of appearance": (
        "UE,SSB index,SS-RSRP (dBm)",
        [(f"ue {99 - u}", b, v) for u, b, v in CELLS],
        {},
    ),
    "beam by beam": ("user,beam,rsrp_dbm", sorted(CELLS, key=lambda cell: cell[1]), {}),
    "extra columns": ("note,rsrp_dbm,beam,user,pci,power_w", [("x", v, b, u, 7, 20) for u, b, v in CELLS], {}),
    "repeats": ("user,beam,rsrp_dbm", CELLS + CELLS[::3], {}),
    "from 1": ("user,beam,rsrp_dbm", [(u, b + 1, v) for u, b, v in CELLS], {"first_beam": 1}),
    "watts": ("user,beam,power", [(u, b, 10 ** (v / 10 - 3)) for u, b, v in CELLS], {"unit": "W"}),
    "marked gaps": ("user,beam,rsrp", [*CELLS, (3, 2, -999)], {"missing": "-999"}),
    "own names": ("a,b,c", CELLS, {"user_column": "a", "beam_column": "B", "level_column": "c"}),
    "one of two cells": (
        "user,beam,rsrp,cell",
        [(u, b, v - shift, name) for u, b, v in CELLS for shift, name in enumerate("AB")],
        {"cell": "A"},
    ),
    "wide": (["user", *WIDE], [(user, *row) for user, row in enumerate(LEVELS)], {}),
    "wide, numbers only": (["user", *"01234567"], [(user, *row) for user, row in enumerate(LEVELS)], {}),
    "wide, averaged": (["user", *WIDE], [*((u, *row) for u, row in enumerate(LEVELS)), ("Mean", *LEVELS[0])], {}),
    "wide, from pandas": (["", *"01234567"], [(user, *row) for user, row in enumerate(LEVELS)], {}),
    "typographic minus": ("user,beam,rsrp", [(u, b, f"−{-v}") for u, b, v in CELLS], {}),
    "wide, no ids": ([f"rsrp_{beam}" for beam in range(7, -1, -1)], LEVELS[:, ::-1], {}),
    "wide, with the best": (["beam", "rsrp", *WIDE], [(row.argmax(), row.max(), *row) for row in LEVELS], {}),
    "wide, one phone": (["user", *WIDE], [("phone", *row) for row in LEVELS], {}),
    "one phone, timed": ("user,beam,rsrp,time", [("p", b, v, f"10:00:{u:02}") for u, b, v in CELLS], {}),
    "one phone, placed": ("user,beam,rsrp,lat,lon", [("p", b, v, 51 + u / 1e4, 0.1) for u, b, v in CELLS], {}),
    "one phone, counted": ("user,sweep,beam,rsrp", [("p", *cell) for cell in CELLS], {}),
    "one phone, in order": ("user,beam,rsrp", [("p", b, v) for _, b, v in CELLS], {"repeats": "split"}),
    "ids that restart": ("pass,user,beam,rsrp", [(u // 4, u % 4, b, v) for u, b, v in CELLS], {}),
    "numbered rows": ("sample,user,beam,rsrp", [(row, *cell) for row, cell in enumerate(CELLS[::-1])][::-1], {}),
    "numbered rows, timed": ("id,time,beam,rsrp", [(row, *cell) for row, cell in enumerate(CELLS)], {}),
    "a user called Max": ("user,beam,rsrp", [("Max" if u == 11 else u, b, v) for u, b, v in CELLS], {}),
    "a pivot table": (
        ["Row Labels", *WIDE],
        [*((u, *r) for u, r in enumerate(LEVELS)), ("Grand Total", *LEVELS[0])],
        {},
    ),
    "serving beam, then the others": (["beam", "rsrp", *RANKS[2:]], RANKED, {}),
    "serving beam, then all": (["beam", "rsrp", *RANKS], [row[:2] + row for row in RANKED], {}),
    "levels of each port": ("user,beam,rsrp,p0,p1", [(*cell, -90, -91) for cell in CELLS], {}),
    "no ids, timed": ("timestamp,beam,rsrp", CELLS, {}),
    "a burst over 2 ms": ("time,beam,rsrp", [(f"09:00:{u:02}.30{b // 3}", b, v) for u, b, v in CELLS], {}),
    "a burst with a double": (
        "time,beam,rsrp",
        [*((u + b // 3 / 1e3, b, v) for u, b, v in CELLS), (0.002, 0, LEVELS[0, 0])],
        {},
    ),
    "bursts 20 ms apart": ("time_s,ue,beam,rsrp", [(0.99 + u / 50 + b / 2e3, 1, b, v) for u, b, v in CELLS], {}),
    "a fix in mid-burst": (
        "time_ms,lat,lon,beam,rsrp",
        [(500 * u + b, 51 + (u + b // 4) / 5e3, 0.1, b, v) for u, b, v in CELLS],
        {},
    ),
    "serial times": ("time,beam,rsrp", [(46000.5 + (u + b / 1e3) / 86400, b, v) for u, b, v in CELLS], {}),
    "one time on several days": (
        "date,time,beam,rsrp",
        [(f"{u + 10}.03.2027", "9:00", b, v) for u, b, v in CELLS],
        {},
    ),
    "a scanner's names": ("Time,SSB Idx,SSS-RSRP,SSB-RSSI", [(*cell, -60) for cell in CELLS], {}),
    "a drive tool's names": ("TIME_STAMP,5G KPI PCell RF Serving SSB Idx,NR SS-RSRP [dBm]", CELLS, {}),
    "a row of units": ("user,beam,rsrp", [("", "-", "[dBm]"), *CELLS], {}),
    "two logs in one file": ("user,beam,rsrp", [*CELLS[:40], ("user", "beam", "rsrp"), *CELLS[40:]], {}),
    "milliwatts by name": ("user,beam,power_mw", [(u, b, 10 ** (v / 10)) for u, b, v in CELLS], {}),
    "two marks": ("user,beam,rsrp", [*CELLS, (3, 2, -1), (3, 3, 255)], {"missing": "-1,255"}),
    **{
        f"carrier {wanted}": (
            "user,beam,rsrp,pci,NR-ARFCN",
            [(u, b, v - shift, 11, n) for u, b, v in CELLS for shift, n in enumerate((640000, 370000))],
            {"carrier": wanted},
        )
        for wanted in ("640000", "3600MHz", "3.6e9", "3.6")
    },
    "ranked cells": (
        ["pci_0", "ssb_0", "rsrp_0", *(f"{name}_{rank}" for rank in range(1, 9) for name in ("pci", "ssb", "rsrp"))],
        [[9, 0, -60, *(cell for beam in range(8) for cell in (7, beam, row[beam]))] for row in LEVELS],
        {"cell": "7"},
    ),
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_clean_table(form, read):
    header, rows, options = SAME[form]
    assert np.allclose(read(header, rows, **options).rsrp_dbm, LEVELS, rtol=0, atol=1e-9)


def test_spreadsheet_forms(tmp_path):
    rows = [["Drive test, June"], [], ["USER", "Beam", "RSRP dBm"], *CELLS]
    text = "\r\n".join(";".join(str(cell).replace(".", ",") for cell in row) for row in rows)
    (tmp_path / "log.csv").write_bytes(text.encode("utf-8-sig"))
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "log.xlsx")
    for name in ("log.csv", "log.xlsx"):
        assert np.array_equal(read_reports(tmp_path / name, 8).rsrp_dbm, LEVELS)


REFUSED = {
    "row 9: beam 8 is unknown.*first_beam=1": ("user,beam,rsrp", [(u, b + 1, v) for u, b, v in CELLS]),
    "beam 8 is unknown.*first_beam=1": ([f"b{beam + 1}" for beam in range(8)], LEVELS),
    "row 98: beam -1 is unknown": ("user,beam,rsrp", [*CELLS, (0, -1, -80)]),
    "no level for beam 0 or for beam 8": ("user,beam,rsrp", [cell for cell in CELLS if cell[1]]),
    "user 'p', from row 2, repeats beams .* whole drive": ("user,beam,rsrp", [("p", b, v) for _, b, v in CELLS]),
    "reports one beam 12 times": ("user,beam,rsrp", [("p", b, -80 - u / 9) for u, b, _ in CELLS]),
    "moves 70 m": ("user,beam,rsrp,x_m,y_m", [(u, b, v, 10 * b, 0) for u, b, v in CELLS]),
    "holds 2 cells .*`cell='0'`": ("user,beam,rsrp,PCI", [(u, b, v, u % 2) for u, b, v in CELLS]),
    "holds 2 cells \\(0, 1": ("user,beam,rsrp,physCellId", [(u, b, v, u % 2) for u, b, v in CELLS]),
    "holds 2 cells \\(7, 9": (["pci_1", "pci_2", *RANKS[:4]], [[7, 9, *row[:4]] for row in RANKED]),
    "`rsrp_1` may be a rank": ([name.replace("beam", "idx") for name in RANKS], RANKED),
    "a row for each beam": (["beam", *"01234567"], [(beam, *row) for beam, row in enumerate(LEVELS[:8].T)]),
    "'0.0' is too common": (WIDE, np.where(LEVELS > -90, LEVELS + 60, 0)),
    "does not look like dBm.*unit=": ("user,beam,rsrp", [(u, b, 10 ** (v / 10)) for u, b, v in CELLS]),
    "row 98.*'NaN' is not a finite number": ("user,beam,rsrp", [*CELLS, (12, 0, "NaN")]),
    "'-999' is not a possible level": ("user,beam,rsrp", [*CELLS, (12, 0, -999)]),
    "'0' is far above the other levels": ("user,beam,rsrp", [*CELLS, (12, 0, 0)]),
    "row 98.*'-1' is far above": ("user,beam,rsrp", [*CELLS, (12, 0, -1)]),
    "row 98.*'-200' is far below": ("user,beam,rsrp", [*CELLS, (12, 0, -200)]),
    "may be an NR report code": ("user,beam,rsrp", [(u, b, int(v) + 157) for u, b, v in CELLS]),
    "2 carriers \\(3600 MHz, 1850 MHz": (
        "user,beam,rsrp,freq",
        [(u, b, v, (3.6e9, 1.85e9)[b % 2]) for u, b, v in CELLS],
    ),
    "looks like degrees": ("user,beam,rsrp,x,y", [(u, b, v, 8 + u / 1e4, 50.0001) for u, b, v in CELLS]),
    "its columns are td, a, b; .*beam_column=": ("td,a,b", CELLS),
    "'1.5' is not a usable whole number": ("user,beam,rsrp", [*CELLS, (12, 1.5, -80)]),
    "does not say whose report": ("user,beam,rsrp", [*CELLS, ("", 1, -80)]),
    "has no column `user`": ("beam,rsrp", [cell[1:] for cell in CELLS]),
    "no columns `beam` and `rsrp_dbm`.*are user, beam, sinr.*level_column=": ("user,beam,sinr", CELLS),
}


@pytest.mark.parametrize("message", REFUSED)
def test_ambiguities_are_named(message, read):
    with pytest.raises(InputError, match=rf"log\.csv: .*{message}"):
        read(*REFUSED[message])


def test_repeats_are_averaged_in_linear_power(read, caplog):
    reports = read("user,beam,rsrp", [(0, 0, -80), (0, 0, -83), (1, 0, -70)], beams=2)
    assert reports.rsrp_dbm[0, 0] == pytest.approx(to_db((1e-8 + 10**-8.3) / 2))
    assert "1 repeated measurements were averaged" in caplog.text


def test_noisy_repeats_at_many_places_are_not_taken_for_a_drive(read, rng):
    levels = rng.uniform(-110, -70, (500, 8, 1)) + rng.normal(0, 2, (500, 8, 3))
    assert read("user,beam,rsrp", [(u, b, v) for (u, b, _), v in np.ndenumerate(levels)]).users == 500


def test_ranked_pairs_and_silent_users(read, caplog):
    reports = read("user,beam_1,rsrp_1,beam_2,rsrp_2", [("a", 5, -70, 0, -75), ("b", *[""] * 4), ("c", 2, -90, "", "")])
    assert np.argwhere(reports.reported).tolist() == [[0, 0], [0, 5], [2, 2]]
    assert reports.rsrp_dbm[reports.reported].tolist() == [-75, -70, -90]
    assert "1 of 3 users report no level" in caplog.text


def test_a_small_wide_table_may_add_its_best_beam(read):
    rows = [(row.argmax(), row.max(), *row) for row in LEVELS[:, :4]]
    assert np.array_equal(read(["beam", "rsrp", *WIDE[:4]], rows, 4).rsrp_dbm, LEVELS[:, :4])


def strongest_four(probes, rng, calibrated, first_beam):
    """Nobody hears the first probe or the last, so the numbers alone do not show where they start."""
    channels = np.exp(1j * np.outer(rng.uniform(-2.7, 2.7, 400), np.arange(16)))
    channels *= 1 if calibrated else np.exp(2j * np.pi * rng.random(16))
    levels = to_db(np.abs(channels @ probes.weights.T) ** 2) - 85
    return [
        (u, beam + first_beam, row[beam]) for u, row in enumerate(levels) for beam in np.argsort(-row[1:-1])[:4] + 1
    ]


@pytest.mark.parametrize("kind", ["random", "directional", "in scan order", "unknown"])
@pytest.mark.parametrize("calibrated", [True, False])
def test_the_strongest_beams_are_never_read_with_the_wrong_numbers(kind, calibrated, read, rng):
    array = AntennaArray.parse("1x16")
    probes = {
        "random": Codebook.from_indices(rng.integers(8, size=(64, 16)), 3, array),
        "directional": design_probes(array, 3, 64, rng, reported=4),
    }.get(kind, steering_codebook(array, 64, 3))
    known = 64 if kind == "unknown" else probes
    from_zero, from_one = (strongest_four(probes, rng, calibrated, first_beam) for first_beam in (0, 1))
    with pytest.raises(InputError, match="first_beam=1"):
        read("user,beam,rsrp", from_one, known)
    assert read("user,beam,rsrp", from_one, known, first_beam=1).users == 400
    if kind == "directional" or (kind == "random" and calibrated):
        assert read("user,beam,rsrp", from_zero, known).users == 400


def test_an_empty_column_or_level_shows_that_beams_count_from_zero(read, tmp_path):
    levels = np.where(np.arange(8) % 7, LEVELS, np.nan)
    assert np.array_equal(read(WIDE, levels).rsrp_dbm, levels, equal_nan=True)
    with pytest.raises(InputError, match="first_beam=1"):
        read([f"b{beam + 1}" for beam in range(8)], levels)
    write_reports(Reports(levels), tmp_path / "own.csv")
    assert np.array_equal(read_reports(tmp_path / "own.csv", 8).rsrp_dbm, levels, equal_nan=True)


def test_times_and_degrees_become_seconds_and_metres(read):
    stamps = ["2024-06-01T12:00:00Z", "2024-06-01 14:00:02+02:00", "2024-06-01 12:00:04"]
    places = [(60, 10), (0, 0), (60.002, 10.002)]
    rows = [(user, 0, -80, stamps[user], *places[user]) for user in range(3)]
    reports = read("user,beam,rsrp,time,latitude,longitude", rows)
    assert np.diff(reports.time_s).tolist() == [2, 2]
    assert np.allclose(reports.positions_m, [[0, 0, 0], [55.8, 111.4, 0], [111.6, 222.8, 0]], atol=0.1)


def test_the_reading_is_told_in_one_line(read, caplog):
    caplog.set_level("INFO")
    read("user,beam,rsrp,PCI,Frequency (kHz),SINR", [(*cell, 176, 3570000, 9) for cell in CELLS])
    assert caplog.messages[0].endswith("log.csv: 12 sweeps of 8 beams, cell 176, 3570 MHz, in dBm; not read: SINR")


def test_report_codes_are_not_linear_power(read):
    rows = [(0, 0, 77), (0, 1, 60)]
    assert read("user,beam,rsrp", rows, 2, unit="code").rsrp_dbm.tolist() == [[-80, -97]]
    with pytest.raises(InputError, match="unit='code'"):
        read("user,beam,rsrp", rows, 2, unit="linear")


def test_serial_times_become_seconds(read):
    reports = read("time,beam,rsrp", [(45444.5 + u / 86400, b, v) for u, b, v in CELLS])
    assert reports.time_s == pytest.approx(1_717_243_200 + np.arange(12), abs=1e-3)  # 1 June 2024, 12:00


@pytest.mark.parametrize("end", ["-8", "-"])
def test_a_last_line_that_was_cut_is_refused(end, tmp_path):
    (tmp_path / "log.csv").write_text(
        "user,beam,rsrp\n" + "".join(f"{u},{b},{v}\n" for u, b, v in CELLS) + f"12,0,{end}"
    )
    with pytest.raises(InputError, match=r"row 98.*cut short"):
        read_reports(tmp_path / "log.csv")


def test_a_stray_beam_number_takes_no_memory(read, caplog):
    assert np.array_equal(read("user,beam,rsrp", [*CELLS, (5, 8191, -90)], None).rsrp_dbm, LEVELS)
    assert "row 98: beam 8191 is far above all others" in caplog.text


def test_a_log_of_fewer_beams_does_not_belong_to_the_probes(read, rng):
    array = AntennaArray.parse("1x16")
    scan, probes = steering_codebook(array, 32, 3), Codebook.from_indices(rng.integers(8, size=(32, 16)), 3, array)
    strongest = [(u, b, v) for u, b, v in CELLS if (u + b) % 3 == 0]
    for rows, sent in (CELLS, scan), (strongest, probes):
        with pytest.raises(InputError, match="other 24 of the 32 never appear"):
            read("user,beam,rsrp", rows, sent)
    assert read("user,beam,rsrp", strongest, scan).beams == 32
    assert read("user,beam,rsrp", [*CELLS, (0, 31, "")], probes).beams == 32


def test_all_cells_of_a_log_share_its_sweeps(tmp_path):
    rows = [
        (f"10:00:{u:02}.00{late}", 51 + u / 1e3, 0, cell, b, v - late)
        for u, b, v in CELLS
        for late, cell in enumerate((176, 9))
        if u >= 4 * late
    ]
    write_csv(tmp_path / "log.csv", ["time", "lat", "lon", "pci", "ssb", "rsrp"], rows)
    cells = read_cells(tmp_path / "log.csv")
    assert np.array_equal(cells["176"].rsrp_dbm, LEVELS)
    assert np.array_equal(cells["9"].rsrp_dbm[4:], LEVELS[4:] - 1)
    assert not cells["9"].reported[:4].any()
    assert cells["9"].positions_m[:, 1] == pytest.approx(111.25 * np.arange(12), abs=0.05)
    assert {cell: part.beams for cell, part in read_cells(tmp_path / "log.csv", {"9": 16}).items()} == {"9": 16}
