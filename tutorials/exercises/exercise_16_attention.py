# %% [markdown]
# # Exercises 16: attention
#
# These go with [tutorial 16](../16_attention.py). Replace each `raise NotImplementedError`, and run
# this file. The last cell checks your answers.

# %%
import numpy as np  # noqa: F401
from checks import check

# %% [markdown]
# ## 1. Attend only to neighbours
#
# To use attention on a given graph, take each row's softmax over the node's neighbours alone, and
# give every other node a weight of exactly zero. A graph attention network does this too, though
# with scores of another kind. Every node has at least one neighbour. Take care: the scores may be
# in the thousands.


# %%
def neighbour_softmax(A_hat, linked):
    """A (n, n), from the scores Â (n, n) and the booleans `linked` (n, n)."""
    raise NotImplementedError


# %% [markdown]
# ## 2. One matrix for queries and keys
#
# Suppose that the scores are $\hat A = Z Z^\top$, so that a node listens to those that are like it.
# Find $dZ$. The gradient $d\hat A$ that you are given is not symmetric.


# %%
def likeness_backward(dA_hat, Z):
    """dZ (n, d), from dÂ (n, n) and Z (n, d)."""
    raise NotImplementedError


# %% [markdown]
# ## 3. Attention as a readout
#
# Attention can also pool the nodes. Give node $i$ the score $z_i = H_i \cdot w$, where $H_i$ is its
# row of features and $w$ is learned. Let $a$ be the softmax of $z$, and return
# $P = \sum_i a_i H_i$. Find the gradient of $w$, by going back through those three steps.


# %%
def readout_gradient(dP, H, a):
    """dw (filters,), from dP (filters,), H (n, filters) and the forward pass's weights a (n,)."""
    raise NotImplementedError


# %%
check(16, neighbour_softmax, likeness_backward, readout_gradient)
