"""The commands that train many models: evaluate, compare, ablate and teacher."""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from minigcn.cli import options
from minigcn.cli.output import (
    Output,
    add_out,
    columns,
    count,
    markdown,
    mean_and_spread,
    model_name,
    out_folder,
    paragraphs,
    percent,
    prose,
)
from minigcn.constraints.composition import make_constraint
from minigcn.errors import InputError, note
from minigcn.experiments import ablation, controls
from minigcn.experiments.folds import Split
from minigcn.experiments.statistics import Difference, spread, summarise
from minigcn.experiments.sweep import Result, Run, all_classes, fingerprint, short_digest, sweep
from minigcn.experiments.teacher import SAMPLES, Teacher, experiment
from minigcn.files import as_json, write_text
from minigcn.models.recipes import Recipe
from minigcn.tables import write_csv

FRAMES_AS_CLIPS = (
    "With --window, each frame counts as a test clip. Neighbouring frames are nearly copies, so "
    "the intervals are too narrow: trust only a difference that is large beside the seeds' spread."
)
NO_VERDICT = "There is no verdict, because too many runs diverged. Try a lower rate."
UNTRAINED = (
    "There is no verdict, because the first model did not even learn its own training clips. "
    "Try more epochs, or another rate."
)
SHOWN = 16  # the number of samples at which a student's types are reported and drawn


def _add_sweep(parser: argparse.ArgumentParser, several_constraints: bool = False) -> None:
    options.add_training(parser, several_constraints)
    add = parser.add_argument
    add("--seeds", type=options.whole(1, 1000), default=3, metavar="N", help="(default 3)")
    add("--jobs", type=options.whole(-1, 1024), default=1, metavar="N",
        help="runs at once; -1 or 0 for one on each core (default 1)")  # fmt: skip
    add_out(parser, "write the results here, and resume from the runs that it holds")


def _seeds(args: argparse.Namespace) -> list[int]:
    return list(range(args.seed, args.seed + args.seeds))


def _seeds_text(args: argparse.Namespace) -> str:
    return f"seeds {args.seed} to {_seeds(args)[-1]}" if args.seeds > 1 else f"seed {args.seed}"


@contextmanager
def _swept(
    args: argparse.Namespace, files: Sequence[str], splits: Mapping[int, Split], recipes: Any
) -> Iterator[tuple[dict[Run, Result], Path | None]]:
    """Train each recipe on each fold with each seed. Gives the results, and a folder for `files`.

    A sweep that is repeated, or extended by more runs, loses nothing by replacing its own files.
    To recognise them, it keeps a receipt: a digest of each of its runs and of each file.
    """
    runs = [Run(r, f, seed, args.device) for seed in _seeds(args) for f in splits for r in recipes]
    if args.out is None:
        note("Nothing is kept: --out DIR writes the results, and lets a sweep resume.")
        yield sweep(splits, runs, args.jobs or -1, progress=True), None
        return

    def digests() -> set[str]:
        paths = filter(Path.is_file, (args.out / name for name in files))
        things = [*(f"{data[x.fold]}{x!r}".encode() for x in runs), *map(Path.read_bytes, paths)]
        return set(map(short_digest, things))

    data = {fold: fingerprint(split, args.plugin) for fold, split in splits.items()}
    receipt = args.out / "runs" / f"{Path(files[0]).stem}.receipt"
    args.overwrite |= receipt.is_file() and digests() >= {*receipt.read_text().split("\n")[:-1]}
    with out_folder(args, files) as out:
        yield sweep(splits, runs, args.jobs or -1, receipt.parent, True, args.plugin), out
    write_text(receipt, "\n".join(sorted(digests())))


def add_evaluate(parser: argparse.ArgumentParser) -> None:
    _add_sweep(parser)
    options.add_test(parser, "test on this fold alone (default: on each in turn)")


