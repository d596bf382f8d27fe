import numpy as np

from checks import array, close, compare, numerical_gradient, random_graph, softmax


def check_rows_backward(f, rng):
    A_hat, G = rng.normal(size=(2, 4, 4))
    A = softmax(A_hat, axis=1)
    expected = numerical_gradient(lambda z: (G * softmax(z, axis=1)).sum(), A_hat)
    mistakes = {
        "each row's mean went to a column: keep it upright with `keepdims=True`": (
            A * (G - (A * G).sum(axis=1))
        ),
        "that is the tutorial's formula, for columns: here each row competes": (
            A * (G - (A * G).sum(axis=0))
        ),
        "the bracket is right, but the factor A in front of it is missing": expected / A,
        "that subtracts a plain mean of G: the mean must be weighted by A": (
            A * (G - G.mean(axis=1, keepdims=True))
        ),
        "that subtracts the plain sum of G: each term must be weighted by A": (
            A * (G - G.sum(axis=1, keepdims=True))
        ),
        "A is needed twice: as the factor in front, and to weight the mean": (
            G - G.mean(axis=1, keepdims=True)
        ),
        "the weights in A sum to 1 already, so add the terms up, and do not average them": (
            A * (G - (A * G).mean(axis=1, keepdims=True))
        ),
        "the row's mean is added, and should be subtracted: look at that sign": (
            2 * A * G - expected
        ),
        "that is the route through the numerator: Âᵢⱼ is in the row's sum too": A * G,
        "that keeps only the Jacobian's diagonal: Âᵢⱼ moves its whole row": A * (1 - A) * G,
    }
    hint = "finite differences disagree. Follow the tutorial's steps for one row"
    compare(f(G.copy(), A.copy()), expected, hint, mistakes)


def check_general_backward(f, rng):
    A_hat, G = rng.normal(size=(2, 4, 4))

    def require(h, dh, hint):
        expected = numerical_gradient(lambda z: (G * h(z) / h(z).sum(axis=0)).sum(), A_hat)
        compare(f(G.copy(), A_hat.copy(), h, dh), expected, hint)

    require(np.exp, np.exp, "with h = exp, this should be the tutorial's formula")
    require(
        lambda z: np.logaddexp(0, z),
        lambda z: 1 / (1 + np.exp(-z)),
        "right for exp, but not for log(1 + exp). One of the two A's in the tutorial's formula "
        "came from a derivative of h: which?",
    )


def check_free_matrix(f, rng):
    links = random_graph(rng, 15) + np.eye(15)
    A = links / links.sum(axis=0)
    A_hat = f(A.copy())
    assert A_hat is None or np.isfinite(A_hat).all(), "a zero became infinite: give A a tiny floor"
    got = softmax(array(A_hat, A.shape), axis=0)
    assert abs(got - A).max() < 0.01, "the softmax takes exp of your matrix. What undoes exp?"
    assert abs(got - A).max() <= 1e-6, "nearly: the entries that should be zero are still too large"


def check_resting_distribution(f, rng):
    A = np.array([[0.9, 0.01, 0.3], [0.02, 0.98, 0.2], [0.08, 0.01, 0.5]])
    A = 0.95 * A + 0.05 * softmax(rng.normal(size=(3, 3)), axis=0)
    x = array(f(A.copy()), (3,))
    assert np.ptp(x) > 1e-6, (
        "the same at every node: that is the answer for rows that sum to 1. Here a step is A @ x"
    )
    assert close(x.sum(), 1) and (x >= 0).all(), "probabilities are not negative, and sum to 1"
    assert close(A @ x, x), "one more step, A @ x, still changes it. Did the walk go on for long?"
