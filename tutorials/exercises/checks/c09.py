"""Checks for the exercises on the experiment."""

import numpy as np

from checks import array, close


def check_luck(f):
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


def check_best_order(f):
    rng = np.random.default_rng(0)
    A, shuffle = rng.normal(size=(4, 3, 3)), [2, 0, 3, 1]
    B = A[shuffle] + 0.05 * rng.normal(size=A.shape)
    got = array(f(A, B), (4,)).tolist()
    assert got != shuffle, "that order turns A into B: we want the one that turns B into A"
    assert got == [1, 3, 0, 2], f"B is a shuffled A with a little noise, and {got} does not undo it"

    A, B = np.reshape([1.0, 2.0], (2, 1, 1)), np.reshape([1.1, -5.0], (2, 1, 1))
    assert array(f(A, B), (2,)).tolist() == [1, 0], (
        "taking the nearest matrix for each in turn can miss the best total: try every order"
    )


def check_importance(f):
    X = np.random.default_rng(0).normal(size=(200, 3, 2))
    X[:, 1] += [5, 10]

    def predict(X):  # reads joint 1 alone, and gives 2 only far from where that joint ever is
        return np.where(abs(X[:, 1] - [5, 10]).max(axis=1) > 4.5, 2, X[:, 1, 0] > 4.5)

    y, given = predict(X), X.copy()
    y[:20] = 1 - y[:20]
    got = array(f(predict, given, y), (3,))
    assert np.array_equal(given, X), "you changed X itself: silence each joint in a fresh copy"
    assert close(got[[0, 2]], [0, 0]), (
        "the model ignores joints 0 and 2, so they should score 0. Start from its accuracy on X, "
        "which is not 100%, and silence one joint at a time"
    )
    assert got[1] > 0, "silencing joint 1 loses accuracy, which should count as positive"
    assert close(got[1], 0.9 - np.mean(y == 1)), (
        "replace the joint by its own mean over the clips, feature by feature, and not by zero"
    )
