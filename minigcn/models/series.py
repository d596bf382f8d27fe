"""A table as a forecast sees it: rows in even steps of time, and the windows that are cut from it.

Whatever is measured here, such as a column's mean, is measured on the training rows, and a gap is
filled from the rows before it. So no later row informs an earlier forecast.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from minigcn.errors import InputError, note

FAULTY = 0.05  # the share of rows whose time may repeat, or lie between two steps
SPARSEST = 20  # there may be this many times for each row


@dataclass(frozen=True)
class Series:
    """The rows of one site, a step of time apart. A time that had no row has a row of NaN."""

    values: np.ndarray  # (rows, n)
    ticks: np.ndarray  # (rows,): each row's time as a number, which is comparable between sites
    site: str = ""
    step: float = 0.0  # in ticks
    time_at: Callable[[np.ndarray], np.ndarray] | None = None  # from ticks to the table's times


def in_order(
    values: np.ndarray, times: np.ndarray | None, sites: np.ndarray | None, clock: Any = None
) -> tuple[list[Series], Any]:
    """A table's rows (rows, n) as one series for each site, and its clock: (unit, step) or None.

    A fitted model gives its own `clock`, so that a row is the step that it was trained on.
    """
    labels = np.full(len(values), "") if sites is None else np.asarray(sites).astype(str)
    rows = {str(site): np.flatnonzero(labels == site) for site in dict.fromkeys(labels)}
    if times is None:
        return [Series(values[at], np.linspace(0, 1, len(at)), s) for s, at in rows.items()], None
    if not (timed := times == times).all():
        note(f"Rows with no time are left out: {np.sum(~timed):,} of {len(times):,}.")
        return in_order(values[timed], times[timed], labels[timed], clock)

    unit = clock[0] if clock else _unit(times)
    ticks, time_at = _ticks(times, unit)
    rows = {site: at[np.argsort(ticks[at], kind="stable")] for site, at in rows.items()}
    apart = np.concatenate([np.diff(ticks[at]) for at in rows.values()])
    step = clock[1] if clock else _usual_step(apart)
    _require_even(apart / step)
    found = []
    for site, at in rows.items():
        place = np.cumsum(np.round(np.diff(ticks[at], prepend=ticks[at[0]]) / step)).astype(int)
        total, count = np.zeros((2, place[-1] + 1, values.shape[1]))
        np.add.at(total, place, np.nan_to_num(values[at]))
        np.add.at(count, place, ~np.isnan(values[at]))
        grid = np.interp(np.arange(len(total)), place, ticks[at])
        found.append(Series(total / np.where(count, count, np.nan), grid, site, step, time_at))
    return found, (unit, step)


def _unit(times: np.ndarray) -> str:
    """What the times count. Months differ in length, and working days skip the weekends."""
    if times.dtype.kind != "M":
        return "number"
    days = np.unique(times.astype("M8[D]"))
    if len(days) == len(np.unique(times)) > 10:
        apart = np.diff(days).astype(int)
        if apart.min() >= 28 and (apart % 7).any():
            return "month"
        if np.is_busday(days).all() and np.median(apart) == 1:
            return "working day"
    return "second"


def _ticks(times: np.ndarray, unit: str) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    """The times as numbers of `unit` since the last one, and the way back from such numbers."""
    if (unit == "number") == (times.dtype.kind == "M"):
        raise InputError("the times must be dates if the model's were, and otherwise numbers")
    last = times.max()
    if unit == "number":
        return (times - last).astype(float), lambda k: last + k
    if unit == "second":
        seconds = (times - last) / np.timedelta64(1, "s")
        return seconds, lambda k: last + np.round(k * 1e6).astype("m8[us]")
    day, month = last.astype("M8[D]"), last.astype("M8[M]")
    if unit == "working day":
        days = np.busday_count(day, times.astype("M8[D]")).astype(float)
        return days, lambda k: np.busday_offset(day, k.astype(int), "backward") + (last - day)
    anchor = (day + 1).astype("M8[M]")  # a month's last day is the one before the next month
    months = (times.astype("M8[M]") - month).astype(float)
    return months, lambda k: anchor + k.astype(int) + (last - anchor)


def _usual_step(apart: np.ndarray) -> float:
    """The time from one row to the next where none is missing, even if the clock wavers."""
    if not (apart > 0).any():
        raise InputError("all of a site's rows have the same time, so they have no order")
    short = np.quantile(apart[apart > 0], 0.25, method="lower")
    return float(np.median(apart[np.abs(apart - short) < short / 4]))


def _require_even(steps: np.ndarray) -> None:
    """Refuse times that fit no grid. `steps` is the distance from each row to the next."""
    if (repeats := np.sum(steps <= 0.5)) > max(1, FAULTY * len(steps)):
        raise InputError(
            f"{repeats:,} rows repeat an earlier row's time. If the table holds several sites, "
            "name their column with sites=…; otherwise keep one row for each time"
        )
    if np.sum(np.abs(steps - np.round(steps)) > 0.25) > max(1, FAULTY * len(steps)):
        raise InputError("the times are not in even steps: resample the table, or remove its times")
    if steps.sum() > SPARSEST * max(len(steps), 100):
        raise InputError(
            f"nearly all the times have no row, and the longest gap is {steps.max():,.0f} steps: "
            "look for a mistyped time, or keep only the rows after that gap"
        )
    if repeats:
        note(f"Rows that repeat an earlier row's time are averaged with it: {repeats:,}.")
    if missing := int(np.maximum(np.round(steps) - 1, 0).sum()):
        note(f"Times that have no row are gaps: {missing:,}.")


def periods(series: list[Series], least: int) -> list[tuple[float, float]]:
    """The first 70% of the rows, the next 10% and the last 20%, each as ticks [from, to).

    In a short table the last two take more, so that each has `least` rows.
    """
    ticks = np.sort(np.concatenate([one.ticks[~np.isnan(one.values).all(1)] for one in series]))
    if not ticks.size:
        raise InputError("the table holds nothing but gaps")
    test = min(len(ticks) * 8 // 10, len(ticks) - least)
    validation = min(len(ticks) * 7 // 10, test - least)
    return list(pairwise([-np.inf, *ticks.take([validation, test], mode="clip"), np.inf]))


@dataclass(frozen=True)
class Scales:
    """Each column's sizes, which make its unit irrelevant. They are 0 if it never changes."""

    means: dict[str, np.ndarray]  # (n,) for each site
    deviation: np.ndarray  # (n,): the root mean square distance from the site's mean
    change: np.ndarray  # (n,): the root mean square change from one known value to the next

    @classmethod
    def of(cls, series: list[Series], until: float = np.inf) -> "Scales":
        """Those of the rows before `until`. A site with under five gets the overall mean."""
        parts = {one.site: one.values[one.ticks < until] for one in series}
        overall = _mean(np.concatenate([*parts.values()]), 0.0)
        means = {site: _mean(V, overall) if len(V) >= 5 else overall for site, V in parts.items()}
        centred = np.concatenate([V - means[site] for site, V in parts.items()])
        changes = np.concatenate([V[1:] - carried(V)[0][:-1] for V in parts.values()])
        change = _mean(changes**2, 0.0) ** 0.5
        return cls(means, _mean(centred**2, 0.0) ** 0.5 * (change > 0), change)

    def scaled(self, one: Series, V: np.ndarray) -> np.ndarray:
        """(V − mean) / change, for rows V of the site `one`. A new site has its own rows' mean."""
        mean = self.means.get(one.site, self.means.get(""))
        return (V - (_mean(one.values, 0.0) if mean is None else mean)) * inverse(self.change)

    def features(self, past: np.ndarray, t: np.ndarray, lags: int) -> np.ndarray:
        """The X of `Windows` at the times t, from `past` (n, rows), which is scaled and filled."""
        X, now = np.empty((len(past), lags, len(t)), np.float32), past[:, t]
        X[:, 0] = now * (self.change * inverse(self.deviation))[:, None]
        for d in range(1, lags):
            X[:, d] = (past[:, t - d] - now) / 2
        return X


