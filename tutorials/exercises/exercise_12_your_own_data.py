# %% [markdown]
# # Exercises 12: from a tracker's file to a timeline
#
# These go with [tutorial 12](../12_your_own_data.py).
# Replace each `raise NotImplementedError`, and run this file. The last cell checks your answers.

# %%
import numpy as np  # noqa: F401
from checks import check

# %% [markdown]
# ## 1. From a tracker to minigcn
#
# A typical pose tracker gives each joint as $(x, y, \text{confidence})$, in pixels, with $y$
# pointing *down*. That confidence stands where a depth would, but is not one. Drop it, negate $y$,
# and mark both coordinates as missing, with NaN, wherever the confidence is below the threshold.


# %%
def from_tracker(points, threshold):
    """(frames, joints, 3) to (frames, joints, 2). Leave `points` as it is."""
    raise NotImplementedError


# %% [markdown]
# ## 2. Mirror it properly
#
# The tutorial turned mirroring off, because a mirrored copy would keep the wrong label. But we
# could fix the label instead. A mirror negates $x$, and makes each left joint the right one, and
# the other way round. Do the same to any "left" or "right" in the label.


# %%
def mirrored(frames, joints, label):
    """The new frames (frames, joints, 2), still in the order of `joints`, and the new label."""
    raise NotImplementedError


# %% [markdown]
# ## 3. Any device
#
# Write `stc` from tutorial 5 so that it runs wherever its input lives. `xp` is the input's library,
# and offers `max`, `exp` and `sum`. The check needs no GPU: it gives you stand-in arrays which, as
# a GPU's do, refuse to become NumPy arrays.


# %%
def portable_stc(A_hat, xp):
    """(K, n, n) to (K, n, n), with columns that sum to 1. Large entries must not overflow."""
    raise NotImplementedError


# %%
check(12, from_tracker, mirrored, portable_stc)
