"""What `minigcn gradcheck` runs: every backward pass in the package, at small sizes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minigcn import graphs, nn
from minigcn.arrays import Array, on_gpu
from minigcn.constraints import Orthogonal, Sinkhorn, make_constraint
from minigcn.constraints.composition import CONSTRAINTS, Mask, within
from minigcn.gradcheck import Report, check_gradients
from minigcn.layer import Arrays, Layer
from minigcn.models.edges.links import Bilinear
from minigcn.models.forecasts import Huber, Readout
from minigcn.models.networks import build_network
from minigcn.models.recipes import CHOICES, make_recipe
from minigcn.nn.operators import ThroughJacobian

Cases = dict[str, tuple[Layer, Array]]
Draw = Callable[..., Array]

# Every axis of X has another length, so that a backward pass which confuses two of them fails.
K, NODES, FEATURES, FILTERS, CLASSES, BATCH, FRAMES = 3, 4, 2, 2, 3, 5, 3
GAMMA = 2.0  # moderate: at a large γ most derivatives are zero, which tests little
COMPOSED = [
    "sym+orth",
    "orth+stc",
    "orth+rows",
    "stc+orth",
    "orth+sym",
    "sym+stc",
    "stc+sym",
    "sym+orth+stc",
]


def run_checks(
    seed: int = 0, to_device: Callable[[np.ndarray], Array] = lambda x: x
) -> dict[str, Report]:
    """A report for each layer, operator source, constraint and model, by name."""
    rng = np.random.default_rng(seed)

    def draw(*shape: int) -> Array:
        return to_device(rng.normal(size=shape))

    X = draw(NODES, FEATURES, BATCH)
    on_host = isinstance(X, np.ndarray)  # the sparse Jacobians are SciPy's
    loss = nn.SoftmaxCrossEntropy(to_device(np.eye(CLASSES)[:, np.arange(BATCH) % CLASSES]))
    mask = to_device(np.tri(NODES, k=1))  # not symmetric, so that a transpose shows
    cases = _layers(draw, loss) | _sources(draw) | _constraints(draw, mask, on_host)
    if on_host:  # a forecast's own two layers are written for NumPy alone
        readout = Readout(draw(NODES, FILTERS), draw(FILTERS, 1))
        cases["forecast Readout"] = readout, draw(NODES, 1 + FILTERS, BATCH)
        cases["forecast Huber"] = Huber(draw(*X.shape), delta=1.0), X
    if on_host or on_gpu(X):  # no other library has sparse matrices
        cases |= edge_cases(draw)
    reports = {name: check_gradients(layer, x) for name, (layer, x) in cases.items()}
    for name, model in _models(rng, X, on_host).items():
        reports[f"model {name}"] = check_gradients(model, X, loss=loss)
    clips, recipe = draw(NODES, FEATURES, FRAMES, BATCH), make_recipe("deep", filters=3, layers=2)
    deep = build_network(recipe, NODES, FEATURES, CLASSES, None, rng, X)
    reports["model deep"] = check_gradients(deep, clips, loss=loss)
    return reports


def _layers(draw: Draw, loss: Layer) -> Cases:
    X, clips = draw(NODES, FEATURES, BATCH), draw(NODES, FEATURES, FRAMES, BATCH)
    over_time = nn.TimeConv(draw(FEATURES, 3, FEATURES), stride=2)
    weights = draw(BATCH) ** 2
    soft_labels = _sigmoid(draw(CLASSES, BATCH))
    weighted = nn.SoftmaxCrossEntropy(soft_labels, draw(CLASSES) ** 2, weights=weights)

    def convolution(learned: bool = False, kind: type = nn.GraphConv) -> Layer:
        A = draw(K, NODES, NODES)
        operators = nn.Learned(A, make_constraint("none")) if learned else nn.Fixed(A)
        return kind(operators, draw(K, FEATURES, FILTERS), draw(FILTERS))

    return {
        "layer ReLU": (nn.ReLU(), X),
        "layer Tanh": (nn.Tanh(), X),
        "layer Flatten": (nn.Flatten(), X),
        "layer Dense": (nn.Dense(draw(NODES, CLASSES), draw(CLASSES)), draw(NODES, BATCH)),
        "layer GraphConv, fixed": (convolution(), X),
        "layer GraphConv, learned": (convolution(learned=True), X),
        "layer PlainConv": (convolution(True, nn.PlainConv), X),
        "layer ARMAConv": (nn.ARMAConv([[(convolution(), convolution()) for _ in range(2)]]), X),
        "layer Mean": (nn.Mean(), X),
        "layer Max": (nn.Max(), X),
        "layer EveryFrame": (nn.EveryFrame(convolution(learned=True)), clips),
        "layer TimeConv": (over_time, clips),
        "layer BatchNorm": (nn.BatchNorm(draw(FEATURES), draw(FEATURES)), clips),
        "layer Residual": (nn.Residual(over_time, stride=2), clips),
        "layer Dense, at every node": (nn.Dense(draw(FEATURES, CLASSES), draw(CLASSES)), X),
        "layer Dropout": (nn.Dropout(0.3), X),
        "layer SoftmaxCrossEntropy": (loss, draw(CLASSES, BATCH)),
        "layer SoftmaxCrossEntropy, weighted": (weighted, draw(CLASSES, BATCH)),
        "layer BinaryCrossEntropy": (nn.BinaryCrossEntropy(_sigmoid(-X) / 2, weights), X),
        "layer SquaredError": (nn.SquaredError(draw(NODES, FEATURES, BATCH), weights), X),
        "penalty L1": (nn.L1(0.3), draw(K, NODES, NODES)),
        "penalty Entropy": (nn.Entropy(0.3), _sigmoid(draw(K, NODES, NODES))),
    }


def _sources(draw: Draw) -> Cases:
    learned = nn.Learned(draw(K, NODES, NODES), make_constraint("orth+stc", GAMMA))
    return {
        "source Learned": (learned, None),
        "source Differential": (nn.Differential(learned), None),
        "source WithSelf": (nn.WithSelf(learned), None),
        "source Powers": (nn.Learned(draw(1, NODES, NODES), nn.Powers(K)), None),
    }


def _constraints(draw: Draw, mask: Array, on_host: bool) -> Cases:
    constraints = {name: make_constraint(name, GAMMA) for name in [*CONSTRAINTS, *COMPOSED]} | {
        "stc, custom h": make_constraint("stc", h=_sigmoid, dh=_sigmoid_slope),
        "log orth": Orthogonal(GAMMA, log=True),
        "sinkhorn": Sinkhorn(iterations=5),
        "mask": Mask(mask),
        "orth+stc, within a mask": within(make_constraint("orth+stc", GAMMA), mask),
    }
    cases: Cases = {}
    for name, constraint in constraints.items():
        cases[f"constraint {name}"] = constraint, draw(K, NODES, NODES)
        if on_host:
            cases[f"jacobian {name}"] = ThroughJacobian(constraint), draw(K, NODES, NODES)
    return cases


def _sigmoid(t: Array) -> Array:
    """A custom h: positive, increasing, and free of any library's functions."""
    return 1 + t / (1 + t * t) ** 0.5


