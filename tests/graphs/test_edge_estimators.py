"""The three estimators, on synthetic graphs whose answer only the edges can give."""

import json
import warnings
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import kneighbors_graph

from minigcn import (
    DataWarning,
    Graph,
    GraphClassifier,
    InputError,
    LinkPredictor,
    NodeClassifier,
    check_gradients,
    graphs,
    load_model,
    register_constraint,
    save_model,
)
from minigcn.arrays import to_device
from minigcn.constraints import Stochastic
from minigcn.models.edges import wiring
from minigcn.models.edges.links import Bilinear, auc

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
    mask, names = np.isin(np.arange(N), TRAIN), 1000 - np.arange(N)
    graph = Graph(graph.X, names[graph.edges], names=names)
    ways = [(y, names[TRAIN]), (y, mask), (y, mask.astype(int)), (y, pd.Series(mask, names)[::-1])]
    ways += [(np.where(mask, y, unknown),) for unknown in (np.nan, -1)]
    ways += [(np.where(mask, y.astype(str), ""),), (np.ma.array(y, mask=~mask),)]
    ways += [(np.where(mask, y.astype(str), "?"),)]
    ways += [(pd.Series(y, names)[mask][::-1],), (pd.Series(y, names)[::-1], mask)]
    first, *others = (
        NodeClassifier("gcn", epochs=20).fit(graph, *way).predict_proba(graph) for way in ways
    )
    for p in others:
        np.testing.assert_array_equal(p, first)


def test_minus_one_is_a_class_beside_one_other():
    graph, y = communities()
    signs = np.where(y == 0, -1, 1)
    model = NodeClassifier("gcn", epochs=30).fit(graph, signs, TRAIN)
    assert model.classes_.tolist() == [-1, 1]
    assert model.score(graph, signs) == np.mean(model.predict(graph) == signs)
    with pytest.warns(DataWarning, match="give the labels as text"):
        assert model.fit(graph, y - 1).classes_.tolist() == [0, 1]


def test_a_graphs_masks_are_used_unless_others_are_given():
    graph, y = communities()
    parts = {"train": TRAIN, "validation": VALIDATION, "test": TEST}
    masks = {name: np.isin(np.arange(N), rows) for name, rows in parts.items()}
    masked, model = Graph(graph.X, graph.edges, masks=masks), NodeClassifier("gcn", epochs=20)
    for given, meant in [((), (TRAIN, VALIDATION)), ((TEST,), (TEST,))]:
        expected = model.fit(graph, y, *meant).predict_proba(graph)
        np.testing.assert_array_equal(model.fit(masked, y, *given).predict_proba(graph), expected)
    y[:60] = (y[:60] + 1) % 3
    assert model.score(masked, y) == model.score(graph, y, TEST) > model.score(graph, y)


def misleading():
    """Features that tell the classes apart, and edges drawn by lot."""
    rng, y = np.random.default_rng(0), np.arange(N) % 3
    return Graph(np.eye(3)[y] + 0.25 * rng.normal(size=(N, 3)), rng.integers(N, size=(900, 2))), y


@pytest.mark.parametrize("validation", [VALIDATION, None])
def test_edges_are_kept_if_they_help_and_dropped_with_a_note_if_they_do_harm(validation):
    graph, y = communities()
    model = NodeClassifier(epochs=40).fit(graph, y, TRAIN, validation)
    assert model.edges_ == "given" and model.score(graph, y, TEST) > 0.9
    assert model.scores_["given"] > model.scores_["neither"] and len(model.scores_) == 4

    graph, y = misleading()
    with pytest.warns(DataWarning, match=r"chose no graph.*against [\d.]+% with the given edges"):
        model.fit(graph, y, TRAIN, validation)
    named = NodeClassifier("gcn", epochs=40).fit(graph, y, TRAIN, validation)
    assert model.score(graph, y, TEST) > 0.9 > 0.7 > named.score(graph, y, TEST)


def test_neighbours_by_features_stand_in_for_missing_edges(tmp_path):
    rng, y = np.random.default_rng(0), np.arange(600) % 3
    words = rng.random((600, 600)) < 0.002 + 0.03 * (np.arange(600) % 3 == y[:, None])
    graph, test = Graph(words, []), np.arange(120, 600)
    with pytest.warns(DataWarning, match="chose the neighbours"):
        model = NodeClassifier(epochs=40).fit(graph, y, np.arange(15), np.arange(15, 120))
    control = NodeClassifier("none", epochs=40).fit(graph, y, np.arange(15), np.arange(15, 120))
    assert model.score(graph, y, test) > control.score(graph, y, test) + 0.1
    loaded = reloaded(model, tmp_path)
    assert (loaded.edges_, loaded.choice_) == ("neighbours", model.choice_)
    np.testing.assert_array_equal(loaded.predict(graph), model.predict(graph))


