"""`ActionModel`: from clips to labels. It makes features, and hands them to a `GCNClassifier`.

What an `ActionModel` adds to its classifier's file: the joints, and what its clips were like.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from minigcn.actions.novelty import Familiar, flatten, learn_familiar
from minigcn.actions.segments import Span, Timeline, timeline_of, window_for
from minigcn.arrays import to_numpy
from minigcn.errors import InputError
from minigcn.models.estimator import About, Stored, checked, whole_or_nothing
from minigcn.models.gcn import GCNClassifier
from minigcn.models.recipes import FromRecipe, Recipe, settings_of, usual_recipe
from minigcn.settings import choice, part
from minigcn.skeletons import checks
from minigcn.skeletons.clips import Clip, Dataset
from minigcn.skeletons.descriptors import (
    Frames,
    affordable_copies,
    describe,
    describe_frames,
    template_for,
)
from minigcn.skeletons.layouts import Layout
from minigcn.skeletons.missing import with_origins
from minigcn.skeletons.profile import Profile, profile_of
from minigcn.skeletons.readers import match_joints
from minigcn.skeletons.tracking import untangle
from minigcn.skeletons.windows import cut, for_windows
from minigcn.softmax import softmax
from minigcn.tables.limits import LIMITS

RECIPE = part(
    None, 'The settings to start from: by default "default" or "window".', "str or Recipe"
)


class ActionModel(FromRecipe, shares=settings_of("default") | {"recipe": RECIPE}):
    """Recognises actions in a `Dataset` of clips.

    The handcrafted operators use the layout's bones, unless an `adjacency` is given.
    With `window=N` it learns from recordings with a label on every row, and `score` counts frames.
    If N is over 1 and no recipe is named, the defaults are those of the recipe "window".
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
    familiar: Familiar | None = None  # None if it was saved without examples, or by version 1

    scaling: str = choice(
        "shared", "auto", "features", "each", doc="As in GCNClassifier. All joints share one unit."
    )

    def _first_recipe(self) -> Any:
        return self._given().get("recipe") or usual_recipe(self._given())

    def _new_classifier(self, recipe: Recipe) -> GCNClassifier:
        names = "seed", "patience", "scaling", "device", "progress"
        return GCNClassifier(recipe=recipe, **{x: getattr(self.settings_, x) for x in names})

    @property
    def classes(self) -> list[str]:
        """The labels that it was trained on, sorted."""
        return self.classifier.classes_.tolist()

    @property
    def recipe(self) -> Recipe:
        """The settings that it was trained with, or before that, those that it will be."""
        return getattr(self, "recipe_", None) or self._next_recipe()

    @recipe.setter
    def recipe(self, recipe: str | Recipe) -> None:
        self.set_params(recipe=recipe)

    @whole_or_nothing
    def fit(self, data: Dataset) -> ActionModel:
        """Train on every clip. A clip goes one way: it is mended, checked, described and learned.

        Parameters
        ----------
        data : Dataset
            With a label on every clip or, if the model has a window, on every row.

        Examples
        --------
        >>> ActionModel(epochs=5).fit(minigcn.make_interactions(pairs=1)).classes[:2]
        ['approaching', 'departing']
        """
        settings, window = self.settings_, self.settings_.window

        # 1. Mend what the tracker got wrong. With a window, the windows are the clips to learn.
        recordings = _mended(data, window)
        data = cut(recordings, window) if window else recordings

        # 2. Check the recordings, and note what they are like, for checking new ones later.
        recipe, profile = checks.examine(recordings, self._next_recipe())

        # 3. Make features, of shape (1 + jittered copies, clips, views, nodes, …).
        copies = min(affordable_copies(data, recipe), recipe.epochs - 1)
        template, rng = template_for(data, recipe), np.random.default_rng([settings.seed, 1])
        features = describe(data, recipe, copies, rng, template, profile.usual_length)
        labels = [str(clip.label) for clip in data.clips]
        familiar = learn_familiar(features[0], labels, [c.group or c.name for c in data.clips])

        # 4. Fit the classifier, for which each view of a clip is a sample.
        X, *variants = features.reshape(1 + copies, -1, *features.shape[3:])
        bones = data.layout.adjacency() if data.layout.bones else None
        self.classifier = self._new_classifier(recipe)
        self.classifier.adjacency = bones if settings.adjacency is None else settings.adjacency
        self.classifier.fit(X, np.repeat(labels, features.shape[2]), variants)

        self.recipe_, settings.views = recipe, recipe.views  # step 2 may have changed the views
        self.network_, self.history_ = self.classifier.network_, self.classifier.history_
        self.classes_ = self.classifier.classes_
        self.layout, self.dimensions = data.layout, data.clips[0].frames.shape[-1]
        self.template, self.profile, self.familiar = template, profile, familiar
        return self

    def features(self, data: Dataset) -> np.ndarray:
        """What the classifier is given for each clip.

        Parameters
        ----------
        data : Dataset
            Its joints are matched with the model's by name, here and in every other method.

        Returns
        -------
        ndarray of shape (clips, views, nodes, features)
            For the deep network, it has one more axis, of frames.

        Examples
        --------
        >>> data = minigcn.make_interactions(pairs=1)
        >>> ActionModel(epochs=5).fit(data).features(data).shape
        (16, 2, 30, 21)
        """
        data = self._matched(data)
        doubts, X = list(self.doubts(data, whole=True)), self.describe(data)
        if self.familiar and not doubts:  # the other doubts would already explain a strange clip
            doubts += checks.on_novelty(data, self.familiar.novelty(X))
        checks.warn(doubts)
        return X

    def predict_proba(self, data: Dataset) -> np.ndarray:
        """The probability of each class for each clip.

        Parameters
        ----------
        data : Dataset
            It needs no labels.

        Returns
        -------
        ndarray of shape (clips, classes)
            In the order of `classes`.

        Examples
        --------
        >>> data = minigcn.make_interactions(pairs=1)
        >>> ActionModel(epochs=5).fit(data).predict_proba(data).shape
        (16, 8)
        """
        return self.classify(self.features(data))

    def predict(self, data: Dataset) -> list[str]:
        """The most probable label of each clip.

        Parameters
        ----------
        data : Dataset
            It needs no labels.

        Examples
        --------
        >>> data = minigcn.make_interactions(pairs=1)
        >>> ActionModel(epochs=20).fit(data).predict(data)[:2]
        ['approaching', 'approaching']
        """
        best, classes = self.predict_proba(data).argmax(axis=1), self.classes
        return [classes[i] for i in best]

    def novelty(self, data: Dataset) -> np.ndarray:
        """How far each clip is from the nearest training clip. Over 1 is unusually far.

        Parameters
        ----------
        data : Dataset

        Returns
        -------
        ndarray of shape (clips,)

        Examples
        --------
        >>> data = minigcn.make_interactions(pairs=1)
        >>> ActionModel(epochs=5).fit(data).novelty(data)[:3].round(2)
        array([0., 0., 0.])
        """
        X = self.describe(self._matched(data))
        if self.familiar is None:
            raise InputError("this model's file keeps no training examples, which novelty needs")
        return self.familiar.novelty(X)

    def segment(self, data: Dataset, window: int | None = None) -> list[Span]:
        """Turn long recordings into labelled spans.

        Parameters
        ----------
        data : Dataset
        window : int, optional
            The frames to see at once. The default is what the model was trained on.

        Returns
        -------
        list of Span
            Each has the recording's name as `clip`, and a `start`, an `end` and a `label`.

        Examples
        --------
        >>> labels = ["down"] * 20 + ["up"] * 20
        >>> poses = [[[0, 1.7], [0.3, 1.8 if label == "up" else 1]] for label in labels]
        >>> data = minigcn.from_arrays([poses], [labels])
        >>> ActionModel(window=3, epochs=20).fit(data).segment(data)[1]
        Span(clip='clips[0]', start=20, end=40, label='up')
        """
        return [span for timeline in self.timelines(data, window) for span in timeline.spans]

    def timelines(self, data: Dataset, window: int | None = None) -> list[Timeline]:
        """`segment`, with a label and the probabilities for every frame too.

        Parameters
        ----------
        data, window
            As in `segment`.

        Returns
        -------
        list of Timeline
            One for each recording, with its `spans`, `labels` and `probabilities`.

        Examples
        --------
        >>> data = minigcn.make_interactions(pairs=1)
        >>> first = ActionModel(epochs=5).fit(data).timelines(data)[0]
        >>> first.probabilities.shape == (len(data.clips[0].frames), 8)
        True
        """
        window = window_for(self, window)
        data = self._matched(data, window)
        checks.warn(self.doubts(data))
        return [timeline_of(self, clip, window) for clip in data.clips]

    def outcomes(self, data: Dataset) -> tuple[list[str], np.ndarray]:
        """The true labels, and the probabilities (samples, classes), from which scores are made.

        A sample is a clip. With a window it is a frame, whose row has a 1 for its span's label.

        Parameters
        ----------
        data : Dataset
            With labels.
        """
        self._require_fitted()
        checks.require_labels_for(
            for_windows(data, self.recipe.window), self.recipe.window, "scoring"
        )
        checks.warn(checks.on_labels(data, self.classes))
        if not self.recipe.window:
            return [str(clip.label) for clip in data.clips], self.predict_proba(data)
        timelines = self.timelines(data)
        said = np.array([label for one in timelines for label in one.labels])
        truth = [label for one in timelines for label in one.clip.frame_labels]
        return truth, (said[:, None] == self.classifier.classes_).astype(float)

    def score(self, data: Dataset) -> float:
        """The fraction of clips labelled correctly, or of frames if the model has a window.

        Parameters
        ----------
        data : Dataset
            With labels.

        Examples
        --------
        >>> train, test = minigcn.split(minigcn.make_interactions(pairs=5), fold=5)
        >>> ActionModel(epochs=10).fit(train).score(test) > 0.7
        True
        """
        truth, p = self.outcomes(data)
        return float(np.mean(self.classifier.classes_[p.argmax(axis=1)] == truth))

    def doubts(self, data: Dataset, whole: bool = False) -> Iterator[str]:
        """The text of each warning that these clips would get.

        Parameters
        ----------
        data : Dataset
            Already on the model's joints.
        whole : bool, default False
            Whether each clip is to get one label, in which case a very long one is doubted too.
        """
        return checks.on_prediction(data, self.recipe, self.profile, whole)

    def describe(self, data: Dataset) -> np.ndarray:
        """`features`, for clips that are on the model's joints and need no checking."""
        return self.describe_frames([clip.frames for clip in data.clips])

    def describe_frames(self, clips: Frames) -> np.ndarray:
        """`describe`, for a list of arrays (frames, joints, d), or one array of equal windows."""
        usual = self.profile.usual_length if self.profile else None
        return describe_frames(clips, self.layout, self.recipe, self.template, usual)[0]

    def classify(self, X: np.ndarray) -> np.ndarray:
        """From features to probabilities (clips, classes).

        The views of a clip vote with their mean log-probability.

        Parameters
        ----------
        X : ndarray of shape (clips, views, nodes, …)
            As `features` gives it.
        """
        log_p = self.classifier.predict_log_proba(X.reshape(-1, *X.shape[2:]))
        return softmax(log_p.reshape(*X.shape[:2], -1).mean(axis=1, dtype=float), axis=1)[0]

    def _pack(self) -> tuple[About, dict[str, np.ndarray]]:
        return pack(self)

    def _unpack(self, about: About, arrays: Stored) -> None:
        unpack(self, about, arrays)

    def _example(self) -> np.ndarray | None:
        return self.classifier._example()

    def _matched(self, data: Dataset, window: int = 0) -> Dataset:
        self._require_fitted()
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


