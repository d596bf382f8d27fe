"""Each layer on edges gives the output and the gradients of its namesake in PyTorch Geometric."""

import numpy as np
import pytest
from graphs.small_graphs import LAYERS, C, K, S, both_passes, make, random_edges
from numpy.testing import assert_allclose

from minigcn import Graph, graphs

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
