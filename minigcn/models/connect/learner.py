"""`GraphLearner`: which nodes belong together? It needs no labels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from minigcn import nn
from minigcn.arrays import to_numpy
from minigcn.constraints.composition import make_constraint, require_maskable
from minigcn.errors import InputError, note, some
from minigcn.models.connect import matrices
from minigcn.models.connect.matrices import Method, correlations, root_mean
from minigcn.models.estimator import About, Estimator, Stored, checked, whole_or_nothing
from minigcn.models.inputs import by_name, column_names, places
from minigcn.settings import choice, number, part
from minigcn.tables.false_values import Codes, without_false_values

MOST_NODES, FEWEST_SAMPLES = 1000, 5
ENTROPY = 0.001  # the sparsity of a stochastic A
L1_STRENGTHS = (0.0003, 0.003, 0.01, 0.03, 0.1, 0.3)  # those that any other A tries


class GraphLearner(Estimator):
    """Learns a graph A by predicting each node from the others: xᵢ ≈ Σⱼ Aᵢⱼ xⱼ, with Aᵢᵢ = 0.

    X is a table (samples, nodes), or (samples, nodes, features) for such things as the positions
    of joints, where one A serves all the features. NaN is a gap. There may be up to 1,000 nodes.
    `minigcn connect` also says which links can be trusted: see docs/tables.md.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    operators_ : array (1, n, n)
        [0, i, j] is what i takes from j, once both are centred and scaled.
    constraint_ : str
    sparsity_ : float
        The two settings that were used.
    validation_ : dict
        The validation error of each (constraint, sparsity) that was tried, if there was a choice.
    names_ : list
        The nodes' names, or their numbers. A later DataFrame is matched to them.
    """

    units_: Units
    names_: list[Any]
    codes_: Codes

    _positional, _takes = ("constraint",), {"three_d_array": True, "allow_nan": True}
    constraint: str = part(
        "auto",
        'With "rows" each node is a weighted mean of others, and with "none" the weights are free, '
        'and may be negative. "sym", "stc" and a registered name work too. "auto" is "rows" if the '
        'nodes share a unit, and otherwise whichever of "rows" and "none" validates better.',
        "str",
    )
    sparsity: float | None = number(
        None, 0, doc="The strength of a penalty that favours few links. By default it is 0.001 on "
        "the entropy of a stochastic A. Otherwise it is on Σ |Aᵢⱼ|, and validation chooses it."
    )  # fmt: skip
    scaling: str = choice(
        "auto", "each", "shared", doc="Divide each node by its deviation, so that its unit does "
        'not matter, or all by a shared one. "auto" is "each", unless there are several features.'
    )  # fmt: skip
    missing: float | None = number(
        None, -np.inf, doc="A number that stands for a gap. In a table, one that repeats far from "
        "all the rest of its column is found unaided."
    )  # fmt: skip
    as_is: bool = choice(
        False, True, doc="Keep every number of a table. By default rows of totals, codes for gaps "
        "and outages are left out with a note, and a slipped decimal point is refused."
    )  # fmt: skip

    @whole_or_nothing
    def fit(self, X: Any, y: None = None, *, names: Sequence[Any] | None = None) -> Self:
        """Learn the graph. A `DataWarning` tells of anything that is left out.

        Parameters
        ----------
        X : array (samples, nodes) or (samples, nodes, features)
        y : None
            Not used. scikit-learn's pipelines pass it.
        names : sequence, optional
            One for each node. By default they are a DataFrame's columns, or else numbers.
        """
        X, names = as_nodes(X, self.missing), node_names(X, names)
        self.codes_ = self._correct(X, names)
        units, methods = self._plan(X)
        note(*units.notes(names))
        Z = units.columns(X)
        chosen, errors = matrices.validate(methods, Z, self.progress)
        mean, S = matrices.moments(Z)  # with gaps, this corrects the mean of the known cells
        A = matrices.learned(S, *chosen, self.seed)

        self.units_ = replace(units, mean=units.nodes(np.tile(mean, (X.shape[2], 1)))[0])
        self.network_, self.validation_, self.names_ = nn.Fixed(A[None]), errors, names
        (self.constraint_, self.sparsity_), self.n_features_in_ = chosen, X.shape[1]
        return self

    def _correct(self, X: np.ndarray, names: Sequence[Any]) -> Codes:
        """Make a table's false values gaps, in place. Returns each column's codes for a gap."""
        if self.as_is or X.shape[2] > 1:
            return {}
        X[..., 0], codes, notes = without_false_values(X[..., 0], names)
        note(*notes)
        return codes

    def _plan(self, X: np.ndarray) -> tuple[Units, dict[tuple[str, float], Method]]:
        """The units of X (samples, nodes, features), and the settings that `fit` chooses among."""
        if len(X) < FEWEST_SAMPLES:
            raise InputError(f"a graph needs at least {FEWEST_SAMPLES} samples, got {len(X)}")
        shared = X.shape[2] > 1 if self.scaling == "auto" else self.scaling == "shared"
        units = measure_units(X, shared)
        if len(units.kept) < 2:
            raise InputError(
                "a graph needs two nodes or more that vary, and are not duplicates of each other"
            )
        automatic = ["rows"] if shared else ["rows", "none"]
        fit = partial(matrices.quickly, seed=self.seed)
        methods: dict[tuple[str, float], Method] = {}
        for name in automatic if self.constraint == "auto" else [self.constraint]:
            usual = [ENTROPY] if matrices.is_stochastic(name) else L1_STRENGTHS
            for s in usual if self.sparsity is None else [float(self.sparsity)]:
                methods[name, s] = partial(fit, constraint=name, sparsity=s)
        return units, methods

    @property
    def operators_(self) -> np.ndarray:
        """(1, n, n). A constant node has no links, and a duplicate takes all from its original."""
        self._require_fitted()
        units, A = self.units_, np.zeros((self.n_features_in_,) * 2)
        A[np.ix_(units.kept, units.kept)] = self.network_.A[0]
        for copy, original in units.copies:
            A[copy, original] = np.sign(units.scale[copy])
        return A[None]

    def predict(self, X: Any) -> np.ndarray:
        """Each cell of X as predicted from the other known nodes of its sample, in X's units."""
        nodes = self._like_training(X)
        units, A = self.units_, self.network_.A[0]
        predicted = units.nodes(matrices.from_others(A, units.columns(nodes)))
        for copy, original in units.copies:
            z = (nodes[:, original] - units.mean[original]) / units.scale[original]
            np.copyto(predicted[:, copy], units.mean[copy] + units.scale[copy] * z, where=z == z)
        return self._as_given(X, predicted)

    def fill(self, X: Any) -> np.ndarray:
        """A copy of X with its gaps filled. Known cells stay as they are."""
        nodes = self._like_training(X)
        guesses = self.units_.nodes(matrices.filled(self.network_.A[0], self.units_.columns(nodes)))
        return self._as_given(X, np.where(np.isnan(nodes), guesses, nodes))

    def score(self, X: Any, y: None = None) -> float:
        """R² of `predict` in scaled units: 1 is perfect, and each node's training mean gets 0."""
        nodes = self._like_training(X)
        Z = self.units_.columns(nodes)
        error = root_mean(matrices.squared_errors(self.network_.A[0], Z))
        return 1 - (error / (root_mean(Z**2) or 1)) ** 2

    def _as_given(self, X: Any, nodes: np.ndarray) -> np.ndarray:
        """`nodes` in the shape and the order of X. A column that is no node of ours is NaN."""
        order = places(column_names(X), self.names_, "X")
        if order is None:
            return nodes.reshape(np.shape(X))
        table = np.full(X.shape, np.nan)
        table[:, order] = nodes[..., 0]
        return table

    def _like_training(self, X: Any) -> np.ndarray:
        self._require_fitted()
        nodes = as_nodes(by_name(X, self.names_), self.settings_.missing)
        if nodes.shape[1:] != (shape := self.units_.mean.shape):
            raise InputError(
                f"expected {shape[0]} nodes with {shape[1]} features each, as in training, but X "
                f"has shape {np.shape(X)}"
            )
        for j, codes in self.codes_.items():
            nodes[np.isin(nodes[:, j, 0], codes), j] = np.nan
        return nodes

    def _check(self, settings: SimpleNamespace) -> None:
        if not isinstance(self.constraint, str):
            raise InputError(f"constraint must be a name, such as rows; got {self.constraint!r}")
        if self.constraint == "auto":
            return
        require_maskable(self.constraint)  # the diagonal is masked
        if make_constraint(self.constraint).compares_matrices:
            raise InputError(
                f"constraint {self.constraint} shares each edge among several matrices, and this "
                "graph has one. Use rows, none, sym or stc"
            )

    def _pack(self) -> tuple[About, dict[str, np.ndarray]]:
        about = {"constraint": self.constraint_, "sparsity": self.sparsity_}
        about["validation"] = [[*setting, error] for setting, error in self.validation_.items()]
        about["codes"], units = list(self.codes_.items()), self.units_
        arrays = {"mean": np.nan_to_num(units.mean), "empty": np.isnan(units.mean)}
        return about, arrays | {"scale": units.scale, "column": units.column, "A": self.network_.A}

    def _unpack(self, about: About, arrays: Stored) -> None:
        self.constraint_, self.sparsity_ = about["constraint"], about["sparsity"]
        self.n_features_in_ = len(about["names"])
        self.validation_ = {(name, s): error for name, s, error in about["validation"]}
        self.codes_ = dict(about.get("codes", []))
        n, s = self.n_features_in_, arrays["mean"].shape[1]
        mean = np.where(checked(arrays, "empty", (n, s)), np.nan, checked(arrays, "mean", (n, s)))
        scale, column = checked(arrays, "scale", (n,)), checked(arrays, "column", (n,)).astype(int)
        self.units_ = Units(mean, scale, column)
        m = len(self.units_.kept)
        if not (scale.all() and column.min() >= FLAT and column.max() == m - 1):
            raise ValueError("its nodes do not fit its graph")
        self.network_ = nn.Fixed(checked(arrays, "A", (1, m, m)))


