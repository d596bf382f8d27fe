"""Which samples a step sees, and the layers that act differently while they train."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from minigcn import InputError, make_constraint, nn
from minigcn.errors import Diverged
from minigcn.layer import layers_in, set_gamma
from minigcn.settings import TrainingSettings
from minigcn.training import Trainer, fit, shuffled

NUMBERS = np.arange(10.0)[:, None]


class Spy:
    """Passes x on, and keeps a copy of each."""

    params = {}

    def __init__(self):
        self.seen = []

    def forward(self, x):
        self.seen.append(x.copy())
        return x, None

    def backward(self, dy, cache):
        return dy, {}


def dense(inputs=1, outputs=1):
    return nn.Dense(np.ones((inputs, outputs)), np.zeros(outputs))


def orders(seed):
    network = nn.Sequential(spy=(spy := Spy()), dense=dense())
    fit(network, shuffled(NUMBERS, NUMBERS, 4), nn.SquaredError, epochs=2, seed=seed)
    assert [x.size for x in spy.seen[:6]] == [3, 3, 4] * 2
    return np.concatenate(spy.seen[:6], axis=1).reshape(2, 10).tolist()


def test_each_epoch_sees_every_sample_once_in_a_new_order_that_the_seed_decides():
    first, second = orders(0)
    assert sorted(first) == sorted(second) == list(range(10))
    assert list(range(10)) != first != second
    assert orders(0) == [first, second] != orders(1)


def test_targets_and_weights_stay_with_their_samples_and_copies_take_turns(rng):
    batches = shuffled([NUMBERS, -NUMBERS], 2 * NUMBERS, 4, 3 * NUMBERS[:, 0])
    for epoch, sign in enumerate([1, -1, 1]):
        for x, targets, weights in batches(epoch, rng):
            assert_array_equal(targets, 2 * sign * x)
            assert_array_equal(weights, 3 * sign * x[0])


@pytest.mark.parametrize("arguments", [(NUMBERS[1:], 4), (NUMBERS, 0), (NUMBERS, 4, NUMBERS[1:])])
def test_arrays_of_different_lengths_are_refused(arguments):
    with pytest.raises(InputError, match="equally many samples"):
        shuffled(NUMBERS, *arguments)


def test_dropout_has_one_mask_for_both_passes_of_a_step_and_none_afterwards():
    x, spy = np.ones((50, 4)), Spy()
    network = nn.Sequential(drop=nn.Dropout(0.5), spy=spy, dense=dense(50))
    held_out = [(x, x[:1])]
    fit(network, held_out * 2, nn.SquaredError, epochs=1, sam_radius=0.1, validation=held_out)
    first, uphill, second, _, validation, *_ = spy.seen
    assert set(first.ravel()) == {0, 2}
    assert (first == uphill).all() and (first != second).any()
    assert (validation == 1).all() and (network.layers["drop"].forward(x)[0] == 1).all()


def test_dropout_is_off_after_an_error_too():
    x, network = np.ones((50, 4)), nn.Sequential(drop=nn.Dropout(0.5), dense=dense(50))
    with pytest.raises(Diverged):
        fit(network, [(x, x[:1])], nn.SquaredError, optimiser="sgd", rate=100)
    assert (network.layers["drop"].forward(x)[0] == 1).all()


def normalised_network():
    norm = nn.BatchNorm(np.ones(1), np.zeros(1))
    return nn.Sequential(norm=norm, spy=Spy(), flat=nn.Flatten(), dense=dense(1, 2))


def test_batch_norm_trains_on_each_batchs_statistics_and_predicts_with_those_of_all():
    network, X, T = normalised_network(), NUMBERS[:, :, None], np.zeros((10, 2))
    network.layers["norm"].statistics = np.array([[100.0], [1.0]])  # left by an earlier fit
    fit(network, shuffled(X, T, 5), nn.SquaredError, epochs=1, rate=0)
    assert_allclose([x.mean() for x in network.layers["spy"].seen[:2]], 0, atol=1e-12)
    assert_allclose(network.layers["norm"].statistics, [[4.5], [8.25]])


def test_validation_is_measured_with_the_training_samples_statistics():
    network, x, T = normalised_network(), NUMBERS.T[None], np.zeros((2, 10))
    history = fit(network, [(x, T)], nn.SquaredError, epochs=2, rate=0, validation=[(x + 1, T)])
    assert_allclose(history["validation"], 1 + 1 / 8.25, rtol=1e-5)


def test_leaving_a_trainers_epochs_early_still_fixes_the_statistics(rng):
    network, T = normalised_network(), np.eye(2)[np.arange(10) % 2]
    next(Trainer(network, TrainingSettings(epochs=9)).epochs([NUMBERS[:, :, None]], T, rng))
    assert_allclose(network.layers["norm"].statistics, [[4.5], [8.25]])


def test_a_trainers_epochs_are_those_of_fit(rng):
    X, T = rng.normal(size=(8, 3)), np.eye(2)[np.arange(8) % 2]
    settings = {"epochs": 3, "weight_decay": 0.1, "sam_radius": 0.2, "schedule": "cosine"}
    by_fit, by_epoch = dense(3, 2), dense(3, 2)
    history = fit(by_fit, [(X.T, T.T)], nn.SoftmaxCrossEntropy, **settings)
    records = list(Trainer(by_epoch, TrainingSettings(**settings)).epochs([X], T, rng))
    assert_allclose([record["loss"] for record in records], history["loss"])
    assert_allclose(by_epoch.params["W"], by_fit.params["W"])


def test_a_network_that_a_layer_only_refers_to_is_left_alone():
    def graph():
        source = nn.Learned(np.zeros((2, 1, 1)), make_constraint("orth", 5.0))
        return nn.GraphConv(source, np.ones((2, 1, 1)), None)

    student, teacher = nn.Sequential(conv=graph(), spy=Spy()), graph()
    student.layers["spy"].teacher = teacher
    set_gamma(student, 9.0)
    assert teacher not in layers_in(student)
    assert student.layers["conv"].operators.constraint.steps[0].gamma == 9
    assert teacher.operators.constraint.steps[0].gamma == 5
