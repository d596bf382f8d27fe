"""What the training clips were like, in a few averages: their size, their way up and their length.

New clips are compared with those, to find out their units and which of their axes points up.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from minigcn.skeletons.clips import Dataset
from minigcn.skeletons.windows import usual_rate

FEWEST = 5  # a saved average is over at least this many clips, where there are so many
POSES = 9  # the frames of a clip that are measured, evenly spaced
MARGIN = 1.6  # a body that is beyond the usual range of sizes by this factor is in other units
# Ratios between metres, centimetres, millimetres and inches, and between common image sizes.
UNITS = np.array([1000, 100, 10, 2.54, 25.4, 1 / 0.0254, 2, 3, 4])
FACTORS = np.concatenate([UNITS, 1 / UNITS])


class Bodies(NamedTuple):
    """The measurements of some clips. `measure` makes them."""

    poses: np.ndarray  # (clips, POSES, n, d), with each person centred and of size 1
    sizes: np.ndarray  # (clips,): the root mean square distance of the joints from their centre
    partial: np.ndarray  # (clips,): whether half of one side, or of one person, is never shown

    def upward(self, heights: np.ndarray) -> np.ndarray:
        """(clips, POSES, d): the direction in which the joints lie that have great `heights` (n,).

        Its y is 1 for a body that stands as usual, 0 on its side, and −1 upside down.
        """
        up = heights @ self.poses
        return up / np.maximum(np.linalg.norm(up, axis=-1, keepdims=True), 1e-12)


@dataclass(frozen=True, eq=False)
class Profile:
    """A summary of the training clips, which a saved model keeps. `profile_of` makes one."""

    size: float  # that of a usual body, or 0 if it is not known
    spread: float  # the standard deviation of the logarithm of the sizes
    heights: np.ndarray  # (n,): each joint's mean y, in a body of size 1
    least_upright: float  # the mean y of `Bodies.upward`, in the most tilted clips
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

    def as_json(self) -> dict[str, Any]:
        """The fields, with lists for the arrays."""
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    @staticmethod
    def from_json(saved: dict[str, Any], n: int) -> "Profile":
        """The inverse, for n joints. Values that do not fit raise ValueError or TypeError."""
        saved = dict(saved)
        if "sizes" in saved:  # formats 2 and 3 kept the least, the median and the greatest
            least, saved["size"], most = saved.pop("sizes")
            saved["spread"] = np.log(most / least) / 4 if least else 9.0
            saved["least_upright"], saved["usual_upright"] = saved.pop("uprightness")
        numbers = np.hstack([x for x in saved.values() if x is not None]).astype(float)
        if not np.isfinite(numbers).all():
            raise ValueError("its profile should be finite")
        saved |= {name: np.reshape(saved[name], n) for name in ("heights", "origins")}
        return Profile(**saved)


def measure(data: Dataset) -> Bodies:
    """The poses and the size of each clip's bodies, and whether it lacks a part."""
    layout, times = data.layout, (np.arange(POSES) + 0.5) / POSES
    frames = np.array([clip.frames[(times * len(clip.frames)).astype(int)] for clip in data.clips])
    poses, squares = np.zeros(frames.shape), []
    for person in layout.people():
        poses[:, :, person] = body = frames[:, :, person] - frames[:, :, person].mean(2)[:, :, None]
        squares.append(np.median(np.vecdot(body, body).mean(axis=2), axis=1))
    sizes = np.sqrt(np.max(squares, axis=0), dtype=float)  # of two people, one may be absent

    # A part that is never shown is absent, as the second hand is from a sign made with one.
    sides = [[j for j, name in enumerate(layout.joints) if s in name] for s in ("left", "right")]
    parts = (sides if layout.mirrored() else []) + (layout.people() if layout.swapped() else [])
    partial = [
        clip.seen is not None
        and any(np.sum(~clip.seen[:, part].any(axis=0)) >= max(2, len(part) / 2) for part in parts)
        for clip in data.clips
    ]
    return Bodies(poses / np.where(sizes, sizes, 1)[:, None, None, None], sizes, np.array(partial))


def profile_of(data: Dataset, window: int = 0) -> Profile:
    """The profile of these clips. With a `window`, that is their length."""
    bodies = measure(data)
    partial = bool(bodies.partial.mean() > 0.5)
    alike = bodies.partial == partial  # one hand cannot be compared with two
    heights = bodies.poses[alike, ..., 1].mean(axis=(0, 1))
    upright = np.sort(bodies.upward(heights)[alike, :, 1].mean(axis=1))
    logs = np.log(bodies.sizes[alike & (bodies.sizes > 0)])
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


def unit_factors(bodies: Bodies, size: float, spread: float, partial: bool) -> np.ndarray:
    """(clips,): what to multiply each clip by, to bring it to the units of bodies of this `size`.

    Bodies that are far too large or too small show which other units there are. Each clip is then
    taken to be in whichever of the units brings it nearest to the usual size.
    """
    factors, known = np.ones(len(bodies.sizes)), (bodies.sizes > 0) & (bodies.partial == partial)
    if not (size and known.any()):
        return factors
    wanted = np.log(size / bodies.sizes[known])  # the logarithm of each clip's own best factor
    odd, found = np.sort(wanted[abs(wanted) > np.log(MARGIN) + 2 * spread]), [1.0]
    for alike in np.split(odd, 1 + np.flatnonzero(np.diff(odd) > np.log(2))) if len(odd) else ():
        # People differ in size, so an exact ratio of units is better than the measured one.
        measured = np.exp(np.median(alike))
        nearest = FACTORS[abs(np.log(FACTORS / measured)).argmin()]
        found.append(nearest if 0.75 < nearest / measured < 1.33 else measured)
    chosen = abs(wanted[:, None] - np.log(found)).argmin(axis=1)
    factors[:] = found[np.bincount(chosen).argmax()]  # the others are in the commonest units
    factors[known] = np.take(found, chosen)
    return factors


def axis_name(direction: np.ndarray) -> str:
    """The axis that a direction (d,) is nearest to, as `up=` writes it: "z", or "-y"."""
    axis = int(abs(direction).argmax())
    return "-" * bool(direction[axis] < 0) + "xyz"[axis]
