"""The slips that people make in a derivation, and the layer in a network that made one.

What each slip leaves behind is worked out here by algebra. Any other description is a false one.
Every input is (K, n, n), and every layer normalises its columns, which is axis 1.
"""

import numpy as np
import pytest

from minigcn import check_gradients, nn
from minigcn.constraints import Composition, Orthogonal, Symmetric

SAME = "error, hand − numerical, is the same all down each column (axis 1)"
FACTOR = "is proportional to the true gradient, with a factor for each column (axis 1)"
OUTPUT = "numerical, is proportional to the output, with a factor for each column (axis 1)"
OUTPUT_BY_ROW = "numerical, is proportional to the output, with a factor for each row (axis 2)"
BOTH_AXES = "for each column (axis 1) plus a part that is proportional to the output, with a factor"
SAME_BOTH = "column (axis 1) plus a part that is the same all along each row (axis 2)"
SUM = "the true gradient sums to zero in each column (axis 1), and the hand one does not"
ROWS = "the true gradient sums to zero in each row (axis 2), and the hand one does not"


def total(x, axis=1):
    return x.sum(axis, keepdims=True)


def mean(x, axis=1):
    return x.mean(axis, keepdims=True)


def softmax(x):
    return np.exp(x) / total(np.exp(x))


def standardise(x):
    return (x - mean(x)) / sigma(x)


def sigma(x):
    return x.std(1, keepdims=True)


def unit(x):
    return x / length(x)


def length(x):
    return total(x * x) ** 0.5


def sparsemax(x):
    ranked = -np.sort(-x, axis=1)
    thresholds = (ranked.cumsum(1) - 1) / np.arange(1, x.shape[1] + 1)[:, None]
    return np.maximum(x - thresholds.max(1, keepdims=True), 0)


def iterates(x, rounds=3):
    """log A after each division by the rows' sums or the columns', and the axis that was summed."""
    for axis in [2, 1] * rounds:
        yield (x := x - np.log(total(np.exp(x), axis))), axis


def sinkhorn(x, rounds=3):
    return np.exp(list(iterates(x, rounds))[-1][0])


def unrolled(x, G, step, order=reversed, start=True):
    H = G * sinkhorn(x) if start else G
    for L, axis in order(list(iterates(x))):
        H = step(H, np.exp(L), axis)
    return H


def right_step(H, P, axis):
    return H - P * total(H, axis)


def balanced(x):
    return sinkhorn(x, 12)


def implicit(y, G, rows=1.0, columns=1.0):
    """At the fixed point the gradient is y ⊙ (G − u − v), with a u a row and a v a column."""
    u, v = 0.0, 0.0
    for _ in range(12):
        u = total(y * (G - v), 2)
        v = total(y * (G - u), 1)
    return y * (G - rows * u - columns * v)


def on_support(formula):
    """A backward pass from G and the mask m of the entries that sparsemax keeps."""
    return lambda x, y, G: formula(G, 1.0 * (y > 0))


