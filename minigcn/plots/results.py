"""Charts of results: a training run, its confusions, a comparison, the ablation, the teacher."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from minigcn.errors import InputError
from minigcn.experiments.ablation import in_order
from minigcn.plots.heatmaps import matrix
from minigcn.plots.style import BLUE, COLOURS, ORANGE, explain_figure, panels, shorten, tidy

Curves = Mapping[str, Mapping[int, Sequence[float]]]  # by constraint, then by samples: each seed's
_QUANTITIES = {
    "loss": "training loss",
    "accuracy": "training accuracy",
    "gamma": "crispmax sharpness γ",
    "rate": "learning rate",
}


def training_curves(history: Mapping[str, Sequence[float]]) -> Figure:
    """A panel for each of "loss", "accuracy", "gamma" and "rate" in a model's `history_`."""
    keys = [key for key in _QUANTITIES if len(history.get(key, ()))]
    if not keys:
        raise InputError(f"the history has no values for any of {', '.join(_QUANTITIES)}")
    figure, axes = panels(len(keys), (3.2, 2.6))
    for ax, key, colour in zip(axes, keys, COLOURS, strict=False):
        values = np.asarray(history[key], dtype=float)
        marker = "o" if len(values) < 20 else ""
        ax.plot(np.arange(len(values)) + 1, values, color=colour, marker=marker, markersize=3)
        tidy(ax, "", "epoch", _QUANTITIES[key])
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5], min_n_ticks=1))
        ax.grid(color="0.92")
        if key == "accuracy":
            ax.set_ylim(0, 1.03)
            ax.yaxis.set_major_formatter(PercentFormatter(1))
        elif key != "gamma" and 0 < 20 * values.min() < values.max():
            ax.set_yscale("log")
    return figure


def confusion_matrix(counts: np.ndarray, classes: Sequence[object]) -> Figure:
    """Which classes are taken for which: counts[i, j] samples of class i were called class j.

    A cell's colour is its share of its row.
    """
    counts, n = np.asarray(counts), len(classes)
    if counts.shape != (n, n) or n == 0:
        raise InputError(f"expected ({n}, {n}) counts for {n} classes, got shape {counts.shape}")
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = float(np.clip(0.4 * n, 2, 7))
    figure, (ax,) = panels(1, (side, side), margin=(2.4, 1.6))
    title = f"{np.trace(counts):.0f} of {counts.sum():.0f} correct"
    image = matrix(ax, shares, title, classes, classes, numbers=False, limits=(0, 1))
    ax.set(xlabel="predicted class", ylabel="true class")
    if n <= 25:
        for i, j in np.argwhere(counts):
            ink = "white" if shares[i, j] > 0.6 else "black"
            ax.text(j, i, f"{counts[i, j]:.0f}", color=ink, fontsize=9, ha="center", va="center")
    figure.colorbar(image, shrink=0.8, format=PercentFormatter(1), label="share of the true class")
    return figure


def comparison(methods: Mapping[str, Mapping[str, Any]], title: str = "") -> Figure:
    """Each method's accuracy by seed, and the first method's lead over it, with its interval.

    `methods` is what `minigcn compare --json` prints under that name.
    """
    figure, (left, right) = panels(2, (4.25, 1.2 + 0.4 * len(methods)))
    for row, method in enumerate(methods.values()):
        if method["accuracy"] is None:
            left.text(0.5, row, "failed", transform=left.get_yaxis_transform(), va="center")
            continue
        seeds = 100 * np.array(list(method["per_seed"].values()))
        # Each seed has its own height, so that equal scores do not hide each other.
        beside = row + np.linspace(-0.15, 0.15, len(seeds) + 2)[1:-1]
        left.plot(seeds, beside, "o", ms=4, color=BLUE, alpha=0.7)
        left.plot(100 * method["accuracy"], row, "|", ms=18, color="0.2")
        if lead := method.get("lead"):
            right.plot([100 * lead["low"], 100 * lead["high"]], [row, row], color=ORANGE)
            right.plot(100 * lead["mean"], row, "o", color=ORANGE)
    names, limits = list(map(shorten, methods)), (len(methods) - 0.5, -0.5)
    left.set(yticks=range(len(names)), yticklabels=names, ylim=limits)
    right.set(yticks=[], ylim=limits)
    tidy(left, xlabel="test accuracy (%): each seed, and their mean")
    tidy(right, xlabel=f"the lead of {names[0]} (points), 95% interval")
    right.axvline(0, color="0.6", lw=1, zorder=0)
    figure.suptitle(shorten(title, 60), fontsize=11, parse_math=False)
    return figure


