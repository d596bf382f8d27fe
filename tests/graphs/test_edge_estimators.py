"""The three estimators, on synthetic graphs whose answer only the edges can give."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score

from minigcn import (
    DataWarning,
    Graph,
    GraphClassifier,
    InputError,
    LinkPredictor,
    NodeClassifier,
    graphs,
    load_model,
    save_model,
)
from minigcn.arrays import to_device
from minigcn.models.edges.links import auc

pytestmark = pytest.mark.filterwarnings("error::minigcn.DataWarning")

N = 150
TRAIN, VALIDATION, TEST = np.arange(30), np.arange(30, 60), np.arange(60, N)
CONVOLUTIONS = ["gcn", "sage", "gin", "gat"]


def communities(seed=0, inside=0.2, across=0.005):
    """Three groups of nodes. A node's own features say only a little about its group."""
    rng, y = np.random.default_rng(seed), np.arange(N) % 3
    edges = np.argwhere(np.triu(rng.random((N, N)) < np.where(y[:, None] == y, inside, across), 1))
    return Graph(np.eye(3)[y] + 0.8 * rng.normal(size=(N, 3)), edges), y


def shapes(sizes):
    """A path and a ring of each size. The nodes have no features."""
    paths = [[(i, i + 1) for i in range(n - 1)] for n in sizes]
    made = [Graph(None, path + end) for path in paths for end in ([], [(0, len(path))])]
    return made, np.array(["path", "ring"] * len(sizes))


@pytest.mark.parametrize("conv", [*CONVOLUTIONS, "learned"])
def test_the_edges_help_to_classify_nodes(conv):
    graph, y = communities()
    model, control = (
        NodeClassifier(name, epochs=60).fit(graph, y, TRAIN, VALIDATION) for name in (conv, "none")
    )
    assert model.score(graph, y, TEST) > 0.85 > 0.75 > control.score(graph, y, TEST)
    assert model.transform(graph).shape == (N, model.hidden)
    np.testing.assert_allclose(model.predict_proba(graph).sum(axis=1), 1)
    other, y = communities(seed=1)
    if conv == "learned":
        with pytest.raises(InputError, match="has other edges"):
            model.predict(other)
    else:
        assert model.score(other, y) > 0.8


def test_the_control_ignores_the_edges():
    graph, y = communities()
    model = NodeClassifier("none", epochs=30, smooth=True).fit(graph, y, TRAIN)
    np.testing.assert_array_equal(
        model.predict_proba(Graph(graph.X, [])), model.predict_proba(graph)
    )


@pytest.mark.parametrize("smooth", [False, True])
def test_other_labels_are_never_read(smooth):
    graph, y = communities()
    spoiled = y.astype(object)
    spoiled[TEST] = [None, "a new class", np.nan] * (len(TEST) // 3)
    one, other = (
        NodeClassifier(epochs=30, smooth=smooth).fit(graph, labels, TRAIN, VALIDATION)
        for labels in (y, spoiled)
    )
    np.testing.assert_array_equal(one.predict_proba(graph), other.predict_proba(graph))


def test_masks_numbers_and_missing_labels_choose_the_same_nodes():
    graph, y = communities()
    mask = np.isin(np.arange(N), TRAIN)
    ways = [(y, TRAIN), (y, mask), (y, mask.astype(int)), (np.where(mask, y, np.nan), None)]
    first, *others = (
        NodeClassifier(epochs=20).fit(graph, *way).predict_proba(graph) for way in ways
    )
    for p in others:
        np.testing.assert_array_equal(p, first)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"train": TRAIN, "validation": [29, 30]}, "node 29 is in both train and validation"),
        ({"train": [0, N]}, "numbers of nodes from 0 to 149"),
        ({"train": np.zeros(N, bool)}, "no node with a label"),
        ({"train": [0, 3]}, "at least two classes"),
        ({"y": np.arange(5)}, r"y of shape \(150,\)"),
        ({"y": np.arange(N) / 7}, "fractions"),
        ({"y": [None, *range(1, N)], "train": TRAIN}, "node 0 needs a label"),
        ({"graph": np.eye(N)}, "expected one minigcn.Graph"),
    ],
)
def test_a_bad_fit_is_refused_and_leaves_the_last_one(arguments, message):
    graph, y = communities()
    model = NodeClassifier(epochs=20).fit(graph, y)
    before = model.predict_proba(graph)
    with pytest.raises(InputError, match=message):
        model.fit(**{"graph": graph, "y": y} | arguments)
    np.testing.assert_array_equal(model.predict_proba(graph), before)


