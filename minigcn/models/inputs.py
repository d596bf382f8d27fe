"""An estimator's input: checking it, and bringing it to mean 0 and deviation 1."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minigcn.arrays import Array, beside, namespace, on_gpu, to_numpy
from minigcn.errors import InputError
from minigcn.training.speed import slices

SCALINGS = ("auto", "shared", "features", "each")


def as_samples(X: Any, frames_allowed: bool = False) -> Array:
    """X as a checked floating-point array of (samples, nodes, features), and perhaps frames.

    An X of (samples, nodes) has one feature a node.
    """
    if hasattr(X, "toarray"):
        raise InputError("X is a sparse matrix, and this estimator needs it dense: use X.toarray()")
    try:
        X = X if on_gpu(X) or hasattr(X, "__array_namespace__") else np.asarray(X)
        X = np.asarray(X, float if X.dtype == object else None) if isinstance(X, np.ndarray) else X
        xp = namespace(X)
    except (ValueError, TypeError) as error:
        raise InputError(f"expected an array of (samples, nodes, features): {error}") from error
    if X.ndim not in (2, 3, 3 + frames_allowed) or 0 in X.shape:
        hint = "" if 0 in X.shape else ". Reshape your data"
        if X.shape[1:] == (0,):
            hint = f": it has 0 feature(s) (shape={X.shape}) while a minimum of 1 is required."
        raise InputError(f"expected X of shape (samples, nodes, features), got {X.shape}{hint}")
    if not xp.isdtype(X.dtype, ("real floating", "integral", "bool")):
        hint = ". Complex data not supported" * xp.isdtype(X.dtype, "complex floating")
        raise InputError(f"expected X to hold real numbers, got dtype {X.dtype}{hint}")
    if X.dtype != xp.float64:
        X = xp.astype(X, xp.float32, copy=False)
    if not xp.all(xp.isfinite(X)):
        raise InputError("X holds NaN or infinity: fill in or drop those samples first")
    return X[..., None] if X.ndim == 2 else X


def as_labels(y: Any, samples: int) -> np.ndarray:
    """y as a checked array of one label a sample."""
    y = to_numpy(y)
    if y.shape != (samples,):
        raise InputError(f"expected y of shape ({samples},), one label a sample, got {y.shape}")
    if any(label is None or label != label for label in y.tolist()):
        raise InputError("y holds None or NaN: every sample needs a label")
    return y


def as_weights(weights: Any, samples: int) -> np.ndarray:
    """`sample_weight` as a checked array of one weight a sample. None gives ones."""
    w = np.ones(samples) if weights is None else to_numpy(weights)
    if w.shape != (samples,) or w.dtype.kind not in "fiub":
        raise InputError(f"expected sample_weight of {samples} numbers, got {w.dtype} {w.shape}")
    if not (np.isfinite(w).all() and (w >= 0).all() and w.any()):
        raise InputError("every sample weight must be finite and at least 0, and not all zero")
    return w.astype(float)


def weighted(X: Array, w: np.ndarray | None) -> Array:
    """Each sample of X times its weight."""
    return X if w is None else X * beside(w.reshape(-1, *[1] * (X.ndim - 1)), X, X.dtype)


def centre_and_scale(
    X: Array, node_mean: Array, pooled: bool, scaling: str = "shared", w: np.ndarray | None = None
) -> tuple[Array, Any]:
    """What to subtract from each sample, and what to divide it by: a number, or one for each entry.

    A pooled network tells the nodes apart only by their typical values, such as a joint's place
    in the body. So for it, all nodes share one mean. If all features share a unit, one deviation
    should scale them all: a joint that barely moves is mostly noise, and must not be blown up to
    the size of one that does. "auto" takes deviations that are far apart as a sign of other units.
    """
    xp = namespace(X)
    mean = xp.zeros_like(node_mean) + xp.mean(node_mean, axis=0) if pooled else node_mean
    squares, by_entry = 0.0, np.zeros(mean.shape)
    for at in slices(X):
        part = xp.astype(X[at, ...] - mean, xp.float64) ** 2
        part = weighted(part, None if w is None else w[at])
        squares += float(xp.sum(part))
        by_entry += 0 if scaling == "shared" else to_numpy(xp.sum(part, axis=0))
    shared = (squares / X.size) ** 0.5 or 1.0

    # A constant entry seems to vary a little, because its mean is rounded.
    by_entry[by_entry / X.shape[0] <= (1e3 * xp.finfo(X.dtype).eps * to_numpy(mean)) ** 2] = 0
    if not by_entry.any():
        return mean, shared
    by_entry /= X.shape[0]
    each = by_entry.mean(axis=tuple(range(2, by_entry.ndim)), keepdims=True) ** 0.5
    by_feature = (each**2).mean(axis=0) ** 0.5
    if scaling == "auto":
        # Features in one unit differ too, but by degrees: a skeleton's span a factor of about 8.
        rising = np.sort(by_feature[by_feature > 0])
        far = (rising[1:] > 5 * rising[:-1]).any() or rising[-1] > 20 * rising[0]
        rest = each / np.where(by_feature > 0, by_feature, 1) if far else each
        uneven = rest.max() > 10 * np.quantile(rest[rest > 0], 0.5, method="lower")
        scaling = "each" if uneven else "features" if far else "shared"
    if scaling == "shared":
        return mean, shared
    chosen = (each if scaling == "each" else by_feature) + np.zeros(mean.shape)
    return mean, beside(np.where(chosen > 0, chosen, shared), mean, mean.dtype)


class Standardised(Sequence):
    """Copies of the training set, each standardised when its turn comes, to halve their memory."""

    def __init__(self, copies: list[Array], mean: Array, deviation: Any) -> None:
        self.copies, self.mean, self.deviation = copies, mean, deviation
        self.first = self.scaled(copies[0])

    def __len__(self) -> int:
        return len(self.copies)

    def __getitem__(self, index: Any) -> Array:
        return self.scaled(self.copies[index]) if index else self.first

    def scaled(self, X: Array) -> Array:
        X = beside(X, self.mean, self.mean.dtype) - self.mean
        X /= self.deviation
        return X
