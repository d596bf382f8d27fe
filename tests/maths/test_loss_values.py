"""The losses, the penalties and dropout, on numbers that are small enough to work by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from minigcn import InputError, nn

NAN, LOG2 = np.nan, np.log(2)


def both(layer, x):
    y, cache = layer.forward(np.array(x, dtype=float))
    return y, layer.backward(1.0, cache)[0]


def test_the_squared_error_is_a_weighted_mean_over_the_targets_in_use():
    loss = nn.SquaredError(np.array([1, 3, NAN, 7]), weights=np.array([2, 1, 5, 0.0]))
    E, dy = both(loss, [0, 0, 9, 9])
    assert pytest.approx((2 * 1 + 9) / 2) == E
    assert_allclose(dy, [-2, -3, 0, 0])


def test_the_binary_cross_entropy_of_known_and_unknown_targets():
    E, dz = both(nn.BinaryCrossEntropy(np.array([1, 0, NAN])), [np.log(3), np.log(3), 5])
    assert pytest.approx(-(np.log(3 / 4) + np.log(1 / 4)) / 2) == E
    assert_allclose(dz, [-1 / 8, 3 / 8, 0])


def test_the_binary_cross_entropy_does_not_overflow():
    with np.errstate(over="raise", invalid="raise"):
        E, dz = both(nn.BinaryCrossEntropy(np.array([0, 0])), [1000, -1000])
    assert (E, *dz) == (500, 0.5, 0)


@pytest.mark.parametrize("unknown", [0, NAN])
def test_a_label_of_zeros_or_nan_adds_nothing(unknown):
    E, dz = both(nn.SoftmaxCrossEntropy(np.array([[1, unknown], [0, unknown]])), [[0, 3], [0, 1]])
    assert pytest.approx(LOG2) == E
    assert_allclose(dz, [[-0.5, 0], [0.5, 0]])


def test_a_label_that_does_not_sum_to_one_has_the_gradient_of_its_loss():
    E, dz = both(nn.SoftmaxCrossEntropy(np.array([[2.0], [0.0]])), [[0], [0]])
    assert pytest.approx(2 * LOG2) == E
    assert_allclose(dz, [[-1], [1]])


def test_the_weights_of_a_class_and_of_a_sample_multiply():
    loss = nn.SoftmaxCrossEntropy(np.eye(2), np.array([2.0, 3.0]), weights=np.array([5.0, 7.0]))
    E, dz = both(loss, np.zeros((2, 2)))
    assert pytest.approx(LOG2 * (10 + 21) / 2) == E
    assert_allclose(dz, np.array([[-10, 21], [10, -21]]) / 4)


@pytest.mark.parametrize("Loss", [nn.SquaredError, nn.BinaryCrossEntropy, nn.SoftmaxCrossEntropy])
def test_no_target_is_no_loss_and_a_wrong_shape_is_refused(Loss):
    E, dy = both(Loss(np.full((2, 3), NAN)), np.ones((2, 3)))
    assert E == 0 and not dy.any()
    with pytest.raises(InputError, match=r"of shape \(2, 3\), got \(2, 1\)"):
        Loss(np.ones((2, 3))).forward(np.ones((2, 1)))
    with pytest.raises(InputError, match="weights of shape"):
        Loss(np.ones((2, 1)), weights=np.ones(3))


def test_l1_is_the_mean_over_rows_of_their_absolute_sums():
    P, dA = both(nn.L1(3), [[[1, -3, 0], [0, 2, 0]]])
    assert P == 3 * (4 + 2) / 2
    assert_allclose(dA, [[[1.5, -1.5, 0], [0, 1.5, 0]]])


def test_entropy_is_zero_for_a_row_with_one_entry_and_finite_at_zero():
    P, dA = both(nn.Entropy(3), [[[0.5, 0.5, 0], [1, 0, 0]]])
    assert pytest.approx(3 * LOG2 / 2) == P
    assert_allclose(dA[0, :, 0], [-1.5 * (1 - LOG2), -1.5])
    assert np.isfinite(dA).all()


@pytest.mark.parametrize("p", [0.1, 0.75])
def test_dropout_drops_its_share_and_keeps_the_mean(rng, p):
    layer, x = nn.Dropout(p), np.ones((300, 300))
    layer.draw_noise(rng)
    y, cache = layer.forward(x)
    assert (y == 0).mean() == pytest.approx(p, abs=0.01)
    assert y.mean() == pytest.approx(1, abs=0.02)
    assert_array_equal(layer.backward(x, cache)[0], y)


@pytest.mark.parametrize("p", [-0.1, 1, NAN])
def test_a_dropout_that_is_no_chance_is_refused(p):
    with pytest.raises(InputError, match="dropout must be"):
        nn.Dropout(p)
