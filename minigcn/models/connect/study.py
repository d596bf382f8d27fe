"""A learned graph, and what to judge it by: its rivals' errors, and its links' stability.

Which pairs of columns vary together by more than chance?

Any method finds some graph in noise, and resampling the same rows finds the same accidents again.
So a link must also pass this test, which knows nothing of how the graph was learned.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from minigcn.errors import InputError, some
from minigcn.models.connect import matrices
from minigcn.models.connect.learner import GraphLearner, as_nodes
from minigcn.models.connect.matrices import BLOCKS, FOLDS, Method, moments, root_mean, validate
from minigcn.models.links import Links, named_edges, signs_of_links
from minigcn.progress import counted
from minigcn.tables.measurements import Measurements

FEWEST_SAMPLES = 10
RIDGES = {s: partial(matrices.ridge, strength=s) for s in 10 ** np.arange(-4, 2.1, 0.5)}
NO_GRAPH = (
    "There is no graph to be read: no two nodes vary together in the same row by more than chance."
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


def study_table(learner: GraphLearner, table: Measurements, refits: int) -> Connections:
    """`study` for a table. Its rows are put in order, and each site is moved to the same mean."""
    if len(table.names) < 2:
        raise InputError(f"a graph needs two or more columns of numbers, got {some(table.names)}")
    keys = [x for x in (table.times, table.sites) if x is not None]
    order = np.lexsort([np.arange(len(table.values)), *keys])
    X = as_nodes(table.values - site_offsets(table))
    found = study(learner, X[order], table.names, refits)
    found.learner.codes_ = table.codes
    return found


def site_offsets(table: Measurements) -> np.ndarray:
    """(rows, n): how far each row's site lies from the mean of all sites.

    Sites that differ in two columns would link them, even if within each site the link is opposite.
    """
    if table.sites is None:
        return np.zeros(table.values.shape)
    import pandas as pd

    V = pd.DataFrame(table.values)
    return (V.groupby(table.sites).transform("mean") - V.mean()).fillna(0).to_numpy()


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
    train = Z[~held_out]
    tried = validate(methods, train, learner.progress) if len(methods) > 1 else {}
    constraint, sparsity = min(methods, key=lambda setting: tried.get(setting, 0))
    method = methods[constraint, sparsity]
    trained = partial(matrices.learned, constraint=constraint, sparsity=sparsity, seed=learner.seed)
    errors = _errors(trained, train, Z[held_out])
    validation = {name: min(e for (c, _), e in tried.items() if c == name) for name, _ in tried}

    chosen = {"constraint": constraint, "sparsity": sparsity, "as_is": True}
    final = GraphLearner(**learner.get_params() | chosen).fit(X, names=names)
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
    columns, alone = [names[i] for i in units.kept.tolist()], np.flatnonzero(~allowed.any(axis=1))
    notes = [] if edges else [NO_GRAPH]
    if edges and alone.size:
        listed = some([columns[i] for i in alone])
        notes.append(f"These vary with no other node in the same row, beyond chance: {listed}.")
    if X.shape[2] == 1 and (delayed := followers(Z, alone)):
        listed = some([f"{columns[i]} follows {columns[j]} by {d}" for i, j, d in delayed], 5)
        notes.append(f"But some are linked after a delay, in rows: {listed}. Use minigcn forecast.")
    links = Links(list(names), edges, " ".join(notes))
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


# Any method finds some graph in noise, and resampling the same rows finds the same accidents again.
# So a link must also pass a test against chance, which knows nothing of how the graph was learned.

LONGEST_DELAY = 48  # in rows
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


def followers(Z: np.ndarray, alone: np.ndarray) -> list[tuple[int, int, int]]:
    """Each (i, j, d) where column i follows j after d rows, and one of the two is `alone`."""
    (rows, n), found = Z.shape, dict[tuple[int, int], int]()
    delays = range(1, min(LONGEST_DELAY, rows // 4) + 1)
    for X in (Z, np.diff(Z, axis=0)) if alone.size else ():
        R = np.nan_to_num(np.column_stack([_centred_ranks(x) for x in X.T]))
        sizes, best = np.zeros((n, n)), np.ones((n, n), int)  # [i, j]: how i best follows j
        for d in delays:
            products = np.zeros((n, n))
            products[alone], products[:, alone] = R[d:, alone].T @ R[:-d], R[d:].T @ R[:-d, alone]
            best[np.abs(products) > sizes] = d
            sizes = np.maximum(sizes, np.abs(products))
        np.fill_diagonal(sizes, 0)
        for one in alone.tolist():
            for i, j in ((one, int(sizes[one].argmax())), (int(sizes[:, one].argmax()), one)):
                d = int(best[i, j])
                p = p_values(np.column_stack([X[d:, i], X[:-d, j]]))[0, 1]
                if i != j and p < FALSE_ALARMS / (2 * n * n * len(delays)):
                    found.setdefault((i, j), d)
    return [(i, j, d) for (i, j), d in found.items()]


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
    known = np.sort(z[~np.isnan(z)])
    places = np.searchsorted(known, z, "left") + np.searchsorted(known, z, "right")
    return np.where(np.isnan(z), np.nan, places / max(len(known), 1) - 1)
