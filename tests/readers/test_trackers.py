"""The files that trackers write, and arrays from anywhere else."""

import json

import numpy as np
import pytest
from recording_files import ntu_text, refusal, write

from minigcn import InputError, from_arrays, read_dataset
from minigcn.skeletons.layouts import BODY25, BODY25B, HAND21, numbered, two_people
from minigcn.skeletons.readers import match_joints

DEEPLABCUT = """scorer,net,net,net,net,net,net
bodyparts,Snout,Snout,Snout,Tail base,Tail base,Tail base
coords,x,y,likelihood,x,y,likelihood
0,1,2,0.9,3,4,0.9
1,50,60,0.01,5,6,0.9
2,3,4,0.9,7,8,0.9
"""
SLEAP = "track,frame_idx,instance.score,head.x,head.y,head.score,hip.x,hip.y,hip.score\n"


def read(tmp_path, text, **conventions):
    return read_dataset(write(tmp_path / "take.csv", text), **conventions)


def xs(clip, joint=0):
    return clip.frames[:, joint, 0].tolist()


@pytest.mark.parametrize("delimiter", ",;\t")
def test_deeplabcut_with_three_header_rows(tmp_path, delimiter):
    text = "Mouse 4\n" + DEEPLABCUT.replace(",", delimiter)
    data = read(tmp_path, text)
    assert (data.layout.joints, xs(data.clips[0])) == (("snout", "tail_base"), [1, 2, 3])
    assert "below 0.1 are taken as missing" in data.notes[0]
    assert xs(read(tmp_path, text, min_confidence=0).clips[0]) == [1, 50, 3]


@pytest.mark.parametrize(
    ("owners", "joints"),
    [
        (["m1"], ("nose",)),
        (["m2", "m1"], ("a_nose", "b_nose")),
        (["m1", "m2", "m3"], ("m1_nose", "m2_nose", "m3_nose")),
        (["m1", "m2", "single"], ("a_nose", "b_nose", "nose")),
    ],
)
def test_deeplabcut_with_four_header_rows(tmp_path, owners, joints):
    n, cells = len(owners), "".join(f",{owner}" * 3 for owner in owners)
    rows = ["scorer" + ",net" * 3 * n, "individuals" + cells, "bodyparts" + ",nose" * 3 * n]
    rows += ["coords" + ",x,y,likelihood" * n, "0" + "".join(f",{i + 1},5,1" for i in range(n))]
    data = read(tmp_path, "\n".join(rows))
    assert data.layout.joints == joints
    assert data.clips[0].frames[0, :, 0].tolist() == list(range(1, n + 1))


def test_each_sleap_track_is_a_clip_on_the_videos_frames(tmp_path):
    rows = [("track_0", 3, 1), ("track_1", 3, 50), ("track_1", 4, 51), ("track_0", 5, 3)]
    data = read(tmp_path, SLEAP + "".join(f"{k},{t},1,{x},9,1,{x},5,1\n" for k, t, x in rows))
    found = [(clip.name, clip.start, xs(clip)) for clip in data.clips]
    assert found == [("track_0", 3, [1, 2, 3]), ("track_1", 3, [50, 51])]


def test_untracked_sleap_instances_are_followed(tmp_path):
    rows = [(0, 1), (0, 50), (1, 51), (1, 2), (2, 3)]
    data = read(tmp_path, SLEAP + "".join(f",{t},1,{x},9,1,{x},5,1\n" for t, x in rows))
    assert [xs(clip) for clip in data.clips] == [[1, 2, 3], [50, 51]]


def test_a_long_table_in_any_order_with_a_row_absent(tmp_path):
    rows = ["2,Hip,7,8,1", "0,head,1,2,1", "1,head,9,9,0", "0,Hip,3,4,1", "2,head,3,4,1"]
    data = read(tmp_path, "\n".join(["frame,landmark,x,y,visibility", *rows]), min_confidence=0.5)
    assert data.layout.joints == ("head", "hip")
    assert (xs(data.clips[0]), xs(data.clips[0], 1)) == ([1, 2, 3], [3, 5, 7])


def openpose(folder, frames):
    """Each frame lists the x of its people, who are 48 high."""
    for t, people in enumerate(frames):
        poses = [[v for j in range(25) for v in (x, 1 + 2 * j, 0.9)] for x in people]
        text = json.dumps({"people": [{"pose_keypoints_2d": pose} for pose in poses]})
        write(folder / f"take_{t:012}_keypoints.json", text)
    return folder


