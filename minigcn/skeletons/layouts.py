"""Skeletons as graphs: named joints, and the bones between them."""

import re
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Layout:
    """Joint names, and bones as pairs of joint indices. With two people, names start a_ and b_."""

    joints: tuple[str, ...]
    bones: tuple[tuple[int, int], ...] = ()

    def adjacency(self) -> np.ndarray:
        """(n, n): 1 where a bone joins two joints, with no self-loops."""
        A = np.zeros((len(self.joints), len(self.joints)))
        for i, j in self.bones:
            A[i, j] = A[j, i] = 1
        return A

    def mirrored(self) -> list[int] | None:
        """The joint order with left and right exchanged, or None if the names give no sides."""
        return self._exchanged("left|right", {"left": "right", "right": "left"})

    def swapped(self) -> list[int] | None:
        """The joint order with the two people exchanged, or None if there is one person."""
        return self._exchanged("^[ab]_", {"a_": "b_", "b_": "a_"})

    def _exchanged(self, pattern: str, partner: dict[str, str]) -> list[int] | None:
        index = {name: i for i, name in enumerate(self.joints)}
        names = [re.sub(pattern, lambda found: partner[found[0]], name) for name in self.joints]
        if tuple(names) == self.joints or not all(name in index for name in names):
            return None
        return [index[name] for name in names]


def two_people(person: Layout) -> Layout:
    """Two copies of a skeleton, with no bone between them."""
    n = len(person.joints)
    joints = tuple(f"{who}_{joint}" for who in "ab" for joint in person.joints)
    return Layout(joints, person.bones + tuple((i + n, j + n) for i, j in person.bones))


# fmt: off
SBU = two_people(Layout(
    ("head", "neck", "torso",
     "left_shoulder", "left_elbow", "left_hand", "right_shoulder", "right_elbow", "right_hand",
     "left_hip", "left_knee", "left_foot", "right_hip", "right_knee", "right_foot"),
    ((0, 1), (1, 2), (1, 3), (1, 6), (2, 3), (2, 6), (2, 9), (2, 12),
     (3, 4), (4, 5), (6, 7), (7, 8), (9, 10), (10, 11), (12, 13), (13, 14)),
))
# fmt: on
