"""Reading graphs from files. docs/nodes_and_links.md describes each format."""

import io
import re
import warnings
import zipfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from minigcn.errors import InputError, note, some
from minigcn.graphs import frames
from minigcn.graphs.frames import LABEL, NAME, SOURCE, TARGET, WEIGHT, spelling, titled
from minigcn.graphs.graph import Graph
from minigcn.graphs.inputs import Places, key
from minigcn.tables import files_under, read_bytes, reading, snake_case
from minigcn.tables.reader import Table, count_numbers, read_table, to_number

MOST_BYTES = 2**33  # of an unpacked .npz file
TABLE = r"\]?\.(csv|tsv|xlsx)(\.gz|\.zip)?"  # Gephi writes "club [Edges].csv"
MASKS = {"train": "train", "validation": "val", "test": "test"}
TITLES = {*SOURCE, *TARGET, *WEIGHT, *NAME, *LABEL, *frames.ROLES, *frames.USERS, *frames.ITEMS}
OTHER_KINDS = (
    ". For a column of measurements per node, use GraphLearner or `minigcn connect`. For "
    "recordings of joints, use read_dataset or `minigcn train`. A table of nodes goes in nodes="
)


def read_graphs(
    path: str | Path,
    nodes: str | Path | None = None,
    *,
    directed: bool | None = None,
    label: str | bool | None = None,
    weight: str | bool | None = None,
    ends: tuple[str, str] | None = None,
    sides: bool | None = None,
    header: bool | None = None,
    split: int = 0,
) -> tuple[list[Graph], np.ndarray | None]:
    """Read a list of edges, an adjacency matrix, a folder in the TU format, or an .npz file.

    Parameters
    ----------
    path : str or Path
        A folder may also hold `edges.csv`, and perhaps `nodes.csv`.
    nodes : str or Path, optional
        A table with each node's name, features and label.
    directed : bool, optional
        By default it is False, unless Gephi's column `Type` or an asymmetric matrix says otherwise.
    label, weight : str or False, optional
        The column of `nodes` that holds the labels, and that of the edges that holds the weights.
        False means none. By default their titles tell.
    ends : two titles, optional
        The columns that hold the source and the target.
    sides : bool, optional
        Whether the two ends are two kinds of node, such as users and items.
    header : bool, optional
        Whether the first row of the edges names the columns, where the cells leave it open.
    split : int, default 0
        Which masks to take from an .npz file that has several splits.

    Returns
    -------
    graphs : list of Graph
        All but a TU folder give a list of one.
    labels : array or None
        One for each graph of a TU folder, and otherwise one for each node, or None if unknown.
    """
    path = Path(path)
    with reading(path):
        if path.is_dir():
            path, nodes = _in_folder(path, nodes)
        name = path.name.lower()
        if name.endswith((".graphml", ".gexf", ".gml", ".net", ".adjlist")):
            raise InputError(f"{path}: read it with NetworkX, and use Graph.from_networkx")
        if name.endswith(".mtx"):
            raise InputError(f"{path}: use Graph(None, scipy.io.mmread(…))")
        if name.endswith(("_a.txt", ".npz")):
            if any(x is not None for x in (nodes, label, weight, ends, sides, header)):
                raise InputError(f"{path} brings its own nodes: nodes= and the like are for tables")
            if name.endswith(".npz"):
                return _read_npz(path, bool(directed), split)
            return _read_tu(path, bool(directed))

    # Each table becomes a DataFrame with its numbers read, and `Graph` does the rest.
    listed = _table(Path(nodes), read_bytes(Path(nodes)), True) if nodes else None
    table = _edge_table(path, header, listed)
    matrix = _matrix(table) if ends is None else None
    edges, options = matrix or _edges(table, ends, weight)
    X = labels = None
    if listed:
        options["names"], X, labels = _nodes(listed, label, edges)
    if directed is not None:
        options["directed"] = directed
    try:
        graph = Graph(X, edges, sides=sides, **options)
    except InputError as error:
        files = f"{path} with {nodes}" if nodes else path
        raise InputError(f"{files}: {error}") from error
    graph.names = _names_as_text(graph.names, path)
    return [graph], labels


