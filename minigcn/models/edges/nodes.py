"""`NodeClassifier`: the labels of a graph's nodes, from those of a few."""

from __future__ import annotations

import copy
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from minigcn import graphs, nn
from minigcn.arrays import Array, to_numpy
from minigcn.errors import InputError, note
from minigcn.graphs import Graph
from minigcn.graphs.segments import Sparse, dense
from minigcn.layer import Layer, annealed, set_gamma
from minigcn.models.builder import Builder
from minigcn.models.edges import base, inputs, wiring
from minigcn.models.edges.base import EdgeEstimator, digest
from minigcn.models.edges.inputs import as_graph, moved, plain
from minigcn.models.edges.wiring import BY_FEATURES, EDGES, FEWEST, errors, judges
from minigcn.models.estimator import About, Stored, whole_or_nothing
from minigcn.settings import choice, number, part, usual
from minigcn.softmax import softmax
from minigcn.training import fit
from minigcn.training.descent import descent_settings

HOPS, ALPHA = 8, 0.2  # how `smooth` spreads the logits. Among neighbours, half the hops serve.
GUESS_EVERY, SHARPEN = 5, 2.0  # how often it guesses the unknown labels, and how boldly
FOLDS, HASTE = 3, 6  # a fold of cross-validation trains for a sixth of the epochs


