"""A graph as two tables: a row for each edge, and perhaps a row for each node."""

import re
import warnings
from itertools import dropwhile
from pathlib import Path

import numpy as np

from minigcn.errors import DataWarning, InputError, brief, some
from minigcn.graphs.graph import Graph
from minigcn.tables.headers import read_untitled
from minigcn.tables.numbers import Numbers, count_numbers, to_number
from minigcn.tables.summaries import SUMMARY
from minigcn.tables.text import check_width, snake_case, tidy

# What a column may be called. Of several in one table, the earliest here wins.
SOURCE = ("source", "from", "src", "sender", "source_id", "from_id", "node1", "node_1", "id1")
TARGET = ("target", "to", "dst", "receiver", "target_id", "to_id", "node2", "node_2", "id2")
WEIGHT = ("weight", "weights", "value", "strength", "count")
NAME = ("id", "node", "node_id", "name")
LABEL = ("class", "label", "labels", "category", "target")
UNKNOWN = ("NA", "N/A", "#N/A", "NaN", "nan")  # as a label, like an empty cell

Table = list[tuple[int, list[str]]]  # each row's line number, and its cells


def read_edge_list(
    path: Path, nodes: Path | None, directed: bool
) -> tuple[list[Graph], np.ndarray | None]:
    """The graph in a list of one, and the labels of its nodes if the table `nodes` has any."""
    names, X, labels = _read_nodes(nodes) if nodes else (None, None, None)
    delimiter, rows = _read(path)
    header = [snake_case(cell) for cell in rows[0][1]]
    if len(header) < 2:
        raise InputError(f"{path}: expected two nodes in each row, with a comma between them")
    source, target, weight = (_column(header, role) for role in (SOURCE, TARGET, WEIGHT))
    if source is None or target is None:
        if not _has_header(rows, names, path):
            if len(header) > 3:
                raise InputError(f"{path}: add a header that names the source and target columns")
            header, weight, rows = [], 2 if len(header) == 3 else None, [rows[0], *rows]
        source, target, *_ = [i for i, name in enumerate(header) if name and i != weight] + [0, 1]
        if len({source, target, weight}) < 3:
            raise InputError(f"{path}: expected a source and a target column, found {some(header)}")
    _warn_of(path, [name for i, name in enumerate(header) if i not in (source, target, weight)])
    rows = [row for row in rows[1:] if not header or row[1] != rows[0][1]]  # a repeated header

    pairs = [(_name(path, row, source), _name(path, row, target)) for row in rows]
    if names is None:
        names = list(dict.fromkeys(name for pair in pairs for name in pair))
        names = sorted(names, key=int) if all(map(str.isdecimal, names)) else names
        _warn_of_twins(path, "nodes", names)
    known = set(names)
    for (line, _), pair in zip(rows, pairs, strict=True):
        if absent := [name for name in pair if name not in known]:
            raise InputError(
                f"{path}, line {line}: the node {brief(absent[0])!r} is not in {nodes}"
            )
    if not names:
        raise InputError(f"{path}: there are no edges under the header")
    _warn_of_totals(nodes, names, pairs)
    weights = (
        None if weight is None else _numbers(path, rows, {weight: "the weight"}, delimiter)[:, 0]
    )
    if weights is not None and (weights < 0).any():
        raise InputError(f"{path}, line {rows[weights.argmin()][0]}: the weight is negative")
    return [Graph(X, pairs, weights, directed=directed, names=names)], labels


def _has_header(rows: Table, names: list[str] | None, path: Path) -> bool:
    """Whether a first row that does not say "source" and "target" is a header all the same."""
    first, rest = rows[0][1], [cells for _, cells in rows[1:]]
    for i, cell in enumerate(first):
        if rest and to_number(cell) is None and all(count_numbers([cells[i]]) for cells in rest):
            return True  # text stands above a column of numbers
    if count_numbers(first) or {*first[:2]} & {
        *(names or (c for cells in rest for c in cells[:2]))
    }:
        return False
    if names is None:
        raise InputError(
            f"{path}, line {rows[0][0]}: cannot tell whether {some(first)} is a header or an "
            "edge. Start the file with the header source,target"
        )
    return True


