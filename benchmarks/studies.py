"""The studies of docs/results.md that no command makes.

    python benchmarks/studies.py tuned SBU       the graph and its controls, each tuned for itself
    python benchmarks/studies.py methods SBU     the paper's comparison of methods
    python benchmarks/studies.py few SBU         the constraints, with a few clips of each class
    python benchmarks/studies.py planted         whether a learned graph shows planted links

`few` needs scikit-learn, and takes --test in place of folds.
"""

import argparse
import warnings
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

import minigcn
from minigcn import plots
from minigcn.cli.output import markdown, mean_and_spread
from minigcn.experiments.controls import CONTROLS, compare, with_controls
from minigcn.experiments.folds import assign_folds, fold_numbers, splits
from minigcn.experiments.sweep import Run, sweep
from minigcn.models.recipes import make_recipe
from minigcn.plots.results import comparison
from minigcn.skeletons.layouts import SBU
from minigcn.skeletons.synthetic import make_pairs

CANDIDATES = (
    {},
    {"rate": 0.03},
    {"rate": 0.1},
    {"rate": 0.03, "weight_decay": 0.01},
    {"epochs": 200},
    {"epochs": 200, "rate": 0.03},
)
METHODS = {
    "learned, `orth+stc`": {},
    "learned, `none`": {"constraint": "none"},
    "learned, `orth+stc`, I − Aₖ": {"differential": True},
    "frozen, `orth+stc`": {"operator_rate": 0},
    "LPM, `orth+stc`": {"operator": "lpm"},
    "HPM, `orth+stc`": {"operator": "hpm"},
    "GCNConv": {"operator": "gcn"},
    "SGC, two hops": {"operator": "sgc", "K": 2},
    "ChebyNet, K = 4": {"operator": "cheb"},
    "ARMA, two stacks": {"operator": "arma", "K": 2},
    "no graph": {"operator": "identity"},
    "linear": {"operator": "linear"},
    "MLP": {"operator": "mlp"},
}
DECAYS = ((0.003, 0.0), (0.01, 0.01), (0.05, 0.05), (0.15, 0.15))  # of the weights, and of Â
CONSTRAINTS = ("none", "sym", "stc", "orth", "sym+orth", "orth+stc")


def table(recipes, results, data, seeds, out):
    """Each recipe's accuracy, and the first one's lead over it. With `out`, a figure too."""
    methods, leads = compare(recipes, results, data.classes)
    if out:
        plots.save(comparison(methods, data.name), out / "accuracies.png")
    rows = [("", "accuracy", "parameters", "the first row's lead")]
    for name, m in methods.items():
        accuracy = mean_and_spread(m["accuracy"], m["std"], seeds, len(m["failed"]))
        rows.append((name, accuracy, m["parameters"], leads.get(name, "")))
    return markdown(rows)


def tuned(data, args):
    """Nested cross-validation: no fold has a say in the settings with which it is tested.

    For each test fold, every other fold validates a model that was trained on neither. Folds f and
    g validate for each other, so one model serves both.
    """
    arms, folds, numbers = (
        with_controls(make_recipe("pooled")),
        assign_folds(data),
        fold_numbers(data),
    )
    pairs = [(f, g) for f in numbers for g in numbers if f < g]

    def part(which):
        return replace(data, clips=tuple(compress(data.clips, which)))

    inner = {
        (f, g): (part(~np.isin(folds, (f, g))), part(np.isin(folds, (f, g)))) for f, g in pairs
    }
    outer, seeds, results = splits(data, numbers), range(args.seeds or 5), {}
    for name, arm in arms.items():
        tried = [make_recipe(arm, **settings) for settings in CANDIDATES]
        found = sweep(
            inner, [Run(r, pair, 0) for r in tried for pair in pairs], args.jobs, args.out
        )
        right = np.zeros((len(tried), len(numbers)))  # validation clips, for each test fold
        for run, result in found.items():
            for i, f in enumerate(numbers):
                if f in run.fold and not result.failure:
                    others = folds[np.isin(folds, run.fold)] != f
                    right[tried.index(run.recipe), i] += result.correct[others].sum()
        best = dict(zip(numbers, right.argmax(axis=0), strict=True))
        print(name, "chose", [CANDIDATES[i] for i in best.values()], flush=True)
        runs = [Run(tried[i], f, seed) for f, i in best.items() for seed in seeds]
        for run, result in sweep(outer, runs, args.jobs, args.out).items():
            results[replace(run, recipe=arm)] = result
    print(table(arms, results, data, len(seeds), args.out))


def methods(data, args):
    """Every fold, with the default recipe."""
    recipes = {name: make_recipe(**settings) for name, settings in METHODS.items()}
    by_fold, seeds = splits(data, fold_numbers(data)), range(args.seeds or 2)
    runs = [Run(r, f, seed) for r in recipes.values() for f in by_fold for seed in seeds]
    print(
        table(recipes, sweep(by_fold, runs, args.jobs, args.out, True), data, len(seeds), args.out)
    )


