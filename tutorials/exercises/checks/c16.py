"""Checks for the exercises on attention."""

import numpy as np

from checks import close, compare, numerical_gradient, random_graph, softmax


def check_neighbour_softmax(f, rng):
    A_hat, linked = rng.normal(size=(6, 6)), random_graph(rng, 6) > 0

    def by_rows(A_hat):
        A = np.zeros((6, 6))
        for i, row in enumerate(linked):
            A[i, row] = softmax(A_hat[i, row])
        return A

    mistakes = {
        "masking after the softmax leaves rows short of 1": softmax(A_hat, axis=1) * linked,
        "a score of 0 still gets weight, since exp 0 = 1": softmax(A_hat * linked, axis=1),
        "your columns sum to 1, but a node's weights are in its row": by_rows(A_hat.T).T,
    }
    hint = "each row should be a softmax over its linked entries, with zeros elsewhere"
    compare(f(A_hat.copy(), linked.copy()), by_rows(A_hat), hint, mistakes)
    assert close(f(5000 * A_hat, linked.copy()), by_rows(5000 * A_hat)), (
        "right for small scores, but not for large: subtract each row's largest *linked* score"
    )


def check_likeness_backward(f, rng):
    G, Z = rng.normal(size=(5, 5)), rng.normal(size=(5, 3))
    queries = numerical_gradient(lambda Q: (G * (Q @ Z.T)).sum(), Z)
    keys = numerical_gradient(lambda K: (G * (Z @ K.T)).sum(), Z)
    mistakes = {
        "that is the queries' gradient: Z is used twice": queries,
        "that is the keys' gradient: Z is used twice": keys,
        "right only for a symmetric dÂ: the two uses have different gradients": 2 * queries,
    }
    hint = "finite differences disagree. Use the rule for a product on each factor"
    compare(f(G.copy(), Z.copy()), queries + keys, hint, mistakes)


def check_readout_gradient(f, rng):
    dP, w, H = rng.normal(size=3), rng.normal(size=3), rng.normal(size=(5, 3))
    a = softmax(H @ w)
    expected = numerical_gradient(lambda w: softmax(H @ w) @ H @ dP, w)
    mistakes = {
        "that skips the softmax: go from da to dz first": H.T @ H @ dP,
        "each score is in the softmax's denominator too": H.T @ (a * (H @ dP)),
    }
    hint = "finite differences disagree. Find da, then dz, and then dw"
    compare(f(dP.copy(), H.copy(), a.copy()), expected, hint, mistakes)
