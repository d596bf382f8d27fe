"""Batch normalisation (Ioffe and Szegedy, 2015), with no side effects in either pass."""

from collections.abc import Iterable
from typing import NamedTuple

from minigcn.arrays import Array, namespace
from minigcn.layer import Arrays, Layer, Printable
from minigcn.parts import layers_in, parts


class Seen(NamedTuple):
    """The cache of one forward pass."""

    layer: "BatchNorm"
    centred: Array  # X − μ, as (n, C, everything else)
    mean: Array  # μ (C,)
    variance: Array  # σ² (C,)
    of_batch: bool  # whether μ and σ² were this batch's own


class BatchNorm(Printable):
    """Y = gain · X̂ + b, with X̂ = (X − μ) / √(σ² + ε), for X (n, C, …, batch).

    Each of the C channels has one μ and one σ², over the N numbers that it holds in the batch.
    That suits training, but a prediction must not depend on its neighbours in a batch. So
    `fix_statistics` sets `statistics`, (2, C), and from then on μ and σ² are those constants.

    Parameters
    ----------
    gain, b : arrays (C,)
    epsilon : float, default 1e-5
        ε, which keeps a constant channel finite.

    Examples
    --------
    >>> BatchNorm(np.ones(1), np.zeros(1)).forward(np.array([[[10.0, 30.0]]]))[0].round(3)
    array([[[-1.,  1.]]])
    """

    roles = {"gain": "bias", "b": "bias"}  # neither decays
    mixes_samples = True  # so training never cuts a batch into slices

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


def free_statistics(network: Layer) -> None:
    """Make every batch norm in the network use each batch's own μ and σ², for training."""
    for layer in batch_norms(network):
        layer.statistics = None


def fix_statistics(network: Layer, batches: Iterable[Array]) -> None:
    """Give every batch norm the μ and σ² of all these batches, which should be of even size.

    Parameters
    ----------
    network : layer
    batches : inputs of the network

    Examples
    --------
    >>> norm = BatchNorm(np.ones(1), np.zeros(1))
    >>> fix_statistics(norm, [np.array([[[10.0, 30.0]]])])
    >>> norm.statistics.ravel()
    array([ 20., 100.])
    """
    found: dict[BatchNorm, list[tuple[Array, Array]]] = {}
    free_statistics(network)
    for x in batches if batch_norms(network) else ():
        for seen in parts(network.forward(x)[1]):
            if isinstance(seen, Seen):
                found.setdefault(seen.layer, []).append((seen.mean, seen.variance))
    for layer, moments in found.items():
        xp = namespace(moments[0][0])
        means, variances = (xp.stack(column) for column in zip(*moments, strict=True))
        # The whole variance is the mean of the batches' own, plus the variance of their means.
        whole = xp.mean(variances, axis=0) + xp.var(means, axis=0)
        layer.statistics = xp.stack([xp.mean(means, axis=0), whole])
