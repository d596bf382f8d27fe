"""A learned graph can be read: planted links are found, and `explain` measures what it says."""

from dataclasses import replace

import numpy as np
import pytest

import minigcn
from minigcn import ActionModel, GCNClassifier, InputError, explain
from minigcn.experiments.controls import CONTROLS
from minigcn.skeletons.layouts import SBU
from minigcn.skeletons.synthetic import LINKS, make_linked_clips, make_pairs

PAIRS = [(0, 17), (3, 25), (8, 12), (21, 29)]


@pytest.fixture(scope="module")
def planted():
    X, y = make_pairs(PAIRS, samples=4500)
    return GCNClassifier(recipe="readable").fit(X[:4000], y[:4000]), X, y


def test_the_largest_links_are_the_planted_ones(planted):
    model, X, y = planted
    (A,) = model.operators_
    largest = np.argsort(-np.triu(A + A.T, 1), axis=None)[:4]
    assert sorted(divmod(int(at), 30) for at in largest) == PAIRS
    assert model.score(X[4000:], y[4000:]) > 0.95


@pytest.mark.parametrize("control", CONTROLS)
def test_no_control_finds_them(planted, control):
    _, X, y = planted
    model = GCNClassifier(recipe="readable", adjacency=SBU.adjacency(), **CONTROLS[control])
    assert model.fit(X[:4000], y[:4000]).score(X[4000:], y[4000:]) < 0.45


def test_each_class_depends_on_its_own_pair_and_the_link_between_them(planted):
    model, X, y = planted
    before = model.predict_proba(X[:5])
    found = explain(model, X[4000:], y[4000:])
    for label, pair in enumerate(PAIRS):
        joints, (to, source, _) = found.joints[label], found.links[label][0]
        assert {to, source} == set(pair) == set(sorted(joints, key=joints.get)[-2:])
    assert np.array_equal(model.predict_proba(X[:5]), before)


def test_the_numbers_are_what_removing_by_hand_gives(blobs):
    X, y = blobs[0][:45], blobs[1][:45]
    chain = np.eye(5, k=1) + np.eye(5, k=-1)
    model = GCNClassifier("gcn", adjacency=chain, readout="max", epochs=10).fit(X, y)

    def lead(X):
        log_p = model.predict_log_proba(X)
        evidence = log_p[:, 1] - log_p.mean(axis=1)
        return evidence[y == 1].mean() - evidence[y != 1].mean()

    found, whole, without = explain(model, X, y), lead(X), X.copy()
    without[:, 3] = X[:, 3].mean(axis=0)
    assert found.joints[1][3] == pytest.approx(whole - lead(without))

    to, source, number = found.links[1][0]
    assert abs(to - source) == 1
    model.network_.layers["conv1"].operators.A[:, to, source] = 0
    assert number == pytest.approx(whole - lead(X))


def test_a_joint_is_the_same_recorded_joint_in_every_view(clips):
    model = ActionModel(self_term=True, epochs=3).fit(clips)
    exchanged = tuple(replace(c, frames=c.frames[:, SBU.swapped()]) for c in clips.clips)
    first, second = explain(model, clips), explain(model, replace(clips, clips=exchanged))
    here, there = (np.array(list(found.joints["kicking"].values())) for found in (first, second))
    np.testing.assert_allclose(here, there[SBU.swapped()], atol=1e-4)
    assert first.links["kicking"][0][2] == pytest.approx(second.links["kicking"][0][2], abs=1e-4)


def test_on_two_skeletons_the_links_join_the_two_people():
    found = explain(
        ActionModel(recipe="readable").fit(make_linked_clips()), make_linked_clips(1, 400)
    )
    assert {label: set(links[0][:2]) for label, links in found.links.items()} == {
        label: set(pair) for label, pair in LINKS.items()
    }


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({}, "belong to no joint"),
        ({"recipe": "pooled"}, "belong to no joint"),
        ({"operator": "identity"}, "no graph"),
        ({"operator": "mlp"}, "no graph"),
        ({"operator": "arma"}, "no graph"),
        ({"operator": "hpm"}, ""),
        ({"recipe": "deep", "filters": 4, "chunks": 4}, ""),
    ],
    ids=str,
)
def test_any_model_is_explained_and_links_are_named_only_where_rows_mean_something(settings, why):
    data = minigcn.make_interactions(pairs=1, takes=1)
    found = explain(ActionModel(epochs=2, **settings).fit(data), data)
    assert [tuple(row) for row in found.joints.values()] == [SBU.joints] * 8
    assert any(found.links.values()) == (not why) == (not found.note) and why in found.note


def test_labels_that_the_model_does_not_know_are_refused(planted):
    model, X, _ = planted
    with pytest.raises(InputError, match="no sample has one of the model's classes"):
        explain(model, X[:2], ["x", "y"])


def test_a_model_with_a_window_is_explained_on_windows(rng):
    labels = np.repeat(["down", "up"] * 2, 20)
    frames = rng.normal(0, 0.01, (80, 6, 2)) + rng.normal(size=(6, 2))
    frames[labels == "up", 4, 1] += 1
    data = minigcn.from_arrays([frames], [labels])
    model = ActionModel(window=3, epochs=10, jitter=0).fit(data)
    joints = explain(model, data).joints
    assert {label: max(row, key=row.get) for label, row in joints.items()} == dict.fromkeys(
        ["down", "up"], model.layout.joints[4]
    )


def test_unlabelled_clips_count_towards_the_class_that_is_predicted():
    data = minigcn.make_interactions(pairs=1, takes=1)
    model = ActionModel(epochs=2).fit(data)

    def labelled(labels):
        pairs = zip(data.clips, labels, strict=True)
        return replace(data, clips=tuple(replace(clip, label=label) for clip, label in pairs))

    assert explain(model, labelled([None] * 8)) == explain(model, labelled(model.predict(data)))
