# %% [markdown]
# # 9. Invariants as property tests
#
# Our checks so far tried one random input each. But "columns sum to 1" is a claim about *every*
# input, and bugs live in the inputs that nobody thought to try. So let the computer look for them.
#
# **You will learn**
#
# - how to turn a line of mathematics into a test, and how a failure is *shrunk* until it is plain;
# - to do both with [Hypothesis](https://hypothesis.readthedocs.io);
# - which gradient tests look convincing and catch nothing.

# %%
import matplotlib.pyplot as plt
import numpy as np
from course import show

import minigcn
from minigcn import plots

rng = np.random.default_rng(1)

# %% [markdown]
# ## A property
#
# Here is `stc` from tutorial 5, broken on purpose: it no longer subtracts each column's largest
# entry. On paper that changes nothing. For any $\hat A$,
#
# $$
# \sum_i A_{ij} = \frac{\sum_i \exp \hat A_{ij}}{\sum_q \exp \hat A_{qj}} = 1 .
# $$
#
# A **property** is such a claim written as a function of the input. It needs no expected output,
# so we can try it on as many inputs as we like.


# %%
def naive_stc(A_hat):
    with np.errstate(all="ignore"):  # NumPy would warn, and spoil the surprise
        e = np.exp(A_hat)
        return e / e.sum(axis=-2, keepdims=True)


def columns_sum_to_one(stc, A_hat):
    return np.allclose(stc(A_hat).sum(axis=-2), 1)


assert all(columns_sum_to_one(naive_stc, rng.normal(size=(4, 4))) for _ in range(1000))

# %% [markdown]
# A thousand passes, and we have learned little, because those inputs were all alike. Vary their
# *scale* too. Each dot below is one matrix.

# %%
inputs = [10 ** rng.uniform(-1, 4) * rng.normal(size=(4, 4)) for _ in range(300)]
passed = np.array([columns_sum_to_one(naive_stc, A_hat) for A_hat in inputs])
largest = np.array([abs(A_hat).max() for A_hat in inputs])

figure, ax = plt.subplots(figsize=(6.5, 1.9), layout="constrained")
height = passed + rng.uniform(-0.25, 0.25, len(inputs))  # spread out, so that all can be seen
ax.scatter(largest, height, s=8, c=np.where(passed, *plots.COLOURS[:2]))
ax.set(xscale="log", xlabel="largest |entry| of Â", yticks=[0, 1], yticklabels=["fails", "holds"])
show(figure, "The property holds for small matrices, and fails once entries reach many hundreds")

culprit = inputs[passed.argmin()]
print(culprit.round(1))

# %% [markdown]
# ## Shrinking
#
# An input for which a property fails is called a *counterexample*. We have one, but which of its
# sixteen numbers matters? To find out, make it simpler in some small way. If it still fails, keep
# the simpler one, and repeat until nothing simpler fails. This is called *shrinking*.


# %%
def simpler(M):
    """Matrices a little simpler than M: one node fewer, whole numbers, or closer to zero."""
    for node in range(len(M) if len(M) > 1 else 0):
        yield np.delete(np.delete(M, node, axis=0), node, axis=1)
    yield M.round()
    for halvings in range(12):
        yield M - np.trunc(M / 2**halvings)


def shrink(M, fails):
    while True:
        print(f"{len(M)} × {len(M)}, largest entry {M.max():.1f}")
        failing = [S for S in simpler(M) if not np.array_equal(S, M) and fails(S)]
        if not failing:
            return M
        M = failing[0]


smallest = shrink(culprit, lambda M: not columns_sum_to_one(naive_stc, M))
assert smallest.tolist() == [[710.0]]
print(f"log of the largest float64: {np.log(np.finfo(float).max):.2f}")

# %% [markdown]
# We are left with one node and one number, and now the bug explains itself. The number $e^{710}$ is
# too large for a float64, so it *overflows* and becomes infinity, and infinity divided by infinity
# is NaN. Such an input is not far-fetched, since crispmax multiplies its scores by up to 600.
#
# ## The same, with Hypothesis
#
# Hypothesis is a Python library that does both the search and the shrinking, and does them well.
# You describe the possible inputs with an object called a *strategy*. The decorator `@given` then
# calls your test with many of them, and favours the awkward ones: zeros, ties, extremes, and arrays
# of size one. Any failure is shrunk before it is reported.

