"""Weights on the edges that are learned: GAT's from the features, and the paper's for each edge.

The paper's idea on a sparse graph is to learn K numbers for each given edge, under constraints.
Â and A are then (messages, K), in the order of the graph's `senders`. Each constraint below is the
one in `minigcn.constraints`, with the entries that have no edge left out.
"""

from typing import Any

import numpy as np

from minigcn import nn
from minigcn.arrays import Array, beside, namespace
from minigcn.constraints.composition import step_names
from minigcn.errors import InputError
from minigcn.graphs.graph import Graph
from minigcn.graphs.networks import Linear, column_sums, row_dots
from minigcn.graphs.segments import (
    gather,
    gather_backward,
    segment_softmax,
    segment_softmax_backward,
    values_of,
)
from minigcn.layer import Arrays, Layer, Printable, flatten
from minigcn.softmax import softmax

SLOPE = 0.2  # of the leaky ReLU, left of zero


def ends(graph: Graph) -> tuple[Array, Array]:
    """The senders and the receivers, on the device of the graph's features."""
    like = values_of(graph.X)
    return graph.once("ends", lambda: (beside(graph.senders, like), beside(graph.receivers, like)))


def weighted_sums(graph: Graph, A: Array, H: Array) -> tuple[Array, Any]:
    """Y[i, k] = Σ A[e, k] H[j, k] over the edges e from j to i, for K sets of weights at once.

    A is (messages, K), and H and Y are (n, K, C).
    """
    matrices = [graph.matrix(A[:, k].copy()) for k in range(A.shape[1])]
    Y = namespace(H).stack([A_k @ H[:, k] for k, A_k in enumerate(matrices)], axis=1)
    return Y, (graph, matrices, H)


def weighted_sums_backward(dY: Array, cache: Any) -> tuple[Array, Array]:
    """∂E/∂A[e, k] = dY[i, k] · H[j, k] for the edge e from j to i, and ∂E/∂Hₖ = Aₖᵀ dYₖ."""
    graph, matrices, H = cache
    senders, receivers = ends(graph)
    dA = row_dots(gather(dY, receivers), gather(H, senders))
    return dA, namespace(H).stack([A_k.T @ dY[:, k] for k, A_k in enumerate(matrices)], axis=1)


class GATConv(Printable):
    """Yᵢ = Σⱼ Aᵢⱼ Hⱼ + b, with H = X W, over i and its neighbours (Veličković et al., 2018).

    Aᵢⱼ is the softmax over j of leaky_relu(a_receiver · Hᵢ + a_sender · Hⱼ). Each of K heads does
    this with C columns of its own, and their results stand side by side in Y (n, K C).
    The scores take the place of the edges' weights, which are not read.
    W is (s, K C), a_sender and a_receiver are (K, C), and b is (K C,).
    """

    reads_graph, roles = True, {"b": "bias"}

    def __init__(self, W: Array, a_sender: Array, a_receiver: Array, b: Array) -> None:
        self.linear = Linear(W)
        self.params: Arrays = {"W": W, "a_sender": a_sender, "a_receiver": a_receiver, "b": b}

    def forward(self, graph: Graph) -> tuple[Array, Any]:
        graph, p = graph.with_loops(), self.params
        senders, receivers = ends(graph)
        H, linear = self.linear.forward(graph.X)
        H = H.reshape(graph.n, *p["a_sender"].shape)  # (n, K, C)

        # The score is a sum of two terms, so each is computed once a node and not once an edge.
        score = gather(row_dots(H, p["a_sender"]), senders)
        score += gather(row_dots(H, p["a_receiver"]), receivers)  # (messages, K)
        slope = SLOPE + (1 - SLOPE) * (score > 0).astype(H.dtype)
        A = segment_softmax(slope * score, receivers, graph.n)

        Y, sums = weighted_sums(graph, A, H)
        return Y.reshape(graph.n, -1) + p["b"], (A, graph, linear, H, slope, sums)

    def backward(self, dY: Array, cache: Any) -> tuple[Array, Arrays]:
        (A, graph, linear, H, slope, sums), grads = cache, {"b": column_sums(dY)}
        dA, dH = weighted_sums_backward(dY.reshape(H.shape), sums)
        senders, receivers = ends(graph)
        dscore = slope * segment_softmax_backward(dA, A, receivers, graph.n)

        # H was also used in both terms t = a · H of the score: ∂E/∂a = Σᵢ dtᵢ Hᵢ and ∂E/∂H = dt a.
        for name, end in ("a_sender", senders), ("a_receiver", receivers):
            dt = gather_backward(dscore, end, graph.n)  # (n, K)
            grads[name] = namespace(H).einsum("nk,nkc->kc", dt, H)
            dH += dt[:, :, None] * self.params[name]

        dX, dW = self.linear.backward(dH.reshape(dY.shape), linear)
        return dX, dW | grads


class EdgeSoftmax(Printable):
    """A softmax over the edges that share a receiver (`rows`) or a sender (`stc`)."""

    def __init__(self, index: np.ndarray, n: int) -> None:
        self.index, self.n = index, n
        self.params: Arrays = {}

    def forward(self, A_hat: Array) -> tuple[Array, Array]:
        A = segment_softmax(A_hat, self.index, self.n)
        return A, A

    def backward(self, dA: Array, A: Array) -> tuple[Array, Arrays]:
        return segment_softmax_backward(dA, A, self.index, self.n), {}


