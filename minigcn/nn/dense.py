"""The readout: flatten the nodes, then a linear map to the classes."""

from minigcn.arrays import Array, namespace
from minigcn.layer import Arrays, Printable


class Dense(Printable):
    """x (inputs, batch) to y (outputs, batch).

    Given x (nodes, inputs, batch), it maps every node with the same W and b.

    Parameters
    ----------
    W : array (inputs, outputs)
    b : array (outputs,)
    input_gradient : bool, default True
        Nothing uses a first layer's ∂E/∂x. With False, `backward` returns None in its place.

    Examples
    --------
    >>> Dense(np.array([[2.0], [3.0]]), np.ones(1)).forward(np.ones((2, 1)))[0]
    array([[6.]])
    """

    roles = {"W": "weight", "b": "bias"}

    def __init__(self, W: Array, b: Array, input_gradient: bool = True) -> None:
        self.params: Arrays = {"W": W, "b": b}
        self.input_gradient = input_gradient

    def forward(self, x: Array) -> tuple[Array, Array]:
        # y = Wᵀ x + b
        return self.params["W"].T @ x + self.params["b"][:, None], x

    def backward(self, dy: Array, x: Array) -> tuple[Array, Arrays]:
        # ∂E/∂x = W dy,  ∂E/∂W = x dyᵀ,  ∂E/∂b = dy summed over the batch
        dx = self.params["W"] @ dy if self.input_gradient else None
        xp = namespace(dy)
        dW, db = x @ dy.mT, xp.sum(dy, axis=-1)
        if x.ndim == 3:  # the nodes share W and b, so their gradients add
            dW, db = xp.sum(dW, axis=0), xp.sum(db, axis=0)
        return dx, {"W": dW, "b": db}


class Flatten(Printable):
    """(nodes, features, batch) to (nodes × features, batch).

    Examples
    --------
    >>> Flatten().forward(np.zeros((5, 3, 10)))[0].shape
    (15, 10)
    """

    def __init__(self) -> None:
        self.params: Arrays = {}

    def forward(self, x: Array) -> tuple[Array, tuple[int, ...]]:
        return namespace(x).reshape(x, (-1, x.shape[-1])), x.shape

    def backward(self, dy: Array, shape: tuple[int, ...]) -> tuple[Array, Arrays]:
        return namespace(dy).reshape(dy, shape), {}
