"""From a set of clips to the array that a network is given.

Views and jitter are other ways in which the same action could have been recorded. Clips differ in
length, so each is first resampled to the same number of poses. After that, a whole block of clips
goes through every step at once.
"""

import math
from typing import NamedTuple

import numpy as np

from minigcn.errors import InputError
from minigcn.settings import FeatureSettings
from minigcn.skeletons.clips import Dataset
from minigcn.skeletons.features import (
    about_vertical,
    align,
    chunk,
    even_weights,
    face_off,
    flat,
    learn_template,
    middle,
    resample,
    shift,
    similarity,
    transform,
)
from minigcn.skeletons.layouts import Layout

POSES = 12  # every clip is resampled to at least this many poses
JITTER_NUMBERS = 30_000_000  # in all copies together: a large set needs few, and has room for few
BLOCK_NUMBERS = 150_000  # in the poses of one block, which bounds the memory that the steps need

Frames = list[np.ndarray] | np.ndarray  # clips (T, n, d) of any lengths, or one (clips, T, n, d)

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
    return [abs(view[:, 0]) for view in views(numbers, layout, kinds)]  # a mirror negates them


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
    shapes = (), (people, d), (people,), (people,), (), (count,), (1,)  # of each field, in order
    drawn = Jitter(*(np.zeros((clips, 1 + copies, *shape), np.float32) for shape in shapes))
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


def jitter(clips: Frames, layout: Layout, poses: int, drawn: Jitter) -> np.ndarray:
    """Clips (T, n, d) of any lengths to (clips, 1 + copies, poses, n, d), with the copies varied.

    Time is warped, and each person is turned, resized and shifted apart from the other.
    """
    times = np.linspace(0, 1, poses + 1) ** np.exp(drawn.tempo[..., None])
    out = np.array([resample(x, len(x) * t) for x, t in zip(clips, times, strict=True)])
    for i, person in enumerate(layout.people()):
        body = out.take(person, axis=-2)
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


def _mirror(frames: np.ndarray, order: list[int]) -> np.ndarray:
    mirrored = frames.take(order, axis=-2)
    mirrored[..., 0] *= -1
    return mirrored


