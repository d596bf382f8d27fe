"""Rows with gaps. Z is (rows, n), with NaN for an unknown cell.

In each row, g stands for its gaps and k for its known cells. A gap should be what the graph
predicts for it, z_g = A_gg z_g + A_gk z_k. Solving that for all the row's gaps at once gives

    z_g = (I − A_gg)⁻¹ A_gk z_k.
"""

from collections.abc import Iterator

import numpy as np

MOST_NUMBERS = 2_000_000  # in one stack of small matrices
DAMPING = 1e-6  # keeps I − A_gg invertible when a whole row is gaps. Such a row gets zeros.


def filled(A: np.ndarray, Z: np.ndarray) -> np.ndarray:
    """Z with each gap replaced by what A (n, n) predicts for it.

    >>> filled(np.array([[0.0, 0.5], [0.5, 0.0]]), np.array([[4.0, np.nan]])).round(3)
    array([[4., 2.]])
    """
    full = np.nan_to_num(Z)
    for rows, g, inverse in _systems(A, Z):
        _solve(A, full, rows, g, inverse)
    return full


def from_others(A: np.ndarray, Z: np.ndarray) -> np.ndarray:
    """Each cell as predicted from the other known cells of its row. With no gaps, that is A z.

    A known cell i helps to fill the gaps, which then help to predict i. So a share of its own
    value, cᵢ = A_ig (I − A_gg)⁻¹ A_gi, comes back to it. Taking that out gives what it would have
    got as one more gap: ((A z)ᵢ − cᵢ zᵢ) / (1 − cᵢ).
    """
    full, c = np.nan_to_num(Z), np.zeros(Z.shape)
    for rows, g, inverse in _systems(A, Z):
        _solve(A, full, rows, g, inverse)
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
    count, n = Z.shape
    mean, S = start or (np.zeros(n), np.eye(n))
    for _ in range(rounds):
        P = np.linalg.inv(S + np.eye(n) / count)  # as if one more row of pure noise had been seen
        A = np.eye(n) - P / np.diag(P)[:, None]
        full, noise = np.nan_to_num(Z - mean), np.zeros(n * n)
        for rows, g, inverse in _systems(A, Z):
            _solve(A, full, rows, g, inverse)
            cells = g[:, :, None] * n + g[:, None, :]
            noise += np.bincount(cells.ravel(), (inverse / np.diag(P)[g][:, None]).ravel(), n * n)
        shift, before = full.mean(axis=0), S
        mean, S = (
            mean + shift,
            (full.T @ full + noise.reshape(n, n)) / count - np.outer(shift, shift),
        )
        if not noise.any() or np.abs(S - before).max() < 1e-3:
            break
    return mean, S


def correlations(Z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of centred columns, r (n, n) on the rows that have both, and their count."""
    known, Z = (~np.isnan(Z)).astype(float), np.nan_to_num(Z)
    counts, sums = known.T @ known, Z.T @ known  # sums[i, j] adds up i where j is known
    spread = counts * ((Z * Z).T @ known) - sums**2
    spread[spread < 1e-9 * sums**2] = np.inf  # constant on those rows, which gives r = 0
    spread[spread == 0] = np.inf
    return (counts * (Z.T @ Z) - sums * sums.T) / np.sqrt(spread * spread.T), counts


def _systems(A: np.ndarray, Z: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Rows with m gaps each, in stacks: the rows (r,), their g (r, m), and (I − A_gg)⁻¹."""
    gaps = np.isnan(Z)
    counts = gaps.sum(axis=1)
    for m in np.unique(counts[counts > 0]):
        alike, size = np.flatnonzero(counts == m), MOST_NUMBERS // (m * len(A))
        for rows in np.split(alike, range(size, len(alike), size)):
            g = np.nonzero(gaps[rows])[1].reshape(-1, m)
            yield rows, g, np.linalg.inv((1 + DAMPING) * np.eye(m) - A[g[:, :, None], g[:, None]])


def _solve(
    A: np.ndarray, full: np.ndarray, rows: np.ndarray, g: np.ndarray, inverse: np.ndarray
) -> None:
    """Write z_g = (I − A_gg)⁻¹ A_gk z_k into rows of `full` whose gaps hold 0."""
    from_known = np.take_along_axis(full[rows] @ A.T, g, axis=1)
    full[rows[:, None], g] = (inverse @ from_known[..., None])[..., 0]
