import numpy as np
import pytest

from minigcn import GCNClassifier, InputError, make_constraint, nn
from minigcn.models.networks import build_network
from minigcn.models.recipes import CHOICES, make_recipe
from minigcn.training import fit, loop

CHAIN = np.eye(5, k=1) + np.eye(5, k=-1)
EVERY_MODEL = [{"operator": name} for name in CHOICES["operator"]] + [
    *({"constraint": name} for name in ("none", "sym", "stc", "orth", "sym+orth", "sinkhorn")),
    {"operator": "lpm", "constraint": "stc"},
    {"differential": True},
    {"layers": 2},
    {"recipe": "paper"},
    {"backward": "jacobian"},
]


@pytest.mark.parametrize("settings", EVERY_MODEL, ids=str)
def test_every_model_learns_to_label_unseen_samples(blobs, settings):
    X, y = blobs
    model = GCNClassifier(adjacency=CHAIN, epochs=60, **settings).fit(X[:60], y[:60])
    assert model.score(X[60:], y[60:]) >= 0.9


@pytest.mark.parametrize("constraint", ["none", "stc", "rows"])
def test_a_task_that_needs_the_graph_is_solved_only_if_it_is_learned(rng, constraint):
    """The label is a sign at node 0, and the network can only read what reaches its last node."""

    class LastNode(nn.Flatten):
        def forward(self, x):
            return x[-1], x.shape

        def backward(self, dy, shape):
            return np.concatenate([np.zeros((shape[0] - 1, *dy.shape)), dy[None]]), {}

    def network(nodes, features, classes, rng):
        A = nn.Learned(0.1 * rng.normal(size=(1, nodes, nodes)), make_constraint(constraint))
        conv = nn.GraphConv(A, rng.normal(size=(1, features, classes)), np.zeros(classes))
        return nn.Sequential(conv=conv, read=LastNode())

    X = rng.normal(size=(600, 20, 1))
    y = X[:, 0, 0] > 0
    learned, frozen = (
        GCNClassifier(network=network, epochs=30, operator_rate=rate, sam_radius=0)
        .fit(X[:400], y[:400])
        .score(X[400:], y[400:])
        for rate in (0.1, 0)
    )
    assert learned > 0.9 and frozen < 0.7


@pytest.mark.parametrize("names", [["b", "c", "a"], [-7, 100, 3], [0.5, 1.5, -2.0]])
def test_any_labels_come_back_as_they_were_given(blobs, names):
    X, y = blobs
    labels = [names[i] for i in y]
    model = GCNClassifier(epochs=30).fit(X.tolist(), labels)
    assert model.predict(X).tolist() == labels
    assert model.classes_.tolist() == sorted(names)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_the_seed_decides_the_result_and_fit_starts_afresh(blobs):
    X, y = blobs
    model = GCNClassifier(epochs=3, seed=1)
    first = model.fit(X, y).predict_proba(X)
    assert np.array_equal(first, model.fit(X, y).predict_proba(X))
    assert not np.allclose(first, GCNClassifier(epochs=3, seed=2).fit(X, y).predict_proba(X))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("settings", [{}, {"recipe": "paper"}, {"backward": "jacobian"}], ids=str)
def test_the_dtype_is_kept_and_the_input_left_alone(blobs, dtype, settings):
    X, y = blobs[0].astype(dtype), blobs[1]
    before = X.copy()
    model = GCNClassifier(epochs=2, **settings).fit(X, y)
    arrays = [*model.network_.params.values(), model.operators_, model.predict_proba(X)]
    assert {x.dtype for x in arrays} == {np.dtype(dtype)}
    assert np.array_equal(X, before)


def test_units_and_offsets_do_not_matter(blobs):
    X, y = blobs
    first, second = (
        GCNClassifier(epochs=5).fit(x, y).predict_proba(x) for x in (X, 1000 * X + 500)
    )
    np.testing.assert_allclose(first, second, atol=1e-6)


