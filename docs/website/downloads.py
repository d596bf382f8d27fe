"""What a reader can download. Each download runs in an empty folder, and none holds a solution."""

import base64
import io
import re
import zipfile

# Named one by one, so that recordings, saved models and students' work in a checkout stay there.
CODE = (
    *("README.md", "CHANGELOG.md", "setup.py", "pyproject.toml", "conftest.py", ".ci/run"),
    *("minigcn/**/*.py", "minigcn/py.typed"),
    *("tutorials/*.py", "tutorials/*.md", "tutorials/pages/*.md", "tutorials/pages/figures/*"),
    *("tutorials/exercises/exercise_*.py", "tutorials/exercises/checks/*.py"),
    *("tutorials/assignment/*.py", "tutorials/assignment/README.md"),
    *("docs/*.md", "docs/build.py", "docs/figures/*", "docs/website/*.*", "docs/website/static/*"),
    *("tests/**/*.py", "tests/**/*.txt", "tests/**/*.json", "tests/models/released/*"),
    *("benchmarks/**/*.py", "benchmarks/*.txt", "examples/*.py"),
    *("data/README.md", "data/make_sample.py", "data/sample/**/*.txt"),
)
UNPACK = """import base64
import sys
import tempfile

# The checks for this file, as a zip, so that it runs in any folder where minigcn is installed.
CHECKS = "{}"
_folder = tempfile.TemporaryDirectory()
with open(f"{{_folder.name}}/checks.zip", "wb") as _file:
    _file.write(base64.b64decode(CHECKS))
sys.path.insert(0, _file.name)
"""


def files(root, *patterns, under=""):
    """The files that match, by their paths from `under`."""
    folder = root / under
    paths = (path for pattern in patterns for path in sorted(folder.glob(pattern)))
    return {path.relative_to(folder).as_posix(): path for path in paths if path.is_file()}


def zipped(paths, prefix=""):
    """A zip file's bytes, which are the same whenever the files are. A file is a path or a text."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, path in paths.items():
            entry = zipfile.ZipInfo(prefix + name)
            entry.external_attr = 0o644 << 16
            content = path if isinstance(path, str) else path.read_bytes()
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def checks(root, pattern="*"):
    return files(root, f"checks/{pattern}.py", under="tutorials/exercises")


def shared_checks(root):
    """The files of the checks that belong to no one tutorial."""
    return {name: path for name, path in checks(root).items() if not re.search(r"/c\d\d", name)}


def assignment_files(root):
    return files(root, "*.py", under="tutorials/assignment") | shared_checks(root)


def code(root):
    """The library, the course and the manual."""
    return zipped(files(root, *CODE), "minigcn/")


def assignment(root):
    """my_gcn.py, with everything that checks and grades it, and commands that work beside it."""
    texts = {}
    paths = files(root, "README.md", under="tutorials/assignment") | assignment_files(root)
    for name, path in paths.items():
        text = path.read_text(encoding="utf-8").replace("python tutorials/assignment/", "python ")
        text = text.replace("the repository's root", "this folder, once minigcn is installed")
        texts[name] = re.sub(r"\[([^]]+)\]\(\.\./[^)]+\)", r"\1", text)  # no tutorial is beside it
    return zipped(texts, "assignment/")


def with_checks(root, number, text):
    """Code from the exercises of tutorial `number`, with its checks packed above their import."""
    needed, waiting = shared_checks(root), {f"c{number}"}
    while waiting:  # one tutorial's checks may borrow from another's
        for name, path in checks(root, waiting.pop()).items():
            if name not in needed:
                needed[name] = path
                waiting |= set(re.findall(r"\bc\d\d\b", path.read_text(encoding="utf-8")))
    unpack = UNPACK.format(base64.b64encode(zipped(needed)).decode())
    return re.sub(r"(?m)^(?=from checks\b)", lambda _: f"\n{unpack}\n", text, count=1)
