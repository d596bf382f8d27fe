"""Writing results so that a crash or a full disk leaves the old file, never half a new one."""

import json
import os
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from minigcn.errors import InputError


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Give a temporary path to write to, and move it to `path` once that has succeeded.

    It lies beside `path`, and not in a temporary folder, whose private permissions it would keep.
    """
    path = Path(path)
    temporary = path.parent / f".writing-{uuid.uuid4().hex}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        temporary.replace(path)
    finally:
        with suppress(OSError):
            temporary.unlink()


@contextmanager
def written(path: str | Path) -> Iterator[Path]:
    """`replacing`, which reports a failure as an `InputError` that names `path`."""
    try:
        with replacing(path) as temporary:
            yield temporary
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def write_text(path: Path, text: str) -> None:
    with written(path) as temporary:
        temporary.write_text(text + "\n", encoding="utf-8")


def as_json(value: Any, indent: int | None = None) -> str:
    """JSON has no NaN or Infinity, so those become null."""
    return json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None), indent=indent)


def writable_folder(path: str | Path) -> Path:
    """Make the folder and try it, so that a failure comes before the work and not after it."""
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError as error:
        raise InputError(f"cannot write to the folder {path}: {error.strerror or error}") from error
    return Path(path)


@contextmanager
def claimed(path: str | Path) -> Iterator[Path]:
    """A folder that no other run can claim meanwhile. The claim ends even if this run is killed."""
    folder, handle = writable_folder(path), None
    try:
        try:
            if sys.platform == "win32":
                handle = os.open(folder / ".claimed", os.O_CREAT | os.O_EXCL | os.O_TEMPORARY)
            else:
                import fcntl

                fcntl.flock(handle := os.open(folder, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, FileExistsError) as error:
            raise InputError(f"another run is writing to {path}: use another --out") from error
        except OSError:
            pass  # some network drives have no locks, which is no reason not to train
        yield folder
    finally:
        if handle is not None:
            os.close(handle)
