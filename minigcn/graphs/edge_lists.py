"""A graph in files of tables: a row for each edge, and perhaps a row for each node."""

import io
import re
from collections import Counter
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from minigcn.errors import InputError, brief, note, some
from minigcn.graphs import frames, inputs
from minigcn.graphs.frames import LABEL, NAME, SOURCE, TARGET, WEIGHT, spelling, titled
from minigcn.graphs.graph import Graph
from minigcn.graphs.inputs import Places
from minigcn.tables import Table, count_numbers, read_bytes, read_table, snake_case, tidy, to_number

KINDS = "user", frames.PEERS, frames.THINGS, r"\w+_id"
TITLE = re.compile("|".join([*SOURCE, *TARGET, *WEIGHT, *NAME, *LABEL, *KINDS]))
OTHER_KINDS = (
    ". For a column of measurements per node, use GraphLearner or `minigcn connect`. For "
    "recordings of joints, use read_dataset or `minigcn train`. A table of nodes goes in nodes="
)


def read_edge_list(
    path: Path, nodes: Path | None, label: Any, header: bool | None, directed: Any, **columns: Any
) -> tuple[list[Graph], np.ndarray | None]:
    """The graph in a list of one, and the labels of its nodes if the table `nodes` has any."""
    listed = _node_table(nodes) if nodes else None
    table = _edge_table(path, header, listed)
    names, i, j, options = _matrix(table) or _edges(table, listed is not None, **columns)
    options["directed"] = options.get("directed", False) if directed is None else directed
    if listed is None:
        _note_twins(path, names)
        return [Graph(None, Places([i, j]).T, names=names, **options)], None

    every, X, labels = _nodes(listed, label, set(names))
    place = {name: k for k, name in enumerate(every)}
    order = np.array([place.get(name, -1) for name in names], np.int32)
    if order.min() < 0:
        row = int(np.argmax((i == order.argmin()) | (j == order.argmin())))
        raise table.error(row, f"the node {brief(names[order.argmin()])!r} is not in {nodes}")
    graph = Graph(X, Places([order[i], order[j]]).T, names=every, **options)
    graph.X = graph.X.astype(np.float32)
    return [graph], labels


def _note_twins(path: Path, names: list[str]) -> None:
    spelt = spelling(joined := "\0".join(names)).replace(".\0", "\0")  # all at once, for speed
    if spelt != joined and len(set(keys := spelt.split("\0"))) < len(names):
        twin = Counter(keys).most_common(1)[0][0]
        twins = [name for name, key in zip(names, keys, strict=True) if key == twin]
        note(f"{path}: {some(twins)} differ only in letter case or a dot, and are two nodes")


def _known(cells: list[str]) -> int:
    return sum(bool(TITLE.fullmatch(snake_case(cell))) for cell in cells)


def _table(path: Path, data: bytes, header: bool | None) -> Table:
    table = read_table(path, header, _known, file=io.BytesIO(data))
    width = table.cells.shape[1]
    rows = [x for _, x in table.above if sum(map(bool, x)) >= width and x[0][:1] not in "#%"]
    titles = bool(rows) and _known(rows[0]) >= 2
    if titles or len(rows) > 1:  # the table starts higher up, and "from,to" was one of its rows
        return read_table(path, True if titles else header, file=io.BytesIO(data))
    return table


def _frame(table: Table) -> Any:
    """The cells under their titles. Without a header, the titles are 0, 1, 2, …"""
    header = table.header or []
    if twice := [title for title in header if title and header.count(title) > 1]:
        raise InputError(f"{table.name}, line {table.line}: two columns are called {twice[0]}")
    return table.cells.set_axis(header, axis=1) if header else table.cells


def _name(cell: Any) -> str:
    text = tidy(cell) if isinstance(cell, str) else str(cell)
    return text[:-2] if text[-2:] in (".0", ",0") and text[:-2].lstrip("-").isdecimal() else text


def _edge_table(path: Path, header: bool | None, listed: Table | None) -> Table:
    data = read_bytes(path)
    if data.endswith((b"}", b"}\n")):  # NetworkX ends each line with the edge's attributes
        unweighted = b"" if b"'weight'" not in data else rb"\g<1>1"
        data = re.sub(rb"(.)\{.*'weight': (?:np\.\w+\()?([^,})]+).*\}", rb"\1\2", data)
        data = re.sub(rb"(.)\{.*\}", unweighted, data)
    table = _table(path, data, header)
    rows, width = table.cells.shape
    if header is None and not table.header and width > 2 and rows in (width, width + 1):
        if (rows > width > 3) or table.text(0)[0] == "":  # a matrix of numbered nodes
            header = True
    elif not table.sure and table.header:
        if listed is None:
            raise InputError(
                f"{path}, line {table.line}: cannot tell whether {some(table.header)} is a header "
                "or an edge. Say header=True or header=False"
            )
        header = not listed.cells.isin(table.header[:2]).any(axis=None)
    if header is not None and header != bool(table.header):
        return _table(path, data, header)
    return table


