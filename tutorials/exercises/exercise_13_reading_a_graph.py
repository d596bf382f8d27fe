# %% [markdown]
# # Exercises 13: reading a learned graph
#
# These go with [tutorial 13](../13_reading_a_graph.py). Replace each `raise NotImplementedError`,
# and run this file. The last cell checks your answers.

# %%
import itertools  # noqa: F401

import numpy as np  # noqa: F401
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
    raise NotImplementedError


# %% [markdown]
# ## 2. Gathered together, with several matrices
#
# Extend the tutorial's $T$ to a stack of $K$ matrices. Entry $(j, l)$ should add up
# $A_{kij} A_{kil}$ over every row of every matrix, so that neither shuffle can change it.


# %%
def together(A):
    """T (n, n), from A (K, n, n)."""
    raise NotImplementedError


# %% [markdown]
# ## 3. Ask the model, not its weights
#
# Here is a way to read a model that no shuffle can fool. Silence one joint, by replacing its
# features in every clip with their mean over the clips, and see how much accuracy is lost.


# %%
def importance(predict, X, y):
    """(n,): the fall in accuracy for each joint. `predict` takes X (clips, n, s) to labels."""
    raise NotImplementedError


# %%
check(13, best_order, together, importance)
