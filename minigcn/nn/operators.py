"""Where a convolution's matrices come from.

A source is a layer with no input: `forward(None)` gives A (K, n, n), and `backward` turns ∂E/∂A
into gradients for the source's own parameters. So one convolution serves every model.
A source sets `ties_rows` if row i of its matrices belongs to node i. In a freely learned A it does
not: the rows could be shuffled, and the network would do just as well.
"""

from typing import Any

from minigcn.arrays import Array, namespace
from minigcn.constraints.base import Constraint, ask
from minigcn.layer import Arrays, Layer, Printable, flatten


class Fixed(Printable):
    """Matrices A (K, n, n) that are given, not learned. A[k, i, j] is what i takes from j."""

    ties_rows = True

    def __init__(self, A: Array) -> None:
        self.A = A
        self.params: Arrays = {}

    def forward(self, _: None = None) -> tuple[Array, None]:
        return self.A, None

    def backward(self, dA: Array, cache: None) -> tuple[None, Arrays]:
        return None, {}


class Learned(Printable):
    """The paper's model: A = constraint(Â), with Â (K, n, n) free.

    The constraint may be any layer that maps a stack to a stack, such as `Powers`. A parameter t
    of its own is named "constraint.t".

    Parameters
    ----------
    A_hat : array (K, n, n)
        The start of Â. Training changes it in place.
    constraint : layer
    size : float, optional
        The unit of Â's learning rate. By default it is the size at which the constraint likes Â.
    """

    def __init__(self, A_hat: Array, constraint: Layer, size: float | None = None) -> None:
        own = flatten({"constraint": getattr(constraint, "params", {})})
        self.params: Arrays = {"A_hat": A_hat} | own
        self.constraint, self.roles = constraint, dict.fromkeys(self.params, "operator")
        self.sizes = {"A_hat": size or start_size(constraint, A_hat.shape[-1])}

    @property
    def children(self) -> list[Layer]:
        return [self.constraint]

    def forward(self, _: None = None) -> tuple[Array, Any]:
        return self.constraint.forward(self.params["A_hat"])

    def backward(self, dA: Array, cache: Any) -> tuple[None, Arrays]:
        dA_hat, grads = self.constraint.backward(dA, cache)
        return None, {"A_hat": dA_hat} | flatten({"constraint": grads})


def start_size(constraint: Layer, n: int) -> float:
    """The deviation that Â should start with. Each constraint reads Â in units of its own.

    If it asks for none, Â is about the operator itself, and should shrink X only gently.
    """
    return ask(constraint, "start_size") or 0.5 * n**-0.5


class ThroughJacobian(Printable):
    """A constraint whose backward pass is the paper's: build J, and multiply. NumPy only."""

    def __init__(self, constraint: Constraint) -> None:
        self.constraint, self.params = constraint, getattr(constraint, "params", {})

    @property
    def children(self) -> list[Layer]:
        return [self.constraint]

    def forward(self, A_hat: Array) -> tuple[Array, Any]:
        A, cache = self.constraint.forward(A_hat)
        return A, (A_hat, cache)

    def backward(self, dA: Array, cache: Any) -> tuple[Array, Arrays]:
        # ∂E/∂vec(Â) = J · ∂E/∂vec(A). J says nothing of the constraint's own parameters.
        A_hat, direct = cache
        dA_hat = (self.constraint.jacobian(A_hat) @ dA.ravel()).reshape(dA.shape)
        return dA_hat, self.constraint.backward(dA, direct)[1] if self.params else {}


class Powers(Printable):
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


class AroundSource(Printable):
    """A source that changes the matrices of another `source`, and learns nothing of its own."""

    ties_rows = True

    def __init__(self, source: Layer) -> None:
        self.source = source

    @property
    def children(self) -> list[Layer]:
        return [self.source]

    @property
    def params(self) -> Arrays:
        return self.source.params


class Differential(AroundSource):
    """The poster's differential operators, I − Aₖ: each node less what it would have gathered.

    `source` gives the matrices A (K, n, n).
    """

    def forward(self, _: None = None) -> tuple[Array, Any]:
        A, cache = self.source.forward(None)
        return namespace(A).eye(A.shape[1], dtype=A.dtype, device=A.device) - A, cache

    def backward(self, dA: Array, cache: Any) -> tuple[None, Arrays]:
        return self.source.backward(-dA, cache)


class WithSelf(AroundSource):
    """The stack I, A₁, …, A_K, which gives a convolution a self term: X W₀ + Σₖ Aₖ X Wₖ.

    `source` gives A (K, n, n). Its row i now meets node i's own signal, so that row says what the
    node takes from the others.
    """

    def forward(self, _: None = None) -> tuple[Array, Any]:
        A, cache = self.source.forward(None)
        I = namespace(A).eye(A.shape[1], dtype=A.dtype, device=A.device)
        return namespace(A).concat([I[None, ...], A]), cache

    def backward(self, dA: Array, cache: Any) -> tuple[None, Arrays]:
        return self.source.backward(dA[1:, ...], cache)  # I is a constant
