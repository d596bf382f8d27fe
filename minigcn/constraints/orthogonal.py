"""`orth`: each edge belongs to one of the K matrices.

"Orthogonal" means disjoint supports, Aₖ ⊙ Aᵣ = 0 for k ≠ r. It does not mean QᵀQ = I.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from minigcn.arrays import Array, namespace
from minigcn.constraints.base import Constraint, sparse_jacobian, stack_size
from minigcn.errors import InputError
from minigcn.layer import Arrays
from minigcn.softmax import softmax

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Orthogonal(Constraint):
    """Crispmax: a softmax across the K matrices, entry by entry, sharpened by γ.

    Aₖ ⊙ Aᵣ ≤ ε holds only where the largest Âₖ leads the others by δ, and γ is at least
    `tight_gamma(δ, ε)`. A tie between two leaves an overlap of ¼ at any γ.

    Parameters
    ----------
    gamma : float, default 1.0
    log : bool, default False
        Return log A (K, n, n), which is what `stc` must be given in `orth+stc`.
    """

    start_size = 0.02  # γ multiplies Â, so it must start small
    anneals_gamma = compares_matrices = True

    def __init__(self, gamma: float = 1.0, log: bool = False) -> None:
        if not 0 < gamma < math.inf:
            raise InputError(f"gamma must be positive and finite, got {gamma}")
        self.gamma, self.log = float(gamma), log
        self.guarantees = () if log else ("orthogonal",)

    def forward(self, A_hat: Array) -> tuple[Array, tuple[Array, float]]:
        K, _ = stack_size(A_hat)
        if K == 1:
            raise InputError(
                "orth needs K ≥ 2: it shares each edge among the K matrices, so with K = 1 "
                "every entry would be 1 and nothing could be learned"
            )
        # Aₖ = exp(γ Âₖ) ⊘ Σᵣ exp(γ Âᵣ)
        A, log_A = softmax(self.gamma * A_hat, axis=0)
        return (log_A if self.log else A), (A, self.gamma)

    def backward(self, dA: Array, cache: tuple[Array, float]) -> tuple[Array, Arrays]:
        # ∂E/∂Âₖ = γ (Hₖ − Aₖ ⊙ Σᵣ Hᵣ), with H = ∂E/∂log A = A ⊙ ∂E/∂A
        A, gamma = cache
        H = dA if self.log else A * dA
        return gamma * (H - A * namespace(A).sum(H, axis=0)), {}

    def jacobian(self, A_hat: np.ndarray) -> csr_array:
        # ∂A_rij/∂Â_kij = γ A_rij ([r = k] − A_kij): K² n² entries, one block for each edge
        # The derivative of log A_rij lacks the factor A_rij.
        _, (A, gamma) = self.forward(A_hat)
        K, n = stack_size(A)
        k, i, j, r = np.indices((K, n, n, K))
        of_log = gamma * ((r == k) - A[k, i, j])
        values = of_log if self.log else A[r, i, j] * of_log
        return sparse_jacobian(values, (k, i, j), (r, i, j), A.shape)

    def reach(self, K: int, n: int) -> int:
        return K

    def holds_after(self, before: set[str]) -> set[str]:
        # Crispmax treats Âᵢⱼ and Âⱼᵢ alike, so symmetry survives it.
        return (before & {"symmetric"}) | {"log orthogonal" if self.log else "orthogonal"}

    def violations(self, A: Array) -> dict[str, float]:
        """The largest overlap: the smallest ε for which A is ε-orthogonal."""
        return {"orthogonal": float(namespace(A).max(overlap(A)))}


def overlap(A: Array) -> Array:
    """(n, n): the largest |A_kij A_rij| over k ≠ r, at each edge."""
    xp = namespace(A)
    if A.shape[0] == 1:
        return xp.zeros_like(A[0, ...])
    ranked = xp.sort(xp.abs(A), axis=0)
    return ranked[-1, ...] * ranked[-2, ...]


def tight_gamma(delta: float, epsilon: float) -> float:
    """The smallest γ at which a lead of δ gives an overlap of at most ε ≤ ¼, for any K."""
    _check_bound(delta, epsilon, 0.25)
    # The worst case is two rivals δ apart: t / (1 + t)² ≤ ε with t = exp(γδ). Solve for t.
    return math.log((1 - 2 * epsilon + math.sqrt(1 - 4 * epsilon)) / (2 * epsilon)) / delta


def paper_gamma(delta: float, epsilon: float, K: int) -> float:
    """The paper's sufficient γ for a lead δ and an overlap ε. From memory: the poster omits it."""
    _check_bound(delta, epsilon, 0.5)
    root = math.sqrt(1 - 2 * epsilon)
    return math.log(K * root / (1 - root) + 1) / delta


def annealed_gamma(final: float, epoch: int, epochs: int) -> float:
    """γ for epoch 0, 1, …, epochs − 1: linear up to `final`.

    At a large γ nearly every gradient is zero, so edges must choose their matrix while it is small.
    """
    return final * (epoch + 1) / epochs


def _check_bound(delta: float, epsilon: float, largest: float) -> None:
    if not (delta > 0 and 0 < epsilon <= largest):
        raise InputError(f"need δ > 0 and 0 < ε ≤ {largest}, got δ = {delta} and ε = {epsilon}")
