"""Which pairs of columns vary together by more than chance?

Any method finds some graph in noise, and resampling the same rows finds the same accidents again.
So a link must also pass this test, which knows nothing of how the graph was learned.
"""

import numpy as np

from minigcn.models.connect.gaps import correlations

FALSE_ALARMS = 0.01  # the chance of finding any link at all among independent columns
LINK_LEVEL = 0.05  # the test for one more link, between two columns that are known to have some


def beyond_chance(Z: np.ndarray) -> np.ndarray:
    """(n, n): True for the pairs of columns of Z (rows, n) that may be linked. Rows are in order.

    >>> Z = np.random.default_rng(0).normal(size=(200, 3))
    >>> Z[:, 2] += Z[:, 0]
    >>> np.argwhere(beyond_chance(Z)).tolist()
    [[0, 2], [2, 0]]
    """
    # Columns that drift give few independent rows. Their steps from row to row give many more.
    p = 2 * np.minimum(p_values(Z), p_values(np.diff(Z, axis=0)))
    np.fill_diagonal(p, 1)
    pairs = len(p) * (len(p) - 1) / 2
    related = (p < FALSE_ALARMS / pairs).any(axis=1)  # Bonferroni's correction
    return np.outer(related, related) & (p < LINK_LEVEL)


def p_values(Z: np.ndarray) -> np.ndarray:
    """(n, n): how often two independent columns would have so large a rank correlation r.

    Neighbouring rows are often alike, which multiplies the variance of r by Σₜ ρᵢ(t) ρⱼ(t), where
    ρ(t) is a column's correlation with itself t rows later (Bartlett's formula). We divide the
    number of rows by that. Then atanh(r) is nearly normal, with variance 1 / (rows − 3).
    """
    from scipy.special import erfc

    R = np.column_stack([_centred_ranks(z) for z in Z.T])
    r, rows = correlations(R)
    power = np.abs(np.fft.fft(np.nan_to_num(R), axis=0)) ** 2  # the Fourier transform of ρ
    power /= np.maximum(power.mean(axis=0), 1e-30)
    # A table that is sorted by a column only seems to drift: its rows are not in order of time.
    power[:, [_is_sorted(z) for z in R.T]] = 1
    rows = rows / np.maximum(power.T @ power / len(R), 1)
    z = np.arctanh(np.abs(r).clip(max=0.999)) * np.sqrt((rows - 3).clip(0) / 1.06)  # 1.06 for ranks
    # Two columns that are nearly always 0 get a large r from one or two coincidences. With m of
    # them, |Σ xy| / √(Σ x²y²) is about √m, so we let z be little more than that.
    R = np.nan_to_num(R)
    z = np.minimum(z, 1.7 * np.abs(R.T @ R) / np.sqrt((R**2).T @ R**2 + 1e-30))
    return erfc(z / np.sqrt(2))


def _is_sorted(z: np.ndarray) -> bool:
    steps = np.diff(z[~np.isnan(z)])
    return bool((steps >= 0).all() or (steps <= 0).all())


def _centred_ranks(z: np.ndarray) -> np.ndarray:
    """Each value's place among the known ones, from −1 to 1. Equal values share their place."""
    known = np.sort(z[~np.isnan(z)])
    places = np.searchsorted(known, z, "left") + np.searchsorted(known, z, "right")
    return np.where(np.isnan(z), np.nan, places / max(len(known), 1) - 1)
