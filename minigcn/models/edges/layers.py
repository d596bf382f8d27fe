"""New layers with random weights, by the name of their convolution."""

import math

import numpy as np

from minigcn import graphs, nn
from minigcn.arrays import Array, to_device
from minigcn.constraints.names import step_names
from minigcn.errors import InputError
from minigcn.layer import Layer

CONVOLUTIONS = ("gcn", "sage", "gin", "gat", "learned", "none")
HEADS = 4  # of GAT, where that divides the width of the layer


class NewLayers:
    """Makes layers of one dtype on one device, with no more than `most` parameters in all."""

    def __init__(self, seed: int, dtype: np.dtype, device: str, most: int = 2**30) -> None:
        self.rng, self.dtype, self.device = np.random.default_rng(seed), dtype, device
        self.most, self.count = most, 0

    def uniform(self, shape: tuple[int, ...], limit: float, centre: Array = 0.0) -> Array:
        self.count += math.prod(shape)
        if self.count > self.most:
            raise InputError(f"the network would have more than {self.most:,} parameters")
        values = centre + self.rng.uniform(-limit, limit, shape)
        return to_device(values.astype(self.dtype), self.device)

    def weights(self, s: int, C: int) -> Array:
        """(s, C), of the size that keeps a signal's variance (Glorot and Bengio, 2010)."""
        return self.uniform((s, C), (6 / (s + C)) ** 0.5)

    def zeros(self, C: int) -> Array:
        return self.uniform((C,), 0)

    def linear(self, s: int, C: int) -> graphs.Linear:
        return graphs.Linear(self.weights(s, C), self.zeros(C))

    def norm(self, C: int) -> Layer:
        return graphs.NodeNorm(1 + self.zeros(C), self.zeros(C))

    def convolution(self, conv: str, s: int, C: int, hidden: int, norm: bool = False) -> Layer:
        """From s features to C. GIN's own network is `hidden` wide, and may have a batch norm."""
        if conv == "gcn":
            return graphs.GCNConv(self.weights(s, C), self.zeros(C))
        if conv == "sage":
            return graphs.SAGEConv(self.weights(s, C), self.weights(s, C), self.zeros(C))
        if conv == "gat":
            K = math.gcd(HEADS, C) if hidden == C else 1  # the logits come from one head
            a_sender, a_receiver = self.weights(K, C // K), self.weights(K, C // K)
            return graphs.GATConv(self.weights(s, C), a_sender, a_receiver, self.zeros(C))
        if conv == "gin" and norm:  # a bias just before a batch norm would be subtracted again
            first, second = (graphs.Linear(self.weights(*io)) for io in [(s, hidden), (hidden, C)])
            mlp = nn.Sequential(first=first, norm=self.norm(hidden), relu=nn.ReLU(), second=second)
            return graphs.GINConv(mlp)
        if conv == "gin":
            first, second = self.linear(s, hidden), self.linear(hidden, C)
            return graphs.GINConv(nn.Sequential(first=first, relu=nn.ReLU(), second=second))
        return self.linear(s, C)

    def learned(self, graph: graphs.Graph, s: int, C: int, constraint: str, K: int) -> Layer:
        """Â starts where A is near the given graph, with a little noise to tell the K apart."""
        if set(step_names(constraint)) <= {"sym"}:  # A is Â, which starts as GCN's matrix
            scale = graph.degrees**-0.5
            start = scale[graph.receivers] * graph.weights * scale[graph.senders]
        else:  # a softmax follows, and exp log w = w
            start = np.log(graph.weights)
        A_hat = self.uniform((len(start), K), 0.02, start[:, None])
        on_edges = graphs.edge_constraint(constraint, graph)
        return graphs.LearnedConv(graph, A_hat, on_edges, self.weights(s, K * C), self.zeros(C))
