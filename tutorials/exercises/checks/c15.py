"""Checks for the exercises on frequencies and over-smoothing."""

import numpy as np

from checks import compare, random_graph
from minigcn.nn import graphs


def check_low_pass(f, rng):
    # A matrix made from known waves, so that the answer needs no `eigh`.
    waves, _ = np.linalg.qr(rng.normal(size=(6, 6)))
    frequencies, amounts = np.linspace(0, 2, 6), rng.normal(size=6)
    L, x = waves * frequencies @ waves.T, waves @ amounts
    for cutoff, kept in ((0.5, 2), (1.3, 4)):
        expected = waves[:, :kept] @ amounts[:kept]
        mistakes = {"you kept the high frequencies, and removed the low ones": x - expected}
        hint = "go to the frequencies with Uᵀ, set some to zero, and come back with U"
        compare(f(L.copy(), x.copy(), cutoff), expected, hint, mistakes)


def check_chebyshev_filter(f, rng):
    for K in (2, 3, 6):
        T, x, theta = graphs.chebyshev(random_graph(rng, 7), K), rng.normal(size=7), rng.random(K)
        powers = np.array([np.linalg.matrix_power(T[1], k) for k in range(K)])
        mistakes = {"those are plain powers of L̃: use Chebyshev's rule": theta @ (powers @ x)}
        hint = f"wrong with {K} coefficients. The terms are x, L̃ x, 2 L̃ (L̃ x) − x, and so on"
        compare(f(T[1].dot, x.copy(), theta.copy()), theta @ (T @ x), hint, mistakes)


def check_settled(f, rng):
    links = random_graph(rng, 6) + np.eye(6)
    R, x0, alpha = links / links.sum(axis=1)[:, None], rng.normal(size=6), rng.uniform(0.1, 0.4)

    def iterate(alpha):
        x = x0
        for _ in range(400):
            x = (1 - alpha) * R @ x + alpha * x0
        return x

    mistakes = {
        "α and 1 − α are exchanged": iterate(1 - alpha),
        "the right side of the system is α x₀, and not x₀": iterate(alpha) / alpha,
    }
    hint = "one more step would change your x. Collect the terms in x on one side"
    compare(f(R.copy(), x0.copy(), alpha), iterate(alpha), hint, mistakes)
