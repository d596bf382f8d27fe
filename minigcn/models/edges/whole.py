"""`GraphClassifier`: one label for each of many graphs, such as molecules."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from minigcn import nn
from minigcn.arrays import to_device, to_numpy
from minigcn.errors import InputError
from minigcn.graphs import AtRows, Graph, Pool, Skip, Stack
from minigcn.layer import Layer
from minigcn.models.edges.base import EdgeEstimator, Plan
from minigcn.models.edges.features import Features, moved
from minigcn.models.edges.labels import labels_at, one_hot, warn_if_unlearned
from minigcn.models.edges.layers import NewLayers
from minigcn.softmax import softmax
from minigcn.training import fit

EPOCHS, FEWEST_STEPS = 60, 300


@dataclass(eq=False, repr=False)
class GraphClassifier(EdgeEstimator):
    """Classifies whole graphs, which may differ in size.

    Each convolution is followed by batch norm and ReLU, and all but the first are residual.
    The nodes of a graph are then added up, and a small network reads the sum.

    Parameters
    ----------
    conv : {"gin", "gcn", "sage", "gat", "none"}, default "gin"
        "none" is the control that ignores the edges.
    hidden : int, default 32
    layers : int, default 5
        The number of convolutions.
    pool : {"sum", "mean"}, default "sum"
    dropout : float, default 0.3
        Before the last layer.
    epochs : int, optional
        By default 60, or as many as give a small set 300 steps.
    batch_size : int, default 64
    rate : float, default 0.005
        AdamW's first learning rate, which falls to 0 along a cosine.
    weight_decay : float, default 0.1
    seed : int, default 0
    device : {"cpu", "cuda"}, default "cpu"
    progress : bool, default False

    Attributes
    ----------
    classes_, history_, network_
        The sorted labels, a list for each quantity of the training, and the layers.

    Examples
    --------
    >>> def path(n):
    ...     return [(i, i + 1) for i in range(n - 1)]
    >>> shapes = [Graph(None, path(n) + end) for n in (4, 5, 6) for end in ([], [(0, n - 1)])]
    >>> model = GraphClassifier(layers=1, epochs=50).fit(shapes, ["path", "ring"] * 3)
    >>> model.predict([Graph(None, path(7))]).tolist()
    ['path']
    """

    conv: str = "gin"
    _: KW_ONLY
    hidden: int = 32
    layers: int = 5
    pool: str = "sum"
    dropout: float = 0.3
    epochs: int | None = None
    batch_size: int = 64
    rate: float = 0.005
    weight_decay: float = 0.1
    seed: int = 0
    device: str = "cpu"
    progress: bool = False

    def fit(self, graphs: Sequence[Graph], y: Any) -> GraphClassifier:
        """Train from scratch on a list of graphs, with one label each in y."""
        graphs = given = _as_graphs(graphs)
        device = self._device_for(graphs[0])
        features = Features.of(Graph.batch(graphs), "dense" if self.conv == "none" else "degree")
        labels = labels_at(y, len(graphs), np.arange(len(graphs)), "graph")
        classes, T = one_hot(labels, features.scale.dtype)
        plan, graphs = self._plan(outputs=len(classes)), [features(graph) for graph in graphs]
        network = self._build(plan, features, None, NewLayers(plan.seed, T.dtype, device))
        steps = min(math.ceil(len(graphs) / plan.batch_size), len(graphs) // 2)

        def batches(epoch: int, rng: np.random.Generator) -> Iterator[tuple]:
            for part in np.array_split(rng.permutation(len(graphs)), steps):
                batch = moved(Graph.batch([graphs[i] for i in part]), device)
                yield (batch, np.arange(len(part))), to_device(T[:, part], device)

        self.history_ = fit(
            network,
            batches,
            nn.SoftmaxCrossEntropy,
            epochs=max(EPOCHS, FEWEST_STEPS // steps) if self.epochs is None else self.epochs,
            optimiser="adamw",
            schedule="cosine",
            **{name: getattr(self, name) for name in ("rate", "weight_decay", "seed", "progress")},
        )
        self._keep(plan, features, network, None)
        self.classes_ = classes
        warn_if_unlearned(self.predict(given), labels)
        return self

    def _build(self, plan: Plan, features: Features, graph: Any, new: NewLayers) -> Layer:
        if plan.conv == "learned":
            raise InputError(
                "conv='learned' learns numbers for the edges of one graph, so it has none for a "
                "new graph. Use it with NodeClassifier, or choose 'gat', which computes its own"
            )
        C, blocks = plan.hidden, dict[str, Layer]()
        for i, s in enumerate([len(features.scale), *[C] * (plan.layers - 1)], 1):
            conv = new.convolution(plan.conv, s, C, C, norm=True)
            block = Stack if i == 1 else Skip
            blocks[f"block{i}"] = block(conv=conv, norm=new.norm(C), relu=nn.ReLU())
        blocks |= {"pool": Pool(plan.pool == "mean"), "norm": new.norm(C)}
        embed = Stack(**blocks, dense=new.linear(C, C), relu=nn.ReLU())
        readout = new.linear(C, plan.outputs)
        return AtRows(Stack(embed=embed, dropout=nn.Dropout(plan.dropout), readout=readout))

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
        n = len(predicted := self.predict(graphs))
        return float(np.mean(predicted == labels_at(y, n, np.arange(n), "graph")))

    def transform(self, graphs: Sequence[Graph]) -> np.ndarray:
        """(graphs, hidden): the embedding of each graph, which is what the last layer reads."""
        self._require_fitted()
        return self._through(self.network_.body.layers["embed"], graphs)

    def _through(self, layer: Layer, graphs: Sequence[Graph]) -> np.ndarray:
        graphs, size = _as_graphs(graphs), self.plan_.batch_size
        batches = (Graph.batch(graphs[i : i + size]) for i in range(0, len(graphs), size))
        return np.concatenate([to_numpy(layer.forward(self._prepared(b))[0]) for b in batches])

    def __sklearn_tags__(self) -> Any:
        """Tells scikit-learn that this is a classifier, so that it stratifies its folds."""
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(True), classifier_tags=ClassifierTags())


def _as_graphs(graphs: Any) -> list[Graph]:
    graphs = list(graphs) if np.iterable(graphs) else [graphs]
    if not graphs or not all(isinstance(graph, Graph) and graph.graphs == 1 for graph in graphs):
        raise InputError("expected a list of one or more minigcn.Graph, none of them a batch")
    return graphs
