# %% [markdown]
# # Exercises 11: Sinkhorn
#
# These go with [tutorial 11](../11_sinkhorn.py).
# Replace each `raise NotImplementedError`, and run this file. The last cell checks your answers.

# %%
import numpy as np  # noqa: F401
from checks import check

# %% [markdown]
# ## 1. Without the symmetry
#
# The classic iteration makes any positive matrix doubly stochastic, symmetric or not. One round
# divides each row by its sum, and *then* each column by its sum.


# %%
def alternate(M, rounds):
    """A positive stack (K, n, n) after that many rounds. Leave M as it is."""
    raise NotImplementedError


# %% [markdown]
# ## 2. One step in logarithms
#
# `rescale` overflows when $\hat A$ is large. Rewrite it to take $L = \log A$ and return $\log B$.
# It must work for entries of $L$ in the thousands, of either sign.


# %%
def log_rescale(L):
    """log(Aᵢⱼ / √(rᵢ rⱼ)) for a symmetric stack L = log A of shape (K, n, n)."""
    raise NotImplementedError


# %% [markdown]
# ## 3. The gradient with no loop
#
# Every step only rescales rows and columns, so the limit is $A_{ij} = \exp(S_{ij} + u_i + u_j)$ for
# some vector $u$, with $S = \mathrm{sym}(\hat A)$. A small symmetric change $\Delta S$ gives
#
# $$
# \Delta A_{ij} = A_{ij} (\Delta S_{ij} + \Delta u_i + \Delta u_j) .
# $$
#
# 1. The rows still sum to 1, so $\sum_j \Delta A_{ij} = 0$. Make that a linear system for
#    $\Delta u$.
# 2. Put its solution into $\Delta E = \sum_{i,j} G_{ij} \Delta A_{ij}$, and read off the factor of
#    $\Delta S_{ij}$. The system's matrix is symmetric, so its inverse can move to $G$'s side.
# 3. Go back through `sym`.
#
# One `np.linalg.solve` is enough. The path is never needed, however long it was.


# %%
def limit_backward(G, A):
    """∂E/∂Â for one matrix, from G = ∂E/∂A and the converged A. All are (n, n)."""
    raise NotImplementedError


# %%
check(11, alternate, log_rescale, limit_backward)
