"""Finds the code in what a student handed in: a Python file, a notebook, a folder or a zip file."""

import ast
import io
import json
import re
import zipfile
from pathlib import PurePath

KINDS = (".py", ".ipynb", ".zip")
LARGEST = 50_000_000  # bytes


def is_hidden(name):
    """Whether a path is, or lies in, something that a computer made, such as .DS_Store."""
    made = ("__pycache__", "__MACOSX", "Thumbs.db", "desktop.ini")
    return any(part.startswith(".") or part in made for part in PurePath(name).parts)


def code_of(path):
    """The Python source of the submission at `path`, as bytes. ValueError says why not."""
    try:
        if path.is_dir():
            path /= choose(str(p.relative_to(path)) for p in path.rglob("*") if p.is_file())
        if not path.is_file():
            raise ValueError("this is not a file, or is a link to one that is gone")
        with path.open("rb") as file:
            return read(path.name, file, KINDS)
    except (OSError, RuntimeError, EOFError, zipfile.BadZipFile, zipfile.zlib.error) as error:
        raise ValueError(f"cannot be read: {error}") from error


def choose(names):
    """Which of the files in a folder or a zip file is the assignment."""
    names = [name for name in names if not is_hidden(name)]
    for wanted in (r"my_gcn\.py", r"my_gcn.*\.(py|ipynb)", r".*\.(py|ipynb|zip)"):
        found = sorted(name for name in names if re.fullmatch(wanted, PurePath(name).name.lower()))
        if len(found) == 1:
            return found[0]
        if found:
            raise ValueError(f"expected one my_gcn.py, and found {', '.join(found)}")
    raise ValueError("expected one my_gcn.py, and found 0")


def read(name, file, kinds):
    kind = PurePath(name).suffix.lower()
    if kind not in kinds:
        raise ValueError(f"not graded: {name} does not end in {' or '.join(kinds)}")
    content = file.read(LARGEST + 1)
    if len(content) > LARGEST:
        raise ValueError(f"not graded: {name} is larger than {LARGEST // 10**6} MB")
    if kind == ".zip":  # one file is read from it, and nothing is unpacked
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            inner = choose(archive.namelist())
            with archive.open(inner) as member:
                return read(inner, member, KINDS[:2])
    return notebook_code(content) if kind == ".ipynb" else content


def notebook_code(content):
    try:
        cells = json.loads(content)["cells"]
        sources = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError("cannot be read: this is not a Jupyter notebook") from error
    return "\n".join(map(runnable, sources)).encode()


def runnable(cell):
    """A cell as Python. As in Jupyter, a cell with a syntax error fails, and the others run."""
    # A line such as `%matplotlib inline`, `!ls` or `np.exp?` is Jupyter's, and not Python's.
    cell = re.sub(r"(?m)^([ \t]*)(%%?[A-Za-z].*|!(?!=).*|[\w.]+\?+$)", r"\1pass", cell)
    try:
        ast.parse(cell)
    except SyntaxError as error:
        reason = f"{error.msg}, in a cell with `{(error.text or '').strip()}`"
        return f"raise SyntaxError({reason!r})"
    return cell
