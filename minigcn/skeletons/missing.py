"""The one policy for missing joints. A joint is missing if it holds a NaN, or is all zeros.

One or two joints that are zero in every frame of every clip are not missing: they are the origin.

1. Frames with no joint at all are dropped from the start and the end of a clip: they are padding.
2. A gap in a joint's track is interpolated linearly. At either end, the nearest position is held.
3. A joint that a clip never shows sits at the centre of the others, frame by frame.
4. A clip that shows no joint is left out.

A clip remembers what was filled in, as `seen`, so that a long absence can be told from a short gap.
"""

from dataclasses import replace

import numpy as np

from minigcn.errors import InputError, some
from minigcn.skeletons.clips import Dataset

INTERPOLATED = "Missing positions interpolated in time"


def is_seen(frames: np.ndarray) -> np.ndarray:
    """(frames, joints): False where a joint is missing.

    >>> is_seen(np.array([[[1, 0], [0, 0], [np.nan, 2]]]))
    array([[ True, False, False]])
    """
    return frames.any(axis=-1) & ~np.isnan(frames).any(axis=-1)


def origins(dataset: Dataset) -> np.ndarray:
    """(joints,): True for a joint that the others are measured from, such as a hand's wrist."""
    zero = np.ones(len(dataset.layout.joints), dtype=bool)
    for clip in dataset.clips:
        zero &= ~clip.frames[is_seen(clip.frames).any(axis=1)].any(axis=(0, 2))
    # Two hands may each have an origin. More joints at zero are a hand or a person that is absent.
    return zero & (zero.sum() == 1 or zero.sum() == 2 and zero.mean() < 0.5)


def with_origins(dataset: Dataset, origin: np.ndarray) -> Dataset:
    """Put the joints that a model knows as its `origin` (joints,) at zero, wherever unseen."""
    clips = []
    for clip in dataset.clips:
        if clip.seen is not None:
            zero = np.outer(clip.seen.any(axis=1), origin) & ~clip.seen
            frames = np.where((origin & ~clip.seen)[..., None], 0, clip.frames)
            clip = replace(clip, frames=frames, seen=clip.seen | zero)
        clips.append(clip)
    return replace(dataset, clips=tuple(clips))


def fill(frames: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """(frames, joints, 2 or 3): a copy, with a position wherever `seen` is False.

    >>> frames = np.array([[[1.0, 1]], [[0, 0]], [[3, 5]]])
    >>> fill(frames, is_seen(frames))[1]
    array([[2., 3.]])
    """
    frames, time, ever = frames.copy(), np.arange(len(frames)), seen.any(axis=0)
    for joint in np.flatnonzero(ever & ~seen.all(axis=0)):
        known = seen[:, joint]
        for track in frames[:, joint].T:
            track[~known] = np.interp(time[~known], time[known], track[known])
    frames[:, ~ever] = frames[:, ever].mean(axis=1, keepdims=True)
    return frames


def fill_alone(frames: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Like `fill`, for separate poses: a missing joint sits at the centre of its own pose.

    >>> frames = np.array([[[1.0, 1], [0, 0], [3, 5]]])
    >>> fill_alone(frames, is_seen(frames))[0, 1]
    array([2., 3.])
    """
    known = seen[..., None]
    centres = np.where(known, frames, 0).sum(axis=1) / known.sum(axis=1, dtype=frames.dtype)
    return np.where(known, frames, centres[:, None])


def fill_missing(dataset: Dataset) -> Dataset:
    """Apply the policy to every clip, and add what it did to the notes."""
    clips, left_out, origin = [], [], origins(dataset)
    dropped = interpolated = centred = total = 0
    for clip in dataset.clips:
        seen = is_seen(clip.frames)
        shown = np.flatnonzero(seen.any(axis=1))
        if len(shown) == 0:
            left_out.append(clip.name)
            continue
        seen[shown] |= origin
        if not seen.all():
            span = slice(shown[0], shown[-1] + 1)
            seen, ever = seen[span], seen.any(axis=0)
            dropped += len(clip.frames) - len(seen)
            interpolated += int(np.sum(~seen[:, ever]))
            centred += seen[:, ~ever].size
            clip = clip.part(span)
            clip = replace(clip, frames=fill(clip.frames, seen), seen=seen)
        total += seen.size
        clips.append(clip)

    unusable = f"no rows, or only empty, NaN or all-zero joints, in {some(left_out, 5)}"
    if not clips:
        raise InputError(f"{dataset.name}: no usable clip: {unusable}")
    notes = list(dataset.notes)
    if interpolated:
        notes.append(f"{INTERPOLATED}: {interpolated:,} of {total:,}.")
    if centred:
        notes.append(
            f"Missing positions put at the centre of the other joints: {centred:,} of {total:,}. "
            "Their clip never shows those joints."
        )
    if dropped:
        notes.append(f"Empty frames dropped from the start or end of a clip: {dropped:,}.")
    if left_out:
        notes.append(f"Clips left out ({len(left_out):,}): {unusable}.")
    return replace(dataset, clips=tuple(clips), notes=tuple(notes))
