"""NumPy's .npz, with `frames` of shape (clips, frames, joints, 2 or 3).

`labels`, `groups` and `clips` may give a name or a number for each clip, and `joints` for each
joint. Shorter clips are padded with NaN or zeros. Nothing is ever unpickled.
"""

import math
import zipfile
from collections import Counter
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.lib import format as npy

from minigcn.errors import InputError, some
from minigcn.skeletons.clips import Clip, Dataset
from minigcn.skeletons.layouts import Layout
from minigcn.skeletons.readers.columns import OTHERWISE
from minigcn.tables.limits import OUT_OF_RANGE, check_size, first_out_of_range
from minigcn.tables.text import as_text, snake_case, tidy

_KEYS = ("frames", "labels", "groups", "clips", "joints")
_LONGEST_NAME = 1000


def read_npz(path: Path) -> Dataset:
    """A `frames` with three axes is one clip."""
    with zipfile.ZipFile(path) as archive:
        keys = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        if "frames" not in keys:
            raise InputError(
                f"{path}: no array is called `frames`; the file has {some(keys) or 'none'}. "
                + OTHERWISE
            )
        shape, dtype = _header(archive, "frames")
        if len(shape) not in (3, 4) or shape[-1] not in (2, 3) or min(shape) < 1:
            raise InputError(f"{path}: `frames` is {shape}, not (clips, frames, joints, 2 or 3)")
        if dtype.kind not in "fiu":
            raise InputError(f"{path}: `frames` holds {dtype}, not real numbers")
        n, length, n_joints, _ = shape = (1, *shape)[-4:]
        check_size(path, clips=n, frames=length, joints=n_joints, coordinates=math.prod(shape))
        labels, groups, names = (_names(archive, key, n) for key in ("labels", "groups", "clips"))
        joints = [snake_case(joint) for joint in _names(archive, "joints", n_joints)]
        with np.errstate(over="ignore"):  # what overflows is refused below
            frames = _load(archive, "frames").astype(np.float32, copy=False).reshape(shape)

    stem = tidy(path.stem)
    names = names or ([stem] if n == 1 else [f"{stem}[{i}]" for i in range(n)])
    joints = joints or [str(j) for j in range(n_joints)]
    for key, given in (("clips", names), ("joints", joints)):
        if wrong := [name for name, uses in Counter(given).items() if uses > 1 or not name]:
            raise InputError(f"{path}: `{key}` has an empty or repeated name, {wrong[0]!r}")
    clips = []
    for i, name in enumerate(names):
        if index := first_out_of_range(frames[i]):
            raise InputError(f"{path}: frames{[i, *index]} {OUT_OF_RANGE}")
        label, group = (tags[i] or None if tags else None for tags in (labels, groups))
        clips.append(Clip(name, frames[i], label, group))
    ignored = [key for key in keys if key not in _KEYS]
    notes = (f"Arrays ignored: {some(ignored)}. Those read are {some(_KEYS)}.",) if ignored else ()
    return Dataset(stem, Layout(tuple(joints)), tuple(clips), notes=notes)


def _header(archive: zipfile.ZipFile, key: str) -> tuple[tuple[int, ...], np.dtype]:
    """An array's shape and type, without reading the array."""
    where = f"{archive.filename}: `{key}`"
    with archive.open(f"{key}.npy") as file:
        old = npy.read_magic(file) == (1, 0)
        try:
            shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(
                file
            )
        except (SyntaxError, TokenError, TypeError) as error:
            raise InputError(f"{where} has a damaged header") from error
    if dtype.hasobject:
        raise InputError(
            f"{where} holds pickled objects, which are never loaded; save names with "
            ".astype(str), and pad clips to one length with NaN"
        )
    return shape, dtype


def _load(archive: zipfile.ZipFile, key: str) -> np.ndarray:
    shape, dtype = _header(archive, key)
    if math.prod(shape) * dtype.itemsize > archive.getinfo(f"{key}.npy").file_size:
        raise InputError(f"{archive.filename}: `{key}` is cut short of its shape, {shape}")
    with archive.open(f"{key}.npy") as file:
        return npy.read_array(file, allow_pickle=False)


def _names(archive: zipfile.ZipFile, key: str, count: int) -> list[str]:
    """`count` names or numbers as text, or none at all if the array is absent."""
    if f"{key}.npy" not in archive.namelist():
        return []
    shape, dtype = _header(archive, key)
    fits = (shape or (1,)) in ((count,), (count, 1))
    if not fits or dtype.kind not in "USfiub" or dtype.itemsize > 4 * _LONGEST_NAME:
        raise InputError(
            f"{archive.filename}: `{key}` is {shape} of {dtype}, but `frames` needs ({count},) "
            f"numbers, or names of up to {_LONGEST_NAME} characters"
        )
    try:
        return [as_text(value) for value in _load(archive, key).ravel().tolist()]
    except (UnicodeError, SystemError) as error:  # NumPy raises the second for an invalid character
        raise InputError(f"{archive.filename}: `{key}` holds text that is not Unicode") from error
