"""Checks for the exercises on when a constraint pays."""

import numpy as np

from checks import array, close, compare, numerical_gradient


def check_gappy_error_gradient(f, rng):
    Y, T = rng.normal(size=(2, 4, 3, 5))
    gap = rng.random(T.shape) < 0.3
    T[gap] = np.nan
    expected = numerical_gradient(lambda Y: np.nanmean((Y - T) ** 2), Y)
    got = f(Y.copy(), T.copy())
    assert got is None or not np.isnan(got).any(), (
        "a gap's NaN has reached dY, where it should be 0: see `np.where`"
    )
    mistakes = {
        "the mean is over the known targets, and not over all": expected * np.mean(~gap),
        "a gap is not a target of 0: its gradient is 0": expected + 2 * gap * Y / np.sum(~gap),
        "the derivative of a square has a factor of 2": expected / 2,
    }
    compare(got, expected, "finite differences disagree. Start from the tutorial's dY", mistakes)


def check_kept_epoch(f, rng):
    cases = [  # the losses, the patience, the answer, and a hint
        ([5, 4, 3, 2], 2, 3, "while the loss keeps falling, the last epoch is the best"),
        ([5, 3, 4, 6, 7], 2, 1, "return the epoch of the lowest loss, not the one that stops"),
        ([5, 3, 4, 4, 1], 2, 1, "two epochs have failed, so the run stops before the last"),
        ([5, 3, 4, 4, 1], 3, 4, "only two epochs have failed, so the run goes on"),
        ([5, 6, 4, 6, 3, 6, 2], 2, 6, "a new lowest loss starts the count again"),
        ([3, 9, 8, 7, 1], 3, 0, "compare with the lowest loss so far, not with the one before"),
        ([5, 3, 3, 4], 3, 1, "a loss that only equals the lowest has failed to go below it"),
    ]
    for losses, patience, answer, hint in cases:
        got = array(f(list(losses), patience), ())
        assert got == answer, (
            f"{losses} with patience {patience} keeps {answer}, not {got:g}: {hint}"
        )


def check_blended_filters(f, rng):
    W, M = rng.normal(size=(3, 4, 2)), rng.normal(size=(3, 3)) + 2 * np.eye(3)
    A, X = rng.normal(size=(3, 5, 5)), rng.normal(size=(5, 4))
    V = array(f(W.copy(), M.copy()), W.shape)
    if close((np.tensordot(M, A, 1) @ X @ V).sum(axis=0), (A @ X @ W).sum(axis=0)):
        return
    assert not close(np.tensordot(M, V, 1), W), "that is right only for a symmetric M: transpose it"
    for blend in M, M.T:
        assert not close(V, np.tensordot(blend, W, 1)), "that blends again: undo it with an inverse"
    raise AssertionError("the outputs differ. Put in Bₖ, and collect the terms that hold each Aᵣ")


def check_nearest_with_unit_columns(f, rng):
    A = rng.normal(size=(5, 5))
    B = array(f(A.copy()), A.shape)
    if not close(B.sum(axis=0), np.ones(5)):
        assert not close(B.sum(axis=1), np.ones(5)), "your rows sum to 1, but the columns should"
        raise AssertionError(f"the columns should sum to 1, but the first has {B[:, 0].sum():.3g}")
    assert not close(B, A / A.sum(axis=0)), "dividing by the sum changes A more than is needed"
    assert close(np.ptp(B - A, axis=0), np.zeros(5)), (
        "the columns sum to 1, but another B is nearer. Is 1² + 3² more or less than 2² + 2²?"
    )
