"""The one protocol that layers, constraints, operator sources and whole networks follow."""

import inspect
from collections.abc import Iterator, Mapping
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


def is_layer(x: Any) -> bool:
    """Whether x is an object with a forward and a backward pass."""
    return hasattr(x, "forward") and hasattr(x, "backward") and not isinstance(x, type)


def layers_in(root: Any) -> list[Any]:
    """`root` and every layer inside it, once each, and each container before its children."""
    found, pending = {}, [root]
    while pending:
        if id(layer := pending.pop()) not in found:
            found[id(layer)] = layer
            pending += reversed(children(layer))
    return list(found.values())


def children(layer: Any) -> list[Any]:
    """The layers directly inside this one.

    A container that does not list them is searched for the layers whose parameters it passes on,
    and those that have none. So a network that it merely refers to, such as a teacher, is left out.
    """
    if hasattr(layer, "children"):
        return list(layer.children)
    own = set(map(id, getattr(layer, "params", {}).values()))
    held = filter(is_layer, _unnested(getattr(layer, "__dict__", {})))
    arrays = [(x, set(map(id, getattr(x, "params", {}).values()))) for x in held]
    return [x for x, its in arrays if its & own or not its]


def _unnested(x: Any) -> Iterator[Any]:
    """Everything in these lists, tuples and dicts, however deeply they are nested."""
    if isinstance(x, dict | list | tuple):
        for item in x.values() if isinstance(x, dict) else x:
            yield from _unnested(item)
    else:
        yield x


def declared(network: Layer, table: str, default: Any) -> dict[str, Any]:
    """For each parameter of `network`, its entry in a table that its layer keeps, such as `roles`.

    Where two layers speak of one parameter, the outer one has the last word.
    """
    said: dict[int, Any] = {}
    for layer in layers_in(network):
        for name, value in getattr(layer, table, {}).items():
            if name in layer.params:
                said.setdefault(id(layer.params[name]), value)
    return {name: said.get(id(p), default) for name, p in network.params.items()}


def annealed(root: Any) -> list[Any]:
    """The layers in `root` whose γ training should raise."""
    return [layer for layer in layers_in(root) if getattr(layer, "anneals_gamma", False)]


def set_gamma(root: Any, gamma: float) -> None:
    """Change the γ of every crispmax in `root`, and of whatever else asks for it."""
    for layer in annealed(root):
        layer.gamma = float(gamma)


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
