"""GAT: each node weighs its neighbours by a score that it computes from their features."""

from typing import Any

from minigcn.arrays import Array, namespace
from minigcn.graphs.graph import Graph
from minigcn.graphs.nodewise import Linear, column_sums, row_dots
from minigcn.graphs.segments import (
    gather,
    gather_backward,
    segment_softmax,
    segment_softmax_backward,
)
from minigcn.layer import Arrays, Printable

SLOPE = 0.2  # of the leaky ReLU, left of zero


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
    dA = row_dots(gather(dY, graph.receivers), gather(H, graph.senders))
    return dA, namespace(H).stack([A_k.T @ dY[:, k] for k, A_k in enumerate(matrices)], axis=1)


class GATConv(Printable):
    """Yᵢ = Σⱼ Aᵢⱼ Hⱼ + b, with H = X W, over i and its neighbours (Veličković et al., 2018).

    Aᵢⱼ is the softmax over j of leaky_relu(a_receiver · Hᵢ + a_sender · Hⱼ). Each of K heads does
    this with C columns of its own, and their results stand side by side in Y (n, K C).
    The scores take the place of the edges' weights, which are not read.

    Parameters
    ----------
    W : (s, K C) array
    a_sender, a_receiver : (K, C) arrays
    b : (K C,) array

    Examples
    --------
    >>> graph, a = Graph([[2.0], [4.0], [9.0]], [(0, 1)]), np.zeros((1, 1))
    >>> GATConv(np.ones((1, 1)), a, a, np.zeros(1)).forward(graph)[0].ravel()  # equal scores
    array([3., 3., 9.])
    """

    reads_graph, roles = True, {"b": "bias"}

    def __init__(self, W: Array, a_sender: Array, a_receiver: Array, b: Array) -> None:
        self.linear = Linear(W)
        self.params: Arrays = {"W": W, "a_sender": a_sender, "a_receiver": a_receiver, "b": b}

    def forward(self, graph: Graph) -> tuple[Array, Any]:
        graph, p = graph.with_loops(), self.params
        H, linear = self.linear.forward(graph.X)
        H = H.reshape(graph.n, *p["a_sender"].shape)  # (n, K, C)

        # The score is a sum of two terms, so each is computed once a node and not once an edge.
        score = gather(row_dots(H, p["a_sender"]), graph.senders)
        score += gather(row_dots(H, p["a_receiver"]), graph.receivers)  # (messages, K)
        slope = SLOPE + (1 - SLOPE) * (score > 0).astype(H.dtype)
        A = segment_softmax(slope * score, graph.receivers, graph.n)

        Y, sums = weighted_sums(graph, A, H)
        return Y.reshape(graph.n, -1) + p["b"], (A, graph, linear, H, slope, sums)

    def backward(self, dY: Array, cache: Any) -> tuple[Array, Arrays]:
        (A, graph, linear, H, slope, sums), grads = cache, {"b": column_sums(dY)}
        dA, dH = weighted_sums_backward(dY.reshape(H.shape), sums)
        dscore = slope * segment_softmax_backward(dA, A, graph.receivers, graph.n)

        # H was also used in both terms t = a · H of the score: ∂E/∂a = Σᵢ dtᵢ Hᵢ and ∂E/∂H = dt a.
        for name, end in ("a_sender", graph.senders), ("a_receiver", graph.receivers):
            dt = gather_backward(dscore, end, graph.n)  # (n, K)
            grads[name] = namespace(H).einsum("nk,nkc->kc", dt, H)
            dH += dt[:, :, None] * self.params[name]

        dX, dW = self.linear.backward(dH.reshape(dY.shape), linear)
        return dX, dW | grads
