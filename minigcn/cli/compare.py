"""Does learning the graph help? Compare it with a frozen graph, the skeleton and no graph."""

import argparse
from dataclasses import asdict
from pathlib import Path
from textwrap import fill
from typing import Any

from minigcn.cli import options
from minigcn.cli.output import markdown, mean_and_spread, model_name
from minigcn.experiments.controls import verdict, with_controls
from minigcn.experiments.statistics import (
    correct_by_seed,
    failed_seeds,
    paired,
    paired_difference,
    summarise,
)
from minigcn.experiments.sweep import Run, all_classes, sweep
from minigcn.files import as_json, write_text

NO_VERDICT = "There is no verdict, because too many runs diverged. Try a lower rate."
UNTRAINED = (
    "There is no verdict, because the model with the learned graph did not even learn its own "
    "training clips. Try more epochs, or another rate."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_training(parser)
    options.add_sweep(parser)
    options.add_test(parser, "test on this fold alone (default: on each in turn)")
    parser.set_defaults(seeds=None)


def run(args: argparse.Namespace) -> tuple[dict[str, Any], str]:
    if args.recipe is None and args.data is None:  # a demonstration, which should be quick
        args.recipe, args.fold, args.seeds = "readable", args.fold or 5, args.seeds or 2
    args.seeds = args.seeds or 3
    recipes, settings = with_controls(options.recipe(args)), options.sweep_settings(args)
    data, test = options.datasets(args)
    if not data.layout.bones:
        options.note("Leaving out the skeleton, which needs --bones.")
        del recipes["skeleton"]
    options.note(*[options.FRAMES_AS_CLIPS] * bool(args.window))

    folds, seeds = options.folds(args, data), options.seeds(args)
    runs = [Run(r, f, seed, args.device) for seed in seeds for f in folds for r in recipes.values()]
    results = sweep(data, runs, test=test, **settings)

    methods, own, leads = {}, {}, {}
    rows: list[tuple] = [("graph", "accuracy", "the learned graph's lead", "verdict")]
    for name, recipe in recipes.items():
        own[name] = {run: result for run, result in results.items() if run.recipe == recipe}
        method = methods[name] = summarise(own[name], all_classes(data, test))
        accuracy = mean_and_spread(method["accuracy"], method["std"], len(failed_seeds(own[name])))
        learned, control = paired(own["learned"], own[name])
        if name == "learned" or not control.size:
            rows.append((name, accuracy, "", ""))
        else:
            lead = leads[name] = paired_difference(learned, control)
            method["lead"] = asdict(lead) | {"verdict": lead.verdict}
            rows.append((name, accuracy, lead, lead.verdict))

    complete = len(leads) == len(recipes) - 1
    said = verdict(leads, recipes["learned"]) if complete else NO_VERDICT
    report = {
        "data": data.name,
        "seeds": list(seeds),
        "n_test": max(correct_by_seed(runs).shape[-1] for runs in own.values()),
        "methods": methods,
        "verdict": UNTRAINED if any(r.at_chance for r in own["learned"].values()) else said,
        "recipe": asdict(recipes["learned"]),
    }
    about = (
        f"{model_name(recipes['learned'])} on {data.name}, with recipe {args.recipe}: "
        f"{report['n_test']} test clips, and seeds {seeds[0]} to {seeds[-1]}. Accuracy is in "
        "percent, ± its deviation over seeds. A lead is in points, with a 95% interval over seeds "
        "and clips."
    )
    text = "\n\n".join([fill(about, 100), markdown(rows), fill(str(report["verdict"]), 100)])
    if args.out:
        _write(args.out, report, text)
    else:
        options.note("Nothing is kept: --out DIR writes the figure, and lets a comparison resume.")
    return report, text


def _write(out: Path, report: dict[str, Any], text: str) -> None:
    from minigcn.plots import save
    from minigcn.plots.results import comparison

    write_text(out / "comparison.md", text)
    write_text(out / "comparison.json", as_json(report, indent=1))
    save(comparison(report["methods"], report["data"]), out / "comparison.png")
    options.note(f"Wrote comparison.md, comparison.json and comparison.png to {out}")
