"""`GraphLearner`: which nodes belong together? It needs no labels."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from minigcn import nn
from minigcn.arrays import to_numpy
from minigcn.constraints.composition import make_constraint
from minigcn.errors import DataWarning, InputError
from minigcn.models.connect import gaps
from minigcn.models.connect.matrices import Method, is_stochastic, learned, root_mean, validate
from minigcn.models.connect.units import FLAT, Units, measure_units
from minigcn.models.estimator import About, Estimator, Stored, checked, whole_or_nothing
from minigcn.models.inputs import by_name, column_names, places
from minigcn.settings import choice, number, part

MOST_NODES, FEWEST_SAMPLES = 600, 5
ENTROPY = 0.001  # the sparsity of a stochastic A
L1_STRENGTHS = (0.0003, 0.003, 0.01, 0.03, 0.1, 0.3)  # those that any other A tries


class GraphLearner(Estimator):
    """Learns a graph A by predicting each node from the others: xᵢ ≈ Σⱼ Aᵢⱼ xⱼ, with Aᵢᵢ = 0.

    X is a table (samples, nodes), or (samples, nodes, features) for such things as the positions
    of joints, where one A serves all the features. NaN is a gap. There may be up to 600 nodes.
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
        The nodes' names, or their numbers.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 3))
    >>> X[:, 2] = 10 - 5 * X[:, 0] + X[:, 2]
    >>> learner = GraphLearner().fit(X)
    >>> learner.constraint_, learner.operators_[0, 2].round().astype(int)
    ('none', array([-1,  0,  0]))
    >>> learner.fill([[1.0, 0.0, np.nan]]).round()
    array([[1., 0., 5.]])
    """

    units_: Units
    names_: list[Any]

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

    @whole_or_nothing
    def fit(self, X: Any, y: None = None, *, names: Sequence[Any] | None = None) -> Self:
        """Learn the graph. A `DataWarning` names any node that is constant or a duplicate.

        Parameters
        ----------
        X : array (samples, nodes) or (samples, nodes, features)
        y : None
            Not used. scikit-learn's pipelines pass it.
        names : sequence, optional
            One for each node. By default they are a DataFrame's columns, or else numbers.
        """
        X, names = as_nodes(X), node_names(X, names)
        units, methods = self._plan(X)
        for note in units.notes(names):
            warnings.warn(note, DataWarning, stacklevel=2)
        Z = units.columns(X)
        errors = validate(methods, Z, self.progress) if len(methods) > 1 else {}
        chosen = min(methods, key=lambda setting: errors.get(setting, 0))
        mean, S = gaps.moments(Z)  # where there are gaps, this corrects the mean of the known cells
        A = methods[chosen](S)

        self.units_ = replace(units, mean=units.nodes(np.tile(mean, (X.shape[2], 1)))[0])
        self.network_, self.validation_, self.names_ = nn.Fixed(A[None]), errors, names
        (self.constraint_, self.sparsity_), self.n_features_in_ = chosen, X.shape[1]
        return self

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
        methods: dict[tuple[str, float], Method] = {}
        for name in automatic if self.constraint == "auto" else [self.constraint]:
            usual = [ENTROPY] if is_stochastic(name) else L1_STRENGTHS
            for s in usual if self.sparsity is None else [float(self.sparsity)]:
                methods[name, s] = partial(learned, constraint=name, sparsity=s, seed=self.seed)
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
        predicted = units.nodes(gaps.from_others(A, units.columns(nodes)))
        for copy, original in units.copies:
            z = (nodes[:, original] - units.mean[original]) / units.scale[original]
            np.copyto(predicted[:, copy], units.mean[copy] + units.scale[copy] * z, where=z == z)
        return self._as_given(X, predicted)

    def fill(self, X: Any) -> np.ndarray:
        """A copy of X with its gaps filled. Known cells stay as they are."""
        nodes = self._like_training(X)
        guesses = self.units_.nodes(gaps.filled(self.network_.A[0], self.units_.columns(nodes)))
        return self._as_given(X, np.where(np.isnan(nodes), guesses, nodes))

    def score(self, X: Any, y: None = None) -> float:
        """R² of `predict` in scaled units: 1 is perfect, and each node's training mean gets 0."""
        nodes = self._like_training(X)
        Z = self.units_.columns(nodes)
        error = root_mean((gaps.from_others(self.network_.A[0], Z) - Z) ** 2)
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
        nodes = as_nodes(by_name(X, self.names_))
        if nodes.shape[1:] != (shape := self.units_.mean.shape):
            raise InputError(
                f"expected {shape[0]} nodes with {shape[1]} features each, as in training, but X "
                f"has shape {np.shape(X)}"
            )
        return nodes

    def _check(self, settings: SimpleNamespace) -> None:
        if not isinstance(self.constraint, str):
            raise InputError(f"constraint must be a name, such as rows; got {self.constraint!r}")
        if self.constraint != "auto" and make_constraint(self.constraint).compares_matrices:
            raise InputError(
                f"constraint {self.constraint} shares each edge among several matrices, and this "
                "graph has one. Use rows, none, sym or stc"
            )

    def _pack(self) -> tuple[About, dict[str, np.ndarray]]:
        about = {"constraint": self.constraint_, "sparsity": self.sparsity_}
        about["validation"] = [[*setting, error] for setting, error in self.validation_.items()]
        units = self.units_
        arrays = {"mean": np.nan_to_num(units.mean), "empty": np.isnan(units.mean)}
        return about, arrays | {"scale": units.scale, "column": units.column, "A": self.network_.A}

    def _unpack(self, about: About, arrays: Stored) -> None:
        self.constraint_, self.sparsity_ = about["constraint"], about["sparsity"]
        self.n_features_in_ = len(about["names"])
        self.validation_ = {(name, s): error for name, s, error in about["validation"]}
        n, s = self.n_features_in_, arrays["mean"].shape[1]
        mean = np.where(checked(arrays, "empty", (n, s)), np.nan, checked(arrays, "mean", (n, s)))
        scale, column = checked(arrays, "scale", (n,)), checked(arrays, "column", (n,)).astype(int)
        self.units_ = Units(mean, scale, column)
        m = len(self.units_.kept)
        if not (scale.all() and column.min() >= FLAT and column.max() == m - 1):
            raise ValueError("its nodes do not fit its graph")
        self.network_ = nn.Fixed(checked(arrays, "A", (1, m, m)))


def require_few_nodes(count: int, where: object = "X", what: str = "nodes") -> None:
    """Refuse more nodes than we can link. The work grows as the cube of their number."""
    if count > MOST_NODES:
        raise InputError(
            f"{where}: {count:,} {what} is past the limit of {MOST_NODES}. Keep those that matter "
            "most. If each row is a node and each column a sample, transpose the table"
        )


def as_nodes(X: Any) -> np.ndarray:
    """X as a checked float64 array of (samples, nodes, features), in which NaN is allowed."""
    try:
        X = to_numpy(X)
        if X.dtype.kind not in "fiubO":
            raise TypeError(f"its dtype is {X.dtype}")
        X = np.asarray(X, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"X must hold only real numbers, with NaN for gaps: {error}") from error
    if X.ndim not in (2, 3) or 0 in X.shape:
        raise InputError(f"expected (samples, nodes) or (samples, nodes, features), got {X.shape}")
    require_few_nodes(X.shape[1])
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