RIGHT = {
    softmax: lambda x, y, G: y * (G - total(G * y)),
    standardise: lambda x, y, G: (G - mean(G) - y * mean(G * y)) / sigma(x),
    unit: lambda x, y, G: (G - y * total(G * y)) / length(x),
    sparsemax: on_support(lambda G, m: m * (G - total(G * m) / total(m))),
    sinkhorn: lambda x, y, G: unrolled(x, G, right_step),
    balanced: lambda x, y, G: implicit(y, G),
}
SLIPS = {
    softmax: {
        "term dropped": (lambda x, y, G: y * G, OUTPUT),
        "sign": (lambda x, y, G: y * (G + total(G * y)), OUTPUT),
        "wrong axis": (lambda x, y, G: y * (G - total(G * y, 2)), BOTH_AXES),
        "axis of K": (lambda x, y, G: y * (G - total(G * y, 0)), "each line (axis 0) plus a part"),
        "mean for sum": (lambda x, y, G: y * (G - mean(G * y)), OUTPUT),
        "unweighted sum": (lambda x, y, G: y * (G - total(G)), OUTPUT),
        "sum of everything": (lambda x, y, G: y * (G - np.sum(G * y)), OUTPUT),
        "divided again": (lambda x, y, G: y * (G - total(G * y)) / total(np.exp(x)), FACTOR),
        "exp for y": (lambda x, y, G: np.exp(x) * (G - total(G * y)), FACTOR),
        "bracket misplaced": (lambda x, y, G: y * G - total(G * y), "column (axis 1) plus"),
    },
    standardise: {
        "mean dropped": (lambda x, y, G: (G - y * mean(G * y)) / sigma(x), SAME),
        "variance dropped": (lambda x, y, G: (G - mean(G)) / sigma(x), OUTPUT),
        "sign": (lambda x, y, G: (G - mean(G) + y * mean(G * y)) / sigma(x), OUTPUT),
        "sum for mean": (lambda x, y, G: (G - total(G) - y * mean(G * y)) / sigma(x), SAME),
        "n - 1": (lambda x, y, G: (G - mean(G) - y * total(G * y) / 5) / sigma(x), OUTPUT),
        "variance for σ": (lambda x, y, G: RIGHT[standardise](x, y, G) / sigma(x), FACTOR),
        "wrong axis": (lambda x, y, G: (G - mean(G, 2) - y * mean(G * y)) / sigma(x), SUM),
    },
    unit: {
        "term dropped": (lambda x, y, G: G / length(x), OUTPUT),
        "no divisor": (lambda x, y, G: G - y * total(G * y), FACTOR),
        "wrong axis": (lambda x, y, G: (G - y * total(G * y, 2)) / length(x), None),
    },
    sparsemax: {
        "mean dropped": (on_support(lambda G, m: m * G), SAME),
        "sign": (on_support(lambda G, m: m * (G + total(G * m) / total(m))), SAME),
        "divided by n": (on_support(lambda G, m: m * (G - mean(G * m))), SAME),
        "not divided": (on_support(lambda G, m: m * (G - total(G * m))), SAME),
        "mean of all": (on_support(lambda G, m: m * (G - mean(G))), SAME),
        "sum of all": (on_support(lambda G, m: m * (G - total(G) / total(m))), SAME),
        "wrong axis": (
            on_support(lambda G, m: m * (G - total(G * m, 2) / total(m, 2).clip(1))), SAME_BOTH,
        ),
        "all divided": (lambda x, y, G: RIGHT[sparsemax](x, y, G) / total(y > 0), FACTOR),
        "mask dropped": (on_support(lambda G, m: G - total(G * m) / total(m)), "is a mask"),
        "weighted by y": (lambda x, y, G: (y > 0) * (G - total(G * y)), SAME),
    },
    sinkhorn: {
        "no loop": (lambda x, y, G: y * G, ROWS),
        "last step only": (lambda x, y, G: y * (G - total(G * y)), ROWS),
        "sign": (lambda x, y, G: unrolled(x, G, lambda H, P, a: H + P * total(H, a)), ROWS),
        "wrong axis": (
            lambda x, y, G: unrolled(x, G, lambda H, P, a: right_step(H, P, 3 - a)), ROWS,
        ),
        "mean for sum": (lambda x, y, G: unrolled(x, G, lambda H, P, a: H - P * mean(H, a)), ROWS),
        "forward order": (lambda x, y, G: unrolled(x, G, right_step, order=list), ROWS),
        "exp forgotten": (lambda x, y, G: unrolled(x, G, right_step, start=False), None),
    },
    balanced: {
        "rows dropped": (lambda x, y, G: implicit(y, G, rows=0), OUTPUT_BY_ROW),
        "sign of columns": (lambda x, y, G: implicit(y, G, columns=-1), OUTPUT),
        "both halved": (lambda x, y, G: implicit(y, G, 0.5, 0.5), BOTH_AXES),
    },
}  # fmt: skip
CASES = {f"{f.__name__}, {name}": (f, *slip) for f in SLIPS for name, slip in SLIPS[f].items()}


class Formula:
    params = {}

    def __init__(self, f, df):
        self.f, self.df = f, df

    def forward(self, x):
        return (y := self.f(x)), (x, y)

    def backward(self, G, cache):
        return self.df(*cache, G), {}


