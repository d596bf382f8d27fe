"""Against other libraries: PyTorch's autograd and PyTorch Geometric's layers, if installed."""

import numpy as np
import pytest

from minigcn import nn
from minigcn.models.networks import build_network
from minigcn.models.recipes import make_recipe
from minigcn.nn.deep import batch_norms
from minigcn.training.loop import gradients, mean_loss

torch = pytest.importorskip("torch")

NODES, FEATURES, FILTERS, CLASSES, BATCH, K, GAMMA = 7, 5, 4, 3, 6, 3, 8.0


def skeleton():
    """A tree with one cycle of three, so that degrees differ and λ_max is not 2."""
    B = np.zeros((NODES, NODES))
    B[[0, 1, 1, 2, 3, 4, 4], [1, 2, 3, 3, 4, 5, 6]] = 1
    return B + B.T


def network_for(rng, **settings):
    recipe = make_recipe(K=K, filters=FILTERS, gamma=GAMMA, **settings)
    network = build_network(recipe, NODES, FEATURES, CLASSES, skeleton(), rng, np.zeros(1))
    for p in network.params.values():
        p += rng.normal(scale=0.1, size=p.shape)  # biases start at zero, which would hide them
    return network


def sym(A):
    return (A + A.mT) / 2


def orth(A):
    return torch.softmax(GAMMA * A, dim=0)


def sinkhorn(A):
    A = sym(A).exp()
    for _ in range(30):
        r = A.sum(dim=2, keepdim=True)
        A = A / (r * r.mT).sqrt()
    return A


# Each is written from its definition, and shares no code with the package.
OPERATORS = {
    ("learned", "none"): lambda A: A,
    ("learned", "sym"): sym,
    ("learned", "stc"): lambda A: torch.softmax(A, dim=1),
    ("learned", "rows"): lambda A: torch.softmax(A, dim=2),
    ("learned", "orth"): orth,
    ("learned", "sym+orth"): lambda A: orth(sym(A)),
    ("learned", "orth+stc"): lambda A: orth(A) / orth(A).sum(dim=1, keepdim=True),
    ("learned", "sinkhorn"): sinkhorn,
    ("lpm", "stc"): lambda M: torch.cat(
        [torch.matrix_power(torch.softmax(M, dim=1), k + 1) for k in range(K)]
    ),
}


@pytest.mark.parametrize("backward", ["direct", "jacobian"])
@pytest.mark.parametrize("differential", [False, True])
@pytest.mark.parametrize(("operator", "constraint"), OPERATORS)
def test_a_whole_model_has_the_gradients_of_autograd(
    operator, constraint, differential, backward, rng
):
    settings = dict(operator=operator, constraint=constraint, differential=differential)
    network = network_for(rng, layers=2, backward=backward, **settings)
    X, labels = rng.normal(size=(NODES, FEATURES, BATCH)), rng.integers(CLASSES, size=BATCH)
    loss = nn.SoftmaxCrossEntropy(np.eye(CLASSES)[:, labels])
    logits, cache = network.forward(X)
    E, p = loss.forward(logits)
    _, grads = network.backward(loss.backward(1.0, p)[0], cache)

    params = {name: torch.tensor(p, requires_grad=True) for name, p in network.params.items()}
    H = torch.tensor(X).permute(2, 0, 1)
    for conv in ("conv1", "conv2"):
        A = OPERATORS[operator, constraint](params[f"{conv}.A_hat"])
        A = torch.eye(NODES) - A if differential else A
        Y = torch.einsum("kij,bjs,ksc->bic", A, H, params[f"{conv}.W"]) + params[f"{conv}.b"]
        H = Y.relu() + (H if conv == "conv2" else 0)
    their_logits = H.flatten(1) @ params["readout.W"] + params["readout.b"]
    their_E = torch.nn.functional.cross_entropy(their_logits, torch.tensor(labels))
    their_E.backward()

    assert pytest.approx(their_E.item(), rel=1e-12) == E
    for name, p in params.items():
        theirs = p.grad.numpy()
        assert abs(grads[name] - theirs).max() < 1e-10 * abs(theirs).max(), name