def ablation(cells: Sequence[Mapping[str, Any]]) -> Figure:
    """A panel for each K: the mean ± the deviation over seeds, and the paper's figure if given.

    `cells` is what `minigcn ablate --json` prints under that name.
    """
    sizes, operators, constraints = (
        list(dict.fromkeys(cell[key] for cell in cells)) for key in ("K", "operator", "constraint")
    )
    constraints = in_order(constraints)
    figure, axes = panels(len(sizes), (3.8, 3.6), margin=(1.2, 0.3))
    legend: dict[str, Any] = {}
    for ax, K in zip(axes, sizes, strict=True):
        for i, operator in enumerate(operators):
            row = [cell for cell in cells if (cell["operator"], cell["K"]) == (operator, K)]
            row = [cell for cell in row if cell["accuracy"] is not None]  # the others diverged
            offset = 0.24 * (i - (len(operators) - 1) / 2)
            x = [constraints.index(cell["constraint"]) + offset for cell in row]
            mean, std = ([100 * cell[key] for cell in row] for key in ("accuracy", "std"))
            legend[operator] = ax.errorbar(x, mean, std, fmt="sDo"[i], color=COLOURS[i], ms=4.5)
            for position, cell in zip(x, row, strict=True):
                if cell["paper"] is not None:
                    ax.plot(position, 100 * cell["paper"], "x", color=COLOURS[i], ms=6)
        tidy(ax, f"K = {K}", "constraint")
        ax.set_xlim(-0.6, len(constraints) - 0.4)
        ax.set_xticks(range(len(constraints)), constraints, rotation=30, ha="right")
        ax.grid(axis="y", alpha=0.3)
    limits = [limit for ax in axes for limit in ax.get_ylim()]
    for ax in axes:
        ax.set_ylim(min(limits), max(limits))
    axes[0].set_ylabel("test accuracy (%), mean ± s.d. over seeds")
    if any(cell["paper"] is not None for cell in cells):
        legend["the paper"] = axes[0].plot([], [], "x", color="0.3")[0]
    figure.legend(legend.values(), legend.keys(), loc="outside right center", frameon=False)
    return figure


def error_curves(errors: Mapping[str, Curves], true: Mapping[str, Mapping[str, Any]]) -> Figure:
    """A panel for each kind of teacher. `true[kind][constraint]` is True, False or None."""
    figure, axes = panels(len(errors), (2.9, 3.3), margin=(0.5, 0.5))
    named = dict.fromkeys(name for curves in errors.values() for name in curves if name != "none")
    colours = dict(zip(named, cycle(COLOURS), strict=False))
    for ax, (kind, curves) in zip(axes, errors.items(), strict=True):
        for name, by_count in curves.items():
            counts, values = list(by_count), np.array(list(by_count.values()))
            false = true[kind][name] is False
            verdict = {True: ", which is true", False: ", which is false", None: ""}
            label = "free" if name == "none" else name + verdict[true[kind][name]]
            colour = colours.get(name, "black")
            ax.plot(counts, values.mean(axis=1), "o--" if false else "o-", color=colour,
                    ms=3, label=label)  # fmt: skip
            ax.fill_between(counts, values.min(1), values.max(1), color=colour, alpha=0.12, lw=0)
        ax.set(xscale="log", yscale="log", ylim=(0.02, 1.1))
        ax.set_xticks(counts, labels=map(str, counts))
        ax.set_yticks([0.03, 0.1, 0.3, 1], labels=["0.03", "0.1", "0.3", "1"])
        ax.minorticks_off()
        tidy(ax, f"A {kind} teacher", "training samples")
        ax.legend(fontsize=8, frameon=False, loc="lower left")
    axes[0].set_ylabel("error on new samples")
    key = "A line is the mean over the seeds, and its band is their range."
    explain_figure(figure, key)
    return figure


def edge_types(truth: np.ndarray, learned: Mapping[str, np.ndarray]) -> Figure:
    """Each pair's type, which is the k of its largest |Aₖ|, for stacks (3, n, n) by title."""
    figure, axes = panels(1 + len(learned), (2.4, 2.6), margin=(0, 0.4))
    true, colours = truth.argmax(axis=0), ListedColormap(["0.95", BLUE, ORANGE])
    for ax, (title, A) in zip(axes, ({"the teacher": truth} | dict(learned)).items(), strict=True):
        types = np.abs(A).argmax(axis=0)
        ax.imshow(types, cmap=colours, vmin=0, vmax=2)
        ax.plot(*np.nonzero(types != true)[::-1], "x", color="black", ms=4)
        ax.set(xticks=[], yticks=[])
        ax.set_title(title, fontsize=11)
    key = "Each pair of nodes has no link (pale), or one of two types. A cross marks a wrong type."
    explain_figure(figure, key)
    return figure
