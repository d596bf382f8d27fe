"""Looking inside a network: the layers that it holds, what they say, and a private copy of it."""

import copy
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from inspect import getclosurevars, getmembers, ismemberdescriptor
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from array_api_compat import is_array_api_obj

from minigcn.arrays import Array, namespace
from minigcn.layer import Layer


def is_array(x: Any) -> bool:
    """Whether x is an array. A NumPy scalar is not: it cannot be updated in place."""
    return is_array_api_obj(x) and not isinstance(x, np.generic | type)


def is_layer(x: Any) -> bool:
    """Whether x is an object with a forward and a backward pass."""
    return not isinstance(x, type | ModuleType) and hasattr(x, "forward") and hasattr(x, "backward")


def layers_in(root: Any) -> list[Any]:
    """`root` and every layer inside it, each container before its children."""
    return [layer for layer in _walk(root, children) if is_layer(layer)]


def children(layer: Any) -> list[Any]:
    """The layers directly inside this one, which a container lists in its attribute `children`.

    A layer among its other attributes counts if the container passes its parameters on as its
    own. So a network that it merely refers to, such as a teacher, is left alone. A container with
    no list is also taken to use the layers it holds that have no parameters at all.
    """
    listed, own = getattr(layer, "children", None), _identities(layer)
    held = _walk(layer, lambda x: _contents(x) if x is layer or not is_layer(x) else [])
    near = [x for x in held if is_layer(x) and x is not layer]
    if isinstance(listed, list | tuple) and all(map(is_layer, listed)):
        return [*listed, *(x for x in near if _identities(x) & own)]
    return [x for x in near if _identities(x) & own or not _identities(x) or not is_layer(layer)]


def parts(root: Any) -> Iterator[Any]:
    """`root`, and everything in its attributes, lists and dicts, outermost first."""
    return _walk(root, _contents)


def _walk(root: Any, inside: Callable[[Any], list[Any]]) -> Iterator[Any]:
    seen, pending = {}, [root]
    while pending:
        if id(part := pending.pop()) not in seen:
            seen[id(part)] = part
            yield part
            pending += reversed(inside(part))


def _contents(x: Any) -> list[Any]:
    if isinstance(x, type | ModuleType | FunctionType | str | int | float) or is_array(x):
        return []
    if isinstance(x, MethodType | partial):
        return [x.__self__] if isinstance(x, MethodType) else [x.func, x.args, x.keywords]
    items = x.values() if isinstance(x, Mapping) else x if isinstance(x, _LISTS) else ()
    slots = getmembers(type(x), ismemberdescriptor) if hasattr(x, "__slots__") and not items else []
    return [*items, *getattr(x, "__dict__", {}).values(), *(getattr(x, n, None) for n, _ in slots)]


_LISTS = (list, tuple, set, frozenset, deque)


def _identities(layer: Any) -> set[int]:
    params = getattr(layer, "params", None)
    return set(map(id, params.values())) if isinstance(params, Mapping) else set()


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


def converted(layer: Layer, convert: Callable[[Array], Array]) -> Layer | None:
    """A deep copy with `convert` applied to its parameters and floating-point arrays, if one works.

    `deepcopy` looks each object up in its memo before copying it. So an array entered there is
    replaced wherever it occurs, and `self.W` is still `self.params["W"]` in the copy.
    """
    learned = list(layer.params.values())
    if not _travel_with_a_copy(learned, layer):
        return None
    memo = {}
    for part in parts(layer):
        if is_array(part):
            floating = namespace(part).isdtype(part.dtype, "real floating")
            if floating or any(part is p for p in learned):
                memo[id(part)] = convert(part)
    try:
        return copy.deepcopy(layer, memo)
    except (TypeError, copy.Error):  # it holds an open file, say
        return None


def _travel_with_a_copy(learned: list[Array], layer: Layer) -> bool:
    """False if the layer reaches a parameter through its class, a closure or a view."""
    held = list(parts(layer))
    methods = [getattr(type(p), name, None) for p in held for name in ("forward", "backward")]
    functions = [f for f in held + methods if isinstance(f, FunctionType)]
    closures = [getclosurevars(f).nonlocals for f in functions if f.__closure__]
    enclosed = [part for part in parts(closures) if is_array(part)]
    on_host = [part for part in held + enclosed if isinstance(part, np.ndarray)]
    return all(
        any(p is part for part in held)
        and not any(p is part for part in enclosed)
        and not any(_is_view(p, part) for part in on_host)
        for p in learned
    )


def _is_view(p: Array, other: np.ndarray) -> bool:
    return isinstance(p, np.ndarray) and p is not other and np.shares_memory(p, other)
