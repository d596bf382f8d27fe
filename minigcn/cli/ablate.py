"""Run the paper's ablation. --operator, -K and --constraint narrow its grid."""

import argparse
from dataclasses import asdict
from pathlib import Path
from typing import Any

from minigcn.cli import options
from minigcn.cli.output import markdown, mean_and_spread
from minigcn.constraints.composition import step_names
from minigcn.errors import InputError
from minigcn.experiments import ablation
from minigcn.experiments.folds import fold_numbers
from minigcn.experiments.statistics import Difference
from minigcn.experiments.sweep import Run, sweep
from minigcn.files import write_text
from minigcn.skeletons.clips import Dataset
from minigcn.tables.writing import write_csv


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_training(parser)
    options.add_sweep(parser)
    parser.add_argument("--fold", type=int, metavar="N", help="the test fold (default: the last)")
    parser.set_defaults(recipe="default")  # the ablation is of the paper's network, windows or not


def run(args: argparse.Namespace) -> tuple[dict[str, Any], str]:
    settings, data = options.sweep_settings(args), options.dataset(args)
    fold = fold_numbers(data)[-1] if args.fold is None else args.fold
    recipes = [options.recipe(args, operator=o, K=K, constraint=c) for o, K, c in _grid(args, data)]
    runs = [Run(r, fold, seed, args.device) for seed in options.seeds(args) for r in recipes]
    options.note(*[options.FRAMES_AS_CLIPS] * bool(args.window))
    if not args.out:
        options.note("Nothing is kept: --out DIR writes the tables, and lets a sweep resume.")
    results = sweep(data, runs, **settings)

    cells = ablation.tabulate(results, len(data.layout.joints), with_paper=data.name == "SBU")
    claims = ablation.claims(results)
    about = f"fold {fold}, recipe {args.recipe}, seeds {args.seed} to {options.seeds(args)[-1]}"
    text = _text(about, cells, claims)
    report = {
        "data": data.name,
        "fold": fold,
        "seeds": list(options.seeds(args)),
        "cells": [asdict(cell) for cell in cells],
        "claims": {name: asdict(d) | {"verdict": d.verdict} for name, d in claims.items()},
    }
    if args.out:
        _write(args.out, text, [asdict(cell) for cell in cells])
    return report, text


def _grid(args: argparse.Namespace, data: Dataset) -> list[ablation.Key]:
    operators = [args.operator] if args.operator else list(ablation.OPERATORS)
    constraints = list(ablation.CONSTRAINTS)
    if args.constraint:
        constraints = ["+".join(step_names(args.constraint)) or "none"]
    if operators[0] not in ablation.OPERATORS:
        raise InputError(
            f"the ablation covers the operators {', '.join(ablation.OPERATORS)}: "
            "for other models, use evaluate"
        )
    if not (args.operator or data.layout.bones):
        options.note("Leaving out hpm, which needs --bones.")
        operators.remove("hpm")
    keys = ablation.grid(operators, ablation.SIZES if args.K is None else [args.K], constraints)
    if not keys:
        options.recipe(args)  # raises, with the reason why this cell is blank
    return keys


def _text(about: str, cells: list[ablation.Cell], claims: dict[str, Difference]) -> str:
    def table(entries: dict[ablation.Key, str]) -> str:
        names = ablation.in_order(key[2] for key in entries)
        rows = dict.fromkeys(key[:2] for key in entries)
        body = [(*row, *(entries.get((*row, c), "–") for c in names)) for row in rows]
        return markdown([("operator", "K", *names), *body])

    accuracies, sizes = {}, {}
    for cell in cells:
        key = cell.operator, cell.K, cell.constraint
        paper = "" if cell.paper is None else f" ({100 * cell.paper:.1f})"
        accuracies[key] = mean_and_spread(cell.accuracy, cell.std, cell.failed) + paper
        sizes[key] = "?" if cell.operator_parameters is None else str(cell.operator_parameters)
    brackets = " The paper's figure is in brackets." * any(cell.paper for cell in cells)
    parts = [
        f"Test accuracy in percent, mean ± s.d. over seeds: {about}.{brackets}",
        table(accuracies),
        "Free parameters in the operators.",
        table(sizes),
    ]
    if claims:
        rows = [(name, difference, difference.verdict) for name, difference in claims.items()]
        parts.append("Paired differences in points, with 95% intervals over seeds and clips.")
        parts.append(markdown([("comparison", "difference", "verdict"), *rows]))
    return "\n\n".join(parts)


def _write(out: Path, text: str, cells: list[dict[str, Any]]) -> None:
    from minigcn.plots import save
    from minigcn.plots.results import ablation as figure

    write_text(out / "ablation.md", text)
    write_csv(out / "ablation.csv", [list(cells[0]), *(list(cell.values()) for cell in cells)])
    save(figure(cells), out / "ablation.png")
    options.note(f"Wrote ablation.md, ablation.csv and ablation.png to {out}")
