"""CSV with named columns. A row is a frame, or one animal in a frame, or one joint in a frame."""

import math
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from minigcn.errors import InputError, some
from minigcn.skeletons.clips import Clip, Dataset
from minigcn.skeletons.layouts import Layout
from minigcn.skeletons.missing import is_seen
from minigcn.skeletons.readers.columns import UNITS, count_coordinates, find_columns, natural_order
from minigcn.skeletons.readers.conventions import Conventions
from minigcn.skeletons.readers.headers import find_header
from minigcn.skeletons.tracking import follow, side_by_side
from minigcn.tables.limits import check_size
from minigcn.tables.numbers import Numbers, count_numbers, frame_number, to_number
from minigcn.tables.summaries import without_summaries
from minigcn.tables.text import check_width, read_rows, snake_case, tidy

_OPTIONAL = ("label", "group")
_HINT = "; rows of different clips need different names in a `clip` column"
_WINDOW = ". For a label on every row, train with --window N (in Python, read with row_labels=True)"


@dataclass
class _Rows:
    """The rows of one clip, or of one track in it. They may lie anywhere in the table."""

    line: int  # the line of the first row
    tags: dict[str, str]  # its label and group
    # The index of each row among the table's numbers, by its frame and its slot in that frame.
    frames: dict[int, dict[str, int]] = field(default_factory=dict)
    labels: dict[int, str] = field(default_factory=dict)  # each frame's label


