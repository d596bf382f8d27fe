"""What a file does not say about itself, and the user can."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minigcn.errors import InputError, some
from minigcn.settings import Settings, choice, number
from minigcn.skeletons.clips import Clip, Dataset

UNSURE = 0.1  # with no threshold given, a confidence below this is pointed out


@dataclass(frozen=True)
class Conventions(Settings):
    """The keyword arguments of `read_dataset` and `from_arrays`, which describe each one."""

    missing: float | None = None  # the number that stands for "missing"
    min_confidence: float = number(0.0, 0)  # a joint with less is missing
    third: str = choice("z", "confidence")  # what a joint's third value is
    up: str = choice("y", "-y", "z", "-z", "x", "-x")  # the axis that is turned to point along y
    people: int | None = choice(None, 1, 2)  # how many to keep from OpenPose's files
    row_labels: bool = choice(False, True)  # whether the label may change within a clip
    names: str | None = None  # where a clip's name has its label or its group

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.names:
            _pattern(self.names)  # refuse a wrong one before any file is read

    def blank_unsure(self, poses: np.ndarray, confidence: np.ndarray) -> tuple[str, ...]:
        """Make the unsure joints of `poses` missing, in place. Returns what to tell the user."""
        poses[confidence < self.min_confidence] = np.nan
        if self.min_confidence and np.isnan(confidence).all() and confidence.size:
            return ("--min-confidence has no effect on a file that gives no confidences.",)
        shown = np.isfinite(poses).all(axis=-1) & poses.any(axis=-1)
        if not self.min_confidence and (confidence[shown] < UNSURE).any():
            return (
                f"Some positions have a confidence below {UNSURE}, and are used as they are. "
                "To treat them as missing, give --min-confidence (in Python, min_confidence=).",
            )
        return ()

    def apply(self, data: Dataset) -> Dataset:
        """The same clips, with NaN for what is missing, no confidences, and y as the vertical."""
        clips, notes = [], dict.fromkeys(data.notes)
        for clip in data.clips:
            frames = clip.frames
            if self.third == "confidence" and frames.shape[-1] == 3:
                frames = frames[..., :2].copy()
                notes |= dict.fromkeys(self.blank_unsure(frames, clip.frames[..., 2]))
            if self.missing is not None:
                frames = np.where(frames == np.float32(self.missing), np.float32("nan"), frames)
            clips.append(replace(clip, frames=self._upright(frames, data.name), **self._tags(clip)))
        if "{group}" in (self.names or ""):
            groups = sorted({str(clip.group) for clip in clips})
            notes[f"Groups found in the names ({len(groups):,}): {some(groups)}."] = None
        return replace(data, clips=tuple(clips), notes=tuple(notes))

    def _tags(self, clip: Clip) -> dict[str, Any]:
        """The label and the group that `names` finds in the clip's name."""
        if not self.names:
            return {}
        if not (found := _pattern(self.names).fullmatch(clip.name)):
            raise InputError(f"the clip {clip.name!r} does not fit --names {self.names!r}")
        tags = found.groupdict()
        if clip.row_labels:  # the rows keep their own labels
            tags["label"] = None
        return tags

    def _upright(self, frames: np.ndarray, name: str) -> np.ndarray:
        """A quarter turn from x or z, or a flip from −y, as between an image and a graph."""
        if self.up == "y":
            return frames
        axis, sign = "xyz".index(self.up[-1]), -1 if "-" in self.up else 1
        if axis == frames.shape[-1]:
            raise InputError(f"{name}: z cannot point up, because the joints are 2D")
        turned = frames.copy()
        turned[..., axis] = -sign * frames[..., 1]
        turned[..., 1] = sign * frames[..., axis]
        return turned


def _pattern(names: str) -> re.Pattern:
    """A regular expression for "{label}/{group}_*". Each part takes as little as it can."""
    special = {"{label}": "(?P<label>[^/]+?)", "{group}": "(?P<group>[^/]+?)", "*": ".*?"}
    pieces = re.split(r"(\{.*?\}|\*)", re.sub(r"\.(csv|tsv|npz)$", "", names))
    fields = sorted(piece for piece in pieces if piece.startswith("{"))
    if fields not in (["{group}"], ["{label}"], ["{group}", "{label}"]):
        raise InputError(f"--names needs {{group}}, {{label}} or one of each; got {names!r}")
    return re.compile("".join(special.get(piece) or re.escape(piece) for piece in pieces))
