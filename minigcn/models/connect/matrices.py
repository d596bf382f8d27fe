"""The algebra of x ≈ A x: finding an A (n, n) with an empty diagonal, and filling gaps with it.

The mean squared error is tr((I − A) S (I − A)ᵀ) / n, so it depends on the samples only through
their covariance S (n, n). That is why every method here takes S. Z is (rows, n), with NaN for gaps.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

import numpy as np

from minigcn import nn, training
from minigcn.constraints.composition import step_names, within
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
    X = X.astype(dtype := _precision(n))

    A_hat = np.random.default_rng(seed).normal(0, 0.001, (1, n, n)).astype(dtype)
    source = nn.Learned(A_hat, within(constraint, 1 - np.eye(n, dtype=dtype)), size=1.0)
    layer = nn.GraphConv(source, np.ones((1, 1, 1), dtype), None, input_gradient=False)
    penalty = nn.Sequential(source=source, penalty=sparsity_penalty(source, sparsity))
    training.fit(
        layer, [(X, X)] * 10, nn.SquaredError, epochs=30, penalties=[penalty], schedule="cosine",
        rate=0.0, operator_rate=0.2 if is_stochastic(constraint) else 0.05,
    )  # fmt: skip
    return source.forward(None)[0][0].astype(float)


def lasso(S: np.ndarray, sparsity: float) -> np.ndarray:
    """What `learned` approaches with no constraint, in a tenth of the time.

    This is ADMM (Boyd and others, 2011). A copy of the matrix minimises the squared error, A
    minimises λ Σ |Aᵢⱼ|, a spring of strength ρ joins the two, and U sums their differences.
    """
    I = np.eye(len(S), dtype=_precision(len(S)))
    rho = 2 * max(sparsity, 1e-4) ** 0.5
    spring = (rho * np.linalg.inv(S + rho * I)).astype(I.dtype)  # ρ (S + ρ I)⁻¹
    limit = np.where(I == 1, np.inf, I + sparsity / (2 * rho))  # the diagonal shrinks to nothing
    A = U = 0 * I
    for _ in range(300):
        copy = I + (A - U - I) @ spring
        V = A + 1.7 * (copy - A) + U  # going past the copy converges sooner
        before, U = A, V.clip(-limit, limit)
        A = V - U  # V, moved towards 0 by λ / 2ρ
        if np.abs(copy - A).max() < 1e-3 and np.abs(A - before).max() < 1e-3:
            break
    return A.astype(float)


def quickly(S: np.ndarray, constraint: str, sparsity: float, seed: int = 0) -> np.ndarray:
    """`learned`, or `lasso` where it applies. This serves the many fits that judge a graph."""
    return learned(S, constraint, sparsity, seed) if step_names(constraint) else lasso(S, sparsity)


def _precision(n: int) -> type[np.floating]:
    """A large matrix is found in single precision, which takes half the time."""
    return np.float32 if n > 100 else np.float64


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
) -> tuple[Key, dict[Key, float]]:
    """The best method, and each one's root mean square error on rows that it was not given.

    Neighbouring rows are often alike, so rows are held out in blocks, and not one by one.
    """
    if len(methods) == 1:
        return next(iter(methods)), {}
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
    return min(errors, key=errors.__getitem__), errors


def root_mean(squares: np.ndarray) -> float:
    """The square root of the mean of the entries that are not NaN, or 0 if there are none."""
    return float(np.sqrt(np.nansum(squares) / max(np.sum(~np.isnan(squares)), 1)))


# Rows with gaps. In each row, g stands for its gaps and k for its known cells. A gap should be what
# the graph predicts for it, z_g = A_gg z_g + A_gk z_k. Solving that for all the gaps at once gives
#
#     z_g = (I − A_gg)⁻¹ A_gk z_k.

MOST_NUMBERS = 2_000_000  # in one stack of small matrices
DAMPING = 1e-6  # keeps I − A_gg invertible when a whole row is gaps. Such a row gets zeros.


def filled(A: np.ndarray, Z: np.ndarray) -> np.ndarray:
    """Z with each gap replaced by what A (n, n) predicts for it.

    >>> filled(np.array([[0.0, 0.5], [0.5, 0.0]]), np.array([[4.0, np.nan]])).round(3)
    array([[4., 2.]])
    """
    return np.where(np.isnan(Z), from_others(A, Z), Z)


def from_others(A: np.ndarray, Z: np.ndarray) -> np.ndarray:
    """Each cell as predicted from the other known cells of its row. With no gaps, that is A z.

    A known cell i helps to fill the gaps, which then help to predict i. So a share of its own
    value, cᵢ = A_ig (I − A_gg)⁻¹ A_gi, comes back to it. Taking that out gives what it would have
    got as one more gap: ((A z)ᵢ − cᵢ zᵢ) / (1 − cᵢ).
    """
    full, c = np.nan_to_num(Z), np.zeros(Z.shape)
    for rows, g, inverse in _solved(A, Z, full):
        c[rows] = np.sum(A.T[g] * (inverse @ A[g]), axis=1)
    c[np.isnan(Z)] = 0
    return (full @ A.T - c * full) / (1 - c)


def moments(
    Z: np.ndarray, start: tuple[np.ndarray, np.ndarray] | None = None, rounds: int = 30
) -> tuple[np.ndarray, np.ndarray]:
    """The mean (n,) and the covariance S (n, n) of rows whose deviation is about 1.

    With gaps this is expectation-maximisation for a normal distribution: fill the gaps by the
    regression that S implies, measure S again, and repeat until it settles. A filled cell lacks
    the noise that the real one had, so its variance given the known cells, (P_gg)⁻¹ with P = S⁻¹,
    is added back.
    """
    Z = Z[~np.isnan(Z).all(axis=1)] if not np.isnan(Z).all() else Z  # an empty row says nothing
    count, n = Z.shape
    if not np.isnan(Z).any():
        return Z.mean(axis=0), np.cov(Z.T, bias=True)
    mean, S = start or (np.zeros(n), np.eye(n))
    for _ in range(rounds):
        P = np.linalg.inv(S + np.eye(n) / count)  # as if one more row of pure noise had been seen
        A = np.eye(n) - P / np.diag(P)[:, None]
        full, noise = np.nan_to_num(Z - mean), np.zeros(n * n)
        for _, g, inverse in _solved(A, Z, full):
            cells = g[:, :, None] * n + g[:, None, :]
            noise += np.bincount(cells.ravel(), (inverse / np.diag(P)[g][:, None]).ravel(), n * n)
        shift, before = full.mean(axis=0), S
        mean = mean + shift
        S = (full.T @ full + noise.reshape(n, n)) / count - np.outer(shift, shift)
        if np.abs(S - before).max() < 1e-3:
            break
    return mean, S


def correlations(Z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of centred columns, r (n, n) on the rows that have both, and their count."""
    known, Z = (~np.isnan(Z)).astype(float), np.nan_to_num(Z)
    counts, sums = known.T @ known, Z.T @ known  # sums[i, j] adds up i where j is known
    spread = counts * ((Z * Z).T @ known) - sums**2
    spread[spread <= 1e-9 * sums**2] = np.inf  # constant on those rows, which gives r = 0
    return (counts * (Z.T @ Z) - sums * sums.T) / np.sqrt(spread * spread.T), counts


def _solved(A: np.ndarray, Z: np.ndarray, full: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """Write z_g into `full`, which holds 0 at the gaps of Z.

    Rows with m gaps each are solved as a stack. It gives them (r,), g (r, m) and (I − A_gg)⁻¹.
    """
    gaps = np.isnan(Z)
    counts = gaps.sum(axis=1)
    for m in np.unique(counts[counts > 0]):
        alike, size = np.flatnonzero(counts == m), max(MOST_NUMBERS // (m * len(A)), 1)
        for rows in np.split(alike, range(size, len(alike), size)):
            g = np.nonzero(gaps[rows])[1].reshape(-1, m)
            inverse = np.linalg.inv((1 + DAMPING) * np.eye(m) - A[g[:, :, None], g[:, None]])
            from_known = np.take_along_axis(full[rows] @ A.T, g, axis=1)  # A_gk z_k
            full[rows[:, None], g] = (inverse @ from_known[..., None])[..., 0]
            yield rows, g, inverse
