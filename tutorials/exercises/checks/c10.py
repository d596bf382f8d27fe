"""Checks for the exercises on Sinkhorn's iteration."""

import numpy as np

from checks import array, close, numerical_gradient
from minigcn.constraints import Sinkhorn


def check_alternate(f):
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


def check_log_rescale(f):
    L = np.random.default_rng(0).normal(size=(2, 4, 4))
    L = L + L.mT
    got = array(f(L.copy()), L.shape)
    assert close(got, got.mT), "the result must be symmetric: treat rᵢ and rⱼ alike"
    assert close(np.exp(got), Sinkhorn(1).forward(L)[0]), (
        "exp of your result is not rescale(exp(L)): the log of a square root is half the log"
    )
    large = f(3000 * L)
    assert np.isfinite(large).all() and close(np.exp(large), Sinkhorn(1).forward(3000 * L)[0]), (
        "right for small L, but not for large: take each row's own largest entry out of its sum"
    )


def check_limit_backward(f):
    A_hat, G = np.random.default_rng(0).normal(size=(2, 3, 3))

    def limit(x):
        return Sinkhorn(60).forward(x[None])[0][0]

    A = limit(A_hat)
    got = array(f(G.copy(), A.copy()), (3, 3))
    assert close(got, got.T), "the gradient must be symmetric: finish by going back through sym"
    assert not close(got, (G + G.T) * A / 2), "that holds u still, but u moves when S does"
    assert close(got.sum(axis=1), np.zeros(3)), (
        "adding c to a row and its column of Â leaves A alone, so each row of the gradient must "
        "sum to 0. Check your system: uᵢ appears in both row i and column i"
    )
    assert close(got, numerical_gradient(lambda x: (G * limit(x)).sum(), A_hat)), (
        "it differs from finite differences: is a sign or a factor of 2 wrong?"
    )
