"""Recordings in a table with named columns, such as DeepLabCut's, SLEAP's and MediaPipe's.

A row is a frame, or one animal in a frame, or one joint in a frame. `minigcn.tables` finds the
cells and the numbers. What is decided here is what each column means, and where each row belongs.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from minigcn.errors import InputError, some
from minigcn.skeletons.clips import Clip, Dataset
from minigcn.skeletons.layouts import Layout
from minigcn.skeletons.readers.conventions import Conventions, noted, respellings
from minigcn.skeletons.readers.formats import LARGEST, OTHERWISE, check_size, followed
from minigcn.tables import snake_case
from minigcn.tables.reader import Table, count_numbers, read_table, to_number

_WHO = "subject|subj|actor|participant|performer|patient|volunteer|signer|athlete|user"
_FIELDS = {  # the names that each of these columns may have
    "clip": "(clip|video|recording)(_?(id|name|no|number))?",
    "label": "label|class",
    "group": f"(group|{_WHO})(_?(id|name|no|number))?",
    "frame": "frame|frame_(idx|index|id|number)",
    "time": "(t|time|time_?stamp|seconds|elapsed|elapsed_time|frame_time)(_(s|sec|seconds|ms))?",
    "track": "(track|person|individual)(_id)?",
    "joint": "(joint|landmark|keypoint|body_?part|node|marker)(_(id|idx|index|name))?",
}
_COORDINATE = (
    r"(?P<joint>)(?P<axis>[xyz])",  # x, with the joint's name in another column
    r"(?P<joint>.+)_(?P<axis>[xyz])",  # nose_x
    r"(?P<axis>[xyz])_(?P<joint>.+)",  # x_nose
    r"(?P<axis>[xyz])(?P<joint>\d+)",  # x1
    r"(?P<joint>.*\d)(?P<axis>[xyz])",  # joint1x
)
_SURE = "v|c|p|vis|visibility|conf|confidence|score|presence|likelihood"
# nose_score or a plain score; v1 or score_nose; joint1v. The one group that matches is the joint.
_CONFIDENCE = rf"(?:(.+)_)?(?:{_SURE})|(?:{_SURE})(?:(\d+)|_(.+))|(.*\d)(?:{_SURE})"
_UNIT = r"\s*[(\[]?([^\W\d]+|-)[)\]]?\s*"  # a word such as mm, (px) or [m], or a dash
_HINT = "; rows of different clips need different names in a `clip` column"
_WINDOW = ". For a label on every row, train with window=N (in Python, read with row_labels=True)"


@dataclass(frozen=True)
class Columns:
    """Where in a row each thing is."""

    names: list[str]
    fields: dict[str, int]  # those of _FIELDS that the table has
    joints: tuple[str, ...]
    coordinates: list[int]  # x, y and perhaps z of the first joint, then of the second, ...
    confidences: dict[int, int]  # by the joint's place
    ignored: list[str]


def open_table(path: Path, early: bool = False) -> Table:
    """The table below the row that names most coordinates."""
    return read_table(path, known=_count_coordinates, early=early)


def _count_coordinates(cells: list[str]) -> int:
    lettered = re.search("[xyzXYZ]", "".join(cells))  # a quick test, which clears rows of numbers
    return sum(_coordinate(cell) is not None for cell in cells) if lettered else 0


@lru_cache(maxsize=8192)  # every file of a folder has the same header
def _coordinate(cell: str) -> tuple[str, str] | None:
    """The joint and the axis that a column's name gives: "Nose X (mm)" gives ("nose", "x")."""
    name = snake_case(re.sub(r"(?i)[(\[](mm|cm|m|px)[)\]]\s*$", "", cell))
    matches = filter(None, (re.fullmatch(pattern, name) for pattern in _COORDINATE))
    return next(((found["joint"], found["axis"]) for found in matches), None)


