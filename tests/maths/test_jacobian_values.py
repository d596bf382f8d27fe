"""The sparse Jacobians: their entries, their size, and the orientation that the paper uses."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from minigcn import make_constraint
from minigcn.constraints import Composition, Orthogonal, Sinkhorn, Stochastic, Symmetric

K, n = 3, 4
CONSTRAINTS = {
    **{name: make_constraint(name, 0.7) for name in ("none", "sym", "stc", "orth", "sinkhorn")},
    **{name: make_constraint(name, 0.7) for name in ("sym+orth", "stc+orth", "orth+stc")},
    "stc by rows": Stochastic(normalise="rows"),
    "stc with 2ˣ": Stochastic(np.exp2, lambda x: 0.6931471805599453 * np.exp2(x)),
    "unconverged sinkhorn": Sinkhorn(iterations=2),
}


def test_j_sym_has_ones_for_the_diagonal_where_the_poster_has_halves():
    J = Symmetric().jacobian(np.zeros((1, 2, 2)))
    assert J.toarray().tolist() == [[1, 0, 0, 0], [0, 0.5, 0.5, 0], [0, 0.5, 0.5, 0], [0, 0, 0, 1]]


def test_j_sym_is_right_for_a_matrix_of_integers():
    A_hat = np.arange(4).reshape(1, 2, 2)
    assert make_constraint("sym").jacobian(A_hat).diagonal().tolist() == [1, 0.5, 0.5, 1]


def test_j_stc_links_only_entries_of_one_column():
    J = Stochastic().jacobian(np.log([[[1.0, 3.0], [4.0, 1.0]]]))
    a, b = 1 / 5 * 4 / 5, 3 / 4 * 1 / 4
    assert_allclose(J.toarray(), [[a, 0, -a, 0], [0, b, 0, -b], [-a, 0, a, 0], [0, -b, 0, b]])


def test_j_orth_carries_a_factor_of_gamma():
    J = Orthogonal(gamma=2).jacobian(np.log([[[1.0]], [[2.0]]]))  # shares of 1/5 and 4/5
    assert_allclose(J.toarray(), 2 * 4 / 25 * np.array([[1, -1], [-1, 1]]))


def test_a_composition_multiplies_its_jacobians_in_forward_order(rng):
    A_hat = rng.normal(size=(K, n, n))
    sym, orth = Symmetric(), Orthogonal(2.0)
    expected = sym.jacobian(A_hat) @ orth.jacobian(sym.forward(A_hat)[0])
    assert_allclose(Composition([sym, orth]).jacobian(A_hat).toarray(), expected.toarray())


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_the_jacobian_gives_the_same_gradient_as_backward(name, rng):
    constraint, (A_hat, dA) = CONSTRAINTS[name], rng.normal(size=(2, K, n, n))
    dA_hat, _ = constraint.backward(dA, constraint.forward(A_hat)[1])
    assert_allclose(constraint.jacobian(A_hat) @ dA.ravel(), dA_hat.ravel(), atol=1e-13)


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_the_jacobian_is_sparse_and_keeps_float32(name, rng):
    J = CONSTRAINTS[name].jacobian(rng.normal(size=(K, n, n)).astype(np.float32))
    assert (J.format, J.shape, J.dtype) == ("csr", (K * n * n, K * n * n), np.float32)


@pytest.mark.parametrize(
    "name, count",
    [
        ("none", K * n**2),
        ("sym", K * (2 * n**2 - n)),
        ("orth", K**2 * n**2),
        ("stc", K * n**3),
        ("sym+orth", K**2 * (2 * n**2 - n)),
        ("stc+orth", K**2 * n**3),
        ("orth+stc", K**2 * n**3),
        ("sinkhorn", K * n**4),
    ],
)
def test_the_number_of_non_zeros(name, count, rng):
    assert CONSTRAINTS[name].jacobian(rng.normal(size=(K, n, n))).nnz == count