def test_the_units_and_the_storage_of_the_features_change_nothing():
    graph, y = communities()
    rescaled = graph.with_features(graph.X * [1e4, 1, 1e-3] + 50)
    stored = graph.with_features(sparse.csr_array(graph.X))
    first, *others = (
        NodeClassifier(epochs=20).fit(g, y, TRAIN).predict_proba(g)
        for g in (graph, rescaled, stored)
    )
    for p in others:
        np.testing.assert_allclose(p, first, atol=1e-6)


def test_nodes_with_no_features_are_told_apart_by_who_they_are():
    graph, y = communities()
    bare = Graph(None, graph.edges, nodes=N)
    model = NodeClassifier(epochs=60).fit(bare, y, TRAIN)
    assert model.score(bare, y, TEST) > 0.9
    with pytest.raises(InputError, match="cannot predict on another graph"):
        model.predict(bare.without(bare.edges[:1]))


@pytest.mark.parametrize("conv", [*CONVOLUTIONS, "learned"])
def test_a_graph_with_no_edges_is_classified_by_its_features(conv):
    y = np.arange(30) % 3
    graph = Graph(np.eye(3)[y], [])
    assert NodeClassifier(conv, epochs=60).fit(graph, y, np.arange(9)).score(graph, y) == 1


def test_the_learned_operators_keep_their_constraint_and_the_given_edges():
    graph, y = communities()
    model = NodeClassifier("learned", constraint="stc", K=3, epochs=30).fit(graph, y, TRAIN)
    A = np.stack([A_k.toarray() for A_k in model.operators_])
    np.testing.assert_allclose(A.sum(axis=1), np.ones((3, N)), atol=1e-6)
    assert ((A > 0) == (graph.with_loops().matrix().toarray() > 0)).all()


@pytest.mark.parametrize("conv", CONVOLUTIONS)
def test_paths_are_told_from_rings_of_other_sizes(conv):
    model = GraphClassifier(conv, layers=2, epochs=60).fit(*shapes([4, 5, 7, 9]))
    new, y = shapes([6, 8])
    assert model.score(new, y) == 1 and model.transform(new).shape == (4, model.hidden)
    alone = np.concatenate([model.predict_proba([graph]) for graph in new])
    np.testing.assert_allclose(alone, model.predict_proba(new), atol=1e-5)


def test_without_the_edges_a_path_is_a_ring_and_the_model_says_so():
    with pytest.warns(DataWarning, match="next to nothing"):
        model = GraphClassifier("none", layers=1, epochs=20).fit(*shapes([4, 5, 7, 9]))
    assert model.score(*shapes([6, 8])) == 0.5


def test_scikit_learn_clones_and_cross_validates():
    model = GraphClassifier(layers=1, epochs=40, seed=3)
    assert repr(clone(model)) == "GraphClassifier(layers=1, epochs=40, seed=3)"
    assert cross_val_score(model, *shapes([5, 6, 7, 5, 6, 7]), cv=2).tolist() == [1, 1]


@pytest.mark.parametrize("conv", CONVOLUTIONS)
def test_hidden_links_are_found(conv, rng):
    graph, groups = communities()
    hidden, others = rng.permutation(graph.edges)[:60], rng.integers(N, size=(200, 2))
    pairs = np.concatenate([hidden, others[groups[others[:, 0]] != groups[others[:, 1]]]])
    model = LinkPredictor(conv, epochs=40).fit(graph.without(hidden))
    assert model.score(pairs, np.arange(len(pairs)) < 60) > 0.85
    np.testing.assert_array_equal(model.predict_proba(pairs), model.predict_proba(pairs[:, ::-1]))


def test_no_message_passes_along_an_edge_that_is_being_scored(monkeypatch):
    graph, _ = communities()
    forward, seen = graphs.AtPairs.forward, []

    def watched(layer, x):
        seen.append(x[0].matrix()[*x[1].T].any() or x[0].matrix().T[*x[1].T].any())
        return forward(layer, x)

    monkeypatch.setattr(graphs.AtPairs, "forward", watched)
    model = LinkPredictor(epochs=20).fit(graph)
    assert len(seen) >= 20 and not any(seen)

    # If the edge carried a message, its weight would change its own score.
    edge = graph.edges[:1]
    heavy = Graph(graph.X, graph.edges, np.append(100, np.ones(len(graph.edges) - 1)))
    assert model.predict_proba(edge, heavy) == model.predict_proba(edge)
    assert model.predict_proba(graph.edges)[0] == model.predict_proba(edge)