def find_columns(table: Table, conventions: Conventions) -> Columns:
    """What each column means. A table that lacks one that is needed is refused."""
    where, header = f"{table.name}, line {table.line or table.lines[0]}", table.header or []
    if _count_coordinates(header) < 2:
        cause = "no header so far names coordinates, such as nose_x, nose_y or x1, y1"
        raise InputError(f"{where}: {cause}. {OTHERWISE}")
    names = list(map(snake_case, header))
    if "coords" in names and "x" in names:
        header = _deeplabcut(table, header, names.index("coords"))
        names = list(map(snake_case, header))
    fields = _find_fields(names, where, conventions)
    index: dict[tuple[str, str], int] = {}
    for i, key in enumerate(map(_coordinate, header)):
        if key and index.setdefault(key, i) != i:
            cause = f"are both {names[i]}" + ("" if key[0] else f", and name no joint. {OTHERWISE}")
            raise InputError(f"{where}: columns {index[key] + 1} and {i + 1} {cause}")
    if any(joint for joint, _ in index):  # the columns name joints, so a row is a whole pose
        index = {key: i for key, i in index.items() if key[0]}
        fields.pop("joint", None)
    elif lacking := [field for field in ("frame", "joint") if field not in fields]:
        raise InputError(
            f"{where}: with plain x and y columns, each row is one joint in one frame, but no "
            f"column is called {' or '.join(lacking)}. {OTHERWISE}"
        )
    if "group" not in fields and _says_who(table, fields, names):
        fields["group"] = fields.pop("track")
    if "frame" not in fields:
        fields.pop("track", None)

    joints = _sorted_joints((joint for joint, _ in index), where)
    axes = "xyz" if any(axis == "z" for _, axis in index) else "xy"
    wanted = [(joint, axis) for joint in joints for axis in axes]
    for joint, axis in wanted:
        if (joint, axis) not in index:
            raise InputError(
                f"{where}: joint {joint} has no {axis} column ({joint}_{axis}); "
                f"every joint needs {', '.join(axes)}. {OTHERWISE}"
            )
    used = {*fields.values(), *index.values()}
    others = {i: name for i, name in enumerate(names) if name and i not in used}
    sure: dict[str, int] = {}
    for i, name in others.items():
        if found := re.fullmatch(_CONFIDENCE, name):
            sure.setdefault("".join(found.groups("")), i)
    confidences = {j: sure[joint] for j, joint in enumerate(joints) if joint in sure}
    ignored = [name for name in others.values() if not re.fullmatch(_CONFIDENCE, name)]
    return Columns(names, fields, joints, [index[key] for key in wanted], confidences, ignored)


def _find_fields(names: list[str], where: str, conventions: Conventions) -> dict[str, int]:
    """The column that the user names, or else the field's own name, or else any other that fits."""
    fields = {}
    for field, pattern in _FIELDS.items():
        named = getattr(conventions, field, None)
        exact = snake_case(named or field)
        found = [i for i, name in enumerate(names) if name == exact]
        if len(found) > 1:
            raise InputError(f"{where}: columns {found[0] + 1} and {found[1] + 1} are both {field}")
        if named and not found:
            raise InputError(f'{where}: {field}="{named}" is none of the columns {some(names)}')
        if found := found or [i for i, name in enumerate(names) if re.fullmatch(pattern, name)]:
            fields[field] = min(found, key=lambda i: field not in names[i])  # clip_id before video
    return fields


def _says_who(table: Table, fields: dict[str, int], names: list[str]) -> bool:
    """Whether a `person` column names who performs each clip, and not the bodies in a frame."""
    if not {"clip", "track"} <= set(fields) or names[fields["track"]].startswith("track"):
        return False
    clips, people = table.text(fields["clip"]), table.text(fields["track"])
    one_each = len(set(zip(clips, people, strict=True))) == len(set(clips))
    return one_each and len(set(people)) > 1


def _sorted_joints(names: Iterable[str], where: object) -> tuple[str, ...]:
    """Each name once, with joint_2 before joint_10, so that the file's order changes nothing."""
    padded = {name: re.sub(r"\d+", lambda digits: digits[0].zfill(12), name) for name in set(names)}
    check_size(where, joints=len(padded))
    return tuple(sorted(padded, key=lambda name: (padded[name], name)))


