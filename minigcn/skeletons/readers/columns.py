"""What the columns of a table mean, going by their names."""

import re
from dataclasses import dataclass

from minigcn.errors import InputError
from minigcn.tables.limits import check_size
from minigcn.tables.text import snake_case

OTHERWISE = "For any other format, load the arrays yourself and pass them to minigcn.from_arrays"

_FIELDS = {  # the names that each of these columns may have
    "clip": "clip",
    "label": "label|class",
    "group": "group",
    "frame": "frame|frame_(idx|index|id|number)",
    "track": "(track|person|individual)(_id)?",
    "joint": "(joint|landmark|keypoint|body_?part|node|marker)(_(id|idx|index|name))?",
}
_AXES = ("x", "y", "z")
_UNIT = re.compile(r"[(\[](mm|cm|m|px)[)\]]\s*$", re.IGNORECASE)
UNITS = re.compile(r"\s*[(\[]?([^\W\d]+|-)[)\]]?\s*")  # a word such as mm, (px) or [m], or a dash
_SURE = "v|c|p|vis|visibility|conf|confidence|score|presence|likelihood"
_CONFIDENCE = re.compile(rf"(?:(.+)_)?(?:{_SURE})|(?:{_SURE})(?:(\d+)|_(.+))|(.*\d)(?:{_SURE})")
_COORDINATE = (
    re.compile(r"(?P<joint>.+)_(?P<axis>[xyz])"),  # nose_x
    re.compile(r"(?P<axis>[xyz])_(?P<joint>.+)"),  # x_nose
    re.compile(r"(?P<axis>[xyz])(?P<joint>\d+)"),  # x1
    re.compile(r"(?P<joint>.*\d)(?P<axis>[xyz])"),  # joint1x
)


@dataclass(frozen=True)
class Columns:
    """Where in a row each thing is."""

    fields: dict[str, int]  # those of _FIELDS that the table has
    joints: tuple[str, ...]
    coordinates: list[int]  # x, y and perhaps z of the first joint, then of the second, ...
    confidences: list[int | None]  # one for each joint, or none at all
    ignored: list[str]
    video_frames: bool  # whether the frame numbers are SLEAP's, which skip the frames not tracked


def joint_and_axis(cell: str) -> tuple[str, str] | None:
    """What a column's name says, or None if it is not a coordinate's.

    >>> joint_and_axis("Nose X (mm)"), joint_and_axis("y12"), joint_and_axis("label")
    (('nose', 'x'), ('12', 'y'), None)
    """
    name = snake_case(_UNIT.sub("", cell))
    if name in _AXES:  # the joint's name is in another column
        return "", name
    for pattern in _COORDINATE:
        if found := pattern.fullmatch(name):
            return found["joint"], found["axis"]
    return None


def count_coordinates(cells: list[str]) -> int:
    """How many of the cells name a coordinate."""
    return sum(joint_and_axis(cell) is not None for cell in cells)


def find_columns(header: list[str], where: str) -> Columns:
    """Joints come out sorted by name, so that the order of the columns changes nothing."""
    names = [snake_case(cell) for cell in header]
    fields = _find_fields(names, where)
    index: dict[tuple[str, str], int] = {}
    for i, cell in enumerate(header):
        if (key := joint_and_axis(cell)) in index:
            cause = "" if key[0] else f", and name no joint. {OTHERWISE}"
            raise InputError(
                f"{where}: columns {index[key] + 1} and {i + 1} are both {names[i]}{cause}"
            )
        if key is not None:
            index[key] = i
    if any(joint for joint, _ in index):  # the columns name joints, so a row is a whole pose
        index = {key: i for key, i in index.items() if key[0]}
        fields.pop("joint", None)
    elif lacking := [field for field in ("frame", "joint") if field not in fields]:
        raise InputError(
            f"{where}: with plain x and y columns, each row is one joint in one frame, but no "
            f"column is called {' or '.join(lacking)}. {OTHERWISE}"
        )
    if "frame" not in fields:
        fields.pop("track", None)

    used, ignored, sure = {*fields.values(), *index.values()}, [], dict[str, int]()
    for i, name in enumerate(names):
        if i not in used and (found := _CONFIDENCE.fullmatch(name)):
            sure.setdefault("".join(found.groups("")), i)
        elif i not in used and name:
            ignored.append(name)
    pairs = list(index)
    joints = sorted({joint for joint, _ in pairs}, key=natural_order)
    check_size(where, joints=len(joints))
    axes = "xyz" if any(axis == "z" for _, axis in pairs) else "xy"
    wanted = [(joint, axis) for joint in joints for axis in axes]
    for joint, axis in wanted:
        if (joint, axis) not in index:
            raise InputError(
                f"{where}: joint {joint} has no {axis} column ({joint}_{axis}); "
                f"every joint needs {', '.join(axes)}"
            )
    confidences = [sure.get(joint) for joint in joints] if sure.keys() & set(joints) else []
    coordinates, sleap = [index[key] for key in wanted], {"track", "frame_idx"} <= set(names)
    return Columns(fields, tuple(joints), coordinates, confidences, ignored, sleap)


def _find_fields(names: list[str], where: str) -> dict[str, int]:
    fields = {}
    for field, pattern in _FIELDS.items():
        exact = [i for i, name in enumerate(names) if name == field]
        if len(exact) > 1:
            raise InputError(f"{where}: columns {exact[0] + 1} and {exact[1] + 1} are both {field}")
        if found := exact or [i for i, name in enumerate(names) if re.fullmatch(pattern, name)]:
            fields[field] = found[0]
    return fields


def natural_order(name: str) -> tuple[str, str]:
    """A key for sorting names that hold numbers.

    >>> sorted(["joint_10", "joint_2"], key=natural_order)
    ['joint_2', 'joint_10']
    """
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name), name
