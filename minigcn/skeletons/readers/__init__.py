"""Reading recordings from files, folders and arrays. docs/recordings.md describes each format."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from minigcn.errors import InputError, some
from minigcn.skeletons.clips import Dataset
from minigcn.skeletons.readers import formats
from minigcn.skeletons.readers.conventions import Conventions, add_bones, merge, noted
from minigcn.skeletons.readers.conventions import match_joints as match_joints
from minigcn.skeletons.readers.conventions import read_as as read_as
from minigcn.skeletons.readers.formats import OTHERWISE, check_size
from minigcn.skeletons.readers.formats import as_frames as as_frames
from minigcn.skeletons.readers.table import find_columns, open_table, read_poses
from minigcn.tables import files_under, reading, tidy

# Each kind of file, by its name in lower case. If a folder holds several, the first here is read.
_KINDS = {
    "sbu": r".*skeleton_pos\.txt",
    "ntu": r".*\.skeleton",
    "csv": r".*\.[ct]sv(\.(gz|bz2|xz))?",
    "zip": r".*\.zip",
    "npz": r".*\.npz",
    "openpose": formats.FRAME_FILE,
    "workbook": r".*\.xls[xm]",
}
_NOT_READ = (".npy", ".mat", ".pkl", ".h5", ".hdf5", ".slp", ".c3d", ".bvh", ".trc")


def read_dataset(
    path: str | Path, *more_paths: str | Path, bones: str | Path | None = None, **conventions: Any
) -> Dataset:
    """Read files or folders of recordings. docs/recordings.md describes the formats.

    Several paths are merged by joint name, and missing joints are filled in. What was filled in
    or left out is in the result's `notes`. Whatever cannot be read raises `InputError`.

    Parameters
    ----------
    path, *more_paths : str or Path
        Tables, or files of DeepLabCut, SLEAP, OpenPose, NumPy, NTU RGB+D or SBU, or their folders.
    bones : str or Path, optional
        A layout's name, such as "coco17", or a file with two joint names a line.
    missing : float, optional
        The number that stands for "missing", beside NaN and a joint that is all zeros.
    min_confidence : float, default 0.1
        A joint with a lower confidence is missing.
    third : {"z", "confidence"}, optional
        What a joint's third value is. By default it is z, unless it is clearly a confidence.
    up : {"y", "-y", "z", "-z", "x", "-x"}, default "y"
        The axis that points up. The clips are turned so that it becomes y.
    people : {1, 2}, optional
        How many to keep from OpenPose's files. By default, as many as stay in view.
    row_labels : bool, default False
        Whether the label may change from one row of a clip to the next.
    names : str, optional
        Where a clip's name has its label or its group, as in "{label}/{group}_*".
    label, group : str, optional
        The columns of a table that hold them, if their names are not the usual ones.

    Returns
    -------
    Dataset
        Each clip's frames are (frames, joints, 2 or 3), float32 and finite.
    """
    given, paths = Conventions(**conventions), list(dict.fromkeys(map(Path, (path, *more_paths))))
    parts = _each_of(paths, lambda one: given.apply(_read_path(one, given, bones)))
    name = some([part.name for part in parts], 3)
    parts = [replace(part, name=str(one)) for one, part in zip(paths, parts, strict=True)]
    data = given.finish(merge(some(paths, 3), [add_bones(part, bones) for part in parts]))
    return formats.with_sbu_folds(replace(data, name=name))


def from_arrays(
    clips: Iterable[Any],
    labels: Any = None,
    groups: Any = None,
    joints: Any = None,
    *,
    bones: str | Path | None = None,
    **conventions: Any,
) -> Dataset:
    """Make a dataset from arrays, which are copied and then treated as a file's would be.

    Parameters
    ----------
    clips : iterable of array_like of shape (frames, joints, 2 or 3)
        They may differ in length. NaN marks a missing joint.
    labels : sequence, optional
        For each clip, its label, or a sequence with a label for each of its frames.
    groups : sequence, optional
        For each clip, who performed it.
    joints : sequence of str, optional
        The joints' names. By default they are numbered from 0.
    bones, **conventions
        As in `read_dataset`.

    Returns
    -------
    Dataset
        Clip i is named "clips[i]".
    """
    given = Conventions(**conventions)
    dataset = given.apply(formats.read_arrays(clips, labels, groups, joints))
    return given.finish(add_bones(dataset, bones))


def _kind(path: Path) -> str | None:
    name = path.name.lower()
    return next((kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, name)), None)


def _stem(path: Path) -> str:
    """A file's name without .csv, .csv.gz or the like."""
    return tidy(Path(re.sub(r"(?i)(\.[ct]sv)\.(gz|bz2|xz|zip)$", r"\1", path.name)).stem)


