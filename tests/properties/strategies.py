"""What the property tests draw from.

A property is a statement about every input. Hypothesis looks for an input that breaks it, and
shrinks any that it finds to the simplest one. A *stack* is K square matrices, (K, n, n).
"""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

dtypes = st.sampled_from([np.float64, np.float32])
generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)
gammas = st.sampled_from([1.0, 600.0, 1e4]) | st.floats(0.01, 1e4)
any_scale = st.sampled_from([1.0, 1e-3, 0.1, 30.0, 1e4])
moderate = st.sampled_from([1.0, 0.1])  # nothing saturates


@st.composite
def arrays(draw, shape, dtype=np.float64):
    """Entries in [−1, 1]: all different, or full of ties, or as awkward as Hypothesis can find."""
    kind = draw(st.sampled_from(["different", "ties", "awkward"]))
    if kind == "awkward":
        return draw(hnp.arrays(dtype, shape, elements=st.floats(-1, 1, width=32)))
    values = draw(generators).uniform(-1, 1, shape)
    return (values.round() if kind == "ties" else values).astype(dtype)


@st.composite
def stacks(draw, min_K=1, max_K=5, max_n=6, scales=any_scale, dtypes=dtypes):
    """Free matrices Â, from a single node up, and from tiny entries to ±10,000."""
    K, n = draw(st.integers(min_K, max_K)), draw(st.integers(1, max_n))
    return draw(scales) * draw(arrays((K, n, n), draw(dtypes)))


@st.composite
def decided_stacks(draw, delta, everyone_wins=False):
    """Stacks in which, at every edge, one matrix leads all the others by δ.

    With `everyone_wins`, each matrix leads somewhere in every row and in every column.
    """
    K, rng = draw(st.integers(2, 5)), draw(generators)
    n = draw(st.integers(K if everyone_wins else 1, 6))
    A_hat = draw(st.sampled_from([1.0, delta])) * draw(arrays((K, n, n), draw(dtypes)))
    if everyone_wins:  # each row and each column of a Latin square holds all of 0 … n − 1
        winner = (rng.permutation(n)[:, None] + rng.permutation(n)) % n % K
    else:
        winner = rng.integers(K, size=(n, n))
    wins = np.arange(K)[:, None, None] == winner
    runner_up = np.where(wins, -np.inf, A_hat).max(axis=0)
    return np.where(wins, runner_up + delta, A_hat)


def names(*steps):
    """Compositions of up to three of these steps, such as "sym+orth+stc"."""
    return st.lists(st.sampled_from(steps), min_size=1, max_size=3).map("+".join)


def random_like(A, rng):
    return rng.normal(size=A.shape).astype(A.dtype)


def rounding(A):
    """The error to allow in a number of size 1 after a few operations in A's dtype."""
    return 50 * float(np.finfo(A.dtype).eps)
