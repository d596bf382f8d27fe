"""Which joints and links does each class depend on? Remove one, and see what the class loses.

A sample's *evidence* for a class is that class's log-probability, less the mean over all classes.
Unlike the probability, it keeps falling when a sure model becomes a little less sure.
A class's *lead* is its mean evidence in its own samples, less that in the others. We measure how
far the lead falls, since a removal that shifts every sample alike says nothing about the class.
"""

import warnings
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

import numpy as np

from minigcn.actions.model import ActionModel
from minigcn.arrays import Array, batch_last, beside, on_device_of, to_numpy
from minigcn.errors import InputError, note
from minigcn.layer import Arrays, Layer
from minigcn.models.gcn import GCNClassifier
from minigcn.models.inputs import as_labels, slices
from minigcn.models.links import FAINT, Links, graph_agreement, links_of, mean_correlation
from minigcn.models.networks import convolutions, rows_are_tied
from minigcn.parts import converted
from minigcn.progress import counted
from minigcn.settings import number, valid
from minigcn.skeletons.corrections import with_known_labels
from minigcn.skeletons.descriptors import view_orders
from minigcn.skeletons.windows import cut

MOST_SAMPLES = 200  # of each class, drawn at random with a fixed seed
CANDIDATES, LINKS = 16, 8  # for each class, the links that are removed, and those that are reported
WELL_REPEATED = 0.7  # a lower correlation means that seeds share under half of a graph's variance

NO_GRAPH = "No links are given, because this model has no graph convolution that joins two joints."
ARBITRARY_ROWS = (
    "No links are given, because the rows of this model's learned matrices belong to no joint: "
    "they could be shuffled without changing a prediction. A self term ties each row to its joint, "
    "as in --recipe readable, --recipe deep or --set self_term=true."
)


@dataclass(frozen=True)
class Explanation:
    """What `explain` found. A *fall* is how far a class's lead drops when one thing is removed.

    Attributes
    ----------
    joints : dict
        The fall for each class, and within that for each joint.
    links : dict
        For each class, a list of (to, from, fall), largest first.
    note : str
        Why there are no links, if there are none.
    graph : Links
        The model's own graph, as `links_of` gives it, with a stability if there were refits.
    repeats : dict
        Empty without refits. "graph" and "joints" are the mean correlations of the pairs' weights
        and of the joints' falls with each refit's. "links" is the share of the classes' links that
        a refit lists too. Each is None if the model has nothing of the kind.
    """

    joints: dict[Any, dict[Any, float]]
    links: dict[Any, list[tuple[Any, Any, float]]]
    note: str = ""
    graph: Links = field(default_factory=lambda: Links([], []))
    repeats: dict[str, float | None] = field(default_factory=dict)


def explain(
    model: ActionModel | GCNClassifier,
    data: Any,
    y: Any = None,
    *,
    refits: int = 0,
    progress: bool = False,
) -> Explanation:
    """Say which joints and links each class depends on.

    A joint is removed by giving it its mean features in training, and a link by setting it to zero
    in every matrix. Samples with no label count towards the class that the model predicts.

    Parameters
    ----------
    model : ActionModel or GCNClassifier
    data, y : a Dataset, or for a GCNClassifier an array X and, optionally, its labels
    refits : int, default 0
        Train the model again on `data` from this many other seeds, to see what repeats. So give
        the data that it was trained on. A `DataWarning` says if its graph does not repeat.
    progress : bool, default False
    """
    refits, found = valid("refits", refits, number(0, 0)), _explain(model, data, y)
    steps = counted(range(1, refits + 1), refits, "refit", progress)
    others = [_refitted(model, data, y, step) for step in steps]
    found = replace(found, graph=links_of(model, refits=others))
    if not others:
        return found

    again, pairs = [_explain(other, data, y) for other in others], _pairs(found)
    falls = [np.ravel([[*row.values()] for row in one.joints.values()]) for one in (found, *again)]
    graph = graph_agreement(model, others)
    links = fmean(len(pairs & _pairs(one)) / len(pairs) for one in again) if pairs else None
    if graph is not None and graph < WELL_REPEATED:
        note(
            "Much of this graph is an accident of its seed: its weights correlate at only "
            f"{graph:.2f} with those from other seeds. Read only the links of high stability."
        )
    repeats = {"graph": graph, "joints": mean_correlation(falls[0], falls[1:]), "links": links}
    return replace(found, repeats=repeats)


