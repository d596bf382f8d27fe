"""`NodeClassifier`: the labels of a graph's nodes, from those of a few."""

from __future__ import annotations

from typing import Any

import numpy as np

from minigcn import graphs, nn
from minigcn.arrays import Array, beside, to_numpy
from minigcn.graphs import Graph
from minigcn.graphs.segments import Sparse, values_of
from minigcn.layer import Layer
from minigcn.models.builder import Builder
from minigcn.models.edges.base import EdgeEstimator, as_graph
from minigcn.models.edges.features import Features, moved
from minigcn.models.edges.labels import labels_at, one_hot, split_nodes, warn_if_unlearned
from minigcn.models.edges.layers import convolution, learned
from minigcn.models.estimator import whole_or_nothing
from minigcn.settings import choice, number, part, usual
from minigcn.softmax import softmax
from minigcn.training import fit

HOPS, ALPHA = 8, 0.2  # how `smooth` spreads the logits
GUESS_EVERY, SHARPEN = 5, 2.0  # how often it guesses the unknown labels, and how boldly


class NodeClassifier(EdgeEstimator):
    """Classifies the nodes of a graph, from their features and their neighbours'.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    classes_, history_, network_
        The sorted labels, a list for each quantity of the training, and the layers.
    smooth_ : bool
        Which way was chosen.

    Examples
    --------
    >>> rings = Graph(None, [(0, 1), (1, 2), (2, 0), (2, 3), (3, 4), (4, 5), (5, 3)])
    >>> y = ["left", None, None, None, None, "right"]
    >>> NodeClassifier(epochs=30).fit(rings, y).predict(rings).tolist()
    ['left', 'left', 'left', 'right', 'right', 'right']
    """

    conv: str = choice(
        "gcn", "sage", "gin", "gat", "learned", "none",
        doc='"learned" learns K numbers for each edge. "none" ignores the edges.',
    )  # fmt: skip
    hidden: int = number(32, 1, 4096, "The width of the layers.")
    layers: int = number(2, 1, 64, "The number of convolutions. The last gives the logits.")
    dropout: float = usual("dropout", 0.5)
    smooth: bool | None = choice(
        None, False, True, doc="For graphs in which neighbours tend to agree: spread the logits "
        "along the edges, drop whole nodes in training, and also learn from the network's own "
        "guesses. By default the validation nodes choose, and without them it is False.",
    )  # fmt: skip
    constraint: str = part("rows", 'For "learned": none, rows, stc, orth, sym, or several.', "str")
    K: int = usual("K", 2, 'For "learned": the numbers that are learned for each edge.')
    gamma: float = usual("gamma", 30.0)
    epochs: int = usual("epochs", 200, "An epoch is one step on the whole graph.")
    rate: float = usual("rate", 0.01, "Adam's learning rate for the weights.")
    operator_rate: float = usual("operator_rate", 0.01, "That of the numbers on the edges.")
    weight_decay: float = usual("weight_decay", 5e-4)
    operator_decay: float = usual("operator_decay", 0.0)

    @whole_or_nothing
    def fit(
        self, graph: Graph, y: Any, train: Any = None, validation: Any = None
    ) -> NodeClassifier:
        """Train from scratch. Only the labels of `train` and `validation` are read.

        Parameters
        ----------
        graph : Graph
        y : (n,) labels
        train : (n,) mask, or the nodes' numbers, optional
            By default, the nodes outside `validation` whose label is not None or NaN.
        validation : (n,) mask, or the nodes' numbers, optional
            The network is kept as it was in the epoch that got most of these right.
        """
        graph = as_graph(graph)
        train, validation = split_nodes(y, graph.n, train, validation)
        features, device = Features.of(graph, "identity"), self._device_for(graph)
        classes, T = one_hot(labels_at(y, graph.n, train, "node"), features.scale.dtype)
        T_validation = classes[:, None] == labels_at(y, graph.n, validation, "node")
        x = moved(
            features(graph.with_loops() if self.settings_.conv == "learned" else graph), device
        )

        self.features_, self.classes_, tried = features, classes, []
        undecided = [False, True] if len(validation) and self.settings_.conv != "none" else [False]
        for smooth in undecided if self.smooth is None else [self.smooth]:
            self.smooth_ = smooth
            network = self._build(self._builder(device), graph)
            history = self._train(network, x, (train, T), (validation, T_validation), smooth)
            tried.append((min(history.get("validation", [0])), smooth, network, history))

        _, self.smooth_, network, self.history_ = min(tried, key=lambda one: one[0])
        tied = self.settings_.conv == "learned" or features.kind == "identity"
        self.graph_ = graph.with_features(np.ones((graph.n, 1), np.float32)) if tied else None
        self.network_ = network
        warn_if_unlearned(to_numpy(network.forward((x, train))[0]).argmax(axis=0), T.argmax(axis=0))
        return self

    def _build(self, make: Builder, graph: Any) -> Layer:
        settings, features = self.settings_, self.features_
        layers: dict[str, Layer] = {}
        if features.kind == "sparse":  # a document can spare some words, but few measurements can
            layers["dropout0"] = graphs.SparseDropout(self._heavier(0.4))
        widths = [
            len(features.scale),
            *[settings.hidden] * (settings.layers - 1),
            len(self.classes_),
        ]
        for i, (s, C) in enumerate(zip(widths, widths[1:], strict=False), 1):
            if settings.conv == "learned":
                layers[f"conv{i}"] = learned(
                    make, graph.with_loops(), s, C, settings.constraint, settings.K
                )
            else:
                layers[f"conv{i}"] = convolution(make, settings.conv, s, C, settings.hidden)
            if i < settings.layers:
                layers[f"relu{i}"] = nn.ReLU()
                if settings.conv == "sage":
                    layers[f"unit{i}"] = graphs.UnitLength()
                layers[f"dropout{i}"] = nn.Dropout(settings.dropout)
            if i == settings.layers - 1 and self.smooth_:
                layers["nodes"] = graphs.NodeDropout(self._heavier(0.6))
        if self.smooth_ and settings.conv != "none":
            layers["diffuse"] = graphs.Diffuse(HOPS, ALPHA)
        return graphs.AtRows(graphs.Stack(**layers))

    def _train(self, network: Any, graph: Graph, train: tuple, held: tuple, smooth: bool) -> dict:
        like, everyone = values_of(graph.X), np.arange(graph.n)
        rows, T = train[0], beside(train[1], like)
        batch: tuple = (graph, rows), T

        def batches(epoch: int, rng: np.random.Generator) -> list[tuple]:
            nonlocal batch
            if smooth and epoch and epoch % GUESS_EVERY == 0:
                # What the network says without dropout, sharpened, is its target with dropout.
                # Halfway through, the guesses have come to count as much as the real labels.
                targets, _ = softmax(SHARPEN * network.forward((graph, everyone))[0], axis=0)
                weights = np.full(graph.n, min(1, 2 * epoch / self.settings_.epochs))
                targets[:, beside(rows, like)], weights[rows] = T, graph.n / len(rows)
                batch = (graph, everyone), targets, beside(weights, like, like.dtype)
            return [batch]

        def error() -> float:
            """The share of mistakes. Of two epochs that tie, the more confident one is better."""
            P = to_numpy(softmax(network.forward((graph, held[0]))[0], axis=0)[0])
            right = held[1][P.argmax(axis=0), np.arange(P.shape[1])]
            return 1 - right.mean() + 1e-3 * (1 - (P * held[1]).sum(axis=0).mean()) / len(right)

        names = ["epochs", "rate", "weight_decay", "seed", "progress"]
        names += ["gamma", "operator_rate", "operator_decay"] * (self.settings_.conv == "learned")
        settings = {name: getattr(self.settings_, name) for name in names}
        validation = error if len(held[0]) else None
        return fit(network, batches, nn.SoftmaxCrossEntropy, validation=validation, **settings)

    def predict_proba(self, graph: Graph) -> np.ndarray:
        """(n, classes), in the order of `classes_`. The graph may be another than in training."""
        graph = self._prepared(graph)
        return to_numpy(softmax(self.network_.body.forward(graph)[0], axis=1)[0])

    def predict(self, graph: Graph) -> np.ndarray:
        """(n,): the most probable label of each node."""
        best = self.predict_proba(graph).argmax(axis=1)
        return self.classes_[best]

    def score(self, graph: Graph, y: Any, mask: Any = None) -> float:
        """The share of right labels among the nodes of `mask`, by default all that have a label."""
        predicted = self.predict(graph)
        rows, _ = split_nodes(y, len(predicted), mask, None)
        return float(np.mean(predicted[rows] == labels_at(y, len(predicted), rows, "node")))

    def transform(self, graph: Graph) -> np.ndarray:
        """(n, hidden): the embedding of each node, which is what the last convolution reads."""
        graph = self._prepared(graph)
        layers = list(self.network_.body.layers.items())
        last = [name for name, _ in layers].index(f"conv{self.settings_.layers}")
        H: Array = graphs.Stack(**dict(layers[:last])).forward(graph)[0]
        return self._as_output(to_numpy(H.toarray() if hasattr(H, "toarray") else H))

    @property
    def operators_(self) -> list[Sparse] | None:
        """For "learned", the first layer's K sparse (n, n) matrices: what i takes from j."""
        self._require_fitted()
        if self.settings_.conv != "learned" or self.graph_ is None:
            return None
        layer, looped = self.network_.body.layers["conv1"], self.graph_.with_loops()
        A = to_numpy(layer.constraint.forward(layer.params["A_hat"])[0])
        return [looped.matrix(column.copy()) for column in A.T]

    def _heavier(self, kept: float) -> float:
        """The chance of dropping. With `smooth`, only this part of the usual share is kept."""
        dropout = self.settings_.dropout
        return 1 - kept * (1 - dropout) if self.smooth_ and dropout else dropout
