import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from minigcn import DataWarning, GCNClassifier, GCNRegressor, InputError, load_model, save_model

TARGETS = {
    "a number": lambda X: X[:, 0, 0] - X[:, 3, 1],
    "two numbers": lambda X: np.stack([X[:, 0, 0], 1e4 * X[:, 3, 1] + 1e6], axis=1),
    "at each node": lambda X: np.roll(X, 1, axis=1)[..., :1] + np.arange(4)[:, None],
}


@pytest.fixture
def X(rng):
    return rng.normal(size=(200, 4, 2))


@pytest.mark.parametrize("kind", TARGETS)
def test_each_shape_of_target_is_learned_through_gaps_and_saved(X, rng, kind, tmp_path):
    y = TARGETS[kind](X)
    gappy = np.where(rng.random(y.shape) < 0.3, np.nan, y)
    model = GCNRegressor(epochs=60).fit(X[:150], gappy[:150])
    assert model.predict(X).shape == y.shape
    assert model.score(X[150:], y[150:]) > 0.9
    save_model(model, tmp_path / "model.npz")
    assert_array_equal(load_model(tmp_path / "model.npz").predict(X), model.predict(X))


def test_a_target_at_each_node_needs_the_graph_and_shows_it(X):
    y = TARGETS["at each node"](X)
    model = GCNRegressor(constraint="rows", K=1, epochs=60).fit(X, y)
    assert model.operators_[0].argmax(axis=1).tolist() == [3, 0, 1, 2]
    with pytest.warns(DataWarning, match="learned next to nothing: its R²"):
        GCNRegressor("linear", epochs=60).fit(X, y)


def test_the_score_is_r_squared_over_the_known_targets(X, rng):
    y, w = TARGETS["two numbers"](X), rng.random(200)
    model = GCNRegressor(epochs=5).fit(X, y)
    error = w @ (y - model.predict(X)) ** 2
    spread = w @ (y - np.average(y, axis=0, weights=w)) ** 2
    assert model.score(X, y, w) == pytest.approx(np.mean(1 - error / spread))
    y[:50] = np.nan
    assert model.score(X, y) == pytest.approx(model.score(X[50:], y[50:]))


def test_the_units_of_the_target_do_not_matter(X):
    y = TARGETS["a number"](X)
    small, large = (GCNRegressor(epochs=5).fit(X, t).predict(X) for t in (y, 1e5 * y + 3))
    assert_allclose(large, 1e5 * small + 3, atol=1e-3)


def test_a_constant_target_is_predicted_exactly(X):
    assert_allclose(GCNRegressor(epochs=2).fit(X, np.full(200, 7.0)).predict(X), 7)


def test_the_deep_network_predicts_at_each_node(rng):
    X = rng.normal(size=(64, 3, 1, 4))
    y = X.mean(axis=-1)
    assert GCNRegressor(network="deep", epochs=40, filters=8).fit(X, y).score(X, y) > 0.7


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.zeros(7), r"expected y of shape \(200,\)"),
        (np.zeros((200, 5, 1)), "X has 4 nodes"),
        (["tall"] * 200, "for labels, use GCNClassifier"),
        (np.full(200, np.inf), "infinity"),
        (np.full(200, np.nan), "nothing but NaN"),
        (np.zeros((200, 2)) + [0, np.nan], "NaN in every sample"),
    ],
)
def test_bad_targets_are_named(X, y, message):
    with pytest.raises(InputError, match=message):
        GCNRegressor().fit(X, y)


def test_the_classifier_refuses_measurements_and_takes_numbers_that_are_labels(X):
    y = X[:, 0, 0]
    for measured in y, y.round(1), y.astype(object):
        with pytest.raises(InputError, match="use GCNRegressor"):
            GCNClassifier().fit(X, measured)
    assert GCNClassifier(epochs=9).fit(X, (y > 0) + 0.5).classes_.tolist() == [0.5, 1.5]
