"""A span leads to the right place in the video, whatever is missing from the recording."""

import numpy as np
import pytest
from figurine import ACTIONS, JOINTS, act

import minigcn
from minigcn import ActionModel, Segmenter
from minigcn.cli import main
from minigcn.skeletons.windows import LONGEST_GAP, cut

pytestmark = pytest.mark.filterwarnings("error::minigcn.DataWarning")

HEADER = ",".join(f"{joint}_{axis}" for joint in JOINTS for axis in "xy")
LABELS = np.repeat(ACTIONS * 2, 12)


def recording(seed):
    rng = np.random.default_rng(seed)
    return np.concatenate([act(label, rng) for label in ACTIONS * 2])


FRAMES = recording(9)
ROWS = [",".join(f"{x:.4f}" for x in pose.ravel()) for pose in FRAMES]
EMPTY = "," * 7


@pytest.fixture(scope="module")
def model():
    data = minigcn.from_arrays([recording(seed) for seed in range(4)], [LABELS] * 4, None, JOINTS)
    return ActionModel(window=8, epochs=30).fit(data)


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    minigcn.save_model(model, path := tmp_path_factory.mktemp("model") / "model.npz")
    return path


def table(tmp_path, *lines, name="take.csv"):
    (tmp_path / name).write_text("\n".join(lines))
    return tmp_path / name


def numbered(numbers, rows):
    return [f"frame,{HEADER}", *(f"{n},{row}" for n, row in zip(numbers, rows, strict=True))]


def spans_of(model, path):
    return model.segment(minigcn.read_dataset(path))


def test_rows_of_commas_count_as_frames_and_blank_lines_do_not(model, tmp_path):
    path = table(tmp_path, EMPTY, HEADER, EMPTY, *ROWS[:36], *[EMPTY] * 10, "", *ROWS[36:], EMPTY)
    assert [span.start for span in spans_of(model, path)] == [1, 13, 25, 47, 59, 71]
    assert spans_of(model, path)[-1].end == 83
    assert minigcn.read_dataset(path).notes == ("Empty rows taken as frames with no joints: 11.",)


def test_rows_of_commas_count_within_a_named_clip_but_not_between_two(tmp_path):
    a, b, gap = f"a,{ROWS[0]}", f"b,{ROWS[0]}", f",{EMPTY}"
    data = minigcn.read_dataset(
        table(tmp_path, f"clip,{HEADER}", gap, a, gap, gap, a, gap, b, b, a)
    )
    assert [clip.frame_rows.tolist() for clip in data.clips] == [[0, 3, 4], [0, 1]]
    assert data.notes == ("Empty rows taken as frames with no joints: 2.",)


@pytest.mark.parametrize("gap", [f",{EMPTY},", f"5,{EMPTY},"])
def test_a_cut_clip_with_an_empty_row_keeps_its_label(tmp_path, gap):
    rows = [f"{t},wave,{ROWS[t]}" for t in (4, 6)]
    path = table(tmp_path, f"frame,label,{HEADER}", rows[0], gap, rows[1])
    assert minigcn.read_dataset(path).clips[0].label == "wave"


@pytest.mark.parametrize("step", [1, 33])
def test_skipped_frame_numbers_are_in_no_span(model, tmp_path, step):
    numbers = step * np.r_[0:36, 236:272]
    spans = spans_of(model, table(tmp_path, *numbered(numbers, ROWS)))
    assert [(span.start, span.end) for span in spans] == [(t, t + 12) for t in range(0, 72, 12)]
    expected = [(step * t, step * (t + 12)) for t in (0, 12, 24, 236, 248, 260)]
    assert [(span.start_frame, span.end_frame) for span in spans] == expected


def test_deeplabcuts_frame_numbers_are_given_too(saved, tmp_path, run):
    parts = "".join(f",{joint}" * 2 for joint in JOINTS)
    header = ["scorer" + ",net" * 8, "bodyparts" + parts, "coords" + ",x,y" * 4]
    path = table(tmp_path, *header, *numbered(range(500, 572), ROWS)[1:])
    last = {"start": 60, "end": 72, "label": "bow", "start_frame": 560, "end_frame": 572}
    assert run("segment", saved, path)[-1] == {"clip": "take"} | last


