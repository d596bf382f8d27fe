# %% [markdown]
# # Solutions 8: property tests
#
# These answer [the exercises](../exercises/exercise_09_property_tests.py).
#
# This time you write the tests. Each returns True or False, and will be tried on correct code and
# on code with a planted bug. It must clear the first and catch the second. Draw your inputs with
# NumPy or with Hypothesis, as you like.

# %%
import numpy as np
from checks import check

# %% [markdown]
# ## 1. The whole definition
#
# A stack is stochastic if every column of every matrix is a probability distribution. Allow an
# error of about $10^{-6}$ for rounding.


# %%
def is_stochastic(A):
    """Whether A (K, n, n) is stochastic."""
    return bool((A >= 0).all() and (abs(A.sum(axis=1) - 1) < 1e-6).all())


# %% [markdown]
# ## 2. A property with no formula
#
# No constraint should care how the nodes are numbered. Renumbering them, which permutes rows and
# columns alike, and then applying the constraint must equal applying it first and renumbering
# after. Test that for every $n$ from 2 to 8.


# %%
def ignores_numbering(constraint):
    """Whether `constraint`, a function from (K, n, n) to (K, n, n), treats all nodes alike."""
    rng = np.random.default_rng(0)
    for n in list(range(2, 9)) * 5:
        A_hat, order = rng.normal(size=(3, n, n)), rng.permutation(n)
        before = constraint(A_hat[:, order][:, :, order])
        after = constraint(A_hat)[:, order][:, :, order]
        if not np.allclose(before, after):
            return False
    return True


# %% [markdown]
# ## 3. The hunt
#
# You are given crispmax as `forward(A_hat, gamma)`, and a suspect `backward(G, A_hat, gamma)`.
# Six suspects are guilty, and each is right on some inputs. Try $K$ from 2 to 5, $n$ from 1 to 5
# and $\gamma$ from 0.5 to 3. Think about what else you might be holding fixed.


# %%
def backward_is_right(forward, backward):
    """Whether `backward` returns the gradient of Σ G ⊙ forward(Â, γ) with respect to Â."""
    rng, h = np.random.default_rng(0), 1e-6
    for _ in range(100):
        K, n, gamma = rng.integers(2, 6), rng.integers(1, 6), rng.uniform(0.5, 3)
        A_hat, G, V = rng.normal(size=(3, K, n, n))
        change = forward(A_hat + h * V, gamma) - forward(A_hat - h * V, gamma)
        claimed = (backward(G, A_hat, gamma) * V).sum()
        if not np.isclose(claimed, (G * change).sum() / (2 * h), rtol=1e-5, atol=1e-7):
            return False
    return True


# %%
check(9, is_stochastic, ignores_numbering, backward_is_right)
