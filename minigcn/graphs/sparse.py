"""Sparse matrices: SciPy's beside NumPy's arrays, and CuPy's own beside arrays on a GPU."""

from typing import Any

from minigcn.arrays import Array, on_gpu

Sparse = Any  # a matrix of SciPy's or of CuPy's


def is_sparse(X: Any) -> bool:
    """Whether X is a sparse matrix, of either library."""
    return hasattr(X, "tocsr")


def values_of(X: Array | Sparse) -> Array:
    """The numbers that X stores: all of a dense array, and the non-zeros of a sparse matrix."""
    return X.data if is_sparse(X) else X


def library(like: Array) -> Any:
    """The module whose sparse matrices can multiply `like`. It is slow to import."""
    if on_gpu(like):
        from cupyx.scipy import sparse
    else:
        from scipy import sparse
    return sparse
