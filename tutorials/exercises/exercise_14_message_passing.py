# %% [markdown]
# # Exercises 14: message passing
#
# These go with [tutorial 14](../14_message_passing.py). Replace each `raise NotImplementedError`,
# and run this file. The last cell checks your answers.

# %%
import numpy as np  # noqa: F401
from checks import check

# %% [markdown]
# ## 1. Another way to aggregate
#
# Let each node send its features unchanged, and let each receiver keep the *largest* value of each
# feature among its messages. No matrix product can do that. Edge `e` goes from `senders[e]` to
# `receivers[e]`, and every node receives at least one message.


# %%
def largest_message(X, receivers, senders):
    """X (n, s) to Y (n, s)."""
    raise NotImplementedError


# %% [markdown]
# ## 2. Learn a weight for each edge
#
# A large graph cannot afford a full $A$, but it can learn one weight for each edge that it has. In
# the forward pass, edge `e` adds `weights[e] * X[senders[e]]` to row `receivers[e]` of $Y$. Find
# the gradient of the weights, without building an $n \times n$ matrix.


# %%
def edge_gradient(dY, X, receivers, senders):
    """dweights (edges,), from dY and X, which are both (n, s)."""
    raise NotImplementedError


# %% [markdown]
# ## 3. A loss on a few nodes
#
# The loss is the mean cross-entropy of the nodes listed in `known`, and of no others. Write its
# gradient with respect to the scores of *all* the nodes.


# %%
def few_labels_gradient(p, known, labels):
    """dS (n, classes). p (n, classes) is the softmax of S, and node known[i] has labels[i]."""
    raise NotImplementedError


# %%
check(14, largest_message, edge_gradient, few_labels_gradient)
