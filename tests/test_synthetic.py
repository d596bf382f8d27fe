"""The generator makes people, who do what the label says, in SBU's conventions."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from minigcn.errors import InputError
from minigcn.skeletons.features import centre, chunk
from minigcn.skeletons.layouts import SBU
from minigcn.skeletons.readers import read_dataset
from minigcn.skeletons.readers.formats import SBU_CLASSES
from minigcn.skeletons.synthetic import SCRIPTS, Build, make_interactions, perform, walk

DATA = Path(__file__).parents[1] / "data"
HEAD, NECK, TORSO, SHOULDERS, HANDS, FEET = 0, 1, 2, [3, 6], [5, 8], [11, 14]
BUILD = Build(spine=0.5, shoulders=0.18, arm=0.62, leg=0.88)


@pytest.fixture(scope="module")
def dataset():
    return make_interactions()


@pytest.fixture(scope="module")
def noiseless():
    return make_interactions(seed=3, pairs=6, noise=0)


def people(clip):
    return clip.frames.reshape(-1, 2, 15, 3)


def gap(clip):
    return np.linalg.norm(clip.frames[:, TORSO] - clip.frames[:, 15 + TORSO], axis=-1)


def bone_lengths(clip):
    i, j = np.transpose(SBU.bones)
    return np.linalg.norm(clip.frames[:, i] - clip.frames[:, j], axis=-1)


def having(dataset, label):
    return [clip for clip in dataset.clips if clip.label == label]


def test_the_built_in_set(dataset):
    assert (dataset.name, dataset.layout) == ("synthetic", SBU)
    assert [len(fold) for fold in dataset.official_folds] == [4] * 5
    assert dataset.classes == sorted(SBU_CLASSES.values())
    assert len({clip.name for clip in dataset.clips}) == len(dataset.clips) == 320
    assert {clip.group for clip in dataset.clips} == {f"synthetic{i:02}" for i in range(1, 21)}
    for clip in dataset.clips:
        assert 10 <= len(clip.frames) <= 46 and clip.frames.shape[1:] == (30, 3)
        assert np.isfinite(clip.frames).all()


def test_a_seed_fixes_each_pair_however_many_there_are(dataset):
    same, other = make_interactions(seed=0, pairs=2), make_interactions(seed=1, pairs=2)
    for clip, a, b in zip(dataset.clips[:32], same.clips, other.clips, strict=True):
        assert np.array_equal(clip.frames, a.frames)
        assert not np.array_equal(clip.frames, b.frames)


def test_noise_changes_the_sensor_and_not_the_scene(dataset):
    clean = make_interactions(pairs=1, noise=0).clips[0]
    assert 0.003 < np.std(dataset.clips[0].frames - clean.frames) < 0.03


@pytest.mark.parametrize(
    "setting", [{"seed": -1}, {"pairs": 0}, {"takes": 0}, {"noise": -1}, {"noise": np.nan}]
)
def test_bad_settings_are_named(setting):
    ((name, value),) = setting.items()
    with pytest.raises(InputError, match=f"{name}={value}"):
        make_interactions(**setting)


def test_bones_keep_their_length_within_a_pair_and_differ_between_pairs(noiseless):
    builds = {}
    for clip in noiseless.clips:
        lengths = bone_lengths(clip)
        assert np.allclose(lengths, builds.setdefault(clip.group, lengths[0]))
    assert np.ptp(list(builds.values()), axis=0).min() > 0.005


@pytest.mark.parametrize("label", SCRIPTS)
@pytest.mark.parametrize("role", ["actor", "partner"])
def test_bodies_move_like_bodies(label, role):
    joints = perform(getattr(SCRIPTS[label], role), BUILD, np.linspace(0, 1, 400))
    for root, way in ((3, -1), (6, -1), (9, +1), (12, +1)):  # elbows back, knees forward
        upper, lower = np.diff(joints[:, root : root + 3], axis=1).transpose(1, 0, 2)
        assert (way * np.cross(lower, upper)[:, 2] > 0).all()
    assert np.abs(np.diff(joints, axis=0)).max() < 0.04  # nothing jumps
    assert np.abs(joints[:, FEET, 1].min(axis=1)).max() < 0.03  # a foot is always on the floor


@pytest.mark.parametrize("metres", [-0.9, 0, 0.2, 1.3])
def test_a_walk_moves_one_foot_at_a_time_and_arrives(metres):
    ground, left, right = walk(np.linspace(0, 1, 121), 0, 1, metres)
    left_moves, right_moves = (abs(np.diff(foot[:, 0])) > 1e-9 for foot in (left, right))
    assert not (left_moves & right_moves).any()
    assert np.allclose([ground[-1], left[-1], right[-1]], [metres, 0, 0])


def test_people_do_what_the_label_says(noiseless):
    assert all(gap(clip)[-1] < gap(clip)[0] - 0.2 for clip in having(noiseless, "approaching"))
    assert all(gap(clip)[-1] > gap(clip)[0] + 0.2 for clip in having(noiseless, "departing"))

    def highest(joints):
        def typical(label):
            return np.mean([people(c)[:, :, joints, 1].max() for c in having(noiseless, label)])

        return max(SCRIPTS, key=typical)

    assert highest(FEET) == "kicking"
    assert highest(HANDS) == "punching"
    closest = {k: np.mean([gap(c).min() for c in having(noiseless, k)]) for k in SCRIPTS}
    assert min(closest, key=closest.get) == "hugging"


def test_either_person_acts_and_stands_on_either_side(dataset):
    kicks = np.array(
        [people(c)[:, :, FEET, 1].max(axis=(0, 2)) for c in having(dataset, "kicking")]
    )
    assert np.mean(kicks[:, 0] > kicks[:, 1]) == 0.5
    a_on_the_left = [people(c)[0, 0, TORSO, 0] < people(c)[0, 1, TORSO, 0] for c in dataset.clips]
    assert 0.4 < np.mean(a_on_the_left) < 0.6


def left_to_right(frames):
    return frames if frames[0, TORSO, 0] < frames[0, 15 + TORSO, 0] else frames[:, SBU.swapped()]


def conventions(clips):
    """The median first pose, with the people in order from left to right."""
    return np.median([left_to_right(frames)[0] for frames in clips], axis=0)


def test_y_is_up_and_facing_right_puts_the_left_side_further_away(dataset):
    pose = conventions(clip.frames for clip in dataset.clips)
    assert pose[HEAD, 1] > pose[NECK, 1] > pose[TORSO, 1] > pose[FEET, 1].max()
    left, right = SHOULDERS
    assert pose[left, 2] > pose[right, 2] and pose[15 + left, 2] < pose[15 + right, 2]
    assert min(clip.frames[..., 2].min() for clip in dataset.clips) > 0.5


@pytest.mark.real_data
def test_the_scene_is_where_the_real_one_is(dataset, recordings):
    real = [clip.frames for clip in read_dataset(recordings / "sbu").clips]
    difference = conventions(real) - conventions(clip.frames for clip in dataset.clips)
    assert abs(difference).max() < 0.2


def test_a_linear_model_does_well_but_not_perfectly(dataset):
    X = np.array([chunk(centre(left_to_right(c.frames)), 4).ravel() for c in dataset.clips])
    X, y = X - X.mean(axis=0), np.array([list(SCRIPTS).index(c.label) for c in dataset.clips])
    train = np.array([clip.group <= "synthetic14" for clip in dataset.clips])
    W = np.linalg.solve(X[train].T @ X[train] + np.eye(360), X[train].T @ np.eye(8)[y[train]])
    assert 0.75 < np.mean((X[~train] @ W).argmax(axis=1) == y[~train]) < 0.97


def test_the_sample_is_current_and_small(tmp_path):
    runpy.run_path(str(DATA / "make_sample.py"))["write_sample"](tmp_path)
    fresh, kept = (
        {path.relative_to(folder): path for path in folder.rglob("*.txt")}
        for folder in (tmp_path, DATA / "sample")
    )
    advice = "run python data/make_sample.py"
    assert fresh.keys() == kept.keys() and len(kept) == 24, advice
    for name in fresh:
        new, old = (np.loadtxt(paths[name], delimiter=",") for paths in (fresh, kept))
        assert new.shape == old.shape and np.allclose(new, old, atol=0.0011, rtol=0), advice
    assert sum(path.stat().st_size for path in kept.values()) < 320_000


def test_the_sample_reads_back_as_it_was_generated():
    sample, generated = read_dataset(DATA / "sample"), make_interactions(seed=1, pairs=3, takes=1)
    assert sample.layout == SBU
    for read, made in zip(sample.clips, generated.clips, strict=True):
        assert (read.label, read.group) == (made.label, made.group)
        assert np.allclose(read.frames, made.frames, atol=0.003)
