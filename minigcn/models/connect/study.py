"""A learned graph, and what to judge it by: its rivals' errors, and its links' stability."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from minigcn.errors import InputError, some
from minigcn.models.connect import matrices
from minigcn.models.connect.chance import beyond_chance
from minigcn.models.connect.gaps import moments
from minigcn.models.connect.learner import GraphLearner
from minigcn.models.connect.matrices import BLOCKS, FOLDS, Method, root_mean, validate
from minigcn.models.links import Links, named_edges, signs_of_links
from minigcn.progress import counted

FEWEST_SAMPLES = 10
RIDGES = {s: partial(matrices.ridge, strength=s) for s in 10 ** np.arange(-4, 2.1, 0.5)}
NO_GRAPH = (
    "There is no graph to be read: no two nodes vary together by more than chance. They are "
    "independent, or there are too few rows to tell."
)


@dataclass(frozen=True)
class Connections:
    """What `minigcn.connect` found.

    Attributes
    ----------
    links : Links
        Its `edges` are empty if there is no graph to be read, and then its `note` says so.
    errors : dict
        For "graph", "mean", "neighbour" and "ridge", the root mean square error of predicting each
        node from the others, on held-out rows. It is in deviations, so the mean gets about 1.
    validation : dict
        The validation error of each constraint that was tried, if there was a choice.
    learner : GraphLearner
        Fitted to all the rows, with the settings that validation chose.
    """

    links: Links
    errors: dict[str, float]
    validation: dict[str, float]
    learner: GraphLearner


def study(
    learner: GraphLearner,
    X: np.ndarray,
    names: Sequence[Any],
    refits: int,
    clips: np.ndarray | None = None,
) -> Connections:
    """X is (samples, nodes, features). `clips` numbers each sample's clip, in order from 0."""
    if len(X) < FEWEST_SAMPLES:
        raise InputError(f"testing a graph needs at least {FEWEST_SAMPLES} rows, got {len(X)}")
    # Neighbouring rows are alike, so rows are held out and resampled in whole clips or in blocks.
    if clips is None or clips[-1] + 1 < BLOCKS // 2:
        clips = np.arange(len(X)) * min(BLOCKS, len(X)) // len(X)
    units, methods = learner._plan(X)
    Z, blocks = units.columns(X), np.repeat(clips, X.shape[2])
    rng = np.random.default_rng(learner.seed)

    # Clips often come in a repeating order, so every fifth clip could be all of one class.
    held_out = (rng.permutation(clips[-1] + 1) % FOLDS == 0)[blocks]
    train = Z[~held_out]
    tried = validate(methods, train, learner.progress) if len(methods) > 1 else {}
    constraint, sparsity = min(methods, key=lambda setting: tried.get(setting, 0))
    method = methods[constraint, sparsity]
    errors = _errors(method, train, Z[held_out])
    validation = {name: min(e for (c, _), e in tried.items() if c == name) for name, _ in tried}

    final = GraphLearner(constraint, sparsity=sparsity, scaling=learner.scaling, seed=learner.seed)
    final.fit(X, names=names)
    # The test needs each feature's samples in order, and Z has each sample's features together.
    allowed = beyond_chance(np.concatenate([Z[f :: X.shape[2]] for f in range(X.shape[2])]))

    def signs(A: np.ndarray) -> np.ndarray:
        """The links among the columns, and those of the duplicates, as a matrix on the nodes."""
        found = np.zeros((len(names), len(names)), np.int8)
        found[np.ix_(units.kept, units.kept)] = signs_of_links(A * allowed)
        for copy, original in units.copies:
            found[original, copy] = np.sign(units.scale[copy])
        return found

    again, start = [], moments(Z)
    rows = np.split(np.arange(len(Z)), np.flatnonzero(np.diff(blocks)) + 1)
    for _ in counted(range(refits), refits, "refit", learner.progress):
        drawn = np.concatenate([rows[b] for b in rng.integers(len(rows), size=len(rows))])
        again.append(signs(method(moments(Z[drawn], start, rounds=3)[1])))

    A = final.operators_[0]
    for copy, original in units.copies:
        A[original, copy] = A[copy, original]  # so that a duplicate's link has the full weight
    edges = named_edges(A, names, signs(final.network_.A[0]), again)
    alone = [names[i] for i in units.kept[~allowed.any(axis=1)].tolist()]
    note = f"These vary with no other node by more than chance: {some(alone)}." * bool(alone)
    links = Links(list(names), edges, note if edges else NO_GRAPH)
    return Connections(links, errors, validation, final)


def _errors(method: Method, train: np.ndarray, test: np.ndarray) -> dict[str, float]:
    """The graph's error on the test rows, and its rivals'. Ridge chooses its λ by validation."""
    by_strength = validate(RIDGES, train)
    rivals: dict[str, Method] = {
        "graph": method,
        "mean": np.zeros_like,
        "neighbour": matrices.best_neighbour,
        "ridge": RIDGES[min(RIDGES, key=by_strength.__getitem__)],
    }
    mean, S = moments(train)
    return {k: root_mean(matrices.squared_errors(f(S), test - mean)) for k, f in rivals.items()}
