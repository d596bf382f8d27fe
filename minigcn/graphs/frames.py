"""What the columns of a DataFrame mean: the two ends of an edge, its weight, a node's features."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigcn.errors import InputError, brief, note, some
from minigcn.tables import GAPS, snake_case

Column = tuple[str, str | None]  # ("age", None) is a measurement, and ("plan", "free") a category

# The titles that a column may have. Of several in one table, the earliest here wins.
SOURCE = ("source", "from", "src", "sender", "source_id", "from_id", "node1", "node_1", "id1")
TARGET = ("target", "to", "dst", "receiver", "target_id", "to_id", "node2", "node_2", "id2")
WEIGHT = ("weight", "weights", "value", "strength", "count", "amount")
NAME = ("id", "node", "node_id", "name")
LABEL = ("class", "label", "labels", "target", "category")
ROW = "|edge|link|row|index|no|n|number|unnamed"
TIME = ("time", "timestamp", "date", "datetime", "year")
SPLITS = {"train": "train|training", "validation": "val|valid|validation", "test": "test|testing"}

# Two titles may speak of one kind of node, as parent and child do, or of two, as user and item do.
ROLES = "source|target|from|to|src|dst|sender|receiver|node|vertex|start|end|head|tail|[a-z]?"
ROLES += "|origin|destination|parent|child|winner|loser|citing|cited|first|second|home|away"
PEERS = "friend|neighbou?r|follower|followee|contact|partner|peer|coauthor"
THINGS = "(item|product|movie|film|book|song|track|artist|business|game|course|tag)s?"

UNKNOWN = GAPS - {"none"} | {"unknown", "unlabelled", "unlabeled"}  # "none" is often a class
TRUTH = {"true": 1, "false": 0, "yes": 1, "no": 0}
MOST_CATEGORIES = 256


def is_table(x: Any) -> bool:
    return hasattr(x, "columns") and hasattr(x, "iloc")


def words(title: Any) -> list[str]:
    return snake_case(str(title)).split("_")


def titled(table: Any, role: Sequence[str]) -> list[Any]:
    """The columns that have one of these titles, in any letter case, the likeliest first."""
    return [title for name in role for title in table.columns if snake_case(str(title)) == name]


def named(table: Any, title: Any, keyword: str) -> Any:
    """The column that the user has named."""
    if found := [title] if title in table.columns else titled(table, [snake_case(str(title))]):
        return found[0]
    raise InputError(f'{keyword}="{title}" is none of the columns {some(list(table.columns))}')


def edge_columns(table: Any, ends: Any = None, weight: Any = None) -> tuple[Any, Any, Any]:
    """The titles of the source, the target and the weight. The weight False means none."""
    if ends is not None and (isinstance(ends, str) or len(set(ends)) != 2):
        raise InputError(f"ends= takes the titles of two columns, got {ends!r}")
    ends = [named(table, end, "ends") for end in ends or ()]
    rest = [title for title in table.columns if title not in ends]
    if weight is None:
        with_unit = [title for title in rest if _says(title, "weight|amount")]
        third = [2] if list(table.columns) == [0, 1, 2] else []  # in a table with no header
        weight = next(iter(titled(table[rest], WEIGHT) + with_unit + third), None)
    else:
        weight = None if weight is False else named(table, weight, "weight")
    ends = ends or titled(table, SOURCE)[:1] + titled(table, TARGET)[:1]
    if len(ends) < 2:
        ends = [title for title in rest if title not in (weight, "", *titled(table, TIME))]
    if len(ends) > 2:  # the first two columns, or the two after the rows' numbers
        numbered = _says(ends[0], ROW) and counts_rows(table[ends[0]])
        likely = [ends[1:3], ends[:2]] if numbered else [ends[:2]]
        ends = next((two for two in likely if one_kind(*two) or _two_kinds(*two)), [])
    if len(ends) != 2:
        raise InputError(
            f"expected a source and a target column, found {some(list(table.columns))}. Name the "
            'two with ends=("…", "…")'
        )
    return ends[0], ends[1], weight


def counts_rows(column: Any) -> bool:
    """Whether a column begins 0, 1, 2, … or 1, 2, 3, …"""
    top = column.iloc[:100].astype(str).tolist()
    return any(top == [str(start + i) for i in range(len(top))] for start in (0, 1))


def one_kind(a: Any, b: Any) -> bool:
    """Whether two titles are alike, as person_a and person_b are, or caller and callee."""
    roles = f"{ROLES}|{PEERS}" + "|user|person" * (_says(a, PEERS) or _says(b, PEERS))
    stems = [{word[:5] for word in _stems(title)} for title in (a, b)]
    return (_says(a, roles) and _says(b, roles)) or bool(stems[0] & stems[1])


def _two_kinds(a: Any, b: Any) -> bool:
    return _says(a, THINGS) or _says(b, THINGS) or words(a)[-1] == words(b)[-1] == "id"


def _stems(title: Any) -> list[str]:
    stems = [word.rstrip("0123456789") for word in words(title) if word not in ("id", "name")]
    return stems or [""]


def _says(title: Any, pattern: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in _stems(title))


def has_sides(ends: Sequence[Any], first: Any, second: Any, numbered: bool, listed: bool) -> bool:
    """Whether two columns hold different kinds of node, such as users and items.

    Ada is Ada in either column, but nodes that are `numbered` may be counted once for each kind,
    unless they are all `listed` in one table.
    """
    import pandas as pd

    if one_kind(*ends):
        return False
    if not pd.Series(first).isin(second).any():
        return True
    if numbered and any(_says(end, THINGS) for end in ends):
        return True
    if numbered and not listed:
        raise InputError(
            f"the same numbers stand under {ends[0]} and under {ends[1]}. Say sides=True if these "
            "are two kinds of node, each with its own numbers, or sides=False if they are one kind"
        )
    return False


def as_text(column: Any) -> Any:
    """A column as plain text, with NaN for "unknown". A spreadsheet may write 7 as 7.0."""
    text = column.astype("string").str.strip().str.replace(r"^(-?\d+)[.,]0$", r"\1", regex=True)
    return text.mask(text.str.lower().isin(UNKNOWN))


def spelling(text: str) -> str:
    """What is the same in "Free", "free." and "FREE", so that they are one category."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".") or text


