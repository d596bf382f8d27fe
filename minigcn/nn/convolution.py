"""The graph convolution, Y = Σₖ Aₖ X Wₖ + b. The paper's f is the next layer."""

from typing import Any

from minigcn.arrays import Array, namespace
from minigcn.errors import InputError
from minigcn.layer import Arrays, Layer


class GraphConv:
    """X (n, s, batch) to Y (n, C, batch): n nodes, s features, C filters.

    `operators` gives the stack A (K, n, n): see `minigcn.nn.operators`. W is (K, s, C), b is (C,).
    A first layer may set `input_gradient=False`: nothing uses its ∂E/∂X, so it returns None.
    """

    def __init__(self, operators: Layer, W: Array, b: Array, input_gradient: bool = True) -> None:
        self.operators, self.W, self.b, self.input_gradient = operators, W, b, input_gradient

    @property
    def params(self) -> Arrays:
        return {**self.operators.params, "W": self.W, "b": self.b}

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
        Y += self.b[:, None]
        return Y, (A, X, Z, operators_cache)

    def backward(self, dY: Array, cache: Any) -> tuple[Array, Arrays]:
        xp = namespace(dY)
        A, X, Z, operators_cache = cache
        (K, s, C), n = self.W.shape, X.shape[0]

        # ∂E/∂Wₖ = Zₖᵀ dY and ∂E/∂b = dY, both summed over nodes and batch
        dW = xp.reshape(xp.sum(Z @ dY.mT, axis=0), (K, s, C))
        grads = {"W": dW, "b": xp.sum(xp.sum(dY, axis=0), axis=1)}
        learned = bool(self.operators.params)
        if not (learned or self.input_gradient):
            return None, grads

        # ∂E/∂Zₖ = dY Wₖᵀ, as (n K, s batch)
        dZ = xp.reshape(xp.reshape(self.W, (K * s, C)) @ dY, (n * K, -1))
        if learned:
            # ∂E/∂Aₖ = dZₖ Xᵀ, summed over the batch. The source takes it on to its own parameters.
            dA = xp.permute_dims(xp.reshape(dZ @ X.T, (n, K, n)), (1, 0, 2))
            grads = self.operators.backward(dA, operators_cache)[1] | grads
        # ∂E/∂X = Σₖ Aₖᵀ dZₖ
        return (xp.reshape(A.T @ dZ, (n, s, -1)) if self.input_gradient else None), grads
