"""What `check_gradients` accepts, what it leaves alone, and what it reports."""

import re
import subprocess
import sys
import threading
from inspect import isabstract, isclass
from types import SimpleNamespace

import array_api_strict
import numpy as np
import pytest

from minigcn import check_gradients, make_constraint, nn
from minigcn.arrays import to_numpy
from minigcn.errors import InputError
from minigcn.experiments import checks
from minigcn.experiments.checks import run_checks
from minigcn.gradcheck.check import open_probe
from minigcn.layer import Layer, is_layer
from minigcn.parts import converted, parts


class Scale:
    """y = w x, written as a learner might: self.w is also params["w"]."""

    def __init__(self, w, error=1.0):
        self.w, self.error = w, error
        self.params = {"w": w}

    def forward(self, x):
        return self.w * x, x

    def backward(self, dy, x):
        return self.w * dy, {"w": self.error * x * dy}


def through_a_closure(w, error):
    inner = Scale(w, error)
    return SimpleNamespace(
        params=inner.params, forward=lambda x: inner.forward(x), backward=inner.backward
    )


def through_its_class(w, error):
    return type("Shared", (Scale,), dict(__init__=object.__init__, **vars(Scale(w, error))))()


def through_a_view(w, error):
    layer = Scale(w, error)
    layer.w = w[:]
    return layer


def with_a_lock(w, error):
    layer = Scale(w, error)
    layer.lock = threading.Lock()
    return layer


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("error", [1.0, 1.01])
@pytest.mark.parametrize(
    "build", [Scale, through_a_closure, through_its_class, through_a_view, with_a_lock]
)
def test_a_layer_is_checked_and_left_as_it_was_however_it_holds_its_arrays(build, error, dtype):
    w, x = np.array([0.3, -1.7, 2.1], dtype), np.array([0.0, 0.4, -0.9], dtype)
    layer, before = build(w, error), (w.tobytes(), x.tobytes())
    report = check_gradients(layer, x)
    assert report.rows["w"].status == ("ok" if error == 1 else "wrong")
    assert ("cannot be copied" in str(report)) == (build is not Scale)
    assert layer.params["w"] is w
    assert (w.tobytes(), x.tobytes()) == before


def test_float32_is_checked_to_float64_precision(rng):
    A, W, b, X = (rng.normal(size=s).astype("f") for s in [(2, 4, 4), (2, 3, 5), 5, (4, 3, 2)])
    W.flags.writeable = False
    report = check_gradients(nn.GraphConv(nn.Fixed(A), W, b), X)
    assert list(report.rows) == ["input", "W", "b"]
    assert all(row.relative_error < 1e-9 for row in report.rows.values())


def test_a_layer_used_twice_has_the_sum_of_both_gradients(rng):
    dense = nn.Dense(rng.normal(size=(3, 3)), rng.normal(size=3))
    assert check_gradients(nn.Sequential(a=dense, t=nn.Tanh(), b=dense), rng.normal(size=(3, 2))).ok


def test_a_first_layer_skips_its_input_and_says_so(rng):
    layer = nn.Dense(rng.normal(size=(3, 2)), np.zeros(2), input_gradient=False)
    report = check_gradients(layer, rng.normal(size=(3, 4)))
    assert report.ok
    assert "input: skipped: backward returned None" in str(report)


def test_an_operator_source_needs_no_input(rng):
    report = check_gradients(nn.Learned(rng.normal(size=(2, 3, 3)), make_constraint("stc")), None)
    assert report.ok
    assert list(report.rows) == ["A_hat"]


def test_state_kept_on_self_passes_with_a_remark(rng):
    class Stateful(nn.Tanh):
        def forward(self, x):
            self.y = np.tanh(x)
            return self.y, None

        def backward(self, dy, cache):
            return super().backward(dy, self.y)

    report = check_gradients(Stateful(), rng.normal(size=4))
    assert report.ok
    assert "not on self" in str(report)


