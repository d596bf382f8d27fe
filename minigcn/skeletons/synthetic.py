"""Synthetic clips of two people on SBU's skeleton, so that everything runs offline.

`make_interactions` has three steps. A script says in keyframes what each person does, `perform`
turns that into joints whose bones keep their length, and `film` adds a sensor's errors. Time `t`
(frames,) runs from 0 to 1. A point is (forward, up, left) in metres, from the floor under the hips.

In `make_pairs` and `make_linked_clips`, each class is one planted link: two nodes that move
together. Alone, every node is the same noise in every class, so only a model that brings the right
two together can beat chance, and its graph can be compared with the truth.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from minigcn.errors import InputError
from minigcn.skeletons.clips import Clip, Dataset
from minigcn.skeletons.layouts import SBU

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

KICK = Part(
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
)
FLINCH = Part(walk=(0.45, 0.95, -0.3), lean={0.4: 0, 0.65: 14, 1: 4})
PUSH = Part(
    walk=(0.05, 0.6, 0.35),
    lean={0.3: 0, 0.55: 13, 1: 2},
    left_hand={0.3: (0.28, 1.25, 0.2), 0.55: (0.68, 1.33, 0.16), 1: (0.25, 0.95, 0.2)},
    right_hand={0.3: (0.28, 1.25, -0.2), 0.55: (0.68, 1.33, -0.16), 1: (0.25, 0.95, -0.2)},
)
STAGGER = Part(
    walk=(0.45, 1, -0.5),
    lean={0.42: 0, 0.62: -14, 1: 0},
    left_hand={0.45: LEFT, 0.7: (0.25, 1.0, 0.3), 1: LEFT},
    right_hand={0.45: RIGHT, 0.7: (0.25, 1.0, -0.3), 1: RIGHT},
)
SHAKE = Part(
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
HUG = Part(
    walk=(0, 0.55, 0.42),
    lean={0.3: 0, 0.6: 8},
    left_hand={0.35: (0.35, 1.05, 0.42), 0.65: (0.5, 1.1, 0.12)},
    right_hand={0.35: (0.35, 1.35, -0.45), 0.65: (0.52, 1.38, -0.1)},
)
GIVE = Part(
    walk=(0, 0.45, 0.25),
    lean={0.45: 7, 1: 0},
    twist={0.45: 10, 1: 0},
    right_hand={0.15: (0.22, 1.0, -0.15), 0.45: (0.54, 1.15, 0), 0.62: (0.54, 1.15, 0), 1: RIGHT},
)
TAKE = Part(
    walk=(0.1, 0.55, 0.15),
    lean={0.2: 0, 0.55: 7, 1: 0},
    twist={0.2: 0, 0.55: 10, 1: 0},
    right_hand={0.2: RIGHT, 0.52: (0.52, 1.13, 0), 0.65: (0.52, 1.13, 0), 1: (0.22, 1.08, -0.08)},
)
PUNCH = Part(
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
)
DODGE = Part(
    walk=(0.5, 1, -0.3),
    lean={0.42: 0, 0.64: -17, 1: -3},
    left_hand={0.4: LEFT, 0.68: (0.18, 1.2, 0.18), 1: (0.15, 0.9, 0.22)},
)

# In the order of SBU's classes. Everyone is right-handed here, and `act` mirrors some scenes.
SCRIPTS = {
    "approaching": Script(1.8, 23, Part(walk=(0, 1, 1.1)), Part()),
    "departing": Script(0.75, 19, Part(walk=(0, 1, -0.9)), Part()),
    "kicking": Script(1.35, 21, KICK, FLINCH),
    "pushing": Script(1.1, 27, PUSH, STAGGER),
    "shaking hands": Script(1.48, 31, SHAKE, SHAKE),
    "hugging": Script(1.25, 30, HUG, HUG),
    "exchanging": Script(1.5, 26, GIVE, TAKE),
    "punching": Script(1.15, 22, PUNCH, DODGE),
}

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


CAMERA = np.array([0.05, 1.45, -2.62])  # metres from the middle of the floor; it looks along z
UNITS_PER_METRE = 0.82  # SBU's people measure less than life size, and these match them
GESTURE = np.array([0.35, 0.5, 0])  # how far an idle hand may stray: forward and up

# How far the sensor is off, in metres: it is sure of the trunk, and least sure of hands and feet.
JITTER = np.tile([0.01, 0.005, 0.005] + [0.008, 0.018, 0.03] * 4, 2)[:, None]


def make_interactions(seed: int = 0, pairs: int = 20, takes: int = 2, noise: float = 1) -> Dataset:
    """Synthetic clips of SBU's eight classes, in camera space: y up and z away from the camera.

    Parameters
    ----------
    seed : int, default 0
    pairs : int, default 20
        The pairs of people. Each is one group.
    takes : int, default 2
        How often each pair acts each class. They exchange roles between takes.
    noise : float, default 1
        Scales the sensor's error. At 0, every bone keeps its length.

    Returns
    -------
    Dataset
        8 × pairs × takes clips, each of (10 to 46 frames, 30 joints, 3), in five folds.
    """
    if seed < 0 or pairs < 1 or takes < 1 or not 0 <= noise < np.inf:
        raise InputError(
            "expected seed >= 0, pairs >= 1, takes >= 1 and a finite noise >= 0, "
            f"got seed={seed}, pairs={pairs}, takes={takes}, noise={noise}"
        )
    clips = []
    for pair, rng in enumerate(np.random.default_rng(seed).spawn(pairs)):
        group = f"synthetic{pair + 1:02}"
        builds = cast(rng), cast(rng)
        for number, label in enumerate(SCRIPTS, start=1):
            first = int(rng.integers(2))
            for take in range(takes):
                scene = act(SCRIPTS[label], builds, (first + take) % 2, rng)
                frames = film(scene, noise, rng)
                clips.append(Clip(f"{group}/{number:02}/{take + 1:03}", frames, label, group))
    groups = list(dict.fromkeys(str(clip.group) for clip in clips))
    folds = tuple(tuple(groups[first::5]) for first in range(min(5, pairs)))  # five, as SBU has
    return Dataset("synthetic", SBU, tuple(clips), folds)


def cast(rng: np.random.Generator) -> Build:
    """A person of random height and proportions."""
    height = rng.uniform(1.55, 1.9)
    return Build(*height * np.array([0.29, 0.105, 0.36, 0.51]) * rng.uniform(0.95, 1.05, 4))


def act(
    script: Script, builds: tuple[Build, Build], actor: int, rng: np.random.Generator
) -> np.ndarray:
    """(frames, 30, 3): one take, in metres from the middle of the floor. Person `actor` leads."""
    frames = int(np.clip(script.frames * rng.lognormal(0, 0.22), 10, 46))
    # The recording starts and stops a little early or late, and the pace is uneven.
    pace = np.linspace(0, 1, frames) ** rng.lognormal(0, 0.2)
    t = np.interp(pace, [0, 1], [rng.uniform(-0.15, 0.2), rng.uniform(0.75, 1.15)])
    gap = script.gap + rng.normal(0, 0.1)

    people = []
    for who, build in enumerate(builds):
        part = improvise(script.actor if who == actor else script.partner, rng)
        joints = perform(part, build, t + rng.normal(0, 0.03))
        joints = rotate(joints, rng.normal(0, 8)) - gap / 2 * FORWARD
        people.append(rotate(joints, 180 * who))
    scene = np.concatenate(people, axis=1)

    if rng.random() < 0.2:  # left-handed
        scene = scene[:, SBU.mirrored()] * [1, 1, -1]
    facing = rng.normal(0, 12) + 180 * rng.integers(2)  # either person may be on the left
    return rotate(scene, facing) + rng.normal(0, [0.2, 0.03, 0.15])


def improvise(part: Part, rng: np.random.Generator) -> Part:
    """The same part, with other step lengths, posture and aim: nobody does it the same twice."""

    def aim(keys: Mapping[float, Point], rest: Point) -> dict[float, Point]:
        if not keys and rng.random() < 0.25:  # a hand with nothing to do may gesture
            keys = {rng.uniform(0.3, 0.7): tuple(rest + rng.uniform(0.3, 1) * GESTURE), 1: rest}
        miss = rng.normal(0, 0.06, 3)
        return {time: tuple(point + miss) for time, point in keys.items()}

    start, end, metres = part.walk
    vigour = rng.uniform(0.5, 1.2)
    return replace(
        part,
        walk=(start, end, metres * rng.uniform(0.75, 1.15) + rng.normal(0, 0.04)),
        lean={time: vigour * a + rng.normal(0, 3) for time, a in (part.lean or {1: 0}).items()},
        twist={time: vigour * a + rng.normal(0, 6) for time, a in (part.twist or {1: 0}).items()},
        left_hand=aim(part.left_hand, LEFT),
        right_hand=aim(part.right_hand, RIGHT),
        right_foot={time: (x, vigour * y, z) for time, (x, y, z) in part.right_foot.items()},
    )


def rotate(points: np.ndarray, degrees: float) -> np.ndarray:
    """Rotate about the vertical axis."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return points @ np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])