def test_links_are_asked_for_by_name_and_need_pairs_of_both_kinds():
    names = list("abcdefgh")
    cliques = [(a, b) for a in names for b in names if a < b and (a < "e") == (b < "e")]
    model = LinkPredictor(epochs=40).fit(Graph(None, cliques[1:], names=names))
    assert model.predict([("a", "b"), ("a", "h")]).tolist() == [True, False]
    with pytest.raises(InputError, match="no node named 'z'"):
        model.predict([("a", "z")])
    with pytest.raises(InputError, match="some pairs of nodes need an edge and some none"):
        model.fit(Graph(np.eye(3), []))


def test_the_auc_is_scikit_learns(rng):
    scores, y = rng.integers(5, size=200), rng.integers(2, size=200)
    assert auc(scores, y) == pytest.approx(roc_auc_score(y, scores))


@pytest.mark.parametrize(
    "model, message",
    [
        (NodeClassifier("cheb"), "conv must be one of gcn, sage"),
        (NodeClassifier(hidden=0), "hidden must be a whole number"),
        (NodeClassifier(seed=None), "seed must be"),
        (NodeClassifier(rate=-1), "rate must be"),
        (NodeClassifier("learned", constraint="sinkhorn"), "rows, stc, orth and sym"),
        (GraphClassifier("learned"), "has none for a new graph"),
        (GraphClassifier(device="gpu"), "device must be"),
        (LinkPredictor("learned"), "hides other edges"),
    ],
    ids=str,
)
def test_a_bad_setting_is_named(model, message):
    graph, y = communities()
    data = {NodeClassifier: (graph, y), GraphClassifier: shapes([4, 5]), LinkPredictor: (graph,)}
    with pytest.raises(InputError, match="not trained yet"):
        model.predict(data[type(model)][0])
    with pytest.raises(InputError, match=message):
        model.fit(*data[type(model)])


def with_words():
    graph, y = communities()
    words = np.random.default_rng(0).random((N, 120)) < 0.02 + 0.1 * (
        np.arange(120) % 3 == y[:, None]
    )
    return graph.with_features(sparse.csr_array(words, dtype=np.float32)), y


@pytest.mark.parametrize(
    "model, data",
    [
        (NodeClassifier("gat", epochs=30, smooth=True), communities),
        (NodeClassifier("learned", constraint="orth+rows", epochs=30), with_words),
        (
            NodeClassifier(epochs=30),
            lambda: (Graph(None, communities()[0].edges), np.arange(N) % 3),
        ),
        (GraphClassifier(layers=2, epochs=30), lambda: shapes([4, 5, 6])),
        (LinkPredictor(epochs=30), lambda: with_words()[:1]),
    ],
    ids=["smooth", "learned", "no features", "whole graphs", "links"],
)
def test_a_saved_model_predicts_the_same(model, data, tmp_path):
    x, *y = data()
    save_model(model.fit(x, *y), tmp_path / "model.npz")
    loaded, asked = load_model(tmp_path / "model.npz"), x if y else [(0, 1), (0, 3), *x.edges[:3]]
    assert repr(loaded) == repr(model) and loaded.history_ == model.history_
    np.testing.assert_allclose(loaded.predict_proba(asked), model.predict_proba(asked), atol=1e-6)


@pytest.mark.gpu
@pytest.mark.parametrize("conv", CONVOLUTIONS)
def test_a_gpu_trains_the_same_models(conv):
    try:
        to_device(np.zeros(1), "cuda")
    except InputError:
        pytest.skip("nothing can be allocated on a GPU")
    (graph, y), (rings, kinds) = with_words(), shapes([4, 5, 6])
    for model, data, asked in [
        (NodeClassifier(conv, epochs=20, smooth=True), (graph, y), graph),
        (GraphClassifier(conv, layers=2, epochs=20), (rings, kinds), rings),
        (LinkPredictor(conv, epochs=20), (graph,), graph.edges),
    ]:
        on_gpu = clone(model).set_params(device="cuda").fit(*data).predict_proba(asked)
        np.testing.assert_allclose(on_gpu, model.fit(*data).predict_proba(asked), atol=0.02)
