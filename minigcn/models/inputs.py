"""An estimator's input: matching its names, checking it, and scaling it."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigcn.arrays import Array, beside, namespace, on_gpu, to_numpy
from minigcn.errors import InputError, some
from minigcn.training.trainer import even_parts

SLICE = 256  # signals that a CPU handles at once, to stay in its cache
RARE = 0.25  # a class is rare if it has less than this share of the commonest one's samples
REGRESSION_RATIO = 4  # to a regressor, deviations that differ by this factor have other units
MEAN_RECALL = "mean accuracy over the classes"


def column_names(X: Any) -> list[Any] | None:
    """A DataFrame's column names, as text or whole numbers. An array has none."""
    if not hasattr(X, "columns"):
        return None
    names = [int(x) if isinstance(x, int | np.integer) else str(x) for x in X.columns]
    if twice := [name for name, count in Counter(map(str, names)).items() if count > 1]:
        raise InputError(f"each column needs a name of its own, but these repeat: {some(twice)}")
    return names


def places(given: Sequence[Any] | None, names: Sequence[Any] | None, what: str) -> list[int] | None:
    """Where each of a model's `names` stands among those `given`, or None if either has no names.

    0, 1, 2, … are what pandas calls columns that have no names, so they need not match others.
    """
    if given is None or names is None:
        return None
    place = {str(name): i for i, name in enumerate(given)}
    if not (missing := [name for name in names if str(name) not in place]):
        return [place[str(name)] for name in names]
    if len(given) == len(names) and list(range(len(names))) in (list(given), list(names)):
        return None
    others = [name for name in place if name not in set(map(str, names))]
    instead = f". It has {some(others)} instead" if others else ""
    raise InputError(f"{what} lacks {some(missing)}, which the model was trained with{instead}")


def by_name(X: Any, names: Sequence[Any] | None, what: str = "X") -> Any:
    """A DataFrame's columns in the order of `names`, without any others. An array is left alone."""
    order = places(column_names(X), names, what)
    if order is None:
        return X
    return X.iloc[:, order] if hasattr(X, "iloc") else X[:, order]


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
    labels = to_numpy(y)
    if labels.shape != (samples,):
        raise InputError(
            f"expected y of shape ({samples},), one label a sample, got {labels.shape}"
        )
    if np.ma.is_masked(y) or not is_known(labels).all():
        raise InputError("y holds None or NaN: every sample needs a label")
    return labels


def is_known(labels: np.ndarray) -> np.ndarray:
    """Which labels are not None, NaN or pandas' NA, none of which plainly equals itself."""
    if labels.dtype == object:
        return np.array(
            [x is not None and isinstance(x == x, bool | np.bool_) and x == x for x in labels], bool
        )
    return labels == labels


