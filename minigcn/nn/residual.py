"""A residual block (He, Zhang, Ren and Sun, 2016)."""

from typing import Any

from minigcn.arrays import Array, namespace
from minigcn.layer import Arrays, Layer, Printable


class Residual(Printable):
    """Y = X + inner(X). The gradient gets a path around `inner`, so a deep stack still trains.

    Parameters
    ----------
    inner : layer
        Its parameters keep their names.
    stride : int, default 1
        If `inner` keeps only every stride-th frame of X (n, C, frames, batch), the sum does too.
    activation : layer with no parameters, optional
        An f, which makes it Y = X + f(inner(X)).

    Examples
    --------
    >>> Residual(minigcn.nn.ReLU()).forward(np.array([[-1.0, 2.0]]))[0]
    array([[-1.,  4.]])
    """

    def __init__(self, inner: Layer, stride: int = 1, activation: Layer | None = None) -> None:
        self.inner, self.stride, self.activation = inner, stride, activation

    @property
    def children(self) -> list[Layer]:
        return [self.inner, self.activation] if self.activation else [self.inner]

    @property
    def params(self) -> Arrays:
        return self.inner.params

    def forward(self, X: Array) -> tuple[Array, Any]:
        Y, cache = self.inner.forward(X)
        Y, f_cache = self.activation.forward(Y) if self.activation else (Y, None)
        return Y + X[..., :: self.stride, :], (cache, f_cache)

    def backward(self, dY: Array, cache: Any) -> tuple[Array, Arrays]:
        # X was used twice, so ∂E/∂X is the sum of both paths: through `inner`, and dY itself.
        cache, f_cache = cache
        d_inner = self.activation.backward(dY, f_cache)[0] if self.activation else dY
        through, grads = self.inner.backward(d_inner, cache)
        if through is None:  # a first layer, which was told that nothing needs ∂E/∂X
            return None, grads
        dX = namespace(dY).asarray(through, copy=True)
        dX[..., :: self.stride, :] += dY
        return dX, grads
