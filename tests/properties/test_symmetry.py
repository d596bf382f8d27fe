"""`sym`:  A = (Â + Âᵀ) / 2.  And `sinkhorn`, which is symmetric and stochastic at once."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from properties.strategies import generators, moderate, random_like, rounding, stacks

from minigcn.constraints import Sinkhorn, Symmetric
from minigcn.nn import Powers

pytestmark = pytest.mark.properties
sym = Symmetric()


@given(stacks())
def test_the_matrices_are_symmetric(A_hat):
    """Aₖ = Aₖᵀ, to the last bit."""
    A, _ = sym.forward(A_hat)
    assert_array_equal(A, A.mT)


@given(stacks(), generators)
def test_the_gradient_is_symmetric(A_hat, rng):
    """∂E/∂Âₖ is symmetric even when ∂E/∂Aₖ is not."""
    dA_hat, _ = sym.backward(random_like(A_hat, rng), sym.forward(A_hat)[1])
    assert_array_equal(dA_hat, dA_hat.mT)


@given(stacks())
def test_sym_is_idempotent(A_hat):
    """sym(sym(Â)) = sym(Â), and so J_sym² = J_sym."""
    A, _ = sym.forward(A_hat)
    assert_array_equal(sym.forward(A)[0], A)
    J = sym.jacobian(A_hat).toarray()
    assert_array_equal(J @ J, J)


@given(stacks(max_K=3))
def test_each_matrix_keeps_n_n_plus_one_over_two_degrees_of_freedom(A_hat):
    """J_sym has rank K n (n + 1) / 2: the number of directions in which A can move."""
    K, n, _ = A_hat.shape
    assert np.linalg.matrix_rank(sym.jacobian(A_hat).toarray()) == K * n * (n + 1) // 2


@given(stacks(max_K=1, scales=moderate), st.integers(1, 8))
def test_powers_stay_symmetric(A_hat, K):
    """If A is symmetric, so are A², A³, …"""
    powers, _ = Powers(K).forward(sym.forward(A_hat / A_hat.shape[1])[0])
    assert_allclose(powers, powers.mT, atol=rounding(powers))


@given(stacks(), st.integers(1, 30))
def test_sinkhorn_is_always_symmetric_and_in_range(A_hat, iterations):
    """Aₖ = Aₖᵀ and 0 ≤ Aₖ ≤ 1, whether or not the iterations have converged."""
    A, _ = Sinkhorn(iterations).forward(A_hat)
    assert_array_equal(A, A.mT)
    assert ((A >= 0) & (A <= 1)).all()


@given(stacks(scales=moderate))
def test_sinkhorn_is_doubly_stochastic_for_moderate_logits(A_hat):
    """For Â in [−1, 1], every row and every column sums to 1 within 0.1%."""
    A, _ = Sinkhorn().forward(A_hat)
    assert_allclose([A.sum(axis=1), A.sum(axis=2)], 1, rtol=1e-3)


def test_sinkhorn_reports_that_it_has_not_converged_for_large_logits():
    """Counterexample: two joints that want only the third need more than 30 iterations."""
    A_hat = 100 * np.array([[[0.0, 0, 1], [0, 0, 1], [1, 1, 0]]])
    short, long = Sinkhorn(), Sinkhorn(iterations=1000)
    assert short.violations(short.forward(A_hat)[0])["stochastic"] > 0.4
    assert long.violations(long.forward(A_hat)[0])["stochastic"] < 1e-6
