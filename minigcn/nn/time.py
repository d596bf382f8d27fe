"""Layers for clips that keep their frames: X is (nodes, features, frames, batch)."""

from typing import Any

from minigcn.arrays import Array, namespace
from minigcn.errors import InputError
from minigcn.layer import Arrays, Layer, Printable


class EveryFrame(Printable):
    """Apply a layer, such as the graph convolution, to each frame: Yₜ = layer(Xₜ).

    The frames share the layer's parameters just as the samples do. So they can pass through it
    as one batch of frames × samples, and its backward pass will sum over both.
    An X with no axis for frames is taken as one frame.

    Parameters
    ----------
    layer : layer from (n, s, batch) to (n, C, batch)

    Examples
    --------
    >>> dense = minigcn.nn.Dense(np.ones((3, 8)), np.zeros(8))
    >>> EveryFrame(dense).forward(np.ones((5, 3, 16, 10)))[0].shape
    (5, 8, 16, 10)
    """

    def __init__(self, layer: Layer) -> None:
        self.layer = layer

    @property
    def children(self) -> list[Layer]:
        return [self.layer]

    @property
    def params(self) -> Arrays:
        return self.layer.params

    def forward(self, X: Array) -> tuple[Array, Any]:
        xp = namespace(X)
        Y, cache = self.layer.forward(xp.reshape(X, (*X.shape[:2], -1)))
        return xp.reshape(Y, (*Y.shape[:2], -1, X.shape[-1])), (cache, X.shape)

    def backward(self, dY: Array, cache: Any) -> tuple[Array, Arrays]:
        xp, (inner, shape) = namespace(dY), cache
        dX, grads = self.layer.backward(xp.reshape(dY, (*dY.shape[:2], -1)), inner)
        return (None if dX is None else xp.reshape(dX, shape)), grads


class TimeConv(Printable):
    """Yₜ = Σ_τ X_{stride·t + τ − half} W_τ at every node, with zeros beyond the clip's ends.

    X is (n, s, T, batch) and Y is (n, C, ⌈T / stride⌉, batch). W is (s, width, C), the width is
    odd, and half = width // 2. This is a graph convolution whose nodes are the frames: its
    operator S_τ is the identity shifted by τ − half, with only every stride-th row kept.

    Parameters
    ----------
    W : array (s, width, C)
    stride : int, default 1

    Examples
    --------
    >>> X = np.array([1.0, 2.0, 4.0]).reshape(1, 1, 3, 1)
    >>> TimeConv(np.ones((1, 3, 1))).forward(X)[0].ravel()
    array([3., 7., 6.])
    """

    def __init__(self, W: Array, stride: int = 1) -> None:
        if W.ndim != 3 or W.shape[1] % 2 == 0 or stride < 1:
            raise InputError(
                f"expected W of shape (features, odd width, filters) and a stride of at least 1, "
                f"got {W.shape} and {stride}"
            )
        self.params: Arrays = {"W": W}
        self.stride = stride

    def forward(self, X: Array) -> tuple[Array, Any]:
        xp, W = namespace(X), self.params["W"]
        (n, _, T, batch), (s, width, C) = X.shape, W.shape

        # Gather: Z_τ = S_τ X. With the S_τ stacked, that is (width T′, T) @ (T, batch).
        I = xp.eye(T + width - 1, T, k=-(width // 2), dtype=X.dtype, device=X.device)
        S = xp.concat([I[tau : tau + T : self.stride, :] for tau in range(width)])
        Z = xp.reshape(S @ X, (n, s * width, -1))

        # Filter: Y = Σ_τ Z_τ W_τ. At each node that is (C, s width) @ (s width, T′ batch).
        return xp.reshape(xp.reshape(W, (-1, C)).T @ Z, (n, C, -1, batch)), (S, Z)

    def backward(self, dY: Array, cache: Any) -> tuple[Array, Arrays]:
        xp, W, (S, Z) = namespace(dY), self.params["W"], cache
        n, C, _, batch = dY.shape
        dY = xp.reshape(dY, (n, C, -1))

        # ∂E/∂W_τ = Z_τᵀ dY, summed over nodes, frames and batch
        dW = xp.reshape(xp.sum(Z @ dY.mT, axis=0), W.shape)
        # ∂E/∂Z_τ = dY W_τᵀ, and ∂E/∂X = Σ_τ S_τᵀ dZ_τ: each frame collects from all that read it
        dZ = xp.reshape(xp.reshape(W, (-1, C)) @ dY, (n, W.shape[0], -1, batch))
        return S.T @ dZ, {"W": dW}
