import subprocess
import sys

import numpy as np
import pytest
from own_parts import Squash

from minigcn.constraints import Orthogonal, Stochastic, Symmetric
from minigcn.constraints.composition import CONSTRAINTS
from minigcn.errors import InputError
from minigcn.testing import check_constraint


@pytest.mark.parametrize("name", [*CONSTRAINTS, "orth+stc", "orth+rows", "sym+orth"])
def test_our_own_constraints_pass(name):
    check_constraint(name, shapes=[(1, 3), (3, 4)])


class TopThree:
    params = {}

    def forward(self, A_hat):
        kept = A_hat >= np.sort(A_hat, axis=2)[..., [-3]]
        return A_hat * kept, kept

    def backward(self, dA, kept):
        return dA * kept, {}


@pytest.mark.parametrize("constraint", [Squash, Squash(2.0), TopThree])
def test_a_right_constraint_passes_as_a_class_or_an_object(constraint):
    check_constraint(constraint)


def altered(base, **members):
    return type("Altered", (base,), members)


def naive_softmax(self, A_hat):
    A = np.exp(A_hat) / np.exp(A_hat).sum(axis=1, keepdims=True)
    return A, (A, A)


def wrong_for_t(self, dA, cache):
    return Squash.backward(self, dA, cache)[0], {"t": np.array(0.0)}


def remembering(self, A_hat):
    A, self.kept = TopThree.forward(self, A_hat)
    return A, None


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        (altered(Symmetric, backward=lambda self, dA, _: (dA, {})), "wrong for input"),
        (altered(Squash, backward=wrong_for_t), "wrong for t"),
        (altered(Stochastic, forward=naive_softmax), "NaN or infinity"),
        (altered(Squash, guarantees=("symmetric",)), "promises to be symmetric"),
        (altered(Squash, guarantees=("orthogonal",)), "promises to be orthogonal"),
        (altered(Squash, guarantees=("sparse",)), "needs a `violations`"),
        (altered(Squash, forward=lambda self, A: (A[0], None)), "has shape"),
        (altered(Squash, forward=lambda self, A: A.nothing), "raised AttributeError"),
        (altered(Orthogonal, jacobian=lambda self, A: np.eye(A.size)), "differs from what back"),
        (
            altered(TopThree, forward=remembering, backward=lambda s, dA, _: (dA * s.kept, {})),
            "use the cache",
        ),
    ],
)
def test_a_fault_is_named_with_its_counterexample(constraint, message):
    with pytest.raises(AssertionError, match=f"(?s){message}.*counterexample is Â =\narray"):
        check_constraint(constraint)


class WithoutT(Squash):
    def __init__(self):
        self.params, self.divisor = {"t": np.array(1.0)}, 1.0

    def backward(self, dA, cache):
        dA_hat, grads = super().backward(dA, cache)
        return dA_hat / self.params["t"], grads


def gamma_written_as_2(self, dA, cache):
    return Orthogonal.backward(self, dA, (cache[0], 2.0))


def clipped(limit, masked):
    return altered(
        TopThree,
        forward=lambda self, A: (A.clip(-limit, limit), abs(A) < (limit if masked else np.inf)),
    )


class Blend:
    """A = the symmetric part of Â, plus w Â. It is symmetric only while w stays at 0."""

    guarantees, params = ("symmetric",), {"w": np.array(0.0)}

    def forward(self, A_hat):
        return (A_hat + A_hat.mT) / 2 + self.params["w"] * A_hat, A_hat

    def backward(self, dA, A_hat):
        return (dA + dA.mT) / 2 + self.params["w"] * dA, {"w": np.sum(dA * A_hat)}


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        (WithoutT, r"constant factor.*with t = 0\.[5-8]"),
        (altered(Orthogonal, backward=gamma_written_as_2), "constant factor.*with γ = 5.3"),
        (clipped(5, masked=False), "is a mask"),
        (clipped(500, masked=False), "is a mask"),
        (Blend, "promises to be symmetric.*with w = "),
    ],
)
def test_a_fault_that_hides_at_the_start_is_found(constraint, message):
    with pytest.raises(AssertionError, match=f"(?s){message}"):
        check_constraint(constraint, shapes=[(2, 3)])
    assert Blend.params["w"] == 0  # it cannot be copied, so it was moved and put back


def test_a_parameter_may_have_a_domain_and_a_clip_its_mask():
    class Root(Squash):
        def forward(self, A_hat):
            return np.sqrt(self.params["t"]) * A_hat, A_hat

        def backward(self, dA, A_hat):
            root = np.sqrt(self.params["t"])
            return root * dA, {"t": np.sum(dA * A_hat) / (2 * root)}

    check_constraint(Root, shapes=[(2, 3)])
    check_constraint(clipped(5, masked=True), shapes=[(2, 3)])


def test_shapes_that_leave_nothing_to_try_are_refused():
    with pytest.raises(InputError, match="K ≥ 2"):
        check_constraint("orth", shapes=[(1, 4)])


WITH_NUMPY_ALONE = """
import sys
others = ["scipy", "matplotlib", "PIL", "joblib", "threadpoolctl", "tqdm"]
sys.modules.update(dict.fromkeys(others))  # None blocks each
import numpy as np
import minigcn
from minigcn.constraints import Symmetric

for name in ["sym", "orth+stc"]:
    minigcn.testing.check_constraint(name, shapes=[(2, 3)])
print(minigcn.check_gradients(np.sin, np.ones(3), gradient=np.sin))
dense = type("Dense", (Symmetric,), {"jacobian": lambda self, A_hat: np.eye(A_hat.size)})
try:
    minigcn.testing.check_constraint(dense, shapes=[(1, 2)])
except AssertionError as error:
    print(error)
"""


def test_both_checks_run_without_scipy_or_matplotlib():
    printed = subprocess.check_output([sys.executable, "-c", WITH_NUMPY_ALONE], encoding="utf-8")
    assert "FAILED: the gradient is wrong" in printed and "differs from what backward" in printed
