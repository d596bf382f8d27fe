"""A table as its author meant it: a column for each quantity, and a row for each time."""

from __future__ import annotations

import re
import warnings
from calendar import month_abbr, month_name
from collections import Counter, UserString
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from minigcn.errors import InputError, some
from minigcn.tables import snake_case, write_csv
from minigcn.tables.false_values import Codes, total_column, total_rows, without_false_values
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

_TIME = "time|timestamp|datetime|date|year|quarter|month|week|day|weekday|hour|minute|frame"
# A column with one of these names says when or whose a row is, and measures nothing.
_ALWAYS_TIME = re.compile(rf"({_TIME})(_(s|ms|sec|utc|id|idx|number))?")
_ALWAYS_LABEL = re.compile(r"(.*_)?id|index|unnamed_0")
# One with these words in its name does too, if its numbers run one way,
_TIME_IF_IN_ORDER = re.compile(rf"(.*_)?({_TIME}|t|epoch|step|sec|second|ms|elapsed)s?(_.*)?")
_LABEL_IF_IN_ORDER = re.compile(r"(.*_)?(index|row|no|nr|n|number|sample|record|trial)s?(_.*)?")
# or if they are whole, and repeat.
_SITE = re.compile(
    r"(site|station|sensor|device|location|subject|participant|patient|store|shop|group|batch"
    r"|farm|school|clinic|hospital|machine|city|region|country)(_(id|name|no|number|code))?"
)
# But `hours` or `years_worked` may be an amount that the rows were sorted by.
_AMOUNT_OF_TIME = re.compile(
    r"(.*_)?(year|month|week|day|hour|minute|step|epoch|frame|time)s(_.*)?"
)
_VALUE = re.compile(r"(value|reading|measurement)s?")  # the one quantity of a table in long form
_TRUTH = {"true": 1.0, "false": 0.0}
_MONTHS = {x.lower(): i for i in range(1, 13) for x in (month_name[i], month_abbr[i])}
_ENDS = [{"source", "target"}, {"from", "to"}, {"src", "dst"}, {"node1", "node2"}]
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
    places: Sequence[int] = ()  # where in `table` each name's column is

    def write_filled(self, path: Path, filled: np.ndarray) -> None:
        """Write the table again, with `filled` (rows, names) in its gaps. Other cells stay."""
        assert (table := self.table)
        cells = np.column_stack([table.text(i) for i in table.cells])
        numbers = "\t".join(cells[:100, self.places].flat)
        commas = re.search(r",(\d\d?|\d{4,})\b", numbers)  # decimal ones, as in 2,5 and not 2,500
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
    cycles: bool = False,
) -> Measurements:
    """The measurements in a file or a DataFrame.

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
    cycles : bool, default False
        Keep zeros that come at regular times. They make false links, but a forecast needs them.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f'the decimal mark must be "." or ",", got {decimal!r}')
    table = _of_frame(data) if hasattr(data, "columns") else _of_file(Path(data), header)
    table, names = _with_truth_as_numbers(table), _names(table, data)
    kinds = [_kind(table, i) for i in table.cells]
    if not cycles or kinds.count("time") > 1:  # a forecast needs its only times, however uneven
        kinds = ["numbers" if _is_amount(table, i, kinds) else x for i, x in enumerate(kinds)]
    for i in range(len(getattr(data, "columns", names)), len(names)):  # a DataFrame's index
        kinds[i] = "time" if kinds[i] == "time" else "label"
    if isinstance(sites, str):
        if sites not in (listed := list(map(str, names))):
            raise InputError(f"{table.name} has no column {sites!r}. It has {some(names)}")
        kinds[listed.index(sites)] = "site"
    columns, timed, labels, given = (
        [i for i, its in enumerate(kinds) if its == kind]
        for kind in ("numbers", "time", "label", "site")
    )

    try:
        V = table.numbers(columns, decimal=decimal)
    except TwoReadings as error:
        raise InputError(f'{error}, or give decimal="." or decimal=","') from None
    if not as_is:
        _refuse_graphs(table, labels, V)
        totals, note = total_rows(V, table.where)
        table, V = table.rows(~totals, note), V[~totals]
    if not V.size:
        raise InputError(f"{table.name} has no column of numbers. If it lists edges, {FOR_GRAPHS}")

    # Say when and whose each row is. One value for each time and site is a table in long form.
    times = _times(table, timed)
    if times is None and len(columns) == 1 and len(labels + timed) > 1:  # samples have names
        times = max(map(table.text, labels + timed), key=lambda texts: len(set(texts)))
    keys = [] if sites is False else given or _site_columns(table, labels, times, V)
    if not keys and sites is None and times is not None and _repeat(times):
        keys = [i for i, x in zip(columns, V.T, strict=True) if _numbers_the_sites(x, times)][:1]
    if not (keys or cycles) and sites is None and len(columns) > 2:
        _refuse_unnamed_sites(V, [names[i] for i in columns])
    notes, site = list(table.notes), None
    if keys:
        site = np.array(list(map(" ".join, zip(*map(table.text, keys), strict=True))), object)
        varies = _grouped(V, site).nunique().max().to_numpy() != 1  # a site's altitude does not
        V, columns = V[:, varies], np.compress(varies, columns).tolist()
        if times is not None and len(columns) == 1:
            wide = _wide(table, times, site, V[:, 0])
            found = measurements(wide, missing=missing, sites=False, as_is=as_is, cycles=cycles)
            notes.append(f"The table is in long form. Its nodes are {some(found.names, 5)}.")
            return replace(found, notes=(*notes, *found.notes))
        marks = f"{some([names[i] for i in keys])} marks {len(set(site)):,} sites"
        notes.append(f"{marks}. To pool them, give sites=False.")
    elif times is not None and (times.dtype == object or (times.dtype == float and _repeat(times))):
        times = None  # such a column as the hour of the day puts no rows in order

    used = columns + keys + (timed if times is not None else [])
    if left := [name for i, name in enumerate(names) if i not in used]:
        notes.append(f"Columns left out, as they hold text or number the rows: {some(left)}.")
    for i in timed if times is not None and table.header else ():
        name = snake_case(table.title(i))
        if ("_" in name or name.endswith("s")) and not _ALWAYS_TIME.fullmatch(name):
            notes.append(f"{names[i]} is taken for the time. If it is a measurement, rename it.")
    if not as_is and (j := total_column(V)) is not None:
        notes.append(f"{names[columns.pop(j)]} is left out, as the total of the other columns.")
        V = np.delete(V, j, axis=1)
    kept, codes = [names[i] for i in columns], Codes()
    if missing is not None:
        V[np.equal(V, missing)] = np.nan
    if not as_is:
        V, codes, corrections = without_false_values(V, kept, table.where, cycles)
        notes += corrections
    site_column = str(names[keys[0]]) if len(keys) == 1 else None
    return Measurements(V, kept, times, site, tuple(notes), site_column, codes, table, columns)


def _of_file(path: Path, header: bool | None) -> Table:
    if path.is_dir() or path.suffix.lower() == ".npz":
        raise InputError(f"{path} is not a table. If it holds a graph, {FOR_GRAPHS}")
    table = read_table(path, header).without_summaries()
    if not table.sure and any(map(is_quantity, table.header or ())):
        raise InputError(
            f"{path}, line {table.line}: cannot tell whether this row holds the columns' names "
            "or their first values. Give header=True or header=False"
        )
    if table.cells.empty:
        raise InputError(f"{path}: there is only one row. Expected a header, and numbers")
    if not table.header:
        return replace(table, notes=(*table.notes, "There is no header, so columns are numbered."))
    # A row of units has no number or date, and has a word or a dash above some column of numbers.
    first = [str(cell) for cell in table.cells.iloc[0]]
    if not any(re.match(r"\W?\d", cell) for cell in first):
        numeric = table.cells.iloc[1:20].map(lambda cell: is_quantity(str(cell))).any()
        if any(x == "-" or x.strip().lower() not in GAPS for x in np.compress(numeric, first)):
            return table.rows(slice(1, None), f"Line {table.lines[0]} is left out, as units.")
    return table


def _of_frame(data: Any) -> Table:
    """A DataFrame's columns, and then its index, which may hold the times and the sites."""
    import pandas as pd

    frame = data if isinstance(data, pd.DataFrame) else pd.DataFrame(data.to_numpy())
    header, columns = list(map(str, data.columns)), [column for _, column in frame.items()]
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        header += [str(name or "index") for name in frame.index.names]
        columns += [level for _, level in frame.index.to_frame().items()]
    cells = {}
    for i, column in enumerate(x.reset_index(drop=True).infer_objects() for x in columns):
        if column.dtype.kind in "fiu":
            cells[i] = column.astype(float)
        else:
            cells[i] = column.astype(str).astype(object).where(column.notna(), "")
    return Table("the table", pd.DataFrame(cells), header, row_word="row")


