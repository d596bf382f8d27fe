"""Kinks, ties and steps: a correct layer is never blamed, and a wrong one still is."""

from types import SimpleNamespace

import numpy as np
import pytest

from minigcn import check_gradients


def picking(pick, factor=1.0):
    """y = x[pick(x)], whose gradient goes to the entries that were picked."""

    def backward(dy, x):
        return factor * np.bincount(pick(x), dy, x.size), {}

    return SimpleNamespace(params={}, forward=lambda x: (x[pick(x)], x), backward=backward)


PICKS = {
    "neighbours' maximum": lambda x: np.arange(x.size - 1) + (x[1:] > x[:-1]),
    "sort": np.argsort,
    "median": lambda x: np.argsort(x)[[x.size // 2]],
    "second and third": lambda x: np.argsort(x)[1:3],
}
TIES = {
    "ones": np.ones(5),
    "zeros": np.zeros(7),
    "after a ReLU": np.array([0, 0, 0, 1.3, 0, 0, 0.2]),
    "tied but for rounding": np.array([0.3, 0.1 + 0.2, 0.7 - 0.4, 0.3, 1.3 - 1]),
    "many": np.full(301, 1e4),
}


@pytest.mark.parametrize("ties", TIES)
@pytest.mark.parametrize("pick", PICKS)
@pytest.mark.usefixtures("not_random")
def test_at_a_tie_a_right_layer_passes_and_a_wrong_one_fails(pick, ties):
    report = check_gradients(picking(PICKS[pick]), TIES[ties])
    assert report.ok, report
    assert check_gradients(picking(PICKS[pick], 1.01), TIES[ties]).rows["input"].status == "wrong"


@pytest.mark.parametrize("step", [np.floor, np.round, np.sign, lambda x: np.floor(10 * x) / 10])
@pytest.mark.parametrize("x", [np.array([0.37, -1.62, 2.81]), np.arange(-1.0, 3), 1e3 + np.ones(2)])
@pytest.mark.usefixtures("not_random")
def test_a_step_is_not_taken_for_a_slope(step, x):
    report = check_gradients(step, x, gradient=np.zeros_like)
    assert report.ok and "only in steps" in str(report)
    assert check_gradients(lambda x: x + step(x), x, gradient=np.ones_like).ok
    x = x % 10  # stairs far finer than x are like rounding, through which a slope does pass
    assert check_gradients(step, x, gradient=np.ones_like).rows["input"].status == "wrong"


def test_a_smooth_function_is_not_excused_by_a_kink_in_its_formula():
    def slope(x):  # of max(x, 0) + log(1 + exp(−|x|)), term by term: 0 at 0, where it is ½
        return (x > 0) - np.sign(x) / (1 + np.exp(abs(x)))

    report = check_gradients(lambda x: np.logaddexp(0, x), np.array([-1.0, 0, 2]), gradient=slope)
    assert (report.rows["input"].status, report.rows["input"].worst_entry) == ("wrong", (1,))


def test_at_the_edge_of_its_domain_a_layer_is_checked_from_the_inside():
    def power(x):
        return x**1.5

    assert check_gradients(power, np.zeros(9), gradient=lambda x: 1.5 * x**0.5).ok
    assert check_gradients(power, np.zeros(9), gradient=np.sqrt).rows["input"].status == "wrong"


def test_a_saturated_curve_is_not_taken_for_a_step():
    report = check_gradients(lambda x: np.tanh(1e6 * (x - 0.3)), np.ones(3), gradient=np.zeros_like)
    assert not report.ok and "cannot tell here, because" in str(report)


def test_rounding_is_not_taken_for_a_step(rng):
    def f(x):
        return x * x + np.sin(x.astype(np.float32))

    for x in rng.normal(size=(20, 3)):
        assert check_gradients(f, x, gradient=lambda x: 2 * x).rows["input"].status == "wrong"


def test_a_tie_that_never_breaks_is_no_excuse(rng):
    def slope(x):  # the two equal entries both get the gradient, or only one if rounding parts them
        pair = np.array([x[0] + x[1] + x[2], x[2] + x[1] + x[0]])
        return np.full(3, np.sum(pair == pair.max()) + 1.0)

    for x in rng.normal(size=(10, 3)):
        assert check_gradients(np.sum, x, gradient=slope).rows["input"].status == "wrong"


@pytest.mark.parametrize("side", [1, -1])
def test_both_sides_of_a_kink_are_checked(side):
    report = check_gradients(np.abs, np.zeros(1), gradient=lambda x: np.full(1, side))
    assert report.rows["input"].status == "wrong"


def test_a_bug_on_few_sides_of_a_tie_is_found():
    """Undoing a sort by its own order is right if the order only swaps pairs."""
    layer = SimpleNamespace(
        params={},
        forward=lambda x: (np.sort(x), x.argsort(stable=True)),
        backward=lambda dy, order: (dy[order], {}),
    )
    for n in range(3, 9):  # three equal entries, and then rising ones
        assert check_gradients(layer, np.arange(n).clip(2.0)).failed, n
