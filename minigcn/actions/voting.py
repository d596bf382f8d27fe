"""The probabilities of each frame of a recording: slide a window, and let neighbours vote."""

from typing import Any

import numpy as np

from minigcn.skeletons.windows import Sliding


class Voting:
    """Takes the frames of one unbroken stretch in pieces, and gives each frame's probabilities.

    `model` is a trained `ActionModel`. If it learned from windows, a frame takes the mean of the
    `neighbours` windows around it. If it learned from whole clips, every window that holds the
    frame votes, and those that look like a training clip count for most.

    Neighbouring windows are nearly the same. So with a `hop` in the recipe, the frames go in runs
    of that length, and all of a run take the vote of the window around its middle.
    """

    def __init__(self, model: Any, window: int, neighbours: int) -> None:
        self.model, self.weighted = model, not model.recipe.window and model.familiar is not None
        voters = neighbours if model.recipe.window else window
        self._hop = max(1, min(window // 8, model.recipe.hop))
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
        X = model.describe_frames(windows)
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
