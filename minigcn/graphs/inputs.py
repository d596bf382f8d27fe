"""Checking what a `Graph` is made from. There is no mathematics here."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigcn.arrays import Array, namespace, on_gpu, to_numpy
from minigcn.errors import DataWarning, InputError, brief
from minigcn.graphs.segments import Sparse, is_sparse, library, values_of

MOST_NODES = 10**8  # past this, the numbers in an edge list are identifiers and not places


def checked(X: Any, edges: Any, weights: Any, names: Any, nodes: int | None) -> tuple:
    """The arguments of `Graph` as X (n, s), a list of names or None, pairs and weights."""
    counts = {} if nodes is None else {"nodes": nodes}
    if nodes is not None and not (isinstance(nodes, int | np.integer) and nodes >= 0):
        raise InputError(f"nodes must be a whole number of at least 0, got {nodes!r}")
    if X is not None:
        X = as_features(X)
        counts["X"] = X.shape[0]
    if names is not None:
        names = names.tolist() if hasattr(names, "tolist") else list(names)
        counts["names"] = len(names)
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"two nodes have the name {brief(repr(twice[0]))}")
    if is_sparse(edges):
        if weights is not None or edges.shape[0] != edges.shape[-1]:
            raise InputError("a matrix of edges must be square, and holds its own weights")
        counts["the matrix"], entries = edges.shape[0], edges.tocsr().tocoo()
        edges, weights = np.stack([to_numpy(entries.row), to_numpy(entries.col)], 1), entries.data
    if len(set(counts.values())) > 1:
        told = ", ".join(f"{count} from {source}" for source, count in counts.items())
        raise InputError(f"the numbers of nodes disagree: {told}")

    n = next(iter(counts.values()), None)
    pairs = as_pairs(edges, MOST_NODES if n is None else n, names)
    n = int(pairs.max(initial=-1)) + 1 if n is None else n
    if not 0 < n <= MOST_NODES:
        raise InputError(f"a graph needs from 1 to {MOST_NODES:,} nodes, got {n}: give X or nodes=")
    if X is None or X.shape[1] == 0:
        X = np.ones((n, 1), np.float32)
    return X, names, pairs, _as_weights(weights, pairs)


def as_features(X: Any) -> Array | Sparse:
    """X as a finite floating-point (n, s) array, or as a sparse matrix stored by rows."""
    try:
        X = X.tocsr() if is_sparse(X) else X if on_gpu(X) else np.asarray(X)
        if X.dtype.kind not in "biufO":
            raise TypeError(f"it holds {X.dtype}")
        X = X if X.dtype in (np.float32, np.float64) else X.astype(np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"expected X to be (nodes, features) real numbers: {error}") from error
    if X.ndim != 2:
        raise InputError(f"expected X of shape (nodes, features), got {X.shape}")
    if not namespace(values_of(X)).isfinite(values_of(X)).all():
        raise InputError("X holds NaN or infinity: fill in those features first")
    return X


def as_pairs(pairs: Any, n: int, names: Sequence[Any] | None = None) -> np.ndarray:
    """(m, 2) node numbers. Whole numbers are always places, and anything else is a name."""
    try:
        given: Any = to_numpy(pairs) if hasattr(pairs, "shape") else list(pairs)
        pairs = np.asarray(given.tolist() if getattr(given, "dtype", None) == "O" else given)
    except (TypeError, ValueError) as error:
        raise InputError(f"expected pairs of nodes, of shape (m, 2): {error}") from error
    if pairs.size == 0:
        return np.zeros((0, 2), np.int32)
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise InputError(
            f"expected pairs of nodes, of shape (m, 2), got {pairs.shape}. Transpose an array of "
            "(2, m), and give an adjacency matrix as scipy.sparse.csr_array(A)"
        )
    if pairs.dtype.kind not in "iuf":
        place = {name: i for i, name in enumerate(names or ())}
        try:
            return np.array([[place[i], place[j]] for i, j in given], np.int32)
        except KeyError as error:
            raise InputError(
                f"there is no node named {brief(error.args[0])!r}: a Graph's names= lists them all"
            ) from None
    exists = (pairs >= 0) & (pairs < n) & (pairs == np.floor(pairs))
    if not exists.all():
        row, end = np.argwhere(~exists)[0]
        raise InputError(
            f"edge {row}, {tuple(pairs[row].tolist())}, has the node {pairs[row, end]}, which does "
            f"not exist: the nodes are numbered from 0 to {n - 1}"
        )
    if names and isinstance(given, list):  # an array most likely comes from `Graph.edges`
        _warn_if_names(np.unique(pairs).astype(int).tolist(), list(map(str, names)))
    return pairs.astype(np.int32)


def _warn_if_names(places: list[int], names: list[str]) -> None:
    taken = set(names)
    if unclear := [i for i in places if str(i) in taken and names[i] != str(i)]:
        warnings.warn(
            f"{unclear[0]} is read as a place, where the node {brief(names[unclear[0]])!r} stands, "
            f"although another node has the name {unclear[0]}. Look up a name's place with "
            "graph.names.index(name), and give the places as a NumPy array",
            DataWarning,
            stacklevel=4,
        )


def _as_weights(weights: Any, pairs: np.ndarray) -> np.ndarray:
    try:
        weights = np.ones(len(pairs)) if weights is None else to_numpy(weights).astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"the weights must be numbers: {error}") from error
    if weights.shape != (len(pairs),):
        raise InputError(f"expected {len(pairs)} weights, one an edge, got shape {weights.shape}")
    if len(wrong := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise InputError(
            f"the edge {tuple(pairs[wrong[0]].tolist())} has the weight {weights[wrong[0]]}: "
            "a weight may not be NaN, infinite or negative"
        )
    return weights


def merged(pairs: np.ndarray, weights: np.ndarray, n: int, directed: bool) -> tuple:
    """Senders, receivers and weights, with each message once, in order of receiver and sender."""
    (i, j), weights = pairs[weights > 0].astype(np.int64).T, weights[weights > 0]
    keys = j * n + i
    if not directed:
        keys, weights = np.concatenate([keys, i * n + j]), np.concatenate([weights, weights])
    order = np.argsort(keys)
    keys, weights = keys[order], weights[order]
    first = np.flatnonzero(np.diff(keys, prepend=-1))  # where each run of repeats starts
    if len(first) < len(keys):
        largest = np.maximum.reduceat(weights, first)
        if (largest > 1.00001 * np.minimum.reduceat(weights, first)).any():
            warnings.warn(
                "some edges are listed several times with different weights, and each keeps its "
                "largest. Add them up first if they should add, or use directed=True if the two "
                "directions differ",
                DataWarning,
                stacklevel=3,
            )
        keys, weights = keys[first], largest
    return (keys % n).astype(np.int32), (keys // n).astype(np.int32), weights


def stacked(features: Sequence[Array | Sparse]) -> Array | Sparse:
    """The features of several graphs, one below the other."""
    if len(widths := {X.shape[1] for X in features}) != 1:
        raise InputError(f"expected graphs with one number of features, got {sorted(widths)}")
    if any(map(is_sparse, features)):
        sparse = library(values_of(features[0]))
        return sparse.vstack([sparse.csr_matrix(X) for X in features], format="csr")
    return namespace(features[0]).concat(features)


def of_networkx(G: Any, features: Any, weight: str | None) -> tuple:
    """X or None, pairs and weights."""
    if not hasattr(G, "is_directed"):
        raise InputError(f"expected a NetworkX graph, got {type(G).__name__}")
    held = [attributes for _, attributes in G.nodes(data=True)]
    if features is None:
        features = next((key for key in ("x", "features") if any(key in h for h in held)), None)
    features = [features] if isinstance(features, str) else features
    if isinstance(features, list | tuple) and all(isinstance(key, str) for key in features):
        try:
            features = [np.hstack([h[key] for key in features]) for h in held]
        except KeyError as error:
            raise InputError(f"some nodes lack the attribute {error}") from None
    place, edges = {name: i for i, name in enumerate(G)}, list(G.edges(data=True))
    pairs = np.array([(place[i], place[j]) for i, j, _ in edges])
    return features, pairs, [attributes.get(weight, 1) for *_, attributes in edges]
