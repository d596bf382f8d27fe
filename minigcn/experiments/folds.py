"""Which clips train and which test. No test clip is ever a copy of a training clip."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import compress

import numpy as np

from minigcn.errors import InputError, note
from minigcn.skeletons.clips import Dataset, require_labels, respelled
from minigcn.skeletons.copies import families, without_copies
from minigcn.skeletons.readers import match_joints

MOST_GROUP_FOLDS = 10
CLIP_FOLDS = 5
NO_TEST = "train on every clip"  # the way out for a set that cannot be split

Split = tuple[Dataset, Dataset]  # the training clips and the test clips


def split(data: Dataset, fold: int) -> Split:
    """The training clips and the test clips of one fold.

    Parameters
    ----------
    data : Dataset
        Labelled clips. Those of one group stay on one side, and so do copies of one recording.
    fold : int
        The fold to test on, counted from 1. Without groups, there are five.

    Examples
    --------
    >>> train, test = minigcn.split(minigcn.make_interactions(pairs=5), fold=5)
    >>> len(train.clips), len(test.clips)
    (64, 16)
    """
    return _split(data, assign_folds(data), fold)


def splits(data: Dataset, folds: Iterable[int], test: Dataset | None = None) -> dict[int, Split]:
    """`split` for each fold of a score. With a `test` set, all of `data` trains, as fold 0."""
    if test:
        test = respelled(match_joints(test, data.layout), data.classes)
        return {0: (data, without_copies(test, data))}
    assigned = assign_folds(data)
    found = {fold: _split(data, assigned, fold) for fold in folds}
    folders = {part.lower() for clip in data.clips for part in clip.name.split("/")[:-1]}
    if folders & {"train", "training"} and folders & {"test", "testing", "val", "validation"}:
        note(
            f"All {len(data.clips):,} clips, from folders for training and for testing, are pooled "
            "and split afresh. To keep your own split, give the first folder, and test=… the other."
        )
    if all(clip.group is None for clip in data.clips):
        note(
            "No groups: one person may be in both training and test, so the score is for people "
            "whom the model has seen. Say who performed each clip in a column named group, or "
            "with names=… if the files' names say it."
        )
    return found


def fold_numbers(data: Dataset) -> list[int]:
    """The folds that have clips to test."""
    return np.unique(assign_folds(data)).tolist()


def assign_folds(data: Dataset) -> np.ndarray:
    """(clips,): the fold, from 1, in which each clip is tested. No seed changes it.

    Only the first copy of each recording is dealt out, and the others follow it.
    """
    require_labels(data)
    _, firsts, family = np.unique(families(data.clips), return_index=True, return_inverse=True)
    groups = [clip.group for clip in data.clips]
    if None in groups and any(group is not None for group in groups):
        name = data.clips[groups.index(None)].name
        raise InputError(f"{data.name}: some clips have a group, but {name!r} has none")
    if copies := len(data.clips) - len(firsts):
        note(
            f"{copies:,} of {len(data.clips):,} clips are copies or near copies of others. "
            "Copies share a fold, so that none is tested on what it was trained on."
        )
    return _deal(replace(data, clips=tuple(data.clips[i] for i in firsts)))[family]


def _deal(data: Dataset) -> np.ndarray:
    """Official folds if the set has them. Otherwise whole groups, or else each class in turn."""
    groups = [clip.group for clip in data.clips]
    official = {group: f for f, fold in enumerate(data.official_folds, 1) for group in fold}
    if all(group in official for group in groups):
        return np.array([official[str(group)] for group in groups])

    if None in groups:
        # Clips are often stored in recording order, so shuffle them, the same way every time.
        order = sorted(range(len(groups)), key=lambda i: data.clips[i].name)
        shuffled = np.random.default_rng(0).permutation(order)
        by_class = sorted(shuffled, key=lambda i: str(data.clips[i].label))
        return np.argsort(by_class) % CLIP_FOLDS + 1

    names, index, sizes = np.unique(np.array(groups), return_inverse=True, return_counts=True)
    if len(names) <= MOST_GROUP_FOLDS:
        return index + 1
    fold_of, filled = np.zeros(len(names), dtype=int), np.zeros(MOST_GROUP_FOLDS)
    for group in np.argsort(-sizes, kind="stable"):  # the largest group goes to the emptiest fold
        fold_of[group] = filled.argmin()
        filled[fold_of[group]] += sizes[group]
    return fold_of[index] + 1


def _split(data: Dataset, folds: np.ndarray, fold: int) -> Split:
    if fold not in folds:
        numbers = np.unique(folds).tolist()
        raise InputError(f"{data.name} has no fold {fold}: its folds are {numbers}")
    train = replace(data, clips=tuple(compress(data.clips, folds != fold)))
    test = replace(data, clips=tuple(compress(data.clips, folds == fold)))
    if not train.clips:
        raise InputError(
            f"{data.name}: all clips are in fold {fold}, with group {test.clips[0].group!r}, so "
            f"none is left to train on. Add another group, drop the groups, or {NO_TEST}"
        )
    if len(train.classes) < 2:
        raise InputError(
            f"{data.name}: fold {fold} leaves only {train.classes[0]!r} to train on, and two "
            f"classes are needed. Record more clips or groups, or {NO_TEST}"
        )
    return train, test
