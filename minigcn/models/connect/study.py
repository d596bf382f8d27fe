"""A learned graph, and what to judge it by: rivals' errors, refits, and a test against chance."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from minigcn.errors import InputError, some
from minigcn.models.connect import matrices
from minigcn.models.connect.learner import GraphLearner
from minigcn.models.connect.matrices import BLOCKS, FOLDS, moments, root_mean, validate
from minigcn.models.links import Links, named_edges, signs_of_links
from minigcn.progress import counted

FEWEST_SAMPLES = 10
RIDGES = {s: partial(matrices.ridge, strength=s) for s in 10 ** np.arange(-4, 2.1, 0.5)}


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
    groups: np.ndarray | None = None,
) -> Connections:
    """X is (samples, nodes, features). `groups` numbers each sample's group, in order from 0."""
    if len(X) < FEWEST_SAMPLES:
        raise InputError(f"testing a graph needs at least {FEWEST_SAMPLES} rows, got {len(X)}")
    # Neighbouring rows are alike, so rows are held out and resampled in whole groups or in blocks.
    if groups is None or groups[-1] + 1 < BLOCKS // 2:
        groups = np.arange(len(X)) * min(BLOCKS, len(X)) // len(X)
    units, methods = learner._plan(X)
    Z, blocks = units.columns(X), np.repeat(groups, X.shape[2])
    rng = np.random.default_rng(learner.seed)

    # Groups often come in a repeating order, so every fifth group could be all of one class.
    held_out = (rng.permutation(groups[-1] + 1) % FOLDS == 0)[blocks]
    train, test = Z[~held_out], Z[held_out]
    (constraint, sparsity), tried = validate(methods, train, learner.progress)
    validation = {name: min(e for (c, _), e in tried.items() if c == name) for name, _ in tried}
    mean, S = moments(train)
    rivals = {
        "graph": matrices.learned(S, constraint, sparsity, learner.seed),
        "mean": np.zeros_like(S),
        "neighbour": matrices.best_neighbour(S),
        "ridge": matrices.ridge(S, validate(RIDGES, train)[0]),
    }
    errors = {k: root_mean(matrices.squared_errors(A, test - mean)) for k, A in rivals.items()}

    chosen = {"constraint": constraint, "sparsity": sparsity, "as_is": True}
    final = GraphLearner(**learner.get_params() | chosen).fit(X, names=names)
    # The test needs each feature's samples in order, and Z has each sample's features together.
    allowed = beyond_chance(np.concatenate([Z[f :: X.shape[2]] for f in range(X.shape[2])]))

    again, start = [], moments(Z)
    rows = np.split(np.arange(len(Z)), np.flatnonzero(np.diff(blocks)) + 1)
    for _ in counted(range(refits), refits, "refit", learner.progress):
        drawn = np.concatenate([rows[b] for b in rng.integers(len(rows), size=len(rows))])
        S = moments(Z[drawn], start, rounds=3)[1]
        again.append(signs_of_links(methods[constraint, sparsity](S) * allowed))

    A, columns = final.network_.A[0], [names[i] for i in units.kept.tolist()]
    edges = named_edges(A, columns, signs_of_links(A * allowed), again)
    for copy, original in units.copies:
        sign, stability = float(np.sign(units.scale[copy])), 1.0 if refits else None
        edge = {"to": names[copy], "from": names[original], "weight": sign, "stability": stability}
        edges.append(edge)
    edges.sort(key=lambda edge: -abs(edge["weight"]))
    notes = [] if edges else ["There is no graph to be read."]
    if alone := [columns[i] for i in np.flatnonzero(~allowed.any(axis=1))]:
        notes.append(f"These vary with no other in the same row, beyond chance: {some(alone)}.")
        notes.append("To look for links that act after a delay, use minigcn forecast.")
    return Connections(Links(list(names), edges, " ".join(notes)), errors, validation, final)


# Any method finds some graph in noise, and resampling the same rows finds the same accidents again.
# So a link must also pass a test against chance, which knows nothing of how the graph was learned.

FALSE_ALARMS = 0.01  # the chance of finding any link at all among independent columns
LINK_LEVEL = 0.05  # the test for one more link, between two columns that are known to have some


def beyond_chance(Z: np.ndarray) -> np.ndarray:
    """(n, n): True for the pairs of columns of Z (rows, n) that may be linked."""
    # Columns that drift give few independent rows. Their steps from row to row give many more.
    p = 2 * np.minimum(p_values(Z), p_values(np.diff(Z, axis=0)))
    np.fill_diagonal(p, 1)
    pairs = len(p) * (len(p) - 1) / 2
    related = (p < FALSE_ALARMS / pairs).any(axis=1)  # Bonferroni's correction
    return np.outer(related, related) & (p < LINK_LEVEL)


def p_values(Z: np.ndarray) -> np.ndarray:
    """(n, n): how often two independent columns would have so large a rank correlation r.

    Neighbouring rows are often alike, which multiplies the variance of r by Σₜ ρᵢ(t) ρⱼ(t), where
    ρ(t) is a column's correlation with itself t rows later (Bartlett's formula). We divide the
    number of rows by that. Then atanh(r) is nearly normal, with variance 1 / (rows − 3).
    """
    from scipy.special import erfc

    R = np.column_stack([_centred_ranks(z) for z in Z.T])
    r, rows = matrices.correlations(R)
    power = np.abs(np.fft.fft(np.nan_to_num(R), axis=0)) ** 2  # the Fourier transform of ρ
    power /= np.maximum(power.mean(axis=0), 1e-30)
    # A table that is sorted by a column only seems to drift: its rows are not in order of time.
    power[:, [_is_sorted(z) for z in R.T]] = 1
    rows = rows / np.maximum(power.T @ power / len(R), 1)
    z = np.arctanh(np.abs(r).clip(max=0.999)) * np.sqrt((rows - 3).clip(0) / 1.06)  # 1.06 for ranks
    # Two columns that are nearly always 0 get a large r from one or two coincidences. With m of
    # them, |Σ xy| / √(Σ x²y²) is about √m, so we let z be little more than that.
    R = np.nan_to_num(R)
    z = np.minimum(z, 1.7 * np.abs(R.T @ R) / np.sqrt((R**2).T @ R**2 + 1e-30))
    return erfc(z / np.sqrt(2))


def _is_sorted(z: np.ndarray) -> bool:
    steps = np.diff(z[~np.isnan(z)])
    return bool((steps >= 0).all() or (steps <= 0).all())


def _centred_ranks(z: np.ndarray) -> np.ndarray:
    """Each value's place among the known ones, from −1 to 1. Equal values share their place."""
    _, which, counts = np.unique(z, return_inverse=True, return_counts=True)  # NaN comes last
    places = (2 * np.cumsum(counts) - counts)[which]  # twice the middle of each run of equals
    return np.where(np.isnan(z), np.nan, places / max(np.sum(~np.isnan(z)), 1) - 1)
