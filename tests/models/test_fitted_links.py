"""Any fitted model gives its graph as named links, and `explain` says how well they repeat."""

import networkx as nx
import numpy as np
import pytest

import minigcn
from minigcn import ActionModel, DataWarning, GCNClassifier, InputError, explain, links_of
from minigcn.cli import main
from minigcn.skeletons.synthetic import make_pairs


def pairs(edges):
    return {frozenset((edge["to"], edge["from"])) for edge in edges}


def test_planted_links_repeat_over_seeds():
    X, y = make_pairs([(0, 17), (3, 25)], samples=2000)
    found = explain(GCNClassifier(recipe="readable").fit(X, y), X, y, refits=2)
    first, rest = found.graph.edges[:2], found.graph.edges[2:]
    assert pairs(first) == {frozenset((0, 17)), frozenset((3, 25))}
    assert [edge["stability"] for edge in first] == [1, 1]
    assert np.mean([edge["stability"] for edge in rest]) < 0.6 < found.repeats["joints"]


def test_a_graph_that_is_an_accident_of_its_seed_is_warned_of(rng):
    X = rng.normal(size=(200, 12))
    model = GCNClassifier(recipe="readable", operator_rate=0).fit(X, X[:, 0] > 0)
    with pytest.warns(DataWarning, match="accident of its seed"):
        assert abs(explain(model, X, X[:, 0] > 0, refits=2).repeats["graph"]) < 0.3


def test_a_link_has_the_mean_of_its_two_directions_and_points_the_stronger_way(blobs):
    model = minigcn.GCNRegressor(recipe="readable").fit(*blobs)
    (A,), edges = model.operators_, links_of(model, top=4).edges
    weights = [(A[e["to"], e["from"]], A[e["from"], e["to"]]) for e in edges]
    assert all(there >= back for there, back in weights)
    largest = np.sort((A + A.T)[np.triu_indices(5, 1)])[::-1][:4] / 2
    assert [e["weight"] for e in edges] == pytest.approx(largest, rel=1e-4)


@pytest.mark.parametrize(
    ("seed", "constraint"), [(0, "none"), (1, "none"), (2, "none"), (0, "rows")]
)
def test_a_link_has_the_sign_of_its_effect(seed, constraint):
    X = np.random.default_rng(0).normal(size=(200, 6, 1))
    for sign in (1, -1):
        model = minigcn.GCNRegressor(constraint=constraint, epochs=30, seed=seed)
        edges = links_of(model.fit(X, sign * np.roll(X, 1, axis=1))).edges
        ring = [e["weight"] for e in edges if (e["to"] - e["from"]) % 6 == 1]
        assert len(ring) >= 5 and all(sign * weight > 0 for weight in ring)


def test_a_link_that_rounds_to_nothing_is_not_reported():
    learner = minigcn.GraphLearner("none", sparsity=0.3)
    links = links_of(learner.fit(np.random.default_rng(0).normal(size=(500, 4))))
    assert learner.operators_.any() and not links.edges and "rounds to nothing" in links.note


def test_directed_links_are_saved_with_their_delay_and_replace_nothing(tmp_path):
    edges = [{"from": a, "to": b, "weight": 0.5, "delay": 2} for a, b in ("ab", "ba")]
    links = minigcn.models.links.Links(["a", "b"], edges, directed=True)
    links.save(tmp_path)
    assert dict(nx.read_graphml(tmp_path / "graph.graphml")["b"]) == {
        "a": {"weight": 0.5, "delay": 2}
    }
    (tmp_path / "edges.csv").write_text("mine")
    with pytest.raises(InputError, match="overwrite=True"):
        links.save(tmp_path)
    assert (tmp_path / "edges.csv").read_text() == "mine"
    links.save(tmp_path, overwrite=True)
    assert "b,a,0.5,2" in (tmp_path / "edges.csv").read_text()


def test_rows_that_belong_to_no_node_give_the_nodes_that_are_gathered_together(blobs):
    model = GCNClassifier(epochs=10).fit(*blobs)
    links, together = (
        links_of(model, list("abcde")),
        (model.operators_.mT @ model.operators_).sum(0),
    )
    assert "belong to no node" in links.note
    assert links.edges[0]["weight"] == pytest.approx(np.triu(together, 1).max(), rel=1e-4)
    with pytest.raises(InputError, match="5 different names"):
        links_of(model, list("abcdd"))


@pytest.mark.parametrize("operator", ["mlp", "identity"])
def test_a_model_with_no_graph_says_so(blobs, operator):
    links = links_of(GCNClassifier(operator, epochs=10).fit(*blobs))
    assert not links.edges and "no matrix" in links.note


def test_a_node_classifier_gives_the_edges_that_it_weighed():
    given = [("a", "b"), ("b", "c"), ("c", "d")]
    graph = minigcn.Graph(np.eye(4), given, names=list("abcd"))
    model = minigcn.NodeClassifier(conv="learned").fit(graph, [0, 0, 1, 1])
    assert pairs(links_of(model).edges) == set(map(frozenset, given))


def test_the_command_refits_a_model_with_a_window_and_writes_its_graph(tmp_path, rng, capsys):
    labels, frames = (
        np.repeat(["down", "up"] * 2, 20),
        rng.normal(0, 0.01, (80, 4, 2)) + np.eye(4, 2),
    )
    frames[labels == "up", 3, 1] += 1
    header = ",".join(["label", *(f"{joint}_{axis}" for joint in "pqrs" for axis in "xy")])
    rows = np.column_stack([labels, frames.reshape(80, -1)])
    np.savetxt(data := tmp_path / "long.csv", rows, "%s", ",", header=header, comments="")
    model = ActionModel(window=3, epochs=10, jitter=0, self_term=True)
    minigcn.save_model(
        model.fit(minigcn.read_dataset(data, row_labels=True)), tmp_path / "model.npz"
    )
    out = tmp_path / "out"
    assert main(["explain", str(tmp_path), str(data), "--refits", "1", "--out", str(out)]) == 0
    text = capsys.readouterr().out
    assert "its own windows" in text and "clip" not in text and "1 other seed" in text
    assert list(nx.read_graphml(out / "graph.graphml")) == list("pqrs")
    assert (
        len(
            minigcn.read_dataset(
                data, row_labels=True, bones=out / "learned_bones.txt"
            ).layout.bones
        )
        == 3
    )
