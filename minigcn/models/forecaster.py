"""`Forecaster`: the next rows of a table, and which of its columns lead which."""

import re
import sys
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from minigcn import nn
from minigcn.constraints.composition import require_maskable
from minigcn.errors import InputError, note, some
from minigcn.models import forecasts
from minigcn.models.builder import Builder, room_for
from minigcn.models.estimator import About, Estimator, Stored, checked, whole_or_nothing
from minigcn.models.forecasts import FROZEN, GIVEN, LAST, LEARNED, NO_GRAPH, OWN, RIDGE, Method
from minigcn.models.inputs import as_adjacency, places
from minigcn.models.links import Links
from minigcn.models.series import Scales, Series, Windows, carried, in_order, periods
from minigcn.settings import number, part, usual
from minigcn.tables.measurements import Measurements, measurements

MOST_NODES, MOST_VALUES = 2000, 50_000  # the second counts all that one window holds
REPORT = ("method_", "errors_", "scaled_errors_", "validation_", "lags_", "clock_", "site_column_")
ZONE = re.compile(r":\d\d(\.\d+)? ?(Z|UTC|[+-]\d\d:?\d\d)$")  # the end of a time that has one


class Forecaster(Estimator):
    """Forecasts a table's next rows, with a learned graph of which columns inform which.

    X is a table (time, nodes): an array, or a DataFrame, which may also have times and sites. NaN
    is a gap. The learned graph and its controls are fitted on the first 70% of the rows. The next
    10% choose among them, and the last 20% measure them. Then the winner is fitted again on all
    the rows, and makes the forecasts. docs/forecasting.md has the method.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    method_ : str
        The method that won: "learned graph", "correlation graph", "given graph", "no graph",
        "ridge", "own past" or "last value".
    errors_ : dict
        Each method's root mean squared error on the last 20% of the rows, in the table's units.
    scaled_errors_, validation_ : dict
        The same with each column divided by its typical change from one row to the next, on those
        rows and on the validation rows. The lowest of `validation_` wins, unless it is no clear
        gain on the better of the two plain methods, "own past" and "last value".
    operators_ : array (2, n, n)
        The learned graph, whichever method won. [k, i, j] is what i takes from j's past.
    links_ : Links
        Those of its links that pass a test. "from" leads "to" by "delay" rows, and "weight" is
        their partial correlation.
    names_ : list
        The columns' names, or their numbers.
    """

    names_: list[Any]
    lags_: int
    method_: str

    _positional, _takes = ("lags", "horizon"), {"allow_nan": True}
    lags: int | None = number(
        None, 1, 400, "The rows that a forecast looks back on: 12, or fewer in a short table.", True
    )
    horizon: int = number(3, 1, 400, "The rows that it looks ahead.")
    constraint: Any = usual("constraint", "rows")
    adjacency: Any = part(None, "A known graph to compare with: i takes [i, j] from j.", "(n, n)")
    filters: int = usual("filters", 32, "The hidden features of each node.")
    dropout: float = usual("dropout", 0.1, "The share of a window that a training step hides.")
    epochs: int | None = usual(
        "epochs", None, "Passes over the training rows: 24, or 12 with over 100,000 values."
    )
    batch_size: int = usual("batch_size", 32)
    rate: float = usual("rate", 0.01)
    operator_rate: float = usual("operator_rate", 0.0075)
    weight_decay: float = usual("weight_decay", 0.002)
    gamma: float = usual("gamma", 100.0)

    def _check(self, settings: SimpleNamespace) -> None:
        require_maskable(settings.constraint)

    @whole_or_nothing
    def fit(self, X: Any, y: None = None, **reading: Any) -> Self:
        """Fit every method on X (time, nodes), and keep the best. `y` is not used.

        `reading` says how to read a DataFrame, here and in a forecast: `sites` names the column of
        sites, `missing` is a number that stands for a gap, and `as_is=True` keeps every number.
        """
        table, s = _as_table(X, **reading), self.settings_
        series, self.clock_ = in_order(table.values, table.times, table.sites)
        self.names_, self.n_features_in_ = list(table.names), len(table.names)
        self.site_column_, self.codes_ = table.site_column, table.codes
        self.lags_ = s.lags or int(np.clip(max(len(one.values) for one in series) // 12, 1, 12))
        s.epochs = s.epochs or (12 if table.values.size > 100_000 else 24)
        s.adjacency = as_adjacency(s.adjacency, len(self.names_), self.names_)
        methods = self._compare(*self._split(series))

        # The newest rows say most about the next ones, so the winner learns from them too.
        best, self.scales_ = self.method_, self._scales(series, np.inf)
        every = self._windows(series, self.scales_, (-np.inf, np.inf))
        methods[best] = self._fitted(best, every, None, methods[best].chosen)
        self.winner_, self.network_ = methods[best], methods[best].network or nn.Sequential()
        self.operators_ = methods[LEARNED].matrices
        self.links_ = self._named(forecasts.leaders(every, self.operators_))
        return self

    def _split(self, series: list[Series]) -> list[Windows]:
        """The training, validation and test windows, all scaled as the training rows are."""
        lags, horizon, n = self.lags_, self.settings_.horizon, len(self.names_)
        asked = f"lags={lags} and horizon={horizon}"
        if n > MOST_NODES or n * (lags + horizon) > MOST_VALUES:
            raise InputError(
                f"{n:,} columns are too many for {asked}: the limits are {MOST_NODES:,} columns, "
                f"and {MOST_VALUES:,} for columns × (lags + horizon)"
            )
        spans = periods(series, horizon + 1)
        scales = self._scales(series, spans[0][1])
        parts = [self._windows(series, scales, span) for span in spans]
        if len(parts[0].t) >= 10 and np.count_nonzero(scales.change) < 2:
            raise InputError("a graph needs two columns that change in the first 70% of the rows")
        train, *others = (np.sum(~np.isnan(part.Y).all(axis=(0, 1))) for part in parts)
        if train < 10 or min(others) < 2:
            rows = max(lags + 3 * horizon + 12, (lags + horizon + 10) * 3 // 2)
            raise InputError(
                f"too few rows for {asked}, which take about {rows} in a row, without gaps. Give "
                "more rows, or lower those settings"
            )
        if still := [self.names_[i] for i in np.flatnonzero(scales.change == 0)]:
            note(f"The errors leave out what never changes in the training rows: {some(still)}.")
        return parts

    def _scales(self, series: list[Series], until: float) -> Scales:
        """Those of the rows before `until`. A deviation of 0 hides a node's level."""
        scales = Scales.of(series, until)
        steady = forecasts.returns_to_its_mean(self._windows(series, scales, (-np.inf, until)))
        return replace(scales, deviation=scales.deviation * steady)

    def _windows(self, series: list[Series], scales: Scales, span: tuple[float, float]) -> Windows:
        s = self.settings_
        return Windows(series, scales, self.lags_, s.horizon, span, np.random.default_rng(s.seed))

    def _compare(self, train: Windows, validation: Windows, test: Windows) -> dict[str, Method]:
        """Fit every method, choose one on the validation rows, and measure all on the test rows."""
        given = [GIVEN] * (self.settings_.adjacency is not None)
        names = LAST, OWN, RIDGE, NO_GRAPH, *given, FROZEN, LEARNED
        methods = {name: self._fitted(name, train, validation, {}) for name in names}
        self.history_ = methods[LEARNED].history

        squares = {name: one.squares(validation) for name, one in methods.items()}
        self.validation_ = errors = {name: forecasts.root_mean(x) for name, x in squares.items()}
        best, plain = min(errors, key=errors.__getitem__), min(LAST, OWN, key=errors.__getitem__)
        is_clear = forecasts.is_clear_gain(squares[best], squares[plain], validation.t)
        self.method_ = best if is_clear else plain

        self.errors_, self.scaled_errors_ = {}, {}
        for name, one in methods.items():
            scaled, unit = one.squares(test), test.scales.change[:, None, None]
            self.scaled_errors_[name] = forecasts.root_mean(scaled)
            self.errors_[name] = forecasts.root_mean(scaled * unit**2)
        return methods

    def _fitted(self, name: str, train: Windows, validation: Any, chosen: dict[str, Any]) -> Method:
        """One method. A refit has no `validation`, and keeps what that has `chosen` before."""
        if self.settings_.progress and name not in (LAST, OWN):
            print(f"Fitting {name}{'' if validation else ' on all the rows'}", file=sys.stderr)
        if name == LAST:
            return Method(np.zeros((len(self.names_), self.lags_ + 1, self.settings_.horizon)))
        base = forecasts.own_past(train)
        if name == RIDGE:
            return forecasts.with_ridge(base, train, validation, **chosen)
        if name == OWN:
            return base
        return forecasts.with_network(base, name, self.settings_, train, validation, **chosen)

    def _named(self, found: list[tuple[int, int, int, float]]) -> Links:
        edges = [
            {"from": self.names_[j], "to": self.names_[i], "weight": round(r, 4), "delay": delay}
            for j, i, delay, r in found
        ]
        return Links(self.names_, edges, directed=True)

    def predict(self, X: Any, **reading: Any) -> np.ndarray:
        """(horizon, nodes): the rows that follow the last row of X, in the order of `names_`.

        For a table of several sites it is (sites, horizon, nodes), in the order that they appear.
        """
        rows = [self._following(one) for one in self._series(self._read(X, **reading))]
        return np.stack(rows) if len(rows) > 1 else rows[0]

    def next_rows(self, X: Any, **reading: Any) -> Any:
        """The same forecast as a DataFrame. Its index is the time, or the step, and any site."""
        import pandas as pd

        table, frames = self._read(X, **reading), {}
        ahead = np.arange(1, self.settings_.horizon + 1)
        last_row = table.table.cells.iloc[-1] if table.table else ()
        zoned = any(ZONE.search(str(cell)) for cell in last_row)  # such times were read as UTC
        for one in self._series(table):
            index = pd.Index(ahead, name="step")
            if one.time_at:
                index = pd.Index(one.time_at(one.ticks[-1] + one.step * ahead), name="time")
                index = index.tz_localize("UTC") if zoned and index.dtype.kind == "M" else index
            frames[one.site] = pd.DataFrame(self._following(one), index, self.names_)
        return frames[""] if [*frames] == [""] else pd.concat(frames, names=["site"])

    def _read(self, X: Any, **reading: Any) -> Measurements:
        """X, read as the training table was: with its sites, its columns and its codes for gaps."""
        self._require_fitted()
        if hasattr(X, "columns") and "" in self.scales_.means:
            reading.setdefault("sites", False)
        elif hasattr(X, "columns") and self.site_column_ in [*X.columns, *X.index.names]:
            reading.setdefault("sites", self.site_column_)
        table, n = _as_table(X, **reading), len(self.names_)
        order = places(table.names, self.names_, "X") if table.table else None
        if order is None and len(table.names) != n:
            raise InputError(f"expected {n} columns, got {len(table.names)}")
        values = table.values[:, order or range(n)]
        for j, codes in self.codes_.items():
            values[np.isin(values[:, j], codes), j] = np.nan
        return replace(table, values=values)

    def _series(self, table: Measurements) -> list[Series]:
        return in_order(table.values, table.times, table.sites, self.clock_)[0]

    def _following(self, one: Series) -> np.ndarray:
        """(horizon, n): the rows that follow one site's. They are NaN where nothing is known."""
        scales, lags, (filled, age) = self.scales_, self.lags_, carried(one.values)
        where = f"site {one.site}" if one.site else "the table"
        if len(filled) < lags:
            cause = f"a forecast looks back on {lags} rows, and {where} has {len(filled)}"
            if not one.site:
                raise InputError(cause)
            note(f"One site's forecast is empty: {cause}.")
            return np.full((self.settings_.horizon, len(self.names_)), np.nan)
        if stale := [self.names_[i] for i in np.flatnonzero(age[-1] > 0)]:
            note(f"The last row of {where} lacks {some(stale)}: the last known value stands in.")
        past = np.nan_to_num(scales.scaled(one, filled[-lags:])).T
        change = self.winner_(scales.features(past, np.array([lags - 1]), lags))[..., 0].T
        return filled[-1] + change * scales.change

    def _pack(self) -> tuple[About, dict[str, np.ndarray]]:
        scales, winner = self.scales_, self.winner_
        arrays = {"means": np.stack([*scales.means.values()]), "operators": self.operators_}
        arrays |= {"deviation": scales.deviation, "change": scales.change, "own": winner.own}
        if winner.ridge is not None:
            arrays["ridge"] = winner.ridge
        if self.method_ in (FROZEN, GIVEN, LEARNED):
            arrays["matrices"] = winner.matrices
        about = {name: vars(self)[name] for name in REPORT} | {"codes": [*self.codes_.items()]}
        return about | {"sites": [*scales.means], "edges": self.links_.edges}, arrays

    def _unpack(self, about: About, arrays: Stored) -> None:
        vars(self).update({name: about[name] for name in REPORT}, codes_=dict(about["codes"]))
        n, sites, s = len(self.names_), about["sites"], self.settings_
        means = dict(zip(sites, checked(arrays, "means", (len(sites), n)), strict=True))
        self.scales_ = Scales(means, *(checked(arrays, x, (n,)) for x in ("deviation", "change")))
        own, ridge, network = checked(arrays, "own", (n, self.lags_ + 1, s.horizon)), None, None
        if self.method_ == RIDGE:
            lags = min(arrays["ridge"].shape[1], self.lags_)
            ridge = checked(arrays, "ridge", (n, lags, n, s.horizon))
        elif self.method_ not in (LAST, OWN):
            A = None if self.method_ == NO_GRAPH else checked(arrays, "matrices", (2, n, n))
            build = Builder(s, forecasts.SINGLE, np.random.default_rng(0), n, most=room_for(arrays))
            network = forecasts.new_network(build, self.lags_, None if A is None else nn.Fixed(A))
        self.winner_, self.network_ = Method(own, ridge, network), network or nn.Sequential()
        self.operators_, self.n_features_in_ = checked(arrays, "operators", (2, n, n)), n
        self.links_ = Links(self.names_, list(about["edges"]), directed=True)


def _as_table(X: Any, **reading: Any) -> Measurements:
    """A DataFrame is read as `minigcn forecast` reads a file. An array is taken as it is."""
    if isinstance(X, Measurements):
        return X
    if hasattr(X, "columns"):
        table = measurements(X, cycles=True, **reading)
        note(*table.notes)
        return table
    if reading.get("missing") is not None or reading.get("sites"):
        raise InputError("an array has no sites, and its gaps are NaN: give a DataFrame")
    try:
        values: Any = np.ma.asarray(X, float).filled(np.nan)
    except (ValueError, TypeError) as error:
        raise InputError(f"expected a table of numbers (time, nodes): {error}") from error
    if values.ndim != 2 or not values.size:
        raise InputError(f"expected a table (time, nodes), got shape {values.shape}")
    if np.isinf(values).any():
        raise InputError("the table holds infinity: mark an unknown value with NaN")
    return Measurements(values, list(range(values.shape[1])))
