"""Finding files, and turning the ways in which opening one fails into messages."""

import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from minigcn.errors import InputError

# zipfile raises RuntimeError for a password, and its subclass for an unknown compression.
_DAMAGED = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Within this, a file that is absent, forbidden or damaged raises InputError."""
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror or error}") from error
    except MemoryError as error:
        raise InputError(f"{path}: too large for this computer's memory") from error
    except _DAMAGED as error:
        raise InputError(f"{path}: cannot be read; is it damaged or cut short? {error}") from error


def is_hidden(name: str) -> bool:
    """What operating systems and spreadsheets leave beside the data."""
    return name.startswith((".", "~$")) or name == "__MACOSX"


def files_under(folder: Path, above: tuple[str, ...] = ()) -> Iterator[Path]:
    """The visible files at any depth, sorted. Links are followed, but not round a loop."""
    real = os.path.realpath(folder)
    if real in above:
        return
    for path in sorted(path for path in folder.iterdir() if not is_hidden(path.name)):
        if path.is_dir():
            yield from files_under(path, (*above, real))
        else:
            yield path
