"""Entrywise non-linearities, for arrays of any shape."""

from minigcn.arrays import Array, namespace
from minigcn.layer import Arrays, Printable


class ReLU(Printable):
    """y = max(x, 0). At the kink, x = 0, the derivative is taken to be 0.

    Examples
    --------
    >>> y, cache = ReLU().forward(np.array([-1.0, 2.0]))
    >>> ReLU().backward(np.array([5.0, 5.0]), cache)
    (array([0., 5.]), {})
    """

    def __init__(self) -> None:
        self.params: Arrays = {}

    def forward(self, x: Array) -> tuple[Array, Array]:
        slope = namespace(x).astype(x > 0, x.dtype)  # 1 where x > 0, and 0 elsewhere
        return x * slope, slope

    def backward(self, dy: Array, slope: Array) -> tuple[Array, Arrays]:
        return dy * slope, {}


class Tanh(Printable):
    """y = tanh x.

    Examples
    --------
    >>> Tanh().forward(np.array([0.0, 1.0]))[0].round(2)
    array([0.  , 0.76])
    """

    def __init__(self) -> None:
        self.params: Arrays = {}

    def forward(self, x: Array) -> tuple[Array, Array]:
        y = namespace(x).tanh(x)
        return y, y

    def backward(self, dy: Array, y: Array) -> tuple[Array, Arrays]:
        # tanh' x = 1 − y²
        return dy * (1 - y * y), {}
