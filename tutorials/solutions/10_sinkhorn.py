# %% [markdown]
# # Solutions 10: Sinkhorn
#
# These answer [the exercises](../exercises/10_sinkhorn.py).

# %%
import numpy as np
from checks import check

# %% [markdown]
# ## 1. Without the symmetry
#
# The classic iteration makes any positive matrix doubly stochastic, symmetric or not. One round
# divides each row by its sum, and *then* each column by its sum.


# %%
def alternate(M, rounds):
    """A positive stack (K, n, n) after that many rounds. Leave M as it is."""
    for _ in range(rounds):
        M = M / M.sum(axis=2, keepdims=True)
        M = M / M.sum(axis=1, keepdims=True)
    return M


# %% [markdown]
# ## 2. One step in logarithms
#
# `rescale` overflows when $\hat A$ is large. Rewrite it to take $L = \log A$ and return $\log B$.
# It must work for entries of $L$ in the thousands, of either sign.


# %%
def log_rescale(L):
    """log(Aᵢⱼ / √(rᵢ rⱼ)) for a symmetric stack L = log A of shape (K, n, n)."""
    top = L.max(axis=2, keepdims=True)
    log_r = top + np.log(np.exp(L - top).sum(axis=2, keepdims=True))
    return L - (log_r + log_r.mT) / 2


# %% [markdown]
# ## 3. The gradient with no loop
#
# Every step only rescales rows and columns, so the limit is $A_{ij} = \exp(S_{ij} + u_i + u_j)$ for
# some vector $u$, with $S = \mathrm{sym}(\hat A)$. A small symmetric change $dS$ gives
#
# $$
# dA_{ij} = A_{ij} (dS_{ij} + du_i + du_j) .
# $$
#
# 1. The rows still sum to 1, so $\sum_j dA_{ij} = 0$. Turn that into a linear system for $du$.
# 2. Put its solution into $dE = \sum_{i,j} G_{ij} dA_{ij}$, and read off the factor of $dS_{ij}$.
# 3. Go back through `sym`.
#
# One `np.linalg.solve` is enough. The path is never needed, however long it was.


# %%
def limit_backward(G, A):
    """∂E/∂Â for one matrix, from G = ∂E/∂A and the converged A. All are (n, n)."""
    # 1. (I + A) du = −(row sums of A ⊙ dS)
    # 2. dE = Σ H ⊙ dS + c · du, with H = G ⊙ A and c its row sums plus its column sums.
    #    I + A is symmetric, so c · du = −w · (row sums of A ⊙ dS), where (I + A) w = c.
    H = G * A
    w = np.linalg.solve(np.eye(len(A)) + A, H.sum(axis=1) + H.sum(axis=0))
    dS = H - w[:, None] * A
    return (dS + dS.T) / 2


# %%
check(10, alternate, log_rescale, limit_backward)
