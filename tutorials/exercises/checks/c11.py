"""Checks for the exercises on Sinkhorn's iteration."""

import numpy as np

from checks import array, close, compare, numerical_gradient
from minigcn.constraints import Sinkhorn


def check_alternate(f, rng):
    M = np.array([[[1.0, 3], [1, 1]], [[1, 1], [4, 1]]])
    given = M.copy()
    once = array(f(given, 1), M.shape)
    assert np.array_equal(given, M), "you changed M itself: /= works in place"
    assert close(once.sum(axis=1), np.ones((2, 2))), (
        "a round ends with the columns, so they must sum to 1. They run down axis 1; use keepdims"
    )
    assert close(once[0], [[1 / 3, 3 / 5], [2 / 3, 2 / 5]]), "divide the rows by their sums first"
    assert close(f(M.copy(), 50).sum(axis=2), np.ones((2, 2))), (
        "after 50 rounds the rows should sum to 1 too: start each round from the last one's result"
    )
    M = rng.uniform(0.1, 3, size=(1, 3, 3))
    hint = "two rounds should give what one round gives when it is applied twice"
    compare(f(M.copy(), 2), f(f(M.copy(), 1), 1), hint)
    assert close(np.sum(f(M.copy(), 1), axis=1), np.ones((1, 3))), "wrong for another size of M"


def check_log_rescale(f, rng):
    L = rng.normal(size=(2, 4, 4))
    L = L + L.mT
    got = array(f(L.copy()), L.shape)
    assert close(got, got.mT), "the result must be symmetric: treat rᵢ and rⱼ alike"
    expected = np.log(Sinkhorn(1).forward(L)[0])
    mistakes = {"the log of a square root is half the log": 2 * expected - L}
    compare(got, expected, "exp of your result is not rescale(exp(L))", mistakes)
    large = f(3000 * L)
    assert np.isfinite(large).all() and close(np.exp(large), Sinkhorn(1).forward(3000 * L)[0]), (
        "right for small L, but not for large: take each row's own largest entry out of its sum"
    )


def check_limit_backward(f, rng):
    A_hat, G = rng.normal(size=(2, 3, 3))

    def limit(x):
        return Sinkhorn(60).forward(x[None])[0][0]

    A = limit(A_hat)
    got = array(f(G.copy(), A.copy()), (3, 3))
    assert close(got, got.T), "the gradient must be symmetric: finish by going back through sym"
    mistakes = {"that holds u still, but u moves when S does": (G + G.T) * A / 2}
    hint = (
        "finite differences disagree. Work through the three steps again, keeping in mind that uᵢ "
        "appears in both row i and column i"
    )
    compare(got, numerical_gradient(lambda x: (G * limit(x)).sum(), A_hat), hint, mistakes)
