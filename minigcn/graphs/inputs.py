"""What a `Graph` is made from: checking its arrays, and finding its nodes."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from minigcn.arrays import Array, namespace, on_gpu, to_numpy
from minigcn.errors import InputError, brief, note, some
from minigcn.graphs.frames import Column, edge_columns, has_sides, is_table
from minigcn.graphs.segments import Sparse, is_sparse, values_of

MOST_NODES = 10**8


class Places(np.ndarray):
    """Whole numbers that count a graph's nodes from 0, even if its names are numbers too.

    `Places(array)` says so of any array. Slices and concatenations of it are places as well.
    """

    __array_priority__ = 1.0

    def __new__(cls, values: Any) -> "Places":
        return np.asarray(values).view(cls)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)  # arithmetic gives plain numbers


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
        raise InputError("X holds NaN or infinity: fill in those features, or give a DataFrame")
    return X


def as_names(names: Any) -> list[Any]:
    names = names.tolist() if hasattr(names, "tolist") else list(names)
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise InputError(f"two nodes have the name {brief(repr(twice))}")
    return names


def count_nodes(X: Any, edges: Any, names: Any, nodes: Any) -> int | None:
    """n, if anything but a list of edges tells it."""
    if nodes is not None and not isinstance(nodes, int | np.integer):
        raise InputError(f"nodes must be a whole number, got {nodes!r}")
    counts: dict[str, Any] = {"nodes": nodes, "X": None if X is None else X.shape[0]}
    counts["names"] = None if names is None else len(names)
    counts["the matrix"] = edges.shape[0] if is_sparse(edges) else None
    counts = {source: count for source, count in counts.items() if count is not None}
    if len(set(counts.values())) > 1:
        told = ", ".join(f"{count} from {source}" for source, count in counts.items())
        raise InputError(f"the numbers of nodes disagree: {told}")
    if (n := next(iter(counts.values()), None)) is not None and not 0 < n <= MOST_NODES:
        raise InputError(f"a graph needs from 1 to {MOST_NODES:,} nodes, got {n}")
    return n


def as_columns(columns: Any, s: int) -> list[Column] | None:
    if columns is None:
        return None
    columns = [tuple(c) if isinstance(c, tuple | list) else (str(c), None) for c in columns]
    if not len(set(columns)) == len(columns) == s:
        raise InputError(f"expected a name of its own for each of the {s} columns of X")
    return columns


def as_sides(sides: Any, i: np.ndarray, j: np.ndarray, n: int) -> np.ndarray | None:
    """(n,): whether each node is of the second kind. True takes that from the edges (i, j)."""
    if sides is None:
        return None
    if sides is True:
        sides = np.bincount(j, minlength=n) > 0
    sides = as_masks({"sides": sides}, n)["sides"]
    if (sides[i] == sides[j]).any():
        raise InputError(
            "some nodes stand on both sides of the edges. Give the two kinds of node different "
            "names, or say sides=False if they are one kind"
        )
    return sides


def as_masks(masks: Any, n: int) -> dict[str, np.ndarray]:
    for name, mask in masks.items():
        if np.shape(mask) != (n,) or not np.isin(mask, (0, 1)).all():
            raise InputError(f"`{name}` must be true or false for each of the {n:,} nodes")
    return {name: np.asarray(mask, bool) for name, mask in masks.items()}


def as_weights(weights: Any, m: int) -> np.ndarray:
    try:
        weights = to_numpy(weights).astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"the weights must be numbers: {error}") from error
    if weights.shape != (m,):
        raise InputError(f"expected {m} weights, one an edge, got shape {weights.shape}")
    if len(wrong := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise InputError(
            f"edge {wrong[0]} has the weight {weights[wrong[0]]}: a weight may not be NaN, "
            "infinite or negative"
        )
    return weights


def as_edges(edges: Any, weights: Any, sides: Any, ends: Any, n: int | None) -> tuple:
    """The first nodes, the second nodes, and the weights, sides and ends, each of them or None."""
    if is_sparse(edges):
        if weights is not None or edges.shape[0] != edges.shape[-1]:
            raise InputError("a matrix of edges must be square, and holds its own weights")
        A = edges.tocsr().tocoo()
        first, second, weights = Places(to_numpy(A.row)), Places(to_numpy(A.col)), A.data
    elif is_table(edges):
        if len(edges) > 2 and len(edges) == edges.shape[1] and set(edges.index) == set(edges):
            raise InputError(
                "the rows and columns of `edges` have the same names. Give an adjacency matrix A "
                "as scipy.sparse.csr_array(A), with names=A.index, and edges with titled columns"
            )
        given = np.ndim(weights) > 0
        *ends, weight = edge_columns(edges, ends, False if given else weights)
        first, second = edges[ends[0]], edges[ends[1]]
        if not given:
            weights = None if weight is None else edges[weight]
        if sides is None:
            sides = has_sides(ends, first, second, first.dtype.kind in "iuf", n is not None)
        if ignored := [t for t in edges.columns if t not in (*ends, weight) and not given]:
            note(f"these columns of the edges are ignored: {some(ignored)}")
    else:
        first, second = two_ends(edges)
    weights = None if weights is None else as_weights(weights, len(first))
    ends = tuple(map(str, ends or ("first", "second")))
    return first, second, weights, None if sides is False else sides, ends


def two_ends(pairs: Any) -> list[Any]:
    """The first nodes of some pairs, and their second nodes."""
    if hasattr(pairs, "shape"):
        pairs = pairs if isinstance(pairs, Places) else to_numpy(pairs)
        if pairs.size == 0 or pairs.shape[1:] == (2,):
            return list(pairs.reshape(-1, 2).T)
    elif np.iterable(pairs):
        rows: list[Any] = list(pairs)
        if rows and all(isinstance(row, Places) for row in rows):
            return two_ends(Places(rows))
        if all(isinstance(row, tuple | list | np.ndarray) and len(row) == 2 for row in rows):
            return [[row[0] for row in rows], [row[1] for row in rows]]
    raise InputError(
        "expected pairs of nodes, of shape (m, 2). Transpose an array of (2, m), and give an "
        "adjacency matrix as scipy.sparse.csr_array(A)"
    )


def as_numbers(nodes: Any) -> np.ndarray | None:
    """The nodes as an array if they are all numbers, and otherwise None."""
    if getattr(nodes, "dtype", np.dtype(object)).kind in "iuf":
        return to_numpy(nodes)
    numeric = all(isinstance(x, int | float | np.number) and type(x) is not bool for x in nodes)
    return np.array(list(nodes)) if numeric else None


def as_places(numbers: np.ndarray, n: int, dtype: Any = np.int32) -> np.ndarray:
    """CuPy wraps an index that is out of range, so every place is checked here, on the host."""
    if len(wrong := numbers[~((numbers >= 0) & (numbers < n) & (numbers == np.floor(numbers)))]):
        raise InputError(
            f"there is the node {wrong[0]}, which does not exist: the nodes are numbered from 0 to "
            f"{n - 1}. If that is an id, give names= with the id of each node"
        )
    return numbers.astype(dtype, copy=False)


def key(name: Any) -> str:
    """The text by which a name is looked up. It is the same for 7, 7.0 and "7"."""
    if isinstance(name, tuple):
        return f"({', '.join(map(key, name))})"
    return str(int(name) if isinstance(name, float) and name.is_integer() else name)


class Directory:
    """Finds a graph's nodes, by name or by place."""

    def __init__(self, n: int, names: Any = None, ends: Sequence[str] | None = None) -> None:
        self.n, self.names, self.sides = n, names or (), tuple(f"{end} " for end in ends or ())

    @cached_property
    def place_of(self) -> dict[str, int]:
        return {key(name): i for i, name in enumerate(self.names)}

    @cached_property
    def numbers_are_names(self) -> bool:
        """Whether some node is called 7, or "7", or "item 7" in a graph with two sides."""
        return any(x.isdecimal() or x.startswith(self.sides) for x in map(key, self.names))

    def marked(self, places: np.ndarray) -> np.ndarray:
        return Places(places) if self.numbers_are_names else places

    def find(self, nodes: Any, end: int | None = None) -> np.ndarray:
        """The places of some nodes. At the second `end` of a pair, 7 also finds "item 7"."""
        numbers = as_numbers(nodes)
        if numbers is not None and (isinstance(nodes, Places) or not self.numbers_are_names):
            return as_places(numbers, self.n)
        side, place = self.sides[end] if self.sides and end is not None else "", self.place_of
        keys = list(map(key, nodes.tolist() if hasattr(nodes, "tolist") else nodes))
        places = np.array([place.get(side + x, place.get(x, -1)) for x in keys], np.int32)
        if places.min(initial=0) < 0:
            absent = brief(keys[places.argmin()])
            hint = ". Here numbers are names, so give places as minigcn.graphs.Places(array)"
            hint = hint if absent.isdecimal() and self.numbers_are_names else ""
            raise InputError(f"there is no node named {absent!r} among the graph's names{hint}")
        return places


