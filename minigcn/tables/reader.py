"""From a file to its cells and its numbers.

pandas parses the rows. What is decided here is where the table starts, whether its first row
names the columns, and what a comma or a point in a number means.
"""

from __future__ import annotations

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from minigcn.errors import InputError, brief, some
from minigcn.tables.opening import WORKBOOKS, as_text, read_bytes, reading, tidy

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
SUMMARY = re.compile(
    r"\s*((grand |sub-?)?totals?|sum|mean|average|avg|median|min|max|std|stdev|sd|count)\W*",
    re.IGNORECASE,
)
_COMMENT = re.compile(r"[#%]+( |$)")
_DIGIT = re.compile(r"\d")
_PLAIN = re.compile(r"(-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?)?")  # not 007, which is a name
# A number as it is shown to people: -$1,563.29, 1 563, 12%, 1.9 mm, or (4.2) for a debt.
_DRESSED = re.compile(
    r"(?P<sign>[-+(]?)(?P<money>[$€£¥₹]?) ?(?P<minus>-?)"
    r"(?P<digits>[1-9]\d{0,2}(?P<group>[,.'’ ])\d{3}((?P=group)\d{3})*((?!(?P=group))[.,]\d+)?"
    r"|\d+([.,]\d*)?|[.,]\d+)(?P<power>[eE][-+]?\d+)?"
    r" ?(?P<unit>[%‰$€£¥₹]|(°|[^\W\d_])([^\W\d_]|[/°²³·]){0,7}|)(?P<close>\)?)"
)
_SCALES = ("%", "‰", "k", "K", "m", "M", "B", "bn")  # beside 1.2k, 900 has another unit
_EITHER = re.compile(r"[1-9]\d{0,2}[,.]\d{3}")  # 1,234 is about one, or about a thousand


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
    decimal: str | None = None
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

    def numbers(self, columns: Sequence[int], largest: float = 1e100) -> np.ndarray:
        """(rows, columns) of float64, with NaN for `GAPS`. A cell that is no number is refused.

        Units, thousands separators and decimal commas are read, unless they allow two readings.
        """
        cells, values = self.cells[list(columns)], np.empty((len(self.cells), len(columns)))
        is_text = (cells.dtypes == np.dtype(object)).to_numpy()
        values[:, ~is_text], hard = cells.loc[:, ~is_text], []
        for j, texts in zip(
            np.flatnonzero(is_text).tolist(), cells.loc[:, is_text].to_numpy().T, strict=True
        ):
            try:  # Most columns are plain numbers, which are read much faster all at once.
                values[:, j] = [float(text.replace("_", "?") or "nan") for text in texts]
            except ValueError:
                hard.append(j)
        written = {j: _Written(self, columns[j]) for j in hard}
        if self.decimal == "," or any(column.first(",") for column in written.values()):
            # Now a point may separate thousands, even in a column that looked plain.
            written = {j: written.get(j) or _Written(self, i) for j, i in enumerate(columns)}
        decimal = self.decimal or self._decimal_mark(list(written.values()))
        for j, column in written.items():
            values[:, j] = column.values(decimal)
        for j in () if self.decimal else _may_be_thousands(values):
            marked = [(i, x) for i, x in enumerate(self.text(columns[j])) if re.search("[.,]", x)]
            if all(_EITHER.fullmatch(cell.lstrip("-")) for _, cell in marked):
                raise self._either(*marked[0])
        for row, j in np.argwhere(np.abs(values) > largest)[:1]:
            fault = f"is infinite or beyond ±{largest:.0e}; mark a missing value as NaN"
            raise self.error(row, f"{self.title(columns[j])} {fault}")
        return values

    def _decimal_mark(self, columns: list[_Written]) -> str:
        """The one mark that the cells prove."""
        proofs: dict[str, tuple[int, str]] = {}  # the first row and cell that prove each mark
        for cells in columns:
            proofs = cells.proofs() | proofs
        if len(proofs) == 2:
            (early, one), (late, other) = sorted(proofs.values())
            both = f"{other!r} and {one!r} on {self.where(early)}"
            raise self.error(late, f"{both} use different decimal marks; use one")
        commas = next(filter(None, (cells.first(",") for cells in columns)), None)
        if commas and not proofs and self.separator != ";":
            raise self._either(*commas)
        return next(iter(proofs), "," if commas else ".")

    def _either(self, row: int, cell: str) -> TwoReadings:
        cause = f"{cell!r} is ambiguous, as its mark could be for decimals or thousands"
        return TwoReadings(f"{self.error(row, cause)}; write no thousands separators")

    def without_summaries(self) -> Table:
        """Without any last rows that start with a word such as Total or Mean.

        A word that stands in another row too is a name or a label, and its rows stay.
        """
        found = []
        for line, row in self.cells.iloc[:-20:-1].iterrows():
            column, word = next((i, str(c).strip()) for i, c in row.items() if c == c and c != "")
            if not SUMMARY.fullmatch(word) or (self.text(column) == word).sum() > 1:
                break
            found.append(f"{word} on line {line}")
        if not found:
            return self
        return self.rows(slice(-len(found)), f"Summary rows left out: {some(found[::-1])}.")


