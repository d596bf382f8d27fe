"""The graph that a fitted model holds, as named links, and how well other seeds repeat it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minigcn.actions.model import ActionModel
from minigcn.errors import InputError
from minigcn.models.gcn import GCNModel
from minigcn.models.links import Links, named_edges, pair_weights, signs_of_links
from minigcn.models.networks import rows_are_tied

MOST_NODES = 5000  # of a sparse graph, which is made dense here
NO_GRAPH = "This model has no matrix that joins two nodes."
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

    With several matrices, a pair has the weight of the one in which it is strongest.

    Parameters
    ----------
    model : ActionModel, or any of the estimators
    names : sequence, optional
        One for each node. By default they are those that the model knows, or else numbers.
    refits : sequence of models, default none
        The same model, trained from other seeds. A link's stability is the share that have it.
    top : int, optional
        The most links. By default a dense learned matrix gives two for each node, and others all.

    Examples
    --------
    >>> X, y = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) % 2
    >>> model = minigcn.GCNClassifier(recipe="readable").fit(X, y)
    >>> links = links_of(model, ["head", "hand", "foot"], top=2)
    >>> len(links.edges), list(links.edges[0])
    (2, ['to', 'from', 'weight', 'stability'])
    >>> links.save("graph")  # edges.csv and graph.graphml
    """
    if top is not None and not (isinstance(top, int | np.integer) and top > 0):
        raise InputError(f"top must be a whole number of at least 1, got {top!r}")
    A, note = _one_matrix(model)
    if A is None:
        return Links([], [], note)
    names = _known_names(model, len(A)) if names is None else np.asarray(names, object).tolist()
    if len(names) != len(A) or len(set(names)) != len(A):
        raise InputError(f"expected {len(A)} different names, one for each node")
    core = model.classifier if isinstance(model, ActionModel) else model
    if top is None and isinstance(core, GCNModel) and core.recipe_.operator in ("learned", "lpm"):
        top = 2 * len(A)
    others = [signs_of_links(B, top) for B in _matrices_like(A, refits)]
    edges = named_edges(A, names, signs_of_links(A, top), others)
    return Links(names, edges, note if edges else NO_GRAPH)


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
    core = model.classifier if isinstance(model, ActionModel) else model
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
        return (A.mT @ A).sum(axis=0), GATHERED  # shuffling the rows leaves Σₖ Aₖᵀ Aₖ as it is
    strongest = np.abs(A + A.mT).argmax(axis=0)
    return np.take_along_axis(A, strongest[None], axis=0)[0], ""


def _matrices_like(A: np.ndarray, refits: Sequence[Any]) -> list[Any]:
    found = [_one_matrix(refit)[0] for refit in refits]
    if any(B is None or B.shape != A.shape for B in found):
        raise InputError(f"every refit must have a graph on the model's {len(A)} nodes")
    return found


def _known_names(model: Any, n: int) -> list[Any]:
    if isinstance(model, ActionModel):
        return list(model.layout.joints)
    known = getattr(model, "names_", None) or getattr(getattr(model, "graph_", None), "names", None)
    return list(range(n) if known is None else known)
