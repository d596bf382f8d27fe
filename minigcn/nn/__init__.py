"""Layers, each with its backward pass directly under its forward pass.

Inside a network the batch is the last axis: X is (nodes, features, batch), and X[:, :, b] is the
paper's Uᵀ for clip b. One matrix product then aggregates every clip with every Aₖ.
Read `convolution` first, then `operators`, `dense`, `pooling`, `activations`, `loss` and
`optimisers`. `dropout` and `penalties` fight overfitting.
The deep model adds `time`, `normalisation` and `residual`.
"""

from minigcn.nn.activations import ReLU, Tanh
from minigcn.nn.arma import ARMAConv
from minigcn.nn.convolution import GraphConv, PlainConv
from minigcn.nn.dense import Dense, Flatten
from minigcn.nn.dropout import Dropout
from minigcn.nn.loss import BinaryCrossEntropy, SoftmaxCrossEntropy, SquaredError
from minigcn.nn.normalisation import BatchNorm, fix_statistics
from minigcn.nn.operators import Differential, Fixed, Learned, Powers, WithSelf
from minigcn.nn.optimisers import SGD, Adam, AdamW, AdaptiveRate
from minigcn.nn.penalties import L1, Entropy
from minigcn.nn.pooling import Max, Mean
from minigcn.nn.residual import Residual
from minigcn.nn.sequential import Sequential
from minigcn.nn.time import EveryFrame, TimeConv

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
