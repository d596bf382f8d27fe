"""From a file to its cells and its numbers.

What is decided here is where the table starts, whether its first row names the columns, and what a
comma or a point in a number means.
"""

from __future__ import annotations

import csv
import io
import math
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from minigcn.errors import InputError, brief, some
from minigcn.tables import WORKBOOKS, as_text, read_bytes, reading, tidy

if TYPE_CHECKING:
    import pandas as pd

Row = tuple[int, list[str]]  # a line's number, and its cells
Known = Callable[[list[str]], int]  # how many of a row's cells are names that the caller knows

EARLY = 100  # the lines that a table is judged by
# What people write for "unknown", in lower case.
GAPS = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "none", "null", "missing", "?", "-", "--", "."}
    | {"\N{EN DASH}", "\N{EM DASH}", "#div/0!", "#value!"}
)
_SUMMARY = re.compile(
    r"\s*((grand |sub-?)?totals?|sum|mean|average|avg|median|min|max|std|stdev|sd|count)\W*",
    re.IGNORECASE,
)
_COMMENT = re.compile(r"[#%]+( |$)")
_DIGIT = re.compile(r"\d")
_PLAIN = re.compile(r"(-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?)?")  # not 007, which is a name
# A number as it is shown to people: -$1,563.29, 1 563, 12%, 1.9 µg/m3, or (4.2) for a debt.
_SHOWN = re.compile(
    r"(?P<sign>[-+(]?)(?P<money>[A-Z]{0,2}[$€£¥₹]|USD|EUR|GBP|CHF|) ?(?P<minus>-?)"
    r"(?P<digits>[.,]?\d([\d.,'’ ]*\d)?[.,]?)(?P<power>([eE][-+]?\d+)?)"
    r" ?(?P<unit>[%‰$€£¥₹]|(° ?|(sq|cu|fl)\.? |[^\W\d_])([^\W\d_]|[/°·]|(?<=[ms])[23]){0,7}|)"
    r"(?P<close>\)?)"
)
_WHOLE = re.compile(r"\d*|[1-9]\d{0,2}([,.'’ ])\d{3}(\1\d{3})*")  # 1234567, or 1,234,567
_SCALES = ("%", "‰", "k", "K", "m", "M", "B", "bn")  # beside 1.2k, 900 has another unit
_EITHER = re.compile(r"\D*[1-9]\d{0,2}[,.]\d{3}\D*")  # 1,234 is about one, or about a thousand


@dataclass(frozen=True)
class Table:
    """The rows below a header. Columns go by their places, 0, 1, …, and rows by their lines.

    A column of `cells` that holds only plain numbers may already be numbers, with NaN for an empty
    cell. Any other holds text. `text` and `numbers` give either kind as what the caller needs.
    """

    name: object  # the file's, for messages
    cells: pd.DataFrame
    header: list[str] | None
    sure: bool = True  # False if the first row could be either a header or data
    line: int = 0  # the header's
    above: list[Row] = field(default_factory=list)  # titles, and a header's upper rows
    empty: list[int] = field(default_factory=list)  # the lines that hold only separators
    separator: str = ","
    notes: tuple[str, ...] = ()
    as_written: Callable[[], pd.DataFrame] | None = None  # reads the cells again, all as text
    row_word: str = "line"

    @property
    def lines(self) -> np.ndarray:
        """(rows,): the line of the file that each row is on."""
        return self.cells.index.to_numpy()

    def title(self, column: int) -> str:
        """What a message calls a column."""
        return (self.header and self.header[column]) or f"column {column + 1}"

    def where(self, row: int) -> str:
        """Where a row is, as in "line 7". Rows are counted from 0."""
        return f"{self.row_word} {self.cells.index[row]}"

    def error(self, row: int, cause: str) -> InputError:
        """An error that names the file, and the line of a row."""
        return InputError(f"{self.name}, {self.where(row)}: {cause}")

    def rows(self, keep: Any, note: str = "") -> Table:
        """The table with only the rows that a mask or a slice keeps."""
        return replace(self, cells=self.cells.iloc[keep], notes=self.notes + (note,) * bool(note))

    def text(self, column: int) -> np.ndarray:
        """(rows,) of str: a column as it was written, with tidy spaces. An empty cell is ""."""
        cells = self.cells[column]
        if cells.dtype != object and self.as_written:
            cells = self.as_written()[column].loc[cells.index]
        codes, different = cells.astype(object).fillna("").factorize()
        return np.array([as_text(cell) for cell in different], object)[codes]

    def numbers(
        self, columns: Sequence[int], largest: float = 1e100, decimal: str | None = None
    ) -> np.ndarray:
        """(rows, columns) of float64, with NaN for `GAPS`. A cell that is no number is refused.

        The `decimal` mark is "." or ",", and the other one separates thousands. By default the
        cells decide, and a number that allows both readings is refused.
        """
        mark, proof = (decimal, f'decimal="{decimal}"') if decimal else _decimal_mark(self, columns)
        values = np.empty((len(self.cells), len(columns)))
        for j, column in enumerate(columns):
            values[:, j] = _values(self, column, mark, proof)
            if not decimal:
                _refuse_other_reading(self, column, values[:, j], mark)
        for row, j in np.argwhere(np.abs(values) > largest)[:1]:
            fault = f"is infinite or beyond ±{largest:.0e}; mark a missing value as NaN"
            raise self.error(row, f"{self.title(columns[j])} {fault}")
        return values

    def without_summaries(self) -> Table:
        """Without any last rows that start with a word such as Total or Mean.

        A word that stands in another row too is a name or a label, and its rows stay.
        """
        found = []
        for line, row in self.cells.iloc[:-20:-1].iterrows():
            column, word = next((i, str(c).strip()) for i, c in row.items() if c == c and c != "")
            if not _SUMMARY.fullmatch(word) or (self.text(column) == word).sum() > 1:
                break
            found.append(f"{word} on line {line}")
        if not found:
            return self
        return self.rows(slice(-len(found)), f"Summary rows left out: {some(found[::-1])}.")


