"""Where a convolution's matrices come from.

A source is a layer with no input: `forward(None)` gives A (K, n, n), and `backward` turns ∂E/∂A
into gradients for the source's own parameters. So one convolution serves every model.
"""

from typing import Any

from minigcn.arrays import Array, namespace
from minigcn.constraints import Constraint
from minigcn.layer import Arrays, Layer


class Fixed:
    """Matrices A (K, n, n) that are given, not learned."""

    def __init__(self, A: Array) -> None:
        self.A = A
        self.params: Arrays = {}

    def forward(self, _: None = None) -> tuple[Array, None]:
        return self.A, None

    def backward(self, dA: Array, cache: None) -> tuple[None, Arrays]:
        return None, {}


class Learned:
    """The paper's model: A = constraint(Â), with Â (K, n, n) free.

    The constraint may be any layer that maps a stack to a stack, such as `Powers`.
    """

    def __init__(self, A_hat: Array, constraint: Layer) -> None:
        self.params: Arrays = {"A_hat": A_hat}
        self.constraint = constraint

    def forward(self, _: None = None) -> tuple[Array, Any]:
        return self.constraint.forward(self.params["A_hat"])

    def backward(self, dA: Array, cache: Any) -> tuple[None, Arrays]:
        dA_hat, _ = self.constraint.backward(dA, cache)
        return None, {"A_hat": dA_hat}


class ThroughJacobian:
    """A constraint whose backward pass is the paper's: build J, and multiply. NumPy only."""

    def __init__(self, constraint: Constraint) -> None:
        self.constraint = constraint
        self.params: Arrays = {}

    def forward(self, A_hat: Array) -> tuple[Array, Array]:
        return self.constraint.forward(A_hat)[0], A_hat

    def backward(self, dA: Array, A_hat: Array) -> tuple[Array, Arrays]:
        # ∂E/∂vec(Â) = J · ∂E/∂vec(A)
        return (self.constraint.jacobian(A_hat) @ dA.ravel()).reshape(dA.shape), {}


class Powers:
    """A power map: one matrix M, as (1, n, n), to the stack M, M², …, Mᴷ."""

    def __init__(self, K: int) -> None:
        self.K = K
        self.params: Arrays = {}

    def forward(self, M: Array) -> tuple[Array, list[Array]]:
        powers = [M]
        for _ in range(self.K - 1):
            powers.append(powers[-1] @ M)  # Aₖ = Aₖ₋₁ M
        return namespace(M).concat(powers), powers

    def backward(self, dA: Array, powers: list[Array]) -> tuple[Array, Arrays]:
        # Aₖ = Aₖ₋₁ M sends its gradient D on to both factors: Aₖ₋₁ᵀ D to M, and D Mᵀ to Aₖ₋₁.
        M = powers[0]
        D, dM = dA[-1:, ...], 0.0
        for k in range(self.K - 1, 0, -1):
            dM = dM + powers[k - 1].mT @ D
            D = dA[k - 1 : k, ...] + D @ M.mT
        return dM + D, {}


class Differential:
    """The poster's differential operators, I − Aₖ: each node less what it would have gathered."""

    def __init__(self, source: Layer) -> None:
        self.source = source

    @property
    def params(self) -> Arrays:
        return self.source.params

    def forward(self, _: None = None) -> tuple[Array, Any]:
        A, cache = self.source.forward(None)
        return namespace(A).eye(A.shape[1], dtype=A.dtype, device=A.device) - A, cache

    def backward(self, dA: Array, cache: Any) -> tuple[None, Arrays]:
        return self.source.backward(-dA, cache)
