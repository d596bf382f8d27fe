import numpy as np
import pytest
from own_parts import Squash

from minigcn import ActionModel, GCNClassifier, GCNRegressor, InputError, load_model, save_model

pytest.importorskip("sklearn")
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
    "check_no_attributes_set_in_init",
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


@pytest.mark.filterwarnings("ignore")
def test_one_bad_cell_does_not_abort_a_grid_search(blobs):
    search = GridSearchCV(GCNClassifier(epochs=10), {"K": [1, 2]}, cv=2).fit(*blobs)
    assert search.best_params_ == {"K": 2}
