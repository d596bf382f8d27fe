"""Random small graphs, and one of each layer to run on them."""

import numpy as np
from hypothesis import strategies as st

from minigcn import Graph, graphs, nn

S, C, K = 3, 2, 4


def random_edges(rng, n, directed, density=0.4):
    """Each edge once, in any order, with loops, and often with nodes that have no edge."""
    there = rng.random((n, n)) < density
    edges = rng.permutation(np.argwhere(there if directed else np.triu(there)))
    return edges, rng.uniform(0.5, 2, len(edges))


@st.composite
def drawn(draw, directed=None):
    """A graph of one to seven nodes, from no edges to all of them, and a random generator."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    n, density = draw(st.integers(1, 7)), draw(st.sampled_from([0.4, 0.15, 0.0, 1.0]))
    directed = draw(st.booleans()) if directed is None else directed
    edges, weights = random_edges(rng, n, directed, density)
    return Graph(rng.normal(size=(n, S)), edges, weights, directed=directed), rng


def make(name, new):
    """The layer of that name, with parameters from `new(*shape)`."""
    if name == "gin":
        first, second = graphs.Linear(new(S, K), new(K)), graphs.Linear(new(K, C), new(C))
        return graphs.GINConv(nn.Sequential(a=first, tanh=nn.Tanh(), b=second), new(1))
    return {
        "gcn": lambda: graphs.GCNConv(new(S, C), new(C)),
        "sage": lambda: graphs.SAGEConv(new(S, C), new(S, C), new(C)),
        "gat": lambda: graphs.GATConv(new(S, K * C), new(K, C), new(K, C), new(K * C)),
        "diffuse": lambda: graphs.Diffuse(3, 0.2),
    }[name]()


LAYERS = ["gcn", "sage", "gin", "gat", "diffuse"]


def both_passes(layer, x, dY=None):
    """Y, ∂E/∂X and the gradients. By default E = Σ sin Y, which treats all the nodes alike."""
    Y, cache = layer.forward(x)
    return Y, *layer.backward(np.cos(Y) if dY is None else dY, cache)
