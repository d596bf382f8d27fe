"""`GraphLearner`: its algebra against plain formulas, and its graph against a planted one."""

import numpy as np
import pandas as pd
import pytest

import minigcn
from minigcn import DataWarning, GraphLearner, InputError, load_model, save_model
from minigcn.models.connect import matrices

LINKS = {(0, 1), (1, 2), (2, 3), (3, 4)}


def chain(samples=600, seed=0):
    """Five nodes in a row, whose second link is negative, and a sixth that is pure noise."""
    X = np.random.default_rng(seed).normal(size=(samples, 6))
    for i, slope in enumerate([0.9, -0.9, 0.9, 0.9], 1):
        X[:, i] = slope * X[:, i - 1] + 0.5 * X[:, i]
    return X


def with_gaps(X, share=0.2):
    return np.where(np.random.default_rng(1).random(X.shape) < share, np.nan, X)


def strongest(A, count):
    i, j = np.triu_indices(len(A), 1)
    first = np.argsort(-np.abs(A + A.T)[i, j])[:count]
    return set(zip(i[first].tolist(), j[first].tolist(), strict=True))


@pytest.fixture(scope="module")
def learner():
    return GraphLearner().fit(with_gaps(chain()))


def test_it_finds_a_planted_graph_and_its_negative_link_through_gaps(learner):
    (A,) = learner.operators_
    assert strongest(A, 4) == LINKS and A[1, 2] < -0.3 and not np.diag(A).any()
    assert learner.constraint_ == "none"
    assert min(learner.validation_, key=learner.validation_.get)[1] == learner.sparsity_


def test_units_and_means_do_not_decide_the_graph(learner):
    scale, shift = 10.0 ** np.array([-9, 0, 3, 12, 1, -2]), np.array([0, 1e6, -5, 0, 273, 1])
    X = with_gaps(chain())
    other = GraphLearner().fit(X * scale + shift)
    assert np.allclose(other.operators_, learner.operators_, atol=2e-3)
    assert np.allclose((other.fill(X * scale + shift) - shift) / scale, learner.fill(X), atol=0.02)


def test_with_no_penalty_training_reaches_least_squares():
    X = chain()
    A = GraphLearner("none", sparsity=0).fit(X).operators_[0]
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    assert np.allclose(A[0, 1:], np.linalg.lstsq(Z[:, 1:], Z[:, 0])[0], atol=3e-3)
    assert np.allclose(A, matrices.ridge(np.corrcoef(X.T), 0), atol=3e-3)


def test_filling_gives_the_conditional_mean_of_a_normal_distribution():
    S, Z = np.cov(chain().T), with_gaps(chain(40, seed=2), 0.4)
    for z, full in zip(Z, matrices.filled(matrices.ridge(S, 0), Z), strict=True):
        g, k = np.isnan(z), ~np.isnan(z)
        assert np.allclose(full[g], S[g][:, k] @ np.linalg.solve(S[k][:, k], z[k]), atol=1e-4)


@pytest.mark.parametrize("constraint", ["rows", "none", "sym"])
def test_a_prediction_is_what_the_cell_would_get_as_a_gap(constraint):
    X = with_gaps(chain(60), 0.5)
    X[0], X[1, 1:] = np.nan, np.nan
    learner = GraphLearner(constraint, sparsity=0.001).fit(chain())
    for i in range(6):
        hidden = X.copy()
        hidden[:, i] = np.nan
        assert np.allclose(learner.predict(X)[:, i], learner.fill(hidden)[:, i], atol=1e-3)


def test_the_moments_see_through_gaps_that_are_not_at_random():
    X = chain(4000)
    Z = X.copy()
    Z[X[:, 0] > 0.3, 1] = np.nan  # the sensor fails whenever its neighbour reads high
    mean, S = matrices.moments(Z)
    assert np.nanmean(Z[:, 1]) < -0.4 and np.allclose(mean, X.mean(axis=0), atol=0.04)
    assert np.allclose(S, np.cov(X.T), atol=0.05)
    assert abs(np.mean(GraphLearner("none", sparsity=0).fit(Z).fill(Z) - X, axis=0)[1]) < 0.04


def test_filling_changes_no_known_cell_and_beats_the_mean(learner):
    X = chain(seed=3)
    holed = with_gaps(X)
    full, known = learner.fill(holed), ~np.isnan(holed)
    assert np.array_equal(full[known], X[known]) and np.isnan(holed).any()
    assert np.std((full - X)[:, :5][~known[:, :5]]) < 0.6 * X[:, :5].std()
    assert 0.5 < learner.score(X) < 0.8


def test_nodes_with_several_features_are_weighted_means_in_a_shared_unit():
    X = np.random.default_rng(0).normal(size=(300, 5, 3)).cumsum(axis=1)
    learner = GraphLearner().fit(with_gaps(X, 0.1) + np.arange(15).reshape(5, 3))
    (A,) = learner.operators_
    assert learner.constraint_ == "rows" and np.allclose(A.sum(axis=1), 1) and A.min() == 0
    assert strongest(A, 4) == LINKS and np.allclose(A[2, [1, 3]], 0.5, atol=0.07)
    assert (
        np.std(learner.predict(X + np.arange(15).reshape(5, 3))[:, 2] - X[:, 2] - [6, 7, 8]) < 0.8
    )