def _refitted(model: Any, data: Any, y: Any, step: int) -> Any:
    """A model with the settings that this one was fitted with, trained from a later seed."""
    core = getattr(model, "classifier", model)
    same = {"recipe": core.recipe_, "adjacency": core.adjacency_, "scaling": core.scaling}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*these settings are ignored")
        other = type(model)(seed=core.settings_.seed + step, device=core.device, **same)
    return other.fit(data, y) if model is core else other.fit(data)


def _pairs(found: Explanation) -> set[tuple[Any, frozenset]]:
    """Each class with the two ends of each of its links that is not faint."""
    return {
        (label, frozenset((to, source)))
        for label, links in found.links.items()
        for to, source, fall in links
        if fall > max(FAINT * links[0][2], 0)
    }


def _explain(model: Any, data: Any, y: Any) -> Explanation:
    """Make the samples X (samples, views, nodes, …) and their labels, and measure the falls."""
    model._require_fitted()
    if isinstance(model, ActionModel):
        window = model.recipe.window
        data = model._conformed(with_known_labels(data, model.classes), window)
        clips = (cut(data, window, model.profile.rate) if window else data).clips
        X = model.describe([clip.frames for clip in clips])
        guesses = model.classes_[model.classify(X).argmax(axis=1)]
        y = [clip.label or guess for clip, guess in zip(clips, guesses, strict=True)]
        classifier, orders = model.classifier, view_orders(model.layout, model.recipe.views)
    else:
        y = model.predict(data) if y is None else y
        X = to_numpy(model._like_training(data))[:, None]
        classifier, orders = model, [np.arange(X.shape[2])]
    y = as_labels(y, len(X))
    if not set(classes := model.classes_.tolist()) & set(y.tolist()):
        raise InputError(f"no sample has one of the model's classes, such as {classes[0]!r}")
    kept = np.sort(np.concatenate([_some(y == label, MOST_SAMPLES) for label in np.unique(y)]))
    with on_device_of(classifier.mean_):
        return _measure(_Probe(classifier, orders), X[kept], y[kept], model.names_)


def _measure(probe: "_Probe", X: np.ndarray, y: np.ndarray, names: Any) -> Explanation:
    names, network = names or range(probe.n), probe.classifier.network_
    whole, tied = probe.evidence(X), rows_are_tied(network)
    lost = np.array([whole - probe.evidence(X, joint=j) for j in range(probe.n)])
    joints, links = {}, {}
    for c, label in enumerate(probe.classifier.classes_.tolist()):
        if not (own := y == label).any():
            continue
        joints[label] = dict(zip(names, (lost[:, c] @ _lead(own)).tolist(), strict=True))
        # Each class has its own links to try, so a few of the other samples must stand for all.
        few = np.concatenate([np.flatnonzero(own), _some(~own, max(own.sum(), 32))])
        lead, found = _lead(own[few]), []
        for i, j in probe.likeliest_links(X[few], c, lead) if tied else ():
            fall = (whole[c, few] - probe.evidence(X[few], link=(i, j))[c]) @ lead
            found.append((names[i], names[j], float(fall)))
        links[label] = sorted(found, key=lambda link: -link[2])[:LINKS]
    why = ARBITRARY_ROWS if convolutions(network) and not tied else NO_GRAPH
    return Explanation(joints, links, "" if any(links.values()) else why)


