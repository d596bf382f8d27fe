"""A layer seen as one number, E = Σ dy ⊙ y, that depends on its input and its parameters.

With a fixed dy, the gradient of E is exactly what `backward(dy, cache)` should return. dy is
random: under all ones a softmax's E is constant, and a backward pass of zeros would be right.

An input or an output is a *nest*: an array, or a tuple, named tuple, list, dict or dataclass of
nests. A leaf is named by the way to it, such as `input[0]`, `input['X']` or `input.weights`.
"""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import fields, is_dataclass
from functools import cached_property
from typing import Any

import numpy as np
from array_api_compat import is_array_api_obj

from minigcn.arrays import Array, beside, is_array, namespace, to_numpy
from minigcn.errors import InputError
from minigcn.layer import Arrays, Layer, layers_in
from minigcn.parts import converted

Nest = Any


def items(nest: Nest) -> dict[Any, Any] | None:
    """What a container holds, by key, field or position. None for a leaf."""
    if isinstance(nest, np.ndarray):  # the commonest case, and the quickest to tell
        return None
    if isinstance(nest, Mapping):
        return dict(nest)
    if isinstance(nest, tuple | list):
        return dict(zip(getattr(nest, "_fields", range(len(nest))), nest, strict=True))
    if is_dataclass(nest) and not isinstance(nest, type):
        return {field.name: getattr(nest, field.name) for field in fields(nest)}
    return None


def leaves(nest: Nest, name: str) -> dict[str, Any]:
    """Every leaf by its name, where `name` is that of the whole nest."""
    if (held := items(nest)) is None:
        return {name: nest}
    inner = (leaves(item, name + _step(nest, key)) for key, item in held.items())
    return {path: leaf for found in inner for path, leaf in found.items()}


def mapped(nest: Nest, name: str, change: Callable[[str, Any], Any]) -> Nest:
    """A nest of the same form, with `change(name, leaf)` in the place of each leaf."""
    if (held := items(nest)) is None:
        return change(name, nest)
    held = {key: mapped(item, name + _step(nest, key), change) for key, item in held.items()}
    if isinstance(nest, Mapping):
        return held
    if isinstance(nest, tuple | list):
        return getattr(nest, "_make", type(nest))(held.values())
    # A dataclass is filled in directly, since its constructor might refuse a gradient's values.
    twin = copy.copy(nest)
    for key in list(getattr(twin, "__dict__", ())):
        if isinstance(getattr(type(twin), key, None), cached_property):
            del vars(twin)[key]  # it was worked out from the old values
    for key, item in held.items():
        object.__setattr__(twin, key, item)
    return twin


def matched(nest: Nest, gradient: Nest, name: str) -> dict[str, Any]:
    """The gradient of each leaf that has one. A ValueError says where the two forms differ.

    A dict may stand in for a dataclass or a named tuple, and a tuple for any container.
    """
    held, given = items(nest), items(gradient)
    if gradient is None or held is None:
        return {} if gradient is None else {name: gradient}
    if given is None and is_dataclass(nest) and len(held) == 1:
        given = dict.fromkeys(held, gradient)  # as for a Graph, whose one field is its features
    if given is None:
        raise ValueError(f"{name} is a {type(nest).__name__}, got {type(gradient).__name__}")
    if type(gradient) in (tuple, list) and len(given) <= len(held):
        given = dict(zip(held, gradient, strict=False))
    if extra := [key for key in given if key not in held]:
        raise ValueError(f"there is no {name}{_step(nest, extra[0])}")
    inner = (matched(held[key], item, name + _step(nest, key)) for key, item in given.items())
    return {path: leaf for found in inner for path, leaf in found.items()}


def _step(nest: Nest, key: Any) -> str:
    return f".{key}" if isinstance(key, str) and not isinstance(nest, Mapping) else f"[{key!r}]"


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


SEED = 20210110  # not 0, which may well have drawn x
Point = dict[str, np.ndarray]  # a value on the host for each variable


class Broken(Exception):
    """The layer cannot be checked as it stands. The message says why."""


