"""The three formats of `read_graphs`, written the ways that people write them."""

import numpy as np
import pytest

from minigcn import DataWarning, InputError, read_graphs

pytestmark = pytest.mark.filterwarnings("error::minigcn.DataWarning")

EDGES = "source,target,weight\nAda,Ben,2.5\nBen,Cy,1\n"
NODES = "id,age,label\nAda,30,red\nBen,41,\nCy,52,blue\nDi,63,red\n"
TU = {
    "A": "1, 2\n2, 1\n3, 5\n5, 3\n",
    "graph_indicator": "1\n1\n2\n2\n2\n",
    "graph_labels": "-1\n1\n",
    "node_labels": "0\n7\n7\n0\n0\n",
}


def tables(folder, edges=EDGES, nodes=None):
    for name, text in ("edges.csv", edges), ("nodes.csv", nodes):
        if text is not None:
            (folder / name).write_text(text, encoding="utf-8", newline="")
    return folder


def tu(folder, **changes):
    for name, text in (TU | changes).items():
        if text is not None:
            (folder / f"TOY_{name}.txt").write_text(text)
    return folder


@pytest.mark.parametrize(
    "text",
    [
        EDGES,
        "\ufeff" + EDGES.replace("\n", "\r\n"),
        EDGES.replace(",", ";").replace(".", ","),
        EDGES.replace(",", "\t"),
        EDGES.replace("\n", "\n\n"),
        "Who knows whom\n" + EDGES,
        "# a comment\n" + EDGES,
        "Weight,From,To\n2.5,Ada,Ben\n1,Ben,Cy\n",
        "Ada,Ben,2.5\nBen,Cy,1\n",
        EDGES + "Cy,Ben,1\n",
    ],
)
def test_a_list_of_edges_is_read_however_it_is_saved(tmp_path, text):
    (graph,), labels = read_graphs(tables(tmp_path, text) / "edges.csv")
    assert graph.names == ["Ada", "Ben", "Cy"] and labels is None
    assert graph.matrix().toarray().tolist() == [[0, 2.5, 0], [2.5, 0, 1], [0, 1, 0]]


def test_the_table_of_nodes_gives_features_labels_and_isolated_nodes(tmp_path):
    (graph,), labels = read_graphs(tables(tmp_path, nodes=NODES), directed=True)
    assert graph.X.ravel().tolist() == [30, 41, 52, 63]
    assert labels.tolist() == ["red", None, "blue", "red"]
    assert graph.degrees.tolist() == [0, 2.5, 1, 0]


def test_a_row_of_totals_is_pointed_out_but_a_linked_node_called_max_is_not(tmp_path):
    folder = tables(tmp_path, EDGES + "Cy,Max,1\n", NODES + "Max,20,red\nTotal,206,\n")
    with pytest.warns(DataWarning, match=r"rows of totals: Total\."):
        (graph,), _ = read_graphs(folder)
    assert graph.names[-2:] == ["Max", "Total"]


def test_numbered_nodes_are_sorted_as_numbers(tmp_path):
    (graph,), _ = read_graphs(tables(tmp_path, "10,2\n2,1\n"))
    assert graph.names == ["1", "2", "10"] and graph.edges.tolist() == [[0, 1], [1, 2]]


@pytest.mark.parametrize("texts", [(EDGES + "ADA,Cy,1", None), (EDGES, NODES + "Eve,9,RED")])
def test_two_spellings_of_one_name_or_label_are_pointed_out(tmp_path, texts):
    with pytest.warns(DataWarning, match="differ only in letter case"):
        read_graphs(tables(tmp_path, *texts))


def test_a_column_that_is_left_out_is_named(tmp_path):
    with pytest.warns(DataWarning, match="ignored: .*town"):
        read_graphs(tables(tmp_path, nodes="id,town\nAda,Rye\nBen,Ely\nCy,Rye\n"))


@pytest.mark.parametrize(
    "edges, nodes, message",
    [
        (EDGES + "Cy,Eve,1\n", NODES, "line 4: the node 'Eve' is not in"),
        (EDGES + "Cy,Ada,NaN\n", None, "line 4: the weight is empty or NaN"),
        (EDGES + "Cy,Ada,-1\n", None, "line 4: the weight is negative"),
        (EDGES + "Cy,,1\n", None, "line 4: a node's name is empty"),
        ("cat,dog\nAda,Ben\n", None, "is a header or an edge"),
        ("target,weight\nAda,2\n", None, "expected a source and a target column"),
        ("source,target\n", None, "no edges"),
        (EDGES, NODES + "Ada,1,red\n", "line 6: 'Ada' is also on line 2"),
        (EDGES, NODES.replace("41", ""), "line 3: age is empty"),
        (None, NODES, "or edges.csv"),
    ],
)
def test_a_fault_in_a_table_is_named(tmp_path, edges, nodes, message):
    with pytest.raises(InputError, match=message):
        read_graphs(tables(tmp_path, edges, nodes))


def test_a_tu_folder_is_cut_into_its_graphs(tmp_path):
    (one, two), labels = read_graphs(tu(tmp_path, node_attributes="0.5\n1\n2\n3\n4\n"))
    assert one.edges.tolist() == [[0, 1]] and two.edges.tolist() == [[0, 2]]
    assert two.X.tolist() == [[0, 1, 2], [1, 0, 3], [1, 0, 4]] and labels.tolist() == [-1, 1]


def test_a_tu_folder_needs_neither_edges_nor_labels(tmp_path):
    graphs, labels = read_graphs(tu(tmp_path, A="", node_labels=None, graph_labels=None))
    assert [(g.X.shape, len(g.edges)) for g in graphs] == [((2, 1), 0), ((3, 1), 0)]
    assert labels is None


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"A": "0, 1\n"}, "node 0 does not exist"),
        ({"A": "2, 3\n"}, r"\(2, 3\) joins two graphs"),
        ({"graph_indicator": None}, "graph_indicator.txt is missing"),
        ({"graph_labels": "1\n"}, r"expected \(2, 1\)"),
        ({"node_attributes": "1\n2\nnan\n4\n5\n"}, "NaN"),
    ],
)
def test_a_fault_in_a_tu_folder_is_named(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        read_graphs(tu(tmp_path, **changes))


def test_an_npz_file_brings_its_split(tmp_path):
    arrays = {"features": np.eye(3), "edges": [[0, 2]], "labels": [4, 5, 4], "is_val": [0, 1, 0]}
    np.savez(path := tmp_path / "graph.npz", **arrays)
    (graph,), labels = read_graphs(path)
    assert graph.edges.tolist() == [[0, 2]] and labels.tolist() == [4, 5, 4]
    assert graph.masks["validation"].tolist() == [False, True, False]
    for change in {"edges": [[0, 3]]}, {"is_val": [1]}, {"labels": [4, None, 4]}:
        np.savez(path, **arrays | change)
        with pytest.raises(InputError, match="graph.npz"):
            read_graphs(path)
