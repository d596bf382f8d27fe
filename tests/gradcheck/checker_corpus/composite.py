"""Layers of several steps, in which terms cancel or sizes differ by many powers of ten."""

from functools import partial

import numpy as np

from checker_corpus.parts import Made, added_at, plain, sigmoid, softmax, through_softmax, with_bugs

COMPOSITE = {}
kind = partial(with_bugs, COMPOSITE)


@kind("not flipped")
def convolution(d, bug):
    def backward(p, x, dy):
        w = p["w"] if bug else p["w"][::-1]
        return np.convolve(dy, w, "valid"), {"w": np.correlate(dy, x, "valid")}

    layer = Made(lambda p, x: np.convolve(x, p["w"]), backward, w=d.weights(3))
    return layer, d(sum(d.sizes(3)), scale=d.scale(-5, 5))


@kind("constant variance")
def batch_norm_after_a_bias(d, bug):
    n, batch = d.sizes(2)

    def forward(p, x):
        z = x @ p["W"] + p["b"]
        return (z - z.mean(0)) / np.sqrt(z.var(0) + 1e-5)

    def backward(p, x, dy):
        y = forward(p, x)
        deviation = np.sqrt((x @ p["W"]).var(0) + 1e-5)
        dz = (dy - dy.mean(0) - (not bug) * y * (dy * y).mean(0)) / deviation
        return dz @ p["W"].T, {"W": x.T @ dz, "b": dz.sum(0)}

    return Made(forward, backward, W=d.weights(n, 3), b=d(3)), d(batch + 2, n)


@kind("constant degrees")
def normalised_adjacency(d, bug):
    def forward(A):
        r = (abs(A).sum(1) + 1) ** -0.5
        return r[:, None] * A * r

    def backward(A, dy):
        r, pull = (abs(A).sum(1) + 1) ** -0.5, dy * forward(A)
        through_degrees = -0.5 * r**2 * (pull.sum(0) + pull.sum(1))
        return r[:, None] * dy * r + (not bug) * through_degrees[:, None] * np.sign(A)

    (n,) = d.sizes(1)
    return plain(forward, backward), d(n, n, scale=d.scale(-2, 4))


@kind("one end")
def distances(d, bug):
    def forward(x):
        return np.linalg.norm(x[:, None] - x, axis=2)

    def backward(x, dy):
        pull = (dy + (not bug) * dy.T) / np.where(forward(x) > 0, forward(x), np.inf)
        return (pull[..., None] * (x[:, None] - x)).sum(1)

    return plain(forward, backward), d(*d.sizes(2), scale=d.scale(-4, 4))


@kind("no true class")
def hinge_loss(d, bug):
    classes, batch = d.sizes(2)
    true = np.eye(classes, dtype=bool)[d.rng.integers(classes, size=batch)]

    def margins(x):
        return (x - x[true][:, None] + 1).clip(0) * ~true

    def backward(x, dE):
        active = 1.0 * (margins(x) > 0)
        return dE * (active - (not bug) * true * active.sum(1, keepdims=True)) / batch

    return plain(lambda x: float(margins(x).sum() / batch), backward), d(batch, classes)


@kind("one neighbour")
def joint_angle(d, bug):
    def backward(x, dy):
        u, v = np.diff(x, axis=0).T
        turn = (dy / (u * u + v * v))[:, None] * np.c_[-v, u]
        return np.pad(turn, ((1, 0), (0, 0))) - (not bug) * np.pad(turn, ((0, 1), (0, 0)))

    n = d.sizes(1)[0] + 1
    x = (d(n, 2) - np.outer(9 * np.arange(n), [1, 0]).astype(d.dtype)) * d.scale(-3, 3)
    return plain(lambda x: np.arctan2(*np.diff(x, axis=0).T[::-1]), backward), x


@kind("no mask")
def clipped_log_loss(d, bug):
    def backward(x, dE):
        p = sigmoid(x)
        return -dE * (1 - p) * (1 if bug else p > 0.1) / x.size

    layer = plain(lambda x: -np.log(sigmoid(x).clip(0.1)).mean(), backward)
    return layer, d(*d.sizes(2), scale=d.rng.choice([1, 3, 10]))


@kind("not transposed")
def fixed_point(d, bug):
    (n,) = d.sizes(1)

    def forward(p, x):
        y = np.zeros(n)
        while abs(y - (y := np.tanh(p["W"] @ y + x))).max() > 1e-10:
            pass
        return y

    def backward(p, x, dy):
        y = forward(p, x)
        J = (1 - y**2)[:, None] * p["W"]
        dx = (1 - y**2) * np.linalg.solve(np.eye(n) - (J if bug else J.T), dy)
        return dx, {"W": np.outer(dx, y)}

    W = d.weights(n, n)
    return Made(forward, backward, W=W / (2 * np.linalg.norm(W, 2))), d(n)


