"""Whole Jacobians of a small layer. As in the paper, rows are inputs and columns are outputs."""

import numpy as np

from minigcn.gradcheck.probe import Probe, size_of


def hand_jacobian(probe: Probe, name: str) -> np.ndarray:
    """A backward pass from a single 1 in dy gives one column."""
    units = [row.reshape(probe.y.shape) for row in np.eye(probe.y.size)]
    return np.stack([probe.gradients(dy)[name].ravel() for dy in units], axis=1).astype(np.float64)


def numeric_jacobian(probe: Probe, name: str) -> np.ndarray:
    """A central difference in a single entry gives one row."""
    x = probe.point[name]
    h = 1e-6 * size_of(x)
    rows = [
        probe.output_or_nan({name: x + step}) - probe.output_or_nan({name: x - step})
        for step in h * np.eye(x.size).reshape(-1, *x.shape)
    ]
    return np.reshape(rows, (x.size, -1)) / (2 * h)
