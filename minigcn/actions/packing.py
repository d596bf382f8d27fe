"""What an `ActionModel` adds to its classifier's file: the joints, and what its clips were like."""

from dataclasses import replace
from typing import Any

import numpy as np

from minigcn.actions.novelty import Familiar, flatten
from minigcn.arrays import to_numpy
from minigcn.models.estimator import About, Stored, checked
from minigcn.skeletons.clips import Clip, Dataset
from minigcn.skeletons.descriptors import describe
from minigcn.skeletons.layouts import Layout
from minigcn.skeletons.profile import Profile, profile_of
from minigcn.tables.limits import LIMITS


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
