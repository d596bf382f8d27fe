"""`connect` and `GraphLearner` beside the plain statistical methods, for the docs' tables.

    python benchmarks/connect.py speed los_speed.csv                  beside GraphicalLassoCV
    python benchmarks/connect.py bones DATA BONES [DATA BONES ...]    true bones among the links
    python benchmarks/connect.py few TRAIN TEST [TRAIN TEST ...]      the error from 20 samples
    python benchmarks/connect.py fill temperature.csv stations.csv    Molène, with cells hidden
    python benchmarks/connect.py noise                                false alarms (synthetic)

BONES is a file or a layout's name, or - if DATA has bones of its own.
"""

import argparse
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import minimum_spanning_tree
from sklearn.covariance import GraphicalLassoCV
from threadpoolctl import threadpool_limits

import minigcn
from minigcn.actions.connections import movements
from minigcn.cli.output import markdown
from minigcn.models.connect import matrices
from minigcn.models.connect.study import RIDGES, beyond_chance
from minigcn.tables.measurements import measurements


def speed(args):
    """Processor time on one core, from the file to the graph. `connect` also does its 20 refits."""

    def peer(path):
        table = pd.read_csv(path)
        GraphicalLassoCV().fit((table - table.mean()) / table.std())

    seconds = {}
    for name, run in (("connect", minigcn.connect), ("GraphicalLassoCV", peer)):
        with threadpool_limits(1):
            start = time.process_time()
            run(args.paths[0])
        seconds[name] = time.process_time() - start
        print(f"{name}: {seconds[name]:.1f} s")
    print(f"connect is {seconds['GraphicalLassoCV'] / seconds['connect']:.1f} times as fast")


def spread(errors):
    return f"{np.mean(errors):.3f} ± {np.std(errors, ddof=1):.3f}"


def as_columns(data):
    """(frames · axes, joints): each coordinate of each frame is a sample. Gaps are left out."""
    X = movements(data)
    Z = X.mT.reshape(-1, X.shape[1])
    return Z[~np.isnan(Z).any(axis=1)]


def lasso(S, alpha):
    """The graphical lasso on correlations R, as a regression of each node on the others.

    P minimises tr(R P) − log det P + α Σ|Pᵢⱼ|, summed off the diagonal. It is found by ADMM, since
    scikit-learn's solver gives up on nodes as alike as these when α is small.
    """
    d, I = np.sqrt(np.diag(S)), np.eye(len(S))
    R, P, U, rho = S / np.outer(d, d), I, 0 * I, alpha / 10
    for _ in range(20_000):
        values, Q = np.linalg.eigh(rho * (P - U) - R)
        smooth, before = Q * (values + np.sqrt(values**2 + 4 * rho)) / (2 * rho) @ Q.T, P
        P = np.sign(smooth + U) * (np.abs(smooth + U) - (1 - I) * alpha / rho).clip(0)
        U = U + smooth - P
        if max(np.abs(smooth - P).max(), np.abs(P - before).max()) < 1e-5 * P.max():
            P = P / np.outer(d, d)
            return I - P / np.diag(P)[:, None]
    raise RuntimeError(f"the graphical lasso did not converge at α = {alpha}")


LASSOS = {a: partial(lasso, alpha=a) for a in (0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 0.6)}


def tuned(methods, Z):
    """The one of `methods` that does best on validation rows of Z."""
    return methods[matrices.validate(methods, Z)[0]]


def bones_found(data):
    """For each method, the true bones among its strongest links. It names as many as there are."""
    B, count, Z = data.layout.adjacency(), len(data.layout.bones), as_columns(data)
    S, r, at = np.cov(Z.T), np.abs(np.corrcoef(Z.T)), data.layout.joints.index

    def in_matrix(strengths):
        return int(B.flat[np.argsort(-np.triu(strengths, 1), axis=None)[:count]].sum())

    def in_partial_correlations(A):
        return in_matrix(np.abs(A * A.T))

    def in_edges(edges):
        return int(sum(B[at(edge["to"]), at(edge["from"])] for edge in edges[:count]))

    links, free = (minigcn.connect(data, refits=0, constraint=c).links for c in ("rows", "none"))
    return {
        "bones": count,
        "`connect`": in_edges(links.edges),
        "its spanning tree": in_edges(links.tree()),
        "`--constraint none`": in_edges(free.edges),
        "correlation": in_matrix(r),
        "spanning tree of correlation": int(B[minimum_spanning_tree(2 - r).nonzero()].sum()),
        "partial correlation": in_partial_correlations(matrices.ridge(S, 0)),
        "graphical lasso": max(in_partial_correlations(method(S)) for method in LASSOS.values()),
    }


def bones(args):
    found = [
        bones_found(minigcn.read_dataset(path, bones=None if b == "-" else b, row_labels=True))
        for path, b in zip(args.paths[::2], args.paths[1::2], strict=True)
    ]
    print(markdown([("", *args.paths[::2]), *((k, *(x[k] for x in found)) for k in found[0])]))


