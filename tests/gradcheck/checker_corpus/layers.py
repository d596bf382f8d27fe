"""Common layers. With `bug=None` each is correct, here and in the other files."""

from collections import namedtuple
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from checker_corpus.parts import (
    Made,
    added_at,
    plain,
    sigmoid,
    softmax,
    through_softmax,
    with_bugs,
)

LAYERS = {}
kind = partial(with_bugs, LAYERS)

# Smooth layers


@kind("mean for sum", "transposed")
def dense(d, bug):
    n, batch = d.sizes(2)

    def backward(p, x, dy):
        db = dy.mean(0) if bug == "mean for sum" else dy.sum(0)
        return dy @ (p["W"] if bug == "transposed" else p["W"].T), {"W": x.T @ dy, "b": db}

    W, b = d.weights(n, n) * d.scale(-4, 4), d(n)
    layer = Made(lambda p, x: x @ p["W"] + p["b"], backward, W=W, b=b)
    return layer, d(batch, n, scale=d.scale(-6, 6))


@kind("no square")
def tanh(d, bug):
    layer = plain(np.tanh, lambda x, dy: dy * (1 - np.tanh(x) ** (1 if bug else 2)))
    return layer, d(*d.sizes(2), scale=d.scale(-6, 1))


@kind("entrywise", "other axis", "no gamma")
def sharp_softmax(d, bug):
    gamma = d.scale(-1, 5)

    def backward(x, dy):
        y = softmax(gamma * x, 0)
        dz = (
            y * (1 - y) * dy
            if bug == "entrywise"
            else through_softmax(y, dy, int(bug == "other axis"))
        )
        return dz if bug == "no gamma" else gamma * dz

    return plain(lambda x: softmax(gamma * x, 0), backward), d(*d.sizes(2), scale=2 / gamma)


@kind("constant mean", "constant variance")
def layer_norm(d, bug):
    n, batch = d.sizes(2)

    def standard(x):
        deviation = np.sqrt(x.var(1, keepdims=True) + 1e-5)
        return (x - x.mean(1, keepdims=True)) / deviation, deviation

    def backward(p, x, dy):
        (z, deviation), dz = standard(x), dy * p["g"]
        mean = (bug != "constant mean") * dz.mean(1, keepdims=True)
        spread = (bug != "constant variance") * z * (dz * z).mean(1, keepdims=True)
        return (dz - mean - spread) / deviation, {"g": (dy * z).sum(0)}

    layer = Made(lambda p, x: p["g"] * standard(x)[0], backward, g=d.weights(n + 1))
    return layer, d(batch, n + 1, scale=d.scale(-3, 3))


@kind("no mean")
def cross_entropy(d, bug):
    classes, batch = d.sizes(2)
    targets = np.eye(classes)[d.rng.integers(classes, size=batch)]
    layer = plain(
        lambda x: np.mean(np.logaddexp.reduce(x, 1) - (targets * x).sum(1)),
        lambda x, dE: dE * (softmax(x, 1) - targets) / (1 if bug else batch),
    )
    return layer, d(batch, classes, scale=d.scale(-1, 1)) + d.scale(0, 3)


@kind("not transposed")
def inverse(d, bug):
    (n,) = d.sizes(1)

    def backward(x, dy):
        y = np.linalg.inv(x) if bug else np.linalg.inv(x).T
        return -y @ dy @ y

    return plain(np.linalg.inv, backward), (d(n, n) + 7.5 * np.eye(n)) * d.scale(-5, 5)


@kind("term left out")
def float32_inside(d, bug):
    def backward(x, dy):
        return dy * (2 * x + (0 if bug else np.cos(x)))

    return plain(lambda x: x * x + np.sin(x.astype("f")), backward), d(*d.sizes(2))


# Kinks, ties and steps


@kind("no mask", "no leak")
def leaky_relu(d, bug):
    leak = {"no mask": 1.0, "no leak": 0.0}.get(bug, 0.01)
    layer = plain(lambda x: np.maximum(x, 0.01 * x), lambda x, dy: np.where(x > 0, dy, leak * dy))
    return layer, d(*d.sizes(2), scale=d.scale(-9, 9))


@kind("no mask", "one side")
def clip(d, bug):
    def backward(x, dy):
        return dy * {"no mask": 1, "one side": x <= 1}.get(bug, abs(x) <= 1)

    return plain(lambda x: x.clip(-1, 1), backward), d(*d.sizes(2))


@kind("overwrites", "picks the smaller")
def neighbours_maximum(d, bug):
    def backward(x, dy):
        later = x[1:] < x[:-1] if bug == "picks the smaller" else x[1:] > x[:-1]
        return added_at(np.arange(len(dy)) + later, dy, x, bug == "overwrites")

    layer = plain(lambda x: np.maximum(x[:-1], x[1:]), backward)
    return layer, d(sum(d.sizes(3)), scale=d.scale(-6, 6))


@kind("as a mean")
def max_pool(d, bug):
    def backward(x, dy):
        won = np.ones_like(x) if bug else x == x.max(0)  # equal entries share the gradient
        return dy * won / won.sum(0)

    return plain(lambda x: x.max(0), backward), d(*d.sizes(2), scale=d.scale(-6, 6))


@kind("not inverted")
def sort(d, bug):
    layer = plain(np.sort, lambda x, dy: dy[x.argsort() if bug else x.argsort().argsort()])
    return layer, d(sum(d.sizes(2)), scale=d.scale(-6, 6))