def test_openpose_follows_each_person_and_drops_a_poster(tmp_path):
    data = read_dataset(openpose(tmp_path, [[900, 10, 300], [295, 900, 15], [900, 20], [285, 25]]))
    assert data.layout == two_people(BODY25)
    assert (xs(data.clips[0]), xs(data.clips[0], 25)) == ([10, 15, 20, 25], [300, 295, 290, 285])
    assert read_dataset(tmp_path, people=1).layout == BODY25


def test_openpose_folders_give_labels_and_a_passer_by_is_not_a_second_person(tmp_path):
    openpose(tmp_path / "wave" / "one", [[], [10], [12], [14, 500], [16], [18]])
    openpose(tmp_path / "bow", [[10], [12]])
    data = read_dataset(tmp_path)
    found = [(clip.label, clip.start, len(clip.frames)) for clip in data.clips]
    assert (data.layout, found) == (BODY25, [("bow", 0, 2), ("wave", 1, 5)])


@pytest.mark.parametrize("text", ["[1]", '{"people": [{"pose_keypoints_2d": [1, 2]}]}', "{"])
def test_other_json_is_refused_by_name(tmp_path, text):
    assert "take_1.json" in refusal(write(tmp_path / "take_1.json", text).parent)


def test_an_ntu_body_whose_id_changes_stays_one_person(tmp_path):
    frames = [{1: 1, 2: 51}, {1: 2, 2: 52}, {4: 53, 3: 3}, {3: 4, 4: 54}]
    (clip,) = read_dataset(write(tmp_path / "a.skeleton", ntu_text(frames))).clips
    assert (xs(clip), xs(clip, 25)) == ([1, 2, 3, 4], [51, 52, 53, 54])


@pytest.mark.parametrize("tremor", [0, 0.2])
def test_a_motionless_ntu_body_is_not_person_a(tmp_path, tremor):
    frames = [{7: 40 + tremor * (t % 2)} | ({1: t} if t else {}) for t in range(5)]
    (clip,) = read_dataset(write(tmp_path / "a.skeleton", ntu_text(frames))).clips
    assert xs(clip)[-4:] == [1, 2, 3, 4]


def test_a_joint_that_is_always_zero_is_the_origin(tmp_path):
    text = "clip,a_x,a_y,b_x,b_y,wrist_x,wrist_y\np,1,2,3,4,0,0\np,0,0,0,0,0,0\nq,1,2,3,4,0,0"
    assert [clip.frames[:, 2].tolist() for clip in read(tmp_path, text).clips] == [[[0, 0]]] * 2
    assert read(tmp_path, text + "\nr,1,2,3,4,5,6").clips[0].frames[0, 2].tolist() == [2, 3]


@pytest.mark.parametrize("delimiter", ",;")
@pytest.mark.parametrize(
    "title", ["Axes: pos x, pos y", "Resolution X,1920,Resolution Y,1080", "x,y", "cam x;cam y"]
)
def test_a_title_that_mentions_x_and_y_is_not_the_header(tmp_path, title, delimiter):
    data = read(tmp_path, title + "\nlabel,head_x,head_y\nwave,1,2".replace(",", delimiter))
    assert (data.layout.joints, data.classes, xs(data.clips[0])) == (("head",), ["wave"], [1])


def test_files_joined_with_their_boms(tmp_path):
    data = read(tmp_path, "\ufeffclip,a_x,a_y\np,1,2\n\ufeffclip,a_x,a_y\nq,3,4\n")
    assert [xs(clip) for clip in data.clips] == [[1], [3]]


@pytest.mark.parametrize("mark", ".,")
def test_a_mark_that_could_separate_thousands_is_refused(tmp_path, mark):
    path = tmp_path / "t.csv"
    assert "ambiguous" in refusal(write(path, f"a_x;a_y\n954;1{mark}095\n1{mark}020;998"))
    assert xs(read(tmp_path, f"a_x;a_y\n954{mark}000;1{mark}095").clips[0]) == [954]
    for row, x in [(f"1{mark}125;2", 1.125), (f"954;1{mark}5", 954), (f"0{mark}125;954", 0.125)]:
        assert xs(read(tmp_path, f"a_x;a_y\n{row}").clips[0]) == [x]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("markers.trc", "PathFileType\t4", "not read"),
        ("arm.bvh", "HIERARCHY", "not read"),
        ("data.npy", "", "not read"),
        ("vicon.csv", ",S:head,,S:hip,\nFrame,X,Y,X,Y\n1,2,3,4,5", "name no joint"),
        ("headerless.csv", "0,1,2,3,4", "no header"),
        ("long.csv", "time,joint,x,y\n0,head,1,2", "no column is called frame"),
    ],
)
def test_other_formats_point_to_from_arrays(tmp_path, name, text, cause):
    message = refusal(write(tmp_path / name, text))
    assert cause in message and "minigcn.from_arrays" in message


