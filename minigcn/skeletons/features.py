"""From a clip of any length to the paper's node descriptors: normalise it, then chunk it.

A clip is an array (T, n, d) of T frames, n joints and d axes. Any axes before those count clips,
so one call handles many. NumPy is slow along an axis as short as d, and fast at matrix products,
which is why the means, turns and shifts below are written as products or over whole frames.

There are three ways to normalise: `face_off`, the paper's `similarity`, and `align`, which turns
every clip onto one template pose, whatever the camera's place and the units.
"""

from functools import lru_cache

import numpy as np

from minigcn.errors import InputError
from minigcn.skeletons.layouts import Layout


def time_weights(T: int, edges: np.ndarray) -> np.ndarray:
    """(..., M, T): how much each of T frames counts towards the mean of each of M spans.

    `edges` (..., M + 1) are rising times from 0 to T. Frame t lasts from time t to t + 1, and
    counts towards a span by how much of it falls there. Each row sums to 1.
    """
    past = edges[..., None] - np.arange(T, dtype=edges.dtype)
    past.clip(0, 1, out=past)  # how much of each frame lies before each edge
    shared = past[..., 1:, :] - past[..., :-1, :]
    shared /= (shared @ np.ones(T, shared.dtype))[..., None]
    return shared


@lru_cache(maxsize=256)  # many clips of a set have the same length
def even_weights(T: int, spans: int, dtype: np.dtype) -> np.ndarray:
    """(spans, T): the `time_weights` of equal spans. The array is shared, and so read-only."""
    weights = time_weights(T, np.linspace(0, T, spans + 1)).astype(np.result_type(dtype, "f4"))
    weights.flags.writeable = False
    return weights


