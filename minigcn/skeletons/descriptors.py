"""From a set of clips to the array that a network is given.

Clips differ in length, so each is first resampled to the same number of poses. After that, a whole
block of clips goes through every step at once.
"""

import math

import numpy as np

from minigcn.errors import InputError
from minigcn.settings import FeatureSettings
from minigcn.skeletons.clips import Dataset
from minigcn.skeletons.features import (
    align,
    chunk,
    even_weights,
    face_off,
    flat,
    learn_template,
    shift,
    similarity,
)
from minigcn.skeletons.layouts import Layout
from minigcn.skeletons.views import draw_jitter, jitter, view_orders, views, wobble

POSES = 12  # every clip is resampled to at least this many poses
JITTER_NUMBERS = 30_000_000  # in all copies together: a large set needs few, and has room for few
BLOCK_NUMBERS = 150_000  # in the poses of one block, which bounds the memory that the steps need

Frames = list[np.ndarray] | np.ndarray  # clips (T, n, d) of any lengths, or one (clips, T, n, d)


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
            extra = np.empty_like(X[:, :, :, :, :1])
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
        origins = np.tile([frames[0, 0] for frames in clips], n)
        clips = [(flat(x) - o).reshape(x.shape) for x, o in zip(clips, origins, strict=True)]

    if copies:
        drawn = draw_jitter(rng, layout, settings, len(clips), copies, d)
        poses = jitter(list(clips), layout, length, drawn)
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
