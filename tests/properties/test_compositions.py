"""A composition keeps what its `guarantees` promise. Counterexamples show what it does not."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, note
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from properties.strategies import gammas, generators, moderate, names, random_like, rounding, stacks

from minigcn import make_constraint, nn
from minigcn.constraints import Composition, Orthogonal, Stochastic, Symmetric, tight_gamma
from minigcn.constraints.orthogonal import overlap

pytestmark = pytest.mark.properties

DELTA = EPSILON = 0.01
GAMMA = tight_gamma(DELTA, EPSILON)
THE_PAPERS = ["sym", "stc", "orth", "sym+orth", "orth+stc"]
UP_TO_THREE_STEPS = [
    "+".join(steps) for size in (1, 2, 3) for steps in product(["sym", "stc", "orth"], repeat=size)
]


def assert_promises_kept(constraint, A_hat, sums_within=0.0):
    A, _ = constraint.forward(A_hat)
    if "symmetric" in constraint.guarantees:
        assert_allclose(A, A.mT, atol=rounding(A))
    if "stochastic" in constraint.guarantees:
        assert (A >= 0).all()
        assert_allclose(A.sum(axis=1), 1, rtol=rounding(A) + sums_within)
    if "orthogonal" in constraint.guarantees:
        # Dividing by column sums that are a little under 1 can add up to 9% when K ≤ 5.
        allowed = EPSILON * (1.09 if "stochastic" in constraint.guarantees else 1.001)
        assert (overlap(A)[promised_edges(constraint, A_hat)] <= allowed).all()


def promised_edges(constraint, A_hat):
    """(n, n): where orthogonality is promised. It has conditions, which the other two do not."""
    last = max(i for i, step in enumerate(constraint.steps) if isinstance(step, Orthogonal))
    scores, _ = Composition(constraint.steps[:last]).forward(A_hat)
    # One matrix must lead the others by δ, and by enough that rounding cannot hide it.
    runner_up = np.sort(scores, axis=0)[-2]
    wins = scores - runner_up >= DELTA + rounding(scores) * np.abs(runner_up)
    edges = wins.any(axis=0)
    if "stochastic" in constraint.guarantees:  # and each matrix must win somewhere in the column
        edges &= wins.any(axis=1).all(axis=0)
    return edges


@given(stacks(min_K=2))
def test_a_composition_keeps_its_promises(A_hat):
    """Every property in `guarantees` holds, for any Â and any composition."""
    for name in UP_TO_THREE_STEPS:
        note(name)
        assert_promises_kept(make_constraint(name, GAMMA), A_hat)


@pytest.mark.parametrize("name", [*THE_PAPERS, "stc+orth", "sym+orth+stc"])
@given(stacks(min_K=2), st.sampled_from([nn.SGD, nn.Adam]), st.floats(1e-4, 100), generators)
def test_no_optimiser_step_can_break_a_promise(name, A_hat, Optimiser, rate, rng):
    """The properties hold after every step, whatever the optimiser, the rate and the loss."""
    constraint = make_constraint(name, GAMMA)
    source = nn.Learned(A_hat, constraint)
    optimiser = Optimiser(source.params)
    for _ in range(4):
        A, cache = source.forward()
        _, grads = source.backward(random_like(A, rng), cache)
        optimiser.step(grads, {"A_hat": rate})
        assert_promises_kept(constraint, source.params["A_hat"])


@given(
    st.sampled_from(["sinkhorn+sym", "sinkhorn+orth", "sinkhorn+stc", "orth+sinkhorn"]),
    stacks(min_K=2, scales=moderate),
)
def test_compositions_with_sinkhorn_keep_their_promises_for_moderate_logits(name, A_hat):
    """The same, except that Sinkhorn's sums are only within 0.1% of 1."""
    assert_promises_kept(make_constraint(name, GAMMA), A_hat, sums_within=1e-3)


@pytest.mark.parametrize("name", [*THE_PAPERS, "stc+orth", "sinkhorn"])
@given(A_hat=stacks(min_K=2, max_n=4, scales=st.just(1e4)), rng=generators)
def test_huge_logits_give_finite_results_of_the_same_dtype(name, A_hat, rng):
    """At γ = 10,000 and Â = ±10,000, A, its gradient and J are finite, and keep Â's dtype."""
    constraint = make_constraint(name, gamma=1e4)
    A, cache = constraint.forward(A_hat)
    dA_hat, _ = constraint.backward(random_like(A, rng), cache)
    for result in (A, dA_hat, constraint.jacobian(A_hat).data):
        assert np.isfinite(result).all()
        assert result.dtype == A_hat.dtype


@given(names("sym", "stc", "orth"), stacks(min_K=2), gammas)
def test_violations_report_exactly_the_promised_properties(name, A_hat, gamma):
    """`violations` has one number for each guarantee. Only the overlap can exceed rounding."""
    constraint = make_constraint(name, gamma)
    A, _ = constraint.forward(A_hat)
    measured = constraint.violations(A)
    assert tuple(measured) == constraint.guarantees
    assert measured.get("symmetric", 0) <= rounding(A)
    assert measured.get("stochastic", 0) <= rounding(A)


# Counterexamples. Every edge has a clear winner, and each matrix wins in each column.
FIRST = np.array([[3.0, 1, -2], [-1, -3, 1], [2, -2, -1]])
A_HAT = np.stack([FIRST, -FIRST])
MEASURE = {"symmetric": Symmetric(), "stochastic": Stochastic(), "orthogonal": Orthogonal()}


def violation(name, of, A_hat=A_HAT):
    A, _ = make_constraint(name, GAMMA).forward(A_hat)
    return MEASURE[of].violations(A)[of]


@pytest.mark.parametrize(
    "name, lost",
    [
        ("stc+orth", "stochastic"),
        ("orth+sym", "orthogonal"),
        ("sym+stc", "symmetric"),
        ("stc+sym", "stochastic"),
        ("sym+orth+stc", "symmetric"),
        ("orth+stc+stc", "orthogonal"),
        ("orth+sinkhorn", "orthogonal"),
    ],
)
def test_a_later_step_can_undo_an_earlier_one(name, lost):
    """The property holds before the last step and not after it, so it is not promised."""
    but_last = name.rpartition("+")[0]
    assert violation(but_last, of=lost) < 1e-9
    assert violation(name, of=lost) > 0.05
    assert lost not in make_constraint(name).guarantees


def test_exp_of_crispmax_would_overlap_again():
    """exp(0) = 1 refills the edges that crispmax emptied. So `orth+stc` divides by the sum."""
    A, _ = Composition([Orthogonal(GAMMA), Stochastic()]).forward(A_HAT)
    assert overlap(A).min() > 0.05
    assert violation("orth+stc", of="orthogonal") < 1e-9


def test_orth_stc_overlaps_if_a_matrix_wins_nothing_in_a_column():
    """The loser's column must still sum to 1, so it lands on edges that the winner holds."""
    A_hat = np.stack([np.ones((2, 2)), np.zeros((2, 2))])
    assert violation("orth", of="orthogonal", A_hat=A_hat) == 0
    assert violation("orth+stc", of="orthogonal", A_hat=A_hat) == 0.25
