"""Each layer on numbers small enough to work out on paper. The batch is the last axis."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from minigcn import nn
from minigcn.constraints import Symmetric
from minigcn.errors import InputError
from minigcn.nn.operators import ThroughJacobian

SHIFT = np.array([[0.0, 1.0], [0.0, 0.0]])  # node 0 takes from node 1, and node 1 takes nothing
X = np.array([2.0, 3.0]).reshape(2, 1, 1)


def scaled(A, weight, bias=0.0, **options):
    """A convolution with one operator, one feature and one filter: weight · A X + bias."""
    return nn.GraphConv(nn.Fixed(A[None]), np.full((1, 1, 1), weight), np.array([bias]), **options)


def test_one_operator_gathers_along_its_rows():
    assert scaled(SHIFT, 10.0).forward(X)[0].ravel().tolist() == [30, 0]


def test_the_convolution_sums_over_its_operators():
    W = np.array([[[1.0, 2.0]], [[10.0, 20.0]]])
    layer = nn.GraphConv(nn.Fixed(np.stack([np.eye(2), SHIFT])), W, np.array([0.5, -0.5]))
    assert layer.forward(X)[0][:, :, 0].tolist() == [[32.5, 63.5], [3.5, 5.5]]


@pytest.mark.parametrize("shape", [(2, 1), (3, 1, 5), (2, 4, 5), (2, 1, 5, 1)])
def test_the_convolution_names_the_shape_it_expected_and_the_one_that_came(shape):
    with pytest.raises(InputError, match=r"\(nodes, features, batch\) = \(2, 1, any\)") as error:
        scaled(SHIFT, 1.0).forward(np.zeros(shape))
    assert str(shape) in str(error.value)


FIRST_LAYERS = {
    "dense": lambda **options: nn.Sequential(
        dense=nn.Dense(np.ones((2, 3)), np.ones(3), **options)
    ),
    "fixed": lambda **options: scaled(SHIFT, 2.0, **options),
    "learned": lambda **options: nn.GraphConv(
        nn.Learned(SHIFT[None], Symmetric()), np.ones((1, 1, 3)), np.ones(3), **options
    ),
    "arma": lambda **options: nn.ARMAConv(
        [[(scaled(SHIFT, 2.0, **options), scaled(np.eye(2), 3.0, **options))]]
    ),
}


@pytest.mark.parametrize("name", FIRST_LAYERS)
def test_skipping_the_input_gradient_leaves_the_other_gradients_alone(name):
    full, first = FIRST_LAYERS[name](), FIRST_LAYERS[name](input_gradient=False)
    y, cache = full.forward(X[:, 0] if name == "dense" else X)
    dx, grads = first.backward(y, cache)
    assert dx is None
    np.testing.assert_equal(grads, full.backward(y, cache)[1])


def test_dense_is_an_affine_map_of_each_column():
    layer = nn.Dense(np.array([[1.0, 2.0, 3.0], [10.0, 20.0, 30.0]]), np.array([0.5, 0.0, -0.5]))
    assert layer.forward(np.array([[2.0], [1.0]]))[0].tolist() == [[12.5], [24], [35.5]]


def test_flatten_lists_the_features_node_by_node():
    y, _ = nn.Flatten().forward(np.arange(12).reshape(2, 3, 2))
    assert y.T.tolist() == [[0, 2, 4, 6, 8, 10], [1, 3, 5, 7, 9, 11]]


def test_relu_passes_what_is_positive_and_has_slope_zero_at_the_kink():
    y, cache = nn.ReLU().forward(np.array([-2.0, 0.0, 0.5]))
    assert y.tolist() == [0, 0, 0.5]
    assert nn.ReLU().backward(np.full(3, 7.0), cache)[0].tolist() == [0, 0, 7]


def test_tanh_of_log_two_is_three_fifths():
    assert_allclose(nn.Tanh().forward(np.log([0.5, 1, 2]))[0], [-0.6, 0, 0.6])


def test_the_loss_is_the_mean_of_minus_log_p():
    loss = nn.SoftmaxCrossEntropy(np.array([[1.0, 0], [0, 0], [0, 1]]))
    E, cache = loss.forward(np.log([[2.0, 4], [1, 3], [1, 1]]))  # the labels get ½ and ⅛
    assert_allclose(E, math.log(4))
    expected = np.array([[2 / 4 - 1, 4 / 8], [1 / 4, 3 / 8], [1 / 4, 1 / 8 - 1]]) / 2
    assert_allclose(loss.backward(1.0, cache)[0], expected)


def test_with_a_label_at_each_node_the_loss_is_still_a_mean():
    targets = np.zeros((2, 5, 3))
    targets[:, 0] = 1
    assert_allclose(nn.SoftmaxCrossEntropy(targets).forward(0 * targets)[0], math.log(5))


def test_a_confident_mistake_has_a_finite_loss():
    E, _ = nn.SoftmaxCrossEntropy(np.array([[1.0], [0.0]])).forward(np.array([[-1e4], [1e4]]))
    assert E == 2e4


def test_the_loss_refuses_logits_that_would_broadcast():
    with pytest.raises(InputError, match=r"expected logits of shape \(3, 2\), got \(3, 1\)"):
        nn.SoftmaxCrossEntropy(np.eye(3, 2)).forward(np.zeros((3, 1)))


def test_fixed_operators_have_nothing_to_learn():
    source = nn.Fixed(SHIFT[None])
    assert source.params == {}
    assert source.backward(np.ones((1, 2, 2)), source.forward()[1]) == (None, {})


def test_learned_operators_follow_their_parameter():
    source = nn.Learned(SHIFT[None].copy(), Symmetric())
    source.params["A_hat"] *= 4
    assert source.forward()[0].tolist() == [[[0, 2], [2, 0]]]


def test_through_jacobian_multiplies_by_the_jacobian_and_never_calls_backward():
    class Doubled(Symmetric):
        def jacobian(self, A_hat):
            return 2 * super().jacobian(A_hat)

    layer = ThroughJacobian(Doubled())
    A, cache = layer.forward(SHIFT[None])
    assert A.tolist() == [[[0, 0.5], [0.5, 0]]]
    assert layer.backward(SHIFT[None], cache)[0].tolist() == [[[0, 1], [1, 0]]]


def test_powers_start_at_the_first():
    A, _ = nn.Powers(3).forward(np.array([[[1.0, 1.0], [0.0, 1.0]]]))
    assert A.tolist() == [[[1, k], [0, 1]] for k in (1, 2, 3)]


def test_a_differential_operator_takes_the_neighbours_mean_from_each_node():
    A, _ = nn.Differential(nn.Fixed(np.full((1, 2, 2), 0.5))).forward()
    assert (A @ [2.0, 6.0]).tolist() == [[-2, 2]]


def test_arma_is_the_mean_of_its_stacks():
    I = np.eye(2)
    # X = (2, 3). The first stack gives (3, 0) + X = (5, 3), then (6, 0) − X = (4, −3) → (4, 0).
    first = [(scaled(SHIFT, 1.0), scaled(I, 1.0)), (scaled(SHIFT, 2.0), scaled(I, -1.0))]
    second = [(scaled(SHIFT, 0.0), scaled(I, 2.0))]  # (4, 6)
    assert nn.ARMAConv([first, second]).forward(X)[0].ravel().tolist() == [4, 3]


def test_sequential_runs_in_order_and_names_parameters_by_layer():
    network = nn.Sequential(conv=scaled(SHIFT, 1.0, bias=-1.0), relu=nn.ReLU())
    assert network.forward(X)[0].ravel().tolist() == [2, 0]
    assert list(network.params) == ["conv.W", "conv.b"]
    assert network.params["conv.W"] is network.layers["conv"].W