# %%
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

repeatable = settings(derandomize=True, database=None, deadline=None)
shapes = st.tuples(st.integers(1, 4), st.integers(1, 5)).map(lambda Kn: (Kn[0], Kn[1], Kn[1]))
stacks = arrays(float, shapes, elements=st.floats(-1e4, 1e4))


def counterexample(holds, strategy, options=repeatable):
    """The simplest input that Hypothesis finds for which `holds` is false, or None."""
    failures = []

    @options
    @given(strategy)
    def test(x):
        if not holds(x):
            failures.append(x)
            raise AssertionError

    try:
        test()  # under pytest, you would write only `test`, with an assert, and pytest calls it
    except AssertionError:
        return failures[-1]  # Hypothesis ends by running its simplest failure again
    return None


found = counterexample(lambda A_hat: columns_sum_to_one(naive_stc, A_hat), stacks)
print("naive:  ", found)
assert found.shape == (1, 1, 1)

library = minigcn.make_constraint("stc")


def stc(A_hat):
    return library.forward(A_hat)[0]


found = counterexample(lambda A_hat: columns_sum_to_one(stc, A_hat), stacks)
print("library:", found)
assert found is None

# %% [markdown]
# There are two cliffs, and Hypothesis may report either: from 710 up the exponential overflows, and
# from −746 down it is zero, which gives 0 / 0. Subtracting the column's largest entry cures both.
# To watch each step of the shrinking, import Hypothesis's `Verbosity`, and add
# `verbosity=Verbosity.verbose` to the settings.
#
# ## When the property is wrong
#
# After tutorial 6 this seems obvious: *raising γ never raises the overlap*. Let us state it for one
# edge, with any number of scores.


# %%
def overlap(scores, gamma):
    e = np.exp(gamma * (np.array(scores) - max(scores)))
    second, best = np.sort(e / e.sum())[-2:]
    return best * second


def overlap_falls(scores):
    return overlap(scores, gamma=2) <= overlap(scores, gamma=1) + 1e-12  # allow for rounding


scores = counterexample(overlap_falls, st.lists(st.integers(-3, 3), min_size=2, max_size=6))
print(f"scores {scores}: {overlap(scores, 1):.3f} at γ = 1, and {overlap(scores, 2):.3f} at γ = 2")
assert len(scores) > 2

pairs = st.lists(st.floats(-3, 3), min_size=2, max_size=2)
assert counterexample(overlap_falls, pairs) is None

# %% [markdown]
# This time the code is right, and our claim was wrong. When two scores tie for the lead, raising
# $\gamma$ takes share from the third and gives it to both of them, so their product rises. The
# claim is true for $K = 2$, and only the *bound* of tutorial 6 falls for every $K$. A failing
# property has found a mistake either in the code or in your own reasoning.
#
# ## A hunt for gradient bugs
#
# Here are six backward passes for `stc`. They work on stacks of shape $(K, n, n)$, so `axis=1` runs
# down a column and `axis=2` along a row. One is right. Place your bet before you read on.

# %%
suspects = {
    "a": lambda G, A: A * (1 - A) * G,
    "b": lambda G, A: A * (G - (G * A).sum(axis=2, keepdims=True)),
    "c": lambda G, A: A * (G - G.mean(axis=1, keepdims=True)),
    "d": lambda G, A: A * G - A * (A * G).sum(axis=1, keepdims=True),
    "e": lambda G, A: A * ((G * A).sum(axis=1, keepdims=True) - G),
    "f": lambda G, A: A * (G - (G * A).sum(axis=1)),
}

# %% [markdown]
# We need a property that only the true gradient has. Take the loss $E = \sum G \odot A$, whose
# gradient with respect to $A$ is $G$, and move $\hat A$ along a direction $D$. By Taylor's theorem
# the even terms of a central difference cancel, and
#
# $$
# \frac{E(\hat A + hD) - E(\hat A - hD)}{2h}
# = \sum_{k,i,j} \frac{\partial E}{\partial \hat A_{kij}} D_{kij} + O(h^2) .
# $$
#
# Here $O(h^2)$ stands for an error that shrinks like $h^2$. This is the check of tutorial 4, and it
# tests every entry with just two forward passes. A wrong gradient passes only if its errors happen
# to cancel along $D$, and for a random $D$ that practically never happens.
#
# We will also try four tests that people often write instead. Three are this same test on "simple"
# inputs. The fourth is an *invariant*, which is another word for a property that always holds.
# Adding a constant to a column of $\hat A$ does not change $A$, so each column of the true gradient
# must sum to zero.


