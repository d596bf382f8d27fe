"""Inputs and outputs that are tuples, lists, dicts or dataclasses, and arrays with two names."""

from collections import namedtuple
from dataclasses import dataclass, replace
from functools import cached_property
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.sparse import csr_array

from minigcn import check_gradients, nn, plots

Pair = namedtuple("Pair", "a b")


@dataclass(frozen=True, slots=True)
class Record:
    a: np.ndarray
    b: np.ndarray


# How to pack two arrays, how to unpack them, and what the second is called
FORMS = {
    "tuple": (lambda a, b: (a, b), lambda x: x, "[1]"),
    "list": (lambda a, b: [a, b], lambda x: x, "[1]"),
    "named tuple": (Pair, lambda x: (x.a, x.b), ".b"),
    "dict": (lambda a, b: {"a": a, "b": b}, lambda x: (x["a"], x["b"]), "['b']"),
    "dataclass": (Record, lambda x: (x.a, x.b), ".b"),
    "deep": (
        lambda a, b: (None, {"p": [Record(a, b)]}),
        lambda x: (x[1]["p"][0].a, x[1]["p"][0].b),
        "[1]['p'][0].b",
    ),
}


def layer(forward, backward, **params):
    return SimpleNamespace(
        params=params,
        forward=lambda x: (forward(x), x),
        backward=lambda dy, x: (backward(dy, x), {}),
    )


@pytest.mark.parametrize("form", FORMS)
def test_the_report_names_the_wrong_input_and_the_output_it_came_through(form, rng):
    pack, unpack, second = FORMS[form]

    def product_and_sum(share):
        def forward(x):
            a, b = unpack(x)
            return pack(a * b, float(b.sum()))

        def backward(dy, x):
            (a, b), (dproduct, dsum) = unpack(x), unpack(dy)
            return pack(dproduct * b, (dproduct * a).sum(0) + share * dsum)

        return layer(forward, backward)

    x = pack(rng.normal(size=(2, 3)).astype("f"), rng.normal(size=3))
    report = check_gradients(product_and_sum(1), x)
    assert report.ok and [row.compared for row in report.rows.values()] == [6, 3]
    report = check_gradients(product_and_sum(0), x)
    assert str(report).startswith(f"FAILED: the gradient is wrong for input{second}\n")
    assert report.rows[f"input{second}"].note.endswith(f"comes back from y{second}")


@dataclass
class Edges:
    X: np.ndarray
    senders: np.ndarray
    weights: np.ndarray
    A: csr_array
    labels: np.ndarray
    title: str = "a graph"

    @cached_property
    def doubled(self):
        return 2 * self.X


def edges(rng):
    A, labels = csr_array(np.tri(3)), np.array([1.0, np.nan, 0.0])
    return Edges(rng.normal(size=(3, 2)), np.array([2, 0, 2]), np.ones(3), A, labels)


def gathering(pack):
    def backward(dy, g):
        assert dy.senders is dy.A is dy.labels is dy.title is None
        dX = np.zeros_like(g.X)
        np.add.at(dX, g.senders, 2 * g.A.T @ dy.X)
        return pack(dX, dy)

    return layer(lambda g: replace(g, X=g.A @ g.doubled[g.senders]), backward)


@pytest.mark.parametrize(
    ("pack", "weights"),
    [
        (lambda dX, dy: replace(dy, X=dX), "ok"),
        (lambda dX, dy: replace(dy, X=dX, weights=None), "skipped"),
        (lambda dX, dy: {"X": dX}, "skipped"),
        (lambda dX, dy: (dX,), "skipped"),
    ],
)
def test_what_is_not_real_is_held_and_a_gradient_may_be_left_out(pack, weights, rng):
    graph = edges(rng)
    assert graph.doubled.shape == (3, 2)  # now it is cached, and must not be reused
    report = check_gradients(gathering(pack), graph)
    statuses = {name: row.status for name, row in report.rows.items()}
    assert statuses == {"input.X": "ok", "input.weights": weights}
    assert "input.senders, input.A, input.labels: left as it is" in str(report)


@pytest.mark.parametrize(
    ("pack", "message"),
    [
        (lambda dX, dy: dX, "dx must have the form of the input: input is a Edges, got ndarray"),
        (lambda dX, dy: {"x": dX}, "there is no input.x"),
        (lambda dX, dy: {"X": dX.T}, "dx.X has the wrong shape"),
        (lambda dX, dy: {}, "backward computes nothing"),
    ],
)
def test_a_gradient_of_another_form_is_explained(pack, message, rng):
    assert message in check_gradients(gathering(pack), edges(rng)).problem


def test_a_part_changed_in_place_is_named_and_the_callers_arrays_are_spared():
    def forward(x):
        x["n"] += 1
        x["h"] *= 2
        return x["h"]

    x = {"h": np.ones(2), "n": np.arange(2)}
    report = check_gradients(layer(forward, lambda dy, x: {"h": 2 * dy}), x)
    assert "changed its input['h'] in place" in report.problem
    assert x["h"].tolist() == [1, 1] and x["n"].tolist() == [0, 1]


def test_a_function_of_a_nest_is_checked_and_plotted(rng):
    x = {"w": rng.normal(size=3), "X": rng.normal(size=(2, 3)), "power": 2}

    def f(x):
        return (x["X"] @ x["w"]).sum()

    assert check_gradients(f, x, gradient=lambda x: {"w": x["X"].sum(0)}).ok
    assert not check_gradients(f, x, gradient=lambda x: {"w": x["X"].mean(0)}).ok
    figure = plots.jacobians(f, x, gradient=lambda x: {"w": x["X"].sum(0)}, wrt="input['w']")
    np.testing.assert_allclose(figure.axes[1].images[0].get_array()[:, 0], x["X"].sum(0))


def test_a_sparse_input_is_held_and_the_parameters_are_checked(rng):
    class Linear:
        def __init__(self):
            self.params = {"W": rng.normal(size=(3, 2))}

        def forward(self, X):
            return X @ self.params["W"], X

        def backward(self, dy, X):
            return None, {"W": X.T @ dy}

    report = check_gradients(Linear(), csr_array(np.tri(3)))
    assert report.ok and list(report.rows) == ["W"]


class Tied:
    """y = W relu(W x), where one array goes by the names first and second."""

    def __init__(self, W, share):
        self.params, self.share = {"first": W, "second": W}, share

    def forward(self, x):
        h, alive = nn.ReLU().forward(self.params["first"] @ x)
        return self.params["second"] @ h, (x, h, alive)

    def backward(self, dy, cache):
        x, h, alive = cache
        dz, _ = nn.ReLU().backward(self.params["second"].T @ dy, alive)
        return self.params["first"].T @ dz, {"first": dz @ x.T, "second": self.share * dy @ h.T}


@pytest.mark.parametrize("scale", [1, 0], ids=["anywhere", "on a kink"])
def test_an_array_with_two_names_is_one_parameter_whose_gradients_add(scale, rng):
    W, x = rng.normal(size=(3, 3)), scale * rng.normal(size=(3, 4))
    report = check_gradients(Tied(W, 1), x)
    assert report.ok and "second: the same array as first" in str(report)
    assert check_gradients(Tied(W, 0), x).rows["first"].status == "wrong"