def as_nodes(X: Any, missing: float | None = None) -> np.ndarray:
    """A checked float64 copy of X, as (samples, nodes, features), with NaN for `missing`."""
    try:
        cells = X.to_numpy(na_value=np.nan) if hasattr(X, "isna") else to_numpy(X)
        if cells.dtype.kind not in "fiubO":
            raise TypeError(f"its dtype is {cells.dtype}")
        X = np.array(cells, float)
    except (TypeError, ValueError) as error:
        hint = ". minigcn.connect takes a table with times, sites or units" * hasattr(X, "columns")
        cause = f"X must hold only real numbers, with NaN for gaps: {error}{hint}"
        raise InputError(cause) from error
    if X.ndim not in (2, 3) or 0 in X.shape:
        raise InputError(f"expected (samples, nodes) or (samples, nodes, features), got {X.shape}")
    if X.shape[1] > MOST_NODES:  # the work grows as the cube of their number
        raise InputError(
            f"{X.shape[1]:,} nodes is past the limit of {MOST_NODES:,}. Keep those that matter "
            "most. If each row is a node and each column a sample, transpose the table"
        )
    if missing is not None:
        X[np.equal(X, missing)] = np.nan
    if (np.abs(X) > 1e100).any():
        raise InputError("X holds infinity, or a number beyond ±1e100: mark a gap with NaN")
    return X[..., None] if X.ndim == 2 else X


