"""Labelled spans along each recording."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from minigcn.plots.style import COLOURS, shorten, tidy

MOST_CLIPS, MOST_LABELS = 40, 36  # the most clips drawn, and labels in the legend
HATCHES = ("", "////", "....", "xxxx", "----", "||||")  # once the colours are used up


def timeline(
    spans: Sequence[Any], truth: Sequence[Any] = (), time: str = "row of the recording"
) -> Figure:
    """A bar for each of the first 40 recordings, coloured by the labels of its `spans`.

    The spans of `truth` go in a thin bar under each thick one. `time` names the horizontal axis.
    """
    names = list(dict.fromkeys(span.clip for span in spans))[:MOST_CLIPS]
    row, styles = {name: i for i, name in enumerate(names)}, _styles([*spans, *truth])
    figure, ax = plt.subplots(figsize=(10, 1.3 + 0.36 * len(names)), layout="constrained")
    for which, top, height in ((spans, -0.4, 0.5 if truth else 0.8), (truth, 0.15, 0.22)):
        bars = defaultdict(list)
        for span in which:
            if span.clip in row:
                bars[row[span.clip], span.label].append((span.start, span.end - span.start))
        for (y, label), ranges in bars.items():
            ax.broken_barh(ranges, (y + top, height), **styles[label])
    ax.set_yticks(range(len(names)), map(shorten, names), parse_math=False)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.set_xlim(left=min((span.start for span in spans), default=0))
    tidy(ax, "thick: the model's labels; thin: the file's" * bool(truth), time)
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)
    shown = list(styles)[:MOST_LABELS]
    patches = [Patch(**styles[label]) for label in shown]
    legend = figure.legend(
        patches, [""] * len(shown), loc="upper center", bbox_to_anchor=(0.5, 0), ncols=6
    )
    for text, label in zip(legend.get_texts(), shown, strict=True):
        text.set(text=shorten(label, 18), parse_math=False)
    return figure


def _styles(spans: Sequence[Any]) -> dict[str, dict[str, Any]]:
    """Among many labels, one that fills most of the time is the background, and is grey."""
    lengths: Counter[str] = Counter()
    for span in spans:
        lengths[span.label] += span.end - span.start
    grey = [label for label, n in lengths.items() if n > lengths.total() / 2 and len(lengths) > 3]
    styles: dict[str, dict[str, Any]] = {label: {"facecolor": "0.88"} for label in grey}
    for i, label in enumerate(sorted(lengths.keys() - grey)):
        lap, colour = divmod(i, len(COLOURS))
        styles[label] = {"facecolor": COLOURS[colour], "hatch": HATCHES[lap % len(HATCHES)]}
    return {label: style | {"edgecolor": "white", "lw": 0} for label, style in styles.items()}