def _deeplabcut(table: Table, coords: list[str], first: int) -> list[str]:
    """One name a column, from three or four rows. Two animals become a and b.

    "single" holds what is no animal's. A column that the user added, such as `group`, may have its
    name in any of the rows.
    """
    above = {snake_case(cells[first]): cells for _, cells in table.above if len(cells) > first}
    if "bodyparts" not in above:
        cause = "DeepLabCut's row of bodyparts is not above it"
        raise InputError(f"{table.name}, line {table.line}: {cause}")
    rows = [above.get(name, []) for name in ("scorer", "individuals", "bodyparts")]
    columns = [[cell.strip() for cell in c] for c in zip_longest(*rows, coords, fillvalue="")]
    owners = dict.fromkeys(owner for _, owner, _, coord in columns if coord.lower() == "x")
    animals = [name for name in owners if name not in ("", "single")]
    prefixes = [""] if len(animals) == 1 else ["a", "b"] if len(animals) == 2 else animals
    prefix, names = dict(zip(animals, prefixes, strict=True)), []
    for scorer, owner, part, coord in columns[: len(coords)]:
        if coord.lower() in ("x", "y", "z", "likelihood"):
            names.append(f"{prefix.get(owner, '')} {part} {coord}".strip())
        else:
            names.append(coord or part or owner or scorer)
    # Its first column numbers a video's frames, or names the images that were labelled.
    numbered = count_numbers([str(cell) for cell in table.cells[first].iloc[:1]])
    names[first] = "frame" if numbered and "frame" not in map(snake_case, names) else ""
    return names


# From rows to clips


def read_poses(table: Table, stem: str, conventions: Conventions) -> Dataset:
    """A clip for each body in each of the table's clips. The rows of one may lie anywhere."""
    columns = find_columns(table, conventions)
    table = _without_units(table, columns).without_summaries()
    rows, notes = _rows(table, columns, stem)
    if "joint" in columns.fields and len(rows):
        columns = replace(columns, joints=_sorted_joints(rows["joint"], table.name))
    clips, empty = [], 0
    for name, own in _bodies(rows, columns, conventions.threshold):
        if "frame" not in columns.fields and _is_shuffled(own["time"]):
            own["frame"] = own["time"].argsort().argsort()  # each time's rank
            notes.append("Rows are put in the order of their times.")
        clip = _clip(table, columns, name, own, bool(conventions.row_labels))
        if "frame" not in columns.fields and table.empty:
            above = _empty_above(table, own, len(own) == len(rows) and "clip" not in columns.fields)
            clip = replace(clip, start=int(above[0]), rows=np.arange(len(own)) + above)
            empty += above[-1]
        clips.append(clip)
    if empty:
        notes.append(f"Empty rows taken as frames with no joints: {empty:,}.")
    if "time" in columns.fields and not any(clip.rate for clip in clips):
        columns.ignored.append(columns.names[columns.fields["time"]])
    if columns.ignored:
        notes.insert(0, f"Columns ignored: {some(columns.ignored)}.")
    clips = clips or [Clip(stem, rows["pose"])]  # a later step leaves it out, and names it
    return noted(Dataset(stem, Layout(columns.joints), tuple(clips)), *notes)


def _without_units(table: Table, columns: Columns) -> Table:
    """A first row with no number in it, and a unit under every coordinate, is left out."""
    for row in table.cells.iloc[:1].to_numpy():
        cells = list(map(str, row))
        units = (cells[i] for i in columns.coordinates)
        if all(re.fullmatch(_UNIT, x) and (x == "-" or to_number(x) is None) for x in units):
            return table if count_numbers(cells) else table.rows(slice(1, None))
    return table


