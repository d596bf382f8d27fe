"""Checks for the exercises on graphs that are given as edges."""

import numpy as np

from checks import compare, numerical_gradient

LAST_ONLY = "each node keeps only its last message: `+=` does that, so use `np.add.at`"


def _graph(rng, n=6):
    """linked[i, j] if j sends to i, and the senders and receivers. Every node does both."""
    linked = (rng.random((n, n)) < 0.4) | np.roll(np.eye(n, dtype=bool), 1, axis=1)
    receivers, senders = np.nonzero(linked)
    return linked, senders, receivers


def _last_only(rows, index, n):
    total = np.zeros((n, rows.shape[1]))
    total[index] += rows
    return total


def check_messages(f, rng):
    a, b, c, d = rng.permutation(9)[:4].tolist()
    edges = [(a, b), (c, b), (b, a), (d, d), (c, b), (a, d)]
    got = f(np.array(edges))
    assert got is not None, "the result is None: is `return` missing?"
    assert np.ndim(got) == 2 and np.shape(got)[1] == 2, (
        f"the result has shape {np.shape(got)}, not (messages, 2)"
    )
    got = [tuple(row) for row in np.asarray(got).tolist()]
    for i, j in edges:
        assert (i, j) in got or i != j, "an edge from a node to itself carries one message"
        assert (i, j) in got and (j, i) in got, f"the edge {i, j} needs a message in each direction"
    for i, j in got:
        assert (i, j) in edges or (j, i) in edges, f"the message {i, j} belongs to no edge"
        assert got.count((i, j)) == 1, f"the message {i, j} is there more than once"


def check_gcn_backward(f, rng):
    (linked, senders, receivers), dY = _graph(rng), rng.normal(size=(6, 3))
    A, by_senders = (linked / np.sqrt(np.outer(d, d)) for d in (linked.sum(1), linked.sum(0)))
    expected = numerical_gradient(lambda X: (dY * (A @ X)).sum(), np.zeros((6, 3)))
    mistakes = {
        "that is the forward pass: gradients go from the receivers to the senders": A @ dY,
        "d counts the messages that a node receives, in both passes": by_senders.T @ dY,
        "each gradient is divided by the same number as its message was": linked.T @ dY,
        LAST_ONLY: _last_only(A[linked][:, None] * dY[receivers], senders, 6),
    }
    hint = "finite differences disagree. Gather dY by receiver, scale it, and sum it by sender"
    compare(f(dY.copy(), senders.copy(), receivers.copy()), expected, hint, mistakes)


def check_largest_backward(f, rng):
    (linked, senders, receivers), (dY, X) = _graph(rng), rng.normal(size=(2, 6, 3))

    def largest(X):
        return np.array([X[row].max(axis=0) for row in linked])

    def from_zeros(X):
        return (dY * np.maximum(largest(X), 0)).sum()

    expected = numerical_gradient(lambda X: (dY * largest(X)).sum(), X)
    won = X[senders] == largest(X)[receivers]
    mistakes = {
        "only the largest message gets a gradient, and not all of them": linked.T @ dY,
        "the largest message can be negative: do not start from zeros": numerical_gradient(
            from_zeros, X
        ),
        LAST_ONLY: _last_only(won * dY[receivers], senders, 6),
    }
    hint = "finite differences disagree. Find which messages won, feature by feature"
    compare(f(dY.copy(), X.copy(), senders.copy(), receivers.copy()), expected, hint, mistakes)


def check_gatv2_backward(f, rng):
    _, senders, receivers = _graph(rng)
    dz, H, a = rng.normal(size=len(senders)), rng.normal(size=(6, 3)), rng.normal(size=3)

    def through(sent, received, slope=0.2):
        both = sent[senders] + received[receivers]
        return dz @ np.maximum(both, slope * both) @ a

    mistakes = {
        "that is the senders' part: H is used twice": lambda Z: through(Z, H),
        "that is the receivers' part: H is used twice": lambda Z: through(H, Z),
        "a leaky ReLU has a slope of 0.2 left of zero, not 0": lambda Z: through(Z, Z, 0),
        "the slope of the leaky ReLU is missing": lambda Z: through(Z, Z, 1),
    }
    mistakes = {hint: numerical_gradient(E, H) for hint, E in mistakes.items()}
    hint = "finite differences disagree. Go back through the dot product, the ReLU and both gathers"
    got = f(dz.copy(), H.copy(), a.copy(), senders.copy(), receivers.copy())
    compare(got, numerical_gradient(lambda Z: through(Z, Z), H), hint, mistakes)