def _with_truth_as_numbers(table: Table) -> Table:
    """A column of True and False becomes 1 and 0. In long form it only flags the values."""
    if any(_VALUE.fullmatch(snake_case(title)) for title in table.header or ()):
        return table
    cells = table.cells.copy(deep=False)
    for i in cells.select_dtypes(object):
        words = {x: x.strip().lower() for x in cells[i].unique()}
        if {*words.values()} - GAPS <= _TRUTH.keys():
            cells[i] = cells[i].map(words).map(_TRUTH)
    return replace(table, cells=cells, as_written=table.as_written or (lambda: table.cells))


def _names(table: Table, data: Any) -> list[Any]:
    """A column with no name, or with another's, is told apart by its place."""
    given: list[Any] = list(table.header or [""] * table.cells.shape[1])
    for i, name in enumerate(getattr(data, "columns", ())):
        if isinstance(name, int | np.integer):  # as in the DataFrame, and not as text
            given[i] = int(name)
    uses = Counter(given)
    return [
        f"column {i}" if name == "" else name if uses[name] == 1 else f"{name} (column {i})"
        for i, name in enumerate(given, 1)
    ]


def _kind(table: Table, i: int) -> str:
    """Whether most of a column is "numbers", a "time", or a "label" such as a name or a count."""
    name, cells = snake_case(table.header[i]) if table.header else "", table.cells[i]
    if _ALWAYS_TIME.fullmatch(name):
        return "time"
    if cells.dtype == object:
        filled = [x for x in cells.iloc[:: len(cells) // 500 + 1] if x.strip().lower() not in GAPS]
        units = Counter(unit for unit in map(unit_of, filled) if unit is not None)
        one_unit = max(units.values(), default=0) >= 0.8 * units.total()  # 5A and 5B are names
        if units.total() < len(filled) / 2 or not one_unit:
            dates = [x for x in filled if re.search(r"\d[-/.:]\d|\w \d{4}$", x)]
            return "time" if len(dates) > len(filled) / 2 else "label"
        cells = cells.iloc[:500].map(to_number)
    x = cells.dropna().to_numpy(float)
    steps = np.diff(x[np.isfinite(x)][:500])
    if len(steps) > 3 and steps.any() and max(np.mean(steps >= 0), np.mean(steps <= 0)) > 0.9:
        if _TIME_IF_IN_ORDER.fullmatch(name):
            return "time"
        unnamed_count = not name and np.allclose(steps, steps[0], atol=0)
        counts = np.mean(np.isin(steps, (-1, 0, 1))) > 0.7  # n_cases may rise too, but by more
        if unnamed_count or (counts and _LABEL_IF_IN_ORDER.fullmatch(name)):
            return "label"
    is_site = _SITE.fullmatch(name) and len(np.unique(x)) <= len(x) / 3
    is_label = (is_site or _ALWAYS_LABEL.fullmatch(name)) and (x % 1 == 0).all()
    return "label" if is_label else "numbers"


def _is_amount(table: Table, i: int, kinds: list[str]) -> bool:
    """Whether a sorted column such as `hours` is no time. Times tick evenly, once for each site."""
    if kinds[i] != "time" or not _AMOUNT_OF_TIME.fullmatch(snake_case(table.title(i))):
        return False
    x = np.array([to_number(cell) for cell in table.text(i)], float)
    if not len(steps := np.diff(np.unique(x[np.isfinite(x)]))):
        return False
    sites = (y for y in map(table.text, table.cells) if len(set(y)) <= len(y) / 2)
    once = not _repeat(x) or any(_grouped(x, x, y).ngroups == len(x) for y in sites)
    return not (once and np.mean(steps < 1.5 * steps.min()) > 0.5)


def _refuse_graphs(table: Table, labels: list[int], V: np.ndarray) -> None:
    """An edge list or an adjacency matrix would pass for measurements, and give nonsense."""
    titles, width = {snake_case(name) for name in table.header or ()}, table.cells.shape[1]
    measured = (V % 1 > 0).any(axis=0).sum()
    edges = any(ends <= titles for ends in _ENDS) and measured <= 2
    ends = labels[:2] if table.header else list(table.cells)[:2]
    if len(ends) == 2 and width <= (4 if table.header else 3):
        one, other = (set(table.text(i)) for i in ends)
        no_fractions = not re.search("[.,]", "".join(one | other))
        edges |= no_fractions and len(one & other) > max(2, len(one | other) / 4)
    if edges:
        raise InputError(f"{table.name} looks like a list of edges. {FOR_GRAPHS}")
    if len(V) > 2 and np.array_equal(V, V.T):
        raise InputError(f"{table.name} looks like an adjacency matrix. {FOR_GRAPHS}")


def _times(table: Table, columns: list[int]) -> np.ndarray | None:
    """(rows,): from a date, perhaps in parts or with its time of day, or else from a number."""
    import pandas as pd

    numbers, dates, clocks = {}, [], []
    for i in columns:
        texts = pd.Series(table.text(i))
        if (values := texts.map(to_number).astype(float)).notna().mean() > 0.5:
            numbers[snake_case(table.title(i))] = values
        elif (months := texts.str.lower().map(_MONTHS)).notna().mean() > 0.5:
            numbers["month"] = months
        elif texts.str.match(r"\d\d?:\d\d").mean() > 0.5:
            clocks.append(_dates("2000-01-01 " + texts) - pd.Timestamp("2000-01-01"))
        else:
            dates.append(_dates(texts))
    if "year" in numbers and "month" in numbers:
        parts = {part: numbers.get(part, 1) for part in ("year", "month", "day")}
        dates.append(pd.to_datetime(pd.DataFrame(parts), errors="coerce"))
    for date in dates:
        if date.notna().mean() > 0.9:
            hours = [pd.to_timedelta(numbers[x], x) for x in ("hour", "minute") if x in numbers]
            has_hours = (date > date.dt.normalize()).any()
            return (date if has_hours else sum(clocks[:1] or hours, date)).to_numpy()
    plain = [*numbers.values(), *(clock.dt.total_seconds() for clock in clocks)]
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


def _site_columns(table: Table, labels: list[int], times: Any, V: np.ndarray) -> list[int]:
    """The columns that tell apart the rows of one time, or else one that parts the table."""
    texts = {i: table.text(i) for i in labels}
    count = {i: len(set(texts[i])) for i in labels}
    if times is not None and _repeat(times):
        keys, so_far = list[int](), [times]
        for i in sorted((i for i in labels if count[i] <= len(V) / 2), key=lambda i: -count[i]):
            before, after = (_grouped(V, *x).ngroups for x in (so_far, [*so_far, texts[i]]))
            if before < 0.9 * len(V) and after > 1.1 * before:
                keys, so_far = [*keys, i], [*so_far, texts[i]]
        return [] if _grouped(V, *so_far).ngroups < 0.9 * len(V) else keys
    for i in (i for i in labels if 1 < count[i] <= len(V) / 5):
        in_blocks = np.sum(texts[i][1:] != texts[i][:-1]) == count[i] - 1
        if times is None:
            means = _grouped(V, texts[i]).transform("mean")
            if in_blocks or np.sum(means.var() > (V - means).var()) >= 2:  # it explains two columns
                return [i]
        elif in_blocks and _SITE.fullmatch(snake_case(table.title(i))):  # and not, say, a season
            return [i]
    return []


def _numbers_the_sites(x: np.ndarray, times: np.ndarray) -> bool:
    """Whether x holds a few whole numbers, which each come once at nearly every time."""
    is_grid = (x % 1 == 0).all() and len(np.unique(x)) * len(np.unique(times)) < 1.25 * len(x)
    return bool(is_grid and _grouped(x, times, x).ngroups == len(x))


def _refuse_unnamed_sites(V: np.ndarray, names: list[Any]) -> None:
    """A few whole numbers may be a dose, or name sites. Refuse if the links depend on which."""
    import pandas as pd

    for j, x in enumerate(V.T):
        count = len(np.unique(x))
        placed_like_sites = j == 0 or np.count_nonzero(np.diff(x)) == count - 1  # or in blocks
        if not (3 <= count <= len(V) / 20 and (x % 1 == 0).all() and placed_like_sites):
            continue
        others = pd.DataFrame(np.delete(V, j, axis=1)[:, :20])  # twenty are enough to tell
        slopes = others.assign(x=x).cov()["x"].drop("x") / x.var(ddof=1)
        as_dose = others - np.outer(x, slopes)
        as_sites = as_dose - as_dose.groupby(x).transform("mean")
        if (as_dose.corr() - as_sites.corr()).abs().max(axis=None) > 0.5:
            raise InputError(
                f"the links within each value of {names[j]} differ from those across the table. "
                f'If it numbers sites, give sites="{names[j]}", and otherwise sites=False'
            )


def _wide(table: Table, times: np.ndarray, nodes: np.ndarray, values: np.ndarray) -> pd.DataFrame:
    """A table with a row for each time and node, turned so that each node has a column."""
    import pandas as pd

    long = pd.DataFrame({"time": times, "node": nodes, "value": values}).drop_duplicates()
    if len(again := long.index[long.duplicated(["time", "node"])]):
        raise table.error(again[0], f"{nodes[again[0]]} has another value for this time; keep one")
    wide = long.pivot(index="time", columns="node", values="value")
    return wide.loc[long.time.unique(), long.node.unique()].reset_index()


def _grouped(V: np.ndarray, *keys: np.ndarray) -> Any:
    import pandas as pd

    return pd.DataFrame(V).groupby(list(keys), dropna=False, sort=False)


def _repeat(times: np.ndarray) -> bool:
    return len(np.unique(times)) < 0.9 * len(times)
