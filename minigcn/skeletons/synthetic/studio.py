"""Cast pairs of people, have them act out the scripts, and film them with a noisy sensor."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from minigcn.errors import InputError
from minigcn.skeletons import layouts, sbu
from minigcn.skeletons.clips import Clip, Dataset
from minigcn.skeletons.synthetic.body import FORWARD, Build, perform
from minigcn.skeletons.synthetic.scripts import LEFT, RIGHT, SCRIPTS, Part, Point, Script

CAMERA = np.array([0.05, 1.45, -2.62])  # metres from the middle of the floor; it looks along z
UNITS_PER_METRE = 0.82  # SBU's people measure less than life size, and these match them
GESTURE = np.array([0.35, 0.5, 0])  # how far an idle hand may stray: forward and up

# How far the sensor is off, in metres: it is sure of the trunk, and least sure of hands and feet.
JITTER = np.tile([0.01, 0.005, 0.005] + [0.008, 0.018, 0.03] * 4, 2)[:, None]


def make_interactions(
    seed: int = 0, pairs: int = 20, takes: int = 2, noise: float = 1.0
) -> Dataset:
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

    Examples
    --------
    >>> data = make_interactions(pairs=2)
    >>> len(data.clips), data.clips[0].label, data.clips[0].frames.shape[1:]
    (32, 'approaching', (30, 3))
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
        for number, label in enumerate(sbu.CLASSES, start=1):
            first = int(rng.integers(2))
            for take in range(takes):
                scene = act(SCRIPTS[label], builds, (first + take) % 2, rng)
                frames = film(scene, noise, rng)
                clips.append(Clip(f"{group}/{number:02}/{take + 1:03}", frames, label, group))
    groups = list(dict.fromkeys(str(clip.group) for clip in clips))
    folds = tuple(tuple(groups[first::5]) for first in range(min(5, pairs)))  # five, as SBU has
    return Dataset("synthetic", layouts.SBU, tuple(clips), folds)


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
        joints = turn(joints, rng.normal(0, 8)) - gap / 2 * FORWARD
        people.append(turn(joints, 180 * who))
    scene = np.concatenate(people, axis=1)

    if rng.random() < 0.2:  # left-handed
        scene = scene[:, layouts.SBU.mirrored()] * [1, 1, -1]
    facing = rng.normal(0, 12) + 180 * rng.integers(2)  # either person may be on the left
    return turn(scene, facing) + rng.normal(0, [0.2, 0.03, 0.15])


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


def turn(points: np.ndarray, degrees: float) -> np.ndarray:
    """Rotate about the vertical axis."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return points @ np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])


def film(scene: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
    """Camera space, with an error that flickers from frame to frame and one that lasts the take."""
    flicker = 0.5 * rng.normal(size=scene.shape)
    lasting = rng.normal(size=scene.shape[1:])
    return (scene + noise * JITTER * (flicker + lasting) - CAMERA) * UNITS_PER_METRE
