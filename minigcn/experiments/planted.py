"""Data with a known graph hidden in it, to see whether training finds that graph.

Every node has its own label. With one label a sample, a readout that flattens the nodes could
undo any shuffle of A's rows, and no amount of data would tell which row is which.
"""

from dataclasses import dataclass

import numpy as np

from minigcn.errors import InputError
from minigcn.models.edges.links import auc
from minigcn.settings import number, valid


@dataclass(frozen=True, eq=False)
class Planted:
    """Features that are pure noise, and labels that depend on them only through A X W."""

    X: np.ndarray  # (samples, nodes, features), independent and standard normal
    labels: np.ndarray  # (samples, nodes): where the largest entry is in each row of A X W
    A: np.ndarray  # (nodes, nodes): A[i, j] is what node i takes from node j
    W: np.ndarray  # (features, classes)


def make_planted(
    nodes: int = 20,
    degree: int = 2,
    samples: int = 500,
    features: int = 4,
    classes: int = 3,
    seed: int = 0,
) -> Planted:
    """Hide a random directed graph with no self-loops in synthetic data.

    Each node takes from `degree` others and gives to as many, with weight 1 / degree. So A's rows
    and columns all sum to 1. W's columns are orthonormal, so the classes are equally likely.
    More samples from the same seed extend the data, and leave the graph as it is.
    """
    sizes = {"nodes": nodes, "degree": degree, "samples": samples, "classes": classes}
    for name, size in sizes.items():
        valid(name, size, number(2, low=2 if name in ("nodes", "classes") else 1))
    valid("seed", seed, number(0, low=0))
    if degree >= nodes:
        raise InputError(f"a node has only {nodes - 1} others to link to, but degree is {degree}")
    if classes > features:
        raise InputError(f"{classes} classes need {classes} features or more, got {features}")

    rng = np.random.default_rng(seed)
    A = _regular_graph(nodes, degree, rng) / degree
    W, _ = np.linalg.qr(rng.standard_normal((features, classes)))
    X = rng.standard_normal((samples, nodes, features))
    return Planted(X, (A @ X @ W).argmax(axis=-1), A, W)


def _regular_graph(nodes: int, degree: int, rng: np.random.Generator) -> np.ndarray:
    """(nodes, nodes) of 0 and 1: a ring, shuffled by swaps that keep every node's two degrees."""
    to = np.repeat(np.arange(nodes), degree)
    source = (to + np.tile(np.arange(1, degree + 1), nodes)) % nodes
    B = np.zeros((nodes, nodes))
    B[to, source] = 1
    for e, f in rng.integers(len(to), size=(10 * len(to), 2)):
        (i, k), (j, m) = to[[e, f]], source[[e, f]]
        if i != m and k != j and not B[i, m] and not B[k, j]:
            B[i, j], B[k, m], B[i, m], B[k, j] = 0, 0, 1, 1
            source[e], source[f] = m, j
    return B


def edge_auc(scores: np.ndarray, A: np.ndarray) -> float:
    """The chance that an edge of A (n, n) gets a higher score than a non-edge. A tie counts half.

    It is 1 if some threshold on `scores` (n, n) gives exactly A's edges, and about ½ for a guess.

    >>> edge_auc([[0.1, 0.9], [0.3, 0.2]], [[0, 1], [1, 0]])
    1.0
    """
    scores, edges = np.asarray(scores, dtype=float), np.asarray(A) != 0
    if scores.shape != edges.shape:
        raise InputError(f"expected scores of A's shape {edges.shape}, got {scores.shape}")
    if np.isnan(scores).any():
        raise InputError("the scores hold NaN")
    if edges.all() or not edges.any():
        raise InputError("A needs at least one edge and one non-edge")
    return auc(scores.ravel(), edges.ravel().astype(int))
