"""Checks for the exercises on forecasting."""

import numpy as np

from checks import compare, numerical_gradient


def check_training_times(f, rng):
    border, L, H = (int(x) for x in rng.integers([20, 2, 2], [30, 6, 5]))
    got = f(border, L, H)
    assert got is not None and len(got), "there are no times: is `return` missing?"
    assert max(got) + H < border, "the last window has a target at or past the border: a leak"
    assert min(got) >= L - 1, "the first window would begin before row 0"
    assert min(got) == L - 1, "row t is one of the L rows, so a window fits one step sooner"
    compare(got, np.arange(L - 1, border - H), "list every t from the first to the last, in order")


def check_carry_forward(f, rng):
    table = rng.normal(size=(9, 3))
    table[[0, 2, 3, 4, 6, 8], [0, 1, 1, 1, 0, 2]] = np.nan
    expected = table.copy()
    expected[[2, 3, 4, 6, 8], [1, 1, 1, 0, 2]] = table[[1, 1, 1, 5, 7], [1, 1, 1, 0, 2]]
    got = f(given := table.copy())
    assert np.shape(got) == table.shape, f"return a table of shape {table.shape}"
    assert np.array_equal(given, table, equal_nan=True), "you changed the table: work on a copy"
    assert np.isnan(got[0, 0]), "nothing comes before row 0, so its gap was filled from the future"
    assert not np.isnan(got[1:]).any(), "a gap may be several rows long: carry the value right on"
    hint = "each gap should hold the last known value above it"
    compare(np.nan_to_num(got), np.nan_to_num(expected), hint)


def check_lagged_correlations(f, rng):
    table, delay = rng.normal(size=(20, 3)) * [1, 5, 9] + 2, int(rng.integers(2, 5))

    def between(measure, later, earlier):
        return np.array([[measure(x, y)[0, 1] for y in earlier.T] for x in later.T])

    expected = between(np.corrcoef, table[delay:], table[:-delay])
    mistakes = {
        "leader and follower are exchanged: row i has the later readings": expected.T,
        "that is the covariance": between(np.cov, table[delay:], table[:-delay]),
        "`np.roll` brings the last rows round to the front: leave those pairs out": between(
            np.corrcoef, table, np.roll(table, delay, axis=0)
        ),
    }
    hint = "pair row t of column i with row t − delay of column j"
    compare(f(table.copy(), delay), expected, hint, mistakes)


def check_node_bias_backward(f, rng):
    dy, P, B, v = (rng.normal(size=shape) for shape in ((3, 5), (3, 4, 5), (3, 4), 4))
    expected = numerical_gradient(lambda B: np.sum(dy * (v @ np.maximum(P + B[..., None], 0))), B)
    through = dy[:, None] * v[:, None]
    mistakes = {
        "a closed ReLU passes no gradient": through.sum(axis=2),
        "the ReLU sees P + B, and not P alone": (through * (P > 0)).sum(axis=2),
        "the batch shares B, so its gradients add: this is their mean": expected / 5,
    }
    hint = "finite differences disagree. Go back through v, then the ReLU, and sum over the batch"
    compare(f(dy.copy(), P.copy(), B.copy(), v.copy()), expected, hint, mistakes)