def _sigmoid_slope(t: Array) -> Array:
    return (1 + t * t) ** -1.5


def _models(rng: np.random.Generator, X: Array, on_host: bool) -> dict[str, Layer]:
    variants: dict[str, dict] = {name: {"operator": name} for name in CHOICES["operator"]}
    variants["learned, two layers, differential"] = {"layers": 2, "differential": True}
    variants["learned, self term, max"] = {"self_term": True, "readout": "max"}
    if on_host:
        variants["learned, jacobian"] = {"backward": "jacobian"}
    chain = np.eye(NODES, k=1) + np.eye(NODES, k=-1)
    models: dict[str, Layer] = {}
    for name, settings in variants.items():
        recipe = make_recipe(K=2, filters=FILTERS, gamma=GAMMA, **settings)
        models[name] = build_network(recipe, NODES, FEATURES, CLASSES, chain, rng, X)
        for key, p in models[name].params.items():
            if key.endswith(".b"):
                p += 0.5  # with so few filters, a whole layer of ReLUs could be dead
    return models


N, S, C, K = 6, 3, 2, 4  # the nodes, the features in and out, and the heads or operators
EDGES = [(0, 1), (1, 2), (2, 0), (3, 1), (4, 4), (4, 3)]  # with a loop, and node 5 by itself
WEIGHTS = [1.0, 0.5, 2.0, 1.5, 0.7, 1.2]
INDEX = np.array([2, 0, 2, 2, 4, 0])


