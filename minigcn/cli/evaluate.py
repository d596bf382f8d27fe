"""Test on every fold, over several seeds."""

import argparse
from dataclasses import asdict
from typing import Any

from minigcn.cli import options
from minigcn.cli.output import columns, model_name, percent
from minigcn.experiments.folds import split_unchecked
from minigcn.experiments.statistics import summarise
from minigcn.experiments.sweep import Run, all_classes, sweep
from minigcn.files import as_json, write_text
from minigcn.skeletons.clips import Dataset


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_training(parser)
    options.add_sweep(parser)
    options.add_test(parser, "test on this fold alone (default: on each in turn)")


def run(args: argparse.Namespace) -> tuple[dict[str, Any], str]:
    recipe, settings = options.recipe(args), options.sweep_settings(args)
    data, test = options.datasets(args)
    folds = options.folds(args, data)
    runs = [Run(recipe, fold, seed, args.device) for seed in options.seeds(args) for fold in folds]
    report = summarise(sweep(data, runs, test=test, **settings), all_classes(data, test))
    report |= {"data": data.name, "recipe": asdict(recipe)}
    if args.out:
        write_text(args.out / "evaluation.json", as_json(report, indent=1))

    rows = _accuracies(report, data, test) if report["per_seed"] else [("Accuracy", "failed")]
    if failed := report["failed"]:
        rows += [("", ""), ("Seeds left out", str(len({run["seed"] for run in failed})))]
        rows += [(f"  seed {run['seed']}, fold {run['fold']}", "failed") for run in failed]
    return report, f"{model_name(recipe)} on {data.name}\n{columns(rows)}"


def _accuracies(report: dict[str, Any], data: Dataset, test: Dataset | None) -> list[tuple]:
    seeds, folds = len(report["per_seed"]), report["per_fold"]
    spread = f" ± {100 * report['std']:.1f} (s.d. over {seeds} seeds)" if seeds > 1 else ""
    where = f"On {test.name}" if test else f"Mean of {len(folds)} folds"
    return [
        (where, percent(report["accuracy"]) + spread),
        ("Class-averaged", percent(report["class_averaged_accuracy"])),
        *[("Ensemble of the seeds", percent(report["ensemble_accuracy"]))] * (seeds > 1),
        *[("", "")] * (not test),
        *((_fold_name(data, fold), percent(value)) for fold, value in folds.items() if not test),
        ("", ""),
        *((f"  {label}", percent(value)) for label, value in report["per_class"].items()),
    ]


def _fold_name(data: Dataset, fold: int) -> str:
    """With its group, if it tests just one."""
    first, *others = {clip.group for clip in split_unchecked(data, fold)[1].clips}
    return f"  fold {fold}" + ("" if others or first is None else f" ({first})")
