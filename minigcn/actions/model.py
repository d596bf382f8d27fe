"""`ActionModel`: from clips to labels. It makes features, and hands them to a `GCNClassifier`."""

from __future__ import annotations

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from minigcn.actions.novelty import Familiar, flatten, learn_familiar
from minigcn.actions.segments import Span, Timeline, timeline_of, window_for
from minigcn.arrays import to_numpy
from minigcn.errors import InputError, note
from minigcn.models.estimator import About, Stored, checked, whole_or_nothing
from minigcn.models.gcn import GCNClassifier
from minigcn.models.recipes import FromRecipe, Recipe, settings_of, usual_recipe
from minigcn.settings import choice, part
from minigcn.skeletons import corrections
from minigcn.skeletons.clips import Clip, Dataset, named, require_labels, respelled
from minigcn.skeletons.copies import digests, left_out
from minigcn.skeletons.descriptors import (
    Frames,
    affordable_copies,
    describe,
    describe_frames,
    template_for,
)
from minigcn.skeletons.layouts import Layout
from minigcn.skeletons.profile import Profile, profile_of
from minigcn.skeletons.readers import match_joints
from minigcn.skeletons.windows import apart, for_windows
from minigcn.softmax import softmax

RECIPE = part(None, 'The settings to start from: "default", or "window".', "str or Recipe")
UNLIKE = "unlike any training clip"
LONG = "far longer than in training (for several actions, use segment)"
STRANGE = 2.5  # from a novelty of 1 a clip has a doubt, and from this one it gets a note as well


