"""What the layer protocol asks of every layer, constraint and operator source.

Each case builds `(layer, x)` from `new(*shape)`, which draws a random array. No two dimensions
are equal and no matrix is symmetric, so a missing transpose shows.
"""

import copy
import pickle

import array_api_strict
import numpy as np
import pytest
from maths.differences import numeric_gradient
from numpy.testing import assert_allclose

from minigcn import make_constraint, nn
from minigcn.arrays import namespace
from minigcn.constraints import Orthogonal, Sinkhorn, Stochastic
from minigcn.nn.operators import ThroughJacobian
from minigcn.softmax import softmax

K, n, s, C, BATCH, T = 3, 4, 2, 5, 6, 7


def constraint(name, **options):
    return lambda new: (make_constraint(name, 1.7, **options), new(K, n, n))


def softplus(x):
    return namespace(x).log1p(namespace(x).exp(x))


def sigmoid(x):
    return 1 / (1 + namespace(x).exp(-x))


def learned(new):
    return nn.Learned(new(K, n, n), make_constraint("orth+stc", 1.7))


def learned_powers(new):
    steps = {"before": Stochastic(), "powers": nn.Powers(K), "after": Orthogonal(1.7)}
    return nn.Learned(new(1, n, n), nn.Sequential(**steps))


def convolution(new, source, features=s):
    return nn.GraphConv(source, new(K, features, C), new(C))


def arma(new):
    def repeat(features):
        propagate = convolution(new, nn.Fixed(new(K, n, n) / K), features)
        return propagate, convolution(new, nn.Fixed(new(K, n, n) / K))

    return nn.ARMAConv([[repeat(s), repeat(C)], [repeat(s)]])


def fixed_batch_norm(new):
    layer = nn.BatchNorm(new(s), new(s))
    nn.fix_statistics(layer, [new(n, s, BATCH), new(n, s, BATCH)])
    return layer


def loss(new, *shape):
    return nn.SoftmaxCrossEntropy(softmax(new(*shape), axis=-2)[0])


def drawn(layer):
    layer.draw_noise(np.random.default_rng(0))
    return layer


def network(new):
    return nn.Sequential(
        conv1=convolution(new, learned(new)),
        relu=nn.ReLU(),
        conv2=convolution(new, learned(new), C),
        flatten=nn.Flatten(),
        readout=nn.Dense(new(n * C, 7) / 10, new(7)),
        loss=loss(new, 7, BATCH),
    )


CASES = {
    **{name: constraint(name) for name in ("none", "sym", "stc", "orth", "rows", "orth+rows")},
    **{name: constraint(name) for name in ("sym+orth", "stc+orth", "orth+stc", "sym+stc")},
    "stc by rows": constraint("stc", normalise="rows"),
    "stc with softplus": constraint("stc", h=softplus, dh=sigmoid),
    "stc by rows with softplus": constraint("stc", h=softplus, dh=sigmoid, normalise="rows"),
    "log crispmax": lambda new: (Orthogonal(1.7, log=True), new(K, n, n)),
    "sinkhorn": lambda new: (Sinkhorn(iterations=3), new(K, n, n)),
    "relu": lambda new: (nn.ReLU(), new(n, s, BATCH)),
    "tanh": lambda new: (nn.Tanh(), new(n, s, BATCH)),
    "flatten": lambda new: (nn.Flatten(), new(n, s, BATCH)),
    "dense": lambda new: (nn.Dense(new(s, C), new(C)), new(s, BATCH)),
    "loss": lambda new: (loss(new, C, BATCH), new(C, BATCH)),
    "loss at each node": lambda new: (loss(new, n, C, BATCH), new(n, C, BATCH)),
    "squared error": lambda new: (nn.SquaredError(new(C, BATCH), new(BATCH) ** 2), new(C, BATCH)),
    "binary loss": lambda new: (nn.BinaryCrossEntropy(sigmoid(new(BATCH))), new(BATCH)),
    "l1": lambda new: (nn.L1(0.3), new(K, n, n)),
    "entropy": lambda new: (nn.Entropy(0.3), sigmoid(new(K, n, n))),
    "dropout": lambda new: (drawn(nn.Dropout(0.3)), new(n, s, BATCH)),
    "dense at each node": lambda new: (nn.Dense(new(s, C), new(C)), new(n, s, BATCH)),
    "residual with an activation": lambda new: (
        nn.Residual(nn.Dense(new(s, s), new(s)), activation=nn.Tanh()),
        new(n, s, BATCH),
    ),
    "one power": lambda new: (nn.Powers(1), new(1, n, n)),
    "three powers": lambda new: (nn.Powers(3), new(1, n, n)),
    "learned": lambda new: (learned(new), None),
    "learned powers": lambda new: (learned_powers(new), None),
    "differential": lambda new: (nn.Differential(learned(new)), None),
    "fixed convolution": lambda new: (convolution(new, nn.Fixed(new(K, n, n))), new(n, s, BATCH)),
    "learned convolution": lambda new: (convolution(new, learned(new)), new(n, s, BATCH)),
    "plain convolution": lambda new: (
        nn.PlainConv(learned(new), new(K, s, C), new(C)),
        new(n, s, BATCH),
    ),
    "convolution with a self term and no bias": lambda new: (
        nn.GraphConv(nn.WithSelf(learned(new)), new(K + 1, s, C), None),
        new(n, s, BATCH),
    ),
    "mean": lambda new: (nn.Mean(), new(n, s, BATCH)),
    "mean over time": lambda new: (nn.Mean(axis=2), new(n, s, T, BATCH)),
    "max": lambda new: (nn.Max(), new(n, s, BATCH)),
    "every frame": lambda new: (nn.EveryFrame(convolution(new, learned(new))), new(n, s, T, BATCH)),
    "time": lambda new: (nn.TimeConv(new(s, 3, C)), new(n, s, T, BATCH)),
    "time with a stride": lambda new: (nn.TimeConv(new(s, 5, C), 2), new(n, s, T, BATCH)),
    "batch norm": lambda new: (nn.BatchNorm(new(s), new(s)), new(n, s, T, BATCH)),
    "fixed batch norm": lambda new: (fixed_batch_norm(new), new(n, s, BATCH)),
    "residual": lambda new: (nn.Residual(nn.TimeConv(new(s, 3, s), 2), 2), new(n, s, T, BATCH)),
    "arma": lambda new: (arma(new), new(n, s, BATCH)),
    "network": lambda new: (network(new), new(n, s, BATCH)),
}
NUMPY_ONLY = {
    "through the Jacobian": lambda new: (ThroughJacobian(Orthogonal(1.7)), new(K, n, n)),
}
ALL_CASES = CASES | NUMPY_ONLY