def test_the_neighbours_are_the_nearest_and_most_are_still_found_in_groups(rng, monkeypatch):
    X = rng.normal(size=(600, 3))
    exact = Graph(None, kneighbors_graph(X, wiring.NEAREST)).keys()
    np.testing.assert_array_equal(wiring.neighbours(X).keys(), exact)
    monkeypatch.setattr(wiring, "GROUP", 200)
    assert 0.7 < np.isin(exact, wiring.neighbours(X).keys()).mean() < 1


def test_a_made_up_graph_must_lead_by_more_than_chance():
    wrong, w = np.arange(100) < 30, np.full(100, 0.01)
    mixed = np.roll(np.arange(100) < 28, 12)  # it mends 12 nodes, and spoils 10
    assert wiring.best_graph({"given": wrong, "neither": ~wrong, "both": mixed}, w) == "given"
    assert wiring.best_graph({"given": wrong, "both": np.arange(100) < 25}, w) == "both"


@pytest.mark.parametrize("validation", [None, np.arange(800, 1200)])
def test_a_rare_class_of_nodes_is_found_as_by_a_balanced_logistic_regression(validation):
    rng, y = np.random.default_rng(0), np.arange(2000) % 40 == 0
    X = rng.normal(size=(2000, 8)) + 1.2 * np.outer(y, np.arange(8) < 2)
    graph = Graph(X, rng.integers(2000, size=(3000, 2)))
    with pytest.warns(DataWarning, match="mean accuracy over the classes"):
        model = NodeClassifier(epochs=60).fit(graph, y, np.arange(800), validation)
    ours = model.predict_proba(graph)
    theirs = LogisticRegression(class_weight="balanced").fit(X[:800], y[:800]).predict_proba(X)
    y, ours, theirs = y[1200:], ours[1200:, 1], theirs[1200:, 1]
    assert roc_auc_score(y, ours) > roc_auc_score(y, theirs) - 0.03
    assert np.mean(ours[y] > 0.5) > 0.6


def test_validation_nodes_that_cannot_judge_a_rare_class_are_not_used():
    graph, y = communities()
    rare, model = (y == 0) & (np.arange(N) < 15), NodeClassifier("gcn", epochs=30)
    expected = model.fit(graph, rare, np.arange(100)).predict_proba(graph)
    with pytest.warns(DataWarning, match="validation nodes are not used"):
        model.fit(graph, rare, np.arange(100), np.arange(100, N))
    np.testing.assert_array_equal(model.predict_proba(graph), expected)


def test_a_rare_class_of_graphs_is_found(rng):
    y = np.arange(600) % 15 == 0
    made = [Graph(rng.normal(0.6 * label, size=(4, 1)), [(0, 1), (2, 3)]) for label in y]
    found = [
        GraphClassifier(layers=1, hidden=8, epochs=10, balanced=balanced)
        for balanced in ("auto", False)
    ]
    with pytest.warns(DataWarning, match="next to nothing"):
        found = [model.fit(made[:300], y[:300]).predict(made[300:])[y[300:]] for model in found]
    assert found[0].mean() > 0.5 > 0.2 > found[1].mean()


def reloaded(model, folder):
    save_model(model, folder / "model.npz", overwrite=True)
    return load_model(folder / "model.npz")


def test_columns_and_categories_are_matched_by_name(tmp_path):
    graph, y = communities()
    table = pd.DataFrame(graph.X, columns=list("abc")).assign(plan=np.array(list("xyz"))[y])
    graph, turned = Graph(table, graph.edges), Graph(table.iloc[:, ::-1], graph.edges)
    nodes = reloaded(NodeClassifier("gcn", epochs=20).fit(graph, y), tmp_path)
    np.testing.assert_allclose(nodes.predict_proba(turned), nodes.predict_proba(graph))
    links = reloaded(LinkPredictor(epochs=20).fit(graph), tmp_path)
    np.testing.assert_allclose(links.transform(turned), links.transform())
    with pytest.raises(InputError, match="lacks these features.*: b"):
        nodes.predict(Graph(table.drop(columns="b"), graph.edges))
    # An empty cell gets the training graph's mean, and not that of the graph that it is in.
    few = [Graph(table[:3].assign(a=[x, 5, 6]), []) for x in (np.nan, table.a.mean())]
    np.testing.assert_allclose(*map(nodes.predict_proba, few))


