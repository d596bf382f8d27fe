import numpy as np

from checks import array, close, numerical_gradient


def check_tanh_backward(f):
    Y, dH = np.random.default_rng(0).normal(size=(2, 3, 4))
    got = array(f(dH.copy(), np.tanh(Y)), Y.shape)

    def gradient_at(point):
        return numerical_gradient(lambda y: (dH * np.tanh(y)).sum(), point)

    assert not close(got * dH, gradient_at(Y)), "that is only the slope: the chain rule needs dH"
    assert not close(got, gradient_at(np.tanh(Y))), "H is tanh Y already: do not apply tanh again"
    assert close(got, gradient_at(Y)), "finite differences disagree. Work entry by entry"


def check_mean_backward(f):
    dP = np.random.default_rng(0).normal(size=(3, 4))
    got = array(f(dP.copy(), 5), (5, 3, 4), "dH, which must have the shape of H,")
    expected = numerical_gradient(lambda H: (dP * H.mean(axis=0)).sum(), np.zeros((5, 3, 4)))
    assert not close(got, 5 * expected), "n times too large: that is the backward pass of a sum"
    assert close(got, expected), "finite differences disagree. How far does one node move the mean?"


def check_input_gradient(f):
    rng = np.random.default_rng(0)
    dY, A, W, X = (rng.normal(size=shape) for shape in [(5, 3), (5, 5), (2, 3), (5, 2)])
    got = array(f(dY.copy(), A.copy(), W.copy()), X.shape)

    def gradient_with(operator):
        return numerical_gradient(lambda x: (dY * (operator @ x @ W)).sum(), X)

    assert not close(got, gradient_with(A.T)), (
        "right only for a symmetric A. If i takes from j, the gradient goes from i back to j"
    )
    assert not close(got, gradient_with(np.eye(5))), "that is dZ: go back through Z = A X as well"
    assert close(got, gradient_with(A)), "finite differences disagree. Find dZ first, with Z = A X"


def check_better_slope(f):
    coarse, fine = (abs(array(f(np.exp, 0.5, h), ()) - np.exp(0.5)) for h in (0.1, 0.05))
    assert fine < 0.05, "that is far from the slope. The two weights must add up to 1"
    assert fine < 1e-9 or coarse / fine > 12, (
        f"halving h divides your error by {coarse / fine:.1f}, and should divide it by 16. "
        "Write D(h) = f' + e and D(2h) = f' + 4e, and solve for f'"
    )