class NodeClassifier(EdgeEstimator):
    """Classifies the nodes of a graph, from their features and their neighbours'.

    Edges can do harm. So unless you name a `conv` or the `edges`, it trains on the given edges, on
    each node's nearest neighbours by features, on both and on neither, and keeps what does best on
    the validation nodes, or in cross-validation if there are none.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    classes_, history_, network_
        The sorted labels, a list for each quantity of the training, and the layers.
    edges_ : str, smooth_ : bool
        What was chosen.
    scores_ : dict
        The accuracy of each graph that was tried, on nodes that it was not trained on.
    choice_ : str
        A sentence on what won, and by how much. It is also a note if the given edges lost.
    """

    conv: str = choice(
        "auto", "gcn", "sage", "gin", "gat", "learned", "none",
        doc='"learned" learns K numbers for each edge. "none" ignores the edges.',
    )  # fmt: skip
    edges: str = choice("auto", *EDGES, doc='With a named `conv`, "auto" is "given".')
    hidden: int = number(32, 1, 4096, "The width of the layers.")
    layers: int = number(2, 1, 64, "The number of convolutions. The last gives the logits.")
    dropout: float = usual("dropout", 0.5)
    smooth: bool | None = choice(
        None, False, True, doc="For graphs in which neighbours tend to agree: spread the logits "
        "along the edges, and also learn from the network's own guesses. By default the "
        "validation nodes choose for the given edges, and neighbours by features always have it.",
    )  # fmt: skip
    constraint: Any = part("rows", 'For "learned": what maps the free numbers Â to A.')
    K: int = usual("K", 2, 'For "learned": the numbers that are learned for each edge.')
    gamma: float = usual("gamma", 30.0)
    epochs: int = usual("epochs", 200, "An epoch is one step on the whole graph.")
    rate: float = usual("rate", 0.01, "Adam's learning rate for the weights.")
    operator_rate: float = usual("operator_rate", 0.01, "That of the numbers on the edges.")
    weight_decay: float = usual("weight_decay", 5e-4, "With a rare class, up to 40 times this.")
    operator_decay: float = usual("operator_decay", 0.0)
    balanced: bool | str = usual("balanced", "auto")

    edges_: str
    smooth_: bool
    _learned_on: Graph | None = None  # the edges of conv="learned", which no file holds

    @whole_or_nothing
    def fit(
        self, graph: Graph, y: Any, train: Any = None, validation: Any = None
    ) -> NodeClassifier:
        """Train from scratch. Only the labels of `train` and `validation` are learned from.

        Parameters
        ----------
        graph : Graph
        y : (n,) labels, or a dict or Series by the nodes' names
            None, NaN, "", −1 and a masked entry stand for an unknown label.
        train : (n,) mask, or a list of nodes, optional
            By default the graph's own masks, and else all labelled nodes outside `validation`.
        validation : (n,) mask, or a list of nodes, optional
            These choose the graph and the epoch.
        """
        graph, settings = as_graph(graph), self.settings_
        labels, known = inputs.node_labels(y, graph)
        train, held = inputs.split_nodes(graph, known, train, validation)
        self.classes_, index, weights = base.targets(plain(labels[train]), settings.balanced)
        self.features_ = inputs.Features.of(graph, "identity")
        T = np.zeros((len(self.classes_), graph.n), bool)  # one-hot, where a label may be used
        T[index, train], T[:, held] = True, self.classes_[:, None] == plain(labels[held])
        if len(held) and not judges(T[:, held], weights).any():
            note(
                f"the validation nodes are not used: to judge a rare class, they need {FEWEST} "
                "nodes of each of two classes"
            )
            held = held[:0]

        x = self._choose(graph, T, weights, train, held)
        tied = settings.conv == "learned" or self.features_.kind == "identity"
        self.digest_ = digest(x.keys()) if tied else None
        self.names_ = base.names_of(graph) if tied else None
        self._learned_on = _bare(x) if settings.conv == "learned" else None
        base.warn_if_unlearned(to_numpy(self._chances(x, train)).argmax(axis=0), index, weights)
        return self

    def _choose(self, graph: Graph, T: np.ndarray, weights: Any, train: Any, held: Any) -> Graph:
        """Train on each graph that is worth a try, and become the winner. Return its graph."""
        x, like = self.features_(graph), self._builder(graph).like
        judged = held if len(held) else train
        w = judges(T[:, judged], weights)
        enough = len(held) > 0 or (len(train) >= FOLDS * FEWEST and bool(w.any()))
        tried = self._worth_trying(x, enough)
        near = wiring.neighbours(x.X) if set(tried) & set(BY_FEATURES) else None

        models, P = {}, {}  # P[edges] (classes, judged) comes from networks that never saw those
        for edges in tried:
            ways = list(self._variants(edges, validated=len(held) > 0))
            wired, models[edges] = moved(ways[0]._wired(x, near), like), ways[0]
            if len(held):
                trained = (way._train(wired, T, weights, train, held) for way in ways)
                models[edges] = min(trained, key=lambda one: min(one.history_["validation"]))
                P[edges] = to_numpy(models[edges]._chances(wired, held))
            elif len(tried) > 1:
                P[edges] = ways[0]._cross_validate(wired, T, weights, train)

        truth, rare = T[:, judged], weights is not None
        winner = wiring.best_graph({x: errors(P[x], truth, rare) for x in P}, w) if P else tried[0]
        vars(self).update(vars(models[winner]))
        wired = moved(self._wired(x, near), like)
        if not len(held):
            self._train(wired, T, weights, train, held)

        self.scores_ = {x: float(w @ ~errors(P[x], truth, False)) for x in P}
        self.choice_ = wiring.verdict(winner, self.scores_, rare, validated=len(held) > 0)
        if len(tried) > 1 and winner != "given":
            note(f'{self.choice_} To use the given edges all the same, say edges="given".')
        elif self.settings_.progress:
            print(self.choice_, file=sys.stderr)
        return wired

    def _worth_trying(self, graph: Graph, can_compare: bool) -> list[str]:
        settings, featureless = self.settings_, self.features_.kind == "identity"
        if featureless and settings.edges in BY_FEATURES:
            raise InputError(f'edges="{settings.edges}" needs features, and this graph has none')
        if settings.conv == "none":
            return ["neither"]
        if settings.edges != "auto":
            return [settings.edges]
        if settings.conv != "auto" or featureless or not can_compare:
            return ["given"]
        return list(EDGES) if len(graph.senders) else ["neither", "neighbours"]

    def _variants(self, edges: str, validated: bool) -> Iterator[NodeClassifier]:
        """An untrained copy on these edges, for each value of `smooth` that is to be tried."""
        usual = [False, True] if edges == "given" and validated else [edges in BY_FEATURES]
        for smooth in usual if self.settings_.smooth is None else [self.settings_.smooth]:
            variant = copy.copy(self)
            variant.edges_, variant.smooth_ = edges, smooth
            yield variant

    def _cross_validate(self, graph: Graph, T: np.ndarray, weights: Any, train: Any) -> np.ndarray:
        """(classes, train): each node's probabilities, after a short training without its fold."""
        hasty, settings = copy.copy(self), self.settings_
        hasty.settings_ = copy.copy(settings)
        epochs = max(settings.epochs // HASTE, min(settings.epochs, 20))
        rate = settings.rate * (settings.epochs / epochs) ** 0.75  # fewer steps must be longer
        vars(hasty.settings_).update(epochs=epochs, rate=rate, progress=False)
        # The nodes are dealt out class by class, so that every fold has its share of each.
        shuffled = np.random.default_rng(settings.seed).random(len(train))
        folds = np.argsort(np.lexsort([shuffled, T[:, train].argmax(axis=0)])) % FOLDS
        P = np.zeros((len(T), len(train)))
        for out in (folds == fold for fold in range(FOLDS)):
            hasty._train(graph, T, weights, train[~out], train[:0])
            P[:, out] = to_numpy(hasty._chances(graph, train[out]))
        return P

    def _wired(self, graph: Graph, near: Graph | None = None) -> Graph:
        graph = wiring.rewired(graph, self.edges_, near)
        return graph.with_loops() if self.settings_.conv == "learned" else graph

    def _build(self, make: Builder, graph: Any = None) -> Layer:
        settings, features, layers = self.settings_, self.features_, dict[str, Layer]()
        conv, by_features = settings.conv, self.edges_ in BY_FEATURES
        if conv == "auto":  # neighbours have much the same features, so only their logits are mixed
            conv = "none" if self.edges_ == "neither" or (by_features and self.smooth_) else "gcn"
        # On the given edges, `smooth` keeps less of the input, and drops whole nodes too.
        heavy, kept = self.smooth_ and not by_features and settings.dropout, 1 - settings.dropout

        if features.kind == "sparse":  # a document can spare some words, but few measurements can
            layers["dropout0"] = graphs.SparseDropout(1 - 0.4 * kept if heavy else settings.dropout)
        hidden = [settings.hidden] * (settings.layers - 1)
        widths = zip([len(features.scale), *hidden], [*hidden, len(self.classes_)], strict=True)
        for i, (s, C) in enumerate(widths, 1):
            if conv == "learned":
                layers[f"conv{i}"] = wiring.learned(make, graph, s, C)
            else:
                layers[f"conv{i}"] = base.convolution(make, conv, s, C, settings.hidden)
            if i < settings.layers:
                layers[f"relu{i}"] = nn.ReLU()
                if conv == "sage":
                    layers[f"unit{i}"] = graphs.UnitLength()
                layers[f"dropout{i}"] = nn.Dropout(settings.dropout)
            if i == settings.layers - 1 and heavy:
                layers["nodes"] = graphs.NodeDropout(1 - 0.6 * kept)
        if self.smooth_ and settings.conv != "none":
            layers["diffuse"] = graphs.Diffuse(HOPS // 2 if by_features else HOPS, ALPHA)
        return graphs.AtRows(graphs.Stack(**layers))

    def _train(
        self, graph: Graph, T: np.ndarray, weights: Any, train: np.ndarray, held: np.ndarray
    ) -> NodeClassifier:
        """Train a new network on the nodes `train`, and keep the epoch that is best on `held`."""
        settings, make, everyone = self.settings_, self._builder(graph), np.arange(graph.n)
        self.network_ = network = self._build(make, graph)
        w = np.zeros(graph.n)  # how much each node's label counts
        w[train] = 1 if weights is None else weights @ T[:, train]
        batch: tuple = (graph, train), make.array(T[:, train]), make.array(w[train])
        # A few nodes with large weights are easily learned by heart, so they need more decay.
        decay = settings.weight_decay * min(40, 1 + 4 * float(w[train].var()))
        labels, w, unlabelled = make.array(T * (w > 0)), make.array(w), make.array(w == 0)

        def batches(epoch: int, rng: np.random.Generator) -> list[tuple]:
            nonlocal batch
            if self.smooth_ and epoch and epoch % GUESS_EVERY == 0:
                # What the network says without dropout, sharpened, is its target with dropout.
                # Halfway through, the guesses have come to count as much as the real labels.
                guesses, _ = softmax(SHARPEN * network.forward((graph, everyone))[0], axis=0)
                trust = min(1, 2 * epoch / settings.epochs)
                counts = graph.n / len(train) * w + trust * unlabelled
                batch = (graph, everyone), labels + unlabelled * guesses, counts
            return [batch]

        truth, say = make.array(T[:, held]), make.array(judges(T[:, held], weights))

        def error() -> float:
            """Of two epochs with as many mistakes, the more confident one is better."""
            P = self._chances(graph, held)
            doubt = 1e-2 / len(held) * (1 - (P * truth).sum(axis=0))
            return float(say @ (errors(P, truth, weights is not None) + doubt))

        more = descent_settings(settings) | {"seed": settings.seed, "progress": settings.progress}
        more["weight_decay"] = decay
        if settings.conv != "learned":
            more |= {"gamma": None, "operator_rate": None}
        validation = error if len(held) else None
        self.history_ = fit(network, batches, nn.SoftmaxCrossEntropy, validation=validation, **more)
        return self

    def _chances(self, graph: Graph, rows: np.ndarray) -> Array:
        return softmax(self.network_.forward((graph, rows))[0], axis=0)[0]

    def _prepared(self, graph: Any) -> tuple[Graph, np.ndarray]:
        x, rows = super()._prepared(graph)
        if self.settings_.conv == "learned" and self._learned_on is None:
            # The model has come from a file, and its numbers now go back onto their edges.
            network = self._build(self._builder(x), x)
            for name, p in network.params.items():
                p[...] = self.network_.params[name]
            for crispmax in annealed(self.network_)[:1]:
                set_gamma(network, crispmax.gamma)
            self.network_, self._learned_on = network, _bare(x)
        return x, rows

    def predict_proba(self, graph: Graph) -> np.ndarray:
        """(n, classes), in the order of `classes_`. The graph may be another than in training."""
        x, rows = self._prepared(graph)
        return to_numpy(softmax(self.network_.body.forward(x)[0], axis=1)[0])[rows]

    def predict(self, graph: Graph) -> np.ndarray:
        """(n,): the most probable label of each node."""
        best = self.predict_proba(graph).argmax(axis=1)
        return self.classes_[best]

    def score(self, graph: Graph, y: Any, mask: Any = None) -> float:
        """The share of right labels among the nodes of `mask`.

        By default those are the graph's test nodes, or else its labelled nodes outside its masks.
        """
        predicted, graph = self.predict(graph), as_graph(graph)
        labels, known = inputs.node_labels(y, graph, self.classes_)
        if mask is None:
            used = graph.masks.get("train", False) | graph.masks.get("validation", False)
            mask = known & graph.masks.get("test", np.logical_not(used))
        rows = inputs.labelled(inputs.nodes_in(mask, graph, "mask"), known, "nodes to score")
        return float(np.mean(predicted[rows] == plain(labels[rows])))

    def transform(self, graph: Graph) -> np.ndarray:
        """(n, hidden): the embedding of each node, which is what the last convolution reads."""
        x, rows = self._prepared(graph)
        layers = list(self.network_.body.layers.items())
        last = [name for name, _ in layers].index(f"conv{self.settings_.layers}")
        H, _ = graphs.Stack(**dict(layers[:last])).forward(x)
        return self._as_output(to_numpy(dense(H))[rows])

    @property
    def operators_(self) -> list[Sparse] | None:
        """For "learned", the first layer's K sparse (n, n) matrices: what i takes from j."""
        self._require_fitted()
        if self.settings_.conv != "learned":
            return None
        if self._learned_on is None:
            raise InputError("a model's file holds no edges: call predict on its graph first")
        layer = self.network_.body.layers["conv1"]
        A = to_numpy(layer.constraint.forward(layer.params["A_hat"])[0])
        return [self._learned_on.matrix(column.copy()) for column in A.T]

    def _pack(self) -> tuple[About, dict[str, np.ndarray]]:
        if self.settings_.conv == "learned" and not isinstance(self.settings_.constraint, str):
            raise InputError(
                "a model file holds names and never code: give your constraint a name with "
                'minigcn.register_constraint("mine", make), and train with constraint="mine"'
            )
        about, arrays = super()._pack()
        about |= {"edges": self.edges_, "smooth": self.smooth_}
        return about | {"scores": self.scores_, "choice": self.choice_}, arrays

    def _unpack(self, about: About, arrays: Stored, graph: Any = None) -> None:
        self.edges_, self.smooth_ = about.get("edges", "given"), about["smooth"]
        self.scores_, self.choice_ = about.get("scores", {}), about.get("choice", "")
        if "graph" in about:  # format 3
            graph = self._wired(base.released_graph(about, arrays))
            about, self.names_ = about | {"digest": digest(graph.keys())}, graph.names
            self._learned_on = _bare(graph)
        super()._unpack(about, arrays, graph or len(arrays.get("params.conv1.A_hat", ())))


def _bare(graph: Graph) -> Graph:
    return graph.with_features(np.ones((graph.n, 1), np.float32))
