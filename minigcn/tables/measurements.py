"""A table as its author meant it: a column for each quantity, and a row for each time."""

from __future__ import annotations

import os
import re
import warnings
from collections import Counter, UserString
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from minigcn.errors import InputError, some
from minigcn.tables import false_values
from minigcn.tables.false_values import Codes
from minigcn.tables.opening import snake_case, write_csv
from minigcn.tables.reader import (
    GAPS,
    Table,
    TwoReadings,
    is_quantity,
    read_table,
    to_number,
    unit_of,
)

if TYPE_CHECKING:
    import pandas as pd

_TIME = "time|timestamp|datetime|date|year|month|week|day|weekday|hour|minute|frame"
_COUNTER = "index|id|row|no|nr|n|number|sample|obs|record|trial|unnamed"
_SITE = "site|station|sensor|device|location|subject|participant|patient|store|shop|group|batch"
# A column with one of these names says which row this is, and measures nothing.
_ALWAYS = re.compile(rf"({_TIME}|index|id)(_(s|ms|sec|utc|id|idx|number))?|unnamed_0")
# One with these words in its name does too, if its numbers run one way.
_TIME_IF_IN_ORDER = re.compile(rf"(.*_)?({_TIME}|t|epoch|step|sec|second|ms|elapsed)s?(_.*)?")
_COUNTER_IF_IN_ORDER = re.compile(rf"(.*_)?({_COUNTER})s?(_.*)?|")
_KEY = re.compile(rf"({_SITE})(_(name|no|number|code))?|(.*_)?id")
_ENDS = [{"source", "target"}, {"from", "to"}, {"src", "dst"}, {"node1", "node2"}]
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?")
FOR_GRAPHS = (
    "minigcn.read_graphs reads it, for NodeClassifier, LinkPredictor or GraphClassifier. Here we "
    "need a table with a column of measurements for each node"
)


@dataclass(frozen=True)
class Measurements:
    """The columns of numbers in a table. The rows are in the table's order."""

    values: np.ndarray  # (rows, names), with NaN for a gap
    names: list[Any]
    times: np.ndarray | None = None  # (rows,) of datetime64 or of numbers
    sites: np.ndarray | None = None  # (rows,) of labels, if several sites' tables are stacked
    notes: tuple[str, ...] = ()  # what was corrected or left out
    site_column: str | None = None
    codes: Codes = field(default_factory=dict)  # the numbers that stood for a gap in each column
    table: Table | None = None  # the same rows, with all their cells
    places: tuple[int, ...] = ()  # where in `table` each name's column is

    def write_filled(self, path: Path, filled: np.ndarray) -> None:
        """Write the table again, with `filled` (rows, names) in its gaps. Other cells stay."""
        assert (table := self.table)
        cells = np.column_stack([table.text(i) for i in table.cells])
        commas = any(
            re.fullmatch(r"-?\d+,(\d\d?|\d{4,})", x) for x in cells[:100, self.places].flat
        )
        for i, known, guesses in zip(self.places, self.values.T, filled.T, strict=True):
            span = np.ptp(guesses)  # a filled value is given to about a thousandth of this
            digits = 3 - int(np.floor(np.log10(span))) if span > 0 else 12
            for row in np.flatnonzero(np.isnan(known) & ~np.isnan(guesses)):
                text = str(round(float(guesses[row]), digits))
                cells[row, i] = text.replace(".", ",") if commas else text
        # `write_csv` would put a quote before a str such as -3.5, to keep it text.
        rows = [[UserString(x) if x == "-" or is_quantity(x) else x for x in row] for row in cells]
        separator = ";" if commas or table.separator == ";" else ","
        write_csv(path, [table.header, *rows] if table.header else rows, separator)


