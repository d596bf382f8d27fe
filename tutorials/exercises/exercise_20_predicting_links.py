# %% [markdown]
# # Exercises 20: predicting links
#
# These go with [tutorial 20](../20_predicting_links.py). Replace each `raise NotImplementedError`,
# and run this file. The last cell checks your answers.

# %%
import numpy as np  # noqa: F401
from checks import check

# %% [markdown]
# ## 1. Stop the leak
#
# Each row of `messages` is a sender and a receiver. Each row of `hidden` is an undirected test
# edge, written either way round. Say which messages may stay in the graph.


# %%
def may_stay(messages, hidden):
    """Booleans (messages,), from messages (messages, 2) and hidden (p, 2)."""
    raise NotImplementedError


# %% [markdown]
# ## 2. Links with a direction
#
# A dot product gives $(i, j)$ and $(j, i)$ the same score, but a paper may cite another that does
# not cite it back. So put a learned matrix in between, and score the pair $(i, j)$ by
# $z = Z_i R Z_j^\top$. Find $dZ$. $R$ is not symmetric, and a node may be in several pairs.


# %%
def directed_score_backward(dz, Z, R, pairs):
    """dZ (n, filters), from dz (p,), Z (n, filters), R (filters, filters) and pairs (p, 2)."""
    raise NotImplementedError


# %% [markdown]
# ## 3. A loss that only ranks
#
# The AUC asks only that an edge outscore a negative sample, and we can train for just that. Match
# each edge with one negative sample, let $m$ be the edge's score less the sample's, and take for
# $E$ the mean of $-\log \sigma(m)$. Find the gradient of the edges' scores. Take care: the scores
# may be in the thousands.


# %%
def ranking_gradient(yes, no):
    """∂E/∂yes (p,), from the scores of the edges (p,) and of their negative samples (p,)."""
    raise NotImplementedError


# %% [markdown]
# ## 4. A better baseline
#
# A shared friend who knows everybody says little. So the *Adamic-Adar* score of a pair is the sum
# of $1 / \log d_k$ over their common neighbours $k$, where $d_k$ is the degree of $k$, and the
# logarithm is the natural one. The two nodes of a pair always differ. Take care: the graph has
# nodes with only one neighbour, and $\log 1 = 0$.


# %%
def adamic_adar(B, pairs):
    """A score for each pair (p,), from the adjacency matrix B (n, n) and pairs (p, 2)."""
    raise NotImplementedError


# %%
check(20, may_stay, directed_score_backward, ranking_gradient, adamic_adar)