def node_names(X: Any, names: Sequence[Any] | None = None) -> list[Any]:
    """The names that were given, or a DataFrame's, or the nodes' numbers."""
    n = np.shape(X)[1]
    given = getattr(X, "columns", range(n)) if names is None else names
    listed = [name if isinstance(name, int) else str(name) for name in given]
    if len(listed) != n or len(set(listed)) != n:
        raise InputError(f"expected {n} different names, one for each node; got {len(set(listed))}")
    return listed


# From the user's nodes, each in its own unit, to plain columns of mean 0 and deviation 1

FEWEST_SHARED = 10  # rows on which two nodes must agree, to be taken for copies
FLAT = -1  # the column of a node that is constant or empty


@dataclass(frozen=True)
class Units:
    """Node i is mean[i] + scale[i] · z, where z is the column numbered column[i].

    A constant node tells us nothing, so it has no column. A copy of another node would take all
    of that node's weight and hide its real neighbours, so the two share one column.
    """

    mean: np.ndarray  # (nodes, features)
    scale: np.ndarray  # (nodes,)
    column: np.ndarray  # (nodes,)

    @property
    def kept(self) -> np.ndarray:
        """For each column, the first node that has it."""
        columns, first = np.unique(self.column, return_index=True)
        return first[columns != FLAT]

    @property
    def copies(self) -> list[tuple[int, int]]:
        """Each node that repeats an earlier one, and that earlier one."""
        kept, columns = self.kept.tolist(), enumerate(self.column.tolist())
        return [(i, kept[c]) for i, c in columns if c != FLAT and kept[c] != i]

    def columns(self, X: np.ndarray) -> np.ndarray:
        """X (samples, nodes, features) as Z (samples · features, columns). Copies fill gaps."""
        each = _as_rows(X - self.mean) / self.scale
        Z = each[:, self.kept]
        for copy, _ in self.copies:
            gaps = np.isnan(Z[:, self.column[copy]])
            Z[gaps, self.column[copy]] = each[gaps, copy]
        return Z

    def nodes(self, Z: np.ndarray) -> np.ndarray:
        """The inverse of `columns`."""
        each = Z[:, self.column] * self.scale * (self.column != FLAT)
        return each.reshape(-1, *self.mean.shape[::-1]).mT + self.mean

    def notes(self, names: Sequence[object]) -> Iterator[str]:
        """Sentences that name the nodes with no column of their own."""
        empty = np.isnan(self.mean).all(axis=1)
        for word, which in (("empty", empty), ("constant", (self.column == FLAT) & ~empty)):
            if which.any():
                listed = some([names[i] for i in np.flatnonzero(which).tolist()])
                yield f"These are {word}, so they get no links: {listed}."
        if self.copies:
            listed = some([f"{names[copy]} duplicates {names[i]}" for copy, i in self.copies])
            yield f"A duplicate, in any unit, is linked only to its original: {listed}."


