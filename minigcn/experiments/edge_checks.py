"""The cases of `minigcn gradcheck` for the layers on edges."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minigcn import graphs
from minigcn.arrays import Array
from minigcn.layer import Arrays, Layer

N, S, C, K = 6, 3, 2, 4  # the nodes, the features in and out, and the heads or operators
EDGES = [(0, 1), (1, 2), (2, 0), (3, 1), (4, 4), (4, 3)]  # with a loop, and node 5 by itself
WEIGHTS = [1.0, 0.5, 2.0, 1.5, 0.7, 1.2]
INDEX = np.array([2, 0, 2, 2, 4, 0])


class Operation:
    """A function and its backward pass, `backward(dy, y)`, as a layer."""

    def __init__(self, function: Callable, derivative: Callable) -> None:
        self.function, self.derivative = function, derivative
        self.params: Arrays = {}

    def forward(self, x: Array) -> tuple[Array, Array]:
        y = self.function(x)
        return y, y

    def backward(self, dy: Array, y: Array) -> tuple[Array, Arrays]:
        return self.derivative(dy, y), {}


def edge_cases(draw: Callable[..., Array]) -> dict[str, tuple[Layer, Any]]:
    """Each layer and an input for it, by name. `draw(*shape)` gives a random array."""
    X, g = draw(N, S), graphs
    # The graph is directed, so that a backward pass which forgets to transpose A fails.
    arrows, lines = g.Graph(X, EDGES, WEIGHTS, directed=True), g.Graph(X, EDGES, WEIGHTS)
    batch = g.Graph.batch([arrows, g.Graph(draw(2, S), [(0, 1)])])

    def gcn() -> Layer:
        return g.GCNConv(draw(S, C), draw(C))

    def learned(name: str) -> tuple[Layer, Any]:
        graph = lines if "sym" in name else arrows
        A_hat, constraint = draw(len(graph.senders), K), g.edge_constraint(name, graph, 2.0)
        return g.LearnedConv(graph, A_hat, constraint, draw(S, K * C), draw(C)), graph

    operations = {
        "gather": (lambda x: g.gather(x, INDEX), lambda dy, _: g.gather_backward(dy, INDEX, N)),
        "segment_sum": (
            lambda x: g.segment_sum(x, INDEX, N),
            lambda dy, _: g.segment_sum_backward(dy, INDEX),
        ),
        "segment_softmax": (
            lambda x: g.segment_softmax(x, INDEX, N),
            lambda dy, y: g.segment_softmax_backward(dy, y, INDEX, N),
        ),
    }
    constraints = "none", "rows", "stc", "orth", "sym", "sym+orth", "orth+rows", "orth+stc"
    cases: dict[str, tuple[Layer, Any]] = {
        **{name: (Operation(*pair), X) for name, pair in operations.items()},
        "Linear": (g.Linear(draw(S, C), draw(C)), X),
        "NodeNorm": (g.NodeNorm(draw(S), draw(S)), X),
        "UnitLength": (g.UnitLength(), X),
        "GCNConv": (gcn(), arrows),
        "SAGEConv": (g.SAGEConv(draw(S, C), draw(S, C), draw(C)), arrows),
        "GINConv": (g.GINConv(g.Linear(draw(S, C), draw(C)), draw(1)), arrows),
        "GINConv, ε = 0": (g.GINConv(g.Linear(draw(S, C), draw(C))), lines),
        "GATConv": (g.GATConv(draw(S, K * C), draw(K, C), draw(K, C), draw(K * C)), arrows),
        **{f"LearnedConv, {name}": learned(name) for name in constraints},
        "Diffuse": (g.Diffuse(3), arrows),
        "Pool, sum": (g.Pool(), batch),
        "Pool, mean": (g.Pool(mean=True), batch),
        "Stack": (g.Stack(conv=gcn(), unit=g.UnitLength(), pool=g.Pool()), batch),
        "Skip": (g.Skip(conv=g.GCNConv(draw(S, S), draw(S))), arrows),
        "SparseDropout": (g.SparseDropout(), X),
        "NodeDropout": (g.NodeDropout(), X),
        "AtRows": (g.AtRows(gcn()), (arrows, INDEX)),
        "AtPairs": (g.AtPairs(gcn()), (arrows, np.array(EDGES))),
    }
    return {f"edges {name}": case for name, case in cases.items()}
