"""The figures show what their docstrings promise, for a right and for a wrong gradient."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

from minigcn import nn, plots
from minigcn.errors import InputError

X = np.array([0.3, -1.2, 0.8])


def too_steep(x):
    return 1.01 * np.exp(x)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_the_error_dips_for_a_right_gradient_and_levels_off_for_a_wrong_one():
    right, wrong = (
        plots.step_errors(np.exp, X, gradient=df).axes[0].lines[1].get_ydata()
        for df in (np.exp, too_steep)
    )
    assert right.min() < 1e-9 < 1e-5 < min(right[0], right[-1])
    assert np.median(wrong) == pytest.approx(0.01, rel=0.01)


@pytest.mark.parametrize(("df", "slope"), [(np.exp, 2), (too_steep, 1)])
def test_the_taylor_remainder_has_the_slope_of_its_verdict(df, slope):
    h, remainder = plots.taylor_remainders(np.exp, X, gradient=df).axes[0].lines[1].get_data()
    assert np.polyfit(np.log(h[9:14]), np.log(remainder[9:14]), 1)[0] == pytest.approx(slope, 0.05)


def test_the_jacobians_have_inputs_down_and_outputs_across(rng):
    W = rng.normal(size=(3, 2))
    figure = plots.jacobians(nn.Dense(W, np.zeros(2)), X[:, None])
    hand, numeric, difference = (ax.images[0].get_array() for ax in figure.axes[:3])
    np.testing.assert_allclose(hand, W)
    np.testing.assert_allclose(numeric, W, atol=1e-8)
    np.testing.assert_allclose(difference, 0, atol=1e-8)


def test_a_parameter_is_chosen_by_name(rng):
    layer = nn.Dense(rng.normal(size=(3, 2)), np.zeros(2))
    hand = plots.jacobians(layer, X[:, None], wrt="b").axes[0].images[0].get_array()
    np.testing.assert_array_equal(hand, np.eye(2))
    with pytest.raises(InputError, match="input, W, b"):
        plots.jacobians(layer, X[:, None], wrt="V")


def test_what_cannot_be_drawn_is_refused():
    with pytest.raises(InputError, match="too large"):
        plots.jacobians(nn.Tanh(), np.ones(2000))
    with pytest.raises(InputError, match="nothing to plot: y is NaN"):
        plots.step_errors(np.log, X, gradient=np.reciprocal)
