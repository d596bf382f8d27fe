"""Correct gradients that other checkers reject, and points where no checker should pass."""

import numpy as np
import pytest

from minigcn import check_gradients, make_constraint, nn


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def single(x):
    return x.astype(np.float32)


X = np.random.default_rng(0).normal(size=12)
FUNCTIONS = {
    "beside a kink": (np.abs, np.sign, np.array([1e-9, -1e-7, 3e-5, -1e-4, 1.0])),
    "on a kink": (np.abs, np.sign, np.zeros(3)),
    "beside a jump": (lambda x: x + np.sign(x), np.ones_like, np.array([1e-7, 0, -1.0])),
    "at a tie": (np.max, lambda x: np.eye(3)[x.argmax()], np.array([2.0, 2.0, 1.0])),
    "at a minimum": (lambda x: ((x - 1) ** 2).sum(), lambda x: 2 * (x - 1), np.ones(4)),
    "beside the domain's edge": (np.log, lambda x: 1 / x, np.array([1e-9, 1e-3, 1e4])),
    "tiny": (np.log, lambda x: 1 / x, 1e-100 * abs(X)),
    "huge": (np.sqrt, lambda x: 0.5 / np.sqrt(x), 1e100 * abs(X)),
    "near overflow": (np.exp, np.exp, 700 + X),
    "far from zero": (np.sin, np.cos, 1e6 + X),
    "steep": (lambda x: np.tanh(1e7 * x), lambda x: 1e7 / np.cosh(1e7 * x) ** 2, 1e-7 * X),
    "rippled": (lambda x: x + np.sin(1e5 * x) / 1e5, lambda x: 1 + np.cos(1e5 * x), X),
    "on a large constant": (lambda x: 1e8 + np.sin(x), np.cos, X),
    "with a hidden cancellation": (lambda x: (np.sin(x) + 1e7) - 1e7, np.cos, X),
    "in float32": (lambda x: np.sin(single(x)), lambda x: np.cos(single(x)), X),
    "partly in float32": (lambda x: x**2 + np.sin(single(x)), lambda x: 2 * x + np.cos(x), X),
    "partly saturated": (sigmoid, lambda x: sigmoid(x) * (1 - sigmoid(x)), 30 * X),
    "of a list of integers": (lambda x: (x**3).sum(), lambda x: 3 * x**2, [1, 2, 3]),
    "of a number": (lambda x: x**3, lambda x: 3 * x**2, 2.0),
    "given as a Jacobian": (np.cumsum, lambda x: np.tri(12), X),
    "constant": (lambda x: (np.exp(x) / np.exp(x).sum()).sum(), np.zeros_like, X),
}


@pytest.mark.parametrize("case", FUNCTIONS)
def test_a_right_derivative_passes(case):
    f, df, x = FUNCTIONS[case]
    report = check_gradients(f, x, gradient=df)
    assert report.ok, report


@pytest.mark.parametrize("case", [case for case in FUNCTIONS if case != "constant"])
def test_the_same_derivative_fails_when_one_percent_off(case):
    f, df, x = FUNCTIONS[case]
    report = check_gradients(f, x, gradient=lambda x: 1.01 * df(x))
    assert report.rows["input"].status == "wrong", report


def test_entries_on_a_kink_are_counted_and_skipped():
    report = check_gradients(nn.ReLU(), np.array([1.0, 0.0, -1.0, 0.0, 2.0]))
    assert report.ok
    assert "skipped 2 of 5 entries" in str(report)


def test_a_bias_that_the_softmax_cancels_is_truly_zero(rng):
    # Each row of logits is shifted by its bias, and then the softmax runs along the rows.
    class Shifted(nn.Dense):
        def forward(self, x):
            return super().forward(x)[0].T, x

        def backward(self, dy, x):
            return super().backward(dy.T, x)

    layer = Shifted(rng.normal(size=(4, 3)), rng.normal(size=3))
    loss = nn.SoftmaxCrossEntropy(np.eye(5)[:, :3])
    report = check_gradients(layer, rng.normal(size=(4, 5)), loss=loss)
    assert report.ok
    assert "truly zero" in report.rows["b"].note


@pytest.mark.parametrize("name", ["orth", "orth+stc", "sym+orth"])
@pytest.mark.parametrize("gamma", [100, 600, 1e4])
def test_a_large_gamma_passes_while_some_edges_are_contested(name, gamma, rng):
    A_hat = rng.normal(scale=0.02, size=(4, 30, 30)).astype(np.float32)
    report = check_gradients(make_constraint(name, gamma), A_hat)
    assert report.ok, report


SATURATED = {
    "crispmax": (make_constraint("orth", 1e6), X.reshape(3, 2, 2)),
    "large crispmax": (make_constraint("orth", 600), np.arange(300.0).reshape(3, 10, 10) / 100),
    "tanh": (nn.Tanh(), 40 + X),
    "dead ReLU": (nn.ReLU(), -abs(X)),
    "a certain loss": (nn.SoftmaxCrossEntropy(np.eye(3)), 45 * np.eye(3)),
}


@pytest.mark.parametrize("case", SATURATED)
def test_saturation_neither_passes_nor_is_called_a_bug(case):
    report = check_gradients(*SATURATED[case])
    assert not report.ok
    assert str(report).startswith("INCONCLUSIVE: nothing to compare")