def evaluate(args: argparse.Namespace) -> Output:
    """Test on every fold, over several seeds."""
    recipe = options.recipe(args)
    data = options.dataset(args)
    splits = options.splits(args, data)
    with _swept(args, ["evaluation.json"], splits, [recipe]) as (results, out):
        report = summarise(results, all_classes(next(iter(splits.values()))))
        report |= {"data": data.name, "recipe": asdict(recipe)}
        if out:
            write_text(out / "evaluation.json", as_json(report, indent=1))

    rows = _accuracies(report, splits) if report["per_seed"] else [("Accuracy", "failed")]
    if failed := report["failed"]:
        rows += [("", ""), ("Seeds left out", str(len({run["seed"] for run in failed})))]
        rows += [(f"  seed {run['seed']}, fold {run['fold']}", "failed") for run in failed]
    return report, f"{model_name(recipe)} on {data.name}\n{columns(rows)}"


def _accuracies(report: dict[str, Any], splits: Mapping[int, Split]) -> list[tuple]:
    seeds, accuracy = len(report["per_seed"]), percent(report["accuracy"])
    if seeds > 1:
        accuracy += f" ± {100 * report['std']:.1f} (s.d. over {seeds} seeds)"
    where = f"On {splits[0][1].name}" if 0 in splits else f"Mean of {count(len(splits), 'fold')}"
    rows = [(where, accuracy), ("Class-averaged", percent(report["class_averaged_accuracy"]))]
    if seeds > 1:
        rows.append(("Ensemble of the seeds", percent(report["ensemble_accuracy"])))
    if 0 not in splits:
        rows.append(("", ""))
        for fold, value in report["per_fold"].items():
            group, *others = {clip.group for clip in splits[fold][1].clips}
            whose = "" if others or group is None else f" ({group})"
            rows.append((f"  fold {fold}{whose}", percent(value)))
    return [*rows, ("", ""), *((f"  {c}", percent(x)) for c, x in report["per_class"].items())]


def add_compare(parser: argparse.ArgumentParser) -> None:
    _add_sweep(parser, several_constraints=True)
    options.add_test(parser, "test on this fold alone (default: on each in turn)")


def compare(args: argparse.Namespace) -> Output:
    """Compare a learned graph with its controls or, with --constraint a,b,c, a with b and c."""
    names = list(dict.fromkeys(args.constraints))
    if args.recipe is None and args.data is None:  # a demonstration, which should be quick
        args.recipe = "pooled" if len(names) > 1 else "readable"
        args.fold, args.seeds = args.fold or 5, args.given.get("seeds", 2)
    if len(names) > 1:
        recipes = {name: options.recipe(args, constraint=name) for name in names}
    else:
        recipes = controls.with_controls(options.recipe(args, constraint=next(iter(names), None)))
    first, recipe = next(iter(recipes.items()))
    data = options.dataset(args)
    splits = options.splits(args, data)
    if len(names) <= 1 and not data.layout.bones:
        note("Leaving out the skeleton, which needs --bones.")
        del recipes["skeleton"]
    if args.window:
        note(FRAMES_AS_CLIPS)

    files = "comparison.md", "comparison.json", "comparison.png"
    with _swept(args, files, splits, recipes.values()) as (results, out):
        classes = all_classes(next(iter(splits.values())))
        methods, leads = controls.compare(recipes, results, classes)
        verdict = controls.verdict(leads, recipe) if len(leads) == len(recipes) - 1 else NO_VERDICT
        if any(result.at_chance for run, result in results.items() if run.recipe == recipe):
            verdict = UNTRAINED
        tested = {run.fold: len(result.truth) for run, result in results.items() if result.truth}
        report = {
            "data": data.name,
            "seeds": _seeds(args),
            "n_test": sum(tested.values()),
            "methods": methods,
            "verdict": args.as_flags(verdict),
            "recipe": asdict(recipe),
        }
        kind = "constraint" if len(names) > 1 else "graph"
        rows: list[tuple] = [(kind, "accuracy", f"the lead of {first}", "verdict")]
        for name, method in methods.items():
            failed = len({run["seed"] for run in method["failed"]})
            accuracy = mean_and_spread(method["accuracy"], method["std"], args.seeds, failed)
            lead = leads.get(name)
            rows.append((name, accuracy, *((lead, lead.verdict) if lead else ("", ""))))
        about = (
            f"{model_name(recipe)} on {data.name}, with recipe {args.recipe}: {report['n_test']} "
            f"test clips, and {_seeds_text(args)}. {_units(args)}"
        )
        text = paragraphs(prose(about), markdown(rows), prose(report["verdict"]))
        if out:
            from minigcn.plots import results as charts
            from minigcn.plots import save

            write_text(out / "comparison.md", text)
            write_text(out / "comparison.json", as_json(report, indent=1))
            save(charts.comparison(methods, data.name), out / "comparison.png")
    return report, text


