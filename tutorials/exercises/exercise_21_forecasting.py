# %% [markdown]
# # Exercises 21: forecasting
#
# These go with [tutorial 21](../21_forecasting.py). Replace each `raise NotImplementedError`, and
# run this file. The last cell checks your answers.

# %%
import numpy as np  # noqa: F401
from checks import check

# %% [markdown]
# ## 1. Several rows ahead
#
# A window at time $t$ sees the rows from $t - L + 1$ to $t$, and its targets are the $H$ rows after
# $t$. The training rows are those before `border`. List, in order, every $t$ whose window may be
# used for training. Take care: a target is a row too.


# %%
def training_times(border, L, H):
    """The times t, as an array of whole numbers."""
    raise NotImplementedError


# %% [markdown]
# ## 2. Fill a gap from the past
#
# Put the last known value of its column into each gap. A gap with no known value before it stays
# NaN. Do not change the table that you are given.


# %%
def carry_forward(table):
    """(rows, n), from a table (rows, n) with NaN for its gaps."""
    raise NotImplementedError


# %% [markdown]
# ## 3. Who leads whom
#
# Entry $[i, j]$ is the correlation of column $i$ with what column $j$ read `delay` rows *earlier*,
# over all the rows where both exist. The delay is at least 1. As in $A$, the row is the follower.


# %%
def lagged_correlations(table, delay):
    """(n, n), from a table (rows, n) with no gaps."""
    raise NotImplementedError


# %% [markdown]
# ## 4. A bias for each node
#
# `Forecaster`'s nodes share their weights, but each has its own bias in the hidden layer. For node
# $i$ and window $b$ its output is $y_{ib} = \sum_c v_c \, \mathrm{ReLU}(P_{icb} + B_{ic})$. Find
# $dB$.


# %%
def node_bias_backward(dy, P, B, v):
    """dB (n, C), from dy (n, batch), P (n, C, batch), B (n, C) and v (C,)."""
    raise NotImplementedError


# %%
check(21, training_times, carry_forward, lagged_correlations, node_bias_backward)