@pytest.mark.parametrize("pieces", [1, 7, 1000])
@pytest.mark.parametrize("gap", [LONGEST_GAP, LONGEST_GAP + 1, 300])
def test_only_a_long_absence_is_in_no_span_live_or_not(model, gap, pieces):
    frames = np.concatenate([FRAMES[:36], np.full((gap, 4, 2), np.nan), FRAMES[36:]])
    spans = model.segment(minigcn.from_arrays([frames], joints=JOINTS))
    covered = [row for span in spans for row in range(span.start, span.end)]
    absent = range(36, 36 + gap) if gap > LONGEST_GAP else ()
    assert covered == [row for row in range(len(frames)) if row not in absent]
    live = Segmenter(model, name="clips[0]")
    fed = [span for piece in np.array_split(frames, pieces) for span in live.feed(piece)]
    assert fed + live.finish() == spans


def test_a_span_ends_once_nobody_has_been_seen_for_a_while(model):
    live = Segmenter(model)
    live.feed(FRAMES[:12])
    assert live.feed(np.zeros((LONGEST_GAP, 4, 2))) == []
    assert [(span.end, span.label) for span in live.feed(np.zeros((4, 2)))] == [(12, "raise")]
    assert (live.label, live.finish()) == (None, [])


def test_an_absence_needs_no_label_and_is_neither_learned_nor_scored(saved, tmp_path, run):
    rows = [f"{label},{row}" for label, row in zip(LABELS, ROWS, strict=True)]
    lines = numbered(range(122), [*rows[:36], *[EMPTY + ","] * 50, *rows[36:]])
    away = table(tmp_path, f"frame,label,{HEADER}", *lines[1:], name="away.csv")
    windows = cut(minigcn.read_dataset(away, row_labels=True), 8).clips
    assert [clip.name for clip in windows[35:37]] == ["away[35]", "away[86]"]
    np.testing.assert_allclose(windows[35].frames[-1], FRAMES[35], atol=1e-4)

    wrong = table(tmp_path, f"label,{HEADER}", *(f"bow,{row}" for row in ROWS), name="wrong.csv")
    report = run("score", saved, away, wrong)
    assert (report["n_test"], report["per_recording"]) == (144, {"away": 1, "wrong": 1 / 3})


def test_every_frame_has_its_probabilities(saved, tmp_path, run, capsys):
    path = table(tmp_path, *numbered(np.r_[0:36, 236:272], ROWS))
    frames = run("segment", saved, path, "--probabilities", "--out", tmp_path)
    assert [(one["row"], one["frame"]) for one in frames[35:37]] == [(35, 35), (36, 236)]
    assert [one["label"] for one in frames] == LABELS.tolist()
    for one in frames[6::12]:
        assert one["probabilities"][one["label"]] > 0.9
        assert sum(one["probabilities"].values()) == pytest.approx(1)
    header, *lines = (tmp_path / "probabilities.csv").read_text("utf-8-sig").splitlines()
    assert (header, len(lines)) == ("clip,row,frame,label,bow,lower,raise", 72)
    assert main(["segment", str(saved), str(path), "--probabilities"]) == 0
    assert capsys.readouterr().out.split()[:4] == ["clip", "row", "frame", "label"]


def test_with_a_window_of_one_no_row_affects_another(rng):
    labels = np.repeat(["down", "up"], 30)
    poses = np.array([act("raise", rng)[-1 if label == "up" else 0] for label in labels])
    poses[rng.random(60) < 0.4, 2:] = np.nan
    model = ActionModel(window=1, epochs=10).fit(minigcn.from_arrays([poses], [labels]))
    order = rng.permutation(60)
    (in_order,), (shuffled,) = (
        model.timelines(minigcn.from_arrays([x])) for x in (poses, poses[order])
    )
    np.testing.assert_allclose(shuffled.probabilities, in_order.probabilities[order], atol=1e-5)
    live = Segmenter(model, name="clips[0]")
    assert [span for pose in poses for span in live.feed(pose)] + live.finish() == in_order.spans
