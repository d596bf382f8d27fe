"""The one protocol that layers, constraints, operator sources and whole networks follow."""

import inspect
from collections.abc import Mapping
from typing import Any, Protocol

from minigcn.arrays import Array

Arrays = dict[str, Array]


class Layer(Protocol):
    """A function with parameters, and its derivative.

    Neither call changes the layer: whatever `backward` needs travels in the cache. So a finite
    difference cannot spoil a pending backward pass, and there are no gradients to reset.
    Throughout, `dx` is short for ∂E/∂x, where E is the loss, and has the shape of `x`.

    A layer may also keep `roles`, which names each parameter a "weight", a "bias" or an "operator".
    Training treats the three differently, and takes a parameter with no role for a weight.
    A container lists the layers inside it as `children`. A layer that needs random numbers has a
    method `draw_noise(rng)`. Training calls it before each step, and with None when it stops.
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


def twins(params: Arrays) -> dict[str, str]:
    """An array that layers share has several names. This maps each later name to the first."""
    first = {id(p): name for name, p in reversed(list(params.items()))}
    return {name: first[id(p)] for name, p in params.items() if first[id(p)] != name}


def added(grads: Arrays, twins: Mapping[str, str]) -> Arrays:
    """Gradients add: a shared array gets the sum over its uses, under its first name only."""
    total = dict(grads)
    for later, first in twins.items():
        if later in total:
            total[first] = total[first] + total.pop(later)
    return total


class Printable:
    """Prints like the call that made it, with each array shortened to its shape."""

    def __repr__(self) -> str:
        held, shown = {**getattr(self, "params", {}), **vars(self)}, []
        for name, argument in inspect.signature(type(self)).parameters.items():
            if name in held and held[name] is not argument.default:
                value = held[name]
                text = f"array{tuple(value.shape)}" if hasattr(value, "shape") else repr(value)
                shown.append(f"{name}={text}")
        return f"{type(self).__name__}({', '.join(shown)})"
