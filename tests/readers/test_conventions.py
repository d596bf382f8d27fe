"""What the readers work out for themselves, what they remember, and what they send elsewhere."""

import bz2
import gzip
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from recording_files import TABLE, contents, refusal, sbu_text, write

from minigcn import InputError, from_arrays, read_dataset
from minigcn.skeletons.readers import is_recording, read_as


def read(tmp_path, text, **conventions):
    return read_dataset(write(tmp_path / "take.csv", text), **conventions)


def xs(data):
    return data.clips[0].frames[:, 0, 0].tolist()


def test_packed_tables_and_workbooks_read_as_the_plain_one_does(tmp_path):
    plain = read_dataset(write(tmp_path / "poses.csv", TABLE))
    write(tmp_path / "a/poses.csv.gz", gzip.compress(TABLE.encode()))
    write(tmp_path / "b/poses.csv.bz2", bz2.compress(TABLE.encode()))
    with zipfile.ZipFile(write(tmp_path / "c/poses.zip", ""), "w") as archive:
        archive.writestr("poses.csv", TABLE)
    pd.read_csv(tmp_path / "poses.csv").to_excel(write(tmp_path / "d/poses.xlsx", ""), index=False)
    for folder in "abcd":
        (path,) = (tmp_path / folder).iterdir()
        assert (
            contents(read_dataset(path)) == contents(read_dataset(path.parent)) == contents(plain)
        )
        assert read_dataset(path).name == "poses"


def test_sbu_is_read_without_pandas(tmp_path):
    write(tmp_path / "s01s02/01/001/skeleton_pos.txt", sbu_text().replace("\n", "\r\n"))
    code = "import sys, minigcn; minigcn.read_dataset(sys.argv[1]); print('pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path]).strip() == b"False"


@pytest.mark.parametrize("name", ["subject", "Actor", "Participant ID", "subjectID", "performer"])
def test_the_usual_names_for_a_column_of_groups(tmp_path, name):
    data = read(tmp_path, TABLE.replace("group", name))
    assert [clip.group for clip in data.clips] == ["g1", "g2"]
    assert "The groups are those of the column" in data.notes[0]


def test_a_person_column_gives_groups_only_if_each_clip_has_one_person(tmp_path):
    text = TABLE.replace("group", "person")
    assert [clip.group for clip in read(tmp_path, text).clips] == ["g1", "g2"]
    assert [clip.group for clip in read(tmp_path, text.replace("g1,1", "g2,1")).clips] == [None] * 3


def test_the_user_can_name_the_columns(tmp_path):
    text = TABLE.replace("label", "Move").replace("group", "cage")
    data = read(tmp_path, text, label="move", group="cage")
    assert contents(data) == contents(read(tmp_path, TABLE))
    assert 'group="cgae" is none of the columns' in refusal(tmp_path / "take.csv", group="cgae")
    np.savez(tmp_path / "a.npz", frames=np.ones((2, 2, 2)))
    assert "no table here has groups" in refusal(tmp_path / "a.npz", group="cage")


def test_without_a_clip_column_each_group_is_a_clip(tmp_path):
    data = read(tmp_path, "subject,frame,a_x,a_y\np,0,1,1\np,1,2,1\nq,0,3,1\n")
    found = [(clip.name, clip.group, len(clip.frames)) for clip in data.clips]
    assert found == [("take/p", "p", 2), ("take/q", "q", 1)]


def test_labels_and_groups_that_differ_in_case_are_one(tmp_path):
    labels = ["Wave", "wave", ["wave", "BOW"], "bow", "bow"]
    data = from_arrays(np.ones((5, 2, 1, 2)), labels, ["P1", "p1", "p1", "p2", "p2"])
    assert (data.classes, {clip.group for clip in data.clips}) == (["bow", "wave"], {"p1", "p2"})
    assert len(data.notes) == 2 and "'P1' as 'p1'" in data.notes[1]
    within = read(tmp_path, TABLE.replace("wave,g1,1", "WAVE,G1,1"))
    assert contents(within) == contents(read(tmp_path, TABLE))


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("time", lambda t: f"{t:.2f}"),
        ("Time (s)", str),
        ("time_ms", lambda t: round(1000 * t)),
        ("timestamp", lambda t: round(1000 * t) + 1_700_000_000_000),
        ("t", lambda t: round(1e6 * t)),
        ("time", lambda t: f"2024-05-01 14:05:{t:06.3f}"),
    ],
)
def test_a_column_of_times_gives_the_frame_rate(tmp_path, name, spell):
    times = [t / 30 for t in (*range(31), *range(300, 331))]  # with a pause
    data = read(tmp_path, f"{name},a_x,a_y\n" + "".join(f"{spell(t)},1,2\n" for t in times))
    assert (data.clips[0].rate, data.notes) == (pytest.approx(30, rel=0.01), ())


