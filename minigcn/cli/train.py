"""Train a model, and test it on one fold or on a test set."""

import argparse
from contextlib import nullcontext, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from minigcn.actions.model import ActionModel
from minigcn.cli import options
from minigcn.cli.output import accuracy_text, count, model_name
from minigcn.errors import InputError
from minigcn.experiments import statistics as scores
from minigcn.experiments.folds import split_unchecked
from minigcn.experiments.sweep import Run, all_classes, check_split, train_and_test
from minigcn.files import claimed
from minigcn.models.networks import rows_are_tied
from minigcn.models.recipes import Recipe
from minigcn.saving import save_model
from minigcn.skeletons.clips import Dataset

MANY_OVERLAPS = 0.1  # as a share of the edges
_MEASURES = {
    "stochastic": "stochastic: the sums are within {:.1e} of 1",
    "symmetric": "symmetric: |A − Aᵀ| is at most {:.1e}",
    "orthogonal": "orthogonal: the largest overlap Aₖ ⊙ Aᵣ is {:.2g}",
    "overlapping_edges": f"orthogonal: {{:.1%}} of edges overlap by more than {scores.EPSILON}",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_training(parser)
    which = options.add_test(parser, "the test fold (default: the last)")
    which.add_argument("--all", action="store_true", help="train on every clip, and test on none")
    parser.add_argument("--out", type=Path, metavar="DIR", help="write model.npz and figures here")
    parser.add_argument("--overwrite", action="store_true", help="replace a model that is in DIR")
    parser.add_argument("--no-examples", action="store_true",
        help="save the model without the features of its training clips, for sharing")  # fmt: skip


def run(args: argparse.Namespace) -> tuple[dict[str, Any], str]:
    recipe = options.recipe(args)
    with claimed(args.out) if args.out else nullcontext():
        if args.out and (args.out / "model.npz").exists() and not args.overwrite:
            raise InputError(f"{args.out / 'model.npz'} exists: use another --out, or --overwrite")
        return _train(args, recipe)


def _train(args: argparse.Namespace, recipe: Recipe) -> tuple[dict[str, Any], str]:
    data, test = options.datasets(args)
    if recipe.window and len(data.clips) == 1 and not (args.all or test or args.fold):
        options.note("One recording cannot be split, so all of it trains. To test, give --test.")
        args.all = True

    classes, fold = all_classes(data, test), 0 if args.all else options.folds(args, data)[-1]
    if args.all:
        model = ActionModel(seed=args.seed, device=args.device, progress=True, recipe=recipe)
        model.fit(data)
        counts = np.zeros((len(classes),) * 2, dtype=int)
    else:
        check_split(data, {fold}, test)
        model, result = train_and_test(data, Run(recipe, fold, args.seed, args.device), True, test)
        counts = scores.confusion([result])

    report: dict[str, Any] = scores.accuracies(counts, classes) | {
        "loss": model.classifier.history_["loss"][-1],
        "n_train": len((split_unchecked(data, fold)[0] if fold else data).clips),
        "data": data.name,
        "fold": fold or None,
        "seed": args.seed,
        "constraints": scores.constraint_report(model.classifier),
        "recipe": asdict(model.recipe),
    }
    if (model.recipe.views, model.recipe.mirrored) != (recipe.views, recipe.mirrored):
        options.note("Some clips lack a hand, a side or a person, so none was swapped or mirrored.")
    if report["constraints"].get("overlapping_edges", 0) > MANY_OVERLAPS:
        options.note(
            f"Many edges overlap. They separate only where one of the {recipe.K} matrices clearly "
            "leads and, for orth+stc, each matrix wins an edge in every column: hard with few "
            "joints or epochs. The predictions are still valid. For a cleaner graph, try a "
            "smaller -K."
        )
    if args.out:
        save_model(model, args.out / "model.npz", args.overwrite, examples=not args.no_examples)
        try:
            _draw(model, data, report, args.out)
        except (OSError, ValueError, RuntimeError) as error:
            kept = args.out / "model.npz"
            raise InputError(f"the model is in {kept}, but a figure failed: {error}") from error
        options.note(f"Wrote the model and figures to {args.out}")
    elif args.all:
        options.note("The model was not saved: add --out DIR to keep it.")
    where = test.name if test else f"{data.name}, fold {fold}"
    return report, _text(report, model_name(recipe), where)


def _text(report: dict[str, Any], name: str, where: str) -> str:
    lines = [
        f"{name}: trained on {count(report['n_train'], 'clip')}, final loss {report['loss']:.3f}"
    ]
    if report["n_test"]:
        lines.append(accuracy_text(report, where, report["recipe"]["window"]))
    held = [
        _MEASURES[name].format(value) if name in _MEASURES else f"{name}: off by {value:.1e}"
        for name, value in report["constraints"].items()
    ]
    return "\n".join([*lines, "", *held]).rstrip()


def _draw(model: ActionModel, data: Dataset, report: dict[str, Any], out: Path) -> None:
    for name in ("curves.png", "confusion.png", "operators.png", "edges.png"):
        with suppress(OSError):
            (out / name).unlink()  # a replaced model's, which this one may not have

    from minigcn import plots
    from minigcn.plots.poses import typical_pose

    plots.save(plots.training_curves(model.classifier.history_), out / "curves.png")
    if report["n_test"]:
        confusion = plots.confusion_matrix(report["confusion"], report["classes"])
        plots.save(confusion, out / "confusion.png")
    if (A := model.classifier.operators_) is not None:
        tied, pose = rows_are_tied(model.classifier.network_), typical_pose(data)
        plots.save(plots.operator_heatmaps(A, data.layout.joints, tied), out / "operators.png")
        edges = plots.operator_edges if tied else plots.gathered_together
        plots.save(edges(A, pose, data.layout), out / "edges.png")
