import re
import zipfile

import numpy as np
import pytest
from recording_files import contents, refusal, write

from minigcn.skeletons.layouts import Layout
from minigcn.skeletons.readers import read_dataset
from minigcn.skeletons.readers.formats import LIMITS

FRAMES = np.arange(1.0, 49).reshape(2, 4, 2, 3)


def save(tmp_path, **arrays):
    np.savez_compressed(tmp_path / "poses.npz", **arrays)
    return tmp_path / "poses.npz"


def test_every_key(tmp_path):
    names = {"labels": ["café", "bow"], "groups": [3.0, 4.0], "clips": [b"p", b"q"]}
    dataset = read_dataset(save(tmp_path, frames=FRAMES, joints=["Nose", "Left Hand"], **names))
    assert contents(dataset) == (
        Layout(("nose", "left_hand")),
        [("p", "café", "3", FRAMES[0].tolist()), ("q", "bow", "4", FRAMES[1].tolist())],
    )


def test_three_axes_are_one_clip_on_numbered_joints(tmp_path):
    dataset = read_dataset(save(tmp_path, frames=np.asfortranarray(FRAMES[0].astype(">i2"))))
    assert contents(dataset) == (Layout(("0", "1")), [("poses", None, None, FRAMES[0].tolist())])


@pytest.mark.parametrize("padding", [0, np.nan])
def test_padding_is_dropped(tmp_path, padding):
    frames = FRAMES.copy()
    frames[1, 2:] = padding
    dataset = read_dataset(save(tmp_path, frames=frames, labels=[0, 1]))
    assert [(clip.label, len(clip.frames)) for clip in dataset.clips] == [("0", 4), ("1", 2)]


def test_an_unknown_key_is_named(tmp_path):
    assert "ignored: y." in read_dataset(save(tmp_path, frames=FRAMES, y=[0, 1])).notes[0]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"X": FRAMES}, "no array is called `frames`; the file has X"),
        ({"frames": FRAMES.transpose(0, 2, 3, 1)}, "is (2, 2, 3, 4), not (clips, frames, joints"),
        ({"frames": FRAMES[:0]}, "is (0, 4, 2, 3)"),
        ({"frames": FRAMES + 1j}, "not real numbers"),
        ({"frames": FRAMES.astype(object)}, "pickled"),
        ({"frames": np.where(FRAMES == 30, 1e300, FRAMES)}, "clips[1][0, 1, 2] is infinite"),
        ({"frames": FRAMES, "labels": np.array(["a", "b"], object)}, "`labels` holds pickled"),
        ({"frames": FRAMES, "labels": [b"\xe9", b"a"]}, "not Unicode"),
        ({"frames": FRAMES, "labels": np.frombuffer(b"abcdefgh", "<U1")}, "not Unicode"),
        ({"frames": FRAMES, "labels": [1, 2, 3]}, "`labels` needs one entry for each clip"),
        ({"frames": FRAMES, "labels": np.eye(2)}, "`labels` is (2, 2)"),
        ({"frames": FRAMES, "joints": ["Nose", "nose"]}, "repeated name, 'nose'"),
    ],
)
def test_wrong_arrays_are_refused(tmp_path, arrays, cause):
    message = refusal(save(tmp_path, **arrays))
    assert "poses.npz" in message
    assert cause in message


@pytest.mark.parametrize("shape", [(1, 1, 10**6, 3), (10**6, 10**6, 1000, 3), (100, 100, 300, 3)])
def test_a_header_that_promises_more_than_the_file_holds_is_refused(tmp_path, shape):
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("frames.npy", "w") as f:
        np.lib.format.write_array_header_1_0(f, header)
    assert re.search("cut short|too large", refusal(tmp_path / "a.npz"))


def test_an_array_past_the_limit_is_refused_before_it_is_unpacked(tmp_path, monkeypatch):
    path = save(tmp_path, frames=np.zeros((50, 50, 2, 2), object))  # loading gives another error
    monkeypatch.setitem(LIMITS, "coordinates", 100)
    assert "coordinates is past the limit" in refusal(path)


def test_a_file_cut_short_is_refused(tmp_path):
    path = save(tmp_path, frames=FRAMES)
    assert "cut short" in refusal(write(path, path.read_bytes()[:-40]))
