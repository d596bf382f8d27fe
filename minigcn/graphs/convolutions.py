"""Graph convolutions: each node gathers its neighbours' features, and adds them up with weights.

The weights are fixed in GCN, GraphSAGE and GIN. GAT computes them from the features, and the
paper's `LearnedConv` learns them for each edge.

`forward` takes a `Graph` and returns the new features Y (n, C). `backward` returns ∂E/∂X for the
graph's X. Gathering and adding is one sparse product A X, and the backward pass of that is Aᵀ dY:
the gradients travel back along the same edges.
"""

from typing import Any

import numpy as np

from minigcn import nn
from minigcn.arrays import Array, beside, namespace, on_gpu
from minigcn.constraints.composition import step_names
from minigcn.errors import InputError
from minigcn.graphs.graph import Graph
from minigcn.graphs.networks import Linear, column_sums, row_dots
from minigcn.graphs.segments import (
    Sparse,
    dense,
    gather,
    gather_backward,
    is_sparse,
    segment_softmax,
    segment_softmax_backward,
    values_of,
)
from minigcn.layer import Arrays, Layer, Printable, flatten
from minigcn.softmax import softmax

SLOPE = 0.2  # of GAT's leaky ReLU, left of zero


def normalised(graph: Graph) -> tuple[Sparse, Sparse]:
    """S = D^(−½) (A + I) D^(−½) and Sᵀ, with D the degrees in A + I. The graph keeps both."""

    def make() -> tuple[Sparse, Sparse]:
        looped = graph.with_loops()
        scale = looped.degrees**-0.5
        S = looped.matrix(scale[looped.receivers] * looped.weights * scale[looped.senders])
        return S, S.T if graph.directed else S

    return graph.once("normalised", make)


class GCNConv(Printable):
    """Y = S X W + b, with S = D^(−½) (A + I) D^(−½) (Kipf and Welling, 2017).

    W is (s, C), and b is (C,).
    """

    reads_graph, roles = True, {"W": "weight", "b": "bias"}

    def __init__(self, W: Array, b: Array) -> None:
        self.linear = Linear(W)
        self.params: Arrays = {"W": W, "b": b}

    def forward(self, graph: Graph) -> tuple[Array, Any]:
        S, S_T = normalised(graph)
        H, cache = self.linear.forward(graph.X)  # X W comes first, since it is narrower than X
        Y = S @ H
        Y += self.params["b"]
        return Y, (S_T, cache)

    def backward(self, dY: Array, cache: Any) -> tuple[Array, Arrays]:
        # ∂E/∂(X W) = Sᵀ dY
        S_T, linear = cache
        dX, grads = self.linear.backward(S_T @ dY, linear)
        return dX, grads | {"b": column_sums(dY)}


class SAGEConv(Printable):
    """Yᵢ = Xᵢ W_self + meanⱼ(Xⱼ) W + b, over i's neighbours j (Hamilton, Ying and Leskovec, 2017).

    The mean is weighted by the edges, and is zero for a node with no neighbours. Every neighbour
    counts, where the paper draws a sample. The paper follows this layer with ReLU and `UnitLength`.
    W_self and W are (s, C), and b is (C,).
    """

    reads_graph, roles = True, {"W_self": "weight", "W": "weight", "b": "bias"}

    def __init__(self, W_self: Array, W: Array, b: Array) -> None:
        self.params: Arrays = {"W_self": W_self, "W": W, "b": b}

    def forward(self, graph: Graph) -> tuple[Array, Any]:
        # Y = X W_self + M X W + b, with M = D⁻¹ A
        X, p = graph.X, self.params
        M = graph.once("mean", lambda: graph.matrix(graph.weights / graph.degrees[graph.receivers]))
        return X @ p["W_self"] + M @ (X @ p["W"]) + p["b"], (X, M)

    def backward(self, dY: Array, cache: Any) -> tuple[Array, Arrays]:
        # X was used twice, so ∂E/∂X = dY W_selfᵀ + dH Wᵀ, with dH = ∂E/∂(X W) = Mᵀ dY.
        (X, M), p = cache, self.params
        dH = M.T @ dY
        dX = None if is_sparse(X) else dY @ p["W_self"].T + dH @ p["W"].T
        return dX, {"W_self": X.T @ dY, "W": X.T @ dH, "b": column_sums(dY)}


