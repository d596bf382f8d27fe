"""A residual block (He, Zhang, Ren and Sun, 2016)."""

from typing import Any

from minigcn.arrays import Array, namespace
from minigcn.layer import Arrays, Layer, Printable


class Residual(Printable):
    """Y = X + inner(X). The gradient gets a path around `inner`, so a deep stack still trains.

    If `inner` keeps only every stride-th frame of X (n, C, frames, batch), so does the shortcut.
    """

    def __init__(self, inner: Layer, stride: int = 1) -> None:
        self.inner, self.stride = inner, stride

    @property
    def children(self) -> list[Layer]:
        return [self.inner]

    @property
    def params(self) -> Arrays:
        return self.inner.params

    def forward(self, X: Array) -> tuple[Array, Any]:
        Y, cache = self.inner.forward(X)
        return Y + X[..., :: self.stride, :], cache

    def backward(self, dY: Array, cache: Any) -> tuple[Array, Arrays]:
        # X was used twice, so ∂E/∂X is the sum of both paths: through `inner`, and dY itself.
        through, grads = self.inner.backward(dY, cache)
        if through is None:  # a first layer, which was told that nothing needs ∂E/∂X
            return None, grads
        dX = namespace(dY).asarray(through, copy=True)
        dX[..., :: self.stride, :] += dY
        return dX, grads
