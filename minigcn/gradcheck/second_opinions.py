"""Two more ways to test a gradient, each along one direction v. They inform and do not decide."""

import math
import warnings

import numpy as np

from minigcn.gradcheck.differences import Differences
from minigcn.gradcheck.probe import Probe


def taylor_slope(differences: Differences, v: np.ndarray, claim: float) -> float | None:
    """The power of h in the remainder E(x + h v) − E(x) − h · claim, just above rounding.

    A right gradient leaves a remainder of order h², and a wrong one of order h. None means that
    there is no remainder, because E is linear or flat.
    """
    remainders = []
    for h in differences.size * np.logspace(-11, -2, 10):
        remainder = abs(differences.change(h * v) - h * claim)
        if 100 * differences.noise < remainder < math.inf:
            remainders.append(remainder)
        else:
            remainders = []
        if len(remainders) == 2:
            return math.log10(remainders[1]) - math.log10(remainders[0])
    return None


def complex_step(differences: Differences, v: np.ndarray) -> float | None:
    """Im E(x + i h v) / h. Nothing is subtracted, so h can be tiny and every digit is right.

    It needs a forward pass that extends to complex numbers. Some refuse them, and some, like
    abs, take them and give a wrong answer. So it is None unless central differences bear it out.
    """
    probe, h = differences.probe, 1e-30 * differences.size
    if probe.borrowed:
        return None
    try:
        with warnings.catch_warnings(action="error", category=np.exceptions.ComplexWarning):
            twin = Probe(probe.layer, probe.fresh_input(), dtype="complex128")
            twin.outputs = probe.outputs
            y = twin.output({differences.name: differences.x + 1j * h * v})
        value = float(np.vdot(probe.dy, y.imag) / h)
    except Exception:
        return None
    central = differences.best(v, differences.noise)
    return value if central.sharp and central.allows(value) else None
