import numpy as np
import pytest
from recording_files import ntu_text, refusal, write

from minigcn.skeletons.layouts import NTU
from minigcn.skeletons.readers import read_dataset

NAME = "S001C002P008R001A050.skeleton"
ONE, TWO, CHAIR = 72057594037931101, 72057594037931102, 72057594037931103  # equal as floats


def read(tmp_path, frames):
    return read_dataset(write(tmp_path / NAME, ntu_text(frames)))


def xs(dataset):
    """The x of person A and of person B, frame by frame."""
    return dataset.clips[0].frames[:, [0, 25], 0].T.tolist()


def test_bodies_are_followed_by_id(tmp_path):
    dataset = read(tmp_path, [{ONE: 1, TWO: 11}, {TWO: 12, ONE: 2}])
    assert xs(dataset) == [[1, 2], [11, 12]]
    assert dataset.clips[0].frames[0, 24].tolist() == [1, 24, 3]
    assert (dataset.layout, dataset.classes, dataset.clips[0].group) == (NTU, ["A050"], "P008")


def test_a_lone_body_is_both_people(tmp_path):
    dataset = read(tmp_path, [{ONE: 1}, {ONE: 2}])
    assert (xs(dataset), dataset.layout, dataset.notes) == ([[1, 2], [1, 2]], NTU, ())


def test_empty_frames_and_absent_bodies_are_missing_joints(tmp_path):
    dataset = read(tmp_path, [{}, {ONE: 1}, {}, {ONE: 3, TWO: 9}])
    assert xs(dataset) == [[1, 2, 3], [9, 9, 9]]
    assert "75 of 150" in dataset.notes[0]


def test_the_two_bodies_seen_longest_are_kept(tmp_path):
    dataset = read(tmp_path, [{CHAIR: 7, ONE: 1, TWO: 11}, {ONE: 2, TWO: 12}])
    assert xs(dataset) == [[1, 2], [11, 12]]
    assert "over two bodies" in dataset.notes[0]


@pytest.mark.parametrize("frames", [[], [{}, {}]])
def test_a_file_without_bodies_is_named_and_left_out(tmp_path, frames):
    write(tmp_path / NAME, ntu_text(frames))
    write(tmp_path / "mine.skeleton", ntu_text([{ONE: 1}]))
    dataset = read_dataset(tmp_path)
    assert [(clip.name, clip.label) for clip in dataset.clips] == [("mine", None)]
    assert "S001C002P008R001A050" in dataset.notes[0]


@pytest.mark.parametrize(
    ("line", "text", "cause"),
    [
        (1, "two", "line 1: 'two' is not a number of frames"),
        (1, "99999999999", "line 1: 99,999,999,999 frames is past the limit"),
        (1, "2", "line 57: expected the number of bodies, found the end of the file"),
        (1, "0", "line 2: expected the end of the file"),
        (2, "-1", "line 2: '-1' is not a number of bodies"),
        (4, "20", "line 4: a body has 25 joints, not 20"),
        (6, "1 2 3", "line 6: expected a joint's 12 fields, found 3"),
        (6, "1 a 3" + " 0" * 9, "line 6: could not convert string to float: 'a'"),
        (7, "1 2 inf" + " 0" * 9, "line 7: a number is infinite"),
        (30, f"{ONE}" + " 0" * 9, "line 30: this body is in the frame twice"),
    ],
)
def test_a_broken_file_is_refused_with_its_line(tmp_path, line, text, cause):
    lines = ntu_text([{ONE: 1, TWO: 2}]).splitlines()
    lines[line - 1] = text
    assert f"{NAME}, {cause}" in refusal(write(tmp_path / NAME, "\r\n".join(lines)))


@pytest.mark.real_data
def test_a_real_clip_has_bones_of_human_length(recordings):
    (clip,) = read_dataset(recordings / "ntu").clips
    assert (clip.frames.shape, clip.label, clip.group) == ((103, 50, 3), "A001", "P001")
    start, end = np.transpose(NTU.bones)
    assert np.linalg.norm(clip.frames[:, start] - clip.frames[:, end], axis=-1).max() < 0.55