def _matrix(table: Table) -> tuple | None:
    """Names, the two ends and Graph's options, if the table is an adjacency matrix."""
    (n, width), header = table.cells.shape, list(map(_name, table.header or ()))
    if width < 3 or width not in (n, n + 1) or _known(header) >= 2:
        return None
    if any(to_number(str(cell)) is None for cell in table.cells.iloc[0, -n:]):
        return None
    names = header[-n:] or [str(i) for i in range(n)]
    rows = list(map(_name, table.text(0))) if width > n else names
    if sorted(rows) != sorted(set(names)):
        return None
    A = np.nan_to_num(table.numbers(range(width - n, width)))
    A = A[[rows.index(name) for name in names]]  # the rows in the columns' order
    symmetric = np.allclose(A, A.T, atol=0)
    if width == n and not symmetric and (n == 3 or np.ptp(A.diagonal())):
        return None  # more likely a list of edges that happens to be square
    if A.min() < 0:
        raise InputError(f"{table.name}: the matrix has a negative weight{OTHER_KINDS}")
    if directed := not symmetric and np.triu(A, 1).any() and np.tril(A, -1).any():
        note(f"{table.name}: the matrix is not symmetric, so edges lead from rows to columns")
    i, j = np.nonzero(A)
    return names, i, j, {"weights": A[i, j], "directed": directed}


def _edges(table: Table, listed: bool, ends: Any, weight: Any, sides: Any) -> tuple:
    """Names, the two ends and Graph's options, from a row for each edge."""
    if not len(table.cells):
        raise InputError(f"{table.name}: there are no edges under the header")
    frame = _frame(table)
    try:
        chosen = ends is not None or titled(frame, SOURCE) and titled(frame, TARGET)
        *ends, weight = frames.edge_columns(frame, ends, weight)
        if not chosen and (wrong := _no_ends(frame, ends)):
            raise InputError(wrong)
    except InputError as error:
        raise InputError(f"{table.name}: {error}{'' if chosen else OTHER_KINDS}") from None

    places = [list(frame.columns).index(end) for end in ends]
    names, i, j = _numbered(table, *places)
    options: dict[str, Any] = {}
    if sides is None:
        sides = frames.has_sides(ends, i, j, "".join(names).isdecimal(), listed)
    if sides:
        options |= {"sides": True, "ends": ends}
    if sides and not listed:
        names, (i, j) = inputs.apart(names, i, j, ends)
    if weight is not None:
        options["weights"] = w = table.numbers([list(frame.columns).index(weight)])[:, 0]
        for row in np.flatnonzero(~(w >= 0))[:1]:
            fault = "negative" if w[row] < 0 else "empty or NaN"
            raise table.error(row, f"the weight is {fault}; weight=False ignores the weights")

    others = [title for title in frame.columns if title not in (*ends, weight, "")]
    for title in titled(frame, ["type"]):  # Gephi's
        kinds = set(frames.as_text(frame[title]).str.lower())
        if kinds in ({"directed"}, {"undirected"}):
            options["directed"] = kinds == {"directed"}
            others.remove(title)
    if others := [title for title in others if not frames.counts_rows(frame[title])]:
        note(f'{table.name}: these columns are ignored: {some(others)}. weight="…" reads one')
    return names, i, j, options


def _no_ends(frame: Any, ends: list[Any]) -> str | None:
    """Why two columns that were only guessed at are not the ends of edges, if they are not."""
    if 3 in frame.columns:
        return "add a header that names the source and target columns"
    cells = frame[ends].iloc[:100].astype(str).map(_name).stack()
    if cells.str.fullmatch(r"-?\d+[.,]\d+").mean() > 0.3:
        return f"the columns {some(ends)} hold fractions, and not the names of nodes"
    of_nodes = titled(frame[ends], ["id"]) or (titled(frame, NAME) and titled(frame, LABEL))
    return "this looks like a table of nodes" if of_nodes and not frames.one_kind(*ends) else None


