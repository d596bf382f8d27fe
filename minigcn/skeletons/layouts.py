"""Skeletons as graphs: named joints, and the bones between them."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np


@dataclass(frozen=True)
class Layout:
    """A skeleton: named joints, and the bones between them.

    Parameters
    ----------
    joints : tuple of str
        The names. Sides are written left and right. With two people, names start a_ and b_.
    bones : tuple of (int, int), default ()
        Pairs of indices into `joints`.
    assumed : bool, default False
        True if the file only gave the joints' order, and the reader had to assume their names.
    """

    joints: tuple[str, ...]
    bones: tuple[tuple[int, int], ...] = ()
    assumed: bool = field(default=False, compare=False, repr=False, kw_only=True)

    def adjacency(self) -> np.ndarray:
        """(n, n): 1 where a bone joins two joints, with no self-loops."""
        A = np.zeros((len(self.joints), len(self.joints)))
        for i, j in self.bones:
            A[i, j] = A[j, i] = 1
        return A

    def mirrored(self) -> list[int] | None:
        """The joint order with left and right exchanged, or None if the names give no sides."""
        return list(_partners(tuple(self.joints), "left", "right", "left|right")) or None

    def swapped(self) -> list[int] | None:
        """The joint order with the two people exchanged, or None if there is one person."""
        return list(_partners(tuple(self.joints), "a_", "b_", "^[ab]_")) or None

    def people(self) -> list[list[int]]:
        """The joint indices of each person: one list, or two."""
        if self.swapped() is None:
            return [list(range(len(self.joints)))]
        return [[i for i, x in enumerate(self.joints) if x.startswith(who)] for who in ("a_", "b_")]


@lru_cache(maxsize=16)  # every clip of a set asks the same question, several times
def _partners(joints: tuple[str, ...], one: str, other: str, pattern: str) -> tuple[int, ...]:
    """Each joint's partner: the one with `one` and `other` exchanged where `pattern` finds them."""
    index = {name: i for i, name in enumerate(joints)}
    names = [re.sub(pattern, lambda found: other if found[0] == one else one, j) for j in joints]
    if tuple(names) == joints or not all(name in index for name in names):
        return ()
    return tuple(index[name] for name in names)


def numbered(n: int) -> Layout:
    """A skeleton whose joints are called 0, 1, 2 and so on, with no bones."""
    return Layout(tuple(map(str, range(n))))


def two_people(person: Layout) -> Layout:
    """Two copies of a skeleton, with no bone between them. Their joints start a_ and b_."""
    n = len(person.joints)
    joints = tuple(f"{who}_{joint}" for who in "ab" for joint in person.joints)
    return Layout(joints, person.bones + tuple((i + n, j + n) for i, j in person.bones))


# fmt: off
SBU_PERSON = Layout(
    ("head", "neck", "torso",
     "left_shoulder", "left_elbow", "left_hand", "right_shoulder", "right_elbow", "right_hand",
     "left_hip", "left_knee", "left_foot", "right_hip", "right_knee", "right_foot"),
    ((0, 1), (1, 2), (1, 3), (1, 6), (2, 3), (2, 6), (2, 9), (2, 12),
     (3, 4), (4, 5), (6, 7), (7, 8), (9, 10), (10, 11), (12, 13), (13, 14)),
)

# The joints of Kinect v2, with the bones that ST-GCN gives them.
NTU_PERSON = Layout(
    ("spine_base", "spine_mid", "neck", "head",
     "left_shoulder", "left_elbow", "left_wrist", "left_hand",
     "right_shoulder", "right_elbow", "right_wrist", "right_hand",
     "left_hip", "left_knee", "left_ankle", "left_foot",
     "right_hip", "right_knee", "right_ankle", "right_foot",
     "spine_shoulder", "left_hand_tip", "left_thumb", "right_hand_tip", "right_thumb"),
    ((0, 1), (1, 20), (20, 2), (2, 3),
     (20, 4), (4, 5), (5, 6), (6, 7), (7, 22), (22, 21),
     (20, 8), (8, 9), (9, 10), (10, 11), (11, 24), (24, 23),
     (0, 12), (12, 13), (13, 14), (14, 15), (0, 16), (16, 17), (17, 18), (18, 19)),
)

