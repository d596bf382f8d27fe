"""A saved `ActionModel` holds nobody's clip, and still knows the clips that it was trained on."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from figurine import ACTIONS, JOINTS, acts

import minigcn
from minigcn import ActionModel, DataWarning, InputError
from minigcn.actions.novelty import flatten
from minigcn.skeletons.windows import cut

RELEASED = Path(__file__).parent / "models" / "released"
pytestmark = pytest.mark.filterwarnings("ignore:the model has learned next to nothing")


def stored(model, folder):
    minigcn.save_model(model, folder / "model.npz", overwrite=True)
    with np.load(folder / "model.npz") as file:
        return dict(file)


def shares(means, clips):
    """(means, clips): how much of each clip is in each mean. It needs more numbers than clips."""
    return np.linalg.lstsq(clips.T.astype(float), means.T)[0].T


def assert_five_or_more_in_each(means, clips):
    weights = shares(means, clips)
    np.testing.assert_allclose(weights.sum(axis=1), 1, atol=1e-2)
    assert weights.max() < 0.21 and ((weights > 0.01).sum(axis=0) <= 1).all()


@pytest.mark.parametrize("labels", [ACTIONS * 7, ACTIONS * 2, ["bow"] + ["raise"] * 11])
@pytest.mark.parametrize("copies", [1, 5])
def test_each_stored_mean_is_of_five_different_clips_or_more(tmp_path, labels, copies):
    data = acts(labels)
    model = ActionModel(epochs=1).fit(replace(data, clips=data.clips * copies))
    clips = flatten(model.describe([clip.frames for clip in data.clips]))[:, 0]
    assert_five_or_more_in_each(stored(model, tmp_path)["familiar"], clips)


def test_the_windows_of_a_mean_share_no_frame(tmp_path):
    frames = np.concatenate([clip.frames for clip in acts(ACTIONS * 2).clips])
    data = minigcn.from_arrays([frames], [np.repeat(ACTIONS * 2, 12)], None, JOINTS)
    model = ActionModel(window=6, recipe="default", epochs=1).fit(data)
    windows = flatten(model.describe([clip.frames for clip in cut(data, 6).clips]))[::6, 0]
    assert_five_or_more_in_each(stored(model, tmp_path)["familiar"], windows)


def test_four_clips_leave_no_mean_at_all(tmp_path):
    data = acts(["raise", "bow"] * 2)
    model = ActionModel(epochs=1).fit(data)
    assert "familiar" not in stored(model, tmp_path) and model.doubts(data) == [""] * 4
    with pytest.raises(InputError, match="fewer than five"):
        model.novelty(data)


def test_saving_an_older_model_does_not_carry_its_clips_on(tmp_path):
    with np.load(RELEASED / "v2_pooled.npz") as file:
        clips = file["familiar"]
    model = minigcn.load_model(RELEASED / "v2_pooled.npz")
    assert_five_or_more_in_each(stored(model, tmp_path)["familiar"], clips)
    np.testing.assert_array_equal(model.familiar.means, clips)  # the open model is as it was


def test_a_score_leaves_out_the_training_clips(tmp_path):
    train, new = acts(ACTIONS * 4), acts(ACTIONS, seed=1)
    stored(ActionModel(epochs=30).fit(train), tmp_path)
    model = minigcn.load_model(tmp_path / "model.npz")
    wrong = tuple(replace(clip, label="bow") for clip in new.clips)
    with pytest.warns(DataWarning, match="Left out of the score.* 12 of 15 clips"):
        assert model.score(replace(train, clips=train.clips + wrong)) == 1 / 3
    with pytest.raises(InputError, match="every clip is a training clip"):
        model.unseen(acts(ACTIONS * 4, change=lambda x: x[::-1] * [-1, 1]))