class TwoReadings(InputError):
    """A number such as 1,234 that only `decimal` can settle."""


def read_table(
    path: Path,
    header: bool | None = None,
    known: Known | None = None,
    *,
    decimal: str | None = None,
    early: bool = False,
    file: IO[bytes] | None = None,
) -> Table:
    """Read CSV with any separator, packed or not, or a workbook. Titles and empty rows are skipped.

    `header` says whether the first row names the columns. By default the cells decide.
    `known` counts the cells of a row that are names the caller expects. The header is then the row
    above the data that has most, if it has two, and numbers are never taken for names.
    `decimal` is "." or ",". With `early`, only the first rows are read, and none is refused.
    If `file` is given, `path` only names it in messages.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f'the decimal mark must be "." or ",", got {decimal!r}')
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
    body = top[start + (names is not None) :]
    # A column with no name counts if it is mostly filled. One stray cell is a mistake in its row.
    usual = _usual_width(body)
    width = max(_width(first), min(usual, len(first)) if names else usual)
    table = Table(
        path, _frame([], width), names and (names + [""] * width)[:width], guess is not None,
        line if names else 0, top[:start], [], separator, decimal,
    )  # fmt: skip
    if early or not body:
        return replace(table, cells=_frame(body, width))
    with reading(path):
        after = line + (names is not None)
        fast = len(top) == EARLY and _regular(table, data, body, after)
        return fast or _irregular(table, data, first, after)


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
    if count_numbers([cell]):
        return ""
    return parts[2] if (parts := _undressed(cell)) else None


def is_quantity(cell: str) -> bool:
    """Whether a cell is a number, perhaps with a unit or thousands separators."""
    return unit_of(cell) is not None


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
    comments = next((i for i, row in enumerate(top) if not _COMMENT.match(row[1][0])), len(top))
    best, rank = None, (False, 0)
    for i, (_, cells) in enumerate(top[comments : comments + 20] if known else [], comments):
        named, numbers = known(cells) if known else 0, count_numbers(cells)
        under_header = best is not None and rank[0] and len(cells) == len(top[best][1])
        if best is not None and cells == top[best][1]:  # files that were joined end to end
            break
        if named >= 2 and (not numbers, named) >= rank:  # a title may mention some names too
            best, rank = i, (not numbers, named)
        elif named < 2 and numbers >= (2 if under_header else 4):
            break
    if best is not None:
        return best
    width = _usual_width(top[comments:])
    for i, (_, cells) in enumerate(top[comments:], comments):
        if _width(cells) >= width or count_numbers(cells) > 1:
            # NumPy writes its header as a comment.
            commented = 0 < comments == i and not known and _width(top[i - 1][1]) == width
            return i - (commented and count_numbers(cells) > 1)
    return len(top)


def _is_header(first: list[str], below: list[list[str]], known: Known | None) -> bool | None:
    """Whether the first row names the columns, or None if it could be data as well."""
    if known and known(first) >= 2:
        return True
    columns = [[row[i] for row in below if i < len(row)] for i in range(len(first))]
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
    names, far, whole = [], [], 1.0
    for cell, column in zip(first, columns, strict=True):
        values = np.array([to_number(text) for text in column], float)
        if count_numbers([cell]) and (values := values[np.isfinite(values)]).size:
            names.append(name := to_number(cell) or 0.0)
            far.append(abs(name - np.median(values)) > 2 * np.ptp(values))
            whole *= np.mean(values % 1 == 0)  # the chance that a row of data is all whole
    steps, all_whole = np.diff(names), all(name % 1 == 0 for name in names)
    if len(names) < 2 or len(set(names)) <= len(names) / 2:
        return False
    if np.mean(far) >= 0.5 and len(columns[0]) >= 5 and (all_whole or (steps > 0).all()):
        return True
    if all_whole and (steps == steps[0]).all() and (len(names) > 3 or whole < 0.001):
        return True  # 0, 1, 2, … or years
    far_off = np.mean(far) > 0.25 and len(columns[0]) >= 5
    return None if all_whole and (whole < 0.001 or far_off) else False


# The rows below it


def _regular(table: Table, data: bytes, body: list[Row], first: int) -> Table | None:
    """The fast way, if each line from the `first` on is one whole row. Otherwise None."""
    import pandas as pd

    width = table.cells.shape[1]
    if body[0][0] != first or any(len(cells) != width for _, cells in body):
        return None
    plain = [i for i in range(width) if all(_PLAIN.fullmatch(cells[i]) for _, cells in body)]
    start, end = sum(map(len, islice(io.BytesIO(data), first - 1))), len(data.rstrip(b"\n"))
    count = data.count(b"\n", start, end) + 1

    def parse(**options: Any) -> pd.DataFrame:
        (file := io.BytesIO(data)).seek(start)
        cells = pd.read_csv(
            file, sep=table.separator, header=None, skipinitialspace=True, keep_default_na=False,
            low_memory=False, **options,
        )  # fmt: skip
        return cells.set_axis(range(first, first + len(cells)))

    try:
        texts = {i: object for i in range(width) if i not in plain}
        cells = parse(dtype=texts, na_values={i: [""] for i in plain})
    except pd.errors.ParserError:
        return None
    if len(cells) != count or any(cells[i].dtype.kind not in "iuf" for i in plain):
        return None
    ends = cells[width - 1]
    blank = cells[ends.isna() if width - 1 in plain else ends.to_numpy() == ""]
    if len(blank):  # such a row may be empty, or cut short
        whole = data.count(table.separator.encode(), start) == count * (width - 1)
        if not whole or (blank.isna() | (blank == "")).all(axis=1).any():
            return None
    if table.header and not plain and (cells[0].to_numpy() == table.header[0]).any():
        return None
    return replace(table, cells=cells, as_written=cache(lambda: parse(dtype=object)))


def _irregular(table: Table, data: bytes, first: list[str], start: int) -> Table:
    """Row by row, which finds empty rows, repeated headers, and the line of a broken row."""
    rows, empty, width = [], [], table.cells.shape[1]
    for line, cells in _rows(data, table.separator, table.name):
        if line < start or (table.header and cells == first):
            continue
        if not (filled := _width(cells)):
            empty += [line] * (len(cells) > 1)
            continue
        short = len(cells) < width and not SUMMARY.fullmatch(next(filter(str.strip, cells)))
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


# Numbers that are written as text


def _undressed(cell: str) -> tuple[str, str, str] | None:
    """A number's sign and digits with their marks, its power of ten, and its unit."""
    found = _DRESSED.fullmatch(" ".join(cell.replace("\N{MINUS SIGN}", "-").split()))
    if not found or (found["sign"] == "(") != bool(found["close"]):
        return None
    sign = "-" * (found["sign"] in ("-", "(") or bool(found["minus"]))
    return sign + found["digits"], found["power"] or "", found["money"] + found["unit"]


