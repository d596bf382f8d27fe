"""Checks for the exercises on time and depth."""

import numpy as np

from checks import compare, numerical_gradient


def check_stride_backward(f, rng):
    for T, stride in ((6, 2), (7, 3)):
        dy, x = rng.normal(size=(3, 2)), np.zeros((T, 2))
        expected = numerical_gradient(lambda x, dy=dy, step=stride: (dy * x[::step]).sum(), x)
        repeated = np.repeat(dy, stride, axis=0)[:T]
        mistakes = {"a frame that was dropped has no effect, so its gradient is zero": repeated}
        hint = "finite differences disagree. Put each row of dy back where its frame came from"
        compare(f(dy.copy(), T, stride), expected, hint, mistakes)


def check_causal_backward(f, rng):
    for width in (3, 2):
        dy, W = rng.normal(size=(6, 4)), rng.normal(size=(width, 2, 4))

        def gradient(direction, dy=dy, W=W):
            S = np.stack([np.eye(6, k=direction * k) for k in range(len(W))])
            return numerical_gradient(lambda x: (dy * (S @ x @ W)).sum(), np.zeros((6, 2)))

        mistakes = {"time runs the wrong way: frame t is read by later outputs": gradient(1)}
        hint = "finite differences disagree. Frame t is read by y at t + k, through W[k]"
        compare(f(dy.copy(), W.copy()), gradient(-1), hint, mistakes)


def check_rms_backward(f, rng):
    dy, x = rng.normal(size=(2, 6))
    r = np.linalg.norm(x) / 6**0.5
    expected = numerical_gradient(lambda x: dy @ x * 6**0.5 / np.linalg.norm(x), x)
    mistakes = {
        "that is the direct route alone: x moves r too": dy / r,
        "no mean is subtracted here, so the term for a shift is gone": expected - dy.mean() / r,
        "the division by r is missing": expected * r,
    }
    hint = "finite differences disagree. Find ∂r/∂xⱼ, and then use the quotient rule"
    compare(f(dy.copy(), x.copy()), expected, hint, mistakes)
