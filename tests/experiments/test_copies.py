"""One recording on both sides of a split is named, however it got there."""

from dataclasses import replace

import numpy as np
import pytest
from figurine import ACTIONS, acts, write_table

import minigcn
from minigcn import DataWarning
from minigcn.cli import main
from minigcn.skeletons import checks

pytestmark = pytest.mark.filterwarnings("error::minigcn.DataWarning")

BASE = acts(ACTIONS * 6)


def with_copy(change, group="g2"):
    twin = replace(BASE.clips[0], name="twin", frames=change(BASE.clips[0].frames), group=group)
    return replace(BASE, clips=(*BASE.clips, twin))


def smoothed(x):
    return np.concatenate([x[:1], (x[:-2] + x[1:-1] + x[2:]) / 3, x[-1:]])


@pytest.mark.parametrize(
    "change", [np.copy, smoothed, lambda x: x.round(2), lambda x: x[3:8], lambda x: x[::-1]]
)
def test_a_copy_is_named_only_where_it_crosses_the_split(change):
    with pytest.warns(DataWarning, match=r"1 of 7 test clips .* \(twin repeats clips\[0\]\)"):
        minigcn.split(with_copy(change), 3)
    minigcn.split(with_copy(change), 2)  # both train
    minigcn.split(with_copy(change, group="g0"), 1)  # both are tested


@pytest.mark.parametrize(
    ("flags", "count"),
    [
        (["train", "--test", None], "19 of 19"),
        (["evaluate", "--seeds", "1", "--test", None], "19 of 19"),
        (["evaluate", "--seeds", "1"], "2 of 19"),
    ],
)
def test_the_commands_say_so_once(tmp_path, capsys, flags, count):
    path = str(write_table(tmp_path / "clips.csv", with_copy(smoothed)))
    assert main([flags[0], path, "--epochs", "1", *(flag or path for flag in flags[1:])]) == 0
    assert capsys.readouterr().err.count(f"{count} test clips are training clips") == 1


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["utd_mhad", "uiprmd"])
def test_repeats_by_one_person_on_one_spot_are_not_copies(recordings, name):
    data = minigcn.read_dataset(recordings / name / "train.npz")
    alone = np.arange(1, len(data.clips) + 1)
    assert list(checks.on_folds(data, alone, set(alone))) == []