def test_the_report_shows_the_worst_entry_with_both_values():
    x = np.array([1.0, 2.0, 3.0])
    report = check_gradients(lambda x: (x**2).sum(), x, gradient=lambda x: 2 * x + [0, 1, 0])
    assert not report
    assert str(report).splitlines() == [
        "FAILED: the gradient is wrong for input",
        "              compared  abs err  rel err  worst  hand  numerical",
        "input  wrong  3/3       1e+00    2e-01    [1]    5     4",
        "input: one entry is wrong: there, hand = 1.25 × numerical",
    ]


def test_the_second_opinions_confirm_a_smooth_function(rng):
    row = check_gradients(np.exp, rng.normal(size=1), gradient=np.exp).rows["input"]
    assert row.taylor_slope == pytest.approx(2, abs=0.1)
    assert row.complex_step_error < 1e-14


def test_the_complex_step_is_dropped_where_it_would_mislead(rng):
    report = check_gradients(
        lambda x: abs(x) + x**2, rng.normal(size=5), gradient=lambda x: np.sign(x) + 2 * x
    )
    assert report.ok
    assert report.rows["input"].complex_step_error is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.sin, np.ones(2)), "gradient=df"),
        ((nn.ReLU, np.ones(2)), r"write ReLU\("),
        ((nn.ReLU(), np.array([np.nan])), "finite real"),
        ((nn.ReLU(), np.ones(0)), "non-empty"),
        ((nn.ReLU(), "x"), "finite real"),
    ],
)
def test_a_wrong_call_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        check_gradients(*arguments)


def test_the_checker_imports_neither_matplotlib_nor_scipy():
    code = "import sys, minigcn.gradcheck; print({'matplotlib', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def failures(reports):
    return {name: str(report) for name, report in reports.items() if not report.ok}


def test_every_backward_pass_in_the_package_is_right():
    reports = run_checks()
    assert failures(reports) == {}
    assert {"jacobian orth+stc", "constraint sinkhorn", "model arma"} <= set(reports)


def test_the_command_leaves_out_no_backward_pass(monkeypatch):
    checked = []
    monkeypatch.setattr(checks, "check_gradients", lambda layer, *_, **__: checked.append(layer))
    run_checks()
    reached = {type(part).backward for part in parts(checked) if is_layer(part)}
    modules = [name for name in sys.modules if re.match(r"minigcn\.(nn|graphs|constraints)", name)]
    classes = {c for name in modules for c in vars(sys.modules[name]).values() if isclass(c)}
    written = {c for c in classes if "backward" in vars(c) and not isabstract(c)} - {Layer}
    assert nn.Dropout in written
    assert [c for c in written if c.backward not in reached] == []


def on_another_device(x):
    return array_api_strict.asarray(x, device=array_api_strict.Device("device1"))


def test_every_backward_pass_is_right_on_another_device(monkeypatch):
    """There, finite differences are slow. So it is held to the same layer's gradients in NumPy."""
    pairs = []

    def both(layer, x, loss=None):
        for one in (layer, x), on_host(layer, x):
            with open_probe(*one, None, None) as (probe, _):
                pairs.append(probe.gradients(probe.dy))

    def on_host(layer, x):
        return converted(layer, to_numpy), None if x is None else to_numpy(x)

    monkeypatch.setattr(checks, "check_gradients", both)
    run_checks(1, on_another_device)
    assert len(pairs) > 100
    for there, here in zip(pairs[::2], pairs[1::2], strict=True):
        assert there.keys() == here.keys()
        for name in here:
            np.testing.assert_allclose(there[name], here[name], rtol=1e-9, atol=1e-12)


def test_a_bug_is_found_on_another_device(rng):
    w, x = on_another_device(rng.normal(size=3).astype("f")), on_another_device(rng.normal(size=3))
    assert "hand = 2 × numerical" in check_gradients(Scale(w, 2.0), x).rows["w"].note
    report = check_gradients(array_api_strict.sin, x, gradient=array_api_strict.sin)
    assert report.rows["input"].status == "wrong"
    assert check_gradients(array_api_strict.sin, x, gradient=array_api_strict.cos).ok
