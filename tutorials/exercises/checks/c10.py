"""Checks for the exercises on the experiment."""

import numpy as np

from checks import array, close, compare, numerical_gradient


def check_luck(f, rng):
    def p(wins, losses, both=0, neither=0):
        counts = [wins, losses, both, neither]
        first, second = np.repeat([1, 0, 1, 0], counts), np.repeat([0, 1, 1, 0], counts)
        return array(f(first.astype(bool), second.astype(bool)), ())

    assert not close(p(5, 0), 1 / 32), "that is one direction only: 0 to 5 is as uneven as 5 to 0"
    assert close(p(5, 0), 1 / 16), f"five wins and no losses should give 1/16, not {p(5, 0):.4f}"
    assert close(p(5, 1), 14 / 64), "5 to 1 should give 14/64: count the more uneven splits too"
    assert close(p(1, 5), 14 / 64), "exchanging the two methods must not change the answer"
    assert close(p(5, 1, 50, 9), 14 / 64), "clips on which the methods agree must not count"
    assert close(p(3, 3), 1) and close(p(0, 0, 4), 1), "an even split gives 1, and never more"


def check_max_backward(f, rng):
    dP, H = rng.normal(size=3), rng.normal(size=(5, 3))
    expected = numerical_gradient(lambda H: dP @ H.max(axis=0), H)
    mistakes = {
        "that is the backward pass of a mean: here only one node moves each output": dP / 5 + 0 * H,
        "those are the right nodes, but the chain rule needs dP as well": expected != 0,
        "each filter has a winner of its own: take the maximum down each column": (
            (H.max(axis=1, keepdims=True) == H) * dP
        ),
    }
    hint = "finite differences disagree. Try it by hand with two nodes and one filter"
    compare(f(dP.copy(), H.copy()), expected, hint, mistakes)


def check_absorb(f, rng):
    A, W, V = (rng.normal(size=shape) for shape in [(2, 5, 5), (2, 4, 3), (5, 3)])

    def linear_model(A):
        return numerical_gradient(lambda X: (V * (A @ X @ W)).sum(), np.zeros((5, 4)))

    mistakes = {"right only for symmetric matrices: transpose each A": linear_model(A.mT)}
    hint = "your U gives other scores. The score is linear in X, so U is its gradient, dX"
    compare(f(A.copy(), W.copy(), V.copy()), linear_model(A), hint, mistakes)
