"""What the classifier and the regressor share."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from own_parts import small_network

import minigcn
from minigcn import DataWarning, GCNClassifier, GCNRegressor, InputError, load_model, nn, save_model

both = pytest.mark.parametrize("Model", [GCNClassifier, GCNRegressor])


def output(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@both
def test_a_table_has_one_feature_a_node(blobs, Model):
    X, y = blobs[0][:, :, :1], blobs[1]
    flat, full = (Model(epochs=9).fit(x, y) for x in (X[..., 0], X))
    assert_array_equal(output(flat, X[..., 0]), output(full, X))
    assert flat.n_features_in_ == 5


@both
@pytest.mark.parametrize(("readout", "width"), [("flatten", 5 * 32), ("mean", 32)])
def test_an_embedding_is_what_the_last_layer_reads(blobs, Model, readout, width):
    model = Model(epochs=20, readout=readout, dropout=0.2).fit(*blobs)
    Z = model.transform(blobs[0])
    scaled = np.moveaxis((blobs[0] - model.mean_) / model.deviation_, 0, -1)
    assert Z.shape == (90, width)
    last = model.network_.layers["readout"]
    assert_allclose(last.forward(Z.T)[0], model.network_.forward(scaled)[0])


@both
def test_a_weight_of_two_is_a_sample_given_twice_and_zero_is_none(blobs, rng, Model):
    (X, y), w = blobs, rng.integers(3, size=90)
    settings = {"epochs": 9, "batch_size": 500, "constraint": "rows"}
    weighted = Model(**settings).fit(X, y, sample_weight=w)
    repeated = Model(**settings).fit(X.repeat(w, axis=0), y.repeat(w))
    assert_allclose(output(weighted, X), output(repeated, X), atol=1e-8)


@pytest.mark.parametrize("w", [np.ones(3), -np.ones(90), np.zeros(90), np.full(90, np.nan)])
def test_bad_weights_are_refused(blobs, w):
    with pytest.raises(InputError, match="sample.weight"):
        GCNClassifier().fit(*blobs, sample_weight=w)


@both
def test_what_is_set_after_fit_changes_only_the_next_fit(blobs, Model, tmp_path):
    model = Model(epochs=9, constraint="orth").fit(*blobs)
    before = output(model, blobs[0])
    model.set_params(K=3, constraint="rows", gamma=1, readout="max", seed=4, differential=True)
    save_model(model, tmp_path / "model.npz")
    assert_array_equal(output(model, blobs[0]), before)
    assert_array_equal(output(load_model(tmp_path / "model.npz"), blobs[0]), before)
    model.K = 5
    assert len(model.fit(*blobs).operators_) == 5


@both
def test_a_bad_setting_stops_the_constructor_or_the_next_fit_and_loses_nothing(blobs, Model):
    with pytest.raises(InputError, match="K must be"):
        Model(K=0)
    model = Model(epochs=9).fit(*blobs)
    before = output(model, blobs[0])
    for settings in {"K": 0}, {"K": 2, "optimiser": "sgd", "rate": 1e9}:
        model.set_params(**settings)
        with pytest.raises(InputError, match="K must be|diverged"):
            model.fit(2 * blobs[0], blobs[1] + 1)
        assert_array_equal(output(model, blobs[0]), before)


@both
def test_a_validation_set_picks_the_epoch_and_the_file_keeps_its_gamma(rng, Model, tmp_path):
    X, y = rng.normal(size=(60, 5, 4)), np.arange(60) % 2  # noise, so training soon overfits
    model = Model(constraint="orth", patience=4, sam_radius=0)
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        model.fit(X[:30], y[:30], validation=(X[30:], y[30:]))
    errors = model.history_["validation"]
    assert len(errors) == np.argmin(errors) + 5 < 50
    save_model(model, tmp_path / "model.npz")
    assert_array_equal(output(load_model(tmp_path / "model.npz"), X), output(model, X))


def test_dropout_changes_training_and_is_off_in_prediction_and_in_the_file(blobs, tmp_path):
    def with_dropout(*sizes):
        return nn.Sequential(drop=nn.Dropout(0.5), **small_network(*sizes).layers)

    minigcn.register_network("dropping", with_dropout)
    for name, settings in {"ours": {"dropout": 0.5}, "own": {"network": "dropping"}}.items():
        model = GCNClassifier(epochs=9, **settings).fit(*blobs)
        plain = GCNClassifier(epochs=9, network=small_network if name == "own" else None)
        assert model.history_["loss"] != plain.fit(*blobs).history_["loss"]
        save_model(model, tmp_path / name)
        assert_array_equal(output(load_model(tmp_path / name), blobs[0]), output(model, blobs[0]))


def test_a_layer_that_is_always_random_is_warned_of(blobs, rng):
    class Noise(nn.Flatten):
        def forward(self, x):
            return super().forward(x + rng.normal(size=x.shape))

    network = nn.Sequential(noise=Noise(), dense=nn.Dense(np.zeros((20, 3)), np.zeros(3)))
    with pytest.warns(UserWarning, match="two answers to one input.*draw_noise"):
        GCNClassifier(network=network, epochs=9).fit(*blobs)


def test_a_readout_that_is_said_to_be_ignored_changes_nothing(blobs):
    with pytest.warns(UserWarning, match="ignored: readout"):
        told = GCNClassifier(network=small_network, readout="max", epochs=9).fit(*blobs)
    plain = GCNClassifier(network=small_network, epochs=9).fit(*blobs)
    assert_array_equal(output(told, blobs[0]), output(plain, blobs[0]))


def test_label_smoothing_sets_the_probability_that_training_aims_for(blobs):
    settings = {"smoothing": 0.3, "weight_decay": 0, "sam_radius": 0, "epochs": 100}
    p = GCNClassifier(**settings).fit(*blobs).predict_proba(blobs[0])
    assert p.max(axis=1).mean() == pytest.approx(1 - 0.3 + 0.3 / 3, abs=0.02)


@pytest.mark.parametrize("where", [np.s_[:, :, 3], np.s_[:, 2, 3]])
def test_a_feature_in_larger_units_does_not_drown_the_rest(blobs, rng, where, tmp_path):
    X, y = blobs[0].copy(), blobs[1]
    X[where] = 1000 * rng.normal(size=X[where].shape)
    model = GCNClassifier(epochs=30).fit(X[:60], y[:60])
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        drowned = GCNClassifier(epochs=30, scaling="shared").fit(X[:60], y[:60])
    assert model.score(X[60:], y[60:]) > 0.9 and drowned.score(X[60:], y[60:]) < 0.7
    save_model(model, tmp_path / "model.npz")
    assert_array_equal(output(load_model(tmp_path / "model.npz"), X), output(model, X))


@pytest.mark.parametrize(
    ("deviations", "shared"), [([1, 2, 4, 8], True), ([1, 1, 1, 8], False), ([1, 4, 16, 64], False)]
)
def test_deviations_that_differ_by_degrees_are_taken_for_one_unit(blobs, rng, deviations, shared):
    X = rng.normal(size=blobs[0].shape) * deviations
    assert isinstance(GCNClassifier(epochs=20).fit(X, blobs[1]).deviation_, float) == shared


def test_a_model_at_chance_is_warned_of_and_one_that_learned_is_not(blobs):
    with pytest.warns(DataWarning, match="next to nothing.* 0.33, and a constant guess gets 0.33"):
        GCNClassifier(epochs=2).fit(np.ones_like(blobs[0]), blobs[1])
    with warnings.catch_warnings(action="error"):
        GCNClassifier(epochs=20).fit(*blobs)


def test_a_comparison_of_untrained_models_does_not_blame_the_readout(run):
    report = run("compare", "--recipe", "default", "--fold", 5, "--seeds", 2, "--epochs", 1,
                 "--set", "rate=1", "--set", "weight_decay=1000")  # fmt: skip
    assert "did not even learn its own training clips" in report["verdict"]


def test_a_stack_of_convolutions_trains_because_of_its_shortcuts(clips):
    def loss(shortcuts):
        model = minigcn.ActionModel(layers=4, shortcuts=shortcuts, epochs=30, jitter=0, filters=16)
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            return model.fit(clips).classifier.history_["loss"][-1]

    assert loss(True) < 0.5 and loss(False) > 1.5


@both
def test_a_dataframes_columns_are_matched_by_name_even_after_saving(blobs, Model, tmp_path):
    table, y = pd.DataFrame(blobs[0][:, :, 0], columns=["a", "b", 30, 4, "e"]), blobs[1]
    shuffled = table[["e", 4, "a", 30, "b"]].assign(note="unused")
    model = Model(epochs=9).fit(table, y, validation=(shuffled, y))
    expected = output(Model(epochs=9).fit(table.values, y, validation=(table.values, y)), table)
    save_model(model, tmp_path / "model.npz")
    for one in model, load_model(tmp_path / "model.npz"):
        for given in (
            shuffled,
            shuffled.rename(columns=str),
            table.values,
            pd.DataFrame(table.values),
        ):
            assert_allclose(output(one, given), expected)
        with pytest.raises(InputError, match="X lacks b, which the model .* It has B instead"):
            one.predict(table.rename(columns={"b": "B"}))
    with pytest.raises(InputError, match="these repeat: a"):
        Model().fit(table.rename(columns={"b": "a"}), y)


def test_named_targets_and_a_named_adjacency_are_matched_too(rng):
    X = pd.DataFrame(rng.normal(size=(60, 3)), columns=[*"abc"])
    y = pd.DataFrame({"up": X.a, "down": -X.a})
    B = pd.DataFrame([[0, 1, 0], [0, 0, 2], [0, 0, 0]], [*"abc"], [*"abc"])
    model = GCNRegressor(adjacency=B.loc[[*"cab"], [*"bca"]], prior="start", epochs=30).fit(X, y)
    assert model.score(X, y[["down", "up"]]) == model.score(X, y) > 0.9
    assert_array_equal(model.adjacency_, B)


@pytest.mark.parametrize("unit", [1e-3, 0.1, 10, 1e3])
def test_each_of_a_regressors_nodes_may_have_its_own_unit(rng, unit):
    X = rng.normal(size=(400, 8, 1))
    y = np.roll(X, 1, axis=1) + 0.1 * rng.normal(size=X.shape)
    X[:, 2], y[:, 2] = unit * X[:, 2], unit * y[:, 2]
    assert GCNRegressor(epochs=40).fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.98


def test_a_classifier_hears_a_node_with_tiny_values_but_does_not_magnify_a_quiet_one(rng):
    X = rng.normal(size=(300, 6))
    y = X[:, 0] > 0
    X[:, 0] /= 100
    assert GCNClassifier(epochs=20).fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.9
    X[:, 0] = np.arange(300) == 7
    assert isinstance(GCNClassifier(epochs=20).fit(X, X[:, 1] > 0).deviation_, float)


@pytest.mark.parametrize("validated", [False, True])
def test_a_rare_class_is_found(rng, validated):
    y = np.arange(3000) % 40 == 0
    X = rng.normal(size=(3000, 4)) + y[:, None]
    validation = (X[1000:1400], y[1000:1400]) if validated else None
    model = GCNClassifier(epochs=10).fit(X[:1000], y[:1000], validation=validation)
    found, y = model.predict(X[1400:]), y[1400:]
    assert found[y].mean() > 0.65 and found[~y].mean() < 0.25


@pytest.mark.parametrize("y", [np.ma.masked_equal([0, 1, 2], 2), pd.array(["a", "b", None])])
def test_a_missing_label_is_no_class(y):
    with pytest.raises(InputError, match="every sample needs a label"):
        GCNClassifier().fit(np.eye(3), y)
