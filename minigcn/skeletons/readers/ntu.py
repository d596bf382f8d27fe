"""NTU RGB+D's .skeleton files (Shahroudy et al., CVPR 2016).

The first line is the number of frames. A frame is its number of bodies, then for each body a line
of 10 fields with its id first, its number of joints, and 25 lines of 12 fields with x y z first.
"""

import re
from pathlib import Path

import numpy as np

from minigcn.errors import InputError
from minigcn.skeletons.clips import Clip, Dataset
from minigcn.skeletons.layouts import NTU, NTU_PERSON
from minigcn.skeletons.missing import is_seen
from minigcn.skeletons.tracking import follow, main_people, side_by_side
from minigcn.tables.limits import check_size
from minigcn.tables.numbers import Numbers
from minigcn.tables.text import Rows, read_lines, tidy

_JOINTS = len(NTU_PERSON.joints)
_NAME = re.compile(r"S\d{3}C\d{3}(?P<group>P\d{3})R\d{3}(?P<label>A\d{3})")


def read_ntu(path: Path) -> Dataset:
    """Always two people: the two main bodies, or a lone body twice."""
    with path.open("rb") as file:
        lines = enumerate(read_lines(file, path), 1)
        rows = ((number, line.split()) for number, line in lines if not line.isspace())
        length, bodies, poses = _parse(rows, path)

    poses[~is_seen(poses)] = np.nan
    seen = [[(who, poses[i]) for who, i in at.items() if is_seen(poses[i]).any()] for at in bodies]
    tracks = main_people(follow(seen))
    frames = side_by_side(((tracks or [{}]) * 2)[:2], length, (_JOINTS, 3))

    found = _NAME.search(path.stem.upper())
    label, group = found.group("label", "group") if found else (None, None)
    clip = Clip(tidy(path.stem), frames, label, group)
    notes = ("Where a clip has over two bodies, the two that move and stay longest are kept.",)
    return Dataset(clip.name, NTU, (clip,), notes=notes if len(tracks) > 2 else ())


def _parse(rows: Rows, path: Path) -> tuple[int, list[dict[str, int]], np.ndarray]:
    """The number of frames; for each frame, each body's pose's index; and (poses, 25, 3)."""
    line = 0

    def take(width: int, what: str) -> list[str]:
        nonlocal line
        line, fields = next(rows, (line + 1, []))
        if len(fields) != width:
            found = f"{len(fields)} fields" if fields else "the end of the file"
            raise InputError(f"{path}, line {line}: expected {what}, found {found}")
        return fields

    def count(what: str) -> int:
        (text,) = take(1, f"the number of {what}")
        if not (text.isdecimal() and len(text) < 20):
            raise InputError(f"{path}, line {line}: {text[:40]!r} is not a number of {what}")
        return int(text)

    length = count("frames")
    check_size(f"{path}, line {line}", frames=length)
    values = Numbers(path, "xyz", " ")
    # Each frame's bodies, by their id. An id stays text, as it has too many digits for a float.
    bodies: list[dict[str, int]] = []
    for _ in range(length):
        bodies.append({})
        for _ in range(count("bodies")):
            if (who := take(10, "a body's 10 fields")[0]) in bodies[-1]:
                raise InputError(f"{path}, line {line}: this body is in the frame twice")
            bodies[-1][who] = len(values.lines) // _JOINTS
            if (joints := count("joints")) != _JOINTS:
                raise InputError(f"{path}, line {line}: a body has {_JOINTS} joints, not {joints}")
            for _ in range(_JOINTS):
                fields = take(12, "a joint's 12 fields")
                values.append(line, fields[:3])
    take(0, f"the end of the file after {length} frames")
    return length, bodies, values.finish().reshape(-1, _JOINTS, 3)
