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
from minigcn.actions.packing import pack, unpack
from minigcn.errors import InputError
from minigcn.files import written
from minigcn.models.classifier import GCNClassifier

FORMAT_VERSION = 2
MOST_BYTES = 2**30  # unpacked


def save_model(
    model: ActionModel | GCNClassifier, path: str | Path, overwrite: bool = False
) -> None:
    """Write `model` whole or not at all. An existing file is kept unless `overwrite` is set."""
    classifier = model.classifier if isinstance(model, ActionModel) else model
    if not (isinstance(classifier, GCNClassifier) and hasattr(classifier, "network_")):
        raise InputError(f"expected a trained ActionModel or GCNClassifier to save, got {model!r}")
    if Path(path).exists() and not overwrite:
        raise InputError(f"{path} exists: choose another name, or pass overwrite=True")
    about, arrays = pack(model)
    arrays |= {"format_version": np.array(FORMAT_VERSION), "about": np.array(json.dumps(about))}
    with written(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]


def load_model(path: str | Path, device: str = "cpu") -> Any:
    """Open the `ActionModel` or `GCNClassifier` that `save_model` wrote, on any device."""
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
            return unpack(json.loads(str(file["about"])), file, device)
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
