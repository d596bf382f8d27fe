"""The estimators on edges with their default settings, beside their controls.

python benchmarks/graph_results.py {choice,nodes,learned,links,roles,molecules} [--data FOLDER]
                        [--seeds 5] [--only ROW ...] [--validation] [--set NAME=VALUE ...] [--json]

With --validation no test label is read, and the scores are those of validation data. Use that
with --set to compare settings. docs/nodes_and_links.md has the results.
"""

import argparse
import json
import os
import sys
import time
import warnings
from ast import literal_eval
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.preprocessing import normalize, scale
from sklearn.svm import SVC

from minigcn import (
    DataWarning,
    Graph,
    GraphClassifier,
    InputError,
    LinkPredictor,
    NodeClassifier,
    read_graphs,
)
from minigcn.graphs import Diffuse

DATA = Path(os.environ.get("MINIGCN_DATA", Path(__file__).parents[2] / "shared" / "data"))

# Each task returns its rows: for each name, a function from a seed to a score between 0 and 1.


def choice(data, validation, settings):
    """Accuracy with the graph that is chosen, and with each that could have been."""

    def score(name, edges, seed):
        file = "cora" if "Cora" in name else f"heterophilous/{name.lower()}"
        (graph,), y = read_graphs(data / f"{file}.npz", split=0 if "Cora" in name else seed)
        random = np.random.default_rng(seed).integers(graph.n, size=graph.edges.shape)
        pairs = {"noisy Cora": np.concatenate([graph.edges, random]), "bare Cora": []}
        graph = Graph(graph.X, pairs.get(name, graph.edges), masks=graph.masks)
        model = NodeClassifier(edges=edges, seed=seed, **settings).fit(graph, y)
        return model.score(graph, y, graph.masks["validation" if validation else "test"])

    names = "Cora", "noisy Cora", "bare Cora", "Texas", "Actor"
    ways = "auto", "given", "both", "neighbours", "neither"
    return {f"{name}, {edges}": partial(score, name, edges) for name in names for edges in ways}


def nodes(data, validation, settings, learned=False):
    """Accuracy on Cora's public split: 140 nodes train, 500 validate and 1,000 test."""
    (graph,), y = read_graphs(data / "cora.npz")
    train, held = graph.masks["train"], graph.masks["validation"]
    scored = held if validation else graph.masks["test"]

    def best(predictions):
        chosen = max(predictions, key=lambda p: np.mean(p[held] == y[held]))
        return np.mean(chosen[scored] == y[scored])

    def network(seed, choices=({},), **given):
        models = (NodeClassifier(seed=seed, **given | choice | settings) for choice in choices)
        return best(model.fit(graph, y, train, held).predict(graph) for model in models)

    def propagation(seed):
        known = graph.with_features(np.eye(y.max() + 1)[y] * train[:, None])
        return best(Diffuse(50, a).forward(known)[0].argmax(1) for a in (0.01, 0.05, 0.1, 0.2, 0.5))

    if learned:
        edges = partial(network, conv="learned", smooth=False)
        rows = {"free, frozen": partial(edges, constraint="none", operator_rate=0)}
        decays = [{"operator_decay": decay} for decay in (0, 1e-5, 1e-4, 1e-3)]
        rows["free"] = partial(edges, constraint="none", choices=decays)
        for name in "rows", "stc", "orth", "sym":
            rows[f"{name}, frozen"] = partial(edges, constraint=name, operator_rate=0)
            rows[name] = partial(edges, constraint=name)
        return rows
    rows = {"smooth=False": partial(network, conv="gcn", smooth=False)}
    rows |= {conv: partial(network, conv=conv) for conv in ("gcn", "sage", "gin", "gat", "learned")}
    decays = [{"weight_decay": decay} for decay in (1e-4, 5e-4, 2e-3)]
    rows["no graph"] = partial(network, conv="none", choices=decays)
    return rows | {"label propagation": propagation}


