"""From convolutions to a network: the layers between them, the stack, and what is read at the end.

X is (n, C), with a row for each node. The layers of `minigcn.nn` keep their batch in the last axis.
Here it is the first, since a sparse product copies whole rows. Entrywise layers, such as `nn.ReLU`
and `nn.Dropout`, serve both.
"""

import copy
from typing import Any

import numpy as np

from minigcn import nn
from minigcn.arrays import Array, beside, namespace
from minigcn.graphs.graph import Graph
from minigcn.graphs.segments import (
    Sparse,
    gather,
    gather_backward,
    is_sparse,
    segment_sum_backward,
    summing,
)
from minigcn.layer import Arrays, Layer, Printable
from minigcn.nn.deep import Seen


def column_sums(X: Array) -> Array:
    """(n, C) to (C,). As a product with ones, it is several times faster than X.sum(axis=0)."""
    return namespace(X).ones(len(X), dtype=X.dtype) @ X


def row_dots(X: Array, Y: Array) -> Array:
    """(n, …, C) and (n, …, C) to (n, …): the dot product of each row of X with the same of Y."""
    return namespace(X).einsum("...c,...c->...", X, Y)


class Linear(Printable):
    """Y = X W + b, from X (n, s) to Y (n, C). W is (s, C), and b (C,) is optional.

    X may be sparse. It then gets no gradient, which would be dense: only data are ever sparse.
    `input_gradient=False` saves the work of ∂E/∂X in a first layer, where nothing needs it.
    """

    roles = {"W": "weight", "b": "bias"}

    def __init__(self, W: Array, b: Array | None = None, input_gradient: bool = True) -> None:
        self.input_gradient = input_gradient
        self.params: Arrays = {"W": W} if b is None else {"W": W, "b": b}

    def forward(self, X: Array | Sparse) -> tuple[Array, Any]:
        Y = X @ self.params["W"]
        if "b" in self.params:
            Y += self.params["b"]
        return Y, X

    def backward(self, dY: Array, X: Array | Sparse) -> tuple[Array, Arrays]:
        # ∂E/∂X = dY Wᵀ,  ∂E/∂W = Xᵀ dY,  ∂E/∂b = dY summed over the nodes
        grads = {"W": X.T @ dY} | ({"b": column_sums(dY)} if "b" in self.params else {})
        needed = self.input_gradient and not is_sparse(X)
        return dY @ self.params["W"].T if needed else None, grads


class NodeNorm(nn.BatchNorm):
    """`nn.BatchNorm` for X (n, C): each channel has one μ and one σ², over all the nodes.

    It is written out again because sums along the first axis need other code to be fast.
    It takes `gain` and `b`, both (C,), and `epsilon`, which is 1e-5 by default.
    """

    def forward(self, X: Array) -> tuple[Array, Seen]:
        # Y = gain (X − μ) / σ + b
        fixed = self.statistics
        mean = column_sums(X) / len(X) if fixed is None else fixed[0]
        centred = X - mean
        variance = column_sums(centred * centred) / len(X) if fixed is None else fixed[1]
        Y = centred * (self.params["gain"] / (variance + self.epsilon) ** 0.5)
        Y += self.params["b"]
        return Y, Seen(self, centred, mean, variance, fixed is None)

    def backward(self, dY: Array, cache: Seen) -> tuple[Array, Arrays]:
        # ∂E/∂X = gain / σ · (dY − db / n − (X − μ) dgain / (n σ)), as in `nn.BatchNorm`
        n, sigma = len(dY), (cache.variance + self.epsilon) ** 0.5
        db, dgain = column_sums(dY), column_sums(dY * cache.centred) / sigma
        if not cache.of_batch:
            return dY * (self.params["gain"] / sigma), {"gain": dgain, "b": db}
        dX = cache.centred * (-dgain / (n * sigma))
        dX -= db / n
        dX += dY
        dX *= self.params["gain"] / sigma
        return dX, {"gain": dgain, "b": db}


class UnitLength(Printable):
    """Yᵢ = Xᵢ / ‖Xᵢ‖, for each row of X (n, C). A row of zeros stays zero."""

    def __init__(self) -> None:
        self.params: Arrays = {}

    def forward(self, X: Array) -> tuple[Array, tuple[Array, Array]]:
        length = (row_dots(X, X)[:, None] + 1e-12) ** 0.5
        Y = X / length
        return Y, (Y, length)

    def backward(self, dY: Array, cache: tuple[Array, Array]) -> tuple[Array, Arrays]:
        # ∂E/∂Xᵢ = (dYᵢ − Yᵢ (Yᵢ · dYᵢ)) / ‖Xᵢ‖: a move along Xᵢ itself changes nothing.
        Y, length = cache
        return (dY - Y * row_dots(Y, dY)[:, None]) / length, {}


