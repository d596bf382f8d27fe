# %% [markdown]
# # Solutions 15: attention
#
# These answer [the exercises](../exercises/exercise_16_attention.py).

# %%
import numpy as np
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
    scores = np.where(linked, A_hat, -np.inf)
    e = np.exp(scores - scores.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


# %% [markdown]
# ## 2. One matrix for queries and keys
#
# Suppose that the scores are $\hat A = Z Z^\top$, so that a node listens to those that are like it.
# Find $dZ$. The gradient $d\hat A$ that you are given is not symmetric.


# %%
def likeness_backward(dA_hat, Z):
    """dZ (n, d), from dÂ (n, n) and Z (n, d)."""
    return (dA_hat + dA_hat.T) @ Z  # Z is used twice: as the queries, and as the keys


# %% [markdown]
# ## 3. Attention as a readout
#
# Attention can also pool the nodes. Give node $i$ the score $z_i = H_i \cdot w$, where $H_i$ is its
# row of features and $w$ is learned. Let $a$ be the softmax of $z$, and return
# $P = \sum_i a_i H_i$. Find the gradient of $w$, by going back through those three steps.


# %%
def readout_gradient(dP, H, a):
    """dw (filters,), from dP (filters,), H (n, filters) and the forward pass's weights a (n,)."""
    da = H @ dP
    dz = a * (da - a @ da)
    return H.T @ dz


# %%
check(16, neighbour_softmax, likeness_backward, readout_gradient)
