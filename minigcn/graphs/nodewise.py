"""Layers that treat each node by itself. X is (n, C), with a row for each node.

The layers of `minigcn.nn` keep their batch in the last axis. Here it is the first, since a sparse
product copies whole rows. Entrywise layers, such as `nn.ReLU` and `nn.Dropout`, serve both.
"""

from typing import Any

from minigcn import nn
from minigcn.arrays import Array, namespace
from minigcn.graphs.sparse import Sparse, is_sparse
from minigcn.layer import Arrays, Printable
from minigcn.nn.deep import Seen


def column_sums(X: Array) -> Array:
    """(n, C) to (C,). As a product with ones, it is several times faster than X.sum(axis=0)."""
    return namespace(X).ones(len(X), dtype=X.dtype) @ X


def row_dots(X: Array, Y: Array) -> Array:
    """(n, …, C) and (n, …, C) to (n, …): the dot product of each row of X with the same of Y."""
    return namespace(X).einsum("...c,...c->...", X, Y)


class Linear(Printable):
    """Y = X W + b, from X (n, s) to Y (n, C).

    X may be sparse. It then gets no gradient, which would be dense: only data are ever sparse.

    Parameters
    ----------
    W : (s, C) array
    b : (C,) array, optional
    input_gradient : bool, default True
        False saves the work of ∂E/∂X in a first layer, where nothing needs it.

    Examples
    --------
    >>> Linear(np.ones((2, 1)), np.ones(1)).forward(np.array([[1.0, 2.0]]))[0]
    array([[4.]])
    """

    roles = {"W": "weight", "b": "bias"}

    def __init__(self, W: Array, b: Array | None = None, input_gradient: bool = True) -> None:
        self.input_gradient = input_gradient
        self.params: Arrays = {"W": W} if b is None else {"W": W, "b": b}

    def forward(self, X: Array | Sparse) -> tuple[Array, Any]:
        Y = X @ self.params["W"]
        if "b" in self.params:
            Y += self.params["b"]
        return Y, X

    def backward(self, dY: Array, X: Array | Sparse) -> tuple[Array, Arrays]:
        # ∂E/∂X = dY Wᵀ,  ∂E/∂W = Xᵀ dY,  ∂E/∂b = dY summed over the nodes
        grads = {"W": X.T @ dY} | ({"b": column_sums(dY)} if "b" in self.params else {})
        needed = self.input_gradient and not is_sparse(X)
        return dY @ self.params["W"].T if needed else None, grads


class NodeNorm(nn.BatchNorm):
    """`nn.BatchNorm` for X (n, C): each channel has one μ and one σ², over all the nodes.

    It is written out again because sums along the first axis need other code to be fast.

    Parameters
    ----------
    gain, b : (C,) arrays
    epsilon : float, default 1e-5

    Examples
    --------
    >>> NodeNorm(np.ones(1), np.zeros(1)).forward(np.array([[10.0], [30.0]]))[0].round(3)
    array([[-1.],
           [ 1.]])
    """

    def forward(self, X: Array) -> tuple[Array, Seen]:
        # Y = gain (X − μ) / σ + b
        fixed = self.statistics
        mean = column_sums(X) / len(X) if fixed is None else fixed[0]
        centred = X - mean
        variance = column_sums(centred * centred) / len(X) if fixed is None else fixed[1]
        Y = centred * (self.params["gain"] / (variance + self.epsilon) ** 0.5)
        Y += self.params["b"]
        return Y, Seen(self, centred, mean, variance, fixed is None)

    def backward(self, dY: Array, cache: Seen) -> tuple[Array, Arrays]:
        # ∂E/∂X = gain / σ · (dY − db / n − (X − μ) dgain / (n σ)), as in `nn.BatchNorm`
        n, sigma = len(dY), (cache.variance + self.epsilon) ** 0.5
        db, dgain = column_sums(dY), column_sums(dY * cache.centred) / sigma
        if not cache.of_batch:
            return dY * (self.params["gain"] / sigma), {"gain": dgain, "b": db}
        dX = cache.centred * (-dgain / (n * sigma))
        dX -= db / n
        dX += dY
        dX *= self.params["gain"] / sigma
        return dX, {"gain": dgain, "b": db}


class UnitLength(Printable):
    """Yᵢ = Xᵢ / ‖Xᵢ‖, for each row of X (n, C). A row of zeros stays zero.

    >>> UnitLength().forward(np.array([[3.0, 4.0]]))[0]
    array([[0.6, 0.8]])
    """

    def __init__(self) -> None:
        self.params: Arrays = {}

    def forward(self, X: Array) -> tuple[Array, tuple[Array, Array]]:
        length = (row_dots(X, X)[:, None] + 1e-12) ** 0.5
        Y = X / length
        return Y, (Y, length)

    def backward(self, dY: Array, cache: tuple[Array, Array]) -> tuple[Array, Arrays]:
        # ∂E/∂Xᵢ = (dYᵢ − Yᵢ (Yᵢ · dYᵢ)) / ‖Xᵢ‖: a move along Xᵢ itself changes nothing.
        Y, length = cache
        return (dY - Y * row_dots(Y, dY)[:, None]) / length, {}
