"""Layers, each with its backward pass directly under its forward pass.

Inside a network the batch is the last axis: X is (nodes, features, batch), and X[:, :, b] is the
paper's Uᵀ for clip b. One matrix product then aggregates every clip with every Aₖ.
Read `convolution` first, then `operators`, `layers`, `loss` and `optimisers`. The paper's model
needs no more. `graphs` has its baselines, and `deep` has what a deeper model adds.
"""

from minigcn.nn.convolution import GraphConv, PlainConv
from minigcn.nn.deep import BatchNorm, EveryFrame, Residual, TimeConv, fix_statistics
from minigcn.nn.graphs import ARMAConv
from minigcn.nn.layers import Dense, Dropout, Flatten, Max, Mean, ReLU, Sequential, Tanh
from minigcn.nn.loss import L1, BinaryCrossEntropy, Entropy, SoftmaxCrossEntropy, SquaredError
from minigcn.nn.operators import Differential, Fixed, Learned, Powers, WithSelf
from minigcn.nn.optimisers import SGD, Adam, AdamW, AdaptiveRate

__all__ = [
    "ARMAConv",
    "Adam",
    "AdamW",
    "AdaptiveRate",
    "BatchNorm",
    "BinaryCrossEntropy",
    "Dense",
    "Differential",
    "Dropout",
    "Entropy",
    "EveryFrame",
    "Fixed",
    "Flatten",
    "GraphConv",
    "L1",
    "Learned",
    "Max",
    "Mean",
    "PlainConv",
    "Powers",
    "ReLU",
    "Residual",
    "SGD",
    "Sequential",
    "SoftmaxCrossEntropy",
    "SquaredError",
    "Tanh",
    "TimeConv",
    "WithSelf",
    "fix_statistics",
]
