"""Constraints one after another: built from their names, and kept within a known graph."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from minigcn.arrays import Array, namespace
from minigcn.constraints.base import Constraint, ask, sparse_jacobian, stack_size
from minigcn.constraints.orthogonal import Orthogonal
from minigcn.constraints.sinkhorn import Sinkhorn
from minigcn.constraints.stochastic import Function, Stochastic
from minigcn.constraints.symmetric import Symmetric
from minigcn.errors import InputError
from minigcn.layer import Arrays, Layer, flatten, set_gamma
from minigcn.registry import Table

if TYPE_CHECKING:
    from scipy.sparse import csr_array


# These measure a property for any step that promises it and brings no measure of its own.
_MEASURES = {"stochastic": Stochastic(), "orthogonal": Orthogonal(), "symmetric": Symmetric()}


class Composition(Constraint):
    """Steps in forward order. With no steps it is `none`: A = Â.

    A parameter t of the first step is named "0.t".

    Parameters
    ----------
    steps : list of layers
        Each maps (K, n, n) to (K, n, n).
    """

    def __init__(self, steps: Sequence[Layer]) -> None:
        self.steps = list(steps)
        self.start_size = next(filter(None, (ask(s, "start_size") for s in self.steps)), None)
        self.compares_matrices = any(ask(step, "compares_matrices") for step in self.steps)

    @property
    def children(self) -> list[Layer]:
        return self.steps

    @property
    def params(self) -> Arrays:
        return flatten({str(i): getattr(s, "params", {}) for i, s in enumerate(self.steps)})

    def forward(self, A_hat: Array) -> tuple[Array, list[Any]]:
        stack_size(A_hat)
        A, caches = A_hat, []
        for step in self.steps:
            A, cache = step.forward(A)
            caches.append(cache)
        return A, caches

    def backward(self, dA: Array, cache: list[Any]) -> tuple[Array, Arrays]:
        grads = {}
        for i, (step, step_cache) in reversed(list(enumerate(zip(self.steps, cache, strict=True)))):
            dA, grads[str(i)] = step.backward(dA, step_cache)
        return dA, flatten(grads)

    def jacobian(self, A_hat: np.ndarray) -> csr_array:
        # J = J_first · … · J_last, each taken at its own step's input
        from scipy.sparse import eye_array

        stack_size(A_hat)
        A, J = A_hat, eye_array(A_hat.size, dtype=A_hat.dtype, format="csr")
        for step in self.steps:
            J = J @ ask(step, "jacobian")(A)
            A, _ = step.forward(A)
        return J

    def reach(self, K: int, n: int) -> int:
        return min(K * n * n, math.prod(ask(step, "reach")(K, n) for step in self.steps))

    def holds_after(self, before: set[str]) -> set[str]:
        for step in self.steps:
            before = ask(step, "holds_after")(before)
        return before

    @property
    def guarantees(self) -> tuple[str, ...]:  # type: ignore[override]
        """The last step's property, and those earlier ones that the later steps leave intact."""
        return tuple(sorted(self.holds_after(set()) - {"log orthogonal"}))

    def violations(self, A: Array) -> dict[str, float]:
        promised = self.guarantees
        measured: dict[str, float] = {}
        for step in [*(_MEASURES[name] for name in promised if name in _MEASURES), *self.steps]:
            measured |= ask(step, "violations")(A)
        return {name: measured[name] for name in promised if name in measured}

    def set_gamma(self, gamma: float) -> None:
        """Change the γ of every crispmax, as annealing does between epochs."""
        set_gamma(self, gamma)


CONSTRAINTS = Table(
    "constraint",
    {
        "none": lambda: Composition([]),
        "stc": Stochastic,
        "orth": Orthogonal,
        "sym": Symmetric,
        "rows": lambda: Stochastic(normalise="rows"),
        "sinkhorn": Sinkhorn,
    },
)


def register_constraint(name: str, make: Callable[[], Layer]) -> None:
    """Let `name` stand for `make()` wherever a built-in name can: in "sym+name", say.

    Parameters
    ----------
    name : str
    make : class, or function with no arguments
        It returns a layer from Â to A, both (K, n, n).
    """
    CONSTRAINTS.register(name, make)


def step_names(name: str | None) -> list[str]:
    """The steps in a constraint's name: "orth+stc" gives ["orth", "stc"], and "none" gives []."""
    names = [part.strip() for part in str(name).lower().split("+")]
    for part in names:
        if part not in CONSTRAINTS:
            raise InputError(
                f"unknown constraint {part!r}: expected {', '.join(CONSTRAINTS)}, or several "
                f"joined by + in forward order, such as orth+stc. {CONSTRAINTS.advice(part)}"
            )
    return [part for part in names if part != "none"]


