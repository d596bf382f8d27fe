"""Reading recordings from files, folders and arrays. docs/data.md describes each format."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from minigcn.aliases import moved_from
from minigcn.errors import brief, some
from minigcn.skeletons import checks
from minigcn.skeletons.clips import Clip, Dataset
from minigcn.skeletons.missing import fill_missing
from minigcn.skeletons.readers.arrays import read_arrays
from minigcn.skeletons.readers.bones import add_bones
from minigcn.skeletons.readers.conventions import Conventions
from minigcn.skeletons.readers.formats import read_file, read_folder
from minigcn.skeletons.readers.joints import match_joints, merge
from minigcn.skeletons.readers.sbu import recognise
from minigcn.tables.limits import check_size
from minigcn.tables.opening import reading

__getattr__ = moved_from(__name__)

__all__ = ["from_arrays", "match_joints", "read_dataset"]


def read_dataset(
    path: str | Path, *more_paths: str | Path, bones: str | Path | None = None, **conventions: Any
) -> Dataset:
    """Read files or folders of recordings, merged by joint name, with missing joints filled in.

    `bones` is a layout's name, such as coco17, or a file with two joint names a line.
    `conventions` are missing, min_confidence, third, up, people and row_labels.
    Frames come out finite and float32. Whatever cannot be read raises InputError.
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
    """A dataset from arrays of (frames, joints, 2 or 3), treated as `read_dataset` treats a file.

    A clip has one label, or a sequence with one for each frame. `joints` are the joints' names.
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
        if (first := spellings.setdefault(label.casefold(), label)) != label
    ]
    if twins:
        yield f"The labels {some(twins, 3)} are read as different classes."


def _lacks(clip: Clip, tag: str) -> bool:
    return getattr(clip, tag) is None and not (tag == "label" and clip.row_labels)
