"""Three routes to ∂E/∂Â: the backward pass, the sparse Jacobian, and finite differences.

Any loss is, to first order, E = Σ G ⊙ A for some G = ∂E/∂A. So a random G tests them all.
"""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from maths.differences import numeric_gradient
from numpy.testing import assert_allclose
from properties.strategies import gammas, generators, moderate, names, random_like, rounding, stacks

from minigcn import make_constraint
from minigcn.constraints import Sinkhorn, Stochastic

pytestmark = pytest.mark.properties
directions = st.sampled_from(["columns", "rows"])
small_stacks = stacks(min_K=2, max_K=3, max_n=4, scales=moderate, dtypes=st.just(np.float64))


def assert_all_three_agree(constraint, A_hat, rng):
    G = random_like(A_hat, rng)
    by_hand, _ = constraint.backward(G, constraint.forward(A_hat)[1])
    by_jacobian = (constraint.jacobian(A_hat) @ G.ravel()).reshape(G.shape)
    by_differences = numeric_gradient(lambda: np.sum(G * constraint.forward(A_hat)[0]), A_hat)
    assert_allclose(by_hand, by_jacobian, atol=1e-11)
    assert_allclose(by_hand, by_differences, atol=1e-6)


@given(names("sym", "stc", "orth"), st.floats(0.1, 5), directions, small_stacks, generators)
def test_backward_jacobian_and_finite_differences_agree(name, gamma, normalise, A_hat, rng):
    """backward(G) = J · vec(G) = the slope of E, for any composition at a moderate γ."""
    assert_all_three_agree(make_constraint(name, gamma, normalise=normalise), A_hat, rng)


@given(st.sampled_from([1, -1]), directions, small_stacks, generators)
def test_they_agree_for_any_h(sign, normalise, A_hat, rng):
    """The same for `stc` with h(x) = 2 ± arctan x, whose Jacobian is not symmetric."""
    stc = Stochastic(lambda x: 2 + sign * np.arctan(x), lambda x: sign / (1 + x * x), normalise)
    assert_all_three_agree(stc, A_hat, rng)


@given(st.integers(1, 4), st.floats(1, 5), small_stacks, generators)
def test_they_agree_for_sinkhorn_before_it_converges(iterations, scale, A_hat, rng):
    """Sinkhorn's gradient is that of the iterations that it ran, not of their limit."""
    assert_all_three_agree(Sinkhorn(iterations), scale * A_hat, rng)


@pytest.mark.parametrize("name", ["sym", "stc", "orth", "sym+orth", "orth+stc", "sinkhorn"])
@given(A_hat=stacks(min_K=2, max_n=5), gamma=gammas, rng=generators)
def test_backward_equals_the_jacobian_at_any_scale(name, A_hat, gamma, rng):
    """backward(G) = J · vec(G) also where finite differences fail: float32, huge γ, huge Â."""
    constraint, G = make_constraint(name, gamma), random_like(A_hat, rng)
    by_hand, _ = constraint.backward(G, constraint.forward(A_hat)[1])
    size = np.abs(G).max() * (gamma if "orth" in name else 1)
    by_jacobian = constraint.jacobian(A_hat) @ G.ravel()
    assert_allclose(by_hand.ravel(), by_jacobian, atol=size * rounding(G))
