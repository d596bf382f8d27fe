"""`Forecaster`: no leak from later rows or other sites, the right links, and untidy tables."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minigcn
from minigcn import DataWarning, Forecaster, InputError, load_model, nn, save_model
from minigcn.constraints import Stochastic
from minigcn.constraints.composition import within
from minigcn.models import forecasts
from minigcn.models.series import Scales, Windows, in_order, periods

pytestmark = pytest.mark.filterwarnings("ignore::minigcn.DataWarning")
EVERY_ROW = (-np.inf, np.inf)


def quick(**settings):
    return Forecaster(**{"lags": 4, "horizon": 2, "epochs": 2} | settings)


def delayed(rows=200, seed=0):
    """b repeats a two rows later, and c is noise."""
    X = np.random.default_rng(seed).normal(size=(rows, 3))
    X[2:, 1] = X[:-2, 0] + 0.1 * X[2:, 1]
    return X


def frame(X, freq="h", start="2024-01-01"):
    table = pd.DataFrame(X, columns=list("abcdefgh"[: X.shape[1]]))
    return table.assign(time=pd.date_range(start, periods=len(X), freq=freq))


def links(model):
    return {(edge["from"], edge["to"], edge["delay"]) for edge in model.links_.edges}


def test_the_gradients_of_the_loss_the_readout_and_the_whole_network():
    rng = np.random.default_rng(0)
    loss = forecasts.Huber(np.array([0, 0, np.nan, 1.0]), delta=2)
    assert loss.forward(y := np.array([1, -5, 9, 0.5]))[0] == (1 + 16 + 0.25) / 3
    assert minigcn.check_gradients(loss, y).ok
    readout = forecasts.Readout(rng.normal(size=(4, 5)), rng.normal(size=(5, 2)))
    assert minigcn.check_gradients(readout, rng.normal(size=(4, 7, 3))).ok
    source = nn.Learned(rng.normal(size=(2, 4, 4)), within("rows", 1 - np.eye(4)))
    conv = nn.GraphConv(nn.WithSelf(source), rng.normal(size=(3, 6, 7)), rng.normal(size=7))
    network = nn.Sequential(conv=conv, readout=readout)
    assert minigcn.check_gradients(network, rng.normal(size=(4, 6, 3))).ok


@pytest.mark.parametrize("seed", range(2))
def test_every_link_of_a_planted_system_is_found_with_its_delay_and_sign(seed):
    rng, planted = np.random.default_rng(seed), {}
    while len(planted) < 12:
        j, i = rng.choice(10, 2, replace=False).tolist()
        planted[j, i] = int(rng.integers(1, 5)), rng.choice([-0.4, 0.4])
    X = rng.normal(size=(800, 10))
    for t in range(4, len(X)):
        X[t] += 0.3 * X[t - 1]
        for (j, i), (delay, weight) in planted.items():
            X[t, i] += weight * X[t - delay, j]
    X[rng.random(X.shape) < 0.01] = np.nan
    model = quick(lags=6).fit(X * 10.0 ** rng.integers(-3, 4, 10))
    assert links(model) == {(j, i, delay) for (j, i), (delay, _) in planted.items()}
    assert all(e["weight"] * planted[e["from"], e["to"]][1] > 0 for e in model.links_.edges)


def test_a_wide_ring_is_found_among_the_learned_graphs_largest_entries():
    X = np.random.default_rng(0).normal(size=(400, 120))
    for t in range(2, len(X)):
        X[t] += 0.7 * np.roll(X[t - 2], 1)
    model = quick(epochs=1).fit(X)
    assert links(model) == {((i - 1) % 120, i, 2) for i in range(120)}
    assert_array_equal(model.operators_[1].argmax(axis=1), np.roll(np.arange(120), 1))
    assert_allclose(model.operators_.sum(axis=2), 1, rtol=1e-5)
    assert not model.operators_.diagonal(axis1=1, axis2=2).any()
    assert model.errors_["learned graph"] < 0.95 * model.errors_["no graph"]


def test_a_common_leader_and_a_chain_give_no_indirect_link():
    X = np.random.default_rng(0).normal(size=(600, 4))
    X[1:, 1] += X[:-1, 0]
    X[3:, 2] += X[:-3, 0]
    X[1:, 3] += X[:-1, 1]
    assert links(quick().fit(X)) == {(0, 1, 1), (0, 2, 3), (1, 3, 1)}


def test_a_walk_that_follows_anothers_steps_is_found():
    X = delayed(400).cumsum(axis=0)
    assert links(quick().fit(X)) == {(0, 1, 2)}


@pytest.mark.parametrize("kind", ["noise", "heavy tails", "walks", "trends", "simultaneous"])
def test_nobody_leads_where_the_past_of_others_says_nothing(kind):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(400, 8))
    X = {
        "noise": X,
        "heavy tails": rng.standard_t(1.5, size=X.shape),
        "walks": X.cumsum(axis=0),
        "trends": X + 0.05 * np.arange(400)[:, None],
        "simultaneous": X + 2 * X[:, :1],
    }[kind]
    assert links(quick().fit(X)) == set()


@pytest.mark.parametrize("seed", range(3))
def test_random_walks_are_forecast_as_well_as_by_their_last_value(seed):
    model = Forecaster(epochs=4).fit(np.random.default_rng(seed).normal(size=(600, 8)).cumsum(0))
    assert model.errors_[model.method_] < 1.02 * model.errors_["last value"]
    assert model.errors_["own past"] < 1.03 * model.errors_["last value"]


def test_the_forecast_follows_the_last_row():
    X = delayed()
    model = quick().fit(X)
    assert model.predict(X).shape == (2, 3)
    assert_allclose(model.predict(X)[:, 1], X[-2:, 0], atol=0.3)
    assert_allclose(model.predict(X[:50])[:, 1], X[50:52, 1], atol=0.4)
    assert_array_equal(model.predict(X[-4:]), model.predict(X))


def test_the_errors_are_those_of_the_last_fifth_in_the_tables_units():
    X = delayed() * [1, 10, 100]
    errors = [X[t + h] - X[t] for t in range(159, 198) for h in (1, 2)]
    assert quick().fit(X).errors_["last value"] == pytest.approx(np.mean(np.square(errors)) ** 0.5)


def test_no_later_row_informs_an_earlier_forecast():
    X = delayed()
    X[135:145, 0] = X[155:165, 2] = np.nan  # gaps across both borders
    model, other = quick().fit(X), X.copy()
    other[160:] = 50 + 9 * other[160:][::-1]
    changed = quick().fit(other)
    assert (changed.validation_, changed.method_) == (model.validation_, model.method_)
    assert changed.errors_ != model.errors_
    other[140:] += 7
    assert quick().fit(other).history_["loss"] == model.history_["loss"]


def test_a_gap_is_filled_from_the_past_and_is_never_a_target():
    (one,), _ = in_order(np.array([[0, 2, np.nan, 8, 10.0]]).T, None, None)
    scales = Scales({"": np.zeros(1)}, np.ones(1), np.ones(1))
    windows = Windows([one], scales, 2, 1, EVERY_ROW, np.random.default_rng(0))
    assert windows.past.tolist() == [[0, 2, 2, 8, 10]]
    assert_array_equal(windows.Y[0, 0, np.argsort(windows.t)], [np.nan, 2])


def test_no_window_crosses_from_one_site_into_the_next():
    rising = np.arange(30.0)[:, None]
    series, _ = in_order(np.vstack([rising, rising]), None, np.repeat(["x", "y"], 30))
    windows = Windows(series, Scales.of(series), 4, 2, EVERY_ROW, np.random.default_rng(0))
    assert len(windows.t) == 2 * (30 - 4 - 2 + 1)
    assert (windows.Y[0].T == [1, 2]).all() and (2 * windows.X[0, 1:].T == [-1, -2, -3]).all()


def test_sites_are_split_at_one_time_even_if_one_starts_late():
    times = np.r_[0:100, 60:100]
    series, _ = in_order(np.ones((140, 1)), times, np.repeat(["x", "y"], [100, 40]))
    (_, end), _, (start, _) = periods(series, 1)
    assert [one.time_at(np.array([end, start])).tolist() for one in series] == [[79, 86]] * 2


def test_each_site_gets_its_own_forecast_and_their_levels_make_no_link():
    parts = {"x": frame(delayed(100, 1) + 50), "y": frame(delayed(100, 2) - 50)}
    table = pd.concat([part.assign(site=site) for site, part in parts.items()], ignore_index=True)
    model = quick().fit(table.sort_values("time"))
    assert links(model) == {("a", "b", 2)}
    rows = model.predict(table)
    assert_allclose(rows[:, :, 1], [part.a[-2:] for part in parts.values()], atol=0.4)
    assert_array_equal(model.predict(table.tail(5)), rows[1])
    assert model.next_rows(table).index.names == ["site", "time"]
    with pytest.warns(DataWarning, match="site y has 3"):
        assert np.isnan(model.predict(table.head(103))[1]).all()


def test_a_columns_unit_and_origin_change_nothing():
    X, unit = delayed(), np.array([1e-6, 1, 1e9])
    plain, mixed = quick().fit(X), quick().fit((X + 1e4) * unit)
    assert mixed.validation_ == pytest.approx(plain.validation_, rel=1e-3)
    assert mixed.method_ == plain.method_
    assert_allclose(mixed.predict((X + 1e4) * unit) / unit - 1e4, plain.predict(X), atol=1e-2)


def test_a_trend_goes_on_and_a_constant_stays():
    X = np.c_[delayed(), np.full(200, 7.7), np.full(200, np.nan), 3.0 * np.arange(200)]
    with pytest.warns(DataWarning, match="never changes in the training rows: 3, 4"):
        model = quick().fit(X)
    rows = model.predict(X)
    assert (rows[:, 3] == 7.7).all() and np.isnan(rows[:, 4]).all()
    assert_allclose(rows[:, 5], [600, 603], atol=0.3)
    assert links(model) == {(0, 1, 2)} and not model.operators_[:, :, 3:5].any()


def test_a_gap_in_the_last_rows_is_told_and_bridged():
    X = delayed()
    X[-3:, 2] = np.nan
    with pytest.warns(DataWarning, match="lacks 2: the last known value"):
        assert np.isfinite(quick().fit(X).predict(X)).all()


def test_rows_are_put_in_order_of_time_and_columns_are_matched_by_name():
    table = frame(delayed())
    with warnings.catch_warnings(action="error"):
        model = quick().fit(table)
    shuffled = table.sample(frac=1, random_state=0)
    assert quick().fit(shuffled).errors_ == model.errors_ == quick().fit(delayed()).errors_
    assert_array_equal(model.predict(shuffled[["c", "time", "b", "a"]]), model.predict(table))
    with pytest.raises(InputError, match="lacks c"):
        model.predict(table.drop(columns="c"))


def test_a_code_for_gaps_can_be_named():
    table, X = frame(delayed()), delayed()
    table.loc[[50, 199], "c"], X[[50, 199], 2] = 2, np.nan
    model = quick().fit(table, missing=2)
    assert_array_equal(model.predict(table, missing=2), quick().fit(X).predict(X))
    with pytest.raises(InputError, match="give a DataFrame"):
        model.predict(X, missing=2)


def test_a_code_that_was_found_in_training_is_a_gap_in_a_few_new_rows(tmp_path):
    table = frame(delayed())
    table.loc[[*range(10, 190, 9), 199], "a"] = -200
    save_model(quick().fit(table), tmp_path / "model.npz")
    model = load_model(tmp_path / "model.npz")
    assert_array_equal(model.predict(table.tail(5), as_is=True), model.predict(table))


def test_a_time_with_a_zone_keeps_its_instant():
    table = frame(delayed(), start=pd.Timestamp("2024-03-28", tz="Europe/Paris"))
    ahead = quick().fit(table[:198]).next_rows(table[:198])
    assert ahead.index.tolist() == table.time[198:].tolist()


def test_a_missing_time_is_a_gap_and_a_repeated_one_is_averaged():
    X = delayed()
    table = frame(X).drop([20, 21, 170])
    X[[20, 21, 170]] = np.nan
    with pytest.warns(DataWarning, match="Times that have no row are gaps: 3"):
        assert quick().fit(table).errors_ == quick().fit(X).errors_
    with pytest.warns(DataWarning, match="averaged"):
        assert quick().fit(pd.concat([table, table[5:7]])).errors_ == quick().fit(X).errors_
    table.loc[50, "time"], X[50] = pd.NaT, np.nan
    with pytest.warns(DataWarning, match="Rows with no time"):
        assert quick().fit(table).errors_ == quick().fit(X).errors_


@pytest.mark.parametrize("freq", ["5min", "250ms", "D", "B", "W", "MS", "ME", "QE", "YS"])
def test_the_next_times_follow_the_calendar(freq):
    table = frame(delayed(63), freq)
    with warnings.catch_warnings(action="error"):  # no time is taken for a gap
        ahead = quick(epochs=1, horizon=3).fit(table[:60]).next_rows(table[:60])
    assert ahead.index.tolist() == table.time[60:].tolist() and list(ahead) == ["a", "b", "c"]


def test_a_clock_that_wavers_is_still_even():
    table = frame(delayed(), "min")
    table["time"] += pd.to_timedelta(np.random.default_rng(0).integers(-3, 4, 200), "s")
    assert quick().fit(table).errors_ == quick().fit(delayed()).errors_


def with_times(times):
    return pd.DataFrame(delayed(), columns=list("abc")).assign(time=times)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (delayed(20), "too few rows for lags=4 and horizon=2"),
        (delayed(3)[:1], "too few rows"),
        (delayed()[:, :1], "two columns that change"),
        (np.ones((200, 3)), "two columns that change"),
        (np.full((200, 3), np.nan), "nothing but gaps"),
        (np.r_[delayed(), [[np.inf] * 3]], "infinity"),
        (np.zeros(200), r"expected a table \(time, nodes\)"),
        ([["a", "b"]], "table of numbers"),
        (np.zeros((2, 2001)), "too many"),
        (
            with_times(np.datetime64("2024-01-01") + np.arange(200) // 2),
            "repeat an earlier row's time",
        ),
        (with_times(np.random.default_rng(0).uniform(1, 3, 200).cumsum()), "not in even steps"),
        (with_times(np.r_[0:199, 10**9]), "mistyped time"),
    ],
)
def test_what_cannot_be_forecast_is_refused(X, message):
    with pytest.raises(InputError, match=message):
        quick().fit(X)


def test_a_short_table_gets_fewer_lags_and_a_shorter_one_no_forecast():
    model = Forecaster(horizon=1, epochs=1).fit(delayed(36))
    assert model.lags_ == 3 and np.isfinite(model.predict(delayed(36))).all()
    with pytest.raises(InputError, match="looks back on 3 rows"):
        model.predict(delayed()[:2])
    with pytest.raises(InputError, match="expected 3 columns"):
        model.predict(np.zeros((9, 4)))


def test_a_given_graph_is_a_control_and_is_read_as_who_takes_from_whom():
    A = np.zeros((3, 3))
    A[1, 0] = 1
    right, wrong = (quick(adjacency=B, epochs=6).fit(delayed()).errors_ for B in (A, A.T))
    assert right["given graph"] < 0.9 * wrong["given graph"]
    assert "given graph" not in quick().fit(delayed()).errors_


@pytest.mark.parametrize("name", ["none", "sym", "stc", "orth", "orth+stc", "sinkhorn"])
def test_a_constraint_holds_with_an_empty_diagonal(name):
    A = quick(constraint=name).fit(np.c_[delayed(), delayed(seed=1)]).operators_
    assert np.isfinite(A).all() and not A.diagonal(axis1=1, axis2=2).any()
    assert name != "sym" or np.allclose(A, A.mT)
    assert "stc" not in name or np.allclose(A.sum(axis=1), 1)


def test_a_constraint_of_ones_own_works():
    minigcn.register_constraint("shares", Stochastic)
    by_name, given = (quick(constraint=c).fit(delayed()) for c in ("shares", Stochastic()))
    assert_allclose(by_name.operators_.sum(axis=1), 1, rtol=1e-5)
    assert_array_equal(by_name.operators_, given.operators_)


METHODS = ["last value", "own past", "ridge", "no graph", "given graph", "correlation graph"]


@pytest.mark.parametrize("method", [*METHODS, "learned graph"])
def test_whichever_method_wins_is_used_and_saved_without_the_data(method, monkeypatch, tmp_path):
    compare, table = Forecaster._compare, frame(delayed())

    def rigged(self, *parts):
        methods, self.method_ = compare(self, *parts), method
        return methods

    monkeypatch.setattr(Forecaster, "_compare", rigged)
    model = quick(adjacency=np.ones((3, 3))).fit(table)
    assert (model.predict(table) == delayed()[-1]).all() == (method == "last value")
    save_model(model, tmp_path / "model.npz")
    loaded = load_model(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(loaded.next_rows(table), model.next_rows(table), atol=1e-6)
    assert (loaded.method_, loaded.errors_, loaded.links_) == (method, model.errors_, model.links_)
    with np.load(tmp_path / "model.npz") as file:
        stored = np.hstack([x.ravel() for x in file.values() if x.dtype.kind == "f"])
        assert not np.isin(delayed().astype("f4"), stored.astype("f4")).any()
        assert all(200 not in x.shape for x in file.values())


def test_the_winner_learns_from_the_last_rows_too():
    X = delayed(300)
    X[:, 2] = np.r_[np.zeros(240), (-1.0) ** np.arange(60)]
    assert_allclose(quick().fit(X).predict(X)[:, 2], [1, -1], atol=0.3)


@pytest.mark.real_data
def test_the_learned_graph_wins_on_the_weather(recordings):
    model = Forecaster(horizon=1).fit(pd.read_csv(recordings / "molene/temperature.csv"))
    assert model.method_ == min(model.errors_, key=model.errors_.get) == "learned graph"
    assert model.errors_["learned graph"] <= 0.66


@pytest.mark.parametrize("shut", [[1, 1, 1], [1, 0, 0]])
def test_a_shop_that_is_shut_on_sundays_is_forecast_to_be(shut):
    sunday = np.arange(139) % 7 == 6
    table = frame((100 + 5 * delayed(139)) * (1 - np.outer(sunday, shut)), "D")
    tomorrow, monday = quick(lags=8).fit(table).predict(table)[:, 0]
    assert tomorrow < 25 and monday > 75


def test_two_years_of_months_are_enough():
    table = frame(delayed(24), "MS")
    assert np.isfinite(Forecaster(epochs=2).fit(table).predict(table)).all()