def test_constant_empty_and_duplicate_nodes_are_named_and_hide_nothing(tmp_path):
    X = chain()
    X = np.column_stack([X, np.full(600, 0.1), np.full(600, np.nan), (32 - 18 * X[:, 1]).round(1)])
    X[0, 1], X[1, 8], X[2, 6] = np.nan, np.nan, np.nan
    with pytest.warns(DataWarning) as caught:
        learner = GraphLearner("none", sparsity=0.01).fit(X, names=list("abcdefghi"))
    endings = [str(warning.message).split(": ")[-1] for warning in caught]
    assert endings == ["h.", "g.", "i duplicates b."]
    (A,), full = learner.operators_, learner.fill(X)
    assert strongest(A, 5) == LINKS | {(1, 8)} and A[8, 1] == -1
    assert np.allclose(32 - 18 * full[:, 1], full[:, 8], atol=0.06)
    assert np.allclose(learner.predict(X)[1:, 8], full[1:, 8], atol=0.06)
    assert full[2, 6] == pytest.approx(0.1) and np.isnan(full[:, 7]).all()

    save_model(learner.set_params(constraint="rows"), tmp_path / "learner.npz")
    loaded = load_model(tmp_path / "learner.npz")
    assert np.array_equal(loaded.fill(X), full, equal_nan=True)
    assert (loaded.constraint_, loaded.names_) == ("none", list("abcdefghi"))


def test_one_wild_row_does_not_make_duplicates(recwarn):
    X = chain()
    X[5] = -99999
    GraphLearner("rows", as_is=True).fit(X)
    assert not recwarn


@pytest.mark.parametrize(
    ("settings", "X", "message"),
    [
        ({}, np.ones((10, 1001)), "limit of 1,000"),
        ({}, chain(4), "at least 5 samples"),
        ({}, np.ones((10, 3)), "two nodes or more"),
        ({}, np.full((10, 3), np.inf), "infinity"),
        ({}, [["a", "b"]], "real numbers"),
        ({"constraint": "orth"}, chain(20), "several matrices"),
        ({"sparsity": -1}, chain(20), "sparsity"),
        ({"scaling": "all"}, chain(20), "scaling"),
    ],
)
def test_bad_input_is_refused(settings, X, message):
    with pytest.raises(InputError, match=message):
        GraphLearner(**settings).fit(X)


def test_other_nodes_than_in_training_are_refused(learner):
    with pytest.raises(InputError, match="6 nodes"):
        learner.fill(np.ones((3, 5)))
    with pytest.raises(InputError, match="not trained"):
        GraphLearner().predict(chain(5))


@pytest.mark.parametrize("sparsity", [0, 0.01, 0.3])
def test_the_fast_solver_finds_what_training_does(sparsity):
    S = np.corrcoef(chain().T)
    A = matrices.learned(S, "none", sparsity)
    assert np.allclose(matrices.lasso(S, sparsity), A, atol=0.01)


def test_a_code_for_gaps_is_left_out_and_remembered(tmp_path):
    X = with_gaps(chain())
    with pytest.warns(DataWarning, match="-200 is read as a gap"):
        coded = GraphLearner("rows").fit(np.nan_to_num(X, nan=-200))
    save_model(coded, tmp_path / "m.npz")
    row, clean = np.nan_to_num(X[:3], nan=-200), GraphLearner("rows").fit(X)
    assert np.isnan(X[:3]).any() and np.array_equal(coded.operators_, clean.operators_)
    assert np.array_equal(load_model(tmp_path / "m.npz").fill(row), clean.fill(X[:3]))
    given = GraphLearner("rows", missing=0.5).fit(np.nan_to_num(X, nan=0.5))
    assert np.array_equal(given.fill(np.nan_to_num(X, nan=0.5)), clean.fill(X))


def test_columns_are_matched_by_name():
    table = pd.DataFrame(with_gaps(chain()), columns=list("abcdef"))
    learner = GraphLearner("rows").fit(table)
    assert np.array_equal(learner.fill(table.iloc[:, ::-1]), learner.fill(table)[:, ::-1])
    assert learner.score(table.assign(day="x").iloc[:, ::-1]) == learner.score(table)
    with pytest.raises(InputError, match="lacks c"):
        learner.predict(table.rename(columns={"c": "C2"}))
    with pytest.raises(InputError, match="minigcn.connect takes"):
        GraphLearner().fit(table.assign(site="north"))


def test_a_registered_constraint_keeps_its_promise_or_is_refused():
    class Softmax:
        params, guarantees = {}, ("stochastic",)

        def forward(self, A_hat):
            A = np.exp(A_hat) / np.exp(A_hat).sum(axis=1, keepdims=True)
            return A, A

        def backward(self, dA, A):
            return A * (dA - (dA * A).sum(axis=1, keepdims=True)), {}

    minigcn.register_constraint("own_softmax", Softmax)
    with pytest.raises(InputError, match="takes_logs"):
        GraphLearner("own_softmax")
    Softmax.takes_logs = True
    (A,) = GraphLearner("own_softmax").fit(chain()).operators_
    assert np.allclose(A, GraphLearner("stc").fit(chain()).operators_[0], atol=1e-6)
    assert np.allclose(A.sum(axis=0), 1) and not np.diag(A).any()
