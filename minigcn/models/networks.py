"""From a recipe to a network of layers."""

from collections.abc import Callable

import numpy as np

from minigcn import nn
from minigcn.arrays import Array
from minigcn.errors import InputError
from minigcn.layer import Layer, layers_in, set_gamma
from minigcn.models.builder import Builder
from minigcn.models.operators import arma, convolution, source
from minigcn.registry import Table
from minigcn.settings import ModelSettings

MLP_UNITS = 128
TIME_WIDTH = 3  # frames that a convolution over time reads at once
MOST_NUMBERS = 100_000_000  # in a network's matrices and weights together


class Network(nn.Sequential):
    """X (nodes, features, batch) to logits (classes, batch), or to (nodes, outputs, batch)."""

    def set_gamma(self, gamma: float) -> None:
        set_gamma(self, gamma)


def convolutions(network: Layer) -> list[nn.PlainConv]:
    """The graph convolutions in a network, in order, apart from those that ARMA is built from."""
    order, inner = [id(p) for p in network.params.values()], set()
    for layer in layers_in(network):
        if isinstance(layer, nn.ARMAConv):
            inner |= set(map(id, layers_in(layer)))
    found = [x for x in layers_in(network) if isinstance(x, nn.PlainConv) and id(x) not in inner]
    return sorted((x for x in found if id(x.W) in order), key=lambda x: order.index(id(x.W)))


def sources(network: Layer) -> list[Layer]:
    """Where each convolution gets its matrices A, not counting the I of a self term."""
    found = [layer.operators for layer in convolutions(network)]
    return [x.source if isinstance(x, nn.WithSelf) else x for x in found]


def rows_are_tied(network: Layer) -> bool:
    """Whether row i of every matrix belongs to node i, so that an entry links two named nodes."""
    found = convolutions(network)
    return bool(found) and all(getattr(layer.operators, "ties_rows", False) for layer in found)


def shallow(make: Builder, features: int) -> tuple[dict[str, Layer], int]:
    """The paper's graph convolution and ReLU, or a baseline. Also the features that it gives."""
    recipe, operator = make.settings, make.settings.operator
    layers: dict[str, Layer] = {}
    # SGC is defined by having one linear layer. ARMA has its ReLUs inside.
    depth = 0 if operator in ("linear", "mlp") else 1 if operator == "sgc" else recipe.layers
    for i in range(1, depth + 1):
        layers |= dropout(make, f"dropout{i}") if i > 1 else {}
        graph_layer = arma if operator == "arma" else convolution
        conv = graph_layer(make, source(make), features, input_gradient=i > 1)
        relu = None if operator in ("sgc", "arma") else nn.ReLU()
        if recipe.shortcuts and i > 1:
            # Each convolution averages the nodes, and so weakens the signal. Without a way round
            # the later ones, their ReLUs switch off before the graph has been learned.
            layers[f"conv{i}"] = nn.Residual(conv, activation=relu)
        else:
            layers |= {f"conv{i}": conv} | ({f"relu{i}": relu} if relu else {})
        features = recipe.filters
    return layers, features


def deep(make: Builder, features: int) -> tuple[dict[str, Layer], int]:
    """Blocks that mix the joints in each frame, then the frames at each joint, like ST-GCN."""
    C, depth = make.settings.filters, make.settings.layers

    def norm() -> nn.BatchNorm:
        return nn.BatchNorm(make.array(np.ones(C)), make.array(np.zeros(C)))

    layers: dict[str, Layer] = {}
    for i in range(1, depth + 1):
        stride = 2 if i < depth else 1  # each block but the last halves the frames
        block = nn.Sequential(
            graph=nn.EveryFrame(convolution(make, source(make), features, i > 1, bias=False)),
            graph_norm=norm(),
            relu=nn.ReLU(),
            time=nn.TimeConv(make.weights(C, TIME_WIDTH, C)[0], stride),
            time_norm=norm(),
        )
        layers[f"block{i}"] = nn.Residual(block, stride) if i > 1 else block
        layers[f"relu{i}"], features = nn.ReLU(), C
    layers["over_time"] = nn.Mean(axis=2)
    return layers, C


def readout(make: Builder, features: int, outputs: int, at_nodes: bool) -> dict[str, Layer]:
    """Put the nodes together, unless each has its own outputs, and end with a linear map."""
    layers: dict[str, Layer] = {}
    if not at_nodes:
        name = make.settings.readout
        layers[name] = {"flatten": nn.Flatten, "mean": nn.Mean, "max": nn.Max}[name]()
        features *= make.nodes if name == "flatten" else 1
    if make.settings.operator == "mlp":
        layers["hidden"], layers["relu"] = nn.Dense(*make.weights(features, MLP_UNITS)), nn.ReLU()
        features = MLP_UNITS
    last = nn.Dense(*make.weights(features, outputs))
    return layers | dropout(make, "dropout") | {"readout": last}


def dropout(make: Builder, name: str) -> dict[str, Layer]:
    return {name: nn.Dropout(make.settings.dropout)} if make.settings.dropout else {}


NETWORKS = Table("network", {"shallow": shallow, "deep": deep})


def register_network(
    name: str, make: Callable[[int, int, int, np.random.Generator], Layer]
) -> None:
    """Give a name to your own network, for commands and saved models.

    Parameters
    ----------
    name : str
    make : function `(nodes, features, classes, rng)`
        It returns a layer from X (nodes, features, batch) to logits (classes, batch).
    """
    NETWORKS.register(name, make)


def require_affordable(recipe: ModelSettings, nodes: int, features: int, classes: int) -> None:
    widest = max(features, recipe.filters)
    graph_part = recipe.layers * recipe.K * (nodes * nodes + widest * recipe.filters)
    if (size := graph_part + nodes * widest * max(classes, MLP_UNITS)) > MOST_NUMBERS:
        raise InputError(
            f"a network for {nodes} nodes, {features} features and {classes} classes could hold "
            f"{size:,} numbers, over the limit of {MOST_NUMBERS:,}: lower K, filters or layers"
        )


def build_network(
    recipe: ModelSettings,
    nodes: int,
    features: int,
    classes: int,
    adjacency: np.ndarray | None,
    rng: np.random.Generator,
    like: Array,
    at_nodes: bool = False,
    most: int | None = None,
) -> Network:
    """A network with random weights, whose arrays have the library, device and dtype of `like`."""
    require_affordable(recipe, nodes, features, classes)
    make = Builder(recipe, like, rng, nodes, adjacency, most or MOST_NUMBERS)
    if isinstance(recipe.network, str) and recipe.network in NETWORKS.built_in:
        body, features = NETWORKS.built_in[recipe.network](make, features)
        network = Network(**body, **readout(make, features, classes, at_nodes))
    else:
        own = make.adopt(NETWORKS.make(recipe.network, nodes, features, classes, rng))
        network = Network(**own.layers) if type(own) is nn.Sequential else Network(network=own)
    network.set_gamma(recipe.gamma)
    return network
