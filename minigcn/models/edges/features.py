"""From the features that a graph comes with to those that its network reads."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from minigcn.arrays import to_device, to_numpy
from minigcn.errors import InputError
from minigcn.graphs import Graph
from minigcn.graphs.segments import is_sparse, library, values_of

KINDS = ("dense", "sparse", "identity", "degree")
MOST_DEGREE = 63  # all the larger degrees share one column


@dataclass
class Features:
    """X becomes (X − shift) · scale, after which a typical row has length 1.

    `kind` is "dense", or "sparse" for many columns that are mostly zero, such as word counts.
    Nodes with no features get a one-hot row instead, of their "identity" or of their "degree".
    """

    kind: str
    shift: np.ndarray  # (s,)
    scale: np.ndarray  # (s,)

    @classmethod
    def of(cls, graph: Graph, otherwise: str) -> "Features":
        """Measure the training graph. `otherwise` is the kind to use if it has no features."""
        X = on_host(graph.X)
        (n, s), dtype = X.shape, X.dtype
        if otherwise != "dense" and s == 1 and X.min() == X.max() == 1:
            s = n if otherwise == "identity" else int(_degrees(graph).max()) + 1
            return cls(otherwise, np.zeros(s, dtype), np.ones(s, dtype))

        if s >= 100 and np.count_nonzero(values_of(X)) < 0.2 * n * s:
            # Centring would fill in the zeros, so each column is only divided by its largest size.
            X = library(values_of(X)).csr_array(X)
            kind, shift, size = "sparse", np.zeros(s), abs(X).max(axis=0).toarray().ravel()
            size[size == 0] = 1
            squares = np.sum((X.data / size[X.indices]) ** 2, dtype=float) / n
        else:  # Columns of 0 and 1 stay as they are. The others get mean 0 and deviation 1.
            X = X.toarray() if is_sparse(X) else X
            mean, deviation = X.mean(axis=0, dtype=float), X.std(axis=0, dtype=float)
            binary, varies = ((X == 0) | (X == 1)).all(axis=0), X.max(axis=0) > X.min(axis=0)
            kind, shift = "dense", np.where(binary, 0, mean)
            size = np.where(~binary & varies, deviation, 1)
            squares = np.where(binary, mean, varies).sum()
        return cls(kind, shift.astype(dtype), (1 / size / (squares or 1) ** 0.5).astype(dtype))

    def __call__(self, graph: Graph) -> Graph:
        """The graph with these features, on the host."""
        X, s, dtype = on_host(graph.X), len(self.scale), self.scale.dtype
        expected = s if self.kind in ("dense", "sparse") else 1
        if X.shape[1] != expected:
            raise InputError(f"expected {expected} features, as in training, got {X.shape[1]}")
        if self.kind == "identity":
            X = library(self.scale).eye_array(s, dtype=dtype, format="csr")
        elif self.kind == "degree":
            X = np.eye(s, dtype=dtype)[np.minimum(_degrees(graph), s - 1)]
        elif self.kind == "sparse":
            X = library(self.scale).csr_array(X, dtype=dtype, copy=True)
            X.eliminate_zeros()
            X.sum_duplicates()  # now X is stored in one way, and so gets the same dropout
            X.data *= self.scale[X.indices]
        else:
            X = ((X.toarray() if is_sparse(X) else X) - self.shift).astype(dtype, copy=False)
            X *= self.scale
        return graph.with_features(X)


def _degrees(graph: Graph) -> np.ndarray:
    return np.minimum(np.bincount(graph.receivers, minlength=graph.n), MOST_DEGREE)


def on_host(X: Any) -> Any:
    """A dense or sparse X as NumPy's or SciPy's."""
    return (X.get() if hasattr(X, "get") else X) if is_sparse(X) else to_numpy(X)


def moved(graph: Graph, device: str) -> Graph:
    """A graph from the host, with its features on `device`."""
    if device == "cpu":
        return graph
    X = to_device(values_of(graph.X), device)
    return graph.with_features(library(X).csr_matrix(graph.X) if is_sparse(graph.X) else X)
