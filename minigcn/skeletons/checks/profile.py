"""What the training clips were like: a few numbers, against which new clips are checked."""

from dataclasses import dataclass

import numpy as np

from minigcn.skeletons.clips import Dataset


@dataclass(frozen=True)
class Profile:
    """A summary of the training clips. `profile_of` makes one, and a saved model keeps it."""

    sizes: tuple[float, float, float]  # the least, the median and the greatest size of a body
    usual_length: int  # the median number of frames in a clip
    longest: int  # the most frames in a clip
    heights: tuple[float, ...]  # each joint's mean y, in a body of size 1
    uprightness: tuple[float, float]  # the least and the median: see `uprightness`
    origins: tuple[bool, ...]  # whether each joint is always at zero


def profile_of(data: Dataset, window: int = 0) -> Profile:
    """The profile of these clips. With a `window`, that is their length."""
    poses, sizes = postures(data)
    heights = poses[..., 1].mean(axis=0)
    lengths = [window or len(clip.frames) for clip in data.clips]
    least, usual, most = np.quantile(sizes, [0, 0.5, 1]).tolist()
    lowest, typical = np.quantile(uprightness(poses, heights), [0, 0.5]).tolist()
    at_zero = ~np.any([clip.frames.any(axis=(0, 2)) for clip in data.clips], axis=0)
    return Profile(
        (least, usual, most),
        round(np.median(lengths)),
        max(lengths),
        tuple(heights.tolist()),
        (lowest, typical),
        tuple(at_zero.tolist()),
    )


def postures(data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Each clip's mean pose (n, d), with each person centred and of size 1, and its true size.

    A body's size is the root mean square distance of its joints from their centre.
    """
    belongs = np.array([np.isin(range(len(data.layout.joints)), p) for p in data.layout.people()])
    mean_over = belongs / belongs.sum(axis=1, keepdims=True)  # (people, n)
    poses, sizes = [], []
    for clip in data.clips:
        frames = clip.frames[:: 1 + len(clip.frames) // 500]
        bodies = (frames - belongs.T @ (mean_over @ frames)) * belongs.sum(axis=0)[:, None]
        squares = np.sort(np.vecdot(bodies, bodies) @ mean_over.T, axis=0)  # (frames, people)
        # Take the median over time, and then the larger person, since the other may be absent.
        sizes.append(squares[len(frames) // 2].max() ** 0.5)
        poses.append(bodies.sum(axis=0) / (len(frames) * (sizes[-1] or 1)))
    return np.array(poses), np.array(sizes)


def uprightness(poses: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """(clips,): 1 if the joints that are usually high are high, 0 on its side, −1 upside down."""
    up = heights @ poses  # (clips, d): the direction in which those joints lie
    return up[:, 1] / np.maximum(np.linalg.norm(up, axis=1), 1e-12)


def lacks_a_part(dataset: Dataset) -> np.ndarray:
    """(clips,): True where a clip never shows half or more of one side, or of one person.

    Such a part is absent, as the second hand is from a sign that is made with one.
    """
    layout, lacking = dataset.layout, np.zeros(len(dataset.clips), dtype=bool)
    sides = [[j for j, name in enumerate(layout.joints) if s in name] for s in ("left", "right")]
    parts = (sides if layout.mirrored() else []) + (layout.people() if layout.swapped() else [])
    for i, clip in enumerate(dataset.clips):
        if clip.seen is not None:
            never = np.asarray(~clip.seen.any(axis=0))
            lacking[i] = any(never[part].sum() >= max(2, len(part) / 2) for part in parts)
    return lacking
