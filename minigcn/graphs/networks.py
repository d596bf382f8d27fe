"""From layers to a network: a stack of them, and what is read from its nodes at the end."""

from typing import Any

import numpy as np

from minigcn import nn
from minigcn.arrays import Array, beside
from minigcn.graphs.graph import Graph
from minigcn.graphs.nodewise import row_dots
from minigcn.graphs.segments import gather, gather_backward, segment_sum_backward, summing
from minigcn.layer import Arrays, Layer, Printable


class Stack(nn.Sequential):
    """`nn.Sequential` for a `Graph`: the features change from layer to layer, and the edges stay.

    A layer that sets `reads_graph = True` is given the graph with the latest features, and any
    other is given the features alone.

    Parameters
    ----------
    **layers : layers, in the order in which they run

    Examples
    --------
    >>> from minigcn.graphs import GCNConv
    >>> stack = Stack(conv=GCNConv(np.ones((1, 1)), np.zeros(1)), relu=nn.ReLU())
    >>> stack.forward(Graph([[2.0], [4.0]], [(0, 1)]))[0].ravel()
    array([3., 3.])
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

    Parameters
    ----------
    **layers : layers, in the order in which they run
        Together they must keep the number of features.

    Examples
    --------
    >>> Skip(relu=nn.ReLU()).forward(Graph([[-1.0], [3.0]], []))[0].ravel()
    array([-1.,  6.])
    """

    def forward(self, graph: Graph) -> tuple[Array, dict[str, Any]]:
        Y, caches = super().forward(graph)
        return Y + graph.X, caches

    def backward(self, dY: Array, caches: dict[str, Any]) -> tuple[Array, Arrays]:
        dX, grads = super().backward(dY, caches)
        return dX + dY, grads


class Pool(Printable):
    """From X (n, C) to Y (graphs, C): the sum of the nodes of each graph in a batch.

    Parameters
    ----------
    mean : bool, default False
        Whether to divide each sum by the graph's number of nodes.

    Examples
    --------
    >>> Pool().forward(Graph.batch([Graph(None, [(0, 1)]), Graph(None, [(0, 2)])]))[0].ravel()
    array([2., 3.], dtype=float32)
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

    Parameters
    ----------
    body : layer from a Graph to (n, classes), or to (graphs, classes)

    Examples
    --------
    >>> AtRows(Stack()).forward((Graph([[5.0], [6.0], [7.0]], []), [2, 0]))[0]
    array([[7., 5.]])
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

    Parameters
    ----------
    body : layer from a Graph to Z (n, C)

    Examples
    --------
    >>> AtPairs(Stack()).forward((Graph([[5.0], [6.0], [7.0]], []), np.array([[2, 0]])))[0]
    array([[35.]])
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
