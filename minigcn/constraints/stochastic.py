"""`stc` and `rows`: each column, or each row, of each matrix is a probability distribution."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from minigcn.arrays import Array, namespace
from minigcn.constraints.base import Constraint, sparse_jacobian, stack_size
from minigcn.errors import InputError
from minigcn.layer import Arrays
from minigcn.softmax import softmax

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Function = Callable[[Array], Array]


class Stochastic(Constraint):
    """A_kij ≥ 0 and Σᵢ A_kij = 1: each joint shares out its signal.

    Parameters
    ----------
    h, dh : functions of an array, optional
        Any positive monotonic function, and its derivative. The default is exp.
    normalise : {"columns", "rows"}, default "columns"
        "rows" is the constraint `rows`. Rows sum to 1 instead, so each joint takes a weighted
        mean of the others. Its formulas are those below, with i and j exchanged.

    Examples
    --------
    >>> Stochastic().forward(np.log([[[1.0, 1.0], [3.0, 1.0]]]))[0][0]
    array([[0.25, 0.5 ],
           [0.75, 0.5 ]])
    """

    guarantees = ("stochastic",)
    start_size = 2.0  # with a small Â, every joint would start with the same mean

    def __init__(
        self, h: Function | None = None, dh: Function | None = None, normalise: str = "columns"
    ) -> None:
        if (h is None) != (dh is None):
            raise InputError("give both h and its derivative dh, or neither")
        if normalise not in ("columns", "rows"):
            raise InputError(f"normalise must be 'columns' or 'rows', got {normalise!r}")
        self.h, self.dh, self.normalise, self.takes_logs = h, dh, normalise, h is None
        self.axis = 1 if normalise == "columns" else 2  # the axis of (k, i, j) that is summed

    def forward(self, A_hat: Array) -> tuple[Array, tuple[Array, Array]]:
        # Aᵢⱼ = h(Âᵢⱼ) / Σ_q h(Â_qj).  The derivatives need slopeᵢⱼ = h'(Âᵢⱼ) / Σ_q h(Â_qj).
        stack_size(A_hat)
        if self.h is None or self.dh is None:
            A, _ = softmax(A_hat, self.axis)
            return A, (A, A)  # exp' = exp, so the slope is A itself
        weights = self.h(A_hat)
        total = namespace(A_hat).sum(weights, axis=self.axis, keepdims=True)
        A = weights / total
        return A, (A, self.dh(A_hat) / total)

    def backward(self, dA: Array, cache: tuple[Array, Array]) -> tuple[Array, Arrays]:
        # ∂E/∂Âᵢⱼ = slopeᵢⱼ (Gᵢⱼ − Σ_p G_pj A_pj), with G = ∂E/∂A
        A, slope = cache
        return slope * (dA - namespace(A).sum(dA * A, axis=self.axis, keepdims=True)), {}

    def jacobian(self, A_hat: np.ndarray) -> csr_array:
        # ∂A_kpj/∂Â_kij = slope_kij ([p = i] − A_kpj): K n³ entries, one block for each column
        _, (A, slope) = self.forward(A_hat)
        K, n = stack_size(A)
        k, i, j, p = np.indices((K, n, n, n))
        other, same = ((k, p, j), p == i) if self.axis == 1 else ((k, i, p), p == j)
        return sparse_jacobian(slope[k, i, j] * (same - A[other]), (k, i, j), other, A.shape)

    def reach(self, K: int, n: int) -> int:
        return n

    def holds_after(self, before: set[str]) -> set[str]:
        # exp undoes the log of crispmax, and rescaling a column leaves the supports apart,
        # provided that each matrix wins an entry in that column.
        kept = self.takes_logs and "log orthogonal" in before
        return {"stochastic", "orthogonal"} if kept else {"stochastic"}

    def violations(self, A: Array) -> dict[str, float]:
        """The largest distance of a sum from 1, or of a negative entry from 0."""
        xp = namespace(A)
        off_one = float(xp.max(xp.abs(xp.sum(A, axis=self.axis) - 1)))
        return {"stochastic": max(off_one, -float(xp.min(A)))}
