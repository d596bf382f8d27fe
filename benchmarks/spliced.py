"""Long recordings of whole bodies, spliced from real clips. windows.py scores models on them.

The poses are real, and the joins are synthetic. Each recording holds the clips of one performer in
a random order. Every clip is moved to where the last one ended, and a few frames glide between
the two, so that no jump gives a boundary away.
"""

from dataclasses import replace

import numpy as np

from minigcn.skeletons.clips import Clip, Dataset

ACTIONS = 10  # in one recording
REST = "none"


def splice(data: Dataset, rest: bool, seed: int = 0, classes: list[str] | None = None) -> Dataset:
    """With `rest`, the performer idles between actions, and every fourth class counts as rest too.

    Rest in a real recording is seldom still, which is what those classes stand for. A test set
    is given its training set's `classes`, so that the same ones count as rest in both.
    """
    rng, recordings = np.random.default_rng(seed), []
    resting = (classes or data.classes)[3::4] if rest else []
    usual = int(np.median([len(clip.frames) for clip in data.clips]))
    for group in sorted({clip.group for clip in data.clips}):
        own = [clip for clip in data.clips if clip.group == group and len(clip.frames) > 4]
        for part in np.array_split(rng.permutation(len(own)), max(1, len(own) // ACTIONS)):
            pieces, labels = [], []
            for clip in (own[i] for i in part):
                frames = clip.frames
                label = REST if clip.label in resting else clip.label
                if pieces:
                    last = pieces[-1][-1]
                    frames = frames + (last.mean(axis=0) - frames[0].mean(axis=0))
                    gap = rng.integers(usual // 4, usual + 1) if rest else max(2, usual // 8)
                    pieces.append(glide(last, frames[0], gap, rng))
                    half = [labels[-1]] * (gap // 2) + [label] * (gap - gap // 2)
                    labels += [REST] * gap if rest else half
                pieces.append(frames)
                labels += [label] * len(frames)
            frames, name = np.concatenate(pieces).astype(np.float32), f"{group}/{len(recordings)}"
            recordings.append(Clip(name, frames, group=group, row_labels=tuple(labels)))
    return replace(data, clips=tuple(recordings), official_folds=())


def glide(start, end, count, rng):
    """(count, n, d): from one pose to another, smoothly, with a tracker's tremble."""
    share = (1 - np.cos(np.linspace(0, np.pi, count + 2)[1:-1, None, None])) / 2
    tremble = rng.normal(0, 0.01 * start.std(axis=0).mean(), (count, *start.shape))
    return start + share * (end - start) + tremble
