"""The speed of graphs given as edges. All times are processor times, on one core.

python benchmarks/graphs.py           an epoch of GCN on Cora and of GIN on NCI1, beside PyTorch
python benchmarks/graphs.py reading   a million synthetic edges from CSV, beside pandas
python benchmarks/graphs.py scale     how a NodeClassifier's time and memory grow with the edges

--data is the folder of cora.npz and NCI1/ (see data/README.md). The contenders take turns, and a
peer races only once its loss and gradients agree with minigcn's.
"""

import argparse
import json
import multiprocessing
import os
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits
from timing import blas, cpu, require_agreement

from minigcn import Graph, InputError, NodeClassifier, graphs, nn, read_graphs
from minigcn.graphs.convolutions import normalised
from minigcn.training import fit
from minigcn.training.loop import gradients

DATA = Path(os.environ.get("MINIGCN_DATA", Path(__file__).parents[2] / "shared" / "data"))
RNG = np.random.default_rng(0)
CLASSES, FEATURES, EDGES, EPOCHS = 4, 32, 5, 10  # of the synthetic graphs. EDGES is for each node


def weights(s, C):
    """Glorot's W (s, C), and b = 0."""
    W = RNG.uniform(-1, 1, (s, C)) * (6 / (s + C)) ** 0.5
    return W.astype(np.float32), np.zeros(C, np.float32)


def gcn(features, classes):
    """Kipf and Welling's network: 16 hidden features, and dropout of a half before each layer."""
    layers = {"dropout0": graphs.SparseDropout(), "conv1": graphs.GCNConv(*weights(features, 16))}
    layers |= {"relu": nn.ReLU(), "dropout1": nn.Dropout()}
    return graphs.AtRows(graphs.Stack(**layers, conv2=graphs.GCNConv(*weights(16, classes))))


def gin(features, classes, depth=3, C=32):
    """Three layers of 32, each with a batch norm inside, and a sum over each graph's nodes."""
    layers = {}
    for i in range(depth):
        W, b = weights(C if i else features, C)
        first, norm = graphs.Linear(W, input_gradient=i > 0), graphs.NodeNorm(1 + b, b)
        second = graphs.Linear(*weights(C, C))
        mlp = nn.Sequential(first=first, norm=norm, relu=nn.ReLU(), second=second)
        layers |= {f"conv{i}": graphs.GINConv(mlp), f"relu{i}": nn.ReLU()}
    readout = graphs.Linear(*weights(C, classes))
    return graphs.AtRows(graphs.Stack(**layers, pool=graphs.Pool(), readout=readout))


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
    x, last = batches[0][0], nn.SoftmaxCrossEntropy(batches[0][1])
    ours = last.forward(network.forward(x)[0])[0], gradients(network, x, last)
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


def training(args, say):
    import graph_peers

    report = {}
    for model, setup, epochs in ("gcn", on_cora, 60), ("gin", on_nci1, 1):
        times = race(*setup(args.data, graph_peers), epochs, args.rounds)
        ratios = {name: t[1] / times["minigcn"][1] for name, t in times.items()}
        say(f"{model.upper()}: milliseconds an epoch (quartiles), and the ratio")
        for name, (low, median, high) in times.items():
            say(f"  {name:34}{median:8.2f} ({low:.2f} to {high:.2f}){ratios[name]:7.2f}")
        del ratios["minigcn"]
        report[f"milliseconds_{model}"] = times
        report[f"fastest_peer_{model}"] = min(ratios, key=ratios.get)
        report[f"speedup_{model}"] = min(ratios.values())
        report[f"speedup_{model}_pyg"] = min(r for name, r in ratios.items() if "PyG" in name)
    return report


def with_pandas(path):
    """Read the edges and number their nodes. minigcn also sorts the edges, and merges repeats."""
    table = pd.read_csv(path)
    return pd.factorize(pd.concat([table["source"], table["target"]]))


