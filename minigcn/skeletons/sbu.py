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

# The width and height that the camera sees at depth 1. The sign turns y upwards.
_FIELD = np.array([1.12, -0.84])


def back_project(image: np.ndarray) -> np.ndarray:
    """(..., 3): SBU's image coordinates and depth to camera space, undoing the perspective."""
    depth = image[..., 2:]
    return np.concatenate([(image[..., :2] - 0.5) * _FIELD * depth, depth], axis=-1)


def project(points: np.ndarray) -> np.ndarray:
    """(..., 3): the inverse of `back_project`."""
    depth = points[..., 2:]
    return np.concatenate([points[..., :2] / (_FIELD * depth) + 0.5, depth], axis=-1)
