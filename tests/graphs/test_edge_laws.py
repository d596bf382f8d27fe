"""What must hold on every graph: for the layers on edges, and for the constraints on edges."""

import numpy as np
import pytest
from graphs.small_graphs import LAYERS, C, K, S, both_passes, drawn, make
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from minigcn import Graph, InputError, graphs, make_constraint, nn
from minigcn.constraints import tight_gamma
from minigcn.constraints.base import ask
from minigcn.graphs import edge_constraint

pytestmark = pytest.mark.properties
each_layer = pytest.mark.parametrize("name", LAYERS)
few = settings(max_examples=settings.default.max_examples // 3)
scales = st.sampled_from([1.0, 30.0, 1e4])


def layer_for(name, rng):
    return make(name, lambda *shape: rng.normal(size=shape))


def assert_same(got, expected):
    for a, b in zip(got[:2], expected[:2], strict=True):
        assert_allclose(a, b, atol=1e-9)
    for key, gradient in expected[2].items():
        assert_allclose(got[2][key], gradient, atol=1e-9, err_msg=key)


def renumbered(graph, new):
    """Node i becomes node new[i]."""
    pairs = np.stack([new[graph.senders], new[graph.receivers]], axis=1)
    return Graph(graph.X[np.argsort(new)], pairs, graph.weights, directed=graph.directed)


@each_layer
@few
@given(drawn())
def test_renumbering_the_nodes_changes_nothing(name, case):
    graph, rng = case
    layer, new = layer_for(name, rng), rng.permutation(graph.n)
    Y, dX, grads = both_passes(layer, renumbered(graph, new))
    assert_same((Y[new], dX[new], grads), both_passes(layer, graph))


@each_layer
@few
@given(drawn())
def test_reordering_and_repeating_the_edges_changes_nothing(name, case):
    graph, rng = case
    layer, order = layer_for(name, rng), rng.permutation(np.tile(np.arange(len(graph.senders)), 2))
    pairs = np.stack([graph.senders, graph.receivers], axis=1)[order]
    again = Graph(graph.X, pairs, graph.weights[order], directed=graph.directed)
    assert_same(both_passes(layer, again), both_passes(layer, graph))


@each_layer
@pytest.mark.parametrize("pool", [{}, {"pool": graphs.Pool()}, {"pool": graphs.Pool(mean=True)}])
@settings(few, max_examples=few.max_examples // 2)
@given(st.lists(drawn(), min_size=2, max_size=3))
def test_batching_changes_nothing(name, pool, cases):
    layer = graphs.Stack(conv=layer_for(name, cases[0][1]), **pool)
    Ys, dXs, grads = zip(*(both_passes(layer, graph) for graph, _ in cases), strict=True)
    apart = np.vstack(Ys), np.vstack(dXs), {key: sum(g[key] for g in grads) for key in grads[0]}
    assert_same(both_passes(layer, Graph.batch([graph for graph, _ in cases])), apart)


@each_layer
@few
@given(drawn())
def test_sparse_features_and_float32_give_the_same(name, case):
    graph, rng = case
    seed = rng.integers(2**32)
    Y, _, grads = both_passes(layer_for(name, np.random.default_rng(seed)), graph)
    rng = np.random.default_rng(seed)
    layer = make(name, lambda *shape: rng.normal(size=shape).astype(np.float32))
    Y32, _, grads32 = both_passes(layer, graph.with_features(sparse.csr_array(graph.X, dtype="f")))
    for got, expected in zip([Y32, *grads32.values()], [Y, *grads.values()], strict=True):
        assert got.dtype == np.float32
        assert_allclose(got, expected, atol=1e-3)


@given(drawn())
def test_node_norm_equals_batch_norm(case):
    graph, rng = case
    gain, b, X = rng.normal(size=S), rng.normal(size=S), graph.X
    tuned, plain = graphs.NodeNorm(gain, b), nn.BatchNorm(gain, b)
    for _ in "with the batch's statistics", "with fixed ones":
        Y, dX, grads = both_passes(plain, X[:, :, None])
        assert_same(both_passes(tuned, X), (Y[:, :, 0], dX[:, :, 0], grads))
        nn.fix_statistics(tuned, [2 * X])
        nn.fix_statistics(plain, [2 * X[:, :, None]])


def as_stack(graph, A):
    """(messages, K) to the dense (K, n, n)."""
    return np.stack([graph.matrix(column.copy()).toarray() for column in A.T])


class OnSupport:
    """A dense constraint in which the entries with no edge are 0, and −∞ before a softmax."""

    def __init__(self, name, support):
        self.steps, self.support, self.params = make_constraint(name, 1.7).steps, support, {}

    def forward(self, A):
        caches = []
        for step in self.steps:
            A, cache = step.forward(np.where(self.support, A, -1e30 * ask(step, "takes_logs")))
            caches.append(cache)
        return A * self.support, caches

    def backward(self, dA, caches):
        for step, cache in zip(self.steps[::-1], caches[::-1], strict=True):
            dA, _ = step.backward(dA * self.support, cache)
        return dA, {}


@pytest.mark.parametrize(
    "name", ["none", "rows", "stc", "orth", "sym", "sym+orth", "orth+stc", "sym+orth+rows"]
)
@few
@given(st.data())
def test_learned_edges_equal_the_dense_constraint_on_the_same_support(name, data):
    graph, rng = data.draw(drawn(directed=False if "sym" in name else None))
    A_hat, W, b = (rng.normal(size=s) for s in [(len(graph.senders), K), (S, K, C), C])
    layer = graphs.LearnedConv(graph, A_hat, edge_constraint(name, graph, 1.7), W.reshape(S, -1), b)
    operators = nn.Learned(as_stack(graph, A_hat), OnSupport(name, graph.matrix().toarray() > 0))
    Y, dX, grads = both_passes(nn.PlainConv(operators, W.swapaxes(0, 1), b), graph.X[:, :, None])
    grads["A_hat"] = grads["A_hat"][:, graph.receivers, graph.senders].T
    grads["W"] = grads["W"].swapaxes(0, 1).reshape(S, -1)
    assert_same(both_passes(layer, graph), (Y[:, :, 0], dX[:, :, 0], grads))


@few
@given(drawn(directed=False))
def test_learned_edges_follow_a_renumbering_and_a_batch(case):
    graph, rng = case
    new, numbers = rng.permutation(graph.n), rng.normal(size=(graph.n, graph.n, K))
    W, b = rng.normal(size=(S, K * C)), rng.normal(size=C)

    def output(graph, old):
        A_hat = numbers[old[graph.receivers], old[graph.senders]]
        layer = graphs.LearnedConv(graph, A_hat, edge_constraint("sym+orth+rows", graph), W, b)
        return layer.forward(graph)[0]

    Y, same = output(graph, np.arange(graph.n)), np.arange(graph.n)
    assert_allclose(output(renumbered(graph, new), np.argsort(new))[new], Y, atol=1e-9)
    assert_allclose(output(Graph.batch([graph, graph]), np.tile(same, 2)), [*Y, *Y], atol=1e-9)


@given(drawn(), st.sampled_from(["rows", "stc", "orth+rows", "orth+stc"]), scales)
def test_learned_edges_are_stochastic(case, name, scale):
    """Every row, or column, that has an edge is a probability distribution."""
    graph, rng = case
    A_hat = scale * rng.normal(size=(len(graph.senders), K))
    A = as_stack(graph, edge_constraint(name, graph, 600).forward(A_hat)[0])
    axis = -1 if name.endswith("rows") else -2
    assert (A >= 0).all()
    assert_allclose(A.sum(axis=axis), [graph.matrix().toarray().any(axis=axis)] * K)


@given(drawn(directed=False), st.sampled_from(["sym", "sym+orth", "rows+sym"]), scales)
def test_learned_edges_are_symmetric(case, name, scale):
    graph, rng = case
    A_hat = scale * rng.normal(size=(len(graph.senders), K))
    A = as_stack(graph, edge_constraint(name, graph).forward(A_hat)[0])
    assert np.array_equal(A, A.mT)


@given(drawn(), st.floats(0.01, 1), st.floats(1e-4, 0.24))
def test_learned_edges_are_orthogonal(case, delta, epsilon):
    """If one of each edge's K numbers leads by δ, the tight γ leaves no overlap above ε."""
    graph, rng = case
    A_hat = np.sort(rng.normal(size=(len(graph.senders), K)))
    A_hat[:, -1] = A_hat[:, -2] + delta
    orth = edge_constraint("orth", graph, tight_gamma(delta, epsilon))
    A = np.sort(orth.forward(rng.permuted(A_hat, axis=1))[0])
    assert_allclose(A.sum(axis=1), 1)
    assert (A[:, -1] * A[:, -2] <= epsilon * 1.001).all()


def test_constraints_that_cannot_hold_on_these_edges_are_refused():
    ring = Graph(None, [(0, 1), (1, 2), (2, 0)], directed=True)
    for name, message in ("sym", "both directions"), ("sinkhorn", "not sinkhorn"):
        with pytest.raises(InputError, match=message):
            edge_constraint(name, ring)
    with pytest.raises(InputError, match="K ≥ 2"):
        edge_constraint("orth", ring).forward(np.zeros((3, 1)))
