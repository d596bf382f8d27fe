# %% [markdown]
# # Exercises 19: molecules
#
# These go with [tutorial 19](../19_molecules.py). Replace each `raise NotImplementedError`, and run
# this file. The last cell checks your answers.

# %%
import numpy as np  # noqa: F401
from checks import check

# %% [markdown]
# ## 1. Make a batch
#
# Graph `g` has `sizes[g]` nodes, which its edges `edge_lists[g]` number from 0. Return the edges of
# the disjoint union, in the order in which they are given. A graph's last nodes may have no edges.


# %%
def union_edges(edge_lists, sizes):
    """One array (all the edges, 2), from a list of arrays (edges, 2) and an array of sizes."""
    raise NotImplementedError


# %% [markdown]
# ## 2. Between the sum and the mean
#
# Some networks divide each graph's sum by the *square root* of its size,
# $P_g = \sum_{i \text{ in } g} H_i / \sqrt{n_g}$. A sum of $n_g$ random numbers then keeps its
# size, whatever $n_g$ is. Write the backward pass.


# %%
def root_pool_backward(dP, graph_of):
    """dH (n, filters), from dP (graphs, filters) and graph_of (n,)."""
    raise NotImplementedError


# %% [markdown]
# ## 3. One round of the test
#
# Write one round of the Weisfeiler-Lehman test, for a graph that is given as its adjacency matrix.
# Two nodes must get the same new colour exactly when they have the same old colour, and the same
# multiset of neighbours' colours. It does not matter which numbers you use.


# %%
def refine(colours, B):
    """The new colours (n,), from whole numbers (n,) and the adjacency matrix B (n, n)."""
    raise NotImplementedError


# %% [markdown]
# ## 4. A feature that sees triangles
#
# The test cannot tell a ring of six from two triangles. Give each node a feature that can: the
# number of triangles that it is a corner of. The graph is undirected, and no node has an edge to
# itself.


# %%
def triangles(B):
    """A count for each node (n,), from the adjacency matrix B (n, n)."""
    raise NotImplementedError


# %%
check(19, union_edges, root_pool_backward, refine, triangles)
