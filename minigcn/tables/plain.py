"""A plain table, whose columns of numbers may have any names, and the same with its gaps filled."""

import re
from collections import Counter, UserString
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from minigcn.errors import InputError, some
from minigcn.tables.headers import read_untitled
from minigcn.tables.numbers import Numbers, count_numbers, to_number
from minigcn.tables.opening import reading
from minigcn.tables.summaries import without_summaries
from minigcn.tables.text import check_width, snake_case, tidy
from minigcn.tables.writing import write_csv

# A column with one of these names says which row this is, and measures nothing.
_WHEN = "time|timestamp|datetime|date|year|month|week|day|weekday|hour|minute|frame|index|id"
_ALWAYS = re.compile(rf"({_WHEN})(_(s|ms|sec|utc|id|idx|number))?|unnamed_0")
# One with these words in its name does too, if its numbers run one way.
_IF_IN_ORDER = re.compile(rf"(.*_)?({_WHEN}|t|epoch|step|sec|second|ms|elapsed|row|no)s?(_.*)?")
_CODES = (-99999, -9999, -999.9, -999, -99.9, -99, 999, 999.9, 9999, 99999)  # often mean "missing"
# A number with thousands separators or a unit, such as 3,867.20, $5 or 12 kg.
_DRESSED = re.compile(r"[-−$€£\s]*(\d{1,3}([,.'’\s]\d{3})+|\d+)([.,]\d+)?\D{0,6}")
_WHY_LEFT_OUT = {
    "text": "they hold text",
    "dressed": "their numbers have units or thousands separators (take those away to keep them)",
    "time": "they time or number the rows",
}

Table = list[tuple[int, list[str]]]  # each row's line number, and its cells


@dataclass(frozen=True)
class PlainTable:
    """The columns of numbers in a file, with all of its cells as they were written."""

    names: list[str]
    values: np.ndarray  # (rows, names), with NaN for a gap
    notes: list[str]  # what was left out
    header: list[str] | None
    cells: list[list[str]]
    columns: list[int]  # where in a row each name's cell is
    delimiter: str
    decimal_comma: bool

    def write_filled(self, path: Path, filled: np.ndarray) -> None:
        """Write the table again, with `filled` (rows, names) in its gaps. Other cells stay."""
        # A filled value is given to about a thousandth of its column's range.
        digits = [3 - int(np.floor(np.log10(s))) if s > 0 else 12 for s in np.ptp(filled, axis=0)]

        def rows() -> Iterator[list[object]]:
            for cells, known, guesses in zip(self.cells, self.values, filled, strict=True):
                cells = list(cells)
                for j in np.flatnonzero(np.isnan(known) & ~np.isnan(guesses)):
                    text = str(round(float(guesses[j]), digits[j]))
                    cells[self.columns[j]] = text.replace(".", ",") if self.decimal_comma else text
                # `write_csv` would put a quote before a str such as -3.5, to keep it text.
                yield [cell if to_number(cell) is None else UserString(cell) for cell in cells]

        delimiter = ";" if self.decimal_comma or self.delimiter == ";" else ","
        write_csv(path, chain([self.header] if self.header else [], rows()), delimiter)


