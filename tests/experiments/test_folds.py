from collections import Counter

import numpy as np
import pytest

from minigcn import InputError, split
from minigcn.experiments.folds import assign_folds, fold_numbers
from minigcn.skeletons.clips import Clip, Dataset
from minigcn.skeletons.layouts import Layout


def dataset(labels, groups=None):
    pairs = enumerate(zip(labels, groups or [None] * len(labels), strict=True))
    clips = tuple(Clip(f"clip{i}", np.full((2, 1, 2), i), *tags) for i, tags in pairs)
    return Dataset("set", Layout(("nose",)), clips)


@pytest.mark.parametrize(("groups", "folds"), [(2, 2), (10, 10), (11, 10), (37, 10)])
def test_groups_stay_whole_and_each_clip_is_tested_once(groups, folds):
    data = dataset("ab" * 100, [f"actor{i // 2 % groups}" for i in range(200)])
    assert fold_numbers(data) == list(range(1, folds + 1))
    tested = Counter()
    for fold in fold_numbers(data):
        train, test = split(data, fold)
        assert not {clip.group for clip in train.clips} & {clip.group for clip in test.clips}
        assert len(train.clips) + len(test.clips) == 200
        tested.update(clip.name for clip in test.clips)
    assert list(tested.values()) == [1] * 200


def test_without_groups_the_folds_are_stratified():
    data = dataset("a" * 25 + "b" * 10 + "c" * 5)
    for fold in range(1, 6):
        assert Counter(c.label for c in split(data, fold)[1].clips) == {"a": 5, "b": 2, "c": 1}


def test_official_folds_are_used_as_they_are(clips):
    assert assign_folds(clips).tolist() == np.repeat([1, 2, 3, 4, 5], 16).tolist()


@pytest.mark.parametrize(
    ("data", "fold", "message"),
    [
        (dataset("aaa"), 1, "two classes or more"),
        (dataset(["a", "b", None]), 1, "1 have none, such as 'clip2'"),
        (dataset("aba", ["x", "y", None]), 1, "'clip2' has none"),
        (dataset("abab", "xxxx"), 1, "all clips are in fold 1, with group 'x'.*every clip"),
        (dataset("aab", "xyy"), 2, "leaves only 'a' to train on.*every clip"),
        (dataset("abab", "xxyy"), 3, r"no fold 3: its folds are \[1, 2\]"),
    ],
)
def test_a_set_that_cannot_be_split_says_why(data, fold, message):
    with pytest.raises(InputError, match=message):
        split(data, fold)
