"""Finding where a table starts, under any titles."""

from collections import Counter
from collections.abc import Callable
from itertools import chain, islice
from typing import IO

from minigcn.errors import InputError
from minigcn.tables.numbers import count_numbers
from minigcn.tables.text import Rows, read_lines, split_lines


def find_header(rows: Rows, name: object, count: Callable[[list[str]], int]) -> tuple[list, Rows]:
    """The rows down to the header, which is the last of them, and the rows below it.

    This is for a table whose column names can be recognised: `count` says how many of a row's
    cells are such names. A title may mention some too, so the header is the last row above the
    data that names most. If no row names two, the first list is empty.
    """
    first = list(islice(rows, 20))
    if not first:
        raise InputError(f"{name}: the file is empty")
    end, rank, width = 0, (False, 0), 0
    for i, (_, cells) in enumerate(first):
        named, numbers = count(cells), count_numbers(cells)
        if named >= 2 and (not numbers, named) >= rank:
            end, rank, width = i + 1, (not numbers, named), len(cells)
        elif named < 2 and numbers >= (2 if rank[0] and len(cells) == width else 4):
            break
    return first[:end], chain(first[end:], rows)


def read_untitled(file: IO[bytes], name: object) -> tuple[str, Rows]:
    """The delimiter, and the rows of a table whose columns may have any names, or none.

    The delimiter is the first of tab, semicolon, comma and space that is in most lines. Empty rows
    and titles are left out, where a title is an early row that stops short of the usual last
    column. So the first row is the header, if the table has one.

    >>> from io import BytesIO
    >>> delimiter, rows = read_untitled(BytesIO(b"Rain;;\\n\\nday;Brest;Rennes\\n1;0,5;2\\n"), "")
    >>> delimiter, list(rows)
    (';', [(3, ['day', 'Brest', 'Rennes']), (4, ['1', '0,5', '2'])])
    """
    lines = read_lines(file, name)
    early = list(islice(lines, 100))
    filled = [line.strip("\n ") for line in early if line.strip()]
    usual = (mark for mark in "\t;, " if 2 * sum(mark in line for line in filled) >= len(filled))
    delimiter = next(usual, ",")
    rows = split_lines(chain(early, lines), delimiter, name)
    first = list(islice(rows, 100))
    if not first:
        raise InputError(f"{name}: the file is empty")
    widths = [max(i for i, cell in enumerate(cells, 1) if cell.strip()) for _, cells in first]
    width = max(Counter(widths).items(), key=lambda item: item[::-1])[0]
    start = next(
        i for i, (_, cells) in enumerate(first) if widths[i] >= width or count_numbers(cells) > 1
    )
    return delimiter, chain(first[start:], rows)
