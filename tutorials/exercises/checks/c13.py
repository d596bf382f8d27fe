"""Checks for the exercises on reading a learned graph."""

import numpy as np

from checks import array, close, compare


def check_together(f, rng):
    A = rng.random((3, 4, 4))
    rows, columns, total = A.reshape(-1, 4), A.mT.reshape(-1, 4), A.sum(axis=0)
    mistakes = {
        "that compares rows with rows, which a shuffle changes: compare columns": columns.T
        @ columns,
        "that adds the matrices first, which pairs joints from different slots": total.T @ total,
    }
    hint = "it differs from the definition. Find T for each matrix, and add them up"
    compare(f(A.copy()), sum(np.outer(row, row) for row in rows), hint, mistakes)


def check_best_order(f, rng):
    A, shuffle = rng.normal(size=(4, 3, 3)), [2, 0, 3, 1]
    B = A[shuffle] + 0.05 * rng.normal(size=A.shape)
    got = array(f(A, B), (4,)).tolist()
    assert got != shuffle, "that order turns A into B: we want the one that turns B into A"
    assert got == [1, 3, 0, 2], f"B is a shuffled A with a little noise, and {got} does not undo it"

    A, B = np.reshape([1.0, 2.0], (2, 1, 1)), np.reshape([1.1, -5.0], (2, 1, 1))
    assert array(f(A, B), (2,)).tolist() == [1, 0], (
        "taking the nearest matrix for each in turn can miss the best total: try every order"
    )


def check_importance(f, rng):
    X = rng.normal(size=(200, 3, 2))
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

    y = X[:, 2, 1] > 0
    got = array(f(lambda X: X[:, 2, 1] > 0, X.copy(), y), (3,))
    assert got[2] > 0 and not got[:2].any(), (
        "right for one model, but not for one that reads joint 2"
    )