def _numbered(table: Table, source: int, target: int) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The names in two columns, and each cell's place. Only the different cells are tidied."""
    if all(table.cells[k].dtype.kind == "i" for k in (source, target)):
        numbers, (i, j) = inputs.numbered(table.cells[source], table.cells[target])
        return list(map(str, numbers)), i, j
    as_written = {k: table.text(k) for k in (source, target) if table.cells[k].dtype != object}
    cells, (i, j) = inputs.numbered(*(as_written.get(k, table.cells[k]) for k in (source, target)))
    joined = "\0".join(["", *cells, ""])  # usually all are tidy, which one look shows
    untidy = tidy(joined) != joined or any(x in joined for x in (" \0", "\0 ", ".0\0", ",0\0"))
    names = tidied = list(map(_name, cells)) if untidy else cells
    if "" in names:
        blank = names.index("")
        raise table.error(int(np.argmax((i == blank) | (j == blank))), "a node's name is empty")
    if tidied != cells or all(map(str.isdecimal, names)):
        names = list(dict.fromkeys(tidied))
        names = sorted(names, key=int) if all(map(str.isdecimal, names)) else names
        place = {name: k for k, name in enumerate(names)}
        i, j = np.array([place[name] for name in tidied], np.int32)[np.stack([i, j])]
    return names, i, j


def _node_table(path: Path) -> Table:
    table = _table(path, read_bytes(path), True)
    header = table.header or [""]
    no_names = snake_case(header[0]) in LABEL or count_numbers(header[:2])
    if no_names and not titled(_frame(table), NAME):
        raise InputError(f"{path}, line {table.line}: expected a header, with `id` over the names")
    return table


def _nodes(table: Table, label: Any, linked: set[str]) -> tuple:
    """The names, a DataFrame of features, and the labels or None."""
    titles = list(_frame(table).columns)
    ids = titled(_frame(table), NAME) or titles[:1]
    names = list(map(_name, table.text(titles.index(ids[0]))))
    last = names[len(table.without_summaries().cells) :]
    if (totals := list(takewhile(lambda x: x not in linked, last[::-1]))) not in ([], ["Max"]):
        note(f"{table.name}: these rows of totals are left out: {some(totals[::-1])}")
        table, names = table.rows(slice(-len(totals))), names[: -len(totals)]
    rows: dict[str, int] = {}
    for row, name in enumerate(names):
        if not name:
            raise table.error(row, "a node's name is empty")
        if rows.setdefault(name, row) != row:
            raise table.error(row, f"{brief(name)!r} is also on line {table.lines[rows[name]]}")

    frame = _frame(table).drop(columns=[*ids, ""], errors="ignore")
    if label is None:
        if len(both := titled(frame, LABEL[:4])) > 1:
            raise InputError(f'{table.name}: say which has the classes, {some(both)}: label="…"')
        found = titled(frame, LABEL)
    else:
        found = [] if label is False else [frames.named(frame, label, "label")]
    labels = _labels(frame.pop(found[0])) if found else None
    if label is None and labels is not None and len(set(labels)) > max(3, 0.9 * len(labels)):
        raise InputError(
            f"{table.name}: nearly every node has a {found[0]} of its own, so those are no "
            'classes. Name the column that has the classes with label="…", or say label=False'
        )
    numeric = [title for title, column in frame.items() if _holds_numbers(column)]
    if label is None and not found and (texts := [t for t in frame.columns if t not in numeric]):
        note(f'{table.name}: no labels are found. If one of {some(texts)} has them, say label="…"')
    frame[numeric] = table.numbers([titles.index(title) for title in numeric], 1e38)
    return names, frame.dropna(axis=1, how="all"), labels


def _holds_numbers(column: Any) -> bool:
    """Whether most of the different cells are numbers, plain or with one and the same unit."""
    if column.dtype != object:
        return True
    cells = frames.as_text(column).dropna().drop_duplicates().iloc[:1000]
    units = cells.str.extract(r"^[-+(]?(\W?) ?\d[\d.,'’\s]*(\D{0,8})$").dropna().sum(axis=1)
    return cells.empty or 2 * max([count_numbers(cells), *units.value_counts()]) > len(cells)


def _labels(column: Any) -> np.ndarray:
    """Whole numbers, fractions or text, with None for those that are unknown."""
    text = frames.as_text(column.map(_name))
    usual = {spelling(x): x for x in text.value_counts().index[::-1]}  # the commonest spelling
    if len(usual) < text.nunique():
        note(f"labels that differ only in letter case are one class: {some([*usual.values()])}")
    known = text.dropna()
    kind: type = str
    if known.str.fullmatch(r"0|-?[1-9]\d{0,17}").all():
        kind = int
    elif known.str.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?").all():
        kind = float
    return np.array([kind(usual[spelling(x)]) if x else None for x in text.fillna("")])
