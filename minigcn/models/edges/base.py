"""What the three estimators on edges share: their settings, their inputs and their saved form."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from minigcn.arrays import on_gpu
from minigcn.errors import InputError
from minigcn.graphs import Graph
from minigcn.graphs.sparse import is_sparse, library, values_of
from minigcn.layer import Layer
from minigcn.models.edges.features import KINDS, Features, moved, on_host
from minigcn.models.edges.layers import CONVOLUTIONS, NewLayers
from minigcn.models.estimator import About, Estimator, Stored, require_seed_and_device
from minigcn.models.packing import checked, pack_network, unpack_network
from minigcn.parts import annealed, set_gamma
from minigcn.settings import Settings, choice, number


@dataclass(frozen=True)
class Plan(Settings):
    """What a network on edges is made of. A fitted model keeps its plan, whatever is set later."""

    conv: str = choice(*CONVOLUTIONS, doc="The kind of convolution.")
    hidden: int = number(32, 1, 4096, "The width of the layers.")
    layers: int = number(2, 1, 64, "The number of convolutions.")
    dropout: float = number(0.0, 0, 0.99, "The chance that a feature is dropped in training.")
    seed: int = number(0, 0, doc="Decides the first weights.")
    outputs: int = number(1, 1, doc="The number of classes.")
    smooth: bool = choice(False, True, doc="Whether neighbours are taken to agree.")
    constraint: str = "none"
    K: int = number(1, 1, 64, "The numbers that are learned for each edge.")
    pool: str = choice("sum", "mean", doc="How a graph's nodes are put together.")
    batch_size: int = number(64, 2, doc="The most graphs in one step.")


class EdgeEstimator(Estimator):
    """A subclass gives `fit`, and `_build`, which makes an untrained network from `plan_`."""

    seed: int
    device: str
    network_: Any
    plan_: Plan
    features_: Features
    graph_: Graph | None  # the training graph, if the model is tied to it
    classes_: np.ndarray
    history_: dict[str, list[float]]

    def _build(self, plan: Plan, features: Features, graph: Any, new: NewLayers) -> Layer:
        raise NotImplementedError

    def _plan(self, **decided: Any) -> Plan:
        names = {one.name for one in fields(Plan)}
        given = {name: value for name, value in self.get_params().items() if name in names}
        return Plan(**given | decided)

    def _device_for(self, graph: Graph) -> str:
        require_seed_and_device(self.seed, self.device)
        return "cuda" if on_gpu(values_of(graph.X)) else self.device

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
        graph = graph.with_loops() if self.plan_.conv == "learned" else graph
        like = next(iter(self.network_.params.values()))
        return moved(self.features_(graph), "cuda" if on_gpu(like) else "cpu")

    def _keep(self, plan: Plan, features: Features, network: Layer, graph: Graph | None) -> None:
        """The end of `fit`. Until here, an error leaves an earlier fit as it was."""
        self.plan_, self.features_, self.network_, self.graph_ = plan, features, network, graph
        self.settings_ = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in self.get_params().items()
            if name not in ("device", "progress")
        }

    def _pack(self) -> tuple[About, dict[str, np.ndarray]]:
        about: About = {"settings": self.settings_, "plan": vars(self.plan_)}
        about |= {"features": self.features_.kind, "classes": self.classes_.tolist()}
        about |= {"history": self.history_}
        if crispmaxes := annealed(self.network_):
            about["gamma"] = crispmaxes[0].gamma
        arrays = {"shift": self.features_.shift, "scale": self.features_.scale}
        if self.graph_ is not None:
            about["graph"], held = _packed(self.graph_)
            arrays |= held
        return about, arrays | pack_network(self.network_)

    @classmethod
    def _unpack(cls, about: About, arrays: Stored, device: str) -> Self:
        model, plan = cls().set_params(**about["settings"], device=device), Plan(**about["plan"])
        shift, scale = (checked(arrays, x, arrays["scale"].shape[:1]) for x in ("shift", "scale"))
        if about["features"] not in KINDS or scale.dtype not in (np.float32, np.float64):
            raise ValueError("its features are of no known kind")
        features = Features(about["features"], shift, scale)
        model.classes_, model.history_ = np.array(about["classes"]), dict(about["history"])
        if model.classes_.shape != (max(plan.outputs, 2),):
            raise ValueError("its classes do not fit its network")
        graph = _unpacked(about["graph"], arrays) if "graph" in about else None
        held = sum(arrays[name].size for name in arrays if name.startswith("params."))
        network = model._build(plan, features, graph, NewLayers(0, scale.dtype, device, most=held))
        unpack_network(network, arrays)
        if not 0 < (gamma := float(about.get("gamma", 1.0))) <= 1e6:
            raise ValueError("its γ is not one that training could have reached")
        set_gamma(network, gamma)
        model._keep(plan, features, network, graph)
        return model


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