def read_table(
    path: Path,
    header: bool | None = None,
    known: Known | None = None,
    *,
    early: bool = False,
    file: IO[bytes] | None = None,
) -> Table:
    """Read CSV with any separator, packed or not, or a workbook. Titles and empty rows are skipped.

    `header` says whether the first row names the columns. By default the cells decide.
    `known` counts the cells of a row that are names the caller expects. The header is then the row
    above the data that has most, if it has two, and numbers are never taken for names.
    With `early`, only the first rows are read, and none is refused.
    If `file` is given, `path` only names it in messages.
    """
    data = read_bytes(path, file)
    lines = [line.decode() for line in islice(io.BytesIO(data), EARLY)]
    separator = "," if path.suffix.lower() in WORKBOOKS else _separator(lines, known)
    top = list(islice((row for row in _rows(data, separator, path) if _width(row[1])), EARLY))
    if not top:
        raise InputError(f"{path}: the file is empty")
    start = _start(top, known)
    if start == len(top):
        raise InputError(f"{path}: the file holds only comments")
    line, first = top[start]
    below = [cells for _, cells in top[start + 1 :]]
    guess = _is_header(first, below, known) if header is None else header
    names = None if guess is False else [tidy(cell).removeprefix("# ") for cell in first]
    body = top[start + 1 :] if names else top[start:]
    # A column with no name counts if it is mostly filled. One stray cell is a mistake in its row.
    usual = _usual_width(body)
    width = max(_width(first), min(usual, len(first)) if names else usual)
    table = Table(
        path, _frame(body, width), names and names[:width], sure=guess is not None,
        line=line if names else 0, above=top[:start], separator=separator,
    )  # fmt: skip
    if early or not body:
        return table
    with reading(path):
        after = line + 1 if names else line
        is_regular = body[0][0] == after and all(len(cells) == width for _, cells in body)
        parsed = len(top) == EARLY and is_regular and _by_pandas(table, data)
        return parsed or _row_by_row(table, data, first, after)


# Where the table starts


def _separator(lines: list[str], known: Known | None) -> str:
    """The mark that shows most known names, or else the first of these that is in most lines."""
    shown = [
        (known([cell.strip('"\n ') for cell in line.split(mark)]), i, mark)
        for i, line in enumerate(lines[:20])
        for mark in "\t;,"
        if known and mark in line
    ]
    if shown and max(shown)[0] >= 2:  # on a tie the later line wins, as the earlier is a title
        return max(shown)[2]
    filled = [line.strip("\n ") for line in lines if line.strip() and not _COMMENT.match(line)]
    usual = (mark for mark in "\t;,| " if 2 * sum(mark in line for line in filled) >= len(filled))
    return next(usual, ",")


