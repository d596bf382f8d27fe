"""Splits that flatter the score, because the test clips are not really new."""

from collections.abc import Iterator

import numpy as np

from minigcn.errors import some
from minigcn.skeletons.clips import Dataset
from minigcn.skeletons.copies import find_copies


def on_split(data: Dataset) -> Iterator[str]:
    """Doubts about a set that is about to be dealt into folds."""
    folders = {part.lower() for clip in data.clips for part in clip.name.split("/")[:-1]}
    if folders & {"train", "training"} and folders & {"test", "testing", "val", "validation"}:
        yield (
            f"All {len(data.clips):,} clips, from folders for training and for testing, are pooled "
            "and split afresh. To keep your own split, give DATA/train --test DATA/test."
        )
    if all(clip.group is None for clip in data.clips):
        yield (
            "No groups: one person may be in both training and test, which flatters the score. "
            "Say who performed each clip in a column named group, or with --names if the "
            "files' names say it."
        )


def on_copies(train: Dataset, test: Dataset) -> Iterator[str]:
    """Test clips that are copies or near copies of training clips."""
    clips, n = (*train.clips, *test.clips), len(train.clips)
    found = find_copies(clips, np.arange(len(clips)) >= n)
    if pairs := [(clips[i].name, clips[j].name) for i, j in found.items() if i >= n]:
        yield _copied(pairs, len(test.clips))


def on_folds(data: Dataset, folds: np.ndarray, tested: set[int]) -> Iterator[str]:
    """`on_copies`, for all the `tested` folds at once. `folds` gives the fold of each clip."""
    clips, is_test = data.clips, np.isin(folds, list(tested))
    found = find_copies(clips, np.where(is_test, folds, 0))
    if pairs := [(clips[i].name, clips[j].name) for i, j in found.items() if is_test[i]]:
        yield _copied(pairs, int(is_test.sum()))


def _copied(pairs: list[tuple[str, str]], tested: int) -> str:
    names = [f"{test} repeats {train}" for test, train in pairs]
    return (
        f"{len(pairs):,} of {tested:,} test clips are training clips, or copies or near copies of "
        f"them, in whole or in part ({some(names, 5)}). That flatters the score. Keep one copy of "
        "each recording, or give its copies the same group."
    )
