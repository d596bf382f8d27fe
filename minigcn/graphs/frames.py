"""What the columns of a DataFrame mean: the two ends of an edge, its weight, a node's features."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigcn.errors import InputError, note, some
from minigcn.graphs.inputs import Column, key
from minigcn.tables import snake_case
from minigcn.tables.false_values import gap_codes
from minigcn.tables.reader import GAPS, unit_of

# The titles that a column may have. Of several in one table, the earliest here wins.
SOURCE = ("source", "from", "src", "sender", "source_id", "from_id", "node1", "node_1", "id1")
TARGET = ("target", "to", "dst", "receiver", "target_id", "to_id", "node2", "node_2", "id2")
WEIGHT = ("weight", "weights", "value", "strength", "count", "amount", "w")
NAME = ("id", "node", "node_id", "name")
LABEL = ("class", "label", "labels", "target", "category")
ROW = ("", "id", "edge", "row", "index", "no", "nr", "unnamed_0")  # over the numbers of the rows
TIME = ("time", "timestamp", "date", "datetime", "year")
SPLITS = {"train": "train|training", "validation": "val|valid|validation", "test": "test|testing"}

# Two titles may speak of one kind of node, as parent and child do, or of two, as user and item do.
ROLES = {*SOURCE, *TARGET, "node", "start", "end", "origin", "destination", "parent", "child"}
ROLES |= {"citing", "cited", "follower", "followee", "friend", "neighbour", "neighbor"}
USERS, ITEMS = {"user", "customer"}, {"item", "product", "movie", "book", "song"}

UNKNOWN = GAPS - {"none"} | {"unknown", "unlabelled", "unlabeled"}  # "none" is often a class
TRUTH = {"true": 1, "false": 0, "yes": 1, "no": 0}
MOST_CATEGORIES = 256


def titled(table: Any, role: Sequence[str]) -> list[Any]:
    """The columns that have one of these titles, in any letter case, the likeliest first."""
    return [title for name in role for title in table.columns if snake_case(str(title)) == name]


def named(table: Any, title: Any, keyword: str) -> Any:
    """The column that the user has named."""
    if found := [title] if title in table.columns else titled(table, [snake_case(str(title))]):
        return found[0]
    raise InputError(f'{keyword}="{title}" is none of the columns {some(list(table.columns))}')


def _words(title: Any) -> set[str]:
    """The words of a title, without single letters, digits and "id"."""
    return set(re.findall(r"[^\W\d_]{2,}", snake_case(str(title)))) - {"id"}


def one_kind(a: Any, b: Any) -> bool:
    """Whether two titles are alike, as person_a and person_b are, or are both `ROLES`."""
    return bool(_words(a) & _words(b)) or _words(a) | _words(b) <= ROLES


def _two_kinds(a: Any, b: Any) -> bool:
    words = _words(a) | _words(b)
    return bool(words & USERS and words & ITEMS) and not one_kind(a, b)


def _likely_weights(table: Any) -> list[Any]:
    return titled(table, WEIGHT) + [t for t in table if _words(t) & {"weight", "amount"}]


def edge_columns(table: Any, ends: Any = None, weight: Any = None) -> tuple[list[Any], Any]:
    """The titles of the two ends, and that of the weight or None. The weight False means none."""
    if ends is not None and (isinstance(ends, str) or len(set(ends)) != 2):
        raise InputError(f"ends= takes the titles of two columns, got {ends!r}")
    ends = [named(table, end, "ends") for end in ends or ()]
    if weight is None:
        likely = _likely_weights(table)
        likely += [2] if list(table) == [0, 1, 2] else []  # the third column, if there is no header
        weight = next((title for title in likely if title not in ends), None)
    else:
        weight = None if weight is False else named(table, weight, "weight")
    ends = ends or titled(table, SOURCE)[:1] + titled(table, TARGET)[:1]
    if len(ends) < 2:
        ends = [title for title in table if title not in (weight, "", *titled(table, TIME))]
    if len(ends) > 2 and ends[0] != 0:  # the first two, if their titles show it
        first, second, *_ = ends[1:] if ends[0] in titled(table, ROW) else ends
        ends = [first, second] if one_kind(first, second) or _two_kinds(first, second) else []
    if len(ends) != 2:
        raise InputError(
            f"expected a source and a target column, found {some(list(table))}. Name the two "
            'with ends=("…", "…")'
        )
    return ends, weight


def edge_table(table: Any, weights: Any, sides: Any, ends: Any, listed: bool) -> tuple:
    """The two columns of the ends, the weights, the sides and the ends' titles.

    If the nodes are `listed` elsewhere, a number means the same node in both columns.
    """
    if len(table) > 2 and len(table) == table.shape[1] and set(table.index) == set(table):
        raise InputError(
            "the rows and columns of `edges` have the same names. Give an adjacency matrix A as "
            "scipy.sparse.csr_array(A), with names=A.index, and edges with titled columns"
        )
    if np.ndim(weights) > 0:
        ends, _ = edge_columns(table, ends, False)
    else:
        ends, weight = edge_columns(table, ends, weights)
        weights = None if weight is None else table[weight]
        if ignored := [t for t in table if t not in (*ends, weight, *titled(table, ROW))]:
            note(f"these columns of the edges are ignored: {some(ignored)}")
    if sides is None and not one_kind(*ends):
        first, second = (set(map(key, table[end].unique())) for end in ends)
        sides = _two_kinds(*ends) or first.isdisjoint(second)
        if not sides and not listed and all(map(str.isdecimal, first & second)):
            raise InputError(
                f"the same numbers stand under {ends[0]} and under {ends[1]}. Say sides=True if "
                "these are two kinds of node, each with its own numbers, or else sides=False"
            )
    return table[ends], weights, sides, ends


def node_table(table: Any, names: Any) -> tuple[Any, Any, dict[str, np.ndarray]]:
    """The columns that are features, the nodes' names or None, and the masks."""
    if table.columns.has_duplicates:
        raise InputError(f"two columns are called {table.columns[table.columns.duplicated()][0]}")
    ids, masks = titled(table, ("id", "node", "node_id"))[:1], {}
    if names is None and (ids or not np.array_equal(table.index, np.arange(len(table)))):
        names = table[ids[0]] if ids else table.index
    if labels := titled(table, ("class", "label", "labels")):
        note(f"the column {labels[0]} may hold the labels, so it is left out of the features")
    table = table.drop(columns=ids + labels)
    for title in titled(table, ["split"]):
        parts = as_text(table[title]).str.lower().fillna("")
        if parts.str.fullmatch("|".join(["", *SPLITS.values()])).all():
            masks = {name: parts.str.fullmatch(x).to_numpy(bool) for name, x in SPLITS.items()}
            table = table.drop(columns=title)
    return table, names, {name: mask for name, mask in masks.items() if mask.any()}


