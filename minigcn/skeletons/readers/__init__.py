"""Reading recordings: SBU, CSV tables, .npz and NTU .skeleton. docs/data.md describes each."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from minigcn.skeletons.clips import Dataset
from minigcn.skeletons.missing import fill_missing
from minigcn.skeletons.readers.bones import add_bones
from minigcn.skeletons.readers.files import reading
from minigcn.skeletons.readers.formats import read_file, read_folder
from minigcn.skeletons.readers.joints import match_joints, merge
from minigcn.skeletons.readers.limits import check_size
from minigcn.skeletons.readers.sbu import recognise
from minigcn.skeletons.readers.text import some

__all__ = ["match_joints", "read_dataset"]


def read_dataset(
    path: str | Path, *more_paths: str | Path, bones: str | Path | None = None
) -> Dataset:
    """Read files or folders of recordings, merged by joint name, with missing joints filled in.

    `bones` is sbu, ntu, coco17, mediapipe33, or a file with two joint names a line.
    Frames come out finite and float32. Whatever cannot be read raises InputError.
    """
    parts: dict[Path, Dataset] = {}
    coordinates = clips = 0
    for one in dict.fromkeys(map(Path, (path, *more_paths))):
        with reading(one):
            skip = Path(bones) if bones else None
            part = read_folder(one, skip) if one.is_dir() else read_file(one)
        clips += len(part.clips)
        coordinates += sum(clip.frames.size for clip in part.clips)
        check_size(one, clips=clips, coordinates=coordinates)
        parts[one] = part

    name = some([part.name for part in parts.values()], 3)
    named = [replace(part, name=str(one)) for one, part in parts.items()]
    if bones:
        named = [add_bones(part, bones) for part in named]
    dataset = fill_missing(merge(some(list(parts), 3), named))
    return recognise(replace(dataset, name=name, notes=(*dataset.notes, *_oddities(dataset))))


def _oddities(dataset: Dataset) -> Iterator[str]:
    """Labels and groups that can be read, but are seldom what was meant."""
    for tag in ("label", "group"):
        without = [clip.name for clip in dataset.clips if getattr(clip, tag) is None]
        if 0 < len(without) < len(dataset.clips):
            yield f"Clips that have no {tag}, though the others do: {some(without)}."
    spellings: dict[str, str] = {}
    for label in dataset.classes:
        if (first := spellings.setdefault(label.casefold(), label)) != label:
            yield f"The labels {first!r} and {label!r} are read as different classes."
