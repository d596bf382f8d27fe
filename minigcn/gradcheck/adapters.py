"""A plain function, or a model with its loss, as one layer. The checker then knows only layers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minigcn.arrays import Array, to_numpy
from minigcn.errors import InputError
from minigcn.layer import Arrays, Layer

Function = Callable[[Array], Array]


def as_layer(subject: Any, x: Array, loss: Layer | None, gradient: Function | None) -> Layer:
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


class WithGradient:
    """f with df, which is its gradient, its entrywise derivative or its Jacobian, by its shape."""

    def __init__(self, f: Function, df: Function) -> None:
        self.f, self.df = f, df
        self.params: Arrays = {}

    def forward(self, x: Array) -> tuple[Array, Array]:
        return self.f(x), x

    def backward(self, dy: Array, x: Array) -> tuple[Array, Arrays]:
        claimed = self.df(x)
        if claimed is None:
            return None, {}
        claimed, dy = to_numpy(claimed), to_numpy(dy)
        if claimed.shape == dy.shape + x.shape:  # a Jacobian; for a scalar f, the gradient
            return np.tensordot(dy, claimed, dy.ndim).astype(np.result_type(claimed, 1.0)), {}
        if dy.size == 1 or claimed.shape == dy.shape:
            return (dy.ravel() * claimed.ravel()).reshape(claimed.shape), {}
        raise ValueError(f"df has shape {claimed.shape}, expected {dy.shape + x.shape}")


class WithLoss:
    """A model and then its loss. The parameters keep the model's names."""

    def __init__(self, model: Layer, loss: Layer) -> None:
        self.model, self.loss = model, loss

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
