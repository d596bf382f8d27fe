"""The one protocol that layers, constraints, operator sources and whole networks follow."""

from collections.abc import Mapping
from typing import Any, Protocol

from minigcn.arrays import Array

Arrays = dict[str, Array]


class Layer(Protocol):
    """A function with parameters, and its derivative.

    Neither call changes the layer: whatever `backward` needs travels in the cache. So a finite
    difference cannot spoil a pending backward pass, and there are no gradients to reset.
    Throughout, `dx` is short for ∂E/∂x, where E is the loss, and has the shape of `x`.
    """

    @property
    def params(self) -> Arrays:
        """The arrays to learn, by name. Optimisers update them in place."""

    def forward(self, x: Array, /) -> tuple[Array, Any]:
        """Return `(y, cache)`."""

    def backward(self, dy: Array, cache: Any, /) -> tuple[Array, Arrays]:
        """Return `(dx, grads)`, with `grads` keyed like `params`."""


def flatten(groups: Mapping[str, Arrays]) -> Arrays:
    """Name the arrays of several layers in one dict: {"conv": {"W": w}} gives {"conv.W": w}."""
    return {f"{name}.{key}": x for name, arrays in groups.items() for key, x in arrays.items()}
