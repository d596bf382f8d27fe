"""Checks for the exercises on predicting links."""

import numpy as np

from checks import close, compare, numerical_gradient, random_graph


def check_may_stay(f, rng):
    B = random_graph(rng, 9)
    messages = rng.permutation(np.argwhere(B))
    hidden = rng.permuted(rng.permutation(np.argwhere(np.triu(B)))[:3], axis=1)
    H = np.zeros((9, 9), dtype=bool)
    H[tuple(hidden.T)] = True
    one_way, other_way = H[tuple(messages.T)], H.T[tuple(messages.T)]
    leak = "one direction of each test edge is still there, and that is a leak"
    touched = np.isin(messages, hidden)
    mistakes = {
        leak: ~one_way,
        f"{leak}: remove both": ~other_way,
        "those are the messages that must go": one_way | other_way,
        "the other edges of a test edge's nodes may stay": ~touched.any(axis=1),
        "compare whole pairs: `np.isin` looks at each node alone": ~touched.all(axis=1),
    }
    hint = "a message must go exactly when its two nodes are those of one test edge"
    compare(f(messages.copy(), hidden.copy()), ~(one_way | other_way), hint, mistakes)


def check_directed_score_backward(f, rng):
    dz, Z, R = rng.normal(size=9), rng.normal(size=(5, 3)), rng.normal(size=(3, 3))
    pairs = np.array([rng.permutation(5)[:2] for _ in dz])
    i, j = pairs.T

    def parts(R, dz=dz):
        first = numerical_gradient(lambda U: dz @ (U[i] @ R * Z[j]).sum(axis=1), Z)
        return first, numerical_gradient(lambda U: dz @ (Z[i] @ R * U[j]).sum(axis=1), Z)

    def last_only(end):
        return dz * [node not in end[at + 1 :] for at, node in enumerate(end)]

    (first, second), (first_turned, second_turned) = parts(R), parts(R.T)
    mistakes = {
        "that is the gradient of the first ends: Z is used twice": first,
        "that is the gradient of the second ends: Z is used twice": second,
        "the first end needs the transpose of R": first_turned + second,
        "the second end needs R itself, and not its transpose": first + second_turned,
        "R and its transpose are exchanged": first_turned + second_turned,
        "each node keeps only its last pair: `+=` does that, so use `np.add.at`": (
            parts(R, last_only(i))[0] + parts(R, last_only(j))[1]
        ),
    }
    hint = "finite differences disagree. Use the rule for a product on each end"
    compare(f(dz.copy(), Z.copy(), R.copy(), pairs.copy()), first + second, hint, mistakes)


def check_ranking_gradient(f, rng):
    yes, no = rng.normal(size=(2, 6))
    expected = numerical_gradient(lambda yes: np.logaddexp(0, no - yes).mean(), yes)
    mistakes = {
        "E is a mean, so divide by the number of pairs": 6 * expected,
        "an edge that is far ahead should get almost no gradient: is m turned round?": (
            -1 / 6 - expected
        ),
        "this is the tutorial's p − t, and the target t is 1": expected + 1 / 6,
    }
    hint = "finite differences disagree. This is the tutorial's loss, with m as z and t = 1"
    compare(f(yes.copy(), no.copy()), expected, hint, mistakes)
    assert close(f(np.array([3000.0, 0.0]), np.array([0.0, 3000.0])), [0, -0.5]), (
        "right for small scores, but exp overflows for large ones: see `np.logaddexp`"
    )


def check_adamic_adar(f, rng):
    B = np.pad(np.maximum(random_graph(rng, 8), random_graph(rng, 8)), (0, 1))
    B[0, 8] = B[8, 0] = 1  # node 8 has one neighbour
    pairs, d = rng.permutation(np.argwhere(np.triu(np.ones((9, 9)), 1))), B.sum(axis=1)

    def summed(worth):
        return np.array([worth(d[B[i] * B[j] > 0]).sum() for i, j in pairs])

    got = f(B.copy(), pairs.copy())
    assert got is None or np.isfinite(got).all(), (
        "a node with one neighbour has 1 / log 1 = ∞, and 0 times ∞ is NaN: leave such nodes out"
    )
    mistakes = {
        "that counts the common neighbours, but each has a weight": summed(np.ones_like),
        "divide by the logarithm of the degree, and not by the degree": summed(lambda d: 1 / d),
    }
    hint = "add 1 / log d over the nodes that are linked to both ends"
    compare(got, summed(lambda d: 1 / np.log(d)), hint, mistakes)
