"""A known graph, sparsity, and a penalty of one's own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array, csr_matrix

from minigcn import ActionModel, GCNClassifier, InputError, load_model, nn, save_model
from minigcn.constraints import Stochastic
from minigcn.nn import graphs

pytestmark = pytest.mark.filterwarnings("ignore:the model has learned next to nothing")

CHAIN = np.eye(5, k=-1)  # each node takes from the one before it
PATH = CHAIN + CHAIN.T
CONSTRAINTS = [
    "none",
    "sym",
    "stc",
    "rows",
    "orth",
    "sym+orth",
    "orth+stc",
    "orth+rows",
    "stc+orth",
    "sym+stc",
    "sinkhorn",
]


@pytest.mark.parametrize("backward", ["direct", "jacobian"])
@pytest.mark.parametrize("constraint", CONSTRAINTS)
def test_a_graph_stays_within_its_support_and_keeps_its_guarantees(blobs, constraint, backward):
    B = PATH if "sym" in constraint or constraint == "sinkhorn" else CHAIN
    settings = dict(adjacency=B, prior="support", K=2, backward=backward, epochs=3)
    model = GCNClassifier(constraint=constraint, **settings).fit(*blobs)
    A, allowed = model.operators_, B + np.eye(5) > 0
    assert not A[:, ~allowed].any() and A[:, allowed].any(axis=0).all()
    if constraint.endswith(("stc", "rows", "sinkhorn")):
        assert_allclose(A.sum(axis=1 if constraint.endswith("stc") else 2), 1, atol=1e-3)
    if constraint in ("sym", "sym+orth", "sinkhorn"):
        assert_allclose(A, A.mT, atol=1e-12)
    if constraint.endswith("orth"):
        assert_allclose(A.sum(axis=0), allowed)


def test_a_stochastic_step_with_its_own_h_stays_within_the_support(blobs):
    own = Stochastic(lambda x: 1 + x * x, lambda x: 2 * x)
    A = GCNClassifier(None, own, adjacency=CHAIN, prior="support", epochs=2).fit(*blobs).operators_
    assert not A[:, CHAIN + np.eye(5) == 0].any()
    assert_allclose(A.sum(axis=1), 1)


@pytest.mark.parametrize("constraint", CONSTRAINTS)
def test_learning_starts_from_the_known_graph_and_may_leave_it(blobs, constraint):
    settings = dict(constraint=constraint, adjacency=PATH, prior="start", K=2, epochs=3)
    start = GCNClassifier(operator_rate=0, **settings).fit(*blobs).operators_
    assert start[0][PATH > 0].min() > 2 * abs(start[0][PATH == 0]).max()
    settings["gamma"] = 20  # in three epochs, the usual γ would make a hard choice at once
    start = GCNClassifier(operator_rate=0, **settings).fit(*blobs).operators_
    learned = GCNClassifier(operator_rate=1, batch_size=8, **settings).fit(*blobs).operators_
    assert abs(learned - start).max() > 0.1


def test_a_directed_start_keeps_its_direction_and_its_weights(blobs):
    B = CHAIN + 3 * np.eye(5, k=-2)
    settings = dict(adjacency=B, prior="start", operator_rate=0, epochs=1)
    A = GCNClassifier(constraint="rows", K=1, **settings).fit(*blobs).operators_[0]
    assert_allclose(A[4], [0, 0, 0.75, 0.25, 0], atol=0.02)


@pytest.mark.parametrize("sparse", [csr_array, csr_matrix])
def test_a_scipy_matrix_is_the_same_graph_and_is_saved(blobs, sparse, tmp_path):
    dense, model = (
        GCNClassifier(adjacency=B, prior="support", epochs=2).fit(*blobs)
        for B in (CHAIN, sparse(CHAIN))
    )
    save_model(model, tmp_path / "model.npz")
    assert_array_equal(load_model(tmp_path / "model.npz").operators_, dense.operators_)


def test_an_action_model_takes_the_bones_as_its_prior(clips, tmp_path):
    save_model(ActionModel(prior="support", epochs=1).fit(clips), tmp_path / "model.npz")
    linked = load_model(tmp_path / "model.npz").classifier.operators_.any(axis=0)
    assert_array_equal(linked, clips.layout.adjacency() + np.eye(30) > 0)


def test_a_graph_that_would_be_ignored_or_changed_is_warned_of(blobs):
    with pytest.warns(UserWarning, match='needs prior="start".*ignored: adjacency'):
        GCNClassifier(adjacency=PATH)
    with pytest.warns(UserWarning, match="no learned graph.*ignored: sparsity"):
        GCNClassifier("gcn", adjacency=PATH, sparsity=1)
    with pytest.warns(UserWarning, match="one-way edge is left out"):
        GCNClassifier(constraint="sym", adjacency=CHAIN, prior="support", epochs=1).fit(*blobs)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"prior": "start"}, "prior 'start' needs .* adjacency="),
        ({"operator": "gcn", "prior": "support"}, "only the learned operator takes a prior"),
        *[
            ({"operator": name, "adjacency": CHAIN}, f"symmetric for operator '{name}'")
            for name in ("gcn", "sgc", "cheb", "arma")
        ],
        ({"penalty": "l1"}, "penalty must be a layer"),
        ({"penalty": nn.ReLU()}, r"one number, but yours gives shape \(4, 5, 5\)"),
    ],
)
def test_what_cannot_work_is_refused(blobs, settings, message):
    with pytest.raises(InputError, match=message):
        GCNClassifier(**settings).fit(*blobs)


@pytest.mark.parametrize("B", [np.zeros((5, 5)), np.eye(5)])
@pytest.mark.parametrize("operator", ["cheb", "gcn", "sgc", "arma", "hpm"])
def test_a_handcrafted_operator_survives_a_graph_with_no_edges(blobs, operator, B):
    assert GCNClassifier(operator, adjacency=B, epochs=15).fit(*blobs).score(*blobs) > 0.9


def test_a_loop_that_is_already_there_is_not_doubled():
    looped = PATH + np.diag([1, 0, 1, 0, 0])
    assert_array_equal(graphs.kipf(looped), graphs.kipf(PATH))
    assert_array_equal(*(graphs.handcrafted_powers(B, 2, "none", 1) for B in (looped, PATH)))


@pytest.mark.parametrize("constraint", ["none", "sym", "stc", "rows", "orth+stc", "sinkhorn"])
def test_sparsity_empties_the_graph_under_any_constraint(blobs, constraint):
    def nearly_zero(sparsity):
        model = GCNClassifier(constraint=constraint, sparsity=sparsity, epochs=100, sam_radius=0)
        A = abs(model.fit(*blobs).operators_)
        return np.mean(0.02 * A.max() > A)

    assert nearly_zero(0.3) > nearly_zero(0) + 0.05


class NoLoops:
    """P = Σ of the squares on the diagonal."""

    params = {}

    def forward(self, A):
        return np.sum((A * np.eye(5)) ** 2), A

    def backward(self, dP, A):
        return 2 * dP * A * np.eye(5), {}


@pytest.mark.parametrize("more", [{}, {"self_term": True}, {"layers": 2}])
def test_a_penalty_of_ones_own_shapes_the_graph_and_needs_no_name(blobs, more, tmp_path):
    model = GCNClassifier(constraint="none", penalty=NoLoops(), operator_rate=0.3, **more)
    model.set_params(epochs=40).fit(*blobs)
    assert abs(model.operators_ * np.eye(5)).max() < 0.05 * abs(model.operators_).max()
    save_model(model, tmp_path / "model.npz")
    assert_array_equal(load_model(tmp_path / "model.npz").operators_, model.operators_)
