"""Reading recordings from files, folders and arrays. docs/recordings.md describes each format."""

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from minigcn.errors import brief, some
from minigcn.skeletons import checks
from minigcn.skeletons.clips import Clip, Dataset
from minigcn.skeletons.missing import fill_missing
from minigcn.skeletons.readers.arrays import as_frames, read_arrays
from minigcn.skeletons.readers.bones import add_bones
from minigcn.skeletons.readers.conventions import Conventions
from minigcn.skeletons.readers.formats import is_recording, read_file, read_folder
from minigcn.skeletons.readers.joints import match_joints, merge
from minigcn.skeletons.readers.sbu import recognise
from minigcn.tables.limits import check_size
from minigcn.tables.opening import reading

__all__ = [
    "Conventions",
    "as_frames",
    "from_arrays",
    "is_recording",
    "match_joints",
    "read_dataset",
]


def read_dataset(
    path: str | Path, *more_paths: str | Path, bones: str | Path | None = None, **conventions: Any
) -> Dataset:
    """Read files or folders of recordings. docs/recordings.md describes the formats.

    Several paths are merged by joint name, and missing joints are filled in. What was filled in
    or left out is in the result's `notes`. Whatever cannot be read raises `InputError`.

    Parameters
    ----------
    path, *more_paths : str or Path
        CSV, DeepLabCut, SLEAP, OpenPose, .npz, NTU RGB+D or SBU files, or folders of them.
    bones : str or Path, optional
        A layout's name, such as "coco17", or a file with two joint names a line.
    missing : float, optional
        The number that stands for "missing", beside NaN and a joint that is all zeros.
    min_confidence : float, default 0
        A joint with a lower confidence is missing.
    third : {"z", "confidence"}, default "z"
        What a joint's third value is.
    up : {"y", "-y", "z", "-z", "x", "-x"}, default "y"
        The axis that points up. The clips are turned so that it becomes y.
    people : {1, 2}, optional
        How many to keep from OpenPose's files. By default, as many as stay in view.
    row_labels : bool, default False
        Whether the label may change from one row of a clip to the next.
    names : str, optional
        Where a clip's name has its label or its group, as in "{label}/{group}_*".

    Returns
    -------
    Dataset
        Each clip's frames are (frames, joints, 2 or 3), float32 and finite.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "wave.csv")
    ...     _ = path.write_text("frame,head_x,head_y,hand_x,hand_y\\n7,1,9,2,5\\n8,1,9,,")
    ...     data = read_dataset(path)
    >>> data.layout.joints, data.clips[0].frames.shape, data.clips[0].numbers
    (('hand', 'head'), (2, 2, 2), array([7, 8]))
    >>> data.notes
    ('Missing positions interpolated in time: 1 of 4.',)
    """
    parts: dict[Path, Dataset] = {}
    coordinates, clips, given = 0, 0, Conventions(**conventions)
    for one in dict.fromkeys(map(Path, (path, *more_paths))):
        with reading(one):
            skip = Path(bones) if bones else None
            part = read_folder(one, given, skip) if one.is_dir() else read_file(one, given)
        clips += len(part.clips)
        coordinates += sum(clip.frames.size for clip in part.clips)
        check_size(one, clips=clips, coordinates=coordinates)
        parts[one] = given.apply(part)

    name = some([part.name for part in parts.values()], 3)
    named = [replace(part, name=str(one)) for one, part in parts.items()]
    if bones:
        named = [add_bones(part, bones) for part in named]
    return recognise(replace(_finished(merge(some(list(parts), 3), named)), name=name))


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

    Examples
    --------
    >>> import numpy as np
    >>> data = from_arrays([np.ones((20, 17, 2)), np.ones((35, 17, 2))], [3, 1], bones="coco17")
    >>> data.classes, data.layout.joints[:2]
    (['1', '3'], ('nose', 'left_eye'))
    """
    dataset = Conventions(**conventions).apply(read_arrays(clips, labels, groups, joints))
    return _finished(add_bones(dataset, bones) if bones else dataset)


def _finished(dataset: Dataset) -> Dataset:
    dataset = fill_missing(dataset)
    checks.warn(checks.confidence_as_z(dataset))
    return replace(dataset, notes=(*dataset.notes, *_oddities(dataset)))


def _oddities(dataset: Dataset) -> Iterator[str]:
    """Labels and groups that can be read, but are seldom what was meant."""
    for tag in ("label", "group"):
        without = [clip.name for clip in dataset.clips if _lacks(clip, tag)]
        if 0 < len(without) < len(dataset.clips):
            yield f"Clips that have no {tag}, though the others do: {some(without)}."
    spellings: dict[str, str] = {}
    twins = [
        f"{brief(first, 30)!r} and {brief(label, 30)!r}"
        for label in dataset.classes
        if (first := spellings.setdefault(_plainly(label), label)) != label
    ]
    if twins:
        yield f"The labels {some(twins, 3)} are read as different classes."


def _plainly(label: str) -> str:
    """Without the differences that typing makes: case, a full stop, or full-width letters."""
    return unicodedata.normalize("NFKC", label).casefold().rstrip(".")


def _lacks(clip: Clip, tag: str) -> bool:
    return getattr(clip, tag) is None and not (tag == "label" and clip.row_labels)
