"""What a `Graph` is made from: checking its arrays, and finding its nodes."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from minigcn.arrays import Array, namespace, on_gpu, to_numpy
from minigcn.errors import InputError, brief, note
from minigcn.graphs.segments import Sparse, is_sparse, values_of
from minigcn.tables import tidy
from minigcn.tables.reader import GAPS

Column = tuple[str, str | None]  # ("age", None) is a measurement, and ("plan", "free") a category

MOST_NODES = 10**8


def is_table(x: Any) -> bool:
    return hasattr(x, "columns") and hasattr(x, "iloc")


def where(values: Any, k: Any) -> str:
    """What a message calls entry k. The index of a table from a file holds its lines."""
    if hasattr(values, "iloc"):
        return f"{values.index.name or 'row'} {values.index[k]}"
    return f"entry {k}"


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


def as_columns(columns: Any, s: int) -> list[Column] | None:
    if columns is None:
        return None
    columns = [tuple(c) if isinstance(c, tuple | list) else (str(c), None) for c in columns]
    if not len(set(columns)) == len(columns) == s:
        raise InputError(f"expected a name of its own for each of the {s} columns of X")
    return columns


def as_names(names: Any) -> list[Any]:
    names = names.tolist() if hasattr(names, "tolist") else list(names)
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise InputError(f"two nodes have the name {brief(repr(twice))}")
    return names


def as_mask(mask: Any, n: int, name: str) -> np.ndarray:
    if np.shape(mask) != (n,) or not np.isin(mask, (0, 1)).all():
        raise InputError(f"`{name}` must be true or false for each of the {n:,} nodes")
    return np.asarray(mask, bool)


def as_sides(sides: Any, i: np.ndarray, j: np.ndarray, n: int) -> np.ndarray:
    """(n,): whether each node is of the second kind. True takes that from the edges (i, j)."""
    sides = np.bincount(j, minlength=n) > 0 if sides is True else as_mask(sides, n, "sides")
    if (sides[i] == sides[j]).any():
        raise InputError(
            "some nodes stand on both sides of the edges. Give the two kinds of node different "
            "names, or say sides=False if they are one kind"
        )
    return sides


def as_weights(given: Any, m: int) -> np.ndarray:
    try:
        weights = to_numpy(given).astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"the weights must be numbers: {error}") from error
    if weights.shape != (m,):
        raise InputError(f"expected {m} weights, one an edge, got shape {weights.shape}")
    if len(wrong := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
        raise InputError(
            f"{where(given, wrong[0])} has the weight {weights[wrong[0]]}: a weight may not be "
            "empty, infinite or negative. In read_graphs, weight=False ignores the weights"
        )
    return weights


def count_nodes(X: Any, edges: Any, names: Any, nodes: Any) -> int | None:
    """n, if anything but a list of edges tells it."""
    counts = {
        "nodes": nodes,
        "X": None if X is None else X.shape[0],
        "names": None if names is None else len(names),
        "the matrix": edges.shape[0] if is_sparse(edges) else None,
    }
    told = {source: count for source, count in counts.items() if count is not None}
    if len(set(told.values())) > 1:
        each = ", ".join(f"{count} from {source}" for source, count in told.items())
        raise InputError(f"the numbers of nodes disagree: {each}")
    n = next(iter(told.values()), None)
    if told and not (isinstance(n, int | np.integer) and 0 < n <= MOST_NODES):
        raise InputError(f"a graph needs a whole number of nodes, 1 to {MOST_NODES:,}; got {n!r}")
    return n


def as_edges(edges: Any, weights: Any) -> tuple[Any, Any, np.ndarray | None]:
    """The first nodes, the second nodes, and the weights or None."""
    if is_sparse(edges):
        if weights is not None or edges.shape[0] != edges.shape[-1]:
            raise InputError("a matrix of edges must be square, and holds its own weights")
        A = edges.tocsr().tocoo()
        first, second, weights = Places(to_numpy(A.row)), Places(to_numpy(A.col)), A.data
    else:
        first, second = two_ends(edges)
    return first, second, None if weights is None else as_weights(weights, len(first))


def two_ends(pairs: Any) -> list[Any]:
    """The first nodes of some pairs, and their second nodes."""
    if is_table(pairs):
        return [column for _, column in pairs.items()]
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


def messages(i: np.ndarray, j: np.ndarray, weights: Any, directed: bool) -> tuple:
    """Senders, receivers and weights, with each message once, in order of receiver and sender."""
    if weights is not None and not weights.all():
        i, j, weights = i[weights > 0], j[weights > 0], weights[weights > 0]
    # One number holds both ends of a message: the receiver in its upper 32 bits, the sender below.
    keys = np.concatenate([j] if directed else [j, i], dtype=np.int64)
    keys <<= 32
    keys |= i if directed else np.concatenate([i, j])
    if weights is None:
        keys.sort()
    else:
        order = np.argsort(keys)
        keys, weights = keys[order], weights.take(order, mode="wrap")  # both ways share a weight
    is_new = np.ones(len(keys), bool)
    is_new[1:] = keys[1:] != keys[:-1]
    keys = keys[is_new]
    weights = np.ones(len(keys)) if weights is None else _largest(weights, np.flatnonzero(is_new))
    return keys.astype(np.int32), (keys >> 32).astype(np.int32), weights


def _largest(weights: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The largest weight in each run of repeats."""
    largest = np.maximum.reduceat(weights, starts)
    if (np.minimum.reduceat(weights, starts) < 0.99999 * largest).any():
        note(
            "some edges are listed several times with different weights, and each keeps its "
            "largest. Add them up first if they should add, or use directed=True if the two "
            "directions differ"
        )
    return largest


