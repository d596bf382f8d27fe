"""A trained model to plain values and arrays, and back.

Whatever an older file lacks has a default here, or in `Recipe`, under which it predicts as it did.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from minigcn.actions.model import ActionModel
from minigcn.actions.novelty import Familiar, flatten
from minigcn.arrays import beside, on_device_of, to_device, to_numpy
from minigcn.errors import InputError
from minigcn.models.classifier import GCNClassifier
from minigcn.models.naming import is_built_in, named_recipes
from minigcn.models.networks import require_affordable
from minigcn.models.recipes import Recipe, make_recipe
from minigcn.nn.normalisation import BatchNorm, batch_norms
from minigcn.skeletons.clips import Clip, Dataset
from minigcn.skeletons.layouts import Layout
from minigcn.skeletons.profile import Profile, profile_of
from minigcn.tables.limits import LIMITS

About = dict[str, Any]


def pack(model: ActionModel | GCNClassifier) -> tuple[About, dict[str, np.ndarray]]:
    """What JSON can hold, and the arrays."""
    classifier = model.classifier if isinstance(model, ActionModel) else model
    about = {
        "recipe": vars(classifier.recipe),
        "seed": classifier.seed,
        "classes": classifier.classes_.tolist(),
        "deviation": classifier.deviation_,
        "history": classifier.history_,
    }
    if not all(isinstance(label, str | int | float) for label in classifier.classes_.tolist()):
        raise InputError("only a model whose labels are text or numbers can be saved")
    arrays = {"mean": classifier.mean_, "node_mean": classifier.node_mean_}
    arrays |= {"adjacency": model.adjacency, "template": getattr(model, "template", None)}
    arrays |= {name: layer.statistics for name, layer in _batch_norms(classifier).items()}
    arrays |= {f"params.{name}": p for name, p in classifier.network_.params.items()}
    if isinstance(model, ActionModel):
        bones = [[int(i), int(j)] for i, j in model.layout.bones]
        about |= {"joints": model.layout.joints, "bones": bones, "dimensions": model.dimensions}
        if model.profile and (familiar := model.familiar):
            about |= {"profile": vars(model.profile), "novelty_unit": familiar.unit}
            arrays |= {"familiar": familiar.examples}
    arrays = {name: to_numpy(x) for name, x in arrays.items() if x is not None}
    if is_built_in(classifier.recipe):
        return about, arrays

    # A name may come to stand for other code. An example of what the network does will show that.
    example = np.random.default_rng(0).normal(size=(*arrays["mean"].shape, 4))
    arrays |= {"example.input": example, "example.logits": _logits(classifier, example)}
    nodes, features = example.shape[:2]
    for recipe in named_recipes(classifier.recipe, nodes, features, len(classifier.classes_)):
        with suppress(ValueError, KeyError):
            unpack(about | {"recipe": vars(recipe)}, arrays, classifier.device)
            return about | {"recipe": vars(recipe)}, arrays
    raise InputError(
        "no registered name rebuilds this model: register a function that makes your part with "
        'the same arguments, as in minigcn.register_constraint("top5", lambda: TopK(5))'
    )


def unpack(about: About, arrays: Mapping[str, np.ndarray], device: str) -> Any:
    """The inverse of `pack`. Values that do not fit together raise ValueError or KeyError."""
    mean, deviation = arrays["mean"], float(about["deviation"])
    if not (np.isfinite(mean).all() and deviation > 0):
        raise ValueError("its feature statistics are not finite")
    recipe = make_recipe(**about["recipe"])
    _require_plausible(recipe, mean, len(about["classes"]), arrays)
    arguments = {"seed": about["seed"], "adjacency": arrays.get("adjacency"), "device": device}
    model: ActionModel | GCNClassifier
    if "joints" in about:
        if len(mean) != len(about["joints"]):
            raise ValueError("its feature statistics do not fit its joints")
        model = ActionModel(recipe=recipe, **arguments)
        model.layout = Layout(tuple(about["joints"]), tuple((i, j) for i, j in about["bones"]))
        model.template, shape = None, (len(mean), about["dimensions"])
        if recipe.normalisation == "procrustes":
            model.template = _checked(arrays, "template", shape)
        model.dimensions, classifier = about["dimensions"], model.classifier
        if "profile" in about:
            model.profile, model.familiar = _profile(about), _familiar(about, arrays, mean)
        elif recipe.normalisation == "face-off" and recipe.time == "chunks":
            model.profile = _rough_profile(model, mean)
        if classifier.adjacency is None:
            classifier.adjacency = model.layout.adjacency()
    else:
        model = classifier = GCNClassifier(recipe=recipe, **arguments)

    classifier.classes_, classifier.history_ = np.array(about["classes"]), about["history"]
    classifier.mean_, classifier.deviation_ = to_device(mean, device), deviation
    classifier.network_ = classifier._build(classifier.mean_, len(about["classes"]))
    for name, p in classifier.network_.params.items():
        p[...] = to_device(_checked(arrays, f"params.{name}", p.shape), device)
    for name, layer in _batch_norms(classifier).items():
        layer.statistics = to_device(_checked(arrays, name, (2, *layer.params["b"].shape)), device)
    node_mean = _checked(arrays, "node_mean", mean.shape) if "node_mean" in arrays else mean
    classifier.node_mean_ = to_device(node_mean, device)

    if "example.input" in arrays:
        then, now = arrays["example.logits"], _logits(classifier, arrays["example.input"])
        if not np.allclose(now, then, rtol=0, atol=1e-3 * np.abs(then).max()):
            raise InputError(
                "one of your own parts no longer computes what it did when the model was saved: "
                "register the code that the model was trained with"
            )
    return model


def _profile(about: About) -> Profile:
    n, saved = len(about["joints"]), about["profile"]
    shapes = {"sizes": (3,), "heights": (n,), "uprightness": (2,), "origins": (n,)}
    arrays = {name: np.array(saved[name]) for name in shapes}
    lists: About = {name: tuple(_checked(arrays, name, s).tolist()) for name, s in shapes.items()}
    return Profile(usual_length=int(saved["usual_length"]), longest=int(saved["longest"]), **lists)


def _rough_profile(model: ActionModel, mean: np.ndarray) -> Profile:
    """An older file keeps only the mean features. They show the units and the way up, roughly."""
    first_pose = Clip("", mean[None, :, : model.dimensions])
    profile = profile_of(Dataset("", model.layout, (first_pose,)))
    size = profile.sizes[1]
    loose: About = {"sizes": (size / 2, size, size * 2), "uprightness": (-0.2, 0.0)}
    return replace(profile, usual_length=0, longest=LIMITS["frames"], **loose)


def _familiar(about: About, arrays: Mapping[str, np.ndarray], mean: np.ndarray) -> Familiar:
    numbers, unit = flatten(mean[None, None]).shape[-1], float(about["novelty_unit"])
    if not unit > 0:
        raise ValueError("its unit of novelty is not positive")
    return Familiar(_checked(arrays, "familiar", (max(1, len(arrays["familiar"])), numbers)), unit)


def _require_plausible(
    recipe: Recipe, mean: np.ndarray, classes: int, arrays: Mapping[str, np.ndarray]
) -> None:
    """Refuse a description of a far larger network than the file holds, before building it."""
    nodes, features = mean.shape[:2]
    require_affordable(recipe, nodes, features, classes)
    matrices = {"learned": recipe.K, "lpm": 1}.get(recipe.operator, 0) * recipe.layers
    least = matrices * nodes * nodes + classes
    held = sum(arrays[name].size for name in arrays if name.startswith("params."))
    if is_built_in(recipe) and least > max(held, 1_000_000):
        raise ValueError(f"it describes at least {least:,} parameters, and holds {held:,}")


def _checked(arrays: Mapping[str, np.ndarray], name: str, shape: tuple[int, ...]) -> np.ndarray:
    saved = arrays[name]
    if saved.shape != shape or not np.isfinite(saved).all():
        raise ValueError(f"{name} should be finite and of shape {shape}")
    return saved


def _batch_norms(classifier: GCNClassifier) -> dict[str, BatchNorm]:
    """Each batch norm, under the key of its statistics in a file."""
    names = {id(p): name for name, p in classifier.network_.params.items()}
    layers = batch_norms(classifier.network_)
    return {f"statistics.{names[id(x.params['gain'])].removesuffix('.gain')}": x for x in layers}


def _logits(classifier: GCNClassifier, x: np.ndarray) -> np.ndarray:
    like = classifier.mean_
    with on_device_of(like):
        return to_numpy(classifier.network_.forward(beside(x, like, like.dtype))[0])
