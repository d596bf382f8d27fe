"""`Graph`: the features of the nodes and the edges between them, as one value."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minigcn.arrays import Array, beside, namespace
from minigcn.errors import InputError
from minigcn.graphs import frames, inputs
from minigcn.graphs.segments import Sparse, by_rows, is_sparse, library, values_of


@dataclass(init=False, repr=False, eq=False)
class Graph:
    """Nodes with features, and the edges along which they send messages.

    Parameters
    ----------
    X : (n, s) array, SciPy matrix, DataFrame or None
        A row of features for each node. None gives every node the single feature 1. float64 is
        kept, and anything else becomes float32. A DataFrame may have categories and empty cells,
        and its index or its column `id` gives the `names`.
    edges : (m, 2) array, DataFrame, or (n, n) SciPy matrix
        A row (i, j), or a non-zero at [i, j], is an edge from i to j. Nodes are given as `places`
        takes them. An edge that is listed several times is one edge.
    weights : (m,) array, or the title of a column of `edges`, optional
        How much each edge counts, 1 by default. None may be negative, and 0 means no edge.
    directed : bool, default False
        Whether a message goes only from i to j, and not back.
    names : sequence of n different values, optional
    nodes : int, optional
        n, for when neither X nor `names` tells it and the last nodes have no edges.
    columns : sequence of s names, optional
    masks : dict of (n,) boolean arrays, optional
        The nodes for "train", "validation" and "test".
    sides : bool, or (n,) boolean array, optional
        Whether the two ends of an edge are two kinds of node, such as users and items, or which
        nodes are of the second kind. By default the titles of a DataFrame tell.
    ends : two titles, optional
        The columns of `edges` that hold the two ends.

    Attributes
    ----------
    senders, receivers, weights : (messages,) NumPy arrays
        One entry for each direction of each edge, in order of receiver and then of sender.
    graph_of : (n,) NumPy array
        In a batch of `graphs` graphs, the one that each node belongs to.
    columns : list or None
        For each column of X, ("age", None) if it is a measurement, or ("plan", "free") if it is 1
        for the nodes of that category.
    gaps : (n, s) boolean array or None
        The measurements that were empty. X holds their column's mean there.

    Examples
    --------
    >>> graph = Graph(np.eye(3), [("a", "b"), ("b", "c")], names=["a", "b", "c"])
    >>> graph
    Graph(3 nodes, 2 edges, 3 features)
    >>> graph.senders.tolist(), graph.receivers.tolist()
    ([1, 0, 2, 1], [0, 1, 1, 2])
    """

    X: Array | Sparse  # the only field, since it is all that a layer's `backward` answers for

    def __init__(
        self,
        X: Any,
        edges: Any,
        weights: Any = None,
        *,
        directed: bool = False,
        names: Sequence[Any] | None = None,
        nodes: int | None = None,
        columns: Sequence[Any] | None = None,
        masks: Mapping[str, Any] | None = None,
        sides: Any = None,
        ends: Sequence[Any] | None = None,
    ) -> None:
        # DataFrames bring titles and names, which say what the other arguments would.
        self.gaps = None
        if inputs.is_table(X):
            X, names, split = frames.node_table(X, names)
            X, columns, self.gaps = frames.features(X)
            masks = masks or split
        X = None if X is None else inputs.as_features(X)
        names = None if names is None else inputs.as_names(names)
        n = inputs.count_nodes(X, edges, names, nodes)
        if inputs.is_table(edges):
            edges, weights, sides, ends = frames.edge_table(edges, weights, sides, ends, bool(n))
        first, second, weights = inputs.as_edges(edges, weights)
        two_sides = sides is not None and sides is not False
        ends = tuple(map(str, ends or ("first", "second"))) if two_sides else None

        # The nodes. If nothing else has told which there are, the edges do.
        if n is None:
            apart = ends if sides is True else None
            n, names, first, second = inputs.nodes_of(first, second, apart)
        if X is None or X.shape[1] == 0:
            X, columns = np.ones((n, 1), np.float32), None
        self.X, self.columns = X, inputs.as_columns(columns, X.shape[1])
        self.names, self.ends, self._directory = names, ends, inputs.Directory(n, names, ends)
        self.masks = {name: inputs.as_mask(mask, n, name) for name, mask in (masks or {}).items()}
        self.graphs, self.graph_of = 1, np.zeros(n, np.int32)

        # The edges, from place i to place j.
        i, j = self._directory.find(first, 0), self._directory.find(second, 1)
        self.sides = inputs.as_sides(sides, i, j, n) if two_sides else None
        self.directed = bool(directed)
        self.senders, self.receivers, self.weights = inputs.messages(i, j, weights, directed)
        self._kept: dict[Any, Any] = {}

    @classmethod
    def from_networkx(cls, G: Any, features: Any = None, weight: str | None = "weight") -> Graph:
        """A NetworkX graph, with its nodes in the order of `list(G)`, which become the `names`.

        Parameters
        ----------
        G : NetworkX graph, directed or not
            The parallel edges of a multigraph add up. The attribute "bipartite" gives the `sides`.
        features : str, list of str or (n, s) array, optional
            The attributes that hold each node's numbers or categories, or X itself. By default it
            is the attribute "x" or "features" if the nodes have one, and else there are none.
        weight : str or None, default "weight"
            The edges' attribute that holds their weight. If none is called "weight", one such as
            "amount" serves. None ignores the weights.
        """
        X, A, sides = frames.of_networkx(G, features, weight)
        return cls(X, A, directed=G.is_directed(), names=list(G), sides=sides)

    @classmethod
    def batch(cls, graphs: Sequence[Graph]) -> Graph:
        """Several graphs as one, with no edge between them. Named columns are matched by name."""
        columns = graphs[0].columns if all(graph.columns for graph in graphs) else None
        if columns and any(graph.columns != columns for graph in graphs):
            columns = list(dict.fromkeys(c for graph in graphs for c in graph.columns or ()))
            graphs = [graph.with_columns(columns) for graph in graphs]
        gaps = None
        if any(graph.gaps is not None for graph in graphs):
            each = [np.zeros(g.X.shape, bool) if g.gaps is None else g.gaps for g in graphs]
            gaps = np.vstack(each)
        sizes = np.array([graph.n for graph in graphs], np.int32)
        # Each graph's nodes are renumbered to come after those of the graphs before it.
        first = np.cumsum(sizes, dtype=np.int32) - sizes
        shift = np.repeat(first, [len(graph.senders) for graph in graphs])
        return graphs[0]._but(
            X=_stacked([graph.X for graph in graphs]),
            columns=columns,
            gaps=gaps,
            senders=np.concatenate([graph.senders for graph in graphs]) + shift,
            receivers=np.concatenate([graph.receivers for graph in graphs]) + shift,
            weights=np.concatenate([graph.weights for graph in graphs]),
            graph_of=np.repeat(np.arange(len(graphs), dtype=np.int32), sizes),
            graphs=len(graphs),
            directed=any(graph.directed for graph in graphs),
            names=None,
            sides=None,
            ends=None,
            masks={},
            _directory=inputs.Directory(int(sizes.sum())),
            _kept={},
        )

    @property
    def n(self) -> int:
        """The number of nodes."""
        return self.X.shape[0]

    @property
    def edges(self) -> np.ndarray:
        """(m, 2) places: each edge once, as (sender, receiver), or else the smaller first."""
        once = self.directed | (self.senders <= self.receivers)
        return self._directory.marked(np.stack([self.senders[once], self.receivers[once]], axis=1))

    @property
    def degrees(self) -> np.ndarray:
        """(n,): the total weight of the edges that lead to each node."""
        return np.bincount(self.receivers, self.weights, self.n).astype(float)

    def places(self, nodes: Any) -> np.ndarray:
        """(p,): where each of these nodes stands among the graph's, counted from 0.

        A node is given by its name, or by its place. But if any of the names is a whole number,
        then a number is always a name, unless it comes from `edges` or is marked as `Places`.

        >>> Graph(None, [(70, 12)], names=[70, 12, 1]).places([1, 70]).tolist()
        [2, 0]
        """
        return self._directory.marked(self._directory.find(nodes))

    def pairs(self, pairs: Any) -> np.ndarray:
        """(p, 2): the `places` of pairs of nodes, given as a list, an array or a DataFrame."""
        if inputs.is_table(pairs):
            ends = self.ends if self.ends and set(self.ends) <= set(pairs.columns) else None
            pairs = pairs[frames.edge_columns(pairs, ends)[0]]
        first, second = inputs.two_ends(pairs)
        i, j = self._directory.find(first, 0), self._directory.find(second, 1)
        return self._directory.marked(np.stack([i, j], axis=1))

    def with_features(self, X: Array | Sparse) -> Graph:
        """The same edges, with X (n, C) at the nodes. Nothing is copied."""
        if X.shape[0] != self.n or inputs.is_table(X):
            raise InputError(f"expected an array of features for {self.n} nodes, got {X.shape}")
        return self._but(X=X, columns=None, gaps=None)

    def with_columns(self, columns: Sequence[Any]) -> Graph:
        """The graph with these `columns`, in this order. A category that it lacks is all zeros."""
        columns = [(title, kind) for title, kind in columns]
        if columns == self.columns:
            return self
        order = frames.column_order(self.columns or [], columns, self.gaps)
        found = beside(order >= 0, values_of(self.X), self.X.dtype)
        X = self.X[:, beside(order, found)]
        X = X.multiply(found[None]).tocsr() if is_sparse(X) else X * found
        gaps = None if self.gaps is None else self.gaps[:, order] & (order >= 0)
        return self._but(X=X, columns=columns, gaps=gaps)

    def with_loops(self) -> Graph:
        """The graph in which every node also hears itself. An existing loop keeps its weight."""

        def add() -> dict[str, Any]:
            lacking = np.ones(self.n, bool)
            lacking[self.senders[self.senders == self.receivers]] = False
            new = np.flatnonzero(lacking)
            at = np.searchsorted(self.keys(), new * self.n + new)  # this keeps them in order
            return {
                "senders": np.insert(self.senders, at, new),
                "receivers": np.insert(self.receivers, at, new),
                "weights": np.insert(self.weights, at, 1),
                "_kept": {},
            }

        return self._but(**self.once("loops", add))

    def without(self, pairs: Any) -> Graph:
        """The graph with no edge, in either direction, between the nodes of `pairs` (p, 2)."""
        i, j = np.asarray(self.pairs(pairs), np.int64).T
        keys, gone = self.keys(), np.sort(np.concatenate([i * self.n + j, j * self.n + i]))
        times_named = gone.searchsorted(keys, "right") - gone.searchsorted(keys, "left")
        return self.keeping(times_named == 0)

    def keeping(self, keep: np.ndarray) -> Graph:
        """The graph with only the messages for which `keep` (messages,) is true."""
        senders, receivers, weights = self.senders[keep], self.receivers[keep], self.weights[keep]
        return self._but(senders=senders, receivers=receivers, weights=weights, _kept={})

    def keys(self) -> np.ndarray:
        """(messages,): each message's place in the flattened (n, n) matrix, in rising order."""
        return self.receivers.astype(np.int64) * self.n + self.senders

    def matrix(self, values: Array | None = None) -> Sparse:
        """The sparse (n, n) matrix A in which A[i, j] is what node i takes from node j.

        `values` (messages,) are its entries, and by default the weights. One product A X does
        the work of `segment_sum(values[:, None] * gather(X, senders), receivers, n)`, with no
        array of all the messages in between.
        """
        like = values_of(self.X)

        def make() -> Sparse:
            starts = np.append(0, np.cumsum(np.bincount(self.receivers, minlength=self.n)))
            return by_rows(beside(self.weights, like, like.dtype), self.senders, starts, self.n)

        if values is not None and np.shape(values) != self.senders.shape:
            raise InputError(f"expected a value for each of the {len(self.senders)} messages")
        A = copy.copy(self.once("matrix", make))
        A.data = A.data.copy() if values is None else beside(values, like, like.dtype)
        return A

    def once(self, name: str, make: Callable[[], Any]) -> Any:
        """`make()`, computed at the first call and kept. It may depend only on the edges."""
        like = values_of(self.X)
        key = name, like.dtype, type(like)
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def _but(self, **changes: Any) -> Graph:
        """A graph that shares all but these attributes with this one."""
        graph = object.__new__(Graph)
        graph.__dict__ = self.__dict__ | changes
        return graph

    def __repr__(self) -> str:
        batch = f"{self.graphs:,} graphs, " if self.graphs > 1 else ""
        edges = f"{len(self.edges):,} {'directed ' * self.directed}edges"
        return f"Graph({batch}{self.n:,} nodes, {edges}, {self.X.shape[1]:,} features)"


def _stacked(features: Sequence[Array | Sparse]) -> Array | Sparse:
    """The features of several graphs, one below the other."""
    if len(widths := {X.shape[1] for X in features}) != 1:
        raise InputError(f"expected graphs with one number of features, got {sorted(widths)}")
    if any(map(is_sparse, features)):
        sparse = library(values_of(features[0]))
        return sparse.vstack([sparse.csr_matrix(X) for X in features], format="csr")
    return namespace(features[0]).concat(features)
