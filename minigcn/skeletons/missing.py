"""The one policy for missing joints. A joint is missing if it holds a NaN, or is all zeros.

So is one that holds a code such as −9999, far from the real positions. One or two joints that are
zero in every frame of every clip are not missing: they are the origin.

1. Frames with no joint at all are dropped from the start and the end of a clip: they are padding.
2. A gap in a joint's track is interpolated linearly. At either end, the nearest position is held.
3. A joint that a clip never shows sits at the centre of the others, frame by frame.
4. A clip that shows no joint is left out.

A clip remembers what was filled in, as `seen`, so that a long absence can be told from a short gap.
"""

from dataclasses import replace

import numpy as np

from minigcn.errors import InputError, some
from minigcn.skeletons.clips import Clip, Dataset

INTERPOLATED = "Missing positions interpolated in time"
NINES = (999, 9999, 99_999, 999_999)


def is_seen(frames: np.ndarray) -> np.ndarray:
    """(frames, joints): False where a joint is missing."""
    return frames.any(axis=-1) & ~np.isnan(frames).any(axis=-1)


def is_coded(frames: np.ndarray) -> np.ndarray:
    """(frames, joints): True where a joint holds a number that stands for "missing".

    A code is a row of nines on any axis, a depth of 0 or −1, or one negative or large number on
    every axis. It lies far outside the other positions. Only −1 on every axis need not, if those
    are fractions or all positive.
    """
    coded = np.zeros(frames.shape[:2], dtype=bool)
    ends = [end.reduce(frames, axis=None, initial=0) for end in (np.fmin, np.fmax)]  # NaN aside
    same = frames[frames[..., 0] == frames[..., 1]]
    same = same[same[:, 0] == same[:, -1], 0]  # the values that fill every axis of a joint
    alone = [end for end in ends if abs(end) in NINES]  # these need not fill every axis
    seen = is_seen(frames)
    if frames.shape[-1] == 3:  # as a depth camera writes, where it has measured nothing
        alone += [depth for depth in (0, -1) if (frames[seen, 2] == depth).any()]
    codes = [*alone, *set(same[(same % 1 == 0) & (same < 0) | (same < -9) | (same >= 999)])]
    if not codes or not len(real := frames[seen & ~np.isin(frames, codes).any(-1)]):
        return coded
    low, high = real.min(axis=0), real.max(axis=0)
    margin = (high - low).max() / 4
    for code in codes:
        holds, far = frames == code, (code < low - margin) | (code > high + margin)
        if far.any() or (code == -1 and (low.min() >= 0 or np.mean(real % 1 != 0) > 0.5)):
            coded |= holds.all(axis=-1) | ((holds & far).any(axis=-1) & (code in alone))
    return coded & seen


def unpadded(clip: Clip) -> Clip:
    """The clip, less any padding: its first or last frame held, or all of it played again.

    Real positions tremble. Where they do not, frames may well repeat, and none is cut.
    """
    frames = clip.frames
    is_first, is_last = ((frames == frames[t]).all(axis=(1, 2)) for t in (0, -1))
    held_first, held_last = is_first.argmin(), is_last[::-1].argmin()  # the frames at each end
    start = held_first - 1 if held_first > 2 else 0  # some trackers give their first frame twice
    end = len(frames) - held_last + 1
    for t in np.flatnonzero(is_first[:-1] & ~is_first[1:])[1:10]:  # where it might start again
        if t > start + 2 and np.array_equal(frames[t:], frames[:-t]):
            end = min(end, t)
    kept = frames[start:end]
    if not 1 < len(kept) < len(frames) or (kept[1:] == kept[:-1]).all(-1).mean() > 0.25:
        return clip
    return clip.part(slice(start, end))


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
        if clip.seen is not None and origin.any():
            zero = np.outer(clip.seen.any(axis=1), origin) & ~clip.seen
            frames = np.where((origin & ~clip.seen)[..., None], 0, clip.frames)
            clip = replace(clip, frames=frames, seen=clip.seen | zero)
        clips.append(clip)
    return replace(dataset, clips=tuple(clips))


def fill(frames: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """(frames, joints, 2 or 3): a copy, with a position wherever `seen` is False."""
    frames, time, ever = frames.copy(), np.arange(len(frames)), seen.any(axis=0)
    for joint in np.flatnonzero(ever & ~seen.all(axis=0)):
        known = seen[:, joint]
        for track in frames[:, joint].T:
            track[~known] = np.interp(time[~known], time[known], track[known])
    frames[:, ~ever] = frames[:, ever].mean(axis=1, keepdims=True)
    return frames


def fill_alone(frames: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Like `fill`, for separate poses: a missing joint sits at the centre of its own pose."""
    known = seen[..., None]
    centres = np.where(known, frames, 0).sum(axis=1) / known.sum(axis=1, dtype=frames.dtype)
    return np.where(known, frames, centres[:, None])


def fill_missing(dataset: Dataset) -> Dataset:
    """Apply the policy to every clip, and add what it did to the notes."""
    clips, left_out, origin, codes = [], [], origins(dataset), set()
    dropped = interpolated = centred = total = 0
    for clip in dataset.clips:
        seen = is_seen(clip.frames)
        if "missing" not in dataset.given and (coded := is_coded(clip.frames)).any():
            first, usual = clip.frames[coded][0], clip.frames[seen & ~coded].mean(axis=0)
            codes.add(f"{first[abs(first - usual).argmax()]:g}")
            seen &= ~coded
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
    if codes:
        notes.append(
            f'Taken as a code for "missing": {some(sorted(codes), 3)}. If that is a real position, '
            f"give missing={-9999 if '0' in codes else 0}."
        )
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
