"""Labels that are mistyped, that the model has never seen, or that mirroring would make wrong."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from minigcn.errors import InputError, brief, some
from minigcn.settings import FeatureSettings
from minigcn.skeletons.checks.naming import named
from minigcn.skeletons.clips import Dataset, require_labels

RARE = 5  # a mistyped label is at least this many times rarer than the one that was meant


def require_labels_for(data: Dataset, window: int, purpose: str) -> None:
    """`require_labels`, for a model with this window. Without one, a clip has just one label."""
    if not window and (names := [clip.name for clip in data.clips if clip.row_labels]):
        raise InputError(
            f"{data.name}: the label changes within {some(names, 5)}. For a label on every "
            "row, train with --window N (in Python, ActionModel(window=N))"
        )
    require_labels(data, purpose)


def on_labels(test: Dataset, known: Sequence[str]) -> Iterator[str]:
    """Test labels that are not among the `known` ones."""
    if unseen := set(test.classes) - set(known):
        which = [not unseen.isdisjoint(clip.frame_labels) for clip in test.clips]
        yield (
            "The model has never seen these labels, so it cannot get them right: "
            f"{some(sorted(unseen))}. They are in {named(test, which)}. Check their spelling, or "
            "add them to the training set."
        )


def mistyped(data: Dataset) -> Iterator[str]:
    """A rare label that is spelled much like a common one. "take 1" and "take 2" are not alike."""
    counts = Counter(label for clip in data.clips for label in clip.row_labels or [clip.label])
    unit = "frames" if any(clip.row_labels for clip in data.clips) else "clips"
    words, typos = {label: re.sub(r"\d", "", label) for label in data.classes}, []
    for label, word in words.items():
        common = [x for x in words if counts[x] >= RARE * counts[label] and words[x] != word]
        for meant in get_close_matches(label, common, n=1, cutoff=0.75):
            pair = (f"{brief(x, 30)!r} ({counts[x]:,} of the {unit})" for x in (label, meant))
            typos.append(" for ".join(pair))
    if typos:
        yield (
            f"A label may be mistyped: {'; '.join(typos[:3])}. It is learned as a class of its "
            "own, unless you correct it."
        )


def sided(data: Dataset, settings: FeatureSettings) -> Iterator[str]:
    """Classes such as "kick left" and "kick right", where training mirrors clips."""
    mirrors = "mirror" in settings.views or (settings.jitter and settings.mirrored)
    sideless = {re.sub("left|right", "|", label.lower()) for label in data.classes}
    if mirrors and data.layout.mirrored() and len(sideless) < len(data.classes):
        yield (
            "Some labels differ only by left and right, and training mirrors some clips: "
            "add --set mirrored=0, and use no mirror view."
        )