def _rows(data: bytes, separator: str, name: object) -> Iterator[Row]:
    """Every row, with the line that it starts on."""
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8")
    reader, line = csv.reader(text, delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in reader:
            if reader.line_num > line and any("\n" in c and separator in c for c in cells):
                raise csv.Error("a cell runs on into the next rows")
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}, line {line}: {error}; is a quote left open?") from None


def _width(cells: list[str]) -> int:
    """The number of cells, without the empty ones at the end."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1].strip()), 0)


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(_width(cells) for _, cells in rows)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _start(top: list[Row], known: Known | None) -> int:
    """The place of the table's first row. A title stops short of the usual last column."""
    rows = [cells for _, cells in top]
    comments = next((i for i, cells in enumerate(rows) if not _COMMENT.match(cells[0])), len(rows))
    if known and (best := _known_header(rows[comments : comments + 20], known)) is not None:
        return comments + best
    width = _usual_width(top[comments:])
    for i, cells in enumerate(rows[comments:], comments):
        if count_numbers(cells) > 1:
            # NumPy writes its header as the last comment.
            commented = 0 < comments == i and not known and _width(rows[i - 1]) == width
            return i - 1 if commented else i
        if _width(cells) >= width:
            return i
    return len(rows)


def _known_header(rows: list[list[str]], known: Known) -> int | None:
    """The row above the data that has most known names. A title may mention some of them too."""
    best, best_rank = None, (False, 0)
    for i, cells in enumerate(rows):
        named, numbers = known(cells), count_numbers(cells)
        if best is not None and cells == rows[best]:  # files that were joined end to end
            break
        rank = (numbers == 0, named)
        if named >= 2 and rank >= best_rank:
            best, best_rank = i, rank
        under_header = best is not None and best_rank[0] and len(cells) == len(rows[best])
        if named < 2 and numbers >= (2 if under_header else 4):  # the data have begun
            break
    return best


def _is_header(first: list[str], below: list[list[str]], known: Known | None) -> bool | None:
    """Whether the first row names the columns, or None if it could be data as well."""
    if known and known(first) >= 2:
        return True
    columns = [[row[i] for row in below if i < len(row)] for i in range(len(first))]
    counts_rows = columns[0] == list(map(str, range(len(below))))
    if not first[0] and all(columns[0]) and (counts_rows or not count_numbers(columns[0])):
        return True  # pandas gives its index no title
    for cell, column in zip(first, columns, strict=True):
        filled = [text for text in column if text.strip().lower() not in GAPS]
        if to_number(cell) is not None or is_quantity(cell) or not filled:
            continue
        above_numbers = sum(map(is_quantity, filled)) > len(filled) / 2
        above_dates = all(map(_DIGIT.search, filled)) and not _DIGIT.search(cell)
        if above_numbers or (above_dates and not known):
            return True
    if not any(map(is_quantity, first)):  # only text, which is data if it comes again
        return False if any(cell and cell in row for cell in first for row in below) else None
    return False if known else _numbers_are_names(first, columns)


def _numbers_are_names(first: list[str], columns: list[list[str]]) -> bool | None:
    """Sensors' numbers and years are names: they are unlike the measurements below them."""
    names, far, chance = [], [], 1.0  # the chance that a row of data has only whole numbers
    for cell, column in zip(first, columns, strict=True):
        values = np.array([to_number(text) for text in column], float)
        if count_numbers([cell]) and (values := values[np.isfinite(values)]).size:
            names.append(name := to_number(cell) or 0.0)
            far.append(len(column) >= 5 and abs(name - np.median(values)) > 2 * np.ptp(values))
            chance *= np.mean(values % 1 == 0)
    if len(names) < 2 or len(set(names)) <= len(names) / 2:
        return False
    steps = np.diff(names)
    if any(name % 1 for name in names):  # such as wavelengths, which rise
        return bool(np.mean(far) >= 0.5 and (steps > 0).all())
    in_even_steps = (steps == steps[0]).all() and (len(names) > 3 or chance < 0.001)
    if np.mean(far) >= 0.5 or in_even_steps:
        return True
    return None if np.mean(far) > 0.25 or chance < 0.001 else False


