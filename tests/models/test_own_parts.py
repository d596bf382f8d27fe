"""A user's constraint, operator or network trains, saves and predicts."""

import inspect
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import own_parts
import pytest
from own_parts import LowRank, Squash, small_network

import minigcn
from minigcn import ActionModel, GCNClassifier, InputError, load_model, nn, save_model
from minigcn.cli import main
from minigcn.constraints import Composition, Constraint, Orthogonal, Stochastic, Symmetric
from minigcn.layer import declared
from minigcn.registry import REGISTERED

SAMPLE = Path(__file__).parents[2] / "data" / "sample"
CHAIN = np.eye(5, k=1) + np.eye(5, k=-1)


def parameter(model, ending):
    (p,) = (p for name, p in model.network_.params.items() if name.endswith(ending))
    return p


@pytest.mark.parametrize(
    "settings",
    [{}, {"operator": "lpm"}, {"backward": "jacobian"}, {"differential": True}],
    ids=str,
)
def test_a_constraints_own_parameter_is_trained_in_a_copy(blobs, settings):
    mine, X = Squash(), blobs[0].astype(np.float32)
    model = GCNClassifier(constraint=mine, epochs=20, **settings).fit(X, blobs[1])
    assert abs(parameter(model, ".t") - 1.5) > 0.01 and mine.params["t"] == 1.5
    assert model.score(X, blobs[1]) > 0.9
    assert {p.dtype for p in model.network_.params.values()} == {np.dtype("f4")}


def test_freezing_the_graph_freezes_a_constraints_parameter_too(blobs):
    model = GCNClassifier(constraint=Squash(), operator_rate=0, epochs=3).fit(*blobs)
    assert parameter(model, ".t") == 1.5


def test_the_checker_sees_a_parameter_inside_a_source_and_a_composition(rng):
    class Wrong(Squash):
        def backward(self, dA, cache):
            dA_hat, grads = super().backward(dA, cache)
            return dA_hat, {"t": 2 * grads["t"]}

    steps = Composition([Squash(), Symmetric(), Wrong()])
    rows = minigcn.check_gradients(nn.Learned(rng.normal(size=(2, 3, 3)), steps)).rows
    assert {name: row.status for name, row in rows.items()} == {
        "A_hat": "ok",
        "constraint.0.t": "ok",
        "constraint.2.t": "wrong",
    }


@pytest.mark.parametrize("kind", [nn.PlainConv, nn.GraphConv])
def test_a_sources_w_does_not_collide_with_the_convolutions(rng, kind):
    conv = kind(LowRank(4, 2, rng), rng.normal(size=(2, 3, 5)), rng.normal(size=5))
    assert declared(conv, "roles", None) == {
        "operators.W": "operator",
        "operators.b": "operator",
        "W": "weight",
        "b": "bias",
    }
    assert minigcn.check_gradients(conv, rng.normal(size=(4, 3, 6)))


def test_an_object_trains_exactly_like_its_name(blobs):
    named, given = (
        GCNClassifier(constraint=c, epochs=4).fit(*blobs).predict_proba(blobs[0])
        for c in ("orth+stc", Composition([Orthogonal(log=True), Stochastic()]))
    )
    assert np.array_equal(named, given)


def test_a_constraint_says_how_it_starts_and_that_it_anneals(blobs):
    class Sharpened(Constraint):
        start_size, anneals_gamma, seen = 7.0, True, set()

        def forward(self, A_hat):
            self.seen.add(getattr(self, "gamma", None))
            return A_hat, None

        def backward(self, dA, cache):
            return dA, {}

    model = GCNClassifier(constraint=Sharpened, operator_rate=0, epochs=2, gamma=10).fit(*blobs)
    assert parameter(model, "A_hat").std() == pytest.approx(7, rel=0.2)
    assert Sharpened.seen >= {5, 10}


