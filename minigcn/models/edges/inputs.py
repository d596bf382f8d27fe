"""What the estimators on edges are given: graphs, their features, labels, and sets of nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minigcn.arrays import Array, beside, on_gpu, to_numpy
from minigcn.errors import InputError, note
from minigcn.graphs import Graph
from minigcn.graphs.inputs import key
from minigcn.graphs.segments import dense, is_sparse, library, values_of
from minigcn.models.inputs import is_known

KINDS = ("dense", "sparse", "identity", "degree")
MOST_DEGREE = 63  # all the larger degrees share one column


def as_graph(graph: Any) -> Graph:
    """A Graph, which may come in a list of one, as `read_graphs` gives it."""
    graph = graph[0] if isinstance(graph, Sequence) and len(graph) == 1 else graph
    if not isinstance(graph, Graph):
        raise InputError(f"expected one minigcn.Graph, got {type(graph).__name__}")
    return graph


@dataclass
class Features:
    """X becomes (X − shift) · scale, after which a typical row has length 1.

    `kind` is "dense", or "sparse" for many columns that are mostly zero, such as word counts.
    Nodes with no features get a one-hot row instead, of their "identity" or of their "degree".
    """

    kind: str
    shift: np.ndarray  # (s,)
    scale: np.ndarray  # (s,)
    columns: list[Any] | None = None  # as in `Graph`, if the training graph's had names

    @classmethod
    def of(cls, graph: Graph, otherwise: str) -> "Features":
        """Measure the training graph. `otherwise` is the kind to use if it has no features."""
        X = _on_host(graph.X)
        (n, s), dtype = X.shape, X.dtype
        if otherwise != "dense" and s == 1 and X.min() == X.max() == 1:
            s = n if otherwise == "identity" else int(_degrees(graph).max()) + 1
            return cls(otherwise, np.zeros(s, dtype), np.ones(s, dtype))

        if s >= 100 and np.count_nonzero(values_of(X)) < 0.2 * n * s:
            # Centring would fill in the zeros, so each column is only divided by its largest size.
            X = library(values_of(X)).csr_array(X)
            kind, shift, size = "sparse", np.zeros(s), abs(X).max(axis=0).toarray().ravel()
            size[size == 0] = 1
            squares = np.sum((X.data / size[X.indices]) ** 2, dtype=float) / n
        else:  # Columns of 0 and 1 stay as they are. The others get mean 0 and deviation 1.
            X = dense(X)
            mean, deviation = X.mean(axis=0, dtype=float), X.std(axis=0, dtype=float)
            binary, varies = ((X == 0) | (X == 1)).all(axis=0), X.max(axis=0) > X.min(axis=0)
            kind, shift = "dense", np.where(binary, 0, mean)
            size = np.where(~binary & varies, deviation, 1)
            squares = np.where(binary, mean, varies).sum()
        scale = 1 / size / (squares or 1) ** 0.5
        return cls(kind, shift.astype(dtype), scale.astype(dtype), graph.columns)

    def __call__(self, graph: Graph) -> Graph:
        """The graph with these features, on the host."""
        if self.columns and graph.columns:
            graph = graph.with_columns(self.columns)
        X, s, dtype = _on_host(graph.X), len(self.scale), self.scale.dtype
        expected = s if self.kind in ("dense", "sparse") else 1
        if X.shape[1] != expected:
            raise InputError(f"expected {expected} features, as in training, got {X.shape[1]}")
        if graph.gaps is not None:  # an empty cell becomes 0, whichever graph it is in
            X = np.where(graph.gaps, self.shift, dense(X))
        if self.kind == "identity":
            X = library(self.scale).eye_array(s, dtype=dtype, format="csr")
        elif self.kind == "degree":
            X = np.eye(s, dtype=dtype)[np.minimum(_degrees(graph), s - 1)]
        elif self.kind == "sparse":
            X = library(self.scale).csr_array(X, dtype=dtype, copy=True)
            X.eliminate_zeros()
            X.sum_duplicates()  # now X is stored in one way, and so gets the same dropout
            X.data *= self.scale[X.indices]
        else:
            X = (dense(X) - self.shift).astype(dtype, copy=False)
            X *= self.scale
        return graph.with_features(X)


def _degrees(graph: Graph) -> np.ndarray:
    return np.minimum(np.bincount(graph.receivers, minlength=graph.n), MOST_DEGREE)


def _on_host(X: Any) -> Any:
    return (X.get() if hasattr(X, "get") else X) if is_sparse(X) else to_numpy(X)


def moved(graph: Graph, like: Array) -> Graph:
    """A graph from the host, with its features on the device of `like`."""
    if not on_gpu(like):
        return graph
    X = graph.X
    return graph.with_features(library(like).csr_matrix(X) if is_sparse(X) else beside(X, like))


def read_labels(y: Any, count: int, what: str) -> tuple[np.ndarray, np.ndarray]:
    """One label for each node or graph, and which are known: not None, NaN, "", ? or masked."""
    labels = to_numpy(y) if hasattr(y, "shape") else np.array(y, dtype=object)
    if labels.shape != (count,):
        raise InputError(f"expected y of shape ({count},), one label a {what}, got {labels.shape}")
    known = is_known(labels) & ~np.ma.getmask(y if np.ma.isMaskedArray(y) else labels)
    if labels.dtype.kind in "OU":
        known &= [str(label).strip() not in ("", "?") for label in labels]
    return labels, known


def plain(labels: np.ndarray) -> np.ndarray:
    """Known labels as an array of text or of numbers, where they were Python's objects."""
    return np.array(labels.tolist()) if labels.dtype == object else labels


