"""`sym`: joint i takes from joint j exactly what j takes from i."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from minigcn.arrays import Array, namespace
from minigcn.constraints.base import Constraint, sparse_jacobian, stack_size
from minigcn.layer import Arrays

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Symmetric(Constraint):
    """Aₖ = Aₖᵀ, which leaves n(n + 1)/2 free numbers in each matrix."""

    guarantees = ("symmetric",)

    def forward(self, A_hat: Array) -> tuple[Array, None]:
        stack_size(A_hat)
        # Aₖ = (Âₖ + Âₖᵀ) / 2
        return (A_hat + A_hat.mT) / 2, None

    def backward(self, dA: Array, cache: None) -> tuple[Array, Arrays]:
        # ∂E/∂Âₖ = (Gₖ + Gₖᵀ) / 2, with G = ∂E/∂A
        return (dA + dA.mT) / 2, {}

    def jacobian(self, A_hat: np.ndarray) -> csr_array:
        # ∂A_kpq/∂Â_kij = ½ [p = i, q = j] + ½ [p = j, q = i]
        # Where i = j both halves count, so the entry is 1. The poster has ½ there.
        K, n = stack_size(A_hat)
        k, i, j = np.indices((K, n, n))
        half = np.ones_like(A_hat) / 2
        straight = sparse_jacobian(half, (k, i, j), (k, i, j), A_hat.shape)
        crossed = sparse_jacobian(half, (k, i, j), (k, j, i), A_hat.shape)
        return straight + crossed

    def reach(self, K: int, n: int) -> int:
        return 2

    def holds_after(self, before: set[str]) -> set[str]:
        return before if "symmetric" in before else {"symmetric"}  # a symmetric Â is left as it is

    def violations(self, A: Array) -> dict[str, float]:
        """The largest |A_kij − A_kji|."""
        xp = namespace(A)
        return {"symmetric": float(xp.max(xp.abs(A - A.mT)))}