def features(table: Any) -> tuple[np.ndarray, list[Column], np.ndarray | None]:
    """X, its columns and its gaps. Text becomes a column of 0 and 1 for each category."""
    import pandas as pd

    parts: dict[Column, Any] = {}
    dtype = float if np.dtype(float) in list(table.dtypes) else np.float32
    for title, given in table.items():
        column = given if given.dtype.kind in "biuf" else _numbers_or_text(given)
        most = min(MOST_CATEGORIES, max(3, 0.9 * column.count()))
        if column.dtype.kind in "biuf":
            parts[str(title), None] = column.to_numpy(dtype, na_value=np.nan)
        elif given.dtype.kind not in "mM" and column.nunique() <= most:
            parts |= {(str(title), kind): x for kind, x in pd.get_dummies(column).items()}
        else:  # Titles, dates and addresses hardly repeat, so nothing can be learned from them.
            note(f"this column holds no numbers or categories, and is ignored: {title}")
    X, columns = np.empty((len(table), len(parts)), dtype), list(parts)
    for j, values in enumerate(parts.values()):
        X[:, j] = values
    for j, codes in gap_codes(X).items():
        X[np.isin(X[:, j], codes), j] = np.nan
        found = some([f"{code:g}" for code in codes])
        note(f"{found} is read as a gap, as it lies far from the rest of {columns[j][0]}")
    gaps = np.isnan(X)
    mean = np.nansum(X, axis=0, dtype=float) / np.maximum(1, (~gaps).sum(axis=0))
    return np.where(gaps, mean.astype(dtype), X), columns, gaps if gaps.any() else None


