"""From a file's bytes to numbered lines, rows of cells, and names."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import IO

from minigcn.errors import InputError
from minigcn.tables.limits import LIMITS, check_size
from minigcn.tables.opening import as_text, snake_case, tidy  # noqa: F401

Rows = Iterator[tuple[int, list[str]]]  # each row's line number, and its cells

_NOT_TEXT = re.compile("[\0\udc80-\udcff]")  # surrogateescape puts undecodable bytes there


def read_lines(file: IO[bytes], name: object) -> Iterator[str]:
    """The lines of a UTF-8 file, with or without a BOM, whatever its line endings."""
    with io.TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape") as text:
        for number, line in enumerate(iter(lambda: text.readline(LIMITS["characters"] + 1), ""), 1):
            if ("\0" in line or not line.isascii()) and _NOT_TEXT.search(line):
                raise InputError(
                    f'{name}, line {number}: not UTF-8 text; save it as UTF-8 ("CSV UTF-8")'
                )
            if len(line) > LIMITS["characters"]:
                check_size(f"{name}, line {number}", characters=len(line))
            yield line.removeprefix("\ufeff")  # files joined end to end keep their BOMs


def read_rows(
    file: IO[bytes],
    name: object,
    count: Callable[[list[str]], int],
    enough: int,
    empty: list[int] | None = None,
) -> tuple[str, Rows]:
    """The delimiter, and the rows that are not empty. `count` counts the cells that make sense.

    The delimiter is whichever of , ; and tab does best on any early line that has `enough` such.
    As the rows are read, `empty` collects the lines that hold nothing but delimiters.
    """
    lines = read_lines(file, name)
    first, delimiter, best = list(islice(lines, 100)), ",", enough
    for line in first:
        counts = {mark: count([cell.strip('"\n ') for cell in line.split(mark)]) for mark in ",;\t"}
        if max(counts.values()) >= best:
            delimiter, best = max(counts.items(), key=lambda item: item[1])
        if best >= 12:  # no title has so many, so this line is part of the table
            break
    return delimiter, split_lines(chain(first, lines), delimiter, name, empty)


def split_lines(
    lines: Iterator[str], delimiter: str, name: object, empty: list[int] | None = None
) -> Rows:
    """The rows that are not empty, each with the number of its line."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            if reader.line_num > number and any("\n" in c and delimiter in c for c in cells):
                raise csv.Error("a cell runs on into the next rows")
            if "".join(cells).strip():
                yield number, cells
            elif len(cells) > 1 and empty is not None:
                empty.append(number)
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}, line {number}: {error}; is a quote left open?") from None


def check_width(cells: list[str], width: int, where: str) -> None:
    """Refuse a row with too few or too many cells. Empty cells after the last do not count."""
    if len(cells) < width or "".join(cells[width:]).strip():
        cause = "is the row cut short" if len(cells) < width else "is there a stray delimiter"
        raise InputError(f"{where}: expected {width} cells, found {len(cells)}; {cause}?")
