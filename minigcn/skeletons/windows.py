"""Long recordings as short windows. A window has the label of its middle frame.

A recording has gaps where nobody is in view, rows are empty, or frame numbers are skipped. A short
gap is bridged. A long one parts the recording into stretches, and no window or span reaches from
one stretch into the next.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from minigcn.skeletons.clips import Clip, Dataset
from minigcn.skeletons.missing import INTERPOLATED, fill_alone

LONGEST_GAP = 15  # frames that are bridged: half a second, at 30 frames a second
OVERLAP = 8  # about how many training windows each frame falls in
FEWEST = 1000  # windows start closer together if there would be fewer than this


def pace(rate: float | None, usual: float | None) -> float:
    """The frames at this `rate` for each one at the `usual` rate: 1 if alike or unknown."""
    return rate / usual if rate and usual and not 0.87 < rate / usual < 1.15 else 1


def usual_rate(data: Dataset) -> float | None:
    """The median frame rate, of the clips that have one."""
    rates = [clip.rate for clip in data.clips if clip.rate]
    return float(np.quantile(rates, 0.5, method="lower")) if rates else None


def longest_gap(window: int) -> int:
    """With a window of 1, rows are separate poses, and one says nothing about the next."""
    return 0 if window == 1 else LONGEST_GAP


def for_windows(data: Dataset, window: int) -> Dataset:
    """The recordings as a window sees them: without the frames of any long absence.

    With a window of 1, each pose's missing joints are filled in afresh, from that pose alone.
    """
    clips = tuple(_attended(clip, window) for clip in data.clips)
    absent = sum(len(a.frames) - len(b.frames) for a, b in zip(data.clips, clips, strict=True))
    notes = list(data.notes)
    if window == 1:  # the reader's interpolation is undone
        notes = [x.replace(INTERPOLATED, "Missing positions, never interpolated") for x in notes]
    if absent:
        notes.append(f"Frames with nobody in them, which are in no span and no score: {absent:,}.")
    return replace(data, clips=clips, notes=tuple(notes))


def _attended(clip: Clip, window: int) -> Clip:
    if clip.seen is None or not (present := np.asarray(clip.seen.any(axis=1))).any():
        return clip
    if window == 1:
        alone = fill_alone(clip.frames[present], clip.seen[present])
        return replace(clip.part(present), frames=alone)
    times, keep = np.flatnonzero(present), np.ones_like(present)
    for i in np.flatnonzero(_long_gaps(clip, times, window)):
        keep[times[i] + 1 : times[i + 1]] = False
    return clip if keep.all() else clip.part(keep)


def stretches(clip: Clip, window: int) -> list[Clip]:
    """The parts between the long gaps, of a clip that has been through `for_windows`."""
    breaks = 1 + np.flatnonzero(_long_gaps(clip, np.arange(len(clip.frames)), window))
    return [clip.part(slice(*ends)) for ends in pairwise([0, *breaks, len(clip.frames)])]


def frame_step(clip: Clip) -> int:
    """How far apart the file's frame numbers usually are. Some keep only every fifth frame."""
    if clip.numbers is None or len(clip.numbers) < 2:
        return 1
    return int(np.quantile(np.diff(clip.numbers), 0.5, method="lower"))


def _long_gaps(clip: Clip, frames: np.ndarray, window: int) -> np.ndarray:
    """(len(frames) − 1,): whether a long gap lies between each of `frames` and the next."""
    long = np.diff(clip.frame_rows[frames]) - 1 > longest_gap(window)
    if clip.numbers is not None:
        long |= np.diff(clip.numbers[frames]) / frame_step(clip) - 1 > LONGEST_GAP
    return long


class Sliding:
    """Takes a sequence in pieces, and gives the `size` items around each item once they are in.

    An item has `before` items ahead of it in its window. The two ends of the sequence are held.
    """

    def __init__(self, size: int, before: int) -> None:
        self.size, self.before = size, before
        self.tail: np.ndarray | None = None  # the latest items, which later windows still need

    def push(self, items: np.ndarray, last: bool = False) -> np.ndarray:
        """(items, …) to (windows, size, …). `last` says that the sequence ends with these."""
        if self.tail is None and len(items):
            self.tail = np.repeat(items[:1], self.before, axis=0)
        if self.tail is not None:
            items = np.concatenate([self.tail, items])
            if last:
                items = np.concatenate([items, *[items[-1:]] * (self.size - 1 - self.before)])
            self.tail = items[max(0, len(items) - self.size + 1) :]
        if len(items) < self.size:
            return np.empty((0, self.size, *items.shape[1:]), items.dtype)
        windows = np.lib.stride_tricks.sliding_window_view(items, self.size, axis=0)
        return np.moveaxis(windows, -1, 1)


def cut(data: Dataset, size: int, rate: float | None = None) -> Dataset:
    """Windows to learn from. Those of one recording share a group, so no split parts them.

    `size` counts frames at this `rate`, by default the median. At others, a window lasts as long.
    """
    recordings = [part for clip in for_windows(data, size).clips for part in stretches(clip, size)]
    frames, rate = sum(len(clip.frames) for clip in recordings), rate or usual_rate(data)
    clips, usual_step = [], max(1, min(size // OVERLAP, frames // FEWEST))
    for clip in recordings:
        own = size if size == 1 else max(2, round(size * pace(clip.rate, rate)))
        step = max(1, usual_step * own // size)
        windows, labels = Sliding(own, own // 2).push(clip.frames, last=True), clip.frame_labels
        for t, (label, row) in enumerate(zip(labels, clip.frame_rows.tolist(), strict=True)):
            if t % step == 0 or label != labels[t - 1]:  # so that no short span is stepped over
                name, group = f"{clip.name}[{row}]", clip.group or clip.name
                clips.append(Clip(name, windows[t], label or None, group, start=row))
    return replace(data, clips=tuple(clips))


def apart(data: Dataset, window: int) -> list[int]:
    """The places of windows from `cut` that share no frame. With no window, those of all clips."""
    places: list[int] = []
    for i, clip in enumerate(data.clips):
        if not (window and places and 0 < clip.start - data.clips[places[-1]].start < window):
            places.append(i)
    return places
