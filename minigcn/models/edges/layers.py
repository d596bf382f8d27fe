"""New layers with random weights, by the name of their convolution."""

import math

import numpy as np

from minigcn import graphs, nn
from minigcn.arrays import Array
from minigcn.constraints.composition import step_names
from minigcn.layer import Layer
from minigcn.models.builder import Builder

HEADS = 4  # of GAT, where that divides the width of the layer


def zeros(make: Builder, C: int) -> Array:
    return make.uniform((C,), 0)


def linear(make: Builder, s: int, C: int) -> graphs.Linear:
    return graphs.Linear(make.glorot(s, C), zeros(make, C))


def node_norm(make: Builder, C: int) -> Layer:
    return graphs.NodeNorm(1 + zeros(make, C), zeros(make, C))


def convolution(make: Builder, conv: str, s: int, C: int, hidden: int, norm: bool = False) -> Layer:
    """From s features to C. GIN's own network is `hidden` wide, and may have a batch norm."""
    if conv == "gcn":
        return graphs.GCNConv(make.glorot(s, C), zeros(make, C))
    if conv == "sage":
        return graphs.SAGEConv(make.glorot(s, C), make.glorot(s, C), zeros(make, C))
    if conv == "gat":
        K = math.gcd(HEADS, C) if hidden == C else 1  # the logits come from one head
        a_sender, a_receiver = make.glorot(K, C // K), make.glorot(K, C // K)
        return graphs.GATConv(make.glorot(s, C), a_sender, a_receiver, zeros(make, C))
    if conv == "gin" and norm:  # a bias just before a batch norm would be subtracted again
        first, second = (graphs.Linear(make.glorot(*io)) for io in [(s, hidden), (hidden, C)])
        mlp = nn.Sequential(
            first=first, norm=node_norm(make, hidden), relu=nn.ReLU(), second=second
        )
        return graphs.GINConv(mlp)
    if conv == "gin":
        first, second = linear(make, s, hidden), linear(make, hidden, C)
        return graphs.GINConv(nn.Sequential(first=first, relu=nn.ReLU(), second=second))
    return linear(make, s, C)


def learned(make: Builder, graph: graphs.Graph, s: int, C: int, constraint: str, K: int) -> Layer:
    """Â starts where A is near the given graph, with a little noise to tell the K apart."""
    if set(step_names(constraint)) <= {"sym"}:  # A is Â, which starts as GCN's matrix
        scale = graph.degrees**-0.5
        start = scale[graph.receivers] * graph.weights * scale[graph.senders]
    else:  # a softmax follows, and exp log w = w
        start = np.log(graph.weights)
    A_hat = make.uniform((len(start), K), 0.02, start[:, None])
    on_edges = graphs.edge_constraint(constraint, graph)
    return graphs.LearnedConv(graph, A_hat, on_edges, make.glorot(s, K * C), zeros(make, C))
