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


def widened(layer: Layer, dtype: str) -> Layer:
    """A deep copy in which the parameters, and all other floating-point arrays, have this dtype.

    `deepcopy` looks each object up in its memo before copying it. So an array entered there is
    replaced wherever it occurs, and `self.W` is still `self.params["W"]` in the copy.
    """
    learned = list(layer.params.values())
    memo = {}
    for part in parts(layer):
        if is_array(part):
            floating = namespace(part).isdtype(part.dtype, "real floating")
            if floating or any(part is p for p in learned):
                memo[id(part)] = _cast(part, dtype)
    return copy.deepcopy(layer, memo)


def is_array(x: Any) -> bool:
    """Whether x is an array. A NumPy scalar is not: it cannot be updated in place."""
    return is_array_api_obj(x) and not isinstance(x, np.generic)


def parts(root: Any) -> Iterator[Any]:
    """Every object that `root` holds, however deeply, short of classes, modules and functions."""
    seen, pending = set(), [root]
    while pending:
        part = pending.pop()
        if id(part) not in seen and not isinstance(part, type | ModuleType | FunctionType):
            seen.add(id(part))
            yield part
            if not is_array(part):
                pending += gc.get_referents(part)


def _cast(x: Array, dtype: str) -> Array:
    xp = namespace(x)
    return xp.astype(x, getattr(xp, dtype), copy=True)