def test_only_stc_or_rows_keeps_the_log_of_crispmax_orthogonal():
    def after_log(*steps):
        return Composition([Orthogonal(log=True), *steps]).guarantees

    assert after_log(Stochastic()) == ("orthogonal", "stochastic")
    assert after_log(Stochastic(normalise="rows")) == ("orthogonal", "stochastic")
    assert after_log(Stochastic(h=np.square, dh=np.square)) == ("stochastic",)
    assert after_log(Symmetric()) == ("symmetric",)
    assert after_log(Squash()) == after_log() == after_log(Squash(), Symmetric(), Squash()) == ()


OWN = {
    "constraint": ("sym+mine", Squash, Squash),
    "operator": ("mine", LowRank, lambda: LowRank(5, 4, np.random.default_rng(3))),
    "network": ("mine", small_network, lambda: small_network(5, 4, 3, np.random.default_rng(3))),
}


@pytest.mark.parametrize("by_name", [True, False])
@pytest.mark.parametrize("kind", OWN)
def test_each_kind_of_part_trains_saves_and_predicts(blobs, tmp_path, kind, by_name):
    (X, y), (name, make, build), path = blobs, OWN[kind], tmp_path / "model.npz"
    getattr(minigcn, f"register_{kind}")("mine", make)
    model = GCNClassifier(epochs=30, **{kind: name if by_name else build()}).fit(X[:60], y[:60])
    assert model.score(X[60:], y[60:]) >= 0.9 and model.operators_.shape[1:] == (5, 5)
    save_model(model, path)
    assert np.array_equal(load_model(path).predict_proba(X), model.predict_proba(X))
    assert b"own_parts" not in path.read_bytes().replace(b"\0", b"")

    REGISTERED[kind].clear()
    with pytest.raises(InputError, match=f"register_{kind}\\('mine', …\\).*--plugin"):
        load_model(path)


def test_a_part_is_saved_only_under_a_name_that_rebuilds_it(blobs, tmp_path):
    model, path = GCNClassifier(constraint=Squash(5.0), epochs=2).fit(*blobs), tmp_path / "m.npz"
    with pytest.raises(InputError, match="this Squash has no name.*register_constraint"):
        save_model(model, path)
    minigcn.register_constraint("squash", Squash)
    with pytest.raises(InputError, match="no registered name rebuilds"):
        save_model(model, path)
    assert not path.exists()

    minigcn.register_constraint("squash5", lambda: Squash(5.0))
    save_model(model, path)
    assert load_model(path).recipe.constraint == "squash5"
    minigcn.register_constraint("squash5", Squash)
    with pytest.raises(InputError, match="no longer computes what it did"):
        load_model(path)


def test_a_built_in_object_is_saved_under_its_built_in_name(blobs, tmp_path):
    model = GCNClassifier(constraint=minigcn.make_constraint("orth+rows"), epochs=2).fit(*blobs)
    save_model(model, tmp_path / "model.npz")
    assert load_model(tmp_path / "model.npz").recipe.constraint == "orth+rows"


class Shared(Squash):
    params = {"t": np.array(1.0)}

    def __init__(self):
        self.divisor = 1.0


class Scalar(Squash):
    def __init__(self):
        self.params = {"t": 1.0}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: minigcn.register_constraint("STC", Squash), "is a built-in constraint"),
        (lambda _: minigcn.register_constraint("a+b", Squash), "only letters"),
        (lambda _: minigcn.register_constraint("mine", Squash()), "register a class"),
        (lambda _: GCNClassifier(constraint=3), "int has no forward"),
        (lambda _: GCNClassifier(constraint=Scalar()), "must be a dict of arrays"),
        (lambda xy: GCNClassifier(constraint=Shared()).fit(*xy), "cannot be copied"),
        (lambda xy: GCNClassifier(nn.Fixed(np.ones((1, 3, 3)))).fit(*xy), r"shape \(K, 5, 5\)"),
    ],
)
def test_a_part_that_cannot_work_is_refused_with_the_reason(blobs, call, message):
    with pytest.raises(InputError, match=message):
        call(blobs)


