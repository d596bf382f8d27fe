"""What a deep model adds: convolutions over time, batch norm, and shortcuts.

Clips keep their frames here, so X is (nodes, features, frames, batch).
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from minigcn.arrays import Array, namespace
from minigcn.errors import InputError
from minigcn.layer import Arrays, Layer, Printable, layers_in
from minigcn.parts import parts


class EveryFrame(Printable):
    """Apply a layer, such as the graph convolution, to each frame: Yₜ = layer(Xₜ).

    The frames share the layer's parameters just as the samples do. So they can pass through it
    as one batch of frames × samples, and its backward pass will sum over both.
    An X with no axis for frames is taken as one frame.

    Parameters
    ----------
    layer : layer from (n, s, batch) to (n, C, batch)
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


class Seen(NamedTuple):
    """The cache of one forward pass of a batch norm."""

    layer: "BatchNorm"
    centred: Array  # X − μ, as (n, C, everything else)
    mean: Array  # μ (C,)
    variance: Array  # σ² (C,)
    of_batch: bool  # whether μ and σ² were this batch's own


class BatchNorm(Printable):
    """Y = gain · X̂ + b, with X̂ = (X − μ) / √(σ² + ε), for X (n, C, …, batch).

    This is batch normalisation (Ioffe and Szegedy, 2015). Each of the C channels has one μ and
    one σ², over the N numbers that it holds in the batch.
    That suits training, but a prediction must not depend on its neighbours in a batch. So
    `fix_statistics` sets `statistics`, (2, C), and from then on μ and σ² are those constants.

    Parameters
    ----------
    gain, b : arrays (C,)
    epsilon : float, default 1e-5
        ε, which keeps a constant channel finite.
    """

    roles = {"gain": "bias", "b": "bias"}  # neither decays

    def __init__(self, gain: Array, b: Array, epsilon: float = 1e-5) -> None:
        self.params: Arrays = {"gain": gain, "b": b}
        self.epsilon = epsilon
        self.statistics: Array | None = None

    def forward(self, X: Array) -> tuple[Array, Seen]:
        xp, shape, N = namespace(X), X.shape, X.size // X.shape[1]
        X, fixed = xp.reshape(X, (*shape[:2], -1)), self.statistics

        mean = _total(X) / N if fixed is None else fixed[0, :]
        centred = X - mean[:, None]
        variance = _dot(centred, centred) / N if fixed is None else fixed[1, :]

        Y = centred * (self.params["gain"] / (variance + self.epsilon) ** 0.5)[:, None]
        Y += self.params["b"][:, None]
        return xp.reshape(Y, shape), Seen(self, centred, mean, variance, fixed is None)

    def backward(self, dY: Array, cache: Seen) -> tuple[Array, Arrays]:
        xp, shape, N = namespace(dY), dY.shape, dY.size // dY.shape[1]
        dY, sigma = xp.reshape(dY, cache.centred.shape), (cache.variance + self.epsilon) ** 0.5

        # ∂E/∂b = Σ dY and ∂E/∂gain = Σ dY X̂
        db, dgain = _total(dY), _dot(dY, cache.centred) / sigma

        # ∂E/∂X = gain / σ · (dY − db / N − X̂ dgain / N).
        # The last two terms are the paths through μ and σ², so constant statistics have neither.
        if cache.of_batch:
            dX = cache.centred * (-dgain / (N * sigma))[:, None]
            dX -= (db / N)[:, None]
            dX += dY
            dX *= (self.params["gain"] / sigma)[:, None]
        else:
            dX = dY * (self.params["gain"] / sigma)[:, None]
        return xp.reshape(dX, shape), {"gain": dgain, "b": db}


def _total(X: Array) -> Array:
    """(n, C, M) to (C,): the sum of each channel."""
    return namespace(X).sum(namespace(X).sum(X, axis=0), axis=1)


def _dot(X: Array, Y: Array) -> Array:
    """(C,): the sum of X ⊙ Y in each channel."""
    return namespace(X).sum(namespace(X).vecdot(X, Y), axis=0)


def batch_norms(network: Layer) -> list[BatchNorm]:
    return [layer for layer in layers_in(network) if isinstance(layer, BatchNorm)]


def fix_statistics(network: Layer, batches: Iterable[Array]) -> None:
    """Give every batch norm in `network` the μ and σ² of these inputs, which are of even size."""
    found: dict[BatchNorm, list[tuple[Array, Array]]] = {}
    for layer in batch_norms(network):
        layer.statistics = None
    for x in batches:
        for seen in parts(network.forward(x)[1]):
            if isinstance(seen, Seen):
                found.setdefault(seen.layer, []).append((seen.mean, seen.variance))
    for layer, moments in found.items():
        xp = namespace(moments[0][0])
        means, variances = (xp.stack(column) for column in zip(*moments, strict=True))
        # The whole variance is the mean of the batches' own, plus the variance of their means.
        whole = xp.mean(variances, axis=0) + xp.var(means, axis=0)
        layer.statistics = xp.stack([xp.mean(means, axis=0), whole])


class Residual(Printable):
    """Y = X + inner(X). The gradient gets a path around `inner`, so a deep stack still trains.

    This is the residual block of He, Zhang, Ren and Sun (2016).

    Parameters
    ----------
    inner : layer
        Its parameters keep their names.
    stride : int, default 1
        If `inner` keeps only every stride-th frame of X (n, C, frames, batch), the sum does too.
    activation : layer with no parameters, optional
        An f, which makes it Y = X + f(inner(X)).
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
