"""From a long recording to labelled spans.

A window slides along the frames, and neighbouring windows vote on each frame's probabilities.
A label is then held until it has lost for a while, so that it does not flicker.
"""

from dataclasses import InitVar, dataclass
from itertools import pairwise
from statistics import mode
from typing import Any

import numpy as np

from minigcn.errors import InputError, note
from minigcn.settings import number, valid
from minigcn.skeletons.clips import Clip, Dataset
from minigcn.skeletons.corrections import conversion
from minigcn.skeletons.missing import fill, fill_alone, is_coded, is_seen
from minigcn.skeletons.readers import Conventions, as_frames
from minigcn.skeletons.tracking import untangle
from minigcn.skeletons.windows import Sliding, frame_step, longest_gap, pace, stretches

BLOCK = 256  # about how many frames are classified at once, which bounds the memory used


class Voting:
    """Takes the frames of one unbroken stretch in pieces, and labels each once its votes are in.

    `model` is a trained `ActionModel`. If it learned from windows, a frame takes the mean of the
    few windows around it. If it learned from whole clips, every window that holds the frame votes,
    and those that look like a training clip count for most.

    Neighbouring windows are nearly the same. So with a `hop` in the recipe, the frames go in runs
    of that length, and all of a run take the vote of the window around its middle.
    """

    def __init__(self, model: Any, window: int, pace: float = 1) -> None:
        self.model, self.pace = model, pace  # frames of this recording for each one in training
        self.weighted = not model.recipe.window and model.familiar is not None
        self.hop = max(1, min(window // 8, round(model.recipe.hop * pace)))
        self.hold = max(1, min(window // 3, round(model.recipe.hold * pace)))
        voters = self.hold // 2 * 2 + 1 if model.recipe.window else window
        self._windows = Sliding(window, window // 2 - self.hop // 2)
        self._run = np.empty((0, len(model.classes)))  # the votes of the rest of the present run
        self._peers = Sliding(2 * window + 1, window)
        self._votes = Sliding(voters, (voters - 1) // 2)
        self._label: str | None = None
        self._waiting: list[str] = []  # the winners of the frames since that label last won

    def probabilities(self, frames: np.ndarray, last: bool = False) -> np.ndarray:
        """(frames, joints, d) to (frames, classes). `last` says that the stretch ends here."""
        windows = self._windows.push(frames, last)
        fresh, size = windows[len(self._run) :: self.hop], 1 + BLOCK // self.hop
        blocks = (self._classify(fresh[t : t + size]) for t in range(0, len(fresh), size))
        votes = np.concatenate([self._run, *(block.repeat(self.hop, axis=0) for block in blocks)])
        votes, self._run = votes[: len(windows)], votes[len(windows) :]
        if self.weighted:
            votes = _in_context(self._peers.push(votes, last))
        votes = self._votes.push(votes, last).sum(axis=1)
        return votes / votes.sum(axis=1, keepdims=True)

    def labels(self, probabilities: np.ndarray, last: bool = False) -> list[str]:
        """The labels that these settle. One is held until it has lost `hold` frames in a row."""
        labels: list[str] = []
        for winner in self.model.classes_[probabilities.argmax(axis=1)].tolist():
            self._waiting.append(winner)
            if winner == self._label or len(self._waiting) == self.hold:
                self._label = winner if winner == self._label else mode(self._waiting)
                labels += [self._label] * len(self._waiting)
                self._waiting = []
        if last and self._waiting:
            labels += [self._label or mode(self._waiting)] * len(self._waiting)
        return labels

    def _classify(self, windows: np.ndarray) -> np.ndarray:
        """(windows, classes): each window's probabilities, times the weight of its vote."""
        X = self.model.describe(windows, self.pace)
        if not self.weighted:
            return self.model.classify(X)
        # A window that holds just one action looks familiar, and outvotes those that straddle two.
        novelty = np.maximum(self.model.familiar.novelty(X), 0.01)
        return self.model.classify(X) * novelty[:, None] ** -8


def _in_context(peers: np.ndarray) -> np.ndarray:
    """(windows, peers, classes) to (windows, classes): each middle peer's vote, weighted again.

    In a recording, one action starts where another ends. So a window is more likely to hold a
    whole action if the window that ends where it starts, or the one that starts where it ends,
    looks like a whole action too. Those two are the first and the last peer.
    """
    beside = (peers[:, 0] + peers[:, -1]).mean(axis=1, keepdims=True)
    return peers[:, peers.shape[1] // 2] * np.sqrt(beside)


@dataclass(frozen=True)
class Span:
    """The rows from `start` up to `end`, counted from 0, of the recording `clip` have this `label`.

    `start_frame` and `end_frame` are the same two places in the file's own frame numbers, if any.
    """

    clip: str
    start: int
    end: int
    label: str
    start_frame: InitVar[int | None] = None  # not fields, so `astuple` gives just the four above
    end_frame: InitVar[int | None] = None

    def __post_init__(self, start_frame: int | None, end_frame: int | None) -> None:
        vars(self).update(start_frame=start_frame, end_frame=end_frame)


@dataclass(frozen=True, eq=False)
class Timeline:
    """What a model says about one recording. `ActionModel.timelines` makes these.

    `clip` has the frames that were labelled, and `labels` the label of the span that each is in.
    That need not be the likeliest in its `probabilities` (frames, classes), since labels are held.
    """

    clip: Clip
    spans: list[Span]
    labels: list[str]
    probabilities: np.ndarray


def timeline_of(model: Any, clip: Clip, window: int) -> Timeline:
    """Label a recording that has been corrected, one unbroken stretch at a time."""
    spans, labels, probabilities = [], [], []
    size, own_pace = _paced(model, window, clip.rate)
    for stretch in stretches(clip, window):
        voting = Voting(model, size, own_pace)
        probabilities.append(voting.probabilities(stretch.frames, last=True))
        own = voting.labels(probabilities[-1], last=True)
        labels += own
        # A span runs up to the next one's first frame, so it covers any short gap before that.
        rows, numbers = stretch.frame_rows, stretch.numbers
        row = [*rows.tolist(), int(rows[-1]) + 1]
        frame: list = [None] * len(row)
        if numbers is not None:
            frame = [*numbers.tolist(), int(numbers[-1]) + frame_step(clip)]
        starts = [t for t in range(len(own)) if t == 0 or own[t] != own[t - 1]]
        for a, b in pairwise([*starts, len(own)]):
            spans.append(Span(clip.name, row[a], row[b], own[a], frame[a], frame[b]))
    return Timeline(clip, spans, labels, np.concatenate(probabilities))


def window_for(model: Any, window: int | None) -> int:
    """The frames to see at once: as given, or else as in training."""
    model._require_fitted()
    if window is None and not model.profile.usual_length:
        raise InputError("this model does not record its clips' length: give window=N")
    size = model.profile.usual_length if window is None else window
    return valid("window", size, number(1, 1, 10_000))


def _paced(model: Any, window: int, rate: float | None) -> tuple[int, float]:
    """At this `rate`, the window that lasts as long as the model's own did, and the `pace`."""
    own_pace = pace(rate, model.profile.rate)
    if own_pace == 1 or window == 1 or window != model.profile.usual_length:
        return window, 1
    window = window_for(model, max(2, round(window * own_pace)))
    note(
        f"At {rate:.3g} frames a second, in place of the {model.profile.rate:.3g} in training, "
        f"the window is {window:,} frames."
    )
    return window, own_pace


class Segmenter:
    """Labels a recording as it arrives: `feed` it frames, and `finish` at the end.

    Parameters
    ----------
    model : ActionModel
    window : int, optional
        The frames to see at once. The default is what the model was trained on.
    name : str, default "live"
        The spans' `clip`.
    rate : float, optional
        The frames in a second. If the model knows its own rate, its window then lasts as long.
    up : str, optional
        The axis that points up, as in `read_dataset`. The default is what it was in training.

    Attributes
    ----------
    label : str or None
        The label of the span that is still open.
    """

    def __init__(
        self,
        model: Any,
        window: int | None = None,
        name: str = "live",
        *,
        rate: float | None = None,
        up: str | None = None,
    ) -> None:
        self.model, self.name, self._finished = model, name, False
        rate = valid("rate", rate, number(None, 1e-6))
        self.window, self._pace = _paced(model, window_for(model, window), rate)
        self._up = Conventions(up=up).up or model.conventions_.get("up")
        self._into_training: np.ndarray | None = None  # (d, d), once a body has been seen
        # The last pose of the open stretch and the empty frames since, or nothing if none is open.
        self._recent = np.empty((0, len(model.layout.joints), model.dimensions), "f4")
        self._fed = 0  # the rows so far
        self.label: str | None = None

    def feed(self, frames: Any) -> list[Span]:
        """Take a pose (joints, d) or several (frames, joints, d), and return the spans that ended.

        The joints are in the order of the model's `layout.joints`, with NaN for one that is lost.
        """
        if self._finished:
            raise InputError("this recording is finished: make a new Segmenter for the next")
        frames = as_frames([frames] if np.ndim(frames) == 2 else frames, "frames")
        if frames.shape[1:] != self._recent.shape[1:]:
            raise InputError(f"expected poses of {self._recent.shape[1:]}, got {frames.shape[1:]}")
        code = self.model.conventions_.get("missing", np.nan)
        lost = is_coded(frames) | (frames == np.float32(code)).any(axis=-1)
        frames, spans = np.where(lost[..., None], np.float32("nan"), frames), []
        somebody = is_seen(frames).any(axis=1)
        for run in np.split(frames, 1 + np.flatnonzero(np.diff(somebody))):
            if is_seen(run).any():
                if not len(self._recent):  # a new stretch, with no memory of the frames before it
                    self._voting = Voting(self.model, self.window, self._pace)
                    self._start = self._end = self._fed  # the rows of the open span
                spans += self._spans(self._mended(run))
            elif len(self._recent):
                self._recent = np.concatenate([self._recent, run])
                if len(self._recent) - 1 > longest_gap(self.window):
                    spans += self._close()
            self._fed += len(run)
        return spans

    def finish(self) -> list[Span]:
        """Return the spans that are left. The recording is then over."""
        self._finished = True
        return self._close() if len(self._recent) else []

    def _mended(self, run: np.ndarray) -> np.ndarray:
        """Every frame since the last pose, corrected as the frames of a file are."""
        model, frames = self.model, np.concatenate([self._recent, run])
        seen = is_seen(frames) | (model.profile.origins & ~frames.any(axis=-1))
        if self.window == 1:
            frames = fill_alone(frames, seen)
        else:
            frames = untangle(fill(frames, seen), model.layout, trust_first=True)
        if self._into_training is None:
            first = Dataset(self.name, model.layout, (Clip(self.name, frames, seen=seen),))
            self._into_training = conversion(first, model.recipe, model.profile, self._up)
        new, self._recent = frames[1:] if len(self._recent) else frames, frames[-1:].copy()
        return new @ self._into_training

    def _spans(self, frames: np.ndarray, last: bool = False) -> list[Span]:
        """Vote on more frames of the open stretch, and return the spans that they end."""
        spans = []
        for label in self._voting.labels(self._voting.probabilities(frames, last), last):
            if self.label not in (None, label):
                spans.append(Span(self.name, self._start, self._end, str(self.label)))
                self._start = self._end
            self.label, self._end = label, self._end + 1
        return spans

    def _close(self) -> list[Span]:
        """End the open stretch, and return its last spans."""
        self._recent = self._recent[:0]
        spans = self._spans(self._recent, last=True)
        spans.append(Span(self.name, self._start, self._end, str(self.label)))
        self.label = None
        return spans
