"""A trained model as one .npz file, with no pickle. docs/development.md lists its keys."""

import json
import operator
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from minigcn.actions.model import ActionModel
from minigcn.arrays import beside, namespace, on_device_of, to_numpy
from minigcn.constraints.composition import CONSTRAINTS, as_composition
from minigcn.errors import InputError, brief
from minigcn.files import written
from minigcn.layer import Layer, annealed, set_gamma
from minigcn.models.connect import GraphLearner
from minigcn.models.edges import GraphClassifier, LinkPredictor, NodeClassifier
from minigcn.models.estimator import About, Estimator, Stored, checked
from minigcn.models.forecaster import Forecaster
from minigcn.models.gcn import GCNClassifier, GCNRegressor
from minigcn.models.recipes import make_recipe
from minigcn.nn.deep import BatchNorm, batch_norms
from minigcn.registry import REGISTERED

FORMAT_VERSION = 4
MOST_BYTES = 2**30  # unpacked
KINDS: dict[str, type[Estimator]] = {
    kind.__name__: kind
    for kind in (
        ActionModel,
        Forecaster,
        GCNClassifier,
        GCNRegressor,
        GraphClassifier,
        GraphLearner,
        LinkPredictor,
        NodeClassifier,
    )
}
NOT_SAVED = ("device", "progress", "recipe", "adjacency", "penalty")  # among the settings


def save_model(
    model: Any, path: str | Path, overwrite: bool = False, *, examples: bool = True
) -> None:
    """Write a trained model to one file, whole or not at all.

    Parameters
    ----------
    model : any of the estimators
        It is saved as it was fitted, whatever has been set since.
    path : str or Path
    overwrite : bool, default False
        Replace a file that is there.
    examples : bool, default True
        No file holds a training sample. An `ActionModel` keeps averages of groups of five or more
        clips, to measure novelty, and a digest of each clip, to leave it out of a score. With
        False, those are left out too.

    Examples
    --------
    >>> model = GCNClassifier(epochs=5).fit(np.eye(4), ["a", "b", "a", "b"])
    >>> save_model(model, "letters.npz")
    >>> load_model("letters.npz").classes_.tolist()
    ['a', 'b']
    """
    if not any(isinstance(model, kind) for kind in KINDS.values()):
        raise InputError(f"expected a trained model to save ({', '.join(KINDS)}), got {model!r}")
    model._require_fitted()
    if Path(path).exists() and not overwrite:
        raise InputError(f"{path} exists: choose another name, or give overwrite=True")
    about, arrays = _packed(model)
    if not examples:
        arrays = {name: x for name, x in arrays.items() if name not in ("familiar", "digests")}
    arrays |= {"format_version": np.array(FORMAT_VERSION), "about": np.array(json.dumps(about))}
    with written(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]


def load_model(path: str | Path, device: str = "cpu") -> Any:
    """Open the model that `save_model` wrote, in this release or an earlier one.

    Parameters
    ----------
    path : str or Path
    device : {"cpu", "cuda"}, default "cpu"
        Where the model will run, which need not be where it was trained.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(entry.file_size for entry in archive.infolist())
        if unpacked > MOST_BYTES:
            raise InputError(f"it unpacks to more than the limit of {MOST_BYTES:,} bytes")
        if unpacked > 100 * Path(path).stat().st_size:  # trained weights hardly compress at all
            raise ValueError(f"it would unpack to {unpacked:,} bytes")
        with np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
        about = json.loads(str(arrays["about"]))
        _upgrade(operator.index(arrays["format_version"]), about, arrays)
        return _unpacked(about, arrays, device)
    except InputError as error:
        raise InputError(f"cannot load {path}: {_one_line(error)}") from error
    except OSError as error:
        raise InputError(f"cannot load {path}: {error.strerror or error}") from error
    except _DAMAGE as error:
        raise InputError(
            f"cannot load {path}: it is truncated, damaged or not a minigcn model "
            f"({_one_line(error)})"
        ) from error


def _upgrade(version: int, about: About, arrays: dict[str, np.ndarray]) -> None:
    """Bring an older file's contents to the present format, under which it predicts as it did."""
    if version < 1:
        raise ValueError(f"there is no format version {version}")
    if version > FORMAT_VERSION:
        raise InputError(
            f"it has format version {version}, and this minigcn reads up to {FORMAT_VERSION}: "
            "upgrade minigcn"
        )
    if version < 3:
        about["kind"] = "ActionModel" if "joints" in about else "GCNClassifier"
        about["adjacency_given"] = "adjacency" in arrays  # the bones were not kept as one
        about["recipe"] = {"shortcuts": about["recipe"].get("layers", 1) == 1} | about["recipe"]
        arrays.setdefault("node_mean", arrays["mean"])
    if version < 4 and "recipe" in about:
        recipe, known = make_recipe(**about["recipe"]), KINDS[about["kind"]]._declared
        about["settings"] = {name: value for name, value in vars(recipe).items() if name in known}
        about["settings"]["seed"] = about["seed"]
        about.setdefault("gamma", recipe.gamma)
    elif version < 4 and about["kind"] == "GraphLearner":
        about["settings"] = {name: about[name] for name in ("constraint", "sparsity")}
    elif version < 4:
        about["smooth"] = about["plan"]["smooth"]