class ActionModel(FromRecipe, shares=settings_of("default") | {"recipe": RECIPE}):
    """Recognises actions in a `Dataset` of clips.

    Every method matches the clips' joints to the model's by name, and reads them as the training
    clips were read. Other units, padding and the like are corrected, with a `DataWarning`.
    With `window=N` it learns from recordings with a label on every row, and `score` counts frames.
    If N is over 1 and no recipe is named, the defaults are those of the recipe "window".
    The handcrafted operators use the layout's bones, unless an `adjacency` is given.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    classes : list of str
        The labels, sorted.
    layout : Layout
        The joints and bones that it was trained on.
    conventions_ : dict
        How its training clips were read, such as `{"up": "z"}`.
    classifier : GCNClassifier

    Examples
    --------
    >>> train, test = minigcn.split(minigcn.make_interactions(pairs=5), fold=5)
    >>> ActionModel(epochs=20, jitter=0).fit(train).score(test) > 0.7
    True
    """

    layout: Layout
    dimensions: int
    conventions_: dict[str, Any]
    template: np.ndarray | None  # the pose that `procrustes` turns every clip onto
    profile: Profile
    familiar: Familiar | None  # None after too few clips, or if it was saved without examples
    digests_: np.ndarray  # one for each training clip

    scaling: str = choice(
        "shared", "auto", "features", "each", doc="As in GCNClassifier. All joints share one unit."
    )

    @property
    def classes(self) -> list[str]:
        """The labels that it was trained on, sorted."""
        return self.classes_.tolist()

    @property
    def recipe(self) -> Recipe:
        """The settings that it was trained with, or before that, those that it will be."""
        return getattr(self, "recipe_", None) or self._next_recipe()

    @recipe.setter
    def recipe(self, recipe: str | Recipe) -> None:
        self.set_params(recipe=recipe)

    @whole_or_nothing
    def fit(self, data: Dataset) -> ActionModel:
        """Train on `data`, with a label on every clip or, given a window, on every row."""
        settings, self.digests_ = self.settings_, np.unique(digests(data))

        # 1. Make the clips right, and note what they are like. With a window, cut them up.
        data, recipe, self.profile = corrections.examine(data, self._next_recipe())
        self.recipe_, self.layout, self.names_ = recipe, data.layout, list(data.layout.joints)
        self.dimensions, self.conventions_ = data.clips[0].frames.shape[-1], dict(data.conventions)
        vars(settings).update({name: getattr(recipe, name) for name in corrections.SUITED})

        # 2. Make features, of shape (1 + jittered copies, clips, views, nodes, …).
        copies = min(affordable_copies(data, recipe), recipe.epochs - 1)
        self.template, rng = template_for(data, recipe), np.random.default_rng([settings.seed, 1])
        features = describe(data, recipe, copies, rng, self.template, self.profile.usual_length)
        labels = np.array([str(clip.label) for clip in data.clips])
        people = np.array([clip.group or clip.name for clip in data.clips])
        kept = apart(data, recipe.window)
        self.familiar = learn_familiar(features[0, kept], labels[kept], people[kept])

        # 3. Fit the classifier, for which each view of a clip is a sample.
        X, *variants = features.reshape(1 + copies, -1, *features.shape[3:])
        bones = data.layout.adjacency() if data.layout.bones else None
        self.classifier = classifier = self._new_classifier()
        classifier.adjacency = bones if settings.adjacency is None else settings.adjacency
        classifier.fit(X, labels.repeat(features.shape[2]), variants)
        self.network_, self.history_ = classifier.network_, classifier.history_
        self.classes_ = classifier.classes_
        return self

    def predict(self, data: Dataset) -> list[str]:
        """The most probable label of each clip."""
        best = self.predict_proba(data).argmax(axis=1)
        return self.classes_[best].tolist()

    def predict_proba(self, data: Dataset) -> np.ndarray:
        """(clips, classes): each clip's probabilities, in the order of `classes`."""
        return self.classify(self.features(data))

    def features(self, data: Dataset) -> np.ndarray:
        """(clips, views, nodes, features): what the classifier is given.

        For the deep network it has one more axis, of frames. A note names any clip of which the
        model has a strong doubt.
        """
        X, doubts = self._examined(data, STRANGE)
        for doubt, which in doubts.items():
            if which.any():
                note(f"Do not trust the labels of {named(data, which)}: they are {doubt}.")
        return X

    def doubts(self, data: Dataset) -> list[str]:
        """For each clip, why its label may be wrong however sure the model is, or ""."""
        found = self._examined(data)[1]
        return ["; ".join(compress(found, own)) for own in zip(*found.values(), strict=True)]

    def novelty(self, data: Dataset) -> np.ndarray:
        """(clips,): how far each clip is from the training clips. Over 1 is unusually far."""
        X = self._examined(data)[0]
        if self.familiar is None:
            raise InputError(
                "novelty needs averages of training examples, and this model keeps none: it was "
                "saved without them, or trained on fewer than five different clips"
            )
        return self.familiar.novelty(X)

    def segment(self, data: Dataset, window: int | None = None) -> list[Span]:
        """Turn long recordings into spans, each with a `clip`, a `start`, an `end` and a `label`.

        `window` is the number of frames to see at once. By default it is as in training.
        """
        return [span for timeline in self.timelines(data, window) for span in timeline.spans]

    def timelines(self, data: Dataset, window: int | None = None) -> list[Timeline]:
        """`segment`, as a `Timeline` for each recording, with every frame's probabilities too."""
        window = window_for(self, window)
        data = self._conformed(data, window)
        if (tilted := corrections.is_tilted(data, self.recipe, self.profile)).any():
            note(f"Do not trust the spans of {named(data, tilted)}: they are {corrections.TILTED}.")
        return [timeline_of(self, clip, window) for clip in data.clips]

    def score(self, data: Dataset) -> float:
        """The fraction of clips labelled correctly, or of frames if the model has a window.

        Clips that it was trained on are left out. If there are no others, this is its accuracy on
        its training clips, and a note says so.
        """
        if self._trained_on(data).all():
            note("These are all training clips, so the score says nothing about new ones.")
        else:
            data = self.unseen(data)
        truth, p = self.outcomes(data)
        return float(np.mean(self.classes_[p.argmax(axis=1)] == truth))

    def unseen(self, data: Dataset) -> Dataset:
        """The clips that the model was not trained on, with their labels spelled as its own."""
        return left_out(respelled(data, self.classes), self._trained_on(data))

    def outcomes(self, data: Dataset) -> tuple[list[str], np.ndarray]:
        """The true labels, and the probabilities (samples, classes), from which scores are made.

        A sample is a clip. With a window it is a frame, whose row has a 1 for its span's label.
        """
        self._require_fitted()
        window = self.recipe.window
        require_labels(for_windows(data, window), "scoring", window)
        data = corrections.with_known_labels(data, self.classes)
        if not window:
            return [str(clip.label) for clip in data.clips], self.predict_proba(data)
        timelines = self.timelines(data)
        said = np.array([label for one in timelines for label in one.labels])
        truth = [label for one in timelines for label in one.clip.frame_labels]
        return truth, (said[:, None] == self.classes_).astype(float)

    def describe(self, clips: Frames, pace: float = 1) -> np.ndarray:
        """`features`, for corrected arrays (frames, joints, d) at `pace` times the usual rate."""
        usual = round(self.profile.usual_length * pace)
        return describe_frames(clips, self.layout, self.recipe, self.template, usual)[0]

    def classify(self, X: np.ndarray) -> np.ndarray:
        """From `features` to probabilities. A clip's views vote with their mean log-probability."""
        log_p = self.classifier.predict_log_proba(X.reshape(-1, *X.shape[2:]))
        return softmax(log_p.reshape(*X.shape[:2], -1).mean(axis=1, dtype=float), axis=1)[0]

    def _first_recipe(self) -> Any:
        return self._given().get("recipe") or usual_recipe(self._given())

    def _new_classifier(self) -> GCNClassifier:
        names = "seed", "patience", "scaling", "device", "progress"
        return GCNClassifier(recipe=self.recipe_, **{x: getattr(self.settings_, x) for x in names})

    def _matched(self, data: Dataset) -> Dataset:
        self._require_fitted()
        if not data.clips:
            raise InputError(f"{data.name} has no clips")
        return match_joints(data, self.layout)

    def _conformed(self, data: Dataset, window: int = 0) -> Dataset:
        """The clips on the model's joints, read as the training clips were, and corrected."""
        data, conventions = self._matched(data), {k: v for k, v in self.conventions_.items() if v}
        up = conventions.pop("up", None)
        if data.clips[0].confidence is None and conventions.get("third") != "confidence":
            conventions.pop("min_confidence", None)
        data = corrections.as_remembered(data, conventions)
        if (d := data.clips[0].frames.shape[-1]) != self.dimensions:
            hint = 'a confidence, give third="confidence"' if d == 3 else 'there, give third="z"'
            raise InputError(
                f"{data.name} is {d}D, but the model was trained on {self.dimensions}D. If a third "
                f"value is {hint}"
            )
        data = corrections.conformed(data, self.recipe, self.profile, window, up, self.template)
        if not (familiar := self.familiar):
            return data
        return corrections.same_way_round(
            data, self.recipe, window, lambda clips: familiar.novelty(self.describe(clips))
        )

    def _examined(self, data: Dataset, novelty: float = 1) -> tuple[np.ndarray, dict[str, Any]]:
        """The clips' features, and for each doubt, which of the clips (clips,) it is about."""
        data = self._conformed(data)
        X = self.describe([clip.frames for clip in data.clips])
        tilted = corrections.is_tilted(data, self.recipe, self.profile)
        long = self.profile.lengths(data) > 2 * self.profile.longest
        doubts = {corrections.TILTED: tilted, LONG: long}
        if self.familiar:  # either of the other doubts would already explain a strange clip
            doubts[UNLIKE] = (self.familiar.novelty(X) > novelty) & ~tilted & ~long
        return X, doubts

    def _trained_on(self, data: Dataset) -> np.ndarray:
        known = np.isin(digests(self._matched(data)), self.digests_)
        if self.familiar and not self.familiar.averaged:  # an older file has the clips themselves
            known |= self.novelty(data) < 0.001
        return known

    # What the model adds to its classifier's file.

    def _pack(self) -> tuple[About, dict[str, np.ndarray]]:
        about, arrays = self.classifier._pack()
        about |= {
            "joints": self.layout.joints,
            "bones": [[int(i), int(j)] for i, j in self.layout.bones],
            "dimensions": self.dimensions,
            "conventions": self.conventions_,
            "profile": {name: np.asarray(x).tolist() for name, x in vars(self.profile).items()},
            "adjacency_given": self.settings_.adjacency is not None,
        }
        arrays["digests"] = self.digests_
        if self.template is not None:
            arrays["template"] = self.template
        if familiar := self.familiar and self.familiar.shareable():
            about |= {"novelty_unit": familiar.unit, "averaged": True}
            arrays["familiar"] = familiar.means
        return about, arrays

    def _unpack(self, about: About, arrays: Stored) -> None:
        self.layout = Layout(tuple(about["joints"]), tuple((i, j) for i, j in about["bones"]))
        n, self.dimensions = len(self.layout.joints), about["dimensions"]
        if len(arrays["mean"]) != n or self.dimensions not in (2, 3):
            raise ValueError("its feature statistics do not fit its joints")
        if self.layout.bones and "adjacency" not in arrays:  # before format 3, only bones were kept
            arrays = {**arrays, "adjacency": self.layout.adjacency()}
        self.recipe_ = self._next_recipe()
        self.classifier = classifier = self._new_classifier()
        classifier.settings_, classifier.classes_ = classifier._settings(), self.classes_
        classifier.history_ = self.history_
        classifier._unpack(about, arrays)
        self.network_, mean = classifier.network_, to_numpy(classifier.mean_)
        self.adjacency = classifier.adjacency_ if about["adjacency_given"] else None
        self.settings_.adjacency, self.template, self.familiar = self.adjacency, None, None

        self.names_ = list(self.layout.joints)
        # Before format 4, every value was used, however low its confidence or odd its z.
        as_written = {"min_confidence": 0, "third": "z" if self.dimensions == 3 else None}
        self.conventions_ = dict(about.get("conventions", as_written))
        self.digests_ = np.array(arrays.get("digests", ()), np.int64)
        if self.recipe_.normalisation == "procrustes":
            self.template = checked(arrays, "template", (n, self.dimensions))
        saved = about.get("profile")
        self.profile = Profile.from_json(saved, n) if saved else self._rough_profile(mean)
        made_up = np.random.default_rng(0).normal(size=(1, 2, n, self.dimensions))
        if (shape := self.describe(made_up).shape[2:]) != mean.shape:
            raise ValueError(f"its settings make features of shape {shape}, and not {mean.shape}")
        if "familiar" in arrays:
            shape = max(1, len(arrays["familiar"])), flatten(mean[None, None]).shape[-1]
            means, unit = checked(arrays, "familiar", shape), float(about["novelty_unit"])
            self.familiar = Familiar(means, unit, "averaged" in about)

    def _rough_profile(self, mean: np.ndarray) -> Profile:
        """Format 1 keeps only the mean features. They show the units and the way up, roughly."""
        first_pose = Clip("", mean.reshape(1, len(mean), -1)[..., : self.dimensions])
        profile = profile_of(Dataset("", self.layout, (first_pose,)))
        return replace(profile, spread=0.35, least_upright=-0.2, usual_length=0, longest=10**9)

    def _example(self) -> np.ndarray | None:
        return self.classifier._example()
