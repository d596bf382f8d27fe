import pytest
from recording_files import TABLE, contents, pose_table, refusal, write

from minigcn.errors import InputError
from minigcn.skeletons.layouts import COCO17, MEDIAPIPE33, NAMED, NTU, Layout, two_people
from minigcn.skeletons.readers import match_joints, read_dataset


def table_of(tmp_path, joints, pattern="{joint}_{axis}"):
    columns = [pattern.format(joint=joint, axis=axis) for joint in joints for axis in "xy"]
    return write(tmp_path / "clip.csv", pose_table(columns))


def xs(dataset):
    return dataset.clips[0].frames[0, :, 0].tolist()


@pytest.mark.parametrize(
    ("name", "joints", "bones"),
    [("sbu", 15, 16), ("ntu", 25, 24), ("coco17", 17, 19), ("mediapipe33", 33, 35)],
)
def test_named_layouts_are_the_same_in_a_mirror(name, joints, bones):
    A, mirror = NAMED[name].adjacency(), NAMED[name].mirrored()
    assert (len(set(NAMED[name].joints)), A.sum()) == (joints, 2 * bones)
    assert (A[mirror][:, mirror] == A).all()
    assert A.any(axis=0).all()


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("pattern", ["{axis}{joint}", "landmark_{joint}_{axis}", "kp{joint}{axis}"])
def test_numbered_joints_take_a_layouts_names_in_training_and_in_prediction(
    tmp_path, first, pattern
):
    path = table_of(tmp_path, range(first, first + 33), pattern)
    trained = read_dataset(path, bones="MediaPipe-33")
    assert (trained.layout, xs(trained)) == (MEDIAPIPE33, list(range(1, 66, 2)))
    assert contents(match_joints(read_dataset(path), trained.layout)) == contents(trained)


def test_a_named_layout_picks_its_joints_by_name(tmp_path):
    dataset = read_dataset(table_of(tmp_path, MEDIAPIPE33.joints), bones="COCO_17")
    assert dataset.layout == COCO17
    assert xs(dataset) == [2 * MEDIAPIPE33.joints.index(joint) + 1 for joint in COCO17.joints]
    assert dataset.notes[0].startswith("Joints ignored: ")


def test_a_named_layout_fits_one_person_or_two(tmp_path):
    pair = two_people(COCO17)
    assert read_dataset(table_of(tmp_path, pair.joints), bones="coco17").layout == pair
    assert read_dataset(table_of(tmp_path, range(50)), bones="ntu").layout == NTU
    assert read_dataset(table_of(tmp_path, range(25)), bones="ntu").layout == NAMED["ntu"]


def test_a_layout_that_does_not_fit_is_refused(tmp_path):
    assert "18 numbered joints" in refusal(table_of(tmp_path, range(18)), bones="coco17")
    assert "missing: nose." in refusal(table_of(tmp_path, COCO17.joints[1:]), bones="coco17")
    assert "sbu, ntu, coco17" in refusal(table_of(tmp_path, "ab"), bones="openpose")


@pytest.mark.parametrize(
    "text",
    ["head,left_hand", "\ufeffFrom;To\r\nHead;Left Hand\r\n", "# arm\n\nleft_hand head\n" * 2],
)
def test_an_edge_list(tmp_path, text):
    write(tmp_path / "poses.csv", TABLE)
    dataset = read_dataset(tmp_path, bones=write(tmp_path / "bones.csv", text))
    assert dataset.layout == Layout(("head", "left_hand"), ((0, 1),))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("head,left_hand\nhead,foot", ", line 2: no joint is called 'foot'"),
        ("head,head", ", line 1: a bone is two different joints"),
        ("head", ", line 1: a bone is two different joints"),
        ("", ": lists no bones"),
    ],
)
def test_a_wrong_edge_list_is_refused(tmp_path, text, cause):
    bones = write(tmp_path / "bones.txt", text)
    assert refusal(write(tmp_path / "t.csv", TABLE), bones=bones).startswith(f"{bones}{cause}")


def test_matching_reorders_ignores_extra_joints_and_names_missing_ones(tmp_path):
    dataset = read_dataset(table_of(tmp_path, ["foot", "hand", "head"]))
    assert xs(match_joints(dataset, Layout(("head", "foot")))) == [5, 1]
    with pytest.raises(InputError, match="missing: knee, hip"):
        match_joints(dataset, Layout(("knee", "head", "hip")))


def test_numbered_joints_are_not_guessed_onto_names_of_no_standard_order(tmp_path):
    dataset = read_dataset(table_of(tmp_path, [0, 1]))
    assert xs(match_joints(dataset, Layout(("1", "2")))) == [1, 3]
    with pytest.raises(InputError, match="missing: hand, head"):
        match_joints(dataset, Layout(("hand", "head")))


@pytest.mark.parametrize(
    "text", ["Bones, lab 2\n\nfrom,to\nhead,left hand", "sep=;\nkind;To;From\narm;head;left hand"]
)
def test_a_list_of_bones_may_have_a_title_and_more_columns(tmp_path, text):
    bones = write(tmp_path / "bones.txt", text)
    assert read_dataset(write(tmp_path / "t.csv", TABLE), bones=bones).layout.bones == ((0, 1),)