def read_table(path: Path, conventions: Conventions) -> Dataset:
    """Without a `clip` column, the file is one clip and is named after the file."""
    stem, found, confidence = tidy(path.stem), dict[tuple[str, str], _Rows](), array("f")
    empty: list[int] = []  # the lines that hold nothing but delimiters
    summaries: list[str] = []
    with path.open("rb") as file:
        delimiter, rows = read_rows(file, path, count_coordinates, 2, empty)
        top, header, rows = find_header(rows, path)
        columns = find_columns(header, f"{path}, line {top}")
        width = max(i for i, cell in enumerate(header, 1) if cell.strip())
        values = Numbers(path, [header[i].strip() for i in columns.coordinates], delimiter)
        for line, cells in without_summaries(rows, summaries):
            if cells == header:  # files that were joined end to end repeat their header
                continue
            where = f"{path}, line {line}"
            check_width(cells, width, where)
            numbers = [cells[i] for i in columns.coordinates]
            if not found and _is_units(cells, numbers):
                continue
            tags = {key: tidy(cells[i]) for key, i in columns.fields.items()}
            if not "".join(numbers).strip():  # a frame with nobody in it needs no label
                tags = {key: tag for key, tag in tags.items() if tag or key not in _OPTIONAL}
            _place(found, {"clip": stem} | tags, line, values, conventions.row_labels, where)
            values.append(line, numbers)
            for i in columns.confidences:
                sure = None if i is None else to_number(cells[i])
                confidence.append(math.nan if sure is None else sure)

    n, joints = len(columns.joints), columns.joints
    poses = values.finish().reshape(-1, n, len(columns.coordinates) // n)
    notes = (f"Columns ignored: {some(columns.ignored)}.",) * bool(columns.ignored)
    notes += (f"Summary rows left out: {some(summaries)}.",) * bool(summaries)
    if conventions.third == "z" or poses.shape[-1] == 2:
        given = np.reshape(confidence, (-1, n)) if confidence else np.full(poses.shape[:2], np.nan)
        notes += conventions.blank_unsure(poses, given)
    if not found:  # an empty clip, which a later step leaves out and names
        return Dataset(stem, Layout(joints), (Clip(stem, poses),), notes=notes)
    if "joint" in columns.fields:
        names = {joint for one in found.values() for at in one.frames.values() for joint in at}
        joints = tuple(sorted(names, key=natural_order))
    tracks = [
        (name, track, one)
        for (name, given_track), whole in found.items()
        for track, one in _tracks(given_track, whole, poses, "joint" in columns.fields)
    ]
    gaps = np.array(empty)
    times = [_times(one, columns.video_frames) for *_, one in tracks]
    coordinates = sum(map(len, times)) * len(joints) * poses.shape[-1]
    check_size(path, joints=len(joints), frames=max(map(len, times)), coordinates=coordinates)
    clips, uses, counted = [], Counter(name for name, *_ in tracks), 0
    for (name, track, one), time in zip(tracks, times, strict=True):
        if uses[name] > 1:
            name = f"{name}/{track}" if "clip" in columns.fields else track
        clip = _clip(name, one, time, poses, joints if "joint" in columns.fields else None)
        if "frame" in columns.fields:
            clip = replace(clip, numbers=np.array(time), start=time[0] * columns.video_frames)
        elif empty:
            above = _empty_above(time, gaps, None if "clip" in columns.fields else top)
            clip = replace(clip, start=int(above[0]), rows=np.arange(len(time)) + above)
            counted += above[-1]
        clips.append(clip)
    notes += (f"Empty rows taken as frames with no joints: {counted:,}.",) * bool(counted)
    return Dataset(stem, Layout(joints), tuple(clips), notes=notes)


def _empty_above(lines: Sequence[int], empty: np.ndarray, header: int | None) -> np.ndarray:
    """For each of a clip's `lines`, how many `empty` rows above it count as the clip's frames.

    Without frame numbers, only its place in the file says when a row is. If the file is one clip,
    every empty row below the `header` counts. Otherwise, empty rows may only part the clips, so
    they count where they are all that lies between two rows of one clip.
    """
    above = np.searchsorted(empty, lines)
    if header is not None:
        return above - np.searchsorted(empty, header)
    between = np.diff(above)
    return np.cumsum([0, *np.where(between == np.diff(lines) - 1, between, 0)])


def _is_units(cells: list[str], coordinates: list[str]) -> bool:
    """Whether a row holds no number, and a unit under every coordinate. NaN is no unit."""
    named = all(UNITS.fullmatch(cell) and to_number(cell) is None for cell in coordinates)
    return named and not count_numbers(cells)


def _place(
    found: dict[tuple[str, str], _Rows],
    tags: dict[str, str],
    line: int,
    values: Numbers,
    row_labels: bool,
    where: str,
) -> None:
    """Note which clip, frame and joint the next row of `values` belongs to."""
    name, track, joint = tags.pop("clip"), tags.pop("track", None), tags.pop("joint", None)
    if not name or (joint is not None and not snake_case(joint)):
        what = "joint" if name else "clip"
        raise InputError(f"{where}: the {what}'s name is empty; give it in every row")
    frame = frame_number(tags.pop("frame"), where) if "frame" in tags else line
    one = found.setdefault((name, track or ""), _Rows(line, tags))
    for key, tag in tags.items():
        if tag != one.tags.setdefault(key, tag) and not (key == "label" and row_labels):
            raise InputError(
                f"{where}: clip {name} has {key} {tag!r} here, but {one.tags[key]!r} on line "
                f"{one.line}{_HINT}{_WINDOW * (key == 'label')}"
            )
    if "label" in tags:
        one.labels[frame] = tags["label"]
    at = one.frames.setdefault(frame, {})
    # A frame has a slot for each joint in a long table, and for each body that has no track.
    # Otherwise it has just one slot, so a second row for that frame is a mistake.
    slot = snake_case(joint) if joint else str(len(at)) if track == "" else ""
    if slot in at:
        raise InputError(
            f"{where}: {f'{slot} in ' * bool(slot)}frame {frame} of clip {name} is already on line "
            f"{values.lines[at[slot]]}{_HINT}, and those of different people in a `track` column"
        )
    at[slot] = len(values.lines)
    check_size(where, clips=len(found), frames=len(one.frames), joints=len(at))


def _tracks(name: str, one: _Rows, poses: np.ndarray, long: bool) -> Iterator[tuple[str, _Rows]]:
    """Several bodies in a frame, with no track named, are followed from frame to frame."""
    if long or all(len(at) == 1 for at in one.frames.values()):
        yield name or "untracked", one
        return
    times = sorted(one.frames)
    rows = [{i: poses[i] for i in one.frames[t].values() if is_seen(poses[i]).any()} for t in times]
    row_of = {id(pose): i for at in rows for i, pose in at.items()}
    for k, track in enumerate(follow([[(None, pose) for pose in at.values()] for at in rows])):
        frames = {times[t]: {"": row_of[id(pose)]} for t, pose in track.items()}
        yield f"untracked_{k}", replace(one, frames=frames)


def _times(one: _Rows, video_frames: bool) -> range | list[int]:
    """The frames of a clip. SLEAP writes no row while an animal is lost, and those count too."""
    return range(min(one.frames), max(one.frames) + 1) if video_frames else sorted(one.frames)


def _clip(
    name: str,
    one: _Rows,
    times: range | list[int],
    poses: np.ndarray,
    joints: tuple[str, ...] | None,
) -> Clip:
    """`joints` is given if each row of `poses` holds just one of them."""
    tracks: dict[str, dict[int, np.ndarray]] = {joint: {} for joint in joints or [""]}
    labels, label = [], one.tags.get("label", "")
    for t, frame in enumerate(times):
        for slot, row in one.frames.get(frame, {}).items():
            tracks[slot if joints else ""][t] = poses[row]
        labels.append(label := one.labels.get(frame, label))
    frames = side_by_side(list(tracks.values()), len(times), poses.shape[1:])
    group = one.tags.get("group") or None
    if len(set(labels)) > 1:
        return Clip(name, frames, None, group, row_labels=tuple(labels))
    return Clip(name, frames, labels[0] or None, group)
