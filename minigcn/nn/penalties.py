"""Penalties on a graph. Each is a layer from A (K, n, n) to one number, which is added to E.

Both are means over the K n rows, so one strength means about the same at any size. To penalise a
source's matrices, put the penalty after it: `Sequential(source=source, penalty=L1(0.01))`.
"""

from minigcn.arrays import Array, namespace
from minigcn.layer import Arrays, Printable


class L1(Printable):
    """P = λ Σ |A| / (K n), which pulls every entry towards 0 with the same force.

    It cannot make a stochastic A sparse, because there Σ |A| is always K n. `Entropy` can.

    Parameters
    ----------
    strength : float, default 1.0
        λ.

    Examples
    --------
    >>> float(L1(0.5).forward(np.array([[[1.0, -3.0], [0.0, 0.0]]]))[0])
    1.0
    """

    def __init__(self, strength: float = 1.0) -> None:
        self.strength = strength
        self.params: Arrays = {}

    def forward(self, A: Array) -> tuple[Array, Array]:
        xp = namespace(A)
        return self.strength * xp.mean(xp.sum(xp.abs(A), axis=-1)), A

    def backward(self, dP: Array, A: Array) -> tuple[Array, Arrays]:
        # ∂P/∂A = λ sign(A) / (K n)
        return namespace(A).sign(A) * (dP * self.strength * A.shape[-1] / A.size), {}


class Entropy(Printable):
    """P = −λ Σ A log(A + ε) / (K n), for an A with no negative entry.

    A row or column that sums to 1 has the least entropy when one entry holds all of it. So this
    makes a stochastic graph sparse.

    Parameters
    ----------
    strength : float, default 1.0
        λ.
    epsilon : float, default 1e-12
        ε, which keeps the logarithm of an empty entry finite.

    Examples
    --------
    >>> round(float(Entropy().forward(np.full((1, 2, 2), 0.5))[0]), 3)  # log 2
    0.693
    """

    def __init__(self, strength: float = 1.0, epsilon: float = 1e-12) -> None:
        self.strength, self.epsilon = strength, epsilon
        self.params: Arrays = {}

    def forward(self, A: Array) -> tuple[Array, tuple[Array, Array]]:
        xp = namespace(A)
        log_A = xp.log(A + self.epsilon)
        return -self.strength * xp.mean(xp.sum(A * log_A, axis=-1)), (A, log_A)

    def backward(self, dP: Array, cache: tuple[Array, Array]) -> tuple[Array, Arrays]:
        # ∂P/∂A = −λ (log(A + ε) + A / (A + ε)) / (K n)
        A, log_A = cache
        return (log_A + A / (A + self.epsilon)) * (-dP * self.strength * A.shape[-1] / A.size), {}