# %%
def slope_matches(backward, A_hat, G, D, h=1e-5):
    numerical = (G * (stc(A_hat + h * D) - stc(A_hat - h * D))).sum() / (2 * h)
    return np.isclose((backward(G, stc(A_hat)) * D).sum(), numerical, atol=1e-7)


tests = {
    "G all ones": lambda f, A_hat, G, D: slope_matches(f, A_hat, np.ones_like(G), D),
    "Â all zeros": lambda f, A_hat, G, D: slope_matches(f, 0 * A_hat, G, D),
    "K = 1": lambda f, A_hat, G, D: slope_matches(f, A_hat[:1], G[:1], D[:1]),
    "columns sum to 0": lambda f, A_hat, G, D: np.allclose(f(G, stc(A_hat)).sum(axis=1), 0),
    "all random": slope_matches,
}

# Hypothesis picks the shape and a seed. The entries are normal, since a saturated softmax has no
# gradient to check. We only ask whether a failure exists, so nothing needs shrinking.
cases = st.builds(
    lambda shape, seed: np.random.default_rng(seed).normal(size=(3, *shape)), shapes, st.integers(0)
)
quickly = settings(repeatable, max_examples=25, phases=[Phase.generate])


def caught(backward, test):
    def holds(case):
        try:
            return test(backward, *case)
        except ValueError:  # shapes that do not fit are a failure too
            return False

    return counterexample(holds, cases, quickly) is not None


table = np.array([[caught(f, test) for f in suspects.values()] for test in tests.values()])

figure, ax = plt.subplots(figsize=(6, 3.2), layout="constrained")
plots.matrix(ax, table, "", list(tests), list(suspects), numbers=False, limits=(0, 1.3))
for (row, column), hit in np.ndenumerate(table):
    word, ink = ("caught", "white") if hit else ("passes", "0.4")
    ax.text(column, row, word, color=ink, fontsize=8, ha="center", va="center")
ax.set(xlabel="suspect", ylabel="test")
show(figure, "Only the test with random inputs catches all five wrong backward passes")

assert table[-1].tolist() == [name != "d" for name in suspects]
assert (table[:-1].sum(axis=1) < 5).all()  # each of the other tests lets a bug through

# %% [markdown]
# The honest one is **d**, and only the last row convicts all the others.
#
# | Suspect | Its bug | Where it hides |
# | --- | --- | --- |
# | a | keeps only the Jacobian's diagonal | nowhere |
# | b | sums along rows | nowhere |
# | c | uses a plain mean, not one weighted by $A$ | where $A$ is uniform, or $G$ is constant |
# | e | has the wrong sign | where the answer, or the sum that is tested, is zero |
# | f | lacks `keepdims`, so the sums go to the wrong matrix | at $K = 1$ |
#
# The first row deserves a warning of its own. With $G$ all ones, $E$ is the sum of all the entries
# of $A$, which is a constant. So the true gradient is zero, and `return 0 * G` would pass.
#
# The library's `check_gradients` draws a random $G$ for that reason, and it tries to name the bug.


# %%
class Suspect:
    params = {}

    def __init__(self, name):
        self.name = name

    def forward(self, A_hat):
        A = stc(A_hat)
        return A, A

    def backward(self, G, A):
        return suspects[self.name](G, A), {}


A_hat = rng.normal(size=(3, 3, 3))
assert [name for name in suspects if minigcn.check_gradients(Suspect(name), A_hat).ok] == ["d"]
print(minigcn.check_gradients(Suspect("e"), A_hat))

# %% [markdown]
# ## What to take away
#
# - A property is a claim about all inputs. Vary shapes and scales, not only values.
# - Shrinking turns a failure into an explanation.
# - Simple inputs are symmetric, and symmetry hides bugs. Make $\hat A$, $G$ and $D$ all random.
# - Test a test by planting a bug. If it cannot fail, it tells you nothing.
#
# The library's own invariants are in [tests/properties](../tests/properties), written this way.
#
# Try the [exercises](exercises/exercise_09_property_tests.py), where the bugs are better hidden.
# Then go on to [10. The paper's experiment](10_the_experiment.py).
