"""Clips, and sets of them: what every reader and the generator return."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np

from minigcn.errors import InputError, note, some
from minigcn.skeletons.layouts import Layout


@dataclass(frozen=True, eq=False)
class Clip:
    """One recording: of one action, or of many, with a label on every row.

    Parameters
    ----------
    name : str
        What messages and results call it.
    frames : ndarray of shape (frames, joints, 2 or 3)
        The positions. A reader fills in the missing ones, so they are all finite.
    label : str, optional
        The action.
    group : str, optional
        Who performed it. Clips of one group are never split between training and test.
    row_labels : tuple of str, optional
        A label for each frame, in place of `label`.
    start, rows : int, and ndarray of shape (frames,), optional
        The row of the recording that the first frame came from, and that of each if any is skipped.
    numbers : ndarray of shape (frames,), optional
        The number that the file gives each frame.
    seen, confidence : ndarray of shape (frames, joints), optional
        False where a position was filled in, and how sure the tracker was of each.
    rate : float, optional
        The frames in a second, if the file has a column of times.
    """

    name: str
    frames: np.ndarray
    label: str | None = None
    group: str | None = None
    _: KW_ONLY
    row_labels: tuple[str, ...] | None = None
    start: int = 0
    rows: np.ndarray | None = field(default=None, repr=False)
    numbers: np.ndarray | None = field(default=None, repr=False)
    seen: np.ndarray | None = field(default=None, repr=False)
    confidence: np.ndarray | None = field(default=None, repr=False)
    rate: float | None = None

    def __post_init__(self) -> None:
        # After `replace(clip, frames=...)`, what was known about the old frames may not fit.
        for name in ("rows", "numbers", "seen", "confidence"):
            known = getattr(self, name)
            if known is not None and known.shape != self.frames.shape[: known.ndim]:
                object.__setattr__(self, name, None)

    @property
    def frame_labels(self) -> tuple[str, ...]:
        """A label for each frame, which is empty where there is none."""
        return self.row_labels or (self.label or "",) * len(self.frames)

    @property
    def frame_rows(self) -> np.ndarray:
        """(frames,): the row of the recording that each frame came from, counted from 0."""
        return self.start + np.arange(len(self.frames)) if self.rows is None else self.rows

    def part(self, which: slice | np.ndarray) -> "Clip":
        """The frames that a slice or a mask selects. Each keeps its label, row and number."""
        rows, labels = self.frame_rows[which], self.row_labels
        return replace(
            self,
            frames=self.frames[which],
            row_labels=labels and tuple(labels[t] for t in np.arange(len(labels))[which]),
            start=int(rows[0]),
            rows=None if rows[-1] - rows[0] == len(rows) - 1 else rows,
            numbers=None if self.numbers is None else self.numbers[which],
            seen=None if self.seen is None else self.seen[which],
            confidence=None if self.confidence is None else self.confidence[which],
        )

    def on_joints(self, order: list[int]) -> "Clip":
        """The same clip with only these joints, in this order."""
        known = {name: getattr(self, name) for name in ("frames", "seen", "confidence")}
        return replace(self, **{name: x[:, order] for name, x in known.items() if x is not None})


@dataclass(frozen=True, eq=False)
class Dataset:
    """Clips on one skeleton. `read_dataset` and `from_arrays` make one.

    Parameters
    ----------
    name : str
        What messages and results call it.
    layout : Layout
        The joints' names, in the order of every clip's joints, and the bones.
    clips : tuple of Clip
        The recordings, which may differ in length.
    official_folds : tuple of tuple of str, default ()
        The groups that each fold tests on, if the set's authors fixed them.
    notes : tuple of str, default ()
        What the reader corrected, filled in, ignored or left out.
    conventions : dict, default {}
        How the positions were read, such as `{"up": "z"}`. A model remembers them.
    given : tuple of str, default ()
        Which of those the user gave. The others are the reader's own choice.
    """

    name: str
    layout: Layout
    clips: tuple[Clip, ...]
    official_folds: tuple[tuple[str, ...], ...] = ()
    notes: tuple[str, ...] = ()
    conventions: dict[str, Any] = field(default_factory=dict)
    given: tuple[str, ...] = ()

    @property
    def classes(self) -> list[str]:
        """The labels that occur, sorted."""
        rows = {label for clip in self.clips for label in clip.row_labels or () if label}
        return sorted(rows | {clip.label for clip in self.clips if clip.label is not None})


def named(data: Dataset, which: Iterable[object]) -> str:
    """For a message: count the clips for which `which` is true, and name the first few."""
    names = [clip.name for clip in compress(data.clips, which)]
    return f"{len(names):,} of {len(data.clips):,} clips ({some(names, 5)})"


def plainly(text: str) -> str:
    """Without the differences that typing makes: case, a full stop, or _ or - for a space."""
    text = unicodedata.normalize("NFKC", text).casefold().rstrip(".")
    return re.sub(r"(?<=[a-z])[-_ ]+(?=[a-z])", " ", text)


def respelled(data: Dataset, classes: Sequence[str]) -> Dataset:
    """With each label spelled as it is among `classes`, where it differs only as `plainly` says."""
    spelling = {plainly(label): label for label in classes}
    new: dict = {x: spelling.get(plainly(x), x) for x in data.classes if x not in classes}
    if not (changes := [f"{old!r} as {label!r}" for old, label in new.items() if old != label]):
        return data
    note(f"Labels are read as they were spelled in training: {some(changes, 3)}.")
    clips = []
    for clip in data.clips:
        rows = clip.row_labels and tuple(new.get(label, label) for label in clip.row_labels)
        clips.append(replace(clip, label=new.get(clip.label, clip.label), row_labels=rows))
    return replace(data, clips=tuple(clips))


def require_labels(data: Dataset, purpose: str = "training", window: int = 1) -> None:
    """Refuse a set that is unfit for "training" or "scoring". Row labels need a `window`."""
    if not window and (names := [clip.name for clip in data.clips if clip.row_labels]):
        raise InputError(
            f"{data.name}: the label changes within {some(names, 5)}. For a label on every "
            "row, train with window=N"
        )
    unlabelled = [clip.name for clip in data.clips if clip.label is None and not clip.row_labels]
    if unlabelled:
        raise InputError(
            f"{data.name}: {purpose} needs a label for every clip, but {len(unlabelled)} have "
            f"none, such as {unlabelled[0]!r}. Add a label column, name it with label=…, or "
            "use folders <label>/<clip>.csv"
        )
    if gaps := [clip.name for clip in data.clips if "" in (clip.row_labels or ())]:
        raise InputError(
            f"{data.name}: {purpose} needs a label on every row, but some are empty in "
            f"{some(gaps, 5)}. Where nothing happens, write a label such as none"
        )
    if purpose == "training" and len(data.classes) < 2:
        raise InputError(f"{data.name}: training needs two classes or more, found {data.classes}")