def _in_folder(folder: Path, nodes: Any) -> tuple[Path, Any]:
    """The file of edges in a folder, and the table of nodes or None."""
    files = list(files_under(folder))

    def only(pattern: str) -> Path | None:
        found = [file for file in files if re.fullmatch(pattern, file.name.lower())]
        if len(found) > 1:
            raise InputError(f"found several sets, so name one of them: {some(found)}")
        return found[0] if found else None

    if edges := only(r".*_a\.txt"):
        return edges, nodes
    if edges := only(".*edges" + TABLE):
        return edges, nodes or only(".*nodes" + TABLE)
    raise InputError(f"{folder}: expected NAME_A.txt or edges.csv in it{OTHER_KINDS}")


def _names_as_text(names: Any, path: Path) -> list[str]:
    if isinstance(names[0], str) and len(spelt := Counter(map(spelling, names))) < len(names):
        twins = [name for name in names if spelt[spelling(name)] > 1]
        note(f"{path}: {some(twins)} differ only in letter case or a dot, and stay apart")
    return [f"{name}" for name in names]


def _known(cells: list[str]) -> int:
    return sum(snake_case(cell).removesuffix("_id") in TITLES for cell in cells)


def _table(path: Path, data: bytes, header: bool | None) -> Table:
    table = read_table(path, header, _known, file=io.BytesIO(data))
    # In a graph of words, "from,to" may be an edge. Then whole rows stand above that header.
    width = table.cells.shape[1]
    above = [x for _, x in table.above if sum(map(bool, x)) >= width and x[0][:1] not in "#%"]
    if above and _known(above[0]) >= 2:
        return read_table(path, True, file=io.BytesIO(data))
    return read_table(path, header, file=io.BytesIO(data)) if len(above) > 1 else table


def _frame(table: Table) -> Any:
    """The cells under their titles. Without a header, the titles are 0, 1, 2, …"""
    header, cells = table.header or [], table.cells.rename_axis("line")
    if twice := [title for title in header if title and header.count(title) > 1]:
        raise InputError(f"{table.name}, line {table.line}: two columns are called {twice[0]}")
    return cells.set_axis(header, axis=1) if header else cells


def _edge_table(path: Path, header: bool | None, listed: Table | None) -> Table:
    data = read_bytes(path)
    if data.endswith((b"}", b"}\n")):  # NetworkX ends each line with {'weight': 2.5} or {}
        unweighted = rb"\g<1>1" if b"'weight'" in data else b""
        data = re.sub(rb"(.)\{.*'weight': (?:np\.\w+\()?([^,})]+).*\}", rb"\1\2", data)
        data = re.sub(rb"(.)\{.*\}", unweighted, data)
    table = _table(path, data, header)
    if table.sure or not table.header:
        return table
    if listed is None:
        raise InputError(
            f"{path}, line {table.line}: cannot tell whether {some(table.header)} is a header or "
            "an edge. Say header=True or header=False"
        )
    is_edge = listed.cells.isin(table.header[:2]).any(axis=None)
    return _table(path, data, False) if is_edge else table


