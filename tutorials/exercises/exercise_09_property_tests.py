# %% [markdown]
# # Exercises 9: property tests
#
# These go with [tutorial 9](../09_property_tests.py).
# Replace each `raise NotImplementedError`, and run this file. The last cell checks your answers.
#
# This time you write the tests. Each returns True or False, and will be tried on correct code and
# on code with a planted bug. It must clear the first and catch the second. Draw your inputs with
# NumPy or with Hypothesis, as you like.

# %%
import numpy as np  # noqa: F401
from checks import check

# %% [markdown]
# ## 1. The whole definition
#
# A stack is stochastic if every column of every matrix is a probability distribution. Allow an
# error of about $10^{-6}$ for rounding.


# %%
def is_stochastic(A):
    """Whether A (K, n, n) is stochastic."""
    raise NotImplementedError


# %% [markdown]
# ## 2. A property with no formula
#
# No constraint should care how the nodes are numbered. Renumbering them, which permutes rows and
# columns alike, and then applying the constraint must equal applying it first and renumbering
# after. Test that for every $n$ from 2 to 8.


# %%
def ignores_numbering(constraint):
    """Whether `constraint`, a function from (K, n, n) to (K, n, n), treats all nodes alike."""
    raise NotImplementedError


# %% [markdown]
# ## 3. The hunt
#
# You are given crispmax as `forward(A_hat, gamma)`, and a suspect `backward(G, A_hat, gamma)`.
# Six suspects are guilty, and each is right on some inputs. Try $K$ from 2 to 5, $n$ from 1 to 5
# and $\gamma$ from 0.5 to 3. Think about what else you might be holding fixed.


# %%
def backward_is_right(forward, backward):
    """Whether `backward` returns the gradient of Σ G ⊙ forward(Â, γ) with respect to Â."""
    raise NotImplementedError


# %%
check(9, is_stochastic, ignores_numbering, backward_is_right)
