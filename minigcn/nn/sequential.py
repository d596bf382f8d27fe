"""The chain rule: forward through the layers, then backward through them in reverse."""

from textwrap import indent
from typing import Any

from minigcn.arrays import Array
from minigcn.layer import Arrays, Layer, flatten


class Sequential:
    """Named layers, in order: `Sequential(conv=…, relu=…)` has parameters such as "conv.W"."""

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
