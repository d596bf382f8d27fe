"""The one reader of tables, on files as people and spreadsheets save them."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest

from minigcn import InputError
from minigcn.tables.reader import read_table

ROWS = [["from", "to", "km"], ["Brest", "Rennes", "2"], ["Rennes", "Vannes", "3"]]
LONG = "a,b\n" + "1,2.5\n" * 150  # longer than the rows that a table is judged by


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "t.csv").write_bytes(text.encode())
        return read_table(tmp_path / "t.csv", **options)

    return read


def contents(table):
    return [table.header, *np.transpose([table.text(i) for i in table.cells]).tolist()]


@pytest.mark.parametrize("mark", ",;\t| ")
@pytest.mark.parametrize("top", ["", "\ufeff", "Roads\n\n", "Roads{0}{0}\n{0}{0}\n", "# a b c d\n"])
def test_titles_and_empty_rows_change_nothing(read, mark, top):
    table = read(top.format(mark) + "\r\n".join(mark.join(row) for row in ROWS))
    assert (table.separator, contents(table)) == (mark, ROWS)
    assert table.lines.tolist() == [top.count("\n") + 2, top.count("\n") + 3]


def test_packed_files_and_workbooks_are_read(tmp_path):
    text = "\n".join(map(",".join, ROWS))
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(text.encode()))
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("data/t.csv", text)
        archive.writestr("__MACOSX/._t.csv", "")
    pd.read_csv(tmp_path / "t.csv.gz").to_excel(tmp_path / "t.xlsx", index=False, startrow=2)
    for name, lines in [("t.csv.gz", [2, 3]), ("t.zip", [2, 3]), ("t.xlsx", [4, 5])]:
        table = read_table(tmp_path / name)
        assert (contents(table), table.lines.tolist()) == (ROWS, lines)


@pytest.mark.parametrize(
    ("text", "header", "sure"),
    [
        ("1,2,\n3,4,5\n6,7,8\n", None, True),
        ("# a,b\n1.5,2\n", ["a", "b"], True),
        ("773869,767541\n" + "61.5,64\n60,66.25\n" * 5, ["773869", "767541"], True),
        ("2019,2020,2021,2022\n" + "1990,2100,2050,1800\n2500,1700,1900,2300\n" * 5,
         ["2019", "2020", "2021", "2022"], True),
        ("3,7,4\n" + "2.5,6.1,3.3\n4.5,8.2,5.1\n" * 5, ["3", "7", "4"], False),
        ("3,7,4\n" + "2,6,3\n4,8,5\n" * 5, None, True),
        ("ann,bob\nbob,cy\n", None, True),
        ("ann,bob\ncy,di\n", ["ann", "bob"], False),
    ],
)  # fmt: skip
def test_one_rule_finds_the_header(read, text, header, sure):
    assert (read(text).header, read(text).sure) == (header, sure)
    assert read(text, header=False).header is None and read(text, header=True).sure


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "-2,25", "N/A", "?"], [1.5, -2.25, np.nan, np.nan]),
        (["1,563.29", "987.5", "2,000"], [1563.29, 987.5, 2000]),
        (["1.563,29", "1.000.000"], [1563.29, 1e6]),
        (["1 563", "12\u202f000,5", "1'200"], [1563, 12000.5, 1200]),
        (["12%", "0", "1.5 %"], [12, 0, 1.5]),
        (["1.9 mm", "2e1mm"], [1.9, 20]),
        (["($4.2)", "-$5", "$-6", "\N{MINUS SIGN}7"], [-4.2, -5, -6, -7]),
    ],
)
def test_numbers_are_read_as_they_are_shown(read, cells, values):
    table = read("a\tb\n" + "".join(f"1\t{cell}\n" for cell in cells))
    np.testing.assert_array_equal(table.numbers([1])[:, 0], values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n,,\n", "the file is empty"),
        (LONG + "1,2..5\n", "line 152: b is '2..5'"),
        (LONG + "\n1\n", "line 153: expected 2 cells, found 1"),
        (LONG + "1\n1,2\n", "line 152: expected 2 cells, found 1"),
        (LONG + "1,2,5\n", "line 152: expected 2 cells, found 3"),
        (LONG + '1,"2,5"\n', "line 152: b is '2,5', but that and '2.5' on line 2 use different"),
        (LONG + '1,"2,500"\n', "line 152: '2,500' is ambiguous"),
        (LONG + "1,inf\n", "line 152: b is infinite"),
        (LONG + '1,"2\n3,4\n', "line 152: .* quote left open"),
        ("a,b\n1,2 kg\n1,900 g\n", "line 3: b is '900 g', but line 2 has '2 kg'"),
        ("a,b\n1,1.2k\n1,3k\n1,900\n", "line 4: .* the same unit"),
        ("a,b\n1,954\n1,1.095\n", "line 3: '1.095' is ambiguous"),
        ("a\tb\n900\t1,200\n", "line 2: '1,200' is ambiguous"),
    ],
    ids=range(13),
)
def test_a_fault_is_refused_by_its_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text).numbers([0, 1])


@pytest.mark.parametrize("rows", [1, 100])
def test_a_decimal_comma_makes_the_points_of_other_columns_separate_thousands(read, rows):
    values = read("a;b\n" + "1,5;1.200\n2,25;987\n" * rows).numbers([0, 1])
    assert values[-2:].tolist() == [[1.5, 1200], [2.25, 987]]


def test_the_decimal_mark_can_be_given(read):
    text = "a\tb\n900\t1,200\n"
    assert [read(text).numbers([1], decimal=mark).item() for mark in ".,"] == [1200, 1.2]


def test_no_row_is_lost_between_two_known_headers(read):
    table = read("from,to\nA,B\nfrom,to\nB,C\n", known=lambda cells: len({"from", "to"} & {*cells}))
    assert table.text(0).tolist() == ["A", "B"]


def test_names_that_look_like_numbers_stay_as_written(read):
    assert [read(LONG + "007,1.10\n").text(i)[-1] for i in (0, 1)] == ["007", "1.10"]


def test_empty_rows_repeated_headers_and_summaries_are_left_out(read):
    table = read(LONG + ",\na,b\n3,4\nTotal,379\n").without_summaries()
    assert (table.lines[-2:].tolist(), table.empty) == ([151, 154], [152])
    assert table.notes == ("Summary rows left out: Total on line 155.",)
    assert len(read("who,n\nMax,1\nAnn,2\nMax,3\n").without_summaries().cells) == 3
