"""`recipe="deep"` as a whole, and the alignment that it uses."""

from dataclasses import replace

import numpy as np
import pytest
from own_parts import Squash
from scipy.stats import special_ortho_group

import minigcn
from minigcn import ActionModel, GCNClassifier, InputError, load_model, save_model

SMALL = {"recipe": "deep", "filters": 8, "chunks": 6, "views": "none"}


def moved(data, change):
    return replace(data, clips=tuple(replace(c, frames=change(c.frames)) for c in data.clips))


@pytest.fixture(scope="module")
def model(clips):
    return ActionModel(epochs=25, **SMALL).fit(minigcn.split(clips, 5)[0])


def test_it_learns_to_label_unseen_people(model, clips):
    assert model.score(minigcn.split(clips, 5)[1]) > 0.6  # a guess gets 1 in 8


def test_a_prediction_does_not_depend_on_the_other_clips(model, clips):
    alone = model.predict_proba(replace(clips, clips=clips.clips[7:8]))
    np.testing.assert_allclose(alone[0], model.predict_proba(clips)[7], atol=1e-5)


def test_a_loaded_model_has_the_template_and_the_statistics(model, clips, tmp_path):
    save_model(model, tmp_path / "model.npz")
    loaded = load_model(tmp_path / "model.npz")
    assert np.array_equal(loaded.predict_proba(clips), model.predict_proba(clips))


@pytest.mark.parametrize("settings", [SMALL, {"normalisation": "procrustes"}], ids=str)
@pytest.mark.parametrize("d", [2, 3])
def test_a_clip_that_is_turned_moved_or_rescaled_gets_the_same_answer(clips, rng, settings, d):
    nameless = replace(clips.layout, joints=tuple(map(str, range(30))), bones=())
    data = moved(replace(clips, layout=nameless), lambda frames: frames[..., :d])
    model = ActionModel(epochs=2, **settings).fit(data)
    elsewhere = moved(data, lambda f: 1000 * f @ special_ortho_group.rvs(d, random_state=rng) + 77)
    np.testing.assert_allclose(model.predict_proba(elsewhere), model.predict_proba(data), atol=1e-3)


@pytest.mark.parametrize(
    "settings",
    [
        {"operator_rate": 0},
        {"operator": "hpm", "constraint": "none"},
        {"operator": "identity"},
        {"constraint": "orth+squash", "readout": "max", "layers": 1},
    ],
    ids=str,
)
def test_it_takes_the_controls_and_a_users_constraint(clips, tmp_path, settings):
    minigcn.register_constraint("squash", Squash)
    model = ActionModel(epochs=2, **SMALL | settings).fit(clips)
    save_model(model, tmp_path / "model.npz")
    assert load_model(tmp_path / "model.npz").predict(clips) == model.predict(clips)
    assert model.classifier.history_["loss"][1] < model.classifier.history_["loss"][0]


def test_the_classifier_takes_samples_with_or_without_frames(blobs):
    X, y = blobs
    for samples in (X, X.reshape(90, 5, 2, 2)):
        assert GCNClassifier(recipe="deep", epochs=15).fit(samples, y).score(samples, y) > 0.9


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"recipe": "deep", "operator": "mlp"}, "or deep form"), ({"time": "frames"}, "no frames")],
)
def test_settings_that_do_not_go_together_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        ActionModel(**settings)
