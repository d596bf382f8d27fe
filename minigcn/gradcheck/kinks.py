"""Is there a derivative at x at all? If not, a mismatch proves nothing against the layer.

At a kink or a tie a correct backward pass picks one side, and finite differences may see another:
of three equal numbers, none moves the median by itself. At a step, y itself jumps.
"""

import numpy as np

from minigcn.gradcheck.comparison import Comparison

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

    # Halve the way to the side that differs most. A jump stays whole, and a steep curve fades.
    side = np.argmax(np.abs(sides - c.hand).max(axis=1))
    near, far, at_near, at_far = 0.0, 1.0, c.hand, sides[side]
    for _ in range(20):
        if np.abs(at_far - at_near).max() < enough:
            return False
        middle = (near + far) / 2
        at_middle = hand_at(middle * steps[side])
        if np.abs(at_middle - at_near).max() > np.abs(at_far - at_middle).max():
            far, at_far = middle, at_middle
        else:
            near, at_near = middle, at_middle
    return True