def test_no_message_grows_with_the_input(tmp_path):
    np.savez(tmp_path / "empty.npz", frames=np.zeros((3000, 1, 1, 2)))
    assert len(message := refusal(tmp_path / "empty.npz")) < 400 and "2,995 more" in message
    labels = [f"{letter}{i}" for i in range(200) for letter in "aA"]
    assert len(str(from_arrays(np.ones((400, 1, 1, 2)), labels).notes)) < 200
    assert len(refusal(write(tmp_path / "t.csv", f"a_x,a_y,{'b' * 9000}_x\n1,2,3"))) < 2100


def test_a_gap_past_the_limit_is_refused_before_it_is_filled(tmp_path):
    text = SLEAP + "t,0,1,1,1,1,2,2,1\nt,900000000000,1,1,1,1,2,2,1"
    assert "past the limit" in refusal(write(tmp_path / "t.csv", text))


def test_arrays_are_treated_as_files_are(rng):
    clips = [rng.normal(size=(length, 21, 3)) for length in (3, 5)]
    clips[0][1, 4] = np.nan
    data = from_arrays(clips, np.array([1.0, 2.0]), ["p", "q"], bones="hand21")
    assert (data.layout, data.classes, data.clips[1].group) == (HAND21, ["1", "2"], "q")
    np.testing.assert_allclose(data.clips[0].frames[1, 4], clips[0][::2, 4].mean(axis=0), atol=1e-6)
    assert np.isnan(clips[0][1, 4]).all()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([],), "at least one clip"),
        ((np.ones((3, 4, 2)),), "goes in a list"),
        (([np.ones((3, 4, 2)), np.ones((3, 5, 2))],), r"clips\[1\] is"),
        (([np.full((1, 1, 2), np.inf)],), "infinite"),
        ((np.ones((2, 3, 4, 2)), ["a"]), "one entry for each clip"),
        ((np.ones((1, 3, 4, 2)), [["a", "b"]]), "one entry for each frame"),
        ((np.ones((1, 3, 2, 2)), None, None, ["hip", "Hip"]), "repeated name"),
    ],
)
def test_arrays_that_do_not_fit_are_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        from_arrays(*arguments)


@pytest.mark.real_data
def test_real_tracker_files(recordings):
    (mouse,) = read_dataset(recordings / "trackers" / "deeplabcut_mouse.csv").clips
    assert mouse.frames.shape == (600, 6, 2)
    (people,) = read_dataset(recordings / "trackers" / "openpose").clips
    hips = people.frames[:, [8, 33]]
    assert len(hips) == 100 and np.abs(np.diff(hips, axis=0)).max() < 100  # they stand 400 apart


@pytest.mark.parametrize("end", ["_filtered", "filtered"])
def test_a_video_and_its_filtered_copy_count_once(tmp_path, end):
    for name in ("one", "two", f"three{end}"):
        write(tmp_path / "groom" / f"{name}.csv", DEEPLABCUT)
    write(tmp_path / "groom" / f"one{end}.csv", DEEPLABCUT.replace("50,60", "2,3"))
    data = read_dataset(tmp_path)
    assert [clip.name[6:] for clip in data.clips] == [f"one{end}", f"three{end}", "two"]
    assert "each video counts once" in data.notes[0] and "one.csv" in data.notes[0]


@pytest.mark.parametrize("named", [(0,), (1,), (2,), (0, 1, 2)])
def test_a_group_column_in_any_of_deeplabcuts_header_rows(tmp_path, named):
    cells = ["Group" * (i in named) for i in range(3)] + ["m7"] * 3
    text = "\n".join(map(",".join, zip(DEEPLABCUT.splitlines(), cells, strict=True)))
    (clip,) = read(tmp_path, text).clips
    assert (clip.group, xs(clip), clip.numbers.tolist()) == ("m7", [1, 2, 3], [0, 1, 2])


@pytest.mark.parametrize(
    ("path", "names"),
    [
        ("groom/m7_day_1DLC.csv", "{label}/{group}_*"),
        ("groom/m7_day_1DLC.csv", "*/{group}_*.csv"),
        ("groom/m7/take.csv", "{label}/{group}/*"),
    ],
)
def test_a_pattern_finds_the_group_and_the_label_in_a_path(tmp_path, path, names):
    write(tmp_path / path, DEEPLABCUT)
    (clip,) = read_dataset(tmp_path, names=names).clips
    assert (clip.label, clip.group) == ("groom", "m7")
    assert "does not fit names=" in refusal(tmp_path, names="{group}-{label}")
    assert "needs {group}" in refusal(tmp_path, names="{subject}/*")