def few(data, args):
    """The pooled recipe, with no augmentation. Each seed draws its clips, and takes the next fold.

    Every model tries four decays, and keeps the best on the training clips that were not drawn.
    """
    from sklearn.linear_model import LogisticRegression

    recipe, bones = make_recipe("pooled", views="none", jitter=0), data.layout.adjacency()
    arms = {name: {"constraint": name} for name in CONSTRAINTS} | CONTROLS

    def arrays(train, test):
        model = minigcn.ActionModel(recipe=recipe, epochs=1).fit(train)
        return [
            (model.features(x)[:, 0], np.array([c.label for c in x.clips])) for x in (train, test)
        ]

    def accuracies(train, test, count, seed):
        (X, y), rng = train, np.random.default_rng([seed, count])
        drawn = np.zeros(len(y), bool)
        for label in np.unique(y):
            drawn[rng.permutation(np.flatnonzero(y == label))[:count]] = True

        def best(models, shape=np.asarray):
            fitted = [model.fit(shape(X[drawn]), y[drawn]) for model in models]
            chosen = max(fitted, key=lambda model: model.score(shape(X[~drawn]), y[~drawn]))
            return 100 * chosen.score(shape(test[0]), test[1])

        given = {"recipe": recipe, "adjacency": bones, "scaling": "shared", "seed": seed}
        for arm in arms.values():
            settings = (given | arm | {"weight_decay": W, "operator_decay": A} for W, A in DECAYS)
            yield best(minigcn.GCNClassifier(**one) for one in settings)
        size = (X[drawn] - X[drawn].mean(axis=0)).std()  # the one scale that the networks use too
        models = [LogisticRegression(C=C, max_iter=300) for C in (0.003, 0.03, 0.3, 3)]
        yield best(models, lambda X: X.reshape(len(X), -1) / size)

    test = args.test and minigcn.read_dataset(args.test, bones=args.bones)
    sets = [arrays(*split) for split in splits(data, fold_numbers(data), test).values()]
    columns, seeds = [("clips a class", *arms, "logistic regression")], range(args.seeds or 10)
    for count in (1, 2, 4, 8):
        scores = np.array([[*accuracies(*sets[s % len(sets)], count, s)] for s in seeds]).T
        errors = (scores[1:] - scores[0]).std(axis=1, ddof=1) / len(seeds) ** 0.5
        leads = zip((scores[1:] - scores[0]).mean(axis=1), errors, strict=True)
        columns.append(
            (count, f"{scores[0].mean():.1f}", *(f"{m:+.1f} ± {e:.1f}" for m, e in leads))
        )
    print("The free matrix's accuracy, and each other model's lead over it ± its standard error.\n")
    print(markdown(list(zip(*columns, strict=True))))


def planted(_, args):
    """Each seed draws its own four pairs, 4,000 samples to train on, and 1,000 to test."""
    scores, found, seeds = {name: [] for name in ("learned", *CONTROLS)}, 0, args.seeds or 20
    for seed in range(seeds):
        pairs = np.sort(np.random.default_rng(seed).permutation(30)[:8].reshape(4, 2)).tolist()
        X, y = make_pairs(pairs, samples=5000, seed=seed)
        for name, settings in ({"learned": {}} | CONTROLS).items():
            given = {"recipe": "readable", "seed": seed, "adjacency": SBU.adjacency()} | settings
            model = minigcn.GCNClassifier(**given).fit(X[:4000], y[:4000])
            scores[name].append(100 * model.score(X[4000:], y[4000:]))
            if name == "learned":
                (A,) = model.operators_
                largest = np.argsort(-np.triu(A + A.T, 1), axis=None)[:4]
                found += sorted(list(divmod(int(at), 30)) for at in largest) == sorted(pairs)
    for name, values in scores.items():
        print(f"{name:9} {np.mean(values):.1f} ± {np.std(values, ddof=1):.1f}")
    print(f"The four largest links are the planted ones in {found} of {seeds} seeds.")


def main():
    studies = {study.__name__: study for study in (tuned, methods, few, planted)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=studies)
    parser.add_argument("data", nargs="?", help="a file or folder (default: the synthetic set)")
    parser.add_argument("--test")
    parser.add_argument("--bones")
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--out", type=Path, help="keep the runs here, and resume from them")
    args = parser.parse_args()
    if args.study in ("few", "planted"):
        warnings.simplefilter("ignore")  # of controls that stay at chance, or ignore the bones
    data = args.data and minigcn.read_dataset(args.data, bones=args.bones)
    studies[args.study](data or minigcn.make_interactions(), args)


if __name__ == "__main__":
    main()