def _packed(model: Estimator) -> tuple[About, dict[str, np.ndarray]]:
    """What JSON can hold, and the arrays."""
    about, arrays = model._pack()
    about["kind"] = next(name for name, kind in KINDS.items() if isinstance(model, kind))
    about |= {"names": model.names_, "history": getattr(model, "history_", {})}
    if hasattr(model, "classes_"):
        about["classes"] = model.classes_.tolist()
        if not all(isinstance(label, str | int | float) for label in about["classes"]):
            raise InputError("only a model whose labels are text or numbers can be saved")
    if crispmaxes := annealed(model.network_):
        about["gamma"] = crispmaxes[0].gamma
    arrays |= {f"params.{name}": to_numpy(p) for name, p in model.network_.params.items()}
    arrays |= {name: to_numpy(x.statistics) for name, x in _batch_norms(model.network_).items()}

    settings = {k: v for k, v in vars(model.settings_).items() if k not in NOT_SAVED}
    if (example := model._example()) is None:
        return about | {"settings": {k: v for k, v in settings.items() if _is_plain(v)}}, arrays
    # A name may come to stand for other code. An example of what the network does will show that.
    arrays |= {"example.input": example, "example.logits": _output(model, example)}
    for named in _with_names(settings):
        with suppress(ValueError, KeyError):
            about["settings"] = named
            _unpacked(json.loads(json.dumps(about)), arrays, "cpu")  # as loading will read it
            return about, arrays
    raise InputError(
        "no registered name rebuilds this model: register a function that makes your part with "
        'the same arguments, as in minigcn.register_constraint("top5", lambda: TopK(5))'
    )


def _unpacked(about: About, arrays: Stored, device: str) -> Estimator:
    """The inverse of `_packed`. Nothing that a file holds is trusted."""
    model = KINDS[about["kind"]]().set_params(**about["settings"])
    if "device" in model._declared:
        model.set_params(device=device)
    model.settings_, model.history_ = model._settings(), dict(about.get("history", {}))
    model.names_ = None if about.get("names") is None else list(about["names"])
    if "classes" in about:
        model.classes_ = np.array(about["classes"])
        if model.classes_.ndim != 1 or len(set(about["classes"])) != len(model.classes_):
            raise ValueError("its classes are not a list of different labels")
    model._unpack(about, arrays)
    if "gamma" in about:
        if not 0 < about["gamma"] <= getattr(model.settings_, "gamma", 1e6) * (1 + 1e-9):
            raise ValueError("its γ is not one that its training could have reached")
        set_gamma(model.network_, about["gamma"])
    _fill(model.network_, arrays)

    if "example.input" in arrays:
        then, now = arrays["example.logits"], _output(model, arrays["example.input"])
        if not np.allclose(now, then, rtol=0, atol=1e-3 * np.abs(then).max()):
            raise InputError(
                "one of your own parts no longer computes what it did when the model was saved: "
                "register the code that the model was trained with"
            )
    return model


def _fill(network: Layer, arrays: Stored) -> None:
    """Fill a newly built network. The file must hold exactly the arrays that it needs."""
    params, norms = {f"params.{n}": p for n, p in network.params.items()}, _batch_norms(network)
    for name in arrays:
        if name.startswith(("params.", "statistics.")) and name not in params | norms:
            raise ValueError(f"it holds {name}, for which its settings have no place")
    for name, p in params.items():
        p[...] = beside(checked(arrays, name, p.shape, p.dtype == namespace(p).float32), p, p.dtype)
    for name, layer in norms.items():
        b = layer.params["b"]
        statistics = checked(arrays, name, (2, *b.shape))
        if (statistics[1] < 0).any():
            raise ValueError(f"{name} holds a negative variance")
        layer.statistics = beside(statistics, b, b.dtype)


def _batch_norms(network: Layer) -> dict[str, BatchNorm]:
    names = {id(p): name.removesuffix(".gain") for name, p in network.params.items()}
    return {f"statistics.{names[id(x.params['gain'])]}": x for x in batch_norms(network)}


def _with_names(settings: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Every way to put registered names in place of the objects among these settings."""
    objects = {kind: part for kind, part in settings.items() if not _is_plain(part)}
    for names in product(*(_names_for(kind, part) for kind, part in objects.items())):
        yield settings | dict(zip(objects, names, strict=True))


def _names_for(kind: str, part: Any) -> list[str]:
    """The names that might rebuild a part. Those of a constraint must make steps of its classes."""
    names, step = list(REGISTERED[kind]), part
    if kind == "constraint":
        options = []
        for step in as_composition(part).steps:
            options.append([x for x in CONSTRAINTS if type(CONSTRAINTS.make(x)) is type(step)])
            if not options[-1]:
                break
        names = ["+".join(steps) or "none" for steps in product(*options)]
    if not names:
        raise InputError(
            f"a model file holds names and never code, and this {type(step).__name__} has no name: "
            f'call minigcn.register_{kind}("mine", make), where make builds it, and save again'
        )
    return names


def _is_plain(value: Any) -> bool:
    return isinstance(value, str | int | float | None)


def _output(model: Estimator, x: np.ndarray) -> np.ndarray:
    like = next(iter(model.network_.params.values()))
    with on_device_of(like):
        return to_numpy(model.network_.forward(beside(x, like, like.dtype))[0])


def _one_line(error: Exception) -> str:
    return brief(" ".join(str(error).split()), 400)  # it may quote whatever the file holds


_DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, LookupError, ValueError, TypeError, RuntimeError,
    MemoryError, ArithmeticError, AttributeError,
)  # fmt: skip
