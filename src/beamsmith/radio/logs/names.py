"""What phones, scanners and people call the columns of a log."""

from beamsmith.io.columns import Table, name_key
from beamsmith.io.places import LENGTH_UNIT, PLACE
from beamsmith.radio.log_options import LogOptions

# Such as `NR Scan` or `5G KPI PCell RF Serving` in front, and `SortedBy RSRP` behind.
_VENDOR = "(nr|5g|kpi|pcell|rf|serving|serv|scan|scanner|ue|dl|meas|measured|detected|top_n)*"
_SORTED = "(sorted_by_rsrp)?"
_BEAM = f"{_VENDOR}_((beam|probe|ssb|ss_block|csi_rs|ssb_beam)_(id|idx|index|number|no)?|ssbri|cri)_{_SORTED}"
_RSRP = f"{_VENDOR}_(l1|l3|beam)?_(ss|ssb|sss|csi|ss_b|b)?_rsrp_{_SORTED}"
_LEVEL = f"({_RSRP}|rssi?|(rx|received)?_power|pwr|level)"
_UNIT = "(dbm|db|mw|w|lin|linear|code|raw)?"

USER = ("user", "user_(id|index|name)", "ue_(id|index)?", "(phone|device|terminal)_(id)?", "imsi", "imei", "c?_rnti")
SWEEP = ("sweep", "(sweep|sample|point|place|burst|scan)_(id|index|number)?")
PASS = ("(drive)?_(pass|drive|run|lap|trip)_(id|index|number)?", "seq_index")
TIME = (
    "time",
    "time_(s|ms|utc)",
    "time_stamp_(s|ms|us|ns|utc)?",
    "date_time",
    "epoch",
    "utc|(gps|utc|local|system)_time",
)
DATE = "date"
BEAM = ("beam", "probe", "(ssb|beam)_(id|idx|index|number|no)?", _BEAM)
LEVEL = (
    "rsrp_dbm",
    f"(l1|ss|ssb)?_rsrp_{_UNIT}",
    f"{_VENDOR}_ss_rsrp_{_UNIT}",
    f"{_RSRP}_{_UNIT}",
    f"{_LEVEL}_{_UNIT}",
)
NUMBERED_BEAM = rf"({_BEAM}|b|p)?_\d+_({_LEVEL})?_{_UNIT}"
NUMBERED_LEVEL = rf"{_LEVEL}_{_UNIT}_({_BEAM}|b)?_\d+_{_UNIT}"
CELL = (
    f"{_VENDOR}_(physical|phys?|ssb|tx|nr)*"
    "_([sp]?cell|pci|nci|cid|n?cgi|gnb|gnodeb|sector|site|trp|panel|bs|base_station|transmitter|bssid)"
    f"_(pci|id|identity|identifier|idx|index|name|number|num|no)?_{_SORTED}"
)
CHANNEL_NUMBER = f"{_VENDOR}_(ssb|dl)?_(nr|e)?_arfcn_(dl)?"
FREQUENCY = f"{_VENDOR}_(ssb|carrier|cent(er|re)|dl)*_(frequency|freq|carrier)_([kmg]?hz)?"
CARRIER = ("carrier", FREQUENCY, CHANNEL_NUMBER, f"{_VENDOR}_(gscn|band|channel_(number|no))")
HEIGHT = f"(pos|position)?_z_{LENGTH_UNIT}"


def known_columns(options: LogOptions) -> list[str]:
    """Return the names by which a log's header is recognised."""
    given = [name_key(name) for option, name in vars(options).items() if name and option.endswith("_column")]
    usual = [*USER, *BEAM, *LEVEL, *SWEEP, *PASS, *TIME, CELL, *CARRIER, *PLACE, NUMBERED_BEAM, NUMBERED_LEVEL]
    return list(dict.fromkeys(["user", "beam", "rsrp_dbm", *given, *usual]))


def chosen_column(table: Table, given: str | None, usual: tuple[str, ...]) -> int | None:
    return table.require(name_key(given)) if given else table.find(*usual)
