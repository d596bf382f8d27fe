"""What the training clips were like, in a few averages: their size, their way up and their length.

New clips are compared with those, to find out their units and which of their axes points up.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from minigcn.skeletons.clips import Dataset
from minigcn.skeletons.features import flat, shift
from minigcn.skeletons.windows import pace, usual_rate

FEWEST = 5  # a saved average is over at least this many clips, where there are so many
MANY = 10  # so many odd clips are no accident
POSES = 9  # the frames of a clip that are measured, evenly spaced
MARGIN = 1.6  # a body that is beyond the usual range of sizes by this factor is in other units
# Ratios between metres, centimetres, millimetres and inches, and between common image sizes.
UNITS = np.array([1000, 100, 10, 2.54, 25.4, 1 / 0.0254, 1.5, 2, 3, 4])
FACTORS = np.concatenate([UNITS, 1 / UNITS])


@dataclass(frozen=True, eq=False)
class Profile:
    """A summary of the training clips, which a saved model keeps. `profile_of` makes one."""

    size: float  # that of a usual body, or 0 if it is not known
    spread: float  # the standard deviation of the logarithm of the sizes
    heights: np.ndarray  # (n,): each joint's mean y, in a body of size 1
    least_upright: float  # the mean y of `upward`, in the most tilted clips
    usual_upright: float  # the same, in the middle half of the clips
    usual_length: int  # in frames, or 0 if it is not known
    longest: int  # the mean length of the longest clips
    origins: np.ndarray  # (n,): whether each joint is always at zero
    partial: bool = False  # whether most clips lack a part
    rate: float | None = None  # the frames in a second

    @property
    def stands(self) -> bool:
        """Whether the bodies have one clear way up, as people do, and a waving hand does not."""
        return self.usual_upright > 0.9

    @property
    def tilted(self) -> float:
        """A body that is less upright than this is more tilted than any in training."""
        return min(0.5, self.least_upright - 0.3)

    def upright(self, data: Dataset) -> np.ndarray:
        """(clips,): 1 for a body that stands as usual, 0 on its side, and −1 upside down."""
        return upward(bodies(data)[0], self.heights)[..., 1].mean(axis=1)

    def comparable(self, data: Dataset) -> np.ndarray:
        """(clips,): whether each is as whole as in training. One hand is not compared with two."""
        return lacks_a_part(data) == self.partial

    def lengths(self, data: Dataset) -> np.ndarray:
        """(clips,): the frames that each would have at the training frame rate."""
        return np.array([len(clip.frames) / pace(clip.rate, self.rate) for clip in data.clips])

    def unit_factors(self, data: Dataset) -> np.ndarray:
        """(clips,): what to multiply each clip by, to bring it to the profile's units.

        Bodies that are far too large or too small show which other units there are. Each clip is
        then taken to be in whichever of the units brings it nearest to the usual size.
        """
        sizes, factors = bodies(data)[1], np.ones(len(data.clips))
        known = (sizes > 0) & self.comparable(data)
        if not (self.size and known.any()):
            return factors
        wanted = np.log(self.size / sizes[known])  # the logarithm of each clip's own best factor
        far, middle = np.log(MARGIN) + 2 * self.spread, np.median(wanted)
        agree = np.sum(abs(wanted - middle) < abs(middle) / 2) >= max(MANY, 0.8 * len(wanted))
        if agree and 0.12 + 2 * self.spread < abs(middle) < far:  # many need not be so far off
            wanted[abs(wanted - middle) < far], far = middle, abs(middle)
        odd = np.sort(wanted[abs(wanted) >= far])
        groups = np.split(odd, 1 + np.flatnonzero(np.diff(odd) > np.log(2)))  # one for each unit
        found = np.array([1, *(_exact(np.exp(np.median(own))) for own in groups if len(own))])
        chosen = abs(wanted[:, None] - np.log(found)).argmin(axis=1)
        factors[known] = found[chosen]
        factors[~known] = found[np.bincount(chosen).argmax()]  # as most of the others
        return factors

    @staticmethod
    def from_json(saved: dict[str, Any], n: int) -> "Profile":
        """The profile of n joints that a file holds."""
        if "sizes" in saved:  # formats 2 and 3 kept the least, the median and the greatest
            least, saved["size"], most = saved.pop("sizes")
            saved["spread"] = np.log(most / least) / 4 if least else 9.0
            saved["least_upright"], saved["usual_upright"] = saved.pop("uprightness")
        if not all(x is None or np.isfinite(x).all() for x in saved.values()):
            raise ValueError("its profile should be finite")
        saved |= {name: np.reshape(saved[name], n) for name in ("heights", "origins")}
        return Profile(**saved)


def _exact(factor: float) -> float:
    """The ratio of units that a measured factor is near, if any. People differ in size."""
    nearest = FACTORS[abs(np.log(FACTORS / factor)).argmin()]
    return nearest if 0.75 < nearest / factor < 1.33 else factor


def profile_of(data: Dataset, window: int = 0) -> Profile:
    """The profile of these clips. With a `window`, that is their length."""
    (poses, sizes), lacking = bodies(data), lacks_a_part(data)
    partial = bool(lacking.mean() > 0.5)
    alike = lacking == partial
    heights = poses[alike, ..., 1].mean(axis=(0, 1))
    upright = np.sort(upward(poses, heights)[alike, :, 1].mean(axis=1))
    logs = np.log(sizes[alike & (sizes > 0)])
    lengths = np.sort([window or len(clip.frames) for clip in data.clips])
    return Profile(
        size=float(np.exp(logs.mean())) if len(logs) else 0.0,
        spread=float(logs.std()) if len(logs) else 0.0,
        heights=heights,
        least_upright=float(upright[:FEWEST].mean()),
        usual_upright=float(upright[len(upright) // 4 : len(upright) - len(upright) // 4].mean()),
        usual_length=round(np.median(lengths)),
        longest=round(lengths[-FEWEST:].mean()),
        origins=~np.any([clip.frames.any(axis=(0, 2)) for clip in data.clips], axis=0),
        partial=partial,
        rate=usual_rate(data),
    )


def bodies(data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Poses (clips, POSES, n, d) in which each person is centred and of size 1, and sizes (clips,).

    A body's size is the root mean square distance of its joints from their centre.
    """
    times = (np.arange(POSES) + 0.5) / POSES
    chosen = np.outer([len(clip.frames) for clip in data.clips], times).astype(int)
    frames = np.array([x.frames.take(t, axis=0) for x, t in zip(data.clips, chosen, strict=True)])
    poses, squares = np.zeros(frames.shape), []
    for person in data.layout.people():
        body = frames.take(person, axis=2)  # (clips, POSES, joints, d)
        centres = np.ones(len(person), body.dtype) @ body / len(person)  # (clips, POSES, d)
        # `shift` moves whole clips, so each pose is given to it as a clip of one frame.
        poses[:, :, person] = body = shift(body[:, :, None], -centres)[:, :, 0]
        # The mean squared distance is d times the mean squared coordinate.
        squares.append(np.median(np.mean(flat(body) ** 2, axis=2), axis=1) * body.shape[-1])
    sizes = np.sqrt(np.max(squares, axis=0), dtype=float)  # of two people, one may be absent
    poses /= np.where(sizes, sizes, 1)[:, None, None, None]
    return poses, sizes


def upward(poses: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """(clips, POSES, d): the unit vector towards the joints that have great `heights` (n,)."""
    up = heights @ poses
    return up / np.maximum(np.linalg.norm(up, axis=-1, keepdims=True), 1e-12)


def lacks_a_part(data: Dataset) -> np.ndarray:
    """(clips,): whether half of a side, or of a person, is never shown, as in a one-handed sign."""
    layout, lacking = data.layout, np.zeros(len(data.clips), dtype=bool)
    sides = [[j for j, name in enumerate(layout.joints) if s in name] for s in ("left", "right")]
    parts = (sides if layout.mirrored() else []) + (layout.people() if layout.swapped() else [])
    for i, clip in enumerate(data.clips):
        if clip.seen is not None:
            never = np.count_nonzero(clip.seen, axis=0) == 0
            lacking[i] = any(never[part].sum() >= max(2, len(part) / 2) for part in parts)
    return lacking
