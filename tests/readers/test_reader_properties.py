import csv
import io
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from recording_files import TABLE, ntu_text, sbu_text, write

from minigcn.errors import InputError
from minigcn.skeletons.missing import fill, is_seen
from minigcn.skeletons.readers import read_dataset

pytestmark = pytest.mark.properties
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=30)

SHAPES = st.tuples(st.integers(1, 3), st.integers(1, 4), st.integers(1, 4), st.integers(2, 3))
POSES = arrays(np.float32, SHAPES, elements=st.floats(-1e6, 1e6, width=32).filter(bool))
NO_CODE = {"missing": 1e7, "third": "z"}  # so that no number is taken for anything but a position
LABELS = st.text("aéß漢=$+_,;\"'1", min_size=1, max_size=6)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@seeded
@given(POSES, LABELS, st.sampled_from([",.", ";.", ";,", "\t."]), st.booleans(), st.randoms())
def test_any_table_comes_back_whatever_its_order_and_dialect(
    folder, poses, label, marks, windows, random
):
    (delimiter, decimal), (clips, frames, joints, axes) = marks, poses.shape
    header = ["clip", "label", "frame"]
    header += [f"j{j}_{axis}" for j in range(joints) for axis in "xyz"[:axes]]
    rows = [
        [c, label, t, *(str(value).replace(".", decimal) for value in poses[c, t].ravel().tolist())]
        for c, t in np.ndindex(clips, frames)
    ]
    random.shuffle(rows)
    order = random.sample(range(len(header)), len(header))
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\r\n" if windows else "\n")
    writer.writerows([row[i] for i in order] for row in [header, *rows])

    dataset = read_dataset(write(folder / "t.csv", "\ufeff" * windows + text.getvalue()), **NO_CODE)
    assert (dataset.classes, len(dataset.clips)) == ([label], clips)
    for clip in dataset.clips:
        np.testing.assert_array_equal(clip.frames, poses[int(clip.name)])


@seeded
@given(POSES)
def test_any_array_comes_back_from_npz(folder, poses):
    np.savez(folder / "a.npz", frames=poses)
    clips = read_dataset(folder / "a.npz", **NO_CODE).clips
    np.testing.assert_array_equal([clip.frames for clip in clips], poses)


@seeded
@given(POSES, st.data())
def test_filling_keeps_what_was_seen_and_stays_within_its_range(poses, data):
    frames = poses[0].copy()
    gaps = data.draw(arrays(bool, frames.shape[:2]).filter(lambda gaps: not gaps.all()))
    frames[gaps] = np.nan
    filled, kept = fill(frames, is_seen(frames)), frames[~gaps]
    np.testing.assert_array_equal(filled[~gaps], kept)
    slack = 1e-6 * np.abs(kept).max()
    assert (kept.min(axis=0) - slack <= filled).all() and (filled <= kept.max(axis=0) + slack).all()


def zipped(members, compression):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, compression)  # with a fixed date
    return file.getvalue()


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


ARRAYS = {"frames.npy": npy(np.ones((2, 2, 2, 2))), "labels.npy": npy(["a", "b"])}
SOUND = {
    "t.csv": TABLE.encode(),
    "skeleton_pos.txt": sbu_text().encode(),
    "c.skeleton": ntu_text([{1: 1}, {}, {1: 2, 2: 3}]).encode(),
    "a.npz": zipped(ARRAYS, zipfile.ZIP_STORED),
    "s01s02.zip": zipped({"01/001/skeleton_pos.txt": sbu_text()}, zipfile.ZIP_DEFLATED),
}
JUNK = st.binary(max_size=3) | st.sampled_from([*b'\n , ; " - . 0 e99 nan inf'.split(b" "), b" "])
EDITS = st.lists(st.tuples(st.integers(0, 10**4), st.integers(0, 3), JUNK), min_size=1, max_size=3)


def damaged(content, edits):
    for place, length, junk in edits:
        start = place % len(content)
        content = content[:start] + junk + content[start + length :]
    return content


def assert_usable_or_refused_by_name(path):
    try:
        dataset = read_dataset(path)
    except InputError as error:
        assert path.name in str(error)
    else:
        for clip in dataset.clips:
            assert clip.frames.shape[1:] in [(len(dataset.layout.joints), axes) for axes in (2, 3)]
            assert len(clip.frames) and np.isfinite(clip.frames).all()


@pytest.mark.parametrize("name", SOUND)
@seeded
@given(edits=EDITS)
def test_a_damaged_file_is_usable_or_refused_by_name(folder, name, edits):
    assert_usable_or_refused_by_name(write(folder / name, damaged(SOUND[name], edits)))


@pytest.mark.parametrize("name", SOUND)
@seeded
@given(length=st.integers(0, 10**4))
def test_a_file_cut_anywhere_is_usable_or_refused_by_name(folder, name, length):
    assert_usable_or_refused_by_name(write(folder / name, SOUND[name][: length % len(SOUND[name])]))


@seeded
@given(st.sampled_from(list(ARRAYS)), EDITS)
def test_a_damaged_array_in_a_sound_zip_is_usable_or_refused_by_name(folder, key, edits):
    members = ARRAYS | {key: damaged(ARRAYS[key], edits)}
    assert_usable_or_refused_by_name(write(folder / "a.npz", zipped(members, zipfile.ZIP_STORED)))
