"""Long recordings as short windows. A window has the label of its middle frame."""

from dataclasses import replace

import numpy as np

from minigcn.skeletons.clips import Clip, Dataset
from minigcn.skeletons.gaps import for_windows, stretches

OVERLAP = 8  # about how many training windows each frame falls in
FEWEST = 1000  # windows start closer together if there would be fewer than this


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


def cut(data: Dataset, size: int) -> Dataset:
    """Windows to learn from. Those of one recording share a group, so no split parts them."""
    recordings = [part for clip in for_windows(data, size).clips for part in stretches(clip, size)]
    frames = sum(len(clip.frames) for clip in recordings)
    step, clips = max(1, min(size // OVERLAP, frames // FEWEST)), []
    for clip in recordings:
        windows, labels = Sliding(size, size // 2).push(clip.frames, last=True), clip.frame_labels
        for t, (label, row) in enumerate(zip(labels, clip.frame_rows.tolist(), strict=True)):
            if t % step == 0 or label != labels[t - 1]:  # so that no short span is stepped over
                name = f"{clip.name}[{row}]"
                clips.append(Clip(name, windows[t], label or None, clip.group or clip.name))
    return replace(data, clips=tuple(clips))
