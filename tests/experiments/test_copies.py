"""One recording is never on both sides of a score, however it got there."""

from dataclasses import replace

import numpy as np
import pytest
from figurine import ACTIONS, acts, write_table

import minigcn
from minigcn import DataWarning
from minigcn.cli import main
from minigcn.experiments.folds import assign_folds
from minigcn.skeletons.copies import families

BASE, NEW = acts(ACTIONS * 6), acts(ACTIONS * 2, seed=5)


def plus(data, clips, change=np.copy, **tags):
    twins = (replace(x, name=f"twin of {x.name}", frames=change(x.frames), **tags) for x in clips)
    return replace(data, clips=(*data.clips, *twins))


def smoothed(x):
    return np.concatenate([x[:1], (x[:-2] + x[1:-1] + x[2:]) / 3, x[-1:]])


@pytest.mark.parametrize(
    "change",
    [np.copy, smoothed, lambda x: x.round(2), lambda x: x[3:8], lambda x: x[::-1]]
    + [lambda x: x * np.float32([-1, 1]), lambda x: -x[:, [0, 1, 3, 2], ::-1]],  # other axes
)
def test_a_copy_in_another_group_follows_the_first(change):
    with pytest.warns(DataWarning, match="1 of 19 clips are copies"):
        train, test = minigcn.split(plus(BASE, BASE.clips[:1], change, group="g2"), 1)
    assert {"clips[0]", "twin of clips[0]"} <= {clip.name for clip in test.clips}
    assert (len(train.clips), len(test.clips)) == (12, 7)


def test_a_long_recording_follows_the_short_clip_that_it_holds():
    others = [clip.frames for clip in NEW.clips]
    data = plus(BASE, BASE.clips[:1], lambda x: np.concatenate([*others, x]), group="g2")
    with pytest.warns(DataWarning, match="1 of 19 clips are copies"):
        assert np.ptp(assign_folds(data)[[0, -1]]) == 0


def test_with_no_groups_every_clip_twice_is_dealt_as_every_clip_once():
    once = replace(BASE, clips=tuple(replace(clip, group=None) for clip in BASE.clips))
    with pytest.warns(DataWarning, match="18 of 36"):
        assert assign_folds(plus(once, once.clips)).tolist() == assign_folds(once).tolist() * 2


@pytest.mark.parametrize(
    "command", [["train"], ["evaluate", "--seeds", "2"], ["compare", "--seeds", "1"]]
)
def test_a_test_set_loses_its_training_clips_or_is_refused(tmp_path, capsys, command):
    def output(test):
        test = write_table(tmp_path / "test.csv", test)
        status = main([*command, str(train), "--epochs", "2", "--test", str(test), "--json"])
        return status, *capsys.readouterr()

    train = write_table(tmp_path / "train.csv", BASE)
    status, out, err = output(plus(NEW, BASE.clips[:4], lambda x: x.round(3)))
    assert (status, out) == output(NEW)[:2] and status == 0 and err.count("4 of 10 clips") == 1
    status, out, err = output(BASE)
    assert status == 2 and "every clip is a training clip" in err


@pytest.mark.parametrize("window", [0, 4])
@pytest.mark.usefixtures("undrawn")
def test_score_leaves_out_the_clips_that_a_saved_model_was_trained_on(tmp_path, run, window):
    path = write_table(tmp_path / "clips.csv", BASE)
    trained = run("train", path, "--epochs", 2, "--window", window, "--out", tmp_path / "run")
    scored = run("score", tmp_path / "run", path)
    assert (
        scored["n_left_out"] == trained["n_train"] and scored["confusion"] == trained["confusion"]
    )


@pytest.mark.real_data
@pytest.mark.parametrize(
    "name", ["utd_mhad/train.npz", "uiprmd/train.npz", "sbu", "florence3d.csv"]
)
@pytest.mark.filterwarnings("error:.*are copies")
def test_repeats_by_one_person_on_one_spot_are_not_copies(recordings, name):
    data = minigcn.read_dataset(recordings / name)
    pairs = set(zip((clip.group for clip in data.clips), assign_folds(data), strict=True))
    assert len(pairs) == len(dict(pairs))  # so each group has one fold


@pytest.mark.usefixtures("undrawn")
def test_a_model_for_sharing_has_no_examples_and_predicts_alike(tmp_path, run):
    path, answers = write_table(tmp_path / "clips.csv", BASE), []
    for name, flags in (("whole", []), ("shared", ["--no-examples"])):
        run("train", path, "--all", "--epochs", 2, "--out", tmp_path / name, *flags)
        answers.append(run("predict", tmp_path / name, path))
        assert (answers[-1][0]["novelty"] is None) == bool(flags)
    assert [x["probabilities"] for x in answers[0]] == [x["probabilities"] for x in answers[1]]
    assert run("segment", tmp_path / "shared", path)


def test_one_point_that_passes_the_same_pixels_is_no_copy(rng):
    walks = list(rng.integers(-3, 4, size=(40, 30, 1, 2)).cumsum(axis=1) + 100)
    data = minigcn.from_arrays([*walks, walks[0][5:20]])
    assert families(data.clips).tolist() == [*range(40), 0]