def test_a_given_adjacency_is_used_in_place_of_the_bones_and_is_saved(clips, tmp_path):
    ring = np.roll(np.eye(30), 1, axis=0) + np.roll(np.eye(30), -1, axis=0)
    model = ActionModel(operator="gcn", adjacency=ring, epochs=1).fit(clips)
    save_model(model, tmp_path / "model.npz")
    for one in (model, load_model(tmp_path / "model.npz")):
        np.testing.assert_allclose(one.classifier.operators_[0], (ring + np.eye(30)) / 3, rtol=1e-6)


def test_a_setting_that_would_be_ignored_is_accepted_with_a_warning():
    with pytest.warns(UserWarning, match="ignored: filters$"):
        GCNClassifier(filters=3, network=small_network)


def test_a_promise_of_sums_holds_within_a_known_graph_or_is_refused(blobs):
    class Shares:
        params, guarantees = {}, ("stochastic",)
        forward, backward = Stochastic().forward, Stochastic().backward

    settings = {"adjacency": CHAIN, "prior": "support", "epochs": 9}
    with pytest.raises(InputError, match="Shares promises sums of 1.*takes_logs = True"):
        GCNClassifier(constraint=Shares, **settings)
    Shares.takes_logs = True
    A = GCNClassifier(constraint=Shares, **settings).fit(*blobs).operators_
    assert np.allclose(A.sum(axis=1), 1) and not A[:, 0, 2:].any()


@pytest.mark.filterwarnings("error")
def test_settings_that_are_used_raise_no_warning():
    assert ActionModel(chunks=3, jitter=0).recipe.chunks == 3
    assert GCNClassifier(recipe="paper").recipe.filters == 8


@pytest.fixture
def plugin(tmp_path):
    path = tmp_path / "mine.py"
    lines = "print('hello')", "import minigcn", "minigcn.register_constraint('mine', Squash)"
    path.write_text("\n".join([inspect.getsource(own_parts), *lines]), encoding="utf-8")
    return path


@pytest.mark.usefixtures("undrawn")
def test_a_plugin_trains_and_predicts_from_the_command_line(plugin, tmp_path, capsys):
    train = ["train", SAMPLE, "--constraint", "mine", "--epochs", 2, "--out", tmp_path]
    assert main([*map(str, train), "--plugin", str(plugin)]) == 0
    predict = [sys.executable, "-m", "minigcn", "predict", tmp_path, SAMPLE, "--json"]
    refused = subprocess.run(predict, capture_output=True, text=True)
    assert refused.returncode == 2 and "register_constraint('mine'" in refused.stderr
    assert len(json.loads(subprocess.check_output([*predict, "--plugin", plugin]))) == 24


def test_a_plugins_name_reaches_the_workers_and_an_edit_is_not_served_stale(
    plugin, tmp_path, capsys
):
    def ablate(jobs):
        flags = f"--constraint sym+mine -K 2 --epochs 2 --seeds 1 --json --jobs {jobs}".split()
        flags.append("--overwrite")
        assert main(["ablate", str(SAMPLE), *flags, f"--plugin={plugin}", f"--out={tmp_path}"]) == 0
        cells = json.loads(capsys.readouterr().out)["cells"]
        return [cell["operator"] for cell in cells], len(list(tmp_path.glob("runs/*.json")))

    assert ablate(2) == ablate(1) == (["hpm", "lpm", "learned"], 3)
    plugin.write_text(plugin.read_text(encoding="utf-8").replace("1.5", "2.5"), encoding="utf-8")
    assert ablate(1)[1] == 6


def test_a_plugin_that_fails_is_named_with_its_line(tmp_path, capsys):
    (tmp_path / "bad.py").write_text("x = 1\nx / 0\n")
    assert main(["train", "--plugin", str(tmp_path / "bad.py")]) == 2
    assert "bad.py, line 2: ZeroDivisionError" in capsys.readouterr().err