def resample(frames: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """(..., T, n, d) to (..., M, n, d): the mean pose between each two of M + 1 times."""
    weights = time_weights(frames.shape[-3], edges.astype(np.result_type(frames, "f4")))
    means = weights @ flat(frames)
    return means.reshape(*means.shape[:-1], *frames.shape[-2:])


def chunk(frames: np.ndarray, chunks: int) -> np.ndarray:
    """(..., T, n, d) to (..., n, chunks × d): each joint's mean position in equal spans of time.

    Any T works, fewer frames than chunks too, and repeating every frame changes nothing.

    >>> chunk(np.array([0.0, 2.0, 4.0, 8.0]).reshape(4, 1, 1), 2)
    array([[1., 6.]])
    """
    *clips, T, n, d = frames.shape
    if T < 1 or chunks < 1:
        raise InputError(f"need at least one frame and one chunk, got {T} and {chunks}")
    means = even_weights(T, chunks, frames.dtype) @ flat(frames)
    return means.reshape(*clips, chunks, n, d).swapaxes(-3, -2).reshape(*clips, n, chunks * d)


def flat(frames: np.ndarray) -> np.ndarray:
    """(..., T, n, d) as (..., T, n × d): each frame is one row of numbers."""
    return frames.reshape(*frames.shape[:-2], frames.shape[-2] * frames.shape[-1])


def mean_pose(frames: np.ndarray) -> np.ndarray:
    """(..., T, n, d) to (..., n, d): each joint's mean position."""
    return chunk(frames, 1)


def middle(frames: np.ndarray) -> np.ndarray:
    """(..., T, n, d) to (..., d): the mean position over all frames and joints."""
    pose = mean_pose(frames)
    return np.full(pose.shape[-2], 1 / pose.shape[-2], pose.dtype) @ pose


def shift(frames: np.ndarray, by: np.ndarray) -> np.ndarray:
    """(..., T, n, d), with the vector `by` (..., d) added to every position."""
    return (flat(frames) + np.tile(by[..., None, :], frames.shape[-2])).reshape(frames.shape)


def transform(frames: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """(..., T, n, d), with every position p replaced by p @ `matrix` (..., d, d)."""
    *clips, T, n, d = frames.shape
    return (frames.reshape(*clips, T * n, d) @ matrix).reshape(frames.shape)


def centre(frames: np.ndarray) -> np.ndarray:
    """The clip (..., T, n, d), with its mean position at the origin."""
    return shift(frames, -middle(frames))


def about_vertical(angle: np.ndarray) -> np.ndarray:
    """(..., 3, 3): the rotation about the y axis that takes direction `angle` (...) to x."""
    c, s, zero = np.cos(angle), np.sin(angle), np.zeros_like(angle)
    rotation = np.stack([c, zero, -s, zero, zero + 1, zero, s, zero, c], axis=-1)
    return rotation.reshape(*np.shape(angle), 3, 3)


def face_off(frames: np.ndarray, layout: Layout) -> np.ndarray:
    """Centre a clip (..., T, n, d) and, with two people, turn it so that B stands along +x from A.

    Where the camera stood, and who stood on which side, then no longer matter. `layout` says which
    joints are whose.
    """
    frames = centre(frames)
    if len(people := layout.people()) == 1:
        return frames
    pose = mean_pose(frames)
    a, b = (pose[..., person, :].mean(axis=-2) for person in people)
    if frames.shape[-1] == 3:
        return transform(frames, about_vertical(np.arctan2((b - a)[..., 2], (b - a)[..., 0])))
    frames[..., 0] *= np.where(b[..., 0] < a[..., 0], -1, 1)[..., None, None]  # seen from behind
    return frames


def similarity(frames: np.ndarray, layout: Layout) -> np.ndarray:
    """One shift, rotation and scale for a clip (T, n, d), set by the first person's first pose.

    Their shoulder midpoint goes to the origin, their shoulders along x with width 1, and their
    torso along y.
    """
    index = {name.removeprefix("a_"): i for i, name in enumerate(layout.joints)}
    trunk = ["torso"] if "torso" in index else ["left_hip", "right_hip"]
    below = [index[name] for name in trunk if name in index]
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


def standard_size(frames: np.ndarray) -> np.ndarray:
    """The clip (..., T, n, d), centred, and scaled so that its coordinates' mean square is 1."""
    frames = centre(frames)
    numbers = frames.reshape(*frames.shape[:-3], -1)
    size = np.sqrt(np.vecdot(numbers, numbers) / numbers.shape[-1])
    frames /= np.where(size > 0, size, 1)[..., None, None, None]
    return frames


def rotation_onto(poses: np.ndarray, template: np.ndarray, rotation: str) -> np.ndarray:
    """(..., d, d): for each pose P (..., n, d), the rotation R that brings P R nearest to T (n, d).

    This is the orthogonal Procrustes problem. With Pᵀ T = U S Vᵀ, R = U Vᵀ (Schönemann, 1966).
    A "full" `rotation` is any. A "vertical" one leaves y as it is, so lying stays different from
    standing, and in 2D it is I.
    """
    d = template.shape[-1]
    free = slice(None, None, 2 if rotation == "vertical" else 1)  # x and z, or every axis
    U, _, Vt = np.linalg.svd(poses[..., free].mT @ template[:, free])
    # U Vᵀ may be a reflection. The best true rotation then reverses the weakest direction.
    U[..., -1] *= np.sign(np.linalg.det(U @ Vt))[..., None]
    R = np.tile(np.eye(d, dtype=poses.dtype), (*poses.shape[:-2], 1, 1))
    R[..., free, free] = U @ Vt
    return R


def align(frames: np.ndarray, template: np.ndarray, rotation: str) -> np.ndarray:
    """Each clip (..., T, n, d) at standard size, turned until its mean pose fits the template."""
    frames = standard_size(frames)
    return transform(frames, rotation_onto(mean_pose(frames), template, rotation))


def learn_template(clips: list[np.ndarray], rotation: str) -> np.ndarray:
    """(n, d): the mean of the clips' mean poses, once each has been turned onto that mean."""
    poses = np.array([mean_pose(standard_size(frames)) for frames in clips], dtype=float)
    template = poses.mean(axis=0)
    for _ in range(5):  # the template hardly moves after two rounds
        template = (poses @ rotation_onto(poses, template, rotation)).mean(axis=0)
    return template