def measurements(
    data: Any,
    *,
    header: bool | None = None,
    missing: float | None = None,
    decimal: str | None = None,
    sites: str | bool | None = None,
    as_is: bool = False,
) -> Measurements:
    """The measurements in a file, a DataFrame or an array (rows, columns).

    Parameters
    ----------
    header : bool, optional
        Whether a file's first row names its columns. By default the cells decide.
    missing : float, optional
        A number that stands for a gap. One that repeats far from all the rest is found unaided.
    decimal : "." or ",", optional
        The decimal mark, for a table in which 1,234 could be read both ways.
    sites : str or False, optional
        The column that says which site a row is from. By default it is recognised.
    as_is : bool, default False
        Keep every number: look for no totals, codes, outages or slips.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f'the decimal mark must be "." or ",", got {decimal!r}')
    if not (hasattr(data, "columns") or isinstance(data, str | os.PathLike)):
        V = np.asarray(data, float)
        V = V if missing is None else np.where(np.equal(V, missing), np.nan, V)
        return of_array(V, list(range(V.shape[1])), as_is)
    table, names = _as_table(data, header, decimal)
    kinds = {i: _kind(table, i) for i in table.cells}
    if isinstance(sites, str):
        if sites not in (listed := list(map(str, names))):
            raise InputError(f"{table.name} has no column {sites!r}. It has {some(names)}")
        kinds[listed.index(sites)] = "site"
    columns = [i for i, kind in kinds.items() if kind == "numbers"]
    try:
        V = table.numbers(columns)
    except TwoReadings as error:
        raise InputError(f'{error}, or give decimal="." or decimal=","') from None
    if missing is not None:
        V[np.equal(V, missing)] = np.nan
    if not as_is:
        _refuse_graphs(table, kinds, V)
        totals, note = false_values.total_rows(V, table.where)
        table, V = table.rows(~totals, note), V[~totals]

    times, keys = _times(table, kinds), _keys(table, kinds)
    site = None if sites is False else _site_column(table, kinds, keys, times, V)
    if site is not None:  # such a column as a station's altitude only describes the site
        varies = _grouped(V, keys[site]).nunique().max().to_numpy() != 1
        V, columns = V[:, varies], np.compress(varies, columns).tolist()
    if len(columns) == 1 and keys and (wide := _wide(table, kinds, keys, times, V[:, 0])):
        found = measurements(wide[0], sites=False, as_is=as_is)
        return replace(found, notes=(*table.notes, wide[1], *found.notes))

    notes = list(table.notes)
    if site is not None:
        count = keys[site].max() + 1
        notes.append(f"{names[site]} marks {count:,} sites. To pool them, give sites=False.")
    elif times is not None and times.dtype.kind != "M" and len(np.unique(times)) < 0.9 * len(V):
        times = None  # such a column as the hour of the day puts no rows in order
    used = [*columns, site, *(i for i in kinds if kinds[i] == "time" and times is not None)]
    if left := [names[i] for i in kinds if i not in used]:
        notes.append(f"Columns left out, as they hold text or number the rows: {some(left)}.")
    if not as_is and (j := false_values.total_column(V)) is not None:
        notes.append(f"{names[columns.pop(j)]} is left out, as the total of the other columns.")
        V = np.delete(V, j, axis=1)
    if not columns or not len(V):
        hint = f"If it is a list of edges, {FOR_GRAPHS}"
        raise InputError(f"{table.name}: expected columns of numbers. {' '.join([*notes, hint])}")

    found = Measurements(V, [names[i] for i in columns], times, None, tuple(notes))
    if site is not None:
        found = replace(found, sites=table.text(site), site_column=str(names[site]))
    found = replace(found, table=table, places=tuple(columns))
    return found if as_is else _corrected(found, table.where)


def of_array(V: np.ndarray, names: list[Any], as_is: bool) -> Measurements:
    """The same for V (rows, names), in which every column is a measurement."""
    found = Measurements(V, names)
    if as_is:
        return found
    totals, note = false_values.total_rows(found.values, "row {}".format)
    found = replace(found, values=found.values[~totals], notes=(note,) * bool(note))
    return _corrected(found, lambda i: f"row {np.flatnonzero(~totals)[i]}")


def _corrected(found: Measurements, where: Callable[[int], str]) -> Measurements:
    V, codes, notes = false_values.without_false_values(found.values, found.names, where)
    return replace(found, values=V, codes=codes, notes=(*found.notes, *notes))


def _as_table(data: Any, header: bool | None, decimal: str | None) -> tuple[Table, list[Any]]:
    """The cells, and a name of its own for each column."""
    import pandas as pd

    if isinstance(data, str | os.PathLike):
        table = read_table(Path(data), header, decimal=decimal).without_summaries()
        if not table.sure and any(map(is_quantity, table.header or ())):
            raise InputError(
                f"{data}, line {table.line}: cannot tell whether this row holds the columns' names "
                "or their first values. Give header=True or header=False"
            )
        if not len(table.cells):
            raise InputError(f"{data}: there is only one row. Expected a header, and numbers")
        first = [str(cell) for cell in table.cells.iloc[0]]
        if table.header and _is_units(first, table.cells.iloc[1:20]):
            table = table.rows(slice(1, None), f"Line {table.lines[0]} is left out, as units.")
        if not table.header:
            table = table.rows(
                slice(None), "The first row holds no names, so columns are numbered."
            )
        given: list[Any] = table.header or [""] * len(first)
    else:
        frame = data if isinstance(data, pd.DataFrame) else pd.DataFrame(data.to_numpy())
        given = [int(x) if isinstance(x, int | np.integer) else str(x) for x in data.columns]
        columns = [frame.iloc[:, i] for i in range(frame.shape[1])]
        for level, name in enumerate(frame.index.names):  # times and sites may be in the index
            if (index := frame.index.get_level_values(level)).dtype.kind not in "iu" or name:
                given, columns = [*given, name or "index"], [*columns, index.to_series()]
        cells = pd.DataFrame({i: _as_cells(x) for i, x in enumerate(columns)})
        table = Table("the table", cells, list(map(str, given)), decimal=decimal, row_word="row")
    uses = Counter(given)
    return table, [
        f"column {i}" if name == "" else name if uses[name] == 1 else f"{name} (column {i})"
        for i, name in enumerate(given, 1)
    ]


def _is_units(row: list[str], below: pd.DataFrame) -> bool:
    """Whether a row has no number or date, and a unit or a dash above some column of numbers."""
    if any(re.match(r"\W?\d", cell) for cell in row):
        return False
    units = np.compress(below.map(lambda cell: is_quantity(str(cell))).any(), row)
    return any(cell == "-" or cell.strip().lower() not in GAPS for cell in units)


def _as_cells(column: pd.Series) -> pd.Series:
    """A DataFrame's column as `Table` holds one: numbers, or text."""
    column = column.reset_index(drop=True).infer_objects()
    if column.dtype.kind in "fb" or (column.dtype.kind in "iu" and column.hasnans):
        return column.astype(float)
    if column.dtype.kind in "iu":
        return column
    return column.astype(str).astype(object).where(column.notna(), "")


