"""GCN, GraphSAGE and GIN: each gathers its neighbours' features, and adds them with fixed weights.

`forward` takes a `Graph` and returns the new features Y (n, C). `backward` returns ∂E/∂X for the
graph's X. Gathering and adding is one sparse product A X, and the backward pass of that is Aᵀ dY:
the gradients travel back along the same edges.
"""

from typing import Any

from minigcn.arrays import Array
from minigcn.graphs.graph import Graph
from minigcn.graphs.networks import Linear, column_sums, row_dots
from minigcn.graphs.segments import Sparse, is_sparse
from minigcn.layer import Arrays, Layer, Printable, flatten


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

    >>> graph = Graph([[2.0], [4.0], [9.0]], [(0, 1)])
    >>> GCNConv(np.ones((1, 1)), np.zeros(1)).forward(graph)[0].ravel()
    array([3., 3., 9.])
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

    Parameters
    ----------
    mlp : layer from (n, s) to (n, C)
        Its parameter W is named "mlp.W".
    epsilon : (1,) array, optional
        The start of a learned ε, which needs a dense X. By default ε stays 0: the paper's GIN-0.
    """

    reads_graph, roles = True, {"epsilon": "bias"}

    def __init__(self, mlp: Layer, epsilon: Array | None = None) -> None:
        self.mlp, self.epsilon, self.children = mlp, epsilon, [mlp]
        self.params: Arrays = flatten({"mlp": mlp.params})
        if epsilon is not None:
            self.params["epsilon"] = epsilon

    def forward(self, graph: Graph) -> tuple[Array, Any]:
        X, A = graph.X, graph.once("sum", graph.matrix)
        if self.epsilon is not None and is_sparse(X):
            X = X.toarray()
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
        return self._spread(S, graph.X.toarray() if is_sparse(graph.X) else graph.X), S_T

    def backward(self, dY: Array, S_T: Sparse) -> tuple[Array, Arrays]:
        # Y = p(S) X for a polynomial p, so ∂E/∂X = p(S)ᵀ dY = p(Sᵀ) dY: the same hops, backwards.
        return self._spread(S_T, dY), {}

    def _spread(self, S: Sparse, X: Array) -> Array:
        Y, home = X, self.alpha * X
        for _ in range(self.hops):
            Y = (1 - self.alpha) * (S @ Y) + home
        return Y
