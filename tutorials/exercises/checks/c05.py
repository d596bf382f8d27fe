import numpy as np
from scipy.special import expit, softmax

from checks import array, close, numerical_gradient
from minigcn.skeletons.layouts import SBU_PERSON


def check_rows_backward(f):
    A_hat, G = np.random.default_rng(0).normal(size=(2, 4, 4))
    got = array(f(G.copy(), softmax(A_hat, axis=1)), G.shape)
    assert close(got.sum(axis=1), np.zeros(4)), (
        "adding a constant to a row of Â changes nothing, so each row of the gradient must sum to "
        "0. Is your mean taken along each row, and subtracted from that row (`keepdims=True`)?"
    )
    assert close(got, numerical_gradient(lambda z: (G * softmax(z, axis=1)).sum(), A_hat)), (
        "finite differences disagree. The mean is weighted by A, and so is the result"
    )


def check_general_backward(f):
    A_hat, G = np.random.default_rng(0).normal(size=(2, 4, 4))

    def agrees(h, dh):
        got = array(f(G.copy(), A_hat.copy(), h, dh), G.shape)
        return close(got, numerical_gradient(lambda z: (G * h(z) / h(z).sum(axis=0)).sum(), A_hat))

    assert agrees(np.exp, np.exp), "with h = exp, this should be the tutorial's formula"
    assert agrees(lambda z: np.logaddexp(0, z), expit), (
        "right for exp, but not for log(1 + exp). One of the two A's in the tutorial's formula "
        "came from a derivative of h: which?"
    )


def check_free_matrix(f):
    links = SBU_PERSON.adjacency() + np.eye(15)
    A = links / links.sum(axis=0)
    A_hat = f(A.copy())
    assert A_hat is None or np.isfinite(A_hat).all(), "a zero became infinite: give A a tiny floor"
    got = softmax(array(A_hat, A.shape), axis=0)
    assert abs(got - A).max() < 0.01, "the softmax takes exp of your matrix. What undoes exp?"
    assert abs(got - A).max() <= 1e-6, "nearly: the entries that should be zero are still too large"


def check_resting_distribution(f):
    A = np.array([[0.9, 0.01, 0.3], [0.02, 0.98, 0.2], [0.08, 0.01, 0.5]])
    x = array(f(A.copy()), (3,))
    assert np.ptp(x) > 1e-6, (
        "the same at every node: that is the answer for rows that sum to 1. Here a step is A @ x"
    )
    assert close(x.sum(), 1) and (x >= 0).all(), "probabilities are not negative, and sum to 1"
    assert close(A @ x, x), "one more step still changes it: let the walker walk for longer"
