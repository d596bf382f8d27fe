# %% [markdown]
# # Solutions 18: your own graph
#
# These answer [the exercises](../exercises/exercise_18_your_own_graph.py).

# %%
import numpy as np
from checks import check

# %% [markdown]
# ## 1. From a list of edges to messages
#
# Each row of `edges` is an undirected edge. As in real files, an edge may be listed several times,
# either way round, and a node may have an edge to itself. Return each message once, in any order.
# An ordinary edge carries two messages, and an edge from a node to itself carries one.


# %%
def messages(edges):
    """An array (messages, 2) whose rows are (sender, receiver), from edges (m, 2)."""
    both = np.concatenate([edges, edges[:, ::-1]])
    return np.unique(both, axis=0)


# %% [markdown]
# ## 2. A GCN's backward pass, on edges
#
# In the forward pass, message `e` adds `X[senders[e]]` to row `receivers[e]` of $Y$, after dividing
# it by $\sqrt{d_i d_j}$. Here $i$ and $j$ are its two ends, and $d_i$ counts the messages that node
# $i$ *receives*. The graph is directed, and every node receives at least one message. Find $dX$
# without building an $n \times n$ matrix.


# %%
def gcn_backward(dY, senders, receivers):
    """dX (n, s), from dY (n, s)."""
    d = np.bincount(receivers)
    dM = dY[receivers] / np.sqrt(d[senders] * d[receivers])[:, None]
    dX = np.zeros(dY.shape)
    np.add.at(dX, senders, dM)
    return dX


# %% [markdown]
# ## 3. The backward pass of a maximum
#
# GraphSAGE's authors also tried the largest message in place of the mean: `Y[i, c]` is the largest
# `X[j, c]` among the senders $j$ of node $i$. Find $dX$. Every node receives at least one message,
# and there are no ties. Remember that one sender may win at several receivers.


# %%
def largest_backward(dY, X, senders, receivers):
    """dX (n, s), from dY and X, which are both (n, s)."""
    Y = np.full(X.shape, -np.inf)
    np.maximum.at(Y, receivers, X[senders])
    won = X[senders] == Y[receivers]  # (messages, s)
    dX = np.zeros(X.shape)
    np.add.at(dX, senders, won * dY[receivers])
    return dX


# %% [markdown]
# ## 4. Attention that can tell receivers apart
#
# In a GAT, all the nodes rank their senders alike. *GATv2* (Brody, Alon and Yahav, 2022) repairs
# that by applying the leaky ReLU first, entry by entry, and taking the dot product afterwards:
#
# $$
# z_e = \mathrm{leaky}(H_{s_e} + H_{r_e}) \cdot a .
# $$
#
# As before, the leaky ReLU multiplies negative numbers by 0.2. Find the gradient that these scores
# send to $H$.


# %%
def gatv2_backward(dz, H, a, senders, receivers):
    """dH (n, filters), from dz (messages,), H (n, filters) and a (filters,)."""
    slope = np.where(H[senders] + H[receivers] > 0, 1, 0.2)
    dsum = slope * np.outer(dz, a)
    dH = np.zeros(H.shape)
    np.add.at(dH, senders, dsum)
    np.add.at(dH, receivers, dsum)
    return dH


# %%
check(18, messages, gcn_backward, largest_backward, gatv2_backward)
