"""Finding a table's header: under any titles, or spread over DeepLabCut's three or four rows."""

from itertools import chain, islice, zip_longest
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
    if snake_case(header[0]) != "coords" or "bodyparts" not in above:
        return line, header, rows
    header, first = _deeplabcut(header, above), list(islice(rows, 1))
    # The first column numbers a video's frames, or names the images that were labelled.
    if first and first[0][1][0].strip().isdecimal() and "frame" not in map(snake_case, header):
        header[0] = "frame"
    return line, header, chain(first, rows)


def _deeplabcut(coords: list[str], above: dict[str, list[str]]) -> list[str]:
    """One name a column. Two animals become a and b. "single" holds what is no animal's.

    A column that the user added, such as `group`, may have its name in any of the header's rows.
    """
    rows = [above.get(name, []) for name in ("scorer", "individuals", "bodyparts")]
    columns = [[cell.strip() for cell in c] for c in zip_longest(*rows, coords, fillvalue="")][1:]
    owners = dict.fromkeys(owner for _, owner, _, coord in columns if coord.lower() == "x")
    animals = [name for name in owners if name not in ("", "single")]
    prefixes = [""] if len(animals) == 1 else ["a", "b"] if len(animals) == 2 else animals
    prefix, names = dict(zip(animals, prefixes, strict=True)), [""]
    for scorer, owner, part, coord in columns:
        if coord.lower() in ("x", "y", "z", "likelihood"):
            names.append(f"{prefix.get(owner, '')} {part} {coord}".strip())
        else:
            names.append(coord or part or owner or scorer)
    return names
