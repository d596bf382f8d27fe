"""From cells of text to numbers."""

import math
import re
from array import array
from collections.abc import Sequence

import numpy as np

from minigcn.errors import InputError
from minigcn.tables.limits import MAX_MAGNITUDE, OUT_OF_RANGE, check_size, first_out_of_range

_MISSING = {"", "na", "n/a", "#n/a", "none", "null"}  # and NaN, which float() reads
_THOUSANDS = re.compile(r"\s*-?[1-9]\d{0,2}[,.]\d{3}\s*")


def to_number(cell: str) -> float | None:
    """A cell's value, with a decimal point or comma. NaN if it is empty, None if it is text.

    >>> to_number("1,5"), to_number("N/A"), to_number("head")
    (1.5, nan, None)
    """
    if cell.strip().lower() in _MISSING:
        return math.nan
    try:
        return None if "_" in cell else float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


def count_numbers(cells: Sequence[str]) -> int:
    """How many of the cells hold a number."""
    return sum(value is not None and not math.isnan(value) for value in map(to_number, cells))


class Numbers:
    """Collects a table's numbers row by row, and checks that their decimal marks are unambiguous.

    `append` each row's line number and its cells, one for each of `columns`, and then `finish`.
    `kind` is "f" for float32 or "d" for float64. `name` is the file's, for messages.
    A number beyond ±`largest` is refused.
    """

    def __init__(
        self,
        name: object,
        columns: Sequence[str],
        delimiter: str,
        kind: str = "f",
        largest: float = MAX_MAGNITUDE,
    ) -> None:
        self.name, self.columns, self.largest = name, columns, largest
        self.values: array[float] = array(kind)
        self.lines = array("q")
        self.marks: dict[str, tuple[int, str]] = {}  # the first line and cell with each of . and ,
        self.comma_is_decimal = delimiter == ";"  # elsewhere, 1,234 might be 1234
        self.grouped = True  # whether every mark so far could be a thousands separator
        self.bare = False  # whether any number has no mark

    def append(self, line: int, cells: Sequence[str]) -> None:
        """Add one row's cells, or refuse one that is not a number."""
        text = "\t".join(cells)
        for mark in ".,":
            if mark not in self.marks and mark in text:
                self.marks[mark] = line, next(cell for cell in cells if mark in cell)
        if "," in text and not self.comma_is_decimal:
            self.comma_is_decimal = any("," in c and not _THOUSANDS.fullmatch(c) for c in cells)
        if self.grouped:
            self.grouped = all(_THOUSANDS.fullmatch(c) for c in cells if "." in c or "," in c)
            self.bare = self.bare or any(cell.strip(" -").isdecimal() for cell in cells)
        try:  # Most rows are plain numbers, which float() alone reads much faster.
            row = list(map(float, text.replace(",", ".").replace("_", "?").split("\t")))
        except ValueError:
            row = []
        if len(row) != len(cells):
            row = [self._number(line, *pair) for pair in zip(self.columns, cells, strict=True)]
        check_size(self.name, coordinates=len(self.values) + len(row))
        self.values.extend(row)
        self.lines.append(line)

    def _number(self, line: int, column: str, cell: str) -> float:
        value = to_number(cell)
        if value is None:
            raise InputError(
                f"{self.name}, line {line}: {column} is {cell[:40]!r}; write a plain number, "
                "with no units or thousands separators, or leave it empty"
            )
        return value

    def finish(self) -> np.ndarray:
        """(rows, columns), with NaN for empty cells."""
        if len(self.marks) == 2:
            (early, one), (late, other) = sorted(self.marks.values())
            raise InputError(
                f"{self.name}, line {late}: {other!r} and {one!r} on line {early} use different "
                "decimal marks; use one, and no thousands separators"
            )
        if "," in self.marks and not self.comma_is_decimal:
            line, cell = self.marks[","]
            raise InputError(
                f"{self.name}, line {line}: the comma in {cell!r} could mark decimals or "
                "thousands; use decimal points, and no thousands separators"
            )
        values = np.frombuffer(self.values, self.values.typecode).reshape(-1, len(self.columns))
        if self.grouped and self.bare and self.marks and _two_scales(values):
            ((line, cell),) = self.marks.values()
            raise InputError(
                f"{self.name}, line {line}: {cell!r} is ambiguous: beside the far larger whole "
                "numbers, its mark could separate thousands. Write no thousands separators, "
                "or give every number its decimals"
            )
        if wrong := first_out_of_range(values, self.largest):
            line, column = self.lines[wrong[0]], self.columns[wrong[1]]
            fault = OUT_OF_RANGE.replace(f"{MAX_MAGNITUDE:.0e}", f"{self.largest:.0e}")
            raise InputError(f"{self.name}, line {line}: {column} {fault}")
        return values


Coordinates = Numbers  # its name in earlier releases


def _two_scales(values: np.ndarray) -> bool:
    """Whether whole numbers below 1000 dwarf the others, as 954 does 1.095."""
    sizes = np.abs(values[np.isfinite(values)])
    whole, others = sizes[sizes % 1 == 0], sizes[sizes % 1 != 0]
    return bool(others.size and 10 * np.median(others) < whole.max(initial=0) < 1000)


def frame_number(cell: str, where: str) -> int:
    """The value of a cell that numbers a frame."""
    value = to_number(cell)
    if value is None or not value.is_integer() or abs(value) > 2**61:
        raise InputError(f"{where}: the frame is {cell[:40]!r}, which is not a whole number")
    return int(value)
