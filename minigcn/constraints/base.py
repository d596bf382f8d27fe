"""What all constraints share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from minigcn.arrays import Array
from minigcn.errors import InputError
from minigcn.layer import Arrays, Printable

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Constraint(Printable, ABC):
    """A layer from Â to A, which can also say what it promises and how it likes to be trained.

    Only `forward` and `backward` have no default. A constraint need not inherit from this class:
    any layer will do, and `ask` gives it the defaults below for whatever it leaves unsaid.

    Examples
    --------
    >>> class Positive(Constraint):
    ...     def forward(self, A_hat):
    ...         return np.exp(A_hat), np.exp(A_hat)
    ...
    ...     def backward(self, dA, A):
    ...         return dA * A, {}
    >>> Positive().jacobian(np.zeros((1, 2, 2))).shape
    (4, 4)
    """

    guarantees: tuple[str, ...] = ()  # what holds for A: "stochastic", "orthogonal", "symmetric"
    start_size: float | None = None  # Â's starting deviation; None leaves it to the next step
    anneals_gamma = False  # whether training should raise its attribute `gamma`, epoch by epoch
    compares_matrices = False  # whether it weighs the K matrices against each other, so K ≥ 2
    takes_logs = False  # whether it exponentiates Â, so that −∞ and not 0 stands for no edge

    @cached_property
    def params(self) -> Arrays:
        """Its own parameters, which are trained along with Â. Ours have none."""
        return {}

    @abstractmethod
    def forward(self, A_hat: Array) -> tuple[Array, Any]:
        """Â (K, n, n) to A (K, n, n), and a cache."""

    @abstractmethod
    def backward(self, dA: Array, cache: Any) -> tuple[Array, Arrays]:
        """∂E/∂A to ∂E/∂Â, and the gradients of `params`."""

    def jacobian(self, A_hat: np.ndarray) -> csr_array:
        """The sparse (K n², K n²) matrix J with ∂E/∂vec(Â) = J · ∂E/∂vec(A).

        As in the paper, rows are entries of Â and columns are entries of A. vec is `ravel`.
        This default is slow: a backward pass from a single 1 in ∂E/∂A gives one column.
        """
        from scipy.sparse import csr_array

        A, cache = self.forward(A_hat)
        one_hots = (np.eye(1, A.size, at, dtype=A.dtype).reshape(A.shape) for at in range(A.size))
        return csr_array(np.stack([self.backward(dA, cache)[0].ravel() for dA in one_hots], axis=1))

    def reach(self, K: int, n: int) -> int:
        """How many entries of Â one entry of A depends on, which bounds the size of J."""
        return K * n * n

    def holds_after(self, before: set[str]) -> set[str]:
        """The properties of A, given those of Â. "log orthogonal" says that of exp A."""
        return set(ask(self, "guarantees"))

    def violations(self, A: Array) -> dict[str, float]:
        """How far A is from each guaranteed property. Zero means that it holds exactly."""
        return {}


def ask(step: Any, member: str) -> Any:
    """An attribute or method of any layer that serves as a constraint, or else the default."""
    if hasattr(step, member):
        return getattr(step, member)
    default = getattr(Constraint, member)
    return partial(default, step) if callable(default) else default


def stack_size(A: Array) -> tuple[int, int]:
    """K and n of a (K, n, n) stack."""
    if A.ndim != 3 or A.shape[1] != A.shape[2] or 0 in A.shape:
        raise InputError(f"expected a stack of square matrices (K, n, n), got shape {A.shape}")
    return A.shape[0], A.shape[1]


def sparse_jacobian(values: np.ndarray, rows: tuple, columns: tuple, shape: tuple) -> csr_array:
    """J with J[vec(rows), vec(columns)] = values, where rows and columns are (k, i, j) indices.

    Values that land on the same entry are added.
    """
    from scipy.sparse import csr_array  # slow to import, and the direct backward does without it

    r, c = np.ravel_multi_index(rows, shape), np.ravel_multi_index(columns, shape)
    size = int(np.prod(shape))
    return csr_array((values.ravel(), (r.ravel(), c.ravel())), shape=(size, size))
