"""From a long recording to labelled spans: slide a window, let neighbours vote, hold a label."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from minigcn.errors import InputError
from minigcn.skeletons import checks
from minigcn.skeletons.clips import Clip, Dataset
from minigcn.skeletons.missing import fill, is_seen
from minigcn.skeletons.readers.arrays import as_frames
from minigcn.skeletons.tracking import untangle
from minigcn.skeletons.windows import Sliding

if TYPE_CHECKING:
    from minigcn.actions.model import ActionModel

BLOCK = 256  # frames that are classified at once, which bounds the memory used
PATIENCE = 8  # frames in the shortest span, or a third of a window if that is less


@dataclass(frozen=True)
class Span:
    """Rows `start` to `end` of a clip. Rows count from 0, and `end` is not included."""

    clip: str
    start: int
    end: int
    label: str


class Segmenter:
    """Labels a recording as it arrives: `feed` it frames, and `finish` at the end.

    Each returns the spans that have ended. `label` is that of the span still open, or None.
    """

    def __init__(
        self, model: ActionModel, window: int | None = None, name: str = "live", start: int = 0
    ) -> None:
        model.require_trained()
        self.model, self.name, self.on_clips = model, name, not model.window
        size = model.profile.usual_length if model.profile and window is None else window
        if window is None and not size:
            raise InputError("this model does not record its clips' length: give --window N")
        if not isinstance(size, Integral) or not 1 <= int(size) <= 10_000:
            raise InputError(f"window must be a whole number from 1 to 10000, got {size!r}")
        self.window = int(size)
        self._hold: int = max(1, min(self.window // 3, PATIENCE))
        voters = self.window if self.on_clips else self._hold | 1
        peers = 2 * self.window + 1 if self.on_clips and model.familiar else 1
        self._windows: Sliding = Sliding(self.window, self.window // 2)
        self._peers: Sliding = Sliding(peers, peers // 2)
        self._votes: Sliding = Sliding(voters, (voters - 1) // 2)
        self._start: int = start  # of the open span
        self._now: int = start  # the next frame to be labelled
        self._rivals: list[str] = []  # the winners since the open span's label last won
        self._last: np.ndarray = np.empty((0, len(model.layout.joints), model.dimensions), "f4")
        self._checked: bool = False
        self._finished: bool = False
        self.label: str | None = None

    def feed(self, frames: Any) -> list[Span]:
        """One pose (joints, d) or several, in the order of the model's `layout.joints`."""
        frames = as_frames([frames] if np.ndim(frames) == 2 else frames, "frames")
        if frames.shape[1:] != self._last.shape[1:]:
            raise InputError(f"expected poses of {self._last.shape[1:]}, got {frames.shape[1:]}")
        frames = self._mended(frames)
        if len(frames) and not self._checked:
            self._checked, model = True, self.model
            checks.warn(model.doubts(Dataset(self.name, model.layout, (Clip(self.name, frames),))))
        return self.advance(frames)

    def finish(self) -> list[Span]:
        """The spans that are left. The recording is then over."""
        spans = self._step(self._last[:0], last=True)
        self._finished, label = True, self.label or _commonest(self._rivals)
        return spans + [Span(self.name, self._start, self._now, label)] * bool(label)

    def advance(self, frames: np.ndarray) -> list[Span]:
        """`feed`, for frames that have been mended and checked already."""
        blocks = (frames[t : t + BLOCK] for t in range(0, len(frames), BLOCK))
        return [span for block in blocks for span in self._step(block)]

    def _mended(self, frames: np.ndarray) -> np.ndarray:
        """With missing joints filled in from what has arrived, and each person in their place."""
        frames = np.concatenate([self._last, frames])
        seen = is_seen(frames)
        empty = int(seen.any(axis=1).argmax()) if seen.any() else len(frames)
        self._start, self._now = self._start + empty, self._now + empty  # nobody is there yet
        if empty == len(frames):
            return frames[:0]
        if self.model.profile:
            seen |= np.array(self.model.profile.origins) & ~frames.any(axis=-1)
        frames = untangle(fill(frames[empty:], seen[empty:]), self.model.layout, trust_first=True)
        new, self._last = frames[len(self._last) :], frames[-1:].copy()
        return new

    def _step(self, frames: np.ndarray, last: bool = False) -> list[Span]:
        if self._finished:
            raise InputError("this recording is finished: make a new Segmenter for the next")
        votes = self._vote(self._windows.push(frames, last))
        votes = self._votes.push(_in_context(self._peers.push(votes, last)), last).sum(axis=1)
        classes, spans = self.model.classes, []
        for best in votes.argmax(axis=1):
            self._now += 1
            self._rivals = [] if classes[best] == self.label else [*self._rivals, classes[best]]
            if len(self._rivals) == self._hold:  # the open span has lost for long enough
                if self.label is not None:
                    spans.append(Span(self.name, self._start, self._now - self._hold, self.label))
                    self._start = self._now - self._hold
                self.label, self._rivals = _commonest(self._rivals), []
        return spans

    def _vote(self, windows: np.ndarray) -> np.ndarray:
        """(windows, classes): each window's probabilities, times the weight of its vote."""
        model = self.model
        if not len(windows):
            return np.empty((0, len(model.classes)))
        X = model.describe(Dataset(self.name, model.layout, tuple(Clip("", w) for w in windows)))
        if self.on_clips and model.familiar:
            # This model has only seen whole actions. A window that holds just one looks familiar,
            # and outvotes those that straddle two.
            weights = np.maximum(model.familiar.novelty(X), 0.01) ** -8
            return model.classify(X) * weights[:, None]
        return model.classify(X)


def _in_context(peers: np.ndarray) -> np.ndarray:
    """(windows, peers, classes) to each middle vote. One action starts where another ends, so a
    vote counts for more if the window just before it, or the one just after, weighs much too.
    """
    beside = (peers[:, 0] + peers[:, -1]).mean(axis=1, keepdims=True)
    return peers[:, peers.shape[1] // 2] * (np.sqrt(beside) if peers.shape[1] > 1 else 1)


def _commonest(labels: list[str]) -> str:
    return Counter(labels).most_common(1)[0][0] if labels else ""