@kind("overwrites")
def neighbourhood_maximum(d, bug):
    n, width = d.sizes(2)
    near = (d.weights(n, n) > 0) | np.eye(n, dtype=bool)

    def messages(p, x):
        return np.where(near[..., None], (x @ p["W"]).clip(0), -np.inf)

    def backward(p, x, dy):
        z, index = x @ p["W"], (messages(p, x).argmax(1), np.arange(3))
        dz = added_at(index, dy, z, bool(bug)) * (z > 0)
        return dz @ p["W"].T, {"W": x.T @ dz}

    return Made(lambda p, x: messages(p, x).max(1), backward, W=d.weights(width, 3)), d(n, width)


@kind("no diagonal")
def running_product(d, bug):
    def backward(x, dy):
        others = [np.cumprod(np.r_[x[:i], 1, x[i + 1 :]]) for i in range(len(x))]
        return np.triu(others, int(bool(bug))) @ dy

    return plain(np.cumprod, backward), d(sum(d.sizes(2)), scale=d.scale(-1, 1))


@kind("no frequency")
def fourier_features(d, bug):
    frequencies = 2.0 ** np.arange(d.rng.integers(2, 14))

    def backward(x, dy):
        return (dy * np.cos(x[:, None] * frequencies)) @ (frequencies**0 if bug else frequencies)

    layer = plain(lambda x: np.sin(x[:, None] * frequencies), backward)
    return layer, d(sum(d.sizes(2)), scale=d.scale(-1, 3))


@kind("no half")
def cholesky_log_determinant(d, bug):
    n, batch = d.sizes(2)

    def forward(x):
        return np.log(np.diag(np.linalg.cholesky(x.T @ x + 1e-3 * np.eye(n)))).sum()

    def backward(x, dE):
        return dE * (2 if bug else 1) * x @ np.linalg.inv(x.T @ x + 1e-3 * np.eye(n))

    return plain(forward, backward), d(batch, n, scale=d.scale(-2, 2))


@kind("constant length")
def cosine(d, bug):
    def unit(a):
        length = np.linalg.norm(a, axis=1, keepdims=True).clip(1e-8)
        return a / length, length

    def backward(x, dy):
        (a, p), (b, q) = map(unit, x)
        c, dy = (not bug) * (a * b).sum(1, keepdims=True), dy[:, None]
        return dy * (b - (p > 1e-8) * c * a) / p, dy * (a - (q > 1e-8) * c * b) / q

    shape = d.sizes(2)
    layer = plain(lambda x: (unit(x[0])[0] * unit(x[1])[0]).sum(1), backward)
    return layer, (d(*shape, scale=d.scale(-3, 3)), d(*shape))


@kind("no temperature")
def nearest_neighbours(d, bug):
    n, width = (size + 1 for size in d.sizes(2))

    def forward(p, x):
        S = x @ x.T / p["t"]
        return softmax(np.where((-S).argsort(1).argsort(1) < 2, S, -1e9), 1)

    def backward(p, x, dy):
        dS = through_softmax(forward(p, x), dy, 1)
        dx = (dS + dS.T) @ x / (1 if bug else p["t"])
        return dx, {"t": -np.sum(dS * (x @ x.T)) / p["t"] ** 2}

    return Made(forward, backward, t=np.array(d.scale(0.1, 1), d.dtype)), d(n, width)


@kind("no scale")
def columns_in_other_units(d, bug):
    n, batch = d.sizes(2)
    units = (10 ** d.rng.uniform(-6, 6, n)).astype(d.dtype)

    def backward(p, x, dy):
        dz = dy * (1 - np.tanh(x * p["s"]) ** 2)
        return dz if bug else dz * p["s"], {"s": (dz * x).sum(0)}

    return Made(lambda p, x: np.tanh(x * p["s"]), backward, s=1 / units), d(batch, n) * units


@kind("value for slope")
def elu_beside_a_large_number(d, bug):
    offset = d.scale(0, 8)

    def backward(x, dy):
        return dy * np.where(x > 0, 1, np.exp(x.clip(None, 0)) - bool(bug))

    layer = plain(lambda x: np.where(x > 0, x, np.exp(x.clip(None, 0)) - 1) + offset, backward)
    return layer, d(*d.sizes(2), scale=d.scale(-3, 1))
