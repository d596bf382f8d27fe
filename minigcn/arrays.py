"""One code path for NumPy and CuPy: each function asks its input which library it belongs to."""

from typing import Any

import numpy as np
from array_api_compat import array_namespace, device, is_cupy_array

Array = Any  # a NumPy, CuPy or other array-API array; no static type covers them all


def namespace(x: Array) -> Any:
    """The module whose functions work on `x`. By convention it is called `xp`."""
    return array_namespace(x)


def beside(values: Any, like: Array, dtype: Any = None) -> Array:
    """Host `values` as an array of the same library and on the same device as `like`."""
    return namespace(like).asarray(values, dtype=dtype, device=device(like))


def to_numpy(x: Array) -> np.ndarray:
    """`x` on the host. On a GPU this waits for the device, so no training step calls it."""
    if is_cupy_array(x):
        return x.get()
    if isinstance(x, np.ndarray) or not hasattr(x, "__dlpack__"):
        return np.asarray(x)
    return np.from_dlpack(x, device="cpu")
