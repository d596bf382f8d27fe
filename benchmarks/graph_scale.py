"""How a NodeClassifier's time and memory grow with the edges, on a synthetic graph.

python benchmarks/graph_scale.py [--nodes 10000 100000 1000000] [--conv gcn] [--smooth]

Each size runs in its own process, on one thread. Times are processor times. Memory is the
process's peak, from making the graph to predicting. Linux and macOS only.
"""

import argparse
import multiprocessing
import resource
import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits

from minigcn import Graph, NodeClassifier

CLASSES, FEATURES, EDGES, EPOCHS = 4, 32, 5, 10  # EDGES is for each node


def communities(n, rng):
    """Four in five edges stay within a class, and one feature of each node hints at its class."""
    y, i = np.arange(n) % CLASSES, rng.integers(n, size=EDGES * n)
    j = rng.integers(n // CLASSES, size=len(i)) * CLASSES
    j += np.where(rng.random(len(i)) < 0.8, y[i], (y[i] + 1) % CLASSES)
    X = rng.standard_normal((n, FEATURES), dtype=np.float32)
    X[np.arange(n), y] += 1
    return Graph(X, np.stack([i, j], axis=1)), y


def measure(n, conv, smooth):
    """A tenth of the nodes train. An epoch's time includes its share of the preparation."""
    small = communities(400, np.random.default_rng(0))
    NodeClassifier(conv, epochs=30).fit(*small)  # so that imports are not timed
    graph, y = communities(n, np.random.default_rng(0))
    train, model = np.arange(n) < n // 10, NodeClassifier(conv, epochs=EPOCHS, smooth=smooth)
    with threadpool_limits(1):
        start = time.process_time()
        model.fit(graph, y, train)
        seconds = (time.process_time() - start) / EPOCHS
    accuracy = model.score(graph, y, ~train)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / 1e6 * (1 if sys.platform == "darwin" else 1024)
    return f"| {n:,} | {len(graph.edges):,} | {seconds:.3f} | {megabytes:,.0f} | {accuracy:.1%} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nodes", type=int, nargs="+", default=[10**4, 10**5, 10**6])
    parser.add_argument("--conv", default="gcn")
    parser.add_argument("--smooth", action="store_true")
    args = parser.parse_args()
    print("| Nodes | Edges | Seconds an epoch | Peak MB | Accuracy |\n" + "| --- " * 5 + "|")
    for n in args.nodes:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(pool.apply(measure, (n, args.conv, args.smooth)), flush=True)


if __name__ == "__main__":
    main()