class Operation:
    """A function and its backward pass, `backward(dy, y)`, as a layer."""

    def __init__(self, function: Callable, derivative: Callable) -> None:
        self.function, self.derivative = function, derivative
        self.params: Arrays = {}

    def forward(self, x: Array) -> tuple[Array, Array]:
        y = self.function(x)
        return y, y

    def backward(self, dy: Array, y: Array) -> tuple[Array, Arrays]:
        return self.derivative(dy, y), {}


def edge_cases(draw: Callable[..., Array]) -> dict[str, tuple[Layer, Any]]:
    """Each layer and an input for it, by name. `draw(*shape)` gives a random array."""
    X, g = draw(N, S), graphs
    # The graph is directed, so that a backward pass which forgets to transpose A fails.
    arrows, lines = g.Graph(X, EDGES, WEIGHTS, directed=True), g.Graph(X, EDGES, WEIGHTS)
    batch = g.Graph.batch([arrows, g.Graph(draw(2, S), [(0, 1)])])

    def gcn() -> Layer:
        return g.GCNConv(draw(S, C), draw(C))

    def learned(name: str) -> tuple[Layer, Any]:
        graph = lines if "sym" in name else arrows
        A_hat, constraint = draw(len(graph.senders), K), g.edge_constraint(name, graph, 2.0)
        return g.LearnedConv(graph, A_hat, constraint, draw(S, K * C), draw(C)), graph

    operations = {
        "gather": (lambda x: g.gather(x, INDEX), lambda dy, _: g.gather_backward(dy, INDEX, N)),
        "segment_sum": (
            lambda x: g.segment_sum(x, INDEX, N),
            lambda dy, _: g.segment_sum_backward(dy, INDEX),
        ),
        "segment_softmax": (
            lambda x: g.segment_softmax(x, INDEX, N),
            lambda dy, y: g.segment_softmax_backward(dy, y, INDEX, N),
        ),
    }
    constraints = "none", "rows", "stc", "orth", "sym", "sym+orth", "orth+rows", "orth+stc"
    cases: dict[str, tuple[Layer, Any]] = {
        **{name: (Operation(*pair), X) for name, pair in operations.items()},
        "Linear": (g.Linear(draw(S, C), draw(C)), X),
        "NodeNorm": (g.NodeNorm(draw(S), draw(S)), X),
        "UnitLength": (g.UnitLength(), X),
        "GCNConv": (gcn(), arrows),
        "SAGEConv": (g.SAGEConv(draw(S, C), draw(S, C), draw(C)), arrows),
        "GINConv": (g.GINConv(g.Linear(draw(S, C), draw(C)), draw(1)), arrows),
        "GINConv, ε = 0": (g.GINConv(g.Linear(draw(S, C), draw(C))), lines),
        "GATConv": (g.GATConv(draw(S, K * C), draw(K, C), draw(K, C), draw(K * C)), arrows),
        **{f"LearnedConv, {name}": learned(name) for name in constraints},
        "Diffuse": (g.Diffuse(3), arrows),
        "Pool, sum": (g.Pool(), batch),
        "Pool, mean": (g.Pool(mean=True), batch),
        "Stack": (g.Stack(conv=gcn(), unit=g.UnitLength(), pool=g.Pool()), batch),
        "Skip": (g.Skip(conv=g.GCNConv(draw(S, S), draw(S))), arrows),
        "SparseDropout": (g.SparseDropout(), X),
        "NodeDropout": (g.NodeDropout(), X),
        "AtRows": (g.AtRows(gcn()), (arrows, INDEX)),
        "AtPairs": (g.AtPairs(gcn()), (arrows, np.array(EDGES))),
        "Bilinear": (Bilinear(gcn(), draw(C, C)), (arrows, np.array(EDGES))),
    }
    return {f"edges {name}": case for name, case in cases.items()}
