"""The teacher experiment: error against samples, and the learned types beside the true ones."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from minigcn.plots.style import BLUE, COLOURS, ORANGE, panels

Curves = Mapping[str, Mapping[int, Sequence[float]]]  # by constraint, then by samples: each seed's


def error_curves(errors: Mapping[str, Curves], true: Mapping[str, Sequence[str]]) -> Figure:
    """A panel for each kind of teacher. `true[kind]` names the constraints that hold for it."""
    figure, axes = panels(len(errors), (2.9, 3.3), margin=(0.5, 0.5))
    named = dict.fromkeys(name for curves in errors.values() for name in curves if name != "none")
    colours = dict(zip(named, COLOURS, strict=False))
    for ax, (kind, curves) in zip(axes, errors.items(), strict=True):
        for name, by_count in curves.items():
            counts, values = list(by_count), np.array(list(by_count.values()))
            false = name != "none" and name not in true[kind]
            label = "free" if name == "none" else f"{name}, which is {str(not false).lower()}"
            colour = colours.get(name, "black")
            ax.plot(counts, values.mean(axis=1), "o--" if false else "o-", color=colour,
                    ms=3, label=label)  # fmt: skip
            ax.fill_between(counts, values.min(1), values.max(1), color=colour, alpha=0.12, lw=0)
        ax.set(xscale="log", yscale="log", ylim=(0.02, 1.1), xlabel="training samples")
        ax.set_xticks(counts, labels=map(str, counts))
        ax.set_yticks([0.03, 0.1, 0.3, 1], labels=["0.03", "0.1", "0.3", "1"])
        ax.minorticks_off()
        ax.set_title(f"A {kind} teacher", fontsize=11)
        ax.legend(fontsize=8, frameon=False, loc="lower left")
    axes[0].set_ylabel("error on new samples")
    key = "A line is the mean over the seeds, and its band is their range."
    figure.suptitle(key, fontsize=9, color="0.3")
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
    figure.suptitle(key, fontsize=9, color="0.3")
    return figure
