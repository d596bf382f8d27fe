"""Train a model, and test it on one fold or on a test set."""

import argparse
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from minigcn.actions.model import ActionModel
from minigcn.cli import options
from minigcn.cli.output import (
    Output,
    accuracy_text,
    add_out,
    count,
    model_name,
    out_folder,
    paragraphs,
)
from minigcn.constraints.composition import as_composition
from minigcn.constraints.orthogonal import overlap
from minigcn.errors import note
from minigcn.experiments.statistics import accuracies, confusion
from minigcn.experiments.sweep import Run, all_classes, check_split, train_and_test
from minigcn.models.networks import rows_are_tied
from minigcn.saving import save_model
from minigcn.skeletons.clips import Dataset

FILES = ("model.npz", "curves.png", "confusion.png", "operators.png", "edges.png")
EPSILON = 0.01  # the ε of ε-orthogonality
MANY_OVERLAPS = 0.1  # as a share of the edges
MEASURES = {
    "stochastic": "stochastic: the sums are within {:.1e} of 1",
    "symmetric": "symmetric: |A − Aᵀ| is at most {:.1e}",
    "orthogonal": "orthogonal: the largest overlap Aₖ ⊙ Aᵣ is {:.2g}",
    "overlapping_edges": f"orthogonal: {{:.1%}} of edges overlap by more than {EPSILON}",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_training(parser)
    which = options.add_test(parser, "the test fold (default: the last)")
    which.add_argument("--all", action="store_true", help="train on every clip, and test on none")
    add_out(parser, "write model.npz and figures here")
    parser.add_argument("--no-examples", action="store_true",
        help="save no summary of the training clips: the model then knows none again")  # fmt: skip


def run(args: argparse.Namespace) -> Output:
    recipe = options.recipe(args)
    with out_folder(args, FILES) as out:
        data = options.dataset(args)
        if recipe.window and len(data.clips) == 1 and not (args.all or args.test or args.fold):
            note("One recording cannot be split, so all of it trains. To test, give --test.")
            args.all = True
        if args.all:
            model = ActionModel(seed=args.seed, device=args.device, progress=True, recipe=recipe)
            fold, train, where, classes = 0, data, "", model.fit(data).classes
            report = accuracies(np.zeros((len(classes),) * 2, dtype=int), classes)
        else:
            ((fold, split),) = options.splits(args, data, last_fold=True).items()
            if args.test:
                check_split(split, recipe)
            model, result = train_and_test(split, Run(recipe, fold, args.seed, args.device), True)
            train, where = split[0], f"{data.name}, fold {fold}" if fold else split[1].name
            report = accuracies(confusion([result]), all_classes(split))
        report |= {
            "loss": model.history_["loss"][-1],
            "n_train": len(train.clips),
            "data": data.name,
            "fold": fold or None,
            "seed": args.seed,
            "constraints": _violations(model),
            "recipe": asdict(model.recipe),
        }
        if out:
            save_model(model, out / "model.npz", examples=not args.no_examples)
            _draw(model, data, report, out)
        elif args.all:
            note("The model was not saved: add --out DIR to keep it.")

    clips = count(report["n_train"], "clip")
    text = f"{model_name(recipe)}: trained on {clips}, final loss {report['loss']:.3f}"
    if not args.all:
        text += f"\n{accuracy_text(report, where, recipe.window)}"
    held = [
        MEASURES[name].format(value) if name in MEASURES else f"{name}: off by {value:.1e}"
        for name, value in report["constraints"].items()
    ]
    return report, paragraphs(text, "\n".join(held))


def _violations(model: ActionModel) -> dict[str, float]:
    """How far each promised property is from holding, and the share of edges that overlap."""
    A, recipe = model.classifier.operators_, model.recipe
    if A is None:
        return {}
    if recipe.differential:
        A = np.eye(A.shape[1]) - A
    found = as_composition(recipe.constraint).violations(A)
    if "orthogonal" in found:
        found = {"overlapping_edges": float(np.mean(overlap(A) > EPSILON))} | found
        if found["overlapping_edges"] > MANY_OVERLAPS:
            note(
                f"Many edges overlap. They separate only where one of the {recipe.K} matrices "
                "clearly leads and, for orth+stc, each matrix wins an edge in every column: hard "
                "with few joints or epochs. The predictions are still valid. For a cleaner graph, "
                "try a smaller -K."
            )
    return found


def _draw(model: ActionModel, data: Dataset, report: dict[str, Any], out: Path) -> None:
    from minigcn import plots
    from minigcn.plots.poses import mean_pose

    plots.save(plots.training_curves(model.history_), out / "curves.png")
    if report["n_test"]:
        figure = plots.confusion_matrix(report["confusion"], report["classes"])
        plots.save(figure, out / "confusion.png")
    if (A := model.classifier.operators_) is not None:
        tied = rows_are_tied(model.network_)
        plots.save(plots.operator_heatmaps(A, data.layout.joints, tied), out / "operators.png")
        edges = plots.operator_edges if tied else plots.gathered_together
        plots.save(edges(A, mean_pose(data), data.layout), out / "edges.png")
