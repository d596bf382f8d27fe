"""The three operations that every layer on edges is made of, each with its backward pass.

`index` holds m whole numbers below n, such as the node that each edge leads to. The places that
hold the same number form a *segment*. A segment may be empty.

>>> X, senders, receivers = np.array([[1.0], [10.0], [100.0]]), [0, 1, 2], [1, 2, 1]
>>> segment_sum(gather(X, senders), receivers, 3).ravel()  # node 1 hears nodes 0 and 2
array([  0., 101.,  10.])
"""

import math
from typing import Any

from minigcn.arrays import Array, beside, namespace, on_gpu, to_numpy
from minigcn.softmax import exp_or_zero

Sparse = Any  # a matrix of SciPy's or of CuPy's

FEW = 2000  # numbers, which are added up sooner than a sparse matrix is made


def gather(X: Array, index: Array) -> Array:
    """Copy a row of X (n, …) for each entry of `index` (m,): Y[e] = X[index[e]], so Y is (m, …)."""
    return X.take(beside(index, X), axis=0)


def gather_backward(dY: Array, index: Array, n: int) -> Array:
    """∂E/∂X[i] = Σ dY[e] over the copies e of row i, from dY (m, …) to (n, …)."""
    return segment_sum(dY, index, n)


def segment_sum(V: Array, index: Array, n: int) -> Array:
    """Add up the rows of each segment: Y[i] = Σ V[e] over the e with index[e] = i.

    V is (m, …) and `index` is (m,). Y is (n, …), with zeros for an empty segment.
    """
    xp, m = namespace(V), len(V)
    if not on_gpu(index):  # to look at an index on a GPU would mean waiting for it
        index = to_numpy(index)
        if index.shape != (m,) or (m and not 0 <= index.min() <= index.max() < n):
            raise IndexError(f"expected an index of {m} numbers from 0 to {n - 1}")
    if V.size < FEW:
        Y = xp.zeros((n, *V.shape[1:]), dtype=V.dtype)
        xp.add.at(Y, beside(index, V, int), V)
        return Y
    return (summing(index, n, V) @ V.reshape(m, -1)).reshape(n, *V.shape[1:])


def summing(index: Array, n: int, like: Array) -> Sparse:
    """The sparse (n, m) S for which S V is the sum by segment: column e has a 1 in row index[e]."""
    xp, m = namespace(like), len(index)
    return by_rows(xp.ones(m, dtype=like.dtype), index, xp.arange(m + 1, dtype=xp.int32), n).T


def segment_sum_backward(dY: Array, index: Array) -> Array:
    """∂E/∂V[e] = dY[index[e]], from dY (n, …) to (m, …). It is a gather."""
    return gather(dY, index)


def segment_softmax(Z: Array, index: Array, n: int) -> Array:
    """A softmax within each segment: P[e] = exp Z[e] / Σ exp Z[f], over the f in e's segment.

    Z and P are (m, …), and each column has a softmax of its own. There are n segments.
    """
    # Subtracting each segment's largest Z changes nothing, and keeps exp from overflowing.
    xp, columns = namespace(Z), Z.reshape(len(Z), math.prod(Z.shape[1:])).T
    index, largest = beside(index, Z), xp.full((len(columns), n), -xp.inf, dtype=Z.dtype)
    for most, column in zip(largest, columns, strict=True):
        xp.maximum.at(most, index, column)
    exp = exp_or_zero(Z - gather(largest.T, index).reshape(Z.shape))
    return exp / gather(segment_sum(exp, index, n), index)


def segment_softmax_backward(dP: Array, P: Array, index: Array, n: int) -> Array:
    """∂E/∂Z[e] = P[e] (dP[e] − Σ P[f] dP[f]), over the f in e's segment. All three are (m, …)."""
    return P * (dP - gather(segment_sum(P * dP, index, n), index))


# Sparse matrices: SciPy's beside NumPy's arrays, and CuPy's own beside arrays on a GPU.


def is_sparse(X: Any) -> bool:
    """Whether X is a sparse matrix, of either library."""
    return hasattr(X, "tocsr")


def values_of(X: Array | Sparse) -> Array:
    """The numbers that X stores: all of a dense array, and the non-zeros of a sparse matrix."""
    return X.data if is_sparse(X) else X


def dense(X: Array | Sparse) -> Array:
    """X as an array."""
    if not is_sparse(X):
        return X
    if not on_gpu(X.data):
        return X.toarray()
    # CuPy's `toarray` would wait for the GPU, so each stored number is put in its place here.
    X, xp = X.tocsr(), namespace(X.data)
    rows = X.indptr.searchsorted(xp.arange(len(X.data)), side="right") - 1
    Y = xp.zeros(X.shape, dtype=X.dtype)
    xp.add.at(Y, (rows, X.indices), X.data)
    return Y


def library(like: Array) -> Any:
    """The module whose sparse matrices can multiply `like`. It is slow to import."""
    if on_gpu(like):
        from cupyx.scipy import sparse
    else:
        from scipy import sparse
    return sparse


def by_rows(values: Array, columns: Array, starts: Array, width: int) -> Sparse:
    """A sparse matrix whose row i holds the `values` from starts[i] up to starts[i + 1].

    Each row's `columns` must rise. CuPy would read the arrays back from the GPU to check that, so
    they are put into an empty matrix, which is told that they are in order.
    """
    A = library(values).csr_matrix((len(starts) - 1, width), dtype=values.dtype)
    A.data, A.indices, A.indptr = values, beside(columns, values, "i"), beside(starts, values, "i")
    A.has_canonical_format = True
    return A