def _units(args: argparse.Namespace) -> str:
    if args.seeds == 1:
        return (
            "Accuracy is in percent. A lead is in points, with a 95% interval over clips. One seed "
            "cannot show how much seeds differ, so that is too narrow."
        )
    return (
        "Accuracy is in percent, ± its deviation over seeds. A lead is in points, with a 95% "
        "interval over seeds and clips."
    )


def add_ablate(parser: argparse.ArgumentParser) -> None:
    _add_sweep(parser, several_constraints=True)
    parser.add_argument("--fold", type=int, metavar="N", help="the test fold (default: the last)")
    parser.set_defaults(recipe="default", test=None)  # it is of the paper's network, windows or not


def ablate(args: argparse.Namespace) -> Output:
    """Run the paper's ablation. --operator, -K and --constraint narrow its grid."""
    recipes = _grid(args)
    data = options.dataset(args)
    splits = options.splits(args, data, last_fold=True)
    if not (args.operator or data.layout.bones):
        note("Leaving out hpm, which needs --bones.")
        recipes = [recipe for recipe in recipes if recipe.operator != "hpm"]
    if args.window:
        note(FRAMES_AS_CLIPS)

    files, (fold,) = ("ablation.md", "ablation.csv", "ablation.png"), splits
    with _swept(args, files, splits, recipes) as (results, out):
        table = ablation.tabulate(results, len(data.layout.joints), with_paper=data.name == "SBU")
        cells, claims = [asdict(cell) for cell in table], ablation.claims(results)
        about = f"Fold {fold}, recipe {args.recipe}, {_seeds_text(args)}. {_units(args)}"
        text = _ablation_text(about, table, claims, args.seeds)
        if out:
            from minigcn.plots import results as charts
            from minigcn.plots import save

            write_text(out / "ablation.md", text)
            write_csv(out / "ablation.csv", [list(cells[0]), *(cell.values() for cell in cells)])
            save(charts.ablation(cells), out / "ablation.png")
    verdicts = {name: asdict(lead) | {"verdict": lead.verdict} for name, lead in claims.items()}
    report = {"data": data.name, "fold": fold, "seeds": _seeds(args)}
    return report | {"cells": cells, "claims": verdicts}, text


def _grid(args: argparse.Namespace) -> list[Recipe]:
    if args.operator not in (None, *ablation.OPERATORS):
        raise InputError(
            f"the ablation covers the operators {', '.join(ablation.OPERATORS)}: "
            "for other models, use evaluate"
        )
    operators = [args.operator] if args.operator else ablation.OPERATORS
    sizes = ablation.SIZES if args.K is None else [args.K]
    keys = ablation.grid(operators, sizes, args.constraints or ablation.CONSTRAINTS)
    if not keys:
        options.recipe(args, constraint=args.constraints[0])  # raises, with the reason
    return [options.recipe(args, operator=o, K=K, constraint=c) for o, K, c in keys]


