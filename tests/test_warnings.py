"""Data that would give a wrong answer gives the right one or a warning, and clean data neither."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from figurine import ACTIONS, JOINTS, act, acts, write_table

import minigcn
from minigcn import ActionModel, DataWarning, InputError
from minigcn.cli import main
from minigcn.models.recipes import make_recipe
from minigcn.plots.poses import typical_pose
from minigcn.skeletons import checks
from minigcn.skeletons.profile import profile_of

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


def fit(data, **settings):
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
        (lambda x: x * 1000, "1,000 times the size"),
        (lambda x: x * 0.4, "0.4 times the size"),
        (lambda x: x * [1, -1, 1], "upside down"),
        (lambda x: x[..., [0, 2, 1]], "on their side"),
        (lambda x: np.concatenate([x, x[:6]]), "Frames repeat"),
        (lambda x: np.concatenate([x, *[x[-1:]] * 20]), "Frames repeat"),
        (lambda x: np.repeat(x, 9, axis=0), "use minigcn segment"),
    ],
)
def test_a_warning_names_its_cause_and_counts_the_clips(pairs, change, words):
    (warning,) = said(pairs.predict, changed(PAIRS, frames=change))
    assert words in warning and f"of {len(PAIRS.clips)} clips" in warning and len(warning) < 500


def test_a_file_of_version_1_still_warns_of_other_units():
    released = Path(__file__).parent / "models" / "released"
    model = minigcn.load_model(released / "v1_default.npz")
    data = minigcn.read_dataset(released / "clips.npz")
    assert said(model.predict, data) == []
    assert "times the size" in said(model.predict, changed(data, frames=lambda x: 100 * x))[0]
    with pytest.raises(InputError, match="give --window"):
        model.segment(data)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda x: x * 1000, "times larger than the rest"),
        (lambda x: x / 2.54, "times smaller than the rest"),
        (lambda x: x[..., [0, 2, 1]], "unlike the rest of their class"),
    ],
)
def test_training_names_the_odd_clips(change, words):
    (warning,) = said(fit, changed(PAIRS, [0, 9], frames=change))
    assert words in warning and f"({PAIRS.clips[0].name}, {PAIRS.clips[9].name})" in warning


def test_a_training_set_with_z_up_is_noticed_and_can_be_turned():
    turned = changed(PAIRS, frames=lambda x: x[..., [0, 2, 1]] * [1, -1, 1])
    assert "lie along z" in said(fit, turned)[0]
    back = minigcn.from_arrays([turned.clips[0].frames], up="z").clips[0].frames
    np.testing.assert_allclose(back, PAIRS.clips[0].frames, rtol=1e-6)


def test_procrustes_makes_units_and_heading_right_without_a_warning():
    model = fit(BASE, epochs=40, normalisation="procrustes")
    assert model.score(acts(ACTIONS, 1, lambda x: -1000 * x)) == 1


@pytest.mark.parametrize("code", [-1, -999, 9999])
def test_a_code_for_missing_is_named_and_can_be_declared(base, code):
    def lose(x):
        x[2:5, 2] = code
        return x

    assert f"--missing={code} " in said(base.predict, acts(ACTIONS, 1, lose))[0]
    assert base.predict(acts(ACTIONS, 1, lose, missing=code)) == ACTIONS


@pytest.mark.parametrize(("scale", "least"), [(1, 0.5), (300, 0.0)])
def test_a_confidence_read_as_z_is_noticed_and_can_be_declared(rng, scale, least):
    clips = [np.dstack([scale * act("bow", rng), rng.uniform(least, 1, (12, 4))])]
    assert "--third confidence" in said(minigcn.from_arrays, clips)[0]
    assert minigcn.from_arrays(clips, third="confidence").clips[0].frames.shape == (12, 4, 2)


def test_a_true_z_between_0_and_1_is_not_doubted():
    assert said(fit, changed(PAIRS, frames=lambda x: x / 20 + 0.3)) == []


def test_scoring_needs_labels_and_names_new_ones(base):
    with pytest.raises(InputError, match="needs a label"):
        base.score(changed(BASE, label=lambda _: None))
    (warning,) = said(base.score, changed(BASE, [0], label=str.upper))
    assert "RAISE. They are in 1 of 18 clips" in warning


def test_an_unknown_action_is_flagged_however_sure_the_softmax_is(base, tmp_path, run):
    data = acts(["raise", "spread"], 1)
    assert "Unlike any training clip: 1 of 2 clips (clips[1])" in said(base.predict, data)[0]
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


def test_the_commands_print_their_notes(tmp_path, capsys):
    mixed = write_table(tmp_path / "mixed.csv", changed(BASE, [0, 3], frames=lambda x: 1000 * x))
    for i, clip in enumerate(BASE.clips):
        folder = tmp_path / "nested" / ("train" if i < 12 else "test") / clip.label
        folder.mkdir(parents=True, exist_ok=True)
        write_table(folder / f"{i}.csv", replace(BASE, clips=(clip,)))
    for command, status, words in [
        (["predict", "new.csv", tmp_path / "model.npz"], 2, "the model comes first"),
        (["train", mixed, "--all", "--epochs", 1], 0, "not saved"),
        (["train", mixed, "--epochs", 1], 0, "No groups"),
        (["train", mixed, "--epochs", 1], 0, "smaller -K"),
        (["train", tmp_path / "nested", "--epochs", 1], 0, "--test DATA/test"),
        (["evaluate", mixed, "--epochs", 1, "--seeds", 1], 0, "larger than the rest"),
    ]:
        assert main(list(map(str, command))) == status
        assert capsys.readouterr().err.count(words) == 1


def test_labels_that_differ_by_side_matter_only_with_mirroring():
    sides = {"kicking": "Kick Left", "pushing": "kick right"}
    data = changed(PAIRS, label=lambda x: sides.get(x, x))
    for recipe in (make_recipe(), make_recipe(mirrored=0, views="mirror")):
        assert "mirrored=0" in next(checks.on_training(data, recipe))
    assert list(checks.on_training(data, make_recipe(mirrored=0))) == []


@pytest.mark.parametrize("settings", [{}, {"recipe": "deep", "layers": 1, "filters": 8}])
def test_duration_tells_slow_from_quick_in_any_units(rng, settings, tmp_path):
    lengths = [12, 48] * 16
    data = minigcn.from_arrays(
        [1000 * act("raise", rng, n) for n in lengths], lengths, None, JOINTS
    )
    train, test = minigcn.split(data, 1)
    minigcn.save_model(fit(train, epochs=30, duration=True, **settings), tmp_path / "m.npz")
    assert minigcn.load_model(tmp_path / "m.npz").score(test) == 1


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
    pose = typical_pose(PAIRS)
    assert pose[PAIRS.layout.joints.index("a_head"), 1] > 0
    np.testing.assert_allclose(typical_pose(changed(PAIRS, frames=lambda x: x * [1, -1, 1])), pose)


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["sbu", "florence3d.csv", "utd_mhad", "nwucla", "uiprmd"])
def test_clean_real_sets_raise_no_doubt(recordings, name):
    if (recordings / name / "train.npz").exists():
        train, test = (
            minigcn.read_dataset(recordings / name / f) for f in ("train.npz", "test.npz")
        )
    else:
        train, test = minigcn.split(minigcn.read_dataset(recordings / name), 5)
    assert list(checks.on_training(train, make_recipe())) == []
    assert list(checks.on_prediction(test, make_recipe(), profile_of(train), whole=True)) == []


def test_a_mistyped_label_is_named_beside_the_one_that_it_resembles():
    (warning,) = said(fit, changed(acts(ACTIONS * 7), [1], label=lambda _: "lowre"))
    assert "'lowre' (1 of the clips) for 'lower' (6 of the clips)" in warning
    assert said(fit, acts(["spread"] + ACTIONS * 6)) == []
    numbered = changed(BASE, range(1, 18), label=lambda _: "take 1")
    assert list(checks.mistyped(changed(numbered, [0], label=lambda _: "take 2"))) == []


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
    assert "1,000 times larger than the rest in 1 of 12" in warning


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