def nodes_of(first: Any, second: Any, sides: Any, ends: Sequence[str]) -> tuple:
    """n, the names or None, the places of the two ends, and the sides, from the edges alone."""
    if not len(first):
        raise InputError("there are no edges to tell the nodes by: give X or nodes=")
    if sides is True:
        names, places = numbered(first, second)
        names, places = apart(names, places[0], places[1], ends)
        return len(names), names, places, True
    i, j = (None, None) if hasattr(first, "iloc") else (as_numbers(first), as_numbers(second))
    if i is not None and j is not None:
        every = as_places(np.concatenate([i, j]), 2**63, np.int64)
        every.sort()
        n, used = int(every[-1]) + 1, 1 + int(np.count_nonzero(np.diff(every)))
        if n <= max(100, 4 * used) or isinstance(first, Places):
            return n, None, (i, j), sides
        note(
            f"the edges use only {used:,} of the numbers below {n:,}, so those are taken for the "
            f"nodes' names. If they are places, say nodes={n}"
        )
    names, places = numbered(first, second)
    return len(names), names, places, sides


def numbered(*columns: Any) -> tuple[list[Any], Places]:
    """The names in these columns, and each cell's place. Numbers are sorted, and text is not."""
    import pandas as pd

    arrays = [np.asarray(x if hasattr(x, "dtype") else pd.Series(x)) for x in columns]
    cells = np.stack(arrays, axis=1).ravel()
    if cells.dtype.kind == "i" and 0 <= cells.min() <= cells.max() < len(cells):
        used = np.bincount(cells) > 0  # for small numbers, counting is faster than hashing
        places, names = (np.cumsum(used, dtype=np.int32) - 1)[cells], np.flatnonzero(used)
    else:
        places, names = pd.factorize(cells, sort=cells.dtype.kind in "iuf")
    if places.min() < 0:
        raise InputError(f"edge {places.argmin() // len(columns)} lacks one of its two nodes")
    if names.dtype.kind == "f" and (names % 1 == 0).all():
        names = names.astype(int)
    return names.tolist(), Places(places.astype(np.int32).reshape(-1, len(columns)).T)


