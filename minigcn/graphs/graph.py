"""`Graph`: the features of the nodes and the edges between them, as one value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minigcn.arrays import Array, beside
from minigcn.errors import InputError
from minigcn.graphs import inputs
from minigcn.graphs.segments import Sparse, library, values_of


@dataclass(init=False, repr=False, eq=False)
class Graph:
    """Nodes with features, and the edges along which they send messages.

    Parameters
    ----------
    X : (n, s) array, SciPy matrix or None
        A row of features for each node. None gives every node the single feature 1.
        float64 is kept, and anything else becomes float32.
    edges : (m, 2) array, or (n, n) SciPy matrix
        A row (i, j), or a non-zero at [i, j], is an edge from i to j. Nodes are counted from 0,
        or called by their `names`. An edge that is listed several times is one edge.
    weights : (m,) array, optional
        How much each edge counts, 1 by default. None may be negative, and 0 means no edge.
    directed : bool, default False
        Whether a message goes only from i to j, and not back.
    names : sequence of n different values, optional
    nodes : int, optional
        n, for when neither X nor `names` tells it and the last nodes have no edges.

    Attributes
    ----------
    senders, receivers, weights : (messages,) NumPy arrays
        One entry for each direction of each edge, in order of receiver and then of sender.
    graph_of : (n,) NumPy array
        In a batch of `graphs` graphs, the one that each node belongs to.
    masks : dict of (n,) boolean arrays
        The nodes for "train", "validation" and "test", if the graph came from a file that has them.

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
    ) -> None:
        self.X, self.names, pairs, weights = inputs.checked(X, edges, weights, names, nodes)
        self.directed, self.graphs, self.graph_of = bool(directed), 1, np.zeros(self.n, np.int32)
        self.senders, self.receivers, self.weights = inputs.merged(pairs, weights, self.n, directed)
        self.masks: dict[str, np.ndarray] = {}
        self._kept: dict[Any, Any] = {}

    @classmethod
    def from_networkx(cls, G: Any, features: Any = None, weight: str | None = "weight") -> Graph:
        """A NetworkX graph, with its nodes in the order of `list(G)`, which become the `names`.

        Parameters
        ----------
        G : NetworkX graph, directed or not
        features : str, list of str or (n, s) array, optional
            The attributes that hold each node's numbers, or X itself. By default it is the
            attribute "x" or "features" if the nodes have one, and else there are no features.
        weight : str or None, default "weight"
            The edges' attribute that holds their weight. None ignores the weights.

        Examples
        --------
        >>> import networkx
        >>> Graph.from_networkx(networkx.karate_club_graph())
        Graph(34 nodes, 78 edges, 1 features)
        """
        X, pairs, weights = inputs.of_networkx(G, features, weight)
        return cls(X, pairs, weights, directed=G.is_directed(), names=list(G))

    @classmethod
    def batch(cls, graphs: Sequence[Graph]) -> Graph:
        """Several graphs as one, with no edge between them: their disjoint union.

        Parameters
        ----------
        graphs : list of Graph, all with the same number of features

        Examples
        --------
        >>> both = Graph.batch([Graph(None, [(0, 1)]), Graph(None, [(0, 2)])])
        >>> both.edges.tolist(), both.graph_of.tolist()
        ([[0, 1], [2, 4]], [0, 0, 1, 1, 1])
        """
        X = inputs.stacked([graph.X for graph in graphs])
        sizes = np.array([graph.n for graph in graphs], np.int32)
        # Each graph's nodes are renumbered to come after those of the graphs before it.
        first = np.cumsum(sizes, dtype=np.int32) - sizes
        shift = np.repeat(first, [len(graph.senders) for graph in graphs])
        return graphs[0]._but(
            X=X,
            senders=np.concatenate([graph.senders for graph in graphs]) + shift,
            receivers=np.concatenate([graph.receivers for graph in graphs]) + shift,
            weights=np.concatenate([graph.weights for graph in graphs]),
            graph_of=np.repeat(np.arange(len(graphs), dtype=np.int32), sizes),
            graphs=len(graphs),
            directed=any(graph.directed for graph in graphs),
            names=None,
            masks={},
            _kept={},
        )

    @property
    def n(self) -> int:
        """The number of nodes."""
        return self.X.shape[0]

    @property
    def edges(self) -> np.ndarray:
        """(m, 2): each edge once, as (sender, receiver). If undirected, the smaller comes first."""
        once = self.directed | (self.senders <= self.receivers)
        return np.stack([self.senders[once], self.receivers[once]], axis=1)

    @property
    def degrees(self) -> np.ndarray:
        """(n,): the total weight of the edges that lead to each node."""
        return np.bincount(self.receivers, self.weights, self.n).astype(float)

    def with_features(self, X: Array | Sparse) -> Graph:
        """The same edges, with X (n, C) at the nodes. Nothing is copied."""
        if X.shape[0] != self.n:
            raise InputError(f"expected features for {self.n} nodes, got shape {X.shape}")
        return self._but(X=X)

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
        """The graph with no edge, in either direction, between the nodes of `pairs` (p, 2).

        >>> Graph(None, [(0, 1), (1, 2)]).without([(2, 1)]).edges.tolist()
        [[0, 1]]
        """
        i, j = inputs.as_pairs(pairs, self.n, self.names).astype(np.int64).T
        keep = ~np.isin(self.keys(), np.concatenate([i * self.n + j, j * self.n + i]))
        left = {name: getattr(self, name)[keep] for name in ("senders", "receivers", "weights")}
        return self._but(**left, _kept={})

    def keys(self) -> np.ndarray:
        """(messages,): each message's place in the flattened (n, n) matrix, in rising order."""
        return self.receivers.astype(np.int64) * self.n + self.senders

    def matrix(self, values: Array | None = None) -> Sparse:
        """The sparse (n, n) matrix A in which A[i, j] is what node i takes from node j.

        `values` (messages,) are its entries, and by default the weights. One product A X does
        the work of `segment_sum(values[:, None] * gather(X, senders), receivers, n)`, with no
        array of all the messages in between.

        >>> Graph(None, [(0, 1)], [3], directed=True).matrix().toarray().tolist()
        [[0.0, 0.0], [3.0, 0.0]]
        """
        like = values_of(self.X)

        def rows() -> tuple[Array, Array]:
            ends = np.cumsum(np.bincount(self.receivers, minlength=self.n))
            return beside(self.senders, like), beside(np.append(0, ends).astype(np.int32), like)

        values = beside(self.weights if values is None else values, like, like.dtype)
        return library(like).csr_matrix((values, *self.once("rows", rows)), shape=(self.n, self.n))

    def once(self, name: str, make: Callable[[], Any]) -> Any:
        """`make()`, computed at the first call and kept. It may depend only on the edges."""
        like = values_of(self.X)
        key = name, like.dtype, type(like)
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def _but(self, **changes: Any) -> Graph:
        graph = object.__new__(Graph)
        graph.__dict__ = self.__dict__ | changes
        return graph

    def __repr__(self) -> str:
        batch = f"{self.graphs:,} graphs, " if self.graphs > 1 else ""
        edges = f"{len(self.edges):,} {'directed ' * self.directed}edges"
        return f"Graph({batch}{self.n:,} nodes, {edges}, {self.X.shape[1]:,} features)"
