"""Reading graphs from files. docs/nodes_and_links.md describes each format."""

import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from minigcn.errors import InputError, some
from minigcn.graphs.edge_lists import read_edge_list
from minigcn.graphs.graph import Graph
from minigcn.graphs.inputs import Places
from minigcn.tables.opening import files_under, reading

MOST_BYTES = 2**33  # of an unpacked .npz file
MASKS = {"train": "is_train", "validation": "is_val", "test": "is_test"}


def read_graphs(
    path: str | Path, nodes: str | Path | None = None, *, directed: bool = False
) -> tuple[list[Graph], np.ndarray | None]:
    """Read a folder in the TU format, an .npz file, or a list of edges in CSV.

    Parameters
    ----------
    path : str or Path
        A folder may also hold `edges.csv`, and perhaps `nodes.csv`.
    nodes : str or Path, optional
        For a list of edges, a table with each node's name, features and label.
    directed : bool, default False

    Returns
    -------
    graphs : list of Graph
        An .npz file or a list of edges gives a list of one.
    labels : array or None
        One for each graph of a TU folder, and otherwise one for each node.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "edges.csv").write_text("source,target\\nAda,Ben\\nBen,Cy")
    ...     (graph,), labels = read_graphs(folder)
    >>> graph.names, graph.edges.tolist(), labels
    (['Ada', 'Ben', 'Cy'], [[0, 1], [1, 2]], None)
    """
    path = Path(path)
    with reading(path):
        if path.is_dir():
            files = list(files_under(path))
            if not (edges := _only(files, "_a.txt") or _only(files, "edges.csv")):
                raise InputError(f"{path}: expected NAME_A.txt (the TU format) or edges.csv in it")
            path = edges
            nodes = nodes or (_only(files, "nodes.csv") if path.suffix.lower() == ".csv" else None)
        is_tu = path.name.lower().endswith("_a.txt")
        if not is_tu and path.suffix.lower() != ".npz":
            return read_edge_list(path, None if nodes is None else Path(nodes), directed)
        if nodes is not None:
            raise InputError(f"{path} brings its own nodes: nodes= is for a list of edges in CSV")
        return _read_tu(path, directed) if is_tu else _read_npz(path, directed)


def _only(files: list[Path], ending: str) -> Path | None:
    found = [file for file in files if file.name.lower().endswith(ending)]
    if len(found) > 1:
        raise InputError(f"found several sets, so name one of them: {some(found)}")
    return found[0] if found else None


def _read_npz(path: Path, directed: bool) -> tuple[list[Graph], np.ndarray | None]:
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MOST_BYTES:
            raise InputError(f"{path}: it unpacks to more than the limit of {MOST_BYTES:,} bytes")
    with np.load(path, allow_pickle=False) as file:
        if "edges" not in file:
            raise InputError(f"{path}: no array is called `edges`; it has {some(list(file))}")
        X, labels = file.get("features"), file.get("labels")
        masks = {name: file[key] for name, key in MASKS.items() if key in file}
        try:
            given = {"names": file.get("names"), "nodes": None if labels is None else len(labels)}
            graph = Graph(
                X,
                Places(e) if (e := file["edges"]).dtype.kind in "iuf" else e,
                file.get("weights"),
                directed=directed,
                **given,
            )
        except (InputError, TypeError) as error:
            raise InputError(f"{path}: {error}") from error
    for name, mask in masks.items():
        if mask.shape != (graph.n,) or not np.isin(mask, (0, 1)).all():
            raise InputError(f"{path}: `{MASKS[name]}` must be true or false for each node")
    graph.masks = {name: mask.astype(bool) for name, mask in masks.items()}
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

    kinds, numbers = (
        table("node_labels", int, len(owner)),
        table("node_attributes", float, len(owner)),
    )
    columns = [] if kinds is None else [kind[:, None] == np.unique(kind) for kind in kinds.T]
    columns += [] if numbers is None else [numbers]
    X = np.hstack(columns or [np.ones((len(owner), 1))]).astype(np.float32)
    labels = table("graph_labels", int, len(ids), 1)

    # Sort the nodes and the edges by their graph, and number each graph's nodes from 0.
    order, ends = np.argsort(owner, kind="stable"), np.cumsum(sizes)
    place = np.argsort(order) - (ends - sizes)[owner]
    edges = edges[np.argsort(owner[edges[:, 0]])]
    cuts = np.searchsorted(owner[edges[:, 0]], np.arange(1, len(ids)))
    parts = zip(np.split(X[order], ends[:-1]), np.split(place[edges], cuts), strict=True)
    graphs = [Graph(x, pairs, directed=directed) for x, pairs in parts]
    return graphs, None if labels is None else labels[:, 0]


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
