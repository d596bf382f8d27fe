"""`ActionModel`: from clips to labels. It makes features, and hands them to a `GCNClassifier`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from minigcn.actions.novelty import Familiar, learn_familiar
from minigcn.actions.packing import pack, unpack
from minigcn.actions.segments import Span, Timeline, timeline_of, window_for
from minigcn.errors import InputError, some
from minigcn.models.classifier import GCNClassifier
from minigcn.models.core import OF_FEATURES, parameters
from minigcn.models.estimator import About, Stored, not_fitted
from minigcn.models.recipes import Recipe, make_recipe
from minigcn.settings import documented
from minigcn.skeletons import checks
from minigcn.skeletons.clips import Dataset, require_labels
from minigcn.skeletons.descriptors import affordable_copies, describe, template_for
from minigcn.skeletons.gaps import for_windows
from minigcn.skeletons.layouts import Layout
from minigcn.skeletons.missing import with_origins
from minigcn.skeletons.profile import Profile, profile_of
from minigcn.skeletons.readers import match_joints
from minigcn.skeletons.tracking import untangle
from minigcn.skeletons.windows import cut
from minigcn.softmax import softmax


@documented(parameters("default", scaling="shared", leave_out=()))
class ActionModel:
    """Recognises actions in a `Dataset` of clips.

    The handcrafted operators use the layout's bones, unless an `adjacency` is given.
    With `window=N` it learns from recordings with a label on every row, and `score` counts frames.
    Doubts about the data are given as a `DataWarning`.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    classes : list of str
        The labels, sorted.
    layout : Layout
        The joints and bones that it was trained on.
    classifier : GCNClassifier

    Examples
    --------
    >>> train, test = minigcn.split(minigcn.make_interactions(pairs=5), fold=5)
    >>> ActionModel(epochs=20, jitter=0).fit(train).score(test) > 0.7
    True
    """

    layout: Layout
    dimensions: int
    template: np.ndarray | None  # the pose that `procrustes` turns every clip onto
    profile: Profile | None = None
    familiar: Familiar | None = None  # absent from files of version 1

    def __init__(self, *, recipe: str | Recipe = "default", **settings: Any) -> None:
        features = {name: settings.pop(name, None) for name in OF_FEATURES}
        settings.setdefault("scaling", "shared")  # all joints are measured in one unit
        self.classifier = GCNClassifier(recipe=make_recipe(recipe, **features), **settings)
        self.adjacency = self.classifier.adjacency

    @property
    def classes(self) -> list[str]:
        return self.classifier.classes_.tolist()

    @property
    def recipe(self) -> Recipe:
        """The settings that it was trained with, or before that, those that it will be."""
        return getattr(self.classifier, "recipe_", None) or self.classifier.recipe

    @property
    def window(self) -> int:
        return self.recipe.window

    def fit(self, data: Dataset) -> ActionModel:
        """Train on every clip of `data`, in every view."""
        classifier, recipe = self.classifier, self.classifier.recipe
        data = _mended(data, recipe.window)
        _require_labels(data, recipe.window, "training")
        checks.warn(checks.on_training(data, recipe))
        profile = profile_of(data, recipe.window)
        data = cut(data, recipe.window) if recipe.window else data
        copies = min(affordable_copies(data, recipe), recipe.epochs - 1)
        template, rng = template_for(data, recipe), np.random.default_rng([classifier.seed, 1])
        features = describe(data, recipe, copies, rng, template, profile.usual_length)
        labels = [str(clip.label) for clip in data.clips]
        X, *variants = features.reshape(1 + copies, -1, *features.shape[3:])
        bones = data.layout.adjacency() if data.layout.bones else None
        classifier.adjacency = bones if self.adjacency is None else self.adjacency
        classifier.fit(X, np.repeat(labels, features.shape[2]), variants)
        self.layout, self.dimensions = data.layout, data.clips[0].frames.shape[-1]
        groups = [clip.group or clip.name for clip in data.clips]
        self.template, self.profile = template, profile
        self.familiar = learn_familiar(features[0], labels, groups)
        return self

    def features(self, data: Dataset) -> np.ndarray:
        """(clips, views, nodes, …): what the classifier is given. Joints are matched by name."""
        data = self._matched(data)
        doubts, X = list(self.doubts(data, whole=True)), self.describe(data)
        if self.familiar and not doubts:  # a doubt that names its cause says more
            doubts += checks.on_novelty(data, self.familiar.novelty(X))
        checks.warn(doubts)
        return X

    def predict_proba(self, data: Dataset) -> np.ndarray:
        """(clips, classes), in the order of `classes`."""
        return self.classify(self.features(data))

    def predict(self, data: Dataset) -> list[str]:
        """The most probable label of each clip."""
        best, classes = self.predict_proba(data).argmax(axis=1), self.classes
        return [classes[i] for i in best]

    def novelty(self, data: Dataset) -> np.ndarray:
        """(clips,): the distance to the nearest training clip. Over 1 is unusually far."""
        X = self.describe(self._matched(data))
        if self.familiar is None:
            raise InputError("this model's file keeps no training examples, which novelty needs")
        return self.familiar.novelty(X)

    def segment(self, data: Dataset, window: int | None = None) -> list[Span]:
        """Each recording as labelled spans. `window` defaults to what the model was trained on."""
        return [span for timeline in self.timelines(data, window) for span in timeline.spans]

    def timelines(self, data: Dataset, window: int | None = None) -> list[Timeline]:
        """`segment`, with a label and the probabilities for every frame too."""
        window = window_for(self, window)
        data = self._matched(data, window)
        checks.warn(self.doubts(data))
        return [timeline_of(self, clip, window) for clip in data.clips]

    def outcomes(self, data: Dataset) -> tuple[list[str], np.ndarray]:
        """The true labels, and the probabilities: of clips, or 0 and 1 for segmented frames."""
        self.require_trained()
        _require_labels(for_windows(data, self.window), self.window, "scoring")
        checks.warn(checks.on_labels(data, self.classes))
        if not self.window:
            return [str(clip.label) for clip in data.clips], self.predict_proba(data)
        timelines = self.timelines(data)
        said = np.array([label for one in timelines for label in one.labels])
        truth = [label for one in timelines for label in one.clip.frame_labels]
        return truth, (said[:, None] == self.classifier.classes_).astype(float)

    def score(self, data: Dataset) -> float:
        """The fraction of clips labelled correctly, or of frames if the model has a window."""
        truth, p = self.outcomes(data)
        return float(np.mean(self.classifier.classes_[p.argmax(axis=1)] == truth))

    def doubts(self, data: Dataset, whole: bool = False) -> Iterator[str]:
        """What looks wrong with clips on the model's joints. `whole` ones get one label each."""
        return checks.on_prediction(data, self.recipe, self.profile, whole)

    def describe(self, data: Dataset) -> np.ndarray:
        """`features`, for clips that are on the model's joints and need no checking."""
        usual = self.profile.usual_length if self.profile else None
        return describe(data, self.recipe, 0, None, self.template, usual)[0]

    def classify(self, X: np.ndarray) -> np.ndarray:
        """From features to probabilities. The views vote with their mean log-probability."""
        log_p = self.classifier.predict_log_proba(X.reshape(-1, *X.shape[2:]))
        return softmax(log_p.reshape(*X.shape[:2], -1).mean(axis=1, dtype=float), axis=1)[0]

    def require_trained(self) -> None:
        if not hasattr(self, "layout"):
            raise not_fitted("this model is not trained yet: call fit(data) first")

    _require_fitted = require_trained

    def _pack(self) -> tuple[About, dict[str, np.ndarray]]:
        return pack(self)

    @classmethod
    def _unpack(cls, about: About, arrays: Stored, device: str) -> ActionModel:
        return unpack(cls, about, arrays, device)

    def _matched(self, data: Dataset, window: int = 0) -> Dataset:
        self.require_trained()
        if not data.clips:
            raise InputError(f"{data.name} has no clips")
        data = match_joints(data, self.layout)
        if (d := data.clips[0].frames.shape[-1]) != self.dimensions:
            hint = ". If the third value is a confidence, give --third confidence" * (d == 3)
            raise InputError(
                f"{data.name} is {d}D, but the model was trained on {self.dimensions}D{hint}"
            )
        if self.profile and any(self.profile.origins):
            data = with_origins(data, np.array(self.profile.origins))
        return _mended(data, window)

    def __repr__(self) -> str:
        return f"ActionModel({self.classifier._arguments()})"


def _require_labels(data: Dataset, window: int, purpose: str) -> None:
    if not window and (names := [clip.name for clip in data.clips if clip.row_labels]):
        raise InputError(
            f"{data.name}: the label changes within {some(names, 5)}. For a label on every "
            "row, train with --window N (in Python, ActionModel(window=N))"
        )
    require_labels(data, purpose)


def _mended(data: Dataset, window: int) -> Dataset:
    """With each person in their place and, for a window, without the long absences."""
    data = for_windows(data, window) if window else data
    if window == 1:  # the rows are separate poses, so nobody can be followed from one to the next
        return data
    clips = (replace(clip, frames=untangle(clip.frames, data.layout)) for clip in data.clips)
    return replace(data, clips=tuple(clips))
