"""Recordings in a table with named columns, such as DeepLabCut's, SLEAP's and MediaPipe's.

A row is a frame, or one animal in a frame, or one joint in a frame. `minigcn.tables` finds the
cells and the numbers. What is decided here is what each column means, and where each row belongs.
"""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from minigcn.errors import InputError, some
from minigcn.skeletons.clips import Clip, Dataset
from minigcn.skeletons.layouts import Layout
from minigcn.skeletons.missing import is_seen
from minigcn.skeletons.readers.conventions import Conventions, noted, respellings
from minigcn.skeletons.readers.formats import (
    GRAPHS,
    LARGEST,
    OTHERWISE,
    check_size,
    frame_numbers,
    loose_numbers,
    refuse_repeats,
)
from minigcn.skeletons.tracking import follow
from minigcn.tables import Table, count_numbers, read_table, snake_case, to_number

_WHO = "subject|subj|actor|participant|performer|patient|volunteer|signer|athlete|user"
_FIELDS = {  # the names that each of these columns may have
    "clip": "clip",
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
    """Joints come out sorted by name, so that the order of the columns changes nothing."""
    where, header = f"{table.name}, line {table.line or table.lines[0]}", table.header or []
    if _count_coordinates(header) < 2:
        cause = "no header so far names coordinates, such as nose_x, nose_y or x1, y1"
        raise InputError(f"{where}: {cause}. {_what_takes(table)}")
    if "coords" in (names := [snake_case(cell) for cell in header]):
        header = _deeplabcut(table, header, names.index("coords"))
        names = [snake_case(cell) for cell in header]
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
            f"column is called {' or '.join(lacking)}. {_what_takes(table)}"
        )
    if "group" not in fields and _says_who(table, fields, names):
        fields["group"] = fields.pop("track")
    if "frame" not in fields:
        fields.pop("track", None)

    joints = sorted({joint for joint, _ in index}, key=_natural_order)
    check_size(where, joints=len(joints))
    axes = "xyz" if any(axis == "z" for _, axis in index) else "xy"
    wanted = [(joint, axis) for joint in joints for axis in axes]
    for joint, axis in wanted:
        if (joint, axis) not in index:
            raise InputError(
                f"{where}: joint {joint} has no {axis} column ({joint}_{axis}); "
                f"every joint needs {', '.join(axes)}. {_what_takes(table)}"
            )
    used, ignored, sure = {*fields.values(), *index.values()}, [], dict[str, int]()
    for i, name in enumerate(names):
        if i not in used and (found := re.fullmatch(_CONFIDENCE, name)):
            sure.setdefault("".join(found.groups("")), i)
        elif i not in used and name:
            ignored.append(name)
    confidences = {j: sure[joint] for j, joint in enumerate(joints) if joint in sure}
    coordinates = [index[key] for key in wanted]
    return Columns(names, fields, tuple(joints), coordinates, confidences, ignored)


def _find_fields(names: list[str], where: str, conventions: Conventions) -> dict[str, int]:
    """The column that the user names, or else the field's own name, or else any other that fits."""
    fields = {}
    for field, pattern in _FIELDS.items():
        named = getattr(conventions, field, None)
        exact, fits = snake_case(named or field), re.compile(pattern).fullmatch
        found = [i for i, name in enumerate(names) if name == exact]
        if len(found) > 1:
            raise InputError(f"{where}: columns {found[0] + 1} and {found[1] + 1} are both {field}")
        if named and not found:
            raise InputError(f'{where}: {field}="{named}" is none of the columns {some(names)}')
        if found := found or [i for i, name in enumerate(names) if fits(name)]:
            fields[field] = found[0]
    return fields


def _says_who(table: Table, fields: dict[str, int], names: list[str]) -> bool:
    """Whether a `person` column names who performs each clip, and not the bodies in a frame."""
    if not {"clip", "track"} <= set(fields) or names[fields["track"]].startswith("track"):
        return False
    clips, people = table.text(fields["clip"]), table.text(fields["track"])
    return len({*people}) > 1 and len({*zip(clips, people, strict=True)}) == len({*clips})


def _what_takes(table: Table) -> str:
    """The way out, for a table that is no recording."""
    names, width = set(map(snake_case, table.header or [])), table.cells.shape[1]
    if names & {"source", "src", "from"} or (width <= 3 and not (table.header and table.sure)):
        return f"If it is a list of edges: {GRAPHS}. {OTHERWISE}"
    return (
        "If each column is a measurement, `minigcn connect` and `minigcn forecast` take it. "
        f"If it lists nodes or edges, minigcn.read_graphs does. {OTHERWISE}"
    )


