import numpy as np
import pytest

from minigcn import InputError, make_constraint, nn
from minigcn.experiments.planted import edge_auc, make_planted


@pytest.mark.parametrize(("nodes", "degree"), [(2, 1), (5, 4), (8, 6), (20, 2), (31, 7)])
def test_the_graph_is_regular_and_has_no_self_loops(nodes, degree):
    A = make_planted(nodes, degree, samples=1).A
    assert set(np.unique(A)) == {0, 1 / degree}
    assert not A.diagonal().any()
    np.testing.assert_allclose([A.sum(axis=0), A.sum(axis=1)], 1)


def test_labels_come_from_what_a_node_takes_and_not_from_what_it_gives():
    data = make_planted(nodes=7, degree=1, samples=30, features=5, classes=4)
    assert data.X.shape == (30, 7, 5) and data.labels.shape == (30, 7)
    assert not np.array_equal(data.A, data.A.T)
    for i, j in np.argwhere(data.A):
        np.testing.assert_array_equal(data.labels[:, i], (data.X[:, j] @ data.W).argmax(axis=1))


def test_classes_are_balanced_and_a_nodes_own_features_do_not_tell_them():
    data = make_planted()
    np.testing.assert_allclose(
        np.bincount(data.labels.ravel()) / data.labels.size, 1 / 3, atol=0.02
    )
    assert np.mean((data.X @ data.W).argmax(axis=-1) == data.labels) == pytest.approx(
        1 / 3, abs=0.02
    )


def test_the_seed_sets_the_graph_and_more_samples_extend_the_data():
    few, many = make_planted(samples=5, seed=3), make_planted(samples=9, seed=3)
    np.testing.assert_array_equal(few.A, many.A)
    np.testing.assert_array_equal(few.X, many.X[:5])
    assert not np.array_equal(few.A, make_planted(samples=5, seed=4).A)


@pytest.mark.parametrize("seed", range(3))
def test_training_a_stochastic_graph_recovers_every_edge(seed, rng):
    data = make_planted(nodes=12, samples=200, seed=seed)
    source = nn.Learned(np.zeros((1, 12, 12)), make_constraint("stc"))
    layer = nn.GraphConv(source, 0.1 * rng.normal(size=(1, 4, 3)), np.zeros(3))
    X, T = data.X.transpose(1, 2, 0), np.eye(3)[data.labels].transpose(1, 2, 0)
    loss, adam = nn.SoftmaxCrossEntropy(T), nn.Adam(layer.params)
    assert edge_auc(source.forward()[0][0], data.A) == 0.5
    for _ in range(200):
        logits, cache = layer.forward(X)
        dlogits, _ = loss.backward(1.0, loss.forward(logits)[1])
        adam.step(layer.backward(dlogits, cache)[1], dict.fromkeys(layer.params, 0.1))
    assert edge_auc(source.forward()[0][0], data.A) == 1


@pytest.mark.parametrize(
    ("scores", "auc"),
    [
        ([[0, 5], [4, 1]], 1),
        ([[5, 0], [1, 4]], 0),
        ([[1, 1], [1, 1]], 0.5),
        ([[1, 3], [1, 2]], 5 / 8),
    ],
)
def test_auc_counts_the_pairs_in_the_right_order(scores, auc):
    assert edge_auc(scores, [[0, 0.5], [2, 0]]) == auc


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"nodes": 1}, "nodes must be"),
        ({"degree": 0}, "degree must be"),
        ({"samples": 2.5}, "samples must be"),
        ({"seed": -1}, "seed must be"),
        ({"nodes": 3, "degree": 3}, "only 2 others"),
        ({"features": 2, "classes": 3}, "3 features or more"),
    ],
)
def test_impossible_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        make_planted(**settings)


@pytest.mark.parametrize(
    ("scores", "A", "message"),
    [
        (np.ones((3, 3)), np.eye(2), "shape"),
        (np.full((2, 2), np.nan), np.eye(2), "NaN"),
        (np.eye(2), np.zeros((2, 2)), "one edge"),
        (np.eye(2), np.ones((2, 2)), "one non-edge"),
    ],
)
def test_an_undefined_auc_is_refused(scores, A, message):
    with pytest.raises(InputError, match=message):
        edge_auc(scores, A)
