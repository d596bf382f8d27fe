# %% [markdown]
# # Solutions 17: when a constraint pays
#
# These answer [the exercises](../exercises/exercise_08_when_a_constraint_pays.py).

# %%
import numpy as np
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
    known = ~np.isnan(T)
    return 2 * np.where(known, Y - T, 0) / known.sum()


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
    best = 0
    for epoch, loss in enumerate(losses):
        if loss < losses[best]:
            best = epoch
        if epoch - best >= patience:
            break
    return best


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
    # The terms with Aᵣ agree if Σₖ M[k, r] Vₖ = Wᵣ, which is Mᵀ V = W.
    return np.tensordot(np.linalg.inv(M.T), W, axes=1)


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
    # Numbers with a given sum have the smallest sum of squares when they are all equal.
    return A + (1 - A.sum(axis=0, keepdims=True)) / len(A)


# %%
check(8, gappy_error_gradient, kept_epoch, blended_filters, nearest_with_unit_columns)
