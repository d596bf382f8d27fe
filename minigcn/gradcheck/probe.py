"""A layer seen as one number, E = Σ dy ⊙ y, that depends on its input and its parameters.

With a fixed dy, the gradient of E is exactly what `backward(dy, cache)` should return. dy is
random: under all ones a softmax's E is constant, and a backward pass of zeros would be right.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from array_api_compat import is_array_api_obj

from minigcn.arrays import Array, beside, is_array, namespace, to_numpy
from minigcn.gradcheck.adapters import WithGradient, WithLoss
from minigcn.gradcheck.nests import Nest, items, leaves, mapped, matched
from minigcn.layer import Layer, layers_in
from minigcn.parts import converted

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