class EdgeCrispmax(Printable):
    """`orth`: a softmax over the K numbers of each edge, sharpened by γ. `log` gives log A."""

    anneals_gamma = True

    def __init__(self, gamma: float = 1.0, log: bool = False) -> None:
        self.gamma, self.log = gamma, log
        self.params: Arrays = {}

    def forward(self, A_hat: Array) -> tuple[Array, tuple[Array, float]]:
        if A_hat.shape[1] == 1:
            raise InputError("orth needs K ≥ 2: it shares each edge among the K matrices")
        A, log_A = softmax(self.gamma * A_hat, axis=1)
        return (log_A if self.log else A), (A, self.gamma)

    def backward(self, dA: Array, cache: tuple[Array, float]) -> tuple[Array, Arrays]:
        # ∂E/∂Âₖ = γ (Hₖ − Aₖ Σᵣ Hᵣ), with H = ∂E/∂log A = A ⊙ ∂E/∂A
        A, gamma = cache
        H = dA if self.log else A * dA
        return gamma * (H - A * H.sum(axis=1, keepdims=True)), {}


class EdgeSymmetric(Printable):
    """`sym`: the mean of an edge's number and that of the edge `reverse`, which goes back."""

    def __init__(self, reverse: np.ndarray) -> None:
        self.reverse = reverse
        self.params: Arrays = {}

    def forward(self, A_hat: Array) -> tuple[Array, None]:
        return (A_hat + gather(A_hat, self.reverse)) / 2, None

    def backward(self, dA: Array, cache: None) -> tuple[Array, Arrays]:
        return (dA + gather(dA, self.reverse)) / 2, {}


def edge_constraint(name: str, graph: Graph, gamma: float = 1.0) -> Layer:
    """The layer from Â to A, both (messages, K), for a constraint on the edges of `graph`.

    Parameters
    ----------
    name : str
        "none", "rows", "stc", "orth" or "sym", or several joined by + in forward order.
    graph : Graph
    gamma : float, default 1.0
        The sharpness of `orth`.
    """
    names, steps = step_names(name), list[Layer]()
    for part, following in zip(names, [*names[1:], None], strict=False):
        if part in ("rows", "stc"):
            steps.append(EdgeSoftmax(graph.receivers if part == "rows" else graph.senders, graph.n))
        elif part == "orth":  # a softmax after it is given log A, as in the dense `orth+stc`
            steps.append(EdgeCrispmax(gamma, log=following in ("rows", "stc")))
        elif part == "sym":
            back = graph.senders.astype(np.int64) * graph.n + graph.receivers
            reverse = np.argsort(back)
            if not np.array_equal(back[reverse], graph.keys()):
                raise InputError("sym needs every edge in both directions: make it undirected")
            steps.append(EdgeSymmetric(reverse))
        else:
            raise InputError(f"on edges the constraints are rows, stc, orth and sym, not {part}")
    return nn.Sequential(**{str(i): step for i, step in enumerate(steps)})


class LearnedConv(Printable):
    """Y = Σₖ Aₖ X Wₖ + b, with A = constraint(Â) on the edges of one graph, and 0 elsewhere.

    It adds no loops: give it `graph.with_loops()` if each node should hear itself.

    Parameters
    ----------
    graph : Graph
        Â belongs to these edges, so `forward` refuses a graph with others.
    A_hat : (messages, K) array
    constraint : layer
        From `edge_constraint`.
    W : (s, K C) array
        W₁ … W_K, side by side.
    b : (C,) array
    """

    reads_graph, roles = True, {"A_hat": "operator", "W": "weight", "b": "bias"}

    def __init__(self, graph: Graph, A_hat: Array, constraint: Layer, W: Array, b: Array) -> None:
        self.n, self.keys, self.linear = graph.n, graph.keys(), Linear(W)
        self.constraint, self.children = constraint, [constraint]
        self.params: Arrays = {"A_hat": A_hat, "W": W, "b": b}
        self.params |= flatten({"constraint": constraint.params})

    def forward(self, graph: Graph) -> tuple[Array, Any]:
        if graph.n != self.n or not np.array_equal(graph.once("keys", graph.keys), self.keys):
            raise InputError(
                "conv='learned' has learned a number for each edge of one graph, and this graph "
                "has other edges. The other convolutions carry over to a new graph"
            )
        A, constraint = self.constraint.forward(self.params["A_hat"])
        H, linear = self.linear.forward(graph.X)
        H = H.reshape(graph.n, A.shape[1], -1)  # H[:, k] = X Wₖ
        Y, sums = weighted_sums(graph, A, H)
        return Y.sum(axis=1) + self.params["b"], (constraint, linear, sums)

    def backward(self, dY: Array, cache: Any) -> tuple[Array, Arrays]:
        # Each of the K terms of the sum gets the same dY.
        (constraint, linear, sums), K = cache, self.params["A_hat"].shape[1]
        dA, dH = weighted_sums_backward(dY[:, None].repeat(K, axis=1), sums)
        dX, dW = self.linear.backward(dH.reshape(len(dY), -1), linear)
        dA_hat, inner = self.constraint.backward(dA, constraint)
        return dX, {"A_hat": dA_hat} | dW | {"b": column_sums(dY)} | flatten({"constraint": inner})
