"""Checking the labels and masks that the estimators on edges are given."""

from typing import Any

import numpy as np

from minigcn.arrays import to_numpy
from minigcn.errors import InputError
from minigcn.models.estimator import warn_if_at_chance
from minigcn.models.inputs import is_known


def labels_at(y: Any, count: int, rows: np.ndarray, what: str) -> np.ndarray:
    """The labels of these rows, out of `count` nodes or graphs. The others are not looked at."""
    y = as_column(y, count, what)[rows]
    if not (known := is_known(y)).all():
        raise InputError(f"{what} {rows[known.argmin()]} needs a label, but has None or NaN")
    return np.array(y.tolist()) if y.dtype == object else y


def as_column(y: Any, count: int, what: str) -> np.ndarray:
    y = to_numpy(y) if hasattr(y, "shape") else np.array(y, dtype=object)
    if y.shape != (count,):
        raise InputError(f"expected y of shape ({count},), one label a {what}, got {y.shape}")
    return y


def one_hot(labels: np.ndarray, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and the targets (classes, labels)."""
    classes, index = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise InputError(f"need at least two classes to train on, got {classes.tolist()}")
    if classes.dtype.kind == "f" and (classes % 1).any():
        raise InputError("expected classes in y, but it holds fractions")
    return classes, (np.arange(len(classes))[:, None] == index).astype(dtype)


def warn_if_unlearned(predicted: np.ndarray, labels: np.ndarray) -> None:
    """Warn if the training labels are predicted hardly better than by the commonest of them."""
    commonest = np.unique(labels, return_counts=True)[1].max() / len(labels)
    warn_if_at_chance(float(np.mean(predicted == labels)), commonest)


def split_nodes(y: Any, n: int, train: Any, validation: Any) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the nodes that train, and of those that validate."""
    validation = _rows([] if validation is None else validation, n, "validation")
    if train is None:
        train = np.setdiff1d(np.flatnonzero(is_known(as_column(y, n, "node"))), validation)
    else:
        train = _rows(train, n, "the mask")
    if not len(train):
        raise InputError("no node with a label was chosen")
    if len(both := np.intersect1d(train, validation)):
        raise InputError(
            f"node {both[0]} is in both train and validation, as are {len(both)} in all: a node "
            "that the network learns from cannot tell how well it does on new ones"
        )
    return train, validation


def _rows(mask: Any, n: int, name: str) -> np.ndarray:
    mask = to_numpy(mask)
    if mask.shape == (n,) and (mask.dtype == bool or n > 2 and np.isin(mask, (0, 1)).all()):
        return np.flatnonzero(mask)
    numbers = mask.dtype.kind in "iu" and ((mask >= 0) & (mask < n)).all()
    if mask.ndim != 1 or (mask.size and not numbers):
        raise InputError(
            f"expected {name} to be {n} booleans, or numbers of nodes from 0 to {n - 1}; "
            f"got {mask.dtype} of shape {mask.shape}"
        )
    return np.unique(mask).astype(int)
