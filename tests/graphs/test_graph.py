"""What a Graph makes of its arguments, and the three operations."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from minigcn import DataWarning, Graph, InputError
from minigcn.graphs import Places, gather, segment_softmax, segment_sum

X = np.arange(8.0).reshape(4, 2)


def dense(graph):
    return graph.matrix().toarray()


def test_an_undirected_edge_goes_both_ways_and_a_loop_once():
    graph = Graph(X, [(2, 0), (1, 1)], [3, 5])
    assert_array_equal(dense(graph), [[0, 0, 3, 0], [0, 5, 0, 0], [3, 0, 0, 0], [0, 0, 0, 0]])
    assert graph.edges.tolist() == [[1, 1], [0, 2]]
    assert graph.degrees.tolist() == [3, 5, 3, 0]


def test_a_directed_edge_goes_from_the_first_node_to_the_second():
    graph = Graph(X, [(2, 0)], directed=True)
    assert_array_equal(graph.matrix() @ X, [X[2], [0, 0], [0, 0], [0, 0]])


@pytest.mark.parametrize("weights", [None, [2, 2, 2]])
def test_a_repeated_edge_is_one_edge(weights):
    graph = Graph(X, [(0, 1), (1, 0), (0, 1)], weights)
    assert_array_equal(dense(graph), dense(Graph(X, [(0, 1)], weights and [2])))


def test_repeats_that_disagree_keep_the_largest_weight_and_warn():
    with pytest.warns(DataWarning, match="different weights"):
        assert Graph(X, [(0, 1), (1, 0)], [2, 7]).weights.tolist() == [7, 7]


def test_a_weight_of_zero_is_no_edge():
    assert Graph(X, [(0, 1), (1, 2)], [0, 1]).edges.tolist() == [[1, 2]]


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiDiGraph])
def test_edges_a_matrix_and_networkx_give_one_graph(kind):
    G, names = kind(), ["d", "c", "b", "a"]
    G.add_nodes_from((name, {"x": row}) for name, row in zip(names, X, strict=True))
    G.add_weighted_edges_from([("d", "b", 2.0), ("b", "c", 0.5), ("c", "c", 3.0)])
    directed = G.is_directed()
    expected = Graph(X, [(0, 2), (2, 1), (1, 1)], [2, 0.5, 3], directed=directed)
    for graph in (
        Graph.from_networkx(G),
        Graph(X, nx.to_scipy_sparse_array(G), directed=directed),
        Graph(
            X,
            list(G.edges()),
            [2, 3, 0.5] if directed else [2, 0.5, 3],
            names=names,
            directed=directed,
        ),
    ):
        assert_array_equal(dense(graph), dense(expected))
        assert_array_equal(graph.X, X)
    assert Graph.from_networkx(G).names == names


def test_networkx_features_come_from_the_attributes_that_are_named():
    G = nx.grid_2d_graph(1, 2)
    nx.set_node_attributes(G, {(0, 0): {"age": 3, "at": [1, 2]}, (0, 1): {"age": 4, "at": [5, 6]}})
    assert Graph.from_networkx(G, ["age", "at"]).X.tolist() == [[3, 1, 2], [4, 5, 6]]
    with pytest.raises(InputError, match="lack the attribute 'height'"):
        Graph.from_networkx(G, "height")


def test_nodes_with_no_features_get_the_feature_one():
    assert Graph(None, [(0, 2)]).X.tolist() == [[1], [1], [1]]
    assert Graph(np.zeros((2, 0)), []).X.tolist() == [[1], [1]]
    assert Graph(None, [], nodes=5).n == 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"edges": [(0, 4)]}, "node 4, which does not exist"),
        ({"edges": [(0, -1)]}, "node -1, which does not exist"),
        ({"edges": [(0, 1.5)]}, "node 1.5, which does not exist"),
        ({"edges": [(0, np.nan)]}, "node nan, which does not exist"),
        ({"edges": [("a", "e")], "names": "abcd"}, "no node named 'e'"),
        ({"edges": [(0, 1, 2), (1, 2, 3)]}, "Transpose"),
        ({"edges": [(0, 1), (2,)]}, "pairs of nodes"),
        ({"edges": sparse.eye_array(3)}, "4 from X, 3 from the matrix"),
        ({"weights": [np.nan]}, "weight nan"),
        ({"edges": pd.DataFrame(np.eye(3), [*"abc"], [*"abc"])}, "adjacency matrix"),
        ({"weights": [-1]}, "weight -1"),
        ({"weights": [1, 2]}, "expected 1 weights"),
        ({"names": "abca"}, "two nodes have the name 'a'"),
        ({"X": [[np.inf], [1]]}, "NaN or infinity"),
        ({"X": sparse.csr_array([[np.nan], [1]])}, "NaN or infinity"),
        ({"X": [["a"], ["b"]]}, "real numbers"),
        ({"X": [1, 2]}, r"shape \(nodes, features\)"),
        ({"X": None, "edges": []}, "give X or nodes="),
        ({"X": None, "edges": [(0, -2)]}, "does not exist"),
        ({"edges": [(0, 2)], "names": [2, 3, 4, 5]}, "no node named '0'.*Places"),
        ({"masks": {"train": [0, 1]}}, "`train` must be true or false"),
        ({"columns": ["a", "a"]}, "a name of its own"),
        ({"edges": [(0, 1), (1, 2)], "sides": True}, "on both sides"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        Graph(**{"X": X, "edges": [(0, 1)]} | arguments)


def test_a_batch_is_block_diagonal():
    parts = [Graph(X, [(0, 3)], [2]), Graph(X[:1], []), Graph(sparse.csr_array(X), [(1, 2)])]
    batch = Graph.batch(parts)
    assert_array_equal(dense(batch), sparse.block_diag(list(map(dense, parts))).toarray())
    assert_array_equal(batch.X.toarray(), np.vstack([X, X[:1], X]))
    assert batch.graph_of.tolist() == [0, 0, 0, 0, 1, 2, 2, 2, 2]
    with pytest.raises(InputError, match="one number of features"):
        Graph.batch([parts[0], Graph(None, [(0, 1)])])


def test_loops_are_added_only_where_there_is_none():
    graph = Graph(X, [(0, 3), (1, 1)], [2, 5])
    assert_array_equal(dense(graph.with_loops()), dense(graph) + np.diag([1, 0, 1, 1]))


def test_large_node_numbers_do_not_overflow():
    graph = Graph(None, [(99_999, 99_998), (0, 99_999)], nodes=10**5)
    assert graph.with_loops().without([(99_998, 99_999)]).degrees[-2:].tolist() == [1, 2]


@pytest.mark.parametrize("m", [9, 900])  # a large sum is a sparse product
def test_sum_by_segment_equals_a_sum_of_each_segment(rng, m):
    V, index = rng.normal(size=(m, 2, 3)), rng.integers(4, size=m)
    assert_allclose(segment_sum(V, index, 6), [V[index == i].sum(axis=0) for i in range(6)])
    with pytest.raises(IndexError):
        segment_sum(V, index, 2)


def test_softmax_by_segment_equals_a_softmax_of_each_segment(rng):
    Z, index = rng.normal(size=(9, 2)), rng.integers(3, size=9)
    P = segment_softmax(Z + 1e3 * index[:, None], index, 5)
    for i in range(3):
        assert_allclose(P[index == i], np.exp(Z[index == i]) / np.exp(Z[index == i]).sum(axis=0))


def test_the_sparse_product_is_a_gather_and_a_sum_by_segment(rng):
    graph = Graph(X, [(0, 1), (2, 1), (3, 3), (1, 0)], rng.random(4), directed=True)
    messages = graph.weights[:, None] * gather(X, graph.senders)
    assert_allclose(graph.matrix() @ X, segment_sum(messages, graph.receivers, graph.n))


@pytest.mark.parametrize("form", [list, np.array, pd.DataFrame, lambda x: np.array(x, str)])
@pytest.mark.parametrize("names", [[2, 1, 0], ["2", "1", "0"]])
def test_a_number_is_a_name_where_names_are_numbers(form, names):
    graph = Graph(None, form([(2, 1), (1, 0)]), names=names)
    assert graph.pairs(form([(0, 1)])).tolist() == [[2, 1]]
    assert graph.without(form([(0, 1)])).edges.tolist() == [[0, 1]]


def test_places_stay_places_where_names_are_numbers():
    graph = Graph.from_networkx(nx.Graph([(2, 1), (1, 0)]))
    first = graph.edges[:1]
    for given in first, list(first), np.concatenate([first, [[0, 1]]]), Places([(0, 1)]):
        assert graph.without(given).edges.tolist() == [[1, 2]]
    assert graph.places(graph.places([0])).tolist() == [2]


def test_a_few_large_numbers_are_not_taken_for_places(rng):
    ids = rng.choice(10**6, 100, replace=False)
    edges = np.stack([ids, np.roll(ids, 1)], axis=1)
    with pytest.raises(InputError, match="only 100 of the numbers.*names=np.unique"):
        Graph(None, edges)
    for graph in Graph(None, edges, names=np.unique(edges)), Graph(None, pd.DataFrame(edges)):
        assert graph.names == sorted(ids) and graph.degrees.tolist() == [2] * 100


PEOPLE = pd.DataFrame(
    {"age": [30, None, 50], "plan": ["free", "Paid.", "paid "], "active": [True, False, None]},
    index=[30, 10, 20],
)


@pytest.mark.parametrize("table", [PEOPLE, PEOPLE.rename_axis("ID").reset_index()])
def test_dataframes_bring_their_names(table):
    graph = Graph(
        table, pd.DataFrame({"Weight (kg)": [3], "to": [30], "from": [20]}), directed=True
    )
    assert graph.names == [30, 10, 20]
    assert graph.edges.tolist() == [[2, 0]] and graph.weights.tolist() == [3]
    assert graph.columns == [("age", None), ("plan", "free"), ("plan", "paid"), ("active", None)]
    assert graph.X.tolist() == [[30, 1, 0, 1], [40, 0, 1, 0], [50, 0, 1, 0.5]]
    assert np.argwhere(graph.gaps).tolist() == [[1, 0], [2, 3]]


def test_a_code_among_the_features_is_a_gap_and_a_long_tail_is_not():
    table = pd.DataFrame({"age": [30, -999, 50, 40, 45, 35], "fans": [0, 0, 1, 3, 20, 5000]})
    with pytest.warns(DataWarning, match="-999 is read as a gap.* of age"):
        graph = Graph(table, [])
    assert_array_equal(graph.X, table.replace(-999, 40))
    assert np.argwhere(graph.gaps).tolist() == [[1, 0]]


def test_the_labels_in_a_dataframe_are_no_feature():
    with pytest.warns(DataWarning, match="Label may hold the labels"):
        assert Graph(PEOPLE.assign(Label=[0, 1, 1]), []).columns == Graph(PEOPLE, []).columns


def test_columns_are_matched_by_name():
    columns = Graph(PEOPLE, []).columns
    new = Graph(pd.DataFrame({"active": [1, 0], "plan": ["paid", "gold"], "age": [7, 8]}), [])
    with pytest.warns(DataWarning, match="plan=gold"):
        assert new.with_columns(columns).X.tolist() == [[7, 0, 1, 1], [8, 0, 0, 0]]
    with pytest.raises(InputError, match="lacks these features.*: age"):
        Graph(PEOPLE.drop(columns="age"), []).with_columns(columns)
    words = Graph(sparse.csr_array(X), [], columns=["a", "b"])
    assert_array_equal(words.with_columns(words.columns[::-1]).X.toarray(), X[:, ::-1])


def test_a_batch_has_the_categories_of_all_its_graphs():
    batch = Graph.batch([Graph(pd.DataFrame({"atom": list(x)}), []) for x in ("OC", "CN")])
    assert [kind for _, kind in batch.columns] == ["c", "o", "n"]
    assert batch.X.argmax(axis=1).tolist() == [1, 0, 0, 2]


def test_two_sides_number_their_nodes_apart():
    graph = Graph(None, pd.DataFrame({"user_id": [1, 1, 2], "item_id": [1, 2, 2]}))
    assert graph.names == ["user_id 1", "user_id 2", "item_id 1", "item_id 2"]
    assert graph.sides.tolist() == [False, False, True, True]
    assert graph.pairs([(2, 1)]).tolist() == [[1, 2]]
    assert graph.pairs(pd.DataFrame({"item_id": [1], "user_id": [2]})).tolist() == [[1, 2]]


def test_networkx_parallel_edges_add_up_and_a_weight_must_exist():
    G = nx.MultiGraph([(0, 1), (1, 0), (1, 2)])
    assert Graph.from_networkx(G).degrees.tolist() == [2, 3, 1]
    with pytest.raises(InputError, match="no edge has the attribute 'wieght'"):
        Graph.from_networkx(G, weight="wieght")


def test_a_weight_in_networkx_may_be_called_amount():
    G = pytest.importorskip("networkx").Graph([(0, 1, {"amount": 4, "year": 2020})])
    assert Graph.from_networkx(G).degrees.tolist() == [4, 4]
