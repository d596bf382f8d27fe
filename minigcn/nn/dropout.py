"""Dropout (Srivastava, Hinton, Krizhevsky, Sutskever and Salakhutdinov, 2014)."""

import math

import numpy as np

from minigcn.arrays import Array, beside
from minigcn.errors import InputError
from minigcn.layer import Arrays, Printable


class Dropout(Printable):
    """y = x ⊙ m / (1 − p), where each entry of the mask m is 0 with chance p, and otherwise 1.

    `draw_noise(rng)` chooses the mask, and the training loop calls it once a step. Until the next
    draw the layer is an ordinary function, so finite differences can check it. Before the first
    draw, and after `draw_noise(None)`, there is no mask, and y = x.

    Parameters
    ----------
    p : float, default 0.5
        The chance that an entry is dropped, from 0 up to but not including 1.

    Examples
    --------
    >>> layer = Dropout(0.5)
    >>> layer.draw_noise(np.random.default_rng(0))
    >>> sorted(set(layer.forward(np.ones(100))[0].tolist()))
    [0.0, 2.0]
    """

    mixes_samples = True  # one mask covers the whole batch, so training must not slice it

    def __init__(self, p: float = 0.5) -> None:
        if not 0 <= p < 1:
            raise InputError(f"dropout must be at least 0 and less than 1, got {p!r}")
        self.p = p
        self.seed: int | None = None
        self.params: Arrays = {}

    def draw_noise(self, rng: np.random.Generator | None) -> None:
        # The shape of x is not known yet, so the mask is kept as the seed that makes it.
        self.seed = None if rng is None or not self.p else int(rng.integers(2**63))

    def forward(self, x: Array) -> tuple[Array, Array | None]:
        if self.seed is None:
            return x, None
        scale = beside(self.mask(x.shape), x, x.dtype) / (1 - self.p)  # so y is x on average
        return x * scale, scale

    def mask(self, shape: tuple[int, ...]) -> np.ndarray:
        """m, as booleans. Random bits are slow to make, so each draw of 64 serves four entries."""
        size = math.prod(shape)
        bits = np.random.PCG64(self.seed).random_raw(size // 4 + 1).view(np.uint16)
        return bits[:size].reshape(shape) >= int(self.p * 2**16)

    def backward(self, dy: Array, scale: Array | None) -> tuple[Array, Arrays]:
        # ∂E/∂x = dy ⊙ m / (1 − p)
        return (dy if scale is None or dy is None else dy * scale), {}
