"""What the columns of a DataFrame mean: the two ends of an edge, its weight, a node's features."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigcn.errors import InputError, brief, note, some

Column = tuple[str, str | None]  # ("age", None) is a measurement, and ("plan", "free") a category

MOST_CATEGORIES = 256

# These are the titles that a column may have. Of several, the earliest here wins.
SOURCE = ("source", "from", "src", "sender", "source_id", "from_id", "node1", "node_1", "id1")
TARGET = ("target", "to", "dst", "receiver", "target_id", "to_id", "node2", "node_2", "id2")
WEIGHT = ("weight", "weights", "value", "strength", "count", "amount", "rating")
NAME = ("id", "node", "node_id", "name")
LABEL = ("class", "label", "labels", "category", "target")
UNKNOWN = (
    "",
    "?",
    "-",
    "--",
    "na",
    "n/a",
    "#n/a",
    "nan",
    "null",
    "unknown",
    "unlabelled",
    "unlabeled",
)
TRUTH = {"true": 1, "false": 0, "yes": 1, "no": 0}

# Two titles may speak of one kind of node, as follower and followee do, or of two kinds.
ONE_KIND = r"source|target|from|to|src|dst|sender|receiver|node|vertex|start|end|head|tail|[a-z]"
ONE_KIND += r"|origin|destination|parent|child|winner|loser|friend|citing|cited|first|second"
THINGS = r"(item|product|movie|film|book|song|track|artist|business|game|course|tag)s?"


def is_table(x: Any) -> bool:
    return hasattr(x, "columns") and hasattr(x, "iloc")


def words(title: Any) -> list[str]:
    """ "Weight (kg)" gives ["weight", "kg"], and "FromNodeId" gives ["from", "node", "id"]."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(title)).lower())


def titled(table: Any, role: Sequence[str]) -> list[Any]:
    """The columns that have one of these titles, in any letter case, the likeliest first."""
    return [title for name in role for title in table.columns if "_".join(words(title)) == name]


def named(table: Any, title: Any, keyword: str) -> Any:
    """The column that the user has named."""
    if found := [title] if title in table.columns else titled(table, ["_".join(words(title))]):
        return found[0]
    raise InputError(f"{keyword}={title!r} is none of the columns {some(list(table.columns))}")


def edge_columns(table: Any, ends: Any = None, weight: Any = None) -> tuple[Any, Any, Any]:
    """The titles of the source, the target and the weight, which may be None."""
    if weight is not None:
        weight = named(table, weight, "weight") if weight is not False else False
    if ends is not None:
        if isinstance(ends, str) or len(ends) != 2 or ends[0] == ends[1]:
            raise InputError(f"ends= takes the titles of two columns, got {ends!r}")
        ends = [named(table, end, "ends") for end in ends]
    rest = [title for title in table.columns if title not in (ends or ())]
    if weight is None:
        likely = titled(table[rest], WEIGHT) + [t for t in rest if set(words(t)) & set(WEIGHT)]
        weight = likely[0] if likely else 2 if list(table.columns) == [0, 1, 2] else False
    weight = None if weight is False else weight
    rest = [title for title in rest if title != weight]
    ends = ends or titled(table, SOURCE)[:1] + titled(table, TARGET)[:1]
    if len(ends) < 2:
        ends = rest
        if len(ends) > 2 and _counts_rows(table[ends[0]]):
            ends = ends[1:]
        if len(ends) > 2:  # of user_id, item_id and time, the ends are the two that are alike
            ids = [title for title in ends if words(title)[-1:] == ["id"]]
            alike = [[a, b] for i, b in enumerate(ends) for a in ends[:i] if _one_kind(a, b)]
            ends = alike[0] if len(alike) == 1 else ids
        if len(ends) != 2:
            raise InputError(
                f"expected a source and a target column, found {some(list(table.columns))}. Name "
                'the two with ends=("…", "…")'
            )
    return ends[0], ends[1], weight


def _counts_rows(column: Any) -> bool:
    return column.dtype.kind in "iuf" and column.iloc[0] in (0, 1) and (np.diff(column) == 1).all()