def test_a_prediction_does_not_depend_on_the_other_samples(blobs):
    X, y = blobs
    model = GCNClassifier(epochs=5).fit(X, y)
    many = np.concatenate([X] * 7)  # more than one slice
    np.testing.assert_allclose(model.predict_proba(many)[-1], model.predict_proba(X[-1:])[0])


@pytest.mark.parametrize("operator", ["learned", "lpm"])
def test_training_through_the_jacobians_gives_the_same_model(blobs, operator):
    direct, sparse = (
        GCNClassifier(operator, epochs=5, backward=backward).fit(*blobs).network_.params
        for backward in ("direct", "jacobian")
    )
    for name in direct:
        np.testing.assert_allclose(sparse[name], direct[name], atol=1e-7)


def gradient(network, X, T):
    whole = nn.Sequential(net=network, loss=nn.SoftmaxCrossEntropy(T.T))
    E, cache = whole.forward(X.transpose(1, 2, 0))
    return E, {name.removeprefix("net."): g for name, g in whole.backward(1.0, cache)[1].items()}


def followed(network, X, T, **settings):
    """The loss of one step of `fit`, and the direction that it took. The step is then undone."""
    start = {name: p.copy() for name, p in network.params.items()}
    settings |= {"epochs": 1, "optimiser": "sgd", "rate": 1e-3}
    history = fit(network, [(X.transpose(1, 2, 0), T.T)], nn.SoftmaxCrossEntropy, **settings)
    steps = {name: (start[name] - p) / 1e-3 for name, p in network.params.items()}
    for name, p in network.params.items():
        p[...] = start[name]
    return history["loss"][0], steps


def test_a_step_follows_the_gradient_with_decay_on_weights_only(blobs, rng):
    X, T = blobs[0], np.eye(3)[blobs[1]]
    network = build_network(make_recipe(gamma=20), 5, 4, 3, None, rng, X)
    network.params["conv1.b"] += 0.1
    (expected, plain), (loss, steps) = (
        gradient(network, X, T),
        followed(network, X, T, weight_decay=0.3),
    )
    assert loss == pytest.approx(expected)
    for name, p in network.params.items():
        decay = 0.3 * p if name in ("conv1.W", "readout.W") else 0
        np.testing.assert_allclose(steps[name], plain[name] + decay, atol=1e-12)


def test_sam_takes_the_gradient_uphill_in_the_weights_and_leaves_them_as_they_were(blobs, rng):
    X, T = blobs[0], np.eye(3)[blobs[1]]
    network = build_network(make_recipe(gamma=20), 5, 4, 3, None, rng, X)
    loss, steps = followed(network, X, T, sam_radius=0.4)

    loss_here, here = gradient(network, X, T)
    del here["conv1.A_hat"]
    length = np.linalg.norm(np.concatenate([g.ravel() for g in here.values()]))
    for name, g in here.items():
        network.params[name] += 0.4 * g / length
    loss_there, there = gradient(network, X, T)
    assert loss == loss_here < loss_there
    for name in steps:
        np.testing.assert_allclose(steps[name], there[name], atol=1e-9)


def test_an_epoch_sees_each_sample_once_and_variants_take_turns(blobs, monkeypatch):
    seen, with_loss = [], loop.with_loss

    def spy(batch, loss):
        seen.append(np.moveaxis(batch[0], -1, 0))
        return with_loss(batch, loss)

    monkeypatch.setattr(loop, "with_loss", spy)
    X, y = blobs
    model = GCNClassifier(epochs=3, batch_size=40, sam_radius=0).fit(X, y, variants=[X + 100])
    assert [len(batch) for batch in seen] == [30] * (9 + 1)  # the last is scored again
    for epoch, source in enumerate([X, X + 100, X]):
        values = np.concatenate(seen[3 * epoch : 3 * epoch + 3]) * model.deviation_ + model.mean_
        np.testing.assert_allclose(np.sort(values[:, 0, 0]), np.sort(source[:, 0, 0]))


