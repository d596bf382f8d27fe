"""Folders, several paths, and the limits."""

import unicodedata

import pytest
from recording_files import TABLE, pose_table, refusal, sbu_text, write

from minigcn.skeletons.readers import read_dataset
from minigcn.skeletons.readers.formats import LIMITS

CLIP = pose_table(["head_x", "head_y", "hand_x", "hand_y"], rows=2)


def names_and_labels(dataset):
    return [(clip.name, clip.label) for clip in dataset.clips]


def test_folders_give_labels(tmp_path):
    for name in "wave/1.csv", "wave/2.CSV", unicodedata.normalize("NFD", "café/1.csv"):
        write(tmp_path / "gestes" / name, CLIP)
    for name in "wave/._1.csv", ".ipynb_checkpoints/1.csv", "README.txt":
        write(tmp_path / "gestes" / name, b"\0")
    dataset = read_dataset(str(tmp_path / "gestes"))
    assert names_and_labels(dataset) == [("café/1", "café"), ("wave/1", "wave"), ("wave/2", "wave")]
    assert (dataset.name, dataset.notes) == ("gestes", ())


def test_files_directly_in_the_folder_have_no_label(tmp_path):
    write(tmp_path / "new.csv", CLIP)
    assert names_and_labels(read_dataset(tmp_path)) == [("new", None)]


def test_a_label_column_wins_over_the_folder(tmp_path):
    write(tmp_path / "day1" / "poses.csv", TABLE)
    assert names_and_labels(read_dataset(tmp_path)) == [("day1/one", "wave"), ("day1/two", "café")]


def test_a_clip_with_only_a_header_is_named_and_left_out(tmp_path):
    write(tmp_path / "wave/1.csv", CLIP)
    write(tmp_path / "wave/2.csv", CLIP.splitlines()[0])
    dataset = read_dataset(tmp_path)
    assert names_and_labels(dataset) == [("wave/1", "wave")]
    assert "wave/2" in dataset.notes[0]


def test_linked_folders_are_followed_but_not_round_a_loop(tmp_path):
    write(tmp_path / "elsewhere/1.csv", CLIP)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/wave").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "data/again").symlink_to(tmp_path / "data")
    assert names_and_labels(read_dataset(tmp_path / "data")) == [("wave/1", "wave")]


def test_files_in_a_folder_must_have_the_same_joints(tmp_path):
    write(tmp_path / "wave/1.csv", CLIP)
    write(tmp_path / "wave/2.csv", pose_table(["head_x", "head_y"]))
    message = refusal(tmp_path)
    assert "2.csv" in message
    assert message.endswith("only one has the joints hand")


def test_several_paths_are_merged_by_joint_name(tmp_path):
    more = pose_table(["foot_x", "foot_y", "hand_x", "hand_y", "head_x", "head_y"])
    dataset = read_dataset(write(tmp_path / "a.csv", more), write(tmp_path / "b.csv", CLIP))
    assert (dataset.layout.joints, dataset.notes) == (("hand", "head"), ("Joints ignored: foot.",))
    assert [clip.frames[0].tolist() for clip in dataset.clips] == [
        [[3, 4], [5, 6]],
        [[3, 4], [1, 2]],
    ]


def test_clips_of_the_same_name_are_told_apart_by_path(tmp_path):
    paths = [write(tmp_path / folder / "1.csv", CLIP) for folder in "ab"]
    assert [clip.name for clip in read_dataset(*paths).clips] == [f"{path}:1" for path in paths]


def test_paths_that_do_not_fit_together_are_refused(tmp_path):
    flat = write(tmp_path / "flat.csv", CLIP)
    deep = pose_table([f"{joint}_{axis}" for joint in ("head", "hand") for axis in "xyz"])
    assert "deep.csv: the joints are 3D, but 2D" in refusal(
        flat, write(tmp_path / "deep.csv", deep)
    )
    assert "missing: hand." in refusal(flat, write(tmp_path / "other.csv", TABLE))


def test_what_is_not_a_recording_is_refused(tmp_path):
    assert "holds no recordings" in refusal(tmp_path)
    assert "absent.csv: No such file" in refusal(tmp_path / "absent.csv")
    assert "save it as CSV" in refusal(write(tmp_path / "poses.c3d", b"PK"))
    assert "not UTF-8 text" in refusal(write(tmp_path / "film.mp4", b"\0\0\0 ftyp"))


@pytest.mark.parametrize(
    ("what", "limit", "name", "text"),
    [
        ("joints", 1, "t.csv", TABLE),
        ("frames", 1, "t.csv", TABLE),
        ("clips", 1, "t.csv", TABLE),
        ("coordinates", 11, "t.csv", TABLE),
        ("frames", 2, "skeleton_pos.txt", sbu_text()),
    ],
    ids=lambda value: str(value)[:12],
)
def test_each_limit_is_enforced(tmp_path, monkeypatch, what, limit, name, text):
    monkeypatch.setitem(LIMITS, what, limit)
    assert f"{what} is past the limit of {limit}" in refusal(write(tmp_path / name, text))


def test_limits_hold_across_files(tmp_path, monkeypatch):
    paths = [write(tmp_path / f"{i}.csv", CLIP) for i in range(2)]
    monkeypatch.setitem(LIMITS, "coordinates", 15)
    assert "16 coordinates is past" in refusal(tmp_path)
    assert "16 coordinates is past" in refusal(*paths)
