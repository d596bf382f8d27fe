import unicodedata

import numpy as np
import pytest
from recording_files import TABLE, contents, pose_table, refusal, write

from minigcn.skeletons.layouts import Layout
from minigcn.skeletons.readers import read_dataset

HEADER, *ROWS = TABLE.splitlines()
BODY = TABLE.removeprefix(HEADER)
EUROPEAN = TABLE.replace(",", ";").replace(".", ",")
EXPECTED = (
    Layout(("head", "left_hand")),
    [
        ("one", "wave", "g1", [[[1.5, 2.5], [-3.25, 4]], [[5.5, 6.5], [7.25, 8]]]),
        ("two", "café", "g2", [[[9.5, 10.5], [11.25, 1200.125]]]),
    ],
)


def each_row(change, text=TABLE, delimiter=","):
    return "".join(",".join(change(line.split(delimiter))) + "\n" for line in text.splitlines())


SAME = {
    "clean": TABLE,
    "semicolons": TABLE.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "tabs": TABLE.replace(",", "\t"),
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": each_row(lambda row: [f'"{cell}"' for cell in row], EUROPEAN, ";"),
    "BOM": "\ufeff" + TABLE,
    "CRLF": TABLE.replace("\n", "\r\n"),
    "CR": TABLE.replace("\n", "\r"),
    "no last newline": TABLE.strip(),
    "upper case": HEADER.upper() + BODY,
    "spaces in names": HEADER.replace("_", " ").title() + BODY,
    "videos": HEADER.replace("clip", "Video Name") + BODY,
    "camel case": HEADER.title().replace("_", "") + BODY,
    "units": HEADER.replace("_x", "_x (mm)") + BODY,
    "class for label": TABLE.replace("label", "class"),
    "spaces round cells": TABLE.replace(",", " , "),
    "empty rows": "\n" + TABLE.replace("\n", "\n\n,,,,,,,\n"),
    "title": "Poses, May 2024,,,\n\n" + TABLE,
    "title with another delimiter": "Poses, lab 2, take 1\nsep=;\n" + EUROPEAN,
    "trailing delimiters": each_row(lambda row: [*row, ""]),
    "unnamed index": each_row(lambda row: ["" if row[0] == "clip" else "7", *row]),
    "columns reversed": each_row(reversed),
    "rows out of order": "\n".join([HEADER, ROWS[1], ROWS[2], ROWS[0]]),
    "header repeated": "\n".join([HEADER, *ROWS[:2], HEADER, ROWS[2]]),
    "decomposed accents": unicodedata.normalize("NFD", TABLE),
    "typeset minus": TABLE.replace("-", "\N{MINUS SIGN}"),
    "units row": HEADER + "\n,,,-,mm,(mm),[px],m" + BODY,
    "thousands separators": TABLE.replace("1200.125", '"1,200.125"'),
    "exponents": TABLE.replace("1.5", "15E-1"),
}


@pytest.mark.parametrize("how", SAME)
def test_the_way_a_table_is_saved_changes_nothing(tmp_path, how):
    dataset = read_dataset(write(tmp_path / "données é.csv", SAME[how]))
    assert contents(dataset) == EXPECTED
    assert (dataset.name, dataset.notes) == ("données é", ())
    assert dataset.clips[0].frames.dtype == np.float32


BROKEN = [
    (TABLE.replace("6.5", "abc"), 3, "head_y is 'abc'"),
    (TABLE.replace("6.5", "6_5"), 3, "head_y is '6_5'"),
    (TABLE.replace("6.5", "6\t5"), 3, "head_y is"),
    (TABLE.replace("6.5", "inf"), 3, "head_y is infinite"),
    (TABLE.replace("6.5", "-1e300"), 3, "head_y is infinite or beyond"),
    (TABLE.replace("6.5", "2e9"), 3, "beyond"),
    (TABLE.replace("6.5", "6,5"), 3, "expected 8 cells, found 9"),
    (TABLE.replace("6.5", '"6,500"'), 3, "decimals or thousands"),
    (EUROPEAN.replace("1200,125", "1.25"), 4, "different decimal marks"),
    ("a_x\ta_y\n900\t1,200\n", 2, "decimals or thousands"),
    (TABLE[:-12], 4, "cut short"),
    (TABLE.replace("g1,1", "g1,0"), 3, "frame 0 of clip one is already on line 2"),
    (TABLE.replace("g1,1", "g1,"), 3, "not a whole number"),
    (TABLE.replace("g1,1", 'g1,"1,001"'), 3, "not a whole number"),
    (TABLE.replace("wave,g1,1", "bow,g1,1"), 3, "label 'bow' here, but 'wave' on line 2"),
    (TABLE.replace("g1,1", "g2,1"), 3, "group 'g2' here, but 'g1' on line 2"),
    (TABLE.replace("two", ""), 4, "name is empty"),
    (TABLE.replace("left_hand_x", "Head X"), 1, "columns 5 and 7 are both head_x"),
    (TABLE.replace("group", "label"), 1, "both label"),
    (TABLE.replace("left_hand_y", "other"), 1, "left_hand has no y column"),
    (TABLE.replace("group", "head_z"), 1, "left_hand has no z column"),
    ("\n".join([ROWS[0], HEADER, ROWS[1]]), 1, "no header"),
    ('a_x,a_y,label\n1,2,"wave\n3,4,wave\n', 2, "quote left open"),
    (TABLE.encode("cp1252"), 4, "not UTF-8"),
    (TABLE.encode("utf-16"), 1, "not UTF-8"),
    (TABLE.encode("utf-16-le"), 1, "not UTF-8"),
    ("\n\n" + TABLE.replace("6.5", "!").replace("\n", "\r\n"), 5, "'!'"),
]


