from dataclasses import replace

import numpy as np
import pytest

from minigcn import ActionModel, DataWarning, InputError
from minigcn.models.recipes import make_recipe
from minigcn.skeletons.clips import Clip, Dataset
from minigcn.skeletons.descriptors import describe, draw_jitter, jitter, template_for, views, wobble
from minigcn.skeletons.features import (
    about_vertical,
    align,
    centre,
    chunk,
    face_off,
    resample,
    similarity,
    transform,
)
from minigcn.skeletons.layouts import SBU, Layout


def moved(data, change):
    return replace(data, clips=tuple(replace(c, frames=change(c.frames)) for c in data.clips))


def test_chunks_are_means_that_share_out_a_frame_on_their_border():
    frames = np.array([0.0, 3.0, 9.0]).reshape(3, 1, 1)
    np.testing.assert_allclose(chunk(frames, 2), [[1, 7]])
    np.testing.assert_allclose(chunk(frames[1:], 4), [[3, 3, 9, 9]])


def test_face_off_forgets_the_camera_and_puts_b_on_the_x_axis(clips):
    frames = clips.clips[0].frames.astype(float)
    result = face_off(frames, SBU)
    np.testing.assert_allclose(
        face_off(transform(frames, about_vertical(np.array(2.0))) + 5, SBU), result, atol=1e-12
    )
    x, _, z = result[:, 15:].mean(axis=(0, 1))
    assert x > 0 and z == pytest.approx(0, abs=1e-12)
    flat = frames[..., :2]
    np.testing.assert_allclose(face_off(flat * [-1, 1], SBU), face_off(flat, SBU))


def test_similarity_sets_the_first_pose_whatever_the_camera(clips):
    frames = clips.clips[0].frames.astype(float)
    result = similarity(frames, SBU)
    np.testing.assert_allclose(result[0, [3, 6]], [[-0.5, 0, 0], [0.5, 0, 0]], atol=1e-12)
    assert result[0, 2, 1] < 0 and result[0, 2, 2] == pytest.approx(0, abs=1e-12)
    np.testing.assert_allclose(
        similarity(3 * transform(frames, about_vertical(np.array(1.0))) + 2, SBU), result, atol=1e-9
    )
    with pytest.raises(InputError, match="needs joints named left_shoulder"):
        similarity(frames[:, :2], Layout(("nose", "tail")))


def test_views_swap_the_people_and_mirror_the_sides(clips):
    frames = clips.clips[0].frames
    same, mirrored, swapped, both = views(frames, SBU, "swap+mirror")
    assert np.array_equal(same, frames)
    assert np.array_equal(swapped[:, :15], frames[:, 15:])
    assert np.array_equal(mirrored[:, 5], frames[:, 8] * np.float32([-1, 1, 1]))
    assert np.array_equal(both[:, 20], mirrored[:, 5])
    assert len(views(frames[:, :2], Layout(("nose", "tail")), "swap+mirror")) == 1


def test_jitter_keeps_the_clip_first_and_varies_the_rest(clips, rng):
    frames = clips.clips[0].frames
    first, *copies = jitter([frames], SBU, 12, draw_jitter(rng, SBU, make_recipe(), 1, 3, 3))[0]
    np.testing.assert_allclose(chunk(first, 4), chunk(frames, 4), atol=1e-5)
    assert [0.01 < np.abs(copy - first).mean() < 1 for copy in copies] == [True] * 3


def test_the_papers_features_are_twelve_chunk_means(clips):
    X = describe(clips, make_recipe("paper", normalisation="similarity"))
    assert X.shape == (1, 80, 1, 30, 12)
    expected = chunk(similarity(clips.clips[7].frames, SBU), 4)
    np.testing.assert_allclose(X[0, 7, 0], expected, atol=1e-4)


