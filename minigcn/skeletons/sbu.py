"""Facts about SBU Kinect Interaction (Yun et al., CVPR Workshops 2012): classes, folds, camera."""

import numpy as np

# In the order of the class folders, 01 to 08.
CLASSES = (
    "approaching",
    "departing",
    "kicking",
    "pushing",
    "shaking hands",
    "hugging",
    "exchanging",
    "punching",
)

# The test sets of the five official folds. They separate pairs of people, not people.
FOLDS = (
    ("s01s02", "s03s04", "s05s02", "s06s04"),
    ("s02s03", "s02s07", "s03s05", "s05s03"),
    ("s01s03", "s01s07", "s07s01", "s07s03"),
    ("s02s01", "s02s06", "s03s02", "s03s06"),
    ("s04s02", "s04s03", "s04s06", "s06s02", "s06s03"),
)

# The set's own map to metres is linear: its numbers are scaled positions, not image coordinates.
# Its authors give (1.28 − 2.56 x, 0.96 − 1.92 y, 1.28 z). Our x points as the files' does.
_MIDDLE, _METRES = np.array([0.5, 0.5, 0]), np.array([2.56, -1.92, 1.28])


def back_project(stored: np.ndarray) -> np.ndarray:
    """(..., 3): the numbers in SBU's files to metres from the camera, with y up.

    >>> back_project(np.array([0.5, 0.0, 2.0]))
    array([0.  , 0.96, 2.56])
    """
    return (stored - _MIDDLE) * _METRES


def project(points: np.ndarray) -> np.ndarray:
    """(..., 3): the inverse of `back_project`.

    >>> project(np.array([0, 0.96, 2.56]))
    array([0.5, 0. , 2. ])
    """
    return points / _METRES + _MIDDLE
