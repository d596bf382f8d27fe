"""A trained model as one .npz file, with no pickle. docs/models.md has the format."""

import json
import operator
import textwrap
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from minigcn.actions.model import ActionModel
from minigcn.errors import InputError
from minigcn.files import written
from minigcn.models.classifier import GCNClassifier
from minigcn.models.connect import GraphLearner
from minigcn.models.edges import GraphClassifier, LinkPredictor, NodeClassifier
from minigcn.models.regressor import GCNRegressor

FORMAT_VERSION = 3
MOST_BYTES = 2**30  # unpacked

# What a file can hold, by the name that it is saved under. Each has `_pack` and `_unpack`.
KINDS: dict[str, Any] = {
    "ActionModel": ActionModel,
    "GCNClassifier": GCNClassifier,
    "GCNRegressor": GCNRegressor,
    "GraphClassifier": GraphClassifier,
    "GraphLearner": GraphLearner,
    "LinkPredictor": LinkPredictor,
    "NodeClassifier": NodeClassifier,
}


def save_model(
    model: Any, path: str | Path, overwrite: bool = False, *, examples: bool = True
) -> None:
    """Write a trained model to one file, whole or not at all.

    Parameters
    ----------
    model : ActionModel, or any of the estimators
        It is saved as it was fitted, whatever has been set since.
    path : str or Path
    overwrite : bool, default False
        Replace a file that is there.
    examples : bool, default True
        An `ActionModel` keeps the features of up to 1,000 training clips, to tell when a new clip
        is unlike them. With False they are left out, for a model that is to be shared.

    Examples
    --------
    >>> model = GCNClassifier(epochs=5).fit(np.eye(4), ["a", "b", "a", "b"])
    >>> save_model(model, "letters.npz")
    >>> load_model("letters.npz").classes_.tolist()
    ['a', 'b']
    """
    kinds = [kind.__name__ for kind in type(model).__mro__ if kind in KINDS.values()]
    if not kinds:
        raise InputError(f"expected a trained model to save ({', '.join(KINDS)}), got {model!r}")
    model._require_fitted()
    if Path(path).exists() and not overwrite:
        raise InputError(f"{path} exists: choose another name, or pass overwrite=True")
    about, arrays = model._pack()
    about["kind"] = kinds[0]
    if not examples:
        arrays.pop("familiar", None)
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

    Examples
    --------
    >>> save_model(GCNRegressor(epochs=50).fit(np.eye(3), [1.0, 2.0, 3.0]), "numbers.npz")
    >>> load_model("numbers.npz").predict(np.eye(3)).round()
    array([1., 2., 3.])
    """
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(entry.file_size for entry in archive.infolist())
        if unpacked > MOST_BYTES:
            raise InputError(f"it unpacks to more than the limit of {MOST_BYTES:,} bytes")
        if unpacked > 100 * Path(path).stat().st_size:  # trained weights hardly compress at all
            raise ValueError(f"it would unpack to {unpacked:,} bytes")
        with np.load(path, allow_pickle=False) as file:
            version = operator.index(file["format_version"])
            if version < 1:
                raise ValueError(f"there is no format version {version}")
            if version > FORMAT_VERSION:
                raise InputError(
                    f"it has format version {version}, and this minigcn reads up to "
                    f"{FORMAT_VERSION}: upgrade minigcn"
                )
            about = json.loads(str(file["about"]))
            older = "ActionModel" if "joints" in about else "GCNClassifier"  # before version 3
            return KINDS[about.get("kind", older)]._unpack(about, file, device)
    except InputError as error:
        raise InputError(f"cannot load {path}: {_brief(error)}") from error
    except OSError as error:
        raise InputError(f"cannot load {path}: {error.strerror or error}") from error
    except _DAMAGE as error:
        raise InputError(
            f"cannot load {path}: it is truncated, damaged or not a minigcn model ({_brief(error)})"
        ) from error


def _brief(error: Exception) -> str:
    """One line of bounded length, since an error may quote whatever the file holds."""
    return textwrap.shorten(str(error), 400, placeholder=" …")


_DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, LookupError, ValueError, TypeError, RuntimeError,
    MemoryError, ArithmeticError, AttributeError,
)  # fmt: skip
