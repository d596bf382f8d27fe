# %% [markdown]
# # Exercises 17: time and depth
#
# These go with [tutorial 17](../17_time_and_depth.py). Replace each `raise NotImplementedError`,
# and run this file. The last cell checks your answers.

# %%
import numpy as np  # noqa: F401
from checks import check

# %% [markdown]
# ## 1. Back through a stride
#
# The forward pass `y = x[::stride]` keeps the first frame, and every `stride`-th one after it.
# Write the backward pass.


# %%
def stride_backward(dy, T, stride):
    """dx (T, s), from dy, which has a row for each frame that was kept."""
    raise NotImplementedError


# %% [markdown]
# ## 2. A convolution that cannot see the future
#
# A model that labels frames as they arrive may read only the past: $y_t = \sum_k x_{t - k} W_k$,
# for $k = 0, 1, \dots$, with zeros before the clip's start. Find $dx$. Ask which outputs read frame
# $t$.


# %%
def causal_backward(dy, W):
    """dx (T, s), from dy (T, filters) and W (width, s, filters)."""
    raise NotImplementedError


# %% [markdown]
# ## 3. A simpler normalisation
#
# *RMS normalisation* subtracts no mean. It divides by the root of the mean square: $y_i = x_i / r$,
# with $r = \sqrt{\frac{1}{N} \sum_i x_i^2}$. Derive its backward pass as the tutorial did for batch
# norm. Which of the three terms is gone?


# %%
def rms_backward(dy, x):
    """dx (N,), from dy and x, which are both (N,)."""
    raise NotImplementedError


# %%
check(17, stride_backward, causal_backward, rms_backward)
