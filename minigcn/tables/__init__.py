"""Tables as people and spreadsheets save them. pandas is imported only when one is met.

This file finds and opens files, spells names, and writes CSV. `reader` finds a table's cells and
numbers, and `measurements` says what its columns mean, with the help of `false_values`.
"""

import bz2
import csv
import gzip
import lzma
import os
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from minigcn.errors import InputError, note, some
from minigcn.files import written

MOST_BYTES = 4_000_000_000  # in one file, once it is unpacked
WORKBOOKS = (".xlsx", ".xlsm")
_PACKED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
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


def read_bytes(path: Path, file: IO[bytes] | None = None) -> bytes:
    """The UTF-8 text of a file that may be packed, with no BOM and with every line ending "\\n".

    A workbook's first sheet is given as CSV. If `file` is given, `path` only names it in messages.
    """
    with reading(path):
        data = file.read(MOST_BYTES + 1) if file else _unpacked(path)
    if len(data) > MOST_BYTES:
        raise InputError(f"{path}: the file is past the limit of {MOST_BYTES:,} bytes")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if b"\0" in data or not data.isascii():
        text = data.decode(errors="surrogateescape")  # which puts a wrong byte in this range
        if wrong := re.search("[\0\udc80-\udcff]", text):
            line = text.count("\n", 0, wrong.start()) + 1
            raise InputError(f'{path}, line {line}: not UTF-8 text; save it as UTF-8 ("CSV UTF-8")')
        data = data.replace("\ufeff".encode(), b"")  # files joined end to end keep their BOMs
    return data


def _unpacked(path: Path) -> bytes:
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers", ".parquet"):
        raise InputError(f"{path}: {suffix} is not read; save it as .csv or .xlsx")
    if suffix in WORKBOOKS:
        return _first_sheet(path)
    if suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            files = [name for name in archive.namelist() if not name.endswith("/")]
            files = [name for name in files if not any(map(is_hidden, name.split("/")))]
            if len(files) != 1:
                raise InputError(f"{path}: expected one table in it, found {len(files)}; unpack it")
            with archive.open(files[0]) as member:
                return member.read(MOST_BYTES + 1)
    with _PACKED.get(suffix, open)(path, "rb") as file:
        return b"".join(islice(iter(lambda: file.read(2**24), b""), MOST_BYTES // 2**24 + 1))


def _first_sheet(path: Path) -> bytes:
    import pandas as pd

    try:
        book = pd.ExcelFile(path, engine="openpyxl")
    except KeyError as error:
        raise InputError(f"{path}: this is not a workbook; save it as .csv or .xlsx") from error
    with book:
        if others := book.sheet_names[1:]:
            note(f"{path}: only the first sheet is read, and not {some(others)}.")
        sheet = pd.read_excel(book, header=None, dtype=str, na_filter=False)
    return sheet.replace("[\r\n]", " ", regex=True).to_csv(header=False, index=False).encode()


def tidy(text: str) -> str:
    """A label, with single spaces and one encoding of each accent (macOS uses another)."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def snake_case(name: str) -> str:
    """A column's or a joint's name, in one spelling.

    >>> {snake_case(name) for name in ("Left Hand", "left-hand", "LeftHand")}
    {'left_hand'}
    """
    words = re.sub("(?<=[a-z])(?=[A-Z])", " ", tidy(name))
    return "_".join(re.findall(r"[^\W_]+", words.lower()))


def as_text(value: object) -> str:
    """A name or a number from an array, as a label. None and NaN are empty."""
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    return tidy(value.decode() if isinstance(value, bytes) else "" if value is None else str(value))


def write_csv(path: Path, rows: Iterable[Iterable[object]], delimiter: str = ",") -> None:
    """Write UTF-8 with a BOM, which spreadsheets need. An interrupt leaves the old file whole.

    Text that a spreadsheet would run as a formula gets a leading quote, so that it stays text.
    """

    def inert(cell: object) -> object:
        risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if risky else cell

    with written(path) as temporary, temporary.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(map(inert, row) for row in rows)
