import pytest
from recording_files import refusal, write

from minigcn.skeletons.readers import read_dataset


def read(tmp_path, *rows):
    return read_dataset(write(tmp_path / "t.csv", "\n".join(["clip,p_x,p_y,q_x,q_y", *rows])))


@pytest.mark.parametrize("gap", [",", "NaN,nan", "NA,#N/A", "0,0.0", "99,"])
def test_a_gap_is_interpolated_and_the_ends_are_held(tmp_path, gap):
    dataset = read(tmp_path, *(f"c,1,1,{q}" for q in [gap, "1,10", gap, gap, "4,40", gap]))
    assert dataset.clips[0].frames[:, 1].tolist() == [[x, 10 * x] for x in (1, 1, 2, 3, 4, 4)]
    assert dataset.notes == ("Missing positions interpolated in time: 4 of 12.",)


def test_one_zero_coordinate_is_a_position(tmp_path):
    dataset = read(tmp_path, "c,0,1,1,0")
    assert (dataset.clips[0].frames.tolist(), dataset.notes) == ([[[0, 1], [1, 0]]], ())


def test_a_joint_never_seen_sits_at_the_centre(tmp_path):
    text = "p_x,p_y,q_x,q_y,r_x,r_y\n1,2,3,6,,\n3,2,5,8,,"
    dataset = read_dataset(write(tmp_path / "t.csv", text))
    assert dataset.clips[0].frames[:, 2].tolist() == [[2, 4], [4, 5]]
    assert "at the centre of the other joints: 2 of " in dataset.notes[0]


def test_empty_frames_are_dropped_at_the_ends_and_interpolated_between(tmp_path):
    dataset = read(tmp_path, "c,,,,", "c,1,1,1,1", "c,0,0,0,0", "c,3,3,3,3", "c,0,0,0,0")
    assert dataset.clips[0].frames[:, 0, 0].tolist() == [1, 2, 3]
    assert dataset.notes[1] == "Empty frames dropped from the start or end of a clip: 2."


def test_an_unusable_clip_is_named_and_left_out(tmp_path):
    dataset = read(tmp_path, "good,1,1,1,1", "blank,,,0,0")
    assert [clip.name for clip in dataset.clips] == ["good"]
    assert dataset.notes[0].startswith("Clips left out (1)")
    assert dataset.notes[0].endswith("in blank.")


def test_nothing_usable_is_refused(tmp_path):
    assert "t.csv: no usable clip" in refusal(write(tmp_path / "t.csv", "p_x,p_y\n0,0"))
