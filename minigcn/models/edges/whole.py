"""`GraphClassifier`: one label for each of many graphs, such as molecules."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from minigcn import nn
from minigcn.arrays import beside, to_numpy
from minigcn.errors import InputError
from minigcn.graphs import AtRows, Graph, Pool, Skip, Stack
from minigcn.layer import Layer
from minigcn.models.builder import Builder
from minigcn.models.edges import base
from minigcn.models.edges.base import EdgeEstimator, linear, node_norm
from minigcn.models.edges.inputs import Features, labelled, moved, plain, read_labels
from minigcn.models.estimator import whole_or_nothing
from minigcn.settings import choice, number, usual
from minigcn.softmax import softmax
from minigcn.training import fit
from minigcn.training.descent import descent_settings

EPOCHS, FEWEST_STEPS = 60, 300


class GraphClassifier(EdgeEstimator):
    """Classifies whole graphs, which may differ in size.

    Each convolution is followed by batch norm and ReLU, and all but the first are residual.
    The nodes of a graph are then added up, and a small network reads the sum.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    classes_, history_, network_
        The sorted labels, a list for each quantity of the training, and the layers.
    """

    _task = "classifier"
    conv: str = choice("gin", "gcn", "sage", "gat", "none", doc='"none" ignores the edges.')
    hidden: int = number(32, 1, 4096, "The width of the layers.")
    layers: int = number(5, 1, 64, "The number of convolutions.")
    pool: str = choice("sum", "mean", doc="How a graph's nodes are put together.")
    dropout: float = usual("dropout", 0.3, "The share of features dropped before the last layer.")
    epochs: int | None = usual("epochs", None, "60, or as many as give a small set 300 steps.")
    batch_size: int = number(64, 2, doc="The most graphs in one step.")
    rate: float = usual("rate", 0.005, "AdamW's first rate, which falls to 0 along a cosine.")
    weight_decay: float = usual("weight_decay", 0.1)
    balanced: bool | str = usual("balanced", "auto")

    @whole_or_nothing
    def fit(self, graphs: Sequence[Graph], y: Any) -> GraphClassifier:
        """Train from scratch on a list of graphs, with one label each in y."""
        settings, (given, labels) = self.settings_, _with_labels(graphs, y)
        self.classes_, index, weights = base.targets(labels, settings.balanced)
        union = Graph.batch(given)
        self.features_ = Features.of(union, "dense" if settings.conv == "none" else "degree")
        graphs, make = [self.features_(graph) for graph in given], self._builder(union)
        self.network_, like = self._build(make), make.like
        T = np.arange(len(self.classes_))[:, None] == index
        rarity = None if weights is None else make.array(weights)
        steps = min(math.ceil(len(graphs) / settings.batch_size), len(graphs) // 2)

        def batches(epoch: int, rng: np.random.Generator) -> Iterator[tuple]:
            for part in np.array_split(rng.permutation(len(graphs)), steps):
                batch = moved(Graph.batch([graphs[i] for i in part]), like)
                yield (batch, np.arange(len(part))), beside(T[:, part], like, like.dtype)

        loss = partial(nn.SoftmaxCrossEntropy, class_weights=rarity)
        more = descent_settings(settings) | {"seed": settings.seed, "progress": settings.progress}
        more["epochs"] = settings.epochs or max(EPOCHS, FEWEST_STEPS // steps)
        more |= {"optimiser": "adamw", "schedule": "cosine"}
        self.history_ = fit(self.network_, batches, loss, **more)
        base.warn_if_unlearned(self.predict_proba(given).argmax(axis=1), index, weights)
        return self

    def _build(self, make: Builder, graph: Any = None) -> Layer:
        settings, features = self.settings_, self.features_
        C, blocks = settings.hidden, dict[str, Layer]()
        for i, s in enumerate([len(features.scale), *[C] * (settings.layers - 1)], 1):
            conv = base.convolution(make, settings.conv, s, C, C, norm=True)
            block = Stack if i == 1 else Skip
            blocks[f"block{i}"] = block(conv=conv, norm=node_norm(make, C), relu=nn.ReLU())
        blocks |= {"pool": Pool(settings.pool == "mean"), "norm": node_norm(make, C)}
        embed = Stack(**blocks, dense=linear(make, C, C), relu=nn.ReLU())
        readout = linear(make, C, len(self.classes_))
        return AtRows(Stack(embed=embed, dropout=nn.Dropout(settings.dropout), readout=readout))

    def predict_proba(self, graphs: Sequence[Graph]) -> np.ndarray:
        """(graphs, classes), in the order of `classes_`."""
        self._require_fitted()
        return softmax(self._through(self.network_.body, graphs), axis=1)[0]

    def predict(self, graphs: Sequence[Graph]) -> np.ndarray:
        """(graphs,): the most probable label of each graph."""
        best = self.predict_proba(graphs).argmax(axis=1)
        return self.classes_[best]

    def score(self, graphs: Sequence[Graph], y: Any) -> float:
        """The share of graphs that get the right label."""
        graphs, labels = _with_labels(graphs, y)
        return float(np.mean(self.predict(graphs) == labels))

    def transform(self, graphs: Sequence[Graph]) -> np.ndarray:
        """(graphs, hidden): the embedding of each graph, which is what the last layer reads."""
        self._require_fitted()
        return self._as_output(self._through(self.network_.body.layers["embed"], graphs))

    def _through(self, layer: Layer, graphs: Sequence[Graph]) -> np.ndarray:
        graphs, size = _as_graphs(graphs), self.settings_.batch_size
        batches = (Graph.batch(graphs[i : i + size]) for i in range(0, len(graphs), size))
        return np.concatenate([to_numpy(layer.forward(self._prepared(b)[0])[0]) for b in batches])


def _as_graphs(graphs: Any) -> list[Graph]:
    graphs = list(graphs) if np.iterable(graphs) else [graphs]
    if not graphs or not all(isinstance(graph, Graph) and graph.graphs == 1 for graph in graphs):
        raise InputError("expected a list of one or more minigcn.Graph, none of them a batch")
    return graphs


def _with_labels(graphs: Any, y: Any) -> tuple[list[Graph], np.ndarray]:
    """The graphs that have a label, and those labels."""
    graphs = _as_graphs(graphs)
    labels, known = read_labels(y, len(graphs), "graph")
    rows = labelled(np.ones(len(graphs), bool), known, "graphs")
    return [graphs[i] for i in rows], plain(labels[rows])