@pytest.mark.parametrize(("text", "line", "cause"), BROKEN, ids=[cause for *_, cause in BROKEN])
def test_a_broken_table_is_refused_with_file_line_and_cause(tmp_path, text, line, cause):
    path = write(tmp_path / "poses.csv", text)
    message = refusal(path)
    assert message.startswith(f"{path}, line {line}: ")
    assert cause in message


@pytest.mark.parametrize(("text", "cause"), [("", "is empty"), (HEADER, "no rows")])
def test_a_table_without_rows_is_refused(tmp_path, text, cause):
    assert cause in refusal(write(tmp_path / "poses.csv", text))


def test_mediapipe_columns_are_ordered_by_number_without_their_visibility(tmp_path):
    columns = [f"{axis}{j}" for j in range(1, 12) for axis in "xyzv"]
    dataset = read_dataset(write(tmp_path / "take.csv", pose_table(columns)))
    assert dataset.layout.joints == tuple(str(j) for j in range(1, 12))
    assert contents(dataset)[1] == [
        ("take", None, None, [np.arange(1, 45).reshape(11, 4)[:, :3].tolist()])
    ]
    assert dataset.notes == ()


def test_unknown_columns_are_named_and_confidences_are_not(tmp_path):
    text = pose_table(["x_nose", "y_nose", "nose_score", "Camera"])
    dataset = read_dataset(write(tmp_path / "take.csv", text))
    assert dataset.notes == ("Columns ignored: camera.",)
    assert dataset.clips[0].frames.tolist() == [[[1, 2]]]


def test_frames_sort_as_numbers_and_otherwise_keep_the_order_of_the_file(tmp_path):
    body = "10,1,1\n9,2,2\n100,3,3\n"
    numbered = read_dataset(write(tmp_path / "a.csv", "frame,a_x,a_y\n" + body))
    plain = read_dataset(write(tmp_path / "b.csv", "camera,a_x,a_y\n" + body))
    assert numbered.clips[0].frames[:, 0, 0].tolist() == [2, 1, 3]
    assert plain.clips[0].frames[:, 0, 0].tolist() == [1, 2, 3]


@pytest.mark.parametrize("label", ["=1+1", "$x_$", "007", "NA", "nan", "a;b"])
def test_labels_stay_text(tmp_path, label):
    assert label in read_dataset(write(tmp_path / "t.csv", TABLE.replace("wave", label))).classes


def test_a_totals_row_and_labels_that_differ_in_case_are_corrected(tmp_path):
    text = TABLE.replace("café", "Wave") + "Total,,,1,16,19,15,1212\n"
    assert read_dataset(write(tmp_path / "t.csv", text)).notes == (
        "Summary rows left out: Total on line 5.",
        "Spellings of one label are joined: 'Wave' as 'wave'.",
    )


@pytest.mark.real_data
def test_florence(recordings):
    dataset = read_dataset(recordings / "florence3d.csv")
    assert (len(dataset.clips), len(dataset.classes), dataset.notes) == (215, 9, ())
    assert len({clip.group for clip in dataset.clips}) == 10
    assert np.concatenate([clip.frames for clip in dataset.clips]).shape == (4016, 15, 3)
    assert dataset.layout.mirrored() is not None


def test_a_column_of_clips_wins_over_one_of_videos(tmp_path):
    text = each_row(lambda row: ["video", *row], TABLE.replace("clip", "clip_id"))
    assert contents(read_dataset(write(tmp_path / "t.csv", text))) == EXPECTED


def test_each_person_may_number_their_own_recordings(tmp_path):
    text = TABLE.replace("clip", "recording").replace("one,", "1,").replace("two,", "1,")
    clips = read_dataset(write(tmp_path / "t.csv", text)).clips
    assert [(clip.name, len(clip.frames)) for clip in clips] == [("g1/1", 2), ("g2/1", 1)]
