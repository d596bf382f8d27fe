"""Doubts about data that can be used, but may give a wrong answer. docs/recordings.md has each.

A check yields its message if it finds something: the cause, the clips, and what to do.
"""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np

from minigcn.errors import DataWarning
from minigcn.settings import FeatureSettings
from minigcn.skeletons.checks.bodies import on_bodies
from minigcn.skeletons.checks.labels import mistyped, on_labels, require_labels_for, sided
from minigcn.skeletons.checks.naming import named
from minigcn.skeletons.checks.profile import Profile, lacks_a_part, profile_of
from minigcn.skeletons.checks.splits import on_copies, on_folds, on_split
from minigcn.skeletons.checks.values import confidence_as_z, on_values
from minigcn.skeletons.clips import Dataset

__all__ = [
    "confidence_as_z",
    "examine",
    "on_copies",
    "on_folds",
    "on_labels",
    "on_novelty",
    "on_prediction",
    "on_split",
    "on_training",
    "require_labels_for",
    "warn",
]

LONG = 2  # a clip is doubted if it is this many times as long as the longest training clip
STRANGE = 2.5  # a clip with a higher novelty gets a warning. From 1, `predict` only marks it
LACKING = 0.25  # if this share of a class's clips lack a part, the absence may be what defines it

S = TypeVar("S", bound=FeatureSettings)


def warn(doubts: Iterable[str]) -> None:
    """Give each doubt as a `DataWarning`."""
    for doubt in doubts:
        warnings.warn(doubt, DataWarning, stacklevel=3)


def examine(data: Dataset, settings: S) -> tuple[S, Profile]:
    """Check clips that are about to be learned: refuse what cannot be, and warn of any doubt.

    Returns the settings that suit these clips, and their profile. The settings change only where
    clips lack a hand or a person, which a swap or a mirror would make present.
    """
    require_labels_for(data, settings.window, "training")
    lacking, labels = lacks_a_part(data), np.array([str(clip.label) for clip in data.clips])
    if any(lacking[labels == label].mean() >= LACKING for label in set(labels[lacking])):
        settings = replace(settings, views="none", mirrored=0.0)
    warn(on_training(data, settings))
    return settings, profile_of(data, settings.window)


def on_training(data: Dataset, settings: FeatureSettings) -> Iterator[str]:
    """Doubts about clips that are about to be learned."""
    yield from on_values(data, settings.window)
    yield from on_bodies(data, settings, None)
    yield from sided(data, settings)
    yield from mistyped(data)


def on_prediction(
    data: Dataset, settings: FeatureSettings, profile: Profile | None, whole: bool
) -> Iterator[str]:
    """Doubts about new clips. `whole` says that each clip is to get one label."""
    yield from on_values(data, settings.window)
    if profile is None:
        return
    yield from on_bodies(data, settings, profile)
    long = [len(clip.frames) > LONG * profile.longest for clip in data.clips]
    if whole and any(long):
        yield (
            f"Far longer than any training clip, which had up to {profile.longest:,} frames: "
            f"{named(data, long)}. Each gets just one label. For a recording of several actions, "
            "use minigcn segment."
        )


def on_novelty(data: Dataset, novelty: np.ndarray) -> Iterator[str]:
    """Clips that are very far from every training clip. `novelty` has a number for each."""
    if (novelty > STRANGE).any():
        yield (
            f"Unlike any training clip: {named(data, novelty > STRANGE)}. However sure the model "
            "is, do not trust those labels. Look for another action, camera angle or tracker."
        )
