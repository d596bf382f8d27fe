"""Numbers in a table that measure nothing: totals, codes for gaps, outages, and slips of the hand.

Any one of them can make a false link or hide a true one. Each test asks for more than an odd
value, because rainfall is often 0 and incomes have a long tail. V is (rows, columns), with NaN.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np

from minigcn.errors import InputError, some

Codes = dict[int, list[float]]  # by column, the values that stand for a gap
KEEP = "To keep every number, give as_is=True."
_NINES = re.compile(r"-?99+(\.9+)?")


def without_false_values(
    V: np.ndarray,
    names: Sequence[object],
    where: Callable[[int], str] = "row {}".format,
    cycles: bool = False,
) -> tuple[np.ndarray, Codes, list[str]]:
    """V with NaN for each false value, each column's codes for a gap, and notes on what was done.

    A value that could be true as well is refused. `where` says where a row is, as in "line 7".
    With `cycles`, zeros that come at regular times stay, such as those of a shop on Sundays.
    """
    totals, note = total_rows(V, where)
    V, notes = np.where(totals[:, None], np.nan, V), [note] if note else []
    codes = gap_codes(V)
    for j, found in codes.items():
        V[np.isin(V[:, j], found), j] = np.nan
    for code in sorted({code for found in codes.values() for code in found}):
        columns = some([names[j] for j in codes if code in codes[j]])
        notes.append(f"{code:g} is read as a gap, as it lies far from the rest of {columns}.")
    if (dead := _outages(V)).any() and not (cycles and _is_regular(dead)):
        V[dead] = np.nan
        rows = some([where(i) for i in np.flatnonzero(dead).tolist()], 3)
        notes.append(f"Rows of nothing but 0 are read as gaps, left by an outage: {rows}.")
    for name, column in zip(names, V.T, strict=True):
        if _has_doubtful_zeros(column) and not (cycles and _is_regular(column == 0)):
            raise InputError(
                f"{where(int(np.argmax(column == 0)))}: {name} is 0 here and elsewhere, far from "
                f"its other values. If 0 marks a gap, give missing=0. {KEEP}"
            )
        if (row := _slip(column)) is not None:
            raise InputError(
                f"{where(row)}: {name} is {column[row]:g}, far beyond its other values. If its "
                f"decimal point has slipped, correct it or leave it empty. {KEEP}"
            )
    if notes:
        notes[-1] += f" {KEEP}"
    return V, codes, notes


def total_rows(V: np.ndarray, where: Callable[[int], str]) -> tuple[np.ndarray, str]:
    """A mask of the rows that sum those above or below, up to the next such row, and a note."""
    V = np.nan_to_num(V[:, :: V.shape[1] // 20 + 1])  # twenty columns are enough to tell
    found = np.zeros(len(V), bool)
    for step in (1, 1, -1, -1):  # twice each way, since a grand total follows the subtotals
        rest = np.flatnonzero(~found)[::step]
        found[rest[_sums_of_rows_above(V[rest])]] = True
    rows = some([where(i) for i in np.flatnonzero(found).tolist()], 5)
    return found, f"Totals of other rows are left out: {rows}." * bool(rows)


def _sums_of_rows_above(V: np.ndarray) -> list[int]:
    above, filled = (np.cumsum(x, axis=0) - x for x in (V, 1 * (V != 0)))
    found, start, reach = list[int](), 0, 500
    while start < len(V):
        at = slice(start, start + reach)
        adds_up = np.abs(above[at] - above[start] - V[at]) < 0.005 * np.abs(V[at])  # as rounded
        adds_up &= filled[at] - filled[start] >= 2
        if (rows := np.flatnonzero(adds_up.sum(axis=1) >= max(2, V.shape[1] / 2))).size:
            found.append(start + int(rows[0]))
            start, reach = found[-1] + 1, 500
        elif start + reach < len(V):
            reach = len(V)
        else:
            break
    return found if found and found[-1] >= 6 else []  # a few small counts can add up by chance


def total_column(V: np.ndarray) -> int | None:
    """The column that is the sum of three or more others, which are all the rest."""
    V = V[~np.isnan(V).any(axis=1)]
    if len(V) < 6 or V.shape[1] < 4:
        return None
    misses = np.abs(V.sum(axis=1, keepdims=True) - 2 * V).max(axis=0)
    sums = np.flatnonzero(misses < 0.02 * V.std(axis=0))
    return int(sums[0]) if len(sums) == 1 else None


def gap_codes(V: np.ndarray) -> Codes:
    """For each column that has any, the values such as −200 that stand for a gap."""
    found: Codes = {}
    for _ in range(2):  # a code that one column proves needs less proof in the others
        proven = {code for codes in found.values() for code in codes}
        for j, column in enumerate(V.T):
            for step in (1, -1):  # from the lowest value, and then from the highest
                rest = column[~np.isnan(column) & ~np.isin(column, found.get(j, []))]
                values, counts = (x[::step] for x in np.unique(rest, return_counts=True))
                while len(values) > 2 and _is_code(values, counts[0], proven):
                    found.setdefault(j, []).append(float(values[0]))
                    values, counts = values[1:], counts[1:]
        if not found:
            break
    return found


def _is_code(values: np.ndarray, count: int, proven: set[float]) -> bool:
    """Whether the first of a column's different values, which are in order, is a code."""
    value, rest = values[0], values[1:]
    apart, span = abs(rest[0] - value), abs(rest[-1] - rest[0])
    stands_off = apart > 5 * np.median(np.abs(np.diff(rest[:10])))  # further than its neighbours do
    if value in proven:
        return stands_off
    if _NINES.fullmatch(f"{value:g}") and apart > (span if count > 1 else 3 * span):
        return value < 0 or not all(f"{x:g}".endswith("9") for x in rest[:3])  # as prices do
    if value == 0 or count < 2 or len(rest) < 10:  # a dose may be 1, 2, 5 or 100
        return False
    only_negative = value < 0 <= rest[0] and value % 1 == 0 and count > 2
    return apart > (span if count > 2 or value < 0 else 3 * span) or (only_negative and stands_off)


