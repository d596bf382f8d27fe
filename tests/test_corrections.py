"""Data that would give a wrong answer is corrected or refused, and clean data is left alone."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from figurine import ACTIONS, JOINTS, act, acts, write_table

import minigcn
from minigcn import ActionModel, DataWarning, InputError, Segmenter
from minigcn.cli import main
from minigcn.models.recipes import make_recipe
from minigcn.plots.poses import mean_pose
from minigcn.skeletons import corrections

pytestmark = pytest.mark.filterwarnings("error::minigcn.DataWarning")

PAIRS = minigcn.make_interactions(pairs=2)
BASE = acts(ACTIONS * 6)


def changed(data, only=None, **changes):
    """`data`, with each named field of each clip, or of `only` some, put through its function."""
    clips = list(data.clips)
    for i in range(len(clips)) if only is None else only:
        clips[i] = replace(clips[i], **{k: f(getattr(clips[i], k)) for k, f in changes.items()})
    return replace(data, clips=tuple(clips))


def said(function, *args):
    with warnings.catch_warnings(record=True, action="always") as caught:
        function(*args)
    assert all(one.category is DataWarning for one in caught)
    return [str(one.message) for one in caught]


def noted(words, function, *args, **settings):
    """What the function returns, if its one note has these words."""
    with pytest.warns(DataWarning, match=words) as caught:
        result = function(*args, **settings)
    assert len(caught) == 1
    return result


def z_up(x):
    return x[..., [0, 2, 1]] * np.float32([1, -1, 1])


def reread(data, change=lambda x: x, **conventions):
    columns = zip(*((change(c.frames), c.label, c.group) for c in data.clips), strict=True)
    return minigcn.from_arrays(*map(list, columns), data.layout.joints, **conventions)


def saved(model, folder, **how):
    minigcn.save_model(model, folder / "model.npz", overwrite=True, **how)
    return minigcn.load_model(folder / "model.npz")


def fit(data, **settings):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the model has learned next to nothing")
        return ActionModel(**{"epochs": 1} | settings).fit(data)


@pytest.fixture(scope="module")
def base():
    return fit(BASE, epochs=40)


@pytest.fixture(scope="module")
def pairs():
    return fit(PAIRS)


def test_ordinary_clips_get_no_warning(base, pairs):
    assert base.score(acts(ACTIONS * 4, seed=1)) == 1
    for clip in minigcn.make_interactions(seed=1, pairs=2).clips:
        assert said(pairs.predict, replace(PAIRS, clips=(clip,))) == []


@pytest.mark.parametrize("frames", [slice(1, None, 2), slice(-4, None), slice(0, 1), slice(3, 6)])
def test_people_who_change_places_are_put_back(pairs, frames):
    def swap(x):
        x = x.copy()
        x[frames] = x[frames][:, PAIRS.layout.swapped()]
        return x

    swapped = changed(PAIRS, frames=swap)
    np.testing.assert_array_equal(pairs.predict_proba(swapped), pairs.predict_proba(PAIRS))
    np.testing.assert_array_equal(fit(swapped).predict_proba(PAIRS), pairs.predict_proba(PAIRS))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        *((lambda x, f=f: x * f, "units") for f in (1000, 100, 1 / 0.0254, 0.1, 1 / 2.54, 3)),
        (lambda x: np.concatenate([x, x, x[:6]]), "padding"),
        (lambda x: np.concatenate([x, *[x[-1:]] * 20]), "padding"),
        (lambda x: np.concatenate([x, x[-1:]]), "padding"),
        (lambda x: np.concatenate([*[x[:1]] * 9, x]), "padding"),
    ],
)
@pytest.mark.parametrize("only", [None, [0, 9]])
def test_other_units_and_padding_change_no_answer(pairs, change, words, only):
    data = changed(PAIRS, only, frames=change)
    words += f".* {len(only or PAIRS.clips)} of {len(PAIRS.clips)} clips"
    for found in (noted(words, pairs.predict_proba, data),) + (
        (noted(words, fit, data).predict_proba(PAIRS),) if only else ()
    ):
        np.testing.assert_allclose(found, pairs.predict_proba(PAIRS), atol=1e-4)


@pytest.mark.parametrize("factor", [1.5, 1 / 1.5])
def test_many_bodies_that_agree_show_a_small_change_of_units(pairs, factor):
    found = noted("by 1.5", pairs.predict_proba, changed(PAIRS, frames=lambda x: x * factor))
    np.testing.assert_allclose(found, pairs.predict_proba(PAIRS), atol=1e-4)


def test_a_copy_in_other_units_shares_its_fold():
    once = changed(PAIRS, group=lambda _: None)
    again = changed(once, frames=lambda x: (1000 * x).round(), name=lambda name: f"mm/{name}")
    twice = replace(once, clips=once.clips + again.clips)
    test = noted("32 of 64 clips are copies", minigcn.split, twice, 1)[1]
    assert len({clip.name.removeprefix("mm/") for clip in test.clips}) == len(test.clips) / 2


def test_a_set_with_two_ways_up_is_refused(pairs):
    mixed = changed(PAIRS, range(20, 32), frames=z_up)
    for use in (fit, pairs.score):
        with pytest.raises(InputError, match='12 of 32 clips .* give up="y"'):
            use(changed(mixed, frames=lambda x: x + 0.1))
    assert len(noted("12 of 32", pairs.predict, reread(mixed, up="y"))) == 32


def test_a_pose_that_is_held_without_noise_is_no_padding():
    steps = np.minimum(np.arange(12), 5)[:, None, None]
    data = reread(BASE, lambda x: x[0] + steps * [[0, 0], [0, 0], [0, 0.1], [0, 0]])
    assert said(fit, data) == []


def test_a_class_may_be_smaller_than_the_others():
    small = changed(BASE, range(0, 18, 3), frames=lambda x: x / 3)
    assert said(fit, small) == []


def test_a_file_of_version_1_still_corrects_other_units():
    released = Path(__file__).parent / "models" / "released"
    model = minigcn.load_model(released / "v1_default.npz")
    data = minigcn.read_dataset(released / "clips.npz")
    found = noted("divided by 100", model.predict, changed(data, frames=lambda x: 100 * x))
    assert found == model.predict(data)
    with pytest.raises(InputError, match="give window=N"):
        model.segment(data)


@pytest.mark.parametrize(("change", "up"), [(z_up, "z"), (lambda x: x * [1, -1, 1], "-y")])
@pytest.mark.parametrize("count", [1, 32])
def test_another_way_up_is_refused_with_the_keyword_that_settles_it(pairs, change, up, count):
    data = replace(PAIRS, clips=PAIRS.clips[:count])
    with pytest.raises(InputError, match=f'up="{up}"'):
        pairs.predict(reread(data, change))
    assert pairs.predict(reread(data, change, up=up)) == pairs.predict(data)


@pytest.mark.parametrize("given", [True, False])
def test_a_model_remembers_which_way_was_up(pairs, tmp_path, given):
    turned, expected = reread(PAIRS, z_up), pairs.predict_proba(PAIRS)
    model = fit(reread(PAIRS, z_up, up="z")) if given else noted("lie along z", fit, turned)
    model = saved(model, tmp_path)
    np.testing.assert_allclose(noted('up="z"', model.predict_proba, turned), expected, atol=1e-4)
    np.testing.assert_allclose(model.predict_proba(PAIRS), expected, atol=1e-4)  # already upright


def test_a_model_remembers_its_code_for_missing_and_its_third_value(tmp_path):
    def recorded(x):
        x = np.dstack([x, np.full(x.shape[:2], 5.0)])
        x[2:5, 2] = 1.5
        return x

    read = reread(BASE, recorded, missing=1.5, third="confidence")
    model = saved(fit(read), tmp_path)
    found = noted("missing=1.5", model.predict_proba, reread(BASE, recorded))
    np.testing.assert_allclose(found, model.predict_proba(read), atol=1e-5)


def test_one_odd_clip_has_its_doubt_and_stops_nothing(pairs):
    data = changed(changed(PAIRS, [3], frames=z_up), [5], frames=lambda x: x.repeat(9, axis=0))
    doubts = pairs.doubts(data)
    assert "lying down" in doubts[3] and "segment" in doubts[5] and doubts[0] == ""
    with pytest.warns(DataWarning, match="Do not trust the labels of 1 of 32 clips"):
        assert pairs.predict(data)[6:] == pairs.predict(PAIRS)[6:]


def test_an_odd_training_clip_is_named():
    noted("unlike the others: 1 of 32", fit, changed(PAIRS, [0], frames=z_up))


def in_3d(x):
    """With the head and the hands in front of the hips."""
    return np.dstack([x, np.tile(np.float32([0.2, 0, 0.4, 0.4]), (len(x), 1))])


@pytest.mark.parametrize(
    ("axes", "signs", "words"),
    [
        ([0, 1, 2], [-1, 1, -1], r"\(-x, y, -z\), .* another way"),
        ([2, 1, 0], [1, 1, -1], r"\(-z, y, x\), .* another way"),
        ([0, 1, 2], [-1, 1, 1], r"\(-x, y, z\), .* mirror images"),
        ([0, 1, 2], [1, 1, -1], r"\(x, y, -z\), .* mirror images"),
    ],
)
@pytest.mark.parametrize("only", [None, range(6), range(18)])
def test_bodies_that_face_another_way_get_the_same_answer(axes, signs, words, only):
    model, new = fit(reread(BASE, in_3d)), acts(ACTIONS * 7, seed=1, change=in_3d)
    turned = changed(new, only, frames=lambda x: x[..., axes] * np.float32(signs))
    assert np.array_equal(noted(words, model.predict_proba, turned), model.predict_proba(new))


def test_a_recording_from_behind_gets_the_same_spans(base):
    frames = np.concatenate([clip.frames for clip in acts(ACTIONS * 4, seed=1).clips])
    front, back = (minigcn.from_arrays([frames * [x, 1]], joints=JOINTS) for x in (1, -1))
    assert noted("mirror images", base.segment, back) == base.segment(front)


def test_one_clip_from_behind_is_doubted_and_not_turned(base):
    assert "unlike" in base.doubts(acts(["bow"], change=lambda x: x * [-1, 1]))[0]


def test_an_unknown_gesture_is_not_mirrored_into_a_known_one():
    def sideless(data):
        return replace(data, layout=replace(data.layout, joints=("a", "b", "c", "d")))

    other_way = sideless(changed(BASE, frames=lambda x: x * [-1, 1]))
    assert all(fit(sideless(BASE)).doubts(other_way))


def test_a_model_that_tells_left_from_right_refuses_mirror_images():
    with pytest.raises(InputError, match=r"write each position as \(-x, y\)"):
        fit(BASE, mirrored=0).predict(changed(BASE, frames=lambda x: x * [-1, 1]))


def test_procrustes_takes_any_turn_but_no_flip():
    model = fit(BASE, normalisation="procrustes")
    assert model.predict(changed(BASE, frames=np.negative)) == model.predict(BASE)
    with pytest.raises(InputError, match='up="-y"'):
        model.predict(changed(BASE, frames=lambda x: x * [1, -1]))


def test_a_fall_is_labelled_even_alone(pairs):
    fall = changed(PAIRS, frames=lambda x: np.concatenate([x[:5], z_up(x[5:])])).clips[:1]
    assert "lying down" in pairs.doubts(replace(PAIRS, clips=fall))[0]


def test_live_frames_are_corrected_as_a_file_is():
    model = fit(reread(BASE, lambda x: x * [1, -1], up="-y"), epochs=40)
    frames = np.concatenate([clip.frames for clip in acts(ACTIONS * 2, seed=1).clips])
    expected = model.segment(minigcn.from_arrays([frames], None, None, JOINTS, up="y"))
    frames, live = frames * [1000, -1000], Segmenter(model, name="clips[0]")
    frames[20, 1] = -9999
    spans = noted("divided by 1,000", lambda: [s for pose in frames for s in live.feed(pose)])
    assert spans + live.finish() == expected and len(expected) == 6


def test_procrustes_makes_units_and_heading_right_without_a_warning():
    model = fit(BASE, epochs=40, normalisation="procrustes")
    assert model.score(acts(ACTIONS, 1, lambda x: -1000 * x)) == 1


@pytest.mark.parametrize(
    ("code", "axes"),
    [
        *((code, slice(3)) for code in (-1, -999, 65535, -999.9, -9.999)),
        (-9999, 2),
        (0, 2),
        (-1, 2),
    ],
)
@pytest.mark.parametrize("up", ["y", "z"])
def test_a_code_for_missing_is_read_as_nan_is(code, axes, up):
    def with_lost(value, **conventions):
        def lose(x):
            x = x.copy()
            x[2:5, 2, axes] = x[-1, 7, axes] = value
            return x

        return reread(PAIRS, lose, up=up, **conventions)

    coded = with_lost(code)
    assert f'"missing": {code}.' in " ".join(coded.notes)
    for a, b in zip(coded.clips, with_lost(np.nan).clips, strict=True):
        np.testing.assert_array_equal(a.frames, b.frames)
    way_out = 0 if code else -9999
    assert f"give missing={way_out}." in " ".join(coded.notes)
    assert with_lost(code, missing=way_out).clips[0].seen is None


def test_scoring_matches_letter_case_and_needs_labels_that_the_model_knows(base):
    new = acts(ACTIONS * 2, seed=1)
    assert noted("'BOW' as 'bow'", base.score, changed(new, label=str.upper)) == 1
    assert noted("never seen .* jump", base.score, changed(new, [0], label=lambda _: "jump")) < 1
    with pytest.raises(InputError, match="none of its labels"):
        base.score(changed(new, label=lambda x: x[0]))
    with pytest.raises(InputError, match="needs a label"):
        base.score(changed(new, label=lambda _: None))


def test_a_label_may_join_its_words_in_any_way():
    labels = ["sit down", "sit down", "Sit_Down", "sit-down", "-1", "1"]
    data = minigcn.from_arrays([clip.frames for clip in BASE.clips[:6]], labels)
    assert data.classes == ["-1", "1", "sit down"]


def test_an_unknown_action_is_flagged_however_sure_the_softmax_is(base, tmp_path, run):
    data = acts(["raise", "spread"], 1)
    assert "1 of 2 clips (clips[1]): they are unlike any" in said(base.predict, data)[0]
    minigcn.save_model(base, tmp_path / "model.npz")
    report = run("predict", tmp_path, write_table(tmp_path / "new.csv", data))
    assert [clip["unfamiliar"] for clip in report] == [False, True]
    np.testing.assert_allclose([clip["novelty"] for clip in report], base.novelty(data), rtol=1e-5)


def test_python_and_the_commands_say_the_same(base, tmp_path, capsys):
    data = acts(ACTIONS, 1, lambda x: 1000 * x)
    minigcn.save_model(base, tmp_path / "model.npz")
    table = write_table(tmp_path / "mm.csv", data)
    for command in ("predict", "score", "segment"):
        assert main([command, str(tmp_path), str(table)]) == 0
        assert capsys.readouterr().err.splitlines() == said(base.predict, data)


def test_labels_that_differ_by_side_are_not_mirrored():
    sides = {"kicking": "Kick Left", "pushing": "kick_right"}
    data = changed(PAIRS, label=lambda x: sides.get(x, x))
    expected = fit(data, mirrored=0, epochs=3).predict_proba(data)
    for settings in ({}, {"views": "swap+mirror"}):
        model = noted("left and right", fit, data, epochs=3, **settings)
        np.testing.assert_array_equal(model.predict_proba(data), expected)


def twins(data, label, change):
    """Clips of one action. Every second one is changed, and is of another class."""
    clips = tuple(clip for clip in data.clips if clip.label == label)
    other = range(1, len(clips), 2)
    return changed(replace(data, clips=clips), other, frames=change, label=lambda _: "other")


def test_classes_that_are_mirror_images_are_not_mirrored_whatever_they_are_called():
    data = twins(acts(["bow"] * 24), "bow", lambda x: x[:, [0, 1, 3, 2]] * [-1, 1])
    assert noted("left and right", fit, data).recipe.mirrored == 0


def test_classes_that_differ_by_who_acts_are_not_swapped(tmp_path):
    rng = np.random.default_rng(0)
    acting = [np.hstack([act("raise", rng), act("bow", rng) + [2, 0]]) for _ in range(24)]
    names = [f"{who}_{joint}" for who in "ab" for joint in JOINTS]
    data = minigcn.from_arrays(acting, ["a"] * 24, None, names)
    train, test = minigcn.split(twins(data, "a", lambda x: x[:, data.layout.swapped()]), 1)
    model = saved(noted("who acts", fit, train, epochs=20), tmp_path)
    assert model.recipe.views == "none" and model.score(test) == 1


def test_lying_is_kept_apart_from_standing(tmp_path):
    data = twins(acts(["raise"] * 30), "raise", lambda x: x[..., ::-1] * [-1, 1])
    train, test = minigcn.split(data, 1)
    model = noted("how upright", fit, train, epochs=20, normalisation="procrustes")
    assert saved(model, tmp_path).score(test) == 1


@pytest.mark.parametrize("settings", [{}, {"recipe": "deep", "layers": 1, "filters": 8}])
def test_slow_is_told_from_quick_in_any_units_and_at_any_frame_rate(rng, settings, tmp_path):
    lengths = [24, 96] * 16
    clips = [1000 * act("raise", rng, 24).repeat(n // 24, axis=0) for n in lengths]
    data = changed(minigcn.from_arrays(clips, lengths, None, JOINTS), rate=lambda _: 30)
    train, test = minigcn.split(data, 1)
    model = saved(noted("only by speed", fit, train, epochs=30, **settings), tmp_path)
    assert model.score(test) == 1
    faster = changed(test, frames=lambda x: x.repeat(4, axis=0), rate=lambda _: 120)
    assert noted("Resampled to 30", model.score, faster) == 1


def test_balanced_weights_undo_the_classes_shares():
    X, y = np.ones((40, 2, 2)), ["rare"] * 4 + ["usual"] * 36  # only the shares can be learned
    for balanced, share in [(False, 0.1), (True, 0.5)]:
        model = minigcn.GCNClassifier(operator="linear", balanced=balanced, rate=0.1)
        with pytest.warns(DataWarning, match="next to nothing"):
            model.fit(X, y)
        assert model.predict_proba(X)[0, 0] == pytest.approx(share, abs=0.01)


def test_the_weighted_loss_has_the_right_gradient(rng):
    loss = minigcn.nn.SoftmaxCrossEntropy(np.eye(3)[:, [0, 1, 2, 2]], np.array([3.0, 1.0, 0.5]))
    assert loss.forward(np.zeros((3, 4)))[0] == pytest.approx(5 * np.log(3) / 4)
    assert minigcn.check_gradients(loss, rng.normal(size=(3, 4))).ok


def test_image_coordinates_are_drawn_head_up():
    pose = mean_pose(PAIRS)
    assert pose[PAIRS.layout.joints.index("a_head"), 1] > 0
    np.testing.assert_allclose(mean_pose(changed(PAIRS, frames=lambda x: x * [1, -1, 1])), pose)


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["sbu", "florence3d.csv", "utd_mhad", "nwucla", "uiprmd"])
def test_clean_real_sets_need_no_correction(recordings, name):
    if (recordings / name / "train.npz").exists():
        train, test = (
            minigcn.read_dataset(recordings / name / f) for f in ("train.npz", "test.npz")
        )
    else:
        train, test = minigcn.split(minigcn.read_dataset(recordings / name), 5)
    for recipe in (make_recipe(), make_recipe("deep")):
        learned, suited, profile = corrections.examine(train, recipe)
        new = corrections.conformed(test, recipe, profile)
        pairs = zip(learned.clips + new.clips, train.clips + test.clips, strict=True)
        assert suited == recipe and all(a.frames is b.frames for a, b in pairs)
    assert not any("code" in note for note in train.notes + test.notes)


def test_a_mistyped_label_is_named_beside_the_one_that_it_resembles():
    noted("'lowre' .* 'lower'", fit, changed(acts(ACTIONS * 7), [1], label=lambda _: "lowre"))
    assert said(fit, acts(["spread"] + ACTIONS * 6)) == []
    numbered = changed(BASE, range(1, 18), label=lambda _: "take 1")
    assert said(fit, changed(numbered, [0], label=lambda _: "take 2")) == []


def hands(absent, seed=0):
    """Synthetic clips of two hands far apart. `absent` gives each clip's joints that are zero."""
    rng, hand = np.random.default_rng(seed), np.array([[0, 0], [0.02, 0.1], [-0.03, 0.1]])
    clips = np.concatenate([hand + [0.2, 0.5], hand * [-1, 1] + [0.8, 0.5]])
    clips = clips + rng.normal(0, 0.005, (len(absent), 6, 6, 2))
    for clip, joints in zip(clips, absent, strict=True):
        clip[:, joints] = 0
    names = [f"{side}_{j}" for side in ("left", "right") for j in ("wrist", "thumb", "index")]
    return minigcn.from_arrays(clips, [str(joints) for joints in absent], None, names)


