"""A plain function, or a model with its loss, as one layer. The checker then knows only layers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minigcn.arrays import Array, is_array, to_numpy
from minigcn.errors import InputError
from minigcn.gradcheck.nests import Nest, items, leaves, mapped, matched
from minigcn.layer import Arrays, Layer

Function = Callable[[Array], Array]


def as_layer(subject: Any, x: Array, loss: Layer | None, gradient: Function | None) -> Layer:
    """The arguments of `check_gradients` as one layer, or an InputError if they make none."""
    if gradient is not None:
        if not (callable(subject) and callable(gradient)) or x is None:
            raise InputError("check a function as check_gradients(f, x, gradient=df)")
        subject = WithGradient(subject, gradient)
    for part in [subject] if loss is None else [subject, loss]:
        if isinstance(part, type):
            raise InputError(f"expected a layer, got its class: write {part.__name__}(…)")
        if not (hasattr(part, "forward") and hasattr(part, "backward")):
            raise InputError(
                f"expected a layer, with params, forward and backward, got {type(part).__name__}. "
                "Check a plain function as check_gradients(f, x, gradient=df)"
            )
    return subject if loss is None else WithLoss(subject, loss)


def as_input(x: Any) -> Nest:
    """x, with a number, a plain list of numbers or a data frame turned into an array."""
    if isinstance(x, tuple | list) and not hasattr(x, "_fields"):
        plain = all(np.isscalar(leaf) for leaf in leaves(x, "").values())
    else:
        plain = np.isscalar(x) or isinstance(x, range) or hasattr(x, "__array__")
    if plain or is_array(x):
        x = x if is_array(x) else np.asarray(x)
        values = to_numpy(x)
        if values.dtype.kind not in "biuf" or not values.size or not np.isfinite(values).all():
            raise InputError(
                "x must be a non-empty array of finite real numbers, a tuple, list, dict or "
                "dataclass that holds arrays, or None"
            )
    return x


class WithGradient:
    """f with df, which is its gradient, its entrywise derivative or its Jacobian, by its shape."""

    def __init__(self, f: Function, df: Function) -> None:
        self.f, self.df = f, df
        self.params: Arrays = {}

    def forward(self, x: Nest) -> tuple[Array, Nest]:
        return self.f(x), x

    def backward(self, dy: Array, x: Nest) -> tuple[Nest, Arrays]:
        if items(dy) is not None:
            raise ValueError("f must return one array: check several outputs with a layer")
        claims, dy = matched(x, self.df(x), "x"), to_numpy(dy)

        def chained(name: str, part: Array) -> np.ndarray | None:
            if name not in claims:
                return None
            claimed, jacobian = to_numpy(claims[name]), dy.shape + getattr(part, "shape", ())
            if claimed.shape == jacobian:  # for a scalar f, this is the gradient
                return np.tensordot(dy, claimed, dy.ndim).astype(np.result_type(claimed, 1.0))
            if dy.size == 1 or claimed.shape == dy.shape:
                return (dy.ravel() * claimed.ravel()).reshape(claimed.shape)
            raise ValueError(f"df has shape {claimed.shape} for {name}, expected {jacobian}")

        return mapped(x, "x", chained), {}


class WithLoss:
    """A model and then its loss. The parameters keep the model's names."""

    def __init__(self, model: Layer, loss: Layer) -> None:
        self.model, self.loss = model, loss

    @property
    def children(self) -> list[Layer]:
        return [self.model, self.loss]

    @property
    def params(self) -> Arrays:
        return self.model.params

    def forward(self, x: Array) -> tuple[Array, Any]:
        y, model_cache = self.model.forward(x)
        E, loss_cache = self.loss.forward(y)
        return E, (model_cache, loss_cache)

    def backward(self, dE: Array, cache: Any) -> tuple[Array, Arrays]:
        dy, _ = self.loss.backward(dE, cache[1])
        return self.model.backward(dy, cache[0])
