"""`sinkhorn`: symmetric and stochastic at once. Not in the paper, where each undoes the other."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from minigcn.arrays import Array, namespace
from minigcn.constraints.base import Constraint, stack_size
from minigcn.constraints.stochastic import Stochastic
from minigcn.constraints.symmetric import Symmetric
from minigcn.errors import InputError
from minigcn.layer import Arrays
from minigcn.softmax import exp_or_zero, softmax

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_sym = Symmetric()


class Sinkhorn(Constraint):
    """Start from exp(sym(Â)), and repeat Aᵢⱼ ← Aᵢⱼ / √(rᵢ rⱼ), where r holds the row sums.

    A is exactly symmetric after any number of iterations. Its sums only approach 1, slowly when
    Â spans tens of units: `violations` tells how far they got. The gradient is exact either way,
    because the backward pass retraces the iterations. They run on L = log A, so nothing overflows.

    Parameters
    ----------
    iterations : int, default 30
    """

    guarantees = ("stochastic", "symmetric")
    start_size, takes_logs = Stochastic.start_size, True

    def __init__(self, iterations: int = 30) -> None:
        if iterations < 1:
            raise InputError(f"sinkhorn needs at least one iteration, got {iterations}")
        self.iterations = iterations

    def forward(self, A_hat: Array) -> tuple[Array, tuple[Array, list[Array]]]:
        L, _ = _sym.forward(A_hat)
        shares = []
        for _ in range(self.iterations):
            # Pᵢⱼ = Aᵢⱼ / rᵢ, so log(Aᵢⱼ / √(rᵢ rⱼ)) = (log Pᵢⱼ + log Pⱼᵢ) / 2
            P, log_P = softmax(L, axis=2)
            L, _ = _sym.forward(log_P)
            shares.append(P)
        A = exp_or_zero(L)
        return A, (A, shares)

    def backward(self, dA: Array, cache: tuple[Array, list[Array]]) -> tuple[Array, Arrays]:
        A, shares = cache
        dL = A * dA
        for P in reversed(shares):
            # With H = ∂E/∂log P:  ∂E/∂Lᵢⱼ = Hᵢⱼ − Pᵢⱼ Σ_q H_iq
            H, _ = _sym.backward(dL, None)
            dL = H - P * namespace(H).sum(H, axis=2, keepdims=True)
        return _sym.backward(dL, None)

    def jacobian(self, A_hat: np.ndarray) -> csr_array:
        # With S = sym(Â), every iterate is L_pq = S_pq + u_p + u_q, and an iteration does
        # u ← u − ½ log r. So U_ijp = ∂u_p/∂Sᵢⱼ follows
        #     U_ijp ← ½ (U_ijp − Σ_q P_pq U_ijq − [p = i] Pᵢⱼ).
        # Each matrix's entries all depend on one another: K dense blocks, K n⁴ entries.
        from scipy.sparse import block_diag, csr_array

        _, (A, shares) = self.forward(A_hat)
        K, n = stack_size(A)
        I = np.eye(n, dtype=A.dtype)
        U = np.zeros((K, n, n, n), dtype=A.dtype)
        for P in shares:
            U = (U - U @ P.mT[:, None] - I[:, None, :] * P[..., None]) / 2
        # ∂A_pq/∂Sᵢⱼ = A_pq ([p = i, q = j] + U_ijp + U_ijq)
        du = (U[..., :, None] + U[..., None, :]).reshape(K, n * n, n * n)
        blocks = A.reshape(K, 1, n * n) * (np.eye(n * n, dtype=A.dtype) + du)
        return _sym.jacobian(A_hat) @ block_diag([csr_array(block) for block in blocks], "csr")

    def reach(self, K: int, n: int) -> int:
        return n * n

    def violations(self, A: Array) -> dict[str, float]:
        return Stochastic().violations(A) | _sym.violations(A)