def build(name, convert=np.asarray):
    """The layer, its input, and a random ∂E/∂y. With all ones, a softmax's gradient is zero."""
    rng = np.random.default_rng(0)

    def new(*shape):
        return convert(rng.normal(size=shape))

    layer, x = ALL_CASES[name](new)
    return layer, x, new(*layer.forward(x)[0].shape)


def outputs(layer, x, dy):
    """Every array that the two passes return, by name."""
    y, cache = layer.forward(x)
    dx, grads = layer.backward(dy, cache)
    return {"y": y, **grads} | ({} if x is None else {"dx": dx})


@pytest.mark.parametrize("name", ALL_CASES)
def test_backward_matches_finite_differences(name):
    layer, x, dy = build(name)
    dx, grads = layer.backward(dy, layer.forward(x)[1])

    def E():
        return np.sum(dy * layer.forward(x)[0])

    assert grads.keys() == layer.params.keys()
    for key, parameter in layer.params.items():
        assert_allclose(grads[key], numeric_gradient(E, parameter), atol=1e-7, strict=True)
    if x is None:
        assert dx is None
    else:
        assert_allclose(dx, numeric_gradient(E, x), atol=1e-7, strict=True)


@pytest.mark.parametrize("name", ALL_CASES)
def test_forward_and_backward_change_nothing(name):
    layer, x, dy = build(name)
    untouched, _, _ = build(name)
    x_before, dy_before = copy.deepcopy((x, dy))
    _, cache = layer.forward(x)
    cache_before = pickle.dumps(cache)
    layer.backward(dy, cache)

    assert pickle.dumps(cache) == cache_before
    assert vars(layer).keys() == vars(untouched).keys()
    np.testing.assert_equal((x, dy, layer.params), (x_before, dy_before, untouched.params))


@pytest.mark.parametrize("name", ALL_CASES)
def test_another_forward_does_not_spoil_a_pending_backward(name):
    layer, x, dy = build(name)
    _, cache = layer.forward(x)
    expected = copy.deepcopy(layer.backward(dy, cache))
    layer.forward(None if x is None else -2 * x)
    np.testing.assert_equal(layer.backward(dy, cache), expected)


@pytest.mark.parametrize("name", ALL_CASES)
def test_float32_is_kept(name):
    expected = outputs(*build(name))
    for key, value in outputs(*build(name, lambda a: a.astype(np.float32))).items():
        assert value.dtype == np.float32, key
        assert_allclose(value, expected[key], rtol=1e-4, atol=1e-4, err_msg=key)


@pytest.mark.parametrize("name", CASES)
def test_arrays_stay_on_their_device(name):
    """Like a GPU's, this device's arrays refuse to mix with NumPy's or to become one."""
    xp = array_api_strict
    device, cpu = xp.Device("device1"), xp.Device("CPU_DEVICE")
    expected = outputs(*build(name))
    for key, value in outputs(*build(name, lambda a: xp.asarray(a, device=device))).items():
        assert value.device == device, key
        assert_allclose(np.from_dlpack(value.to_device(cpu)), expected[key], atol=1e-12)


@pytest.mark.parametrize("name", ALL_CASES)
def test_it_prints_as_the_call_that_made_it(name):
    layer, _, _ = build(name)
    assert repr(layer).startswith(f"{type(layer).__name__}(") and " object at " not in repr(layer)


def test_the_tuned_convolution_equals_the_plain_one():
    plain, x, dy = build("plain convolution")
    expected = outputs(plain, x, dy)
    tuned = outputs(nn.GraphConv(plain.operators, plain.W, plain.b), x, dy)
    assert tuned.keys() == expected.keys() == {"y", "dx", "A_hat", "W", "b"}
    for key, value in tuned.items():
        assert_allclose(value, expected[key], atol=1e-12, strict=True)