def _one_kind(a: Any, b: Any) -> bool:
    """Whether two titles are alike, as person_a and person_b are, or caller and callee."""
    a, b = ([w.rstrip("0123456789") for w in words(x) if w not in ("id", "name")] for x in (a, b))
    generic = all(any(re.fullmatch(ONE_KIND, w) for w in x) or not any(x) for x in (a, b))
    return generic or bool({w[:5] for w in a} & {w[:5] for w in b}) or "friend" in b


def has_sides(table: Any, source: Any, target: Any, listed: bool) -> bool:
    """Whether the two ends are different kinds of node, such as users and items.

    If the nodes are `listed` elsewhere, each of them has a number of its own.
    """
    if _one_kind(source, target):
        return False
    first, second = table[source], table[target]
    if not first.isin(second).any():
        return True
    if first.dtype.kind not in "iuf":
        return False  # Ada is Ada in either column
    if any(re.fullmatch(THINGS, word) for word in words(source) + words(target)):
        return True
    if listed:
        return False
    raise InputError(
        f"the same numbers stand under {source} and under {target}. Say sides=True if these are "
        "two kinds of node, each with its own numbers, or sides=False if they are one kind"
    )


def node_table(table: Any, names: Any) -> tuple[Any, Any]:
    """A DataFrame without its ids and labels, and the nodes' names, or None if it has none."""
    ids = titled(table, NAME[:3])[:1]
    if names is None and not table.index.equals(type(table)(index=range(len(table))).index):
        names = table.index
    if ids and (names is None or names is table.index):
        names = table[ids[0]]
    if labels := titled(table, LABEL[:3]):
        note(f"the column {labels[0]} is taken for the labels, and is left out of the features")
    return table.drop(columns=ids + labels), names


def as_text(column: Any) -> Any:
    """A column as plain text, with NaN for "unknown". A spreadsheet may write 7 as 7.0."""
    text = column.astype("string").str.strip().str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
    return text.mask(text.str.lower().isin(UNKNOWN))


def table_features(table: Any) -> tuple[np.ndarray, list[Column], np.ndarray | None]:
    """X, its columns and its gaps. Text becomes a column of 0 and 1 for each category."""
    import pandas as pd

    if table.columns.has_duplicates:
        raise InputError(f"two columns are called {table.columns[table.columns.duplicated()][0]}")
    parts, columns, left_out = [np.zeros((len(table), 0), np.float32)], list[Column](), []
    for title, column in table.items():
        if column.dtype.kind in "mM":
            left_out.append(title)
            continue
        if column.dtype.kind not in "biuf":
            text = as_text(column).str.casefold()
            known, numbers = text.count(), pd.to_numeric(text, errors="coerce")
            kinds = sorted(text.dropna().unique())
            if isinstance(column.dtype, pd.CategoricalDtype):
                pass  # the user's word is taken, even for numbers
            elif set(kinds) <= set(TRUTH) or numbers.count() == known:
                column = numbers if numbers.count() else text.map(TRUTH).astype(float)
            elif numbers.nunique() > max(2, len(kinds) / 2):
                odd = text[text.notna() & numbers.isna()].iloc[0]
                raise InputError(f"the column {title} holds numbers, but also {brief(odd)!r}")
            elif len(kinds) > min(MOST_CATEGORIES, max(3, 0.9 * known)):
                left_out.append(title)
                continue
        if column.dtype.kind in "biuf":
            dtype = float if column.dtype == float else np.float32
            parts.append(column.to_numpy(dtype, na_value=np.nan)[:, None])
            columns.append((str(title), None))
        else:
            parts.append(pd.Categorical(text, kinds).codes[:, None] == np.arange(len(kinds)))
            columns += [(str(title), kind) for kind in kinds]
    if left_out:
        note(f"these columns are neither numbers nor categories, and are ignored: {some(left_out)}")
    X = np.hstack(parts)
    if not (gaps := np.isnan(X)).any():
        return X, columns, None
    mean = np.nansum(X, axis=0, dtype=float) / np.maximum(1, (~gaps).sum(axis=0))
    return np.where(gaps, mean.astype(X.dtype), X), columns, gaps