def is_recording(path: Path) -> bool:
    """False for a plain table: one whose columns are not mostly the coordinates of three joints."""
    kind, suffix = _kind(path), path.suffix.lower()
    if not path.is_file() or kind in ("sbu", "ntu", "npz") or suffix in (".json", *_NOT_READ):
        return True
    with reading(path):
        if kind == "zip" and formats.read_sbu_zip(path):
            return True
    try:
        columns = find_columns(open_table(path, early=True), Conventions())
    except InputError:
        return False
    whole_poses = len(columns.joints) >= 3 and len(columns.coordinates) > len(columns.ignored)
    return whole_poses or "joint" in columns.fields


def _each_of(paths: list[Path], read: Callable[[Path], Dataset]) -> list[Dataset]:
    """Read the paths in turn, and stop as soon as they pass a limit together."""
    parts, clips, coordinates = [], 0, 0
    for path in paths:
        with reading(path):
            parts.append(part := read(path))
        clips += len(part.clips)
        coordinates += sum(clip.frames.size for clip in part.clips)
        check_size(path, clips=clips, coordinates=coordinates)
    return parts


def _read_path(path: Path, conventions: Conventions, bones: str | Path | None = None) -> Dataset:
    """A folder, or a file of any format. A file with an unknown name is a table."""
    kind, suffix = _kind(path), path.suffix.lower()
    if path.is_dir():
        return _read_folder(path, conventions, bones)
    if suffix in _NOT_READ:
        raise InputError(
            f"{path}: {suffix} is not read; save it as CSV with columns such as nose_x "
            f"and nose_y, or as .npz. {OTHERWISE}"
        )
    if suffix == ".json":
        return formats.read_openpose([path], path.parent, conventions)
    if kind == "zip" and (data := formats.read_sbu_zip(path)):
        return data
    if kind == "sbu":
        return formats.read_sbu(path)
    if kind == "ntu":
        return formats.read_ntu(path)
    if kind == "npz":
        return formats.read_npz(path)
    return read_poses(open_table(path), _stem(path), conventions)


def _read_folder(folder: Path, conventions: Conventions, bones: str | Path | None) -> Dataset:
    """Every file of one kind under a folder, except the list of `bones`."""
    found = {path: kind for path in files_under(folder) if (kind := _kind(path))}
    if bones and Path(bones).exists():
        found = {path: kind for path, kind in found.items() if not path.samefile(bones)}
    if not found:
        raise InputError(
            f"{folder}: holds no recordings (.csv, .tsv, .xlsx, .npz, .zip, .skeleton, "
            f"skeleton_pos.txt, or OpenPose's numbered .json). {OTHERWISE}"
        )
    kind = next(kind for kind in _KINDS if kind in found.values())
    files = [path for path in found if found[path] == kind]
    if kind == "openpose":
        return formats.read_openpose(files, folder, conventions)
    # DeepLabCut writes X_filtered.csv or Xfiltered.csv beside X.csv. Both are one video.
    stems = {path: str(path.parent / _stem(path)).lower() for path in files if kind == "csv"}
    filtered = {match[1] for x in stems.values() if (match := re.fullmatch("(.*?)_?filtered", x))}
    raw = [path for path, stem in stems.items() if stem in filtered]
    files = sorted(set(files) - set(raw))

    parts = _each_of(files, lambda path: _read_filed(path, folder, conventions))
    for part in parts:
        if odd := sorted(set(part.layout.joints) ^ set(parts[0].layout.joints)):
            raise InputError(f"{part.name} and {files[0]}: only one has the joints {some(odd)}")
    data = merge(tidy(Path(os.path.abspath(folder)).name), parts)
    others = [path for path in found if found[path] not in (kind, "openpose")]
    for paths, why in (
        (raw, "each video counts once, and their filtered copy is read"),
        (others, f"their format is not that of {files[0].name}"),
    ):
        if names := [path.relative_to(folder) for path in paths]:
            data = noted(data, f"Files ignored, as {why}: {some(names, 5)}.")
    return data


def _read_filed(path: Path, folder: Path, conventions: Conventions) -> Dataset:
    """A clip in <label>/<clip>.csv takes its folder's name as its label, unless it has its own.

    Its name starts with its folders. For the pattern `names`, a clip that is not named after its
    file, such as one of SLEAP's tracks, gets the file's name too.
    """
    part = replace(_read_path(path, conventions), name=str(path))
    if part.layout.bones:  # only SBU and NTU have them, and they name their clips themselves
        return part
    above, stem, clips = list(map(tidy, path.relative_to(folder).parts[:-1])), _stem(path), []
    for clip in part.clips:
        label = clip.label or (above[-1] if above and not clip.row_labels else None)
        file = [stem] if conventions.names and clip.name.partition("/")[0] != stem else []
        clips.append(replace(clip, name="/".join([*above, *file, clip.name]), label=label))
    return replace(part, clips=tuple(clips))
