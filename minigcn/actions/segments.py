"""From a long recording to labelled spans.

A window slides along the frames, and neighbouring windows vote on each frame's probabilities.
A label is then held until it has lost for a while, so that it does not flicker.
"""

from collections import Counter
from dataclasses import InitVar, dataclass
from numbers import Integral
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

BLOCK = 256  # frames that are classified at once, which bounds the memory used


class Voting:
    """Takes the frames of one unbroken stretch in pieces, and gives each frame's probabilities.

    `model` is a trained `ActionModel`. If it learned from windows, a frame takes the mean of the
    `neighbours` windows around it. If it learned from whole clips, every window that holds the
    frame votes, and those that look like a training clip count for most.

    Neighbouring windows are nearly the same. So with a `hop` in the recipe, the frames go in runs
    of that length, and all of a run take the vote of the window around its middle.
    """

    def __init__(self, model: Any, window: int, neighbours: int, pace: float = 1) -> None:
        self.pace = pace  # frames of this recording for each one in training
        self.model, self.weighted = model, not model.recipe.window and model.familiar is not None
        voters = neighbours if model.recipe.window else window
        self._hop = max(1, min(window // 8, round(model.recipe.hop * pace)))
        self._windows = Sliding(window, window // 2 - self._hop // 2)
        self._run = np.empty((0, len(model.classes)))  # the votes of the rest of the present run
        self._peers = Sliding(2 * window + 1, window)
        self._votes = Sliding(voters, (voters - 1) // 2)

    def push(self, frames: np.ndarray, last: bool = False) -> np.ndarray:
        """(frames, joints, d) to (frames, classes), for the frames whose votes are all in."""
        windows = self._windows.push(frames, last)
        fresh = self._classify(windows[len(self._run) :: self._hop])
        votes = np.concatenate([self._run, fresh.repeat(self._hop, axis=0)])
        votes, self._run = votes[: len(windows)], votes[len(windows) :]
        if self.weighted:
            votes = _in_context(self._peers.push(votes, last))
        votes = self._votes.push(votes, last).sum(axis=1)
        return votes / votes.sum(axis=1, keepdims=True)

    def _classify(self, windows: np.ndarray) -> np.ndarray:
        """(windows, classes): each window's probabilities, times the weight of its vote."""
        model = self.model
        if not len(windows):
            return np.empty((0, len(model.classes)))
        X = model.describe_frames(windows, self.pace)
        if not self.weighted:
            return model.classify(X)
        # This model has only seen whole actions. A window that holds just one looks familiar,
        # and outvotes those that straddle two.
        return model.classify(X) * np.maximum(model.familiar.novelty(X), 0.01)[:, None] ** -8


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
    """A part of a recording with one label.

    Parameters
    ----------
    clip : str
        The recording's name.
    start, end : int
        Its rows, which count from 0. `end` is not included.
    label : str
        The action.
    start_frame, end_frame : int, optional
        The same two places in the file's own frame numbers. None if the file has no such numbers.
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

    Attributes
    ----------
    clip : Clip
        The frames that were labelled. Its `frame_rows` and `numbers` say where each one is.
    spans : list of Span
        The spans, in order.
    labels : list of str
        The label of the span that each frame is in.
    probabilities : ndarray of shape (frames, classes)
        In the order of the model's `classes`. A label is held through a brief loss, so it is not
        always the most probable class.
    """

    clip: Clip
    spans: list[Span]
    labels: list[str]
    probabilities: np.ndarray


def timeline_of(model: Any, clip: Clip, window: int) -> Timeline:
    """Label a recording that has been mended and checked, one unbroken stretch at a time."""
    spans, labels, step = [], [], frame_step(clip)
    probabilities: list[np.ndarray] = []
    for stretch in stretches(clip, window):
        segmenter = Segmenter(model, window, rate=clip.rate)
        rows, numbers = stretch.frame_rows, stretch.numbers
        segmenter.probabilities = probabilities
        # A span runs up to the next one's first frame, so it covers any short gap before that.
        row = [*rows.tolist(), int(rows[-1]) + 1]
        frame: list = [None] * len(row)
        if numbers is not None:
            frame = [*numbers.tolist(), int(numbers[-1]) + step]
        for span in segmenter.advance(stretch.frames) + segmenter.finish():
            a, b = span.start, span.end
            spans.append(Span(clip.name, row[a], row[b], span.label, frame[a], frame[b]))
            labels += [span.label] * (b - a)
    return Timeline(clip, spans, labels, np.concatenate(probabilities))


def window_for(model: Any, window: int | None) -> int:
    """The frames to see at once: as given, or else as in training."""
    model._require_fitted()
    size = model.profile.usual_length if window is None else window
    if window is None and not size:
        raise InputError("this model does not record its clips' length: give window=N")
    if not isinstance(size, Integral) or not 1 <= int(size) <= 10_000:
        raise InputError(f"window must be a whole number from 1 to 10000, got {size!r}")
    return int(size)


class Segmenter:
    """Labels a recording as it arrives: `feed` it frames, and `finish` at the end.

    Parameters
    ----------
    model : ActionModel
        A trained model.
    window : int, optional
        The frames to see at once. The default is what the model was trained on.
    name : str, default "live"
        The spans' `clip`.
    start : int, default 0
        The row of the first frame.
    rate : float, optional
        The frames in a second. If the model knows its own rate, its window then lasts as long.
    up : str, optional
        The axis that points up, as in `read_dataset`. The default is what it was in training.

    Attributes
    ----------
    label : str or None
        The label of the span that is still open.
    probabilities : list or None
        Set this to a list, and a (frames, classes) array is appended as frames are labelled.
    """

    def __init__(
        self,
        model: Any,
        window: int | None = None,
        name: str = "live",
        start: int = 0,
        *,
        rate: float | None = None,
        up: str | None = None,
    ) -> None:
        self.model, self.name, self.window = model, name, window_for(model, window)
        self.probabilities: list[np.ndarray] | None = None
        rate = valid("rate", rate, number(None, 1e-6))
        usual = self.window == model.profile.usual_length > 1
        self._pace = pace(rate, model.profile.rate) if usual else 1
        if self._pace != 1:
            self.window = window_for(model, max(2, round(self.window * self._pace)))
            note(
                f"At {rate:.3g} frames a second, in place of the {model.profile.rate:.3g} in "
                f"training, the window is {self.window:,} frames."
            )
        self._hold = max(1, min(self.window // 3, round(model.recipe.hold * self._pace)))
        self._up = Conventions(up=up).up or model.conventions_.get("up")
        self._into_training = np.empty(0)  # a (d, d) matrix, once a body has been seen
        self._nothing = np.empty((0, len(model.layout.joints), model.dimensions), "f4")
        self._next = start  # the row of the next frame to be fed
        self._finished = False
        self._begin(start)

    def _begin(self, row: int) -> None:
        """Start a stretch, with no memory of the frames before it."""
        self._voting = Voting(self.model, self.window, self._hold | 1, self._pace)
        self._start = row  # the row at which the open span began
        self._now = row  # the next frame to be labelled
        self._rivals: list[str] = []  # the winners since the open span's label last won
        self._last, self._last_row = self._nothing, row - 1  # the latest pose with somebody in it
        self.label: str | None = None

    def feed(self, frames: Any) -> list[Span]:
        """Take more frames, and return the spans that have ended.

        Parameters
        ----------
        frames : array_like of shape (joints, d) or (frames, joints, d)
            In the order of the model's `layout.joints`, with NaN for a joint that is lost.
        """
        self._require_open()
        frames = as_frames([frames] if np.ndim(frames) == 2 else frames, "frames")
        if frames.shape[1:] != self._nothing.shape[1:]:
            raise InputError(f"expected poses of {self._nothing.shape[1:]}, got {frames.shape[1:]}")
        code = self.model.conventions_.get("missing", np.nan)
        lost = is_coded(frames) | (frames == np.float32(code)).any(axis=-1)
        frames = np.where(lost[..., None], np.float32("nan"), frames)
        present, longest = np.flatnonzero(is_seen(frames).any(axis=1)), longest_gap(self.window)
        runs = np.split(present, 1 + np.flatnonzero(np.diff(present) - 1 > longest))
        first, self._next, spans = self._next, self._next + len(frames), []
        for run in runs if len(present) else ():
            row = first + int(run[0])
            if not len(self._last) or row - self._last_row - 1 > longest:
                spans += self._end()
                self._begin(row)
            spans += self.advance(self._mended(frames[run[0] : run[-1] + 1], row))
        if self._next - self._last_row - 1 > longest:  # nobody has been seen for too long
            spans += self._end()
        return spans

    def finish(self) -> list[Span]:
        """Return the spans that are left. The recording is then over."""
        self._require_open()
        spans, self._finished = self._end(), True
        self.label = spans[-1].label if spans else None
        return spans

    def advance(self, frames: np.ndarray) -> list[Span]:
        """`feed`, for `frames` (frames, joints, d) that have been mended and checked already."""
        self._require_open()
        blocks = (frames[t : t + BLOCK] for t in range(0, len(frames), BLOCK))
        return [span for block in blocks for span in self._label(self._voting.push(block))]

    def _mended(self, frames: np.ndarray, row: int) -> np.ndarray:
        """Every frame since the last pose, with missing joints filled in and each person in place.

        `frames` start at `row`. Any frames between the last pose and that one were empty.
        """
        model, known = self.model, len(self._last)
        empty = np.full((row - self._last_row - 1, *frames.shape[1:]), np.nan, "f4")
        self._last_row = row + len(frames) - 1
        frames = np.concatenate([self._last, empty, frames])
        seen = is_seen(frames) | (model.profile.origins & ~frames.any(axis=-1))
        if self.window == 1:
            frames = fill_alone(frames, seen)
        else:
            frames = untangle(fill(frames, seen), model.layout, trust_first=True)
        self._last = frames[-1:].copy()
        if not self._into_training.size:
            first = Dataset(self.name, model.layout, (Clip(self.name, frames, seen=seen),))
            self._into_training = conversion(first, model.recipe, model.profile, self._up)
        return frames[known:] @ self._into_training

    def _end(self) -> list[Span]:
        """Label the frames that were waiting for later ones, and close the open span."""
        spans = self._label(self._voting.push(self._nothing, last=True))
        if self._now > self._start:
            label = self.label or _commonest(self._rivals)
            spans.append(Span(self.name, self._start, self._now, label))
        self._begin(self._now)
        return spans

    def _label(self, probabilities: np.ndarray) -> list[Span]:
        """Take the next frames' probabilities, and return the spans that they end."""
        if self.probabilities is not None:
            self.probabilities.append(probabilities)
        classes, spans = self.model.classes, []
        for best in probabilities.argmax(axis=1):
            self._now += 1
            self._rivals = [] if classes[best] == self.label else [*self._rivals, classes[best]]
            if len(self._rivals) == self._hold:  # the open span has lost for long enough
                if self.label is not None:
                    spans.append(Span(self.name, self._start, self._now - self._hold, self.label))
                    self._start = self._now - self._hold
                self.label, self._rivals = _commonest(self._rivals), []
        return spans

    def _require_open(self) -> None:
        if self._finished:
            raise InputError("this recording is finished: make a new Segmenter for the next")


def _commonest(labels: list[str]) -> str:
    return Counter(labels).most_common(1)[0][0]