def test_an_absent_hand_is_no_change_of_units():
    mixed = hands([[0, 1, 2], []] * 6)
    assert said(fit, mixed) == said(fit(mixed).predict, mixed) == []
    (warning,) = said(fit, changed(mixed, [1], frames=lambda x: 1000 * x))
    assert "1 of 12 clips (clips[1]) were divided by 1,000" in warning


def test_an_absent_hand_is_not_mirrored_into_being_present(tmp_path):
    only_one = hands([[0, 1, 2], [3, 4, 5]] * 6)  # each class is the other's mirror image
    model = minigcn.ActionModel(epochs=20, views="mirror", mirrored=0.5).fit(only_one)
    minigcn.save_model(model, tmp_path / "model.npz")
    for one in (model, minigcn.load_model(tmp_path / "model.npz")):
        assert (one.recipe.views, one.recipe.mirrored) == ("none", 0)
        assert one.score(hands([[0, 1, 2], [3, 4, 5]] * 6, seed=1)) == 1
    assert model.fit(BASE).recipe.views == "mirror"  # the next clips are judged afresh


def test_one_clip_that_lacks_a_hand_does_not_stop_mirroring():
    data = changed(hands([[0, 1, 2]] + [[]] * 11), range(6), label=lambda _: "open")
    assert fit(data).recipe.mirrored > 0


@pytest.mark.real_data
def test_one_class_from_a_camera_between_two_headings_is_not_turned(recordings):
    train, test = (minigcn.read_dataset(recordings / f"nwucla/{x}.npz") for x in ("train", "test"))
    model = fit(train)
    for label in test.classes:
        own = replace(test, clips=tuple(clip for clip in test.clips if clip.label == label))
        assert not any("Read as" in message for message in said(model.predict, own)), label
