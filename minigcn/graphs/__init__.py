"""Graphs given as edges, where time and memory grow with the edges and never with n².

Read `graph` first, then `segments`, `convolutions` and `networks`.
The other files hold no mathematics: they turn arrays, tables and files into a `Graph`.
"""

from minigcn.graphs.convolutions import (
    Diffuse,
    GATConv,
    GCNConv,
    GINConv,
    LearnedConv,
    SAGEConv,
    edge_constraint,
)
from minigcn.graphs.graph import Graph
from minigcn.graphs.inputs import Places
from minigcn.graphs.networks import (
    AtPairs,
    AtRows,
    Linear,
    NodeDropout,
    NodeNorm,
    Pool,
    Skip,
    SparseDropout,
    Stack,
    UnitLength,
)
from minigcn.graphs.readers import read_graphs
from minigcn.graphs.segments import (
    gather,
    gather_backward,
    segment_softmax,
    segment_softmax_backward,
    segment_sum,
    segment_sum_backward,
)

__all__ = [
    "AtPairs",
    "AtRows",
    "Diffuse",
    "GATConv",
    "GCNConv",
    "GINConv",
    "Graph",
    "LearnedConv",
    "Linear",
    "NodeDropout",
    "NodeNorm",
    "Places",
    "Pool",
    "SAGEConv",
    "Skip",
    "SparseDropout",
    "Stack",
    "UnitLength",
    "edge_constraint",
    "gather",
    "gather_backward",
    "read_graphs",
    "segment_softmax",
    "segment_softmax_backward",
    "segment_sum",
    "segment_sum_backward",
]
