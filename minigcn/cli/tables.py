"""Tables for the terminal and for Markdown."""

from collections.abc import Sequence
from typing import Any

from minigcn.models.networks import NETWORKS
from minigcn.models.operators import CONSTRAINED
from minigcn.models.recipes import Recipe

Rows = Sequence[Sequence[object]]


def percent(fraction: float) -> str:
    return f"{100 * fraction:.1f}%"


def count(n: int, noun: str) -> str:
    return f"{n} {noun}{'s' * (n != 1)}"


def mean_and_spread(mean: float | None, std: float | None, failed: int) -> str:
    """An accuracy over seeds, in percent, with the number of seeds that diverged."""
    if mean is None or std is None:
        return "failed"
    return f"{100 * mean:.1f} ± {100 * std:.1f}" + f", {failed} failed" * bool(failed)


def accuracy_text(report: dict[str, Any], where: str, window: int = 0) -> str:
    """The accuracy in all and by class, from `scores.accuracies`."""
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
