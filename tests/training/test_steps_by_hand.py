"""A few steps of `fit` on one weight w, each worked out by hand.

The network is y = w x + b. With x = (1, −1) and targets (0, 0), b stays 0, E = w² and ∂E/∂w = 2 w.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from minigcn import InputError, make_constraint, nn
from minigcn.errors import Diverged
from minigcn.training import Descent, fit
from minigcn.training.trainer import hits

X = np.array([[1.0, -1.0]])
BOWL = [(X, 0 * X)]
PLAIN = {"optimiser": "sgd", "momentum": 0, "rate": 0.1}


def line(w=1.0):
    return nn.Dense(np.full((1, 1), w), np.zeros(1))


def after(epochs, batches=BOWL, **settings):
    network = line()
    fit(network, batches, nn.SquaredError, epochs=epochs, **PLAIN | settings)
    return network.params["W"].item()


@pytest.mark.parametrize(
    ("epochs", "settings", "expected"),
    [
        (2, {}, 0.8 * 0.8),
        (2, {"momentum": 0.5}, 0.8 - 0.1 * (0.5 * 2 + 1.6)),
        (1, {"weight_decay": 3}, 1 - 0.1 * (2 + 3)),
        # The cosine gives the three epochs 1, ¾ and ¼ of the rate.
        (3, {"schedule": "cosine"}, (1 - 0.2) * (1 - 0.15) * (1 - 0.05)),
        # The loss changes ever more slowly, so after three epochs the rate rises.
        (4, {"schedule": "adaptive"}, 0.8**3 * (1 - 0.2 / 0.99)),
        # SAM takes the gradient at w = 1.5, and steps from w = 1.
        (1, {"sam_radius": 0.5}, 1 - 0.1 * 3),
        # Adam's first step is the rate itself, whether or not the decay is in the gradient.
        (1, {"optimiser": "adam", "weight_decay": 3}, 0.9),
        (1, {"optimiser": "adamw", "weight_decay": 3}, (1 - 0.1 * 3) - 0.1),
    ],
)
def test_each_setting_moves_the_weight_as_its_formula_says(epochs, settings, expected):
    assert after(epochs, **settings) == pytest.approx(expected)


def test_the_defaults_are_adam_at_a_constant_hundredth_for_a_hundred_epochs():
    network = line(100.0)
    history = fit(network, BOWL, nn.SquaredError)
    assert history["rate"] == [0.01] * 100 and set(history) == {"loss", "rate"}
    assert network.params["W"].item() == pytest.approx(99, abs=0.01)


@pytest.mark.parametrize("optimiser", ["sgd", "adam", "adamw"])
def test_a_bias_does_not_decay(optimiser):
    network = nn.Dense(np.zeros((1, 1)), np.ones(1))
    fit(network, [(X, 0 * X + 1)], nn.SquaredError, epochs=1, optimiser=optimiser, weight_decay=5)
    assert network.params["b"] == 1


def graph_of_one_node(size=0.5):
    """y = a w x, with a = w = 1. So E = a² w², and both gradients are 2."""
    source = nn.Learned(np.ones((1, 1, 1)), make_constraint("none"), size)
    return nn.GraphConv(source, np.ones((1, 1, 1)), None), [(X[None], 0 * X[None])]


@pytest.mark.parametrize(
    ("settings", "a", "w"),
    [
        ({}, 0.8, 0.8),
        ({"operator_rate": 0.2}, 1 - 0.2 * 0.5**2 * 2, 0.8),
        ({"operator_rate": 0.2, "optimiser": "adam"}, 1 - 0.2 * 0.5, 0.9),
        ({"operator_rate": 0}, 1, 0.8),
        ({"operator_decay": 3}, 0.5, 0.8),
        ({"weight_decay": 3}, 0.8, 0.5),
        # SAM moves w to 1.5 and leaves a at 1, where ∂E/∂a = 2 a w² and ∂E/∂w = 2 a² w.
        ({"sam_radius": 0.5}, 1 - 0.45, 1 - 0.3),
    ],
)
def test_an_operator_has_its_own_rate_and_decay(settings, a, w):
    network, batches = graph_of_one_node()
    fit(network, batches, nn.SquaredError, epochs=1, **PLAIN | settings)
    assert_allclose([network.params["A_hat"].item(), network.W.item()], [a, w])


def test_a_penalty_adds_to_the_loss_and_to_its_own_arrays_gradient():
    network, batches = graph_of_one_node()
    penalties = [nn.Sequential(source=network.operators, penalty=nn.L1(x)) for x in (1, 2)]
    history = fit(network, batches, nn.SquaredError, epochs=1, penalties=penalties, **PLAIN)
    assert history["loss"] == [1 + 3]
    assert_allclose([network.params["A_hat"].item(), network.W.item()], [0.5, 0.8])


def test_a_penalty_on_another_networks_arrays_is_refused():
    (network, batches), (other, _) = graph_of_one_node(), graph_of_one_node()
    penalty = nn.Sequential(source=other.operators, penalty=nn.L1())
    with pytest.raises(InputError, match="holds none of the network's parameters"):
        fit(network, batches, nn.SquaredError, penalties=[penalty])


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, 1 - 0.1 * 4),
        ({"weight_decay": 1}, 1 - 0.1 * 5),
        ({"optimiser": "adam"}, 0.9),
        ({"optimiser": "adamw", "weight_decay": 1}, 0.8),
        ({"sam_radius": 0.1}, 1 - 0.1 * 4 * 1.1**3),
    ],
)
def test_an_array_that_two_layers_share_takes_one_step(settings, expected):
    """Here y = w² x, so E = w⁴."""
    W = np.ones((1, 1))
    network = nn.Sequential(first=nn.Dense(W, np.zeros(1)), second=nn.Dense(W, np.zeros(1)))
    fit(network, BOWL, nn.SquaredError, epochs=1, **PLAIN | settings)
    assert W.item() == pytest.approx(expected)


def test_the_history_has_each_epochs_means():
    metrics = {"size": lambda y, targets: abs(y - targets)}
    history = fit(line(), BOWL * 2, nn.SquaredError, epochs=2, metrics=metrics, **PLAIN)
    assert_allclose(history["loss"], [(1 + 0.8**2) / 2, (0.8**4 + 0.8**6) / 2])
    assert_allclose(history["size"], [(1 + 0.8) / 2, (0.8**2 + 0.8**3) / 2])


def test_a_batchs_weights_reach_the_loss():
    assert after(1, [(X, 0 * X, np.array([3.0, 3.0]))]) == pytest.approx(1 - 0.1 * 6)


def test_training_stops_early_and_goes_back_to_the_best_epoch():
    """w falls through 0.8, 0.64, 0.512, …, and the validation set wants 0.6."""
    network, held_out = line(), [(X, 0.6 * X)]
    history = fit(network, BOWL, nn.SquaredError, validation=held_out, patience=3, **PLAIN)
    assert_allclose(history["validation"], (0.8 ** np.arange(1, 6) - 0.6) ** 2)
    assert network.params["W"].item() == pytest.approx(0.64)


def test_a_function_can_measure_the_validation_error_and_a_tie_is_no_progress():
    errors = iter([3, 4, 1, 1, 2, 0])
    assert after(6, validation=lambda: next(errors), patience=2) == pytest.approx(0.8**3)
    errors = iter([1, 4, 3, 2])
    assert after(4, validation=lambda: next(errors)) == pytest.approx(0.8)
    errors = iter([2, 3, 0])
    assert after(3, validation=lambda: next(errors), patience=1) == pytest.approx(0.8)


def test_the_accuracy_counts_the_samples_whose_own_class_leads():
    logits = np.array([[3.0, 0, 2, 5], [1, 2, 1, 4]])  # (classes, batch)
    targets = np.eye(2)[:, [0, 1, 1, 0]]
    same = nn.Dense(np.eye(2), np.zeros(2))
    settings = {"epochs": 1, "rate": 0, "metrics": {"accuracy": hits}}
    assert fit(same, [(logits, targets)], nn.SoftmaxCrossEntropy, **settings)["accuracy"] == [0.75]


def test_validation_batches_count_by_their_known_targets():
    held_out = [(X, np.array([[3.0, np.nan]])), (X, X)]  # errors of 2², and of 0 twice
    history = fit(line(), BOWL, nn.SquaredError, epochs=1, rate=0, validation=held_out)
    assert history["validation"] == [pytest.approx(4 / 3)]


def test_gamma_rises_and_the_best_epoch_gets_its_own_back():
    source = nn.Learned(np.zeros((2, 1, 1)), make_constraint("orth"))
    network, errors = nn.GraphConv(source, np.ones((2, 1, 1)), None), iter([2, 1, 3, 4])
    history = fit(
        network, [(X[None], X[None])], nn.SquaredError,
        epochs=4, gamma=8, validation=lambda: next(errors),
    )  # fmt: skip
    assert history["gamma"] == [2, 4, 6, 8]
    assert source.constraint.steps[0].gamma == 4


def test_a_descent_carries_a_run_on_across_calls():
    settings = PLAIN | {"momentum": 0.5, "schedule": "cosine"}
    network = line()
    descent = Descent(network, 4, **settings)
    for _ in range(2):
        fit(network, BOWL, nn.SquaredError, epochs=2, descent=descent)
    assert network.params["W"].item() == after(4, **settings)


def test_a_descent_ends_where_it_said_that_it_would():
    descent = Descent(network := line(), 3, gamma=6)
    with pytest.raises(InputError, match="give rate to the Descent"):
        fit(network, BOWL, nn.SquaredError, descent=descent, rate=5)
    assert fit(network, BOWL, nn.SquaredError, descent=descent)["gamma"] == [2, 4, 6]
    with pytest.raises(InputError, match="has run 3 of its 3 epochs"):
        fit(network, BOWL, nn.SquaredError, descent=descent, epochs=1)


def test_a_learned_graph_is_an_operator_in_any_container():
    source = nn.Learned(np.ones((1, 1, 1)), make_constraint("none"))
    batches = [(None, np.zeros((1, 1, 1)))]
    fit(nn.Sequential(A=source), batches, nn.SquaredError, operator_rate=0, weight_decay=1)
    assert source.params["A_hat"] == 1


def test_a_loss_of_minus_infinity_has_diverged():
    class Bottomless(nn.SquaredError):
        def forward(self, y):
            return -np.inf, 0 * y

    with pytest.raises(Diverged):
        fit(line(), BOWL, Bottomless)


def test_a_run_that_diverges_says_when_and_what_to_try():
    with pytest.raises(Diverged, match=r"epoch 3: the loss is 1.3e\+05.* a rate below 10\.$"):
        after(9, rate=10)  # w is multiplied by −19 at each step
    with pytest.raises(Diverged, match="epoch 1.* or an operator_rate below 2"):
        after(1, rate=1000, operator_rate=2)  # only the last step is bad


def test_a_loss_that_is_large_from_the_start_has_not_diverged():
    assert after(2, [(X, 1000 * X)]) == pytest.approx(1000 - 999 * 0.64)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"batches": []}, "epoch 1 has no batches"),
        ({"batches": [X]}, r"a batch is \(x, targets\)"),
        ({"batches": [(X,)]}, r"a batch is \(x, targets\)"),
        ({"patience": 2}, "patience needs a validation set"),
        ({"patience": 0, "validation": BOWL}, "patience must be a whole number"),
        ({"validation": []}, "validation set has no batches"),
        ({"rate": -1}, "rate must be"),
        ({"optimiser": "newton"}, "optimiser must be one of"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        after(1, **arguments)