def plain_features(frames, recipe, copies, rng, template):
    """One clip's (1 + copies, views, n, s, ...), as the definitions have it."""
    count = {5: 15, 6: 12}[recipe.chunks]

    drawn = []

    def vary(x):
        drawn.append(draw_jitter(rng, SBU, recipe, 1, copies, 3))
        return jitter([x], SBU, count, drawn[-1])[0]

    if recipe.normalisation == "similarity":
        poses = np.stack([vary(similarity(x, SBU)) for x in views(frames, SBU, recipe.views)], 1)
    else:
        poses = np.stack(views(vary(centre(frames)), SBU, recipe.views), axis=1)
        if template is None:
            poses = face_off(poses, SBU)
        else:
            poses = wobble(align(poses, template, recipe.rotation)[None], drawn[0])[0]
    velocity = recipe.velocity * count * np.gradient(poses, axis=2)
    if recipe.time == "frames":
        away = recipe.spread * (poses - poses.mean(axis=2, keepdims=True))
        tracks = np.concatenate([poses, velocity, away], axis=-1)
        X = np.moveaxis(resample(tracks, np.linspace(0, count, recipe.chunks + 1)), 2, -1)
    else:
        means = [chunk(track, recipe.chunks) for track in (poses, velocity)]
        X = np.concatenate([*means, recipe.spread * poses.std(axis=2)], axis=-1)
    duration = np.log(len(frames) / 20) * poses[0].std()
    return np.concatenate([X, np.full_like(X[:, :, :, :1], duration)], axis=3)


@pytest.mark.parametrize("copies", [0, 3])
@pytest.mark.parametrize("normalisation", ["face-off", "similarity", "procrustes"])
@pytest.mark.parametrize("name, chunks", [("default", 6), ("deep", 5)])
def test_blocks_of_clips_give_what_one_clip_at_a_time_gives(
    clips, monkeypatch, name, chunks, normalisation, copies
):
    monkeypatch.setattr("minigcn.skeletons.descriptors.BLOCK_NUMBERS", 10_000)
    data = replace(clips, clips=clips.clips[:7])
    settings = {"normalisation": normalisation, "chunks": chunks, "mirrored": 0.5}
    recipe = make_recipe(name, velocity=0.5, duration=True, **settings)
    rng, template = np.random.default_rng(0), template_for(data, recipe)
    expected = [plain_features(clip.frames, recipe, copies, rng, template) for clip in data.clips]
    X = describe(data, recipe, copies, usual_length=20)
    np.testing.assert_allclose(X, np.stack(expected, axis=1), atol=1e-4)


@pytest.mark.parametrize(
    "name, released",
    [
        ("default", [0.16596, -0.62456, -0.24174, -0.66651, 1.05815]),
        ("deep", [1.80252, 0.44992, 1.74057, 0.63833, 1.11839]),
    ],
)
def test_a_seed_always_gives_the_same_jitter(name, released):
    frames = np.sin(np.arange(3 * 9 * 30 * 3) ** 2.0).reshape(3, 9, 30, 3).astype(np.float32)
    data = Dataset("synthetic", SBU, tuple(Clip("", x) for x in frames))
    X = describe(data, make_recipe(name, mirrored=0.5), copies=4)
    np.testing.assert_allclose(X[:, 2, 1, 7].reshape(5, -1)[:, 0], released, atol=1e-4)


def test_small_movements_survive_far_from_the_origin(clips):
    far = moved(replace(clips, clips=clips.clips[:3]), lambda frames: frames + np.float32(4096))
    near = moved(far, lambda frames: frames - np.float32(4096))
    recipe = make_recipe()
    np.testing.assert_allclose(describe(far, recipe), describe(near, recipe), atol=1e-5)


def test_a_prediction_does_not_depend_on_who_is_called_a(clips):
    model = ActionModel(epochs=3).fit(clips)
    swapped = moved(clips, lambda frames: frames[:, SBU.swapped()])
    np.testing.assert_allclose(model.predict_proba(swapped), model.predict_proba(clips), atol=1e-5)
    with pytest.raises(InputError, match="is 2D, but the model was trained on 3D"):
        model.predict(moved(clips, lambda frames: frames[..., :2]))


@pytest.mark.parametrize("dimensions", [2, 3])
def test_left_can_be_told_from_right_and_no_mirror_view_hides_it(rng, dimensions):
    layout = Layout(("head", "left_hand", "right_hand"))

    def raise_hand(i):
        frames = np.tile(np.array([[0, 1, 0], [-1, 0, 0], [1, 0, 0.0]])[:, :dimensions], (8, 1, 1))
        frames[:, 1 + i % 2, 1] += np.linspace(0, 1, 8)
        return Clip(str(i), frames + 0.05 * rng.normal(size=frames.shape), "LR"[i % 2])

    train, test = (Dataset("synthetic", layout, tuple(map(raise_hand, range(20)))) for _ in "ab")
    assert ActionModel(mirrored=0).fit(train).score(test) == 1
    with pytest.warns(DataWarning, match="no clip is mirrored"):
        assert ActionModel(views="mirror").fit(train).score(test) == 1
