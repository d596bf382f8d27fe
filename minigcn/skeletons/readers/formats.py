"""Which reader a file needs, and how a folder of files becomes one dataset."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from minigcn.errors import InputError, some
from minigcn.skeletons.clips import Clip, Dataset
from minigcn.skeletons.readers.columns import OTHERWISE, count_coordinates, find_columns
from minigcn.skeletons.readers.conventions import Conventions
from minigcn.skeletons.readers.headers import find_header
from minigcn.skeletons.readers.joints import merge
from minigcn.skeletons.readers.npz import read_npz
from minigcn.skeletons.readers.ntu import read_ntu
from minigcn.skeletons.readers.openpose import FRAME_FILE, read_openpose
from minigcn.skeletons.readers.sbu import FILE_NAME, read_sbu, read_sbu_zip
from minigcn.skeletons.readers.table import read_table
from minigcn.tables.limits import check_size
from minigcn.tables.numbers import count_numbers
from minigcn.tables.opening import files_under, reading
from minigcn.tables.text import read_rows, tidy

Reader = Callable[..., Dataset]

_NOT_READ = re.compile(r"\.(xlsx?|ods|npy|mat|pkl|h5|hdf5|slp|c3d|bvh|trc)", re.IGNORECASE)

# The reader for each ending of a name. If a folder holds several kinds, the first here is read.
READERS: dict[str, Reader] = {
    FILE_NAME: read_sbu,
    ".skeleton": read_ntu,
    ".csv": read_table,
    ".tsv": read_table,
    ".zip": read_sbu_zip,
    ".npz": read_npz,
}


def _reader(path: Path) -> Reader | None:
    return next((read for end, read in READERS.items() if path.name.lower().endswith(end)), None)


def read_file(path: Path, conventions: Conventions) -> Dataset:
    """One file of any format. Text with an unknown name is a table, or SBU if it starts like it."""
    with reading(path):
        read = _reader(path)
        if _NOT_READ.fullmatch(path.suffix):
            raise InputError(
                f"{path}: {path.suffix} is not read; save it as CSV with columns such as nose_x "
                f"and nose_y, or as .npz. {OTHERWISE}"
            )
        if path.suffix.lower() == ".json":
            return read_openpose([path], path.parent, conventions)
        if read is None and path.is_file() and _starts_like_sbu(path):
            read = read_sbu
        return read_table(path, conventions) if read in (None, read_table) else read(path)


def _starts_like_sbu(path: Path) -> bool:
    with path.open("rb") as file:
        _, cells = next(read_rows(file, path, count_numbers, enough=4)[1], (0, []))
    return count_numbers(cells) == 91


def is_recording(path: Path) -> bool:
    """False for a plain table: one whose columns are not mostly the coordinates of three joints."""
    read, suffix = _reader(path), path.suffix.lower()
    if not path.is_file() or read not in (None, read_table) or _NOT_READ.fullmatch(suffix):
        return True
    with reading(path), path.open("rb") as file:
        if suffix == ".json" or read is None and _starts_like_sbu(path):
            return True
        try:
            header = find_header(read_rows(file, path, count_coordinates, 2)[1], path)[1]
            columns = find_columns(header, str(path))
        except InputError:
            return False
    whole_poses = len(columns.joints) >= 3 and len(columns.coordinates) > len(columns.ignored)
    return whole_poses or "joint" in columns.fields


def read_folder(folder: Path, conventions: Conventions, skip: Path | None = None) -> Dataset:
    """Every file of one format under a folder, except the file `skip`."""
    everything = list(files_under(folder))
    found = {path: read for path in everything if (read := _reader(path))}
    if skip is not None and skip.exists():
        found = {path: read for path, read in found.items() if not path.samefile(skip)}
    if not found and (frames := [path for path in everything if FRAME_FILE.fullmatch(path.name)]):
        return read_openpose(frames, folder, conventions)
    if not found:
        raise InputError(
            f"{folder}: holds no recordings ({', '.join(READERS)}, or OpenPose's numbered .json). "
            + OTHERWISE
        )
    kind = next(read for read in READERS.values() if read in found.values())
    files = [path for path, read in found.items() if read is kind]
    # DeepLabCut writes X_filtered.csv beside X.csv. Both are one video, so the raw one is skipped.
    raw = [path for path in files if path.with_stem(f"{path.stem}_filtered") in found]
    files = sorted(set(files) - set(raw))
    check_size(folder, clips=len(files))

    parts: list[Dataset] = []
    known: dict[str, tuple[Path, Clip]] = {}
    coordinates = 0
    for path in files:
        part = replace(read_file(path, conventions), name=str(path))
        if kind in (read_table, read_npz):
            part = _filed(part, path.relative_to(folder), whole_path=bool(conventions.names))
        if parts and (odd := set(part.layout.joints) ^ set(parts[0].layout.joints)):
            raise InputError(f"{path} and {files[0]}: only one has the joints {some(sorted(odd))}")
        for clip in part.clips:
            first, twin = known.setdefault(clip.name, (path, clip))
            if twin is not clip and np.array_equal(twin.frames, clip.frames, equal_nan=True):
                raise InputError(f"{path}: clip {clip.name} is also in {first}; keep one copy")
            coordinates += clip.frames.size
        check_size(folder, clips=len(known), coordinates=coordinates)
        parts.append(part)

    dataset = merge(tidy(Path(os.path.abspath(folder)).name), parts)
    if raw:
        names = some([path.relative_to(folder) for path in raw], 5)
        note = f"Each video counts once. Files ignored, as their _filtered copy is read: {names}."
        dataset = replace(dataset, notes=(*dataset.notes, note))
    if others := [path.relative_to(folder) for path, read in found.items() if read is not kind]:
        note = f"Files ignored, as their format is not that of {files[0].name}: {some(others)}."
        dataset = replace(dataset, notes=(*dataset.notes, note))
    return dataset


def _filed(part: Dataset, path: Path, whole_path: bool) -> Dataset:
    """A clip in <label>/<clip>.csv takes its folder's name as its label, unless it has its own.

    Its name starts with its folders. With `whole_path`, a clip that is not named after its file,
    such as one of SLEAP's tracks, gets the file's name too, where `--names` can find it.
    """
    *above, stem = map(tidy, (*path.parts[:-1], path.stem))
    clips = []
    for clip in part.clips:
        label = clip.label or (above[-1] if above and not clip.row_labels else None)
        file = [stem] if whole_path and clip.name != stem else []
        clips.append(replace(clip, name="/".join([*above, *file, clip.name]), label=label))
    return replace(part, clips=tuple(clips))
