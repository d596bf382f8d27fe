"""Measure a saved model's accuracy on labelled clips: in all, by class and by recording."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from minigcn.actions.model import ActionModel
from minigcn.actions.novelty import SAME
from minigcn.cli import options
from minigcn.cli.output import accuracy_text, columns, percent
from minigcn.experiments import statistics as scores
from minigcn.experiments.sweep import result_on
from minigcn.files import writable_folder
from minigcn.skeletons import checks
from minigcn.skeletons.checks.naming import named
from minigcn.skeletons.clips import Dataset
from minigcn.skeletons.windows import cut

MOST_COLUMNS = 30  # classes in a confusion matrix that still fits a terminal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("paths", nargs="+", metavar="DATA", help="files or folders of clips")
    parser.add_argument("--out", type=Path, metavar="DIR", help="write confusion.png here")


def run(args: argparse.Namespace) -> tuple[dict[str, Any], str]:
    model = options.saved_model(args)
    data = options.clips_for(model, args)
    classes = sorted({*model.classes, *data.classes})
    result = result_on(data, model, classes)
    checks.warn(_trained_on(model, data))
    counts = scores.confusion([result])
    sizes = [len(clip.frames) if model.recipe.window else 1 for clip in data.clips]
    correct = np.split(result.correct, np.cumsum(sizes)[:-1])
    recordings = dict(zip((clip.name for clip in data.clips), correct, strict=True))
    report = scores.accuracies(counts, classes) | {"data": data.name}
    report["per_recording"] = {name: float(right.mean()) for name, right in recordings.items()}
    if args.out:
        from minigcn import plots

        figure = plots.confusion_matrix(counts, classes)
        plots.save(figure, writable_folder(args.out) / "confusion.png")

    text = accuracy_text(report, data.name, model.recipe.window)
    if len(classes) <= MOST_COLUMNS:
        rows = [(i + 1, classes[i], *(n or "." for n in row)) for i, row in enumerate(counts)]
        header = ("", "true \\ predicted", *range(1, len(classes) + 1))
        text += f"\n\n{columns([header, *rows])}"
    if model.recipe.window:
        each = [(name, f"{x.sum()}/{len(x)}", percent(x.mean())) for name, x in recordings.items()]
        text += f"\n\n{columns([('recording', 'frames', 'accuracy'), *each])}"
    return report, text


def _trained_on(model: ActionModel, data: Dataset) -> Iterator[str]:
    """A saved model has no clips to compare with, but it recognises the examples that it kept."""
    if model.familiar is None:
        return
    # A window has its recording's group. Making that the name tells where each window came from.
    data = replace(data, clips=tuple(replace(clip, group=clip.name) for clip in data.clips))
    samples = cut(data, model.recipe.window) if model.recipe.window else data
    known = {clip.group for clip in compress(samples.clips, model.novelty(samples) < SAME)}
    if known:
        yield (
            f"The model was trained on {named(data, (clip.name in known for clip in data.clips))}, "
            "in whole or in part. That flatters the score. Test on clips that it has not seen."
        )
