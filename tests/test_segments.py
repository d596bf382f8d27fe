"""Learning from a label on every row, and turning a long recording into spans."""

import json
import tracemalloc
from dataclasses import astuple, replace
from itertools import groupby

import numpy as np
import pytest
from figurine import ACTIONS, JOINTS, act, acts, write_table

import minigcn
from minigcn import ActionModel, InputError, Segmenter
from minigcn.actions.segments import Voting
from minigcn.cli import main
from minigcn.models.recipes import make_recipe
from minigcn.skeletons.windows import Sliding, cut

pytestmark = pytest.mark.filterwarnings("error::minigcn.DataWarning")

NINE = [(12 * i, 12 * i + 12, label) for i, label in enumerate(ACTIONS * 3)]


def recordings(count, seed=0):
    rng = np.random.default_rng(seed)
    clips = [np.concatenate([act(label, rng) for *_, label in NINE]) for _ in range(count)]
    return minigcn.from_arrays(clips, [np.repeat(ACTIONS * 3, 12)] * count, joints=JOINTS)


def plain(spans):
    return [astuple(span)[1:] for span in spans]


@pytest.fixture(scope="module")
def model():
    return ActionModel(window=9, epochs=25).fit(recordings(3))


@pytest.mark.parametrize("pieces", [1, 2, 7])
def test_each_window_is_centred_on_its_item_however_the_items_arrive(pieces):
    sliding = Sliding(4, 2)
    windows = [sliding.push(piece) for piece in np.array_split(np.arange(5), pieces)]
    found = np.concatenate([*windows, sliding.push(np.arange(0), last=True)])
    assert found.tolist() == [[0, 0, 0, 1], [0, 0, 1, 2], [0, 1, 2, 3], [1, 2, 3, 4], [2, 3, 4, 4]]


def test_a_split_never_parts_one_recording():
    with pytest.warns(minigcn.DataWarning, match="Copies share a fold"):  # the windows overlap
        train, test = minigcn.split(cut(recordings(3), 9), 1)
    assert {clip.group for clip in train.clips} == {"clips[1]", "clips[2]"}
    assert {clip.group for clip in test.clips} == {"clips[0]"}


def test_the_score_counts_the_frames_that_the_spans_get_right(model):
    data = recordings(1, seed=1)
    spans = model.segment(data)
    said = [span.label for span in spans for _ in range(span.start, span.end)]
    assert [span.label for span in spans] == ACTIONS * 3
    assert model.score(data) == np.mean(np.array(said) == data.clips[0].row_labels) > 0.9


def test_a_model_of_whole_clips_finds_them_in_a_recording():
    model, data = ActionModel(epochs=40).fit(acts(ACTIONS * 6)), recordings(1, seed=1)
    assert plain(model.segment(data)) == NINE
    with pytest.warns(minigcn.DataWarning, match="use segment"):
        model.predict(data)


@pytest.mark.parametrize("pieces", [1, 5, 108])
def test_frames_fed_as_they_arrive_give_the_same_spans(model, pieces):
    data, live = recordings(1, seed=1), Segmenter(model)
    spans = [s for x in np.array_split(data.clips[0].frames, pieces) for s in live.feed(x)]
    assert len(spans) >= 7 and live.label in ACTIONS
    assert plain(spans + live.finish()) == plain(model.segment(data))
    with pytest.raises(InputError, match="finished"):
        live.feed(data.clips[0].frames[0])


def test_rows_keep_their_numbers_when_the_start_is_empty_or_a_joint_is_lost(model):
    frames = recordings(1, seed=1).clips[0].frames
    expected = [(a + 5, b + 5, x) for a, b, x in plain(model.segment(recordings(1, seed=1)))]
    frames = np.concatenate([np.nan * frames[:5], frames])
    frames[30:33, 1] = np.nan
    assert plain(model.segment(minigcn.from_arrays([frames], joints=JOINTS))) == expected
    live = Segmenter(model)
    assert plain([s for pose in frames for s in live.feed(pose)] + live.finish()) == expected


def test_a_label_does_not_flicker(model, rng):
    live, frames = Segmenter(model, window=12), recordings(1).clips[0].frames
    spans = live.feed(frames[rng.integers(108, size=300)]) + live.finish()
    assert len(spans) > 5 and min(span.end - span.start for span in spans) >= 4
    assert [span.start for span in spans] + [300] == [0] + [span.end for span in spans]


def test_a_window_alone_gets_its_own_recipe_and_a_named_one_means_what_it_says(tmp_path, run):
    assert ActionModel(window=9).recipe == make_recipe("window", window=9)
    assert ActionModel(window=9, recipe="default").recipe == make_recipe(window=9)
    for more in ({"window": 1}, {"operator": "mlp"}, {"network": "shallow"}, {"time": "chunks"}):
        assert ActionModel(**{"window": 9} | more).recipe == make_recipe(**{"window": 9} | more)
    flags = "train", write_table(tmp_path / "a.csv", recordings(1)), "--window", 9, "--epochs", 1
    assert run(*flags)["recipe"] == vars(make_recipe("window", window=9, epochs=1))
    assert run(*flags, "--recipe", "default")["recipe"] == vars(make_recipe(window=9, epochs=1))


def slowed(data, times):
    """The first recording, with each frame repeated."""
    clip = data.clips[0]
    frames, labels = clip.frames.repeat(times, axis=0), np.repeat(clip.row_labels, times)
    return minigcn.from_arrays([frames], [labels], joints=JOINTS)