def make_constraint(
    name: str,
    gamma: float = 1.0,
    *,
    h: Function | None = None,
    dh: Function | None = None,
    normalise: str = "columns",
) -> Composition:
    """Build a constraint from its name, or from names joined by + in forward order.

    `orth+stc` is crispmax with each column divided by its sum. It is computed as `stc` with
    h = exp on log crispmax, which is equal, because whole columns of crispmax underflow at large γ.
    `orth+rows` does the same with rows.

    Parameters
    ----------
    name : str
        Made of none, stc, rows, orth, sym, sinkhorn, and any name that you have registered.
    gamma : float, default 1.0
        For every step that anneals it.
    h, dh, normalise
        For `stc`, as in `Stochastic`.

    Returns
    -------
    Composition
        A layer from Â (K, n, n) to A (K, n, n).

    Examples
    --------
    >>> constraint = make_constraint("orth+stc", gamma=50)
    >>> A, cache = constraint.forward(np.random.default_rng(0).normal(size=(2, 4, 4)))
    >>> A[0].sum(axis=0).round(6), constraint.guarantees
    (array([1., 1., 1., 1.]), ('orthogonal', 'stochastic'))
    """
    options = {"orth": (gamma,), "stc": (h, dh, normalise)}
    steps: list[Layer] = []
    for part in step_names(name):
        step = CONSTRAINTS.make(part, *options.get(part, ()))
        if steps and type(steps[-1]) is Orthogonal and isinstance(step, Stochastic):
            if not step.takes_logs:
                raise InputError("orth+stc takes no h: only exp undoes the log of crispmax")
            steps[-1] = Orthogonal(log=True)
        steps.append(step)
    composition = Composition(steps)
    composition.set_gamma(gamma)
    return composition


def as_composition(constraint: Any, gamma: float = 1.0) -> Composition:
    """The steps of a constraint that is given by its name, its class, or as an object."""
    if isinstance(constraint, str):
        return make_constraint(constraint, gamma)
    step = CONSTRAINTS.make(constraint)
    return step if isinstance(step, Composition) else Composition([step])


LOG_ZERO = -1e30  # exp of it is 0, and unlike −inf it can be subtracted from itself


class Mask(Constraint):
    """A = Â where `mask` (n, n) is 1, and the constant `outside` where it is 0."""

    def __init__(self, mask: Array, outside: float = 0.0) -> None:
        self.mask, self.outside = mask, outside

    def forward(self, A_hat: Array) -> tuple[Array, None]:
        return A_hat * self.mask + self.outside * (1 - self.mask), None

    def backward(self, dA: Array, cache: None) -> tuple[Array, Arrays]:
        # ∂E/∂Â = mask ⊙ ∂E/∂A
        return dA * self.mask, {}

    def jacobian(self, A_hat: np.ndarray) -> csr_array:
        # J is diagonal, and holds the mask once for each matrix.
        entries = tuple(np.indices(A_hat.shape))
        return sparse_jacobian(np.ones_like(A_hat) * self.mask, entries, entries, A_hat.shape)

    def reach(self, K: int, n: int) -> int:
        return 1

    def holds_after(self, before: set[str]) -> set[str]:
        return before  # `within` places each mask so that this is true


def within(constraint: Any, mask: Array) -> Composition:
    """The constraint, with A zero wherever `mask` is, and every guarantee that it had.

    Multiplying A by the mask is not enough, because a column would no longer sum to 1. So before
    each step that exponentiates, the entries outside the mask are set so low that their exp is 0.

    Parameters
    ----------
    constraint : name or layer
    mask : array (n, n) of ones and zeros, with the dtype and device of Â
        A symmetric A can use only the pairs that the mask allows in both directions.
    """
    constraint = as_composition(constraint)
    if "symmetric" in constraint.guarantees:
        mask = mask * mask.T
    steps: list[Layer] = []
    for step in constraint.steps:
        if ask(step, "takes_logs"):
            steps += [Mask(mask, LOG_ZERO), step]
        elif isinstance(step, Stochastic):  # its own h is never 0, so divide by the sums again
            steps += [step, Mask(mask), Stochastic(_itself, _one, step.normalise)]
        else:
            steps.append(step)
    return Composition([*steps, Mask(mask)])


def require_maskable(constraint: Any) -> None:
    """Refuse a constraint whose sums `within` cannot keep at 1."""
    for step in as_composition(constraint).steps:
        sums = "stochastic" in ask(step, "guarantees") and not isinstance(step, Stochastic)
        if sums and not ask(step, "takes_logs"):
            raise InputError(
                f"{type(step).__name__} promises sums of 1, which leaving entries out would break. "
                "If it gives no weight to a very low entry of Â, as softmax and sparsemax do, say "
                "so with the attribute takes_logs = True"
            )


def _itself(A: Array) -> Array:
    return A


def _one(A: Array) -> Array:
    return namespace(A).ones_like(A)