def classes_of(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each label's place among them. Measurements are refused."""
    classes, index = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise InputError(
            f"need at least two classes, but got one class: every label is {labels[0]}"
        )
    if any(isinstance(label, float) for label in classes.tolist()):
        fractions = any(label % 1 for label in classes.tolist())
        if len(classes) > max(10, len(labels) / 2) or (fractions and len(classes) > 30):
            raise InputError(
                f"y looks continuous: its {len(labels):,} numbers take {len(classes):,} values. To "
                "predict a number, use GCNRegressor. If they are labels, give them as text"
            )
    return classes, index


def class_weights(index: np.ndarray, balanced: Any, w: Any = None) -> np.ndarray | None:
    """(classes,): weights under which every class counts equally, or None for plain ones.

    Under plain weights, never predicting a rare class costs so little that it is never predicted.
    """
    counts = np.bincount(index, w)
    if balanced == "auto":
        balanced = counts.min() < RARE * counts.max()
    return len(index) / (len(counts) * counts) if balanced else None


def mean_recall(predicted: np.ndarray, labels: np.ndarray, w: Any = 1.0) -> float:
    """The mean accuracy over the classes, in which a rare class counts as much as a common one."""
    index, w = np.unique(labels, return_inverse=True)[1], w * np.ones(len(labels))
    return float(np.mean(np.bincount(index, w * (predicted == labels)) / np.bincount(index, w)))


def as_numbers(y: Any, samples: int) -> np.ndarray:
    """A regressor's targets as a checked array, with NaN for those that are unknown."""
    try:
        y = y.astype(float).filled(np.nan) if np.ma.is_masked(y) else to_numpy(y).astype(float)
    except (ValueError, TypeError) as error:
        raise InputError(f"y must hold numbers: for labels, use GCNClassifier ({error})") from error
    if not 1 <= y.ndim <= 3 or len(y) != samples or 0 in y.shape:
        raise InputError(
            f"expected y of shape ({samples},), ({samples}, outputs) or "
            f"({samples}, nodes, outputs), got {y.shape}"
        )
    if np.isinf(y).any() or np.isnan(y).all():
        raise InputError("y holds infinity, or nothing but NaN, which marks an unknown target")
    return y


def as_adjacency(B: Any, n: int, names: Sequence[Any] | None = None) -> np.ndarray | None:
    """A dense or SciPy matrix as a checked (n, n) array. A DataFrame is matched to `names`."""
    if B is None:
        return None
    if (columns := places(column_names(B), names, "the adjacency")) is not None:
        named_rows = set(map(str, B.index)) == set(map(str, B.columns))
        B = B.iloc[
            places(list(B.index), names, "the adjacency") if named_rows else columns, columns
        ]
    if np.shape(B) != (n, n):
        raise InputError(f"expected an adjacency of shape ({n}, {n}), got {np.shape(B)}")
    B = np.array(B.toarray() if hasattr(B, "toarray") else to_numpy(B), dtype=float)
    if not (np.isfinite(B).all() and (B >= 0).all()):
        raise InputError("the adjacency must be finite and not negative")
    return B


def as_weights(weights: Any, samples: int) -> np.ndarray:
    """`sample_weight` as a checked array of one weight a sample. None gives ones."""
    w = np.ones(samples) if weights is None else to_numpy(weights)
    if w.shape != (samples,) or w.dtype.kind not in "fiub":
        raise InputError(f"expected sample_weight of {samples} numbers, got {w.dtype} {w.shape}")
    if not (np.isfinite(w).all() and (w >= 0).all() and w.any()):
        raise InputError("every sample weight must be finite and at least 0, and not all zero")
    return w.astype(float)


def slices(X: Array) -> list[slice]:
    """Ranges of X's samples that are small enough to go through a network at once."""
    signals = 16 * SLICE if on_gpu(X) else SLICE  # a sample has one for each of its frames
    return even_parts(X.shape[0], max(1, signals // math.prod(X.shape[3:])))


def weighted(X: Array, w: np.ndarray | None) -> Array:
    """Each sample of X times its weight."""
    return X if w is None else X * beside(w.reshape(-1, *[1] * (X.ndim - 1)), X, X.dtype)


def centre_and_scale(
    X: Array,
    node_mean: Array,
    pooled: bool,
    scaling: str,
    w: np.ndarray | None,
    for_regression: bool,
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
        spans = to_numpy(xp.max(X, axis=0) - xp.min(X, axis=0)).reshape(*mean.shape[:2], -1).max(2)
        scaling = choose_scaling(each.reshape(spans.shape), spans, for_regression)
    if scaling == "shared":
        return mean, shared
    chosen = (each if scaling == "each" else by_feature) + np.zeros(mean.shape)
    return mean, beside(np.where(chosen > 0, chosen, shared), mean, mean.dtype)


def choose_scaling(deviations: np.ndarray, spans: np.ndarray, for_regression: bool) -> str:
    """Guess where the units differ, from the deviations and spans, both (nodes, features)."""
    by_feature = (deviations**2).mean(axis=0) ** 0.5
    # Features in one unit differ too, but by degrees: a skeleton's span a factor of about 8.
    rising = np.sort(by_feature[by_feature > 0])
    features_differ = (rising[1:] > 5 * rising[:-1]).any() or rising[-1] > 20 * rising[0]
    if features_differ:
        deviations = deviations / np.where(by_feature > 0, by_feature, 1)

    # A node that is seldom active has a small deviation. Only a small unit shrinks its span too.
    nodes_differ = (
        deviations.max() > 10 * _median(deviations)
        or any(far_apart(feature, 30) for feature in np.where(deviations > 0, spans, 0).T)
        or (for_regression and far_apart(deviations, REGRESSION_RATIO))
    )
    return "each" if nodes_differ else "features" if features_differ else "shared"


def far_apart(sizes: np.ndarray, factor: float) -> bool:
    """Whether a size, other than 0, is over `factor` times their median or under 1 / `factor`."""
    ratios = sizes[sizes > 0] / _median(sizes) if (sizes > 0).any() else np.ones(1)
    return bool(ratios.max() > factor or ratios.min() < 1 / factor)


def _median(sizes: np.ndarray) -> float:
    return np.quantile(sizes[sizes > 0], 0.5, method="lower")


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