def _ablation_text(
    about: str, cells: list[ablation.Cell], claims: dict[str, Difference], seeds: int
) -> str:
    def table(entries: dict[ablation.Key, str]) -> str:
        names = ablation.in_order(key[2] for key in entries)
        rows = dict.fromkeys(key[:2] for key in entries)
        body = [(*row, *(entries.get((*row, c), "–") for c in names)) for row in rows]
        return markdown([("operator", "K", *names), *body])

    accuracies, sizes = {}, {}
    for cell in cells:
        key = cell.operator, cell.K, cell.constraint
        paper = "" if cell.paper is None else f" ({100 * cell.paper:.1f})"
        accuracies[key] = mean_and_spread(cell.accuracy, cell.std, seeds, cell.failed) + paper
        sizes[key] = "?" if cell.operator_parameters is None else str(cell.operator_parameters)
    about += " The paper's figure is in brackets." * any(cell.paper for cell in cells)
    rows = [(name, lead, lead.verdict) for name, lead in claims.items()]
    leads = markdown([("comparison", "lead", "verdict"), *rows]) if claims else ""
    return paragraphs(
        prose(about), table(accuracies), "Free parameters in the operators.", table(sizes), leads
    )


def add_teacher(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--seeds", type=options.whole(1, 1000), default=10, metavar="N", help="(default 10)")
    options.add_constraints(parser, "to try beside the free matrix (default: a few of ours)")
    add_out(parser, "where to write the two figures (default: teacher)")
    parser.set_defaults(out=Path("teacher"))


def teacher(args: argparse.Namespace) -> Output:
    """When does each constraint pay? Learn a synthetic teacher's graph, with and without it."""
    for name in args.constraints:
        make_constraint(name)  # refuse an unknown one now
    with out_folder(args, ["errors.png", "types.png"]) as out:
        found = experiment(range(args.seeds), args.constraints, progress=True)
        fields = {"errors": "error", "right_types": "right_types", "decays": "decay", "K": "K"}
        report = {key: _each(found, field) for key, field in fields.items()}
        report["true"] = {kind: {c: Teacher(kind).obeys(c) for c in found[kind]} for kind in found}
        report["always_no_link"] = {
            kind: [Teacher(kind, seed).unlinked for seed in range(args.seeds)]
            for kind in found
            if Teacher(kind).has_types
        }
        if out:
            _draw_teacher(found["symmetric"], report, out)

    rows = [("teacher", "constraint", "true?", *(f"{n} samples" for n in SAMPLES), "right types")]
    for kind, curves in report["errors"].items():
        for name, curve in curves.items():
            true = {True: "yes", False: "no", None: "?"}[report["true"][kind][name]]
            cells = [
                f"{np.mean(x):.2f}" + f" ± {spread(x):.2f}" * (len(x) > 1) for x in curve.values()
            ]
            right = np.mean(report["right_types"][kind][name][SHOWN])
            share = "" if np.isnan(right) else f"{right:.0%}"
            rows.append((kind, name, "" if name == "none" else true, *cells, share))
        if unlinked := report["always_no_link"].get(kind):
            errors = ["1.00"] * len(SAMPLES)  # its output is 0, and the teacher's has deviation 1
            rows.append((kind, "always no link", "", *errors, f"{np.mean(unlinked):.0%}"))
    seeds = f"± its deviation over {args.seeds} seeds" if args.seeds > 1 else "for one seed"
    about = (
        f"The error on new samples, {seeds}. The last column is the share of pairs that get their "
        f"right type from {SHOWN} samples. Each student chose K and its decay by validation."
    )
    return report, paragraphs(prose(about), markdown(rows))


def _each(found: Any, field: str) -> Any:
    """The same nest of dicts and lists, with one field of each student in its place."""
    if isinstance(found, dict):
        return {key: _each(inner, field) for key, inner in found.items()}
    return [getattr(student, field) for student in found]


def _draw_teacher(students: dict[str, Any], report: dict[str, Any], out: Path) -> None:
    """The types are of the free student and the last two others, with seed 0, good or not."""
    from minigcn.plots import results as charts
    from minigcn.plots import save

    save(charts.error_curves(report["errors"], report["true"]), out / "errors.png")
    learned = {
        f"{'free' if name == 'none' else name}, {SHOWN} samples": students[name][SHOWN][0].A
        for name in ["none", *list(students)[-2:]]
    }
    save(charts.edge_types(Teacher("symmetric", 0).A, learned), out / "types.png")
