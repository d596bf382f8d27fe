"""From a clip of any length to the paper's node descriptors: normalise it, then chunk it."""

import numpy as np

from minigcn.errors import InputError
from minigcn.skeletons.layouts import Layout


def chunk(frames: np.ndarray, chunks: int) -> np.ndarray:
    """(T, n, d) to (n, chunks × d): each joint's mean position in equal spans of time.

    Frame t lasts from t/T to (t + 1)/T, and counts towards a chunk by how much of it falls there.
    So any T works, fewer frames than chunks too, and repeating every frame changes nothing.
    """
    T, n, d = frames.shape
    if T < 1 or chunks < 1:
        raise InputError(f"need at least one frame and one chunk, got {T} and {chunks}")
    t, m = np.arange(T), np.arange(chunks)[:, None]
    # In units of 1 / (T chunks), a frame lasts `chunks` and a chunk lasts T.
    shared = np.minimum((t + 1) * chunks, (m + 1) * T) - np.maximum(t * chunks, m * T)
    means = np.maximum(shared, 0) / T @ frames.reshape(T, n * d)
    return means.reshape(chunks, n, d).transpose(1, 0, 2).reshape(n, chunks * d)


def centre(frames: np.ndarray) -> np.ndarray:
    """(T, n, d): the clip with its mean position at the origin."""
    return frames - frames.mean(axis=(0, 1))


def similarity(frames: np.ndarray, layout: Layout) -> np.ndarray:
    """(T, n, d): one shift, rotation and scale for the clip, set by the first person's first pose.

    Their shoulder midpoint goes to the origin, their shoulders along x with width 1, and their
    torso along y.
    """
    index = {name.removeprefix("a_"): i for i, name in enumerate(layout.joints)}
    below = [index[name] for name in ("torso",) if name in index] or [
        index[name] for name in ("left_hip", "right_hip") if name in index
    ]
    if not (below and "left_shoulder" in index and "right_shoulder" in index):
        raise InputError(
            "similarity normalisation needs joints named left_shoulder, right_shoulder, and "
            "torso or left_hip and right_hip; the default recipe needs none"
        )
    left, right = frames[0, index["left_shoulder"]], frames[0, index["right_shoulder"]]
    origin, across = (left + right) / 2, right - left
    x, width = _unit(across), np.linalg.norm(across)
    up = origin - frames[0, below].mean(axis=0)
    y = _unit(up - (up @ x) * x)
    if not (x.any() and y.any()):  # the three joints are in a line: they define no axes
        return frames - origin
    axes = np.stack([x, y, np.cross(x, y)] if len(x) == 3 else [x, y])
    return (frames - origin) @ axes.T / width


def _unit(v: np.ndarray) -> np.ndarray:
    return v / np.linalg.norm(v) if v.any() else v
