"""How much the readers take. Each limit is far above real use, and is checked before allocating."""

import numpy as np

from minigcn.errors import InputError

LIMITS = {
    "joints": 2_000,  # MediaPipe Holistic has 543
    "frames": 1_000_000,  # in one clip: nine hours at 30 a second
    "clips": 1_000_000,  # NTU RGB+D 120 has 114,480
    "coordinates": 4_000_000_000,  # 16 GB as float32
    "characters": 1_000_000,  # in one line
}
MAX_MAGNITUDE = 1e9  # the largest coordinate: a thousand kilometres in millimetres
OUT_OF_RANGE = f"is infinite or beyond ±{MAX_MAGNITUDE:.0e}; mark a missing value as NaN"


def check_size(where: object, **counts: int) -> None:
    """Refuse any count that is past its limit: `check_size(path, joints=30)`."""
    for what, count in counts.items():
        if count > LIMITS[what]:
            raise InputError(f"{where}: {count:,} {what} is past the limit of {LIMITS[what]:,}")


def first_out_of_range(
    values: np.ndarray, largest: float = MAX_MAGNITUDE
) -> tuple[int, ...] | None:
    """The index of the first value that is too large to be a coordinate. NaN passes."""
    wrong = (values > largest) | (values < -largest)
    return tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape))) if wrong.any() else None
