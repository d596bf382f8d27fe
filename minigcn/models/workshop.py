"""What every builder needs at hand: the recipe, the graph's size, random numbers and a device."""

from dataclasses import dataclass

import numpy as np

from minigcn.arrays import Array, beside, to_numpy
from minigcn.errors import InputError
from minigcn.layer import Layer
from minigcn.parts import converted
from minigcn.settings import ModelSettings


@dataclass(frozen=True)
class Workshop:
    """Makes the arrays of one network, with the library, device and dtype of `like`."""

    recipe: ModelSettings
    nodes: int
    adjacency: np.ndarray | None
    rng: np.random.Generator
    like: Array

    def array(self, values: Array) -> Array:
        return beside(np.array(to_numpy(values)), self.like, self.like.dtype)

    def weights(self, *shape: int) -> tuple[Array, Array]:
        """W of this shape, with variance 1 / inputs so that signals keep their size, and b = 0."""
        W = self.rng.normal(scale=np.prod(shape[:-1]) ** -0.5, size=shape)
        return self.array(W), self.array(np.zeros(shape[-1]))

    def adopt(self, layer: Layer) -> Layer:
        """A copy to train, so that the user's own object stays as it was for the next `fit`."""
        if (copy := converted(layer, self.array)) is None:
            raise InputError(
                f"{layer!r} cannot be copied for training: make its parameters in __init__ and "
                "keep them on self, and not in its class, a closure or a view"
            )
        return copy

    @property
    def bones(self) -> np.ndarray:
        """The known graph B (n, n), which a handcrafted operator or a prior is made from."""
        if self.adjacency is None:
            kind = "operator" if self.recipe.prior == "none" else "prior"
            raise InputError(
                f"{kind} {getattr(self.recipe, kind)!r} needs the skeleton's bones: give --bones "
                "(from Python, adjacency=), or use the learned operator alone, which needs none"
            )
        return self.adjacency

    @property
    def undirected(self) -> np.ndarray:
        """The same, for an operator that is defined only on an undirected graph."""
        if not np.allclose(B := self.bones, B.T):
            raise InputError(
                f"the adjacency must be symmetric for operator {self.recipe.operator!r}: give "
                'np.maximum(B, B.T), or for a directed graph use operator="hpm" or prior="support"'
            )
        return B
