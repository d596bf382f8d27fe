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


@pytest.mark.parametrize("window", [0, 4])
def test_score_names_the_clips_that_a_saved_model_was_trained_on(tmp_path, capsys, run, window):
    path = write_table(tmp_path / "clips.csv", BASE)
    new = write_table(tmp_path / "new.csv", acts(ACTIONS * 2, seed=5))
    train = ["train", path, "--epochs", 8, "--window", window, "--out"]
    n_train = run(*train, tmp_path / "run")["n_train"]
    for data, warned in ((path, True), (new, False)):
        assert main(["score", str(tmp_path / "run"), str(data)]) == 0
        errors = capsys.readouterr().err
        assert ("trained on" in errors, f"on {n_train} of 18 clips" in errors) == (warned, warned)


def test_a_model_for_sharing_has_no_examples_and_predicts_alike(tmp_path, run):
    path, answers = write_table(tmp_path / "clips.csv", BASE), []
    for name, flags in (("whole", []), ("shared", ["--no-examples"])):
        run("train", path, "--epochs", 8, "--out", tmp_path / name, *flags)
        with np.load(tmp_path / name / "model.npz") as file:
            assert ("familiar" in file) == (not flags)
        answers.append([one["probabilities"] for one in run("predict", tmp_path / name, path)])
    assert answers[0] == answers[1]
    assert run("score", tmp_path / "shared", path)["n_test"] == 18
    assert run("segment", tmp_path / "shared", path)
