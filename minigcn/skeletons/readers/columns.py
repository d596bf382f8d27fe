"""What the columns of a table mean, going by their names."""

import re
from dataclasses import dataclass

from minigcn.errors import InputError
from minigcn.skeletons.readers.limits import check_size
from minigcn.skeletons.readers.text import snake_case

_FIELDS = ("clip", "label", "group", "frame")
_UNIT = re.compile(r"[(\[](mm|cm|m|px)[)\]]\s*$", re.IGNORECASE)
_SURE = "v|c|p|vis|visibility|conf|confidence|score|presence|likelihood"
_CONFIDENCE = re.compile(rf"(.+_)?({_SURE})|({_SURE})(\d+|_.+)")
_COORDINATE = (
    re.compile(r"(?P<joint>.+)_(?P<axis>[xyz])"),  # nose_x
    re.compile(r"(?P<axis>[xyz])_(?P<joint>.+)"),  # x_nose
    re.compile(r"(?P<axis>[xyz])(?P<joint>\d+)"),  # x1
    re.compile(r"(?P<joint>.*\d)(?P<axis>[xyz])"),  # joint1x
)


@dataclass(frozen=True)
class Columns:
    """Where in a row each thing is."""

    fields: dict[str, int]  # clip, label, group and frame, where the table has them
    joints: tuple[str, ...]
    coordinates: list[int]  # x, y and perhaps z of the first joint, then of the second, ...
    ignored: list[str]


def joint_and_axis(cell: str) -> tuple[str, str] | None:
    """("nose", "x") for "Nose X (mm)", and None for a name that is not a coordinate's."""
    name = snake_case(_UNIT.sub("", cell))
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
    if "label" not in names:
        names = ["label" if name == "class" else name for name in names]
    index: dict[str | tuple[str, str], int] = {}
    ignored = []
    for i, (cell, name) in enumerate(zip(header, names, strict=True)):
        key = name if name in _FIELDS else joint_and_axis(cell)
        if key in index:
            raise InputError(f"{where}: columns {index[key] + 1} and {i + 1} are both {name}")
        if key is not None:
            index[key] = i
        elif name and not _CONFIDENCE.fullmatch(name):
            ignored.append(name)

    pairs = [key for key in index if isinstance(key, tuple)]
    joints = sorted({joint for joint, _ in pairs}, key=_natural_order)
    check_size(where, joints=len(joints))
    axes = "xyz" if any(axis == "z" for _, axis in pairs) else "xy"
    wanted = [(joint, axis) for joint in joints for axis in axes]
    for joint, axis in wanted:
        if (joint, axis) not in index:
            raise InputError(
                f"{where}: joint {joint} has no {axis} column ({joint}_{axis}); "
                f"every joint needs {', '.join(axes)}"
            )
    fields = {field: index[field] for field in _FIELDS if field in index}
    return Columns(fields, tuple(joints), [index[key] for key in wanted], ignored)


def _natural_order(name: str) -> tuple[str, str]:
    """Sorts joint_2 before joint_10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name), name