def _read_nodes(path: Path) -> tuple[list[str], np.ndarray | None, np.ndarray | None]:
    """The names, the features and the labels. An empty label is None."""
    delimiter, ((line, cells), *rows) = _read(path)
    header = [snake_case(cell) for cell in cells]
    name, label = _column(header, NAME), _column(header, LABEL)
    if name is None and (header[0] in LABEL or count_numbers(cells[:2])):
        raise InputError(f"{path}, line {line}: expected a header, with `id` over the nodes' names")
    rows, name = [row for row in rows if row[1] != cells], name or 0
    lines: dict[str, int] = {}
    for row in rows:
        if lines.setdefault(node := _name(path, row, name), row[0]) != row[0]:
            raise InputError(
                f"{path}, line {row[0]}: {brief(node)!r} is also on line {lines[node]}"
            )

    others = {i: cell for i, cell in enumerate(cells) if i not in (name, label)}
    numeric = {i: c for i, c in others.items() if c and any(count_numbers([r[i]]) for _, r in rows)}
    _warn_of(path, [cell for i, cell in others.items() if i not in numeric])
    X = _numbers(path, rows, numeric, delimiter).astype(np.float32) if numeric else None
    if label is None:
        return list(lines), X, None
    texts = ["" if row[label] in UNKNOWN else _plain(row[label]) for _, row in rows]
    _warn_of_twins(path, "labels", texts)
    whole = all(re.fullmatch(r"(0|-?[1-9]\d{0,17})?", text) for text in texts)
    return list(lines), X, np.array([(int(t) if whole else t) if t else None for t in texts])


def _read(path: Path) -> tuple[str, Table]:
    """The delimiter, and rows of equal width, without any comments above them."""
    with path.open("rb") as file:
        delimiter, found = read_untitled(file, path)
        rows = list(dropwhile(lambda row: re.match(r"[#%]( |$)", row[1][0]), found))
    if not rows:
        raise InputError(f"{path}: the file holds only comments")
    width = max(i for i, cell in enumerate(rows[0][1], 1) if cell.strip())
    for line, cells in rows:
        check_width(cells, width, f"{path}, line {line}")
    return delimiter, [(line, [tidy(cell) for cell in cells[:width]]) for line, cells in rows]


def _column(header: list[str], role: tuple[str, ...]) -> int | None:
    return next((header.index(name) for name in role if name in header), None)


def _plain(cell: str) -> str:
    return re.sub(r"^(-?\d+)[.,]0$", r"\1", cell)  # a spreadsheet may write 7 as 7.0


def _name(path: Path, row: tuple[int, list[str]], column: int) -> str:
    if not row[1][column]:
        raise InputError(f"{path}, line {row[0]}: a node's name is empty")
    return _plain(row[1][column])


def _numbers(path: Path, rows: Table, columns: dict[int, str], delimiter: str) -> np.ndarray:
    titles = list(columns.values())
    numbers = Numbers(path, titles, delimiter, kind="d")
    for line, cells in rows:
        numbers.append(line, [cells[i] for i in columns])
    values = numbers.finish()
    if len(gaps := np.argwhere(np.isnan(values))):
        raise InputError(
            f"{path}, line {rows[gaps[0, 0]][0]}: {titles[gaps[0, 1]]} is empty or NaN"
        )
    return values


def _warn_of(path: Path, ignored: list[str]) -> None:
    if ignored := [name for name in ignored if name]:
        warnings.warn(
            f"{path}: these columns are ignored: {some(ignored)}", DataWarning, stacklevel=4
        )


def _warn_of_totals(nodes: Path | None, names: list[str], pairs: list[tuple[str, str]]) -> None:
    """A row called Total or Max that has no edges is kept, because Max may be somebody's name."""
    alone = set(names).difference(*pairs)
    if doubtful := [name for name in names if name in alone and SUMMARY.fullmatch(name)]:
        message = f"these nodes have no edges, and may be rows of totals: {some(doubtful)}"
        warnings.warn(f"{nodes}: {message}. Delete any that are.", DataWarning, stacklevel=4)


def _warn_of_twins(path: Path, what: str, texts: list[str]) -> None:
    spelling: dict[str, str] = {}
    for text in texts:
        if (first := spelling.setdefault(text.casefold(), text)) != text:
            message = f"{brief(first)!r} and {brief(text)!r} differ only in letter case"
            warnings.warn(f"{path}: {message}, and count as two {what}", DataWarning, stacklevel=4)
            return