def test_molecules_that_lack_a_kind_of_atom_keep_their_codes(tmp_path):
    def molecules(*atoms):
        return [Graph(pd.DataFrame({"atom": ["C", "C", x]}), [(0, 1), (1, 2)]) for x in atoms]

    model = GraphClassifier(layers=1, epochs=40).fit(molecules(*"NONO"), list("NONO"))
    model = reloaded(model, tmp_path)
    assert [model.predict(molecules(x))[0] for x in "NO"] == ["N", "O"]
    with pytest.raises(InputError, match="measurements"):
        model.fit(molecules(*"NO"), [0.5, 1.25])


@pytest.mark.parametrize("conv, features", [("gcn", False), ("learned", True)])
def test_a_model_that_is_tied_to_its_graph_knows_it_in_any_order(conv, features, rng, tmp_path):
    (graph, y), names, order = communities(), 7 * np.arange(N), rng.permutation(N)
    first, shuffled = (
        Graph(graph.X[rows] if features else None, names[graph.edges], names=names[rows])
        for rows in (np.arange(N), order)
    )
    model = NodeClassifier(conv, epochs=20).fit(first, y)
    loaded = reloaded(model, tmp_path)
    np.testing.assert_allclose(loaded.predict_proba(shuffled), model.predict_proba(first)[order])
    with pytest.raises(InputError, match="has other edges"):
        loaded.predict(first.without(first.edges[:1]))


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"train": TRAIN, "validation": [29, 30]}, "node 29 is in both train and validation"),
        ({"train": [0, N]}, "numbered from 0 to 149"),
        ({"train": np.zeros(N, bool)}, "no nodes to train on"),
        ({"train": [0, 3]}, "at least two classes"),
        ({"y": np.arange(5)}, r"y of shape \(150,\)"),
        ({"y": np.arange(N) / 7}, "fractions"),
        ({"y": np.arange(N) * 7}, "looks continuous"),
        ({"train": np.ones(5, bool)}, "to be 150 booleans"),
        ({"graph": np.eye(N)}, "expected one minigcn.Graph"),
    ],
)
def test_a_bad_fit_is_refused_and_leaves_the_last_one(arguments, message):
    graph, y = communities()
    model = NodeClassifier("gcn", epochs=20).fit(graph, y)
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


def test_a_registered_constraint_works_on_edges_unless_the_graph_is_too_large(tmp_path):
    register_constraint("columns", Stochastic)
    graph, y = communities()
    ours, mine = (
        NodeClassifier("learned", constraint=name, epochs=10).fit(graph, y, TRAIN)
        for name in ("stc", "columns")
    )
    loaded = reloaded(mine, tmp_path)
    np.testing.assert_allclose(loaded.predict_proba(graph), ours.predict_proba(graph), atol=1e-6)
    with pytest.raises(InputError, match="needs whole .* matrices"):
        mine.fit(Graph(np.eye(3)[np.arange(3000) % 3], []), np.arange(3000) % 3)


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
    LinkPredictor(epochs=20).fit(graph)
    assert len(seen) >= 20 and not any(seen)


def test_the_scorer_with_a_direction_has_the_right_gradient(rng):
    body = graphs.Stack(conv=graphs.GCNConv(rng.normal(size=(2, 3)), rng.normal(size=3)))
    x = Graph(rng.normal(size=(4, 2)), [(0, 1), (1, 2)]), np.array([(0, 1), (1, 0), (3, 1), (2, 2)])
    assert check_gradients(Bilinear(body, rng.normal(size=(3, 3))), x).ok


def held_out(linked, could, rng, **settings):
    """A graph without a tenth of its links, those links with as many others, and the paths' AUC."""
    edges, others = (rng.permutation(np.argwhere(x)) for x in (linked, could & ~linked))
    count = len(edges) // 10
    graph = Graph(None, edges[count:], nodes=len(linked), **settings)
    pairs, y = np.concatenate([edges[:count], others[:count]]), np.arange(2 * count) < count
    A = graph.matrix().T.toarray()
    return graph, pairs, y, auc((A @ A.T @ A)[*pairs.T], y)


def test_the_links_of_a_directed_graph_are_found_as_by_counting_paths(rng, tmp_path):
    group = np.arange(200) % 4
    linked = ((group[:, None] + 1) % 4 == group) & (rng.random((200, 200)) < 0.2)
    linked[0, 2] = True  # so that there are no two sides
    graph, pairs, y, paths = held_out(linked, ~np.eye(200, dtype=bool), rng, directed=True)
    model = reloaded(LinkPredictor(epochs=50).fit(graph), tmp_path)
    assert model.score(pairs, y) > max(0.85, paths - 0.02)
    assert model.predict(pairs[y]).mean() > 0.8 > 0.1 > model.predict(pairs[y, ::-1]).mean()
    np.testing.assert_allclose(model.predict_proba(pairs, graph), model.predict_proba(pairs))


