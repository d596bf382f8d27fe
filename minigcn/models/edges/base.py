"""What the three estimators on edges share: their layers, their features and their saved form."""

import hashlib
import math
from dataclasses import replace
from typing import Any

import numpy as np

from minigcn import graphs, nn
from minigcn.arrays import Array, on_gpu, to_device
from minigcn.errors import InputError
from minigcn.graphs import Graph, Places
from minigcn.graphs.inputs import as_columns, key
from minigcn.graphs.segments import library, values_of
from minigcn.layer import Layer
from minigcn.models.builder import Builder, room_for
from minigcn.models.edges.inputs import KINDS, Features, as_graph, moved
from minigcn.models.estimator import About, Embedder, Stored, checked, warn_if_at_chance
from minigcn.models.inputs import MEAN_RECALL, class_weights, classes_of, mean_recall, places
from minigcn.settings import device_choice

HEADS = 4  # of GAT, where that divides the width of the layer
ANOTHER_GRAPH = (
    "this graph has other edges or nodes than the training graph. The model has learned numbers "
    'for each edge (conv="learned") or for each node (no features), so it cannot predict on '
    "another graph. With features, such as the degrees, the other convolutions can"
)


class EdgeEstimator(Embedder):
    """A subclass gives `fit`, and `_build`, which makes an untrained network from `settings_`.

    A model that learns something for each node or each edge is *tied* to its graph. It keeps a
    digest of the edges and the names of the nodes, to know that graph again in any order.
    """

    _positional = ("conv",)
    device: str = device_choice()
    features_: Features
    digest_: str | None = None

    def _build(self, make: Builder, graph: Any = None) -> Layer:
        raise NotImplementedError

    def _wired(self, graph: Graph) -> Graph:
        """The graph along which the network passes its messages."""
        return graph

    def _builder(self, graph: Graph | None = None) -> Builder:
        """It builds on the device of the settings, or on the GPU that holds this graph."""
        there = graph is not None and on_gpu(values_of(graph.X))
        like = np.zeros(1, self.features_.scale.dtype)
        like = to_device(like, "cuda" if there else self.settings_.device)
        return Builder(self.settings_, like, np.random.default_rng(self.settings_.seed))

    def _prepared(self, graph: Any) -> tuple[Graph, np.ndarray]:
        """A graph as the trained network reads it, and the row that each node has in that."""
        self._require_fitted()
        graph = as_graph(graph)
        identity = self.features_.kind == "identity"
        if identity and graph.n != len(self.features_.scale):
            raise InputError(ANOTHER_GRAPH)
        x, rows = self.features_(graph), np.arange(graph.n)
        order = places(names_of(graph), self.names_, "the graph") if self.digest_ else None
        if order and len(order) == graph.n:
            X, rows = x.X if identity else x.X[order], np.argsort(order)
            ends = Places(rows[np.stack([x.senders, x.receivers], axis=1)])
            x = Graph(X, ends, x.weights, directed=x.directed)
        x = self._wired(x)
        if self.digest_ and digest(x.keys()) != self.digest_:
            raise InputError(ANOTHER_GRAPH)
        return moved(x, next(iter(self.network_.params.values()))), rows

    def _pack(self) -> tuple[About, dict[str, np.ndarray]]:
        features = self.features_
        about = {"features": features.kind, "columns": features.columns, "digest": self.digest_}
        return about, {"shift": features.shift, "scale": features.scale}

    def _unpack(self, about: About, arrays: Stored, graph: Any = None) -> None:
        shift, scale = (checked(arrays, x, arrays["scale"].shape[:1]) for x in ("shift", "scale"))
        if about["features"] not in KINDS or scale.dtype not in (np.float32, np.float64):
            raise ValueError("its features are of no known kind")
        columns = as_columns(about.get("columns"), len(scale))
        self.features_ = Features(about["features"], shift, scale, columns)
        self.digest_ = about.get("digest")
        self.network_ = self._build(replace(self._builder(), most=room_for(arrays)), graph)


def digest(values: np.ndarray) -> str:
    """Text that is the same only for the same values, and does not tell what they are."""
    return hashlib.sha256(values.tobytes()).hexdigest()


def names_of(graph: Graph) -> list[Any] | None:
    """The nodes' names in a form that a file can hold."""
    return [x if type(x) in (str, int) else key(x) for x in graph.names or ()] or None


def released_graph(about: About, arrays: Stored) -> Graph:
    """The training graph, which a file of format 3 holds."""
    told, X = about["graph"], arrays.get("X")
    if X is None:
        values, at = arrays["X.values"], (arrays["X.rows"], arrays["X.columns"])
        X = library(values).coo_array((values, at), shape=tuple(told["shape"]))
    edges, weights = Places(arrays["edges"]), arrays["weights"]
    return Graph(X, edges, weights, directed=told["directed"], names=told["names"])


def targets(labels: np.ndarray, balanced: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The sorted classes, each label's place among them, and the weights of rare classes."""
    if labels.dtype.kind == "f" and (labels % 1).any():
        raise InputError(
            "y holds fractions, which are measurements, and a classifier needs classes. If they "
            "are labels, give them as text"
        )
    if labels.dtype.kind in "iu" and np.ptp(labels) >= len(labels):
        classes_of(labels.astype(float))  # it refuses amounts, which hardly ever repeat
    classes, index = classes_of(labels)
    return classes, index, class_weights(index, balanced)


def warn_if_unlearned(predicted: np.ndarray, index: np.ndarray, weights: Any) -> None:
    """Warn if the training labels are predicted hardly better than by a constant guess."""
    if weights is None:
        warn_if_at_chance(float(np.mean(predicted == index)), np.bincount(index).max() / len(index))
    else:
        warn_if_at_chance(mean_recall(predicted, index), 1 / len(weights), MEAN_RECALL)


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
