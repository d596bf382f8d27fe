"""The formats of `read_graphs`, written the ways that people write them."""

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
        EDGES.replace("weight", "amount"),
        EDGES + EDGES,
        EDGES.replace("weight", "Weight (kg)"),
        "edge,person_a,person_b,weight\n1,Ada,Ben,2.5\n2,Ben,Cy,1\n",
        "id,follower,followee,weight\n1,Ada,Ben,2.5\n2,Ben,Cy,1\n",
        ",source,target,weight\n0,Ada,Ben,2.5\n1,Ben ,Cy,1\n",
        "Source,Target,Type,Id,Weight\nAda,Ben,Undirected,0,2.5\nBen,Cy,Undirected,1,1\n",
        "Ada Ben {'weight': 2.5, 'since': 1990}\nBen Cy {}\n",
        ",Ada,Ben,Cy\nCy,0,1,0\nAda,0,2.5,0\nBen,2.5,0,1\n",
        ";Ada;Ben;Cy\nAda;;2,5;\nBen;;;1\nCy;;;\n",
        "Ada,Ben,Cy\n0,2.5,0\n2.5,0,1\n0,1,0\n",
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


def test_a_row_of_totals_is_left_out_but_a_linked_node_called_max_is_not(tmp_path):
    folder = tables(tmp_path, EDGES + "Cy,Max,1\n", NODES + "Max,20,red\nTotal,206,\n")
    with pytest.warns(DataWarning, match="left out: Total"):
        (graph,), _ = read_graphs(folder)
    assert graph.names[-2:] == ["Di", "Max"]


def test_numbered_nodes_are_sorted_as_numbers(tmp_path):
    (graph,), _ = read_graphs(tables(tmp_path, "10,2\n2,1\n"))
    assert graph.names == ["1", "2", "10"] and graph.edges.tolist() == [[0, 1], [1, 2]]


@pytest.mark.parametrize(
    "texts", [(EDGES + "ADA,Cy,1", None), (EDGES + "Ada.,Cy,1", None), (EDGES, NODES + "Eve,9,RED")]
)
def test_two_spellings_of_one_name_or_label_are_pointed_out(tmp_path, texts):
    with pytest.warns(DataWarning, match="differ only in letter case"):
        read_graphs(tables(tmp_path, *texts))


def test_a_column_that_is_left_out_is_named(tmp_path):
    with pytest.warns(DataWarning, match="ignored: town"):
        read_graphs(tables(tmp_path, nodes="id,town\nAda,a\nBen,b\nCy,c\nDi,d\n"), label=False)
    with pytest.warns(DataWarning, match="ignored: km"):
        read_graphs(tables(tmp_path, EDGES.replace("weight", "km")) / "edges.csv")


