"""A fitted `GCNClassifier` or `GCNRegressor` to plain values and arrays, and back.

Whatever an older file lacks has a default here, or in `Recipe`, under which it predicts as it did.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from minigcn.arrays import beside, on_device_of, to_device, to_numpy
from minigcn.errors import InputError
from minigcn.models.estimator import About, Stored
from minigcn.models.naming import is_built_in, named_recipes
from minigcn.models.networks import require_affordable
from minigcn.models.packing import checked, pack_network, unpack_network
from minigcn.models.priors import as_adjacency
from minigcn.models.recipes import Recipe, make_recipe


def pack(model: Any) -> tuple[About, dict[str, np.ndarray]]:
    """What JSON can hold, and the arrays."""
    recipe = replace(model.recipe_, penalty=None)  # a penalty is code, and only training needs it
    about, arrays = model._pack_targets()
    about |= {"seed": model.seed_, "gamma": model.gamma_, "history": model.history_}
    arrays |= {"mean": model.mean_, "node_mean": model.node_mean_, "adjacency": model.adjacency_}
    (about if isinstance(model.deviation_, float) else arrays)["deviation"] = model.deviation_
    arrays = {name: to_numpy(x) for name, x in arrays.items() if x is not None}
    arrays |= pack_network(model.network_)
    if is_built_in(recipe):
        return about | {"recipe": vars(recipe)}, arrays

    # A name may come to stand for other code. An example of what the network does will show that.
    example = np.random.default_rng(0).normal(size=(*arrays["mean"].shape, 4))
    arrays |= {"example.input": example, "example.logits": _output(model, example)}
    for named in named_recipes(recipe, len(example), example.shape[1], model._outputs[-1]):
        with suppress(ValueError, KeyError):
            unpack(type(model), about | {"recipe": vars(named)}, arrays, "cpu")
            return about | {"recipe": vars(named)}, arrays
    raise InputError(
        "no registered name rebuilds this model: register a function that makes your part with "
        'the same arguments, as in minigcn.register_constraint("top5", lambda: TopK(5))'
    )


def unpack(
    kind: type, about: About, arrays: Stored, device: str, bones: Callable | None = None
) -> Any:
    """The inverse of `pack`. Values that do not fit together raise ValueError or KeyError.

    `bones()` gives the adjacency, if the file holds none.
    """
    settings = dict(about["recipe"])
    if settings.get("network", "shallow") == "shallow" and settings.get("layers", 1) > 1:
        settings.setdefault("shortcuts", False)  # a file that does not say is from before them
    recipe = make_recipe(**settings)
    model = kind(recipe=recipe, seed=about["seed"], device=device)
    model.recipe_, model.seed_, model.history_ = recipe, about["seed"], dict(about["history"])
    model._unpack_targets(about, arrays)

    mean = checked(arrays, "mean", arrays["mean"].shape)
    if mean.dtype not in (np.float32, np.float64) or mean.ndim not in (2, 3):
        raise ValueError("its feature statistics are not those of nodes and their features")
    _require_plausible(recipe, mean, model._outputs[-1], arrays)
    deviation: Any
    if "deviation" in arrays:
        deviation = checked(arrays, "deviation", mean.shape).astype(mean.dtype)
        model.deviation_ = to_device(deviation, device)
    else:
        deviation = model.deviation_ = float(about["deviation"])
    limits, model.gamma_ = np.finfo(mean.dtype), float(about.get("gamma", recipe.gamma))
    if not np.all((float(limits.tiny) < deviation) & (deviation < float(limits.max))):
        raise ValueError("its deviation is not positive and finite")
    if not 0 < model.gamma_ <= recipe.gamma * (1 + 1e-9):
        raise ValueError("its γ is not one that its training could have reached")
    node_mean = checked(arrays, "node_mean", mean.shape) if "node_mean" in arrays else mean
    model.mean_, model.node_mean_ = to_device(mean, device), to_device(node_mean, device)
    model.n_features_in_ = len(mean)

    B = arrays["adjacency"] if "adjacency" in arrays else bones and bones()
    model.adjacency = model.adjacency_ = None if B is None else as_adjacency(B, len(mean))
    model.network_ = model._build()
    model.network_.set_gamma(model.gamma_)
    unpack_network(model.network_, arrays)

    if "example.input" in arrays:
        then, now = arrays["example.logits"], _output(model, arrays["example.input"])
        if not np.allclose(now, then, rtol=0, atol=1e-3 * np.abs(then).max()):
            raise InputError(
                "one of your own parts no longer computes what it did when the model was saved: "
                "register the code that the model was trained with"
            )
    return model


def _require_plausible(recipe: Recipe, mean: np.ndarray, outputs: int, arrays: Stored) -> None:
    """Refuse a description of a far larger network than the file holds, before building it."""
    nodes, features = mean.shape[:2]
    require_affordable(recipe, nodes, features, outputs)
    matrices = {"learned": recipe.K, "lpm": 1}.get(recipe.operator, 0) * recipe.layers
    least = matrices * nodes * nodes + outputs
    held = sum(arrays[name].size for name in arrays if name.startswith("params."))
    if is_built_in(recipe) and least > max(held, 1_000_000):
        raise ValueError(f"it describes at least {least:,} parameters, and holds {held:,}")


def _output(model: Any, x: np.ndarray) -> np.ndarray:
    like = model.mean_
    with on_device_of(like):
        return to_numpy(model.network_.forward(beside(x, like, like.dtype))[0])
