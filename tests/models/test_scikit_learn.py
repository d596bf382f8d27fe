import numpy as np
import pandas as pd
import pytest
from own_parts import Squash

from minigcn import ActionModel, GCNClassifier, GCNRegressor, InputError, load_model, save_model

pytest.importorskip("sklearn")
from sklearn import config_context  # noqa: E402
from sklearn.base import clone, is_classifier  # noqa: E402
from sklearn.exceptions import NotFittedError  # noqa: E402
from sklearn.model_selection import GridSearchCV, cross_val_score  # noqa: E402
from sklearn.pipeline import make_pipeline  # noqa: E402
from sklearn.preprocessing import FunctionTransformer, StandardScaler  # noqa: E402
from sklearn.utils.estimator_checks import check_estimator  # noqa: E402


@pytest.mark.parametrize(
    "settings",
    [{"recipe": "paper"}, {"constraint": Squash()}, {"operator": "gcn", "adjacency": np.eye(5)}],
)
def test_a_clone_is_untrained_and_trains_to_the_same_model(blobs, settings):
    model = GCNClassifier(epochs=2, seed=3, **settings).fit(*blobs)
    copy = clone(model)
    assert is_classifier(copy) and not hasattr(copy, "network_")
    assert np.array_equal(copy.fit(*blobs).predict_proba(blobs[0]), model.predict_proba(blobs[0]))


def test_a_pipeline_is_cross_validated_on_sorted_labels(blobs):
    order = np.argsort(blobs[1])  # unstratified folds would each hold out a whole class
    X, y = blobs[0][order].reshape(90, -1), blobs[1][order]
    as_graphs = FunctionTransformer(lambda X: X.reshape(-1, 5, 4))
    pipeline = make_pipeline(StandardScaler(), as_graphs, GCNClassifier(epochs=20))
    assert cross_val_score(pipeline, X, y, cv=3).min() > 0.9


def test_a_grid_search_reaches_every_setting_and_its_winner_saves(blobs, tmp_path):
    grid = {"rate": [0, 0.01], "operator": ["identity"], "recipe": ["paper"]}
    search = GridSearchCV(GCNClassifier(epochs=30), grid, cv=2).fit(*blobs)
    recipe = search.best_estimator_.recipe
    assert (recipe.rate, recipe.optimiser, recipe.epochs) == (0.01, "sgd", 30)
    save_model(search.best_estimator_, tmp_path / "model.npz")
    predicted = load_model(tmp_path / "model.npz").predict(blobs[0])
    np.testing.assert_array_equal(predicted, search.predict(blobs[0]), strict=True)


# docs/arrays.md explains each of these.
CANNOT_APPLY = {
    "check_do_not_raise_errors_in_init_or_set_params",
    "check_dtype_object",
    "check_supervised_y_2d",
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("Model", [GCNClassifier, GCNRegressor])
def test_scikit_learns_own_checks_pass(Model):
    results = check_estimator(Model(epochs=20), on_fail=None)
    failed = {x["check_name"] for x in results if x["status"] == "failed"}
    assert failed <= CANNOT_APPLY and len(results) > 50


@pytest.mark.parametrize("Model", [GCNClassifier, GCNRegressor, ActionModel])
def test_an_unfitted_models_error_is_theirs_and_ours(Model):
    with pytest.raises(NotFittedError) as caught:
        Model().predict(np.zeros((2, 2)))
    assert isinstance(caught.value, InputError)


@pytest.mark.parametrize("Model", [GCNClassifier, GCNRegressor])
def test_a_pipeline_scores_and_passes_weights_on_under_metadata_routing(blobs, Model):
    X, y, w = blobs[0].reshape(90, -1), blobs[1], np.arange(90) % 4
    plain = cross_val_score(make_pipeline(StandardScaler(), Model(epochs=9)), X, y, cv=2)
    with config_context(enable_metadata_routing=True):
        routed = cross_val_score(make_pipeline(StandardScaler(), Model(epochs=9)), X, y, cv=2)
        pipeline = clone(make_pipeline(Model(epochs=9).set_fit_request(sample_weight=True)))
        weighted = pipeline.fit(X, y, sample_weight=w)[0].history_
    assert routed.tolist() == plain.tolist()
    assert weighted == Model(epochs=9).fit(X, y, sample_weight=w).history_


def test_set_output_gives_embeddings_as_a_table(blobs):
    X = pd.DataFrame(blobs[0][:, :, 0], index=range(100, 190), columns=[*"abcde"])
    pipeline = make_pipeline(StandardScaler(), GCNClassifier(epochs=9, filters=2))
    plain = pipeline.fit(X, blobs[1]).transform(X)
    table = clone(pipeline.set_output(transform="pandas")).fit(X, blobs[1]).transform(X)
    assert table.index.equals(X.index) and table.columns[-1] == "gcnclassifier9"
    np.testing.assert_allclose(table, plain)


@pytest.mark.filterwarnings("ignore")
def test_one_bad_cell_does_not_abort_a_grid_search(blobs):
    search = GridSearchCV(GCNClassifier(epochs=10), {"K": [1, 2]}, cv=2).fit(*blobs)
    assert search.best_params_ == {"K": 2}
