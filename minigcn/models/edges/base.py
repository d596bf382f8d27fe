"""What the three estimators on edges share: their settings, their inputs and their saved form."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from minigcn.arrays import on_gpu, to_device
from minigcn.errors import InputError
from minigcn.graphs import Graph
from minigcn.graphs.segments import is_sparse, library, values_of
from minigcn.layer import Layer
from minigcn.models.builder import Builder, room_for
from minigcn.models.edges.features import KINDS, Features, moved, on_host
from minigcn.models.estimator import About, Embedder, Stored, checked
from minigcn.settings import device_choice


class EdgeEstimator(Embedder):
    """A subclass gives `fit`, and `_build`, which makes an untrained network from `settings_`."""

    _positional = ("conv",)
    device: str = device_choice()
    features_: Features
    graph_: Graph | None = None  # the training graph, if the model is tied to it
    smooth_ = False

    def _build(self, make: Builder, graph: Any) -> Layer:
        raise NotImplementedError

    def _builder(self, device: str) -> Builder:
        like = to_device(np.zeros(1, self.features_.scale.dtype), device)
        return Builder(self.settings_, like, np.random.default_rng(self.settings_.seed))

    def _device_for(self, graph: Graph) -> str:
        return "cuda" if on_gpu(values_of(graph.X)) else self.settings_.device

    def _prepared(self, graph: Any) -> Graph:
        """A graph as the trained network reads it."""
        self._require_fitted()
        graph, own = as_graph(graph), self.graph_
        if self.features_.kind == "identity" and own is not None and not same_edges(graph, own):
            raise InputError(
                "the training graph had no features, so this model has learned a vector for each "
                "of its nodes, and cannot predict on another graph. Train it with features, such "
                "as the degrees"
            )
        graph = graph.with_loops() if self.settings_.conv == "learned" else graph
        like = next(iter(self.network_.params.values()))
        return moved(self.features_(graph), "cuda" if on_gpu(like) else "cpu")

    def _pack(self) -> tuple[About, dict[str, np.ndarray]]:
        about: About = {"features": self.features_.kind, "smooth": self.smooth_}
        arrays = {"shift": self.features_.shift, "scale": self.features_.scale}
        if self.graph_ is not None:
            about["graph"], held = _packed(self.graph_)
            arrays |= held
        return about, arrays

    def _unpack(self, about: About, arrays: Stored) -> None:
        shift, scale = (checked(arrays, x, arrays["scale"].shape[:1]) for x in ("shift", "scale"))
        if about["features"] not in KINDS or scale.dtype not in (np.float32, np.float64):
            raise ValueError("its features are of no known kind")
        self.features_, self.smooth_ = Features(about["features"], shift, scale), about["smooth"]
        self.graph_ = _unpacked(about["graph"], arrays) if "graph" in about else None
        make = replace(self._builder(self.settings_.device), most=room_for(arrays))
        self.network_ = self._build(make, self.graph_)


def _packed(graph: Graph) -> tuple[About, dict[str, np.ndarray]]:
    X, names = on_host(graph.X), graph.names
    if names and not all(isinstance(name, str) for name in names):
        names = None  # JSON would change them, and `pairs` can always give the nodes' numbers
    about = {"shape": X.shape, "directed": graph.directed, "names": names}
    arrays = {"edges": np.stack([graph.senders, graph.receivers], 1), "weights": graph.weights}
    if is_sparse(X):
        X = X.tocoo()
        return about, arrays | {"X.values": X.data, "X.rows": X.row, "X.columns": X.col}
    return about, arrays | {"X": X}


def _unpacked(about: About, arrays: Stored) -> Graph:
    X = arrays.get("X")
    if X is None:
        values, places = arrays["X.values"], (arrays["X.rows"], arrays["X.columns"])
        X = library(values).coo_array((values, places), shape=tuple(about["shape"]))
    edges, weights = arrays["edges"], arrays["weights"]
    return Graph(X, edges, weights, directed=about["directed"], names=about["names"])


def same_edges(one: Graph, other: Graph) -> bool:
    return one.n == other.n and np.array_equal(one.keys(), other.keys())


def as_graph(graph: Any) -> Graph:
    """A Graph, which may come in a list of one, as `read_graphs` gives it."""
    graph = graph[0] if isinstance(graph, Sequence) and len(graph) == 1 else graph
    if not isinstance(graph, Graph):
        raise InputError(f"expected one minigcn.Graph, got {type(graph).__name__}")
    return graph