# The rows below it


def _by_pandas(table: Table, data: bytes) -> Table | None:
    """All the rows of a table that has its early ones, or None unless each line is a whole row."""
    import pandas as pd

    first, early = table.lines[0], table.cells
    plain = [i for i in early if all(map(_PLAIN.fullmatch, early[i]))]
    start = sum(map(len, islice(io.BytesIO(data), first - 1)))
    at_the_end = len(data[-1000:]) - len(data[-1000:].rstrip(b"\n"))
    breaks = np.count_nonzero(np.frombuffer(data, np.uint8, offset=start) == ord("\n"))
    lines = range(first, first + breaks - at_the_end + 1)

    def parse(**options: Any) -> pd.DataFrame:
        (file := io.BytesIO(data)).seek(start)
        options |= {"header": None, "skipinitialspace": True, "keep_default_na": False}
        # pandas warns of text far down a column of numbers. Such a table is read row by row.
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(file, sep=table.separator, **options).set_axis(lines)

    try:
        texts = {i: object for i in early if i not in plain}
        cells = parse(dtype=texts, na_values={i: [""] for i in plain})
    except ValueError:  # a row is too long, or there are fewer rows than lines
        return None
    # pandas pads a row that is cut short, so an empty cell at the end may be a fault.
    ends = cells.iloc[:, -1].to_numpy()
    padded = (ends == "").any() if ends.dtype == object else pd.isna(ends).any()
    header_again = table.header and not plain and (cells[0].to_numpy() == table.header[0]).any()
    if padded or header_again or any(cells[i].dtype.kind not in "iuf" for i in plain):
        return None
    return replace(table, cells=cells, as_written=cache(lambda: parse(dtype=object)))


def _row_by_row(table: Table, data: bytes, header: list[str], start: int) -> Table:
    """The slower way, which finds empty rows, repeated headers, and the line of a broken row."""
    rows, empty, width = [], [], table.cells.shape[1]
    for line, cells in _rows(data, table.separator, table.name):
        if line < start or (table.header and cells == header):
            continue
        if not (filled := _width(cells)):
            empty += [line] * (len(cells) > 1)
            continue
        short = len(cells) < width and not _SUMMARY.fullmatch(next(filter(str.strip, cells)))
        if short or filled > width:
            cause = "is the row cut short" if short else "is there a stray delimiter"
            found = f"expected {width} cells, found {len(cells)}"
            raise InputError(f"{table.name}, line {line}: {found}; {cause}?")
        rows.append((line, cells))
    return replace(table, cells=_frame(rows, width), empty=empty)


def _frame(rows: list[Row], width: int) -> pd.DataFrame:
    import pandas as pd

    padded = [(row + [""] * (width - len(row)))[:width] for _, row in rows]
    cells = np.array(padded, object).reshape(-1, width)
    return pd.DataFrame(cells, np.array([line for line, _ in rows], int), range(width), object)


# From cells to numbers


class TwoReadings(InputError):
    """A number such as 1,234 that only `decimal` can settle."""


def to_number(cell: str) -> float | None:
    """One cell's value, with a decimal point or comma. NaN for a gap, and None for text."""
    if cell.strip().lower() in GAPS:
        return math.nan
    try:
        return None if "_" in cell else float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


def count_numbers(cells: Sequence[str]) -> int:
    """How many of the cells hold a number."""
    return sum(value is not None and not math.isnan(value) for value in map(to_number, cells))


def unit_of(cell: str) -> str | None:
    """The unit of a number such as "1,563.29 mm". It is "" if there is none, and None for text."""
    if (value := to_number(cell)) is not None:
        return None if math.isnan(value) else ""
    found = _quantity(cell, ".") or _quantity(cell, ",")
    return found[1] if found else None


def is_quantity(cell: str) -> bool:
    """Whether a cell is a number, perhaps with a unit or thousands separators."""
    return unit_of(cell) is not None