def peak_megabytes(call):
    """The most memory that Python and NumPy hold at once. pandas' parser has buffers besides."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def reading(args, say):
    """A million edges among 200,000 nodes."""
    rng, report = np.random.default_rng(0), {}
    i, j = rng.integers(200_000, size=(2, 10**6))
    numbers = pd.DataFrame({"source": i, "target": j})
    named = "user" + numbers.astype(str)
    weighted = named.assign(weight=1 + (i + j) % 400 / 100)
    with tempfile.TemporaryDirectory() as folder:
        for name, table in ("numbers", numbers), ("names", named), ("weighted", weighted):
            table.to_csv(path := Path(folder, "edges.csv"), index=False)
            calls = partial(read_graphs, path), partial(with_pandas, path)
            peaks = list(map(peak_megabytes, calls))
            times = [[seconds(call) for call in calls] for _ in range(args.rounds)]
            ours, theirs = np.median(times, axis=0)
            low, ratio, high = np.quantile([a / b for a, b in times], [0.25, 0.5, 0.75])
            report[name] = {"seconds": [ours, theirs], "ratio": ratio, "megabytes": peaks}
            say(
                f"{name:9} {ours:.2f} s, and pandas {theirs:.2f} "
                f"({ratio:.2f} times, with quartiles {low:.2f} and {high:.2f}); "
                f"{peaks[0]:.0f} MB, and pandas {peaks[1]:.0f} ({peaks[0] / peaks[1]:.2f} times)"
            )
    return report


def seconds(call):
    start = time.process_time()
    call()
    return time.process_time() - start


def communities(n, rng):
    """Four in five edges stay within a class, and one feature of each node hints at its class."""
    y, i = np.arange(n) % CLASSES, rng.integers(n, size=EDGES * n)
    j = rng.integers(n // CLASSES, size=len(i)) * CLASSES
    j += np.where(rng.random(len(i)) < 0.8, y[i], (y[i] + 1) % CLASSES)
    X = rng.standard_normal((n, FEATURES), dtype=np.float32)
    X[np.arange(n), y] += 1
    return Graph(X, np.stack([i, j], axis=1)), y


def one_size(n):
    """A tenth of the nodes train. An epoch's time includes its share of the preparation."""
    import resource  # Linux and macOS only

    small = communities(400, np.random.default_rng(0))
    NodeClassifier("gcn", epochs=30, smooth=False).fit(*small)  # so that imports are not timed
    graph, y = communities(n, np.random.default_rng(0))
    train, model = np.arange(n) < n // 10, NodeClassifier("gcn", epochs=EPOCHS, smooth=False)
    with threadpool_limits(1):
        epoch = seconds(partial(model.fit, graph, y, train)) / EPOCHS
    model.predict(graph)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / 1e6 * (1 if sys.platform == "darwin" else 1024)
    return {"edges": len(graph.edges), "seconds": epoch, "megabytes": megabytes}


def scale(args, say):
    """Each size has a process of its own, whose peak memory is from the graph to the prediction."""
    report = {}
    for n in args.nodes:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            report[n] = pool.apply(one_size, (n,))
        line = "{:,} nodes, {edges:,} edges: {seconds:.3f} s an epoch, {megabytes:,.0f} MB"
        say(line.format(n, **report[n]))
    return report


def main():
    modes = {"training": training, "reading": reading, "scale": scale}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("mode", nargs="?", choices=modes, default="training")
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--rounds", type=int, choices=range(1, 100), metavar="N", default=9)
    parser.add_argument("--nodes", type=int, nargs="+", default=[10**4, 10**5, 10**6])
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    say = partial(print, file=sys.stderr if args.json else sys.stdout, flush=True)
    try:
        with threadpool_limits(1):
            report = modes[args.mode](args, say)
    except ImportError as error:
        parser.error(f'{error}: pip install -e ".[bench]"')
    except InputError as error:
        parser.error(f"{error}. data/README.md says where to get the data")
    machine = {"cpu": cpu(), "blas": blas()}
    print(json.dumps(machine | report) if args.json else ", ".join(machine.values()))


if __name__ == "__main__":
    main()
