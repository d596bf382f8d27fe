"""Planted bugs. Each must fail, in the right gradient, with the right explanation."""

import numpy as np
import pytest

from minigcn import check_gradients, nn
from minigcn.constraints import Orthogonal, Stochastic, Symmetric


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def planted(base, *args, **methods):
    """An instance of `base` with some methods replaced."""
    return type("Planted", (base,), methods)(*args)


def dense(W=(4, 3), **formulas):
    """A dense layer with the formula for dx, dW or db replaced."""

    def backward(self, dy, x):
        dx, grads = nn.Dense.backward(self, dy, x)
        both = {"dx": dx, "dW": grads["W"], "db": grads["b"]}
        both |= {name: f(self.params["W"], x, dy) for name, f in formulas.items()}
        return both["dx"], {"W": both["dW"], "b": both["db"]}

    return planted(nn.Dense, normal(*W), normal(W[1]), backward=backward), normal(W[0], 5)


def constraint(base, formula, *args):
    """A constraint whose backward pass is formula(G, A)."""

    def backward(self, G, cache):
        return formula(G, cache and cache[0]), {}

    return planted(base, *args, backward=backward), normal(3, 4, 4)


def entrywise(base, formula):
    return planted(base, backward=lambda self, dy, cache: (formula(dy, cache), {})), normal(4, 5)


def loss(formula):
    def backward(self, dE, p):
        return formula(dE, p, self.targets), {}

    targets = np.eye(3)[:, [0, 1, 2, 0, 1]]
    return planted(nn.SoftmaxCrossEntropy, targets, backward=backward), normal(3, 5)


def scaled_at(gradient, index, factor):
    gradient[index] *= factor
    return gradient


def softmax_backward(G, A, axis):
    return A * (G - (G * A).sum(axis, keepdims=True))


def unflatten_in_the_wrong_order(self, dy, shape):
    return dy.T.reshape(shape), {}


def powers_as_if_they_commuted(self, dA, powers):
    return dA[:1] + 2 * powers[0].mT @ dA[1:], {}


I = np.eye(4)
BUGS = {
    "missing gamma": (
        constraint(Orthogonal, lambda G, A: softmax_backward(G, A, 0), 2.5),
        "input", "a factor of γ = 2.5 is missing",
    ),
    "missing half": (
        constraint(Symmetric, lambda G, _: G + G.mT), "input", "a factor of ½ is missing"
    ),
    "missing mean": (loss(lambda dE, p, t: dE * (p - t)), "input", "1/5 (a mean over 5) is miss"),
    "mean for a sum": (dense(db=lambda W, x, dy: dy.mean(1)), "b", "1/5 (a mean over 5) is extra"),
    "sign": (loss(lambda dE, p, t: dE * (t - p) / 5), "input", "the sign is flipped"),
    "1% everywhere": (dense(dW=lambda W, x, dy: 1.01 * x @ dy.T), "W", "hand = 1.01 × numerical"),
    "0.1% in one entry": (
        dense(dW=lambda W, x, dy: scaled_at(x @ dy.T, (2, 1), 1.001)),
        "W", "one entry is wrong: there, hand = 1.001 ×",
    ),
    "1% in one term": (
        constraint(Stochastic, lambda G, A: A * (G - 1.01 * (G * A).sum(1, keepdims=True))),
        "input", "proportional to the output, with a factor for each column",
    ),
    "transposed gradient": (dense((4, 4), dW=lambda W, x, dy: dy @ x.T), "W", "is transposed"),
    "transposed large gradient": (
        dense((30, 30), dW=lambda W, x, dy: dy @ x.T), "W", "is transposed"
    ),
    "transposed factor": (
        dense((4, 4), dx=lambda W, x, dy: W.T @ dy), "input", "the Jacobian is transposed"
    ),
    "the poster's half on the diagonal": (
        constraint(Symmetric, lambda G, _: (G + G.mT) / 2 * (1 - I / 2)),
        "input", "only the diagonal is wrong: there, hand = 0.5 ×",
    ),
    "softmax taken as entrywise": (
        constraint(Stochastic, lambda G, A: A * (1 - A) * G),
        "input", "only the Jacobian's diagonal is there",
    ),
    "softmax without its own term": (
        constraint(Stochastic, lambda G, A: softmax_backward(G, A, 1) - A * G),
        "input", "only the Jacobian's diagonal is wrong",
    ),
    "softmax over the wrong axis": (
        constraint(Stochastic, lambda G, A: softmax_backward(G, A, 2)), "input", "the wrong axis"
    ),
    "zeros behind a softmax": (constraint(Stochastic, lambda G, A: 0 * G), "input", "all zeros"),
    "a loop that stops early": (
        constraint(Symmetric, lambda G, _: scaled_at((G + G.mT) / 2, 2, 0)),
        "input", "only index 2 of axis 0 is wrong",
    ),
    "ReLU without its mask": (entrywise(nn.ReLU, lambda dy, _: dy), "input", "is a mask"),
    "ReLU masked by dy": (
        entrywise(nn.ReLU, lambda dy, _: dy * (dy > 0)), "input", "not linear in dy"
    ),
    "tanh without its square": (
        entrywise(nn.Tanh, lambda dy, y: dy * (1 - y)), "input", "the formula for that slope"
    ),
    "no chain rule": (entrywise(nn.Tanh, lambda dy, y: 1 - y * y), "input", "ignores dy"),
    "reshape for a transpose": (
        (planted(nn.Flatten, backward=unflatten_in_the_wrong_order), normal(2, 3, 4)),
        "input", "in the wrong order",
    ),
    "matrices taken to commute": (
        (planted(nn.Powers, 2, backward=powers_as_if_they_commuted), normal(1, 3, 3)),
        "input", "no clear pattern",
    ),
}  # fmt: skip