class SparseDropout(nn.Dropout):
    """`nn.Dropout` that also takes a sparse X in CSR form, and draws only for its non-zeros."""

    def forward(self, X: Array | Sparse) -> tuple[Array | Sparse, Any]:
        if self.seed is None or not is_sparse(X):
            return super().forward(X)
        X.sum_duplicates()  # X remembers that it is in order, so no product checks Y again
        # The dropped entries are left out, and not set to 0, so later products have less to do.
        kept, Y = beside(np.flatnonzero(self.mask(X.data.shape)), X.data), copy.copy(X)
        Y.data, Y.indices = X.data.take(kept) / (1 - self.p), X.indices.take(kept)
        Y.indptr = kept.searchsorted(X.indptr).astype(X.indptr.dtype)  # where each row starts
        return Y, None  # a sparse X gets no gradient


class NodeDropout(nn.Dropout):
    """Drop whole rows of X, so that a node must be recognised from some of its neighbours."""

    def forward(self, X: Array) -> tuple[Array, Any]:
        _, scale = super().forward(namespace(X).ones((len(X), 1), dtype=X.dtype))
        return (X if scale is None else X * scale), scale


class Stack(nn.Sequential):
    """`nn.Sequential` for a `Graph`: the features change from layer to layer, and the edges stay.

    A layer that sets `reads_graph = True` is given the graph with the latest features, and any
    other is given the features alone.
    """

    reads_graph = True

    def forward(self, graph: Graph) -> tuple[Array, dict[str, Any]]:
        X, caches = graph.X, {}
        for name, layer in self.layers.items():
            x = graph.with_features(X) if getattr(layer, "reads_graph", False) else X
            X, caches[name] = layer.forward(x)
        return X, caches


class Skip(Stack):
    """Y = X + stack(graph): `nn.Residual` for a `Graph`, so that a deep stack still trains.

    Together, the layers must keep the number of features.
    """

    def forward(self, graph: Graph) -> tuple[Array, dict[str, Any]]:
        Y, caches = super().forward(graph)
        return Y + graph.X, caches

    def backward(self, dY: Array, caches: dict[str, Any]) -> tuple[Array, Arrays]:
        dX, grads = super().backward(dY, caches)
        return dX + dY, grads


class Pool(Printable):
    """From X (n, C) to Y (graphs, C): the sum of the nodes of each graph in a batch.

    With `mean=True`, each sum is divided by the graph's number of nodes.
    """

    reads_graph = True

    def __init__(self, mean: bool = False) -> None:
        self.mean = mean
        self.params: Arrays = {}

    def forward(self, graph: Graph) -> tuple[Array, Any]:
        S = graph.once("pool", lambda: summing(graph.graph_of, graph.graphs, graph.X))
        Y, sizes = S @ graph.X, 1  # the sum by segment
        if self.mean:
            sizes = beside(np.bincount(graph.graph_of)[:, None], Y, Y.dtype)
        return Y / sizes, (graph.graph_of, sizes)

    def backward(self, dY: Array, cache: Any) -> tuple[Array, Arrays]:
        graph_of, sizes = cache
        return segment_sum_backward(dY / sizes, graph_of), {}


class AtRows(Printable):
    """Logits for a loss: from `(graph, rows)` to those rows of `body(graph)`, as (classes, rows).

    `body` is a layer from a Graph to (n, classes), or to (graphs, classes).
    """

    def __init__(self, body: Layer) -> None:
        self.body, self.params, self.children = body, body.params, [body]

    def forward(self, x: tuple[Graph, Array]) -> tuple[Array, Any]:
        graph, rows = x
        Y, cache = self.body.forward(graph)
        return gather(Y, rows).T, (cache, rows, len(Y))

    def backward(self, dlogits: Array, cache: Any) -> tuple[Any, Arrays]:
        body, rows, n = cache
        dX, grads = self.body.backward(gather_backward(dlogits.T, rows, n), body)
        return (dX, None), grads


class AtPairs(AtRows):
    """Logits of links: from `(graph, pairs)` to Zᵢ · Zⱼ for each pair (i, j), as (1, pairs).

    `body` is a layer from a Graph to Z (n, C).
    """

    def forward(self, x: tuple[Graph, Array]) -> tuple[Array, Any]:
        graph, pairs = x
        Z, cache = self.body.forward(graph)
        ends = gather(Z, pairs.T)  # (2, pairs, C)
        return row_dots(ends[0], ends[1])[None], (cache, pairs, ends, len(Z))

    def backward(self, dlogits: Array, cache: Any) -> tuple[Any, Arrays]:
        # Each end of a pair gets the other end, times the pair's gradient.
        body, pairs, ends, n = cache
        dends = (dlogits.T * ends[::-1]).reshape(2 * len(pairs), -1)
        dX, grads = self.body.backward(gather_backward(dends, pairs.T.ravel(), n), body)
        return (dX, None), grads
