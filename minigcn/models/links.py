"""A graph as a list of named links: reading it from a model, and writing it for other programs.

A matrix has two entries for each pair of nodes. A *link* is the pair, with the mean of the two.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from minigcn.arrays import to_numpy
from minigcn.errors import InputError
from minigcn.files import output_folder
from minigcn.models.gcn import GCNModel, GCNRegressor
from minigcn.models.networks import rows_are_tied
from minigcn.tables import write_csv

FAINT = 0.1  # a pair is no link if both of its nodes have one that is ten times as strong
NOTHING = 0.005  # nor if its weight would be printed as 0.00
FILES = ("edges.csv", "graph.graphml")
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(frozen=True)
class Links:
    """A graph's links by name. `minigcn.connect` and `minigcn.links_of` give one.

    Attributes
    ----------
    names : list
        Every node, whether or not it has a link.
    edges : list of dict
        One for each link, strongest first. Its "weight" is the mean of its two directions, and
        "to" is the node that takes more from the other. "stability" is the share of refits that
        have the link too, or None if there were no refits.
    note : str
        How to read the links, if there is more to say.
    directed : bool
        True for a forecast's links. Each then runs one way, and has a "delay" in rows in place of
        a stability.
    """

    names: list[Any]
    edges: list[dict[str, Any]]
    note: str = ""
    directed: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        """The keys of each edge."""
        return "from", "to", "weight", "delay" if self.directed else "stability"

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write edges.csv, and graph.graphml for NetworkX and Gephi, to `folder`.

        Files of those names are replaced only with `overwrite`.
        """
        rows = ([edge[key] for key in self.columns] for edge in self.edges)
        with output_folder(folder, FILES, overwrite) as draft:
            write_csv(draft / FILES[0], [self.columns, *rows])
            self._as_graphml().write(draft / FILES[1], encoding="utf-8", xml_declaration=True)

    def tree(self) -> list[dict[str, Any]]:
        """The strongest links that close no loop, by Kruskal's algorithm."""
        part, kept = {name: name for name in self.names}, []
        for edge in self.edges:
            if (a := part[edge["from"]]) != (b := part[edge["to"]]):
                part = {name: a if its == b else its for name, its in part.items()}
                kept.append(edge)
        return kept

    def _as_graphml(self) -> ElementTree.ElementTree:
        add, ids = ElementTree.SubElement, {x: _NOT_XML.sub("\ufffd", str(x)) for x in self.names}
        root = ElementTree.Element("graphml", xmlns="http://graphml.graphdrawing.org/xmlns")
        for key in self.columns[2:]:
            kind = "int" if key == "delay" else "double"
            add(root, "key", {"id": key, "for": "edge", "attr.name": key, "attr.type": kind})
        graph = add(root, "graph", edgedefault="directed" if self.directed else "undirected")
        for name in self.names:
            add(graph, "node", id=ids[name])
        for edge in self.edges:
            element = add(graph, "edge", source=ids[edge["from"]], target=ids[edge["to"]])
            for key in self.columns[2:]:
                if edge[key] is not None:
                    add(element, "data", key=key).text = str(edge[key])
        ElementTree.indent(root)
        return ElementTree.ElementTree(root)


def pair_weights(A: np.ndarray) -> np.ndarray:
    """(n, n): each pair's mean of Aᵢⱼ and Aⱼᵢ, above the diagonal, and 0 elsewhere."""
    return np.triu(A + A.T, 1) / 2


def signs_of_links(A: np.ndarray, top: int | None = None) -> np.ndarray:
    """(n, n): ±1 at each of the `top` strongest pairs that is not faint, and 0 elsewhere."""
    W = pair_weights(A)
    ranked, strongest = np.sort(np.abs(W), axis=None)[::-1], np.abs(W + W.T).max(axis=1)
    first_left_out = ranked[top] if top is not None and top < len(ranked) else 0
    faint = FAINT * np.minimum.outer(strongest, strongest)
    return np.sign(W) * (np.abs(W) > np.maximum(faint, max(first_left_out, NOTHING)))


def named_edges(
    A: np.ndarray, names: Sequence[Any], signs: np.ndarray, refits: Sequence[np.ndarray] = ()
) -> list[dict[str, Any]]:
    """The links of A that `signs` marks, strongest first. `refits` are other fits' signs."""
    W, edges = pair_weights(A), []
    for i, j in sorted(np.argwhere(signs).tolist(), key=lambda pair: -abs(W[*pair])):
        to, source = (i, j) if abs(A[i, j]) >= abs(A[j, i]) else (j, i)
        again = [refit[i, j] == signs[i, j] for refit in refits]
        edge = {"to": names[to], "from": names[source], "weight": float(f"{W[i, j]:.6g}")}
        edges.append(edge | {"stability": float(np.mean(again)) if again else None})
    return edges


MOST_NODES = 5000  # of a sparse graph, which is made dense here
NO_GRAPH = "This model has no matrix that joins two nodes."
NO_LINKS = "Every weight of this model's graph rounds to nothing."
UNSIGNED = "The weights have no sign, because the layers after the graph can reverse any effect."
GATHERED = (
    "The rows of this model's matrices belong to no node, so these links have no direction. They "
    "join the nodes that the same rows gather."
)