def apart(names: list[Any], i: Any, j: Any, ends: Sequence[str]) -> tuple[list[Any], Places]:
    """The names and places when each end has nodes of its own: user 1 is not item 1."""
    (first, (i,)), (second, (j,)) = numbered(i), numbered(j)
    if not set(first) & set(second):
        return names, Places([np.take(first, i), np.take(second, j)])
    names = [
        f"{end} {names[k]}" for end, side in zip(ends, (first, second), strict=True) for k in side
    ]
    return names, Places([i, len(first) + j])


def merged(i: np.ndarray, j: np.ndarray, weights: Any, n: int, directed: bool) -> tuple:
    """Senders, receivers and weights, with each message once, in order of receiver and sender."""
    if weights is not None and not weights.all():
        i, j, weights = i[weights > 0], j[weights > 0], weights[weights > 0]
    keys = (j if directed else np.concatenate([j, i])) * np.int64(n)
    keys += i if directed else np.concatenate([i, j])
    if weights is None:
        keys.sort()
    else:
        order = np.argsort(keys)
        keys, weights = keys[order], weights.take(order, mode="wrap")  # both ways share a weight
    new = np.append(True, keys[1:] != keys[:-1])[: len(keys)]  # where each run of repeats starts
    if weights is not None and not new.all():
        run, repeats, weights = np.cumsum(new)[~new] - 1, weights[~new], weights[new]
        if not np.allclose(weights[run], repeats, atol=0):
            note(
                "some edges are listed several times with different weights, and each keeps its "
                "largest. Add them up first if they should add, or use directed=True if the two "
                "directions differ"
            )
        np.maximum.at(weights, run, repeats)
    keys = keys[new]
    receivers = (keys // n).astype(np.int32)
    keys -= receivers * np.int64(n)
    return keys.astype(np.int32), receivers, np.ones(len(keys)) if weights is None else weights


def of_networkx(G: Any, features: Any, weight: str | None) -> tuple:
    """X, the sparse matrix of the edges, and the sides. The first and the last may be None."""
    if not hasattr(G, "is_directed") or not len(G):
        raise InputError(f"expected a NetworkX graph with nodes, got {brief(G)}")
    import networkx
    import pandas as pd

    held = [attributes for _, attributes in G.nodes(data=True)]
    if features is None:
        features = next((key for key in ("x", "features") if any(key in h for h in held)), None)
    features = [features] if isinstance(features, str) else features
    if isinstance(features, list | tuple) and all(isinstance(key, str) for key in features):
        if lacking := [key for key in features if not all(key in h for h in held)]:
            raise InputError(f"some nodes lack the attribute {lacking[0]!r}")
        if all(np.ndim(held[0][key]) == 0 for key in features):
            features = pd.DataFrame(held, columns=features)
        else:
            features = [np.hstack([h[key] for key in features]) for h in held]
    known = sorted({str(key) for *_, attributes in G.edges(data=True) for key in attributes})
    if weight not in (None, "weight", *known):
        raise InputError(f"no edge has the attribute {weight!r}: they have {some(known) or 'none'}")
    try:
        A = networkx.to_scipy_sparse_array(G, weight=weight, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"the weights must be numbers: {error}") from error
    sides = [h.get("bipartite") for h in held]
    return features, A, sides if set(sides) == {0, 1} else None
