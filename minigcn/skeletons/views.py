"""Other ways in which the same action could have been recorded."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from minigcn.settings import FeatureSettings
from minigcn.skeletons.features import about_vertical, middle, resample, shift, transform
from minigcn.skeletons.layouts import Layout

# Standard deviations of the jitter
TEMPO = 0.4  # log of the power that warps time, so that the action peaks earlier or later
TURN = 0.3  # radians, for each person about their own centre
BUILD = 0.1  # log of each person's size
SHIFT = 0.3  # of each person's position, in units of their joints' spread


def views(frames: np.ndarray, layout: Layout, kinds: str) -> list[np.ndarray]:
    """The clip (..., T, n, d) itself, and those of its views that exist: 1, 2 or 4 arrays.

    `kinds` is "none", "swap", "mirror" or "swap+mirror". A view keeps the label only if the classes
    do not tell person A from B, or left from right.
    """
    found = [frames]
    if "mirror" in kinds and (order := layout.mirrored()):
        found.append(_mirror(frames, order))
    if "swap" in kinds and (order := layout.swapped()):
        found += [view.take(order, axis=-2) for view in found]
    return found


def view_orders(layout: Layout, kinds: str) -> list[np.ndarray]:
    """For each of the `views`, which of the recorded joints each of its nodes shows."""
    numbers = np.arange(len(layout.joints))[:, None]
    return [abs(view[:, 0]) for view in views(numbers, layout, kinds)]


class Jitter(NamedTuple):
    """The random numbers that vary some clips. Each field starts with (clips, 1 + copies).

    The first copy's are 0: it is the clip as it is.
    """

    tempo: np.ndarray
    shift: np.ndarray  # (..., people, d)
    turn: np.ndarray  # (..., people)
    build: np.ndarray  # (..., people)
    mirrored: np.ndarray  # 1 or 0
    later_turn: np.ndarray  # (..., views), for `wobble`
    later_build: np.ndarray  # (..., 1)


def draw_jitter(
    rng: np.random.Generator,
    layout: Layout,
    settings: FeatureSettings,
    clips: int,
    copies: int,
    d: int,
) -> Jitter:
    """Seeded results depend on the order of these draws."""
    people, count = len(layout.people()), len(view_orders(layout, settings.views))
    ends = (), (people, d), (people,), (people,), (), (count,), (1,)
    drawn = Jitter(*(np.zeros((clips, 1 + copies, *end), np.float32) for end in ends))
    tempo = 0.0 if settings.window else TEMPO  # a warp would move the frame that gives the label

    def fill(numbers: np.ndarray, deviation: float) -> None:
        numbers[1:] = deviation * rng.standard_normal(numbers.shape, dtype=np.float32)[1:]

    for i in range(clips):
        fill(drawn.tempo[i], tempo)
        for person in range(people):
            fill(drawn.shift[i, :, person], SHIFT)
            if d == 3:
                fill(drawn.turn[i, :, person], TURN)
            fill(drawn.build[i, :, person], BUILD)
        # With well under half mirrored, the usual hand stays a clue, which a mirror view hides.
        if layout.mirrored():
            drawn.mirrored[i, 1:] = rng.random(copies) < settings.mirrored
        if settings.normalisation == "procrustes":
            if d == 3:
                fill(drawn.later_turn[i], TURN)
            fill(drawn.later_build[i], BUILD)
    return drawn


def jitter(clips: Sequence[np.ndarray], layout: Layout, poses: int, drawn: Jitter) -> np.ndarray:
    """Clips (T, n, d) of any lengths to (clips, 1 + copies, poses, n, d), with the copies varied.

    Time is warped, and each person is turned, resized and shifted apart from the other.
    """
    times = np.linspace(0, 1, poses + 1) ** np.exp(drawn.tempo[..., None])
    out = np.array([resample(x, len(x) * t) for x, t in zip(clips, times, strict=True)])
    for i, person in enumerate(map(_as_slice, layout.people())):
        body = np.ascontiguousarray(out[..., person, :])
        home = middle(body)
        body = shift(body, -home)
        spread = body[:, 0].std(axis=(1, 2, 3))[:, None, None]
        body = _turn_and_resize(body, drawn.turn[:, :, i], drawn.build[:, :, i])
        out[..., person, :] = shift(body, home + spread * drawn.shift[:, :, i])
    if order := layout.mirrored():
        out[drawn.mirrored > 0] = _mirror(out[drawn.mirrored > 0], order)
    return out


def wobble(clips: np.ndarray, drawn: Jitter) -> np.ndarray:
    """Turn and resize (clips, 1 + copies, views, T, n, d) again, since alignment undoes that."""
    return _turn_and_resize(clips, drawn.later_turn, drawn.later_build)


def _turn_and_resize(frames: np.ndarray, angle: np.ndarray, log_size: np.ndarray) -> np.ndarray:
    """One matrix does both. A clip in 2D cannot turn about the vertical."""
    turn = about_vertical(angle) if frames.shape[-1] == 3 else np.eye(2)
    return transform(frames, (turn * np.exp(log_size)[..., None, None]).astype(frames.dtype))


def _as_slice(joints: list[int]) -> slice | list[int]:
    """Joints that follow one another are far quicker to copy as a slice than as a list."""
    first, count = joints[0], len(joints)
    return slice(first, first + count) if joints == list(range(first, first + count)) else joints


def _mirror(frames: np.ndarray, order: list[int]) -> np.ndarray:
    mirrored = frames.take(order, axis=-2)
    mirrored[..., 0] *= -1
    return mirrored