def links_of(
    model: Any,
    names: Sequence[Any] | None = None,
    refits: Sequence[Any] = (),
    top: int | None = None,
) -> Links:
    """The graph in a fitted model's first layer, as named links.

    With several matrices, a pair has the weight of the one in which it is strongest. A link
    has the sign of its effect where one number at each node predicts one number at each node.
    In any other network an effect has no one sign, and a weight is only a size.

    Parameters
    ----------
    model : ActionModel, or any of the estimators
    names : sequence, optional
        One for each node. By default they are those that the model knows, or else numbers.
    refits : sequence of models, default none
        The same model, trained from other seeds. A link's stability is the share that have it.
    top : int, optional
        The most links. By default a dense learned matrix gives two for each node, and others all.
    """
    if top is not None and not (isinstance(top, int | np.integer) and top > 0):
        raise InputError(f"top must be a whole number of at least 1, got {top!r}")
    A, note = _one_matrix(model)
    if A is None:
        return Links([], [], note)
    if names is None:
        names = model.names_ or range(len(A))
    names = np.asarray(names, object).tolist()
    if len(names) != len(A) or len(set(names)) != len(A):
        raise InputError(f"expected {len(A)} different names, one for each node")
    core = _core(model)
    if top is None and isinstance(core, GCNModel) and core.recipe_.operator in ("learned", "lpm"):
        top = 2 * len(A)
    others = [signs_of_links(B, top) for B in _matrices_like(A, refits)]
    edges = named_edges(A, names, signs_of_links(A, top), others)
    if not edges:
        note = NO_LINKS if pair_weights(np.abs(A)).any() else NO_GRAPH
    return Links(names, edges, note)


def graph_agreement(model: Any, refits: Sequence[Any]) -> float | None:
    """The mean correlation of all pairs' weights with those of each refit."""
    A = _one_matrix(model)[0]
    if A is None:
        return None
    pairs = np.triu_indices(len(A), 1)
    ours, *others = (pair_weights(B)[pairs] for B in (A, *_matrices_like(A, refits)))
    return mean_correlation(ours, others)


def mean_correlation(ours: np.ndarray, others: Sequence[np.ndarray]) -> float | None:
    """The mean of the correlations of `ours` with each of `others`, or None if one is constant."""
    if not all(x.size and np.ptp(x) for x in (ours, *others)):
        return None
    return float(np.mean([np.corrcoef(ours, other)[0, 1] for other in others]))


def _one_matrix(model: Any) -> tuple[np.ndarray | None, str]:
    """(n, n), or None if the model holds no graph, and what to know in reading it."""
    core = _core(model)
    if not hasattr(core, "_require_fitted"):
        raise InputError(f"expected a fitted model, got {type(model).__name__}")
    core._require_fitted()
    A = getattr(core, "operators_", None)
    if A is None:
        return None, NO_GRAPH
    if isinstance(A, list):
        if (n := A[0].shape[0]) > MOST_NODES:
            raise InputError(f"{n:,} nodes is past the limit of {MOST_NODES:,}: read operators_")
        A = np.array([matrix.toarray() for matrix in A])
    if isinstance(core, GCNModel) and not rows_are_tied(core.network_):
        return np.abs((A.mT @ A).sum(axis=0)), GATHERED  # no shuffle of rows changes Σₖ Aₖᵀ Aₖ
    A = np.take_along_axis(A, np.abs(A + A.mT).argmax(axis=0)[None], axis=0)[0]
    if not isinstance(core, GCNModel):
        return A, ""
    one_each = core.mean_.shape == (len(A), 1)
    if isinstance(core, GCNRegressor) and one_each and core.target_mean_.shape == (len(A), 1):
        return np.abs(A) * np.sign(_effects(core)), ""
    return np.abs(A), UNSIGNED if (A < 0).any() else ""


def _effects(model: GCNRegressor) -> np.ndarray:
    """(n, n): how much i's prediction rises when j does. A's own signs can be reversed by W's."""
    mean, deviation = to_numpy(model.mean_), to_numpy(model.deviation_)
    n, rng = len(mean), np.random.default_rng(0)
    effects = np.zeros((n, n))
    for _ in range(8):
        around = mean + deviation * rng.normal(size=(n, 1))
        steps = deviation * np.eye(n)[..., None]  # sample j moves node j
        effects += (model.predict(around + steps) - model.predict(around - steps))[..., 0].T
    return effects


def _core(model: Any) -> Any:
    """The estimator that holds the graph, which another may wrap."""
    return getattr(model, "classifier", model)


def _matrices_like(A: np.ndarray, refits: Sequence[Any]) -> list[Any]:
    found = [_one_matrix(refit)[0] for refit in refits]
    if any(B is None or B.shape != A.shape for B in found):
        raise InputError(f"every refit must have a graph on the model's {len(A)} nodes")
    return found
