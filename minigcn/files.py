"""The one rule for writing.

No file is replaced or deleted without `overwrite`, and an input never is. A refusal comes before
the work, and a failure leaves everything as it was.
"""

import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from minigcn.errors import InputError


@contextmanager
def output_folder(
    folder: str | Path,
    names: Sequence[str],
    overwrite: bool = False,
    inputs: Iterable[str | Path] = (),
) -> Iterator[Path]:
    """Give an empty folder to write in. If all goes well, its files then move to `folder`.

    Parameters
    ----------
    folder : str or Path
        It is made at the end, if it is new. Its other files are left alone.
    names : sequence of str
        Every file that may be written. Together they are one result, so with `overwrite`, an old
        one that is not written this time is deleted.
    overwrite : bool, default False
        Without it, none of `names` may be in `folder` yet.
    inputs : iterable of str or Path, default ()
        The files and folders from which the result is made.
    """
    paths = [Path(folder, name) for name in names]
    require_free(paths, overwrite, inputs)
    with tempfile.TemporaryDirectory(prefix="minigcn-") as draft:
        yield Path(draft)
        if strays := {*os.listdir(draft)} - {*names}:
            raise ValueError(f"{strays} were written, but are not among the names")
        require_free(paths, overwrite)  # another run may have finished meanwhile
        made = [path for path in paths if Path(draft, path.name).exists()]
        with ExitStack() as stack:  # nothing is replaced until all have been copied
            for path in made:
                shutil.copyfile(Path(draft, path.name), stack.enter_context(written(path)))
    for path in {*paths} - {*made}:
        path.unlink(missing_ok=True)


def require_free(
    paths: Sequence[Path], overwrite: bool = False, inputs: Iterable[str | Path] = ()
) -> None:
    """Refuse to write where that would lose something, or where it would fail."""
    for source in filter(Path.exists, map(Path, inputs)):
        for path in paths:
            if path.exists() and path.samefile(source):
                raise InputError(f"{path} is an input, and would be lost: write somewhere else")
            among = path.resolve().is_relative_to(source.resolve())
            if among and (path.exists() or path.suffix == ".csv"):  # a table passes for more data
                raise InputError(f"{path} is among the data in {source}: write somewhere else")
    for path in paths:
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
        if os.path.lexists(path) and not overwrite:
            raise InputError(f"{path} exists: write somewhere else, or give overwrite=True")
        try:
            nearest = next(filter(os.path.lexists, path.absolute().parents))
            tempfile.TemporaryFile(dir=nearest).close()
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def written(path: str | Path) -> Iterator[Path]:
    """Give a temporary path to write to, and move it to `path` once that has succeeded.

    It lies beside `path`, so the move is one step: a crash leaves the old file, never half a new.
    """
    path = Path(path)
    temporary = path.parent / f".writing-{uuid.uuid4().hex}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        temporary.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_text(path: Path, text: str) -> None:
    with written(path) as temporary:
        temporary.write_text(text + "\n", encoding="utf-8")


def as_json(value: Any, indent: int | None = None) -> str:
    """JSON has no NaN or Infinity, so those become null."""
    return json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None), indent=indent)
