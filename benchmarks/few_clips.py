"""Do the constraints pay in classification, when a class has only 1, 2, 4 or 8 clips?

    python benchmarks/few_clips.py SBU
    python benchmarks/few_clips.py UTD/train.npz --test UTD/test.npz --bones UTD/bones.txt

Each seed draws its own training clips, and without --test it takes the folds in turn. Every model
tries four strengths of decay, and keeps the best on the training clips that were not drawn.
The model is the `pooled` recipe, with no augmentation. The last row needs scikit-learn.
"""

import argparse
import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression

import minigcn
from minigcn.cli.output import markdown
from minigcn.experiments.controls import CONTROLS
from minigcn.experiments.folds import fold_numbers
from minigcn.models.recipes import make_recipe

RECIPE = make_recipe("pooled", views="none", jitter=0)
COUNTS = (1, 2, 4, 8)
DECAYS = ((0.003, 0.0), (0.01, 0.01), (0.05, 0.05), (0.15, 0.15))  # of the weights, and of Â
CONSTRAINTS = ("none", "sym", "stc", "orth", "sym+orth", "orth+stc")
MODELS = {name: {"constraint": name} for name in CONSTRAINTS} | CONTROLS


def arrays(train, test):
    """The features and the labels of both sets."""
    model = minigcn.ActionModel(recipe=RECIPE, epochs=1).fit(train)
    return [
        (model.features(data)[:, 0], np.array([clip.label for clip in data.clips]))
        for data in (train, test)
    ]


def accuracies(train, test, bones, count, seed):
    """Each model's accuracy on the test clips, after training on `count` clips of each class."""
    (X, y), rng = train, np.random.default_rng([seed, count])
    drawn = np.zeros(len(y), bool)
    for label in np.unique(y):
        drawn[rng.permutation(np.flatnonzero(y == label))[:count]] = True

    def best(models, shape):
        fitted = [model.fit(shape(X[drawn]), y[drawn]) for model in models]
        chosen = max(fitted, key=lambda model: model.score(shape(X[~drawn]), y[~drawn]))
        return 100 * chosen.score(shape(test[0]), test[1])

    found = {}
    for name, settings in MODELS.items():
        given = {"recipe": RECIPE, "adjacency": bones, "scaling": "shared", "seed": seed} | settings
        models = [
            minigcn.GCNClassifier(weight_decay=of_W, operator_decay=of_A, **given)
            for of_W, of_A in DECAYS
        ]
        found[name] = best(models, lambda X: X)
    size = (X[drawn] - X[drawn].mean(axis=0)).std()  # the one scale that the networks use too
    models = [LogisticRegression(C=C, max_iter=300) for C in (0.003, 0.03, 0.3, 3)]
    return found | {"logistic regression": best(models, lambda X: X.reshape(len(X), -1) / size)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--test")
    parser.add_argument("--bones")
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    data = minigcn.read_dataset(args.data, bones=args.bones)
    if args.test:
        splits = [arrays(data, minigcn.read_dataset(args.test, bones=args.bones))]
    else:
        splits = [arrays(*minigcn.split(data, fold)) for fold in fold_numbers(data)]
    bones, cells = data.layout.adjacency(), {}
    for count in COUNTS:
        runs = [accuracies(*splits[s % len(splits)], bones, count, s) for s in range(args.seeds)]
        for name in runs[0]:
            scores = np.array([run[name] for run in runs])
            lead = scores - [run["none"] for run in runs]
            error = lead.std(ddof=1) / len(runs) ** 0.5
            cell = f"{lead.mean():+.1f} ± {error:.1f}" if name != "none" else f"{scores.mean():.1f}"
            cells.setdefault(name, []).append(cell)
    print("The free matrix's accuracy, and each other model's lead over it ± its standard error.\n")
    print(markdown([("clips a class", *COUNTS), *((name, *row) for name, row in cells.items())]))


if __name__ == "__main__":
    main()
