"""One code path for NumPy and CuPy: each function asks its input which library it belongs to."""

import sys
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import numpy as np
from array_api_compat import array_namespace, device, is_array_api_obj

from minigcn.errors import InputError

Array = Any  # a NumPy, CuPy or other array-API array; no static type covers them all

# NumPy follows the array API standard except in corners of these. array-api-compat's versions of
# them take 0.1 s to import, so they are fetched only when one is used.
_DIFFER = (
    *("argsort", "ceil", "clip", "count_nonzero", "fft", "floor", "linalg", "nonzero", "sort"),
    *("take_along_axis", "trunc", "unique_all", "unique_counts", "unique_inverse", "unique_values"),
)


class _NumPy:
    """NumPy's functions, under the names and arguments of the array API standard.

    A training step calls these a hundred times on small arrays. `np.sum` and its like spend longer
    on finding out what they were given than on the work, so the commonest go straight to it.
    """

    def sum(self, x: Array, axis: Any = None, **more: Any) -> Array:
        return np.add.reduce(x, axis, **more)

    def max(self, x: Array, axis: Any = None, **more: Any) -> Array:
        return np.maximum.reduce(x, axis, **more)

    def reshape(self, x: Array, shape: Any, **more: Any) -> Array:
        return x.reshape(shape, **more)

    def permute_dims(self, x: Array, axes: Any) -> Array:
        return x.transpose(axes)

    def astype(self, x: Array, dtype: Any, *, copy: bool = True, device: Any = None) -> Array:
        return x.astype(dtype, copy=copy)

    def __getattr__(self, name: str) -> Any:
        found = getattr(array_namespace(np.empty(0)) if name in _DIFFER else np, name)
        setattr(self, name, found)  # so the next use finds it at once
        return found


_NAMESPACES: dict[type, Any] = {np.ndarray: _NumPy()}
_NAMESPACES |= dict.fromkeys((np.float32, np.float64), _NAMESPACES[np.ndarray])


def namespace(x: Array) -> Any:
    """The module whose functions work on `x`. By convention it is called `xp`."""
    if type(x) not in _NAMESPACES:
        _NAMESPACES[type(x)] = array_namespace(x)
    return _NAMESPACES[type(x)]


def is_array(x: Any) -> bool:
    """Whether x is an array. A NumPy scalar is not: it cannot be updated in place."""
    return is_array_api_obj(x) and not isinstance(x, np.generic | type)


def beside(values: Any, like: Array, dtype: Any = None) -> Array:
    """Host `values` as an array of the same library and on the same device as `like`."""
    if type(like) is np.ndarray:
        return np.asarray(values, dtype)
    return namespace(like).asarray(values, dtype=dtype, device=device(like))


def to_numpy(x: Array) -> np.ndarray:
    """`x` on the host. On a GPU this waits for the device, so no training step calls it."""
    if isinstance(x, np.ndarray):
        return np.asarray(x)
    if on_gpu(x):
        return x.get()
    return np.from_dlpack(x, device="cpu") if hasattr(x, "__dlpack__") else np.asarray(x)


def on_gpu(x: Array) -> bool:
    return isinstance(x, getattr(sys.modules.get("cupy"), "ndarray", ()))


def on_device_of(x: Array) -> AbstractContextManager:
    """CuPy runs each operation on its *current* GPU. Inside this block, that is the one with x."""
    return x.device if on_gpu(x) else nullcontext()


def to_device(x: Array, name: str) -> Array:
    """`x` on a GPU for "cuda". An array that is on one already stays there, even for "cpu"."""
    if name == "cpu" or on_gpu(x):
        return x
    return _working_cupy().asarray(x)


@cache
def _working_cupy() -> Any:
    try:
        import cupy

        # A copy needs only the driver. Arithmetic compiles a kernel, which needs the toolkit too.
        (cupy.asarray([1.0]) * 2).get()
    except Exception as error:  # CuPy's import, driver and compiler errors share no other class
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            "device 'cuda' needs an NVIDIA GPU, its driver, CuPy and the CUDA toolkit: pip install "
            '"cupy-cuda12x[ctk]" or "cupy-cuda13x[ctk]", to match the CUDA version that nvidia-smi '
            f"shows ({cause})"
        ) from error
    return cupy


def batch_last(X: Array) -> Array:
    """(samples, …) to (…, samples): from the order that users give to the one that layers take."""
    return namespace(X).permute_dims(X, (*range(1, X.ndim), 0))


def keep_freed_memory() -> None:
    """Spare a training step from asking the operating system for its arrays again and again.

    Linux's allocator gives freed memory back once it holds twice the largest block it has freed,
    and every page of it then costs a fault in the next step. Freeing one large, untouched block
    raises that mark. This does nothing elsewhere, or if a large block has been freed before.
    """
    np.empty(31 * 2**20, dtype=np.uint8)
