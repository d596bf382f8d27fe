"""Finding a table's header: under any titles, or spread over DeepLabCut's three or four rows."""

from pathlib import Path

from minigcn.errors import InputError
from minigcn.skeletons.readers.columns import OTHERWISE, count_coordinates
from minigcn.tables import headers
from minigcn.tables.text import Rows, snake_case


def find_header(rows: Rows, path: Path) -> tuple[int, list[str], Rows]:
    """Its line, its cells, and the rows below it. Titles may come before it, but data may not."""
    top, rows = headers.find_header(rows, path, count_coordinates)
    if not top:
        raise InputError(
            f"{path}, line {next(rows)[0]}: no header so far names coordinates, such as nose_x, "
            f"nose_y or x1, y1, separated by commas, semicolons or tabs. {OTHERWISE}"
        )
    line, header = top[-1]
    above = {snake_case(cells[0]): cells for _, cells in top}
    if snake_case(header[0]) == "coords" and "bodyparts" in above:
        header = _deeplabcut(header, above["bodyparts"], above.get("individuals"))
    return line, header, rows


def _deeplabcut(coords: list[str], parts: list[str], individuals: list[str] | None) -> list[str]:
    """One name a column. Two animals become a and b. "single" holds what is no animal's."""
    owners = [name.strip() for name in individuals or [""] * len(coords)]
    animals = [name for name in dict.fromkeys(owners[1:]) if name not in ("", "single")]
    prefixes = [""] if len(animals) == 1 else ["a", "b"] if len(animals) == 2 else animals
    prefix = dict(zip(animals, prefixes, strict=True))
    names = [
        f"{prefix.get(owner, '')} {part} {coord}".strip()
        for owner, part, coord in zip(owners, parts, coords, strict=False)
    ]
    return ["", *names[1:]]  # the first column only counts the frames
