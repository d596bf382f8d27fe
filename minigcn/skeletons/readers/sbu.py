"""SBU Kinect Interaction: <set>/<class>/<take>/skeleton_pos.txt, in folders or in zips.

A row is the frame number, then x, y, z of person A's 15 joints, then person B's.
"""

import os
import zipfile
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np

from minigcn.errors import InputError
from minigcn.skeletons import sbu
from minigcn.skeletons.clips import Clip, Dataset
from minigcn.skeletons.layouts import SBU
from minigcn.tables.limits import check_size
from minigcn.tables.numbers import Numbers, count_numbers, frame_number, to_number
from minigcn.tables.opening import is_hidden
from minigcn.tables.text import check_width, read_rows, tidy

FILE_NAME = "skeleton_pos.txt"
FOLD_SIZES = (55, 52, 56, 54, 65)

_COLUMNS = [f"{joint}_{axis}" for joint in SBU.joints for axis in "xyz"]
_CLASSES = {f"{number:02}": name for number, name in enumerate(sbu.CLASSES, 1)}


def read_sbu(path: Path) -> Dataset:
    """One skeleton_pos.txt. The folders above it give its set and its class."""
    with path.open("rb") as file:
        clip = _clip(file, Path(os.path.abspath(path)).parts, str(path))
    return Dataset(tidy(path.stem), SBU, (clip,))


def read_sbu_zip(path: Path) -> Dataset:
    """Every skeleton_pos.txt in a zip, which is named after its set unless it holds the folder."""
    clips, coordinates = [], 0
    with zipfile.ZipFile(path) as archive:
        for member in sorted(set(archive.namelist())):
            parts = PurePosixPath(member.replace("\\", "/")).parts
            if parts and parts[-1].lower() == FILE_NAME and not any(map(is_hidden, parts)):
                name = f"{path}/{member}"
                with archive.open(member) as file:
                    clips.append(_clip(file, (path.stem, *parts), name))
                coordinates += clips[-1].frames.size
                check_size(path, clips=len(clips), coordinates=coordinates)
    if not clips:
        raise InputError(f"{path}: holds no {FILE_NAME}; only SBU is read from zips, so unpack it")
    return Dataset(tidy(path.stem), SBU, tuple(clips))


def _clip(file: IO[bytes], parts: tuple[str, ...], name: str) -> Clip:
    frames, numbers = _frames(file, name)
    if len(parts) < 4 or parts[-3].zfill(2) not in _CLASSES:
        return Clip(tidy(name), frames, numbers=numbers)
    group, number, take = map(tidy, parts[-4:-1])
    return Clip(
        f"{group}/{number}/{take}", frames, _CLASSES[number.zfill(2)], group, numbers=numbers
    )


def _frames(file: IO[bytes], name: str) -> tuple[np.ndarray, np.ndarray]:
    """(frames, 30, 3) in camera space, and the frame numbers, in ascending order."""
    delimiter, rows = read_rows(file, name, count_numbers, enough=4)
    values = Numbers(name, _COLUMNS, delimiter)
    lines: dict[int, int] = {}  # the line that each frame number is on
    for line, cells in rows:
        if not lines and to_number(cells[0]) is None and count_numbers(cells) < 4:
            continue  # a title or a header
        where = f"{name}, line {line}"
        check_width(cells, 1 + len(_COLUMNS), where)
        frame = frame_number(cells[0], where)
        if lines.setdefault(frame, line) != line:
            raise InputError(f"{where}: frame {frame} is already on line {lines[frame]}")
        check_size(where, frames=len(lines))
        values.append(line, cells[1 : 1 + len(_COLUMNS)])
    if not lines:
        raise InputError(f"{name}: no row has a frame number and {len(_COLUMNS)} coordinates")
    stored = values.finish()[np.argsort(list(lines))].reshape(len(lines), -1, 3)
    return sbu.back_project(stored).astype(np.float32), np.sort(list(lines))


def recognise(dataset: Dataset) -> Dataset:
    """If every clip is from one of SBU's sets, add the name and the folds, and count the clips."""
    fold_of = {group: i for i, fold in enumerate(sbu.FOLDS) for group in fold}
    folds = [fold_of.get(clip.group or "", -1) for clip in dataset.clips]
    if dataset.layout != SBU or -1 in folds:
        return dataset
    sizes, notes = tuple(map(folds.count, range(len(FOLD_SIZES)))), dataset.notes
    if sizes != FOLD_SIZES and len(folds) > 1:  # whoever reads one clip expects no more
        state = "is incomplete" if len(folds) < sum(FOLD_SIZES) else "is not the official one"
        notes += (
            f"This copy of SBU {state}: {len(folds)} clips of {sum(FOLD_SIZES)}, with {sizes} in "
            f"the folds instead of {FOLD_SIZES}. Results do not compare with published ones.",
        )
    return replace(dataset, name="SBU", official_folds=sbu.FOLDS, notes=notes)