def test_gamma_rises_to_its_final_value_while_the_rate_decays(blobs):
    history = GCNClassifier(epochs=4, gamma=100, rate=0.02).fit(*blobs).history_
    assert history["gamma"] == [25, 50, 75, 100]
    assert history["rate"] == pytest.approx([0.02, 0.01707, 0.01, 0.00293], abs=1e-5)


def test_the_papers_rate_follows_the_loss(blobs):
    history = GCNClassifier(recipe="paper", epochs=20).fit(*blobs).history_
    speed, rate = np.abs(np.diff(history["loss"])), np.array(history["rate"])
    expected = np.where(speed[1:-1] > speed[:-2], 0.99, 1 / 0.99)
    np.testing.assert_allclose(rate[3:] / rate[2:-1], expected)


@pytest.mark.parametrize("epochs", [1, 5])
@pytest.mark.parametrize("rate", [1e6, 1e22, 1e300])
def test_divergence_stops_training_even_in_the_very_last_step(blobs, epochs, rate):
    model = GCNClassifier(epochs=epochs, batch_size=999, rate=rate)
    with pytest.raises(InputError, match=r"stopped in epoch \d+: the loss is .* has diverged"):
        model.fit(*blobs)
    assert not hasattr(model, "network_")


def test_the_history_holds_each_epochs_training_accuracy(blobs):
    still = GCNClassifier(constraint="stc", rate=0, operator_rate=0, epochs=2).fit(*blobs)
    assert still.history_["accuracy"] == [still.score(*blobs)] * 2
    assert GCNClassifier(epochs=20).fit(*blobs).history_["accuracy"][-1] == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X[:, 0, 0], y), r"\(samples, nodes, features\), got \(90,\)"),
        (lambda X, y: (X[:0], y[:0]), r"got \(0, 5, 4\)"),
        (lambda X, y: (X, y[:5]), r"shape \(90,\).*got \(5,\)"),
        (lambda X, y: (X, y * 0), "at least two classes"),
        (lambda X, y: (X * np.nan, y), "NaN or infinity"),
        (lambda X, y: (X, np.where(y, y, np.nan)), "None or NaN"),
        (lambda X, y: (X.astype(str), y), "real numbers"),
        (lambda X, y: ([X[0], X[1, :2]], y[:2]), "expected an array"),
    ],
)
def test_bad_arrays_are_named(blobs, change, message):
    with pytest.raises(InputError, match=message):
        GCNClassifier(epochs=1).fit(*change(*blobs))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"K": 1}, "needs K ≥ 2"),
        ({"K": 2.5}, "K must be a whole number from 1 to 64"),
        ({"rate": float("nan")}, "rate must be a number"),
        ({"seed": -1}, "seed must be"),
        ({"operator": "gat"}, "operator must be one of learned"),
        ({"operator": "gcn"}, "needs a known graph"),
        ({"operator": "gcn", "constraint": "stc"}, "takes no constraint"),
        ({"operator": "gcn", "adjacency": np.eye(3)}, r"shape \(5, 5\), got \(3, 3\)"),
        ({"operator": "gcn", "adjacency": np.eye(5, k=1)}, "must be symmetric"),
        ({"filter": 3}, "unknown setting 'filter'"),
        ({"K": 64, "filters": 1024, "layers": 8}, "over the limit"),
    ],
)
def test_bad_settings_are_named(blobs, settings, message):
    with pytest.raises(InputError, match=message):
        GCNClassifier(epochs=1, **settings).fit(*blobs)


def test_a_jacobian_too_large_to_hold_is_refused():
    with pytest.raises(InputError, match="the direct backward gives the same result"):
        GCNClassifier(backward="jacobian").fit(np.zeros((2, 300, 1)), [0, 1])


def test_prediction_names_the_shape_it_was_trained_on(blobs):
    X, y = blobs
    with pytest.raises(InputError, match="not trained yet"):
        GCNClassifier().predict(X)
    with pytest.raises(InputError, match=r"\(samples, 5, 4\), as in training, got \(90, 4, 5\)"):
        GCNClassifier(epochs=1).fit(X, y).predict(X.mT)