def _some(which: np.ndarray, most: int) -> np.ndarray:
    """The places of up to `most` of the samples for which `which` is true, drawn at random."""
    return np.random.default_rng(0).permutation(np.flatnonzero(which))[:most]


def _lead(own: np.ndarray) -> np.ndarray:
    """Weights on the samples that give the mean over a class's own, less that over the others."""
    return own / own.sum() - ~own / max(np.sum(~own), 1)


class _Masked:
    """A source whose matrices are all multiplied by one (n, n) mask of ones and zeros."""

    def __init__(self, source: Layer, mask: Array) -> None:
        self.A, self.params = source.forward(None)[0], {"mask": mask}

    def forward(self, _: None = None) -> tuple[Array, None]:
        return self.A * self.params["mask"], None

    def backward(self, dA: Array, cache: None) -> tuple[None, Arrays]:
        return None, {"mask": to_numpy(dA * self.A).sum(axis=0)}  # ∂E/∂maskᵢⱼ = Σₖ dAₖᵢⱼ Aₖᵢⱼ


class _Probe:
    """A copy of the network with a mask on its links. X is (samples, views, nodes, …) throughout.

    Joints are numbered as they were recorded. In a view, node p shows joint order[p].
    """

    def __init__(self, classifier: GCNClassifier, orders: list[np.ndarray]) -> None:
        self.classifier, self.orders, self.n = classifier, orders, len(orders[0])
        copy = converted(classifier.network_, lambda x: x)  # None, for some layers of your own
        self.network, self.mask = copy or classifier.network_, self._send(np.ones((self.n, self.n)))
        for layer in convolutions(copy) if copy else ():
            layer.operators = _Masked(layer.operators, self.mask)

    def evidence(
        self, X: np.ndarray, joint: int | None = None, link: tuple[int, int] | None = None
    ) -> np.ndarray:
        """(classes, samples), averaged over the views, with one joint or one link removed."""
        logits, mask = np.zeros((len(self.classifier.classes_), len(X))), np.ones((self.n, self.n))
        if link:
            mask[link] = 0
        for view, order in enumerate(self.orders):
            self.mask[...] = self._send(mask[np.ix_(order, order)])
            seen = X[:, view].astype(float)
            seen[:, order == joint] = to_numpy(self.classifier.node_mean_)[order == joint]
            for part in slices(seen):
                logits[:, part] += to_numpy(self._forward(seen[part])[0]) / len(self.orders)
        return logits - logits.mean(axis=0)  # log p differs from the logits only by a constant

    def likeliest_links(self, X: np.ndarray, c: int, lead: np.ndarray) -> list[tuple[int, int]]:
        """Removing all n² links in turn would be slow. The gradient says which are worth trying."""
        slope, classes = np.zeros((self.n, self.n)), len(self.classifier.classes_)
        masks = [name for name, p in self.network.params.items() if p is self.mask]
        self.mask[...] = 1.0
        for view, order in enumerate(self.orders):
            for part in slices(X[:, view]):
                _, cache = self._forward(X[part, view])
                dlogits = np.outer((np.arange(classes) == c) - 1 / classes, lead[part])
                _, grads = self.network.backward(self._send(dlogits), cache)
                slope[np.ix_(order, order)] += sum(grads[name] for name in masks)
        np.fill_diagonal(slope, 0)
        steepest = np.argsort(-slope, axis=None)[:CANDIDATES]
        return [divmod(int(at), self.n) for at in steepest if slope.flat[at] > 0]

    def _forward(self, X: np.ndarray) -> tuple[Array, Any]:
        mean, deviation = self.classifier.mean_, self.classifier.deviation_
        return self.network.forward(batch_last((self._send(X) - mean) / deviation))

    def _send(self, values: np.ndarray) -> Array:
        return beside(values, self.classifier.mean_, self.classifier.mean_.dtype)
