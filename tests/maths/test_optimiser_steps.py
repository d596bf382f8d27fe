"""The update rules against steps worked out on paper."""

from types import SimpleNamespace

import array_api_strict
import numpy as np
import pytest
from numpy.testing import assert_allclose

from minigcn import nn
from minigcn.training import Descent


def path(Optimiser, gradients, rate, **settings):
    """Where a parameter that starts at 1 is after each gradient."""
    p = np.ones(1)
    optimiser, visited = Optimiser({"p": p}, **settings), []
    for g in gradients:
        optimiser.step({"p": np.array([g])}, {"p": rate})
        visited.append(p.item())
    return visited


def test_sgd_without_momentum_steps_against_the_gradient():
    assert_allclose(path(nn.SGD, [2.0, -1.0], rate=0.1, momentum=0), [0.8, 0.9])


def test_sgd_keeps_nine_tenths_of_its_velocity():
    # v = 2, then 1.8 − 1 = 0.8, then 0.72
    assert_allclose(path(nn.SGD, [2.0, -1.0, 0.0], rate=0.1), [0.8, 0.72, 0.648])


@pytest.mark.parametrize("g", [1e-3, -1.0, 1e6])
def test_under_a_steady_gradient_adam_moves_by_its_rate(g):
    assert_allclose(path(nn.Adam, [g] * 3, rate=0.1), 1 - np.sign(g) * np.r_[0.1, 0.2, 0.3], 1e-4)


def test_two_adam_steps():
    # First m̂ = 2 and v̂ = 4. Then m = 0.08 and v = 0.004996, with weights 0.19 and 0.001999.
    first = 1 - 0.1 * 2 / (2 + 1e-8)
    second = first - 0.1 * (0.08 / 0.19) / ((0.004996 / 0.001999) ** 0.5 + 1e-8)
    assert_allclose(path(nn.Adam, [2.0, -1.0], rate=0.1), [first, second], rtol=1e-12)


def test_adam_takes_its_own_betas_and_epsilon():
    # β₂ = 0 makes √v̂ = |g|. The second m̂ is (0.5 · 1.5 + 0.5 · 0) / 0.75 = 1.
    visited = path(nn.Adam, [3.0, 0.0], rate=1.0, beta1=0.5, beta2=0, epsilon=1.0)
    assert_allclose(visited, [1 - 3 / 4, 1 - 3 / 4 - 1])


def test_adam_stays_put_when_the_gradient_is_zero():
    assert path(nn.Adam, [0.0], rate=0.1) == [1]


@pytest.mark.parametrize("Optimiser", [nn.SGD, nn.Adam])
def test_each_parameter_moves_in_place_at_its_own_rate_on_its_own_device(Optimiser):
    xp = array_api_strict
    a, b, g = (xp.ones((), dtype=xp.float32, device=xp.Device("device1")) for _ in range(3))
    Optimiser({"a": a, "b": b}).step({"a": g, "b": g}, {"a": 0.5, "b": 0.25})
    assert_allclose([float(a), float(b), float(g)], [0.5, 0.75, 1], rtol=1e-6)


def test_the_rate_falls_when_the_loss_changes_faster_and_rises_otherwise():
    schedule = nn.AdaptiveRate()
    losses = [20, 19, 17, 14, 13, 12, 15]  # changes of 1, 2, 3, 1, 1 and 3
    scales = [schedule.update(loss) for loss in losses]
    assert_allclose(scales, 0.99 ** np.array([0, 0, 1, 2, 1, 0, 1]))


def test_the_rate_takes_its_own_factor():
    schedule = nn.AdaptiveRate(factor=0.5)
    assert [schedule.update(loss) for loss in (8, 4, 2, 1)] == [1, 1, 2, 4]


@pytest.mark.parametrize(("scale", "expected"), [(1, [2.2, -0.6]), (1e3, [2.2, -0.6]), (0, [1, 1])])
def test_uphill_moves_all_parameters_one_radius_and_back(scale, expected):
    params = {"a": np.ones(1), "b": np.ones(1)}
    grads = {"a": np.array([3.0 * scale]), "b": np.array([-4.0 * scale])}
    with Descent(SimpleNamespace(params=params), 1, sam_radius=2).uphill(grads):
        assert_allclose([params["a"].item(), params["b"].item()], expected)
    assert params == {"a": 1, "b": 1}
