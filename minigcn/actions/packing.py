"""What an `ActionModel` adds to its classifier's file: the joints, and what its clips were like."""

from dataclasses import replace
from typing import Any

import numpy as np

from minigcn.actions.novelty import Familiar, flatten
from minigcn.arrays import to_numpy
from minigcn.models import storage
from minigcn.models.classifier import GCNClassifier
from minigcn.models.estimator import About, Stored
from minigcn.models.packing import checked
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
    about["adjacency_given"] = model.adjacency is not None
    if model.template is not None:
        arrays["template"] = model.template
    if model.profile:
        about["profile"] = vars(model.profile)
    if model.familiar:
        about["novelty_unit"], arrays["familiar"] = model.familiar.unit, model.familiar.examples
    return about, arrays


def unpack(kind: type, about: About, arrays: Stored, device: str) -> Any:
    """The inverse of `pack`. Values that do not fit together raise ValueError or KeyError."""
    layout = Layout(tuple(about["joints"]), tuple((i, j) for i, j in about["bones"]))
    if len(arrays["mean"]) != len(layout.joints) or about["dimensions"] not in (2, 3):
        raise ValueError("its feature statistics do not fit its joints")
    # Before version 3, a file held an adjacency only if the user had given one.
    given = about.get("adjacency_given", "adjacency" in arrays)
    bones = layout.adjacency if layout.bones else None
    classifier = storage.unpack(GCNClassifier, about, arrays, device, bones)
    classifier.scaling = "shared"
    model, recipe, mean = kind(), classifier.recipe_, to_numpy(classifier.mean_)
    model.classifier, model.adjacency = classifier, classifier.adjacency_ if given else None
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
    return model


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