def film(scene: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
    """Camera space, with an error that flickers from frame to frame and one that lasts the take."""
    flicker = 0.5 * rng.normal(size=scene.shape)
    lasting = rng.normal(size=scene.shape[1:])
    return (scene + noise * JITTER * (flicker + lasting) - CAMERA) * UNITS_PER_METRE


# Each joins the two people, so no bone could supply it.
LINKS = {
    "hand and hand": ("a_right_hand", "b_right_hand"),
    "hand and head": ("a_left_hand", "b_head"),
    "foot and knee": ("a_right_foot", "b_left_knee"),
    "head and elbow": ("a_head", "b_left_elbow"),
}
FRAMES, SWAY = 4, 0.03  # a joint strays by about 3 cm from one frame to the next


def make_pairs(
    pairs: list[tuple[int, int]],
    samples: int = 4000,
    nodes: int = 30,
    features: int = 6,
    correlation: float = 0.97,
    seed: int = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """Standard normal noise in which one pair of nodes agrees. Which pair it is gives the class.

    Parameters
    ----------
    pairs : list of (int, int)
        For each class, its two nodes.
    samples : int, default 4000
    nodes : int, default 30
    features : int, default 6
    correlation : float, default 0.97
        Between the two nodes of a sample's own pair.
    seed : int, default 0

    Returns
    -------
    X : ndarray of shape (samples, nodes, features)
    y : ndarray of shape (samples,)
        The classes, which take turns.
    """
    if not (all(0 <= i < nodes and 0 <= j < nodes and i != j for i, j in pairs) and len(pairs) > 1):
        raise InputError(f"expected two or more pairs of different nodes below {nodes}: {pairs}")
    if not -1 <= correlation <= 1:
        raise InputError(f"a correlation is from -1 to 1, got {correlation}")
    X = np.random.default_rng(seed).standard_normal((samples, nodes, features), dtype=np.float32)
    y = np.arange(samples) % len(pairs)
    for c, (i, j) in enumerate(pairs):
        # xⱼ = ρ xᵢ + √(1 − ρ²) noise has variance 1, like every other node, and correlation ρ.
        X[y == c, j] = correlation * X[y == c, i] + (1 - correlation**2) ** 0.5 * X[y == c, j]
    return X, y


def make_linked_clips(seed: int = 0, clips: int = 3000) -> Dataset:
    """Two people stand and fidget. In each class of `LINKS`, one joint of each fidgets alike.

    Parameters
    ----------
    seed : int, default 0
    clips : int, default 3000
        Each has 4 frames of SBU's 30 joints. They are in five groups.
    """
    pairs = [(SBU.joints.index(a), SBU.joints.index(b)) for a, b in LINKS.values()]
    X, y = make_pairs(pairs, clips, len(SBU.joints), 3 * FRAMES, seed=seed)
    scene = make_interactions(pairs=1, takes=1, noise=0)
    pose = next(clip for clip in scene.clips if clip.label == "shaking hands").frames[0]
    frames = pose + SWAY * X.reshape(clips, -1, FRAMES, 3).transpose(0, 2, 1, 3)
    labels, groups = list(LINKS), [f"synthetic{fold}" for fold in range(1, 6)]
    made = (Clip(f"{i:04}", frames[i], labels[y[i]], groups[5 * i // clips]) for i in range(clips))
    return Dataset("synthetic links", SBU, tuple(made))
