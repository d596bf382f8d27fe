"""The ablation table as a figure."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure

from minigcn.plots.style import COLOURS, panels


def ablation(cells: Sequence[Mapping[str, Any]]) -> Figure:
    """A panel for each K: mean ± standard deviation over seeds, and the paper's figure if given.

    Parameters
    ----------
    cells : sequence of dict
        Each has the fields of `experiments.ablation.Cell`, as `minigcn ablate --json` prints them.

    Examples
    --------
    >>> cell = {"operator": "hpm", "constraint": "stc", "accuracy": 0.9, "std": 0, "paper": None}
    >>> [ax.get_title() for ax in ablation([cell | {"K": 1}, cell | {"K": 4}]).axes]
    ['K = 1', 'K = 4']
    """
    sizes, operators, constraints = (
        list(dict.fromkeys(cell[key] for cell in cells)) for key in ("K", "operator", "constraint")
    )
    order = ("none", "sym", "orth", "stc", "sym+orth", "orth+stc")
    constraints.sort(key=lambda name: (*order, name).index(name))
    figure, axes = panels(len(sizes), (3.8, 3.6), margin=(1.2, 0.3))
    legend = {}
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
        ax.set(title=f"K = {K}", xlabel="constraint", xlim=(-0.6, len(constraints) - 0.4))
        ax.set_xticks(range(len(constraints)), constraints, rotation=30, ha="right")
        ax.grid(axis="y", alpha=0.3)
        ax.spines[["top", "right"]].set_visible(False)
    limits = [limit for ax in axes for limit in ax.get_ylim()]
    for ax in axes:
        ax.set_ylim(min(limits), max(limits))
    axes[0].set_ylabel("test accuracy (%), mean ± s.d. over seeds")
    handles: dict[str, Any] = dict(legend)
    if any(cell["paper"] is not None for cell in cells):
        handles["the paper"] = axes[0].plot([], [], "x", color="0.3")[0]
    figure.legend(handles.values(), handles.keys(), loc="outside right center", frameon=False)
    return figure
