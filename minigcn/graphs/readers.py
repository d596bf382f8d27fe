"""Reading graphs from files. docs/nodes_and_links.md describes each format."""

import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from minigcn.errors import InputError, note, some
from minigcn.graphs.edge_lists import read_edge_list
from minigcn.graphs.graph import Graph
from minigcn.graphs.inputs import Places
from minigcn.tables import files_under, reading

MOST_BYTES = 2**33  # of an unpacked .npz file
TABLE = r"\.(csv|tsv|xlsx)(\.gz|\.zip)?"
MASKS = {"train": "train", "validation": "val", "test": "test"}
NETWORKX = {
    "graphml": "graphml",
    "gexf": "gexf",
    "gml": "gml",
    "net": "pajek",
    "adjlist": "adjlist",
}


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
    path, columns = Path(path), {"ends": ends, "weight": weight, "sides": sides}
    with reading(path):
        if path.is_dir():
            files = list(files_under(path))
            if not (edges := _only(files, r".*_a\.txt") or _only(files, r".*edges\]?" + TABLE)):
                raise InputError(
                    f"{path}: expected NAME_A.txt (the TU format) or edges.csv in it. Recordings "
                    "of joints are read by read_dataset"
                )
            path = edges
            if not path.name.lower().endswith("_a.txt"):
                nodes = nodes or _only(files, r".*nodes\]?" + TABLE)
        kind = "tu" if path.name.lower().endswith("_a.txt") else path.suffix.lower()[1:]
        if kind in NETWORKX:
            raise InputError(f"{path}: use Graph.from_networkx(networkx.read_{NETWORKX[kind]}(…))")
        if kind == "mtx":
            raise InputError(f"{path}: use Graph(None, scipy.io.mmread(…))")
        if kind not in ("tu", "npz"):
            listed = None if nodes is None else Path(nodes)
            return read_edge_list(path, listed, label, header, directed, **columns)
        if any(x is not None for x in (nodes, label, header, *columns.values())):
            raise InputError(f"{path} brings its own nodes: nodes= and the like are for tables")
        return _read_tu(path, bool(directed)) if kind == "tu" else _read_npz(path, directed, split)


def _only(files: list[Path], pattern: str) -> Path | None:
    found = [file for file in files if re.fullmatch(pattern, file.name.lower())]
    if len(found) > 1:
        raise InputError(f"found several sets, so name one of them: {some(found)}")
    return found[0] if found else None


def _read_npz(path: Path, directed: Any, split: int) -> tuple[list[Graph], np.ndarray | None]:
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MOST_BYTES:
            raise InputError(f"{path}: it unpacks to more than the limit of {MOST_BYTES:,} bytes")
    with np.load(path, allow_pickle=False) as file:
        if "format_version" in file:
            raise InputError(f"{path} is a saved model, which load_model opens")
        if "edges" not in file:
            raise InputError(
                f"{path}: no array is called `edges`; it has {some(list(file))}. Recordings of "
                "joints are read by read_dataset"
            )
        X, labels = (file.get(key, file.get(f"node_{key}")) for key in ("features", "labels"))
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
            directed=bool(directed),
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
            columns += [("node_label" + f"_{k}" * (k > 1), str(code)) for code in codes]
    if (numbers := table("node_attributes", float, len(owner))) is not None:
        parts.append(numbers)
        columns += [(f"node_attribute_{k + 1}", None) for k in range(numbers.shape[1])]
    X = np.hstack(parts or [np.ones((len(owner), 1))]).astype(np.float32)

    labels = table("graph_labels", float, columns=1)
    if labels is not None and (labels % 1 == 0).all():
        labels = labels.astype(int)
    elif labels is None:
        labels = table("graph_attributes", float)  # numbers to predict
    if labels is not None and len(labels) != len(ids):
        if ids[0] < 1 or len(labels) != ids[-1]:
            raise InputError(f"{path.parent}: expected {len(ids)} labels, found {len(labels)}")
        empty = np.setdiff1d(np.arange(1, ids[-1]), ids).tolist()
        note(f"{path.parent}: these graphs have no nodes, and are left out: {some(empty)}")
        labels = labels[ids - 1]

    # Sort the nodes and the edges by their graph, and number each graph's nodes from 0.
    order, ends = np.argsort(owner, kind="stable"), np.cumsum(sizes)
    place = np.argsort(order) - (ends - sizes)[owner]
    edges = edges[np.argsort(owner[edges[:, 0]])]
    cuts = np.searchsorted(owner[edges[:, 0]], np.arange(1, len(ids)))
    pieces = zip(np.split(X[order], ends[:-1]), np.split(place[edges], cuts), strict=True)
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
