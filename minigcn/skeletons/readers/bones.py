"""Bones for recordings that come without: a layout's name, or a file that lists them."""

import re
from dataclasses import replace
from pathlib import Path

from minigcn.errors import InputError, some
from minigcn.skeletons.clips import Dataset
from minigcn.skeletons.layouts import NAMED, Layout, numbered, two_people
from minigcn.skeletons.readers.joints import is_numbered, match_joints
from minigcn.tables.opening import reading
from minigcn.tables.text import read_lines, snake_case

_HEADERS = (("from", "to"), ("source", "target"), ("parent", "child"))


def add_bones(dataset: Dataset, bones: str | Path) -> Dataset:
    """The dataset on a named layout, of one person or two, or with the bones in a file."""
    joints = dataset.layout.joints
    if person := NAMED.get(re.sub("[-_ ]", "", str(bones).lower())):
        n = len(person.joints)
        if is_numbered(joints) and len(joints) not in (n, 2 * n):
            raise InputError(
                f"{dataset.name}: {len(joints)} numbered joints do not fit {bones}, which has "
                f"{n}, or {2 * n} for two people"
            )
        pair = len(joints) == 2 * n if is_numbered(joints) else dataset.layout.swapped()
        return match_joints(dataset, two_people(person) if pair else person)
    path = Path(bones)
    with reading(path):
        if not path.exists():
            raise InputError(f"{bones}: the bones are neither a file nor {', '.join(NAMED)}")
        return replace(dataset, layout=Layout(joints, _read_edges(path, dataset.layout)))


def _read_edges(path: Path, layout: Layout) -> tuple[tuple[int, int], ...]:
    """One bone a line: two joint names. A # starts a comment."""
    joints, index = layout.joints, {joint: i for i, joint in enumerate(layout.joints)}
    if layout.assumed:  # the file gave its joints no names, so their numbers will do too
        person = numbered(len(layout.people()[0]))
        numbers = (two_people(person) if layout.swapped() else person).joints
        index |= {number: i for i, number in enumerate(numbers)}
    edges: set[tuple[int, int]] = set()
    for line, names in _rows(path):
        if len(names) != 2 or names[0] == names[1]:
            raise InputError(f"{path}, line {line}: a bone is two different joints: a, b")
        for name in names:
            if name not in index:
                raise InputError(
                    f"{path}, line {line}: no joint is called {name!r}; "
                    f"the data has {some(joints, 60)}"
                )
        i, j = sorted(index[name] for name in names)
        edges.add((i, j))
    if not edges:
        raise InputError(f"{path}: lists no bones")
    return tuple(sorted(edges))


def _rows(path: Path) -> list[tuple[int, list[str]]]:
    """Each line's number and its names. With a header, only its two columns below it are read."""
    rows: list[tuple[int, list[str]]] = []
    columns = None
    with path.open("rb") as file:
        for line, text in enumerate(read_lines(file, path), 1):
            text = text.partition("#")[0].strip(" \n")
            cells = re.split("[,;\t]", text) if re.search("[,;\t]", text) else text.split()
            names = [snake_case(cell) for cell in cells]
            header = next((pair for pair in _HEADERS if set(pair) <= set(names)), None)
            if header and columns is None:  # the rows above the header were only titles
                rows, columns = [], [names.index(name) for name in header]
            elif any(names) and not header:
                kept = (name for i, name in enumerate(names) if columns is None or i in columns)
                rows.append((line, [name for name in kept if name]))
    return rows