# A node's name is what the user calls it. Its place is its row of X, counted from 0.


class Places(np.ndarray):
    """Whole numbers that count a graph's nodes from 0, even if its names are numbers too.

    `Places(array)` says so of any array. Slices and concatenations of it are places as well.
    """

    __array_priority__ = 1.0

    def __new__(cls, values: Any) -> "Places":
        return np.asarray(values).view(cls)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)  # arithmetic gives plain numbers


def as_nodes(nodes: Any) -> np.ndarray:
    """(p,): an array of numbers if all the nodes are numbers, and otherwise one of objects."""
    if hasattr(nodes, "dtype") and nodes.dtype.kind in "iuf":
        return to_numpy(nodes)
    if all(isinstance(x, int | float | np.number) and type(x) is not bool for x in nodes):
        return np.array(list(nodes))
    return np.asarray(nodes, object) if hasattr(nodes, "dtype") else np.fromiter(nodes, object)


def as_places(numbers: np.ndarray, n: int) -> np.ndarray:
    """CuPy wraps an index that is out of range, so every place is checked here, on the host."""
    is_whole = numbers.dtype.kind != "f" or numbers == np.floor(numbers)
    exists = (numbers >= 0) & (numbers < n) & is_whole
    if not exists.all():
        raise InputError(
            f"there is the node {numbers[~exists][0]}, which does not exist: the nodes are "
            f"numbered from 0 to {n - 1}. If that is an id, give names= with the id of each node"
        )
    return numbers.astype(np.int32, copy=False)


def key(name: Any) -> str:
    """The text by which a name is looked up. It is the same for 7, 7.0, " 7" and "7.0"."""
    if isinstance(name, tuple):
        return f"({', '.join(map(key, name))})"
    text = tidy(str(name))
    is_whole = text.endswith((".0", ",0")) and text[:-2].lstrip("-").isdecimal()
    return text[:-2] if is_whole else text


