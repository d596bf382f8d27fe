"""`orth`:  Aₖ = exp(γ Âₖ) ⊘ Σᵣ exp(γ Âᵣ).

The *overlap* at an edge is the largest Aₖ Aᵣ with k ≠ r. A is ε-orthogonal if no overlap exceeds ε.
"""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from properties.strategies import decided_stacks, gammas, generators, rounding, stacks

from minigcn import make_constraint
from minigcn.constraints import Orthogonal, paper_gamma, tight_gamma
from minigcn.constraints.orthogonal import overlap

pytestmark = pytest.mark.properties
deltas, epsilons = st.floats(0.01, 1), st.floats(1e-4, 0.24)
SLACK = 1.001  # float32 holds a lead of 0.01 between numbers near 1 to about five digits


def crispmax(A_hat, gamma):
    return Orthogonal(gamma).forward(A_hat)[0]


@given(stacks(min_K=2), gammas)
def test_the_operators_sum_to_one(A_hat, gamma):
    """Aₖ ≥ 0 and Σₖ Aₖ = 1 at every edge: the matrices share it."""
    A = crispmax(A_hat, gamma)
    assert (A >= 0).all()
    assert_allclose(A.sum(axis=0), 1, rtol=rounding(A))


@given(stacks(min_K=2))
def test_overlap_is_the_largest_product_of_two_matrices(A):
    """`overlap` equals its definition, so the tests below may lean on it."""
    products = [np.abs(one * other) for one, other in combinations(A, 2)]
    assert np.array_equal(overlap(A), np.max(products, axis=0))


@given(deltas, epsilons, st.data())
def test_the_tight_bound_gives_epsilon_orthogonality(delta, epsilon, data):
    """If every edge has a lead of δ, γ = tight_gamma(δ, ε) gives Aₖ ⊙ Aᵣ ≤ ε, for any K."""
    A = crispmax(data.draw(decided_stacks(delta)), tight_gamma(delta, epsilon))
    assert overlap(A).max() <= epsilon * SLACK


@given(deltas, epsilons, st.data())
def test_the_papers_bound_gives_epsilon_orthogonality(delta, epsilon, data):
    """If every edge has a lead of δ, γ = paper_gamma(δ, ε, K) gives Aₖ ⊙ Aᵣ ≤ ε."""
    A_hat = data.draw(decided_stacks(delta))
    A = crispmax(A_hat, paper_gamma(delta, epsilon, K=len(A_hat)))
    assert overlap(A).max() <= epsilon * SLACK


@given(deltas, epsilons, st.integers(2, 8))
def test_the_tight_bound_fails_just_below(delta, epsilon, K):
    """With two rivals δ apart and the rest far behind, 99% of tight_gamma is not enough."""
    A_hat = np.array([delta, 0] + [-1e4] * (K - 2)).reshape(K, 1, 1)
    gamma = tight_gamma(delta, epsilon)
    assert_allclose(overlap(crispmax(A_hat, gamma)), epsilon)
    assert overlap(crispmax(A_hat, 0.99 * gamma)) > epsilon


@given(deltas, epsilons, st.integers(2, 64))
def test_the_papers_bound_is_the_more_cautious(delta, epsilon, K):
    """paper_gamma > tight_gamma."""
    assert paper_gamma(delta, epsilon, K) > tight_gamma(delta, epsilon)


@given(stacks(min_K=2, max_K=2), gammas, st.floats(1, 100))
def test_the_overlap_of_two_matrices_falls_as_gamma_grows(A_hat, gamma, factor):
    """With K = 2, a larger γ raises the overlap at no edge."""
    A_hat = A_hat - A_hat[0]  # the same A, with no digits lost in γ Â₀ − γ Â₁
    before, after = (overlap(crispmax(A_hat, g)) for g in (gamma, factor * gamma))
    assert (after <= before + rounding(A_hat)).all()


@given(stacks(min_K=2), gammas, st.floats(1, 100))
def test_the_total_overlap_falls_as_gamma_grows(A_hat, gamma, factor):
    """For any K, a larger γ raises Σ Aₖ Aᵣ, summed over the pairs, at no edge."""
    A_hat = A_hat - A_hat.max(axis=0)
    before, after = (
        sum(one * other for one, other in combinations(crispmax(A_hat, g), 2))
        for g in (gamma, factor * gamma)
    )
    assert (after <= before + rounding(A_hat)).all()


def test_with_three_matrices_the_largest_overlap_can_rise_at_first():
    """Counterexample: two close rivals both gain while the third drops out."""
    A_hat = np.array([1.0, 0.99, 0.0]).reshape(3, 1, 1)
    low, middle, high = (overlap(crispmax(A_hat, gamma)) for gamma in (0.1, 10, 1000))
    assert high < low < middle


@given(stacks(max_K=1), gammas)
def test_no_gamma_breaks_a_tie(A_hat, gamma):
    """Without a lead nothing is promised: two equal matrices overlap by ¼ at any γ."""
    A = crispmax(np.concatenate([A_hat, A_hat]), gamma)
    assert (overlap(A) == 0.25).all()


@given(deltas, epsilons, st.data())
def test_orth_stc_is_orthogonal_if_each_matrix_wins_in_each_column(delta, epsilon, data):
    """Then Aₖ ⊙ Aᵣ ≤ ε / w², where w = 1 / (1 + (K − 1) exp(−γδ)) is a winner's least share."""
    A_hat = data.draw(decided_stacks(delta, everyone_wins=True))
    gamma = tight_gamma(delta, epsilon)
    A, _ = make_constraint("orth+stc", gamma).forward(A_hat)
    w = 1 / (1 + (len(A) - 1) * np.exp(-gamma * delta))  # so no column is divided by less than w
    assert overlap(A).max() <= epsilon / w**2 * SLACK


@given(decided_stacks(delta=0.5, everyone_wins=True), generators)
def test_the_aggregates_are_linearly_independent(A_hat, rng):
    """If the joints' features are independent, so are a joint's K aggregates (Aₖ X)ᵤ.

    This is the poster's reason for orthogonality. Each Aₖ must give the joint some neighbour.
    """
    K, n, _ = A_hat.shape
    X = rng.normal(size=(n, n + 3))  # more features than joints: the rows are independent
    aggregates = crispmax(A_hat, gamma=600) @ X
    for u in range(n):
        assert np.linalg.matrix_rank(aggregates[:, u]) == K


def test_without_orthogonality_the_aggregates_can_be_redundant():
    """Counterexample: tied matrices gather the same thing K times, even from independent joints."""
    aggregates = crispmax(np.zeros((3, 4, 4)), gamma=600) @ np.eye(4)
    assert np.linalg.matrix_rank(aggregates[:, 0]) == 1
