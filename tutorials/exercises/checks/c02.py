import numpy as np

from checks import array, close
from minigcn.nn import graphs
from minigcn.skeletons.layouts import Layout

BODY = Layout(tuple("abcde"), ((0, 1), (1, 2), (1, 3), (3, 4)))


def check_mean_with_self(f):
    A, x = array(f(BODY.adjacency()), (5, 5)), np.array([2.0, 4, 8, 14, 0])
    assert A.diagonal().all(), "the diagonal has zeros, so a node takes nothing from itself"
    assert not close(A.sum(axis=0), np.ones(5)), (
        "your columns sum to 1, which shares the signal out. A mean needs rows that sum to 1: "
        "did you leave out `keepdims=True`?"
    )
    assert close(A.sum(axis=1), np.ones(5)), "each row should sum to 1: count the node itself too"
    assert close(A @ x, [3, 7, 6, 6, 7]), "a node and its neighbours should all weigh the same"


def check_kipf(f):
    A, expected = array(f(BODY.adjacency()), (5, 5)), graphs.kipf(BODY.adjacency())[0]
    assert A.diagonal().all(), "the diagonal has zeros: add the self-loops first"
    assert close(A, A.T), "it should be symmetric: scale both the rows and the columns"
    assert not close(A, expected**2), "the square root is missing"
    assert close(A, expected), (
        f"a node with one bone should take ½ from itself, and takes {A[0, 0]:.2f}. "
        "Are the degrees counted after the self-loops are added?"
    )


def check_pixel_operators(f):
    for n in (6, 4):
        A, x = array(f(n), (3, n, n)), np.random.default_rng(0).normal(size=n)
        expected = np.array([[0, *x[:-1]], x, [*x[1:], 0]])
        assert not (A[:, 0, -1].any() or A[:, -1, 0].any()), "the two ends are not neighbours"
        assert not close(A @ x, expected[::-1]), (
            "left and right are exchanged: A[k, i, j] is what pixel i takes from pixel j"
        )
        assert close(A @ x, expected), "A[0] @ x should be each pixel's left neighbour, and so on"


def check_renumber(f):
    rng, order = np.random.default_rng(0), np.array([2, 0, 3, 4, 1])
    A, X = rng.normal(size=(5, 5)), rng.normal(size=(5, 5))
    got = array(f(A.copy(), order), (5, 5))
    assert not close(got @ X, (A @ X)[order]), "the columns stand for nodes too, and have not moved"
    assert not close(got @ X[order], A @ X), "the rows stand for nodes too, and have not moved"
    assert close(got @ X[order], (A @ X)[order]), "new node i is old node order[i], on both axes"