@pytest.mark.parametrize("told", [True, False])
def test_users_are_linked_to_items_and_never_to_each_other(told, rng, tmp_path):
    taste, item = np.arange(240) % 4, np.arange(240) >= 140
    could = ~item[:, None] & item
    linked = could & (rng.random((240, 240)) < np.where(taste[:, None] == taste, 0.3, 0.01))
    graph, pairs, y, paths = held_out(linked, could, rng, sides=item if told else None)
    with nullcontext() if told else pytest.warns(DataWarning, match="two sides"):
        model = reloaded(LinkPredictor(epochs=50).fit(graph), tmp_path)
    assert model.score(pairs, y) > max(0.8, paths - 0.02)
    assert not model.predict_proba(np.argwhere(item[:, None] == item)).any()
    np.testing.assert_array_equal(model.predict_proba(pairs), model.predict_proba(pairs[:, ::-1]))


def test_a_score_on_edges_that_the_model_has_seen_is_refused(rng, tmp_path):
    graph, _ = communities()
    edges, others = rng.permutation(graph.edges), [(i, i + 1) for i in range(60)]
    rest, y = graph.without(edges[:60]), np.arange(120) < 60
    model = LinkPredictor(epochs=20).fit(rest)
    loaded, (new, old, one_old) = (
        reloaded(model, tmp_path),
        (np.concatenate([edges[first : first + 60], others]) for first in (0, 60, 1)),
    )
    assert loaded.score(new, y) == model.score(new, y) == model.score(new, y, rest)
    for scorer, pairs, given in [
        (model, one_old, None),
        (model, old[:, ::-1], None),
        (model, new, graph),
        (model, old, rest.without(old)),
        (loaded, old, None),
    ]:
        with pytest.raises(InputError, match="edges that the model has seen"):
            scorer.score(pairs, y, given)


def test_there_are_enough_negatives_if_the_graph_came_from_the_models_own_seed():
    graph = Graph(None, np.random.default_rng(0).integers(2000, size=(10_000, 2)))
    warnings.simplefilter("ignore")  # there is nothing to learn, and the model may say so
    assert len(LinkPredictor(epochs=1).fit(graph).history_["loss"]) == 1


def test_integer_names_are_never_taken_for_places(tmp_path):
    (graph, _), ids = communities(), np.arange(N)[::-1]
    model = reloaded(
        LinkPredictor(epochs=20).fit(Graph(graph.X, ids[graph.edges], names=ids)), tmp_path
    )
    pairs = np.array([(0, 3), (5, 70)])
    expected = LinkPredictor(epochs=20).fit(graph).predict_proba(pairs)
    for asked in ids[pairs], pd.DataFrame(ids[pairs], columns=["source", "target"]):
        np.testing.assert_array_equal(model.predict_proba(asked), expected)


@pytest.mark.parametrize("file", ["v3_links", "v3_learned_edges"])
def test_a_released_file_that_is_saved_again_holds_no_features_and_no_edges(file, tmp_path):
    released = Path(__file__).parents[1] / "models" / "released"
    old = load_model(released / f"{file}.npz")
    new = reloaded(old, tmp_path)
    with np.load(tmp_path / "model.npz") as saved, np.load(released / "arrays.npz") as data:
        rest = {name for name in saved if not name.startswith("params.")} - {"embeddings", "sketch"}
        assert rest == {"about", "format_version", "shift", "scale"}
        assert "graph" not in json.loads(str(saved["about"]))
        graph = Graph(data["X"][0], data["edges"])
    np.testing.assert_array_equal(new.transform(graph), old.transform(graph))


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
    "kind, settings, message",
    [
        (NodeClassifier, {"conv": "cheb"}, "conv must be one of auto, gcn, sage"),
        (NodeClassifier, {"hidden": 0}, "hidden must be a whole number"),
        (NodeClassifier, {"rate": -1}, "rate must be"),
        (NodeClassifier, {"conv": "learned", "constraint": "odd"}, "unknown constraint"),
        (GraphClassifier, {"conv": "learned"}, "conv must be one of"),
        (GraphClassifier, {"device": "gpu"}, "device must be"),
        (LinkPredictor, {"conv": "learned"}, "conv must be one of"),
    ],
)
def test_a_bad_setting_is_named(kind, settings, message):
    graph, y = communities()
    data = {NodeClassifier: (graph, y), GraphClassifier: shapes([4, 5]), LinkPredictor: (graph,)}
    with pytest.raises(InputError, match="not trained yet"):
        kind().predict(data[kind][0])
    with pytest.raises(InputError, match=message):
        kind(**settings).fit(*data[kind])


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
    assert loaded.get_params() == model.get_params() and loaded.history_ == model.history_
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
