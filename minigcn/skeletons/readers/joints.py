"""Putting recordings onto one list of joints, by name."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from minigcn.errors import InputError, some
from minigcn.skeletons.clips import Clip, Dataset
from minigcn.skeletons.layouts import BODY25, BODY25B, COCO18, NAMED, Layout, numbered, two_people

# These layouts have a standard order, so a joint's number is enough to tell which joint it is.
_STANDARD = {one.joints for person in NAMED.values() for one in (person, two_people(person))}

# What OpenPose's files may hold. They give no names, so the number of joints is all that is known.
_OPENPOSE = (BODY25, BODY25B, COCO18, numbered(25), numbered(18))
_FROM_OPENPOSE = {one.joints for person in _OPENPOSE for one in (person, two_people(person))}
ASSUMED = {
    25: "OpenPose's 25 joints were taken to be BODY_25's. If you ran BODY_25B, whose order "
    'differs, give --bones body25b (in Python, bones="body25b").',
    18: "OpenPose's 18 joints were taken to be those of its COCO model.",
}


def is_numbered(joints: Sequence[str]) -> bool:
    """Whether the names only count up, from 0 or from 1.

    >>> is_numbered(["landmark_0", "landmark_1"]), is_numbered(["2", "3"])
    (True, False)
    """
    found = [re.fullmatch(r"(\D*)(\d{1,9})", joint) for joint in joints]
    if len({match and match[1] for match in found}) != 1:
        return False
    numbers = [int(match[2]) for match in found if match]
    return numbers in (list(range(len(joints))), list(range(1, len(joints) + 1)))


def match_joints(dataset: Dataset, layout: Layout) -> Dataset:
    """The same clips on `layout`: joints are found by name, and extra ones are ignored.

    Numbered joints are taken in order, if `layout` has as many and is numbered or a standard one.
    So are joints whose names were only assumed, if `layout` is another that OpenPose writes.

    Parameters
    ----------
    dataset : Dataset
    layout : Layout
        The joints that are wanted. If `dataset` lacks any, `InputError` names them.

    Examples
    --------
    >>> from minigcn import from_arrays
    >>> data = from_arrays([[[[1, 1], [2, 2], [3, 3]]]], joints=["head", "hand", "foot"])
    >>> match_joints(data, Layout(("foot", "head"))).clips[0].frames.tolist()
    [[[3.0, 3.0], [1.0, 1.0]]]
    """
    have, want = dataset.layout.joints, layout.joints
    if dataset.layout.assumed and len(have) == len(want) and want in _FROM_OPENPOSE:
        settled = () if layout.assumed else ASSUMED.values()
        notes = tuple(note for note in dataset.notes if note not in settled)
        return replace(dataset, layout=layout, notes=notes)
    if have == want or (
        len(have) == len(want) and is_numbered(have) and (want in _STANDARD or is_numbered(want))
    ):
        return replace(dataset, layout=layout)
    index = {joint: i for i, joint in enumerate(have)}
    if lacking := [joint for joint in want if joint not in index]:
        raise InputError(
            f"{dataset.name}: {len(lacking)} of the {len(want)} joints needed are missing: "
            f"{some(lacking, 60)}. It has {len(have)}: {some(have)}"
        )
    order = [index.pop(joint) for joint in want]
    clips = tuple(_reordered(clip, order) for clip in dataset.clips)
    notes = (f"Joints ignored: {some(list(index))}.",) if index else ()
    return replace(dataset, layout=layout, clips=clips, notes=dataset.notes + notes)


def _reordered(clip: Clip, order: list[int]) -> Clip:
    seen = None if clip.seen is None else clip.seen[:, order]
    return replace(clip, frames=clip.frames[:, order], seen=seen)


def merge(name: str, parts: Sequence[Dataset]) -> Dataset:
    """All the clips, on the joints of the part that has fewest. Each part is named by its path."""
    base = min(parts, key=lambda part: (len(part.layout.joints), not part.layout.bones))
    parts = [match_joints(part, base.layout) for part in parts]
    uses = Counter(clip.name for part in parts for clip in part.clips)
    clips = []
    for part in parts:
        here, there = (one.clips[0].frames.shape[-1] for one in (part, base))
        if here != there:
            raise InputError(f"{part.name}: the joints are {here}D, but {there}D in {base.name}")
        for clip in part.clips:
            unique = uses[clip.name] == 1
            clips.append(clip if unique else replace(clip, name=f"{part.name}:{clip.name}"))
    notes = dict.fromkeys(note for part in parts for note in part.notes)
    return Dataset(name, base.layout, tuple(clips), notes=tuple(notes))
