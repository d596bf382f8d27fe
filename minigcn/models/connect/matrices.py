"""Ways to find an A (n, n) with an empty diagonal, for which x ≈ A x, and how to choose one.

The mean squared error is tr((I − A) S (I − A)ᵀ) / n, so it depends on the samples only through
their covariance S (n, n). That is why every method here takes S.
"""

from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np

from minigcn import nn, training
from minigcn.constraints.composition import within
from minigcn.models.connect.gaps import from_others, moments
from minigcn.models.operators import sparsity_penalty
from minigcn.progress import counted

Method = Callable[[np.ndarray], np.ndarray]  # from S to A
Key = TypeVar("Key")

BLOCKS, FOLDS = 20, 5  # the rows are cut into blocks, and a fold is every fifth block
ENOUGH = 100  # validation rows. More folds are used until there are so many.


def learned(S: np.ndarray, constraint: str, sparsity: float, seed: int = 0) -> np.ndarray:
    """Train one graph convolution, Y = A X W, to give back X. Its filter W stays at 1."""
    n = len(S)
    # These n made-up samples have the covariance S, so they stand for any number of real ones.
    variances, directions = np.linalg.eigh(S)
    X = (directions * np.sqrt(n * variances.clip(0)))[:, None, :]  # (nodes, 1, samples)

    A_hat = np.random.default_rng(seed).normal(0, 0.001, (1, n, n))
    source = nn.Learned(A_hat, within(constraint, 1 - np.eye(n)), size=1.0)
    layer = nn.GraphConv(source, np.ones((1, 1, 1)), None, input_gradient=False)
    penalty = nn.Sequential(source=source, penalty=sparsity_penalty(source, sparsity))
    training.fit(
        layer, [(X, X)] * 10, nn.SquaredError, epochs=30, penalties=[penalty], schedule="cosine",
        rate=0.0, operator_rate=0.2 if is_stochastic(constraint) else 0.05,
    )  # fmt: skip
    return source.forward(None)[0][0]


def is_stochastic(constraint: str) -> bool:
    """Whether A is a softmax of Â. Then Â holds logarithms, which have further to move."""
    return "stochastic" in within(constraint, np.ones((2, 2))).guarantees


def ridge(S: np.ndarray, strength: float) -> np.ndarray:
    """Ridge regression of each node on the others: Aᵢⱼ = −Pᵢⱼ / Pᵢᵢ, with P = (S + λ I)⁻¹."""
    I = np.eye(len(S))
    P = np.linalg.inv(S + strength * I)
    return I - P / np.diag(P)[:, None]


def best_neighbour(S: np.ndarray) -> np.ndarray:
    """A straight line through the one other node that each node correlates with most."""
    slopes = S / (np.diag(S) + 1e-12) * (1 - np.eye(len(S)))
    explained = slopes * S  # Sᵢⱼ² / Sⱼⱼ, the variance of i that j accounts for
    return slopes * (np.arange(len(S)) == explained.argmax(axis=1)[:, None])


def squared_errors(A: np.ndarray, Z: np.ndarray) -> np.ndarray:
    """(rows, n): each cell of Z less its prediction from the others, squared. NaN at a gap."""
    return (from_others(A, Z) - Z) ** 2


def validate(
    methods: Mapping[Key, Method], Z: np.ndarray, progress: bool = False
) -> dict[Key, float]:
    """Each method's root mean square error on rows of Z (rows, n) that it was not given.

    Neighbouring rows are often alike, so rows are held out in blocks, and not one by one.
    """
    fold_of = np.arange(len(Z)) * min(BLOCKS, len(Z)) // len(Z) % FOLDS
    folds = range(min(FOLDS, -(-ENOUGH * FOLDS // len(Z))))
    fitted = [moments(Z[fold_of != fold]) for fold in folds]
    errors = {}
    for key, method in counted(methods.items(), len(methods), "setting", progress):
        squares = [
            squared_errors(method(S), Z[fold_of == fold] - mean)
            for fold, (mean, S) in enumerate(fitted)
        ]
        errors[key] = root_mean(np.concatenate(squares))
    return errors


def root_mean(squares: np.ndarray) -> float:
    """The square root of the mean of the entries that are not NaN, or 0 if there are none."""
    return float(np.sqrt(np.nansum(squares) / max(np.sum(~np.isnan(squares)), 1)))
