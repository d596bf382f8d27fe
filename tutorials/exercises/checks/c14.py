"""Checks for the exercises on message passing."""

import numpy as np

from checks import compare, log_softmax, numerical_gradient


def _graph(rng, n=6):
    """linked[i, j] if j sends to i. Every node both sends and receives."""
    return (rng.random((n, n)) < 0.4) | np.roll(np.eye(n, dtype=bool), 1, axis=1)


def check_largest_message(f, rng):
    X, linked = rng.normal(size=(6, 3)) - 1, _graph(rng)

    def largest(linked):
        return np.array([X[row].max(axis=0) for row in linked])

    mistakes = {
        "the messages travel the wrong way: exchange senders and receivers": largest(linked.T),
        "features can be negative, so do not start from zeros": np.maximum(largest(linked), 0),
        "a node hears itself only if it has an edge to itself": np.maximum(largest(linked), X),
        "only each node's last message is kept: see `np.maximum.at`": [X[r][-1] for r in linked],
    }
    hint = "row i should be the largest of X[senders[receivers == i]], feature by feature"
    compare(f(X.copy(), *np.nonzero(linked)), largest(linked), hint, mistakes)


def check_edge_gradient(f, rng):
    (dY, X), linked = rng.normal(size=(2, 6, 3)), _graph(rng)
    dA = numerical_gradient(lambda A: (dY * (A @ X)).sum(), np.zeros((6, 6)))
    mistakes = {"the two ends are exchanged: dY belongs to the receiver": dA.T[linked]}
    hint = "finite differences disagree. This is tutorial 4's dA, at the edges alone"
    compare(f(dY.copy(), X.copy(), *np.nonzero(linked)), dA[linked], hint, mistakes)


def check_few_labels_gradient(f, rng):
    S, known, labels = rng.normal(size=(7, 4)), rng.permutation(7)[:3], rng.integers(4, size=3)
    expected = numerical_gradient(lambda S: -log_softmax(S, axis=1)[known, labels].mean(), S)
    p, unknown = np.exp(log_softmax(S, axis=1)), ~np.isin(range(7), known)[:, None]
    mistakes = {
        "the mean is over the known nodes, and not over all of them": expected * 3 / 7,
        "a node with no label is not in the loss, so its row is zero": expected + unknown * p / 3,
    }
    hint = "finite differences disagree. Each known node has tutorial 3's (p − t) / N"
    compare(f(p.copy(), known, labels), expected, hint, mistakes)
