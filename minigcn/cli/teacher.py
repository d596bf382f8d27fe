"""When does each constraint pay? Learn a synthetic teacher's graph from few samples and many."""

import argparse
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np

from minigcn.cli import options
from minigcn.cli.output import markdown
from minigcn.experiments.teacher import CASES, SAMPLES, Teacher, experiment
from minigcn.files import writable_folder

SHOWN = 16  # the number of samples at which the types are reported and drawn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--seeds", type=options.whole(1, 1000), default=10, metavar="N", help="(default 10)")
    add("--out", type=Path, default=Path("teacher"), metavar="DIR",
        help="where to write the two figures (default: teacher)")  # fmt: skip


def run(args: argparse.Namespace) -> tuple[dict[str, Any], str]:
    out, found = writable_folder(args.out), experiment(range(args.seeds), progress=True)
    errors, types = _each(found, "error"), _each(found, "right_types")
    _draw(found, errors, out)

    rows = [("teacher", "constraint", "true?", *(f"{n} samples" for n in SAMPLES), "right types")]
    for kind, curves in errors.items():
        for name, curve in curves.items():
            true = "" if name == "none" else "yes" if name in CASES[kind][0] else "no"
            cells = (f"{np.mean(seeds):.2f} ± {np.std(seeds):.2f}" for seeds in curve.values())
            right = np.mean(types[kind][name][SHOWN])
            rows.append((kind, name, true, *cells, "" if np.isnan(right) else f"{right:.0%}"))
    about = (
        f"The error on new samples, as the mean ± the deviation over {args.seeds} seeds. Always "
        "answering 0 gives an error of 1. The last column is the share of pairs that get their "
        f"right type from {SHOWN} samples. Every student chose its weight decay by validation."
    )
    report = {"errors": errors, "right_types": types, "decays": _each(found, "decay")}
    return report, f"{fill(about, 100)}\n\n{markdown(rows)}"


def _each(found: Any, field: str) -> Any:
    """The same nest of dicts and lists, with one field of each student in its place."""
    if isinstance(found, dict):
        return {key: _each(inner, field) for key, inner in found.items()}
    return [getattr(student, field) for student in found]


def _draw(found: Any, errors: Any, out: Path) -> None:
    from minigcn.plots import save
    from minigcn.plots.results import edge_types, error_curves

    save(error_curves(errors, {kind: yes for kind, (yes, _) in CASES.items()}), out / "errors.png")
    first = found["symmetric"]  # of seed 0, whether or not that is a good one
    shown = [("none", SHOWN), ("none", SAMPLES[-1]), ("sym+orth", SHOWN)]
    learned = {f"{c.replace('none', 'free')}, {n} samples": first[c][n][0].A for c, n in shown}
    save(edge_types(Teacher("symmetric", 0).A, learned), out / "types.png")
    options.note(f"Wrote errors.png and types.png to {out}")
