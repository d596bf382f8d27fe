"""The one source of a new network's arrays: random, of the right dtype, and on the right device."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from minigcn.arrays import Array, beside, to_numpy
from minigcn.errors import InputError
from minigcn.layer import Layer
from minigcn.models.estimator import Stored
from minigcn.parts import converted


@dataclass
class Builder:
    """Makes the arrays of one network, with the library, device and dtype of `like`."""

    settings: Any  # a recipe, or an estimator's `settings_`
    like: Array
    rng: np.random.Generator
    nodes: int = 0
    adjacency: np.ndarray | None = None  # a known graph B (nodes, nodes)
    most: int = 2**30  # parameters in all
    count: int = 0

    def array(self, values: Array) -> Array:
        return beside(np.array(to_numpy(values)), self.like, self.like.dtype)

    def normal(self, shape: tuple[int, ...], deviation: float) -> Array:
        return self.array(self.rng.normal(scale=deviation, size=self._counted(shape)))

    def uniform(self, shape: tuple[int, ...], limit: float, centre: Array = 0.0) -> Array:
        return self.array(centre + self.rng.uniform(-limit, limit, self._counted(shape)))

    def weights(self, *shape: int) -> tuple[Array, Array]:
        """W of this shape, with variance 1 / inputs so that signals keep their size, and b = 0."""
        return self.normal(shape, math.prod(shape[:-1]) ** -0.5), self.array(np.zeros(shape[-1]))

    def glorot(self, s: int, C: int) -> Array:
        """W (s, C), which keeps the size of gradients too (Glorot and Bengio, 2010)."""
        return self.uniform((s, C), (6 / (s + C)) ** 0.5)

    def adopt(self, layer: Layer) -> Layer:
        """A copy of the user's own layer to train, so that it stays as it was for the next fit."""
        if (copy := converted(layer, self.array)) is None:
            raise InputError(
                f"{layer!r} cannot be copied for training: make its parameters in __init__ and "
                "keep them on self, and not in its class, a closure or a view"
            )
        return copy

    def _counted(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        self.count += math.prod(shape)
        if self.count > self.most:
            raise InputError(f"the network would be over the limit of {self.most:,} parameters")
        return shape


def room_for(arrays: Stored) -> int:
    """A `most` for loading, so that a small file cannot ask for a huge network."""
    return max(10**5, sum(arrays[name].size for name in arrays if name.startswith("params.")))