def _rows(table: Table, columns: Columns, stem: str) -> tuple[np.ndarray, list[str]]:
    """A record for each row, and some notes. In a long table, a row's pose is a single joint.

    Without a `clip` column, the table is one clip, called `stem`, or one for each group.
    """
    fields, notes, n = columns.fields, list(table.notes), len(columns.joints)
    tags = ("clip", "track", "joint", "label", "group")
    record: list[tuple] = [("pose", "f4", (n, len(columns.coordinates) // n)), ("sure", "f4", (n,))]
    record += [("row", int), ("frame", int), ("time", float), ("shown", bool)]
    rows = np.zeros(len(table.cells), record + [(tag, object) for tag in tags])
    rows["pose"] = table.numbers(columns.coordinates, LARGEST).reshape(rows["pose"].shape)
    rows["shown"] = np.isfinite(rows["pose"]).any(axis=(1, 2))  # the other rows need no label
    rows["sure"] = np.nan
    for joint, column in columns.confidences.items():
        rows["sure"][:, joint] = _loose_numbers(table, column).clip(-LARGEST, LARGEST)
    rows["row"], rows["time"] = np.arange(len(rows)), _seconds(table, columns)
    rows["frame"] = _frame_numbers(table, fields["frame"]) if "frame" in fields else table.lines

    for tag in tags:
        texts: Any = table.text(fields[tag]) if tag in fields else []
        meant, joined = respellings(texts, tag) if tag in ("label", "group") else ({}, [])
        if tag == "joint":
            meant = {text: snake_case(text) for text in set(texts)}
        rows[tag] = [meant.get(text, text) for text in texts] or ""
        notes += joined
        if tag in ("clip", "joint") and tag in fields and not all(rows[tag]):
            cause = f"the {tag}'s name is empty; give it in every row"
            raise table.error(list(rows[tag]).index(""), cause)
    if "clip" not in fields:
        several = len(set(rows["group"][rows["shown"]])) > 1
        rows["clip"] = f"{stem}/" + _held(rows, "group") if several else stem
    elif columns.names[fields["clip"]] != "clip":  # each person may have their own video 1
        whose = _held(rows, "group")
        if len({*zip(whose, rows["clip"], strict=True)}) > len({*rows["clip"]}):
            rows["clip"] = whose + "/" + rows["clip"]
    if "group" in fields and (name := columns.names[fields["group"]]) != "group":
        notes.append(f"The groups are those of the column {name}.")
    return rows, notes


def _loose_numbers(table: Table, column: int) -> np.ndarray:
    """(rows,): a column, with NaN for any cell that is not a number."""
    cells = table.cells[column]
    return np.array(list(map(to_number, cells)) if cells.dtype == object else cells, float)


def _frame_numbers(table: Table, column: int) -> np.ndarray:
    if table.cells[column].dtype.kind == "i":
        return table.cells[column].to_numpy()
    numbers = _loose_numbers(table, column)
    if not (whole := (abs(numbers) < 2**61) & (numbers == numbers.round())).all():
        cell = table.text(column)[row := int(whole.argmin())]
        raise table.error(row, f"the frame is {cell[:40]!r}, which is not a whole number")
    return numbers.astype(np.int64)


def _held(rows: np.ndarray, tag: str) -> np.ndarray:
    """Each row's tag. One with no tag and no position keeps the tag before, or else the first."""
    given = rows["shown"] | (rows[tag] != "")
    return rows[tag][np.maximum.accumulate(np.where(given, np.arange(len(rows)), given.argmax()))]


def _bodies(rows: np.ndarray, columns: Columns, threshold: float) -> list[tuple[str, np.ndarray]]:
    """The name and the rows of each body. Those that share frames, with no track, are followed."""
    fields, found, bodies = columns.fields, defaultdict(list), []
    for row, clip, track in rows[["row", "clip", "track"]].tolist():
        found[clip, track].append(row)
    for (clip, track), places in found.items():
        own = rows[places]
        numbers, frames = np.unique(own["frame"], return_inverse=True)
        if "track" in fields and "joint" not in fields and not track and len(numbers) < len(own):
            for k, body in enumerate(followed(own["pose"], own["sure"] < threshold, frames)):
                bodies.append((clip, f"untracked_{k}", own[list(body.values())]))
        else:
            bodies.append((clip, track or "untracked", own))
    count = Counter(clip for clip, *_ in bodies)
    if len(bodies) > 1 and len(count) == 1 and "clip" not in fields:  # the tracks of one video
        return [(track, own) for _, track, own in bodies]
    return [(f"{clip}/{track}" if count[clip] > 1 else clip, own) for clip, track, own in bodies]


def _clip(table: Table, columns: Columns, name: str, own: np.ndarray, row_labels: bool) -> Clip:
    """The clip that its `own` rows make up. A joint that no row gives is missing."""
    first: dict[tuple[int, str], int] = {}
    for row, frame, joint in own[["row", "frame", "joint"]].tolist():
        if (earlier := first.setdefault((frame, joint), row)) != row:
            what = f"{joint} in frame {frame}" if joint else f"frame {frame}"
            cause = f"{what} of clip {name} is already on line {table.lines[earlier]}{_HINT}"
            raise table.error(row, f"{cause}, and those of different people in a `track` column")
    numbers, n, d = np.unique(own["frame"]), len(columns.joints), own["pose"].shape[-1]
    # SLEAP writes no row while an animal is lost, and those frames count too.
    sleap = {"track", "frame_idx"} <= set(columns.names)
    length = int(numbers[-1]) - int(numbers[0]) + 1 if sleap else len(numbers)
    check_size(table.name, frames=length, coordinates=length * n * d)
    numbers = numbers[0] + np.arange(length) if sleap else numbers

    at = np.searchsorted(numbers, own["frame"])  # each row's frame
    cells: Any = at  # what each row fills: a whole frame, or in a long table one joint of it
    if "joint" in columns.fields:
        place = {joint: [j] for j, joint in enumerate(columns.joints)}
        cells = at[:, None], [place[joint] for joint in own["joint"]]
    frames, sure = np.full((length, n, d), np.nan, "f4"), np.full((length, n), np.nan, "f4")
    times = np.full(length, np.nan)
    frames[cells], sure[cells], times[at] = own["pose"], own["sure"], own["time"]
    if row_labels:  # each frame has the label of the latest row so far
        own = own[own["frame"].argsort(kind="stable")]
        labels = _held(own, "label")[np.searchsorted(own["frame"], numbers, "right") - 1]
    else:
        labels = np.array([_the_one(table, own, "label", name)], object)
    changes = len(set(labels)) > 1
    return Clip(
        name,
        frames,
        None if changes else labels[0] or None,
        _the_one(table, own, "group", name) or None,
        row_labels=tuple(labels) if changes else None,
        start=int(numbers[0]) if sleap else 0,
        numbers=numbers if "frame" in columns.fields else None,
        confidence=sure if columns.confidences else None,
        rate=_rate(times),
    )


def _the_one(table: Table, own: np.ndarray, tag: str, name: str) -> str:
    """The label or the group, which must be the same in all of a clip's rows."""
    tags = _held(own, tag)
    if (odd := tags != tags[0]).any():
        first, row = own["row"][(own[tag] == tags[0]).argmax()], own["row"][odd.argmax()]
        both = f"{tags[odd][0]!r} here, but {tags[0]!r} on line {table.lines[first]}"
        way = _HINT + _WINDOW if tag == "label" else _HINT
        raise table.error(row, f"clip {name} has {tag} {both}{way}")
    return tags[0]


def _empty_above(table: Table, own: np.ndarray, whole_file: bool) -> np.ndarray:
    """For each of a clip's rows, how many empty rows above it count as the clip's frames.

    Without frame numbers, only its place in the file says when a row is. If the clip is the whole
    file, every empty row counts. Otherwise, empty rows may only part the clips, so they count where
    they are all that lies between two rows of one clip.
    """
    lines = table.lines[own["row"]]
    above = np.searchsorted(table.empty, lines)
    if whole_file:
        return above
    between = np.diff(above)
    return np.cumsum([0, *np.where(between == np.diff(lines) - 1, between, 0)])


def _seconds(table: Table, columns: Columns) -> np.ndarray:
    """(rows,): each row's time in seconds, or NaN if the table gives none."""
    import pandas as pd

    if (column := columns.fields.get("time")) is None:
        return np.full(len(table.cells), np.nan)
    time, name = _loose_numbers(table, column), columns.names[column]
    if np.isnan(time).all():  # a time of day such as 14:05:31.25, perhaps after a date
        clock = pd.Series(table.text(column), dtype=str).str.extract(r"(\d+):(\d+):(\d+)[.,](\d+)")
        clock[3] = "0." + clock[3]
        return clock.to_numpy(float) @ [3600, 60, 1, 1]
    if re.search("(_s|sec|seconds|_ms)$", name):
        return time / (1000 if name.endswith("_ms") else 1)
    # With no unit, it is that of s, ms, µs and ns which gives from 1 to 1,000 frames a second.
    steps = abs(np.diff(time[np.isfinite(time)]))
    step = np.median(steps[steps > 0]) if steps.any() else 1
    if 1 <= step < 4:  # it only counts the rows
        return time * np.nan
    return time / 1000 ** max(0, np.floor(np.log10(step) / 3) + 1)


def _is_shuffled(times: np.ndarray) -> bool:
    """Whether the times often run backwards. Where they start again now and then, they stay."""
    return bool((times[1:] < times[:-1]).sum() > len(times) / 4 and len({*times}) == len(times))


def _rate(times: np.ndarray) -> float | None:
    """Frames a second. The mean step undoes any rounding of the times, and leaves out pauses."""
    steps = np.diff(times)
    steps = steps[steps >= 0]
    if not (steps.size and 0 < (usual := np.median(steps)) < np.inf):
        return None
    return float(1 / steps[steps < 1.75 * usual].mean())
