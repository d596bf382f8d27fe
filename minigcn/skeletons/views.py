"""Other ways in which the same action could have been recorded."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from minigcn.skeletons.features import about_vertical, middle, resample, shift, transform
from minigcn.skeletons.layouts import Layout

POSES = 12  # a clip is resampled to at least this many poses before it is jittered

# Standard deviations of the jitter
TEMPO = 0.4  # log of the power that warps time, so that the action peaks earlier or later
TURN = 0.3  # radians, for each person about their own centre
BUILD = 0.1  # log of each person's size
SHIFT = 0.3  # of each person's position, in units of their joints' spread


def views(frames: np.ndarray, layout: Layout, kinds: str) -> list[np.ndarray]:
    """The clip itself, and those of its views that exist.

    A view keeps the label only if the classes do not tell person A from B, or left from right.

    Parameters
    ----------
    frames : (..., T, n, d) array
    layout : Layout
        Its joints' names say which side and which person each belongs to.
    kinds : {"none", "swap", "mirror", "swap+mirror"}

    Returns
    -------
    list of 1, 2 or 4 arrays of the shape of `frames`

    Examples
    --------
    >>> hands = np.array([[[-1, 5], [2, 0]]])
    >>> views(hands, Layout(("left_hand", "right_hand")), "mirror")[1]
    array([[[-2,  0],
            [ 1,  5]]])
    """
    found = [frames]
    if "mirror" in kinds and (order := layout.mirrored()):
        found.append(_mirror(frames, order))
    if "swap" in kinds and (order := layout.swapped()):
        found += [view.take(order, axis=-2) for view in found]
    return found


def view_orders(layout: Layout, kinds: str) -> list[np.ndarray]:
    """For each of the `views`, which of the recorded joints each of its nodes shows.

    Examples
    --------
    >>> view_orders(Layout(("a_head", "b_head")), "swap")
    [array([0, 1]), array([1, 0])]
    """
    numbers = np.arange(len(layout.joints))[:, None]
    return [abs(view[:, 0]) for view in views(numbers, layout, kinds)]


class Jitter(NamedTuple):
    """The random numbers that vary one clip. The first copy's are 0: it is the clip as it is."""

    tempo: np.ndarray  # (1 + copies,)
    shift: np.ndarray  # (people, 1 + copies, d)
    turn: np.ndarray  # (people, 1 + copies)
    build: np.ndarray  # (people, 1 + copies)
    mirrored: np.ndarray  # (1 + copies,), true or false


class Wobble(NamedTuple):
    """The random numbers that vary one clip after its alignment. The first copy's are 0."""

    turn: np.ndarray  # (1 + copies, views)
    build: np.ndarray  # (1 + copies, 1)


def jitter(
    frames: np.ndarray,
    layout: Layout,
    poses: int,
    copies: int,
    rng: np.random.Generator,
    mirrored: float = 0.0,
    tempo: float = TEMPO,
) -> np.ndarray:
    """One clip, and then randomly varied copies of it.

    Parameters
    ----------
    frames : (T, n, d) array
    layout : Layout
        Each of its people is turned, resized and shifted apart from the other.
    poses : int
        The number of poses that each copy is resampled to.
    copies : int
    rng : numpy.random.Generator
    mirrored : float, default 0
        The share of the copies that is mirrored too. With well under half, the hand that is
        usually used stays a clue, which a mirror view would hide.
    tempo : float, default 0.4
        How strongly time is warped.

    Returns
    -------
    (1 + copies, poses, n, d) array

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> jitter(rng.random((30, 2, 3)), Layout(("head", "hand")), 12, 4, rng).shape
    (5, 12, 2, 3)
    """
    drawn = draw_jitter(rng, layout, frames.shape[-1], copies, mirrored, tempo)
    return apply_jitter([frames], layout, poses, [drawn])[0]