def affordable_copies(data: Dataset, settings: FeatureSettings) -> int:
    """As many jittered copies of `data` as the `settings` ask for and memory allows."""
    count = len(view_orders(data.layout, settings.views))
    one_copy = len(data.clips) * count * data.clips[0].frames[0].size * (settings.chunks + 1)
    return min(settings.jitter, JITTER_NUMBERS // one_copy)


def template_for(data: Dataset, settings: FeatureSettings) -> np.ndarray | None:
    """The pose (n, d) that procrustes learns from `data`, or None for another normalisation."""
    if settings.normalisation != "procrustes":
        return None
    return learn_template([clip.frames for clip in data.clips], settings.rotation)


def describe(
    data: Dataset,
    recipe: FeatureSettings,
    copies: int = 0,
    rng: np.random.Generator | None = None,
    template: np.ndarray | None = None,
    usual_length: int | None = None,
) -> np.ndarray:
    """The features of every joint of every clip.

    Parameters
    ----------
    data : Dataset
    recipe : FeatureSettings
        A whole `Recipe` will do.
    copies : int, default 0
        The number of jittered copies. They follow the clips as they are.
    rng : numpy.random.Generator, optional
        Draws the jitter. The default has seed 0.
    template : (n, d) array, optional
        The pose that procrustes turns each clip onto. By default it is learned from `data`.
    usual_length : int, optional
        The frames against which a duration is measured. By default, the median of `data`.

    Returns
    -------
    (1 + copies, clips, views, n, s) array of float32
        With `time="frames"`, it has one more axis, of `chunks` frames.
    """
    if not data.clips:
        raise InputError(f"{data.name} has no clips")
    template = template_for(data, recipe) if template is None else template
    clips = [clip.frames for clip in data.clips]
    return describe_frames(clips, data.layout, recipe, template, usual_length, copies, rng)


def describe_frames(
    clips: Frames,
    layout: Layout,
    recipe: FeatureSettings,
    template: np.ndarray | None,
    usual_length: int | None,
    copies: int = 0,
    rng: np.random.Generator | None = None,
) -> np.ndarray:
    """`describe`, for the clips' frames alone, and with the template already learned."""
    rng = rng or np.random.default_rng(0)
    lengths = np.array([len(frames) for frames in clips])
    durations = np.log(lengths / (usual_length or np.median(lengths)))
    count = len(view_orders(layout, recipe.views))
    size = 1 + BLOCK_NUMBERS // ((1 + copies) * count * _length(recipe) * clips[0][0].size)
    for start in range(0, len(clips), size):
        block = slice(start, start + size)
        poses = _poses(clips[block], layout, recipe, copies, rng, template)
        X = _by_frame(poses, recipe) if recipe.time == "frames" else _by_chunk(poses, recipe)
        if recipe.duration:  # times the poses' size, so that it keeps its weight in any units
            extra = np.empty_like(X[:, :, :, :, :1])  # one more feature, the same at every joint
            extra.T[...] = durations[block] * poses[:, 0].std(axis=(1, 2, 3, 4))
            X = np.concatenate([X, extra], axis=4)
        if start == 0:
            features = np.empty((1 + copies, len(clips), *X.shape[2:]), dtype=np.float32)
        features[:, block] = X.swapaxes(0, 1)
    return features


def _length(settings: FeatureSettings) -> int:
    """The number of poses that every clip is resampled to. Each chunk gets whole poses."""
    return settings.chunks * math.ceil(POSES / settings.chunks)


def _poses(
    clips: Frames,
    layout: Layout,
    settings: FeatureSettings,
    copies: int,
    rng: np.random.Generator,
    template: np.ndarray | None,
) -> np.ndarray:
    """Some clips, jittered and normalised, as (clips, 1 + copies, views, poses, n, d)."""
    (n, d), length = clips[0].shape[1:], _length(settings)
    count = len(view_orders(layout, settings.views))
    by_first_frame = settings.normalisation == "similarity"
    if by_first_frame:  # that must come before resampling, so each view becomes a clip of its own
        clips = [similarity(x, layout) for one in clips for x in views(one, layout, settings.views)]
    elif isinstance(clips, np.ndarray):  # far from the origin, float32 would round movements away
        clips = shift(clips, -clips[:, 0, 0])
    else:
        clips = [x - x[0, 0] for x in clips]

    if copies:
        drawn = draw_jitter(rng, layout, settings, len(clips), copies, d)
        poses = jitter(clips, layout, length, drawn)
    elif isinstance(clips, np.ndarray):  # all have one length, so one product resamples them
        poses = even_weights(clips.shape[1], length, clips.dtype) @ flat(clips)
    else:
        poses = np.array([even_weights(len(x), length, x.dtype) @ flat(x) for x in clips])
    poses = poses.reshape(len(clips), 1 + copies, length, n, d)

    if by_first_frame:
        return poses.reshape(-1, count, *poses.shape[1:]).swapaxes(1, 2)
    poses = np.stack(views(poses, layout, settings.views), axis=2)
    if template is None:
        return face_off(poses, layout)
    poses = align(poses, template, settings.rotation)
    return wobble(poses, drawn) if copies else poses


def _by_chunk(poses: np.ndarray, settings: FeatureSettings) -> np.ndarray:
    """(..., T, n, d) to (..., n, s): positions in each chunk, then velocities, then the spread."""
    *clips, T, n, d = poses.shape
    features = [chunk(poses, settings.chunks)]
    if settings.velocity:
        velocities = _velocity(T, settings).astype(poses.dtype) @ flat(poses)
        features.append(chunk(velocities.reshape(poses.shape), settings.chunks))
    if settings.spread:  # a mean hides a quick punch, but the deviation over time shows it
        away = _from_mean(T).astype(poses.dtype) @ flat(poses)
        variance = np.einsum("...ti,...ti->...i", away, away) / T
        features.append(settings.spread * np.sqrt(variance).reshape(*clips, n, d))
    return np.concatenate(features, axis=-1)


def _by_frame(poses: np.ndarray, settings: FeatureSettings) -> np.ndarray:
    """(..., T, n, d) to (..., n, s, chunks): the position, velocity and distance from the mean.

    Each of the three is a (T, T) matrix times the poses, so each takes one product.
    """
    *clips, T, n, d = poses.shape
    tracks = [np.eye(T)]
    if settings.velocity:
        tracks.append(_velocity(T, settings))
    if settings.spread:
        tracks.append(settings.spread * _from_mean(T))
    weights = (even_weights(T, settings.chunks, poses.dtype) @ tracks).astype(poses.dtype)
    found = [(flat(poses).mT @ W.T.copy()).reshape(*clips, n, d, -1) for W in weights]
    return np.concatenate(found, axis=-2)


def _velocity(T: int, settings: FeatureSettings) -> np.ndarray:
    """(T, T): from positions to velocities. Time is in whole clips, so T does not change them."""
    return settings.velocity * T * np.asarray(np.gradient(np.eye(T), axis=0))


def _from_mean(T: int) -> np.ndarray:
    """(T, T): from positions to their distances from the mean over time."""
    return np.eye(T) - 1 / T