class Probe:
    """Runs a copy of the layer on the layer's own device, and does its sums on the host.

    Its variables are the parameters, and the arrays of x that hold real numbers. With `whole`,
    an x of whole numbers counts as real too. The rest of x is held fixed.
    """

    def __init__(self, layer: Layer, x: Nest, whole: bool = False, dtype: str = "float64") -> None:
        copy = _copy(layer, dtype)
        self.borrowed = copy is None  # then `restore` must put the parameters back
        self.layer, self.dtype = layer if copy is None else copy, dtype
        self.rng = np.random.default_rng(SEED)
        self.random = [part for part in layers_in(self.layer) if hasattr(part, "draw_noise")]
        # An array with several names is one variable, which goes by the first of them.
        self.params: dict[str, Array] = {}
        self.first_name: dict[str, str] = {}
        for name, p in self.layer.params.items():
            if not is_array(p):
                raise Broken(f"params[{name!r}] is a {type(p).__name__}: it must be an array")
            if self.borrowed and _kind(p) != "f":
                raise Broken(f"params[{name!r}] is {p.dtype}: a small step needs floating point")
            self.first_name[name] = next((k for k, q in self.params.items() if q is p), name)
            self.params[self.first_name[name]] = p
        self.input = "(input)" if leaves(x, "input").keys() & self.first_name.keys() else "input"
        self.x = mapped(
            x, "", lambda _, a: namespace(a).asarray(a, copy=True) if is_array(a) else a
        )
        self.inputs = {k: a for k, a in leaves(self.x, self.input).items() if whole or is_real(a)}
        if not (arrays := self.inputs | self.params):
            raise Broken("there is no parameter, and x holds no array of finite floats to vary")
        self.like = next(iter(arrays.values()))
        self.point: Point = {name: to_numpy(a).astype(dtype) for name, a in arrays.items()}
        self.origin = self.point
        self.form: Nest = None  # what forward returned
        self.outputs: dict[str, tuple[int, ...]] = {}  # the shape of each part of it that counts
        self.y = self.dy = np.zeros(())

    def start(self) -> None:
        """Run forward once, and draw dy. A loss starts from dE = 1, as it does in training."""
        self.form = self.layer.forward(self.fresh_input())[0]
        self.outputs = {k: to_numpy(a).shape for k, a in self.parts_of(self.form).items()}
        self.y = self.joined(self.form)
        is_loss = self.y.size == 1 and isinstance(self.layer, WithGradient | WithLoss)
        self.dy = np.ones(self.y.shape) if is_loss else self.draw(self.y.shape)

    def draw_noise(self, rng: np.random.Generator | None) -> None:
        """As in a step of training. With no mask, dropout's backward could forget it and pass."""
        for part in self.random:
            part.draw_noise(rng)

    def parts_of(self, y: Nest) -> dict[str, Any]:
        """The parts of an output that have a gradient. What was held and handed on has none."""
        if items(y) is None:
            return {"y": y}
        held = {id(leaf) for leaf in leaves(self.x, "").values()}
        found = {k: a for k, a in leaves(y, "y").items() if id(a) not in held}
        return {k: a for k, a in found.items() if isinstance(a, float) or _kind(a) == "f"}

    def joined(self, y: Nest) -> np.ndarray:
        """An output as one array on the host. The parts of a nest are laid end to end."""
        if "y" in self.outputs:
            return np.array(to_numpy(y))
        found = leaves(y, "y")
        return np.concatenate([to_numpy(found[name]).ravel() for name in self.outputs])

    def split(self, dy: np.ndarray) -> Nest:
        """Undo `joined`: a fresh dy in the form of the output, with None where it has no part."""
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in self.outputs.values()])
        pieces = zip(self.outputs.items(), np.split(dy.ravel(), ends[:-1]), strict=True)
        sent = {name: self.send(piece.reshape(shape)) for (name, shape), piece in pieces}
        return mapped(self.form, "y", lambda name, _: sent.get(name))

    def draw(self, shape: tuple[int, ...]) -> np.ndarray:
        """Random numbers of either sign. None is near zero, where it would hide an error."""
        return np.asarray(self.rng.choice([-1, 1], shape) * self.rng.uniform(0.5, 1.5, shape))

    def send(self, values: np.ndarray) -> Array:
        """A fresh copy on the layer's device."""
        return beside(np.array(values, dtype=self.dtype), self.like)

    def fresh_input(self) -> Nest:
        """x at the present point, in new arrays, so that a layer cannot spoil the next call."""
        sent = {name: self.send(self.point[name]) for name in self.inputs}
        return mapped(self.x, self.input, sent.get)  # any other leaf stays as it is

    def move(self, point: Point) -> None:
        """Set these variables. Parameters are written in place, as an optimiser would."""
        self.point = self.point | point
        for name in point.keys() & self.params.keys():
            p = self.params[name]
            p[...] = beside(point[name], p, p.dtype)

    def restore(self) -> None:
        """Put every variable back where it started."""
        self.move(self.origin)

    @contextmanager
    def moved(self, changes: Point) -> Iterator[None]:
        """Change some variables for one block only."""
        before = {name: self.point[name] for name in changes}
        try:
            self.move(changes)
            yield
        finally:
            self.move(before)

    def output(self, changes: Point) -> np.ndarray:
        """y with some variables changed."""
        with self.moved(changes):
            return self.joined(self.layer.forward(self.fresh_input())[0])

    def output_or_nan(self, changes: Point) -> np.ndarray:
        """As `output`, but NaN if the change has left the layer's domain."""
        try:
            return self.output(changes).reshape(self.y.shape).astype(self.dtype)
        except Exception:
            return np.full(self.y.shape, np.nan)

    def gradients(self, dy: np.ndarray) -> Point:
        """Run both passes, and return the claims of backward."""
        _, cache = self.layer.forward(self.fresh_input())
        return self.claims(*self.layer.backward(self.split(dy), cache))

    def gradients_or_none(self, changes: Point) -> Point | None:
        """The claims with some variables changed, or None if that leaves the layer's domain."""
        with suppress(Exception), self.moved(changes):
            claims = self.gradients(self.dy)
            if all(np.isfinite(a).all() for a in (self.output({}), *claims.values())):
                return claims
        return None

    def claims(self, dx: Nest, grads: dict[str, Array]) -> Point:
        """The hand gradients by variable. An input whose gradient is None is left out."""
        claims = {name: np.array(to_numpy(g)) for name, g in self.by_input(dx).items()}
        for name, first in self.first_name.items():  # the gradients of a shared array add
            claims[first] = np.array(claims.get(first, 0) + to_numpy(grads[name]))
        return claims

    def by_input(self, dx: Nest) -> dict[str, Any]:
        """The parts of dx that belong to variables."""
        try:
            found = matched(self.x, dx, self.input) if self.inputs else {}
        except ValueError as error:
            raise Broken(f"dx must have the form of the input: {error}") from error
        return {name: found[name] for name in self.inputs if name in found}


def is_real(leaf: Any) -> bool:
    """Whether a leaf is an array of finite floating-point numbers, and so can be a variable."""
    return _kind(leaf) == "f" and bool(np.isfinite(to_numpy(leaf)).all())


def size_of(x: np.ndarray) -> float:
    """The typical magnitude of an entry, and 1 for an array of zeros."""
    return (float(np.mean(np.abs(x))) if x.size else 0.0) or 1.0


def _kind(leaf: Any) -> str:
    return (
        to_numpy(leaf).dtype.kind if is_array_api_obj(leaf) and not isinstance(leaf, type) else ""
    )


def _copy(layer: Layer, dtype: str) -> Layer | None:
    """The layer in this dtype, or None if a copy would still read the original parameters."""
    copy = converted(layer, lambda a: namespace(a).astype(a, getattr(namespace(a), dtype)))
    originals = {id(p) for p in layer.params.values()}
    inside = [p for part in layers_in(copy) for p in getattr(part, "params", {}).values()]
    return None if any(is_array(p) and id(p) in originals for p in inside) else copy
