"""Whole-number input, and randomness that seldom shows."""

import threading

import numpy as np
import pytest

from minigcn import check_gradients, nn

INDICES = np.array([[0, 2, 2], [3, 0, 2]])


class Embedding:
    def __init__(self, add=np.add.at, dx=lambda x: None):
        self.params, self.add, self.dx = {"E": np.arange(8.0).reshape(4, 2)}, add, dx

    def forward(self, x):
        return self.params["E"][x], x

    def backward(self, dy, x):
        dE = np.zeros_like(self.params["E"])
        self.add(dE, x, dy)
        return self.dx(x), {"E": dE}


@pytest.mark.parametrize("dx", [lambda x: None, np.zeros_like])
def test_indices_are_left_as_they_are_and_the_parameters_are_checked(dx):
    report = check_gradients(Embedding(dx=dx), INDICES)
    assert report.ok and "left as it is" in str(report)
    forgets_repeats = Embedding(add=np.ndarray.__setitem__, dx=dx)
    assert check_gradients(forgets_repeats, INDICES).rows["E"].status == "wrong"


@pytest.mark.parametrize("inside", [False, True], ids=["alone", "in a container"])
def test_a_table_that_belongs_to_the_class_is_checked_and_put_back(inside):
    class Shared(Embedding):
        params = {"E": np.arange(8.0).reshape(4, 2)}

        def __init__(self, add):
            self.add, self.dx = add, lambda x: None

    class Container:
        def __init__(self, inner):
            self.params, self.children = inner.params, [inner]
            self.forward, self.backward = inner.forward, inner.backward

    wrap = Container if inside else lambda layer: layer
    assert check_gradients(wrap(Shared(np.add.at)), INDICES).ok
    assert (
        check_gradients(wrap(Shared(np.ndarray.__setitem__)), INDICES).rows["E"].status == "wrong"
    )
    assert Shared.params["E"].ravel().tolist() == list(range(8))


def test_whole_numbers_that_do_get_a_gradient_are_still_checked(rng):
    class Doubled(nn.Dense):
        def backward(self, dy, x):
            dx, grads = super().backward(dy, x)
            return 2 * dx, grads

    report = check_gradients(Doubled(rng.normal(size=(2, 3)), np.zeros(3)), INDICES)
    assert report.rows["input"].status == "wrong"


class RareDropout:
    params = {}

    def __init__(self, seed, masked):
        self.rng, self.masked = np.random.default_rng(seed), masked

    def forward(self, x):
        kept = self.rng.random(x.shape) > 0.01
        return x * kept, kept

    def backward(self, dy, kept):
        return (dy * kept if self.masked else dy), {}


@pytest.mark.parametrize("masked", [True, False], ids=["right", "wrong"])
@pytest.mark.parametrize("size", [2, 12])
def test_rare_dropout_is_called_random_whether_its_gradient_is_right_or_wrong(rng, size, masked):
    for seed in range(15):
        report = check_gradients(RareDropout(seed, masked), rng.normal(size=size))
        assert "not deterministic" in report.problem and "draw_noise(rng)" in report.problem


@pytest.mark.parametrize("copyable", [True, False])
def test_dropout_is_checked_with_its_mask_and_left_without_one(rng, copyable):
    class Forgetful(nn.Dropout):
        def backward(self, dy, scale):
            return dy, {}

    x = rng.normal(size=20)
    for kind, status in ((nn.Dropout, "ok"), (Forgetful, "wrong")):
        network = nn.Sequential(dropout=kind(0.5))
        network.lock = None if copyable else threading.Lock()
        assert check_gradients(network, x).rows["input"].status == status
        assert np.array_equal(network.forward(x)[0], x)


class Sometimes:
    """y = x + x², whose second term is there in only one of the draws that are made."""

    def __init__(self, chosen, factor):
        self.params, self.factor, self.kept = {}, factor, False
        draws = iter(np.arange(8) == chosen)
        self.next_draw = lambda: next(draws)  # copies of the layer share a function

    def draw_noise(self, rng):
        self.kept = self.next_draw()

    def forward(self, x):
        return x + self.kept * x**2, x

    def backward(self, dy, x):
        return dy * (1 + self.kept * self.factor * x), {}


@pytest.mark.parametrize("chosen", [0, 7])
def test_a_branch_that_most_draws_skip_is_still_checked(chosen, rng):
    x = rng.normal(size=3)
    assert check_gradients(Sometimes(chosen, 2), x).ok
    assert check_gradients(Sometimes(chosen, 1), x).rows["input"].status == "wrong"
