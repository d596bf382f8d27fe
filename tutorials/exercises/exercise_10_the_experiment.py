# %% [markdown]
# # Exercises 10: the paper's experiment
#
# These go with [tutorial 10](../10_the_experiment.py). Replace each `raise NotImplementedError`,
# and run this file. The last cell checks your answers.

# %%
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
# Return the probability of a split at least as uneven as the one seen, in *either* direction. That
# probability is called the *p-value*, and this is McNemar's exact test. `math.comb` will help.


# %%
def luck(first, second):
    """The p-value, from two boolean arrays (clips,) that are True where a method was right."""
    raise NotImplementedError


# %% [markdown]
# ## 2. Back through the pool
#
# The pooling readout is `P = H.max(axis=0)`, which keeps each filter's largest response over the
# nodes. Write its backward pass. Ask which entries of $H$ could move $P$ if you nudged them. You
# may assume that there are no ties.


# %%
def max_backward(dP, H):
    """dH (nodes, filters), from dP (filters,) and the forward pass's input H."""
    raise NotImplementedError


# %% [markdown]
# ## 3. Absorb the graph and the filters
#
# With no ReLU and a flattening readout, the score of a class is the sum of all the entries of
# $V \odot \sum_k A_k X W_k$. Show that this is no more than a linear model: find one matrix $U$ for
# which the sum of $U \odot X$ gives the same score for every $X$.


# %%
def absorb(A, W, V):
    """U (n, s), from A (K, n, n), W (K, s, filters) and V (n, filters)."""
    raise NotImplementedError


# %%
check(10, luck, max_backward, absorb)
