"""Each layer on edges gives the output and the gradients of its namesake in PyTorch Geometric."""

import re
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from graphs.small_graphs import LAYERS, C, K, S, both_passes, make, random_edges
from numpy.testing import assert_allclose

from minigcn import Graph, graphs, read_graphs

torch = pytest.importorskip("torch")
pyg = pytest.importorskip("torch_geometric.nn")


def peer(name):
    """PyG's layer, and its name for each of our parameters."""
    if name == "gin":
        mlp = torch.nn.Sequential(torch.nn.Linear(S, K), torch.nn.Tanh(), torch.nn.Linear(K, C))
        names = {"mlp.a.W": "nn.0.weight", "mlp.a.b": "nn.0.bias", "epsilon": "eps"}
        names |= {"mlp.b.W": "nn.2.weight", "mlp.b.b": "nn.2.bias"}
        return pyg.GINConv(mlp, train_eps=True), names
    usual = {"W": "lin.weight", "b": "bias"}
    return {
        "gcn": (pyg.GCNConv(S, C), usual),
        "sage": (
            pyg.SAGEConv(S, C),
            {"W_self": "lin_r.weight", "W": "lin_l.weight", "b": "lin_l.bias"},
        ),
        "gat": (pyg.GATConv(S, C, K), usual | {"a_sender": "att_src", "a_receiver": "att_dst"}),
        "diffuse": (pyg.APPNP(3, 0.2), {}),
    }[name]


def assert_agree(ours, x, X, run, theirs=None, names=()):
    """Give PyG's layer our parameters, and compare `run(X)` and its gradients with ours."""
    held = dict(theirs.double().named_parameters()) if theirs else {}

    def their_way(key, array):
        return (array.T if names[key].endswith("weight") else array).reshape(held[names[key]].shape)

    for key in names:
        held[names[key]].data = torch.tensor(their_way(key, ours.params[key]).copy())
    X = torch.tensor(X, requires_grad=True)
    (expected := run(X)).sin().sum().backward()
    Y, dX, grads = both_passes(ours, x)
    assert_allclose(Y, expected.detach(), atol=1e-9)
    assert_allclose(dX, X.grad, atol=1e-9)
    assert grads.keys() == set(names)
    for key in names:
        assert_allclose(their_way(key, grads[key]), held[names[key]].grad, atol=1e-9, err_msg=key)


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize(("directed", "density"), [(False, 0.2), (True, 0.2), (False, 0.0)])
def test_each_convolution_agrees_with_pyg(name, directed, density, rng):
    edges, weights = random_edges(rng, 9, directed, density)
    weighted = name in ("gcn", "diffuse")  # PyG's other layers take no weights
    graph = Graph(rng.normal(size=(10, S)), edges, weights if weighted else None, directed=directed)
    arguments = [torch.tensor(np.stack([graph.senders, graph.receivers])).long()]
    arguments += [torch.tensor(graph.weights)] * weighted
    ours, (theirs, names) = make(name, lambda *shape: rng.normal(size=shape)), peer(name)
    assert_agree(ours, graph, graph.X, lambda X: theirs(X, *arguments), theirs, names)


def test_the_other_layers_agree_with_pyg(rng):
    batch = Graph.batch([Graph(rng.normal(size=(n, S)), []) for n in (3, 1, 4)])
    X, graph_of = batch.X, torch.tensor(batch.graph_of).long()
    assert_agree(graphs.Pool(), batch, X, lambda X: pyg.global_add_pool(X, graph_of))
    assert_agree(graphs.Pool(mean=True), batch, X, lambda X: pyg.global_mean_pool(X, graph_of))
    assert_agree(graphs.UnitLength(), X, X, torch.nn.functional.normalize)
    ours, norm = graphs.NodeNorm(rng.normal(size=S), rng.normal(size=S)), pyg.BatchNorm(S)
    assert_agree(ours, X, X, norm, norm, {"gain": "module.weight", "b": "module.bias"})
    ours, linear = graphs.Linear(rng.normal(size=(S, C)), rng.normal(size=C)), pyg.Linear(S, C)
    assert_agree(ours, X, X, linear, linear, {"W": "weight", "b": "bias"})


def test_learned_edges_agree_with_pygs_softmax_and_weighted_convolution(rng):
    from torch_geometric.utils import softmax

    graph = Graph(rng.normal(size=(9, S)), random_edges(rng, 9, True)[0], directed=True)
    index = torch.tensor(np.stack([graph.senders, graph.receivers])).long()
    A_hat, W, b = (rng.normal(size=s) for s in [(len(graph.senders), 1), (S, C), C])
    ours = graphs.LearnedConv(graph, A_hat, graphs.edge_constraint("rows", graph), W, b)
    theirs = pyg.GCNConv(S, C, normalize=False)
    theirs.A_hat = torch.nn.Parameter(torch.zeros(len(A_hat)))
    names = {"A_hat": "A_hat", "W": "lin.weight", "b": "bias"}
    assert_agree(
        ours,
        graph,
        graph.X,
        lambda X: theirs(X, index, softmax(theirs.A_hat, index[1])),
        theirs,
        names,
    )


@pytest.fixture(scope="module")
def page():
    """What the code on the manual's page defines."""
    text = (Path(__file__).parents[2] / "docs" / "pyg.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", text, re.S)[1], defined := {})
    return defined


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_manuals_conversions_keep_the_graph(page, rng, directed, dtype):
    edges = [(0, 1), (1, 2)] + [(1, 0), (2, 1)] * directed  # only the weights tell the direction
    graph = Graph(rng.normal(size=(4, S)), edges, 1 + rng.random(len(edges)), directed=directed)
    data, theirs = page["to_pyg"](graph, dtype), pyg.GCNConv(S, C).to(dtype)
    back = page["from_pyg"](data)
    assert back.directed == directed
    assert_allclose(back.matrix().toarray(), graph.matrix().toarray(), rtol=1e-6)
    ours = graphs.GCNConv(theirs.lin.weight.detach().numpy().T, np.zeros(C))
    expected = theirs(data.x, data.edge_index, data.edge_weight).detach()
    assert_allclose(ours.forward(back)[0], expected, atol=1e-5)


def test_degrees_networkx_and_the_tu_format_differ_as_the_manual_says(tmp_path):
    from torch_geometric.io import read_tu_data
    from torch_geometric.utils import degree, from_networkx

    G = nx.MultiGraph([(0, 1, {"weight": 2.0}), (0, 1, {"weight": 3.0})])
    data = from_networkx(G)
    assert data.edge_weight is None and sorted(data.weight.tolist()) == [2, 2, 3, 3]
    assert degree(data.edge_index[1]).tolist() == [2, 2]
    assert Graph.from_networkx(G).degrees.tolist() == [5, 5]

    parts = {"A": "1, 1\n1, 2\n2, 1", "graph_indicator": "1\n1\n2", "graph_labels": "5\n7"}
    parts |= {"node_labels": "3\n5\n5", "node_attributes": "0.5\n1\n2"}
    for name, text in parts.items():
        (tmp_path / f"TOY_{name}.txt").write_text(text + "\n")
    data, ((first, _), y) = read_tu_data(str(tmp_path), "TOY")[0], read_graphs(tmp_path)
    assert data.x[0].tolist() == [0.5, 1, 0, 0] and first.X[0].tolist() == [1, 0, 0.5]
    assert data.y.tolist() == [0, 1] and y.tolist() == [5, 7]
    assert data.num_edges == 2 and len(first.senders) == 3
