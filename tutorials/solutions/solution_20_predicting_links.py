# %% [markdown]
# # Solutions 20: predicting links
#
# These answer [the exercises](../exercises/exercise_20_predicting_links.py).

# %%
import numpy as np
from checks import check

# %% [markdown]
# ## 1. Stop the leak
#
# Each row of `messages` is a sender and a receiver. Each row of `hidden` is an undirected test
# edge, written either way round. Say which messages may stay in the graph.


# %%
def may_stay(messages, hidden):
    """Booleans (messages,), from messages (messages, 2) and hidden (p, 2)."""
    test = {frozenset(edge) for edge in hidden.tolist()}
    return np.array([frozenset(message) not in test for message in messages.tolist()])


# %% [markdown]
# ## 2. Links with a direction
#
# A dot product gives $(i, j)$ and $(j, i)$ the same score, but a paper may cite another that does
# not cite it back. So put a learned matrix in between, and score the pair $(i, j)$ by
# $z = Z_i R Z_j^\top$. Find $dZ$. $R$ is not symmetric, and a node may be in several pairs.


# %%
def directed_score_backward(dz, Z, R, pairs):
    """dZ (n, filters), from dz (p,), Z (n, filters), R (filters, filters) and pairs (p, 2)."""
    (i, j), dZ = pairs.T, np.zeros(Z.shape)
    np.add.at(dZ, i, dz[:, None] * Z[j] @ R.T)
    np.add.at(dZ, j, dz[:, None] * Z[i] @ R)
    return dZ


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
    m = yes - no
    return -np.exp(-np.logaddexp(0, m)) / len(m)  # σ(m) − 1 = −1 / (1 + eᵐ)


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
    common = B[pairs[:, 0]] * B[pairs[:, 1]]  # (p, n)
    d = np.maximum(B.sum(axis=1), 2)  # a common neighbour has at least two edges anyway
    return common @ (1 / np.log(d))


# %%
check(20, may_stay, directed_score_backward, ranking_gradient, adamic_adar)
