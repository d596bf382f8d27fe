"""The default settings on Cora and on molecules. These skip without the data."""

import numpy as np
import pytest

from minigcn import GraphClassifier, LinkPredictor, NodeClassifier, read_graphs

pytestmark = pytest.mark.filterwarnings("error::minigcn.DataWarning")


@pytest.fixture(scope="module")
def cora(recordings):
    (graph,), y = read_graphs(recordings / "cora.npz")
    assert repr(graph) == "Graph(2,708 nodes, 5,278 edges, 1,433 features)"
    return graph, y


def test_coras_nodes_are_classified_far_better_with_the_graph(cora):
    graph, y = cora
    train, validation, test = (graph.masks[name] for name in ("train", "validation", "test"))
    with_graph, without = (
        NodeClassifier(conv).fit(graph, y, train, validation).score(graph, y, test)
        for conv in ("gcn", "none")
    )
    assert with_graph > 0.81 and without < 0.65


def test_coras_hidden_links_are_found(cora, rng):
    graph, _ = cora
    hidden = rng.permutation(graph.edges)[:527]
    pairs = np.concatenate([hidden, rng.integers(graph.n, size=(527, 2))])
    model = LinkPredictor().fit(graph.without(hidden))
    assert model.score(pairs, np.arange(len(pairs)) < 527) > 0.92


def test_the_bonds_of_nci1_say_more_than_its_atoms(recordings):
    graphs, y = read_graphs(recordings / "NCI1")
    assert len(graphs) == 4110 and sum(graph.n for graph in graphs) == 122_747
    train = [i for i in range(len(y)) if i % 5]
    model = GraphClassifier(epochs=6).fit([graphs[i] for i in train], y[train])
    assert model.score(graphs[::5], y[::5]) > 0.73  # counting the atoms gets about 0.68