class Directory:
    """Finds a graph's nodes, by name or by place. With two sides, `ends` has their titles."""

    def __init__(self, n: int, names: Any = None, ends: Sequence[str] | None = None) -> None:
        self.n, self.names = n, names or ()
        self.prefixes = tuple(f"{key(end)} " for end in ends or ())

    @cached_property
    def place_of(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(as_names(map(key, self.names)))}

    @cached_property
    def numbers_are_names(self) -> bool:
        """Whether some node is called 7, or "7", or "item 7" in a graph with two sides."""
        return any(x.isdecimal() or x.startswith(self.prefixes) for x in map(key, self.names))

    def marked(self, places: np.ndarray) -> np.ndarray:
        return Places(places) if self.numbers_are_names else places

    def find(self, nodes: Any, end: int | None = None) -> np.ndarray:
        """The places of some nodes. At the second `end` of a pair, 7 also finds "item 7"."""
        array = as_nodes(nodes)
        if array.dtype != object and (isinstance(nodes, Places) or not self.numbers_are_names):
            return as_places(array, self.n)
        import pandas as pd

        codes, different = pd.factorize(array, use_na_sentinel=False)
        prefix = self.prefixes[end] if self.prefixes and end is not None else ""
        found = [
            self.place_of.get(prefix + x, self.place_of.get(x, -1)) for x in map(key, different)
        ]
        places = np.array(found, np.int32)[codes]
        if len(absent := np.flatnonzero(places < 0)):
            fault = f"{where(nodes, absent[0])}: there is no node named {key(array[absent[0]])!r}"
            if array.dtype != object and not hasattr(nodes, "iloc"):
                fault += ". Here numbers are names, so give places as minigcn.graphs.Places(array)"
            raise InputError(fault)
        return places


def nodes_of(first: Any, second: Any, apart: Sequence[str] | None) -> tuple:
    """n, the names or None, and the places of the two ends, where only the edges tell the nodes."""
    if not len(first):
        raise InputError("there are no edges to tell the nodes by: give X or nodes=")
    if apart:  # the titles of two ends that each have nodes of their own: user 1 is not item 1
        (left, (i,)), (right, (j,)) = _numbered(first), _numbered(second)
        names = left + right
        if len(set(map(key, names))) < len(names):
            names = [f"{apart[0]} {x}" for x in left] + [f"{apart[1]} {x}" for x in right]
        return len(names), names, i, Places(len(left) + j)
    arrays = as_nodes(first), as_nodes(second)
    if hasattr(first, "iloc") or any(array.dtype == object for array in arrays):
        names, (i, j) = _numbered(first, second)
        return len(names), names, i, j
    used = np.flatnonzero(np.bincount(as_places(np.concatenate(arrays), MOST_NODES)))
    if (n := int(used[-1]) + 1) > max(100, 4 * len(used)):
        raise InputError(
            f"the edges use only {len(used):,} of the numbers below {n:,}. If those are ids, say "
            f"names=np.unique(edges). If the other nodes exist too, say nodes={n}"
        )
    return n, None, first, second


def _numbered(*columns: Any) -> tuple[list[Any], Places]:
    """The names in these columns, and each cell's place. Numbers are sorted, and text is not."""
    import pandas as pd

    names: list[Any]
    cells = np.stack([as_nodes(column) for column in columns], axis=1).ravel()
    if cells.dtype.kind == "i" and 0 <= cells.min() <= cells.max() < len(cells):
        used = np.bincount(cells) > 0  # for small numbers, counting is faster than hashing
        places, names = (np.cumsum(used, dtype=np.int32) - 1)[cells], np.flatnonzero(used).tolist()
    elif cells.dtype.kind in "iu":
        places, different = pd.factorize(cells, sort=True)
        names = different.tolist()
    else:
        places, different = pd.factorize(cells)
        keys = list(map(key, different))
        names = list(dict.fromkeys(keys))
        # Among numbers, NA marks an empty cell. Among words it may be a name.
        numbers = all(x.isdecimal() or x.lower() in GAPS for x in names)
        empty = {x for x in names if not x.isdecimal()} if numbers else {""}.intersection(names)
        if empty or places.min() < 0:
            row = np.argmax([pd.isna(x) or key(x) in empty for x in cells]) // len(columns)
            raise InputError(f"{where(columns[0], row)}: a node's name is empty")
        if numbers:
            names.sort(key=int)
        if names != keys:
            places = pd.Index(names).get_indexer(keys)[places]
    return names, Places(places.reshape(-1, len(columns)).T)
