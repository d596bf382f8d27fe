"""The layers around the convolution: the chain, activations, the readout, pooling and dropout."""

import math
from textwrap import indent
from typing import Any

import numpy as np

from minigcn.arrays import Array, beside, namespace
from minigcn.errors import InputError
from minigcn.layer import Arrays, Layer, Printable, flatten


class Sequential:
    """The chain rule: forward through named layers in order, then backward in reverse.

    Parameters
    ----------
    **layers : layer
        A parameter W of the layer `conv` is named "conv.W".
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


class ReLU(Printable):
    """y = max(x, 0). At the kink, x = 0, the derivative is taken to be 0."""

    def __init__(self) -> None:
        self.params: Arrays = {}

    def forward(self, x: Array) -> tuple[Array, Array]:
        slope = namespace(x).astype(x > 0, x.dtype)  # 1 where x > 0, and 0 elsewhere
        return x * slope, slope

    def backward(self, dy: Array, slope: Array) -> tuple[Array, Arrays]:
        return dy * slope, {}


class Tanh(Printable):
    """y = tanh x."""

    def __init__(self) -> None:
        self.params: Arrays = {}

    def forward(self, x: Array) -> tuple[Array, Array]:
        y = namespace(x).tanh(x)
        return y, y

    def backward(self, dy: Array, y: Array) -> tuple[Array, Arrays]:
        # tanh' x = 1 − y²
        return dy * (1 - y * y), {}


class Dense(Printable):
    """x (inputs, batch) to y (outputs, batch).

    Given x (nodes, inputs, batch), it maps every node with the same W and b.

    Parameters
    ----------
    W : array (inputs, outputs)
    b : array (outputs,)
    input_gradient : bool, default True
        Nothing uses a first layer's ∂E/∂x. With False, `backward` returns None in its place.
    """

    roles = {"W": "weight", "b": "bias"}

    def __init__(self, W: Array, b: Array, input_gradient: bool = True) -> None:
        self.params: Arrays = {"W": W, "b": b}
        self.input_gradient = input_gradient

    def forward(self, x: Array) -> tuple[Array, Array]:
        # y = Wᵀ x + b
        return self.params["W"].T @ x + self.params["b"][:, None], x

    def backward(self, dy: Array, x: Array) -> tuple[Array, Arrays]:
        # ∂E/∂x = W dy,  ∂E/∂W = x dyᵀ,  ∂E/∂b = dy summed over the batch
        dx = self.params["W"] @ dy if self.input_gradient else None
        xp = namespace(dy)
        dW, db = x @ dy.mT, xp.sum(dy, axis=-1)
        if x.ndim == 3:  # the nodes share W and b, so their gradients add
            dW, db = xp.sum(dW, axis=0), xp.sum(db, axis=0)
        return dx, {"W": dW, "b": db}


class Flatten(Printable):
    """(nodes, features, batch) to (nodes × features, batch)."""

    def __init__(self) -> None:
        self.params: Arrays = {}

    def forward(self, x: Array) -> tuple[Array, tuple[int, ...]]:
        return namespace(x).reshape(x, (-1, x.shape[-1])), x.shape

    def backward(self, dy: Array, shape: tuple[int, ...]) -> tuple[Array, Arrays]:
        return namespace(dy).reshape(dy, shape), {}


class Mean(Printable):
    """y = Σᵢ xᵢ / n, along `axis`. By default that is the nodes: (n, C, batch) gives (C, batch).

    The result does not depend on the nodes' order. A readout after it cannot give each node weights
    of its own, so whatever relates one node to another has to come from the graph.
    """

    def __init__(self, axis: int = 0) -> None:
        self.axis = axis
        self.params: Arrays = {}

    def forward(self, x: Array) -> tuple[Array, tuple[int, ...]]:
        return namespace(x).mean(x, axis=self.axis), x.shape

    def backward(self, dy: Array, shape: tuple[int, ...]) -> tuple[Array, Arrays]:
        # ∂E/∂xᵢ = dy / n, the same for every i
        xp = namespace(dy)
        return xp.broadcast_to(xp.expand_dims(dy, axis=self.axis) / shape[self.axis], shape), {}


class Max(Printable):
    """y = maxᵢ xᵢ, along `axis`. By default that is the nodes: (n, C, batch) gives (C, batch)."""

    def __init__(self, axis: int = 0) -> None:
        self.axis = axis
        self.params: Arrays = {}

    def forward(self, x: Array) -> tuple[Array, Any]:
        y = namespace(x).max(x, axis=self.axis)
        return y, (x, y)

    def backward(self, dy: Array, cache: Any) -> tuple[Array, Arrays]:
        # ∂E/∂xᵢ = dy where xᵢ is the largest, and 0 elsewhere. Those that tie share it equally.
        xp, (x, y) = namespace(dy), cache
        wins = xp.astype(x == xp.expand_dims(y, axis=self.axis), x.dtype)
        return wins * xp.expand_dims(dy / xp.sum(wins, axis=self.axis), axis=self.axis), {}


class Dropout(Printable):
    """y = x ⊙ m / (1 − p), where each entry of the mask m is 0 with chance p, and otherwise 1.

    It is from Srivastava, Hinton, Krizhevsky, Sutskever and Salakhutdinov (2014).
    `draw_noise(rng)` chooses the mask, and the training loop calls it once a step. Until the next
    draw the layer is an ordinary function, so finite differences can check it. Before the first
    draw, and after `draw_noise(None)`, there is no mask, and y = x.

    Parameters
    ----------
    p : float, default 0.5
        The chance that an entry is dropped, from 0 up to but not including 1.
    """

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