class _Written:
    """A column of text that should be numbers. Each different cell is looked at once."""

    def __init__(self, table: Table, column: int) -> None:
        import pandas as pd

        self.table, self.title = table, table.title(column)
        raw = table.cells[column]
        self.codes, self.cells = pd.factorize(
            raw.to_numpy() if raw.dtype == object else table.text(column)
        )
        self.digits, self.powers = list(self.cells), [""] * len(self.cells)
        units: dict[str, list[int]] = {}
        for i, cell in enumerate(self.cells):
            unit = ""
            if parts := _undressed(cell):
                self.digits[i], self.powers[i], unit = parts
            elif (value := to_number(cell)) is not None:
                self.digits[i] = str(value)  # a gap, or infinity
            else:
                raise self.error(i, "which is not a number; correct it, or leave it empty")
            if parts and self.digits[i].strip("0.,"):  # 0 is the same in any unit
                units.setdefault(unit, []).append(i)
        commonest = max(units, key=lambda unit: len(units[unit]), default="")
        if commonest and commonest not in _SCALES:  # a few cells may leave it unsaid
            units.pop("", None)
        if len(units) > 1:
            rare, *_, usual = sorted(units.values(), key=len)
            cause = f"but {table.where(self.row(usual[0]))} has {self.cells[usual[0]]!r}"
            raise self.error(rare[0], f"{cause}; give every number the same unit, or none")

    def row(self, i: int) -> int:
        return int(np.argmax(self.codes == i))

    def error(self, i: int, cause: str) -> InputError:
        return self.table.error(
            self.row(i), f"{self.title} is {brief(self.cells[i], 40)!r}, {cause}"
        )

    def first(self, mark: str) -> tuple[int, str] | None:
        """The first row that has a mark, and its cell."""
        marked = (i for i, digits in enumerate(self.digits) if mark in digits)
        return next(((self.row(i), self.cells[i]) for i in marked), None)

    def proofs(self) -> dict[str, tuple[int, str]]:
        """For each of "." and ",", the first row and cell in which it must be the decimal mark."""
        found = {}
        for mark, other in (".,", ",."):
            for i, digits in enumerate(self.digits):
                last = digits.count(mark) == 1 and digits.rfind(mark) > digits.rfind(other)
                if (last and not _EITHER.fullmatch(digits.lstrip("-"))) or digits.count(other) > 1:
                    found[mark] = self.row(i), self.cells[i]
                    break
        return found

    def values(self, decimal: str) -> np.ndarray:
        """(rows,), given the decimal mark. The other mark separates thousands."""
        group = "," if decimal == "." else "."
        plain = str.maketrans({decimal: ".", group: "", " ": "", "'": "", "’": ""})
        pairs = zip(self.digits, self.powers, strict=True)
        values = np.array([float(digits.translate(plain) + power) for digits, power in pairs])
        grouped = np.array([group in digits for digits in self.digits], bool)
        for i in np.flatnonzero(grouped).tolist():
            parts = _DRESSED.fullmatch(self.digits[i])
            if not parts or parts["group"] != group:
                raise self.error(i, f"but the decimal mark is {decimal!r}")
        # One 6,500 among numbers such as 2.5 may well be a slip for 6.500.
        others = np.abs(values[~grouped & np.isfinite(values)])
        alone = all(_EITHER.fullmatch(self.digits[i].lstrip("-")) for i in np.flatnonzero(grouped))
        if grouped.any() and alone and 0 < others.max(initial=0) < 100 and not self.table.decimal:
            i = int(grouped.argmax())
            raise self.table._either(self.row(i), self.cells[i])
        return values[self.codes]


def _may_be_thousands(values: np.ndarray) -> list[int]:
    """The columns in which whole numbers such as 954 dwarf the others, such as 1.095."""
    sizes = np.nan_to_num(np.abs(values), posinf=0)
    broken = sizes % 1 > 0
    whole = np.max(sizes, axis=0, where=~broken, initial=0)
    found = np.flatnonzero(broken.any(axis=0) & (whole < 1000)).tolist()
    return [j for j in found if 10 * np.median(sizes[broken[:, j], j]) < whole[j]]
