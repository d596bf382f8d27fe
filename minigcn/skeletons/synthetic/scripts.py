"""The eight interactions, as keyframes.

Time runs from 0 to 1. A point is (forward, up, left) in metres, from the floor under the hips.
Everyone here is right-handed; the studio mirrors some of the scenes.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

Point = tuple[float, float, float]


@dataclass(frozen=True)
class Part:
    """What one person does. Tracks map a time to a value, and start from rest at time 0."""

    walk: tuple[float, float, float] = (0, 1, 0)  # start, end, metres forward
    lean: Mapping[float, float] = field(default_factory=dict)  # degrees forward
    twist: Mapping[float, float] = field(default_factory=dict)  # degrees to the left
    left_hand: Mapping[float, Point] = field(default_factory=dict)
    right_hand: Mapping[float, Point] = field(default_factory=dict)
    right_foot: Mapping[float, Point] = field(default_factory=dict)  # from where it stands


@dataclass(frozen=True)
class Script:
    """Two people who start `gap` metres apart, facing each other."""

    gap: float
    frames: int  # at an ordinary speed
    actor: Part
    partner: Part


# At rest. The hands aim a little too low to reach, so the arms hang.
LEFT: Point = (0.06, 0.72, 0.24)
RIGHT: Point = (0.06, 0.72, -0.24)
PLANTED: Point = (0, 0, 0)

_SHAKE = Part(
    walk=(0, 0.4, 0.25),
    lean={0.35: 8, 0.8: 8, 1: 3},
    twist={0.35: 12, 0.8: 12, 1: 5},
    right_hand={
        0.35: (0.48, 1.05, 0),
        0.47: (0.48, 1.15, 0),
        0.59: (0.48, 1.0, 0),
        0.71: (0.48, 1.14, 0),
        0.83: (0.48, 1.03, 0),
        1: (0.3, 0.9, -0.12),
    },
)

_HUG = Part(
    walk=(0, 0.55, 0.42),
    lean={0.3: 0, 0.6: 8},
    left_hand={0.35: (0.35, 1.05, 0.42), 0.65: (0.5, 1.1, 0.12)},
    right_hand={0.35: (0.35, 1.35, -0.45), 0.65: (0.52, 1.38, -0.1)},
)

SCRIPTS = {
    "approaching": Script(1.8, 23, Part(walk=(0, 1, 1.1)), Part()),
    "departing": Script(0.75, 19, Part(walk=(0, 1, -0.9)), Part()),
    "kicking": Script(
        1.35,
        21,
        Part(
            walk=(0, 0.3, 0.15),
            lean={0.25: 4, 0.55: -16, 0.9: 0},
            left_hand={0.5: (0.25, 1.1, 0.3), 1: LEFT},
            right_hand={0.5: (-0.15, 0.95, -0.35), 1: RIGHT},
            right_foot={
                0.25: PLANTED,
                0.42: (0.2, 0.35, 0),
                0.56: (0.78, 0.6, 0.05),
                0.72: (0.25, 0.3, 0),
                0.9: PLANTED,
            },
        ),
        Part(walk=(0.45, 0.95, -0.3), lean={0.4: 0, 0.65: 14, 1: 4}),
    ),
    "pushing": Script(
        1.1,
        27,
        Part(
            walk=(0.05, 0.6, 0.35),
            lean={0.3: 0, 0.55: 13, 1: 2},
            left_hand={0.3: (0.28, 1.25, 0.2), 0.55: (0.68, 1.33, 0.16), 1: (0.25, 0.95, 0.2)},
            right_hand={0.3: (0.28, 1.25, -0.2), 0.55: (0.68, 1.33, -0.16), 1: (0.25, 0.95, -0.2)},
        ),
        Part(
            walk=(0.45, 1, -0.5),
            lean={0.42: 0, 0.62: -14, 1: 0},
            left_hand={0.45: LEFT, 0.7: (0.25, 1.0, 0.3), 1: LEFT},
            right_hand={0.45: RIGHT, 0.7: (0.25, 1.0, -0.3), 1: RIGHT},
        ),
    ),
    "shaking hands": Script(1.48, 31, _SHAKE, _SHAKE),
    "hugging": Script(1.25, 30, _HUG, _HUG),
    "exchanging": Script(
        1.5,
        26,
        Part(
            walk=(0, 0.45, 0.25),
            lean={0.45: 7, 1: 0},
            twist={0.45: 10, 1: 0},
            right_hand={
                0.15: (0.22, 1.0, -0.15),
                0.45: (0.54, 1.15, 0),
                0.62: (0.54, 1.15, 0),
                1: RIGHT,
            },
        ),
        Part(
            walk=(0.1, 0.55, 0.15),
            lean={0.2: 0, 0.55: 7, 1: 0},
            twist={0.2: 0, 0.55: 10, 1: 0},
            right_hand={
                0.2: RIGHT,
                0.52: (0.52, 1.13, 0),
                0.65: (0.52, 1.13, 0),
                1: (0.22, 1.08, -0.08),
            },
        ),
    ),
    "punching": Script(
        1.15,
        22,
        Part(
            walk=(0.05, 0.55, 0.3),
            lean={0.3: -2, 0.55: 11, 1: 2},
            twist={0.3: -20, 0.55: 30, 1: 0},
            left_hand={0.3: (0.28, 1.2, 0.15), 0.6: (0.22, 1.15, 0.2), 1: (0.15, 0.9, 0.22)},
            right_hand={
                0.32: (0.16, 1.3, -0.25),
                0.55: (0.8, 1.48, 0),
                0.8: (0.3, 1.2, -0.18),
                1: (0.2, 0.95, -0.2),
            },
        ),
        Part(
            walk=(0.5, 1, -0.3),
            lean={0.42: 0, 0.64: -17, 1: -3},
            left_hand={0.4: LEFT, 0.68: (0.18, 1.2, 0.18), 1: (0.15, 0.9, 0.22)},
        ),
    ),
}