def node_table(table: Any, names: Any) -> tuple[Any, Any, dict[str, np.ndarray]]:
    """The columns of a DataFrame that are features, the nodes' names or None, and the masks."""
    if table.columns.has_duplicates:
        raise InputError(f"two columns are called {table.columns[table.columns.duplicated()][0]}")
    ids, masks = titled(table, NAME[:3])[:1], {}
    if names is None and (ids or not np.array_equal(table.index, np.arange(len(table)))):
        names = table[ids[0]] if ids else table.index
    if labels := titled(table, LABEL[:3]):
        note(f"the column {labels[0]} may hold the labels, so it is left out of the features")
    table = table.drop(columns=ids + labels)
    for title in titled(table, ["split"]):
        parts = as_text(table[title]).str.lower().fillna("")
        if parts.str.fullmatch("|".join(["", *SPLITS.values()])).all():
            masks = {name: parts.str.fullmatch(x).to_numpy(bool) for name, x in SPLITS.items()}
            table = table.drop(columns=title)
    return table, names, {name: mask for name, mask in masks.items() if mask.any()}


def table_features(table: Any) -> tuple[np.ndarray, list[Column], np.ndarray | None]:
    """X, its columns and its gaps. Text becomes a column of 0 and 1 for each category."""
    parts, columns, left_out = [np.zeros((len(table), 0), np.float32)], list[Column](), []
    for title, given in table.items():
        column = given if given.dtype.kind in "biuf" else _numbers_or_text(given)
        if column.dtype.kind in "biuf":
            dtype = float if given.dtype == float else np.float32
            parts.append(column.to_numpy(dtype, na_value=np.nan)[:, None])
            columns.append((str(title), None))
            continue
        codes, kinds = column.factorize(sort=True)
        # Titles, dates and addresses hardly ever repeat, so nothing can be learned from them.
        if given.dtype.kind in "mM" or len(kinds) > min(
            MOST_CATEGORIES, max(3, 0.9 * column.count())
        ):
            left_out.append(title)
        else:
            parts.append(codes[:, None] == np.arange(len(kinds)))
            columns += [(str(title), kind) for kind in kinds]
    if left_out:
        note(f"these columns hold no numbers or categories, and are ignored: {some(left_out)}")
    X = np.hstack(parts)
    if not (gaps := np.isnan(X)).any():
        return X, columns, None
    mean = np.nansum(X, axis=0, dtype=float) / np.maximum(1, (~gaps).sum(axis=0))
    return np.where(gaps, mean.astype(X.dtype), X), columns, gaps


def _numbers_or_text(column: Any) -> Any:
    import pandas as pd

    text = as_text(column)
    text = text.map({x: spelling(x) for x in text.dropna().unique()}).astype("string")
    if isinstance(column.dtype, pd.CategoricalDtype):
        return text  # even numbers are categories if the user says so
    if text.dropna().isin(TRUTH).all():
        return text.map(TRUTH).astype(float)
    numbers = pd.to_numeric(text, errors="coerce")
    if len(odd := text[text.notna() & numbers.isna()]) and numbers.nunique() > 2 * odd.nunique():
        raise InputError(f"the column {column.name} holds numbers, but also {brief(odd.iloc[0])!r}")
    return text if len(odd) else numbers
