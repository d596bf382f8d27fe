# %% [markdown]
# # Exercises 9: the paper's experiment
#
# These go with [tutorial 9](../09_the_experiment.py).
# Replace each `raise NotImplementedError`, and run this file. The last cell checks your answers.

# %%
import itertools  # noqa: F401
import math  # noqa: F401

import numpy as np  # noqa: F401
from checks import check

# %% [markdown]
# ## 1. Could it be luck?
#
# Two methods sat the same test. Clips on which they agree say nothing about which is better. If
# they are equally good, each of the $m$ other clips is a fair coin toss between them, so one given
# method wins exactly $w$ with probability $\binom{m}{w} / 2^m$.
#
# Return the probability of a split at least as uneven as the one seen, in *either* direction. This
# is McNemar's exact test. `math.comb` will help.


# %%
def luck(first, second):
    """The p-value, from two boolean arrays (clips,) that are True where a method was right."""
    raise NotImplementedError


# %% [markdown]
# ## 2. Line up two runs
#
# Two seeds may learn the same matrices in a different order. Find the order that makes `B[order]`
# closest to `A`, in the sum of squared differences. $K$ is small, so `itertools.permutations` can
# try them all.


# %%
def best_order(A, B):
    """A list of the K indices. A and B are (K, n, n)."""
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
check(9, luck, best_order, importance)
