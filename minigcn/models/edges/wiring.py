"""The graphs that `NodeClassifier` may use, how the best is told, and weights for their edges."""

from typing import Any

import numpy as np

from minigcn import graphs
from minigcn.arrays import Array, beside, namespace
from minigcn.constraints.base import ask
from minigcn.constraints.composition import as_composition, require_maskable, step_names, within
from minigcn.errors import InputError
from minigcn.graphs import Graph
from minigcn.graphs.segments import dense, is_sparse
from minigcn.layer import Arrays, Layer, Printable
from minigcn.models.builder import Builder
from minigcn.models.edges.base import zeros
from minigcn.models.inputs import MEAN_RECALL

EDGES = {
    "given": "the given edges",
    "neither": "no graph",
    "neighbours": "the neighbours by features",
    "both": "the edges and the neighbours together",
}
BY_FEATURES = ("neighbours", "both")
NEAREST = 10
FEWEST = 5  # nodes of a class, to tell how well it is found
GROUP, BLOCK = 8192, 256  # the most nodes that are compared, and how many of them at once
MOST_ENTRIES = 2**24  # of A (K, n, n), for a constraint that needs all of it


def neighbours(X: Any) -> Graph:
    """The graph that joins each node to the `NEAREST` others, by their features X (n, s).

    Dense features are compared by distance. Sparse ones, such as words, are compared by their
    cosine, in which a column counts log(n / the nodes that have it): a rare word says more.
    """
    n, U = X.shape[0], X
    if is_sparse(X):
        U = X.multiply(np.log(n / np.maximum(1, (X != 0).sum(axis=0))).astype(X.dtype))
        U = U.multiply((U.power(2).sum(axis=1).reshape(n, 1) + 1e-12) ** -0.5).tocsr()
    edges = [np.zeros((0, 2), int)]
    for group in _groups(U, np.arange(n)):
        V, k = U[group], min(NEAREST, len(group) - 1)
        # ‖u − v‖² = ‖u‖² + 2 (‖v‖² / 2 − u · v), and ‖u‖² does not change which v is nearest.
        V_T, half = (V.T.tocsr(), 0) if is_sparse(V) else (V.T, (V * V).sum(axis=1) / 2)
        for rows in np.array_split(np.arange(len(group)), 1 + len(group) // BLOCK):
            far = half - dense(V[rows] @ V_T)  # (rows, group)
            far[np.arange(len(rows)), rows] = np.inf
            nearest = np.argpartition(far, k, axis=1)[:, :k]
            found = np.take_along_axis(far, nearest, 1) < (0 if is_sparse(V) else np.inf)
            edges.append(group[np.stack([rows.repeat(k), nearest.ravel()], 1)[found.ravel()]])
    return Graph(X, np.concatenate(edges))


def _groups(U: Any, nodes: np.ndarray) -> list[np.ndarray]:
    """Halve the nodes across the direction in which they differ most, until each `GROUP` is small.

    So time grows with n and not with n². A neighbour on the other side of a cut is missed.
    """
    if len(nodes) <= GROUP:
        return [nodes]
    V, along = U[nodes], np.random.default_rng(0).normal(size=len(nodes))
    for _ in range(5):  # power iteration
        along = V @ (V.T @ ((along - along.mean()) / (along.std() or 1)))
    low, high = np.array_split(nodes[np.argsort(along)], 2)
    return _groups(U, low) + _groups(U, high)


def rewired(graph: Graph, edges: str, near: Graph | None = None) -> Graph:
    """The graph with the "given" edges, its `neighbours` (perhaps known as `near`), or "both"."""
    if edges not in BY_FEATURES:
        return graph if edges == "given" else Graph(graph.X, [])
    near = near or neighbours(graph.X)
    if edges == "neighbours" or not len(graph.weights):
        return near
    given = graph.matrix(graph.weights / graph.weights.mean())  # so a typical edge of each counts 1
    return Graph(graph.X, (given + near.matrix()).T, directed=graph.directed)


def judges(T: np.ndarray, weights: Any) -> np.ndarray:
    """(nodes,): how much each of these labels T (classes, nodes) counts in a score. They sum to 1.

    If a class is rare, each class counts equally, except those too few to tell anything. With
    fewer than two classes left, a constant guess would win, so then nothing counts.
    """
    if weights is None:
        return np.ones(T.shape[1]) / max(1, T.shape[1])
    sizes = T.sum(axis=1)
    enough = sizes >= FEWEST
    if enough.sum() < 2:
        return np.zeros(T.shape[1])
    return (enough / np.maximum(sizes, 1) / enough.sum()) @ T


def errors(P: Array, T: Array, rare: bool) -> Array:
    """(nodes,): whether the likeliest class of P (classes, nodes) is not that of the label T.

    With a few rare nodes, a count of mistakes is too rough. Then the error is Σ (P − T)².
    """
    if rare:
        return ((P - T) ** 2).sum(axis=0)
    return (P.argmax(axis=0) != T.argmax(axis=0)) | ~T.any(axis=0)


def best_graph(error: dict[str, np.ndarray], w: np.ndarray) -> str:
    """The best of the graphs, from their errors at each node, and how much each node counts.

    The more graphs are tried, the likelier one is to win by luck. So those that we have made up
    must lead by more than the standard error of their lead.
    """
    if len(error) == 1:
        return next(iter(error))
    usual, made_up = (
        min((name for name in names if name in error), key=lambda name: w @ error[name])
        for names in (("given", "neither"), BY_FEATURES)
    )
    gain = error[usual].astype(float) - error[made_up]
    lead = w @ gain
    return made_up if lead > np.linalg.norm(w * (gain - lead)) else usual


def verdict(winner: str, scores: dict[str, float], rare: bool, validated: bool) -> str:
    """What won, and by how much."""
    others = [f"{score:.1%} with {EDGES[x]}" for x, score in scores.items() if x != winner]
    if not others:
        return f"NodeClassifier uses {EDGES[winner]}, and has tried nothing else."
    measure = MEAN_RECALL if rare else "accuracy"
    where = "on the validation nodes" if validated else "in cross-validation"
    why = "With a rare class, the probabilities decide." if rare else "That lead could be luck."
    return (
        f"NodeClassifier chose {EDGES[winner]}. Its {measure} {where} is {scores[winner]:.1%}, "
        f"against {', '.join(others)}." + f" {why}" * (max(scores.values()) > scores[winner])
    )


class OnEdges(Printable):
    """Any constraint on (K, n, n), as a layer from Â (messages, K) to A (messages, K)."""

    def __init__(self, constraint: Any, graph: Graph, like: Array) -> None:
        self.n, self.at = graph.n, beside(graph.keys(), like)
        mask = beside(graph.matrix().toarray() > 0, like, like.dtype)
        self.dense = within(constraint, mask)
        self.params, self.children = self.dense.params, [self.dense]

    def forward(self, A_hat: Array) -> tuple[Array, Any]:
        A, cache = self.dense.forward(self._spread(A_hat))
        return self._picked(A), cache

    def backward(self, dA: Array, cache: Any) -> tuple[Array, Arrays]:
        # Spreading and picking are each other's backward pass.
        dA_hat, grads = self.dense.backward(self._spread(dA), cache)
        return self._picked(dA_hat), grads

    def _spread(self, values: Array) -> Array:
        A = namespace(values).zeros((values.shape[1], self.n * self.n), dtype=values.dtype)
        A[:, self.at] = values.T
        return A.reshape(-1, self.n, self.n)

    def _picked(self, A: Array) -> Array:
        return A.reshape(len(A), -1)[:, self.at].T


def learned(make: Builder, graph: Graph | int, s: int, C: int) -> Layer:
    """A `LearnedConv` that starts near the given graph, with a little noise to tell the K apart.

    A file holds no graph. Given only the number of its messages, the layer just holds the arrays.
    """
    constraint, K = make.settings.constraint, make.settings.K
    messages = graph if isinstance(graph, int) else len(graph.senders)
    graph = Graph(None, [(0, 0)]) if isinstance(graph, int) else graph
    steps = as_composition(constraint)
    names = set(step_names(constraint)) if isinstance(constraint, str) else {"its own"}
    if names <= {"rows", "stc", "orth", "sym"}:
        on_edges = graphs.edge_constraint(constraint, graph)
        takes_logs = not names <= {"sym"}
    elif K * graph.n**2 > MOST_ENTRIES:
        raise InputError(
            f"this constraint needs whole (K, n, n) matrices, and {K * graph.n**2:,} entries are "
            f"over the limit of {MOST_ENTRIES:,}. Only rows, stc, orth and sym need just the edges"
        )
    else:
        require_maskable(steps)
        on_edges = OnEdges(make.adopt(steps), graph, make.like)
        takes_logs = any(ask(step, "takes_logs") for step in steps.steps)

    scale = graph.degrees**-0.5
    gcn = scale[graph.receivers] * graph.weights * scale[graph.senders]
    start = np.log(graph.weights) if takes_logs else gcn  # since exp log w = w
    A_hat = make.uniform((messages, K), 0.02, start[:, None])
    return graphs.LearnedConv(graph, A_hat, on_edges, make.glorot(s, K * C), zeros(make, C))
