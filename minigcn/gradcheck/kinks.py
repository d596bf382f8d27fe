"""Is there a derivative at x at all? If not, a mismatch proves nothing against the layer.

At a kink or a tie a correct backward pass picks one side, and finite differences may see another:
of three equal numbers, none moves the median by itself. At a step, y itself jumps.
"""

from collections.abc import Callable
from itertools import product

import numpy as np

from minigcn.gradcheck.comparison import Comparison
from minigcn.gradcheck.differences import UNEVEN, Differences
from minigcn.gradcheck.probe import Point

SIDES = 10  # how many random directions are tried


def on_a_step(c: Comparison) -> bool:
    """Whether the slightest move of the wrong entries makes E jump."""
    d = c.differences
    step = 1e-13 * d.size * d.probe.draw(c.shape) * c.wrong.reshape(c.shape)
    smooth = d.least_noise + np.abs(step).sum() * max(c.scale, c.largest)
    return any(abs(d.change(sign * step)) > 1e4 * smooth for sign in (1, -1))


def on_a_kink(c: Comparison) -> bool:
    """Whether the hand gradient jumps, within a hair of x, by enough to explain the mismatch."""
    d, enough = c.differences, np.max(np.abs(c.hand - c.numeric)[c.wrong]) / 10

    def hand_at(step: np.ndarray) -> np.ndarray:
        claims = d.probe.gradients_or_none({d.name: d.x + step})
        return claims[d.name].ravel() if claims else c.hand

    # The hair must be thick enough to survive any rounding inside the layer.
    hair = d.size * min(1e-10 * max(d.noise / (d.least_noise or 1.0), 1.0), 1e-5)
    steps = [hair * d.probe.draw(c.shape) for _ in range(SIDES)]
    steps += [abs(steps[0]), -abs(steps[0])]
    sides = np.array([hand_at(step) for step in steps])
    if np.ptp(sides, axis=0).max() < enough and c.agrees(sides[0]).all():
        return False  # every side gives the measured slope, so backward is wrong at x alone

    side = np.argmax(np.abs(sides - c.hand).max(axis=1))
    return _jumps(lambda t: hand_at(t * steps[side]), enough, halvings=20)


def has_no_slope(d: Differences, steps_allowed: bool) -> bool:
    """Tell a true zero from saturation: is y flat at every value of the variable, however far?"""
    probe, tried = d.probe, False
    elsewhere = {name: probe.draw(value.shape) for name, value in probe.point.items()}
    far = [0 * d.x, -d.x, *(size * probe.draw(d.x.shape) for size in (1e-3, 1, -1, 1e3, -1e3))]
    for others, value in product(({}, elsewhere), [*far, abs(far[-1]), -abs(far[-1])]):

        def y(t: float, others: Point = others, way: np.ndarray = value - d.x) -> np.ndarray:
            return probe.output_or_nan(others | {d.name: d.x + t * way})

        moved = np.max(np.abs(y(1) - y(0)))
        if moved > 1e4 * d.noise + 1e-9 * np.max(np.abs(y(0))):
            flat = steps_allowed and np.array_equal(y(UNEVEN), y(UNEVEN + 1e-11))
            if not (flat and _jumps(y, 1e-6 * moved, halvings=60)):
                return False
        tried |= bool(np.isfinite(moved))
    return tried


def _jumps(f: Callable[[float], np.ndarray], enough: float, halvings: int) -> bool:
    """Keep the half of [0, 1] in which f changes more. A jump stays whole, and a slope fades."""
    a, b, f_a, f_b = 0.0, 1.0, f(0.0), f(1.0)
    for _ in range(halvings):
        if not np.abs(f_b - f_a).max() > enough:
            return False
        f_middle = f(middle := (a + b) / 2)
        if np.abs(f_middle - f_a).max() > np.abs(f_b - f_middle).max():
            b, f_b = middle, f_middle
        else:
            a, f_a = middle, f_middle
    return True
