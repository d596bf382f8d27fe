"""How training went, and which classes the model confuses."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from minigcn.errors import InputError
from minigcn.plots.heatmaps import matrix
from minigcn.plots.style import COLOURS, panels

_QUANTITIES = {
    "loss": "training loss",
    "accuracy": "training accuracy",
    "gamma": "crispmax sharpness γ",
    "rate": "learning rate",
}


def training_curves(history: Mapping[str, Sequence[float]]) -> Figure:
    """How training went, with a panel for each quantity.

    Parameters
    ----------
    history : dict of str to sequence of float
        A model's `history_`: a value an epoch for any of "loss", "accuracy", "gamma" and "rate".

    Examples
    --------
    >>> training_curves({"loss": [2.0, 1.1, 0.7]}).axes[0].get_ylabel()
    'training loss'
    """
    keys = [key for key in _QUANTITIES if len(history.get(key, ()))]
    if not keys:
        raise InputError(f"the history has no values for any of {', '.join(_QUANTITIES)}")
    figure, axes = panels(len(keys), (3.2, 2.6))
    for ax, key, colour in zip(axes, keys, COLOURS, strict=False):
        values = np.asarray(history[key], dtype=float)
        marker = "o" if len(values) < 20 else ""
        ax.plot(np.arange(len(values)) + 1, values, color=colour, marker=marker, markersize=3)
        ax.set(xlabel="epoch", ylabel=_QUANTITIES[key])
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5], min_n_ticks=1))
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(color="0.92")
        if key == "accuracy":
            ax.set_ylim(0, 1.03)
            ax.yaxis.set_major_formatter(PercentFormatter(1))
        elif key != "gamma" and 0 < 20 * values.min() < values.max():
            ax.set_yscale("log")
    return figure


def confusion_matrix(counts: np.ndarray, classes: Sequence[object]) -> Figure:
    """Which classes are taken for which. A cell's colour is its share of its row.

    Parameters
    ----------
    counts : array_like of shape (classes, classes)
        counts[i, j] samples of class i were called class j.
    classes : sequence
        Their names.

    Examples
    --------
    >>> confusion_matrix([[5, 1], [0, 4]], ["bow", "wave"]).axes[0].get_title()
    '9 of 10 correct'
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
