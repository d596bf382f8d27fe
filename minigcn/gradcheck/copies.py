"""A private copy of a layer, in float64, that the checker may change as it likes."""

import copy
import gc
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from array_api_compat import is_array_api_obj

from minigcn.arrays import Array, namespace
from minigcn.layer import Layer


def widened(layer: Layer, dtype: str) -> Layer | None:
    """A deep copy whose parameters and other floating-point arrays have this dtype, if one works.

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
                memo[id(part)] = _cast(part, dtype)
    try:
        return copy.deepcopy(layer, memo)
    except (TypeError, copy.Error):  # it holds an open file, say
        return None


def is_array(x: Any) -> bool:
    """Whether x is an array. A NumPy scalar is not: it cannot be updated in place."""
    return is_array_api_obj(x) and not isinstance(x, np.generic | type)


def parts(root: Any) -> Iterator[Any]:
    """Every object that `root` holds, however deeply, but not inside classes or functions."""
    seen, pending = set(), [root]
    while pending:
        part = pending.pop()
        if id(part) not in seen:
            seen.add(id(part))
            yield part
            if not (isinstance(part, type | ModuleType | FunctionType) or is_array(part)):
                pending += gc.get_referents(part)


def _travel_with_a_copy(learned: list[Array], layer: Layer) -> bool:
    """False if the layer reaches a parameter through its class, a closure or a view."""
    held = list(parts(layer))
    methods = [getattr(type(p), name, None) for p in held for name in ("forward", "backward")]
    closures = [f.__closure__ for f in held + methods if isinstance(f, FunctionType)]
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


def _cast(x: Array, dtype: str) -> Array:
    xp = namespace(x)
    return xp.astype(x, getattr(xp, dtype), copy=True)
