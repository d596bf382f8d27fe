"""An epoch of GCN on Cora and of GIN on NCI1, against PyTorch Geometric and plain PyTorch.

python benchmarks/graphs.py [--data FOLDER] [--rounds 9] [--json]

FOLDER holds cora.npz and NCI1/ (see data/README.md). All run on one core and take turns, and the
times are processor time. A peer races only once its loss and gradients agree with minigcn's.
graph_scale.py measures larger graphs, and graph_results.py measures accuracy.
"""

import argparse
import json
import os
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from minigcn.training.passes import loss_and_gradients
from scipy import sparse
from threadpoolctl import threadpool_limits
from timing import blas, cpu, require_agreement

from minigcn import Graph, InputError, graphs, nn, read_graphs
from minigcn.graphs.convolutions import normalised
from minigcn.models.edges.layers import NewLayers
from minigcn.training import fit

DATA = Path(os.environ.get("MINIGCN_DATA", Path(__file__).parents[2] / "shared" / "data"))


def gcn(features, classes):
    """Kipf and Welling's network: 16 hidden features, and dropout of a half before each layer."""
    new = NewLayers(0, np.float32, "cpu")
    layers = {"dropout0": graphs.SparseDropout(), "conv1": new.convolution("gcn", features, 16, 16)}
    layers |= {"relu": nn.ReLU(), "dropout1": nn.Dropout()}
    return graphs.AtRows(graphs.Stack(**layers, conv2=new.convolution("gcn", 16, classes, 16)))


def gin(features, classes, depth=3, C=32):
    """Three layers of 32, each with a batch norm inside, and a sum over each graph's nodes."""
    new, layers = NewLayers(0, np.float32, "cpu"), {}
    for i in range(depth):
        first = graphs.Linear(new.weights(C if i else features, C), input_gradient=i > 0)
        mlp = nn.Sequential(first=first, norm=new.norm(C), relu=nn.ReLU(), second=new.linear(C, C))
        layers |= {f"conv{i}": graphs.GINConv(mlp), f"relu{i}": nn.ReLU()}
    return graphs.AtRows(graphs.Stack(**layers, pool=graphs.Pool(), readout=new.linear(C, classes)))


def one_hot(y, classes):
    return np.eye(classes, dtype=np.float32)[:, y]


def on_cora(data, peers):
    """An epoch is one step of Adam on the whole graph."""
    (graph,), y = read_graphs(data / "cora.npz")
    graph = graph.with_features(sparse.csr_array(graph.X / graph.X.sum(axis=1, keepdims=True)))
    rows, classes = np.flatnonzero(graph.masks["train"]), y.max() + 1
    network, batches = gcn(graph.X.shape[1], classes), [((graph, rows), one_hot(y[rows], classes))]
    S, _ = normalised(graph)
    others = peers.gcn_peers(network, graph, S, rows, y[rows], p=0.5, rate=0.01, decay=5e-4)
    return network, batches, others, 5e-4


def on_nci1(data, peers):
    """An epoch is a step of Adam for each batch of 64 molecules."""
    molecules, y = read_graphs(data / "NCI1")
    _, y = np.unique(y, return_inverse=True)
    parts = np.array_split(np.random.default_rng(0).permutation(len(y)), -(-len(y) // 64))
    joined = [(Graph.batch([molecules[i] for i in part]), y[part]) for part in parts]
    network = gin(molecules[0].X.shape[1], 2)
    batches = [((graph, np.arange(graph.graphs)), one_hot(t, 2)) for graph, t in joined]
    return network, batches, peers.gin_peers(network, joined, 3, p=0.0, rate=0.01, decay=0.0), 0.0


def train(network, batches, decay, epochs):
    """The seconds that the epochs take. What `fit` does once, before and after, is left out."""
    starts = []

    def timed(epoch, rng):
        starts.append(time.process_time())
        yield from batches
        starts.append(time.process_time())

    fit(network, timed, nn.SoftmaxCrossEntropy, epochs=epochs, weight_decay=decay)
    return starts[2 * epochs - 1] - starts[0]


def race(network, batches, peers, decay, epochs, rounds):
    """Milliseconds an epoch, as quartiles over the rounds."""
    ours = loss_and_gradients(network, batches[0], nn.SoftmaxCrossEntropy)
    for name, peer in peers.items():
        require_agreement(name, ours, peer.gradients(), 5e-3)  # float32 flips a few ReLUs
    trainers = {"minigcn": partial(train, network, batches, decay)}
    trainers |= {name: peer.train for name, peer in peers.items()}
    times = {name: [] for name in trainers}
    for _ in range(1 + rounds):  # the first round warms up
        for name, trainer in trainers.items():
            count = max(1, epochs // 20) if "dense" in name else epochs
            times[name].append(1000 * trainer(count) / count)
    return {name: np.quantile(t[1:], [0.25, 0.5, 0.75]).tolist() for name, t in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    try:
        import graph_peers
    except ImportError as error:
        parser.error(f'{error}: pip install -e ".[bench]"')

    report = {"cpu": cpu(), "blas": blas()}
    for model, setup, epochs in ("gcn", on_cora, 100), ("gin", on_nci1, 1):
        try:
            with threadpool_limits(1):
                times = race(*setup(args.data, graph_peers), epochs, max(1, args.rounds))
        except InputError as error:
            parser.error(f"{error}. data/README.md says where to get the data")
        ratios = {name: t[1] / times["minigcn"][1] for name, t in times.items()}
        out = sys.stderr if args.json else sys.stdout
        print(f"{model.upper()}: milliseconds an epoch (quartiles), and the ratio", file=out)
        for name, (low, median, high) in times.items():
            print(
                f"  {name:34}{median:8.2f} ({low:.2f} to {high:.2f}){ratios[name]:7.1f}", file=out
            )
        del ratios["minigcn"]
        report[f"milliseconds_{model}"] = times
        report[f"fastest_peer_{model}"] = min(ratios, key=ratios.get)
        report[f"speedup_{model}"] = min(ratios.values())
        report[f"speedup_{model}_pyg"] = min(r for name, r in ratios.items() if "PyG" in name)
    print(json.dumps(report) if args.json else f"{report['cpu']}, {report['blas']}")


if __name__ == "__main__":
    main()