class GINConv(Printable):
    """Yᵢ = mlp((1 + ε) Xᵢ + Σⱼ Xⱼ), over i's neighbours j (Xu, Hu, Leskovec and Jegelka, 2019).

    Unlike a mean, a sum can count the neighbours. It is weighted by the edges.
    `mlp` is a layer from (n, s) to (n, C), whose parameter W is named "mlp.W". `epsilon` (1,) is
    the start of a learned ε. By default ε stays 0, which is the paper's GIN-0.
    """

    reads_graph, roles = True, {"epsilon": "bias"}

    def __init__(self, mlp: Layer, epsilon: Array | None = None) -> None:
        self.mlp, self.epsilon, self.children = mlp, epsilon, [mlp]
        self.params: Arrays = flatten({"mlp": mlp.params})
        if epsilon is not None:
            self.params["epsilon"] = epsilon

    def forward(self, graph: Graph) -> tuple[Array, Any]:
        X, A = graph.X, graph.once("sum", graph.matrix)
        # A learned ε needs a dense X. On a GPU, so does a product that must not wait for its size.
        if self.epsilon is not None or on_gpu(values_of(X)):
            X = dense(X)
        H = A @ X
        H += X if self.epsilon is None else (1 + self.epsilon) * X
        Y, cache = self.mlp.forward(H)
        return Y, (X, A.T if graph.directed else A, cache)

    def backward(self, dY: Array, cache: Any) -> tuple[Array, Arrays]:
        # ∂E/∂X = (1 + ε) dH + Aᵀ dH, and ∂E/∂ε = Σᵢ Xᵢ · dHᵢ
        X, A_T, mlp = cache
        dH, grads = self.mlp.backward(dY, mlp)
        grads = flatten({"mlp": grads})
        if dH is None:
            return None, grads
        dX = A_T @ dH
        dX += dH if self.epsilon is None else (1 + self.epsilon) * dH
        if self.epsilon is not None:
            grads["epsilon"] = row_dots(X, dH).sum(keepdims=True)
        return dX, grads


class Diffuse(Printable):
    """Spread X along the edges, with nothing to learn (Gasteiger, Bojchevski and Günnemann, 2019).

    From Y = X, each hop is Y ← (1 − α) S Y + α X, with GCN's S. Returning to X at every hop keeps
    the nodes from all becoming alike. On labels, this is label propagation.
    `alpha` is 0.1 by default.
    """

    reads_graph = True

    def __init__(self, hops: int, alpha: float = 0.1) -> None:
        self.hops, self.alpha = hops, alpha
        self.params: Arrays = {}

    def forward(self, graph: Graph) -> tuple[Array, Sparse]:
        S, S_T = normalised(graph)
        return self._spread(S, dense(graph.X)), S_T

    def backward(self, dY: Array, S_T: Sparse) -> tuple[Array, Arrays]:
        # Y = p(S) X for a polynomial p, so ∂E/∂X = p(S)ᵀ dY = p(Sᵀ) dY: the same hops, backwards.
        return self._spread(S_T, dY), {}

    def _spread(self, S: Sparse, X: Array) -> Array:
        Y, home = X, self.alpha * X
        for _ in range(self.hops):
            Y = (1 - self.alpha) * (S @ Y) + home
        return Y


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


# The paper's idea on a sparse graph is to learn K numbers for each given edge, under constraints.
# Â and A are then (messages, K), in the order of the graph's `senders`. Each constraint below is
# the one in `minigcn.constraints`, with the entries that have no edge left out.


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

    `name` is "none", "rows", "stc", "orth" or "sym", or several joined by + in forward order.
    `gamma` is the sharpness of `orth`.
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

    Â is (messages, K), `constraint` comes from `edge_constraint`, W (s, K C) holds W₁ … W_K side by
    side, and b is (C,). Â belongs to the edges of `graph`, and `forward` refuses any others.
    It adds no loops: give it `graph.with_loops()` if each node should hear itself.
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
