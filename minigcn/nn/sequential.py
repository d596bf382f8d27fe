"""The chain rule: forward through the layers, then backward through them in reverse."""

from textwrap import indent
from typing import Any

from minigcn.arrays import Array
from minigcn.layer import Arrays, Layer, flatten


class Sequential:
    """Named layers, in order. Each one reads the output of the one before.

    Parameters
    ----------
    **layers : layer
        A parameter W of the layer `conv` is named "conv.W".

    Examples
    --------
    >>> dense = minigcn.nn.Dense(np.ones((3, 2)), np.zeros(2))
    >>> list(Sequential(hidden=dense, relu=minigcn.nn.ReLU()).params)
    ['hidden.W', 'hidden.b']
    """

    def __init__(self, **layers: Layer) -> None:
        self.layers = layers

    @property
    def children(self) -> list[Layer]:
        return list(self.layers.values())

    @property
    def params(self) -> Arrays:
        return flatten({name: layer.params for name, layer in self.layers.items()})

    def forward(self, x: Array) -> tuple[Array, dict[str, Any]]:
        caches = {}
        for name, layer in self.layers.items():
            x, caches[name] = layer.forward(x)
        return x, caches

    def backward(self, dy: Array, caches: dict[str, Any]) -> tuple[Array, Arrays]:
        grads = {}
        for name, layer in reversed(self.layers.items()):
            dy, grads[name] = layer.backward(dy, caches[name])
        return dy, flatten(grads)

    def __repr__(self) -> str:
        lines = "".join(f"{name}={layer!r},\n" for name, layer in self.layers.items())
        return f"{type(self).__name__}(\n{indent(lines, '    ')})"