def _mean(V: np.ndarray, otherwise: Any) -> np.ndarray:
    """Each column's mean over its known values."""
    count = np.sum(~np.isnan(V), axis=0)
    return np.where(count, np.nansum(V, axis=0) / np.maximum(count, 1), otherwise)


def carried(V: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """V (rows, n) with the last known value in each gap, and how many rows old each value is."""
    rows = np.arange(len(V))[:, None]
    source = np.maximum.accumulate(np.where(np.isnan(V), 0, rows), axis=0)
    filled = np.take_along_axis(V, source, axis=0)
    return filled, np.where(np.isnan(filled), np.inf, rows - source)


def inverse(sizes: np.ndarray) -> np.ndarray:
    """1 / sizes, and 0 where a size is 0."""
    return (sizes > 0) / np.where(sizes > 0, sizes, 1)


class Windows:
    """What is known at each of N times t, and what follows it, for n nodes with values x.

    X (n, lags, N) holds first a node's level, (x[t] − mean) / deviation, and then how its earlier
    values differ from that one, (x[t − d] − x[t]) / (2 · change) for d = 1, 2, … Plain values
    would say the same, but they are nearly equal, and a network learns little from them.
    Y (n, horizon, N) is the change to come, (x[t + h] − x[t]) / change, or NaN if it is unknown.

    The rows t + h all lie in `period`, and every row is from one site. The windows are in random
    order, so that any slice of them is a batch.
    """

    def __init__(
        self, series: list[Series], scales: Scales, lags: int, horizon: int,
        period: tuple[float, float], rng: np.random.Generator,
    ) -> None:  # fmt: skip
        sites, first = [], 0
        for one in series:
            V = scales.scaled(one, one.values).astype(np.float32)
            past, age = carried(V)
            t = np.arange(lags - 1, len(V) - horizon)
            inside = (one.ticks[t + 1] >= period[0]) & (one.ticks[t + horizon] < period[1])
            sites.append((V, np.nan_to_num(past), age, first + t[inside & (age[t] == 0).any(1)]))
            first += len(V)
        V, past, age, t = map(np.concatenate, zip(*sites, strict=True))
        self.t = t = rng.permutation(t)
        self.scales, self.past, self.age = scales, past.T.copy(), age[t].T  # (n, rows) and (n, N)
        self.X = scales.features(self.past, t, lags)
        self.Y = np.stack([(V[t + h + 1] - past[t]).T for h in range(horizon)], axis=1)
        unusable = (self.age >= lags) | (scales.change == 0)[:, None]  # no value, or a constant
        self.Y = np.where(unusable[:, None], np.nan, self.Y).copy()
