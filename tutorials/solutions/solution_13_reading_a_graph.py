# %% [markdown]
# # Solutions 12: reading a learned graph
#
# These answer [the exercises](../exercises/exercise_13_reading_a_graph.py).

# %%
import itertools

import numpy as np
from checks import check

# %% [markdown]
# ## 1. Line up two runs
#
# With $K$ matrices there is one more thing that can be shuffled: two seeds may learn the same
# matrices in a different order. Find the order that makes `B[order]` closest to `A`, in the sum of
# squared differences. $K$ is small, so `itertools.permutations` can try them all.


# %%
def best_order(A, B):
    """A list of the K indices. A and B are (K, n, n)."""
    orders = map(list, itertools.permutations(range(len(A))))
    return min(orders, key=lambda order: ((A - B[order]) ** 2).sum())


# %% [markdown]
# ## 2. Gathered together, with several matrices
#
# Extend the tutorial's $T$ to a stack of $K$ matrices. Entry $(j, l)$ should add up
# $A_{kij} A_{kil}$ over every row of every matrix, so that neither shuffle can change it.


# %%
def together(A):
    """T (n, n), from A (K, n, n)."""
    return (A.mT @ A).sum(axis=0)


# %% [markdown]
# ## 3. Ask the model, not its weights
#
# Here is a way to read a model that no shuffle can fool. Silence one joint, by replacing its
# features in every clip with their mean over the clips, and see how much accuracy is lost.


# %%
def importance(predict, X, y):
    """(n,): the fall in accuracy for each joint. `predict` takes X (clips, n, s) to labels."""
    accuracy, falls = np.mean(predict(X) == y), []
    for joint in range(X.shape[1]):
        silenced = X.copy()
        silenced[:, joint] = X[:, joint].mean(axis=0)
        falls.append(accuracy - np.mean(predict(silenced) == y))
    return np.array(falls)


# %%
check(13, best_order, together, importance)