def _natural_order(name: str) -> tuple[str, str]:
    """A key that sorts joint_2 before joint_10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name), name


def _deeplabcut(table: Table, coords: list[str], first: int) -> list[str]:
    """One name a column, from three or four rows. Two animals become a and b.

    "single" holds what is no animal's. A column that the user added, such as `group`, may have its
    name in any of the rows.
    """
    above = {snake_case(cells[first]): cells for _, cells in table.above if len(cells) > first}
    if "bodyparts" not in above:
        if coords.count("x") < 2:
            return coords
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


def read_poses(table: Table, stem: str, conventions: Conventions) -> Dataset:
    """Without a `clip` column, the table is one clip, called `stem`, or one for each group."""
    columns = find_columns(table, conventions)
    rows = _Rows(_without_units(table, columns).without_summaries(), columns, stem)
    clips, coordinates = [], 0
    for name, own in rows.bodies(conventions.threshold):
        clips.append(rows.clip(name, own, bool(conventions.row_labels)))
        coordinates += clips[-1].frames.size
        check_size(table.name, clips=len(clips), coordinates=coordinates)
    ignored = columns.ignored
    if "time" in columns.fields and not any(clip.rate for clip in clips):
        ignored = [*ignored, columns.names[columns.fields["time"]]]
    notes = [f"Columns ignored: {some(ignored)}."] * bool(ignored) + rows.notes
    notes += [f"Empty rows taken as frames with no joints: {rows.empty:,}."] * bool(rows.empty)
    clips = clips or [Clip(stem, rows.poses)]  # a later step leaves it out, and names it
    return noted(Dataset(stem, Layout(rows.joints), tuple(clips)), *notes)


def _without_units(table: Table, columns: Columns) -> Table:
    """A first row with no number in it, and a unit under every coordinate, is left out."""
    for row in table.cells.iloc[:1].to_numpy():
        cells = list(map(str, row))
        units = (cells[i] for i in columns.coordinates)
        if all(re.fullmatch(_UNIT, x) and (x == "-" or to_number(x) is None) for x in units):
            return table if count_numbers(cells) else table.rows(slice(1, None))
    return table


class _Rows:
    """What each row of a table holds. The rows of one clip may lie anywhere among them."""

    def __init__(self, table: Table, columns: Columns, stem: str) -> None:
        self.table, self.columns, self.notes, self.empty = table, columns, list(table.notes), 0
        fields, size, n = columns.fields, len(table.cells), len(columns.joints)
        numbers = table.numbers(columns.coordinates, LARGEST).astype(np.float32)
        self.poses = numbers.reshape(size, n, numbers.shape[1] // n)  # in a long table, n is 1
        self.occupied = np.asarray(np.isfinite(numbers).any(axis=1))  # the others need no label
        self.confidence = np.full((size, n), np.nan, np.float32)
        for joint, column in columns.confidences.items():
            self.confidence[:, joint] = loose_numbers(table, column).clip(-LARGEST, LARGEST)
        self.frame = frame_numbers(table, fields["frame"]) if "frame" in fields else table.lines
        self.time = _seconds(table, columns)

        self.tags = {key: self._text(key) for key in ("clip", "track", "label", "group", "joint")}
        if "group" in fields and (name := columns.names[fields["group"]]) != "group":
            self.notes.append(f"The groups are those of the column {name}.")
        if "clip" not in fields:
            groups = self.tags["group"]
            several = len({*groups[self.occupied]}) > 1
            self.tags["clip"] += (
                f"{stem}/" + _held(groups, self._said("group")) if several else stem
            )
        self.joints, self.slot = columns.joints, np.zeros(size, int)
        if "joint" in fields and size:
            self.joints = tuple(sorted({*self.tags["joint"]}, key=_natural_order))
            check_size(table.name, joints=len(self.joints))
            place = {joint: j for j, joint in enumerate(self.joints)}
            self.slot = np.array([place[joint] for joint in self.tags["joint"]])

    def _text(self, key: str) -> np.ndarray:
        """(rows,): a field's text, in one spelling. It is empty if the table has no such column."""
        if key not in self.columns.fields:
            return np.full(len(self.poses), "", object)
        texts, meant = self.table.text(self.columns.fields[key]), {}
        if key == "joint":
            meant = {name: snake_case(name) for name in set(texts)}
        elif key in ("label", "group"):
            meant, notes = respellings(texts, key)
            self.notes += notes
        texts = np.array([meant.get(text, text) for text in texts], object)
        if key in ("clip", "joint") and not all(texts):
            cause = f"the {key}'s name is empty; give it in every row"
            raise self.table.error(list(texts).index(""), cause)
        return texts

    def _said(self, key: str, rows: Any = slice(None)) -> np.ndarray:
        """Whether each row says what the label or the group is, if only that there is none."""
        return self.occupied[rows] | (self.tags[key][rows] != "")

    def bodies(self, threshold: float) -> list[tuple[str, np.ndarray]]:
        """The name and the rows of each body in each clip."""
        fields, bodies = self.columns.fields, []
        sure = np.where(self.confidence[..., None] < threshold, np.nan, self.poses)
        found: dict[tuple[str, str], list[int]] = {}
        for row, key in enumerate(zip(self.tags["clip"], self.tags["track"], strict=True)):
            found.setdefault(key, []).append(row)
        for (name, track), rows in found.items():
            if "track" in fields and not track and "joint" not in fields:
                followed = _followed(np.array(rows), self.frame, sure)  # a wild point would mislead
                bodies += [(name, *body) for body in followed.items()]
                continue
            places = zip(self.tags["joint"][rows], self.frame[rows].tolist(), strict=True)
            keys = (f"{joint}{' in ' * bool(joint)}frame {t} of clip {name}" for joint, t in places)
            hint = f"{_HINT}, and those of different people in a `track` column"
            refuse_repeats(self.table, rows, keys, hint)
            bodies.append((name, track or "untracked", np.array(rows)))
        uses = Counter(name for name, *_ in bodies)
        named = "{0}/{1}" if "clip" in fields or len(uses) > 1 else "{1}"
        return [(named.format(x, track) if uses[x] > 1 else x, rows) for x, track, rows in bodies]

    def clip(self, name: str, rows: np.ndarray, row_labels: bool) -> Clip:
        """The clip that some rows make up, in the order of their frames."""
        fields, (_, n, d) = self.columns.fields, self.poses.shape
        numbers, at = np.unique(self.frame[rows], return_inverse=True)  # `at` is each row's frame
        # SLEAP writes no row while an animal is lost, and those frames count too.
        sleap = {"track", "frame_idx"} <= set(self.columns.names)
        length = int(numbers[-1]) - int(numbers[0]) + 1 if sleap else len(numbers)
        check_size(self.table.name, frames=length, coordinates=length * len(self.joints) * d)
        if sleap:
            numbers, at = numbers[0] + np.arange(length), self.frame[rows] - numbers[0]
        elif "frame" not in fields and _is_shuffled(self.time[rows]):
            at = self.time[rows].argsort().argsort()
            self.notes.append("Rows are put in the order of their times.")

        def by_frame(values: np.ndarray) -> np.ndarray:
            """(rows, n, …) to (frames, joints, …), with NaN where no row gives a value."""
            spread = np.full((length, len(self.joints) // n, *values.shape[1:]), np.nan, np.float32)
            spread[at, self.slot[rows]] = values
            return spread.reshape(length, -1, *values.shape[2:])

        times, labels, said = np.full(length, np.nan), np.full(length, "", object), np.zeros(length)
        times[at], kept = self.time[rows], self._said("label", rows)
        labels[at[kept]], said[at[kept]] = self.tags["label"][rows[kept]], 1
        labels = _held(labels, said)
        clip = Clip(
            name,
            by_frame(self.poses[rows]),
            (labels[0] or None) if row_labels else self._the_one("label", rows, name),
            self._the_one("group", rows, name),
            confidence=by_frame(self.confidence[rows]) if self.columns.confidences else None,
            rate=_rate(times),
        )
        if row_labels and len(set(labels)) > 1:
            clip = replace(clip, label=None, row_labels=tuple(labels))
        if "frame" in fields:
            return replace(clip, numbers=numbers, start=int(numbers[0]) if sleap else 0)
        if not self.table.empty:
            return clip
        header = self.table.line if len(rows) == len(self.poses) and "clip" not in fields else None
        above = _empty_above(numbers, self.table.empty, header)
        self.empty += above[-1]
        return replace(clip, start=int(above[0]), rows=np.arange(length) + above)

    def _the_one(self, key: str, rows: np.ndarray, name: str) -> str | None:
        """The label or the group that all of a clip's rows must have."""
        tags, rows = self.tags[key], rows[self._said(key, rows)]
        for row in rows[tags[rows] != tags[rows[:1]]][:1]:
            way = _HINT + _WINDOW * (key == "label")
            both = f"{tags[row]!r} here, but {tags[rows[0]]!r} on line {self.table.lines[rows[0]]}"
            raise self.table.error(row, f"clip {name} has {key} {both}{way}")
        return next(iter(tags[rows]), None) or None


def _followed(rows: np.ndarray, frame: np.ndarray, poses: np.ndarray) -> dict[str, np.ndarray]:
    """The rows of each body, where a frame may hold several and no track is named."""
    numbers, at = np.unique(frame[rows], return_inverse=True)
    if len(numbers) == len(rows):
        return {"untracked": rows}
    frames: list[list] = [[] for _ in numbers]
    row_of = {}
    for row, t in zip(rows, at, strict=True):
        if is_seen(pose := poses[row]).any():
            frames[t].append((None, pose))
            row_of[id(pose)] = row
    tracks = ([row_of[id(pose)] for pose in track.values()] for track in follow(frames))
    return {f"untracked_{k}": np.array(track) for k, track in enumerate(tracks)}


def _held(tags: np.ndarray, given: np.ndarray) -> np.ndarray:
    """Where a tag is not given, the one before it holds, or at the start the first."""
    return tags[np.maximum.accumulate(np.where(given, np.arange(len(tags)), given.argmax()))]


def _empty_above(lines: np.ndarray, empty: list[int], header: int | None) -> np.ndarray:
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


def _seconds(table: Table, columns: Columns) -> np.ndarray:
    """(rows,): each row's time in seconds, or NaN if the table gives none."""
    import pandas as pd

    if (column := columns.fields.get("time")) is None:
        return np.full(len(table.cells), np.nan)
    time, name = loose_numbers(table, column), columns.names[column]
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