def _kind(table: Table, i: int) -> str:
    """Whether most of a column is "numbers", "time", "counter", "key" or "text"."""
    name, cells = snake_case(table.header[i]) if table.header else "", table.cells[i]
    if cells.dtype == object:
        filled = [x for x in cells.iloc[:: len(cells) // 500 + 1] if x.strip().lower() not in GAPS]
        units = Counter(unit for unit in map(unit_of, filled) if unit is not None)
        # 5A and 5B are names, and not numbers with units.
        if 2 * units.total() < len(filled) or max(units.values(), default=0) < 0.8 * units.total():
            dated = 2 * sum(bool(re.search(r"\d[-/.:]\d|\w \d{4}$", x)) for x in filled) > len(
                filled
            )
            return "time" if dated or re.fullmatch(_TIME, name) else "text"
        cells = cells.iloc[:500].map(to_number)
    x = cells.to_numpy(float, na_value=np.nan)
    x = x[np.isfinite(x)]
    steps = np.diff(x[:500])
    in_order = (
        len(steps) > 3 and steps.any() and max(np.mean(steps >= 0), np.mean(steps <= 0)) > 0.9
    )
    if _KEY.fullmatch(name) and (x % 1 == 0).all() and len(np.unique(x)) <= len(x) / 3:
        return "key"
    if _ALWAYS.fullmatch(name) or (in_order and _TIME_IF_IN_ORDER.fullmatch(name)):
        return "counter" if re.match(_COUNTER, name) else "time"
    even = in_order and np.allclose(steps, steps[0], rtol=1e-6, atol=0)
    counts = _COUNTER_IF_IN_ORDER.fullmatch(name) and (
        even or (name and in_order and min(steps) > 0)
    )
    return "counter" if counts or (name.endswith("_id") and (x % 1 == 0).all()) else "numbers"


def _refuse_graphs(table: Table, kinds: dict[int, str], V: np.ndarray) -> None:
    """An edge list or an adjacency matrix would pass for measurements, and give nonsense."""
    titles = {snake_case(name) for name in table.header or ()}
    edges = any(ends <= titles for ends in _ENDS) and (V % 1 > 0).any(axis=0).sum() <= 2
    names = [i for i, kind in kinds.items() if kind in ("text", "key") or not table.header]
    if len(names) >= 2 and len(kinds) <= (4 if table.header else 3):
        one, other = set(table.text(names[0])), set(table.text(names[1]))
        whole = not any("." in name or "," in name for name in one | other)
        edges = edges or (whole and len(one & other) > max(2, len(one | other) / 4))
    if edges:
        raise InputError(f"{table.name} looks like a list of edges. {FOR_GRAPHS}")
    if len(V) > 2 and np.array_equal(V, V.T):
        raise InputError(f"{table.name} looks like an adjacency matrix. {FOR_GRAPHS}")


# Times


def _times(table: Table, kinds: dict[int, str]) -> np.ndarray | None:
    """(rows,): from a date, perhaps with its time of day or in parts, or else from a number."""
    import pandas as pd

    texts = {table.title(i): pd.Series(table.text(i)) for i in kinds if kinds[i] == "time"}
    numbers = {snake_case(k): x.map(to_number).astype(float) for k, x in texts.items()}
    numbers = {k: x for k, x in numbers.items() if x.notna().mean() > 0.5}
    clocks = [x for x in texts.values() if x.str.fullmatch(_CLOCK).mean() > 0.5]
    others = [x for k, x in texts.items() if snake_case(k) not in numbers]
    dates = [_dates(x) for x in others if not any(x is clock for clock in clocks)]
    parts = {k: numbers[k] for k in ("year", "month", "day") if k in numbers}
    if {"year", "month"} <= set(parts):
        dates.append(pd.to_datetime(pd.DataFrame({"day": 1, **parts}), errors="coerce"))
    of_day = [(t := _dates("2000-01-01 " + x)) - t.dt.normalize() for x in clocks[:1]]
    for date in (x for x in dates if x.notna().mean() > 0.9):
        if (date.dropna() == date.dropna().dt.normalize()).all():
            hours = [pd.to_timedelta(numbers[k], k) for k in ("hour", "minute") if k in numbers]
            date = sum(of_day or hours, date)
        return date.to_numpy()
    plain = [*numbers.values(), *(x.dt.total_seconds() for x in of_day)]
    return max(plain, key=pd.Series.nunique).to_numpy() if plain else None


def _dates(texts: pd.Series) -> pd.Series:
    """01/02/2024 is read in the way that fits all the rows, and spaces them most evenly."""
    import pandas as pd

    def badness(dates: pd.Series) -> tuple[int, float]:
        steps = np.diff(np.unique(dates.dropna())).astype(float)
        return dates.isna().sum(), steps.max() / steps.min() if len(steps) else 0

    def read(**how: Any) -> pd.Series:
        return pd.to_datetime(texts, errors="coerce", utc=True, **how).dt.tz_localize(None)

    if (standard := read(format="ISO8601")).notna().mean() > 0.9:
        return standard
    with warnings.catch_warnings(action="ignore"):  # pandas warns that it guesses the format
        return min(read(dayfirst=True), read(dayfirst=False), key=badness)


# Long form and stacked sites


def _keys(table: Table, kinds: dict[int, str]) -> dict[int, np.ndarray]:
    """The columns of names that repeat, each as numbers (rows,) in order of first appearance."""
    import pandas as pd

    named = [i for i, kind in kinds.items() if kind in ("text", "key", "site")]
    keys = {i: pd.factorize(table.text(i))[0] for i in named if len(table.cells)}
    return {i: k for i, k in keys.items() if 0 < k.max() < len(k) / 2 or kinds[i] == "site"}


def _grouped(V: np.ndarray, *keys: np.ndarray) -> Any:
    import pandas as pd

    return pd.DataFrame(V).groupby(list(keys), dropna=False, sort=False)


def _site_column(
    table: Table, kinds: dict[int, str], keys: dict[int, np.ndarray], times: Any, V: np.ndarray
) -> int | None:
    """The column that tells apart the rows of one time. With no times, one that parts the table."""

    def is_site(i: int) -> bool:
        in_blocks = (np.diff(keys[i]) >= 0).all() and keys[i].max() < len(V) / 5
        if times is not None and len(np.unique(times)) < 0.9 * len(V):
            return _grouped(V, times, keys[i]).ngroups > 0.9 * len(V)
        if times is not None:
            return bool(in_blocks and _KEY.fullmatch(snake_case(table.title(i))))
        within = (V - _grouped(V, keys[i]).transform("mean")).var()
        apart = np.sum(within < _grouped(V, 0 * keys[i]).var().iloc[0] / 2) >= 2
        return bool(in_blocks or (apart and keys[i].max() < len(V) / 5))

    given = [i for i in keys if kinds[i] == "site"]
    return next(iter(given or filter(is_site, keys if V.size else ())), None)


def _wide(
    table: Table, kinds: dict[int, str], keys: dict[int, np.ndarray], times: Any, values: np.ndarray
) -> tuple[pd.DataFrame, str] | None:
    """A table with a row for each time and node, turned so that each node has a column."""
    import pandas as pd

    keys = dict(sorted(keys.items(), key=lambda item: -item[1].max()))
    timed = [i for i, kind in kinds.items() if kind in ("time", "counter")]
    if times is None and not timed and len(keys) < 2:
        return None
    if times is None:  # the rows are samples, which the first such column names
        times = table.text(first := (timed or list(keys))[0])
        keys.pop(first, None)
    nodes = np.full(len(values), "", object)
    for i, key in keys.items():  # a column of units, say, tells no more nodes apart
        if _grouped(values, nodes, key).ngroups > len(set(nodes)) and (
            _grouped(values, times, nodes).ngroups < 0.9 * len(values)
        ):
            nodes = nodes + " " + table.text(i)
    long = pd.DataFrame({"time": times, "node": [x.strip() for x in nodes], "value": values})
    long = long.drop_duplicates()
    for row in long.index[long.duplicated(["time", "node"])][:1]:
        raise table.error(row, f"{long.node[row]} has another value for this time above; keep one")
    wide = long.pivot(index="time", columns="node", values="value")
    wide = wide.loc[long.time.unique(), long.node.unique()].reset_index()
    return wide, f"The table is in long form. Its nodes are {some(long.node.unique().tolist(), 5)}."
