"""A learned graph beside its controls."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from minigcn.plots.style import BLUE, ORANGE, shorten


def comparison(methods: Mapping[str, Mapping[str, Any]], title: str = "") -> Figure:
    """Each method's accuracy by seed, and the learned graph's lead over it with its interval.

    Parameters
    ----------
    methods : dict of str to dict
        For each method, its `accuracy`, the accuracies `per_seed` and, for a control, the `lead`
        over it. `minigcn compare --json` prints these as `methods`.
    title : str, default ""

    Examples
    --------
    >>> learned = {"accuracy": 0.9, "per_seed": {0: 0.88, 1: 0.92}}
    >>> frozen = learned | {"lead": {"mean": 0.0, "low": -0.03, "high": 0.03}}
    >>> len(comparison({"learned": learned, "frozen": frozen}).axes)
    2
    """
    figure, (left, right) = plt.subplots(
        1, 2, figsize=(8.5, 2.8), sharey=True, layout="constrained"
    )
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
    left.set(yticks=range(len(methods)), yticklabels=list(methods), ylim=(len(methods) - 0.5, -0.5))
    left.set_xlabel("test accuracy (%): each seed, and their mean")
    right.set_xlabel("the learned graph's lead (points), 95% interval")
    right.axvline(0, color="0.6", lw=1, zorder=0)
    for ax in (left, right):
        ax.spines[["top", "right"]].set_visible(False)
    figure.suptitle(shorten(title, 60), fontsize=11, parse_math=False)
    return figure
