"""Finding a table's header: under any titles, or spread over DeepLabCut's three or four rows."""

from itertools import chain, islice, zip_longest
from pathlib import Path

from minigcn.errors import InputError
from minigcn.skeletons.readers.columns import OTHERWISE, count_coordinates
from minigcn.tables import headers
from minigcn.tables.numbers import count_numbers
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
    if "coords" not in (names := [snake_case(cell) for cell in header]):
        return line, header, rows
    index = names.index("coords")  # DeepLabCut's first column, before which the user may add more
    above = {snake_case(cells[index]): cells for _, cells in top if len(cells) > index}
    if "bodyparts" not in above:
        if names.count("x") > 1:
            raise InputError(f"{path}, line {line}: DeepLabCut's row of bodyparts is not above it")
        return line, header, rows
    header, first = _deeplabcut(header, above), list(islice(rows, 1))
    # That column numbers a video's frames, or names the images that were labelled.
    numbered = first and count_numbers(first[0][1][index : index + 1])
    header[index] = "frame" if numbered and "frame" not in map(snake_case, header) else ""
    return line, header, chain(first, rows)


def _deeplabcut(coords: list[str], above: dict[str, list[str]]) -> list[str]:
    """One name a column. Two animals become a and b. "single" holds what is no animal's.

    A column that the user added, such as `group`, may have its name in any of the header's rows.
    """
    rows = [above.get(name, []) for name in ("scorer", "individuals", "bodyparts")]
    columns = [[cell.strip() for cell in c] for c in zip_longest(*rows, coords, fillvalue="")]
    owners = dict.fromkeys(owner for _, owner, _, coord in columns if coord.lower() == "x")
    animals = [name for name in owners if name not in ("", "single")]
    prefixes = [""] if len(animals) == 1 else ["a", "b"] if len(animals) == 2 else animals
    prefix, names = dict(zip(animals, prefixes, strict=True)), []
    for scorer, owner, part, coord in columns:
        if coord.lower() in ("x", "y", "z", "likelihood"):
            names.append(f"{prefix.get(owner, '')} {part} {coord}".strip())
        else:
            names.append(coord or part or owner or scorer)
    return names