def _matrix(table: Table) -> tuple[Any, dict[str, Any]] | None:
    """The edges and `Graph`'s options, if the table is an adjacency matrix."""
    import pandas as pd

    n, width = table.cells.shape
    if width < 3 or abs(n - width) > 1 or _known(table.header or []) >= 2:
        return None
    top = list(map(key, table.cells.iloc[0].fillna("")))
    if not table.header and (n > width > 3 or not top[0]):  # the first row numbers the nodes
        table, n = replace(table.rows(slice(1, None)), header=top), n - 1
    if n > width or any(to_number(str(cell)) is None for cell in table.cells.iloc[0, -n:]):
        return None
    names = list(map(key, table.header or range(n)))[-n:]  # the last n columns hold the weights
    rows = list(map(key, table.text(0))) if width > n else names
    if sorted(rows) != sorted(set(names)):
        return None
    A = np.nan_to_num(table.numbers(range(width - n, width)))
    A = A[[rows.index(name) for name in names]]  # the rows in the columns' order
    symmetric = np.allclose(A, A.T, atol=0)
    if width == n and not symmetric and (n == 3 or np.ptp(A.diagonal())):
        return None  # more likely a list of edges that happens to be square
    if A.min() < 0:
        raise InputError(f"{table.name}: the matrix has a negative weight{OTHER_KINDS}")
    directed = not symmetric and np.triu(A, 1).any() and np.tril(A, -1).any()  # and not triangular
    if directed:
        note(f"{table.name}: the matrix is not symmetric, so edges lead from rows to columns")
    edges = pd.DataFrame(np.array(names, object)[np.argwhere(A)], columns=["source", "target"])
    return edges, {"weights": A[A > 0], "names": names, "directed": directed}


def _edges(table: Table, ends: Any, weight: Any) -> tuple[Any, dict[str, Any]]:
    """The edges and `Graph`'s options, from a row for each edge."""
    frame = _frame(table)
    if frame.empty:
        raise InputError(f"{table.name}: there are no edges under the header")
    guessed = ends is None and not (titled(frame, SOURCE) and titled(frame, TARGET))
    try:
        ends, weight = frames.edge_columns(frame, ends, weight)
        cells = frame[ends].iloc[:100].map(key).stack()
        if guessed and cells.str.fullmatch(r"-?\d+[.,]\d+").mean() > 0.3:
            raise InputError(f"the columns {some(ends)} hold fractions, and not names")
        if guessed and titled(frame[ends], NAME) and not frames.one_kind(*ends):
            raise InputError('this looks like a table of nodes. If not, say ends=("…", "…")')
    except InputError as error:
        raise InputError(f"{table.name}: {error}{OTHER_KINDS if guessed else ''}") from None

    if guessed and weight == 2 and _numbers_its_rows(frame):
        raise InputError(
            f"{table.name}: the first column counts the rows. If the other two are the ends, say "
            "ends=(1, 2). If the third is a weight, say ends=(0, 1)"
        )

    titles, options = list(frame), {"ends": ends, "weights": False if weight is None else weight}
    if any(frame[end].dtype.kind != "i" for end in ends):  # 1.10 is another name than 1.1
        for end in frame[ends].select_dtypes("number"):
            frame[end] = table.text(titles.index(end))
    if weight is not None:
        frame[weight] = table.numbers([titles.index(weight)])[:, 0]
    for title in titled(frame, ["type"]):  # Gephi's
        kinds = set(frames.as_text(frame[title]).str.lower())
        if kinds in ({"directed"}, {"undirected"}):
            options["directed"], frame = "directed" in kinds, frame.drop(columns=title)
    return frame, options


def _numbers_its_rows(frame: Any) -> bool:
    """Whether three columns with no header could be a row's number, a source and a target."""
    first, second, third = (frame[i].iloc[:1000].map(key) for i in range(3))
    if not (first.str.isdecimal().all() and third.str.isdecimal().all() and third.nunique() > 2):
        return False
    steps = np.diff(first.astype(float))  # some rows may have been deleted
    counts = steps.min() > 0 and np.median(steps) <= 2
    return bool(counts and (third.nunique() > 10 or third.isin(second).mean() > 0.3))