def as_text(column: Any) -> Any:
    """A column as tidy text, with NaN for "unknown"."""
    text = column.astype("string")
    text = text.map({x: key(x) for x in text.dropna().unique()}).astype("string")
    unknown = UNKNOWN - {"-"} if text.isin(["+"]).any() else UNKNOWN  # + and - are two classes
    return text.mask(text.str.lower().isin(unknown))


def spelling(text: str) -> str:
    """What is the same in "Free", "free." and "FREE", so that they are one category."""
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".") or text


def holds_numbers(column: Any) -> bool:
    """Whether most of the different cells are numbers, plain or with one and the same unit."""
    cells = as_text(column.drop_duplicates().iloc[:1000]).dropna()
    units = Counter(unit for unit in map(unit_of, cells) if unit is not None)
    return cells.empty or 2 * max(units.values(), default=0) > len(cells)


def _numbers_or_text(column: Any) -> Any:
    import pandas as pd

    text = as_text(column).map(spelling, na_action="ignore").astype("string")
    if isinstance(column.dtype, pd.CategoricalDtype):
        return text  # even numbers are categories if the user says so
    if text.dropna().isin(TRUTH).all():
        return text.map(TRUTH).astype(float)
    try:
        return pd.to_numeric(text) if holds_numbers(text) else text
    except ValueError as error:
        raise InputError(
            f"correct the column {column.name}, or make it categorical: {error}"
        ) from error


def column_order(own: list[Column], wanted: list[Column], gaps: Any) -> np.ndarray:
    """Where each `wanted` column stands among a graph's `own`, or −1 for a category it lacks."""
    place = {column: i for i, column in enumerate(own)}
    texts = {title for title, kind in own if kind is not None}
    if gaps is not None:  # a column of empty cells looks like a measurement, but it may be text
        texts |= {own[i][0] for i in np.flatnonzero(gaps.all(axis=0))}
    absent = [column for column in wanted if column not in place]
    if missing := {title for title, kind in absent if kind is None or title not in texts}:
        raise InputError(
            f"the graph lacks these features, or has them in another form: {some(sorted(missing))}"
            f". It has {some(list(dict(own))) or 'none'}"
        )
    titles, unused = dict(wanted), set(own) - set(wanted)
    if new := sorted(f"{title}={kind}" for title, kind in unused if kind and title in titles):
        note(f"these categories are new, and count as unknown: {some(new)}")
    return np.array([place.get(column, -1) for column in wanted])


def of_networkx(G: Any, features: Any, weight: str | None) -> tuple:
    """X, the sparse matrix of the edges, and the sides. The first and the last may be None."""
    if not hasattr(G, "is_directed") or not len(G):
        raise InputError(f"expected a NetworkX graph with nodes, got {type(G).__name__}")
    import networkx
    import pandas as pd

    nodes = pd.DataFrame([attributes for _, attributes in G.nodes(data=True)])
    if features is None:
        features = next((name for name in ("x", "features") if name in nodes), None)
    features = [features] if isinstance(features, str) else features
    if isinstance(features, list | tuple) and all(isinstance(name, str) for name in features):
        if lacking := [name for name in features if any(name not in G.nodes[x] for x in G)]:
            raise InputError(f"some nodes lack the attribute {lacking[0]!r}")
        features = nodes[list(features)]
        if any(map(np.ndim, features.iloc[0])):  # some attributes are vectors
            features = [np.hstack(row) for row in features.to_numpy()]
    known = sorted({str(name) for *_, attributes in G.edges(data=True) for name in attributes})
    if weight not in (None, "weight", *known):
        raise InputError(f"no edge has the attribute {weight!r}: they have {some(known) or 'none'}")
    if weight == "weight" and weight not in known:
        weight = next(iter(_likely_weights(pd.DataFrame(columns=known))), None)
    try:
        A = networkx.to_scipy_sparse_array(G, weight=weight, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"the weights must be numbers: {error}") from error
    sides = [side for _, side in G.nodes(data="bipartite")]
    return features, A, sides if set(sides) == {0, 1} else None