def _outages(V: np.ndarray) -> np.ndarray:
    """(rows,): True where every column is 0 at once, if they otherwise keep away from 0."""
    dead = (np.nan_to_num(V) == 0).all(axis=1) & ((V == 0).sum(axis=1) >= 2)
    votes = 0
    for column in V[~dead].T if dead.any() else ():
        if len(np.unique(x := column[~np.isnan(column)])) >= 10:
            low, usual = np.quantile(np.abs(x), [0.05, 0.5])
            votes += low > usual / 4 or (x.min() < 0 < x.max() and low > 0)
    return dead & (votes >= max(2, V.shape[1] / 3))


def _is_regular(rows: np.ndarray) -> bool:
    """Whether most runs of True in a mask start equally far apart."""
    apart = np.diff(np.flatnonzero(rows[1:] & ~rows[:-1]))
    return bool(len(apart) >= 2 and np.mean(apart == np.median(apart)) > 0.6)


def _has_doubtful_zeros(column: np.ndarray) -> bool:
    """A few zeros far from the rest could be a sensor that failed, or a shop that was shut."""
    zeros, rest = np.sum(column == 0), column[np.abs(column) > 0]
    few = 2 <= zeros < len(rest) / 4 and len(np.unique(rest)) >= 10
    return bool(few and np.abs(rest).min() > np.ptp(rest))


def _slip(column: np.ndarray) -> int | None:
    """The row of a value, such as 156.3 for 15.63, that no tail leads up to."""
    known = np.sort(column[~np.isnan(column)])
    if (n := len(known)) < 20:
        return None
    for sign, x in ((1, known), (-1, -known[::-1])):  # the top end, and then the bottom
        few = n // 100 + 1
        last = n - few - 1 + np.diff(x[-few - 1 :]).argmax()  # below the widest step near the top
        step, span = x[last + 1] - x[last], x[last] - x[few]
        low, middle, high, tail = np.quantile(x[: last + 1], [0.25, 0.5, 0.75, 0.9])
        no_long_tail = span < 1.25 * np.log(n) * (high - low)
        far = max(1.5, 120 / n) * span  # a few rows say little of how far a tail may reach
        far *= max(1, (tail - middle) / (middle - x[few] or np.inf))  # a skewed one reaches further
        if no_long_tail and step > max(far, 5 * (x[last] - tail)):
            return int(np.argmax(sign * column > x[last]))
    return None