@pytest.mark.parametrize(
    "edges, nodes, message",
    [
        (EDGES + "Cy,Eve,1\n", NODES, "nodes.csv: line 4: there is no node named 'Eve'"),
        (EDGES + "Cy,Ada,NaN\n", None, "line 4 has the weight nan"),
        (EDGES + "Cy,Ada,-1\n", None, "line 4 has the weight -1.*weight=False"),
        (EDGES + "Cy,,1\n", None, "line 4: a node's name is empty"),
        ("source,target\n1,2\nn/a,3\n", None, "line 3: a node's name is empty"),
        ("time,sensor,value\n1,a,3\n1,b,4\n", None, "minigcn connect"),
        ("cat,dog\nAda,Ben\n", None, "is a header or an edge"),
        ("target,weight\nAda,2\n", None, "expected a source and a target column"),
        ("id,friend_id,since\n1,2,7\n2,3,8\n", None, "Name the two with ends="),
        ("1,2,5,1990\n2,3,5,1991\n", None, "Name the two with ends="),
        ("x,y\n0.5,20.5\n1.5,21.5\n", None, "hold fractions"),
        ("source,target\n", None, "no edges"),
        (EDGES, NODES + "Ada,1,red\n", "two nodes have the name 'Ada'"),
        (EDGES, NODES.replace("41", "4l1"), "line 3: age is '4l1'"),
        (EDGES, NODES.replace("age", "class"), "which has the classes, class, label"),
        (EDGES, "Id,Label,side\nAda,a,x\nBen,b,x\nCy,c,y\nDi,d,y\n", "no classes.*label="),
        ("student,tutor\n1,1\n1,2\n", None, "sides=True"),
        ("time,rain,heat\n1,0.5,20.5\n2,1.5,21.5\n", None, "minigcn connect"),
        ("id,label\n1,red\n2,blue\n", None, "A table of nodes goes in nodes="),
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
        ({"graph_labels": "1\n"}, "expected 2 labels"),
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


def test_an_npz_file_may_have_several_splits(tmp_path):
    masks = {"train_masks": [[1, 0], [0, 1]], "test_masks": [[0, 1], [1, 0]]}
    arrays = {"node_features": [[2.0], [3.0]], "node_labels": [4, 5], "edges": [[0, 1]]}
    np.savez(path := tmp_path / "graph.npz", **arrays, **masks, names=[1, 0])
    (graph,), labels = read_graphs(path, split=1, directed=True)
    assert graph.X.tolist() == [[2], [3]] and labels.tolist() == [4, 5]
    assert graph.edges.tolist() == [[0, 1]] and graph.masks["train"].tolist() == [False, True]
    with pytest.raises(InputError, match="split=2 does not exist"):
        read_graphs(path, split=2)


def test_a_tu_folder_names_its_codes_and_may_hold_numbers_to_predict(tmp_path):
    graphs, y = read_graphs(tu(tmp_path, graph_labels=None, graph_attributes="0.5\n1.25\n"))
    assert graphs[0].columns == [("node_label", "0"), ("node_label", "7")]
    assert y.tolist() == [0.5, 1.25]


def test_a_tu_graph_with_no_nodes_is_left_out(tmp_path):
    folder = tu(tmp_path, graph_indicator="1\n1\n3\n3\n3\n", graph_labels="7\n8\n9\n")
    with pytest.warns(DataWarning, match="no nodes, and are left out: 2"):
        graphs, y = read_graphs(folder)
    assert [graph.n for graph in graphs] == [2, 3] and y.tolist() == [7, 9]


def test_the_table_of_nodes_is_an_ordinary_table(tmp_path):
    nodes = (
        "id,height,plan,active,split,label\n"
        "Ada,160 cm,free,True,train,red\nBen,,paid,False,test,Red\n"
        "Cy,180 cm,Free,TRUE,,?\nDi,170 cm,n/a,False,train,blue\n"
    )
    with pytest.warns(DataWarning, match="letter case are one class"):
        (graph,), labels = read_graphs(tables(tmp_path, nodes=nodes))
    assert labels.tolist() == ["red", "red", None, "blue"]
    assert graph.X.tolist() == [[160, 1, 0, 1], [170, 0, 1, 0], [180, 1, 0, 1], [170, 0, 0, 0]]
    assert np.argwhere(graph.gaps).tolist() == [[1, 0]]
    assert graph.masks["train"].tolist() == [True, False, False, True]


def test_a_code_in_the_table_of_nodes_is_a_gap(tmp_path):
    with pytest.warns(DataWarning, match="-999 is read as a gap"):
        (graph,), _ = read_graphs(tables(tmp_path, nodes=NODES.replace("52", "-999")))
    assert graph.gaps.ravel().tolist() == [False, False, True, False] and graph.X.min() == 30


def test_the_user_names_the_label_the_weight_and_the_ends(tmp_path):
    folder = tables(tmp_path, "km,boss,aide\n4,Ben,Ada\n", NODES.replace("label", "team"))
    (graph,), y = read_graphs(
        folder, label="Team", weight="km", ends=("aide", "boss"), directed=True
    )
    assert graph.degrees.tolist() == [0, 4, 0, 0] and y.tolist() == ["red", None, "blue", "red"]
    with pytest.raises(InputError, match='weight="wieght" is none of the columns km'):
        read_graphs(folder, weight="wieght")


@pytest.mark.parametrize("header", ["u,v,km", "node,neighbour,year"])
def test_sources_that_count_up_are_no_row_numbers(tmp_path, header):
    with pytest.warns(DataWarning, match="are ignored"):
        (graph,), _ = read_graphs(tables(tmp_path, header + "\n1,2,7\n2,3,8\n"))
    assert graph.names == ["1", "2", "3"] and graph.sides is None


@pytest.mark.parametrize("header", [",0,1", "no,p1,p2", "Unnamed: 0,u,v"])
def test_the_numbers_of_the_rows_are_no_nodes(tmp_path, header):
    (graph,), _ = read_graphs(tables(tmp_path, header + "\n0,5,6\n1,6,7\n2,7,8\n3,8,9\n"))
    assert graph.names == list("56789") and len(graph.edges) == 4


def test_a_weight_may_be_called_w_and_a_class_minus(tmp_path):
    (graph,), y = read_graphs(tables(tmp_path, "u,v,w\n1,2,7\n", "id,label\n1,+\n2,-\n3,?\n"))
    assert graph.degrees.tolist() == [7, 7, 0] and y.tolist() == ["+", "-", None]


def test_no_row_is_lost_above_one_that_looks_like_a_header(tmp_path):
    (graph,), _ = read_graphs(tables(tmp_path, "source,target\nfrom,to\nup,to\nto,be\n"))
    assert len(graph.edges) == 3


def test_users_and_items_are_numbered_apart(tmp_path):
    folder = tables(tmp_path, "id,user_id,item_id\n1,1,1\n2,1,2\n3,2,2\n")
    (graph,), _ = read_graphs(folder)
    assert graph.sides.tolist() == [False, False, True, True]
    assert graph.pairs([(2, 1)]).tolist() == [[1, 2]] and len(graph.edges) == 3
    assert read_graphs(folder, sides=False)[0][0].n == 2


@pytest.mark.parametrize(
    "text",
    [
        "0,1,0,0\n0,0,1,0\n1,0,0,0\n0,0,0,0\n",
        "0,1,2,3\n0,1,0,0\n0,0,1,0\n1,0,0,0\n0,0,0,0\n",
        ",0,1,2,3\n0,0,1,0,0\n1,0,0,1,0\n2,1,0,0,0\n3,0,0,0,0\n",
    ],
)
def test_a_matrix_that_is_not_symmetric_is_directed(tmp_path, text):
    with pytest.warns(DataWarning, match="not symmetric"):
        (graph,), _ = read_graphs(tables(tmp_path, text))
    assert graph.n == 4 and graph.edges.tolist() == [[2, 0], [0, 1], [1, 2]]


def test_gephi_says_whether_its_edges_are_directed(tmp_path):
    for name, text in ("edges", "Source,Target,Type\nBen,Ada,Directed\n"), ("nodes", NODES):
        (tmp_path / f"club [{name.title()}].csv").write_text(text)
    assert read_graphs(tmp_path)[0][0].edges.tolist() == [[1, 0]]
    assert read_graphs(tmp_path, directed=False)[0][0].edges.tolist() == [[0, 1]]


@pytest.mark.parametrize("name, way", [("a.graphml", "from_networkx"), ("a.mtx", "mmread")])
def test_another_format_says_what_reads_it(tmp_path, name, way):
    with pytest.raises(InputError, match=way):
        read_graphs(tmp_path / name)


@pytest.mark.parametrize("rows", [range(5), range(1, 6), [0, 2, 3, 4, 7]])
def test_row_numbers_with_no_header_are_not_taken_for_sources(tmp_path, rows):
    pairs = [(10, 11), (11, 12), (12, 13), (13, 10), (10, 12)]
    tables(tmp_path, "".join(f"{k},{i},{j}\n" for k, (i, j) in zip(rows, pairs, strict=True)))
    with pytest.raises(InputError, match=r"counts the rows.*ends=\(1, 2\)"):
        read_graphs(tmp_path)
    with pytest.warns(DataWarning, match="ignored: 0"):
        (graph,), _ = read_graphs(tmp_path, ends=(1, 2))
    assert graph.names == ["10", "11", "12", "13"] and set(graph.weights) == {1}
    assert read_graphs(tmp_path, ends=(0, 1))[0][0].weights.max() == 13
