"""`LinkPredictor`: which edges a graph is missing."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from minigcn import graphs, nn
from minigcn.arrays import Array, beside, namespace, to_numpy
from minigcn.errors import InputError, note
from minigcn.graphs import Graph
from minigcn.graphs.networks import row_dots
from minigcn.graphs.segments import is_sparse, library, values_of
from minigcn.layer import Arrays, Layer, Printable
from minigcn.models.builder import Builder
from minigcn.models.edges import base
from minigcn.models.edges.base import EdgeEstimator, digest, zeros
from minigcn.models.edges.inputs import Features, as_graph, moved, plain, read_labels
from minigcn.models.estimator import About, Stored, checked, warn_if_at_chance, whole_or_nothing
from minigcn.settings import choice, number, usual
from minigcn.training import fit
from minigcn.training.descent import descent_settings

HIDDEN_SHARE = 0.2  # of the edges, in each step of training
FEWEST_CYCLES = 20  # so many are all of even length by a chance of one in a million


class Bilinear(Printable):
    """Logits of links that have a direction: from `(graph, pairs)` to Zᵢᵀ R Zⱼ, as (1, pairs).

    Z (n, C) is `body(graph)`. R (C, C) need not be symmetric, so (i, j) differs from (j, i).
    """

    def __init__(self, body: Layer, R: Array) -> None:
        self.body, self.children, self.params = body, [body], body.params | {"R": R}

    def forward(self, x: tuple[Graph, np.ndarray]) -> tuple[Array, Any]:
        graph, pairs = x
        Z, cache = self.body.forward(graph)
        senders, receivers = graphs.gather(Z, pairs.T)  # each (pairs, C)
        sent = senders @ self.params["R"]
        return row_dots(sent, receivers)[None], (cache, pairs, senders, sent, receivers, len(Z))

    def backward(self, dlogits: Array, cache: Any) -> tuple[Any, Arrays]:
        # With d for a pair's gradient: ∂E/∂Zᵢ = d R Zⱼ,  ∂E/∂Zⱼ = d Rᵀ Zᵢ,  ∂E/∂R = Σ d Zᵢ Zⱼᵀ
        body, pairs, senders, sent, receivers, n = cache
        dsent = dlogits.T * receivers
        dends = namespace(dsent).concat([dsent @ self.params["R"].T, dlogits.T * sent])
        dX, grads = self.body.backward(graphs.gather_backward(dends, pairs.T.ravel(), n), body)
        return (dX, None), grads | {"R": senders.T @ dsent}


@dataclass
class Nodes:
    """What scoring needs to know of a graph's nodes, which is none of its edges.

    Two nodes with the same number in `sides` (n,) cannot be linked. It is odd on the second side.
    """

    named: Graph  # the nodes alone, to look them up
    sides: np.ndarray | None
    directed: bool
    Z: Any = None  # (n, C), or (2 n, C) if directed: the senders, and then the receivers

    def ends(self, pairs: np.ndarray) -> np.ndarray:
        """(p, 2): the rows of Z for each pair. Without a direction, their order does not matter."""
        if self.directed:
            return pairs + [0, self.named.n]
        side = 0 if self.sides is None else self.sides[pairs] % 2
        return np.take_along_axis(pairs, np.argsort(side * self.named.n + pairs, axis=1), axis=1)

    def keys(self, pairs: np.ndarray) -> np.ndarray:
        """(p,): one number for each link."""
        i, j = (pairs if self.directed else np.sort(pairs, axis=1)).astype(np.int64).T
        return i * self.named.n + j

    def links(self, graph: Graph) -> np.ndarray:
        """The sorted keys of the graph's edges between different nodes."""
        edges = np.asarray(graph.edges)
        return np.sort(self.keys(edges[edges[:, 0] != edges[:, 1]]))

    def pairs(self, keys: np.ndarray) -> np.ndarray:
        return np.stack(np.divmod(keys, self.named.n), axis=1)

    def unlinked(self, count: int, links: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """(count, 2): random pairs that could be links, and are not."""
        first = second = np.arange(self.named.n)
        if self.sides is not None:
            first, second = (np.flatnonzero(self.sides % 2 == side) for side in (0, 1))

        def free(pairs: np.ndarray) -> np.ndarray:
            return pairs[(pairs[:, 0] != pairs[:, 1]) & ~_among(self.keys(pairs), links)]

        both_ways = self.directed and self.sides is not None
        if len(first) * len(second) < 8 * len(links):  # in a dense graph, most draws would miss
            every = np.stack(np.meshgrid(first, second), axis=-1).reshape(-1, 2)
            every = free(np.concatenate([every, every[:, ::-1]]))
            return rng.choice(every, count) if len(every) else every
        found = np.zeros((0, 2), int)
        while len(found) < count:
            i, j = rng.integers([len(first), len(second)], size=(count + count // 8 + 8, 2)).T
            pairs = np.stack([first[i], second[j]], axis=1)
            pairs = rng.permuted(pairs, axis=1) if both_ways else pairs
            found = np.concatenate([found, free(pairs)])
        return found[:count]


def sides_of(graph: Graph) -> np.ndarray | None:
    """The graph's own `sides`, or those that its edges show by having no cycle of odd length."""
    if graph.sides is not None:
        return graph.sides.astype(np.int32)
    from scipy.sparse import block_array, csr_array, triu
    from scipy.sparse.csgraph import connected_components

    # Give each node a twin, and let every edge lead from a node to a twin. A walk from a node to
    # its own twin then takes an odd number of steps.
    A = csr_array((np.ones(len(graph.senders)), (graph.senders, graph.receivers)), (graph.n,) * 2)
    A = triu(A + A.T, 1)
    parts, part = connected_components(block_array([[None, A + A.T], [A + A.T, None]]), False)
    own, twin = part.reshape(2, -1)
    if (own == twin).any() or A.nnz - graph.n + parts // 2 < FEWEST_CYCLES:
        return None
    return 2 * np.minimum(own, twin) + (own > twin)


class LinkPredictor(EdgeEstimator):
    """Gives each node an embedding Zᵢ of length 1, and a link the logit a Zᵢᵀ R Zⱼ + b.

    R is the identity, unless the graph is directed or has two sides, such as users and items. In a
    directed graph, a node has one embedding as a sender and another as a receiver. Each step of
    training hides some edges, and learns to tell them from as many pairs that could be links.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    history_, network_
        A list for each quantity of the training, and the layers.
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

    nodes_: Nodes
    _links: np.ndarray | None = None  # the keys of the training edges, which no file holds
    _released: np.ndarray | None = None  # what format 3 said of those

    @whole_or_nothing
    def fit(self, graph: Graph) -> LinkPredictor:
        """Train from scratch on the edges of `graph`. Take any test edges out of it first."""
        graph, settings = as_graph(graph), self.settings_
        rng = np.random.default_rng(settings.seed)
        self.features_, self.classes_ = Features.of(graph, "identity"), np.array([False, True])
        self.nodes_ = nodes = Nodes(_named(graph), sides_of(graph), graph.directed)
        links = nodes.links(graph)
        if not len(links) or not len(nodes.unlinked(1, links, rng)):
            raise InputError("to learn about links, some pairs of nodes need an edge and some none")
        if nodes.sides is not None and graph.sides is None:
            note("the graph has two sides, like users and items, and links are sought between them")

        make, host = self._builder(graph), self._wired(self.features_(graph))
        self.network_, x, messages = self._build(make), moved(host, make.like), host.keys()

        def batches(epoch: int, rng: np.random.Generator) -> list[tuple]:
            count = max(1, round(HIDDEN_SHARE * len(links)))
            hidden = nodes.pairs(rng.choice(links, count, replace=False))
            ends = nodes.ends(np.concatenate([hidden, nodes.unlinked(count, links, rng)]))
            keep = np.ones(len(messages), bool)  # a hidden edge carries no message either way
            i, j = ends[:count].T
            keep[np.searchsorted(messages, [i * x.n + j, j * x.n + i])] = False
            return [((x.keeping(keep), ends), make.array(np.arange(2 * count)[None] < count))]

        more = descent_settings(settings) | {"seed": settings.seed, "progress": settings.progress}
        loss = nn.BinaryCrossEntropy
        self.history_ = fit(self.network_, batches, loss, schedule="cosine", **more)
        ((sample, y),) = batches(0, rng)
        logits = self.network_.forward(sample)[0]
        warn_if_at_chance(auc(to_numpy(logits)[0], to_numpy(y)[0]), 0.5, "AUC")
        self._remember(graph, host, x)
        return self

    def _remember(self, graph: Graph, host: Graph, x: Graph) -> None:
        """Keep what scoring needs of the training graph. x is how the network reads it."""
        self.nodes_.Z, self.names_, self._released = self._embedded(x), base.names_of(graph), None
        self.digest_ = digest(host.keys()) if self.features_.kind == "identity" else None
        self._links, self._features_digest = self.nodes_.links(graph), digest(values_of(host.X))
        self._sketch = np.zeros(2 * len(self._links), bool)
        self._sketch[_hashed(self._links, len(self._sketch))] = True

    def _wired(self, graph: Graph) -> Graph:
        """If directed, each node is there twice. An edge joins a sender i to a receiver n + j."""
        if not self.nodes_.directed:
            return graph
        X, edges = graph.X, np.stack([graph.senders, graph.receivers + graph.n], axis=1)
        twice = library(X.data).vstack([X, X], format="csr") if is_sparse(X) else np.vstack([X, X])
        return Graph(twice, edges, graph.weights)

    def _build(self, make: Builder, graph: Any = None) -> Layer:
        settings, features = self.settings_, self.features_
        C, layers = settings.hidden, dict[str, Layer]()
        if features.kind == "sparse":
            layers["dropout0"] = graphs.SparseDropout(settings.dropout)
        for i, s in enumerate([len(features.scale), *[C] * (settings.layers - 1)], 1):
            layers[f"conv{i}"] = base.convolution(make, settings.conv, s, C, C)
            if i < settings.layers:
                layers |= {f"relu{i}": nn.ReLU(), f"dropout{i}": nn.Dropout(settings.dropout)}
        if settings.conv != "none":
            layers["diffuse"] = graphs.Diffuse(hops=2, alpha=0.3)
        embed = graphs.Stack(**layers, unit=graphs.UnitLength())
        # A cosine lies between −1 and 1. At first, 0 stands for a chance of 12%, and 1 for 98%.
        logit = nn.Dense(6 + zeros(make, 1)[None], zeros(make, 1) - 2)
        if self.nodes_.directed or self.nodes_.sides is not None:
            R = make.uniform((C, C), 0, centre=np.eye(C))
            return nn.Sequential(cosine=Bilinear(embed, R), logit=logit)
        return nn.Sequential(cosine=graphs.AtPairs(embed), logit=logit)

    def _embedded(self, x: Graph) -> np.ndarray:
        return to_numpy(self.network_.layers["cosine"].body.forward(x)[0])

    def _nodes_of(self, graph: Graph | None) -> Nodes:
        self._require_fitted()
        if graph is None:
            return self.nodes_
        graph, own = as_graph(graph), self.nodes_
        x, rows = self._prepared(graph)
        Z = self._embedded(x)[np.concatenate([rows, rows + graph.n]) if own.directed else rows]
        return Nodes(graph, None if own.sides is None else sides_of(graph), own.directed, Z)

    def _logits(self, nodes: Nodes, pairs: np.ndarray) -> np.ndarray:
        """What the network's last two layers give, from the embeddings that are kept."""
        p = {name: self.network_.params.get(name) for name in ("logit.W", "logit.b", "cosine.R")}
        ends, dots = nodes.ends(pairs), []
        for some in np.array_split(ends, 1 + len(ends) // 10**5):
            senders, receivers = nodes.Z[some.T]
            sent = senders if p["cosine.R"] is None else senders @ to_numpy(p["cosine.R"])
            dots.append(np.vecdot(sent, receivers).astype(float))
        z = p["logit.W"].item() * np.concatenate(dots) + p["logit.b"].item()
        if nodes.sides is not None:
            z[nodes.sides[pairs[:, 0]] == nodes.sides[pairs[:, 1]]] = -np.inf
        return z

    def predict_proba(self, pairs: Any, graph: Graph | None = None) -> np.ndarray:
        """(p,): the chance of a link for each pair, if links and other pairs were equally common.

        Parameters
        ----------
        pairs : (p, 2) names or places of nodes, as `Graph.pairs` takes them
            In a directed graph, the sender comes first. A pair that is an edge already gets a
            high chance, since the model has seen it.
        graph : Graph, optional
            By default the training graph, whose embeddings are kept.
        """
        nodes = self._nodes_of(graph)
        pairs = np.asarray(nodes.named.pairs(pairs), np.int64)
        logits = self._logits(nodes, pairs)
        if graph is None and self._released is not None and self._links is not None:
            known = _among(keys := nodes.keys(pairs), self._links)
            logits[known] = self._released[np.searchsorted(self._links, keys[known])]
        return np.exp(-np.logaddexp(0, -logits))  # the sigmoid

    def predict(self, pairs: Any, graph: Graph | None = None) -> np.ndarray:
        """(p,): whether each pair's probability is above a half."""
        return self.predict_proba(pairs, graph) > 0.5

    def score(self, pairs: Any, y: Any, graph: Graph | None = None) -> float:
        """The AUC: how often a pair whose y is true outranks one whose y is false.

        Edges that the model was trained on, or that `graph` holds, are refused.
        """
        p = self.predict_proba(pairs, graph)
        y = plain(read_labels(y, len(p), "pair")[0])
        if graph is None:
            seen = self._trained_on(np.asarray(self.nodes_.named.pairs(pairs))[y == 1])
        else:
            graph, (x, rows) = as_graph(graph), self._prepared(graph)
            nodes, links = Nodes(graph, None, self.nodes_.directed), graph.pairs(pairs)[y == 1]
            same_nodes = digest(to_numpy(values_of(x.X))) == self._features_digest
            seen = bool(_among(nodes.keys(links), nodes.links(graph)).any())
            seen = seen or (same_nodes and self._trained_on(rows[links]))
        if seen:
            raise InputError(
                "some of these links are edges that the model has seen, so their score would "
                "flatter it. Take the test edges out first, as in fit(graph.without(pairs))"
            )
        return auc(p, y)

    def _trained_on(self, pairs: np.ndarray) -> bool:
        """Whether some of these pairs were edges in training.

        A file holds only a sketch of those: a bit that is set for every edge, and for 39% of all
        other pairs. It cannot say that one pair is an edge, but many edges give themselves away.
        """
        keys = np.unique(self.nodes_.keys(pairs))
        if self._links is not None:
            return bool(_among(keys, self._links).any())
        excess = np.sum(self._sketch[_hashed(keys, len(self._sketch))] - self._sketch.mean())
        return excess > (7 * len(keys)) ** 0.5  # chance does so at most once in a million

    def transform(self, graph: Graph | None = None) -> np.ndarray:
        """(n, hidden): each node's embedding. If directed, (n, 2 hidden): sender, then receiver."""
        nodes = self._nodes_of(graph)
        return self._as_output(np.hstack(np.split(nodes.Z, 1 + nodes.directed)))

    def _pack(self) -> tuple[About, dict[str, np.ndarray]]:
        (about, arrays), nodes = super()._pack(), self.nodes_
        about |= {"directed": nodes.directed, "ends": nodes.named.ends}
        arrays |= {"embeddings": nodes.Z, "sketch": self._sketch}
        arrays |= {} if nodes.sides is None else {"sides": nodes.sides}
        return about | {"features_digest": self._features_digest}, arrays

    def _unpack(self, about: About, arrays: Stored, graph: Any = None) -> None:
        if "graph" in about:
            return self._upgrade(about, arrays)
        directed, Z, sketch = bool(about["directed"]), arrays["embeddings"], arrays["sketch"]
        n = len(Z) // (1 + directed)
        Z = checked(arrays, "embeddings", (n * (1 + directed), self.settings_.hidden))
        sides = checked(arrays, "sides", (n,)).astype(int) if "sides" in arrays else None
        second = sides % 2 if sides is not None and about["ends"] else None
        named = Graph(None, [], nodes=n, names=self.names_, sides=second, ends=about["ends"])
        self.nodes_ = Nodes(named, sides, directed, Z)
        self._features_digest = about["features_digest"]
        self._sketch = checked(arrays, "sketch", (max(1, len(sketch)),)).astype(bool)
        super()._unpack(about, arrays)

    def _upgrade(self, about: About, arrays: Stored) -> None:
        """Format 3 held the graph, and scored each edge with a tenth of the edges hidden."""
        graph = base.released_graph(about, arrays)
        self.nodes_ = nodes = Nodes(_named(graph), None, False)
        super()._unpack(about, arrays)
        for name, p in self.network_.params.items():
            p[...] = beside(checked(arrays, f"params.{name}", p.shape), p, p.dtype)
        host = self.features_(graph)
        self._remember(graph, host, x := moved(host, p))
        self._links = np.unique(nodes.links(graph))
        self._released, pairs = np.zeros(len(self._links)), nodes.pairs(self._links)
        for part in range(10):
            Z = self._embedded(x.without(graphs.Places(pairs[part::10])))
            self._released[part::10] = self._logits(Nodes(graph, None, False, Z), pairs[part::10])


def auc(scores: np.ndarray, y: np.ndarray) -> float:
    """The area under the ROC curve. A tie counts as a half."""
    if set(y.tolist()) != {0, 1}:
        raise InputError("expected y to hold both 1, for a link, and 0, for a pair that has none")
    yes, no = scores[y == 1], np.sort(scores[y == 0])
    beaten = np.searchsorted(no, yes, "left") + np.searchsorted(no, yes, "right")
    return float(beaten.mean() / (2 * len(no)))


def _named(graph: Graph) -> Graph:
    return Graph(None, [], nodes=graph.n, names=graph.names, sides=graph.sides, ends=graph.ends)


def _among(keys: np.ndarray, links: np.ndarray) -> np.ndarray:
    """`np.isin` for `links` that are sorted already, so that it need not look at them all."""
    return np.searchsorted(links, keys, "right") > np.searchsorted(links, keys)


def _hashed(keys: np.ndarray, size: int) -> np.ndarray:
    """A place below `size` for each key, as if drawn by lot."""
    mixed = keys.astype(np.uint64)
    for _ in range(2):
        mixed *= np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio
        mixed ^= mixed >> np.uint64(32)
    return mixed % np.uint64(size)