@pytest.mark.parametrize("bug", BUGS)
def test_a_wrong_gradient_is_caught_and_named(bug):
    (layer, x), name, diagnosis = BUGS[bug]
    report = check_gradients(layer, x)
    assert not report.ok
    assert [key for key, row in report.rows.items() if row.status != "ok"] == [name]
    assert diagnosis in report.rows[name].note
    assert report.rows[name].taylor_slope == pytest.approx(1, abs=0.1)


def dense_returning(result):
    def backward(self, dy, x):
        return result(*nn.Dense.backward(self, dy, x))

    return planted(nn.Dense, normal(4, 3), normal(3), backward=backward), normal(4, 5)


def tanh_with_forward(forward):
    return planted(nn.Tanh, forward=forward), normal(4, 5)


def learns_in_backward(self, dy, x):
    dx, grads = nn.Dense.backward(self, dy, x)
    self.params["W"] -= 0.1 * grads["W"]
    return dx, grads


FRESH = np.random.default_rng(0)
FAULTS = {
    "wrong shape, (3, 4) and not (4, 3): is it transposed?": dense(dW=lambda W, x, dy: dy @ x.T),
    "is a sum over the batch": dense(db=lambda W, x, dy: dy),
    "missing the key 'b'": dense_returning(lambda dx, g: (dx, {"W": g["W"]})),
    "extra key 'dW'": dense_returning(lambda dx, g: (dx, g | {"dW": g["W"]})),
    "grads must be a dict": dense_returning(lambda dx, g: (dx, None)),
    "grads['b'] must be an array": dense_returning(lambda dx, g: (dx, g | {"b": None})),
    "backward must return the pair": dense_returning(lambda dx, g: dx),
    "dx is NaN or infinite in 20 of 20": entrywise(nn.Tanh, lambda dy, y: dy * np.nan),
    "dx must hold real numbers": entrywise(nn.Tanh, lambda dy, y: dy * 1j),
    "dx is None and there are no parameters": entrywise(nn.Tanh, lambda dy, y: None),
    "backward raised ValueError": dense(dx=lambda W, x, dy: W.T @ dy),
    "backward changed dy in place": entrywise(nn.ReLU, lambda dy, m: np.multiply(dy, m, out=dy)),
    "it changes its cache": entrywise(nn.Tanh, lambda dy, y: dy * (1 - np.square(y, out=y))),
    "backward changed params['W']": (
        planted(nn.Dense, normal(4, 3), normal(3), backward=learns_in_backward),
        normal(4, 5),
    ),
    "forward must return the pair": tanh_with_forward(lambda self, x: np.tanh(x)),
    "forward raised ZeroDivisionError": tanh_with_forward(lambda self, x: 1 / 0),
    "y is NaN": tanh_with_forward(lambda self, x: (np.log(x), x)),
    "forward changed its input": tanh_with_forward(lambda self, x: (np.tanh(x, out=x), x)),
    "different outputs": tanh_with_forward(lambda self, x: (x * FRESH.random(x.shape), x)),
    "no attribute 'params'": (planted(nn.Tanh, __init__=lambda self: None), normal(3)),
    "params['b'] is a float": (nn.Dense(normal(4, 3), 0.0), normal(4, 5)),
    "there is no parameter": (nn.Fixed(normal(1, 3, 3)), None),
}


@pytest.mark.parametrize("explanation", FAULTS)
def test_a_break_of_the_protocol_is_explained_and_not_raised(explanation):
    report = check_gradients(*FAULTS[explanation])
    assert not report.ok
    assert explanation in str(report)


def test_a_parameter_that_forward_never_reads_is_explained():
    class Stale(nn.Dense):
        def forward(self, x):
            return normal(4, 3).T @ x + self.params["b"][:, None], x

    report = check_gradients(Stale(normal(4, 3), normal(3)), normal(4, 5))
    assert "does forward read another array" in report.rows["W"].note


@pytest.mark.parametrize("scale", [1e-30, 1e-8, 1e8, 1e30])
def test_a_small_error_is_caught_at_any_scale(scale):
    layer, x = dense(dW=lambda W, x, dy: scaled_at(x @ dy.T, (2, 1), 1.001))
    row = check_gradients(layer, scale * x).rows["W"]
    assert (row.status, row.worst_entry) == ("wrong", (2, 1))


def test_an_error_is_caught_at_a_large_gamma():
    layer, x = constraint(Orthogonal, lambda G, A: 1.01 * 600 * softmax_backward(G, A, 0), 600)
    assert "hand = 1.01 ×" in str(check_gradients(layer, 0.02 * x))


def test_an_input_of_zeros_does_not_hide_a_wrong_weight_gradient():
    layer, x = dense(dW=lambda W, x, dy: 2 * x @ dy.T)
    assert check_gradients(layer, 0 * x).rows["W"].status == "wrong"


def test_a_forgotten_branch_is_caught_though_it_vanishes_from_afar():
    report = check_gradients(lambda x: x + np.tanh(x), normal(6), gradient=np.ones_like)
    assert report.rows["input"].status == "wrong"
