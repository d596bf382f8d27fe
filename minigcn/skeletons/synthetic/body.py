"""From a part in a script to 15 joints a frame, with bones that keep their length.

The axes are (forward, up, left), in metres. `t` is (frames,) and a track of points is (frames, 3).
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from minigcn.skeletons.synthetic.scripts import LEFT, PLANTED, RIGHT, Part

FORWARD, UP, SIDE = np.eye(3)
# `v @ QUARTER_TURN` turns v as seen in profile: down becomes forward, and forward becomes up.
QUARTER_TURN = np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 0]])


@dataclass(frozen=True)
class Build:
    """One person's measurements, in metres."""

    spine: float  # hips to neck
    shoulders: float  # neck to either shoulder
    arm: float  # shoulder to hand
    leg: float  # hip to foot


def perform(part: Part, build: Build, t: np.ndarray) -> np.ndarray:
    """(frames, 15, 3): the joints in SBU's order, starting at the origin."""
    ground, left_step, right_step = walk(t, *part.walk)
    stride = (left_step - right_step) * FORWARD

    # The hips sink as the feet part, so that both legs still reach the floor.
    spread = np.maximum(abs(left_step - ground), abs(right_step - ground))[:, :1]
    pelvis = ground + UP * np.sqrt((0.99 * build.leg) ** 2 - spread**2)

    # The trunk is rigid: it leans from the hips, and twists about the spine.
    lean = np.radians(tween(t, part.lean, 0))
    twist = np.radians(tween(t, part.twist, 0))
    spine = np.sin(lean) * FORWARD + np.cos(lean) * UP
    across = np.cos(twist) * SIDE + np.sin(twist) * spine @ QUARTER_TURN
    torso, neck, head = (pelvis + spine * build.spine * up for up in (0.5, 1, 1.48))

    arms, legs = [], []
    for side, hand, step in (
        (+1, tween(t, part.left_hand, LEFT), left_step),
        (-1, tween(t, part.right_hand, RIGHT), right_step + tween(t, part.right_foot, PLANTED)),
    ):
        shoulder = neck + side * build.shoulders * across
        swing = -side * stride * np.maximum(1 - hand[:, 1:2], 0)  # a raised hand does not swing
        outwards = 0.5 * side * SIDE
        arms += limb(shoulder, ground + hand + swing, build.arm, bend=-1, flare=outwards)
        hip = pelvis + side * 0.6 * build.shoulders * across
        legs += limb(hip, step + side * 0.12 * SIDE, build.leg, bend=+1, flare=0.2 * outwards)
    return np.stack([head, neck, torso, *arms, *legs], axis=1)


def tween(t: np.ndarray, keys: Mapping[float, ArrayLike], rest: ArrayLike) -> np.ndarray:
    """(frames, 1 or 3): ease from each keyframe to the next, and hold the last."""
    times = [0, *keys]
    values = np.array([rest, *keys.values()], dtype=float).reshape(len(times), -1)
    position = np.interp(t, times, range(len(times)))  # 2.5 is midway from key 2 to key 3
    return values[0] + ease(position[:, None] - np.arange(len(keys))) @ (values[1:] - values[:-1])


def ease(u: np.ndarray) -> np.ndarray:
    """0 up to u = 0, 1 from u = 1, and a smooth S between."""
    u = u.clip(0, 1)
    return u * u * (3 - 2 * u)


def walk(t: np.ndarray, start: float, end: float, metres: float) -> list[np.ndarray]:
    """The floor under the hips, the left foot and the right foot. One foot moves at a time."""
    u = (t[:, None] - start) / (end - start)
    strides = max(1, int(np.ceil(abs(metres) / 0.55)))
    footholds = [metres * k / strides for k in range(strides + 1)]
    feet = [np.zeros((len(t), 3)), np.zeros((len(t), 3))]
    for k in range(strides + 1):  # the last step brings the feet together
        length = footholds[min(k + 1, strides)] - footholds[max(k - 1, 0)]
        done = ease(u * (strides + 1) - k)
        feet[k % 2] += length * done * FORWARD + 0.13 * abs(length) * np.sin(np.pi * done) * UP
    return [metres * ease(u) * FORWARD, *feet]


def limb(
    root: np.ndarray, target: np.ndarray, length: float, bend: int, flare: np.ndarray
) -> list[np.ndarray]:
    """Root, middle and end of two equal bones that reach for a target.

    The three make an isosceles triangle. Its apex points forwards for a knee (`bend` = +1) and
    backwards for an elbow (-1), and `flare` tips it away from the body.
    """
    distance = _length(target - root)
    direction, reach = (target - root) / distance, np.minimum(distance, 0.99 * length)
    apex = bend * direction @ QUARTER_TURN + flare
    apex -= direction * np.vecdot(apex, direction)[:, None]  # at right angles to the base
    apex /= _length(apex)
    middle = root + direction * reach / 2 + apex * np.sqrt(length**2 - reach**2) / 2
    return [root, middle, root + direction * reach]


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.vecdot(vectors, vectors))[:, None]
