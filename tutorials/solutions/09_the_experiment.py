# %% [markdown]
# # Solutions 9: the paper's experiment
#
# These answer [the exercises](../exercises/09_the_experiment.py).

# %%
import itertools
import math

import numpy as np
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
    wins, losses = int((first & ~second).sum()), int((second & ~first).sum())
    m = wins + losses
    tail = sum(math.comb(m, w) for w in range(min(wins, losses) + 1)) / 2**m
    return min(1.0, 2 * tail)


# %% [markdown]
# ## 2. Line up two runs
#
# Two seeds may learn the same matrices in a different order. Find the order that makes `B[order]`
# closest to `A`, in the sum of squared differences. $K$ is small, so `itertools.permutations` can
# try them all.


# %%
def best_order(A, B):
    """A list of the K indices. A and B are (K, n, n)."""
    orders = map(list, itertools.permutations(range(len(A))))
    return min(orders, key=lambda order: ((A - B[order]) ** 2).sum())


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
check(9, luck, best_order, importance)
