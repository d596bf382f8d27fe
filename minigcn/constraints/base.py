"""What all constraints share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np

from minigcn.arrays import Array
from minigcn.errors import InputError
from minigcn.layer import Arrays

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Constraint(ABC):
    """A layer with no parameters, which also knows its Jacobian and what it promises."""

    @property
    def params(self) -> Arrays:
        return {}

    @property
    @abstractmethod
    def guarantees(self) -> tuple[str, ...]:
        """Which of "stochastic", "orthogonal" and "symmetric" hold for A."""

    @abstractmethod
    def forward(self, A_hat: Array) -> tuple[Array, Any]:
        """Â (K, n, n) to A (K, n, n), and a cache."""

    @abstractmethod
    def backward(self, dA: Array, cache: Any) -> tuple[Array, Arrays]:
        """∂E/∂A to ∂E/∂Â, and no parameter gradients."""

    @abstractmethod
    def jacobian(self, A_hat: np.ndarray) -> csr_array:
        """The sparse (K n², K n²) matrix J with ∂E/∂vec(Â) = J · ∂E/∂vec(A).

        As in the paper, rows are entries of Â and columns are entries of A. vec is `ravel`.
        """

    @abstractmethod
    def violations(self, A: Array) -> dict[str, float]:
        """How far A is from each guaranteed property. Zero means that it holds exactly."""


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