def read_plain(
    path: Path, missing: float | None = None, check_count: Callable[[int], None] = lambda n: None
) -> PlainTable:
    """Read every column of numbers. `missing` is a number that stands for a gap.

    `check_count` is told how many there are after the first rows, so it can refuse a wide table.
    """
    summaries: list[str] = []
    with reading(path), path.open("rb") as file:
        delimiter, found = read_untitled(file, path)
        early = list(islice(found, 20))
        if len(early) == 20:  # enough to judge the columns by, before reading a huge file
            check_count(_count_nodes(early))
        top, *rows = [early[0], *without_summaries(chain(early[1:], found), summaries)]
    if not rows:
        raise InputError(f"{path}: there is only one row. Expected a header, and rows of numbers")
    width = max(i for _, cells in early for i, cell in enumerate(cells, 1) if cell.strip())
    for line, cells in (top, *rows):
        check_width(cells, width, f"{path}, line {line}")
        del cells[width:]
    notes = [f"Summary rows left out: {some(summaries)}."] * bool(summaries)

    header = top[1] if _is_header(top[1], rows) else None
    if header is None:
        rows.insert(0, top)
        notes.append("The first row holds numbers and not names, so the columns are numbered.")
    else:
        rows = [row for row in rows if row[1] != header]  # tables joined end to end
        if rows and not count_numbers(rows[0][1]) and _count_text(rows[0][1]) > width / 2:
            notes.append(f"Line {rows.pop(0)[0]} is left out, as a row of units.")
    names = _distinct([tidy(cell) for cell in header] if header else [""] * width)

    kinds = [_kind(names[i], [cells[i] for _, cells in rows]) for i in range(width)]
    for kind, why in _WHY_LEFT_OUT.items():
        if left := [name for name, its in zip(names, kinds, strict=True) if its == kind]:
            notes.append(f"Columns left out, because {why}: {some(left)}.")
    columns = [i for i, kind in enumerate(kinds) if kind == "numbers"]
    if len(columns) < 2 or not rows:
        raise InputError(f"{path}: expected two or more columns of numbers. {' '.join(notes)}")
    check_count(len(columns))

    names = [names[i] for i in columns]
    numbers = Numbers(path, names, delimiter, kind="d", largest=1e100)
    for line, cells in rows:
        numbers.append(line, [cells[i] for i in columns])
    values = numbers.finish()
    values = np.where(values == missing, np.nan, values)
    notes += _suspect_codes(values, names)
    every = [cells for _, cells in rows]
    return PlainTable(names, values, notes, header, every, columns, delimiter, "," in numbers.marks)


def _count_nodes(rows: Table) -> int:
    columns = zip(*(cells for _, cells in rows), strict=False)
    return sum(
        _kind(name, cells) == "numbers" and bool(count_numbers(cells)) for name, *cells in columns
    )


def _count_text(cells: list[str]) -> int:
    return sum(to_number(cell) is None for cell in cells)


def _is_header(first: list[str], rows: Table) -> bool:
    """Whether the first row names the columns. The names may be numbers, such as stations'."""
    below = list(zip(*(cells for _, cells in rows[:50]), strict=True))
    for cell, column in zip(first, below, strict=False):
        has_digits = [bool(re.search(r"\d", text)) for text in column if text.strip()]
        is_word = re.search(r"[^\W\d]", cell) and to_number(cell) is None
        above_dates = all(has_digits) and not re.search(r"\d", cell)
        if is_word and (count_numbers(column) or above_dates):
            return True
    named = [cell.strip() for cell in first if cell.strip()]
    return named in ([str(i + start) for i in range(len(named))] for start in (0, 1))


def _distinct(names: list[str]) -> list[str]:
    """A column with no name, or with another's, is told apart by its place."""
    uses = Counter(names)
    return [
        f"column {i}" if not name else name if uses[name] == 1 else f"{name} (column {i})"
        for i, name in enumerate(names, 1)
    ]


def _kind(name: str, cells: list[str]) -> str:
    """Either "numbers", or a key of `_WHY_LEFT_OUT`. A little text is an error, later."""
    some_cells = [cell for cell in cells if cell.strip()]
    some_cells = some_cells[:: len(some_cells) // 200 + 1]
    if _count_text(some_cells) > count_numbers(some_cells):
        return "dressed" if all(map(_DRESSED.fullmatch, some_cells[:5])) else "text"
    early = np.array([to_number(cell) for cell in cells[:500]], float)
    steps, name = np.diff(early[np.isfinite(early)]), snake_case(name)
    enough = len(steps) > 3 and steps.any()
    counts = enough and np.allclose(steps, steps[0], rtol=1e-6, atol=0)
    in_order = enough and max(np.mean(steps >= 0), np.mean(steps <= 0)) > 0.95
    timed = _ALWAYS.fullmatch(name) or counts or in_order and _IF_IN_ORDER.fullmatch(name)
    return "time" if timed else "numbers"


def _suspect_codes(values: np.ndarray, names: list[str]) -> Iterator[str]:
    """A number such as −999, far outside the rest of its column, would make false links."""
    for code in np.intersect1d(_CODES, values[np.isin(values, _CODES)]):
        odd = []
        for j in np.flatnonzero((values == code).any(axis=0)):
            rest = values[np.isfinite(values[:, j]) & (values[:, j] != code), j]
            if rest.size and np.abs(rest - code).min() > 3 * rest.std():
                odd.append(names[j])
        if odd:
            yield (
                f"{code:g} lies far from the other values of {some(odd)}. If it means "
                f'"missing", give --missing={code:g}, or the graph will be wrong.'
            )