def stack(seed=0):
    return 0.5 * np.random.default_rng(seed).normal(size=(2, 6, 6))


@pytest.mark.parametrize("f", RIGHT)
def test_the_right_derivations_pass(f):
    assert check_gradients(Formula(f, RIGHT[f]), stack()[:1, :4, :4])


@pytest.mark.parametrize("case", CASES)
@pytest.mark.usefixtures("not_random")
def test_a_slip_is_described_truly_or_not_at_all(case):
    f, df, expected = CASES[case]
    x = stack()[:1] if f in (sinkhorn, balanced) else stack()
    assert (expected or "in no clear pattern") in check_gradients(Formula(f, df), x).rows[
        "input"
    ].note


def test_four_in_five_of_forty_slips_have_a_description():
    assert len(CASES) == 40 and sum(case[2] is not None for case in CASES.values()) >= 32


class WrongTanh(nn.Tanh):
    def backward(self, dy, y):
        return dy * (1 - y), {}


def network(rng, constraint=None, **layers):
    graph = nn.Learned(rng.normal(size=(2, 3, 3)), Composition(constraint or []))
    conv = nn.GraphConv(graph, rng.normal(size=(2, 2, 2)), np.zeros(2))
    readout = nn.Dense(rng.normal(size=(6, 2)), np.zeros(2))
    return nn.Sequential(conv=conv, **layers, flat=nn.Flatten(), readout=readout)


@pytest.mark.parametrize("loss", [None, nn.SoftmaxCrossEntropy(np.eye(2)[:, [0, 1, 1, 0]])])
def test_a_wrong_layer_with_no_parameters_is_named_and_the_others_are_not(rng, loss):
    model = network(rng, block=nn.Sequential(fine=nn.Tanh(), bend=WrongTanh()))
    report = check_gradients(model, rng.normal(size=(3, 2, 4)), loss=loss)
    assert report.failed and list(report.guilty) == ["block.bend"]
    assert str(report).startswith("FAILED: the fault is in the layer block.bend\nblock.bend (Wrong")
    assert "the formula for that slope" in str(report) and "conv" not in str(report)
    assert report.rows["conv.W"].note == "wrong as a result of the fault in block.bend"
    assert "forward" not in vars(model.layers["conv"])


def test_two_guilty_layers_are_both_named_however_deep(rng):
    class NoHalf(Symmetric):
        def backward(self, dA, cache):
            return dA + dA.mT, {}

    model = network(rng, [NoHalf(), Orthogonal()], bend=WrongTanh())
    report = check_gradients(model, rng.normal(size=(3, 2, 4)))
    assert list(report.guilty) == ["conv.operators.constraint.steps[0]", "bend"]


def test_a_layer_is_checked_at_its_real_input(rng):
    class RightWhenSmall(nn.ReLU):
        def backward(self, dy, slope):
            return dy * slope * (1 + (self.largest > 50)), {}

        def forward(self, x):
            self.largest = x.max()
            return super().forward(x)

    model = nn.Sequential(grow=nn.Dense(100 * np.eye(3), np.zeros(3)), clip=RightWhenSmall())
    assert list(check_gradients(model, 1 + rng.random((3, 2))).guilty) == ["clip"]


def test_a_wrong_shape_is_blamed_on_the_layer_that_made_it_and_not_the_one_that_crashed(rng):
    class Drops(nn.Tanh):
        def backward(self, dy, y):
            return dy[1:], {}

    report = check_gradients(network(rng, bend=Drops()), rng.normal(size=(3, 2, 4)))
    assert list(report.guilty) == ["bend"] and "dx has the wrong shape" in str(report)


def test_a_container_is_blamed_when_its_layers_are_right(rng):
    class NoShortcut(nn.Residual):
        def backward(self, dY, cache):
            return self.inner.backward(dY, cache[0])

    x = rng.normal(size=(3, 2, 4))
    assert list(check_gradients(network(rng, block=NoShortcut(nn.Tanh())), x).guilty) == ["block"]
    assert "how the outer backward pass joins them" in str(
        check_gradients(NoShortcut(nn.Tanh()), x)
    )
