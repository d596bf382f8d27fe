"""Layers that take different branches at different inputs, and a few smooth ones."""

from functools import partial

import numpy as np

from checker_corpus.parts import Made, added_at, plain, sigmoid, through_softmax, with_bugs

PIECEWISE = {}
kind = partial(with_bugs, PIECEWISE)


@kind("no mean")
def sparsemax(d, bug):
    def forward(x):
        return (x - np.max((np.sort(x)[::-1].cumsum() - 1) / np.arange(1, len(x) + 1))).clip(0)

    def backward(x, dy):
        kept = forward(x) > 0
        return kept * (dy - (not bug) * dy[kept].mean())

    return plain(forward, backward), d(sum(d.sizes(2)), scale=d.scale(-2, 0))


@kind("overwrites")
def running_maximum(d, bug):
    def backward(x, dy):
        records = np.where(x == np.maximum.accumulate(x), np.arange(len(x)), 0)
        return added_at(np.maximum.accumulate(records), dy, x, bool(bug))

    return plain(np.maximum.accumulate, backward), d(sum(d.sizes(3)), scale=d.scale(-5, 5))


@kind("not clipped")
def huber(d, bug):
    targets = d(*d.sizes(2))

    def forward(x):
        error = abs(x - targets)
        return np.where(error < 1, error**2 / 2, error - 0.5).mean()

    def backward(x, dE):
        return dE * (x - targets if bug else (x - targets).clip(-1, 1)) / x.size

    return plain(forward, backward), d(*targets.shape)


@kind("one direction")
def total_variation(d, bug):
    def backward(x, dE):
        signs = np.sign(np.diff(x))
        return dE * (np.r_[0, signs] - (not bug) * np.r_[signs, 0])

    layer = plain(lambda x: abs(np.diff(x)).sum(), backward)
    return layer, d(sum(d.sizes(2)), scale=d.scale(-5, 5))


@kind("constant length")
def clipped_length(d, bug):
    def length(x):
        return np.linalg.norm(x, axis=1, keepdims=True).clip(1)

    def backward(x, dy):
        y = x / length(x)
        return (dy - (not bug) * (length(x) > 1) * y * (y * dy).sum(1, keepdims=True)) / length(x)

    return plain(lambda x: x / length(x), backward), d(*d.sizes(2))


@kind("swapped", "overwrites")
def interpolation(d, bug):
    def place(x):
        cell = np.floor(x).astype(int)
        return cell % 5, (cell + 1) % 5, x - cell

    def forward(p, x):
        low, high, t = place(x)
        return (1 - t) * p["T"][low] + t * p["T"][high]

    def backward(p, x, dy):
        low, high, t = place(x)
        t = 1 - t if bug == "swapped" else t
        dT = added_at(np.r_[low, high], np.r_[(1 - t) * dy, t * dy], p["T"], bug == "overwrites")
        return dy * (p["T"][high] - p["T"][low]), {"T": dT}

    return Made(forward, backward, T=d(5)), d(sum(d.sizes(2)), scale=3)


@kind("not symmetrised")
def eigenvalues(d, bug):
    def backward(x, dy):
        V = np.linalg.eigh(x + x.T)[1]
        return (1 if bug else 2) * (V * dy) @ V.T

    (n,) = d.sizes(1)
    return plain(lambda x: np.linalg.eigvalsh(x + x.T), backward), d(n, n, scale=d.scale(-3, 3))


@kind("truncated")
def recurrence(d, bug):
    frames, width = d.sizes(2)

    def forward(p, x):
        states = [np.zeros(width)]
        for frame in x:
            states.append(np.tanh(frame + states[-1] @ p["W"]))
        return np.array(states)

    def backward(p, x, dy):
        h, dx, later = forward(p, x), np.zeros_like(x), 0
        for t in reversed(range(frames)):
            dx[t] = (dy[t + 1] + later) * (1 - h[t + 1] ** 2)
            later = 0 if bug else dx[t] @ p["W"].T
        return dx, {"W": h[:-1].T @ dx}

    return Made(forward, backward, W=d.weights(width, width)), d(frames, width)


@kind("gate ignored", "overwrites")
def routing(d, bug):
    n, width = d.sizes(2)

    def forward(p, x):
        gates = sigmoid(x["scores"].max(1, keepdims=True))
        return {"y": gates * x["X"] * p["experts"][x["scores"].argmax(1)], "gates": gates}

    def backward(p, x, dy):
        gates, chosen = forward(p, x)["gates"], x["scores"].argmax(1)
        dgates = (dy["y"] * x["X"] * p["experts"][chosen]).sum(1, keepdims=True)
        dgates = dgates + (bug != "gate ignored") * dy["gates"]
        dx = {"X": dy["y"] * gates * p["experts"][chosen]}
        dx["scores"] = np.eye(3)[chosen] * dgates * gates * (1 - gates)
        dE = added_at(chosen, dy["y"] * gates * x["X"], p["experts"], bug == "overwrites")
        return dx, {"experts": dE}

    layer = Made(forward, backward, experts=d.weights(3, width))
    return layer, {"X": d(n, width), "scores": d(n, 3)}


@kind("no mask")
def masked_softmax(d, bug):
    def forward(x):
        e = np.exp(x[0] - x[0].max()) * x[1]
        return e / e.sum(1, keepdims=True)

    def backward(x, dy):
        return through_softmax(forward((x[0], 1) if bug else x), dy, 1), None

    n = d.sizes(1)[0] + 1
    mask = (d.weights(n, n) > 0) | np.eye(n, dtype=bool) | np.eye(n, k=1, dtype=bool)
    return plain(forward, backward), (d(n, n, scale=d.scale(-2, 1)), mask)


@kind("no wrap")
def wrapped_angle(d, bug):
    def forward(x):
        return ((x + 1) % 2 - 1) ** 3

    layer = plain(forward, lambda x, dy: 3 * dy * (x if bug else (x + 1) % 2 - 1) ** 2)
    return layer, d(*d.sizes(2), scale=d.rng.choice([1, 5, 1000]))


@kind("one end")
def min_max_scaling(d, bug):
    def forward(x):
        return (x - x.min()) / (np.ptp(x) + 1e-3)

    def backward(x, dy):
        dx, pull = dy.copy(), np.sum(dy * forward(x))
        dx[x.argmin()] += (not bug) * pull - dy.sum()
        dx[x.argmax()] -= pull
        return dx / (np.ptp(x) + 1e-3)

    return plain(forward, backward), d(sum(d.sizes(2)), scale=d.scale(-3, 3))
