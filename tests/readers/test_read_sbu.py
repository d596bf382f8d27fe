import zipfile

import numpy as np
import pytest
from recording_files import contents, refusal, sbu_image, sbu_text, write

from minigcn.skeletons.layouts import SBU
from minigcn.skeletons.readers import read_dataset
from minigcn.skeletons.readers.formats import SBU_CLASSES, SBU_FOLDS

TAKES = ["s01s02/01/001", "s01s02/05/002", "s04s02/08/001"]
TEXT = sbu_text()


def write_tree(folder, takes=TAKES):
    for seed, take in enumerate(takes):
        write(folder / take / "skeleton_pos.txt", sbu_text(seed))
        write(folder / take / "rgb_1.png", b"\x89PNG")
    write(folder / ".DS_Store", b"\0")
    write(folder / "__MACOSX" / takes[0] / "skeleton_pos.txt", b"\0")
    return folder


def write_zips(folder, inside=""):
    folder.mkdir(exist_ok=True)
    for seed, take in enumerate(TAKES):
        name, rest = take.split("/", 1)
        place = inside.format(name) + rest
        with zipfile.ZipFile(folder / f"{name}.zip", "a", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(f"{place}/skeleton_pos.txt", sbu_text(seed))
            archive.writestr(f"{place}/depth_1.png", b"\x89PNG")
            archive.writestr(f"__MACOSX/{place}/skeleton_pos.txt", b"\0")
    return folder


def test_a_tree_gives_classes_sets_folds_and_camera_space(tmp_path):
    dataset = read_dataset(write_tree(tmp_path))
    assert (dataset.name, dataset.layout, dataset.official_folds) == ("SBU", SBU, SBU_FOLDS)
    assert [(clip.name, clip.label, clip.group) for clip in dataset.clips] == [
        ("s01s02/01/001", "approaching", "s01s02"),
        ("s01s02/05/002", "shaking hands", "s01s02"),
        ("s04s02/08/001", "punching", "s04s02"),
    ]
    np.testing.assert_allclose(
        dataset.clips[1].frames, (sbu_image(1) - [0.5, 0.5, 0]) * [2.56, -1.92, 1.28], atol=1e-6
    )
    (note,) = dataset.notes
    assert "incomplete: 3 clips of 282, with (2, 0, 0, 0, 1)" in note


@pytest.mark.parametrize("inside", ["", "{0}/", "{0}/{0}/", "clean/{0}/"])
def test_zips_read_as_the_tree_does(tmp_path, inside):
    tree, zips = read_dataset(write_tree(tmp_path / "tree")), write_zips(tmp_path / "zips", inside)
    for dataset in read_dataset(zips), read_dataset(*sorted(zips.iterdir())):
        assert contents(dataset) == contents(tree)
        assert (dataset.name, dataset.notes) == ("SBU", tree.notes)


def test_zips_beside_their_unpacked_folders_are_not_read_twice(tmp_path):
    dataset = read_dataset(write_zips(write_tree(tmp_path)))
    assert [clip.name for clip in dataset.clips] == TAKES
    assert "s01s02.zip" in dataset.notes[0]


def test_two_copies_of_a_set_stay_in_one_group(tmp_path):
    write_tree(tmp_path / "first")
    write_tree(tmp_path / "second")
    clips = read_dataset(tmp_path).clips
    assert len({clip.name for clip in clips}) == 6
    assert [clip.group for clip in clips] == 2 * [take[:6] for take in TAKES]


def test_one_set_and_one_file_keep_their_labels(tmp_path, monkeypatch):
    whole = contents(read_dataset(write_tree(tmp_path)))[1]
    assert contents(read_dataset(tmp_path / "s01s02"))[1] == whole[:2]
    monkeypatch.chdir(tmp_path / TAKES[2])
    single = read_dataset("skeleton_pos.txt")
    assert (contents(single)[1], single.notes) == (whole[2:], ())


def test_a_file_outside_the_tree_has_no_label(tmp_path):
    dataset = read_dataset(write(tmp_path / "skeleton_pos.txt", TEXT))
    assert (dataset.layout, dataset.clips[0].label, dataset.official_folds) == (SBU, None, ())


def test_other_sets_are_not_called_sbu(tmp_path):
    dataset = read_dataset(write_tree(tmp_path / "mine", ["synthetic01/02/001", "s01s02/03/001"]))
    assert (dataset.name, dataset.official_folds, dataset.notes) == ("mine", (), ())


def test_a_bom_line_endings_and_blank_lines_change_nothing(tmp_path):
    path = tmp_path / "skeleton_pos.txt"
    plain = contents(read_dataset(write(path, TEXT)))
    assert contents(read_dataset(write(path, "\ufeff" + TEXT.replace("\n", "\r\n\r\n")))) == plain


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT[:-30], "line 3: expected 91 cells"),
        (TEXT.replace(",", ";").replace(".", ","), "with commas and decimal points"),
        (TEXT.replace("\n56,", "\n55,"), "line 2: the frames need whole numbers, in rising order"),
        (TEXT.replace("\n56,", "\n55.5,"), "line 2: the frames need whole numbers"),
        ("x" + TEXT, "line 1: could not convert string to float: 'x55'"),
        (TEXT.rstrip() + "e99", "line 3: a number is infinite or beyond"),
        ("", "is empty"),
    ],
    ids=["cut short", "decimal commas", "repeated frame", "half a frame", "text", "huge", "empty"],
)
def test_a_broken_file_is_named_in_a_tree_and_in_a_zip(tmp_path, text, cause):
    member = f"{TAKES[1]}/skeleton_pos.txt"
    write(write_tree(tmp_path / "tree") / member, text)
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr(member, text)
    for message in refusal(tmp_path / "tree"), refusal(tmp_path / "set.zip"):
        assert member in message.replace("\\", "/")
        assert cause in message


def test_a_zip_that_is_cut_short_or_holds_no_skeletons_is_refused(tmp_path):
    path = write_zips(tmp_path) / "s01s02.zip"
    assert "s01s02.zip: cannot be read" in refusal(write(path, path.read_bytes()[:500]))
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("one.png", "")
        archive.writestr("two.png", "")
    assert "unpack it" in refusal(path)


@pytest.mark.real_data
def test_the_real_set(recordings):
    dataset = read_dataset(recordings / "sbu")
    assert (dataset.name, len(dataset.clips), dataset.notes) == ("SBU", 282, ())
    assert sum(len(clip.frames) for clip in dataset.clips) == 6822
    labels = [clip.label for clip in dataset.clips]
    assert [labels.count(name) for name in SBU_CLASSES.values()] == [42, 43, 40, 41, 18, 21, 39, 38]


@pytest.mark.real_data
def test_a_real_bone_keeps_its_length_within_a_clip(recordings):
    """Scaling x and y by the depth, as if they were image coordinates, would give 1.3%."""
    clips = read_dataset(recordings / "sbu").clips
    necks = [np.linalg.norm(clip.frames[:, 1] - clip.frames[:, 2], axis=1) for clip in clips]
    assert np.median([length.std() / length.mean() for length in necks]) < 0.001
