"""Central differences: the slow, obviously right way to get a gradient."""

import numpy as np


def numeric_gradient(E, x, step=1e-6):
    """∂E/∂x, entry by entry. `E()` must read `x`, which is nudged in place and put back."""
    gradient = np.zeros_like(x)
    for index in np.ndindex(x.shape):
        value = x[index]
        x[index] = value + step
        above = E()
        x[index] = value - step
        below = E()
        x[index] = value
        gradient[index] = (above - below) / (2 * step)
    return gradient
