"""Central differences that know their own error, whole Jacobians, and two second opinions.

A step h that is too small drowns in rounding, whose effect grows as 1/h. One that is too large
feels curvature, or crosses a kink. No h suits every layer, so each estimate comes with a margin,
and a gradient is called wrong only when it lies outside that margin.
"""

import math
import warnings
from dataclasses import dataclass, replace

import numpy as np

from minigcn.gradcheck.probe import Probe, size_of

EPS = float(np.finfo(np.float64).eps)
SAFETY = 10  # a margin is this many times the estimated error
SHARP = 5e-4  # with a margin below this share of the value, a 0.1% error shows
UNEVEN = 0.7853981  # no step is a round number: sampled at whole steps, floor(x) is a straight line


@dataclass(frozen=True)
class Estimate:
    """The derivative is within `margin` of `value`."""

    value: float
    margin: float
    rough: bool = False  # something other than rounding, a kink say, lies within the step

    @property
    def sharp(self) -> bool:
        """Whether the derivative is clearly not zero, and an error of 0.1% in it would show."""
        return self.margin < SHARP * abs(self.value)

    def allows(self, claim: float) -> bool:
        """Whether the claim lies within the margin."""
        return abs(self.value - claim) <= self.margin


class Differences:
    """Derivatives of E along directions in one variable."""

    def __init__(self, probe: Probe, name: str) -> None:
        self.probe, self.name, self.x = probe, name, probe.point[name]
        self.size = size_of(self.x)
        # The rounding error of E: at best, and as measured. `frozen` says that E never moved.
        self.least_noise, self.noise, self.frozen = self._survey()

    def find_more_noise(self) -> bool:
        """Look again for rounding, which one direction can miss. True if there is much more."""
        before, self.noise = self.noise, max(self.noise, *(self._survey()[1] for _ in range(3)))
        return self.noise > 10 * before

    def change(self, step: np.ndarray) -> float:
        """E(x + step) − E(x). Subtracting before the sum cancels the outputs that did not move."""
        y = self.probe.output_or_nan({self.name: self.x + step})
        return float(np.vdot(self.probe.dy, y - self.probe.y))

    def stencil(self, step: np.ndarray) -> tuple[float, float]:
        """From five points a step apart: E's rise in one step, and how far E is from a parabola."""
        back2, back, ahead, ahead2 = (self.change(t * step) for t in (-2, -1, 1, 2))
        # The central difference (ahead − back) / 2, with its h² error extrapolated away
        rise = (8 * (ahead - back) - (ahead2 - back2)) / 12
        # Both of these vanish on a parabola. No kink among the points leaves both at zero.
        third = (ahead2 - back2) - 2 * (ahead - back)
        fourth = (ahead2 + back2) - 4 * (ahead + back)
        misfit = max(abs(third), abs(fourth)) / 4
        return (rise, misfit) if math.isfinite(rise + misfit) else (0.0, math.inf)

    def at(self, direction: np.ndarray, h: float, noise: float) -> Estimate:
        """The estimate from one step size."""
        rise, misfit = self.stencil(h * direction)
        noise += EPS * abs(rise)
        return Estimate(rise / h, SAFETY * max(misfit, noise) / h, rough=misfit > 100 * noise)

    def best(self, direction: np.ndarray, noise: float) -> Estimate:
        """Lengthen the step from a tiny one until E stops looking like a parabola.

        Climbing from below matters. From far away a steep softmax looks flat, and convincingly so.
        """
        best = Estimate(0.0, math.inf)
        for h in self._steps(direction):
            estimate = self.at(direction, h, noise)
            if abs(estimate.value - best.value) > estimate.margin + best.margin:
                break  # a longer step may sharpen what a shorter one saw, but not contradict it
            if estimate.margin < best.margin:
                best = estimate
            if estimate.rough or best.margin < 1e-9 * abs(best.value):
                break
        if abs(best.value) <= best.margin:
            # E did not move. It may yet have a steep slope over a short distance.
            best = replace(best, margin=max(best.margin, noise / (1e-5 * self.size)))
        return best

    def _steps(self, direction: np.ndarray) -> list[float]:
        """Powers of ten, below the sizes that may matter, and then far above for a faint slope."""
        sizes = (size_of(self.x[direction != 0]), self.size, 1.0)
        powers = {round(math.log10(size)) + k for size in sizes for k in range(-12, 1)}
        powers |= {max(powers) + k for k in range(2, 41, 3)}
        return [UNEVEN * 10.0**k for k in sorted(powers) if abs(k) < 308]

    def _survey(self) -> tuple[float, float, bool]:
        """Try steps of every size along one random direction.

        A cancellation or a cast inside the layer can magnify rounding, so it is measured. The
        misfit from curvature or a kink grows with the step, and that from rounding stays level.
        """
        scale = float(np.max(np.abs(self.probe.dy * self.probe.y), initial=0))
        direction = self.probe.draw(self.x.shape) * np.where(self.x == 0, self.size, abs(self.x))
        rises, misfits = np.transpose([self.stencil(10.0**k * direction) for k in range(-16, 0, 2)])
        level = (misfits[1:] <= 10 * misfits[:-1]) & (misfits[:-1] <= max(1e-4 * scale, 100 * EPS))
        if not rises[:5].any():  # y may hide a larger number's rounding, as log(1 + 1e-20) does
            scale = max(scale, 1.0)
        least = 2 * EPS * scale
        return least, float(np.max(misfits[:-1][level], initial=least)), not rises.any()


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