@pytest.mark.parametrize("foot", ["Total,2,,1,1,1,1,1,1", "MEAN:,,,1,1,1,1,1,1\nmax,x"])
def test_summary_rows_are_left_out(tmp_path, foot):
    data = read(tmp_path, SLEAP + "t,0,1,5,9,1,5,5,1\n" + foot)
    assert [xs(clip) for clip in data.clips] == [[5]] and "on line 3" in data.notes[0]


def test_a_name_that_only_sounds_like_a_summary_stays(tmp_path):
    for names in (["Max", "Max"], ["Max", "Ann", "Max"], ["Max", "Ann"]):
        data = read(tmp_path, "clip,a_x,a_y\n" + "".join(f"{name},1,2\n" for name in names))
        assert (sum(len(clip.frames) for clip in data.clips), data.notes) == (len(names), ())


def test_each_of_openposes_cameras_is_a_clip_of_one_group(tmp_path):
    for path in list(openpose(tmp_path / "wave" / "one", [[10], [12], [14]]).iterdir()):
        write(path.with_stem(f"{path.stem}_1"), path.read_text().replace("[1", "[5"))
    found = [(c.name[9:], c.label, c.group, xs(c)) for c in read_dataset(tmp_path).clips]
    assert found == [
        ("take_camera0", "wave", "wave/one/take", [10, 12, 14]),
        ("take_camera1", "wave", "wave/one/take", [50, 52, 54]),
    ]


def test_openposes_joint_names_are_an_assumption_that_can_be_corrected(tmp_path):
    assumed = read_dataset(openpose(tmp_path, [[10], [12]]))
    assert 'bones="body25b"' in assumed.notes[0]
    for told in (read_dataset(tmp_path, bones="BODY_25B"), match_joints(assumed, BODY25B)):
        assert (told.layout, told.notes) == (BODY25B, ())
        assert told.clips[0].frames[0, BODY25B.joints.index("left_eye")].tolist() == [10, 3]


def test_openposes_coco_model_has_names_and_still_fits_numbered_joints(tmp_path):
    pose = [v for j in range(18) for v in (5, 1 + j, 0.9)]
    write(tmp_path / "take_0.json", json.dumps({"people": [{"pose_keypoints_2d": pose}]}))
    data = read_dataset(tmp_path)
    assert [data.layout.joints[j] for j in (1, 8, 17)] == ["neck", "right_hip", "left_ear"]
    assert match_joints(data, numbered(18)).clips[0].frames[0, 17].tolist() == [5, 18]


@pytest.mark.parametrize("body", [{}, {"pose_keypoints_2d": []}, {"pose_keypoints_2d": [0] * 75}])
def test_a_file_with_only_hands_says_so(tmp_path, body):
    text = json.dumps({"people": [body | {"hand_left_keypoints_2d": [1, 2, 0.9] * 21}]})
    assert "Hand and face keypoints are not read" in refusal(
        write(tmp_path / "take_0.json", text).parent
    )


def test_a_hand_that_is_always_zero_is_absent_and_not_the_origin():
    frames = np.zeros((2, 10, 2))
    frames[:, :7] = [2, 4]
    (clip,) = from_arrays([frames]).clips
    assert clip.frames[0, 7:].tolist() == [[2, 4]] * 3 and not clip.seen[:, 7:].any()


def test_a_group_column_before_deeplabcuts_own(tmp_path):
    cells = ["group", "", "", "m7", "m7", "m7"]
    text = "\n".join(map(",".join, zip(cells, DEEPLABCUT.splitlines(), strict=True)))
    (clip,) = read(tmp_path, text).clips
    assert (clip.group, xs(clip), clip.numbers.tolist()) == ("m7", [1, 2, 3], [0, 1, 2])


def test_deeplabcuts_header_without_its_bodyparts_says_so(tmp_path):
    path = write(tmp_path / "mouse.csv", DEEPLABCUT.replace("bodyparts", "parts"))
    assert "line 3: DeepLabCut's row of bodyparts" in refusal(path)


def test_a_pattern_finds_the_group_of_each_track_in_its_files_name(tmp_path):
    for x, mouse in enumerate(("m1", "m2")):
        rows = "".join(f"track_{k},0,1,{x},{k + 1},1,5,5,1\n" for k in (0, 1))
        write(tmp_path / "groom" / f"{mouse}_day1.analysis.csv", SLEAP + rows)
    data = read_dataset(tmp_path, names="{label}/{group}_*")
    assert [(c.label, c.group) for c in data.clips] == [("groom", "m1")] * 2 + [("groom", "m2")] * 2
    assert data.clips[1].name == "groom/m1_day1.analysis/track_1"
    assert data.notes == ("Groups found in the names (2): m1, m2.",)
