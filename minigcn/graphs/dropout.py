"""Two kinds of dropout for the features X (n, C) of a graph."""

import copy
from typing import Any

import numpy as np

from minigcn import nn
from minigcn.arrays import Array, beside, namespace
from minigcn.graphs.sparse import Sparse, is_sparse


class SparseDropout(nn.Dropout):
    """`nn.Dropout` that also takes a sparse X in CSR form, and draws only for its non-zeros.

    Parameters
    ----------
    p : float, default 0.5

    Examples
    --------
    >>> from scipy.sparse import eye_array
    >>> layer = SparseDropout(0.5)
    >>> layer.draw_noise(np.random.default_rng(0))
    >>> np.unique(layer.forward(eye_array(100, format="csr"))[0].diagonal()).tolist()
    [0.0, 2.0]
    """

    def forward(self, X: Array | Sparse) -> tuple[Array | Sparse, Any]:
        if self.seed is None or not is_sparse(X):
            return super().forward(X)
        # The dropped entries are left out, and not set to 0, so later products have less to do.
        kept, Y = beside(np.flatnonzero(self.mask(X.data.shape)), X.data), copy.copy(X)
        Y.data, Y.indices = X.data.take(kept) / (1 - self.p), X.indices.take(kept)
        Y.indptr = kept.searchsorted(X.indptr).astype(X.indptr.dtype)  # where each row starts
        return Y, None  # a sparse X gets no gradient


class NodeDropout(nn.Dropout):
    """Drop whole rows of X, so that a node must be recognised from some of its neighbours.

    Parameters
    ----------
    p : float, default 0.5

    Examples
    --------
    >>> layer = NodeDropout(0.5)
    >>> layer.draw_noise(np.random.default_rng(0))
    >>> np.unique(layer.forward(np.ones((100, 2)))[0], axis=0).tolist()
    [[0.0, 0.0], [2.0, 2.0]]
    """

    def forward(self, X: Array) -> tuple[Array, Any]:
        _, scale = super().forward(namespace(X).ones((len(X), 1), dtype=X.dtype))
        return (X if scale is None else X * scale), scale
