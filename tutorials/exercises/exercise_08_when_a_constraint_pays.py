# %% [markdown]
# # Exercises 8: when a constraint pays
#
# These go with [tutorial 8](../08_when_a_constraint_pays.py). Replace each
# `raise NotImplementedError`, and run this file. The last cell checks your answers.

# %%
import numpy as np  # noqa: F401
from checks import check

# %% [markdown]
# ## 1. Targets with gaps
#
# Real measurements have gaps, which we mark with NaN. Let $E$ be the mean of $(Y - T)^2$ over the
# targets that are known, and over no others. Find $dY$. At least one target is known. Take care:
# NaN times zero is still NaN.


# %%
def gappy_error_gradient(Y, T):
    """dY, with the shape of Y and T."""
    raise NotImplementedError


# %% [markdown]
# ## 2. Stop early
#
# A long run wastes time once the validation loss has stopped falling. So `fit` can be given a
# *patience*: it stops as soon as that many epochs in a row have failed to go below the lowest loss
# so far. It then goes back to the epoch with the lowest loss that it has seen, the first of them if
# there is a tie. Which epoch is that, counting from 0?


# %%
def kept_epoch(losses, patience):
    """An index into `losses`, the validation loss that each epoch has, or would have had."""
    raise NotImplementedError


# %% [markdown]
# ## 3. Undo a blend
#
# A student has blended all of the teacher's matrices. Its own are $B_k = \sum_r M_{kr} A_r$, where
# $M$ is a $K \times K$ matrix that has an inverse. Find the filters $V_k$ with which it still gives
# the teacher's output, so that for every $X$,
#
# $$
# \sum_k B_k X V_k = \sum_r A_r X W_r .
# $$


# %%
def blended_filters(W, M):
    """V (K, s, filters), from W (K, s, filters) and M (K, K)."""
    raise NotImplementedError


# %% [markdown]
# ## 4. The floor of another constraint
#
# Suppose that we make every column of the student's matrix $B$ sum to 1, while the columns of the
# teacher's $A$ do not. Unlike `stc`, we let the entries be negative. Find the $B$ with the smallest
# $\sum_{ij} (A - B)_{ij}^2$. Take one column at a time: its sum must change by a given amount, so
# how should its entries share that change?


# %%
def nearest_with_unit_columns(A):
    """B (n, n), from A (n, n)."""
    raise NotImplementedError


# %%
check(8, gappy_error_gradient, kept_epoch, blended_filters, nearest_with_unit_columns)
