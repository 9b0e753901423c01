import csv

import numpy as np
import openpyxl
import pytest

from beamsmith.core.errors import InputError
from beamsmith.io.columns import NO_VALUE
from beamsmith.io.options import table_options
from beamsmith.io.tables import open_table, write_csv


def read(path, **options):
    with open_table(path, "a table", ["name", "load_w"], **options) as table:
        return table.texts("name"), table.numbers("load_w").tolist()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "name,load_w\nZoé,1.5\n#2,-2\n",
        "Load, by name\r\n\r\nName;Load (W);Note\r\nZoé;1,5;a, b\r\n;;\r\n#2;-2;\r\n",
        'sep=,\n# name and load_w\nLOAD_W , name,\r"1.5", "Zoé"\r  \r-2e0, #2\n# end',
        "name\tload_w\nZoé\t1,5\n#2\t-2\n",
        "  name   load_w\n  Zoé   1.5 \n #2  -2\n",
    ],
)
def test_every_dialect_reads_alike(text, encoding, tmp_path):
    (tmp_path / "t [1].csv").write_bytes(text.encode(encoding))
    assert read(tmp_path / "t [1].csv") == (["Zoé", "#2"], [1.5, -2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title\n\nname,load_w\na,1\n\nb,x\n", "row 6, column `load_w`: 'x' is not a finite number"),
        ("name,load_w\na,inf\n", "row 2, column `load_w`: 'inf'"),
        ("name,load_w\na,1,5\n", "row 2 has 3 cells"),
        ('name,load_w\n"a,1\nb,2\n', "line 3: a quotation mark"),
        ('name,load_w\na,"1,234"\n', "row 2.*thousands mark"),
        ("name;load_w;other\na;1.234;0,5\n", "row 2.*thousands mark"),
        ("name;load_w\na;1.200\nb;350\n", "row 2.*thousands mark"),
        ("name\tload_w\na\t1.200\nb\t350\n", "row 2.*thousands mark"),
        ('load_w,name\n1,"a\n2,b\n', "line 3: a quotation mark"),
        ("name,load_w,Load W\na,1,2\n", "columns `load_w` and `Load W`"),
        ("name,watts\na,1\n", "has no column `load_w`"),
        ("name,load_w\n", "has a header but no rows"),
        ("1,2\n3,4\n", "has no header row"),
        ("", "has no header row"),
    ],
)
def test_faults_name_their_place(text, message, tmp_path):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=rf"t\.csv: {message}"):
        read(tmp_path / "t.csv")


def test_the_sheet_with_the_table_is_found(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    for row in [["Title"], [], [None, "Name", "load_w"], [None, 7, 1.5], [None, "b", "2,5"]]:
        (book["June"] if "June" in book else book.create_sheet("June")).append(row)
    book.save(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx") == (["7", "b"], [1.5, 2.5])
    book.copy_worksheet(book["June"])["C4"] = "x"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="both hold such a table"):
        read(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="row 4, column `load_w`"):
        read(tmp_path / "t.xlsx", sheet="June Copy")


def test_labels_stay_equal_in_a_table_of_many_distinct_cells(monkeypatch, tmp_path):
    monkeypatch.setattr("beamsmith.io.cells._BLOCK", 1000)
    write_csv(tmp_path / "t.csv", ["name", "load_w"], ([f"n{row % 7}", row / 8] for row in range(5000)))
    with open_table(tmp_path / "t.csv", "a table", ["name"]) as table:
        assert np.array_equal(table.labels("name")[0], np.arange(5000) % 7)
        assert np.array_equal(table.numbers("load_w"), np.arange(5000) / 8)


def test_written_text_stays_text_and_reads_back(tmp_path):
    names = ["=1+1", "@x", "-y", 'a,"b"']
    write_csv(tmp_path / "t.csv", ["name", "load_w"], zip(names, [-1, np.float64(0.1), np.nan, None], strict=True))
    with (tmp_path / "t.csv").open(newline="") as stream:
        assert list(csv.reader(stream))[1:] == [["'=1+1", "-1"], ["'@x", "0.1"], ["'-y", ""], ['a,"b"', ""]]
    with open_table(tmp_path / "t.csv", "a table", ["name"]) as table:
        assert table.texts("name") == names
        assert np.isnan(table.numbers("load_w", NO_VALUE)).tolist() == [False, False, True, True]


def test_brackets_hold_a_complex_number_but_not_a_real_one(tmp_path):
    (tmp_path / "t.csv").write_text("name,load_w\n(1-2j),(90)\n")
    with open_table(tmp_path / "t.csv", "a table", ["name"]) as table:
        assert table.complexes("name").tolist() == [1 - 2j]
        with pytest.raises(InputError, match="not a finite number"):
            table.complexes("load_w")


def test_text_is_not_written_under_a_workbook_name(tmp_path):
    with pytest.raises(InputError, match=r"end the name in \.csv"):
        write_csv(tmp_path / "t.xlsx", ["name"], [])


@pytest.mark.parametrize(
    ("cells", "options", "loads"),
    [
        (["1.234", "0,5"], {}, [1234, 0.5]),
        (["1,234", "1,234,567"], {}, [1234, 1234567]),
        (["1\u00a0234,5", "1'200"], {}, [1234.5, 1200]),
        (["1.234", "0.5"], {}, [1.234, 0.5]),
        (["1,234", "7"], {}, [1.234, 7]),
        (["1.200", "350"], {"decimal": "comma"}, [1200, 350]),
        (["1.200", "350"], {"decimal": "point"}, [1.2, 350]),
    ],
)
def test_thousands_marks_are_told_from_decimal_marks(cells, options, loads, tmp_path):
    (tmp_path / "t.csv").write_text("name;load_w\na;{}\nb;{}\nTotal;9\n".format(*cells), encoding="utf-8")
    with table_options(**options):
        assert read(tmp_path / "t.csv") == (["a", "b"], loads)


def test_any_column_can_be_named(tmp_path, caplog):
    (tmp_path / "t.csv").write_text("Who,load_w,P (W)\na,1,2\n")
    with table_options(["name=who", "load_w=P (W)", "other=absent"]):
        assert read(tmp_path / "t.csv") == (["a"], [2])
    assert "no table has a column 'absent'" in caplog.text


def test_a_table_of_many_blocks_keeps_its_order_and_its_row_numbers_on_threads(tmp_path, monkeypatch):
    for name, value in {"_QUICK_BLOCK": 256, "_BLOCK": 4096, "thread_count": lambda: 2}.items():
        monkeypatch.setattr(f"beamsmith.io.cells.{name}", value)
    names, loads = [f"line\n{row % 7}" for row in range(2000)], list(range(2000))
    text = "name,load_w\n" + "".join(f'"{name}",{load}\n' for name, load in zip(names, loads, strict=True))
    (tmp_path / "t.csv").write_bytes(text.encode())
    assert read(tmp_path / "t.csv") == (names, loads)
    (tmp_path / "t.csv").write_bytes(text.replace(",1500\n", ",15,00\n").encode())
    with pytest.raises(InputError, match="row 1502 has 3 cells"):
        read(tmp_path / "t.csv")