def _nodes(table: Table, label: Any, edges: Any) -> tuple[list[str], Any, np.ndarray | None]:
    """The names, a DataFrame of features, and the labels or None."""
    titles, ids = table.header or [""], titled(_frame(table), NAME)
    if not ids and (snake_case(titles[0]) in LABEL or count_numbers(titles[:2])):
        raise InputError(f"{table.name}, line {table.line}: expected a header, with `id` in it")
    ids = ids or titles[:1]
    names = list(map(key, table.text(titles.index(ids[0]))))
    # A last row called Total or Mean is no node, unless it has an edge. Max alone is a person.
    last = names[len(table.without_summaries().cells) :]
    totals = [name for name in last if not edges.isin([name]).any(axis=None)]
    if totals and totals != ["Max"]:
        note(f"{table.name}: these rows of totals are left out: {some(totals)}")
        table = table.rows([name not in totals for name in names])
        names = [name for name in names if name not in totals]
    if "" in names:
        raise table.error(names.index(""), "a node's name is empty")

    frame = _frame(table).drop(columns=[*ids, ""], errors="ignore")
    labels = None if label is False else _take_labels(frame, label, table.name)
    numeric = [title for title in frame if frames.holds_numbers(frame[title])]
    if label is None and labels is None and (texts := [t for t in frame if t not in numeric]):
        note(f'{table.name}: no labels are found. If one of {some(texts)} has them, say label="…"')
    frame[numeric] = table.numbers([titles.index(t) for t in numeric], 1e38).astype(np.float32)
    return names, frame.dropna(axis=1, how="all"), labels


def _take_labels(frame: Any, label: Any, file: object) -> np.ndarray | None:
    """Remove the labels from the frame: whole numbers, fractions or text, and None if unknown."""
    found = titled(frame, LABEL) if label is None else [frames.named(frame, label, "label")]
    if not found:
        return None
    if len(both := [title for title in found if snake_case(title) != "category"]) > 1:
        raise InputError(f'{file}: say which has the classes, {some(both)}: label="…"')
    text = frames.as_text(frame.pop(found[0]))
    if label is None and text.nunique() > max(3, 0.9 * len(text)):
        raise InputError(
            f"{file}: nearly every node has a {found[0]} of its own, so those are no classes. Name "
            'the column that has the classes with label="…", or say label=False'
        )
    usual = {spelling(x): x for x in text.value_counts().index[::-1]}  # the commonest spelling
    if len(usual) < text.nunique():
        note(f"labels that differ only in letter case are one class: {some([*usual.values()])}")
    kind: type = str  # 007 stays text
    if text.dropna().str.fullmatch(r"0|-?[1-9]\d{0,17}").all():
        kind = int
    elif text.dropna().str.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?").all():
        kind = float
    return np.array([kind(usual[spelling(x)]) if x else None for x in text.fillna("")])


def _read_npz(path: Path, directed: bool, split: int) -> tuple[list[Graph], np.ndarray | None]:
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MOST_BYTES:
            raise InputError(f"{path}: it unpacks to more than the limit of {MOST_BYTES:,} bytes")
    with np.load(path, allow_pickle=False) as file:
        if "format_version" in file:
            raise InputError(f"{path} is a saved model, which load_model opens")
        if "edges" not in file:
            raise InputError(f"{path}: it has {some(list(file))}, and no `edges`{OTHER_KINDS}")
        X, labels = (file.get(x, file.get(f"node_{x}")) for x in ("features", "labels"))
        edges, weights, names = file["edges"], file.get("weights"), file.get("names")
        found = {name: file.get(f"is_{x}", file.get(f"{x}_masks")) for name, x in MASKS.items()}
    splits = {name: np.atleast_2d(mask) for name, mask in found.items() if mask is not None}
    if split not in range(count := min(map(len, splits.values()), default=1)):
        raise InputError(f"{path}: split={split} does not exist; there are {count}, from 0")
    try:
        graph = Graph(
            X,
            Places(edges) if edges.dtype.kind in "iuf" else edges,
            weights,
            directed=directed,
            names=names,
            nodes=None if labels is None else len(labels),
            masks={name: masks[split] for name, masks in splits.items()},
        )
    except (InputError, TypeError) as error:
        raise InputError(f"{path}: {error}") from error
    return [graph], labels