def timed(data, rate):
    return replace(data, clips=tuple(replace(clip, rate=rate) for clip in data.clips))


def test_a_window_lasts_as_long_at_any_frame_rate(tmp_path):
    model = ActionModel(window=9, epochs=25).fit(timed(recordings(3), 30))
    minigcn.save_model(model, tmp_path / "model.npz")
    model, fast = minigcn.load_model(tmp_path / "model.npz"), slowed(recordings(1, seed=1), 4)
    with pytest.warns(minigcn.DataWarning, match="the window is 36 frames"):
        assert model.score(timed(fast, 120)) > 0.95 > 0.85 > model.score(fast)
    mixed = replace(fast, clips=timed(recordings(2), 30).clips + timed(fast, 120).clips)
    assert {len(clip.frames) for clip in cut(mixed, 9).clips} == {9, 36}


@pytest.mark.parametrize("pieces", [1, 7, 432])
def test_with_a_hop_each_run_of_frames_takes_the_vote_of_its_middle(model, pieces):
    frames = slowed(recordings(1, seed=1), 4).clips[0].frames
    votes = Voting(model, 40)  # a hop of 5, and then a mean over 13 frames
    found = [votes.probabilities(piece) for piece in np.array_split(frames, pieces)]
    found = np.concatenate([*found, votes.probabilities(frames[:0], last=True)])
    every = model.classify(model.describe(Sliding(40, 20).push(frames, last=True)))
    assert len(found) == 432
    expected = Sliding(13, 6).push(every[2::5].repeat(5, axis=0)).mean(axis=1)
    np.testing.assert_allclose(found[:424], expected, atol=1e-5)


@pytest.mark.parametrize("hold, shortest", [(8, 8), (30, 20)])
def test_the_recipe_says_how_short_a_span_may_be(hold, shortest):
    voting = Voting(ActionModel(window=60, hold=hold, epochs=9).fit(recordings(1)), 60)
    said = np.eye(3)[np.repeat([0, 1, 0, 2, 0], [40, shortest - 1, 40, shortest, 40])]
    runs = [len(list(run)) for _, run in groupby(voting.labels(said, last=True))]
    assert runs == [79 + shortest, shortest, 40]


@pytest.mark.parametrize("normalisation", ["face-off", "procrustes"])
def test_windows_have_the_same_features_in_one_array_as_in_a_list(normalisation):
    model = ActionModel(window=9, epochs=5, normalisation=normalisation).fit(recordings(1))
    windows = Sliding(9, 4).push(recordings(1, seed=1).clips[0].frames + 1000)
    together, apart = model.describe(windows), model.describe(list(windows))
    np.testing.assert_allclose(together, apart, atol=1e-5)


def test_memory_does_not_grow_with_the_recording(model, monkeypatch):
    monkeypatch.setattr("minigcn.actions.segments.BLOCK", 20)
    frames, peaks = recordings(1).clips[0].frames, []
    for repeats in (1, 4):
        data = minigcn.from_arrays([np.tile(frames, (repeats, 1, 1))], joints=JOINTS)
        tracemalloc.start()
        model.segment(data)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_a_window_of_one_classifies_single_poses(rng):
    labels = rng.choice(["down", "up"], 60)
    poses = [act("raise", rng)[-1 if label == "up" else 0] for label in labels]
    data = minigcn.from_arrays([poses], [labels], joints=JOINTS)
    with pytest.warns(minigcn.DataWarning, match="all training clips"):
        assert ActionModel(window=1, epochs=20).fit(data).score(data) == 1


def test_a_label_on_every_row_needs_a_window_and_no_gaps():
    data = recordings(1)
    with pytest.raises(InputError, match="window=N"):
        ActionModel().fit(data)
    gap = replace(data.clips[0], row_labels=("", *data.clips[0].row_labels[1:]))
    with pytest.raises(InputError, match="a label on every row"):
        ActionModel(window=3).fit(replace(data, clips=(gap,)))


def test_two_commands_go_from_a_table_to_a_timeline(tmp_path, run, capsys):
    table, one = tmp_path / "three.csv", write_table(tmp_path / "one.csv", recordings(1, seed=1))
    write_table(table, recordings(3)).write_text(table.read_text().replace("bow", "=$bow^$"))
    assert main(["train", str(table)]) == 2 and "--window" in capsys.readouterr().err
    assert run("train", one, "--window", 9, "--epochs", 1)["n_test"] == 0
    assert run("evaluate", table, "--window", 9, "--epochs", 1, "--seeds", 1)["per_fold"]

    report = run("train", table, "--window", 9, "--epochs", 20, "--out", tmp_path)
    assert (report["n_train"], report["n_test"]) == (2, 108)
    assert run("score", tmp_path, table)["n_test"] == 108  # the two that trained are left out
    assert set(run("explain", tmp_path, table)["joints"]) == {"raise", "lower", "=$bow^$"}
    spans = run("segment", tmp_path, one, "--out", tmp_path)
    assert spans[0] | {"end": 12} == {"clip": "clips[0]", "start": 0, "end": 12, "label": "raise"}
    assert json.loads((tmp_path / "segments.json").read_text()) == spans
    assert ",108,'=$bow^$" in (tmp_path / "segments.csv").read_text("utf-8-sig")
    assert (tmp_path / "timeline.png").read_bytes().startswith(b"\x89PNG")
    assert main(["segment", str(tmp_path), str(one), "--out", str(tmp_path)]) == 2
