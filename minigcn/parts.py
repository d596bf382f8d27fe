"""Looking inside other people's layers: all that they hold, and a private copy in another dtype.

The checker needs this, and so does an estimator that is given a layer of the user's own.
"""

import copy
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from inspect import getclosurevars, getmembers, ismemberdescriptor
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from minigcn.arrays import Array, is_array, namespace
from minigcn.layer import Layer


def parts(root: Any) -> Iterator[Any]:
    """`root`, and everything in its attributes, lists and dicts, outermost first."""
    seen, pending = {}, [root]
    while pending:
        if id(part := pending.pop()) not in seen:
            seen[id(part)] = part
            yield part
            pending += reversed(_contents(part))


def _contents(x: Any) -> list[Any]:
    if isinstance(x, type | ModuleType | FunctionType | str | int | float) or is_array(x):
        return []
    if isinstance(x, MethodType | partial):
        return [x.__self__] if isinstance(x, MethodType) else [x.func, x.args, x.keywords]
    items = x.values() if isinstance(x, Mapping) else x if isinstance(x, _LISTS) else ()
    slots = getmembers(type(x), ismemberdescriptor) if hasattr(x, "__slots__") and not items else []
    return [*items, *getattr(x, "__dict__", {}).values(), *(getattr(x, n, None) for n, _ in slots)]


_LISTS = (list, tuple, set, frozenset, deque)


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