def hide_links(graph, rng):
    """The graph without a tenth of its edges, and those edges with as many unlinked pairs."""
    hidden = rng.permutation(graph.edges)[: len(graph.edges) // 10]
    others = rng.integers(graph.n, size=(2 * len(hidden), 2))
    others = others[graph.with_loops().matrix().toarray()[*others.T] == 0][: len(hidden)]
    pairs = np.concatenate([hidden, others])
    return graph.without(hidden), pairs, np.arange(len(pairs)) < len(hidden)


def links(data, validation, settings):
    """AUC on Cora, with a tenth of the edges hidden. The seed chooses that tenth too."""
    (cora,), _ = read_graphs(data / "cora.npz")

    def score(method, seed):
        rng = np.random.default_rng(seed)
        graph, pairs, y = hide_links(cora, rng)
        if validation:
            graph, pairs, y = hide_links(graph, rng)
        return roc_auc_score(y, method(graph, pairs, seed))

    def network(graph, pairs, seed, **given):
        return LinkPredictor(seed=seed, **given | settings).fit(graph).predict_proba(pairs)

    def dots(Z, pairs):
        return (Z[pairs[:, 0]] * Z[pairs[:, 1]]).sum(axis=1)

    def spread(graph):
        return normalize(Diffuse(2, 0.3).forward(graph.with_features(normalize(graph.X)))[0])

    methods = {
        "default": network,
        "no graph": partial(network, conv="none"),
        "common neighbours": lambda g, pairs, _: dots(g.matrix().toarray(), pairs),
        "cosine of the features": lambda g, pairs, _: dots(normalize(g.X), pairs),
        "cosine of the diffused features": lambda g, pairs, _: dots(spread(g), pairs),
    }
    return {name: partial(score, method) for name, method in methods.items()}


def roles(data, validation, settings):
    """AUC on synthetic graphs with no features, against the pairs that could have been links."""

    def chances(name, rng):
        """(n, n): the chance of each link. The first 400 of 700 nodes are users."""
        n = 700 if name == "users and items" else 400
        sends, receives = rng.integers(6, size=(2, n))
        fame = rng.lognormal(-0.3, 0.8, n)
        if name == "users and items":
            could = np.outer(np.arange(n) < 400, np.arange(n) >= 400)
            return could * np.where(sends[:, None] == sends, 0.15, 0.005) * fame, could
        could, group = ~np.eye(n, dtype=bool), np.arange(n) % 4
        if name == "a cycle of groups":
            return 0.08 * ((group[:, None] + 1) % 4 == group), could
        return could * np.where(sends[:, None] == receives, 0.12, 0.003) * fame, could

    def score(name, method, seed):
        rng = np.random.default_rng(seed + 1000 * validation)
        P, could = chances(name, rng)
        linked = rng.random(P.shape) < P
        edges, others = (rng.permutation(np.argwhere(x)) for x in (linked, could & ~linked))
        count = len(edges) // 10
        graph = Graph(None, edges[count:], nodes=len(P), directed=name != "users and items")
        pairs = np.concatenate([edges[:count], others[:count]])
        return roc_auc_score(np.arange(2 * count) < count, method(graph, pairs, seed))

    def paths(graph, pairs, seed, discount):
        """Those from i to k, back to l and on to j. With `discount`, busy nodes count less."""
        A = graph.matrix().T.toarray()
        S = A / np.outer(A.sum(axis=1).clip(1), A.sum(axis=0).clip(1)) ** (0.5 * discount)
        return (S @ S.T @ A)[*pairs.T]

    methods = {
        "default": lambda g, pairs, s: (
            LinkPredictor(seed=s, **settings).fit(g).predict_proba(pairs)
        ),
        "paths": partial(paths, discount=False),
        "discounted paths": partial(paths, discount=True),
    }
    names = "users and items", "a cycle of groups", "two roles"
    return {f"{x}, {how}": partial(score, x, methods[how]) for x in names for how in methods}


def weisfeiler_lehman(graphs, rounds):
    """For 0 to `rounds` rounds of recolouring, how often each colour is found in each graph."""
    union = Graph.batch(graphs)
    neighbours = np.split(union.senders, np.cumsum(np.bincount(union.receivers))[:-1])
    neighbours += [[]] * (union.n - len(neighbours))
    colours, counts = union.X.argmax(axis=1), []
    for _ in range(rounds + 1):
        counts.append(sparse.csr_array((np.ones(union.n), (union.graph_of, colours))))
        seen = {}
        views = ((own, *sorted(colours[js])) for own, js in zip(colours, neighbours, strict=True))
        colours = np.array([seen.setdefault(view, len(seen)) for view in views])
    return counts


def molecules(data, validation, settings):
    """Accuracy on NCI1, as the mean of ten stratified folds that are the same for every seed."""
    graphs, y = read_graphs(data / "NCI1")
    folds = list(StratifiedKFold(10, shuffle=True, random_state=0).split(y, y))

    def inner(train, share=0.1):
        return train_test_split(train, test_size=share, stratify=y[train], random_state=0)

    if validation:
        folds = [inner(folds[0][0], 0.25)]

    def network(seed, **given):
        scores = []
        for fold, (train, test) in enumerate(folds):
            model = GraphClassifier(seed=10 * seed + fold, **given | settings)
            model.fit([graphs[i] for i in train], y[train])
            scores.append(model.score([graphs[i] for i in test], y[test]))
        return np.mean(scores)

    def tuned(score, choices):
        """Each fold makes its own choice, on a tenth of its training molecules."""
        chosen = [max(choices, key=partial(score, *inner(train))) for train, _ in folds]
        return np.mean([score(*fold, choice) for fold, choice in zip(folds, chosen, strict=True)])

    @cache
    def atom_counts():
        X = scale(np.array([graph.X.sum(axis=0) for graph in graphs], float))

        def score(train, test, C):
            model = LogisticRegression(C=C, max_iter=2000)
            return model.fit(X[train], y[train]).score(X[test], y[test])

        return tuned(score, [0.01, 0.1, 1, 10])

    @cache
    def kernel():
        counts = weisfeiler_lehman(graphs, 7)
        features = {h: normalize(sparse.hstack(counts[: h + 1], "csr")) for h in (3, 5, 7)}
        grams = {h: (X @ X.T).toarray() for h, X in features.items()}

        def score(train, test, choice):
            G, model = grams[choice[0]][:, train], SVC(C=choice[1], kernel="precomputed")
            return model.fit(G[train], y[train]).score(G[test], y[test])

        return tuned(score, [(h, C) for h in grams for C in (3, 10, 100)])

    rows = {"default": network, "no graph": partial(network, conv="none")}
    return rows | {"atom counts": lambda _: atom_counts(), "Weisfeiler-Lehman": lambda _: kernel()}


TASKS = {"choice": choice, "nodes": nodes, "learned": partial(nodes, learned=True)}
TASKS |= {"links": links, "roles": roles, "molecules": molecules}


def setting(text):
    name, _, value = text.partition("=")
    return name, value if value[:1].islower() else literal_eval(value)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", nargs="+", help="the names of the rows to run")
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--set", nargs="+", type=setting, default=[], metavar="NAME=VALUE")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore", DataWarning)  # such as which graph was chosen
    rows = TASKS[args.task](args.data, args.validation, dict(args.set))
    if not set(args.only or ()) <= set(rows):
        parser.error(f"the rows are: {'; '.join(rows)}")

    report = {}
    for name in args.only or rows:
        start = time.process_time()
        scores = report[name] = [100 * float(rows[name](seed)) for seed in range(args.seeds)]
        line = f"{name:36}{np.mean(scores):6.1f} ± {np.std(scores):.1f}"
        line += f"{(time.process_time() - start) / args.seeds:8.1f} s a seed"
        print(line, file=sys.stderr if args.json else sys.stdout, flush=True)
    if args.json:
        print(json.dumps(report))


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(f"{error}. data/README.md says where to get the data")
