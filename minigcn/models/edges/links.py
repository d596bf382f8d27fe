"""`LinkPredictor`: which edges a graph is missing."""

from __future__ import annotations

from typing import Any

import numpy as np

from minigcn import graphs, nn
from minigcn.arrays import to_device, to_numpy
from minigcn.errors import InputError
from minigcn.graphs import Graph
from minigcn.graphs.inputs import as_pairs
from minigcn.layer import Layer
from minigcn.models.builder import Builder
from minigcn.models.edges.base import EdgeEstimator, as_graph
from minigcn.models.edges.features import Features, moved
from minigcn.models.edges.labels import labels_at
from minigcn.models.edges.layers import convolution, zeros
from minigcn.models.estimator import warn_if_at_chance, whole_or_nothing
from minigcn.settings import choice, number, usual
from minigcn.training import fit
from minigcn.training.descent import descent_settings

HIDDEN_SHARE = 0.2  # of the edges, in each step of training
PARTS = 10  # into which the known edges are dealt, to be scored


class LinkPredictor(EdgeEstimator):
    """Gives each node an embedding Zᵢ of length 1, and a link the logit a Zᵢ · Zⱼ + b.

    Each step of training hides some edges, and learns to tell them from as many pairs that have no
    edge. No message passes along an edge while it is being scored, in training or afterwards.
    A link has no direction: (i, j) and (j, i) get the same probability.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    graph_, history_, network_
        The training graph, a list for each quantity of the training, and the layers.

    Examples
    --------
    >>> cliques = [(i, j) for j in range(12) for i in range(j) if i // 6 == j // 6]
    >>> model = LinkPredictor(epochs=30).fit(Graph(None, cliques[1:]))  # without the edge (0, 1)
    >>> model.predict([(0, 1), (0, 11)]).tolist()
    [True, False]
    """

    conv: str = choice(
        "gcn", "sage", "gin", "gat", "none", doc='With "none", a node has only its own features.'
    )
    hidden: int = number(64, 1, 4096, "The width of the layers, and of the embedding.")
    layers: int = number(1, 1, 64, "The number of convolutions. Two hops of `Diffuse` follow them.")
    dropout: float = usual("dropout", 0.5)
    epochs: int = usual("epochs", 100, "An epoch is one step on the whole graph.")
    rate: float = usual("rate", 0.005, "Adam's first rate, which falls to 0 along a cosine.")
    weight_decay: float = usual("weight_decay", 0.0)

    @whole_or_nothing
    def fit(self, graph: Graph) -> LinkPredictor:
        """Train from scratch on the edges of `graph`. Take any test edges out of it first."""
        graph, settings = as_graph(graph), self.settings_
        features, device = Features.of(graph, "identity"), self._device_for(graph)
        x, links, dtype = moved(features(graph), device), _links(graph), features.scale.dtype
        if not 0 < len(links) < graph.n * (graph.n - 1) // 2:
            raise InputError("to learn about links, some pairs of nodes need an edge and some none")
        self.features_, self.graph_ = features, graph
        self.network_ = network = self._build(self._builder(device), graph)

        def batches(epoch: int, rng: np.random.Generator) -> list[tuple]:
            keys = rng.choice(links, max(1, round(HIDDEN_SHARE * len(links))), replace=False)
            hidden = _pairs(keys, graph.n)
            pairs = np.concatenate([hidden, _unlinked(len(hidden), links, graph.n, rng)])
            targets = (np.arange(len(pairs)) < len(hidden)).astype(dtype)
            return [((x.without(hidden), pairs), to_device(targets[None], device))]

        more = descent_settings(settings) | {"seed": settings.seed, "progress": settings.progress}
        self.history_ = fit(network, batches, nn.BinaryCrossEntropy, schedule="cosine", **more)
        self.classes_ = np.array([False, True])
        ((sample, targets),) = batches(0, np.random.default_rng(settings.seed))
        logits = to_numpy(network.forward(sample)[0])[0]
        warn_if_at_chance(auc(logits, to_numpy(targets)[0]), 0.5, "AUC")
        return self

    def _build(self, make: Builder, graph: Any) -> Layer:
        settings, features = self.settings_, self.features_
        C, layers = settings.hidden, dict[str, Layer]()
        if features.kind == "sparse":
            layers["dropout0"] = graphs.SparseDropout(settings.dropout)
        for i, s in enumerate([len(features.scale), *[C] * (settings.layers - 1)], 1):
            layers[f"conv{i}"] = convolution(make, settings.conv, s, C, C)
            if i < settings.layers:
                layers |= {f"relu{i}": nn.ReLU(), f"dropout{i}": nn.Dropout(settings.dropout)}
        if settings.conv != "none":
            layers["diffuse"] = graphs.Diffuse(hops=2, alpha=0.3)
        embed = graphs.Stack(**layers, unit=graphs.UnitLength())
        # A cosine lies between −1 and 1. At first, 0 stands for a chance of 12%, and 1 for 98%.
        logit = nn.Dense(6 + zeros(make, 1)[None], zeros(make, 1) - 2)
        return nn.Sequential(cosine=graphs.AtPairs(embed), logit=logit)

    def predict_proba(self, pairs: Any, graph: Graph | None = None) -> np.ndarray:
        """(p,): the chance of a link for each pair, if links and other pairs were equally common.

        Parameters
        ----------
        pairs : (p, 2) numbers or names of nodes
            A pair that is an edge of the graph is scored with that edge hidden, along with a fixed
            tenth of the others. So no result depends on which other pairs are asked about.
        graph : Graph, optional
            By default, the training graph.
        """
        self._require_fitted()
        graph = self._prepared(self.graph_ if graph is None else graph)
        pairs, links = as_pairs(pairs, graph.n, graph.names), _links(graph)
        keys = _keys(pairs, graph.n)
        parts = np.where(np.isin(keys, links), np.searchsorted(links, keys) % PARTS, -1)
        logits = np.zeros(len(pairs))
        for part in np.unique(parts):
            hidden = links[part::PARTS] if part >= 0 else links[:0]
            rest = graph.without(_pairs(hidden, graph.n))
            Z = to_numpy(self._embed().forward(rest)[0])
            for rows in np.array_split(np.flatnonzero(parts == part), 1 + len(pairs) // 10**5):
                logits[rows] = np.vecdot(Z[pairs[rows, 0]], Z[pairs[rows, 1]])
        a, b = (to_numpy(p).item() for p in self.network_.layers["logit"].params.values())
        return np.exp(-np.logaddexp(0, -(a * logits + b)))  # the sigmoid

    def predict(self, pairs: Any, graph: Graph | None = None) -> np.ndarray:
        """(p,): whether each pair's probability is above a half."""
        return self.predict_proba(pairs, graph) > 0.5

    def score(self, pairs: Any, y: Any, graph: Graph | None = None) -> float:
        """The AUC: how often a pair whose y is true outranks one whose y is false."""
        p = self.predict_proba(pairs, graph)
        return auc(p, labels_at(y, len(p), np.arange(len(p)), "pair"))

    def transform(self, graph: Graph | None = None) -> np.ndarray:
        """(n, hidden): the embedding of each node, by default of the training graph."""
        self._require_fitted()
        graph = self._prepared(self.graph_ if graph is None else graph)
        return self._as_output(to_numpy(self._embed().forward(graph)[0]))

    def _embed(self) -> Layer:
        return self.network_.layers["cosine"].body


def auc(scores: np.ndarray, y: np.ndarray) -> float:
    """The area under the ROC curve. A tie counts as a half."""
    if set(y.tolist()) != {0, 1}:
        raise InputError("expected y to hold both 1, for a link, and 0, for a pair that has none")
    yes, no = scores[y == 1], np.sort(scores[y == 0])
    beaten = np.searchsorted(no, yes, "left") + np.searchsorted(no, yes, "right")
    return float(beaten.mean() / (2 * len(no)))


def _keys(pairs: np.ndarray, n: int) -> np.ndarray:
    """One number for each pair, whichever end comes first."""
    i, j = pairs.astype(np.int64).T
    return np.minimum(i, j) * n + np.maximum(i, j)


def _pairs(keys: np.ndarray, n: int) -> np.ndarray:
    return np.stack(np.divmod(keys, n), axis=1)


def _links(graph: Graph) -> np.ndarray:
    """The sorted keys of the pairs of different nodes that have an edge."""
    edges = graph.edges
    return np.unique(_keys(edges[edges[:, 0] != edges[:, 1]], graph.n))


def _unlinked(count: int, links: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """(count, 2): random pairs of different nodes that have no edge."""
    if n * n < 8 * len(links):  # in a dense graph, most draws would miss
        every = _keys(np.transpose(np.triu_indices(n, 1)), n)
        return _pairs(rng.choice(np.setdiff1d(every, links), count), n)
    pairs = rng.integers(n, size=(3 * count + 50, 2))
    return pairs[(pairs[:, 0] != pairs[:, 1]) & ~np.isin(_keys(pairs, n), links)][:count]
