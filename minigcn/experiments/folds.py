"""Which clips train and which test."""

from dataclasses import replace

import numpy as np

from minigcn.errors import InputError
from minigcn.skeletons import checks
from minigcn.skeletons.clips import Dataset, require_labels

MOST_GROUP_FOLDS = 10
CLIP_FOLDS = 5


def assign_folds(data: Dataset) -> np.ndarray:
    """(clips,): the fold, from 1, in which each clip is tested. No seed changes it.

    Official folds are used where the set has them. Otherwise groups stay whole: one group a fold,
    or shared out evenly among ten. Without groups, each class is dealt in turn to five folds.

    Parameters
    ----------
    data : Dataset
        Labelled clips, of two classes or more.

    Examples
    --------
    >>> groups = ["ann", "ann", "bo", "bo"]
    >>> assign_folds(minigcn.from_arrays(np.ones((4, 5, 3, 2)), ["wave", "bow"] * 2, groups))
    array([1, 1, 2, 2])
    """
    require_labels(data)
    groups = [clip.group for clip in data.clips]
    official = {group: f for f, fold in enumerate(data.official_folds, 1) for group in fold}
    if all(group in official for group in groups):
        return np.array([official[str(group)] for group in groups])

    if all(group is None for group in groups):
        # Clips are often stored in recording order, so shuffle them, the same way every time.
        order = sorted(range(len(groups)), key=lambda i: data.clips[i].name)
        shuffled = np.random.default_rng(0).permutation(order)
        by_class = sorted(shuffled, key=lambda i: str(data.clips[i].label))
        return np.argsort(by_class) % CLIP_FOLDS + 1

    if None in groups:
        name = data.clips[groups.index(None)].name
        raise InputError(f"{data.name}: some clips have a group, but {name!r} has none")
    names, index, sizes = np.unique(np.array(groups), return_inverse=True, return_counts=True)
    if len(names) <= MOST_GROUP_FOLDS:
        return index + 1
    fold_of, filled = np.zeros(len(names), dtype=int), np.zeros(MOST_GROUP_FOLDS)
    for group in np.argsort(-sizes, kind="stable"):  # the largest group goes to the emptiest fold
        fold_of[group] = filled.argmin()
        filled[fold_of[group]] += sizes[group]
    return fold_of[index] + 1


def fold_numbers(data: Dataset) -> list[int]:
    """The folds that have clips to test. `split` takes any of them.

    Parameters
    ----------
    data : Dataset

    Examples
    --------
    >>> fold_numbers(minigcn.make_interactions(pairs=3))
    [1, 2, 3]
    """
    return np.unique(assign_folds(data)).tolist()


def split(data: Dataset, fold: int) -> tuple[Dataset, Dataset]:
    """The training clips and the test clips of one fold.

    A `DataWarning` names any test clip that is a copy or a near copy of a training clip.

    Parameters
    ----------
    data : Dataset
        Labelled clips. Those of one group are never on both sides.
    fold : int
        The fold to test on, counted from 1. Without groups, there are five.

    Returns
    -------
    train, test : Dataset

    Examples
    --------
    >>> from minigcn import make_interactions
    >>> train, test = split(make_interactions(pairs=5), fold=5)
    >>> len(train.clips), len(test.clips)
    (64, 16)
    """
    train, test = split_unchecked(data, fold)
    checks.warn(checks.on_copies(train, test))
    return train, test


def split_unchecked(data: Dataset, fold: int) -> tuple[Dataset, Dataset]:
    """`split`, for a caller that looks for copies once, and not again in every fold."""
    folds = assign_folds(data)
    if fold not in folds:
        raise InputError(f"{data.name} has no fold {fold}: its folds are {fold_numbers(data)}")
    train = tuple(clip for clip, f in zip(data.clips, folds, strict=True) if f != fold)
    test = tuple(clip for clip, f in zip(data.clips, folds, strict=True) if f == fold)
    if not train:
        raise InputError(
            f"{data.name}: all clips are in fold {fold}, with group {test[0].group!r}, so none is "
            "left to train on. Add another group, drop the groups, or train with --all"
        )
    if len(left := replace(data, clips=train).classes) < 2:
        raise InputError(
            f"{data.name}: fold {fold} leaves only {left[0]!r} to train on, and two classes "
            "are needed. Record more clips or groups, or train on everything with --all"
        )
    return replace(data, clips=train), replace(data, clips=test)