COCO17 = Layout(
    ("nose", "left_eye", "right_eye", "left_ear", "right_ear",
     "left_shoulder", "right_shoulder", "left_elbow", "right_elbow", "left_wrist", "right_wrist",
     "left_hip", "right_hip", "left_knee", "right_knee", "left_ankle", "right_ankle"),
    ((0, 1), (0, 2), (1, 2), (1, 3), (2, 4), (3, 5), (4, 6),
     (5, 6), (5, 7), (7, 9), (6, 8), (8, 10),
     (5, 11), (6, 12), (11, 12), (11, 13), (13, 15), (12, 14), (14, 16)),
)

MEDIAPIPE33 = Layout(
    ("nose", "left_eye_inner", "left_eye", "left_eye_outer",
     "right_eye_inner", "right_eye", "right_eye_outer",
     "left_ear", "right_ear", "mouth_left", "mouth_right",
     "left_shoulder", "right_shoulder", "left_elbow", "right_elbow", "left_wrist", "right_wrist",
     "left_pinky", "right_pinky", "left_index", "right_index", "left_thumb", "right_thumb",
     "left_hip", "right_hip", "left_knee", "right_knee", "left_ankle", "right_ankle",
     "left_heel", "right_heel", "left_foot_index", "right_foot_index"),
    ((0, 1), (1, 2), (2, 3), (3, 7), (0, 4), (4, 5), (5, 6), (6, 8), (9, 10),
     (11, 12), (11, 23), (12, 24), (23, 24),
     (11, 13), (13, 15), (15, 17), (15, 19), (15, 21), (17, 19),
     (12, 14), (14, 16), (16, 18), (16, 20), (16, 22), (18, 20),
     (23, 25), (25, 27), (27, 29), (27, 31), (29, 31),
     (24, 26), (26, 28), (28, 30), (28, 32), (30, 32)),
)

# OpenPose's BODY_25
BODY25 = Layout(
    ("nose", "neck", "right_shoulder", "right_elbow", "right_wrist",
     "left_shoulder", "left_elbow", "left_wrist", "mid_hip",
     "right_hip", "right_knee", "right_ankle", "left_hip", "left_knee", "left_ankle",
     "right_eye", "left_eye", "right_ear", "left_ear",
     "left_big_toe", "left_small_toe", "left_heel",
     "right_big_toe", "right_small_toe", "right_heel"),
    ((0, 1), (1, 8), (1, 2), (2, 3), (3, 4), (1, 5), (5, 6), (6, 7),
     (8, 9), (9, 10), (10, 11), (11, 22), (22, 23), (11, 24),
     (8, 12), (12, 13), (13, 14), (14, 19), (19, 20), (14, 21),
     (0, 15), (15, 17), (0, 16), (16, 18)),
)

# OpenPose's BODY_25B: as many joints as BODY_25, in another order
BODY25B = Layout(
    (*COCO17.joints, "upper_neck", "head_top", *BODY25.joints[19:]),
    (*COCO17.bones, (5, 17), (6, 17), (17, 18),
     (15, 19), (19, 20), (15, 21), (16, 22), (22, 23), (16, 24)),
)

# OpenPose's COCO model: BODY_25 without the middle of the hips and the feet
COCO18 = Layout(
    (*BODY25.joints[:8], *BODY25.joints[9:19]),
    ((0, 1), (1, 2), (2, 3), (3, 4), (1, 5), (5, 6), (6, 7),
     (1, 8), (8, 9), (9, 10), (1, 11), (11, 12), (12, 13),
     (0, 14), (14, 16), (0, 15), (15, 17)),
)

# MediaPipe's hand
HAND21 = Layout(
    ("wrist", "thumb_cmc", "thumb_mcp", "thumb_ip", "thumb_tip",
     *(f"{finger}_{joint}" for finger in ("index_finger", "middle_finger", "ring_finger", "pinky")
       for joint in ("mcp", "pip", "dip", "tip"))),
    ((0, 1), (0, 5), (5, 9), (9, 13), (13, 17), (0, 17),
     *((j, j + 1) for base in (1, 5, 9, 13, 17) for j in range(base, base + 3))),
)
# fmt: on

SBU = two_people(SBU_PERSON)
NTU = two_people(NTU_PERSON)

# The skeletons of one person that can be asked for by name.
NAMED = {"sbu": SBU_PERSON, "ntu": NTU_PERSON, "coco17": COCO17, "mediapipe33": MEDIAPIPE33}
NAMED |= {"body25": BODY25, "body25b": BODY25B, "coco18": COCO18, "hand21": HAND21}