def node_labels(y: Any, graph: Graph, classes: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """`read_labels` for nodes, where −1 is unknown too, unless it is one of the `classes`."""
    labels, known = read_labels(_in_order(y, graph, None), graph.n, "node")
    if -1 not in (values := set(labels[known].tolist())):
        return labels, known
    if classes is not None:
        is_class = -1 in classes.tolist()
    else:  # it is a class beside just one other, as in −1 and 1, or beside other negative numbers
        is_class = len(values) < 3 or any(not isinstance(x, str) and x < -1 for x in values)
        if values == {-1, 0, 1}:
            note("the label −1 is taken for unknown. If it is a class, give the labels as text")
    known[known] = is_class | (labels[known].astype(object) != -1)
    return labels, known


def _in_order(values: Any, graph: Graph, otherwise: Any) -> Any:
    """A dict, or a Series whose index holds the nodes' names, in the order of the nodes."""
    if not hasattr(values, "items"):
        return values
    nodes = list(values.keys())
    if not isinstance(values, Mapping) and len(nodes) == graph.n:
        counts_rows = all(isinstance(node, int) for node in nodes)
        are_names = set(map(key, nodes)) == set(map(key, graph.names or ()))
        if not graph.names or nodes == list(range(graph.n)) or (counts_rows and not are_names):
            return values
    ordered = np.full(graph.n, otherwise, object)
    ordered[graph.places(nodes)] = [value for _, value in values.items()]
    return ordered


def nodes_in(chosen: Any, graph: Graph, name: str) -> np.ndarray:
    """(n,) booleans, from a mask or from the names or places of some nodes."""
    if getattr(chosen, "dtype", None) == bool:  # noqa: E721
        chosen = to_numpy(_in_order(chosen, graph, False)).astype(bool)
    given = to_numpy(chosen)
    zeros_and_ones = given.dtype.kind in "iuf" and graph.n > 2 and np.isin(given, (0, 1)).all()
    if given.shape == (graph.n,) and (given.dtype == bool or zeros_and_ones):
        return given.astype(bool)
    if given.ndim == 0 or given.dtype == bool or (given.ndim > 1 and hasattr(chosen, "shape")):
        raise InputError(
            f"expected {name} to be {graph.n} booleans, or a list of nodes; got {given.dtype} of "
            f"shape {given.shape}"
        )
    return np.bincount(graph.places(chosen), minlength=graph.n) > 0


def split_nodes(graph: Graph, known: np.ndarray, train: Any, validation: Any) -> list[np.ndarray]:
    """The places of the labelled nodes that train, and of those that validate."""
    masks = graph.masks if train is None else {}
    validation = masks.get("validation", []) if validation is None else validation
    validation = nodes_in(validation, graph, "validation")
    if train is None:
        test = masks.get("test", np.zeros(graph.n, bool))
        train = masks.get("train", ~test) & known & ~validation
    train = nodes_in(train, graph, "train")
    if len(both := np.flatnonzero(train & validation)):
        raise InputError(
            f"node {both[0]} is in both train and validation, as are {len(both)} in all: a node "
            "that the network learns from cannot tell how well it does on new ones"
        )
    return [labelled(train, known, "nodes to train on"), np.flatnonzero(validation & known)]


def labelled(chosen: np.ndarray, known: np.ndarray, what: str) -> np.ndarray:
    """The places of those that are chosen and have a label."""
    if not (chosen & known).any():
        raise InputError(f"there are no {what} that have a label")
    if lacking := np.count_nonzero(chosen & ~known):
        note(f"{lacking:,} of the {chosen.sum():,} {what} have no label, and are left out")
    return np.flatnonzero(chosen & known)
