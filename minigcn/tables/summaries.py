"""Leaving out the rows of totals and averages that people add at the foot of a table."""

import re

from minigcn.tables.text import Rows

SUMMARY = re.compile(
    r"\s*((grand |sub-?)?totals?|sum|mean|average|avg|median|min|max|std|stdev|sd|count)\W*",
    re.IGNORECASE,
)


def without_summaries(rows: Rows, left_out: list[str]) -> Rows:
    """The rows, without any last ones that start with a word such as Total or Mean.

    A word that starts any other row too is a name or a label, and its rows stay. As the rows are
    read, `left_out` collects a description of each one that goes.

    >>> left_out = []
    >>> list(without_summaries(iter([(1, ["a", "2"]), (2, ["Total", "2"])]), left_out)), left_out
    ([(1, ['a', '2'])], ['Total on line 2'])
    """
    held: dict[str, tuple[int, list[str]]] = {}  # rows that are summaries, unless data follows
    names: set[str] = set()
    for line, cells in rows:
        word = next(cell for cell in cells if cell.strip()).strip()
        if SUMMARY.fullmatch(word) and word not in names and word not in held:
            held[word] = line, cells
            continue
        names.update(held)
        yield from held.values()
        held.clear()
        yield line, cells
    left_out += [f"{word} on line {line}" for word, (line, _) in held.items()]
