"""`stc`:  Aᵢⱼ = h(Âᵢⱼ) / Σ_q h(Â_qj).  Axis 1 of a stack runs down a column."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from properties.strategies import generators, moderate, random_like, rounding, stacks

from minigcn.constraints import Stochastic
from minigcn.nn import Powers

pytestmark = pytest.mark.properties
stc = Stochastic()


@given(stacks())
def test_entries_are_probabilities(A_hat):
    """0 ≤ Aᵢⱼ ≤ 1."""
    A, _ = stc.forward(A_hat)
    assert ((A >= 0) & (A <= 1)).all()


@given(stacks())
def test_columns_sum_to_one(A_hat):
    """Σᵢ Aᵢⱼ = 1."""
    A, _ = stc.forward(A_hat)
    assert_allclose(A.sum(axis=1), 1, rtol=rounding(A))


@given(stacks(), st.sampled_from([1, -1]))
def test_any_positive_monotonic_h_will_do(A_hat, sign):
    """Columns are distributions for h(x) = 2 ± arctan x too, rising or falling."""
    other = Stochastic(lambda x: 2 + sign * np.arctan(x), lambda x: sign / (1 + x * x))
    A, _ = other.forward(A_hat)
    assert (A > 0).all()
    assert_allclose(A.sum(axis=1), 1, rtol=rounding(A))


@given(stacks(), generators)
def test_shifting_a_column_changes_nothing(A_hat, rng):
    """stc(Â + cⱼ) = stc(Â), because exp(cⱼ) cancels."""
    shifted = A_hat + 10 * random_like(A_hat[:, :1], rng)
    lost_in_the_sum = rounding(A_hat) * (1 + np.abs(shifted).max() / 50)
    assert_allclose(stc.forward(shifted)[0], stc.forward(A_hat)[0], atol=lost_in_the_sum)


@given(stacks(), generators)
def test_the_gradient_never_shifts_a_column(A_hat, rng):
    """Σᵢ ∂E/∂Âᵢⱼ = 0: a move that cannot change A cannot change the loss."""
    A, cache = stc.forward(A_hat)
    dA_hat, _ = stc.backward(random_like(A, rng), cache)
    assert_allclose(dA_hat.sum(axis=1), 0, atol=rounding(A))


@given(stacks(), generators)
def test_mass_is_conserved(A_hat, rng):
    """Σᵢ (A x)ᵢ = Σᵢ xᵢ: each joint shares out its signal, and none is lost."""
    A, _ = stc.forward(A_hat)
    x = random_like(A[0, 0], rng)
    assert_allclose((A @ x).sum(axis=1), x.sum(), atol=rounding(A) * np.abs(x).sum())


@given(stacks(), generators)
def test_normalising_rows_gives_a_mean_over_neighbours(A_hat, rng):
    """When rows sum to 1, min x ≤ (A x)ᵢ ≤ max x."""
    A, _ = Stochastic(normalise="rows").forward(A_hat)
    x = random_like(A[0, 0], rng)
    assert_allclose(A @ x, np.clip(A @ x, x.min(), x.max()), rtol=rounding(A))


def test_normalising_columns_does_not_give_a_mean():
    """Counterexample: if both joints send everything to the first, it gets their sum."""
    A, _ = stc.forward(np.array([[[100.0, 100.0], [0.0, 0.0]]]))
    assert (A @ [1, 1]).tolist() == [[2, 0]]


@given(stacks(max_K=1), st.integers(1, 8))
def test_powers_stay_stochastic(A_hat, K):
    """If A is stochastic, so are A², A³, …: several steps of a random walk are a random walk."""
    powers, _ = Powers(K).forward(stc.forward(A_hat)[0])
    assert (powers >= 0).all()
    assert_allclose(powers.sum(axis=1), 1, rtol=K * rounding(powers))


@given(stacks(scales=moderate))
def test_the_log_undoes_stc(A_hat):
    """stc(log A) = A for a positive stochastic A, so every such A can be learned."""
    weights = 2 + A_hat
    A = weights / weights.sum(axis=1, keepdims=True)
    assert_allclose(stc.forward(np.log(A))[0], A, rtol=rounding(A))
