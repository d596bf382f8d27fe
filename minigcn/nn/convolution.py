"""The graph convolution, Y = Σₖ Aₖ X Wₖ + b. The paper's f is the next layer.

`PlainConv` is the equation as it is written. `GraphConv` gives the same numbers faster, and is
what the models use.
"""

from typing import Any

from minigcn.arrays import Array, namespace
from minigcn.errors import InputError
from minigcn.layer import Arrays, Layer, Printable


class PlainConv(Printable):
    """X (n, s, batch) to Y (n, C, batch): n nodes, s features, C filters.

    Parameters
    ----------
    operators : source of A (K, n, n)
        See `minigcn.nn.operators`.
    W : array (K, s, C)
    b : array (C,), or None
        Give None before a batch norm, which would only subtract b again.

    Examples
    --------
    Two nodes exchange their signals, and W multiplies them by ten.

    >>> swap = minigcn.nn.Fixed(np.array([[[0.0, 1.0], [1.0, 0.0]]]))
    >>> X = np.array([1.0, 2.0]).reshape(2, 1, 1)
    >>> PlainConv(swap, np.full((1, 1, 1), 10.0), None).forward(X)[0].ravel()
    array([20., 10.])
    """

    def __init__(self, operators: Layer, W: Array, b: Array) -> None:
        self.operators, self.W, self.b = operators, W, b

    def forward(self, X: Array) -> tuple[Array, Any]:
        xp = namespace(X)
        A, operators_cache = self.operators.forward(None)
        X = xp.moveaxis(X, -1, 0)  # (batch, n, s): a matrix for each sample
        pairs = list(zip(xp.unstack(A), xp.unstack(self.W), strict=True))

        Y = sum(A_k @ X @ W_k for A_k, W_k in pairs) + (0 if self.b is None else self.b)
        return xp.moveaxis(Y, 0, -1), (X, pairs, operators_cache)

    def backward(self, dY: Array, cache: Any) -> tuple[Array, Arrays]:
        xp = namespace(dY)
        X, pairs, operators_cache = cache
        dY = xp.moveaxis(dY, -1, 0)  # (batch, n, C). What all samples share is summed over them.

        dX = sum(A_k.T @ dY @ W_k.T for A_k, W_k in pairs)  # Σₖ Aₖᵀ dY Wₖᵀ
        dW = xp.stack([xp.sum((A_k @ X).mT @ dY, axis=0) for A_k, _ in pairs])  # (Aₖ X)ᵀ dY
        dA = xp.stack([xp.sum(dY @ (X @ W_k).mT, axis=0) for _, W_k in pairs])  # dY (X Wₖ)ᵀ
        db = xp.sum(dY, axis=(0, 1))

        _, grads = self.operators.backward(dA, operators_cache)  # on to the source's parameters
        return xp.moveaxis(dX, 0, -1), _renamed(grads) | self._own(dW, db)

    @property
    def children(self) -> list[Layer]:
        return [self.operators]

    @property
    def params(self) -> Arrays:
        return _renamed(self.operators.params) | self._own(self.W, self.b)

    @property
    def roles(self) -> dict[str, str]:
        return dict.fromkeys(self.params, "operator") | self._own("weight", "bias")

    def _own(self, for_W: Any, for_b: Any) -> dict[str, Any]:
        return {"W": for_W} if self.b is None else {"W": for_W, "b": for_b}


def _renamed(arrays: Arrays) -> Arrays:
    """A source's arrays under their own names, except that its W becomes "operators.W"."""
    ours = ("W", "b", "operators")
    return {("operators." + k if k.split(".")[0] in ours else k): x for k, x in arrays.items()}


class GraphConv(PlainConv):
    """The same layer, arranged so that a few large matrix products do all the work.

    Parameters
    ----------
    operators, W, b
        As for `PlainConv`: a source of A (K, n, n), an array (K, s, C), and (C,) or None.
    input_gradient : bool, default True
        Nothing uses a first layer's ∂E/∂X. With False, `backward` returns None in its place.
    """

    def __init__(self, operators: Layer, W: Array, b: Array, input_gradient: bool = True) -> None:
        super().__init__(operators, W, b)
        self.input_gradient = input_gradient

    def forward(self, X: Array) -> tuple[Array, Any]:
        xp = namespace(X)
        A, operators_cache = self.operators.forward(None)
        (K, s, C), n = self.W.shape, A.shape[1]
        if X.ndim != 3 or X.shape[:2] != (n, s):
            raise InputError(f"expected (nodes, features, batch) = ({n}, {s}, any), got {X.shape}")

        # Aggregate: Zₖ = Aₖ X. With the Aₖ interleaved row by row, all K are one product,
        # (n K, n) @ (n, s batch), and node i's K aggregates come out next to each other.
        A = xp.reshape(xp.permute_dims(A, (1, 0, 2)), (n * K, n))
        X = xp.reshape(X, (n, -1))
        Z = xp.reshape(A @ X, (n, K * s, -1))

        # Filter: Y = Σₖ Zₖ Wₖ + b. At each node that is (C, K s) @ (K s, batch).
        Y = xp.reshape(self.W, (K * s, C)).T @ Z
        if self.b is not None:
            Y += self.b[:, None]
        return Y, (A, X, Z, operators_cache)

    def backward(self, dY: Array, cache: Any) -> tuple[Array, Arrays]:
        xp = namespace(dY)
        A, X, Z, operators_cache = cache
        (K, s, C), n = self.W.shape, X.shape[0]

        # ∂E/∂Wₖ = Zₖᵀ dY and ∂E/∂b = dY, both summed over nodes and batch
        grads = {"W": xp.reshape(xp.sum(Z @ dY.mT, axis=0), (K, s, C))}
        if self.b is not None:
            grads["b"] = xp.sum(xp.sum(dY, axis=0), axis=1)
        learned = bool(self.operators.params)
        if not (learned or self.input_gradient):
            return None, grads

        # ∂E/∂Zₖ = dY Wₖᵀ, as (n K, s batch)
        dZ = xp.reshape(xp.reshape(self.W, (K * s, C)) @ dY, (n * K, -1))
        if learned:
            # ∂E/∂Aₖ = dZₖ Xᵀ, summed over the batch. The source takes it on to its own parameters.
            dA = xp.permute_dims(xp.reshape(dZ @ X.T, (n, K, n)), (1, 0, 2))
            grads = _renamed(self.operators.backward(dA, operators_cache)[1]) | grads
        # ∂E/∂X = Σₖ Aₖᵀ dZₖ
        return (xp.reshape(A.T @ dZ, (n, s, -1)) if self.input_gradient else None), grads
