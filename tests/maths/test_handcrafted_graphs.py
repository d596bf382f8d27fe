"""The handcrafted operators, on a path of three joints and on the real skeleton."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from minigcn import make_constraint
from minigcn.constraints.orthogonal import overlap
from minigcn.nn import graphs
from minigcn.skeletons.layouts import SBU

PATH = np.array([[0.0, 1, 0], [1, 0, 1], [0, 1, 0]])
WALK = np.array([[1 / 2, 1 / 3, 0], [1 / 2, 1 / 3, 1 / 2], [0, 1 / 3, 1 / 2]])
BONES = SBU.adjacency()


def powers(M, K):
    return np.stack([np.linalg.matrix_power(M, k) for k in range(1, K + 1)])


def test_each_bone_is_divided_by_the_root_of_both_degrees():
    assert_allclose(graphs.normalised(PATH), PATH / np.sqrt(2))


def test_a_joint_with_no_bones_gets_zeros():
    B = np.array([[0.0, 1, 0], [1, 0, 0], [0, 0, 0]])
    assert graphs.normalised(B).tolist() == B.tolist()


def test_kipf_adds_self_loops_first():
    r = 6**-0.5
    assert_allclose(graphs.kipf(PATH), [[[1 / 2, r, 0], [r, 1 / 3, r], [0, r, 1 / 2]]])


def test_sgc_is_one_power_of_kipf():
    S = graphs.kipf(PATH)
    assert_allclose(graphs.sgc(PATH, hops=3), S @ S @ S, strict=True)


@pytest.mark.parametrize("K", [1, 2, 5])
def test_chebyshev_polynomials_are_cosines_of_the_rescaled_spectrum(K):
    B = np.array([[0.0, 1, 1, 0], [1, 0, 1, 0], [1, 1, 0, 1], [0, 0, 1, 0]])  # so λ_max < 2
    values, V = np.linalg.eigh(np.eye(4) - graphs.normalised(B))
    angles = np.arccos(np.clip(2 * values / values.max() - 1, -1, 1))
    expected = np.stack([V * np.cos(k * angles) @ V.T for k in range(K)])  # Tₖ(cos θ) = cos kθ
    assert_allclose(graphs.chebyshev(B, K), expected, atol=1e-12, strict=True)


@pytest.mark.parametrize(
    "name, before, after",
    [
        ("none", "none", "none"),
        ("stc", "stc", "none"),
        ("sym+stc", "sym+stc", "none"),
        ("orth", "none", "orth"),
        ("sym+orth", "sym", "orth"),
        ("orth+stc", "none", "orth+stc"),
        ("orth+sym+orth", "none", "orth+sym+orth"),
    ],
)
def test_orth_and_what_follows_it_act_after_the_powers(name, before, after):
    assert graphs.split_at_powers(name) == (before, after)


@pytest.mark.parametrize("name", ["none", "stc"])
def test_hpm_is_the_powers_of_the_random_walk(name):
    assert_allclose(graphs.handcrafted_powers(PATH, 3, name, 1.0), powers(WALK, 3))


@pytest.mark.parametrize("name", ["none", "stc"])
def test_hpm_walks_a_weighted_directed_graph_by_its_columns(name):
    (M,) = graphs.handcrafted_powers(np.array([[0.0, 3], [0, 0]]), 1, name, 1.0)
    assert_allclose(M, [[1, 3 / 4], [0, 1 / 4]])


def test_hpm_sym_takes_powers_of_the_symmetrised_walk():
    assert_allclose(graphs.handcrafted_powers(PATH, 3, "sym", 1.0), powers((WALK + WALK.T) / 2, 3))


def test_hpm_stc_only_rescales_the_weights():
    M = (WALK + WALK.T) / 2
    assert_allclose(graphs.handcrafted_powers(PATH, 2, "sym+stc", 1.0), powers(M / M.sum(0), 2))


def test_hpm_orth_is_crispmax_of_the_powers_on_their_own_edges():
    stack = powers(WALK, 2)
    shares = np.exp(5 * stack) / np.exp(5 * stack).sum(axis=0) * (stack > 0)
    assert_allclose(graphs.handcrafted_powers(PATH, 2, "orth", 5.0), shares)
    A = graphs.handcrafted_powers(PATH, 2, "orth+stc", 5.0)
    assert_allclose(A, shares / shares.sum(axis=1, keepdims=True))


def test_hpm_stc_keeps_the_bones_as_its_support():
    (A,) = graphs.handcrafted_powers(BONES, 1, "stc", 1.0)
    assert np.array_equal(A > 0, BONES + np.eye(30) > 0)


@pytest.mark.parametrize(
    "name", ["sym", "stc", "orth", "sinkhorn", "sym+orth", "orth+stc", "orth+sinkhorn"]
)
@pytest.mark.parametrize("gamma", [1.0, 1e4])
def test_no_constraint_gives_hpm_a_new_edge(name, gamma):
    A = graphs.handcrafted_powers(BONES, 4, name, gamma)
    within_reach = powers(BONES + np.eye(30), 4) > 0
    assert np.isfinite(A).all()
    assert not A[~within_reach].any()


@pytest.mark.parametrize(
    "name, kept",
    [
        ("sym", "symmetric"),
        ("sym+orth", "symmetric"),
        ("stc", "stochastic"),
        ("orth+stc", "stochastic"),
        ("sinkhorn", "symmetric"),
        ("sinkhorn", "stochastic"),
    ],
)
def test_hpm_has_the_property_that_its_constraint_promises(name, kept):
    A = graphs.handcrafted_powers(BONES, 4, name, 600.0)
    assert make_constraint(name).violations(A)[kept] < 1e-6


@pytest.mark.parametrize("name, shared", [("orth", 122), ("sym+orth", 80), ("orth+stc", 98)])
def test_hpm_is_only_partly_orthogonal(name, shared):
    """Crispmax needs a lead, and the powers of a fixed walk often give an edge close weights."""
    A = graphs.handcrafted_powers(BONES, 4, name, 600.0)
    assert np.count_nonzero(A.any(axis=0)) == 370
    assert np.count_nonzero(overlap(A) > 0.01) == shared
