# %% [markdown]
# # Exercises 15: frequencies and over-smoothing
#
# These go with [tutorial 15](../15_spectral_filters.py). Replace each `raise NotImplementedError`,
# and run this file. The last cell checks your answers.

# %%
import numpy as np  # noqa: F401
from checks import check

# %% [markdown]
# ## 1. A sharp filter
#
# Remove from a signal every frequency above a cut-off, and leave the others as they are. No short
# polynomial can do that, so use `np.linalg.eigh`.


# %%
def low_pass(L, x, cutoff):
    """The signal x (n,), with only those frequencies of L (n, n) that are at most `cutoff`."""
    raise NotImplementedError


# %% [markdown]
# ## 2. Chebyshev without the matrices
#
# On a large graph the matrices $T_k(\tilde L)$ would fill up, and not fit in memory. But we only
# need the vectors $T_k(\tilde L) \, x$, and those obey the same rule. Compute
# $\sum_k \theta_k T_k(\tilde L) \, x$, given only a function that multiplies a vector by
# $\tilde L$.


# %%
def chebyshev_filter(multiply, x, theta):
    """(n,). `multiply(v)` returns L̃ v, and `theta` holds two or more coefficients."""
    raise NotImplementedError


# %% [markdown]
# ## 3. Where does the cure settle?
#
# Find the signal at which $x \leftarrow (1 - \alpha) R x + \alpha x_0$ stops changing. Set the new
# $x$ equal to the old one, and you have a linear system for `np.linalg.solve`.


# %%
def settled(R, x0, alpha):
    """(n,), from R (n, n), whose rows sum to 1, and the starting signal x0 (n,)."""
    raise NotImplementedError


# %%
check(15, low_pass, chebyshev_filter, settled)