@pytest.mark.parametrize("readout", ["mean", "max"])
@pytest.mark.parametrize("fixed", [False, True])
def test_the_deep_model_has_the_gradients_of_autograd(rng, readout, fixed):
    """Against PyTorch's own conv2d and batch_norm, in training and with fixed statistics."""
    network = network_for(rng, network="deep", layers=3, self_term=True, readout=readout)
    X, labels = rng.normal(size=(NODES, FEATURES, 9, BATCH)), rng.integers(CLASSES, size=BATCH)
    if fixed:
        nn.fix_statistics(network, [rng.normal(size=X.shape)])
    T = np.eye(CLASSES)[:, labels]
    E = mean_loss(network, [(X, T)], nn.SoftmaxCrossEntropy)
    grads = gradients(network, X, nn.SoftmaxCrossEntropy(T))

    F = torch.nn.functional
    params = {name: torch.tensor(p, requires_grad=True) for name, p in network.params.items()}

    def norm(H, name):
        (ours,) = (x for x in batch_norms(network) if x.params["b"] is network.params[f"{name}.b"])
        statistics = torch.tensor(ours.statistics) if fixed else (None, None)
        return F.batch_norm(H, *statistics, params[f"{name}.gain"], params[f"{name}.b"], not fixed)

    H = torch.tensor(X).permute(3, 1, 2, 0)  # (batch, channels, frames, nodes)
    for block, stride in (("block1", 2), ("block2", 2), ("block3", 1)):
        A = OPERATORS["learned", "orth+stc"](params[f"{block}.graph.A_hat"])
        W0, W = params[f"{block}.graph.W"][0], params[f"{block}.graph.W"][1:]
        Y = torch.einsum("bsti,sc->bcti", H, W0) + torch.einsum("kij,bstj,ksc->bcti", A, H, W)
        kernel = params[f"{block}.time.W"].permute(2, 0, 1)[..., None]
        Y = F.conv2d(norm(Y, f"{block}.graph_norm").relu(), kernel, None, (stride, 1), (1, 0))
        Y = norm(Y, f"{block}.time_norm")
        H = (Y if block == "block1" else Y + H[:, :, ::stride]).relu()
    pooled = H.mean(dim=2).mean(dim=2) if readout == "mean" else H.mean(dim=2).amax(dim=2)
    their_E = F.cross_entropy(
        pooled @ params["readout.W"] + params["readout.b"], torch.tensor(labels)
    )
    their_E.backward()

    assert pytest.approx(their_E.item(), rel=1e-12) == E
    for name, p in params.items():
        np.testing.assert_allclose(grads[name], p.grad.numpy(), atol=1e-11, err_msg=name)


def assert_same_output(ours, theirs, weights, rng, **options):
    """Give their layer our weights, and run both on the same clips."""
    theirs.double().load_state_dict({name: torch.tensor(w) for name, w in weights.items()})
    X = rng.normal(size=(NODES, FEATURES, BATCH))
    edges = torch.tensor(np.array(skeleton().nonzero()))
    ones = torch.ones(edges.shape[1], dtype=torch.float64)
    clips = [theirs(x, edges, ones, **options) for x in torch.tensor(X).unbind(2)]
    expected = torch.stack(clips, dim=2).detach().numpy()
    assert expected.any()
    np.testing.assert_allclose(ours.forward(X)[0], expected, rtol=0, atol=1e-12)


@pytest.fixture
def geometric():
    return pytest.importorskip("torch_geometric.nn")


def test_gcn_is_pytorch_geometrics(geometric, rng):
    ours = network_for(rng, operator="gcn").layers["conv1"]
    weights = {"lin.weight": ours.W[0].T, "bias": ours.b}
    assert_same_output(ours, geometric.GCNConv(FEATURES, FILTERS), weights, rng)


def test_sgc_is_pytorch_geometrics(geometric, rng):
    ours = network_for(rng, operator="sgc").layers["conv1"]
    weights = {"lin.weight": ours.W[0].T, "lin.bias": ours.b}
    assert_same_output(ours, geometric.SGConv(FEATURES, FILTERS, K), weights, rng)


def test_chebynet_is_pytorch_geometrics_given_the_true_largest_eigenvalue(geometric, rng):
    ours = network_for(rng, operator="cheb").layers["conv1"]
    weights = {f"lins.{k}.weight": ours.W[k].T for k in range(K)} | {"bias": ours.b}
    walk = skeleton() / skeleton().sum(axis=0)  # has the spectrum of the normalised adjacency
    largest = torch.tensor(1 - np.linalg.eigvals(walk).real.min())
    theirs = geometric.ChebConv(FEATURES, FILTERS, K)
    assert_same_output(ours, theirs, weights, rng, lambda_max=largest)


def test_arma_is_pytorch_geometrics(geometric, rng):
    ours = network_for(rng, operator="arma").layers["conv1"]
    repeats = list(zip(*ours.stacks, strict=True))  # for each repeat, a pair from every stack
    spread = [np.array([propagate.W[0] for propagate, _ in pairs]) for pairs in repeats]
    weights = {
        "init_weight": spread[0],
        "weight": np.array(spread[1:]),
        "root_weight": np.array([[skip.W[0] for _, skip in pairs] for pairs in repeats]),
        "bias": np.array([[[one.b + other.b] for one, other in pairs] for pairs in repeats]),
    }
    theirs = geometric.ARMAConv(FEATURES, FILTERS, num_stacks=K, num_layers=len(repeats))
    assert_same_output(ours, theirs, weights, rng)