def _quantity(cell: str, decimal: str) -> tuple[float, str] | None:
    """A cell's value and unit, or None if it is no number with this decimal mark."""
    found = _SHOWN.fullmatch(" ".join(cell.replace("\N{MINUS SIGN}", "-").split()))
    if not found:
        return None if (value := to_number(cell)) is None else (value, "")  # a gap, or infinity
    whole, _, fraction = found["digits"].partition(decimal)
    well_formed = _WHOLE.fullmatch(whole) and (fraction.isdigit() or not fraction)
    if not well_formed or (found["sign"] == "(") != bool(found["close"]):
        return None
    value = float("".join(filter(str.isdigit, whole)) + "." + fraction + found["power"])
    negative = found["sign"] in ("-", "(") or found["minus"]
    return -value if negative else value, found["money"] + found["unit"]


def _decimal_mark(table: Table, columns: Sequence[int]) -> tuple[str, str]:
    """The mark of the first cell that has only one reading, and words that point to that cell."""
    texts = table.cells[list(columns)].select_dtypes(object).to_numpy()
    joined = "\t".join(texts.flat)
    if "," not in joined and not re.search(r"\.\d{3}\.", joined):
        return ".", ""
    cells = np.column_stack([table.text(column) for column in columns])
    for (row, _), cell in np.ndenumerate(cells):
        if len(marks := [mark for mark in ".," if _quantity(cell, mark)]) == 1:
            return marks[0], f"{cell!r} on {table.where(row)}"
    if table.separator != ";":  # which spreadsheets use where the comma is decimal
        for (row, _), cell in np.ndenumerate(cells):
            if "," in cell and is_quantity(cell):
                raise _two_readings(table, row, cell)
    return ",", ""


def _values(table: Table, column: int, decimal: str, proof: str) -> np.ndarray:
    """(rows,): a column's numbers, which must all have one unit."""
    raw = table.cells[column].to_numpy()
    if decimal == "." and raw.dtype != object:
        return raw
    if decimal == ".":
        with suppress(ValueError):  # most columns are plain numbers, which are read much faster
            return np.array([float(cell.replace("_", "?") or "nan") for cell in raw])
    cells = table.text(column).tolist()

    def error(cell: str, cause: str) -> InputError:
        found = f"{table.title(column)} is {brief(cell, 40)!r}"
        return table.error(cells.index(cell), f"{found}, {cause}")

    values, by_unit = {}, dict[str, list[str]]()
    for cell in dict.fromkeys(cells):
        if not (found := _quantity(cell, decimal)):
            if is_quantity(cell):
                raise error(cell, f"but that and {proof} use different decimal marks; use one")
            raise error(cell, "which is not a number; correct it, or leave it empty")
        values[cell], unit = found
        if abs(values[cell]) > 0:  # 0 and a gap are the same in any unit
            by_unit.setdefault(unit, []).append(cell)
    usual = max(by_unit, key=lambda unit: len(by_unit[unit]), default="")
    for unit, (cell, *_) in by_unit.items():
        if unit != usual and (unit or usual in _SCALES):  # a few cells may leave the unit unsaid
            other = f"{table.where(cells.index(by_unit[usual][0]))} has {by_unit[usual][0]!r}"
            raise error(cell, f"but {other}; give every number the same unit, or none")
    return np.array([values[cell] for cell in cells])


def _refuse_other_reading(table: Table, column: int, values: np.ndarray, decimal: str) -> None:
    """Refuse 1.095 beside 954, and 6,500 beside 2.5. The other reading would suit the column."""
    sizes = np.abs(values)
    whole = sizes.max(where=sizes == np.floor(sizes), initial=0)  # the largest whole number
    fractions = sizes[sizes > np.floor(sizes)]
    too_small = 0 < whole < 1000 and fractions.size and 10 * np.median(fractions) < whole
    too_large = whole >= 1000 and 0 < sizes.max(where=sizes < 1000, initial=0) < 100
    if too_small or too_large:
        mark = decimal if too_small else {".": ",", ",": "."}[decimal]
        marked = [(row, cell) for row, cell in enumerate(table.text(column)) if mark in cell]
        if marked and all(_EITHER.fullmatch(cell) for _, cell in marked):
            raise _two_readings(table, *marked[0])


def _two_readings(table: Table, row: int, cell: str) -> TwoReadings:
    cause = f"{cell!r} is ambiguous, as its mark could be for decimals or thousands"
    return TwoReadings(f"{table.error(row, cause)}; write no thousands separators")
