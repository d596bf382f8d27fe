"""The convolution:  Y = Σₖ Aₖ X Wₖ + b.  X is (nodes, features, batch)."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from maths.differences import numeric_gradient
from numpy.testing import assert_allclose
from properties.strategies import dtypes, generators, names, random_like, rounding

from minigcn import make_constraint, nn

pytestmark = pytest.mark.properties


@st.composite
def problems(draw, min_K=1, dtypes=dtypes):
    """A, W, b and X. A is not symmetric and no two sizes are equal, so a transpose shows."""
    sizes = st.permutations(range(1, 6)).filter(lambda sizes: sizes[0] >= min_K)
    (K, n, s, C, batch), rng, dtype = draw(sizes), draw(generators), draw(dtypes)
    shapes = [(K, n, n), (K, s, C), (C,), (n, s, batch)]
    return [rng.uniform(-1, 1, shape).astype(dtype) for shape in shapes]


def convolve(A, W, b, X):
    return nn.GraphConv(nn.Fixed(A), W, b).forward(X)[0]


@given(problems())
def test_the_convolution_equals_plain_loops(problem):
    """Y_ic = b_c + Σₖ Σⱼ Σ_f A_kij X_jf W_kfc, for each clip."""
    A, W, b, X = problem
    (K, s, C), (n, _, batch) = W.shape, X.shape
    expected = np.zeros((n, C, batch), X.dtype)
    for i, c, clip in np.ndindex(n, C, batch):
        terms = (A[k, i, j] * X[j, f, clip] * W[k, f, c] for k, j, f in np.ndindex(K, n, s))
        expected[i, c, clip] = b[c] + sum(terms)
    assert_allclose(convolve(A, W, b, X), expected, atol=rounding(X), strict=True)


@given(problems(), generators)
def test_relabelling_the_joints_relabels_the_output(problem, rng):
    """conv(P A Pᵀ, P X) = P conv(A, X) for a permutation P: the joints' order means nothing."""
    A, W, b, X = problem
    order = rng.permutation(len(X))
    relabelled = convolve(A[:, order][:, :, order], W, b, X[order])
    assert_allclose(relabelled, convolve(A, W, b, X)[order], atol=rounding(X))


@given(problems(min_K=2), names("sym", "stc", "orth", "sinkhorn"), generators)
def test_the_constraints_respect_a_relabelling_too(problem, name, rng):
    """constraint(P Â Pᵀ) = P constraint(Â) Pᵀ, so the learned layer is equivariant as a whole."""
    A_hat, constraint = problem[0], make_constraint(name)
    order = rng.permutation(A_hat.shape[1])
    relabelled, _ = constraint.forward(A_hat[:, order][:, :, order])
    A, _ = constraint.forward(A_hat)
    assert_allclose(relabelled, A[:, order][:, :, order], atol=rounding(A))


@given(problems(min_K=2, dtypes=st.just(np.float64)), names("sym", "stc", "orth"), generators)
def test_its_gradients_match_finite_differences(problem, name, rng):
    """The gradients for Â, W, b and X are the slopes of the loss, under any constraint."""
    A_hat, W, b, X = problem
    layer = nn.GraphConv(nn.Learned(A_hat, make_constraint(name, gamma=2.0)), W, b)
    Y, cache = layer.forward(X)
    dY = random_like(Y, rng)
    dX, grads = layer.backward(dY, cache)
    for x, dx in [(X, dX), (A_hat, grads["A_hat"]), (W, grads["W"]), (b, grads["b"])]:
        assert_allclose(
            dx, numeric_gradient(lambda: np.sum(dY * layer.forward(X)[0]), x), atol=1e-6
        )