def _mended(data: Dataset, window: int) -> Dataset:
    """With each person in their place and, for a window, without the long absences."""
    data = for_windows(data, window) if window else data
    if window == 1:  # the rows are separate poses, so nobody can be followed from one to the next
        return data
    clips = (replace(clip, frames=untangle(clip.frames, data.layout)) for clip in data.clips)
    return replace(data, clips=tuple(clips))


def pack(model: Any) -> tuple[About, dict[str, np.ndarray]]:
    """What JSON can hold, and the arrays."""
    about, arrays = model.classifier._pack()
    bones = [[int(i), int(j)] for i, j in model.layout.bones]
    about |= {"joints": model.layout.joints, "bones": bones, "dimensions": model.dimensions}
    about["adjacency_given"] = model.settings_.adjacency is not None
    if model.template is not None:
        arrays["template"] = model.template
    if model.profile:
        about["profile"] = vars(model.profile)
    if model.familiar:
        about["novelty_unit"], arrays["familiar"] = model.familiar.unit, model.familiar.examples
    return about, arrays


def unpack(model: Any, about: About, arrays: Stored) -> None:
    """The inverse of `pack`. Values that do not fit together raise ValueError or KeyError."""
    layout = Layout(tuple(about["joints"]), tuple((i, j) for i, j in about["bones"]))
    if len(arrays["mean"]) != len(layout.joints) or about["dimensions"] not in (2, 3):
        raise ValueError("its feature statistics do not fit its joints")
    if layout.bones and "adjacency" not in arrays:  # before version 3, a file kept only the bones
        arrays = {**arrays, "adjacency": layout.adjacency()}
    model.recipe_ = recipe = model._next_recipe()
    model.classifier = classifier = model._new_classifier(recipe)
    classifier.settings_, classifier.classes_ = classifier._settings(), model.classes_
    classifier.history_ = model.history_
    classifier._unpack(about, arrays)
    model.network_, mean = classifier.network_, to_numpy(classifier.mean_)
    model.adjacency = classifier.adjacency_ if about["adjacency_given"] else None
    model.settings_.adjacency = model.adjacency
    model.layout, model.dimensions, model.template = layout, about["dimensions"], None
    if recipe.normalisation == "procrustes":
        model.template = checked(arrays, "template", (len(mean), model.dimensions))
    _require_features_to_fit(model, mean)
    if "profile" in about:
        model.profile = _profile(about)
    elif recipe.normalisation == "face-off" and recipe.time == "chunks":
        model.profile = _rough_profile(model, mean)
    if "familiar" in arrays:
        model.familiar = _familiar(about, arrays, mean)


