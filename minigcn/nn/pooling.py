"""Pooling removes one axis of X: by default the nodes, so (n, C, batch) becomes (C, batch).

The result does not depend on the nodes' order. A readout after it cannot give each joint weights
of its own, so whatever relates one joint to another has to come from the graph.
"""

from typing import Any

from minigcn.arrays import Array, namespace
from minigcn.layer import Arrays, Printable


class Mean(Printable):
    """y = Σᵢ xᵢ / n, along `axis`.

    Parameters
    ----------
    axis : int, default 0

    Examples
    --------
    >>> Mean().forward(np.array([[1.0], [3.0]]))[0]
    array([2.])
    """

    def __init__(self, axis: int = 0) -> None:
        self.axis = axis
        self.params: Arrays = {}

    def forward(self, x: Array) -> tuple[Array, tuple[int, ...]]:
        return namespace(x).mean(x, axis=self.axis), x.shape

    def backward(self, dy: Array, shape: tuple[int, ...]) -> tuple[Array, Arrays]:
        # ∂E/∂xᵢ = dy / n, the same for every i
        xp = namespace(dy)
        return xp.broadcast_to(xp.expand_dims(dy, axis=self.axis) / shape[self.axis], shape), {}


class Max(Printable):
    """y = maxᵢ xᵢ, along `axis`.

    Parameters
    ----------
    axis : int, default 0

    Examples
    --------
    >>> Max().forward(np.array([[1.0], [3.0]]))[0]
    array([3.])
    """

    def __init__(self, axis: int = 0) -> None:
        self.axis = axis
        self.params: Arrays = {}

    def forward(self, x: Array) -> tuple[Array, Any]:
        y = namespace(x).max(x, axis=self.axis)
        return y, (x, y)

    def backward(self, dy: Array, cache: Any) -> tuple[Array, Arrays]:
        # ∂E/∂xᵢ = dy where xᵢ is the largest, and 0 elsewhere. Those that tie share it equally.
        xp, (x, y) = namespace(dy), cache
        wins = xp.astype(x == xp.expand_dims(y, axis=self.axis), x.dtype)
        return wins * xp.expand_dims(dy / xp.sum(wins, axis=self.axis), axis=self.axis), {}
