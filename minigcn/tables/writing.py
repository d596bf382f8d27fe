"""Writing a table for a spreadsheet."""

import csv
from collections.abc import Iterable
from pathlib import Path

from minigcn.files import written


def write_csv(path: Path, rows: Iterable[Iterable[object]], delimiter: str = ",") -> None:
    """Write UTF-8 with a BOM, which spreadsheets need. An interrupt leaves the old file whole.

    Text that a spreadsheet would run as a formula gets a leading quote, so that it stays text.
    """

    def inert(cell: object) -> object:
        risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if risky else cell

    with written(path) as temporary, temporary.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(map(inert, row) for row in rows)
