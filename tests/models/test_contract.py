"""What every estimator promises, whatever it learns from."""

import inspect
import pickle
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import minigcn
from minigcn import Graph, InputError, NotFittedError, load_model, save_model
from minigcn.saving import KINDS

pytestmark = pytest.mark.filterwarnings("ignore::minigcn.DataWarning")
every = pytest.mark.parametrize("name", KINDS)


@cache
def task(name):
    """Quick settings, the arguments of `fit`, and the input of a prediction."""
    rng, y = np.random.default_rng(0), np.arange(30) % 3
    X = rng.normal(size=(3, 5, 4))[y] + rng.normal(size=(30, 5, 4))
    graph = Graph(X[:, 0], [(i, (i + step) % 30) for i in range(30) for step in (3, 6)])
    graphs = [Graph(x, [(0, 1), (1, 2 + label)]) for x, label in zip(X, y, strict=True)]
    if name == "ActionModel":
        clips = minigcn.make_interactions(pairs=1)
        return {"epochs": 2}, (clips,), clips
    series = np.cumsum(rng.normal(size=(200, 3)), axis=0)
    series[1:, 1] = series[:-1, 0] + rng.normal(size=199)
    return {
        "Forecaster": ({"epochs": 3}, (series,), series),
        "GCNClassifier": ({"epochs": 3}, (X, y), X),
        "GCNRegressor": ({"epochs": 3}, (X, X[:, 0, 0]), X),
        "GraphClassifier": ({"epochs": 2, "layers": 2}, (graphs, y), graphs),
        "GraphLearner": ({"constraint": "rows"}, (X[:, :, 0],), X[:, :, 0]),
        "LinkPredictor": ({"epochs": 3}, (graph,), [(0, 1), (0, 9)]),
        "NodeClassifier": ({"epochs": 3}, (graph, y), graph),
    }[name]


def fitted(name, **settings):
    quick, data, _ = task(name)
    return KINDS[name](**quick | settings).fit(*data)


def output(model):
    return getattr(model, "predict_proba", model.predict)(task(type(model).__name__)[2])


def test_every_estimator_is_under_this_contract():
    exported = (getattr(minigcn, name) for name in minigcn.__all__)
    assert {x.__name__ for x in exported if inspect.isclass(x) and hasattr(x, "fit")} == set(KINDS)


@every
def test_signature_docstring_attributes_and_parameters_give_the_same_defaults(name):
    kind = KINDS[name]
    defaults = {x.name: x.default for x in inspect.signature(kind).parameters.values()}
    assert kind().get_params() == defaults and repr(kind()) == f"{name}()"
    for setting, default in defaults.items():
        (entry,) = (x for x in kind.__doc__.splitlines() if x.startswith(f"{setting} : "))
        assert entry.endswith(f"default {default!r}")
        assert setting == "recipe" or getattr(kind(), setting) == default


def test_an_estimator_lists_only_its_own_settings_with_its_recipes_defaults():
    assert minigcn.GCNClassifier().epochs == 144
    assert minigcn.GCNClassifier(recipe="paper").get_params()["epochs"] == 2700
    assert minigcn.GCNClassifier("gcn").constraint == "none"
    assert not {"jitter", "balanced"} & set(minigcn.GCNRegressor().get_params())
    assert minigcn.ActionModel(window=9).network == "deep"


@every
def test_a_clone_or_a_copy_of_the_parameters_is_untrained_and_trains_alike(name):
    model = fitted(name, seed=3)
    for copy in clone(model), type(model)(**model.get_params()):
        assert copy.get_params() == model.get_params() and not hasattr(copy, "network_")
        assert_array_equal(output(copy.fit(*task(name)[1])), output(model))


@every
def test_another_seed_gives_another_model(name):
    first, second = (fitted(name, seed=seed) for seed in (0, 1))
    if name == "Forecaster":  # a plain method, which has no seed, may make its forecast
        assert first.history_ != second.history_
    else:
        assert not np.array_equal(output(first), output(second))


@every
@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"seed": -1}, "seed must be"),
        ({"progress": "yes"}, "progress must"),
        ({"sead": 0}, "unknown"),
    ],
)
def test_a_bad_setting_is_refused_at_once(name, setting, message):
    with pytest.raises(InputError, match=message):
        KINDS[name](**setting)


@every
def test_an_unfitted_model_says_so(name, tmp_path):
    model = KINDS[name]()
    for call in (lambda: output(model), lambda: save_model(model, tmp_path / "model.npz")):
        with pytest.raises(NotFittedError, match=f"this {name} is not trained yet"):
            call()


@every
def test_a_saved_model_is_the_one_that_was_fitted_and_can_be_saved_again(name, tmp_path):
    model = fitted(name, seed=2)
    before = output(model)
    save_model(model.set_params(seed=9), tmp_path / "first.npz")
    save_model(load_model(tmp_path / "first.npz"), tmp_path / "second.npz")
    loaded = load_model(tmp_path / "second.npz")
    assert type(loaded) is type(model) and loaded.seed == 2
    assert_allclose(output(loaded), before, atol=1e-6)


@every
def test_a_model_can_be_sent_to_a_worker_process(name):
    model = fitted(name)
    assert len(pickle.dumps(model)) > len(pickle.dumps(clone(model)))


@every
def test_a_fit_that_fails_early_or_late_leaves_the_model_as_it_was(name, monkeypatch):
    model, data = fitted(name), task(name)[1]
    before = output(model)
    with pytest.raises(InputError, match="seed must be"):
        model.set_params(seed=-1).fit(*data)
    state = dict(vars(model.set_params(seed=1)))

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as during, pytest.raises(KeyboardInterrupt):
        during.setattr(minigcn.nn.Adam, "step", interrupt)
        model.fit(*data)
    assert vars(model).keys() == state.keys() and all(vars(model)[k] is state[k] for k in state)
    assert_array_equal(output(model), before)
