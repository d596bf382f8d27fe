"""From a clip of any length to the paper's node descriptors: normalise it, then chunk it."""

import numpy as np

from minigcn.errors import InputError
from minigcn.skeletons.layouts import Layout


def resample(frames: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """(..., T, n, d) to (..., M, n, d): the mean pose between each two of (..., M + 1) times.

    Frame t lasts from time t to t + 1, and counts towards a span by how much of it falls there.
    """
    T, n, d = frames.shape[-3:]
    t, start, end = np.arange(T), edges[..., :-1, None], edges[..., 1:, None]
    shared = np.maximum(np.minimum(t + 1, end) - np.maximum(t, start), 0)  # (..., M, T)
    weights = (shared / shared.sum(axis=-1, keepdims=True)).astype(np.result_type(frames, "f4"))
    means = weights @ frames.reshape(*frames.shape[:-2], n * d)
    return means.reshape(*means.shape[:-1], n, d)


def chunk(frames: np.ndarray, chunks: int) -> np.ndarray:
    """(..., T, n, d) to (..., n, chunks × d): each joint's mean position in equal spans of time.

    Any T works, fewer frames than chunks too, and repeating every frame changes nothing.
    """
    T = frames.shape[-3]
    if T < 1 or chunks < 1:
        raise InputError(f"need at least one frame and one chunk, got {T} and {chunks}")
    means = resample(frames, np.linspace(0, T, chunks + 1))
    return np.concatenate(np.moveaxis(means, -3, 0), axis=-1)


def centre(frames: np.ndarray) -> np.ndarray:
    """(..., T, n, d): the clip with its mean position at the origin."""
    return frames - frames.mean(axis=-3, keepdims=True).mean(axis=-2, keepdims=True)


def turn(frames: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """(..., T, n, 3), turned about the vertical y axis: direction `angle` (...) becomes x."""
    c, s, zero = np.cos(angle), np.sin(angle), np.zeros_like(angle)
    rotation = np.stack([c, zero, -s, zero, zero + 1, zero, s, zero, c], axis=-1)
    points = frames.reshape(*frames.shape[:-3], -1, 3)
    return (points @ rotation.reshape(*np.shape(angle), 3, 3)).reshape(frames.shape)


def face_off(frames: np.ndarray, layout: Layout) -> np.ndarray:
    """(..., T, n, d): centred and, with two people, turned so that B stands along +x from A.

    Where the camera stood, and who stood on which side, then no longer matter.
    """
    frames = centre(frames)
    if len(people := layout.people()) == 1:
        return frames
    a, b = (frames[..., person, :].mean(axis=-3).mean(axis=-2) for person in people)
    if frames.shape[-1] == 3:
        return turn(frames, np.arctan2((b - a)[..., 2], (b - a)[..., 0]))
    frames[..., 0] *= np.where(b[..., 0] < a[..., 0], -1, 1)[..., None, None]  # seen from behind
    return frames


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