def draw_jitter(
    rng: np.random.Generator, layout: Layout, d: int, copies: int, mirrored: float, tempo: float
) -> Jitter:
    """The random half of `jitter`. Seeded results depend on the order of these draws."""
    noise, zeros = partial(_noise, rng, copies), np.zeros(1 + copies, np.float32)
    warp, flip = noise(tempo), zeros.astype(bool)
    each_person = [
        (noise(SHIFT, d), noise(TURN) if d == 3 else zeros, noise(BUILD)) for _ in layout.people()
    ]
    if layout.mirrored():
        flip[1:] = rng.random(copies) < mirrored
    shifts, turns, builds = map(np.array, zip(*each_person, strict=True))
    return Jitter(warp, shifts, turns, builds, flip)


def apply_jitter(
    clips: Sequence[np.ndarray], layout: Layout, poses: int, drawn: Sequence[Jitter]
) -> np.ndarray:
    """The other half: clips (T, n, d) of any lengths, to (clips, 1 + copies, poses, n, d)."""
    every = Jitter(*map(np.array, zip(*drawn, strict=True)))  # each field gains an axis of clips
    times = np.linspace(0, 1, poses + 1) ** np.exp(every.tempo[..., None])
    out = np.array([resample(x, len(x) * t) for x, t in zip(clips, times, strict=True)])
    for i, person in enumerate(map(_as_slice, layout.people())):
        body = np.ascontiguousarray(out[..., person, :])
        home = middle(body)
        body = shift(body, -home)
        spread = body[:, 0].std(axis=(1, 2, 3))[:, None, None]
        body = transform(body, _turn_and_resize(every.turn[:, i], every.build[:, i], body))
        out[..., person, :] = shift(body, home + spread * every.shift[:, i])
    if order := layout.mirrored():
        out[every.mirrored] = _mirror(out[every.mirrored], order)
    return out


def wobble(copies: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Every copy but the first, turned and resized a little.

    Alignment undoes what `jitter` did to a clip as a whole, so this does it again afterwards.

    Parameters
    ----------
    copies : (1 + copies, views, T, n, d) array
    rng : numpy.random.Generator

    Examples
    --------
    >>> varied = wobble(np.ones((2, 1, 1, 1, 3)), np.random.default_rng(0))
    >>> (varied == 1).all(axis=(1, 2, 3, 4))
    array([ True, False])
    """
    drawn = draw_wobble(rng, copies.shape[-1], len(copies) - 1, copies.shape[1])
    return apply_wobble(copies[None], [drawn])[0]


def draw_wobble(rng: np.random.Generator, d: int, copies: int, views: int) -> Wobble:
    """The random half of `wobble`."""
    noise, zeros = partial(_noise, rng, copies), np.zeros((1 + copies, views), np.float32)
    return Wobble(noise(TURN, views) if d == 3 else zeros, noise(BUILD, 1))


def apply_wobble(clips: np.ndarray, drawn: Sequence[Wobble]) -> np.ndarray:
    """The other half, for many clips: (clips, 1 + copies, views, T, n, d)."""
    turns, builds = map(np.array, zip(*drawn, strict=True))
    return transform(clips, _turn_and_resize(turns, builds, clips))


def _noise(rng: np.random.Generator, copies: int, scale: float, *shape: int) -> np.ndarray:
    """Normal draws for each copy, and zeros for the clip itself, which comes first."""
    draws = scale * rng.standard_normal((1 + copies, *shape), dtype=np.float32)
    draws[0] = 0
    return draws


def _turn_and_resize(angle: np.ndarray, log_size: np.ndarray, like: np.ndarray) -> np.ndarray:
    """(..., d, d): one matrix that does both. A clip in 2D cannot turn about the vertical."""
    turn = about_vertical(angle) if like.shape[-1] == 3 else np.eye(like.shape[-1])
    return (turn * np.exp(log_size)[..., None, None]).astype(like.dtype)


def _as_slice(joints: list[int]) -> slice | list[int]:
    """Joints that follow one another are far quicker to copy as a slice than as a list."""
    first, count = joints[0], len(joints)
    return slice(first, first + count) if joints == list(range(first, first + count)) else joints


def _mirror(frames: np.ndarray, order: list[int]) -> np.ndarray:
    mirrored = frames.take(order, axis=-2)
    mirrored[..., 0] *= -1
    return mirrored