def _require_features_to_fit(model: Any, mean: np.ndarray) -> None:
    """Describe a made-up clip with the file's settings, to see that the network could read it."""
    frames = np.random.default_rng(0).normal(size=(2, len(mean), model.dimensions))
    data = Dataset("", model.layout, (Clip("", frames),))
    shape = describe(data, model.classifier.recipe_, 0, None, model.template, 2).shape[3:]
    if shape != mean.shape:
        raise ValueError(f"its settings make features of shape {shape}, and not {mean.shape}")


def _profile(about: About) -> Profile:
    n, saved = len(about["joints"]), about["profile"]
    shapes = {"sizes": (3,), "heights": (n,), "uprightness": (2,), "origins": (n,)}
    arrays = {name: np.array(saved[name]) for name in shapes}
    lists: About = {name: tuple(checked(arrays, name, s).tolist()) for name, s in shapes.items()}
    return Profile(usual_length=int(saved["usual_length"]), longest=int(saved["longest"]), **lists)


def _rough_profile(model: Any, mean: np.ndarray) -> Profile:
    """An older file keeps only the mean features. They show the units and the way up, roughly."""
    first_pose = Clip("", mean[None, :, : model.dimensions])
    profile = profile_of(Dataset("", model.layout, (first_pose,)))
    size = profile.sizes[1]
    loose: About = {"sizes": (size / 2, size, size * 2), "uprightness": (-0.2, 0.0)}
    return replace(profile, usual_length=0, longest=LIMITS["frames"], **loose)


def _familiar(about: About, arrays: Stored, mean: np.ndarray) -> Familiar:
    numbers, unit = flatten(mean[None, None]).shape[-1], float(about["novelty_unit"])
    if not unit > 0:
        raise ValueError("its unit of novelty is not positive")
    return Familiar(checked(arrays, "familiar", (max(1, len(arrays["familiar"])), numbers)), unit)