def few(args):
    """Every method gets the same samples to train on, and as many more to choose its setting."""
    paths, seeds, samples = args.paths, args.seeds or 10, args.samples
    rows_at, free_at = (partial(matrices.learned, constraint=c) for c in ("rows", "none"))
    rivals = {
        "rows": [partial(rows_at, sparsity=s) for s in (0, 0.001, 0.01)],
        "free, with L1": [partial(free_at, sparsity=s) for s in (0, 0.003, 0.03, 0.1, 0.3)],
        "ridge": list(RIDGES.values()),
    }
    rows = [("", *rivals, "seeds in which rows beats ridge")]
    for pair in zip(paths[::2], paths[1::2], strict=True):
        train, test = (as_columns(minigcn.read_dataset(path)) for path in pair)
        train, test, errors = train / train.std(), test / train.std(), {name: [] for name in rivals}
        for seed in range(seeds):
            Z, validation = np.random.default_rng(seed).choice(train, (2, samples), replace=False)
            for name, methods in rivals.items():
                tried = (method(Z.T @ Z / samples) for method in methods)
                A = min(tried, key=lambda A, V=validation: np.mean((V @ A.T - V) ** 2))
                errors[name].append(np.sqrt(np.mean((test @ A.T - test) ** 2)) / test.std())
        wins = np.less(errors["rows"], errors["ridge"]).sum()
        rows.append((pair[0], *map(spread, errors.values()), f"{wins} of {seeds}"))
    print(markdown(rows))


def fill(args):
    """Hide a tenth of the known cells. Each method sees only the rest, and is tuned on those."""
    table, errors = measurements(args.paths[0]), {}
    places = pd.read_csv(args.paths[1], index_col=0).loc[table.names, ["x", "y"]].to_numpy()
    nearest = np.linalg.norm(places[:, None] - places, axis=2).argsort(axis=1)[:, 1:]
    for seed in range(args.seeds or 10):
        hidden = np.random.default_rng(seed).random(table.values.shape) < 0.1
        X = np.where(hidden, np.nan, table.values)
        centre, scale = np.nanmean(X, axis=0), np.nanstd(X, axis=0)
        Z = (X - centre) / scale
        mean, S = matrices.moments(Z)
        around = X[:, nearest]  # (hours, stations, the others from near to far)
        three = np.where(np.cumsum(~np.isnan(around), axis=2) <= 3, around, np.nan)
        guesses = {"`GraphLearner`": minigcn.GraphLearner().fit(X).fill(X)}
        for name, method in (
            ("ridge", tuned(RIDGES, Z)),
            ("graphical lasso", tuned(LASSOS, Z)),
            ("spanning tree of correlation", on_a_tree),
        ):
            guesses[name] = centre + scale * (mean + matrices.filled(method(S), Z - mean))
        guesses["the three nearest stations that have a value"] = np.nanmean(three, axis=2)
        guesses["the station's mean"] = centre
        for name, guess in guesses.items():
            misses = (guess - table.values)[hidden]
            errors.setdefault(name, []).append(matrices.root_mean(misses**2))
    print(markdown([("", "error in °C"), *((name, spread(e)) for name, e in errors.items())]))


def on_a_tree(S):
    """Regress each node on its neighbours in the spanning tree of the strongest correlations."""
    d, A = np.sqrt(np.diag(S)), np.zeros_like(S)
    tree = minimum_spanning_tree(2 - np.abs(S / np.outer(d, d))).toarray()
    for i, near in enumerate(tree + tree.T > 0):
        A[i, near] = np.linalg.solve(S[np.ix_(near, near)], S[near, i])
    return A


def noise(args):
    """How often the test against chance lets any link through, among 20 independent columns."""
    seeds = args.seeds or 200
    kinds = {
        "normal": lambda rng, shape: rng.normal(size=shape),
        "heavy tails": lambda rng, shape: rng.standard_cauchy(shape),
        "random walks": lambda rng, shape: rng.normal(size=shape).cumsum(axis=0),
        "0 or 1, with 5% ones": lambda rng, shape: 1.0 * (rng.random(shape) < 0.05),
    }
    rows = [(f"of {seeds} tables", "30 rows", "300 rows")]
    for name, draw in kinds.items():
        tables = (
            [draw(np.random.default_rng(s), (n, 20)) for s in range(seeds)] for n in (30, 300)
        )
        rows.append((name, *(sum(beyond_chance(Z).any() for Z in each) for each in tables)))
    print(markdown(rows))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    tables = {table.__name__: table for table in (speed, bones, few, fill, noise)}
    parser.add_argument("table", choices=tables)
    parser.add_argument("paths", nargs="*")
    parser.add_argument("--seeds", type=int, help="default: 200 for noise, and otherwise 10")
    parser.add_argument("--samples", type=int, default=20, help="for few (default 20)")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    tables[args.table](args)


if __name__ == "__main__":
    main()