def measure_units(X: np.ndarray, shared: bool) -> Units:
    """The units of X (samples, nodes, features). With `shared`, all nodes get the same scale."""
    known = ~np.isnan(X)
    with np.errstate(invalid="ignore"):  # an empty node gets NaN
        mean = np.nansum(X, axis=0) / known.sum(axis=0)
        Z = _as_rows(X - mean)
        deviation = np.sqrt(np.nansum(Z**2, axis=0) / known.sum(axis=(0, 2)))
    # A constant seems to vary a little, because its mean is rounded.
    varies = deviation > 1e-12 * np.nan_to_num(np.abs(mean)).max(axis=1)
    scale = np.where(varies, deviation, 1.0)
    r, counts = correlations(Z / scale)
    if shared and varies.any():
        scale[:] = np.sqrt(np.mean(deviation[varies] ** 2))

    # A column that was converted to another unit has been rounded too. Joints that are close
    # together can be as alike as that, so in a shared unit only an exact copy counts.
    alike = (np.abs(r) > 1 - (1e-9 if shared else 1e-4)) & (counts >= FEWEST_SHARED)
    column, kept = np.full(len(r), FLAT), list[int]()
    for i in np.flatnonzero(varies).tolist():
        lines = ((j, _line(Z[:, j], Z[:, i])) for j in kept if alike[i, j])
        if found := next(((j, line) for j, line in lines if line), None):
            j, (slope, intercept) = found
            column[i], scale[i], mean[i] = column[j], slope * scale[j], mean[i] + intercept
        else:
            column[i] = len(kept)
            kept.append(i)
    return Units(mean, scale, column)


def _line(x: np.ndarray, y: np.ndarray) -> tuple[float, float] | None:
    """The slope and intercept of y = a x + b, unless only a few huge values make it seem to fit."""
    x, y = (z[~np.isnan(x + y)] for z in (x, y))
    slope = np.cov(x, y)[0, 1] / x.var(ddof=1)
    miss = y - slope * x
    off, usual = (np.median(np.abs(z - np.median(z))) for z in (miss, y))
    return (slope, miss.mean()) if off <= 0.05 * usual else None


def _as_rows(X: np.ndarray) -> np.ndarray:
    """Every feature of every sample becomes a row, since one A serves them all."""
    return X.mT.reshape(-1, X.shape[1])