def _read_tu(path: Path, directed: bool) -> tuple[list[Graph], np.ndarray | None]:
    """The nodes of all the graphs are numbered together, from 1, and so are the graphs."""
    beside = {file.name.lower(): file for file in path.parent.iterdir()}
    name = path.name[: -len("_A.txt")]

    def table(part: str, kind: type, rows: int | None = None, columns: int | None = None) -> Any:
        file = beside.get(f"{name}_{part}.txt".lower())
        return None if file is None else _numbers(file, kind, rows, columns)

    edges, owner = _numbers(path, int, None, 2) - 1, table("graph_indicator", int, columns=1)
    if owner is None or not len(owner):
        raise InputError(f"{path.parent}: {name}_graph_indicator.txt is missing or empty")
    ids, owner, sizes = np.unique(owner[:, 0], return_inverse=True, return_counts=True)
    if len(wrong := edges[(edges < 0) | (edges >= len(owner))]):
        raise InputError(f"{path}: node {wrong[0] + 1} does not exist: they are 1 to {len(owner)}")
    if len(wrong := edges[owner[edges[:, 0]] != owner[edges[:, 1]]]):
        raise InputError(f"{path}: the edge {tuple((wrong[0] + 1).tolist())} joins two graphs")

    parts, columns = list[np.ndarray](), list[Any]()
    if (kinds := table("node_labels", int, len(owner))) is not None:
        for k, kind in enumerate(kinds.T, 1):  # such as each atom's element, one-hot
            parts.append(kind[:, None] == (codes := np.unique(kind)))
            title = "node_label" if k == 1 else f"node_label_{k}"
            columns += [(title, str(code)) for code in codes]
    if (numbers := table("node_attributes", float, len(owner))) is not None:
        parts.append(numbers)
        columns += [(f"node_attribute_{k + 1}", None) for k in range(numbers.shape[1])]
    X = np.hstack(parts or [np.ones((len(owner), 1))]).astype(np.float32)

    labels = table("graph_labels", float, columns=1)
    if labels is None:
        labels = table("graph_attributes", float)  # numbers to predict
    elif (labels % 1 == 0).all():
        labels = labels.astype(int)
    if labels is not None and len(labels) != len(ids):
        if ids[0] < 1 or len(labels) != ids[-1]:
            raise InputError(f"{path.parent}: expected {len(ids)} labels, found {len(labels)}")
        empty = np.setdiff1d(np.arange(1, ids[-1]), ids).tolist()
        note(f"{path.parent}: these graphs have no nodes, and are left out: {some(empty)}")
        labels = labels[ids - 1]

    # Sort the nodes and the edges by their graph, and number each graph's nodes from 0.
    order, starts = np.argsort(owner, kind="stable"), np.cumsum(sizes) - sizes
    place = np.argsort(order) - starts[owner]
    edges = edges[np.argsort(owner[edges[:, 0]])]
    cuts = np.searchsorted(owner[edges[:, 0]], np.arange(1, len(ids)))
    pieces = zip(np.split(X[order], starts[1:]), np.split(place[edges], cuts), strict=True)
    graphs = [Graph(x, pairs, directed=directed, columns=columns or None) for x, pairs in pieces]
    return graphs, labels[:, 0] if labels is not None and labels.shape[1] == 1 else labels


def _numbers(path: Path, kind: type, rows: int | None, columns: int | None) -> np.ndarray:
    """(rows, columns): a file of numbers with commas between them."""
    with warnings.catch_warnings(action="ignore"):  # NumPy warns of a file that is empty
        try:
            lines = list(filter(str.strip, path.read_text(encoding="utf-8-sig").splitlines()))
            values: np.ndarray = np.loadtxt(lines, kind, delimiter=",", ndmin=2)
        except ValueError as error:
            raise InputError(f"{path}: expected numbers with commas between: {error}") from error
    values = values if lines else values.reshape(0, columns or 1)
    expected = len(values) if rows is None else rows, columns or values.shape[1]
    if values.shape != expected:
        raise InputError(f"{path}: expected {expected} (lines, columns), found {values.shape}")
    if not np.isfinite(values).all():
        raise InputError(f"{path}: it holds NaN or infinity")
    return values
