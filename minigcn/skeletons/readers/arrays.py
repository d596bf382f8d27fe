"""Clips from arrays in memory: the way in for any format that has no reader."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from minigcn.errors import InputError
from minigcn.skeletons.clips import Clip, Dataset
from minigcn.skeletons.layouts import Layout
from minigcn.tables.limits import OUT_OF_RANGE, check_size, first_out_of_range
from minigcn.tables.text import as_text, snake_case


def read_arrays(clips: Iterable[Any], labels: Any, groups: Any, joints: Any) -> Dataset:
    """Clip i is named clips[i]. Its label may be a sequence, with one label for each frame."""
    arrays = [as_frames(frames, f"clips[{i}]") for i, frames in enumerate(clips)]
    if not arrays:
        raise InputError("from_arrays needs at least one clip")
    check_size("clips", clips=len(arrays), coordinates=sum(frames.size for frames in arrays))
    n, d = arrays[0].shape[1:]
    given = _each(range(n) if joints is None else joints, n, "joints", "joint")
    names = [snake_case(as_text(joint)) for joint in given]
    if len(set(names) - {""}) < n:
        raise InputError("`joints` has an empty or repeated name")
    labels, groups = _each(labels, len(arrays), "labels"), _each(groups, len(arrays), "groups")

    found = []
    for i, (frames, label, group) in enumerate(zip(arrays, labels, groups, strict=True)):
        if frames.shape[1:] != (n, d):
            raise InputError(f"clips[{i}] is {frames.shape}, but clips[0] is (frames, {n}, {d})")
        rows = None
        if np.ndim(label):
            rows = tuple(map(as_text, _each(label, len(frames), f"labels[{i}]", "frame")))
        label = None if rows else as_text(label) or None
        found.append(Clip(f"clips[{i}]", frames, label, as_text(group) or None, row_labels=rows))
    return Dataset("arrays", Layout(tuple(names)), tuple(found))


def as_frames(values: Any, name: str) -> np.ndarray:
    """A checked float32 copy, of (frames, joints, 2 or 3)."""
    try:
        frames = np.asarray(values)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} is not an array of (frames, joints, 2 or 3): {error}") from error
    if frames.ndim != 3 or frames.shape[-1] not in (2, 3) or not frames.shape[1]:
        raise InputError(
            f"{name} is {frames.shape}, not (frames, joints, 2 or 3). One clip goes in a list too"
        )
    if frames.dtype.kind not in "fiu":
        raise InputError(f"{name} holds {frames.dtype}, not real numbers")
    check_size(name, frames=len(frames), joints=frames.shape[1], coordinates=frames.size)
    if index := first_out_of_range(frames):
        raise InputError(f"{name}{list(index)} {OUT_OF_RANGE}")
    return frames.astype(np.float32)


def _each(values: Any, count: int, name: str, what: str = "clip") -> list[Any]:
    if values is None:
        return [None] * count
    if isinstance(values, str) or not hasattr(values, "__len__") or len(values) != count:
        raise InputError(f"`{name}` needs one entry for each {what}, which makes {count:,}")
    return list(values)