def test_times_that_only_count_the_rows_give_no_rate(tmp_path):
    data = read(tmp_path, "time,a_x,a_y\n0,1,2\n1,1,2\n2,1,2")
    assert (data.clips[0].rate, data.notes) == (None, ("Columns ignored: time.",))


def test_times_order_the_rows_unless_they_start_again(tmp_path):
    def order(times):
        rows = "".join(f"{t / 10},{i},1\n" for i, t in enumerate(times))
        return xs(read(tmp_path, "time,a_x,a_y\n" + rows))

    assert order([3, 2, 1, 0]) == [3, 2, 1, 0]
    assert order([0, 1, 2, 3, 0.1, 1.1, 2.1, 3.1]) == list(range(8))


@pytest.mark.parametrize("values", [(0, 0, 0), (0.5, -0.5, 0.05)])
def test_a_column_that_is_no_confidence_loses_no_position(tmp_path, values):
    data = read(tmp_path, "a_x,a_y,a_v\n" + "".join(f"7,1,{v}\n" for v in values))
    assert (xs(data), data.notes) == ([7, 7, 7], ())


def with_third(rng, scale, low):
    """Gliding x and y, and a third value from `low` to 1."""
    frames = scale * (rng.random((5, 3)) + np.linspace(0, 1, 20)[:, None, None])
    frames[..., 2] = rng.uniform(low, 1, (20, 5))
    return [frames]


@pytest.mark.parametrize(("scale", "low"), [(500, 0.9), (0.5, 0.2)])
def test_a_confidence_is_not_read_as_z(rng, scale, low):
    clips = with_third(rng, scale, low)
    data = from_arrays(clips)
    assert contents(data) == contents(from_arrays(clips, third="confidence"))
    assert (data.conventions, data.given) == ({"third": "confidence"}, ())
    assert from_arrays(clips, third="z").clips[0].frames.shape == (20, 5, 3)


def test_a_third_value_that_could_be_either_is_refused(rng):
    with pytest.raises(InputError, match='third="confidence" or third="z"'):
        from_arrays(with_third(rng, 1, 0.9))


@pytest.mark.parametrize(
    "given",
    [{"up": "z"}, {"missing": 7, "up": "-y"}, {"third": "confidence", "min_confidence": 0.5}],
)
def test_conventions_can_be_applied_after_reading(rng, given):
    frames = rng.normal(size=(9, 4, 3))
    frames[3, 1], frames[4, 1] = 7, np.nan
    told, plain = from_arrays([frames], **given), from_arrays([frames])
    assert (told.conventions, set(told.given)) == (given, set(given))
    later = read_as(plain, told.conventions)
    assert contents(later) == contents(told) != contents(plain)
    assert read_as(later, given) is later
    explicit = from_arrays([frames], up="y")
    assert read_as(explicit, {"up": "z"}) is explicit


@pytest.mark.parametrize(
    ("name", "text", "taker"),
    [
        ("weather.csv", "day,rain,heat,sales\n1,2.5,3,4\n2,3.5,4,5", "minigcn connect"),
        ("sensor.csv", "time,x,y,z\n0,1,2,3", "minigcn connect"),
        ("edges.csv", "source,target\na,b\nb,c", "minigcn.read_graphs reads"),
        ("karate.edgelist", "0 1\n0 2\n1 2\n5 3", "minigcn.read_graphs reads"),
    ],
)
def test_a_file_of_another_kind_is_sent_to_what_takes_it(tmp_path, name, text, taker):
    assert taker in refusal(path := write(tmp_path / name, text))
    assert not is_recording(path)


def test_a_saved_model_is_sent_to_load_model(tmp_path):
    np.savez(tmp_path / "model.npz", format_version=3)
    assert "load_model" in refusal(tmp_path / "model.npz")


def test_graphs_in_a_folder_or_an_npz_are_sent_to_read_graphs(tmp_path):
    assert "read_graphs" in refusal(write(tmp_path / "MUTAG/MUTAG_A.txt", "1, 2").parent)
    np.savez(tmp_path / "cora.npz", edges=[[0, 1]])
    assert "read_graphs" in refusal(tmp_path / "cora.npz")
