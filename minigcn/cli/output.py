"""What a command gives back: its files, its notes, and tables for the terminal and for Markdown."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from textwrap import fill
from typing import Any

from minigcn.files import output_folder
from minigcn.models.networks import NETWORKS
from minigcn.models.operators import CONSTRAINED
from minigcn.models.recipes import Recipe

Rows = Sequence[Sequence[object]]
Output = tuple[Any, str]  # a command's result: as a value for --json, and as text


def add_out(parser: argparse.ArgumentParser, help: str, metavar: str = "DIR") -> None:
    parser.add_argument("--out", type=Path, metavar=metavar, help=help)
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier result there")


def inputs(args: argparse.Namespace) -> list[Path]:
    """The files and folders that the command reads."""
    given = [*getattr(args, "paths", ()), *args.plugin]
    given += [x for name, x in vars(args).items() if isinstance(x, Path) and name != "out"]
    given += [getattr(args, name, None) for name in ("data", "test", "bones")]
    return [Path(path) for path in given if path]


@contextmanager
def out_folder(args: argparse.Namespace, names: Sequence[str]) -> Iterator[Path | None]:
    """`files.output_folder` for --out and --overwrite. Without --out, it gives None."""
    if args.out is None:
        yield None
        return
    with output_folder(args.out, names, args.overwrite, inputs(args)) as draft:
        yield draft
        made = [name for name in names if (draft / name).exists()]
    print(f"Wrote {', '.join(made)} to {args.out}", file=sys.stderr)


def prose(text: str) -> str:
    return fill(text, 100, break_on_hyphens=False)


def paragraphs(*parts: str) -> str:
    """Those that are not empty, with a blank line between them."""
    return "\n\n".join(filter(None, parts))


def percent(fraction: float) -> str:
    return f"{100 * fraction:.1f}%"


def count(n: int, noun: str) -> str:
    return f"{n} {noun}{'s' * (n != 1)}"


def mean_and_spread(mean: float | None, std: float | None, seeds: int, failed: int) -> str:
    """An accuracy over seeds, in percent, with how many diverged. One seed has no spread."""
    if mean is None or std is None:
        return "failed"
    spread = f" ± {100 * std:.1f}" if seeds - failed > 1 else ""
    return f"{100 * mean:.1f}{spread}" + (f", {failed} failed" if failed else "")


def accuracy_text(report: dict[str, Any], where: str, window: int = 0) -> str:
    """The accuracy in all and by class, from `statistics.accuracies`."""
    counts, per_class = report["confusion"], report["per_class"]
    rows = [
        (f"  {label}", f"{counts[i][i]}/{sum(counts[i])}", percent(per_class[label]))
        for i, label in enumerate(report["classes"])
        if label in per_class
    ]
    right = sum(row[i] for i, row in enumerate(counts))
    unit = "frames" if window else "clips"
    total = f"{percent(report['accuracy'])} ({right} of {report['n_test']} {unit})"
    if window:  # one label, such as "none", often fills most frames
        total += f", and {percent(report['class_averaged_accuracy'])} averaged over classes"
    return f"Accuracy on {where}: {total}\n\n{columns(rows)}"


def model_name(recipe: Recipe) -> str:
    if recipe.network not in NETWORKS.built_in:
        return recipe.network
    parts = ["deep"] * (recipe.network == "deep") + [recipe.operator]
    if recipe.operator in CONSTRAINED:
        parts.append(recipe.constraint)
    if recipe.operator in (*CONSTRAINED, "sgc", "cheb", "arma"):
        parts.append(f"K = {recipe.K}")
    return ", ".join(parts + ["differential"] * recipe.differential)


def _padded(rows: Rows) -> list[list[str]]:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    return [[str(cell).ljust(w) for cell, w in zip(row, widths, strict=True)] for row in rows]


def columns(rows: Rows) -> str:
    """Aligned plain text."""
    return "\n".join("  ".join(row).rstrip() for row in _padded(rows))


def markdown(rows: Rows) -> str:
    """A Markdown table whose first row is the header. It is aligned, so it also reads as text."""
    header, *body = _padded(rows)
    rule = ["-" * len(cell) for cell in header]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body))
