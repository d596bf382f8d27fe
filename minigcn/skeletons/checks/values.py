"""Numbers that are not positions: a confidence, a code for "missing", and repeats as padding."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from minigcn.skeletons.checks.naming import named
from minigcn.skeletons.clips import Dataset


def confidence_as_z(data: Dataset) -> Iterator[str]:
    """A z from 0 to 1 that sits near 1, or is tiny beside x and y, or jumps while they glide."""
    clips = [clip.frames for clip in data.clips]
    if clips[0].shape[-1] == 2 or not all(
        0 <= f[..., 2].min() <= f[..., 2].max() <= 1 for f in clips
    ):
        return
    frames = np.concatenate([f[:200] for f in clips[:200]])
    steps = np.concatenate([np.abs(np.diff(f[:200], axis=0)) for f in clips[:200]])
    z, xy = frames[..., 2], frames[..., :2]
    jumps = steps.size and steps[..., 2].mean() > 4 * steps[..., :2].mean()
    if np.ptp(z) and (
        jumps or xy.std(axis=1).mean() > 10 or np.median(z) > 0.75 and z.max() > 0.97
    ):
        yield (
            "In every clip, the third value of each joint lies between 0 and 1 and behaves like a "
            "confidence, but it is read as z. If it is one, give --third confidence "
            '(in Python, third="confidence").'
        )


def on_values(data: Dataset, window: int) -> Iterator[str]:
    """The doubts that hold in training and in prediction alike."""
    yield from confidence_as_z(data)
    codes = [_missing_code(clip.frames) for clip in data.clips]
    for code, _ in Counter(code for code in codes if code is not None).most_common(2):
        yield (
            f'{code:g} is likely a code for "missing": joints are at {code:g} on every axis in '
            f"{named(data, [one == code for one in codes])}. If it is, give --missing={code:g} "
            f"(in Python, missing={code:g})."
        )
    if not window and any(padded := [_is_padded(clip.frames) for clip in data.clips]):
        yield (
            f"Frames repeat exactly, as padding does, in {named(data, padded)}. That distorts "
            "the action. Cut the repeats off, or pad with NaN or zeros, which are dropped."
        )


def _missing_code(frames: np.ndarray) -> float | None:
    """A round number that fills all of a joint's axes, far from every other position."""
    x = frames[..., 0]
    if not (x == frames[..., 1]).any():  # a quick test, which clears nearly every clip
        return None
    flat = (frames == x[..., None]).all(axis=-1) & (x != 0) & ((x % 1 == 0) | (abs(x) > 99))
    if not flat.any() or flat.all():
        return None
    low, high = frames[~flat].min(axis=0), frames[~flat].max(axis=0)
    margin = (high - low).max() / 4
    for code, _ in Counter(x[flat].tolist()).most_common(3):
        outside = ((code < low - margin) | (code > high + margin)).any()
        if outside or (code == -1 and (low.min() >= 0 or (frames % 1 != 0).mean() > 0.5)):
            return code
    return None


def _is_padded(frames: np.ndarray) -> bool:
    """Whether a clip that moves is played again, or has an end held for a quarter of its length."""
    x = frames[:, -1, 0]
    # A quick test on one coordinate: with padding, its first or its last value occurs again.
    if np.count_nonzero(x == x[0]) + np.count_nonzero(x == x[-1]) == 2:
        return False
    first, last = ((frames == frames[t]).all(axis=(1, 2)) for t in (0, -1))
    if first.all():
        return False
    if max(first.argmin(), last[::-1].argmin()) > max(3, len(frames) / 4):
        return True
    again = [t for t in np.flatnonzero(first[:-2])[1:] if not first[t - 1]][:10]
    return any(np.array_equal(frames[t:], frames[:-t]) and not first[t:].all() for t in again)
