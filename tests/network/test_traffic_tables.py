from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import openpyxl
import pytest

from beamsmith.core.errors import InputError
from beamsmith.io.options import table_options
from beamsmith.io.tables import write_csv
from beamsmith.network.scenario.settings import Site
from beamsmith.network.scenario.sites import read_sites
from beamsmith.network.scenario.traffic_table import read_traffic
from beamsmith.network.scenario.watts import read_watts

TIMES = [datetime(2027, 1, 11) + timedelta(hours=6 * step) for step in range(8)]
MBPS = np.random.default_rng(0).integers(200, 3000, (8, 2))
LONG = [(time, "AB"[at], MBPS[step, at]) for step, time in enumerate(TIMES) for at in range(2)]
WIDE = [(time, *row) for time, row in zip(TIMES, MBPS, strict=True)]
SPELLINGS = ("%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%Y %H:%M", "%d %b %Y %H:%M:%S", "%Y-%m-%dT%H:%M:%S-05:00")


@pytest.fixture
def written(tmp_path):
    def written(header, rows):
        write_csv(tmp_path / "t.csv", header.split(","), rows)
        return tmp_path / "t.csv"

    return written


@pytest.mark.parametrize(
    "text",
    [
        "hour,load\n0,0\n6,0.5\n18,1\n",
        "Time;Load (%)\n0:00;0\n6:00;50\n18:00;100\n24:00;0\n",
        "time,load\n18:00,100%\n00:00,0%\n06:00,50%\n12:00,50%\n",
        "minute,users\n0,0\n360,30\n1080,60\n",
        "timestamp,Traffic\n2027-03-01 00:00,0\n2027-03-01 06:00,400\n2027-03-01 18:00,800\n",
        "hour,Traffic (Mbit/s)\n0,0\n6,300\n18,600\n",
        "hour,DL Data Volume (GB),UL Data Volume (GB)\n0,0,1\n6,1620,1\n18,1620,1\n",
        "Traffic report,PRB utilisation\nhour,name,site,load\n0,night,All,0\n6,day,All,0.5\n18,peak,All,1\n",
        "hour,load\n0000,0\n0600,0.5\n1800,1\n",
        "time,load\n12 AM,0\n6:00 AM,0.5\n6 PM,1\n",
        "time,load\n0,0\n0.25,0.5\n0.75,1\n",
        "hour;PRB utilization\n18;100\n6;50\n0;0\n",
        "Period,load\n0:00-6:00,0\n06:00-18:00,0.5\n18:00 – 24:00,1\n",
        "Time (UTC),load\n00:00,0\n06:00,0.5\n18:00,1\n",
        "Date,Time,load\n" + "".join(f"0{d}/03/27,{row}\n" for d in "123" for row in ("0:00,0", "6:00,.5", "18:00,1")),
        "load_percent\n0\n50\n50\n100\n",
        "hour,load\n0,0\n6,0.5\n18,1\n24,0\n30,0.5\n42,1\n",
    ],
)
def test_a_profile_means_the_same_however_it_is_written(tmp_path, text):
    (tmp_path / "day.csv").write_text(text)
    day = read_traffic(tmp_path / "day.csv").mean_day()
    load = day.total / {"mbps": 600, "users": 60}.get(day.unit, 1)
    assert [day.duration_h[np.isclose(load, level)].sum() for level in (0, 0.5, 1)] == pytest.approx([6, 12, 6])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hour,load\n0,0.2\n12,-1\n", "row 3.*negative"),
        ("hour,load\n0,20\n12,80\n", "load_percent"),
        ("hour,load\n0,1\n8,1\n8,1\n", "row 4.*repeats the time.*several cells"),
        ("hour,load\n" + "".join(f"{hour},1\n" for hour in sorted([2, *range(24)])), "row 5.*summer time ends"),
        ("hour,load\n0,1\n1,1\n2,1\n", "21 hours short"),
        ("hour,load\n0,1\n1,1\n2,1\n4,1\n5,1\n6,1\n", "17 hours short"),
        ("hour,load_percent\n0,0.1\n12,0.8\n", "parts of one"),
        ("time,load\n01/02/2027 0:00,1\n05/03/2027 0:00,1\n", "day or month first"),
        ("hour,A,B\n0,5,50\n12,7,70\n", "does not say what its numbers are"),
        ("hour,A,B\n0,500,5000\n12,700,7000\n", "does not say what its numbers are"),
        ("time,load\n00:00,1\nnoon,1\n", "row 3.*not a time"),
        ("hour,users\n0,20\n12,1.100\n", "row 3.*thousands mark"),
        ("when,load\n0,0\n7,1\n", "no column `time`; its columns are when, load"),
        ("hour,price\n0,1\n", "no column `load`"),
    ],
)
def test_a_bad_profile_is_refused(tmp_path, text, message):
    (tmp_path / "day.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_traffic(tmp_path / "day.csv")


FORMS = {
    **{form: ("time,site,traffic_mbps", [(t.strftime(form), *r) for t, *r in LONG]) for form in SPELLINGS},
    "serial": ("time,site,Mbit/s", [(46398 + at // 2 / 4, *row[1:]) for at, row in enumerate(LONG)]),
    "date and hour": ("Date,Hour,Cell Name,Throughput (kbps)", [(t.date(), t.hour, s, 1000 * v) for t, s, v in LONG]),
    "newest first": ("time,site,traffic_mbps", sorted(LONG, key=lambda row: row[0], reverse=True)),
    "letter case": ("time,site,traffic_mbps", [(t, s.lower() if t.hour else s, v) for t, s, v in LONG]),
    "thousands": ("time,site,traffic_mbps", [(t, s, f"{v:,.1f}") for t, s, v in LONG]),
    "gigabytes": ("time,site,PRB (%),DL Traffic (GB)", [(t, s, 5, v * 2.7) for t, s, v in LONG]),
    "bytes a second": ("time,site,TrafficMBps", [(t, s, v / 8) for t, s, v in LONG]),
    "gigabytes an hour": ("time,site,volume (GB/h)", [(t, s, v * 0.45) for t, s, v in LONG]),
    "units in cells": ("time,site,Traffic Mbps", [(t, s, f"{v:,.1f} Mbps") for t, s, v in LONG]),
    "wide, with notes": ("time,A (Mbit/s),B (Mbit/s),note,week", [(*row, "fine", 2) for row in WIDE]),
    "wide": ("time,A (Mbit/s),B (Mbit/s)", WIDE),
    "wide, with a total": ("time,A Mbps,B Mbps,Total", [(*row, 0) for row in WIDE]),
    "a column for each hour": (
        "site,date,00:00,06:00,12:00,18:00",
        [("AB"[at], TIMES[day].date(), *MBPS[day : day + 4, at]) for at in range(2) for day in (0, 4)],
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_each_sites_volume(form, written):
    with table_options({"traffic_mbps": "*"} if form == "a column for each hour" else None):
        traffic = read_traffic(written(*FORMS[form]))
    assert (traffic.unit, traffic.ids, traffic.first_day, traffic.days) == ("mbps", ("A", "B"), date(2027, 1, 11), 2)
    assert traffic.start_h.tolist() == list(range(0, 48, 6))
    assert traffic.values == pytest.approx(MBPS)


def test_part_days_and_gaps_give_the_mean_by_time_of_day(written, caplog):
    day = read_traffic(written("time,site,traffic_mbps", LONG[2:-2])).mean_day()
    assert day.values == pytest.approx(np.array([MBPS[4], *(MBPS[1:3] + MBPS[5:7]) / 2, MBPS[3]]))
    assert read_traffic(written("time,site,traffic_mbps", LONG[:-1])).values[7, 1] == MBPS[3, 1]
    assert "1 of 16 traffic values are missing" in caplog.text
    later = [(time + timedelta(5 * (time.day > 11)), *row) for time, *row in LONG]
    assert read_traffic(written("time,site,traffic_mbps", later)).days == 2


def test_after_a_change_to_summer_time_the_last_day_keeps_its_own_clock(written):
    zone = ZoneInfo("Europe/Berlin")
    times = [(datetime(2027, 3, 27, tzinfo=UTC) + timedelta(hours=hour)).astimezone(zone) for hour in range(70)]
    traffic = read_traffic(written("time,users", [(time.isoformat(), time.hour) for time in times]))
    assert traffic.total[-24:].tolist() == (traffic.start_h[-24:] % 24).tolist() == list(range(24))


def test_several_columns_of_a_wide_table_can_be_ignored(written):
    with table_options(["ignore=Week", "ignore=Spare", "traffic_mbps=*"]):
        traffic = read_traffic(written("time,A,B,Week,Spare", [(*row, 2, 7) for row in WIDE]))
    assert (traffic.ids, traffic.values.tolist()) == (("A", "B"), MBPS.tolist())


def test_a_meters_energy_is_over_its_own_step(written):
    def meter(minutes):
        rows = [(TIMES[0] + timedelta(minutes=minutes * at), at / 4, (300 + 50 * at) * minutes / 60) for at in range(5)]
        return written("time,load,energy_wh", rows)

    for minutes in 15, 60:
        assert read_watts(meter(minutes))[:2] == pytest.approx((300, 500))
    with pytest.raises(InputError, match=r"24 hours apart.*power_w=energywh"):
        read_watts(meter(24 * 60))


def test_cells_formatted_as_percentages(tmp_path):
    book = openpyxl.Workbook()
    for row in ["hour", "load_percent"], [0, 0.1], [12, 1]:
        book.active.append(row)
    book.active["B2"].number_format = book.active["B3"].number_format = "0%"
    book.save(tmp_path / "t.xlsx")
    assert read_traffic(tmp_path / "t.xlsx").total == pytest.approx([0.1, 1])


def test_traffic_is_joined_to_sites_and_sectors(written):
    sites = [Site(cell=cell, x_m=0, y_m=0, traffic_share=share) for cell, share in (("b", 1), ("a", 3), ("a", 1))]
    traffic = read_traffic(written("time,site,traffic_mbps", LONG))
    assert traffic.per_site(sites) == pytest.approx(MBPS[:, [1, 0, 0]] * [1, 0.75, 0.25])
    with pytest.raises(InputError, match="no rows for C; its ids are A, B"):
        traffic.per_site([Site(cell="C", x_m=0, y_m=0)])
    rows = [(100 + at // 2, at % 2, 400 * (at // 2), 0, 90 * at) for at in range(4)]
    sites, _ = read_sites(written("eNB ID,Cell ID,x,y,Azimuth", rows))
    use = [(hour, *row[:2], f"{10 * at + hour}%") for hour in (0, 12) for at, row in enumerate(rows)][::-1]
    traffic = read_traffic(written("hour,eNB ID,Cell ID,DL PRB Usage", use))
    assert (traffic.unit, traffic.per_site(sites)[1]) == ("prb", pytest.approx([0.12, 0.22, 0.32, 0.42]))


@pytest.mark.parametrize(
    ("text", "stations"),
    [
        ("gNB ID,Cell ID,x,y,Azimuth\n7,1,0,0,0\n7,2,0,0,120\n8,1,400,0,0\n", [0, 0, 2]),
        ("Cell ID,x,y,Azimuth\n1,0,0,0\n2,4,-3,120\n1,400,0,0\n", [0, 0, 2]),  # surveyed one by one
        ("Cell Name,Cell ID,x,y,Azimuth\nHill_1,1,0,0,0\nHill_2,2,0,0,120\nQuay_1,1,400,0,0\n", [0, 0, 2]),
        ("Site ID,Site Name,x,y,Azimuth\nM,a,0,0,0\nm,a,0,0,120\nM,a,5,0,240\n", [0, 0, 0]),
        ("cell,x,y,Azimuth\nA,0,0,0\nB,400,0,0\nA,90,0,120\n", [0, 1, 0]),
    ],
)
def test_rows_are_grouped_into_base_stations(text, stations, tmp_path):
    (tmp_path / "s.csv").write_text(text)
    cells = [site.cell for site in read_sites(tmp_path / "s.csv")[0]]
    assert list(map(cells.index, cells)) == stations


def test_a_total_among_the_cells_is_not_counted_twice(written):
    rows = [(hour, *row) for hour in (0, 12) for row in (("A", 100), ("B", 200), ("TOTAL", 300))]
    assert read_traffic(written("hour,site,traffic_mbps", rows)).total.tolist() == [300, 300]


def test_tilts_add_up_and_lengths_keep_their_unit(written):
    (site,), _ = read_sites(written("x,y,Mech. Tilt,E-Tilt,Antenna Height (ft),Tower Height", [(0, 0, 2, 6, 100, 60)]))
    assert (site.tilt_deg, site.height_m) == pytest.approx((8, 30.48))
    (site,), _ = read_sites(written("x,y,M-Tilt,RET,Total Tilt", [(0, 0, 2, 6, 8)]))
    assert site.tilt_deg == 8
    with table_options({"lat": "N", "lon": "E"}):
        _, origin_deg = read_sites(written("N,E", [("51°30'36\"N", "0°01'12\"W")]))
    assert origin_deg == pytest.approx((51.51, -0.02))