@kind("off by one")
def median(d, bug):
    n, batch = d.sizes(2)

    def backward(x, dy):
        return added_at((x.argsort(0)[n - bool(bug)], np.arange(batch)), dy, x)

    return plain(lambda x: np.median(x, 0), backward), d(2 * n + 1, batch, scale=d.scale(-6, 6))


@kind("no mask")
def top_two(d, bug):
    def kept(x):
        return (-x).argsort(0).argsort(0) < 2

    layer = plain(lambda x: x * kept(x), lambda x, dy: dy if bug else dy * kept(x))
    return layer, d(*(n + 1 for n in d.sizes(2)), scale=d.scale(-6, 6))


@kind("straight through")
def times_floor(d, bug):
    layer = plain(lambda x: x * np.floor(x), lambda x, dy: dy * (np.floor(x) + bool(bug) * x))
    return layer, d(*d.sizes(2), scale=d.rng.choice([1, 3, 100]))


@kind("straight through")
def quantised_weights(d, bug):
    n, batch = d.sizes(2)

    def backward(p, x, dy):
        return dy * p["w"].round(1), {"w": bool(bug) * (dy * x).sum(0)}

    return Made(lambda p, x: x * p["w"].round(1), backward, w=d.weights(n)), d(batch, n)


@kind("no mask")
def wide_network(d, bug):
    def backward(p, x, dy):
        z = x @ p["U"]
        dz = dy @ p["V"].T * (1 if bug else z > 0)
        return dz @ p["U"].T, {"U": x.T @ dz, "V": z.clip(0).T @ dy}

    U, V = d.weights(12, 24), d.weights(24, 9)
    return Made(lambda p, x: (x @ p["U"]).clip(0) @ p["V"], backward, U=U, V=V), d(20, 12)


# Indices, shared arrays and nests


@kind("overwrites")
def lookup(d, bug):
    rows, width = d.sizes(2)

    def backward(p, x, dy):
        return None, {"E": added_at(x, dy, p["E"], bool(bug))}

    layer = Made(lambda p, x: p["E"][x], backward, E=d(rows, width, scale=d.scale(-4, 4)))
    if d.rng.random() < 0.5:  # the table belongs to the class
        layer.__class__ = type("Shared", (Made,), {"params": vars(layer).pop("params")})
    return layer, d.rng.integers(rows, size=d.sizes(2))


@kind("one use left out")
def tied_weights(d, bug):
    n, hidden, batch = d.sizes(3)

    def backward(p, x, dy):
        z = x @ p["in"]
        dz = dy @ p["out"] * (z > 0)
        return dz @ p["in"].T, {"in": x.T @ dz, "out": (not bug) * dy.T @ z.clip(0)}

    both = dict.fromkeys(["in", "out"], d.weights(n, hidden))
    return Made(lambda p, x: (x @ p["in"]).clip(0) @ p["out"].T, backward, **both), d(batch, n)


@kind("no scale", "second output ignored")
def attention(d, bug):
    n, width = d.sizes(2)

    def forward(x):
        A = softmax(x["q"] @ x["k"].T / width**0.5, 1)
        return A @ x["v"], A

    def backward(x, dy):
        A, dA = forward(x)[1], dy[0] @ x["v"].T + (bug != "second output ignored") * dy[1]
        dS = through_softmax(A, dA, 1) / (1 if bug == "no scale" else width**0.5)
        return {"q": dS @ x["k"], "k": dS.T @ x["q"], "v": A.T @ dy[0]}

    return plain(forward, backward), {name: d(n, width) for name in "qkv"}


State = namedtuple("State", "h c")


@kind("memory ignored")
def gated_cell(d, bug):
    def forward(x):
        c = sigmoid(x[0]) * x[1].c + x[1].h
        return State(np.tanh(c), c)

    def backward(x, dy):
        gate, dc = sigmoid(x[0]), dy.h * (1 - forward(x).h ** 2) + (not bug) * dy.c
        return [dc * x[1].c * gate * (1 - gate), State(dc, dc * gate)]

    shape = d.sizes(2)
    return plain(forward, backward), [d(*shape), State(d(*shape), d(*shape))]


@dataclass(frozen=True)
class Edges:
    X: np.ndarray
    weights: np.ndarray
    senders: np.ndarray
    receivers: np.ndarray


@kind("overwrites", "reversed")
def message_passing(d, bug):
    n, width = d.sizes(2)

    def backward(g, dy):
        start, end = (g.receivers, g.senders) if bug == "reversed" else (g.senders, g.receivers)
        dX = added_at(start, g.weights * dy[end], g.X, bug == "overwrites")
        return Edges(dX, (dy[g.receivers] * g.X[g.senders]).sum(1, keepdims=True), None, None)

    layer = plain(lambda g: added_at(g.receivers, g.weights * g.X[g.senders], g.X), backward)
    X = d(n, width, scale=d.scale(-4, 4))
    return layer, Edges(X, d(2 * n, 1), *d.rng.integers(n, size=(2, 2 * n)))


@kind("not transposed")
def sparse_convolution(d, bug):
    n, width = d.sizes(2)

    def backward(p, x, dy):
        dZ = (x[1] if bug else x[1].T) @ dy
        return (dZ @ p["W"].T,), {"W": x[0].T @ dZ}

    layer = Made(lambda p, x: x[1] @ (x[0] @ p["W"]), backward, W=d.weights(width, 2))
    return layer, (d(n, width), csr_array(d.weights(n, n).clip(0)))
